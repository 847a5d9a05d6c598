"""The substitution spectrum with its flanking bases."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from mutstudy.dataset.dataset import Dataset
from mutstudy.dataset.spectrum import collapse_to_96
from mutstudy.features.blocks.base import compute_root_shares
from mutstudy.features.blocks.rate_ratios import RateRatioBlock
from mutstudy.features.encoding import (
    EXOME,
    EncodedSamples,
)


@dataclass(eq=False)
class Spectrum(RateRatioBlock):
    """The SBS96 shares, and scores for each type's inner flanking bases and for its outer ones given the inner.

    A training matrix may count non-coding calls, which a user's spectrum does not. Where an alternate call set has
    spectra of coding calls for the same samples, half of the views are thinned, channel by channel, to match those.
    """

    name = "spectrum"

    hide_probability: float = 0.15
    noisy_hide_probability: float = 0.7
    coding_probability: float = 0.5
    max_sample_weight: int = 300  # variants

    coding_fractions = np.ones(96)

    def encode(self, dataset: Dataset) -> csr_array:
        return dataset.spectra

    def fit_call_sets(self, values: Any, alternates: list[Any]) -> None:
        primary = collapse_to_96(values)
        for coding in map(collapse_to_96, alternates):
            if (paired := primary.any(1) & coding.any(1)).any():
                weights = 1 / (primary[paired].sum(1) + self.max_sample_weight)
                self.coding_fractions = ((weights @ coding[paired] + 1e-3) / (weights @ primary[paired] + 1e-3)).clip(
                    max=1
                )

    def augment(self, values: Any, noisy: np.ndarray, retained: np.ndarray, rng: np.random.Generator) -> csr_array:
        is_shown = rng.random(len(noisy)) >= np.where(noisy, self.noisy_hide_probability, self.hide_probability)
        is_coding, counts = rng.random(len(noisy)) < self.coding_probability, values.tocoo()
        fraction = (is_shown * retained * np.where(noisy, 0.8, 1))[counts.row]
        fraction *= np.where(is_coding[counts.row], self.coding_fractions[counts.col // 16], 1)
        kept = rng.binomial(counts.data.astype(np.int64), fraction).astype(np.float32)
        return csr_array((kept[kept > 0], (counts.row[kept > 0], counts.col[kept > 0])), values.shape)

    def fit(self, samples: EncodedSamples, labels: np.ndarray) -> None:
        def compute_log_ratios(counts: np.ndarray, prior: int) -> np.ndarray:  # (tables, conditions, 16, types)
            overall = counts.sum(3, keepdims=True) + 1
            overall /= overall.sum(2, keepdims=True)
            return np.log((counts + prior * overall) / (counts.sum(2, keepdims=True) + prior) / overall)

        spectra = csr_array(samples.inputs[self.name] * (samples.panel_index == EXOME)[:, None]).tocoo()
        counts = self.count_out_of_fold(spectra, labels, samples.folds, self.max_sample_weight)
        counts = counts.reshape(len(counts), 96, 16, -1)
        inner = compute_log_ratios(counts.sum(2).reshape(len(counts), 6, 16, -1), 200).repeat(16, 2)
        parts = [part.reshape(len(counts), 1536, -1) for part in (inner, compute_log_ratios(counts, 400))]
        self.log_ratios_ = (
            np.concatenate(parts, 2).astype(np.float16).astype(np.float32)
        )  # the precision that is stored

    def get_presence(self, samples: EncodedSamples) -> np.ndarray:
        # A panel's few contexts are not an exome's spectrum, which is all that training has seen.
        has_counts = np.diff(samples.inputs[self.name].indptr) > 0
        return has_counts & (samples.panel_index == EXOME) & self.log_ratios_.any()

    def transform(self, samples: EncodedSamples) -> list[Any]:
        spectra = csr_array(samples.inputs[self.name] * self.get_presence(samples)[:, None])
        counts = collapse_to_96(spectra)
        total, scores = counts.sum(1, keepdims=True), self.compute_scores(spectra.tocoo(), samples.folds)
        return [total > 0, compute_root_shares(counts, total), scores / np.sqrt((total + 20) * (1 + total / 300)) / 4]
