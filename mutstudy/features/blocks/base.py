"""The interface of a feature block."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from mutstudy.dataset.dataset import Dataset
from mutstudy.features.encoding import EncodedSamples


@dataclass(eq=False)
class FeatureBlock:
    """One group of the ensemble's features. Only `transform` is required.

    Dataclass fields are the block's configuration, and arrays in attributes that end in `_` are its fitted state.
    Both are stored with the model.
    """

    name: ClassVar[str]  # shown in explanations, and the key of `EncodedSamples.inputs`
    is_sparse: ClassVar[bool] = False  # sparse features are not standardised, and have a group lasso penalty

    def encode(self, dataset: Dataset) -> Any:
        """Return this block's own input as an array with a row per sample, or None if it reads only variants."""
        return None

    def fit_call_sets(self, values: Any, alternates: list[Any]) -> None:
        """Learn what `augment` needs from the encoded `values` and the same samples' values in `alternates`."""

    def augment(self, values: Any, noisy: np.ndarray, retained: np.ndarray, rng: np.random.Generator) -> Any:
        """Return a random view of the encoded `values`.

        Any row may be hidden, but only those in the mask `noisy` may be perturbed. `retained` is the fraction of each
        sample's passengers that its view keeps.
        """
        return values

    def fit(self, samples: EncodedSamples, labels: np.ndarray) -> None:
        """Learn the fitted state from training `samples` and their integer `labels`."""

    def transform(self, samples: EncodedSamples) -> list[Any]:
        """Return the features, as arrays with a row per sample. An absent input gives zeros."""
        raise NotImplementedError

    def get_presence(self, samples: EncodedSamples) -> np.ndarray:
        """Return whether each sample has this block's input. Training removes the label's dependence on it."""
        return np.ones(len(samples), bool)

    def get_state(self) -> dict[str, np.ndarray]:
        """Return the fitted state that prediction needs."""
        return {name: value for name, value in vars(self).items() if name.endswith("_")}


def compute_root_shares(counts: np.ndarray, total: np.ndarray) -> np.ndarray:
    """Return the square roots of `counts` as shares of `total`, which stabilises their variance."""
    return np.sqrt(counts / (total + 1))


def hide_rows(values: np.ndarray, probability: float, rng: np.random.Generator) -> np.ndarray:
    """Set each row of the two-dimensional `values` to zero with `probability`."""
    return values * (rng.random((len(values), 1)) >= probability)
