"""Read files of calls in any supported format into one normalized table.

Only opening a file and finding its header is done per file. Every later step runs once, on the rows of all files.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from mutstudy.errors import InputError
from mutstudy.genome import normalization
from mutstudy.genome.builds import BUILDS, parse_build, parse_build_option, resolve_genome_builds
from mutstudy.genome.categorical import map_categories
from mutstudy.genome.normalization import COMMON_GERMLINE, IRREGULAR, KEPT, MOSTLY_GERMLINE, NO_VARIANT, UNREADABLE
from mutstudy.genome.reference import add_context
from mutstudy.io import maf
from mutstudy.io.discovery import find_call_files, name_file_groups
from mutstudy.io.stream import File, open_input, read_blocks
from mutstudy.io.table import TableBatch
from mutstudy.io.vcf import SAMPLE_MARKER, VcfBatch, is_vcf

__all__ = ["COLUMNS", "concatenate_calls", "find_call_files", "parse_files", "read_calls"]

COLUMNS = ["sample", "chrom", "pos", "ref", "alt", "gene", "consequence", "vaf", "depth", "context", "dropped"]
COLUMNS += ["protein_change", "input_build", "input_chrom", "input_pos", "file"]
MAX_ALLELE_LENGTH = 100_000
MAX_IRREGULAR_FRACTION = 0.2
MIN_GERMLINE_COUNT = 10  # common variants that a file or sample needs to count as mostly germline
GERMLINE_SAMPLE_FRACTION = 0.8  # of common variants, above which a sample's other calls are rare germline variants
_MISSING_NAMES = ("", ".", "__UNKNOWN__")


def read_calls(
    paths: File | Iterable[File],
    *,
    build: str | None = None,
    tumour: str | None = None,
    genome: File | None = None,
    join: bool = False,
) -> pd.DataFrame:
    """Read somatic calls from MAF, VCF, BCF, ICGC and other tables.

    Parameters
    ----------
    paths
        Files, directories, or `-` for standard input.
    build
        `GRCh37` or `GRCh38`, for files that do not settle their build.
    tumour
        The name of the tumour's column, or a glob such as `*_T`, for VCFs that do not say.
    genome
        A FASTA or 2bit file on the calls' build, which supplies missing context and checks reference alleles.
    join
        Whether a sample name that several files use is one tumour. Otherwise each gets its file's name in brackets.
        The SNV and indel files of one tumour are always joined.

    Returns
    -------
    A row per call, sorted by sample and locus. `dropped` is `kept`, or the reason that the call is not used.
    `chrom` (1 to 24) and `pos` are on GRCh37, and `input_chrom` and `input_pos` on `input_build`. An empty allele is
    `-`, and an insertion lies at the base before it. The categories of `sample` include samples with no call.

    Examples
    --------
    >>> calls = read_calls("cohort.maf")
    >>> calls[calls.dropped == "kept"].groupby("sample", observed=False).size()
    """
    files, build = find_call_files(paths), parse_build_option(build)
    if not files:
        raise InputError("no file of calls was given")
    calls = _name_samples(parse_files(files, tumour=tumour), files, join)
    builds = resolve_genome_builds(calls, _find_stated_builds(calls, files), build, files)
    if (is_marker := calls.dropped.to_numpy() == SAMPLE_MARKER).any():
        calls = calls[~is_marker].reset_index(drop=True)
    _check_allele_lengths(calls, files)
    calls = normalization.minimize_alleles(calls.drop(columns="build"))
    _check_irregular_rows(calls, files)
    build_codes = np.array([BUILDS.index(name) for name in builds], np.int8)[calls.file]
    input_build = pd.Categorical.from_codes(build_codes, pd.Index(BUILDS))
    calls = calls.assign(input_build=input_build, input_chrom=calls.chrom, input_pos=calls.pos)
    if genome:
        calls = add_context(calls, Path(genome), files)
    calls = normalization.annotate_calls(normalization.lift_calls(calls, build_codes == 1))
    calls = _drop_germline_samples(calls, files)
    return calls.assign(file=pd.Categorical.from_codes(calls.file, pd.Index(map(str, files))))[COLUMNS]


def concatenate_calls(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Stack `tables` of calls, keeping their categorical columns categorical."""
    if len(tables) == 1:
        return tables[0]
    columns = {}
    for name in tables[0]:
        parts = [table[name] for table in tables]
        is_uniform = all(part.dtype == parts[0].dtype for part in parts)
        columns[name] = pd.concat(parts, ignore_index=True) if is_uniform else pd.Series(union_categoricals(parts))
    return pd.DataFrame(columns, copy=False)


def parse_files(files: Sequence[File], *, tumour: str | None = None) -> pd.DataFrame:
    """Return the rows of `files` before normalization, with `file` as an index into `files`."""
    tables, vcfs = TableBatch(maf.SPELLINGS, maf.REQUIRED), VcfBatch(tumour)
    for index, path in enumerate(files):
        with open_input(path) as stream:
            blocks = read_blocks(stream)
            if is_vcf(first := next(blocks)):
                vcfs.add_file(Path(path).name, index, chain([first], blocks))
            else:
                maf.check_sample_column(tables.add_file(path, index, chain([first], blocks)))
    parts = [maf.convert_table(table, layout, files) for layout, table in tables.collect_tables().items() if len(table)]
    if not (parts := parts + vcfs.collect_tables()):
        raise InputError(f"{files[0]}: has a header but no rows")
    return concatenate_calls(parts)


