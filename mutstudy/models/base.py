"""The base class of the models."""

from typing import Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin


class Classifier(ClassifierMixin, BaseEstimator):
    """A scikit-learn classifier whose fits the runner can cache."""

    version: ClassVar[int] = 1  # part of the cache key: increment it when the same settings give another model
    uses_tuning: ClassVar[bool] = False  # whether `fit` takes a `tuning` dataset
    classes_: np.ndarray

    def encode_labels(self, y: Any) -> np.ndarray:
        """Set `classes_`, and return each label's index in it."""
        self.classes_, codes = np.unique(np.asarray(np.asarray(y).tolist()), return_inverse=True)
        return codes

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the probabilities, (samples, classes). A row of NaN is an abstention."""
        raise NotImplementedError

    def predict(self, X: Any) -> np.ndarray:
        """Return each sample's most probable class, or an empty string for an abstention."""
        probabilities = self.predict_proba(X)
        predictions = self.classes_[probabilities.argmax(1)]
        return np.where(np.isnan(probabilities[:, 0]), np.zeros_like(predictions), predictions)

    def get_summary(self) -> dict[str, Any]:
        """Return the learned values that reports show, as JSON types."""
        return {}

    def serialize(self) -> bytes:
        """Return the fitted model as the content of a file, or no bytes if it has no file format."""
        return b""
