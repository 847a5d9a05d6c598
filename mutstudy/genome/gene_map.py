"""The gene map: coding sequence on GRCh37, and the liftover to it from GRCh38.

Positions are 1-based. A *locus* packs chromosome and position into one sortable integer.
`gene_map_build` computes the shipped file.
"""

import json
import re
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache

import numpy as np
from numpy.typing import ArrayLike

from mutstudy.files import DATA

CHROMOSOMES = (*map(str, range(1, 23)), "X", "Y")
FLANK = 2  # intronic bases on each side of a coding exon
GENE_MAP_PATH = DATA / "genemap.npz"
SYMBOLS_PATH = DATA / "gene_symbols.json"


@lru_cache(8192)
def parse_chromosome(name: str) -> int:
    """Return the number, 1 to 24, of the chromosome `name` in any spelling. Any other contig is 0."""
    name = re.sub(r"^CHR|^NC_|[.,]\d+$", "", name.strip().upper()).lstrip("0")  # RefSeq writes NC_000001.10
    name = {"23": "X", "24": "Y"}.get(name, name)
    return CHROMOSOMES.index(name) + 1 if name in CHROMOSOMES else 0


def pack_loci(chrom: ArrayLike, pos: ArrayLike) -> np.ndarray:
    """Pack the chromosome numbers `chrom` and the positions `pos` into int64 loci."""
    return (np.asarray(chrom, np.int64) << 32) + np.asarray(pos, np.int64)


def unpack_loci(loci: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Split `loci` into chromosome numbers and positions."""
    return (loci >> 32).astype(np.int8), (loci & 0xFFFFFFFF).astype(np.int32)


def find_interval(starts: np.ndarray, ends: np.ndarray, first: np.ndarray, last: np.ndarray) -> np.ndarray:
    """Return the index of the first sorted, disjoint, closed interval that each span overlaps, or -1."""
    index = np.searchsorted(ends, first).clip(max=len(ends) - 1)
    return np.where((starts[index] <= last) & (first <= ends[index]), index, -1)


# GRCh37 loci of c.-57, c.-124 (C228T), c.-125, c.-138, c.-139 and c.-146 (C250T).
TERT_PROMOTER_LOCI = pack_loci(5, [1295161, 1295228, 1295229, 1295242, 1295243, 1295250])


@dataclass(frozen=True)
class GeneMap:
    """Disjoint segments of coding sequence and its 2-base flanks, each assigned to one gene."""

    names: np.ndarray  # per gene, in genome order: GENCODE 19's symbol
    strands: np.ndarray  # per gene: +1 or -1
    starts: np.ndarray  # per segment, GRCh37 loci, closed
    ends: np.ndarray
    genes: np.ndarray
    splice: np.ndarray  # per segment: true for the 2 intronic bases beside an exon
    starts38: np.ndarray  # per aligned block that holds coding sequence, GRCh38 loci, closed
    ends38: np.ndarray
    targets: np.ndarray  # per block: the GRCh37 locus of its first base
    directions: np.ndarray  # per block: -1 where the builds are on opposite strands
    lengths37: np.ndarray  # by chromosome number
    lengths38: np.ndarray

    def find_segment(self, first: np.ndarray, last: np.ndarray) -> np.ndarray:
        """Return the index of the segment that each GRCh37 span from `first` to `last` overlaps, or -1."""
        return find_interval(self.starts, self.ends, first, last)

    def lift_loci(self, loci38: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return `loci38` on GRCh37 (0 outside every aligned block), and a mask of those that changed strand."""
        block = find_interval(self.starts38, self.ends38, loci38, loci38)
        lifted = self.targets[block] + self.directions[block] * (loci38 - self.starts38[block])
        return np.where(block >= 0, lifted, 0), (block >= 0) & (self.directions[block] < 0)

    def get_exome_offset(self, loci: np.ndarray) -> np.ndarray:
        """Return the offset of each of `loci` in the concatenated segments.

        A non-coding locus gets the offset of the next coding base, and a TERT promoter hotspot one inside TERT.
        """
        loci = np.where(np.isin(loci, TERT_PROMOTER_LOCI), self.gene_ends[self.tert_index], loci)
        index = np.searchsorted(self.ends, loci).clip(max=len(self.ends) - 1)
        return self.segment_offsets[index] + (loci - self.starts[index]).clip(min=0)

    @cached_property
    def segment_offsets(self) -> np.ndarray:
        """The exome offset of each segment's first base, then the exome's length."""
        return np.cumulative_sum(self.ends - self.starts + 1, include_initial=True)

    @cached_property
    def sizes(self) -> np.ndarray:
        """Bases per gene."""
        return np.bincount(self.genes, self.ends - self.starts + 1, len(self.names))

    @cached_property
    def gene_starts(self) -> np.ndarray:
        """Each gene's first locus. A gene that other genes cover entirely has that of the gene before it."""
        return self._select_per_gene(self.starts[::-1], self.genes[::-1])

    @cached_property
    def gene_ends(self) -> np.ndarray:
        """Each gene's last locus. A gene that other genes cover entirely has that of the gene before it."""
        return self._select_per_gene(self.ends, self.genes)

    def _select_per_gene(self, loci: np.ndarray, genes: np.ndarray) -> np.ndarray:
        last_row = np.zeros(len(self.names), np.int64)
        np.maximum.at(last_row, genes, np.arange(len(genes)))
        return loci[last_row[np.maximum.accumulate(np.arange(len(self.names)) * (self.sizes > 0))]]

    @cached_property
    def tert_index(self) -> int:
        """The gene index of TERT."""
        return int(np.argmax(self.names == "TERT"))

    @cached_property
    def current_symbols(self) -> np.ndarray:
        """Each gene's current symbol, for display."""
        renamed = json.loads(SYMBOLS_PATH.read_bytes())["current"]
        return np.array([renamed.get(name, name) for name in self.names.tolist()])

    @cached_property
    def symbol_indices(self) -> dict[str, int]:
        """The gene index of each former and current symbol, in upper case."""
        indices = {name.upper(): index for index, name in enumerate(self.names.tolist())}
        aliases = json.loads(SYMBOLS_PATH.read_bytes())["aliases"]
        return indices | {alias.upper(): indices[name.upper()] for alias, name in aliases.items()}


@cache
def get_gene_map() -> GeneMap:
    """Return the gene map that ships with the package."""
    with np.load(GENE_MAP_PATH) as stored:
        return GeneMap(**stored)
