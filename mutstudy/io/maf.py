"""Convert tables of calls: MAF, cBioPortal, ICGC, ANNOVAR, SigProfiler and their like."""

import re
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mutstudy.errors import InputError
from mutstudy.genome.categorical import map_categories, recode_categories, repeat_category
from mutstudy.genome.consequence import UNKNOWN, parse_consequence, shorten_protein_changes
from mutstudy.genome.gene_map import parse_chromosome
from mutstudy.genome.normalization import FILTERED, IRREGULAR, KEPT, NO_VARIANT, NOT_CARRIED, NOT_SOMATIC, mark_dropped
from mutstudy.io import cells
from mutstudy.io.callers import TABLE_STATUSES, passes_filter
from mutstudy.io.stream import File
from mutstudy.io.table import Layout, normalize_name, to_categorical


def _list_annovar_columns(name: str) -> list[str]:
    return [f"{name}.{database}" for database in ("refGene", "refGeneWithVer", "ensGene", "knownGene", "")]


SPELLINGS = {
    "pos": ("Start_Position", "chromosome_start", "start", "position", "pos", "start_pos", "pos_start"),
    "chrom": cells.CHROMOSOME_SPELLINGS,
    "ref": ("Reference_Allele", "reference_genome_allele", "ref", "ref_allele", "reference"),
    "alt": (
        *("Tumor_Seq_Allele2", "Tumour_Seq_Allele2", "mutated_to_allele", "Tumor_Allele", "Alternate_Allele", "alt"),
        *("alt_allele", "var", "Variant_Allele", "Mutant_Allele", "mut", "Tumor_Seq_Allele1"),
    ),
    "other_alt": ("Tumor_Seq_Allele1",),
    "variant_type": ("Variant_Type",),
    "sample": (*cells.SAMPLE_SPELLINGS, "patient", "patient_id", "case", "case_id", "donor", "donor_id"),
    "build": cells.BUILD_SPELLINGS,
    "consequence": (
        "Variant_Classification",
        "consequence_type",
        *_list_annovar_columns("ExonicFunc"),
        "Mutation_Type",
    ),
    "other_consequence": ("Consequence", *_list_annovar_columns("Func"), "ANN[*].EFFECT", "ANN[0].EFFECT", "effect"),
    "protein_change": (
        *("HGVSp_Short", "Protein_Change", "Amino_Acid_Change", "HGVSp", "aa_mutation", "ANN[*].HGVS_P"),
        *_list_annovar_columns("AAChange"),
    ),
    "ref_count": ("t_ref_count", "Ref_Reads", "ref_count"),
    "alt_count": ("t_alt_count", "mutant_allele_read_count", "Variant_Reads", "alt_count", "Alt_Reads"),
    "depth": ("t_depth", "total_read_count"),
    "vaf": ("t_vaf", "tumor_vaf", "tumour_vaf", "vaf", "tumor_f", "Allele Freq (T)"),
    "context": ("CONTEXT",),
    "filter": ("FILTER",),
    "status": ("Mutation_Status", "somatic_status", "MS", "status", "type"),
}
REQUIRED = ("pos", "chrom", "ref", "alt")
_SAMPLE_LIKE = re.compile(
    r"(?i)(?!.*(norm|match)).*(sample|patient|barcode|donor|subject|specimen|individual|^tumou?r$)"
)


def check_sample_column(layout: Layout) -> None:
    """Refuse a table whose samples are in a column of unknown name, as its tumours would merge into one."""
    if "sample" not in dict(layout.columns) and (names := list(filter(_SAMPLE_LIKE.match, layout.header))):
        raise InputError(f"has no column Tumor_Sample_Barcode; if {names[0]} names the tumours, rename it")


