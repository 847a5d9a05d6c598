"""The sparse-input neural network, SPINN (Dikaios, Equation 1)."""

from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
import torch
import torch.nn.functional as F
from scipy.sparse import csr_array, eye_array
from torch import Tensor

from mutstudy.models.base import Classifier
from mutstudy.models.sparse_network import Perceptron, multiply_sparse
from mutstudy.models.training import build_scheduler, get_device, seed_generators, shrink_rows, split_batches

SKETCH_SIZE = 64  # dimensions of the random projection that estimates the gradient norms of inactive genes


@torch.no_grad()
def apply_proximal_step(weights: Tensor, lasso: float | Tensor, group: float | Tensor) -> None:
    """Apply the sparse group lasso's proximal operator in place (Simon et al. 2013): to elements, then to rows."""
    weights.sub_(weights.clamp(-lasso, lasso))  # type: ignore[arg-type]
    shrink_rows(weights, group)


@dataclass(eq=False, repr=False)
class Spinn(Classifier):
    """A perceptron whose first layer selects genes.

    It minimises the loss summed over samples, plus `ridge` times the squared weights of the later layers, plus
    `lasso` times the first layer's absolute weights, plus `group` times the norm of each gene's weights.

    The optimizer is Adam. In the first layer each gene has one second moment, which makes the proximal step exact.
    Only an active set of genes is stored: after each epoch, genes at zero leave it, and up to `max_new_genes` whose
    gradient norm exceeds `group` enter it. `screen=False` stores every gene.

    The squared error of a softmax has almost no gradient for a class with probability near 0. So the loss moves
    linearly from cross-entropy to `loss` over the first `warm_start` fraction of the steps.
    """

    hidden: tuple[int, ...] = (2000, 1000, 500)
    ridge: float = 0.0003
    lasso: float = 0.001
    group: float = 0.1
    loss: Literal["squared", "cross-entropy"] = "squared"
    warm_start: float = 0.0
    steps: int = 1000
    batch_size: int = 256
    learning_rate: float = 1e-3
    gene_rate: float = 2e-2
    max_new_genes: int = 300
    screen: bool = True
    seed: int = 0

    def fit(self, X: csr_array, y: Any) -> Self:
        """Minimise the objective on a matrix of samples by genes."""
        target = torch.as_tensor(self.encode_labels(y), device=get_device())
        with seed_generators(self.seed) as rng:
            self.genes_ = np.arange(0 if self.screen else X.shape[1])
            network = self.network_ = Perceptron(len(self.genes_), self.hidden, len(self.classes_)).to(target.device)
            self._momentum = torch.zeros_like(network.gene_weights)
            self._variance = network.gene_weights.new_zeros(len(self.genes_), 2)
            groups: list[dict[str, Any]] = [
                {"params": [layer.weight for layer in network.layers], "weight_decay": 2 * self.ridge},
                {"params": [network.bias, *(layer.bias for layer in network.layers)]},
            ]
            optimizer = torch.optim.Adam(groups, self.learning_rate, fused=True)
            scheduler = build_scheduler(optimizer, self.steps)
            projection = torch.randn(self.hidden[0], SKETCH_SIZE).to(target.device) / SKETCH_SIZE**0.5
            sketch, transposed, step = projection.new_zeros(len(target), SKETCH_SIZE), X.T.tocsr(), 0
            while step < self.steps:
                active = X[:, self.genes_]
                for batch in split_batches(len(target), self.batch_size, rng)[: self.steps - step]:
                    optimizer.zero_grad()
                    rows, scale = active[batch], len(target) / len(batch)
                    hidden = self._multiply(rows, network.gene_weights.detach()).requires_grad_()
                    mixing = max(0, 1 - step / self.steps / self.warm_start) if self.warm_start else 0
                    (scale * self._compute_loss(network.compute_logits(hidden), target[batch], mixing)).backward()
                    optimizer.step()
                    assert hidden.grad is not None
                    rate = self.gene_rate * optimizer.param_groups[0]["lr"] / self.learning_rate
                    self._update_genes(self._multiply(rows.T, hidden.grad), rate)
                    sketch[batch] = hidden.grad @ projection / scale
                    scheduler.step()
                    step += 1
                if self.screen or step == self.steps:
                    gradient_norms = multiply_sparse(transposed, sketch).norm(dim=1).cpu().numpy()
                    self._update_active_set(gradient_norms * (step < 0.8 * self.steps))
        del self._momentum, self._variance
        return self

    def _multiply(self, rows: Any, table: Tensor) -> Tensor:
        return multiply_sparse(rows.tocsr(), table)

    def _compute_loss(self, logits: Tensor, target: Tensor, mixing: float = 0) -> Tensor:
        cross_entropy = F.cross_entropy(logits, target, reduction="sum")
        if self.loss == "cross-entropy":
            return cross_entropy
        return (logits.softmax(1) - F.one_hot(target, logits.shape[1])).square().sum().lerp(cross_entropy, mixing)

    @torch.no_grad()
    def _update_genes(self, gradient: Tensor, rate: float) -> None:
        weights, width = self.network_.gene_weights, self.hidden[0]
        self._momentum.lerp_(gradient, 0.1)
        square = gradient.norm(dim=1).square() / width
        self._variance.lerp_(torch.stack([square, torch.ones_like(square)], 1), 0.01)  # column 1 corrects the bias
        step_size = rate / ((self._variance[:, :1] / self._variance[:, 1:]).sqrt() + self.group / width**0.5 + 1e-8)
        weights.addcmul_(self._momentum, step_size, value=-1)
        apply_proximal_step(weights, step_size * self.lasso, step_size * self.group)

    @torch.no_grad()
    def _update_active_set(self, gradient_norms: np.ndarray) -> None:
        network = self.network_
        is_nonzero = network.gene_weights.any(1).cpu().numpy()
        gradient_norms[self.genes_[is_nonzero]] = 0
        new_count = min(self.max_new_genes, int((gradient_norms > self.group).sum()))
        self.genes_ = np.concatenate([self.genes_[is_nonzero], np.argsort(-gradient_norms, kind="stable")[:new_count]])
        weights, self._momentum, self._variance = (
            F.pad(state[is_nonzero], (0, 0, 0, new_count))
            for state in (network.gene_weights, self._momentum, self._variance)
        )
        network.gene_weights = torch.nn.Parameter(weights)

    @torch.no_grad()
    def compute_objective(self, X: csr_array, y: Any) -> float:
        """Evaluate Equation 1."""
        network, weights = self.network_, self.network_.gene_weights
        target = torch.as_tensor(np.searchsorted(self.classes_, y), device=weights.device)
        ridge = sum(layer.get_parameter("weight").square().sum() for layer in network.layers)
        sparsity = self.lasso * weights.abs().sum() + self.group * weights.norm(dim=1).sum()
        return float(self._compute_loss(network(X[:, self.genes_]), target) + self.ridge * ridge + sparsity)

    def predict_proba(self, X: csr_array) -> np.ndarray:
        """Return the probabilities, (samples, classes)."""
        return self.network_.compute_probabilities(X[:, self.genes_])

    def get_summary(self) -> dict[str, Any]:
        """Return the selected columns, and per class the eight that raise its probability most when mutated alone."""
        count = len(self.genes_)
        probabilities = self.network_.compute_probabilities(eye_array(count + 1, count, dtype=np.float32, format="csr"))
        top_genes = self.genes_[np.argsort(probabilities[-1] - probabilities[:-1], axis=0)[:8]]
        return {"selected_genes": sorted(self.genes_.tolist()), "top_genes": top_genes.T.tolist()}
