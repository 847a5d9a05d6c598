"""The number of variants."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from mutstudy.features.blocks.base import FeatureBlock
from mutstudy.features.encoding import (
    SILENT,
    SNV_CHANGE_COUNT,
    EncodedSamples,
)


@dataclass(eq=False)
class Burden(FeatureBlock):
    """Variant counts on a log scale, in total and inside and outside the cancer genes."""

    name = "burden"

    def transform(self, samples: EncodedSamples) -> list[Any]:
        counts = samples.change_counts
        total, silent = counts.sum((1, 2))[:, None], counts[:, SILENT].sum(1, keepdims=True)
        by_gene_class = samples.tabulate(samples.in_cancer_gene, 2)
        burden = np.log1p(
            np.hstack([total - silent, total, counts[..., SNV_CHANGE_COUNT:].sum((1, 2))[:, None], by_gene_class])
        )
        return [burden, np.exp(-2 * (burden[:, :1] - np.arange(0.5, 8, 0.5)) ** 2), by_gene_class / (total + 1)]
