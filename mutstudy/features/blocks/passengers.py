"""The genomic distribution of passengers."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import coo_array
lazy from scipy.ndimage import gaussian_filter1d

from mutstudy.features.blocks.rate_ratios import RateRatioBlock
from mutstudy.features.encoding import (
    EXOME,
    EncodedSamples,
)


def count_passengers(samples: EncodedSamples) -> coo_array:
    """Count the variants as (samples, genes)."""
    coordinates = samples.sample_index, samples.variants["gene"]
    return coo_array(
        (np.ones(len(samples.variants), np.float32), coordinates), (len(samples), len(samples.cancer_gene_mask))
    )


@dataclass(eq=False)
class Passengers(RateRatioBlock):
    """Scores for the genes in which each type's passengers lie, which follow its tissue's chromatin and expression.

    A type has two scores: one smoothed over neighbouring genes, and one of each gene alone.
    """

    name = "passengers"

    smoothing_width: int = 8  # genes
    max_sample_weight: int = 1000  # variants

    def fit(self, samples: EncodedSamples, labels: np.ndarray) -> None:
        exomes = samples.filter_variants((samples.panel_index == EXOME)[samples.sample_index] & ~samples.in_cancer_gene)
        counts = self.count_out_of_fold(count_passengers(exomes), labels, samples.folds, self.max_sample_weight)
        expected = (
            counts.sum(2, keepdims=True) * counts.sum(1, keepdims=True) / counts.sum((1, 2), keepdims=True).clip(1)
        )
        width = self.smoothing_width
        nearby, nearby_expected = (2.5 * width * gaussian_filter1d(a, width, axis=1) for a in (counts, expected))
        regional = (nearby + 30) / (nearby_expected + 30)
        ratios = (counts + 30 * regional) / (expected + 30), (counts + 10) / (expected + 10)
        log_ratios = np.log(np.concatenate(ratios, 2)) * ~samples.cancer_gene_mask[:, None]
        self.log_ratios_ = log_ratios.astype(np.float16).astype(np.float32)  # the precision that is stored

    def transform(self, samples: EncodedSamples) -> list[Any]:
        scores = self.compute_scores(count_passengers(samples), samples.folds)
        return [scores / np.sqrt(samples.count_variants()[:, None] + 20)]