def _find_pairs(calls: pd.DataFrame, name: str) -> tuple[np.ndarray, list[tuple[int, str]]]:
    """Return the distinct (file, value) pairs of the column `name` in order of appearance, and each row's index."""
    values = calls[name].cat.categories.tolist()
    index, keys = pd.factorize(calls.file.to_numpy(np.int64) * len(values) + calls[name].cat.codes.to_numpy())
    return index, [(key // len(values), values[key % len(values)]) for key in keys.tolist()]


def _find_stated_builds(calls: pd.DataFrame, files: list[Path]) -> list[str | None]:
    names = defaultdict(list)
    for file, name in _find_pairs(calls, "build")[1]:
        names[file].append(name)
    return [parse_build(names[index], path) for index, path in enumerate(files)]


def _name_samples(calls: pd.DataFrame, files: list[Path], join: bool) -> pd.DataFrame:
    """Name each file's unnamed tumour after the file, and make the names that several files use distinct."""
    pair_index, pairs = _find_pairs(calls, "sample")
    groups = name_file_groups(files)
    written: dict[int, list[str]] = defaultdict(list)
    for file, name in pairs:
        written[file] += [name] * (name not in _MISSING_NAMES)
    names: dict[tuple[int, str], str] = {}
    for file, group in enumerate(groups):
        is_generic = [name.upper() for name in written[file]] in ([], ["TUMOR"], ["TUMOUR"])
        # The empty key is the sample of the rows that name none.
        names |= {(file, name): group if is_generic else name for name in written[file]}
        names[file, ""] = group if is_generic else written[file][0]
    uses = Counter(name for _, name in {(groups[file], name) for (file, _), name in names.items()})
    names = {key: name if join or uses[name] == 1 else f"{name} ({groups[key[0]]})" for key, name in names.items()}
    codes = {name: code for code, name in enumerate(dict.fromkeys(names.values()))}
    pair_codes = np.array([codes[names.get(pair) or names[pair[0], ""]] for pair in pairs], np.int32)
    is_unnamed = np.array([name in _MISSING_NAMES and bool(written[file]) for file, name in pairs])[pair_index]
    dropped = np.where(is_unnamed & (calls.dropped != NO_VARIANT), np.int8(IRREGULAR), calls.dropped)
    return calls.assign(sample=pd.Categorical.from_codes(pair_codes[pair_index], pd.Index(codes)), dropped=dropped)


def _check_allele_lengths(calls: pd.DataFrame, files: list[Path]) -> None:
    for name in ("ref", "alt"):
        lengths = map_categories(pd.Categorical(calls[name]), len, np.int32)
        if lengths.max(initial=0) > MAX_ALLELE_LENGTH:
            path = files[calls.file[lengths.argmax()]]
            raise InputError(f"{path}: has an allele of {lengths.max():,} bases; the limit is {MAX_ALLELE_LENGTH:,}")


def _check_irregular_rows(calls: pd.DataFrame, files: list[Path]) -> None:
    """Refuse a file in which irregular rows or unreadable alleles are the rule and not the exception."""
    totals = np.bincount(calls.file, minlength=len(files))
    for reason, fraction, description in (
        (
            IRREGULAR,
            MAX_IRREGULAR_FRACTION,
            "lack a readable position or sample name, or have the wrong number of fields",
        ),
        (UNREADABLE, 0.9, "have no readable change of allele"),
    ):
        counts = np.bincount(calls.file[calls.dropped == reason], minlength=len(files))
        for index in np.flatnonzero(counts > np.maximum(fraction * totals, 3)):
            raise InputError(f"{files[index]}: {counts[index]:,} of {totals[index]:,} rows {description}")


def _drop_germline_samples(calls: pd.DataFrame, files: list[Path]) -> pd.DataFrame:
    """Refuse a file whose coding calls are mostly common variants, and drop a sample in which nearly all are."""
    reasons = calls.dropped.cat.codes.to_numpy(copy=True)

    def count_variants(groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        common, kept = (np.bincount(groups, reasons == code).astype(int) for code in (COMMON_GERMLINE, KEPT))
        return common * (common >= MIN_GERMLINE_COUNT), common + kept

    common, total = count_variants(calls.file.to_numpy())
    for index in np.flatnonzero(common > total / 2):
        raise InputError(
            f"{files[index]}: holds germline calls ({common[index]:,} of {total[index]:,} coding calls are common "
            "variants); somatic calls are needed"
        )
    common, total = count_variants(samples := calls["sample"].cat.codes.to_numpy())
    normalization.mark_dropped(reasons, (common > GERMLINE_SAMPLE_FRACTION * total)[samples], MOSTLY_GERMLINE)
    return calls.assign(dropped=pd.Categorical.from_codes(reasons, dtype=normalization.DROPPED))
