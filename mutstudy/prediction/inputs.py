"""Join a user's calls, segments, sample sheet and options into one `Dataset`."""

import logging
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from mutstudy.dataset.dataset import Dataset
from mutstudy.dataset.rules import truncate_barcode
from mutstudy.dataset.taxonomy import get_taxonomy
from mutstudy.errors import InputError
from mutstudy.io.calls import read_calls
from mutstudy.io.discovery import list_paths
from mutstudy.io.panel import read_panel
from mutstudy.io.sample_sheet import read_sample_sheet
from mutstudy.io.seg import read_segments
from mutstudy.io.stream import File

type Files = File | Iterable[File]
SHEET_COLUMNS = {"patient": "", "type": "", "sex": "", "age": np.nan, "panel": "", "assay": "", "exclude": ""}
ASSAYS = {"exome": "exome", "wes": "exome", "wxs": "exome", "genome": "genome", "wgs": "genome", "panel": "panel"}
# The patient, then optionally the sample type (01 to 09 are tumours) and the vial. R writes dots for hyphens.
_BARCODE = re.compile(r"TCGA[-.](\w\w)[-.](\w{4})(?:[-.](\d\d)([A-Z])?(?:[-.].*)?)?")
logger = logging.getLogger("mutstudy")


@dataclass(frozen=True)
class Inputs:
    """A user's input. `dataset.samples` has `SHEET_COLUMNS`, and a `note` on names that matched nothing."""

    dataset: Dataset
    calls: pd.DataFrame  # with the dropped rows; the codes of `sample` are rows of `dataset.samples`
    other_files: list[File]  # the segment files and the sample sheet


def list_names(names: Iterable[str], limit: int = 5) -> str:
    """Join the first `limit` of `names` for a message."""
    names = list(names)
    return ", ".join(map(repr, names[:limit])) + f" and {len(names) - limit:,} more" * (len(names) > limit)


def check_model_path(path: Path) -> None:
    """Raise InputError unless `path` can name a model file, so that no other kind of file is overwritten."""
    if path.suffix != ".safetensors" or path.is_dir():
        raise InputError(f"{path}: a model must be a file whose name ends in .safetensors")


def match_names(names: Iterable[str], candidates: Iterable[str]) -> np.ndarray:
    """Return the index in `candidates` of each of `names`, or -1.

    An equal name matches first. TCGA barcodes also match if they agree on the patient and on the sample type, where
    both have one. The same vial is preferred, and then the lowest barcode. A patient's barcode matches no normal.
    """
    indices = {name: index for index, name in enumerate(candidates)}
    by_patient: dict[tuple[str, ...], list[re.Match[str]]] = {}
    for barcode in filter(None, map(_BARCODE.fullmatch, sorted(indices))):
        by_patient.setdefault(barcode.group(1, 2), []).append(barcode)

    def find_index(name: str) -> int:
        if name in indices or not (own := _BARCODE.fullmatch(name)):
            return indices.get(name, -1)
        others = by_patient.get(own.group(1, 2), [])
        matches = [b for b in others if b[3] == own[3] or (not (b[3] and own[3]) and (b[3] or own[3]) < "10")]
        return indices[min(matches, key=lambda b: (b[3] != own[3], b[4] != own[4]))[0]] if matches else -1

    return np.array([find_index(name) for name in names], np.int64)


