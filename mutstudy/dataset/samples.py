"""The sample table of one entry of a study file, from its labels, its sample sheet or its cBioPortal directory."""

from pathlib import Path

import numpy as np
import pandas as pd

from mutstudy.dataset.cbioportal import ASSAY_ALIASES, read_clinical_tables
from mutstudy.dataset.dataset import SAMPLE_COLUMNS
from mutstudy.dataset.rules import truncate_barcode
from mutstudy.dataset.study_file import Labels, Source
from mutstudy.errors import InputError
from mutstudy.io.sample_sheet import SPELLINGS, read_sample_sheet
from mutstudy.io.table import read_columns

COLUMNS = SAMPLE_COLUMNS | {"icgc_project": ""}
_DTYPES = {name: type(value) for name, value in COLUMNS.items()}
MISSING_LABELS = ["", "NA", "N/A", "NULL", "#N/A"]
RESERVED_LABELS = {"sample", "label", "split"}  # the other columns of a predictions table


def _read_labels(labels: Labels) -> pd.DataFrame:
    spellings = {"sample": [labels.sample], "type": [labels.type], "patient": SPELLINGS["patient"]}
    table = read_columns(labels.file, spellings, ["sample", "type"]).to_pandas()
    table = table[(table["sample"] != "") & ~table["type"].str.upper().isin(MISSING_LABELS)]
    table = table.assign(sample=table["sample"].map(truncate_barcode)).drop_duplicates(["sample", "type"])
    if (is_repeat := table["sample"].duplicated()).any():
        raise InputError(f"{labels.file}: gives {table['sample'][is_repeat].iloc[0]} two different types")
    return table.replace({"patient": MISSING_LABELS}, "").sort_values("sample")


def _truncate_barcodes(table: pd.DataFrame) -> pd.DataFrame:
    """Keep the lowest barcode of each TCGA patient, and name it by the patient."""
    table = table.reindex(columns=list(COLUMNS)).astype(_DTYPES).replace("", np.nan).reset_index(drop=True)
    table = table.assign(role=table.role.str.lower(), assay=table.assay.str.lower().replace(ASSAY_ALIASES))
    names = table["sample"].map(truncate_barcode)
    is_lowest = table["sample"] == table["sample"].groupby([table.study, names], dropna=False).transform("min")
    return table.assign(sample=names)[is_lowest]


def build_sample_table(name: str, source: Source, shared_sheet: pd.DataFrame, portal: Path | None) -> pd.DataFrame:
    """List the samples of the entry `name`.

    The first present of its labels, its sample sheet, its rows of `shared_sheet` and its cBioPortal directory
    `portal` defines the samples. The later ones fill empty cells.
    """
    tables = [
        _read_labels(source.labels) if source.labels else None,
        read_sample_sheet(source.samples) if source.samples else None,
        shared_sheet if len(shared_sheet) else None,
        read_clinical_tables(portal) if portal else None,
    ]
    if not (present := [_truncate_barcodes(table) for table in tables if table is not None]):
        raise InputError(f"studies.{name}: needs labels, samples, or rows with study {name} in the shared samples")
    samples = present[0]
    for table in present[1:]:
        if (is_repeat := table["sample"].duplicated()).any():
            raise InputError(f"studies.{name}.samples: lists {table['sample'][is_repeat].iloc[0]} twice")
        cells = samples[["sample"]].join(table.set_index("sample"), on="sample")
        samples = samples.where(samples.notna(), cells)
    is_unstated = samples.assay.isna() & samples.panel.isna()
    samples.loc[is_unstated, "assay"] = source.assay or np.nan
    samples.loc[samples.panel.isna() & ~samples.assay.isin(["exome", "genome"]), "panel"] = source.panel
    defaults = COLUMNS | {"study": name, "role": source.role}
    samples = samples.fillna(defaults)
    samples.loc[samples.panel.str.lower() == "exome", ["assay", "panel"]] = "exome", ""
    samples.loc[(samples.panel != "") & (samples.assay == ""), "assay"] = "panel"
    for column, values in {"role": ("train", "tuning", "test"), "assay": ("exome", "genome", "panel")}.items():
        if unknown := set(samples[column]) - {"", *values}:
            raise InputError(f"{name}: a sample's {column} must be one of {', '.join(values)}, not {min(unknown)!r}")
    samples["type"] = samples["type"].mask(samples["type"].str.upper().isin(MISSING_LABELS), "").str.normalize("NFC")
    is_barcode = samples["sample"].str.fullmatch(r"TCGA-\w\w-\w{4}")
    is_patient = is_barcode | ((samples.patient == "") & bool(source.labels))  # `labels` names patients
    samples["patient"] = samples.patient.mask(is_patient, samples["sample"]).map(truncate_barcode)
    return samples.reset_index(drop=True)


def check_labels(labels: pd.Series) -> None:
    """Raise InputError if two `labels` differ only in case, or one is reserved."""
    distinct = labels.drop_duplicates()
    for _, spellings in distinct.groupby(distinct.str.upper()):
        if len(spellings) > 1:
            raise InputError(f"the study spells one type as {' and '.join(spellings)}")
    if reserved := RESERVED_LABELS.intersection(distinct):
        raise InputError(f"rename the type {min(reserved)!r}: sample, label and split are columns of the predictions")


def match_samples(names: pd.Index, samples: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Find the sample `names` of a file in `samples`.

    Returns
    -------
    Each name's row number or -1, and the mask of the names that are a TCGA patient's later barcodes.
    """
    written = pd.Series(names, dtype="str")
    truncated = written.map(truncate_barcode).astype("str")
    # `read_calls` appends the file's stem to a name that several files use. A stem equal to the study identifies it.
    qualified = samples["sample"] + " (" + samples.study + ")"
    keys = pd.Index(qualified.where(qualified.isin(truncated), samples["sample"]))
    if keys.has_duplicates:
        raise InputError(f"the sample table lists {keys[keys.duplicated()][0]} twice; give each study its own entry")
    rows = keys.get_indexer(truncated)
    unlisted, absent = truncated[rows < 0], keys.difference(pd.Index(truncated))
    loose_keys = {key.casefold().lstrip("0"): key for key in absent}  # spreadsheets strip leading zeros
    for name in unlisted:
        if key := loose_keys.get(name.casefold().lstrip("0")):
            raise InputError(f"the sample table spells the sample {name} as {key}; use the same name in both")
    if ambiguous := set(unlisted.str.replace(r" \(.*\)$", "", regex=True)).intersection(absent):
        raise InputError(
            f"several files have a sample named {min(ambiguous)}; give each file its own entry in studies, "
            "or set join: true if they are one tumour"
        )
    return rows, (written != written.groupby(truncated).transform("min")).to_numpy()
