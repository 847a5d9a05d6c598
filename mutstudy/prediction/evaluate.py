"""Score a labelled cohort, and rank its likely mislabels."""

from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import binomtest

from mutstudy.dataset.taxonomy import OTHER, get_taxonomy
from mutstudy.errors import InputError
from mutstudy.files import replace_directory
from mutstudy.models.calibration import CONFIDENCE_LEVELS
from mutstudy.models.serialization import SHIPPED_MODEL, load_model
from mutstudy.prediction.inputs import File, Files, list_names, read_inputs, resolve_type
from mutstudy.prediction.predict import Result, apply_model
from mutstudy.prediction.report import write_page, write_tumour_pages
from mutstudy.results import metrics

MISLABEL_RATE = 0.05
PSEUDO_COUNT = 50  # tumours
MAX_SUSPECT_PROBABILITY = 0.5
MAX_SUSPECT_PAGES = 100


def map_labels(labels: pd.Series, classes: np.ndarray) -> pd.Series:
    """Return each label's type, or an empty string if it is unknown or spans several types, as NSCLC does."""
    codes = {label: resolve_type(label, classes) or "" for label in labels.unique() if label}
    codes = {label: code for label, code in codes.items() if code in classes or get_taxonomy().is_specific(code)}
    return labels.map(lambda label: codes.get(label, ""))


def build_score_table(
    samples: pd.DataFrame, labels: pd.Series, probabilities: np.ndarray, classes: np.ndarray
) -> pd.DataFrame:
    """Return a table for `metrics`. Types are numbered, since a user's type may have any column's name."""
    numbers = {code: str(number) for number, code in enumerate(classes.tolist())} | {OTHER: OTHER}
    table = pd.DataFrame(probabilities, samples.index, [numbers[code] for code in classes.tolist()])
    return table.assign(
        sample=samples["sample"],
        patient=samples.patient,
        split="",
        label=labels.map(lambda code: numbers.get(code, f"+{code}")),
    )


def estimate_accuracy(table: pd.DataFrame, top: int) -> list[float]:
    """Return the top-`top` accuracy and Wilson's 95% interval, which unlike a bootstrap holds for a small cohort."""
    accuracy, patient_count = metrics.compute_accuracy(table, top=top), table.patient.nunique()
    return [
        accuracy,
        *map(float, binomtest(round(accuracy * patient_count), patient_count).proportion_ci(method="wilson")),
    ]


def summarize_scores(result: Result, labels: pd.Series) -> dict[str, Any]:
    """Return the metrics of the samples that have `labels`, as plain values. A sample with no answer is wrong."""
    classes, samples, rows = result.model.classes, result.inputs.dataset.samples, (labels != "").to_numpy()
    table = build_score_table(samples[rows], labels[rows], result.prediction.probabilities[rows], classes)
    names = {str(number): code for number, code in enumerate(classes.tolist())} | {f"+{code}": code for code in labels}
    is_correct, levels = metrics.get_ranks(table) == 1, result.table.confidence[rows]
    types = metrics.score_types(table).rename(index=names)
    return {
        "sample_count": len(table),
        "unanswered_count": int((levels == "").sum()),
        "unlabelled_count": int((samples.type == "").sum()),
        "unmapped_labels": samples.type[~rows & (samples.type != "")].value_counts().to_dict(),
        "types_not_in_model": labels[rows & ~labels.isin(classes)].value_counts().to_dict(),
        "accuracy": {f"Top-{top}": estimate_accuracy(table, top) for top in (1, 3)},
        "confidence": {
            level: [int(is_correct[levels == level].sum()), int((levels == level).sum())]
            for level in reversed(CONFIDENCE_LEVELS)
        },
        "types": types.sort_values("Samples", ascending=False, kind="stable").to_dict("index"),
        "predicted_types": sorted(set(result.table.prediction[rows]) - {""}),
        "confusion": metrics.count_confusions(table).rename(index=names, columns=names).sort_index().to_dict("index"),
        "reliability": metrics.compute_reliability(table).to_dict("records"),
        "calibration_error": metrics.compute_calibration_error(table),
    }


