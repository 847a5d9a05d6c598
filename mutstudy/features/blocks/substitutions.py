"""Substitution classes, which need no sequence context."""

from dataclasses import dataclass
from typing import Any

from mutstudy.features.blocks.base import FeatureBlock, compute_root_shares
from mutstudy.features.encoding import (
    DOUBLET_COUNT,
    SNV_CHANGE_COUNT,
    EncodedSamples,
)


@dataclass(eq=False)
class Substitutions(FeatureBlock):
    """The shares of the substitutions by strand and by effect, their strand asymmetry, and doublets."""

    name = "substitutions"

    def transform(self, samples: EncodedSamples) -> list[Any]:
        by_effect = samples.change_counts[..., :SNV_CHANGE_COUNT]
        counts = by_effect.sum(1)
        total, coding, template = counts.sum(1, keepdims=True), counts[:, :6], counts[:, 6:]
        return [
            compute_root_shares(coding + template, total),
            (coding - template) / (coding + template + 20),
            compute_root_shares(counts, total),
            compute_root_shares(by_effect[:, :3].reshape(-1, 3 * SNV_CHANGE_COUNT), total),  # codons constrain context
            compute_root_shares(samples.tabulate(samples.variants["doublet"], DOUBLET_COUNT)[:, 1:], total),
        ]
