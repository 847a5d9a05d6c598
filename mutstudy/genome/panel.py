"""Gene panels as intervals of the exome."""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from mutstudy.files import DATA
from mutstudy.genome.gene_map import get_gene_map

PANELS_PATH = DATA / "panels.npz"


@dataclass(frozen=True, eq=False)
class Panel:
    """The coding sequence that an assay covers.

    Attributes
    ----------
    name
        The name of the design.
    intervals
        Sorted, disjoint, half-open intervals of `GeneMap.get_exome_offset`, with shape (n, 2).
    """

    name: str
    intervals: np.ndarray

    @classmethod
    def from_intervals(cls, name: str, starts: np.ndarray, stops: np.ndarray) -> Self:
        """Build the union of the half-open intervals of exome offsets from `starts` to `stops`."""
        starts, stops = np.sort(starts[starts < stops]), np.sort(stops[starts < stops])
        gaps = np.flatnonzero(starts[1:] > stops[:-1])
        return cls(name, np.column_stack([np.r_[starts[:1], starts[gaps + 1]], np.r_[stops[gaps], stops[-1:]]]))

    @classmethod
    def from_genes(cls, name: str, gene_indices: ArrayLike) -> Self:
        """Build a panel of the whole coding sequence of the genes `gene_indices`."""
        gene_map = get_gene_map()
        segments = np.flatnonzero(np.isin(gene_map.genes, gene_indices))
        return cls.from_intervals(name, gene_map.segment_offsets[segments], gene_map.segment_offsets[segments + 1])

    def contains(self, offsets: ArrayLike) -> np.ndarray:
        """Return a mask of the exome `offsets` that the panel covers."""
        return np.searchsorted(self.intervals.ravel(), offsets, side="right") % 2 == 1

    @cached_property
    def gene_coverage(self) -> np.ndarray:
        """The covered fraction of each gene, as float32."""
        gene_map, edges = get_gene_map(), np.r_[0, self.intervals.ravel()]
        covered_before_edge = np.cumulative_sum(np.diff(edges) * (np.arange(len(edges) - 1) % 2), include_initial=True)
        covered = np.diff(np.interp(gene_map.segment_offsets, edges, covered_before_edge))
        per_gene = np.bincount(gene_map.genes, covered, len(gene_map.names))
        return (per_gene / gene_map.sizes.clip(min=1)).astype(np.float32)

    @property
    def megabases(self) -> float:
        """The covered coding sequence, in millions of bases."""
        return float(np.diff(self.intervals).sum() / 1e6)


@cache
def get_shipped_panels() -> dict[str, Panel]:
    """Return the designs that ship with the package, by name."""
    with np.load(PANELS_PATH) as stored:
        return {name: Panel(name, np.cumsum(steps, dtype=np.int64).reshape(-1, 2)) for name, steps in stored.items()}
