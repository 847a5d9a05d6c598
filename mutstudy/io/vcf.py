"""Read the tumours' calls from somatic VCFs.

Records are split here and not by htslib, which refuses forms that callers and spreadsheets really write: undeclared
fields, extra columns, a byte-order mark. The tests compare the two.
"""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import lru_cache
from itertools import chain, islice
from math import isnan, nan
from typing import Any

import pandas as pd
import pyarrow as pa

from mutstudy.errors import InputError
from mutstudy.genome.builds import find_build_by_lengths
from mutstudy.genome.categorical import repeat_category
from mutstudy.genome.consequence import UNKNOWN, parse_consequence, shorten_protein_changes
from mutstudy.genome.gene_map import parse_chromosome
from mutstudy.genome.normalization import FILTERED, IRREGULAR, KEPT, NOT_CARRIED
from mutstudy.io.callers import CALLERS, VCF_STATUSES, Caller, passes_filter, select_read_counters
from mutstudy.io.cells import parse_number
from mutstudy.io.stream import MAX_ROWS, Block

SAMPLE_MARKER = -1  # in `dropped`: the row only declares a sample, which may have no record
MAX_HEADER_LINES = 10**6
# The fields of a row.
_TYPES = {"file": "int32", "sample": "string", "build": "string", "dropped": "int8", "chrom": "int8", "pos": "int32"}
_TYPES |= {"ref": "string", "alt": "string", "consequence": "int8", "protein_change": "string"}
_TYPES |= {"vaf": "float32", "depth": "float32"}
_NO_CALL = (0, 0, "", "", UNKNOWN, "", nan, nan)
_CHUNK_ROWS = 100_000
# Column names, such as TUMOR, P1_T, P1-match (VarDict) or a TCGA barcode.
_TUMOUR_NAME = re.compile(r"(?i:tumou?r)|(^|[\W_\d])T\d?$|^TCGA-\w\w-\w{4}-0\d")
_NORMAL_NAME = re.compile(r"(?i:normal|germline|blood|-match$)|(^|[\W_\d])N\d?$|^TCGA-\w\w-\w{4}-1\d")
_UNFILTERED = "holds unfiltered Mutect2 calls; run FilterMutectCalls on it first"


def is_vcf(block: Block) -> bool:
    """Return whether the first `block` of a file is that of a VCF."""
    pattern = rb"(?i)##fileformat=VCF|#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\s"
    return bool(re.search(pattern, block[:8192])) and b"\nHugo_Symbol\t" not in block[: 2**18]


