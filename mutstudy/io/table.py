"""Read selected columns of delimited files as text, as people and spreadsheets save them."""

import csv
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from io import BytesIO
from itertools import chain, islice, pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from mutstudy.errors import InputError
from mutstudy.io.stream import BLOCK_BYTES, MAX_ROWS, NOT_UTF8, Block, File, open_input, read_blocks

__all__ = ["Layout", "TableBatch", "find_layout", "normalize_name", "open_input", "read_columns", "to_categorical"]

type Spellings = Mapping[str, Sequence[str]]
MAX_HEADER_LINES = 1000
MAX_PENDING_BLOCKS = 3


class Layout(NamedTuple):
    """A table's delimiter, its header cells, and the index in the header of each selected column."""

    delimiter: str
    header: tuple[str, ...]
    columns: tuple[tuple[str, int], ...]


class _Piece(NamedTuple):
    path: File
    file_index: int
    lines: Block


def normalize_name(name: str) -> str:
    """Reduce the column name `name` to lower-case letters and digits."""
    return re.sub("[^a-z0-9]", "", name.lower())


def to_categorical(column: pa.ChunkedArray) -> pd.Categorical:
    """Convert a text `column` to a categorical, with the categories in order of appearance."""
    return column.dictionary_encode().to_pandas().array


def find_layout(line: bytes, spellings: Spellings) -> Layout:
    """Split `line` by the delimiter that matches the most of `spellings`, taking each column's first spelling."""
    layouts: list[Layout] = []
    text = line[: csv.field_size_limit()].decode(errors="replace").rstrip("\n")
    for delimiter in [delimiter for delimiter in "\t,;| " if delimiter in text and text.strip()] or ["\t"]:
        header = tuple(cell.strip() for cell in next(csv.reader([text], delimiter=delimiter, skipinitialspace=True)))
        indices = {normalize_name(cell): index for index, cell in reversed(list(enumerate(header)))}
        names: dict[int, str] = {}
        for name, options in spellings.items():
            if matches := [indices[key] for key in map(normalize_name, options) if key in indices]:
                names.setdefault(matches[0], name)
        if delimiter != " " or (len(names) > 2 and not layouts):  # otherwise the spaces are inside a name or a title
            layouts.append(Layout(delimiter, header, tuple((name, index) for index, name in names.items())))
    return (
        max(layouts, key=lambda layout: len(layout.columns))
        if layouts
        else find_layout(line.replace(b" ", b"_"), spellings)
    )


