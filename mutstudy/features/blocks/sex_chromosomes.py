"""Variants on the sex chromosomes."""

from dataclasses import dataclass
from typing import Any

from mutstudy.features.blocks.base import FeatureBlock
from mutstudy.features.encoding import (
    EncodedSamples,
)
from mutstudy.genome.gene_map import get_gene_map, parse_chromosome, unpack_loci


@dataclass(eq=False)
class SexChromosomes(FeatureBlock):
    """The excess of variants on X, and whether there is any on Y."""

    name = "sex chromosomes"

    x_share: float = 0.035  # of the exome

    def transform(self, samples: EncodedSamples) -> list[Any]:
        region = (unpack_loci(get_gene_map().gene_starts)[0] - parse_chromosome("22")).clip(0)  # autosome, X, Y
        counts = samples.tabulate(region[samples.variants["gene"]], 3)
        expected = self.x_share * counts.sum(1, keepdims=True)
        return [(counts[:, [1]] - expected) / (expected + 3), counts[:, [2]] > 0]
