"""The kinds of network in the ensemble, and the training of one network."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F

from mutstudy.features.assay import ASSAY_MODES
from mutstudy.features.encoder import FeatureBatch
from mutstudy.models.calibration import get_input_kinds
from mutstudy.models.ensemble_network import Network, NetworkShape
from mutstudy.models.training import build_scheduler, get_device, shrink_rows, split_batches

# Without segments and then with them: an exome with a spectrum, an exome without one, and a panel.
type ByInput = tuple[tuple[float, float, float], tuple[float, float, float]]


@dataclass(frozen=True)
class Member:
    """A kind of network."""

    name: str
    sampling_rates: ByInput  # the fraction of an epoch's views that it trains on
    weights: ByInput  # its share of the prediction
    penalty: float  # of the group lasso on the sparse features
    weight_decay: float = 0.3
    noise: float = 0.4  # the standard deviation added to the standardised dense features
    residual_count: int = 0
    excluded_blocks: tuple[str, ...] = ("copy number",)


MEMBERS = (
    Member("Exome specialist", ((1, 1, 0.15),) * 2, ((0.7, 0.38, 0), (0.15, 0.06, 0)), 0.1, weight_decay=0.6),
    Member("Panel specialist", ((0.3, 0.5, 1),) * 2, ((0.05, 0.25, 0.65), (0, 0.06, 0.2)), 0.06, residual_count=1),
    Member(
        "Drivers and substitutions",
        ((0.6, 1, 0.5),) * 2,
        ((0.1, 0.37, 0.15), (0, 0.08, 0)),
        0.025,
        noise=0.6,
        excluded_blocks=("copy number", "burden", "VAF", "sex chromosomes", "indels and consequences"),
    ),
    Member(
        "Copy-number specialist",
        ((0.5, 0.5, 0.7), (1, 1, 1)),
        ((0.15, 0, 0.2), (0.85, 0.8, 0.8)),
        0.05,
        weight_decay=0.5,
        residual_count=1,
        excluded_blocks=(),
    ),
)


def expand_to_input_kinds(values: ByInput) -> np.ndarray:
    """Return `values` for each of `INPUT_KINDS`."""
    return np.take(values, np.arange(len(ASSAY_MODES)), axis=1, mode="clip").ravel()


@dataclass(frozen=True)
class Optimization:
    """The settings that all members share."""

    width: int
    epochs: int
    batch_size: int
    min_batch_count: int
    learning_rate: float
    sparse_learning_rate: float
    dropout: float


def configure_thread() -> None:
    """Prepare a worker thread, so that the result does not depend on the number of workers."""
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)  # Adam's moments of rare markers decay into denormals, which are slow


class MemberTrainer:
    """Trains one network, an epoch at a time. It has its own random stream, so trainers can run concurrently."""

    def __init__(
        self,
        member: Member,
        shape: NetworkShape,
        block_names: np.ndarray,
        settings: Optimization,
        rng: np.random.Generator,
    ) -> None:
        columns = np.flatnonzero(~np.isin(block_names, member.excluded_blocks))
        shape = replace(shape, dense_count=len(columns), residual_count=member.residual_count)
        self.member, self.settings, self.rng, self.network = member, settings, rng, Network(shape)
        initial = {
            "dense_columns": columns,
            "dense_weight": rng.normal(0, 0.3 / max(1, len(columns)) ** 0.5, (len(columns), shape.width)),
            "residual_weight": rng.normal(0, [[[0.6]], [[0.06]]], self.network.residual_weight.shape)
            / shape.width**0.5,
            "output_weight": rng.normal(0, 0.6 / shape.width**0.5, (shape.width, shape.class_count)),
        }
        self.network.load_state_dict({name: torch.tensor(value) for name, value in initial.items()}, strict=False)
        self.network.to(get_device())
        # Drawing noise costs as much as a matrix product, so each step takes a random window of these pools.
        self.noise_pool = self._to_tensor(rng.normal(0, member.noise, 4 * settings.batch_size * len(block_names)))
        is_kept = rng.random(4 * settings.batch_size * shape.width) >= settings.dropout
        self.dropout_pool = self._to_tensor(is_kept / (1 - settings.dropout))
        sparse = self.network.sparse_weight
        groups: list[dict[str, Any]] = [
            {"params": [sparse], "lr": settings.sparse_learning_rate, "weight_decay": 0},
            {"params": [parameter for parameter in self.network.parameters() if parameter is not sparse]},
        ]
        self.optimizer = torch.optim.AdamW(groups, settings.learning_rate, weight_decay=member.weight_decay, fused=True)
        self.scheduler = build_scheduler(self.optimizer, settings.epochs)

    def _to_tensor(self, values: np.ndarray) -> torch.Tensor:
        return torch.as_tensor(values, dtype=torch.float32, device=get_device())

    def _draw_window(self, pool: torch.Tensor, like: torch.Tensor) -> torch.Tensor:
        start = self.rng.integers(len(pool) - like.numel())
        return pool[start : start + like.numel()].view_as(like)

    def train_epoch(self, features: FeatureBatch, labels: np.ndarray, offsets: np.ndarray, usable: np.ndarray) -> None:
        """Train on a random subset of the views in the mask `usable`.

        Parameters
        ----------
        features, labels
            The views and their integer labels.
        offsets
            Added to the logits, as (views, classes): what the form of the input alone says about the label.
        usable
            A mask of the views that this network may see.
        """
        settings, network = self.settings, self.network
        sampling_rates = expand_to_input_kinds(self.member.sampling_rates)[get_input_kinds(features)]
        rows = np.flatnonzero(usable & (self.rng.random(len(usable)) < sampling_rates))
        if not len(rows):
            return
        threshold = self.member.penalty * settings.width**0.5 * self.optimizer.param_groups[0]["lr"]
        batch_size = min(settings.batch_size, max(32, len(rows) // settings.min_batch_count))
        for batch in split_batches(len(rows), batch_size, self.rng):
            batch_rows = rows[batch]
            dense = self._to_tensor(features.dense[batch_rows])
            dense.add_(self._draw_window(self.noise_pool, dense))
            logits = network(dense, features.sparse[batch_rows], lambda x: x * self._draw_window(self.dropout_pool, x))
            target = torch.as_tensor(labels[batch_rows], device=logits.device)
            F.cross_entropy(logits + self._to_tensor(offsets[batch_rows]), target).backward()
            self.optimizer.step()
            self.optimizer.zero_grad()
            shrink_rows(network.sparse_weight, threshold)
        self.scheduler.step()
