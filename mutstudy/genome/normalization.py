"""Normalize calls from any reader into one form, the same for training and prediction.

An insertion lies at the base before it, as in MAF. No row is removed: `dropped` gives the reason it is not used.
"""

import re
from itertools import zip_longest

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from mutstudy.genome import consequence as csq
from mutstudy.genome.categorical import recode_categories
from mutstudy.genome.gene_map import TERT_PROMOTER_LOCI, get_gene_map, pack_loci, unpack_loci
from mutstudy.genome.germline import is_common_variant

DROPPED = pd.CategoricalDtype(
    [
        "kept",
        "failed the caller's filter",
        "marked germline",
        "no readable change of allele",
        "repeats another row",
        "outside coding exons",
        "non-coding consequence",
        "too few supporting reads",
        "patient has no label",
        "not the patient's first tumour",
        "marked LOH or wild type",
        "not carried by this tumour",
        "common germline variant",
        "irregular row",
        "sample is mostly germline",
        "no variant in the row",
    ]
)
KEPT, FILTERED, GERMLINE, UNREADABLE, DUPLICATE, OUTSIDE_EXONS, NON_CODING, LOW_SUPPORT = range(8)
UNLABELLED, LATER_TUMOUR, NOT_SOMATIC, NOT_CARRIED, COMMON_GERMLINE, IRREGULAR, MOSTLY_GERMLINE, NO_VARIANT = range(
    8, 16
)
MAX_SUBSTITUTION_LENGTH = 200  # a longer one is a rearrangement and not a run of SNVs
_COMPLEMENT = str.maketrans("ACGT", "TGCA")


def reverse_complement(bases: str) -> str:
    """Return `bases` as read from the opposite strand."""
    return bases.translate(_COMPLEMENT)[::-1]


def get_allele_lengths(alleles: pd.Series) -> np.ndarray:
    """Return the number of bases in each of the categorical `alleles`."""
    return alleles.cat.categories.str.strip("-").str.len().to_numpy(np.int32)[alleles.cat.codes]


def is_snv(calls: pd.DataFrame) -> np.ndarray:
    """Return a mask of the normalized `calls` that are single-base substitutions."""
    return (get_allele_lengths(calls.ref) == 1) & (get_allele_lengths(calls.alt) == 1)


def mark_dropped(reasons: np.ndarray, mask: np.ndarray, reason: int) -> None:
    """Set `reasons` to `reason` in the rows of `mask` that are still kept."""
    reasons[mask & (reasons == KEPT)] = reason


def get_minimal_changes(ref: str, alt: str) -> list[tuple[int, str, str]]:
    """Rewrite two alleles as (shift, ref, alt): an indel without anchor bases, or one SNV per changed base."""
    if not (re.fullmatch("[ACGTN]+|-", ref) and re.fullmatch("[ACGTN]+|-", alt)):
        return []
    if "-" in (ref, alt):
        return [(0, ref, alt)] if ref != alt else []
    if len(ref) == len(alt):
        pairs = zip(ref, alt, strict=True) if len(ref) <= MAX_SUBSTITUTION_LENGTH else ()
        return [(i, a, b) for i, (a, b) in enumerate(pairs) if a != b and "N" not in a + b]
    # Trimming the right end first, down to the anchor, leaves an indel in a repeat at its leftmost position.
    shared = next((i for i, (a, b) in enumerate(zip_longest(ref[:0:-1], alt[:0:-1])) if a != b), 0)
    ref, alt = ref[: len(ref) - shared], alt[: len(alt) - shared]
    shift = next(i for i, (a, b) in enumerate(zip_longest(ref, alt)) if a != b)
    ref, alt = ref[shift:], alt[shift:]
    if ref and alt and ref[-1] == alt[-1]:  # anchored on the right
        ref, alt = ref[:-1], alt[:-1]
    return [(shift - (not ref), ref or "-", alt or "-")]


