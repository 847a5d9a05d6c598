"""Reuse of earlier work: further predictions from cached fits, and cached analyses."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd

from mutstudy.dataset.dataset import Dataset
from mutstudy.dataset.storage import load_entry
from mutstudy.evaluation.cache import Fit, describe_value
from mutstudy.evaluation.predictions import build_prediction_table
from mutstudy.evaluation.splits import Protocol
from mutstudy.files import write_atomically
from mutstudy.models.serialization import deserialize_model
from mutstudy.models.trained_model import TrainedModel


def load_ensembles(fits: Iterable[Fit]) -> list[TrainedModel]:
    """Restore the model of each of the ensemble's `fits`."""
    return [deserialize_model(fit.stored_model) for fit in fits]


def keep_mutations(dataset: Dataset) -> Dataset:
    """Hide all inputs of `dataset` but its variants and spectra."""
    return dataset.hide_inputs("segments", "sex", "age")


def predict_folds(
    models: list[TrainedModel], protocol: Protocol, transform: Callable[[Dataset], Dataset], **options: Any
) -> pd.DataFrame:
    """Predict each split's test samples after `transform`, with that split's model and its `predict` `options`."""
    tables = []
    for model, split in zip(models, protocol.splits, strict=True):
        dataset = transform(protocol.dataset[split.test])
        probabilities = model.predict(dataset, **options).probabilities
        tables.append(
            build_prediction_table(dataset, protocol.labels[split.test], split.name, model.classes, probabilities)
        )
    return pd.concat(tables, ignore_index=True)


def compute_cached(cache: Path, function: Callable[..., Any], *arguments: Any) -> np.ndarray:
    """Return the array `function(*arguments)`, cached in the directory `cache` under the code and the arguments."""
    constants = [constant for constant in function.__code__.co_consts if isinstance(constant, str | int | float)]
    values = [describe_value(value) if hasattr(value, "get_params") else value for value in arguments]
    key = joblib.hash([function.__code__.co_code, function.__code__.co_names, constants, values])
    path = cache / "analyses" / f"{key}.npz"
    if (result := load_entry(lambda path: dict(np.load(path))["result"], path)) is None:
        result = np.asarray(function(*arguments))
        with write_atomically(path) as temporary_path:
            np.savez(temporary_path, allow_pickle=False, result=result)
    return result
