"""Parse the text of table cells: placeholders, numbers and positions."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mutstudy.errors import InputError
from mutstudy.io.stream import File

# In upper case. A sample name is never compared with these, since NA can be one.
PLACEHOLDERS = frozenset(
    {"", ".", "-", "--", "?", "NA", "N/A", "N.A.", "#N/A", "<NA>", "NAN", "NULL", "NONE", "UNKNOWN", "__UNKNOWN__"}
    | {"NOT AVAILABLE", "[NOT AVAILABLE]", "[NOT APPLICABLE]", "[UNKNOWN]", "NOT REPORTED"}
)
SAMPLE_SPELLINGS = (
    *("Tumor_Sample_Barcode", "Tumour_Sample_Barcode", "icgc_sample_id", "sample", "sample_id", "sample_name"),
    *("Tumor_Sample", "Tumour_Sample", "Tumor_ID", "Tumour_ID", "barcode"),
)
CHROMOSOME_SPELLINGS = ("Chromosome", "chrom", "chr", "contig", "seqnames")
BUILD_SPELLINGS = ("NCBI_Build", "assembly_version", "build", "genome_build", "genome", "assembly", "reference_genome")
_GROUPED_DIGITS = re.compile(r"\d{1,3}([,.'\u2019\s])\d{3}(\1\d{3})*((?!\1)[.,]0+)?")
_SCIENTIFIC = re.compile(r"(\d)(?:[.,](\d+))?[eE]\+?0?(\d)")


def parse_number(text: str) -> float:
    """Return the value of `text`, which may have a decimal comma or a percent sign, or NaN."""
    try:
        value = float(text.removesuffix("%").replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        return np.nan
    return value / (100 if text.endswith("%") else 1) if abs(value) < 1e30 else np.nan


def parse_count(text: str) -> float:
    """Return the non-negative value of `text`, which may have thousands separators, or NaN."""
    if match := _GROUPED_DIGITS.fullmatch(text):
        text = text.removesuffix(match[3] or "").replace(match[1], "")
    return value if (value := parse_number(text)) >= 0 else np.nan


def parse_positions(text: pa.ChunkedArray, file_index: np.ndarray, paths: Sequence[File]) -> np.ndarray:
    """Return the positions in `text` as int32, with -1 where a cell is not one.

    Scientific notation that has lost digits is an `InputError`, which names `paths[file_index[row]]`.
    """
    is_plain = pc.and_(pc.ascii_is_decimal(text), pc.less(pc.binary_length(text), 10))
    rows = np.flatnonzero(~is_plain.to_numpy())
    positions = pc.cast(pc.if_else(is_plain, text, "-1") if len(rows) else text, pa.int32()).to_numpy().copy()
    cells = text.take(rows).to_pylist()
    values = np.array([parse_count(cell) for cell in cells])
    positions[rows] = np.where((values < 1e9) & (values % 1 == 0), values, -1)
    # A writer omits trailing zeros, so a file's precision is that of its longest mantissa.
    matches = [
        (file_index[row], match)
        for row, cell in zip(rows, cells, strict=True)
        if (match := _SCIENTIFIC.fullmatch(cell))
    ]
    decimals = dict(sorted((file, len(match[2] or "")) for file, match in matches))
    for file, match in matches:
        is_written_by_r = "e" in match[0] and len(match[0]) <= int(match[3])  # R writes 1e+05 where that is shorter
        if decimals[file] < int(match[3]) and not is_written_by_r:
            raise InputError(f"{paths[file]}: position {match[0]} has lost digits; export the column as whole numbers")
    return positions