def _join_segments(names: list[str], segments: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return a sample table of `names` and the unmatched names of `segments`, and the segments under those names."""
    column = segments["sample"].astype("category").cat
    matches = match_names(names, column.categories)
    unmatched = np.setdiff1d(np.arange(len(column.categories)), matches)
    if len(unmatched):
        logger.warning("Segments match no sample of the calls: %s", list_names(column.categories[unmatched]))
    notes = np.where(matches < 0, "no segments match this name", "").tolist()
    samples = pd.DataFrame({"sample": [*names, *column.categories[unmatched]], "code": np.append(matches, unmatched)})
    segments = segments.drop(columns="sample").assign(code=column.codes).merge(samples, on="code")
    return samples[["sample"]].assign(
        note=notes + ["segments only: no calls match this name"] * len(unmatched)
    ), segments


def _join_sheet(samples: pd.DataFrame, path: File, *, is_labelled: bool) -> pd.DataFrame:
    """Add the sheet's columns to `samples`. With `is_labelled`, its other labelled rows become samples with no call."""
    sheet = read_sample_sheet(Path(path), required=("type",) if is_labelled else ())
    is_shared = sheet["sample"].duplicated(keep=False)
    if len(ambiguous := sheet["sample"][is_shared & sheet["sample"].isin(samples["sample"])].unique()):
        raise InputError(f"{path}: several studies have {list_names(ambiguous)}; keep the rows of one study")
    # `read_calls` appends the file's name to a sample name that several files use.
    sheet["sample"] = sheet["sample"].mask(is_shared, sheet["sample"] + " (" + sheet.study + ")")
    rows = match_names(samples["sample"], sheet["sample"])
    if (rows < 0).all():
        found, listed = (list_names(table["sample"], 2) for table in (samples, sheet))
        raise InputError(f"{path}: no name in the sample sheet ({listed}) matches a tumour ({found})")
    unmatched = sheet[~np.isin(np.arange(len(sheet)), rows)]
    if len(unmatched):
        logger.warning("%s: sample sheet rows match no tumour: %s", path, list_names(unmatched["sample"]))
    samples["note"] += np.where(rows < 0, np.where(samples.note == "", "", "; ") + "not in the sample sheet", "")
    samples = samples.join(sheet[list(SHEET_COLUMNS)].reset_index(drop=True).reindex(rows).reset_index(drop=True))
    if is_labelled:
        absent = unmatched.loc[unmatched.type != "", ["sample", *SHEET_COLUMNS]]
        samples = pd.concat([samples, absent.assign(note="only in the sample sheet")], ignore_index=True)
    return samples.fillna(SHEET_COLUMNS)


def read_inputs(
    files: Files,
    *,
    samples: File | None = None,
    panel: File | None = None,
    segments: Files | None = None,
    sex: str | None = None,
    build: str | None = None,
    genome: File | None = None,
    tumour: str | None = None,
    is_labelled: bool = False,
) -> Inputs:
    """Read `files` with the input options of `predict`. `is_labelled` requires a `type` column in `samples`."""
    if sex is not None and sex.lower() not in ("female", "male"):
        raise InputError(f"--sex must be female or male, not {sex}")
    segment_files = list_paths(segments or ())
    calls = read_calls(files, build=build, tumour=tumour, genome=genome)
    names = calls["sample"].cat.categories.tolist()
    builds = calls.input_build.unique()  # for segments and BED files whose own positions fit both builds
    build = build or (builds[0] if len(builds) == 1 else None)
    table, segment_table = pd.DataFrame({"sample": names, "note": ""}), None
    if segment_files:
        table, segment_table = _join_segments(names, read_segments(segment_files, build=build))
    table = _join_sheet(table, samples, is_labelled=is_labelled) if samples else table.assign(**SHEET_COLUMNS)
    if sex is not None:
        if len(conflicts := table["sample"][~table.sex.isin(["", sex.lower()])]):
            raise InputError(f"--sex {sex} contradicts the sample sheet for {list_names(conflicts)}")
        table["sex"] = sex.lower()
    table["patient"] = table.patient.mask(table.patient == "", table["sample"].map(truncate_barcode))

    table["assay"] = table.assay.map(lambda name: ASSAYS.get(name.lower(), ""))  # any other assay is inferred
    # A panel file in the sheet is relative to the sheet. `panel` is the default for rows that declare no assay.
    sources = {name: Path(samples or "").parent / name for name in table.panel.unique() if name}
    table["panel"] = table.panel.map(lambda name: str(sources[name]) if name and sources[name].is_file() else name)
    table["panel"] = table.panel.mask((table.panel == "") & table.assay.isin(["", "panel"]), str(panel or ""))
    named_assays = table.panel.map(lambda name: ASSAYS.get(name.lower(), ""))
    table["assay"] = np.select([named_assays != "", table.panel != ""], [named_assays, "panel"], table.assay)
    table["panel"] = table.panel.mask(named_assays != "", "")
    panels = {name: read_panel(name, build=build) for name in table.panel.unique() if name}
    dataset = Dataset.from_calls(calls, table, segments=segment_table, panels=panels)
    return Inputs(dataset, calls, [*segment_files, *([samples] if samples else [])])


def resolve_type(label: str, classes: np.ndarray) -> str | None:
    """Return the one of `classes` that `label` names, or else its code in the taxonomy, or else None."""
    code = get_taxonomy().resolve_label(label)
    own = [name for name in classes.tolist() if name.casefold() == label.casefold()]
    own += [name for name in classes.tolist() if code and get_taxonomy().resolve_label(name) == code]
    return label if label in own else own[0] if own else code


def parse_exclusions(cell: str, classes: np.ndarray) -> np.ndarray:
    """Return a mask of the `classes` that an `exclude` cell lists as types or groups, separated by `;`, `|` or `,`."""
    taxonomy, mask = get_taxonomy(), np.zeros(len(classes), bool)
    groups = np.array([taxonomy.get_group(name).casefold() for name in classes.tolist()])
    known_groups = {*groups, *map(str.casefold, taxonomy.types.group.unique())}
    parts = [part.strip() for part in re.split("[;|,]", cell) if part.strip()]
    while parts:
        for count in range(min(len(parts), 4), 0, -1):  # a name may contain commas, so the longest match wins
            name = ", ".join(parts[:count])
            if name.casefold() in known_groups and name not in classes:
                mask |= groups == name.casefold()
                break
            if code := resolve_type(name, classes):
                mask |= classes == code
                break
        else:
            raise InputError(f"the sample sheet excludes {parts[0]!r}, which is no known type or group")
        parts = parts[count:]
    return mask
