"""Mutation tokens (Sanaei and Javanmard Alitappeh, sections 2.3 and 2.4)."""

import zlib
from dataclasses import dataclass
from functools import cache
from itertools import pairwise, product
from typing import Literal

import numpy as np
import pandas as pd

from mutstudy.dataset.dataset import Dataset, concatenate_ranges, gather_rows
from mutstudy.dataset.spectrum import collapse_to_96
from mutstudy.features.gene_matrix import is_coding
from mutstudy.genome.consequence import CONSEQUENCE
from mutstudy.genome.gene_map import CHROMOSOMES, get_gene_map, pack_loci
from mutstudy.genome.normalization import get_allele_lengths

CATEGORICAL = ("gene", "chromosome", "substitution", "context", "variant type", "consequence")
NUMERIC = ("VAF", "depth", "position", "hotspot")
MAX_TOKENS = 512
BUCKET_COUNT = 2**18
MIN_HOTSPOT_SAMPLES = 4  # a hotspot is a position mutated in this many other training samples
CHUNK_SIZE = 2**18  # variants tokenised at once, so that temporary arrays stay in the processor's cache

type Order = Literal["hotspots first", "genomic"]


def hash_value(field: str, value: str) -> int:
    """Return the bucket of a field's value, which is the same in every process and on every machine."""
    return zlib.crc32(f"{field}={value}".encode()) % BUCKET_COUNT


@cache
def get_domain(field: str) -> pd.Index:
    """List the values of a categorical `field`. The last one stands for any other."""
    values = {
        "gene": get_gene_map().names,
        "chromosome": CHROMOSOMES,
        "substitution": [f"{ref}>{alt}" for ref, alt in product("ACGT", repeat=2)],
        "context": ["".join(bases) for bases in product("ACGT", repeat=3)],
        "variant type": ("SNP", "INS", "DEL"),
        "consequence": CONSEQUENCE.categories.drop("promoter"),
    }[field]
    return pd.Index([*values, "none"])


@cache
def get_embedding_rows(field: str) -> np.ndarray:
    """Return the embedding row of each value of `field`. The table has a row per bucket in use."""
    return np.unique([hash_value(field, value) for value in get_domain(field)], return_inverse=True)[1].astype(np.int32)


def _encode_categories(variants: pd.DataFrame) -> np.ndarray:
    """Return each variant's embedding row for each of `CATEGORICAL`."""

    def get_codes(values: pd.Series, index: pd.Index, part: slice = slice(None)) -> np.ndarray:
        codes, used = pd.factorize(values)
        return index.get_indexer(used.astype(str).str[part])[codes]

    ref, alt = (get_codes(variants[name], pd.Index(list("ACGT"))) for name in ("ref", "alt"))
    is_snv, is_insertion = (ref >= 0) & (alt >= 0), get_allele_lengths(variants.alt) > get_allele_lengths(variants.ref)
    codes = (
        variants.gene.cat.codes,
        variants.chrom - 1,
        np.where(is_snv, 4 * ref + alt, -1),
        get_codes(variants.context, get_domain("context"), slice(1, 4)),
        np.where(is_snv, 0, np.where(is_insertion, 1, 2)),
        variants.consequence.cat.codes,
    )
    return np.stack([get_embedding_rows(field)[code] for field, code in zip(CATEGORICAL, codes, strict=True)], 1)