def minimize_alleles(calls: pd.DataFrame) -> pd.DataFrame:
    """Apply `get_minimal_changes` to `calls`, once per distinct pair of alleles."""
    refs, alts = calls.ref.cat.categories.tolist(), calls.alt.cat.categories.tolist()
    pair, pairs = pd.factorize(calls.ref.cat.codes.to_numpy(np.int64) * len(alts) + calls.alt.cat.codes.to_numpy())
    written = [(refs[code // len(alts)], alts[code % len(alts)]) for code in pairs]
    changes = [get_minimal_changes(*alleles) for alleles in written]
    readable = np.array([bool(change) for change in changes], bool)
    changes = [change or [(0, *alleles)] for change, alleles in zip(changes, written, strict=True)]
    parts = pd.DataFrame([part for change in changes for part in change], columns=["shift", "ref", "alt"])
    sizes = np.array([len(change) for change in changes], np.int64)
    row = np.repeat(np.arange(len(calls)), sizes[pair])
    part = (np.cumsum(sizes) - sizes)[pair[row]] + np.arange(len(row)) - np.searchsorted(row, row)
    if len(row) > len(calls):
        calls = calls.take(row).reset_index(drop=True)
    reasons = calls.dropped.to_numpy(copy=True)
    mark_dropped(reasons, ~readable[pair[row]], UNREADABLE)
    return calls.assign(
        pos=(calls.pos + parts["shift"].to_numpy(np.int32)[part]).clip(lower=0),
        ref=pd.Categorical(parts.ref.astype(str))[part],
        alt=pd.Categorical(parts.alt.astype(str))[part],
        dropped=reasons,
    )


def lift_calls(calls: pd.DataFrame, mask: np.ndarray) -> pd.DataFrame:
    """Lift the minimized `calls` in `mask` from GRCh38 to GRCh37. Those far from any coding exon get chromosome 0."""
    if not mask.any():
        return calls
    loci = pack_loci(calls.chrom, calls.pos)
    lifted, flipped = get_gene_map().lift_loci(loci)
    flipped &= mask
    lengths = get_allele_lengths(calls.ref)
    chrom, pos = unpack_loci(np.where(mask, lifted - flipped * np.where(lengths == 0, 1, lengths - 1), loci))
    calls = calls.assign(chrom=chrom, pos=pos)
    rows = np.where(flipped, len(calls) + np.cumsum(flipped) - 1, np.arange(len(calls)))
    for name in ("ref", "alt", "context") if flipped.any() else ():
        values = pd.Categorical(calls[name])
        complements = recode_categories(values[flipped].remove_unused_categories(), reverse_complement)
        calls[name] = union_categoricals([values, complements])[rows]
    return calls


def _sort_calls(calls: pd.DataFrame) -> tuple[pd.DataFrame, np.ndarray]:
    """Return `calls` sorted by sample, locus and alleles, and a mask of the rows that repeat the previous one."""
    for name in ("ref", "alt"):  # makes the result independent of the row order in the file
        calls[name] = calls[name].cat.reorder_categories(calls[name].cat.categories.sort_values())
    key = (calls["sample"].cat.codes.to_numpy(np.int64) << 37) + pack_loci(calls.chrom, calls.pos)
    alleles = (calls.ref.cat.codes.to_numpy(np.int64) << 32) + calls.alt.cat.codes.to_numpy()
    order = np.argsort(key, kind="stable")
    same_key = np.diff(key[order], prepend=-1) == 0
    ties = np.flatnonzero(same_key | np.roll(same_key, -1))
    tied = order[ties]  # few rows share a key, and only they need the full ranking, best row first
    ranking = [-calls.vaf.to_numpy(), -calls.depth.to_numpy(), calls.consequence, calls.dropped, alleles, key]
    order[ties] = tied[np.lexsort([np.asarray(column)[tied] for column in ranking])]
    return calls.take(order).reset_index(drop=True), same_key & (np.diff(alleles[order], prepend=-1) == 0)


def annotate_calls(calls: pd.DataFrame) -> pd.DataFrame:
    """Sort minimized GRCh37 `calls`, drop duplicate, non-coding and common ones, and assign genes and consequences.

    Position and alleles override the annotator wherever they can, since annotators differ.
    """
    gene_map = get_gene_map()
    calls, is_duplicate = _sort_calls(calls)
    reasons, annotated = calls.dropped.to_numpy(copy=True), calls.consequence.to_numpy()
    loci, deleted = pack_loci(calls.chrom, calls.pos), get_allele_lengths(calls.ref)
    inserted = get_allele_lengths(calls.alt)
    snv = (deleted == 1) & (inserted == 1)
    segment = gene_map.find_segment(loci, loci + np.where(deleted == 0, 1, deleted - 1))
    promoter = snv & np.isin(loci, TERT_PROMOTER_LOCI)
    mark_dropped(reasons, is_duplicate & (calls.chrom > 0).to_numpy(), DUPLICATE)
    mark_dropped(reasons, (segment < 0) & ~promoter, OUTSIDE_EXONS)
    mark_dropped(reasons, ((annotated == csq.NON_CODING) | (annotated == csq.SPLICE_REGION)) & ~promoter, NON_CODING)
    mark_dropped(reasons, is_common_variant(calls), COMMON_GERMLINE)
    rules = [
        (reasons != KEPT, annotated),
        (promoter, csq.PROMOTER),
        (gene_map.splice[segment], csq.SPLICE),
        (~snv & ((deleted - inserted) % 3 != 0), csq.FRAMESHIFT),
        (~snv, csq.IN_FRAME),
        (annotated == csq.SPLICE, csq.MISSENSE),
        ((annotated == csq.FRAMESHIFT) | (annotated == csq.IN_FRAME), csq.UNKNOWN),
    ]
    consequence = np.select([mask for mask, _ in rules], [code for _, code in rules], annotated)
    context = recode_categories(
        pd.Categorical(calls.context), lambda text: text * bool(re.fullmatch("[ACGT]{5}", text))
    )
    context = context.set_categories(context.categories.union([""])).copy()
    context[~snv] = ""
    genes = np.where(promoter, gene_map.tert_index, np.where(segment < 0, -1, gene_map.genes[segment]))
    return calls.assign(
        gene=pd.Categorical.from_codes(genes, pd.Index(gene_map.names)),
        consequence=pd.Categorical.from_codes(consequence, dtype=csq.CONSEQUENCE),
        context=context,
        dropped=pd.Categorical.from_codes(reasons, dtype=DROPPED),
    )
