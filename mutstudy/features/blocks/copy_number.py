"""Copy number."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from mutstudy.dataset.dataset import Dataset
from mutstudy.features.blocks.base import FeatureBlock, hide_rows
from mutstudy.features.encoding import (
    EncodedSamples,
)
from mutstudy.genome.arms import get_arm_index
from mutstudy.genome.gene_map import get_gene_map, pack_loci, parse_chromosome, unpack_loci
from mutstudy.genome.panel import get_shipped_panels


@cache
def get_probe_loci(genes_per_bin: int, probes_per_bin: int, focal_panel: str) -> tuple[np.ndarray, np.ndarray]:
    """Return the loci of the probes as (bins, probes_per_bin), and the genes that are examined for focal events.

    Only autosomes are used: pipelines centre X on different values.
    """
    gene_map = get_gene_map()
    is_autosomal = unpack_loci(gene_map.gene_starts)[0] < parse_chromosome("X")
    starts = np.sort(gene_map.gene_starts[is_autosomal])
    arms = [
        arm
        for arm in np.split(starts, np.flatnonzero(np.diff(get_arm_index(starts))) + 1)
        if 2 * len(arm) > genes_per_bin
    ]
    bins = [part for arm in arms for part in np.array_split(arm, round(len(arm) / genes_per_bin))]
    probes = np.array(
        [part[((np.arange(probes_per_bin) + 0.5) / probes_per_bin * len(part)).astype(int)] for part in bins]
    )
    return probes, np.flatnonzero(is_autosomal & (get_shipped_panels()[focal_panel].gene_coverage > 0))


def interpolate_segments(
    segments: pd.DataFrame, sample_index: np.ndarray, loci: np.ndarray, max_gap: int
) -> np.ndarray:
    """Return the log2 ratios at `loci` as (samples, loci): the nearest segment's, or 0 beyond `max_gap` bases."""
    prefix = segments.sample_index.to_numpy(np.int64) << 37
    starts, ends = (prefix + pack_loci(segments.chrom, segments[name]) for name in ("start", "end"))
    order = np.argsort(starts, kind="stable")
    starts, ends, ratios = starts[order], ends[order], segments.log2_ratio.to_numpy()[order]
    queries = (sample_index[:, None] << 37) + loci
    after = np.searchsorted(starts, queries, "right")
    before, after = (after - 1).clip(0), after.clip(max=len(starts) - 1)
    gap_before, gap_after = (np.maximum(starts[side] - queries, queries - ends[side]) for side in (before, after))
    nearest = np.where(gap_before <= gap_after, before, after)
    return np.where(np.minimum(gap_before, gap_after) <= max_gap, ratios[nearest], 0)


