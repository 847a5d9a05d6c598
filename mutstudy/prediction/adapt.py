"""Adapt a model to a laboratory's labelled tumours."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import GroupKFold
from tqdm import tqdm

from mutstudy.dataset.summaries import MIN_PATIENTS
from mutstudy.dataset.taxonomy import OTHER
from mutstudy.errors import InputError
from mutstudy.files import write_atomically
from mutstudy.models.calibration import INPUT_KINDS, Calibration, CalibrationConfig, get_input_kinds
from mutstudy.models.serialization import SHIPPED_MODEL, load_model, serialize_model
from mutstudy.models.trained_model import TrainedModel
from mutstudy.prediction.evaluate import map_labels
from mutstudy.prediction.fine_tuning import FineTuner, FineTuningConfig
from mutstudy.prediction.inputs import File, Files, check_model_path, read_inputs, resolve_type
from mutstudy.prediction.metadata import describe_type
from mutstudy.results.metrics import estimate_mean

FOLD_COUNT = 5
MAX_TUMOURS = 20_000


def assign_types(samples: pd.DataFrame, classes: np.ndarray) -> pd.Series:
    """Return the type to learn for each of `samples`, or an empty string.

    A label that the model lacks is a new type if it has `MIN_PATIENTS` patients, and otherwise OTHER if it is in the
    taxonomy. A rare unknown label is more likely a typing error, and is not used.
    """
    codes = map_labels(samples.type, classes)
    own_labels = [label for label in samples.type.unique() if not resolve_type(label, classes)]
    spellings = samples.type.groupby(samples.type.str.casefold()).transform("first")
    types = codes.mask(samples.type.isin(own_labels), spellings)
    is_rare = ~types.isin(classes) & (samples.patient.groupby(types).transform("nunique") < MIN_PATIENTS)
    return types.mask(is_rare, np.where((codes != "") & (OTHER in classes), OTHER, ""))


def refit_calibration(model: TrainedModel, probabilities: np.ndarray, cases: pd.DataFrame) -> str:
    """Update the calibration of `model` from the out-of-fold `probabilities` of `cases`, and describe the change.

    Only a large cohort of mixed types replaces a calibration. Another can only raise the temperature, since the
    accuracy on one type says little about that on the others.
    """
    config, calibration, changes = CalibrationConfig(), model.calibration, []
    frequencies = np.bincount(cases.label, minlength=len(model.classes)) / len(cases)
    fitted = Calibration.fit(
        probabilities, cases.assign(study="", stratum=0, is_external=False), model.classes, frequencies, config
    )
    for record in calibration.records.values():  # the precision of the fine-tuned types is no longer the measured one
        for code in model.classes[frequencies > 0].tolist():
            record.pop(code, None)
    for kind in np.flatnonzero(fitted.sample_counts):
        name, shares = INPUT_KINDS[kind], cases.label[cases.kind == kind].value_counts(normalize=True)
        if fitted.sample_counts[kind] >= config.min_stratum_samples and shares.max() <= 0.5:
            for field, values in vars(fitted).items():
                key = name if field == "records" else kind
                getattr(calibration, field)[key] = values[key]
            changes.append(f"{name}: refitted on {fitted.sample_counts[kind]:,} tumours")
        elif fitted.temperatures[kind] > calibration.temperatures[kind]:
            changes.append(f"{name}: temperature raised to {fitted.temperatures[kind]:.2f}")
            calibration.temperatures[kind] = fitted.temperatures[kind]
    return "Calibration: " + (
        "; ".join(changes) or "unchanged, as these tumours are too few or too uniform to refit it"
    )


def adapt(files: Files, *, samples: File, output: File, model: File | None = None, **options: Any) -> pd.DataFrame:
    """Fine-tune and recalibrate a model on labelled tumours, and add the types that it lacks.

    Parameters
    ----------
    files
        MAF, VCF or ICGC files, or directories of them.
    samples
        A sample sheet with `type`, and with `patient` if a patient has several tumours.
    output
        The `.safetensors` file to write. It may not be the base model.
    model
        The base model. By default the shipped one.
    **options
        `panel`, `segments`, `sex`, `build`, `genome` and `tumour`, as in `predict`.

    Returns
    -------
    The accuracy `before` and `after`, cross-validated by patient, with a row for all `tumours` and one per `type`.
    Its `attrs["summary"]` has the change with its 95% interval, the added types and the unused labels.

    Examples
    --------
    >>> scores = mutstudy.adapt("cohort.maf", samples="sheet.csv", output="lab.safetensors")
    >>> table = mutstudy.predict("new.vcf", model="lab.safetensors")
    """
    check_model_path(output := Path(output))
    base = load_model(base_path := Path(model or SHIPPED_MODEL))
    if output.exists() and output.samefile(base_path):
        raise InputError(f"{output}: is the base model; give another --output")
    dataset = read_inputs(files, samples=samples, is_labelled=True, **options).dataset
    types, written = assign_types(dataset.samples, base.classes), dataset.samples.type
    unused_labels = written[(types == "") & (written != "")].value_counts().to_dict()
    dataset, types = dataset[(types != "").to_numpy()], types[types != ""].to_numpy(str)
    if len(dataset) > MAX_TUMOURS:
        raise InputError(f"{samples}: has more than {MAX_TUMOURS:,} labelled tumours; use mutstudy train")
    before = base.predict(dataset) if len(dataset) else None
    usable = np.flatnonzero(before.confidence != "" if before else [])
    if not before or dataset.samples.patient.iloc[usable].nunique() < FOLD_COUNT:
        raise InputError(f"{samples}: fewer than {FOLD_COUNT} patients have both a usable label and enough calls")

    folds = list(
        GroupKFold(FOLD_COUNT, shuffle=True, random_state=0).split(usable, groups=dataset.samples.patient.iloc[usable])
    )
    with tqdm(total=FOLD_COUNT + 2, desc="Adapting", unit="step", leave=False, disable=None) as progress:
        tuner, features = (
            FineTuner(base, FineTuningConfig()),
            base.encoder.transform(base.encoder.encode(dataset)[usable]),
        )
        progress.update()
        adapted = tuner.fit(features, types[usable])
        classes, after = pd.Index(adapted.classes), np.full(len(dataset), "", object)
        probabilities = np.zeros((len(usable), len(classes)))
        progress.update()
        for train, test in folds:
            fitted = tuner.fit(features[train], types[usable[train]])
            probabilities[np.ix_(test, classes.get_indexer(pd.Index(fitted.classes)))] = fitted.mix_networks(
                features[test]
            )
            allowed = fitted.get_allowed_types(dataset.samples.sex.iloc[usable[test]])
            after[usable[test]] = fitted.classes[
                np.where(allowed, fitted.get_log_probabilities(features[test]), -np.inf).argmax(1)
            ]
            progress.update()

    cases = pd.DataFrame({"kind": get_input_kinds(features), "label": classes.get_indexer(pd.Index(types[usable]))})
    calibration, added = refit_calibration(adapted, probabilities, cases), classes[len(base.classes) :]
    adapted.metadata["types"] = base.metadata.get("types", {}) | {
        code: describe_type(dataset[types == code]) for code in added
    }
    adapted.metadata["adaptations"] = [
        *base.metadata.get("adaptations", []),
        {"tumours": len(usable), **asdict(tuner.config)},
    ]
    with write_atomically(output) as temporary_path:
        temporary_path.write_bytes(serialize_model(adapted))

    is_correct = (base.classes[before.probabilities.argmax(1)] == types) & (before.confidence != "")
    scores = pd.DataFrame({"type": types, "before": is_correct, "after": after == types})
    aggregations = {"tumours": ("after", "size"), "before": ("before", "mean"), "after": ("after", "mean")}
    table = pd.concat(
        [part.groupby("type").agg(**aggregations) for part in (scores.assign(type="All"), scores)]
    ).reset_index()
    table.attrs["summary"] = {
        "fold_count": FOLD_COUNT,
        "change": estimate_mean(scores.after.astype(int) - scores.before, dataset.samples.patient).tolist(),
        "added_types": {code: int((types == code).sum()) for code in added},
        "unused_labels": unused_labels,
        "calibration": calibration,
    }
    return table
