"""Write the files of a simulated multi-study dataset, as `demo` uses."""

import json
import zlib
from pathlib import Path

import numpy as np
import pandas as pd

from mutstudy.dataset import simulation
from mutstudy.dataset.simulation import RARE_TYPES, write_table
from mutstudy.dataset.study_file import CallSet, Source, StudyFile
from mutstudy.dataset.taxonomy import get_taxonomy
from mutstudy.files import write_atomically
from mutstudy.genome.gene_map import get_gene_map, pack_loci, parse_chromosome
from mutstudy.genome.panel import get_shipped_panels

VERSION = 2  # increment it when the same seed gives other files
COHORT = "simulated cohort"
_COMMON_TYPES = ["BRCA", "COAD", "LUAD", "PAAD", "PRAD", "SKCM", "BLCA", "GBM", "KIRC", "OV"]
_CLINIC_TYPES = _COMMON_TYPES * 4 + ["GIST", "SCLC"] * 3 + list(RARE_TYPES)[2:]
_NO_READS = ["CONTEXT", "t_ref_count", "t_alt_count"]
# name: (types, the roles that its samples take in turn, panel, omitted MAF columns, whether it has segments and age)
STUDIES = {
    "simulated clinic": (_CLINIC_TYPES * 7, ["train"] * 5 + ["tuning", "test", "test"], "IMPACT468", ["CONTEXT"], True),
    "simulated kidney": (["KIRC"] * 36, ["train", "tuning", "test"], "", _NO_READS, False),
    "simulated melanoma": (["SKCM"] * 24, ["train", "tuning", "test"], "", ["CONTEXT"], True),
    "simulated leukaemia": (["LAML", "LAML", "CLLSLL"] * 12, ["tuning", "test"], "", _NO_READS, False),
    "simulated pancreas": (["PAAD", "PAAD", "PANET"] * 12, ["tuning", "test"], "", ["CONTEXT"], True),
    "simulated colon": (["COAD"] * 16, ["train"], "", [*_NO_READS, "Variant_Classification"], False),
    "simulated ICGC breast": (["BRCA"] * 30, ["test"], "", _NO_READS, False),
    "simulated ICGC prostate": (["PRAD"] * 30, ["test"], "", [*_NO_READS, "Variant_Classification"], False),
    "simulated second panel": (_COMMON_TYPES * 4, ["test"], "FoundationOne", _NO_READS, False),
}


def _add_patient_data(labels: pd.DataFrame, rng: np.random.Generator, *, has_age: bool) -> pd.DataFrame:
    sexes = labels["type"].map(get_taxonomy().get_sex).mask(labels["type"] == "BRCA", "female")
    mean_ages = labels["type"].map(lambda code: 45 + zlib.crc32(code.encode()) % 25)
    return labels.assign(
        sex=sexes.mask(sexes == "", rng.choice(["female", "male"], len(labels))),
        age=rng.normal(mean_ages, 9).clip(18, 90).round() if has_age else np.nan,
    )


def _write_files(patient_count: int, seed: int, directory: Path) -> None:
    rng = np.random.default_rng(seed)
    calls, labels = simulation.simulate_maf(simulation.draw_types(patient_count, seed), seed=seed)
    is_recalled = calls.Tumor_Sample_Barcode.isin(labels["sample"][::2]) & (rng.random(len(calls)) < 0.8)
    write_table(calls, directory / "first.maf")
    write_table(calls[is_recalled], directory / "second.maf")
    write_table(simulation.simulate_segments(labels, seed=seed), directory / f"{COHORT}.seg")
    sheets = [_add_patient_data(labels, rng, has_age=True).assign(study=COHORT, role="train", assay="exome")]
    for index, (name, (types, roles, panel, omitted_columns, is_complete)) in enumerate(STUDIES.items(), 1):
        study_seed = seed + index
        calls, labels = simulation.simulate_maf(types, seed=study_seed, prefix=name.upper().replace(" ", "-"))
        if panel:
            loci = pack_loci(calls.Chromosome.map(parse_chromosome), calls.Start_Position)
            calls = calls[get_shipped_panels()[panel].contains(get_gene_map().get_exome_offset(loci))]
            calls = pd.concat([calls, simulation.simulate_promoter_calls(labels, seed=study_seed)])
        write_table(calls.drop(columns=omitted_columns), directory / f"{name}.maf")
        if is_complete:
            write_table(simulation.simulate_segments(labels[::2], seed=study_seed), directory / f"{name}.seg")
        sheet = _add_patient_data(labels, rng, has_age=is_complete)
        sheet["role"] = np.array(roles)[sheet.groupby("type").cumcount() % len(roles)]
        icgc_project = "simulated" if "ICGC" in name else ""
        sheets.append(
            sheet.assign(study=name, assay="panel" if panel else "exome", panel=panel, icgc_project=icgc_project)
        )
    write_table(pd.concat(sheets), directory / "samples.tsv")


def simulate_study(file: StudyFile, cache_directory: Path) -> StudyFile:
    """Write the files that `file.simulate` asks for, unless they are intact, and return `file` with them."""
    assert file.simulate is not None
    directory = cache_directory.absolute() / f"v{VERSION}-{file.simulate}-patients-seed-{file.seed}"

    def list_checksums() -> bytes:
        paths = sorted(path for path in directory.glob("[!.]*") if path != manifest)
        return json.dumps({path.name: zlib.crc32(path.read_bytes()) for path in paths}).encode()

    manifest = directory / "checksums.json"
    if not manifest.exists() or manifest.read_bytes() != list_checksums():
        _write_files(file.simulate, file.seed, directory)
        with write_atomically(manifest) as temporary_path:
            temporary_path.write_bytes(list_checksums())
    call_sets = {name: CallSet(files=[directory / f"{name}.maf"]) for name in ("first", "second")}
    studies = {COHORT: Source(call_sets=call_sets, segments=[directory / f"{COHORT}.seg"])}
    for name in STUDIES:
        studies[name] = Source(files=[directory / f"{name}.maf"], segments=list(directory.glob(f"{name}.seg")))
    return file.model_copy(update={"studies": studies, "samples": directory / "samples.tsv", "cohort": [COHORT]})
