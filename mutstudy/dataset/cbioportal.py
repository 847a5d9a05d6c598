"""A study directory as cBioPortal's datahub distributes it."""

import re
from pathlib import Path

import pandas as pd

from mutstudy.dataset.study_file import Source
from mutstudy.dataset.taxonomy import get_taxonomy
from mutstudy.errors import InputError
from mutstudy.genome.panel import get_shipped_panels
from mutstudy.io.sample_sheet import MAX_AGE
from mutstudy.io.table import open_input, read_columns

_CLINICAL_SPELLINGS = {
    "sample": ["SAMPLE_ID"],
    "patient": ["PATIENT_ID"],
    "code": ["ONCOTREE_CODE"],
    "diagnosis": ["CANCER_TYPE_DETAILED"],
    "panel": ["mutations", "GENE_PANEL"],
    "sex": ["SEX", "GENDER"],
    "age": ["AGE", "AGE_AT_DIAGNOSIS", "AGE_AT_SEQ_REPORT", "AGE_AT_SEQUENCING"],
}
ASSAY_ALIASES = {"wxs": "exome", "wes": "exome", "wxs/wgs": "exome", "wgs": "genome"}


def find_portal_directory(source: Source) -> Path | None:
    """Return the entry's directory of `files` if it is a cBioPortal study."""
    is_portal = len(source.files) == 1 and any(
        (source.files[0] / name).is_file() for name in ("meta_study.txt", "data_clinical_sample.txt")
    )
    return source.files[0] if is_portal else None


def _read_metadata(path: Path) -> dict[str, str]:
    with open_input(path) as stream:
        return dict(re.findall(r"^(\w+):[ \t]*(.*?)\s*$", stream.read().decode("utf-8-sig", "replace"), re.M))


def find_data_files(directory: Path, datatype: str) -> list[Path]:
    """Return the files that the meta files of `directory` declare as `datatype`, or else those with the usual name."""
    usual_names = {
        "MAF": "data_mutations*.txt",
        "SEG": "*.seg",
        "SAMPLE_ATTRIBUTES": "data_clinical_sample.txt",
        "PATIENT_ATTRIBUTES": "data_clinical_patient.txt",
        "GENE_PANEL_MATRIX": "data_gene*matrix.txt",
    }
    declared = [
        directory / Path(metadata["data_filename"]).name
        for metadata in map(_read_metadata, sorted(directory.glob("meta_*.txt")))
        if metadata.get("datatype") == datatype
        and metadata.get("genetic_alteration_type") != "MUTATION_UNCALLED"
        and "data_filename" in metadata
    ]
    return declared or sorted(directory.glob(usual_names[datatype]))[:1]


def _read_tables(directory: Path, datatype: str, key: str) -> list[pd.DataFrame]:
    tables = [read_columns(path, _CLINICAL_SPELLINGS, [key]) for path in find_data_files(directory, datatype)]
    return [table.to_pandas().drop_duplicates(key).set_index(key) for table in tables]


def read_clinical_tables(directory: Path) -> pd.DataFrame:
    """Return the sample table of the sequenced samples of a cBioPortal study, with the taxonomy's types."""
    if not (tables := _read_tables(directory, "SAMPLE_ATTRIBUTES", "sample")):
        raise InputError(f"{directory}: has no data_clinical_sample.txt")
    samples = tables[0].reindex(columns=list(_CLINICAL_SPELLINGS)[1:], fill_value="")
    for table in _read_tables(directory, "PATIENT_ATTRIBUTES", "patient"):
        samples.update(samples[["patient"]].join(table, on="patient").replace("", None))
    for table in [*tables[1:], *_read_tables(directory, "GENE_PANEL_MATRIX", "sample")]:
        samples.update(table.replace("", None))
    if (case_list := directory / "case_lists" / "cases_sequenced.txt").is_file():
        samples = samples[samples.index.isin(_read_metadata(case_list).get("case_list_ids", "").split())]

    taxonomy, study_file = get_taxonomy(), directory / "meta_study.txt"
    labels = samples.code.mask(samples.code.isin(["", "NA"]), samples.diagnosis)
    if study_file.is_file() and labels.isin(["", "NA"]).all():
        labels[:] = _read_metadata(study_file).get("type_of_cancer", "").upper()
    # OncoTree's TGCT is the taxonomy's TSGCT.
    codes = {label: taxonomy.resolve_label("TSGCT" if label == "TGCT" else label) or "" for label in set(labels)}
    panel_files = {_read_metadata(path).get("stable_id"): path for path in directory.glob("data_gene_panel*.txt")}
    panels = {name: str(path) for name, path in panel_files.items()} | {name: name for name in get_shipped_panels()}
    return samples.assign(
        type=labels.map({label: code if taxonomy.is_specific(code) else "" for label, code in codes.items()}),
        assay=samples.panel.map(lambda name: ASSAY_ALIASES.get(name.lower(), "" if name in ("", "NA") else "panel")),
        panel=samples.panel.map(lambda name: panels.get(name, "")),
        sex=samples.sex.str[:1].str.upper().map({"F": "female", "M": "male"}),
        age=pd.to_numeric(samples.age.str.lstrip("<>= "), errors="coerce").where(lambda age: age.between(0, MAX_AGE)),
    ).reset_index()
