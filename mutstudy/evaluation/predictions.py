"""Tables of predictions: `sample`, `label` and `split`, then a probability per type."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mutstudy.dataset.dataset import Dataset
from mutstudy.errors import InputError
from mutstudy.files import escape_formula, write_atomically
from mutstudy.io.table import open_input

KEY_COLUMNS = ["sample", "label", "split"]


def build_prediction_table(
    dataset: Dataset, labels: Any, split: Any, classes: np.ndarray, probabilities: np.ndarray
) -> pd.DataFrame:
    """Build the table that `results.metrics` reads.

    Parameters
    ----------
    dataset
        The predicted samples.
    labels
        Each sample's true type.
    split
        The split's name, or a name per sample.
    classes
        The types, in the order of the columns of `probabilities`.
    probabilities
        (samples, classes).

    Returns
    -------
    A row per sample. A sample with no variant and no segment has no answer: its probabilities are NaN.
    """
    columns = [dataset.samples["sample"], labels, np.broadcast_to(split, len(dataset))]
    keys = pd.DataFrame(dict(zip(KEY_COLUMNS, map(np.asarray, columns), strict=True)), dtype="str")
    has_input = dataset.variant_counts + dataset.segment_counts > 0
    return keys.join(pd.DataFrame(np.where(has_input[:, None], probabilities, np.nan), columns=classes))


def _escape_text(text: Any) -> str:
    return f"'{text}" if str(text).startswith("'") else escape_formula(str(text))


def write_predictions(table: pd.DataFrame, path: Path) -> None:
    """Write `table` as gzipped CSV. Text that starts like a formula, or with an apostrophe, gets an apostrophe."""
    text = {name: table[name].map(_escape_text) for name in table.select_dtypes(exclude=["number", "bool"])}
    table = table.assign(**text).rename(columns=_escape_text)
    compression: Any = {"method": "gzip", "mtime": 0, "filename": ""}
    with write_atomically(path) as temporary_path, temporary_path.open("wb") as stream:
        table.to_csv(stream, index=False, float_format="%.5g", compression=compression)


def read_predictions(path: Path) -> pd.DataFrame:
    """Read the table that `write_predictions` wrote, with its text restored."""
    with open_input(Path(path)) as stream:
        table = pd.read_csv(stream, dtype=dict.fromkeys(KEY_COLUMNS, str), keep_default_na=False, na_values=[""])
        if table.columns[:3].tolist() != KEY_COLUMNS:
            raise InputError(f"is not a table of predictions: its first columns must be {', '.join(KEY_COLUMNS)}")
    keys = {name: table[name].fillna("").str.removeprefix("'") for name in KEY_COLUMNS}
    return table.assign(**keys).rename(columns=lambda name: name.removeprefix("'"))
