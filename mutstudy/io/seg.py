"""Read copy-number segments: SEG, CNVkit, GATK, FACETS, ASCAT and their like."""

import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from mutstudy.errors import InputError
from mutstudy.genome.builds import get_chromosome_lengths, lift_boundaries, parse_build, parse_build_option
from mutstudy.genome.categorical import map_categories, repeat_category
from mutstudy.genome.gene_map import pack_loci, parse_chromosome, unpack_loci
from mutstudy.io import cells
from mutstudy.io.calls import concatenate_calls
from mutstudy.io.discovery import get_stem, list_paths
from mutstudy.io.stream import File
from mutstudy.io.table import read_columns, to_categorical

SPELLINGS = {
    "start": ("Start", "loc.start", "startpos", "Start_Position", "Start.bp", "chromStart", "seg.start"),
    "end": ("End", "loc.end", "endpos", "End_Position", "End.bp", "chromEnd", "seg.end", "stop"),
    "chrom": cells.CHROMOSOME_SPELLINGS,
    "sample": (*cells.SAMPLE_SPELLINGS, "ID", "GDC_Aliquot", "GDC_Aliquot_ID", "patient", "patient_id"),
    "build": cells.BUILD_SPELLINGS,
    "log2_ratio": (
        *("Segment_Mean", "seg.mean", "log2", "log2_ratio", "cnlr.median", "MEAN_LOG2_COPY_RATIO"),
        *("LOG2_COPY_RATIO_POSTERIOR_50", "seg.median.logR", "logR", "log2_copy_ratio", "seg.CN"),
    ),
    "total": ("Copy_Number", "tcn.em", "tcn", "total_cn", "Total_Copy_Number", "cn", "CNt", "Modal_Total_CN", "nTotal"),
    "major": ("nMajor", "major_cn", "Major_Copy_Number", "nMaj1_A", "nA"),
    "minor": ("nMinor", "minor_cn", "Minor_Copy_Number", "nMin1_A", "nB"),
}
MIN_COPY_RATIO = 0.125  # gives a homozygous deletion a finite log2 ratio
MAX_OVERHANG = 10**6  # bases beyond a chromosome's end, since some callers round up to whole bins
_SUFFIX = re.compile(r"(?i)([._](call|called|cr|modelFinal|segments(_raw)?|cncf|facets|ascat|cnvkit|hg19|hg38))+$")


def read_segments(paths: File | Iterable[File], *, build: str | None = None) -> pd.DataFrame:
    """Read copy-number segments with log2 ratios, or with total or allele-specific copy numbers.

    Parameters
    ----------
    paths
        Tables of segments. A table with no sample column is one sample, named after the file.
    build
        `GRCh37` or `GRCh38`, for a file whose positions fit both builds and that states none.

    Returns
    -------
    The columns `sample`, `chrom` (1 to 24), `start`, `end` (GRCh37) and `log2_ratio`. Copy numbers become log2 ratios
    to the sample's median. Segments on other contigs or without a value are left out.

    Examples
    --------
    >>> segments = read_segments("cohort.seg")
    """
    files, build = list(dict.fromkeys(list_paths(paths))), parse_build_option(build)
    if not files:
        raise InputError("no file of segments was given")
    tables = [_read_file(path, build) for path in files]
    sources: dict[str, Path] = {}
    for path, table in zip(files, tables, strict=True):
        for name in table["sample"].cat.categories:
            if sources.setdefault(name, path) != path:
                raise InputError(f"{path}: has segments of sample {name}, as has {sources[name]}; give one of them")
    return concatenate_calls(tables)


