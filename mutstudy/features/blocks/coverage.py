"""What the assay sequenced."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from mutstudy.features.blocks.base import FeatureBlock
from mutstudy.features.encoding import (
    EXOME,
    UNKNOWN_PANEL,
    EncodedSamples,
)
from mutstudy.genome.gene_map import get_gene_map


@dataclass(eq=False)
class Coverage(FeatureBlock):
    """The panel's size and the frequently mutated genes that it lacks, so that those are unknown and not wild type."""

    name = "panel coverage"

    gene_count: int = 80

    def fit(self, samples: EncodedSamples, labels: np.ndarray) -> None:
        weights = samples.in_cancer_gene / (samples.count_variants(samples.in_cancer_gene) + 3)[samples.sample_index]
        frequency = np.bincount(samples.variants["gene"], weights, len(samples.cancer_gene_mask))
        self.genes_ = np.argsort(-frequency / (get_gene_map().sizes + 5000), kind="stable")[: self.gene_count]

    def transform(self, samples: EncodedSamples) -> list[Any]:
        is_known, megabases = (samples.panel_index >= 0)[:, None], samples.megabases[:, None]
        coverage = np.array(
            [*(panel.gene_coverage[self.genes_] for panel in samples.panels), *np.ones((2, self.gene_count))]
        )
        rate = np.log1p(samples.count_variants()[:, None] / (megabases + 0.1))
        return [
            samples.panel_index[:, None] == [EXOME, UNKNOWN_PANEL],
            is_known * np.hstack([np.log(megabases + 0.01) / 2, rate / 2]),
            (1 - np.sqrt(coverage, dtype=np.float32))[samples.panel_index],
        ]
