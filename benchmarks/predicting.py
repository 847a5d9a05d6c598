"""`mutstudy predict` from a cold start, on simulated files from one exome to 100,000, and on a whole genome."""

import tempfile
import timeit
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np
import pandas as pd

from benchmarks.measure import measure_command
from mutstudy import predict
from mutstudy.dataset.simulation import draw_types, simulate_maf, write_table
from mutstudy.genome.gene_map import get_gene_map

PREDICT = "-c", "from mutstudy.cli import main; main()", "predict"

with tempfile.TemporaryDirectory() as name:
    directory = Path(name)
    one = write_table(simulate_maf(["LUAD"], seed=2)[0], directory / "one.maf")
    runs = [(measure_command(*PREDICT, one)[0], measure_command("-c", "import torch, pandas")[0]) for _ in range(7)]
    own_seconds, import_seconds = map(median, zip(*runs, strict=True))
    print(f"One exome: {own_seconds:.2f} s; importing torch and pandas alone: {import_seconds:.2f} s")

    for size, report in ((100, True), (10_000, False), (100_000, False)):
        calls = simulate_maf(draw_types(size, 2, evenness=0), seed=2)[0]
        path = write_table(calls, directory / "many.maf")
        seconds, memory = measure_command(*PREDICT, path, *["--report", directory / "report"] * report)
        print(
            f"{size:,} exomes{' with reports' * report}, {len(calls):,} calls: {seconds:.1f} s, {size / seconds:.0f} a "
            f"second, {memory:.2f} GB",
            flush=True,
        )

    maf = simulate_maf(["SKCM"] * 200, seed=2)[0].head(60_000).assign(Tumor_Sample_Barcode="one")
    path = write_table(maf, directory / "hypermutated.maf")
    plain, reported = (
        min(timeit.repeat(partial(predict, path, report=report), number=1, repeat=5))
        for report in (None, directory / "report")
    )
    print(
        f"One tumour of 60,000 calls, after imports: {plain:.2f} s, and {reported / plain:.1f} times that with a report"
    )

    (directory / "each").mkdir()
    calls = simulate_maf(draw_types(1000, 2, evenness=0), seed=2)[0]
    for sample, own in calls.groupby("Tumor_Sample_Barcode"):
        write_table(own, directory / "each" / f"{sample}.maf")
    separate, joined = (
        min(measure_command(*PREDICT, path)[0] for _ in range(3))
        for path in (directory / "each", write_table(calls, directory / "joined.maf"))
    )
    print(f"1,000 exomes, a file each: {separate:.1f} s, {separate / joined:.2f} times the same calls in one file")

    rng = np.random.default_rng(2)
    chrom = np.sort(rng.integers(1, 23, 1_000_000))
    records = pd.DataFrame({"#CHROM": chrom, "POS": rng.integers(1, get_gene_map().lengths37[chrom]), "ID": "."})
    records = records.assign(REF="C", ALT="T", QUAL=".", FILTER="PASS", INFO="DP=60", FORMAT="GT:AD", TUMOR="0/1:40,20")
    print(
        "A VCF of a million calls: {:.1f} s, {:.2f} GB".format(
            *measure_command(*PREDICT, write_table(records, directory / "genome.vcf"))
        )
    )
