"""Recognize common germline variants by a hashed index of the 1000 Genomes coding variants above 0.5%."""

import zlib
from functools import cache

import numpy as np
import pandas as pd

from mutstudy.files import DATA
from mutstudy.genome.categorical import map_categories
from mutstudy.genome.gene_map import pack_loci

COMMON_VARIANTS_PATH = DATA / "common_variants.npz"
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def hash_variants(calls: pd.DataFrame) -> np.ndarray:
    """Return a 48-bit hash of the locus and alleles of each of the minimized GRCh37 `calls`."""
    hashes = pack_loci(calls.chrom, calls.pos).astype(np.uint64)
    for name in ("ref", "alt"):
        hashes *= _MULTIPLIER
        hashes ^= hashes >> np.uint64(29)
        hashes += map_categories(pd.Categorical(calls[name]), lambda allele: zlib.crc32(allele.encode()), np.uint64)
    return (hashes * _MULTIPLIER >> np.uint64(16)).astype(np.int64)


@cache
def _load_index() -> pd.Index:
    with np.load(COMMON_VARIANTS_PATH) as stored:
        return pd.Index(np.cumsum(stored["steps"]))


def is_common_variant(calls: pd.DataFrame) -> np.ndarray:
    """Return a mask of the minimized GRCh37 `calls` that are common germline variants."""
    return _load_index().get_indexer(pd.Index(hash_variants(calls))) >= 0
