"""The mutation-token transformer (Sanaei and Javanmard Alitappeh) as an estimator."""

import json
from dataclasses import dataclass, fields
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
import safetensors.torch
import torch
import torch.nn.functional as F

from mutstudy.dataset.dataset import Dataset
from mutstudy.errors import InputError
from mutstudy.features.augmentation import augment_dataset
from mutstudy.features.tokens import CATEGORICAL, MAX_TOKENS, NUMERIC, Order, Tokenizer, Tokens
from mutstudy.models.base import Classifier
from mutstudy.models.training import build_scheduler, get_device, seed_generators, shrink_rows, split_batches
from mutstudy.models.transformer_network import Config, Network

TOKENIZER_ARRAYS = ("loci_", "counts_", "scaling_")


@dataclass(eq=False, repr=False)
class Transformer(Classifier):
    """Classify samples from their mutation tokens.

    Parameters
    ----------
    width, layers, heads, dropout, epochs, batch_size, learning_rate
        The encoder's shape and AdamW's settings, which the paper does not give.
    gene_rate, gene_penalty
        The gene table's learning rate, and its group lasso, without which the network memorises passenger genes.
    without
        Token fields to omit, of `CATEGORICAL` and `NUMERIC`.
    order, max_tokens
        The order of a sample's tokens, and how many are kept.
    pooling, balanced
        Whether the head reads the CLS token or the mean token, and whether the loss weights the classes equally.
    spectrum
        Whether to add the sample's 96-channel spectrum to the CLS token. The paper does not.
    augmentation
        The probability that an epoch sees a sample through the ensemble's augmentation. The paper has none.

    Examples
    --------
    >>> model = Transformer(width=32, epochs=4).fit(study.cv20.dataset, study.cv20.labels)
    >>> model.get_attention(study.cv20.dataset[0]).nlargest(5, "attention")
    """

    width: int = 64
    layers: int = 2
    heads: int = 4
    dropout: float = 0.1
    epochs: int = 12
    batch_size: int = 64
    learning_rate: float = 3e-3
    gene_rate: float = 3e-2
    gene_penalty: float = 3.5
    without: tuple[str, ...] = ()
    order: Order = "hotspots first"
    max_tokens: int = MAX_TOKENS
    pooling: Literal["cls", "mean"] = "cls"
    balanced: bool = False
    spectrum: bool = False
    augmentation: float = 0.0
    seed: int = 0

    def fit(self, X: Dataset, y: Any) -> Self:
        """Learn hotspots, scaling and weights from the training samples."""
        if unknown := set(self.without) - {*CATEGORICAL, *NUMERIC}:
            raise InputError(f"without: {min(unknown)!r} is not one of {', '.join(CATEGORICAL + NUMERIC)}")
        if self.width % self.heads:
            raise InputError(f"width ({self.width}) must be a multiple of heads ({self.heads})")
        target = torch.as_tensor(self.encode_labels(y), device=get_device())
        weight = len(target) / len(self.classes_) / target.bincount() if self.balanced else None
        self.tokenizer_ = Tokenizer(self.order, self.max_tokens)
        original = self.tokenizer_.fit_transform(X)
        with seed_generators(self.seed) as rng:
            network = self.build_network().to(target.device)
            genes = network.get_parameter("fusion.genes")
            groups: list[dict[str, Any]] = [
                {"params": [genes], "lr": self.gene_rate, "weight_decay": 0},
                {"params": [weights for weights in network.parameters() if weights is not genes]},
            ]
            optimizer = torch.optim.AdamW(groups, self.learning_rate, weight_decay=0.05, fused=True)
            epochs = [split_batches(len(X), self.batch_size, rng) for _ in range(self.epochs)]
            scheduler = build_scheduler(optimizer, sum(map(len, epochs)))
            for batches in epochs:
                tokens = self._augment_tokens(original, X, rng) if self.augmentation else original
                for batch in batches:
                    optimizer.zero_grad()
                    F.cross_entropy(network(tokens[batch]), target[batch], weight).backward()
                    optimizer.step()
                    shrink_rows(genes, self.gene_penalty * optimizer.param_groups[0]["lr"])
                    scheduler.step()
        self.network_ = network.eval()
        return self

    def _augment_tokens(self, tokens: Tokens, X: Dataset, rng: np.random.Generator) -> Tokens:
        view = self.tokenizer_.transform(augment_dataset(X, int(rng.integers(2**31))), is_training=True)
        return (tokens + view)[np.arange(len(X)) + len(X) * (rng.random(len(X)) < self.augmentation)]

    def build_network(self) -> Network:
        """Build the untrained network."""
        return Network(Config(len(self.classes_), *(getattr(self, field.name) for field in fields(Config)[1:])))

    def _split_tokens(self, X: Dataset) -> list[Tokens]:
        tokens = self.tokenizer_.transform(X)
        return [tokens[chunk] for chunk in np.array_split(np.arange(len(X)), len(X) // 256 + 1)]

    @torch.no_grad()
    def predict_proba(self, X: Dataset) -> np.ndarray:
        """Return the probabilities, (samples, classes)."""
        return torch.cat([self.network_(tokens).softmax(1) for tokens in self._split_tokens(X)]).cpu().numpy()

    @torch.no_grad()
    def get_attention(self, X: Dataset) -> pd.DataFrame:
        """Map the CLS token's attention in the last layer, averaged over heads, back to variants.

        Returns
        -------
        The rows of `X.variants` that became tokens, with `attention`, which sums to 1 in each sample.
        """
        rows, weights = [], []
        for tokens in self._split_tokens(X):
            last, x, lengths = self.network_.encode_tokens(tokens)
            rows.append(tokens.variant_rows)
            weights += [F.normalize(heads[:, 1:].mean(0), 1, 0) for heads in last.attend_cls(x, lengths)[1]]
        return X.variants.take(np.concatenate(rows)).assign(attention=torch.cat(weights).cpu().numpy())

    def serialize(self) -> bytes:
        """Return the settings, tokenizer and weights as a safetensors file."""
        metadata = json.dumps({"settings": self.get_params(), "classes": self.classes_.tolist()}).encode()
        tensors = {name: torch.tensor(getattr(self.tokenizer_, name)) for name in TOKENIZER_ARRAYS}
        tensors["metadata"] = torch.tensor(list(metadata), dtype=torch.uint8)
        return safetensors.torch.save(tensors | self.network_.state_dict())

    @classmethod
    def deserialize(cls, content: bytes) -> Self:
        """Restore a fitted model from `content`: the result of `serialize`, or a fit's `stored_model`."""
        tensors = safetensors.torch.load(content)
        metadata = json.loads(tensors.pop("metadata").numpy().tobytes())
        model = cls(**metadata["settings"] | {"without": tuple(metadata["settings"]["without"])})
        model.classes_, model.tokenizer_ = np.array(metadata["classes"]), Tokenizer(model.order, model.max_tokens)
        vars(model.tokenizer_).update({name: tensors.pop(name).numpy() for name in TOKENIZER_ARRAYS})
        model.network_ = model.build_network().eval()
        model.network_.load_state_dict(tensors)
        return model
