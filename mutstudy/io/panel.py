"""Read a panel's design from a gene list or a BED file."""

import re
from itertools import islice
from pathlib import Path

import numpy as np

from mutstudy.errors import InputError
from mutstudy.genome.builds import lift_boundaries, parse_build_option
from mutstudy.genome.gene_map import FLANK, TERT_PROMOTER_LOCI, get_gene_map, pack_loci, parse_chromosome
from mutstudy.genome.panel import Panel, get_shipped_panels
from mutstudy.io.cells import parse_count
from mutstudy.io.discovery import get_stem
from mutstudy.io.stream import File, open_input, read_blocks
from mutstudy.io.table import find_layout, normalize_name

MAX_BLOCKS = 32
MAX_UNKNOWN_FRACTION = 0.25
_GENE_COLUMN = {"gene": ("Hugo_Symbol", "gene_symbol", "symbol", "gene", "genes", "gene_name")}
_DATE_PREFIXES = {"SEP": "SEPT", "MAR": "MARCH", "DEC": "DEC"}  # a spreadsheet turns SEPT9 into 9-Sep


def read_panel(name_or_path: File, *, build: str | None = None) -> Panel:
    """Read a panel's design.

    Parameters
    ----------
    name_or_path
        The name of a shipped design, such as `IMPACT468`, or a BED file, or a list of former or current gene symbols.
    build
        `GRCh37` or `GRCh38`, for a BED file whose regions do not settle their build.

    Returns
    -------
    The coding sequence that the panel covers, named after the design or the file.

    Examples
    --------
    >>> read_panel("IMPACT468").megabases
    """
    path = Path(name_or_path)
    if not path.exists() or path.is_dir():
        shipped = {normalize_name(name): panel for name, panel in get_shipped_panels().items()}
        if panel := shipped.get(normalize_name(str(name_or_path)).removeprefix("msk")):
            return panel
        raise InputError(f"{name_or_path}: is neither a file nor one of the panels {', '.join(get_shipped_panels())}")
    name, build = get_stem(path).removesuffix(".gz").removesuffix(".bed"), parse_build_option(build)
    with open_input(path) as stream:
        if len(blocks := list(islice(read_blocks(stream), MAX_BLOCKS + 1))) > MAX_BLOCKS:
            raise InputError("is larger than a panel's limit of 256 MB")
        lines = [
            line for line in b"".join(blocks).decode().split("\n") if not line.startswith(("#", "track", "browser"))
        ]
        if not (lines := [line for line in lines if line.strip('\t ,;"')]):
            raise InputError("is empty")
        regions = [region for line in lines if (region := _parse_region(line))]
        if len(regions) * 2 >= len(lines):
            panel = _convert_regions(name, np.array(regions, np.int64), build)
        else:
            panel = _convert_symbols(name, lines)
        if not len(panel.intervals):
            raise InputError("covers no coding sequence")
    return panel


def _parse_region(line: str) -> tuple[int, int, int] | None:
    delimiter = next((delimiter for delimiter in "\t;," if delimiter in line), None)
    quoted = re.findall(r'"([^"]*)"|([^,]+)', line) if delimiter == "," else []
    cells = [cell.strip('" ') for cell in ([a or b for a, b in quoted] or line.split(delimiter))[:3]]
    if len(cells) == 3 and parse_count(cells[1]) <= parse_count(cells[2]) < 1e9:
        return parse_chromosome(cells[0]), int(parse_count(cells[1])), int(parse_count(cells[2]))
    if len(cells) == 3 and cells[0].lower().startswith("chr") and parse_chromosome(cells[0]):
        raise InputError(f"has the region {' '.join(cells)[:80]!r}, which is not a start followed by an end")
    return None


def _convert_regions(name: str, regions: np.ndarray, build: str | None) -> Panel:
    """Build a panel from BED's 0-based, half-open `regions`, on the build where more of them overlap exons."""
    gene_map, (chrom, start, end) = get_gene_map(), regions[regions[:, 0] > 0].T
    spans = {"GRCh37": np.array([pack_loci(chrom, start + 1), pack_loci(chrom, end)])}
    exact = gene_map.lift_loci(spans["GRCh37"])[0]
    is_exact = (exact > 0).all(axis=0) & (np.abs(exact[1] - exact[0]) < 2 * (end - start) + 1000)
    spans["GRCh38"] = np.sort(np.where(is_exact, exact, lift_boundaries(spans["GRCh37"])), axis=0)
    is_coding = {key: gene_map.find_segment(*span) >= 0 for key, span in spans.items()}
    for key, other in (("GRCh37", "GRCh38"), ("GRCh38", "GRCh37")):
        votes, against = (is_coding[key] & ~is_coding[other]).sum(), (is_coding[other] & ~is_coding[key]).sum()
        if votes > 3 * against and votes >= min(2, len(chrom)):
            build = key
    if not build:
        raise InputError("has regions that do not settle their genome build; give --build")
    first, last = spans[build]
    starts = gene_map.get_exome_offset(first - FLANK)
    stops = gene_map.get_exome_offset(last + FLANK + 1).clip(max=gene_map.segment_offsets[-1])
    has_promoter = (first <= TERT_PROMOTER_LOCI[1]) & (last >= TERT_PROMOTER_LOCI[1])
    promoter = gene_map.get_exome_offset(TERT_PROMOTER_LOCI[: int(has_promoter.any())])
    return Panel.from_intervals(name, np.r_[starts, promoter], np.r_[stops, promoter + 1])


def _convert_symbols(name: str, lines: list[str]) -> Panel:
    """Build a panel from cBioPortal's `gene_list`, a table's gene column, or else every word in `lines`."""
    lines = [line.partition(":")[2] for line in lines if line.startswith("gene_list:")] or lines
    for number, line in enumerate(lines[:20]):
        delimiter, _, columns = find_layout(line.encode(), _GENE_COLUMN)
        if columns:
            lines = ["".join(row.split(delimiter)[columns[0][1] :][:1]) for row in lines[number + 1 :]]
            break
    symbols = set(re.findall(r"""[^\s,;"']+""", "\n".join(lines).upper()))
    symbols = {re.sub(r"^0?(\d+)-(SEP|MAR|DEC)$", lambda date: _DATE_PREFIXES[date[2]] + date[1], s) for s in symbols}
    indices = get_gene_map().symbol_indices
    unknown = sorted(symbols - indices.keys())
    if len(unknown) > MAX_UNKNOWN_FRACTION * len(symbols):
        examples = ", ".join(symbol[:20] for symbol in unknown[:3])
        raise InputError(
            f"is not a BED file, and {len(unknown)} of its {len(symbols)} words are not gene symbols ({examples})"
        )
    return Panel.from_genes(name, [indices[symbol] for symbol in symbols & indices.keys()])
