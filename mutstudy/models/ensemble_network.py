"""One network of the ensemble: a hidden layer over dense and sparse features, and then residual blocks."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from scipy.sparse import csr_array
from torch import Tensor, nn

from mutstudy.models.sparse_network import SparseLinear


@dataclass(frozen=True)
class NetworkShape:
    """The sizes of the layers."""

    dense_count: int
    sparse_count: int
    width: int
    class_count: int
    residual_count: int = 0


class Network(nn.Module):
    """All weights start at zero, until they are initialised or loaded."""

    def __init__(self, shape: NetworkShape) -> None:
        super().__init__()
        self.dense_columns = nn.Buffer(torch.arange(shape.dense_count))  # the dense features that it reads
        self.dense_weight = nn.Parameter(torch.zeros(shape.dense_count, shape.width))
        self.sparse_weight = nn.Parameter(torch.zeros(shape.sparse_count, shape.width))
        self.bias = nn.Parameter(torch.zeros(shape.width))
        self.output_weight = nn.Parameter(torch.zeros(shape.width, shape.class_count))
        self.output_bias = nn.Parameter(torch.zeros(shape.class_count))
        # Each residual block has two layers.
        self.residual_weight = nn.Parameter(torch.zeros(shape.residual_count, 2, shape.width, shape.width))
        self.residual_bias = nn.Parameter(torch.zeros(shape.residual_count, 2, shape.width))

    def embed(self, dense: Tensor, sparse: csr_array, dropout: Callable[[Tensor], Tensor] = lambda x: x) -> Tensor:
        x = torch.addmm(self.bias, dense.gather(1, self.dense_columns.expand(len(dense), -1)), self.dense_weight)
        x = x + SparseLinear.apply(sparse, self.sparse_weight)
        x = dropout(F.gelu(x))  # (B, dense), (B, sparse) -> (B, width)
        for weight, bias in zip(self.residual_weight, self.residual_bias, strict=True):
            inner = dropout(F.gelu(torch.addmm(bias[0], F.layer_norm(x, x.shape[1:]), weight[0])))
            x = x + torch.addmm(bias[1], inner, weight[1])
        return x

    def forward(self, dense: Tensor, sparse: csr_array, dropout: Callable[[Tensor], Tensor] = lambda x: x) -> Tensor:
        return torch.addmm(self.output_bias, self.embed(dense, sparse, dropout), self.output_weight)  # (B, classes)
