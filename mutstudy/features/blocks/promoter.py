"""TERT promoter calls."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from mutstudy.dataset.dataset import Dataset
from mutstudy.features.blocks.base import FeatureBlock, hide_rows
from mutstudy.features.encoding import (
    EncodedSamples,
)


@dataclass(eq=False)
class Promoter(FeatureBlock):
    """Whether the sample has a TERT promoter call. Most assays do not cover the promoter, so views often hide it."""

    name = "TERT promoter"

    hide_probability: float = 0.25

    def encode(self, dataset: Dataset) -> np.ndarray:
        return np.bincount(dataset.sample_index, dataset.variants.consequence == "promoter", len(dataset))[:, None] > 0

    def augment(self, values: Any, noisy: np.ndarray, retained: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return hide_rows(values, self.hide_probability, rng)

    def transform(self, samples: EncodedSamples) -> list[Any]:
        return [samples.inputs[self.name]]
