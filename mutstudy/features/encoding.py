"""Samples as numeric arrays: the form that augmentation changes and the feature blocks read.

It holds no read depth, filter, call set, study or name.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from mutstudy.dataset.dataset import Dataset, gather_rows
from mutstudy.genome import consequence as csq
from mutstudy.genome.gene_map import get_gene_map, pack_loci
from mutstudy.genome.normalization import get_allele_lengths
from mutstudy.genome.panel import Panel

MISSENSE, SILENT, NONSENSE, UNKNOWN, SPLICE, FRAMESHIFT, IN_FRAME = range(EFFECT_COUNT := 7)
_EFFECTS = np.full(len(csq.CONSEQUENCE.categories), MISSENSE, np.int8)
_EFFECTS[[csq.SILENT, csq.NONSENSE, csq.UNKNOWN]] = SILENT, NONSENSE, UNKNOWN
_EFFECTS[[csq.SPLICE, csq.FRAMESHIFT, csq.IN_FRAME]] = SPLICE, FRAMESHIFT, IN_FRAME

# A change is one of 12 substitutions on the gene's strand (C>A to T>G, then their complements), or an indel:
# a deletion, then an insertion, of one C or G, of one A or T, of 2-4, of 5-14 and of 15 or more bases.
SNV_CHANGE_COUNT, CHANGE_COUNT = 12, 22
_SUBSTITUTIONS = np.array([0, 11, 10, 9, 0, 0, 1, 2, 8, 7, 0, 6, 3, 4, 5, 0], np.int8)  # by 4 * ref + alt, in ACGT
DOUBLET_COUNT = 4  # none, CC>TT, CC>AA, any other

# `offset` is the position on the concatenated exome, and `row` the row in `Dataset.variants`.
VARIANT = np.dtype(
    [
        ("gene", "i2"),
        ("effect", "i1"),
        ("change", "i1"),
        ("doublet", "i1"),
        ("offset", "i4"),
        ("vaf", "f4"),
        ("row", "i4"),
    ],
    align=True,
)
EXOME, UNKNOWN_PANEL = -1, -2  # values of `panel_index` that name no design


@dataclass(frozen=True)
class EncodedSamples:
    """Coding variants in any order, each sample's assay, and the inputs that feature blocks encoded."""

    variants: np.ndarray  # of dtype VARIANT
    sample_index: np.ndarray  # per variant
    panel_index: np.ndarray  # per sample: an index into `panels`, EXOME or UNKNOWN_PANEL
    panels: tuple[Panel, ...]
    cancer_gene_mask: np.ndarray  # per gene
    inputs: dict[str, Any]  # by block name: an array with a row per sample
    folds: np.ndarray  # per sample: its cross-fitting fold, or -1 for a sample that is not in the training data

    def __len__(self) -> int:
        return len(self.panel_index)

    def __getitem__(self, key: Any) -> Self:
        indices = np.atleast_1d(np.arange(len(self))[key])
        rows, sample_index = gather_rows(self.count_variants(), indices)
        return replace(
            self,
            variants=self.variants[np.argsort(self.sample_index, kind="stable")[rows]],
            sample_index=sample_index.astype(np.int64),
            panel_index=self.panel_index[indices],
            inputs={name: values[indices] for name, values in self.inputs.items()},
            folds=self.folds[indices],
        )

    def filter_variants(self, mask: np.ndarray) -> Self:
        """Keep the variants in the boolean `mask`."""
        return replace(self, variants=self.variants.compress(mask), sample_index=self.sample_index.compress(mask))

    def count_variants(self, weights: np.ndarray | None = None) -> np.ndarray:
        """Count each sample's variants, or sum their `weights`."""
        return np.bincount(self.sample_index, weights, len(self))

    def tabulate(self, codes: np.ndarray, code_count: int, weights: np.ndarray | None = None) -> np.ndarray:
        """Count the variants, or sum their `weights`, as (samples, code_count)."""
        cells = np.bincount(self.sample_index * code_count + codes, weights, len(self) * code_count)
        return cells.reshape(len(self), code_count).astype(np.float32)

    @cached_property
    def change_counts(self) -> np.ndarray:
        """Variant counts as (samples, effects, changes)."""
        codes = self.variants["effect"].astype(np.int16) * CHANGE_COUNT + self.variants["change"]
        return self.tabulate(codes, EFFECT_COUNT * CHANGE_COUNT).reshape(-1, EFFECT_COUNT, CHANGE_COUNT)

    @cached_property
    def in_cancer_gene(self) -> np.ndarray:
        """Per variant, whether its gene is in `cancer_gene_mask`."""
        return self.cancer_gene_mask[self.variants["gene"]]

    @property
    def megabases(self) -> np.ndarray:
        """Per sample, the size of its panel design; 0 for an exome or an unknown panel."""
        return np.array([*(panel.megabases for panel in self.panels), 0, 0])[self.panel_index]


def encode_variants(dataset: Dataset) -> tuple[np.ndarray, np.ndarray]:
    """Return the coding variants of `dataset` with dtype `VARIANT`, and their sample indices."""
    table, sample_index, gene_map = dataset.variants, dataset.sample_index, get_gene_map()
    loci, consequence = pack_loci(table.chrom, table.pos), table.consequence.cat.codes.to_numpy()
    variants = np.zeros(len(table), VARIANT)
    variants["gene"], variants["effect"], variants["vaf"] = table.gene.cat.codes, _EFFECTS[consequence], table.vaf
    variants["offset"], variants["row"] = gene_map.get_exome_offset(loci), np.arange(len(table))

    ref, alt = (pd.Index(list("ACGT")).get_indexer(a.cat.categories)[a.cat.codes] for a in (table.ref, table.alt))
    snv = (ref >= 0) & (alt >= 0)
    substitution = (_SUBSTITUTIONS[4 * ref + alt] + 6 * (gene_map.strands[variants["gene"]] < 0)) % 12
    growth = get_allele_lengths(table.alt) - get_allele_lengths(table.ref)
    is_at_base = np.isin(ref, (0, 3)) | np.isin(alt, (0, 3))
    indel = np.where(np.abs(growth) == 1, is_at_base, np.digitize(np.abs(growth), [0, 2, 5, 15])) + 5 * (growth > 0)
    variants["change"] = np.where(snv, substitution, SNV_CHANGE_COUNT + indel)

    pair = np.flatnonzero((np.diff(loci) == 1) & (np.diff(sample_index) == 0) & snv[:-1] & snv[1:])
    shared = np.where(substitution[pair] == substitution[pair + 1], substitution[pair] % 6, -1)
    variants["doublet"][pair] = np.select([shared == 2, shared == 0], [1, 2], 3)
    coding = consequence != csq.PROMOTER
    return variants.compress(coding), sample_index.compress(coding)


def get_allele_keys(variants: np.ndarray) -> np.ndarray:
    """Pack each variant's position and change into one integer."""
    return 32 * variants["offset"].astype(np.int64) + variants["change"]
