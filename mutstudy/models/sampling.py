"""The SPINN paper's sampling strategies, from imbalanced-learn, under Euclidean or cosine distance."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
from imblearn import over_sampling, under_sampling
from scipy.sparse import csr_array, vstack
from sklearn.base import BaseEstimator
from sklearn.metrics import pairwise_distances
from sklearn.neighbors import KNeighborsClassifier, NearestNeighbors
from sklearn.preprocessing import normalize

STRATEGIES = {
    "Random oversampling": ("RandomOverSampler",),
    "SMOTE": ("SMOTE",),
    "ADASYN": ("ADASYN",),
    "Random undersampling": ("RandomUnderSampler",),
    "Tomek links": ("TomekLinks",),
    "One-sided selection": ("OneSidedSelection",),
    "Edited nearest neighbours": ("EditedNearestNeighbours",),
    "Condensed nearest neighbours": ("CondensedNearestNeighbour",),
    "SMOTE with Tomek links": ("SMOTE", "TomekLinks"),
    "SMOTE with edited neighbours": ("SMOTE", "EditedNearestNeighbours"),
}


@dataclass(eq=False, repr=False)
class Sampler(BaseEstimator):
    """One of `STRATEGIES`. Oversampling raises each class to the largest one's size, or to `max_size` if less."""

    strategy: str = "Tomek links"
    metric: Literal["euclidean", "cosine"] = "cosine"
    max_size: int | None = None
    seed: int = 0

    def fit_resample(self, X: csr_array, y: np.ndarray) -> tuple[csr_array, np.ndarray]:
        """Resample the training samples."""
        for step in STRATEGIES[self.strategy]:
            if hasattr(over_sampling, step):
                X, y = self._oversample(step, X, y)
            else:
                indices = self.select_indices(X, y)
                X, y = X[indices], y[indices]
        return X, y

    def select_indices(self, X: csr_array, y: np.ndarray) -> np.ndarray:
        """Return the indices of the rows that the strategy's undersampling step keeps."""
        steps = STRATEGIES[self.strategy]
        sampler = getattr(under_sampling, steps[-1])()
        if "random_state" in sampler.get_params():
            sampler.set_params(random_state=self.seed)
        if len(steps) > 1:  # as imbalanced-learn's SMOTETomek and SMOTEENN do
            sampler.set_params(sampling_strategy="all")
        # Between rows of unit norm, Euclidean distance ranks neighbours as cosine distance does.
        rows = normalize(X) if self.metric == "cosine" else X
        if steps[-1] == "CondensedNearestNeighbour":
            sampler.set_params(n_neighbors=_PrecomputedNeighbour(_DistanceMatrix(pairwise_distances(rows))))
            rows = np.arange(len(y))[:, None]
        sampler.fit_resample(rows, y)
        return np.unique(sampler.sample_indices_)

    def _oversample(self, step: str, X: csr_array, y: np.ndarray) -> tuple[csr_array, np.ndarray]:
        types, sizes = np.unique(y, return_counts=True)
        target_size = min(sizes.max(), self.max_size or sizes.max())
        # ADASYN rounds each row's number of synthetic rows, and fails on a class where all round to 0.
        is_minority = sizes < (target_size / 2 if step == "ADASYN" else target_size)
        if not is_minority.any():
            return X, y
        targets = dict.fromkeys(types[is_minority].tolist(), target_size)
        settings: dict[str, Any] = {"random_state": self.seed}
        if step != "RandomOverSampler":
            neighbors = NearestNeighbors(n_neighbors=min(6, sizes.min()), metric=self.metric)
            settings["k_neighbors" if step == "SMOTE" else "n_neighbors"] = neighbors
        if step != "ADASYN":
            return getattr(over_sampling, step)(sampling_strategy=targets, **settings).fit_resample(X, y)
        parts = [(X, y)]
        for name in targets:
            # ADASYN raises RuntimeError for a class with no neighbour of another class, which needs no new rows.
            with suppress(RuntimeError):
                rows, labels = over_sampling.ADASYN(sampling_strategy={name: target_size}, **settings).fit_resample(
                    X, y
                )
                parts.append((rows[len(y) :], labels[len(y) :]))
        return vstack([rows for rows, _ in parts], "csr"), np.concatenate([labels for _, labels in parts])


@dataclass(frozen=True)
class _DistanceMatrix:
    """Pairwise distances that `sklearn.base.clone` does not copy."""

    distances: np.ndarray

    def __sklearn_clone__(self) -> Self:
        return self


class _PrecomputedNeighbour(KNeighborsClassifier):
    """A 1-nearest-neighbour classifier on row indices.

    Condensing refits and predicts thousands of times, which takes many minutes if distances are computed each time.
    """

    def __init__(self, matrix: _DistanceMatrix) -> None:
        self.matrix = matrix

    def fit(self, X: np.ndarray, y: Any) -> Self:
        self.rows_, self.labels_ = np.ravel(X), np.asarray(y)
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.labels_[self.matrix.distances[np.ix_(np.ravel(X), self.rows_)].argmin(1)]
