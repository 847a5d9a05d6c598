"""Rewrite the list of files that `mutstudy check-data` expects: `python scripts/build_manifest.py $MUTSTUDY_DATA`."""

import sys
from pathlib import Path

import pandas as pd
from scipy.sparse import load_npz

from mutstudy.dataset.sources import MANIFEST_PATH, describe_table

PATTERNS = [
    "samples.tsv.gz",
    "tcga/**/*.*",
    "studies/*",
    "external/*.gz",
    "external/*.tsv",
    "copy_number/*",
    "deepgene/*",
]

if __name__ == "__main__":
    directory, rows = Path(sys.argv[1]), []
    for path in (path for pattern in PATTERNS for path in sorted(directory.glob(pattern))):
        row_count, columns = (load_npz(path).shape[0], []) if path.suffix == ".npz" else describe_table(path)
        # The columns of a spectrum matrix are its samples.
        rows.append(
            [path.relative_to(directory).as_posix(), row_count, "" if "SBS" in path.name else " ".join(columns)]
        )
    pd.DataFrame(rows, columns=["file", "row_count", "columns"]).to_csv(MANIFEST_PATH, index=False)
