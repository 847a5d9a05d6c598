"""The package's data paths, and safe writing of files and output directories."""

import os
import re
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from mutstudy.errors import InputError

PACKAGE = Path(__file__).parent
DATA = PACKAGE / "data"
# A wheel carries the notebooks inside the package; a checkout has them beside it.
NOTEBOOKS = PACKAGE / "notebooks" if (PACKAGE / "notebooks").is_dir() else PACKAGE.parent / "notebooks"

MARKER_NAME = ".mutstudy"
# Per kind of output directory: the relative paths that mutstudy writes, and a string in the index.html of release
# 0.1.0, which wrote no marker file.
OUTPUT_KINDS = {
    "report": (r"index\.html|\d{4,}-[\w-]*\.html", "<title>Predicted tumour types · mutstudy</title>"),
    "run": (
        r"(index|\d\d_\w+)\.html|README\.md|(figures|tables|notebooks)/\d\d_[^/]+|predictions/[^/]+\.csv\.gz",
        "<title>Reports · mutstudy",
    ),
}
# The marker, temporary paths left by a killed process, and the indexes of file managers.
_DISPOSABLE = re.compile(r"\.mutstudy[^/]*(/.*)?|(.*/)?(\.[0-9a-f]{32}\..*|\.DS_Store|Thumbs\.db)")


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path that becomes `path` only once it is completely written."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = path.with_name(f".{uuid.uuid4().hex}.{path.name}")
    try:
        yield temporary_path
        with temporary_path.open("rb+") as written:
            os.fsync(written.fileno())
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)


def check_directory(path: Path, kind: str) -> None:
    """Raise InputError unless `path` is new, empty, or holds only mutstudy's output of `kind` (see `OUTPUT_KINDS`)."""
    if path.exists() and not path.is_dir():
        raise InputError(f"{path}: is a file; name a new or empty directory")
    pattern, signature = OUTPUT_KINDS[kind]
    marker, index = path / MARKER_NAME, path / "index.html"
    if marker.is_file():
        is_output = marker.read_bytes() == kind.encode()
    else:
        is_output = index.is_file() and signature.encode() in index.read_bytes()
    for file in path.rglob("*"):
        name = file.relative_to(path).as_posix()
        if (file.is_dir() and not file.is_symlink()) or _DISPOSABLE.fullmatch(name):
            continue
        if not (is_output and re.fullmatch(pattern, name)):
            raise InputError(
                f"{path}: holds {name}, which is no part of a mutstudy {kind}; name a new or empty directory"
            )


def claim_directory(path: Path, kind: str) -> None:
    """Check `path` with `check_directory`, create it, and mark it as mutstudy's output of `kind`."""
    check_directory(path, kind)
    path.mkdir(parents=True, exist_ok=True)
    (path / MARKER_NAME).write_text(kind)


@contextmanager
def replace_directory(path: Path, kind: str) -> Iterator[Path]:
    """Yield a temporary directory whose content replaces all of `path`'s, if the block raises no exception.

    `path` must pass `check_directory`. It keeps its inode and permissions, so it may be a link or a mount point.
    """
    check_directory(path, kind)
    is_new = not path.exists()
    path.mkdir(parents=True, exist_ok=True)
    try:
        with tempfile.TemporaryDirectory(prefix=f"{MARKER_NAME}-", dir=path) as name:
            temporary_directory = Path(name).absolute()
            yield temporary_directory
            claim_directory(path, kind)  # the user may have added a file meanwhile
            for entry in path.iterdir():
                if entry.name not in (MARKER_NAME, temporary_directory.name):
                    shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
            for entry in temporary_directory.iterdir():
                entry.replace(path / entry.name)
    finally:
        if is_new and not any(path.iterdir()):
            path.rmdir()


def escape_formula(cell: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    is_formula = isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r"))
    return f"'{cell}" if is_formula and cell != "-" else cell
