"""A classifier for the runner's tests. Subprocesses import this module, so it has few imports."""

import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from mutstudy.models.base import Classifier

TIMEOUT_SECONDS = 600


@dataclass(eq=False, repr=False)
class BlockingClassifier(Classifier):
    """Predicts from the burden. If `blocks`, `fit` creates `waiting` in `directory` and waits for `released` there."""

    directory: str = ""
    blocks: bool = False

    def fit(self, X, y):
        if self.blocks:
            Path(self.directory, "waiting").touch()
            wait_until(Path(self.directory, "released").exists)
        self.mean_burdens_ = pd.Series(X.variant_counts).groupby(self.encode_labels(y)).mean().to_numpy()
        return self

    def predict_proba(self, X):
        self.columns_ = {name: sorted(set(column.astype(str))) for name, column in X.samples.items()}
        weights = 1 / (1 + np.abs(X.variant_counts[:, None] - self.mean_burdens_))
        return weights / weights.sum(1, keepdims=True)

    def get_summary(self):
        return self.columns_


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)
