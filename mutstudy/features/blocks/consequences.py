"""Indel classes and consequences."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from mutstudy.features.blocks.base import FeatureBlock, compute_root_shares
from mutstudy.features.encoding import (
    EXOME,
    SILENT,
    SNV_CHANGE_COUNT,
    UNKNOWN,
    EncodedSamples,
)


@dataclass(eq=False)
class Consequences(FeatureBlock):
    """The shares of the indel classes and of the effects."""

    name = "indels and consequences"

    def transform(self, samples: EncodedSamples) -> list[Any]:
        effects, indels = samples.change_counts.sum(2), samples.change_counts[..., SNV_CHANGE_COUNT:].sum(1)
        total = effects.sum(1, keepdims=True)
        return [compute_root_shares(indels, total), compute_root_shares(effects, total), effects[:, [SILENT]] > 0]

    def get_presence(self, samples: EncodedSamples) -> np.ndarray:
        """Return whether the file has consequences, and whether an exome's file omits silent variants or indels."""
        counts, is_exome = samples.change_counts, samples.panel_index == EXOME
        total, unknown, silent = counts.sum((1, 2)), counts[:, UNKNOWN].sum(1), counts[:, SILENT].sum(1)
        omits_silent = is_exome & (total - unknown >= 15) & (silent == 0)
        omits_indels = is_exome & (total >= 60) & ~counts[..., SNV_CHANGE_COUNT:].any((1, 2))
        return np.stack([unknown > 0, omits_silent, omits_indels], 1)