class TableBatch:
    """Parse any number of tables on two threads. Small files with equal headers share one call of Arrow's parser.

    Parameters
    ----------
    spellings
        The accepted header cells of each column to read, in order of preference.
    required
        The columns that identify the header line.
    """

    def __init__(self, spellings: Spellings, required: Sequence[str]) -> None:
        self.spellings, self.required = spellings, required
        self._layouts: dict[bytes, Layout] = {}
        self._pieces: dict[Layout, list[_Piece]] = defaultdict(list)
        self._piece_bytes = 0
        self._pool = ThreadPoolExecutor(2)
        self._results: list[tuple[Layout, Future[pa.Table]]] = []

    def add_file(self, path: File, file_index: int, blocks: Iterator[Block]) -> Layout:
        """Queue the `blocks` of the file `path`, and return its layout. Call this inside `open_input`."""
        layout, body = self._find_header(next(blocks))
        row_count = 0
        for block in chain([body], blocks):
            if self._piece_bytes >= BLOCK_BYTES // 2:
                self._submit_pieces()
                if len(self._results) > MAX_PENDING_BLOCKS:  # waiting here bounds the memory
                    row_count += len(self._results[-MAX_PENDING_BLOCKS - 1][1].result())
                if row_count > MAX_ROWS:
                    raise InputError(f"has more than the limit of {MAX_ROWS:,} rows; split it by sample")
            if block and not block.endswith(b"\n"):
                _check_last_line(block, layout)
                block += b"\n"
            self._pieces[layout].append(_Piece(path, file_index, block or b"\n"))
            self._piece_bytes += len(block)
        return layout

    def collect_tables(self) -> dict[Layout, pa.Table]:
        """Return a table per layout: its text columns, `file_index`, and `is_irregular` for rows with extra fields."""
        self._submit_pieces()
        self._pool.shutdown()
        parts = defaultdict(list)
        for layout, result in self._results:
            parts[layout].append(result.result())
        self._results.clear()
        return {layout: pa.concat_tables(tables) for layout, tables in parts.items()}

    def _submit_pieces(self) -> None:
        for layout, pieces in self._pieces.items():
            self._results.append((layout, self._pool.submit(_parse_pieces, layout, pieces, self.required)))
        self._pieces, self._piece_bytes = defaultdict(list), 0

    def _find_header(self, block: Block) -> tuple[Layout, Block]:
        missing, offset = list(self.required), 0
        for line, following in pairwise(chain(islice(BytesIO(block), MAX_HEADER_LINES), [b""])):
            offset += len(line)
            if line.startswith(b"#") and following.startswith(b"#"):
                continue
            if line not in self._layouts:
                self._layouts[line] = find_layout(line, self.spellings)
            delimiter, header, columns = layout = self._layouts[line]
            indices = dict(columns)
            if missing := min(missing, [name for name in self.required if name not in indices], key=len):
                continue
            if repeated := [header[indices[name]] for name in self.required if header.count(header[indices[name]]) > 1]:
                raise InputError(f"has two columns named {repeated[0]}")
            if following.startswith(b'"1"') and following.count(delimiter.encode()) == len(header):  # R's row names
                layout = Layout(delimiter, ("", *header), tuple((name, index + 1) for name, index in columns))
            return layout, block[offset:]
        if not block.strip():
            raise InputError("is empty")
        prefix = "is the wrong kind of file: it " * (len(missing) == len(self.required) > 1)
        raise InputError(f"{prefix}has no column {', '.join(self.spellings[name][0] for name in missing)}")


def _check_last_line(block: Block, layout: Layout) -> None:
    """Refuse an unterminated last line with fewer fields than every line before it."""
    *lines, last = block.rsplit(b"\n", 100)[-100:]
    delimiter = layout.delimiter.encode()
    expected = min([len(layout.header) - 1, *(line.count(delimiter) for line in lines if line.strip())])
    if last.strip() and not last.startswith(b"#") and last.count(delimiter) < expected:
        raise InputError(f"ends inside a row, after {last.count(delimiter) + 1} fields; the file may be truncated")


def _parse_pieces(layout: Layout, pieces: list[_Piece], required: Sequence[str]) -> pa.Table:
    """Parse `pieces`, and remove the empty rows that spreadsheets leave and the headers that joined files repeat."""
    try:
        table = _parse_regular_lines(layout, pieces)
    except pa.ArrowInvalid:
        table = pa.concat_tables(_parse_irregular_lines(layout, piece) for piece in pieces)
    indices = dict(layout.columns)
    keep = pc.not_equal(table[required[0]], layout.header[indices[required[0]]]).to_numpy()
    if not pc.min(pc.binary_length(table[required[0]])).as_py():
        keep = keep & np.any([pc.binary_length(table[name]).to_numpy() for name in indices], axis=0)
    return table if keep.all() else table.filter(keep)


def _parse_regular_lines(layout: Layout, pieces: list[_Piece]) -> pa.Table:
    """Parse each line as one row. Quoting is off, so that a stray quote cannot swallow the following rows."""
    data = b"".join(piece.lines for piece in pieces) if len(pieces) > 1 else pieces[0].lines
    # The buffer must not own `data`: an Arrow thread that releases a Python object can abort the interpreter's exit.
    buffer = pa.foreign_buffer(np.frombuffer(data, np.uint8).ctypes.data, len(data))
    selected = [f"f{index}" for _, index in layout.columns]
    table = pa.csv.read_csv(
        buffer,
        pa.csv.ReadOptions(
            column_names=[f"f{index}" for index in range(len(layout.header))], block_size=len(data), use_threads=False
        ),
        pa.csv.ParseOptions(delimiter=layout.delimiter, quote_char=False, ignore_empty_lines=False),
        pa.csv.ConvertOptions(
            include_columns=selected, column_types=dict.fromkeys(selected, "string"), check_utf8=False
        ),
    )
    columns = {name: _clean_cells(table[f"f{index}"].combine_chunks()) for name, index in layout.columns}
    row_counts = [piece.lines.count(b"\n") for piece in pieces[:-1]]
    file_indices = np.array([piece.file_index for piece in pieces], np.int32)
    file_index = np.repeat(file_indices, [*row_counts, len(table) - sum(row_counts)])
    return pa.table(columns | {"file_index": file_index, "is_irregular": np.zeros(len(table), bool)})


