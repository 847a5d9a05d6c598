"""The mutation-token transformer's network.

It computes the output of `nn.TransformerEncoder` (pre-norm, ReLU) on samples padded to 512 tokens, and skips the work
that cannot affect the logits: the padding, and all of the last layer but the CLS token. The samples of a batch are
concatenated, and each attends to its own tokens, which is equivalent to the padding mask.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
import torch.nn.functional as F
from scipy.sparse import csr_array
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention as attend

from mutstudy.features.tokens import CATEGORICAL, NUMERIC, Tokens, get_embedding_rows
from mutstudy.models.sparse_network import SparseLinear


@dataclass(frozen=True)
class Config:
    """The network's shape. `Transformer` documents the fields."""

    class_count: int
    width: int
    layers: int
    heads: int
    dropout: float
    pooling: Literal["cls", "mean"]
    without: tuple[str, ...]
    spectrum: bool


class Fusion(nn.Module):
    """Adds a token's embeddings to the projection of its numeric fields, then normalises (the paper's Equation 4)."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        gene_count, *sizes = (get_embedding_rows(field).max() + 1 for field in CATEGORICAL)
        self.genes = nn.Parameter(torch.zeros(gene_count, config.width))
        # The other fields' tables are stacked, followed by the projection of the numeric fields.
        scale = torch.tensor([0.1] * sum(sizes) + [0.05] * len(NUMERIC))
        self.others = nn.Parameter(scale[:, None] * torch.randn(len(scale), config.width))
        self.offsets = np.cumsum([0, *sizes, *[1] * (len(NUMERIC) - 1)], dtype=np.int32)
        self.field_mask = np.array([field not in config.without for field in CATEGORICAL + NUMERIC], np.float32)
        self.norm = nn.LayerNorm(config.width)
        self.dropout = nn.Dropout(config.dropout)

    def forward(self, categorical: np.ndarray, numeric: np.ndarray) -> Tensor:  # (T, 6), (T, 4) -> (T, D)
        def sum_rows(rows: np.ndarray, weights: np.ndarray, table: Tensor) -> Tensor:
            bounds = np.arange(0, rows.size + 1, rows.shape[1], dtype=np.int32)
            return SparseLinear.apply(
                csr_array((weights.ravel(), rows.ravel(), bounds), (len(rows), len(table))), table
            )

        rows = np.hstack([categorical[:, 1:], np.zeros_like(numeric, np.int32)]) + self.offsets
        weights = np.hstack([np.ones_like(categorical, np.float32), numeric]) * self.field_mask
        x = sum_rows(categorical[:, :1], weights[:, :1], self.genes) + sum_rows(rows, weights[:, 1:], self.others)
        return self.dropout(self.norm(x))


class Layer(nn.Module):
    """One encoder layer, on concatenated samples of the given `lengths`."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        width, self.heads = config.width, config.heads
        self.norm1, self.norm2 = nn.LayerNorm(width), nn.LayerNorm(width)
        self.qkv, self.out = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.linear1, self.linear2 = nn.Linear(width, 2 * width), nn.Linear(2 * width, width)

    def forward(self, x: Tensor, lengths: list[int]) -> Tensor:  # (T, D) -> (T, D)
        normed = self.norm1(x)
        q, k, v = (  # each (1, H, L, d) for every sample
            F.linear(normed, weight, bias).view(1, len(x), self.heads, -1).transpose(1, 2).split(lengths, 2)
            for weight, bias in zip(self.qkv.weight.chunk(3), self.qkv.bias.chunk(3), strict=True)
        )
        attended = [attend(*sample).transpose(1, 2) for sample in zip(q, k, v, strict=True)]
        return self._apply_residuals(x, torch.cat(attended, 1).view_as(x))

    def attend_cls(self, x: Tensor, lengths: list[int]) -> tuple[Tensor, list[Tensor]]:  # -> (B, D), [(H, L)]
        """Compute only the CLS tokens, and their attention. With one query, keys and values need no projection."""
        normed, first = self.norm1(x).split(lengths), x[np.cumsum(lengths) - lengths]
        wq, wk, wv = self.qkv.weight.unflatten(0, (3, self.heads, -1))  # each (H, d, D)
        bq, _, bv = self.qkv.bias.unflatten(0, (3, self.heads, -1))  # the key's bias cancels in the softmax
        queries = torch.einsum("bhd,hdw->bhw", torch.einsum("bw,hdw->bhd", self.norm1(first), wq) + bq, wk)
        attention = [(q @ t.T).softmax(1) for q, t in zip(queries * wq.shape[1] ** -0.5, normed, strict=True)]
        mixed = torch.stack([weights @ tokens for weights, tokens in zip(attention, normed, strict=True)])
        return self._apply_residuals(first, (torch.einsum("bhw,hdw->bhd", mixed, wv) + bv).flatten(1)), attention

    def _apply_residuals(self, x: Tensor, attended: Tensor) -> Tensor:
        x = x + self.out(attended)
        return x + self.linear2(self.linear1(self.norm2(x)).relu_())


class Network(nn.Module):
    """Fusion, a CLS token, the encoder and an MLP head."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.config, width = config, config.width
        self.fusion = Fusion(config)
        self.cls = nn.Parameter(0.1 * torch.randn(1, width))
        self.layers = nn.ModuleList(Layer(config) for _ in range(config.layers))
        self.head = nn.Sequential(
            nn.LayerNorm(width),
            nn.Linear(width, 4 * width),
            nn.GELU(),
            nn.Dropout(config.dropout),
            nn.Linear(4 * width, config.class_count),
        )
        self.spectrum = nn.Linear(96, width, bias=False) if config.spectrum else None

    def forward(self, tokens: Tokens) -> Tensor:  # -> (B, classes)
        last, x, lengths = self.encode_tokens(tokens)
        if self.config.pooling == "mean":
            return self.head(torch.stack([sample.mean(0) for sample in last(x, lengths).split(lengths)]))
        return self.head(last.attend_cls(x, lengths)[0])

    def encode_tokens(self, tokens: Tokens) -> tuple[Layer, Tensor, list[int]]:
        """Return the last layer, its input (T, D), and each sample's length with its CLS token."""
        fused = self.fusion(tokens.categorical, tokens.numeric).split(tokens.lengths.tolist())
        cls = self.cls.expand(len(fused), -1)
        if self.spectrum:
            cls = cls + self.spectrum(96**0.5 * torch.as_tensor(tokens.spectra, device=cls.device))
        x = torch.cat([part for sample in zip(cls.split(1), fused, strict=True) for part in sample])
        lengths = (tokens.lengths + 1).tolist()
        *earlier, last = self.layers
        for layer in earlier:
            x = layer(x, lengths)
        assert isinstance(last, Layer)
        return last, x, lengths
