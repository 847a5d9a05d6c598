"""Cache entries: ZIP archives of JSON, Arrow tables and arrays. Reading one runs no code from it."""

import io
import json
import zipfile
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from scipy import sparse

from mutstudy.dataset.assembly import Assembly, Audit
from mutstudy.dataset.dataset import Dataset
from mutstudy.errors import InputError
from mutstudy.files import write_atomically

_CLASSES = {cls.__name__: cls for cls in (Assembly, Audit, Dataset)}


def load_entry[T](load: Callable[[Path], T], path: Path) -> T | None:
    """Return `load(path)`, or None if the archive `path` is missing or damaged."""
    try:
        with zipfile.ZipFile(path) as archive:
            return None if archive.testzip() else load(path)
    except InputError, MemoryError:
        raise
    except Exception:  # damage can surface as almost any exception of the ZIP, NumPy or Arrow parsers
        return None


def save_assembly(assembly: Assembly, path: Path) -> None:
    """Write `assembly` to `path`, completely or not at all."""
    with write_atomically(path) as temporary_path, zipfile.ZipFile(temporary_path, "w") as archive:

        def encode(value: Any) -> list[Any]:
            if is_dataclass(value):
                return [type(value).__name__, {f.name: encode(getattr(value, f.name)) for f in fields(value)}]
            if isinstance(value, dict):
                return ["dict", {key: encode(part) for key, part in value.items()}]
            if isinstance(value, pd.Series):
                return ["Series", encode(value.to_frame())]
            if not isinstance(value, pd.DataFrame | sparse.csr_array):
                return ["json", value]
            buffer, member = io.BytesIO(), str(len(archive.filelist))
            value.to_feather(buffer) if isinstance(value, pd.DataFrame) else sparse.save_npz(buffer, value, False)
            archive.writestr(member, buffer.getvalue())
            return [type(value).__name__, member]

        archive.writestr("index.json", json.dumps(encode(assembly)))


def load_assembly(path: Path) -> Assembly:
    """Read the file that `save_assembly` wrote."""
    with zipfile.ZipFile(path) as archive:

        def decode(kind: str, content: Any) -> Any:
            if kind in ("DataFrame", "csr_array"):
                return (pd.read_feather if kind == "DataFrame" else sparse.load_npz)(io.BytesIO(archive.read(content)))
            if kind == "Series":
                return decode(*content).iloc[:, 0]
            if kind == "json":
                return content
            parts = {key: decode(*part) for key, part in content.items()}
            return parts if kind == "dict" else _CLASSES[kind](**parts)

        return decode(*json.loads(archive.read("index.json")))
