"""The patient's age."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from mutstudy.dataset.dataset import Dataset
from mutstudy.features.blocks.base import FeatureBlock, hide_rows
from mutstudy.features.encoding import (
    EncodedSamples,
)


@dataclass(eq=False)
class Age(FeatureBlock):
    """Age on Gaussian basis functions."""

    name = "age"

    centres: tuple[float, ...] = (5, 22, 38, 52, 66, 82)  # years
    width: float = 12
    hide_probability: float = 0.6

    def encode(self, dataset: Dataset) -> np.ndarray:
        distances = (
            dataset.samples.age.to_numpy(float).clip(max=self.centres[-1])[:, None] - self.centres
        ) / self.width
        return np.nan_to_num(np.exp(-(distances**2)))

    def augment(self, values: Any, noisy: np.ndarray, retained: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return hide_rows(values, self.hide_probability, rng)

    def get_presence(self, samples: EncodedSamples) -> np.ndarray:
        return samples.inputs[self.name].any(1)

    def transform(self, samples: EncodedSamples) -> list[Any]:
        return [samples.inputs[self.name]]
