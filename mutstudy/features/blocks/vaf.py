"""Variant allele fractions."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from mutstudy.features.blocks.base import FeatureBlock, compute_root_shares
from mutstudy.features.encoding import (
    SNV_CHANGE_COUNT,
    EncodedSamples,
)
from mutstudy.genome.arms import ARM_NAMES, get_arm_index
from mutstudy.genome.gene_map import get_gene_map


@dataclass(eq=False)
class Vaf(FeatureBlock):
    """The distribution of the SNVs' VAFs. It shows purity and subclones, and rises on an arm with a single copy."""

    name = "VAF"

    def fit(self, samples: EncodedSamples, labels: np.ndarray) -> None:
        self.gene_arms_ = get_arm_index(get_gene_map().gene_starts)

    def transform(self, samples: EncodedSamples) -> list[Any]:
        snvs = samples.filter_variants((samples.variants["change"] < SNV_CHANGE_COUNT) & (samples.variants["vaf"] > 0))
        vaf, arm, arm_count = snvs.variants["vaf"], self.gene_arms_[snvs.variants["gene"]], len(ARM_NAMES)
        arm_counts, arm_sums = snvs.tabulate(arm, arm_count), snvs.tabulate(arm, arm_count, np.log(vaf))
        counts = arm_counts.sum(1, keepdims=True)
        mean = arm_sums.sum(1, keepdims=True) / counts.clip(1)
        relative = np.log(vaf) - mean[snvs.sample_index, 0]
        clonal = np.cbrt(snvs.count_variants(vaf * vaf * vaf) / counts[:, 0].clip(1))  # a mean biased to high VAFs
        arm_high = snvs.tabulate(arm, arm_count, vaf > 1.35 * clonal[snvs.sample_index])
        arm_excess = arm_sums - arm_counts * mean
        x_arms = [ARM_NAMES.index("Xp"), ARM_NAMES.index("Xq")]
        x_counts, x_high, x_excess = (a[:, x_arms].sum(1, keepdims=True) for a in (arm_counts, arm_high, arm_excess))
        return [
            counts > 0,
            np.where(counts > 0, mean + 1.4, 0),
            np.sqrt(snvs.count_variants(relative * relative)[:, None] / (counts + 1)),
            compute_root_shares(snvs.tabulate((vaf * 12).clip(max=9).astype(np.intp), 10), counts),
            compute_root_shares(snvs.tabulate((relative * 4 + 6).clip(0, 11).astype(np.intp), 12), counts),
            compute_root_shares(arm_high.sum(1, keepdims=True), counts),
            np.hstack([x_high, x_excess]) / (x_counts + 1),
            compute_root_shares(arm_high, arm_counts),
            arm_excess / (arm_counts + 2),
        ]

    def get_presence(self, samples: EncodedSamples) -> np.ndarray:
        return samples.count_variants(np.isnan(samples.variants["vaf"])) <= samples.count_variants() / 2