class VcfBatch:
    """Collect the calls of any number of VCFs in one table. `tumour` is the name or glob of the columns to read."""

    def __init__(self, tumour: str | None) -> None:
        self.tumour = tumour
        self._rows: list[tuple[Any, ...]] = []
        self._chunks: list[pa.Table] = []

    def add_file(self, name: str, file_index: int, blocks: Iterator[Block]) -> None:
        """Parse the `blocks` of the file called `name`. Call this inside `open_input`."""
        lines = chain.from_iterable(
            block.decode(errors="replace").removesuffix("\n").split("\n") for block in _check_ending(blocks)
        )
        header, columns = _read_header(lines)
        callers = [caller for caller in CALLERS if re.search(f"\n##(?:{caller.signature})", header)]
        is_somatic = any(not caller.is_germline for caller in callers)
        if callers and not is_somatic:
            raise InputError(f"holds germline calls (made by {callers[0].name}); somatic calls are needed")
        needs_filter = not re.search(r"(source|ID)=FilterMutectCalls|\n##filtering_status=These", header)
        if needs_filter and "\n##filtering_status=Warning: unfiltered" in header:
            raise InputError(_UNFILTERED)
        tumours = _choose_tumours(header, columns[9:], callers, self.tumour, name)
        build = _find_stated_build(header)
        parser = _RecordParser(header, len(columns), max((caller.min_uncalled_vaf for caller in callers), default=0))
        targets = [(columns.index(tumour, 9), (file_index, tumour, build)) for tumour in tumours]
        targets = targets or [(0, (file_index, "", build))]
        self._rows += [(*prefix, SAMPLE_MARKER, *_NO_CALL) for _, prefix in targets]
        for number, line in enumerate(lines):
            if number >= MAX_ROWS:
                raise InputError(f"has more than the limit of {MAX_ROWS:,} records")
            if line.startswith("#CHROM") and line.split()[9:] != " ".join(columns[9:]).split():
                raise InputError("joins VCFs with different sample columns; give them as separate files")
            if line.strip() and not line.startswith(("#", '"#')):
                try:
                    self._rows += parser.parse_record(line, targets)
                except ValueError:
                    self._rows.append((*targets[0][1], IRREGULAR, *_NO_CALL))
            if len(self._rows) >= _CHUNK_ROWS:
                self._flush_rows()
        if needs_filter and parser.filters == {"."} and "\n##source=Mutect2" in header:
            raise InputError(_UNFILTERED)
        if not is_somatic and parser.homozygous_count >= max(5, 0.15 * parser.kept_count):
            counts = f"{parser.homozygous_count:,} of {parser.kept_count:,}"
            raise InputError(f"holds germline calls ({counts} are homozygous); somatic calls are needed")

    def collect_tables(self) -> list[pd.DataFrame]:
        """Return the calls as written, with the stated `build` of each, in a list of at most one table."""
        self._flush_rows()
        if not self._chunks:
            return []
        table = pa.concat_tables(self._chunks)
        calls = table.drop_columns("protein_change").to_pandas(strings_to_categorical=True)
        changes = shorten_protein_changes(table["protein_change"])
        return [calls.assign(protein_change=changes, context=repeat_category("", len(calls)))]

    def _flush_rows(self) -> None:
        if self._rows:
            self._chunks.append(pa.table(list(zip(*self._rows, strict=True)), schema=pa.schema(_TYPES.items())))
            self._rows = []


def _check_ending(blocks: Iterator[Block]) -> Iterator[Block]:
    """Yield `blocks`, and refuse an unterminated last record with fewer fields than the line before it."""
    for block in blocks:
        if not block.endswith(b"\n"):
            *previous, last = (line.rstrip().count(b"\t") for line in block.rstrip().rsplit(b"\n", 2)[-2:])
            if last < max(previous, default=0):
                raise InputError("ends inside a record; the file may be truncated")
        yield block


def _read_header(lines: Iterator[str]) -> tuple[str, list[str]]:
    header = [""]
    for line in islice(lines, MAX_HEADER_LINES):
        if line.lstrip('" ')[:6].upper() == "#CHROM":
            if len(columns := [name.strip('" ') for name in line.rstrip().split("\t")]) < 8:
                raise InputError("has a #CHROM line without the eight tab-separated columns of a VCF")
            return "\n".join(header), columns
        if line.startswith(("#", '"#')):  # a spreadsheet quotes the lines that hold commas
            header.append(line.strip() if line[0] == "#" else line.strip().strip('"').replace('""', '"'))
    raise InputError("has no #CHROM line; the file may be truncated")


