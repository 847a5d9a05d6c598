"""Predict the types of the tumours in a user's files."""

import csv
import io
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from mutstudy.dataset.taxonomy import get_taxonomy
from mutstudy.errors import InputError
from mutstudy.files import replace_directory
from mutstudy.genome.normalization import COMMON_GERMLINE, DROPPED
from mutstudy.models.serialization import SHIPPED_MODEL, load_model
from mutstudy.models.trained_model import Prediction, TrainedModel
from mutstudy.prediction.inputs import File, Files, Inputs, list_names, parse_exclusions, read_inputs
from mutstudy.prediction.plausibility import find_problems
from mutstudy.prediction.processes import get_megabases
lazy from mutstudy.prediction.report import write_report


@dataclass(frozen=True)
class Result:
    """A model's answers for some inputs. The arrays have a row per sample."""

    model: TrainedModel
    inputs: Inputs
    table: pd.DataFrame  # as `predict` returns it
    prediction: Prediction
    allowed: np.ndarray  # the mask of the types that sex and exclusions permit
    megabases: np.ndarray
    warnings: list[list[str]]  # the parts of `note` other than the dropped calls


def _join_codes(codes: np.ndarray) -> str:
    """Join `codes` as a CSV record, so that a name with a comma is quoted."""
    csv.writer(buffer := io.StringIO(), lineterminator="").writerow(codes.tolist())
    return buffer.getvalue()


def _list_warnings(model: TrainedModel, inputs: Inputs, prediction: Prediction) -> list[list[str]]:
    """List, per sample, why it has no answer, the names that did not match, and the inputs that had no effect."""
    samples = inputs.dataset.samples
    blocks = model.encoder.block_names[model.encoder.inverse_scale_ > 0]  # 0 for an input that training never had
    uses_sex = "sex" in blocks or any(map(get_taxonomy().get_sex, model.classes.tolist()))
    masks = {
        "this model does not use segments": (inputs.dataset.segment_counts > 0) & ("copy number" not in blocks),
        "this model does not use sex": (samples.sex != "") & (not uses_sex),
        "this model does not use age": samples.age.notna() & ("age" not in blocks),
        "this model is not calibrated for this kind of input": ~prediction.is_calibrated
        & (prediction.confidence != ""),
    }
    columns = [prediction.abstention_reasons, samples.note, *(np.where(mask, text, "") for text, mask in masks.items())]
    return [list(filter(None, row)) for row in zip(*(column.tolist() for column in columns), strict=True)]


def apply_model(model: TrainedModel, inputs: Inputs) -> Result:
    """Predict the samples of `inputs`, with their exclusions, plausibility checks and notes."""
    dataset, calls, classes = inputs.dataset, inputs.calls, model.classes
    cell_index, cells = pd.factorize(dataset.samples.exclude)
    allowed = ~np.array([parse_exclusions(cell, classes) for cell in cells]).reshape(-1, len(classes))[cell_index]
    allowed &= model.get_allowed_types(dataset.samples.sex)
    if not allowed.any(1).all():
        names = list_names(dataset.samples["sample"][~allowed.any(1)])
        raise InputError(f"--sex and the sample sheet rule out every type that the model knows for {names}")
    prediction = model.predict(dataset, allowed=allowed)
    probabilities, is_answered = prediction.probabilities, prediction.confidence != ""

    reasons = DROPPED.categories.tolist()
    cells = calls["sample"].cat.codes.to_numpy(np.int64) * len(reasons) + calls.dropped.cat.codes.to_numpy()
    dropped = np.bincount(cells, minlength=len(dataset) * len(reasons)).reshape(-1, len(reasons))
    reasons[0], dropped[:, 0] = "outside the declared panel", prediction.off_panel_counts  # replaces the kept calls
    megabases = get_megabases(np.strings.find(prediction.input_kind.astype(str), "panel") >= 0, prediction.panels)
    problems = find_problems(dataset, megabases, dropped[:, COMMON_GERMLINE], dropped[:, 0], model.metadata)
    confidence = np.where(is_answered & np.isin(np.arange(len(dataset)), list(problems)), "low", prediction.confidence)
    warnings = [own + problems.get(i, []) for i, own in enumerate(_list_warnings(model, inputs, prediction))]
    notes = [
        "; ".join(own + [f"{count} dropped: {reason}" for count, reason in zip(counts, reasons, strict=True) if count])
        for own, counts in zip(warnings, dropped.tolist(), strict=True)
    ]

    order = np.argsort(-probabilities, axis=1, kind="stable")
    is_candidate = np.take_along_axis(prediction.candidates, order, 1)
    groups = pd.get_dummies([get_taxonomy().get_group(code) for code in classes.tolist()])
    group_probabilities = probabilities @ groups.to_numpy(float)
    columns = {
        "sample": dataset.samples["sample"],
        "prediction": np.where(is_answered, classes[order[:, 0]], ""),
        "probability": probabilities.max(1),
        "candidates": [_join_codes(classes[own[mask]]) for own, mask in zip(order, is_candidate, strict=True)],
        "mutations": dataset.variant_counts - prediction.off_panel_counts,
        "note": notes,
        "confidence": confidence,
        "group": np.where(is_answered, groups.columns.to_numpy()[group_probabilities.argmax(1)], ""),
        "group_probability": group_probabilities.max(1).clip(max=1),
        "assay": np.where((dataset.variant_counts == 0) & (dataset.samples.assay == ""), "unknown", prediction.assay),
    }
    table = pd.DataFrame(columns).join(pd.DataFrame(probabilities, columns=classes).add_prefix("p_"))
    return Result(model, inputs, table, prediction, allowed, megabases, warnings)


def predict(
    files: Files,
    *,
    samples: File | None = None,
    panel: File | None = None,
    segments: Files | None = None,
    sex: str | None = None,
    build: str | None = None,
    genome: File | None = None,
    tumour: str | None = None,
    model: File | None = None,
    report: File | None = None,
) -> pd.DataFrame:
    """Predict the type of every tumour in some files of somatic calls. For research use only.

    Parameters
    ----------
    files
        MAF, VCF or ICGC files, or directories of them.
    samples
        A sample sheet with `sample`, and any of `patient`, `sex`, `age`, `panel` and `exclude`.
    panel
        A shipped panel's name, a gene list, a BED file or `exome`. By default the assay is inferred.
    segments
        SEG files of copy number.
    sex
        `female` or `male`, for every tumour.
    build, genome, tumour
        As in `read_calls`.
    model
        A model file from `mutstudy train` or `adapt`. By default the shipped model.
    report
        A directory for an HTML page per tumour. It must be new, empty, or an earlier report, which is replaced.

    Returns
    -------
    A row per tumour with `sample`, `prediction`, `probability`, `candidates`, `mutations`, `note`, `confidence`,
    `group`, `group_probability`, `assay`, and `p_CODE` for each type.

    Examples
    --------
    >>> table = mutstudy.predict("cohort.maf", segments="cohort.seg", panel="IMPACT468", report="report")
    """
    with replace_directory(Path(report), "report") if report else nullcontext() as directory:
        trained = load_model(Path(model or SHIPPED_MODEL))
        inputs = read_inputs(
            files, samples=samples, panel=panel, segments=segments, sex=sex, build=build, genome=genome, tumour=tumour
        )
        result = apply_model(trained, inputs)
        if directory:
            write_report(directory, result)
    return result.table
