"""A linear layer on sparse rows, and the multilayer perceptron of SPINN and the deep network."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import torch
import torch.nn.functional as F
from scipy.sparse import csr_array
from torch import Tensor, nn


def multiply_sparse(rows: csr_array, table: Tensor) -> Tensor:
    """Multiply the sparse matrix `rows` by the dense matrix `table`."""
    indices, offsets, weights = (
        torch.as_tensor(array, device=table.device) for array in (rows.indices, rows.indptr, rows.data)
    )
    return F.embedding_bag(indices, table, offsets, mode="sum", per_sample_weights=weights, include_last_offset=True)


class SparseLinear(torch.autograd.Function):
    """`multiply_sparse`, with the same product for its gradient: several times faster than torch's backward pass."""

    @staticmethod
    def forward(ctx: torch.autograd.function.FunctionCtx, rows: csr_array, table: Tensor) -> Tensor:
        ctx.rows = rows  # type: ignore[attr-defined]
        return multiply_sparse(rows, table.detach())

    @staticmethod
    def backward(ctx: torch.autograd.function.FunctionCtx, *gradients: Tensor) -> tuple[None, Tensor]:
        return None, multiply_sparse(ctx.rows.T.tocsr(), gradients[0].contiguous())  # type: ignore[attr-defined]


class Perceptron(nn.Module):
    """ReLU layers. `gene_weights` holds one row of first-layer weights per gene."""

    def __init__(self, gene_count: int, hidden: Sequence[int], class_count: int) -> None:
        super().__init__()
        self.gene_weights = nn.Parameter(torch.zeros(gene_count, hidden[0]))
        # Random biases break the symmetry between units, so the first layer can start at zero.
        self.bias = nn.Parameter(0.01 * torch.randn(hidden[0]))
        self.layers = nn.ModuleList(nn.Linear(*shape) for shape in pairwise([*hidden, class_count]))
        for weight in [layer.get_parameter("weight") for layer in self.layers][:-1]:
            nn.init.kaiming_normal_(weight)

    def forward(self, rows: csr_array) -> Tensor:  # (B, genes) -> (B, classes)
        return self.compute_logits(SparseLinear.apply(rows, self.gene_weights))

    def compute_logits(self, x: Tensor) -> Tensor:
        """Apply the remaining layers to `x`, the product of the input and `gene_weights`."""
        x = x + self.bias
        for layer in self.layers:
            x = layer(x.relu())
        return x

    @torch.no_grad()
    def compute_probabilities(self, rows: csr_array) -> np.ndarray:
        """Apply the network and a softmax to `rows`."""
        chunks = [self(rows[start : start + 2048]) for start in range(0, rows.shape[0], 2048)]
        return torch.cat(chunks).softmax(1).cpu().numpy()