def _choose_tumours(
    header: str, samples: list[str], callers: list[Caller], pattern: str | None, file_name: str
) -> list[str]:
    """Choose among `samples` by the user's `pattern`, the header, the caller's column order, and then the names."""
    if not samples or pattern in samples:
        return [pattern] if pattern and samples else []

    def find_declared(attribute: str) -> list[str]:
        patterns = [f"\n##{getattr(caller, attribute)}" for caller in CALLERS if getattr(caller, attribute) != "(?!)"]
        return [name for pattern in patterns for name in re.findall(pattern, header) if name in samples]

    listing, normals = ", ".join(samples[:10]), find_declared("normal_pattern")
    if pattern:
        if matches := [name for name in samples if fnmatchcase(name, pattern) and name not in normals]:
            return matches
        raise InputError(f"has no sample {pattern}; --tumour takes one of {listing}")
    if declared := find_declared("tumour_pattern"):
        return list(dict.fromkeys(declared))
    others = [name for name in samples if name not in normals and name.upper() != "NORMAL"]
    sarek_tumour = file_name.partition("_vs_")[0]
    for candidates in (
        others,
        [name for name in others if not _NORMAL_NAME.search(name)],
        samples[1:] if any(caller.tumour_is_last for caller in callers) else [],
        [name for name in others if name == sarek_tumour or name.endswith(f"_{sarek_tumour}")],
        [name for name in others if _TUMOUR_NAME.search(name)] if len(samples) == 2 else [],
        [name for name in others if re.fullmatch(r"(?i)(\d+:)?tumou?r", name)],
    ):
        if len(candidates) == 1:
            return candidates
    raise InputError(f"does not say which of {listing} is the tumour; pick one with --tumour, or all with --tumour '*'")


def _find_stated_build(header: str) -> str:
    contigs = re.findall(r"\n##contig=<ID=(\w{1,5}|NC_[\d.]+),(?:.*?,)?length=(\d+)", header)
    if lengths := {parse_chromosome(name): int(length) for name, length in contigs if parse_chromosome(name)}:
        return find_build_by_lengths(lengths)
    reference = " ".join(re.findall(r"\n##reference=(?:.*/)?(.*)", header))
    names = re.findall(r"(?i)grc[hm]\d\d|hg1[6-9]|hg38|hs3[78]|\bb3[678]|\bmm\d\d?|canfam\d|chm13", reference)
    return names[0] if names else ""


