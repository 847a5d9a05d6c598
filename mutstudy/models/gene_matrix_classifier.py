"""Any scikit-learn classifier on the gene matrix, with resampling and a grid search inside `fit`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, Self

import numpy as np
from imblearn.pipeline import Pipeline
from scipy.sparse import csr_array
from scipy.special import softmax
from sklearn.base import BaseEstimator, clone
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.preprocessing import normalize
from sklearn.utils import get_tags

from mutstudy.dataset.dataset import Dataset
from mutstudy.features.gene_matrix import build_gene_matrix
from mutstudy.models.base import Classifier


@dataclass(eq=False, repr=False)
class _Adapter(Classifier):
    """Gives any `model` sparse input, consecutive class codes and `predict_proba`."""

    model: BaseEstimator

    def fit(self, X: csr_array, y: Any) -> Self:
        codes = self.encode_labels(y)
        self.sample_count_ = len(codes)
        self.model_ = clone(self.model) if len(self.classes_) > 1 else DummyClassifier()  # undersampling drops classes
        self.model_.fit(self._convert_input(X), codes)
        return self

    def _convert_input(self, X: csr_array) -> Any:
        return X if isinstance(self.model_, Classifier) or get_tags(self.model_).input_tags.sparse else X.toarray()

    def predict_proba(self, X: csr_array) -> np.ndarray:
        X = self._convert_input(X)
        if hasattr(self.model_, "predict_proba"):
            return normalize(self.model_.predict_proba(X), "l1")  # in float32, naive Bayes can sum to more than 1
        indicators = np.eye(len(self.classes_))[self.model_.predict(X)]
        if not hasattr(self.model_, "decision_function"):
            return indicators
        scores = self.model_.decision_function(X)
        return (indicators + softmax(np.c_[-scores, scores] if scores.ndim == 1 else scores, 1)) / 2


@dataclass(eq=False, repr=False)
class GeneMatrixClassifier(Classifier):
    """Fit a scikit-learn classifier on the binary matrix of samples by mutated genes.

    Parameters
    ----------
    model
        Any classifier. One without sparse input gets a dense matrix. One without `predict_proba` gets scores that are
        not calibrated: its prediction ranks first, and `decision_function` orders the other classes.
    grid
        Values of `model`'s parameters. The most accurate point on the inner folds is refitted.
    sampler
        An imbalanced-learn sampler, applied to the training side of every fit.
    genes
        The columns to use; by default all.
    inner_folds
        How many of ten inner folds the grid search scores.

    Examples
    --------
    >>> result = study.evaluate({"SVM": GeneMatrixClassifier(LinearSVC())}, study.cv20)["SVM"]
    """

    model: BaseEstimator
    grid: Mapping[str, Sequence[Any]] | None = None
    sampler: BaseEstimator | None = None
    genes: Sequence[int] | None = None
    inner_folds: int = 10
    seed: int = 0

    def fit(self, X: Dataset, y: Any) -> Self:
        """Search the grid, resample and fit."""
        matrix, codes = self._build_matrix(X), self.encode_labels(y)
        pipeline = Pipeline([("sampler", clone(self.sampler, safe=False)), ("adapter", _Adapter(self.model))])
        self.best_params_ = {}
        if self.grid:
            grid = {f"adapter__model__{name}": values for name, values in self.grid.items()}
            folds = list(islice(KFold(10, shuffle=True, random_state=self.seed).split(codes), self.inner_folds))
            search = GridSearchCV(pipeline, grid, scoring="accuracy", cv=folds, error_score="raise").fit(matrix, codes)
            self.best_params_ = {name: search.best_params_[f"adapter__model__{name}"] for name in self.grid}
        self.adapter_ = (search.best_estimator_ if self.grid else pipeline.fit(matrix, codes))[-1]
        return self

    def _build_matrix(self, X: Dataset) -> csr_array:
        return build_gene_matrix(X) if self.genes is None else build_gene_matrix(X)[:, self.genes]

    def predict_proba(self, X: Dataset) -> np.ndarray:
        """Return the probabilities, (samples, classes)."""
        probabilities = np.zeros((len(X), len(self.classes_)))
        probabilities[:, self.adapter_.classes_] = self.adapter_.predict_proba(self._build_matrix(X))
        return probabilities

    def get_summary(self) -> dict[str, Any]:
        """Return the chosen grid point, the sample count and classes after resampling, and the model's summary."""
        adapter = self.adapter_
        return (adapter.model_.get_summary() if isinstance(adapter.model_, Classifier) else {}) | {
            "best_params": {name: str(value) for name, value in self.best_params_.items()},
            "sample_count": adapter.sample_count_,
            "classes": self.classes_[adapter.classes_].tolist(),
        }
