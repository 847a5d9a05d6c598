"""Markers: recurrently mutated genes, gene regions, codons and alleles."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from mutstudy.features.blocks.base import FeatureBlock
from mutstudy.features.cancer_genes import count_carriers
from mutstudy.features.encoding import (
    SILENT,
    EncodedSamples,
    get_allele_keys,
)
from mutstudy.genome.gene_map import get_gene_map

LEVELS = ("gene", "gene and effect", "region", "codon", "allele")
_EFFECT_GROUPS = np.array([0, 0, 1, 0, 1, 1, 2])  # by effect: changes a residue, truncates, or is an in-frame indel
_GROUP_SHARES = np.array([0.9, 0.1, 0.01])  # of passengers, approximately


@dataclass(eq=False)
class Markers(FeatureBlock):
    """The markers that a sample carries, weighted by how unlikely its burden is to produce them by chance.

    Labels are not used: markers selected for their association with a type are overweighted, and transfer worse.
    """

    name = "markers"
    is_sparse = True

    level_sizes: tuple[int, ...] = (900, 800, 700, 300)  # the markers kept at each of LEVELS after `gene`
    min_carriers: int = 3
    region_bases: int = 150
    codon_bases: int = 6
    driver_rate: float = 0.02  # a marker with this expected count of passengers has weight one half
    exome_per_panel: float = 15  # a low estimate of the variants in an exome per variant in a cancer gene

    def get_keys(self, variants: np.ndarray) -> np.ndarray:
        """Return each variant's key at each of `LEVELS`. A key modulo the number of levels is its level."""
        gene, offset = variants["gene"].astype(np.int64), variants["offset"].astype(np.int64)
        grouped = [
            3 * unit + _EFFECT_GROUPS[variants["effect"]]
            for unit in (gene, offset // self.region_bases, offset // self.codon_bases)
        ]
        return np.stack([gene, *grouped, get_allele_keys(variants)], 1) * len(LEVELS) + np.arange(len(LEVELS))

    def fit(self, samples: EncodedSamples, labels: np.ndarray) -> None:
        # Hypermutated samples have variants in every gene, and would mask the signal of the others.
        is_typical = samples.count_variants(samples.in_cancer_gene) <= 50
        rows = samples.in_cancer_gene & (samples.variants["effect"] != SILENT) & is_typical[samples.sample_index]
        keys = [np.flatnonzero(samples.cancer_gene_mask) * len(LEVELS)]
        for level_keys, size in zip(self.get_keys(samples.variants[rows]).T[1:], self.level_sizes, strict=True):
            carriers = count_carriers(level_keys, samples.sample_index[rows]).nlargest(size)
            keys.append(carriers.index[carriers >= self.min_carriers].to_numpy())
        self.keys_ = np.sort(np.concatenate(keys))

    @property
    def gene_mask(self) -> np.ndarray:
        """Per gene, whether it is a marker."""
        mask = np.zeros(len(get_gene_map().names), bool)
        mask[self.keys_[self.keys_ % len(LEVELS) == 0] // len(LEVELS)] = True
        return mask

    def find_carriers(self, variants: np.ndarray) -> np.ndarray:
        """Return the rows of the `variants` that carry a marker."""
        return np.flatnonzero(self.gene_mask[variants["gene"]] & (variants["effect"] != SILENT))

    def transform(self, samples: EncodedSamples) -> list[Any]:
        rows = self.find_carriers(samples.variants)
        columns = pd.Index(self.keys_).get_indexer(pd.Index(self.get_keys(samples.variants[rows]).ravel()))
        coordinates = np.repeat(samples.sample_index[rows], len(LEVELS))[columns >= 0], columns[columns >= 0]
        hits = csr_array((np.ones(len(coordinates[0]), np.float32), coordinates), (len(samples), len(self.keys_)))

        key, level = np.divmod(self.keys_, len(LEVELS))
        sizes, share = get_gene_map().sizes, _GROUP_SHARES[key % 3]
        bases = [sizes.take(key, mode="clip"), sizes.take(key // 3, mode="clip") * share]
        probability = np.choose(level, [*bases, self.region_bases * share, self.codon_bases * share, 1]) / sizes.sum()
        in_cancer_genes = samples.count_variants(samples.in_cancer_gene)
        burden = np.maximum(samples.count_variants() - in_cancer_genes, (in_cancer_genes - 3) * self.exome_per_panel)
        expected = probability[hits.indices] * np.repeat(burden, np.diff(hits.indptr))
        hits.data = (np.where(hits.data > 1, 1.3, 1) / (1 + expected / self.driver_rate)).astype(np.float32)
        return [hits]