class _RecordParser:
    """Turn records into rows, one per tumour and alternate allele, and count homozygous calls."""

    def __init__(self, header: str, column_count: int, min_uncalled_vaf: float) -> None:
        self.column_count, self.min_uncalled_vaf = column_count, min_uncalled_vaf
        self.kept_count = self.homozygous_count = 0
        self.filters: set[str] = set()
        # By INFO key, the indices of the consequence and of the protein change in an entry: VEP, SnpEff, Funcotator.
        self.annotations = {"CSQ": (1, -1), "ANN": (1, 10)}
        for key, fields in re.findall(r'\n##INFO=<ID=(CSQ|vep|FUNCOTATION),.*(?:Format|fields are): ?([^"]+)', header):
            names = [name.rpartition("_")[2].strip() for name in fields.split("|")]
            consequence, protein = (
                next((index for index, name in enumerate(names) if name in options), -1)
                for options in (("Consequence", "variantClassification"), ("HGVSp", "proteinChange"))
            )
            self.annotations[key] = consequence, protein

    def parse_record(self, line: str, targets: list[tuple[int, tuple[Any, ...]]]) -> list[tuple[Any, ...]]:
        """Return the rows of `line` for each (column index, row prefix) in `targets`, or raise ValueError."""
        cells = line.split("\t")
        if " " in line or '"' in line:
            cells = [cell.strip('" ') for cell in cells]
        if len(cells) < self.column_count or not 0 <= (pos := int(cells[1])) < 10**9:
            raise ValueError
        chrom, ref, alts = parse_chromosome(cells[0]), cells[3].upper(), cells[4].upper().split(",")
        info = {(pair := item.partition("="))[0]: pair[2] for item in cells[7].split(";")} if cells[7] != "." else {}
        self.filters.add(cells[6])
        rows = []
        for column, prefix in targets:
            sample = dict(zip(cells[8].split(":"), cells[column].split(":"), strict=False)) if column else {}
            reason = KEPT if passes_filter(cells[6]) and passes_filter(sample.get("FT", "")) else FILTERED
            for key in VCF_STATUSES:
                if key in sample or key in info:
                    reason = VCF_STATUSES[key].get((sample.get(key) or info.get(key, "")).lower(), reason)
            called_alleles, is_homozygous = _parse_genotype(sample.get("GT", ""))
            is_absent = bool(column) and ("GT" in sample or not cells[column].strip(".:,"))
            for allele, alt in enumerate(alts, 1):
                vaf, depth = _measure_allele(cells[8] if column else "", sample, info, ref, alt, allele)
                # Reads decide where no allele is called: SAGE writes ./. and GDC's Pindel 0/0 on real calls.
                if called_alleles:
                    is_carried = allele in called_alleles and not (vaf == 0 and depth > 0)
                else:
                    is_carried = vaf > self.min_uncalled_vaf or (isnan(vaf) and not is_absent)
                if not is_carried and (len(targets) > 1 or (len(alts) > 1 and called_alleles)):
                    continue  # another tumour's record or another allele, and no loss
                dropped = reason or (KEPT if is_carried else NOT_CARRIED)
                self.kept_count += dropped == KEPT
                self.homozygous_count += dropped == KEPT and is_homozygous and not vaf < 0.8
                annotation = self._parse_annotation(info, alt, allele, len(alts)) if info else (UNKNOWN, "")
                rows.append((*prefix, dropped, chrom, pos, ref, "" if alt == "NA" else alt, *annotation, vaf, depth))
        return rows

    def _parse_annotation(self, info: dict[str, str], alt: str, allele: int, allele_count: int) -> tuple[int, str]:
        """Return the most severe consequence of `alt`, and the protein change of the same transcript."""
        for key, (consequence, protein) in self.annotations.items():
            if key in info and consequence >= 0:
                texts = info[key].split(",")
                if key == "FUNCOTATION":  # one value per allele, with its transcripts joined by #
                    texts = texts[min(allele, len(texts)) - 1].split("#")
                entries = [entry for text in texts if len(entry := text.strip("[]").split("|")) > consequence]
                if allele_count > 1:  # VEP writes an indel's allele without its anchor base
                    entries = [entry for entry in entries if entry[0] in (alt, alt[1:] or "-")] or entries
                by_terms = {entry[consequence]: entry for entry in reversed(entries)}
                best = by_terms[min(by_terms, key=parse_consequence)] if entries else []
                return parse_consequence("&".join(by_terms)), best[protein] if 0 <= protein < len(best) else ""
        keys = [key for key in info if key.startswith(("Variant_Classification", "ExonicFunc.", "Func."))]
        terms = "&".join(info[key].replace("\\x3b", "&") for key in keys)
        return parse_consequence(terms), next((info[key] for key in info if key.startswith("AAChange.")), "")


@lru_cache(1024)
def _parse_genotype(text: str) -> tuple[set[int], bool]:
    """Return the alternate alleles that the genotype `text` calls, and whether it is 1/1."""
    alleles = [int(number) for number in re.findall(r"\d+", text)]
    return set(alleles) - {0}, alleles == [1, 1]


def _measure_allele(
    format_keys: str, sample: dict[str, str], info: dict[str, str], ref: str, alt: str, allele: int
) -> tuple[float, float]:
    """Return the VAF and depth of `alt`, from the first fields that give them."""
    for count_reads in select_read_counters(format_keys):
        try:
            ref_count, alt_count = count_reads(sample, info, ref, alt, allele)
        except LookupError, ValueError:
            continue
        if min(ref_count, alt_count) >= 0 and 0 < (depth := ref_count + alt_count) < 10**9:
            return alt_count / depth, float(depth)
    fractions = (sample.get("AF") or sample.get("VAF") or sample.get("FA") or info.get("VAF", "")).split(",")
    vaf = parse_number(fractions[allele - 1]) if len(fractions) >= allele else nan
    return vaf if 0 <= vaf <= 1 else nan, nan
