"""Read a sample sheet."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from mutstudy.errors import InputError
from mutstudy.genome.categorical import map_categories
from mutstudy.io.cells import PLACEHOLDERS, SAMPLE_SPELLINGS, parse_number
from mutstudy.io.stream import File
from mutstudy.io.table import read_columns

SPELLINGS = {
    "sample": ("sample", *SAMPLE_SPELLINGS, "patient", "patient_id"),
    "study": ("study", "study_id"),
    "patient": ("patient", "patient_id", "donor", "donor_id", "case_id"),
    "type": ("type", "label", "oncotree_code", "cancer_type", "tumour_type", "tumor_type"),
    "sex": ("sex", "gender"),
    "age": ("age", "age_years", "age_at_diagnosis", "diagnosis_age", "age_at_sequencing"),
    "panel": ("panel", "gene_panel"),
    "exclude": ("exclude",),
    "assay": ("assay",),
    "role": ("role",),
    "icgc_project": ("icgc_project",),
}
MAX_AGE = 120
_SEXES = dict.fromkeys(("f", "female", "woman", "xx"), "female") | dict.fromkeys(("m", "male", "man", "xy"), "male")
_SEXES |= dict.fromkeys(("", "u", "other", "intersex", "unspecified"), "")


def parse_sex(text: str) -> str:
    """Return `female`, `male` or an empty string for `text`, or raise ValueError."""
    if text.lower() not in _SEXES:
        raise ValueError(f"sex {text[:50]!r}; write female or male, or leave it empty")
    return _SEXES[text.lower()]


def parse_age(text: str) -> float:
    """Return the years in `text`, or NaN if it is empty, or raise ValueError."""
    age = parse_number(re.sub(r"(?i)^[<>≥≤=\s]+|\s*(\+|y|yrs?|years?)$", "", text))
    if text and not 0 <= age <= MAX_AGE:
        raise ValueError(f"age {text[:50]!r}; write years from 0 to {MAX_AGE}, or leave it empty")
    return age


def read_sample_sheet(path: File, *, required: Sequence[str] = ()) -> pd.DataFrame:
    """Read a TSV, CSV or xlsx sample sheet.

    Parameters
    ----------
    path
        A table with the column `sample`, or with `patient` in its stead.
    required
        Further columns that the sheet must have.

    Returns
    -------
    A row per (study, sample), with every column of `SPELLINGS`. `sex` is `female`, `male` or empty, `age` is in years
    or NaN, and the others are text as written. A missing cell or a placeholder such as `NA` is empty.

    Examples
    --------
    >>> sheet = read_sample_sheet("samples.xlsx", required=["type"])
    """
    table = read_columns(path, SPELLINGS, list(dict.fromkeys(["sample", *required])))
    sheet = table.to_pandas().reindex(columns=list(SPELLINGS), fill_value="").astype(str)
    for name in sheet.columns.drop(["sample", "study"]):
        sheet[name] = sheet[name].mask(sheet[name].str.upper().isin(PLACEHOLDERS), "")
    if (sheet["sample"] == "").any():
        raise InputError(f"{path}: row {np.argmax(sheet['sample'] == '') + 1} has no sample")
    try:
        sheet["sex"] = pd.Series(map_categories(pd.Categorical(sheet.sex), parse_sex, object), dtype=str)
        sheet["age"] = map_categories(pd.Categorical(sheet.age), parse_age, float)
    except ValueError as error:
        raise InputError(f"{path}: has {error}") from None
    sheet = sheet.drop_duplicates(ignore_index=True)
    if len(repeated := sheet["sample"][sheet.duplicated(["study", "sample"])]):
        raise InputError(f"{path}: lists sample {repeated.iloc[0]} twice, with different values")
    return sheet