def _clean_cells(cells: pa.StringArray) -> pa.StringArray:
    """Validate `cells` as UTF-8, and remove the whitespace and the quotes around each."""
    # As int8, whitespace and the bytes of non-ASCII characters are below the quote. Most columns have none of them.
    if np.frombuffer(cells.buffers()[2], np.int8).min(initial=127) > ord('"'):
        return cells
    cells.validate(full=True)
    cells = pc.utf8_trim_whitespace(cells)
    if not pc.any(pc.starts_with(cells, '"')).as_py():
        return cells
    return pc.replace_substring(pc.replace_substring_regex(cells, r'^"\s*(.*?)\s*"$', r"\1"), '""', '"')


def _parse_irregular_lines(layout: Layout, piece: _Piece) -> pa.Table:
    """Parse lines with quoted delimiters, comments, or another number of fields than the header."""
    delimiter, width = layout.delimiter, len(layout.header)

    def unquote_cell(match: re.Match[str]) -> str:
        if "\n" in match[1] and match[1].count(delimiter) >= max(width - 1, 1):  # two stray quotes, with rows between
            return match[0]
        return match[1].replace('""', '"').replace("\n", " ").replace(delimiter, "\0")

    text = piece.lines.decode(errors="surrogateescape")
    if '"' in text:
        boundary = re.escape(delimiter) + r"\n"
        text = re.sub(rf'(?<![^{boundary}]) ?"([^"]*+(?:""[^"]*+)*+)" ?(?![^{boundary}])', unquote_cell, text)
    rows = [line.split(delimiter) for line in text.split("\n")]
    rows = [row + [""] * (width - len(row)) for row in rows if len(row) >= width or not row[0].startswith("#")]
    is_open_ended = (
        layout.header[-1].lower().startswith("otherinfo")
    )  # ANNOVAR's last header cell covers several fields
    try:
        columns = {
            name: pa.array([row[index].replace("\0", delimiter).strip() for row in rows], pa.string())
            for name, index in layout.columns
        }
    except UnicodeError:
        raise InputError(f"{piece.path}: {NOT_UTF8}") from None
    is_irregular = np.array([not is_open_ended and bool("".join(row[width:]).strip()) for row in rows], bool)
    return pa.table(
        columns | {"file_index": np.full(len(rows), piece.file_index, np.int32), "is_irregular": is_irregular}
    )


def read_columns(path: File, spellings: Spellings, required: Sequence[str]) -> pa.Table:
    """Read selected columns of a TSV, CSV or xlsx file as text.

    Parameters
    ----------
    path
        The file, plain or compressed.
    spellings
        The accepted header cells of each column, in order of preference. Case and punctuation are ignored.
    required
        The header is the first line that has these columns.

    Returns
    -------
    The columns of `spellings` that the file has.
    """
    batch = TableBatch(spellings, required)
    with open_input(path) as stream:
        layout = batch.add_file(path, 0, read_blocks(stream))
    table = batch.collect_tables()[layout]
    if not len(table):
        raise InputError(f"{path}: has a header but no rows")
    if (row := pc.index(table["is_irregular"], True).as_py()) >= 0:
        raise InputError(f"{path}: row {row + 1} has more fields than the header; quote cells that hold the delimiter")
    return table.drop_columns(["file_index", "is_irregular"])
