"""Read any input as blocks of whole text lines: plain, compressed, xlsx, BCF or standard input."""

import io
import shutil
import sys
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from itertools import batched
from os import PathLike
from pathlib import Path
from typing import cast

from xopen import xopen
lazy import openpyxl
lazy import pysam

from mutstudy.errors import InputError

type Block = bytes | bytearray
type File = str | PathLike[str]
STDIN = "-"
MAX_FILE_BYTES = 32 * 2**30
MAX_WORKBOOK_BYTES = 2**28
MAX_ROWS = 50_000_000
BLOCK_BYTES = 2**23  # also the limit on one line
NOT_UTF8 = "is not UTF-8 text; save it as tab-separated UTF-8"


@contextmanager
def open_input(path: File) -> Iterator[io.BufferedIOBase]:
    """Open the plain or compressed file `path`, or standard input for `-`.

    Any exception in the `with` block becomes a one-line `InputError` that names `path`.
    """
    try:
        if str(path) != STDIN and Path(path).stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"is larger than the limit of {MAX_FILE_BYTES >> 30} GB; split it by sample")
        with (
            nullcontext(sys.stdin.buffer) if str(path) == STDIN else Path(path).open("rb") as raw,
            xopen(raw, "rb", threads=0) as stream,
        ):
            yield cast(io.BufferedIOBase, stream)
    except EOFError:
        raise InputError(f"{path}: is truncated") from None
    except UnicodeError:
        raise InputError(f"{path}: {NOT_UTF8}") from None
    except MemoryError:
        raise
    except Exception as error:  # each decompressor has its own exception class
        cause = getattr(error, "strerror", None) or " ".join(str(error).split())[:300]
        raise InputError(cause if cause.startswith(f"{path}: ") else f"{path}: {cause}") from error


def read_blocks(stream: io.BufferedIOBase) -> Iterator[Block]:
    """Yield at least one block of whole lines of `stream`, with Unix line ends. The last line may lack its end."""
    data = stream.read(BLOCK_BYTES)
    if data.startswith((b"PK\x03\x04", b"BCF\x02")):
        lines = _read_workbook(data, stream) if data.startswith(b"PK") else _read_bcf(data, stream)
        yield from ("".join(batch).encode() for batch in batched(lines, 20_000, strict=False))
        return
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError("is an .xls workbook; save it as .xlsx or as tab-separated text")
    if b"\0" in data[:1000]:
        raise UnicodeError
    block, is_last = bytearray(data.removeprefix(b"\xef\xbb\xbf")), len(data) < BLOCK_BYTES
    while True:
        end = len(block) if is_last else block.rfind(b"\n") + 1 or block.rfind(b"\r", 0, -1) + 1
        if not (end or is_last):
            raise InputError(f"has a line longer than the limit of {BLOCK_BYTES >> 20} MB")
        remainder = block[end:]
        del block[end:]
        yield block.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in block else block
        if is_last:
            return
        block = bytearray(BLOCK_BYTES)  # filled in place, since each copy of a large file's bytes shows in the time
        block[: len(remainder)] = remainder
        size = len(remainder) + stream.readinto(memoryview(block)[len(remainder) :])
        del block[size:]
        is_last = size < BLOCK_BYTES


def _read_workbook(head: bytes, stream: io.BufferedIOBase) -> Iterator[str]:
    """Yield the rows of the first worksheet as tab-separated lines."""
    if len(data := head + stream.read(MAX_WORKBOOK_BYTES)) > MAX_WORKBOOK_BYTES:
        raise InputError(f"is a workbook over the limit of {MAX_WORKBOOK_BYTES >> 20} MB; save it as text")
    if b"xl/workbook" not in data:
        raise InputError("is a zip archive and not an .xlsx workbook; unpack it")
    with warnings.catch_warnings(action="ignore"):  # openpyxl warns about styles and extensions that it skips
        sheet = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True).worksheets[0]
        sheet.reset_dimensions()
        rows = [["" if cell is None else " ".join(str(cell).split()) for cell in row] for row in sheet.values]
    yield from ("\t".join(row) + "\n" for row in rows or [[]])


def _read_bcf(head: bytes, stream: io.BufferedIOBase) -> Iterator[str]:
    """Yield a decompressed BCF as the lines of a VCF."""
    pysam.set_verbosity(0)
    with tempfile.NamedTemporaryFile(suffix=".bcf") as copy:
        copy.write(head)
        shutil.copyfileobj(stream, copy)
        copy.flush()
        with pysam.VariantFile(copy.name) as records:
            yield str(records.header)
            yield from map(str, records)