@dataclass(frozen=True)
class Tokens:
    """The concatenated tokens of some samples."""

    categorical: np.ndarray  # (tokens, 6): embedding rows
    numeric: np.ndarray  # (tokens, 4): standardised, and 0 where unknown
    variant_rows: np.ndarray  # (tokens,): rows of `Dataset.variants`
    lengths: np.ndarray  # (samples,)
    spectra: np.ndarray  # (samples, 96): square roots of the spectrum's fractions, centred; 0 where unknown

    def __getitem__(self, indices: np.ndarray) -> Tokens:
        rows = gather_rows(self.lengths, indices)[0]
        per_token = self.categorical[rows], self.numeric[rows], self.variant_rows[rows]
        return Tokens(*per_token, self.lengths[indices], self.spectra[indices])

    def __add__(self, other: Tokens) -> Tokens:
        return Tokens(*map(np.concatenate, zip(vars(self).values(), vars(other).values(), strict=True)))

    def pad_tokens(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the paper's layout: categorical and numeric arrays of (samples, 512, fields), and the padding mask."""
        mask = np.arange(MAX_TOKENS) < self.lengths[:, None]
        categorical = np.zeros((*mask.shape, len(CATEGORICAL)), self.categorical.dtype)
        numeric = np.zeros((*mask.shape, len(NUMERIC)), self.numeric.dtype)
        categorical[mask], numeric[mask] = self.categorical, self.numeric
        return categorical, numeric, mask


@dataclass
class Tokenizer:
    """Learns hotspots and scaling from training samples, and converts any samples to at most `max_tokens` tokens."""

    order: Order = "hotspots first"
    max_tokens: int = MAX_TOKENS

    def fit_transform(self, dataset: Dataset) -> Tokens:
        """Learn from the training samples `dataset`, and tokenise them."""
        loci = pack_loci(dataset.variants.chrom, dataset.variants.pos)
        is_first = np.r_[True, loci[1:] != loci[:-1]] | (np.diff(dataset.variants.sample_index, prepend=-1) != 0)
        loci = loci[is_first]
        loci.sort()
        # In a sorted array, a locus that occurs k times equals the element k - 1 positions later.
        gap = MIN_HOTSPOT_SAMPLES - 1
        self.loci_, counts = np.unique(loci[gap:][loci[gap:] == loci[:-gap]], return_counts=True)
        self.counts_ = counts + gap
        tokens = self._tokenize(dataset, own_count=1)
        mean, deviation = np.array([pd.Series(column).agg(["mean", "std"]).fillna(0) for column in tokens.numeric.T]).T
        self.scaling_ = np.array([mean, np.where(deviation > 1e-6, deviation, 1)], np.float32)
        return self._standardize(tokens)

    def transform(self, dataset: Dataset, *, is_training: bool = False) -> Tokens:
        """Tokenise `dataset`. With `is_training`, a sample's own call does not count towards a hotspot."""
        return self._standardize(self._tokenize(dataset, own_count=int(is_training)))

    def _standardize(self, tokens: Tokens) -> Tokens:
        for start in range(0, len(tokens.numeric), CHUNK_SIZE):
            chunk = tokens.numeric[start : start + CHUNK_SIZE]
            chunk[:] = np.nan_to_num((chunk - self.scaling_[0]) / self.scaling_[1])
        return tokens

    def _tokenize(self, dataset: Dataset, own_count: int) -> Tokens:
        hotspots = pd.Index(self.loci_[self.counts_ - own_count >= MIN_HOTSPOT_SAMPLES])
        mask, counts = is_coding(dataset), dataset.variant_counts
        lengths = (counts - np.bincount(dataset.variants.sample_index[~mask], minlength=len(dataset))).clip(
            0, self.max_tokens
        )
        starts, token_starts = np.r_[0, counts.cumsum()], np.r_[0, lengths.cumsum()]
        categorical = np.empty((lengths.sum(), len(CATEGORICAL)), np.int32)
        numeric, variant_rows = np.empty((lengths.sum(), len(NUMERIC)), np.float32), np.empty(lengths.sum(), np.int32)
        bounds = np.unique([*np.searchsorted(starts, np.arange(0, starts[-1], CHUNK_SIZE)), len(dataset)])
        for first, last in pairwise(bounds):
            span, output = slice(starts[first], starts[last]), slice(token_starts[first], token_starts[last])
            variants = dataset.variants.iloc[span]
            rank = loci = pack_loci(variants.chrom, variants.pos)
            is_hotspot = hotspots.get_indexer(loci) >= 0
            if self.order == "hotspots first":  # then by a hash of the position, which samples the genome uniformly
                rank = np.where(is_hotspot, 0, 1 + (pd.util.hash_array(loci) >> 25).astype(np.int64))
            keys = (variants.sample_index.to_numpy(np.int64) << 40) + np.where(mask[span], rank, 2**40 - 1)
            rows = np.argsort(keys, kind="stable")[
                concatenate_ranges(starts[first:last] - span.start, lengths[first:last])
            ]
            variants = variants[["gene", "chrom", "pos", "ref", "alt", "context", "consequence", "vaf", "depth"]].take(
                rows
            )
            position = variants.pos / get_gene_map().lengths37[variants.chrom]
            numeric[output] = np.stack([variants.vaf, np.log1p(variants.depth), position, is_hotspot[rows]], 1)
            categorical[output], variant_rows[output] = _encode_categories(variants), span.start + rows
        spectra = collapse_to_96(dataset.spectra).astype(np.float32)
        spectra = np.sqrt(spectra / spectra.sum(1, keepdims=True).clip(1))
        return Tokens(categorical, numeric, variant_rows, lengths, spectra - spectra.mean(1, keepdims=True))
