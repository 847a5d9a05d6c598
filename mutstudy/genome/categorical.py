"""Transform categorical columns once per distinct value."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd


def map_categories(values: pd.Categorical, function: Callable[[str], Any], dtype: Any) -> np.ndarray:
    """Return `function` of each of `values` as an array of `dtype`."""
    results = np.array([function(value) for value in values.categories.tolist()], dtype)
    return np.full(len(values), results[0], dtype) if len(results) == 1 else results[values.codes]


def recode_categories(values: pd.Categorical, function: Callable[[str], str]) -> pd.Categorical:
    """Return `function` of each of `values` as a categorical. Categories that become equal merge."""
    return pd.Categorical(pd.Index([function(value) for value in values.categories.tolist()], dtype=str))[values.codes]


def repeat_category(value: str, count: int) -> pd.Categorical:
    """Return a categorical of `count` times `value`."""
    return pd.Categorical.from_codes(np.zeros(count, np.int8), pd.Index([value]))
