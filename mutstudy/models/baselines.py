"""The SPINN paper's baselines on the sparse gene matrix."""

from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
import torch
import torch.nn.functional as F
from scipy.sparse import csr_array
from sklearn.svm import SVC
from sklearn.utils.extmath import row_norms, safe_sparse_dot
from xgboost import XGBClassifier

from mutstudy.models.base import Classifier
from mutstudy.models.sparse_network import Perceptron
from mutstudy.models.training import get_device, seed_generators, split_batches


@dataclass(eq=False, repr=False)
class Svm(Classifier):
    """A support vector machine. It has no probabilities: its prediction gets 1.

    One sparse product gives the whole kernel, many times faster than libsvm's pair-by-pair evaluation.
    """

    kernel: Literal["rbf", "linear"] = "rbf"
    C: float = 0.1
    gamma: float = 100.0

    def fit(self, X: csr_array, y: Any) -> Self:
        """Fit one-vs-one classifiers."""
        self.training_rows_ = X
        self.svc_ = SVC(C=self.C, kernel="precomputed").fit(self._compute_kernel(X), self.encode_labels(y))
        return self

    def _compute_kernel(self, X: csr_array) -> np.ndarray:
        products = safe_sparse_dot(X, self.training_rows_.T, dense_output=True)
        if self.kernel == "linear":
            return products
        distances = row_norms(X, squared=True)[:, None] + row_norms(self.training_rows_, squared=True) - 2 * products
        return np.exp(-self.gamma * distances.clip(0), dtype=np.float64)

    def predict_proba(self, X: csr_array) -> np.ndarray:
        """Return the one-hot predictions."""
        return np.eye(len(self.classes_))[self.svc_.predict(self._compute_kernel(X))]


@dataclass(eq=False, repr=False)
class Boosting(Classifier):
    """XGBoost, on all genes or on the most often mutated `genes` of the training samples."""

    trees: int = 1000
    depth: int = 12
    learning_rate: float = 0.1
    genes: int | None = None
    column_fraction: float = 0.8
    seed: int = 0

    def fit(self, X: csr_array, y: Any) -> Self:
        """Select the genes and fit the trees."""
        self.genes_ = np.sort(np.argsort(-X.count_nonzero(0), kind="stable")[: self.genes])
        self.booster_ = XGBClassifier(
            n_estimators=self.trees,
            max_depth=self.depth,
            learning_rate=self.learning_rate,
            subsample=0.9,
            colsample_bytree=self.column_fraction,
            random_state=self.seed,
            n_jobs=1,
        ).fit(X[:, self.genes_], self.encode_labels(y))
        return self

    def predict_proba(self, X: csr_array) -> np.ndarray:
        """Return the probabilities, (samples, classes)."""
        return self.booster_.predict_proba(X[:, self.genes_])


@dataclass(eq=False, repr=False)
class DeepNetwork(Classifier):
    """The paper's deep network: ReLU layers, cross-entropy, Adam and weight decay."""

    hidden: tuple[int, ...] = (8000, 8000, 8000, 8000)
    epochs: int = 70
    learning_rate: float = 1e-3
    weight_decay: float = 5e-4
    batch_size: int = 256
    seed: int = 0

    def fit(self, X: csr_array, y: Any) -> Self:
        """Train for `epochs`."""
        target = torch.as_tensor(self.encode_labels(y), device=get_device())
        with seed_generators(self.seed) as rng:
            network = self.network_ = Perceptron(X.shape[1], self.hidden, len(self.classes_)).to(get_device())
            optimizer = torch.optim.Adam(
                network.parameters(), self.learning_rate, weight_decay=self.weight_decay, fused=True
            )
            for _ in range(self.epochs):
                for batch in split_batches(len(target), self.batch_size, rng):
                    optimizer.zero_grad()
                    F.cross_entropy(network(X[batch]), target[batch]).backward()
                    optimizer.step()
        return self

    def predict_proba(self, X: csr_array) -> np.ndarray:
        """Return the probabilities, (samples, classes)."""
        return self.network_.compute_probabilities(X)
