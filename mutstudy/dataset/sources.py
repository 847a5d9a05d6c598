"""Check a data directory against the files of the published composite study."""

from pathlib import Path

import pandas as pd

from mutstudy.errors import InputError
from mutstudy.files import DATA
from mutstudy.io.table import open_input

MANIFEST_PATH = DATA / "composite_files.csv"  # `scripts/build_manifest.py` writes it


def describe_table(path: Path) -> tuple[int, list[str]]:
    """Return the number of data rows and the column names of a tab-separated file."""
    with open_input(path) as stream:
        lines = (line for line in stream if line.strip() and not line.startswith(b"#"))
        columns = next(lines, b"").decode("utf-8-sig", "replace").rstrip("\r\n").split("\t")
        return sum(1 for _ in lines), columns


def check_data_directory(directory: str | Path) -> list[str]:
    """Compare a data directory with the published files, columns and row counts.

    Parameters
    ----------
    directory
        The directory that MUTSTUDY_DATA would name.

    Returns
    -------
    A line for each file that is missing, unreadable or different. The list is empty if all agree.

    Examples
    --------
    >>> check_data_directory("/data/composite")
    ['tcga/sex.tsv: is missing']
    """
    if not Path(directory).is_dir():
        raise InputError(f"{directory}: is not a directory")
    problems = []
    for name, expected_count, expected_columns in pd.read_csv(MANIFEST_PATH, keep_default_na=False).to_numpy():
        if not (path := Path(directory, name)).is_file():
            problems.append(f"{name}: is missing")
        elif path.suffix != ".npz":
            try:
                row_count, columns = describe_table(path)
            except InputError as error:
                problems.append(str(error).replace(str(path), name))
                continue
            if missing := [column for column in expected_columns.split() if column not in columns]:
                problems.append(f"{name}: lacks the columns {', '.join(missing)}")
            if row_count != expected_count:
                problems.append(f"{name}: has {row_count:,} rows; the published file has {expected_count:,}")
    return problems
