"""Substitution spectra with two flanking bases: SigProfiler's SBS1536."""

import csv
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from mutstudy.errors import InputError
from mutstudy.genome.categorical import map_categories
from mutstudy.genome.normalization import is_snv, reverse_complement
from mutstudy.io.stream import open_input, read_blocks

SUBSTITUTIONS = ("C>A", "C>G", "C>T", "T>A", "T>C", "T>G")
# The axes are (substitution, inner 5' base, inner 3' base, outer 5' base, outer 3' base).
CHANNELS = [f"{a}{b}[{s}]{c}{d}" for s in SUBSTITUTIONS for b, c, a, d in product("ACGT", repeat=4)]
CHANNELS_96 = [channel[1:-1] for channel in CHANNELS[::16]]
_CHANNEL_INDICES = {channel: index for index, channel in enumerate(CHANNELS)}


def _find_channel(context: str, alt: str) -> int:
    if context[2:3] in ("A", "G"):
        context, alt = reverse_complement(context), reverse_complement(alt)
    return _CHANNEL_INDICES.get(f"{context[:2]}[{context[2:3]}>{alt}]{context[3:]}", -1)


def _encode_bases(alleles: pd.Series) -> np.ndarray:
    return map_categories(pd.Categorical(alleles), lambda base: "ACGT".find(base) if len(base) == 1 else -1, np.int8)


def get_channels(variants: pd.DataFrame) -> np.ndarray:
    """Return each variant's index in `CHANNELS`, or -1 if it is not an SNV or has no context."""
    table = [[*(_find_channel(context, alt) for alt in "ACGT"), -1] for context in variants.context.cat.categories]
    return np.array(table, np.int16).reshape(-1, 5)[variants.context.cat.codes, _encode_bases(variants.alt)]


def get_substitutions(variants: pd.DataFrame) -> np.ndarray:
    """Return each variant's index in `SUBSTITUTIONS`, or -1 if it is not an SNV."""
    table = np.array([[_find_channel(f"AA{ref}AA", alt) // 256 for alt in "ACGT-"] for ref in "ACGT-"], np.int8)
    return table[_encode_bases(variants.ref), _encode_bases(variants.alt)]


def count_spectra(variants: pd.DataFrame, sample_count: int) -> csr_array:
    """Count the SBS1536 channels of each sample in which most SNVs have a context. Other rows are empty."""
    channels, sample_index = get_channels(variants), variants.sample_index.to_numpy()
    known = channels >= 0
    snv_counts = np.bincount(sample_index, is_snv(variants), sample_count)
    known &= (2 * np.bincount(sample_index, known, sample_count) > snv_counts)[sample_index]
    entries = np.ones(known.sum(), np.float32), (sample_index[known], channels[known])
    return csr_array(entries, (sample_count, len(CHANNELS)))


def collapse_to_96(spectra: csr_array) -> np.ndarray:
    """Sum SBS1536 `spectra` over the outer flanking bases, to a dense (samples, 96) array."""
    return spectra @ np.eye(96, dtype=np.float32).repeat(16, 0)


def count_substitutions(variants: pd.DataFrame, sample_count: int) -> np.ndarray:
    """Count each sample's six `SUBSTITUTIONS`, which need no context."""
    substitutions = get_substitutions(variants)
    cells = variants.sample_index.to_numpy(np.int64) * 6 + substitutions
    return np.bincount(cells[substitutions >= 0], minlength=6 * sample_count).reshape(-1, 6)


def read_spectra(path: Path) -> pd.DataFrame:
    """Read a SigProfiler SBS1536 matrix, as samples by `CHANNELS`."""
    with open_input(path) as stream:
        lines = [line for line in b"".join(read_blocks(stream)).decode().split("\n") if line.strip('\t,;" ')]
        lines = lines[-len(CHANNELS) - 1 :]  # titles may precede the header
        delimiter = max("\t;,", key=lines[-1].count) if lines else "\t"
        rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        names = [cell.strip() for cell in next(rows, [])]
        if (line_count := len(lines)) <= len(CHANNELS):
            raise InputError(f"is not an SBS1536 matrix: it has {line_count} lines, not a header and 1,536 channels")
        columns = [index for index, name in enumerate(names) if index and name]
        counts = np.full((len(columns), len(CHANNELS)), np.nan, np.float32)
        for row in rows:
            if (channel := _CHANNEL_INDICES.get(row[0].strip())) is None or len(row) <= max(columns, default=0):
                raise InputError(
                    f"is not an SBS1536 matrix: row {row[0][:20]} needs a channel, as AA[C>A]AA, and counts"
                )
            counts[:, channel] = np.array(row, object)[columns]
        if not ((counts >= 0) & np.isfinite(counts)).all():
            raise InputError("has counts that are missing, negative or infinite")
        if (index := pd.Index(names)[columns]).has_duplicates:
            raise InputError(f"has two columns named {index[index.duplicated()][0]}")
        return pd.DataFrame(counts, index=index, columns=CHANNELS)
