"""The patient's sex."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from mutstudy.dataset.dataset import Dataset
from mutstudy.features.blocks.base import FeatureBlock, hide_rows
from mutstudy.features.encoding import (
    EncodedSamples,
)


@dataclass(eq=False)
class Sex(FeatureBlock):
    """Indicators of female and male."""

    name = "sex"

    hide_probability: float = 0.45

    def encode(self, dataset: Dataset) -> np.ndarray:
        return dataset.samples.sex.to_numpy(str)[:, None] == ["female", "male"]

    def augment(self, values: Any, noisy: np.ndarray, retained: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return hide_rows(values, self.hide_probability, rng)

    def get_presence(self, samples: EncodedSamples) -> np.ndarray:
        return samples.inputs[self.name].any(1)

    def transform(self, samples: EncodedSamples) -> list[Any]:
        return [samples.inputs[self.name]]