def convert_table(table: pa.Table, layout: Layout, paths: Sequence[File]) -> pd.DataFrame:
    """Convert the text `table` of the files `paths` to calls as written, with the stated `build` of each."""
    file_index = table["file_index"].to_numpy()
    file_starts = np.flatnonzero(np.diff(file_index, prepend=np.int32(-1)))
    file_sizes = np.diff(file_starts, append=len(table))

    converters = {"context": _cut_contexts, "protein_change": shorten_protein_changes}
    names = [name for name, _ in layout.columns if name != "pos"]
    with ThreadPoolExecutor(2) as pool:
        results = {name: pool.submit(converters.get(name, to_categorical), table[name]) for name in names}
    empty = repeat_category("", len(table))

    def get_column(name: str) -> pd.Categorical:
        return results[name].result() if name in results else empty

    def parse_column(name: str, function: Callable[[str], Any], dtype: Any) -> np.ndarray:
        return map_categories(get_column(name), function, dtype)

    def count_in_file(mask: np.ndarray) -> np.ndarray:
        """Return, for each row, the number of rows of its file in `mask`."""
        return np.repeat(np.add.reduceat(mask, file_starts, dtype=np.int32), file_sizes)

    alt_count, depth = (parse_column(name, cells.parse_count, np.float32) for name in ("alt_count", "depth"))
    summed = alt_count + parse_column("ref_count", cells.parse_count, np.float32)
    depth = np.where(np.isnan(summed), depth, summed)
    vaf = parse_column("vaf", cells.parse_number, np.float32)
    vaf[count_in_file(vaf > 1) > count_in_file(vaf <= 1)] /= 100  # a file of percentages
    np.divide(alt_count, depth, out=vaf, where=(depth > 0) & ~np.isnan(alt_count))

    ref, alt = _resolve_alleles([get_column(name) for name in ("ref", "alt", "other_alt", "variant_type")])
    pos = cells.parse_positions(table["pos"], file_index, paths)
    if normalize_name(layout.header[dict(layout.columns)["ref"]]) == "referencegenomeallele":
        pos[(ref == "-") & (pos > 0)] -= 1  # ICGC puts an insertion at the base after it

    status = recode_categories(get_column("status"), normalize_name)
    dropped = map_categories(status, lambda text: TABLE_STATUSES.get(text, KEPT), np.int8)
    # None is a status beside Somatic, and a placeholder otherwise.
    mark_dropped(dropped, (status == "none") & (count_in_file(status == "somatic") > 0), NOT_SOMATIC)
    mark_dropped(dropped, ~parse_column("filter", passes_filter, bool), FILTERED)
    mark_dropped(dropped, (alt_count == 0) & (depth > 0) & (count_in_file(alt_count > 0) > 0), NOT_CARRIED)
    chromosome_names, is_irregular = get_column("chrom"), table["is_irregular"].to_numpy()
    has_no_chromosome = map_categories(chromosome_names, lambda text: text.upper() in cells.PLACEHOLDERS, bool)
    dropped[is_irregular | (pos < 0) | has_no_chromosome] = IRREGULAR
    dropped[~is_irregular & (pos <= 0) & ref.isin(["", "-"]) & alt.isin(["", "-"])] = NO_VARIANT

    consequence = parse_column("consequence", parse_consequence, np.int8)
    other_consequence = parse_column("other_consequence", parse_consequence, np.int8)
    sample = get_column("sample")
    if is_irregular.any():  # the fields of such a row may be shifted
        sample = sample.set_categories(sample.categories.union([""], sort=False)).copy()
        sample[is_irregular] = ""
    columns = {
        "file": file_index,
        "sample": sample,
        "build": get_column("build"),
        "chrom": map_categories(chromosome_names, parse_chromosome, np.int8) * (pos > 0),
        "pos": pos.clip(min=0),
        "ref": ref,
        "alt": alt,
        "consequence": np.where(consequence == UNKNOWN, other_consequence, consequence),
        "protein_change": get_column("protein_change"),
        "vaf": np.where((vaf >= 0) & (vaf <= 1), vaf, np.nan),
        "depth": np.where(depth > 0, depth, np.nan),
        "context": get_column("context"),
        "dropped": dropped,
    }
    return pd.DataFrame(columns, copy=False)


def _cut_contexts(text: pa.ChunkedArray) -> pd.Categorical:
    """Take two bases on each side of an SNV from CONTEXT, which has five."""
    middle = pc.ascii_upper(pc.utf8_slice_codeunits(text, 3, 8))
    return to_categorical(pc.if_else(pc.equal(pc.binary_length(text), 11), middle, ""))


def _clean_allele(text: str) -> str:
    """Return an allele in upper case, `-` for any run of dashes, or an empty string for a placeholder."""
    if text and not text.strip("-\N{EN DASH}\N{MINUS SIGN}"):
        return "-"
    if text.upper() in cells.PLACEHOLDERS:
        return ""
    return re.sub(r"<(\d{1,4})>", lambda omitted: "N" * int(omitted[1]), text.upper(), count=1)  # ggcgg<14>cgggg


def _choose_alleles(ref: str, alt: str, other_alt: str, variant_type: str) -> tuple[str, str]:
    """Choose the tumour allele that differs from `ref`, and make both agree with `variant_type`."""
    is_substitution = variant_type in ("SNP", "SNV", "DNP", "TNP", "ONP")
    no_change = (ref, "", "-") if is_substitution else (ref, "")
    alt = next((allele for allele in (alt, other_alt) if allele not in no_change), alt)
    if variant_type == "INS" and (not ref or len(ref) == len(alt) == 1):  # ref is the base before the insertion
        return "-", alt
    if variant_type == "DEL" and alt in (ref, ""):
        return ref, "-"
    return (ref, "") if is_substitution and "-" in (ref, alt) else (ref, alt)


def _resolve_alleles(columns: list[pd.Categorical]) -> tuple[pd.Categorical, pd.Categorical]:
    """Apply `_choose_alleles` once per distinct combination of its four `columns`."""
    key = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        if len(column.categories) > 1:
            key = pd.factorize(key * len(column.categories) + column.codes)[0]
    rows = np.zeros(key.max(initial=-1) + 1, np.int64)
    rows[key] = np.arange(len(key))
    combinations = zip(*(column[rows].tolist() for column in columns), strict=True)
    chosen = [_choose_alleles(*map(_clean_allele, combination)) for combination in combinations]
    ref, alt = (pd.Categorical(pd.Index([pair[side] for pair in chosen], dtype=str))[key] for side in (0, 1))
    return ref, alt
