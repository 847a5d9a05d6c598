"""Read a simulated MAF of 140 columns, against `pandas.read_csv`: `python -m benchmarks.reading [ROW_COUNT]`."""

import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from benchmarks.measure import measure_command
from mutstudy.dataset.simulation import draw_types, simulate_maf

COLUMN_COUNT, CHUNK_ROWS = 140, 200_000


def write_wide_maf(path, row_count):
    """Write `row_count` rows of 1,600 bytes, as in GDC's files: empty cells, numbers, names and a long annotation."""
    calls = simulate_maf(draw_types(row_count // 120, 1, evenness=0), seed=1)[0].head(row_count)
    assert len(calls) == row_count
    rng = np.random.default_rng(1)
    pools = [[""], [""], [str(i) for i in range(500)], [f"ENST{i:011}" for i in range(20_000)]]
    pools = [[f"GENE{i},missense_variant,p.P{i}A,MODERATE;" * 19 for i in range(20_000)], *pools * COLUMN_COUNT]
    pools = [pa.array(pool) for pool in pools[: COLUMN_COUNT - calls.shape[1]]]
    with path.open("wb") as stream:
        for start in range(0, row_count, CHUNK_ROWS):
            table = pa.Table.from_pandas(calls[start : start + CHUNK_ROWS], preserve_index=False)
            genes = rng.integers(20_000, size=len(table))
            for index, pool in enumerate(pools):
                table = table.append_column(f"Other_{index}", pool.take(genes % len(pool)))
            options = pa.csv.WriteOptions(
                include_header=start == 0, delimiter="\t", quoting_style="none", quoting_header="none"
            )
            pa.csv.write_csv(table, stream, options)
    os.sync()  # otherwise the write-back competes with the first reader


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "large.maf"
        write_wide_maf(path, int(sys.argv[1]) if sys.argv[1:] else 3_600_000)
        print(f"{path.stat().st_size / 1e9:.1f} GB")
        programs = {
            "pandas.read_csv": f"import pandas; pandas.read_csv({str(path)!r}, sep='\\t')",
            "parse_files, the reader alone": f"from mutstudy.io.calls import *; parse_files([{str(path)!r}])",
            "read_calls, which also normalizes": f"import mutstudy; mutstudy.read_calls({str(path)!r})",
        }
        # pandas is slower in its first run, while the system allocates its memory. The minimum leaves that out.
        runs = {name: [measure_command("-c", program) for _ in range(3)] for name, program in programs.items()}
    for name, results in runs.items():
        (seconds, gigabytes), baseline = min(results), min(runs["pandas.read_csv"])[0]
        print(f"{name}: {seconds:.1f} s (first run {results[0][0]:.1f}), {gigabytes:.2f} GB, {baseline / seconds:.1f}x")
