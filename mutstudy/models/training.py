"""Training utilities that the neural models share."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor
from torch.optim.lr_scheduler import LambdaLR


def get_device() -> torch.device:
    """Return the CUDA device if there is one, or else the CPU."""
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


@contextmanager
def seed_generators(seed: int) -> Iterator[np.random.Generator]:
    """Seed torch inside a `with` block, and yield a NumPy generator with the same `seed`."""
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        torch.set_flush_denormal(True)  # Adam's moments of rare genes decay into denormals, which are slow
        try:
            yield np.random.default_rng(seed)
        finally:
            torch.set_flush_denormal(False)


def split_batches(count: int, size: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Split a permutation of `count` indices into nearly equal batches of at most `size`."""
    return np.array_split(rng.permutation(count), -(-count // size))


def build_scheduler(optimizer: torch.optim.Optimizer, step_count: int) -> LambdaLR:
    """Build a linear warm-up over 5% of `step_count` steps and a linear decay to 0. Step it after the optimizer."""
    step_count = max(step_count, 1)
    return LambdaLR(optimizer, lambda step: min(0.05 + 19 * (step / step_count), (1 - step / step_count) / 0.95))


@torch.no_grad()
def shrink_rows(weight: Tensor, threshold: float | Tensor) -> None:
    """Apply the group lasso's proximal step in place: reduce each row's norm by `threshold`, down to exactly 0."""
    weight.mul_((1 - threshold / weight.norm(dim=1, keepdim=True).clamp_min(1e-20)).clamp_min(0))