@dataclass(eq=False)
class CopyNumber(FeatureBlock):
    """Log2 ratios of arms and of bins, and focal events at cancer genes, relative to the sample's own amplitude.

    Amplitude depends on purity and platform. The number of segments depends on the platform alone, and is not read.
    """

    name = "copy number"

    genes_per_bin: int = 70
    probes_per_bin: int = 3
    focal_panel: str = "IMPACT341"
    focal_event_count: int = 120
    max_gap: int = 3_000_000  # bases
    hide_probability: float = 0.15
    amplitude_noise: float = 0.3  # standard deviation of the log of a noisy view's scale
    bin_noise: float = 0.04  # the mean standard deviation of a noisy view's log2 ratios
    focal_dropout: float = 0.2

    def _get_probes(self) -> tuple[np.ndarray, np.ndarray]:
        return get_probe_loci(self.genes_per_bin, self.probes_per_bin, self.focal_panel)

    def encode(self, dataset: Dataset) -> np.ndarray:
        """Return a presence flag, the bins' log2 ratios and the focal genes' deviations from their arms."""
        (probes, genes), gene_map = self._get_probes(), get_gene_map()
        midpoints = (gene_map.gene_starts[genes] + gene_map.gene_ends[genes]) // 2
        arm_weights = get_arm_index(probes[:, :1]) == get_arm_index(midpoints)
        arm_weights = (arm_weights / arm_weights.sum(0).clip(1)).astype(np.float32)
        values = np.zeros((len(dataset), 1 + len(probes) + len(genes)), np.float32)
        present = np.flatnonzero(dataset.segment_counts)
        for chunk in np.array_split(present, len(present) // 500 + 1) if len(present) else ():
            segments = dataset.segments.iloc[
                slice(*dataset.segments.sample_index.searchsorted([chunk[0], chunk[-1] + 1]))
            ]
            ratios = interpolate_segments(segments, chunk, np.append(probes, midpoints), self.max_gap)
            ratios -= np.median(ratios[:, : probes.size], 1, keepdims=True)
            bins = ratios[:, : probes.size].clip(-1.5, 1.5).reshape(len(chunk), *probes.shape).mean(2)
            values[chunk] = np.hstack([np.ones((len(chunk), 1)), bins, ratios[:, probes.size :] - bins @ arm_weights])
        return values

    def augment(self, values: Any, noisy: np.ndarray, retained: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        values, bin_count = hide_rows(values, self.hide_probability, rng), len(self._get_probes()[0])
        rows = np.flatnonzero(noisy & (values[:, 0] > 0))
        values[rows, 1:] *= rng.lognormal(0, self.amplitude_noise, (len(rows), 1))
        # Segmentation noise is constant over runs of bins.
        noise = rng.normal(0, rng.exponential(self.bin_noise, (len(rows), 1)), (len(rows), bin_count))
        runs = (rng.random(noise.shape) < 0.25).cumsum(1).clip(max=bin_count - 1)
        values[rows, 1 : 1 + bin_count] += np.take_along_axis(noise, runs, 1)
        values[rows, 1 + bin_count :] *= rng.random((len(rows), values.shape[1] - 1 - bin_count)) >= self.focal_dropout
        return values

    def _normalize(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the amplitudes, the scaled bins, and the strengths of focal gains and then of focal losses."""
        bins, focal = np.split(values[:, 1:], [len(self._get_probes()[0])], 1)
        amplitude = np.sqrt((bins * bins).mean(1, keepdims=True))
        focal = focal / (amplitude + 0.15)
        return (
            amplitude,
            np.tanh(bins / (2 * amplitude + 0.08)),
            np.tanh((np.hstack([focal, -focal]) - 0.7).clip(0) / 2),
        )

    def fit(self, samples: EncodedSamples, labels: np.ndarray) -> None:
        focal = self._normalize(samples.inputs[self.name][self.get_presence(samples)])[2]
        self.focal_events_ = np.argsort(-(focal**2).sum(0), kind="stable")[: self.focal_event_count]

    def get_presence(self, samples: EncodedSamples) -> np.ndarray:
        return samples.inputs[self.name][:, 0] > 0

    def transform(self, samples: EncodedSamples) -> list[Any]:
        present = self.get_presence(samples)
        amplitude, bins, focal = self._normalize(samples.inputs[self.name][present])
        arms = pd.get_dummies(get_arm_index(self._get_probes()[0][:, 0])).to_numpy(np.float32)
        arm_means, steps = bins @ (arms / arms.sum(0)), np.abs(np.diff(bins))[:, (arms[1:] == arms[:-1]).all(1)]
        summaries = [
            np.sqrt(amplitude[:, 0]),
            (bins > 0.3).mean(1),
            (bins < -0.3).mean(1),
            4 * steps.mean(1),
            np.sqrt(focal.mean(1)),
        ]
        parts = [
            np.ones_like(amplitude),
            2 * np.stack(summaries, 1),
            1.5 * arm_means.clip(0),
            1.5 * arm_means.clip(max=0),
            bins,
            2 * focal[:, self.focal_events_],
        ]
        features = np.zeros((len(samples), sum(part.shape[1] for part in parts)), np.float32)
        features[present] = np.hstack(parts)
        return [features]
