"""Time loading, tokens and an epoch on simulated studies of the TCGA cohort's size and of ten times that.

With MUTSTUDY_DATA set, also time loading the composite study, from its files and from the cache.
"""

import os
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.measure import measure_command
from mutstudy import Study
from mutstudy.dataset.simulation import draw_types, simulate_maf, write_table
lazy from mutstudy.features.tokens import Tokenizer
lazy from mutstudy.models.transformer import Transformer

STUDY_FILE = "studies: {simulated: {files: calls.maf, samples: labels.tsv}}\nsimulated: true\n"
LOAD_PROGRAM = "import sys, mutstudy; mutstudy.Study(sys.argv[1], cache=sys.argv[2]).dataset"


def time_training(directory):
    cohort = Study(directory / "study.yaml", cache=directory).cohort
    tokenizer, transformer = Tokenizer(), Transformer(epochs=1)
    start = time.perf_counter()
    tokenizer.fit_transform(cohort)
    tokenized = time.perf_counter()
    transformer.fit(cohort, cohort.samples["type"])
    print(
        f"  tokens {tokenized - start:.1f} s, tokens and an epoch {time.perf_counter() - tokenized:.1f} s", flush=True
    )


def time_loading(title, study, cache):
    for source in ("files", "cache"):
        seconds, gigabytes = measure_command("-c", LOAD_PROGRAM, study, cache)
        print(f"{title}, from {source}: {seconds:.1f} s, {gigabytes:.2f} GB", flush=True)


if __name__ == "__main__":
    for patient_count in (9_726, 97_260):
        with tempfile.TemporaryDirectory() as name:
            calls, labels = simulate_maf(draw_types(patient_count, 3, evenness=0), seed=3)
            title = f"{patient_count:,} simulated patients, {len(calls):,} calls"
            write_table(calls, Path(name, "calls.maf"))
            write_table(labels, Path(name, "labels.tsv"))
            del calls
            Path(name, "study.yaml").write_text(STUDY_FILE)
            time_loading(title, Path(name, "study.yaml"), name)
            if "--load-only" not in sys.argv:
                time_training(Path(name))
    if "MUTSTUDY_DATA" in os.environ:
        with tempfile.TemporaryDirectory() as name:
            time_loading("composite", "composite", name)