def _read_file(path: Path, build: str | None) -> pd.DataFrame:
    table = read_columns(path, SPELLINGS, ("start", "end", "chrom"))
    text = {name: to_categorical(table[name]) for name in table.column_names if name not in ("start", "end")}
    numbers = {
        name: map_categories(text[name], cells.parse_number, float)
        for name in ("log2_ratio", "total", "major", "minor")
        if name in text
    }
    if "major" in numbers and "minor" in numbers:
        numbers.setdefault("total", numbers["major"] + numbers["minor"])
    kind = next(
        (name for name in ("log2_ratio", "total") if name in numbers and np.isfinite(numbers[name]).any()), None
    )
    if not kind:
        raise InputError(f"{path}: has no numbers in a column Segment_Mean, log2, Copy_Number, or nMajor and nMinor")
    for value in text[kind].categories if kind in text else ():
        if np.isnan(cells.parse_number(value)) and value.upper() not in cells.PLACEHOLDERS | {"INF", "-INF"}:
            raise InputError(f"{path}: column {SPELLINGS[kind][0]} holds {value[:50]!r}, which is not a number")
    start, end = (cells.parse_positions(table[name], np.zeros(len(table), int), [path]) for name in ("start", "end"))
    chrom = map_categories(text["chrom"], parse_chromosome, np.int8)
    sample = text["sample"] if "sample" in text else repeat_category(_SUFFIX.sub("", get_stem(path)), len(table))
    segments = pd.DataFrame({"sample": sample, "chrom": chrom, "start": start, "end": end, "log2_ratio": numbers[kind]})
    segments = segments[(chrom > 0) & np.isfinite(numbers[kind])]
    is_irregular = (segments.start < 0) | (segments.end < segments.start) | (segments["sample"] == "")
    if segments.empty or is_irregular.any():
        row = is_irregular.idxmax() + 1 if len(segments) else 1
        raise InputError(f"{path}: row {row} lacks a sample name, a human chromosome, or a start before its end")
    if "sample" not in text and (segments.end - segments.start).sum() > 4e9:
        raise InputError(f"{path}: covers the genome more than once; name the column of its samples Sample")
    segments = segments.reset_index(drop=True)
    segments["sample"] = segments["sample"].cat.remove_unused_categories()
    # DRAGEN and some other tools write linear ratios under Segment_Mean.
    is_linear = len(segments) >= 20 and segments.log2_ratio.min() >= 0 and segments.log2_ratio.median() > 0.7
    if kind == "total" or is_linear:
        segments["log2_ratio"] = _convert_copy_numbers(segments)
    stated = parse_build(text["build"].categories, path) if "build" in text else None
    if _resolve_build(segments, stated, build, path) == "GRCh38":
        lifted = [
            unpack_loci(lift_boundaries(pack_loci(segments.chrom, segments[name])))[1] for name in ("start", "end")
        ]
        segments = segments.assign(start=np.minimum(*lifted), end=np.maximum(*lifted))
    return segments.astype({"log2_ratio": "float32"})


def _convert_copy_numbers(segments: pd.DataFrame) -> np.ndarray:
    """Return the log2 ratio of the copy numbers in `log2_ratio` to each sample's length-weighted autosomal median."""
    copies, ratios = segments.log2_ratio.to_numpy(), np.zeros(len(segments))
    lengths = (segments.end - segments.start + 1).to_numpy() * np.where(segments.chrom <= 22, 1, 1e-9)
    for rows in segments.groupby("sample").indices.values():
        median = np.quantile(copies[rows], 0.5, weights=lengths[rows], method="inverted_cdf")
        # A file that covers under a third of the genome lists only the altered segments of a diploid sample.
        ratios[rows] = copies[rows] / (median if median > 0 and lengths[rows].sum() > 1e9 else 2)
    return np.log2(ratios.clip(min=MIN_COPY_RATIO))


def _resolve_build(segments: pd.DataFrame, stated: str | None, fallback: str | None, path: Path) -> str:
    """Choose the build whose chromosome ends the `segments` overhang least."""
    ends = segments.groupby("chrom").end.max()
    overhangs = {name: (ends - lengths[ends.index]).clip(lower=0) for name, lengths in get_chromosome_lengths().items()}
    best, other = sorted(overhangs, key=lambda name: overhangs[name].sum())
    if overhangs[best].max() > MAX_OVERHANG:
        raise InputError(f"{path}: has segments beyond the ends of the chromosomes of both GRCh37 and GRCh38")
    if overhangs[other].sum() > overhangs[best].sum():
        if stated == other:
            raise InputError(f"{path}: states {stated}, but its segments fit only {best}")
        return best
    if build := stated or parse_build(re.findall("(?i)hg19|hg38|grch3[78]", path.name)[-1:], path) or fallback:
        return build
    raise InputError(f"{path}: states no genome build, and its segments do not settle it; give --build")