def estimate_model_prior(probabilities: np.ndarray, mix: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """Return the model's effective prior on a cohort with `probabilities` and the type frequencies `mix`.

    It differs from the stated `prior` on an unfamiliar assay. Iterative proportional fitting finds it, with
    `PSEUDO_COUNT` tumours without evidence added, so that a small cohort keeps `prior`.
    """
    weights = np.append(np.ones(len(probabilities)), PSEUDO_COUNT)
    probabilities, effective = np.vstack([probabilities, prior]), prior
    for _ in range(10):
        posterior = probabilities * mix / effective
        effective = effective * np.average(posterior / posterior.sum(1, keepdims=True), 0, weights) / mix
    return effective


def compute_label_probabilities(
    probabilities: np.ndarray, labels: pd.Series, classes: np.ndarray, prior: np.ndarray
) -> np.ndarray:
    """Return the posterior probability that each of `labels` is correct, or NaN without a label or an answer.

    A label is wrong with prior probability `MISLABEL_RATE`. Half of the wrong labels come from swapped samples, and
    follow the cohort's frequencies; the other half are uniform over its types. The true type of a mislabelled tumour
    follows the mean of the cohort's frequencies and the model's `prior`. A type outside `classes` has the likelihood
    of OTHER and of its group.
    """
    groups = np.array([get_taxonomy().get_group(code) for code in classes.tolist()])
    pooled = labels.where(labels.isin(classes) | (labels == ""), OTHER)
    frequencies = pooled[pooled != ""].value_counts(normalize=True)
    shares = frequencies.reindex(classes, fill_value=0).to_numpy()
    is_scored = (labels != "").to_numpy() & ~np.isnan(probabilities[:, 0])
    mix = prior + (shares - prior) * (1 - MISLABEL_RATE) * is_scored.sum() / (is_scored.sum() + PSEUDO_COUNT)
    likelihoods = probabilities / estimate_model_prior(probabilities[is_scored], mix, prior)
    result = np.full(len(labels), np.nan)
    for code in set(labels) - {""}:
        mask = classes == code if code in classes else (classes == OTHER) | (groups == get_taxonomy().get_group(code))
        if mask.any():
            rows, frequency = labels == code, frequencies[code if code in classes else OTHER]
            correct = (1 - MISLABEL_RATE) * frequency * np.average(likelihoods[np.ix_(rows, mask)], 1, mix[mask])
            wrong = MISLABEL_RATE * (frequency + 1 / len(frequencies)) / 2 * (likelihoods[rows] @ (shares + prior) / 2)
            result[rows] = correct / (correct + wrong)
    return result


def rank_mislabels(result: Result, labels: pd.Series) -> pd.DataFrame:
    """Return the table of `evaluate`, indexed by sample index."""
    written = result.inputs.dataset.samples.type
    probability = compute_label_probabilities(
        result.prediction.probabilities, labels, result.model.classes, result.model.prior
    )
    ranked = result.table[["sample"]].assign(
        type=labels.mask(labels == "", written),
        prediction=result.table.prediction,
        label_probability=probability,
        suspect=np.where(probability < MAX_SUSPECT_PROBABILITY, "yes", "no"),
    )
    return ranked[written != ""].sort_values("label_probability", kind="stable")


def evaluate(
    files: Files, *, samples: File, model: File | None = None, report: File | None = None, **options: Any
) -> pd.DataFrame:
    """Score a model on labelled tumours, and rank the labels that are likely to be wrong.

    Parameters
    ----------
    files
        MAF, VCF or ICGC files, or directories of them.
    samples
        A sample sheet with `type`: TCGA or OncoTree codes, type names, or the model's own types.
    model
        A model file. By default the shipped model.
    report
        A directory for an HTML page of the results, and for the pages of the first suspects.
    **options
        `panel`, `segments`, `sex`, `build`, `genome` and `tumour`, as in `predict`.

    Returns
    -------
    A row per labelled tumour, likeliest mislabel first, with `sample`, `type`, `prediction`, `label_probability` and
    `suspect`. Its `attrs["summary"]` has the accuracy, the scores by type, the calibration and the unmapped labels.

    Examples
    --------
    >>> table = mutstudy.evaluate("cohort.maf", samples="sheet.csv")
    >>> accuracy, low, high = table.attrs["summary"]["accuracy"]["Top-1"]
    """
    with replace_directory(Path(report), "report") if report else nullcontext() as directory:
        trained = load_model(Path(model or SHIPPED_MODEL))
        inputs = read_inputs(files, samples=samples, is_labelled=True, **options)
        labels = map_labels(written := inputs.dataset.samples.type, trained.classes)
        if (labels == "").all():
            raise InputError(f"{samples}: no label is a known type: {list_names(written.unique())}")
        result = apply_model(trained, inputs)
        table, summary = rank_mislabels(result, labels), summarize_scores(result, labels)
        if directory:
            suspects = table[table.suspect == "yes"]
            pages = write_tumour_pages(directory, result, suspects.index.to_numpy()[:MAX_SUSPECT_PAGES])
            rows = suspects.join(result.table[["probability", "confidence"]]).to_dict("index")
            write_page(directory / "index.html", "evaluation.html", trained, summary | {"rows": rows, "pages": pages})
    table = table.reset_index(drop=True)
    table.attrs["summary"] = summary
    return table
