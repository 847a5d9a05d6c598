"""Metrics on predictions tables: `sample`, `label`, `split`, then a probability per class.

A row of missing probabilities is an abstention, and counts as wrong. Other columns are ignored, except that intervals
resample by `patient` where there is one. An estimate is a Series of `value` and its 95% interval, `low` and `high`.
"""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import bootstrap

from mutstudy.dataset.taxonomy import OTHER, get_taxonomy
from mutstudy.errors import InputError

KEYS = ["sample", "label", "split"]
ESTIMATE = ["value", "low", "high"]
NO_ANSWER = "no answer"
RESAMPLE_COUNT = 1000
TOLERANCE = 0.01  # of a sum of rounded probabilities


def get_probabilities(table: pd.DataFrame) -> pd.DataFrame:
    """Return the class columns, with zeros for an abstention.

    A column is a class if a label or the taxonomy names it, or if all its rows fit in the remaining probability.
    """
    numeric = table.drop(columns=KEYS, errors="ignore").select_dtypes("number").fillna(0)
    is_class = numeric.columns.isin([*table.label.unique(), *get_taxonomy().types.index])
    remainder = 1 + TOLERANCE - numeric.loc[:, is_class].sum(axis=1)
    probabilities = numeric.loc[:, is_class | ((numeric >= 0) & numeric.le(remainder, axis=0)).all().to_numpy()]
    if (total := probabilities.sum(axis=1).max()) > 1 + 5 * TOLERANCE:
        raise InputError(f"the class columns of the predictions table sum to {total:.2f}; drop the other columns")
    return probabilities


def get_true_classes(table: pd.DataFrame) -> pd.Series:
    """Return the correct column of each row: its label, or OTHER if the table has that column and not the label's."""
    return table.label.where(table.label.isin(table.columns), OTHER) if OTHER in table else table.label


def get_predictions(table: pd.DataFrame) -> pd.Series:
    """Return each row's most probable class, or `NO_ANSWER`."""
    return get_probabilities(table).assign(**{NO_ANSWER: 1e-30}).idxmax(axis=1)


def get_ranks(table: pd.DataFrame) -> pd.Series:
    """Return the rank of each row's true class: 1 is the most probable, and infinity has probability 0."""
    probabilities = get_probabilities(table)
    is_true = (probabilities.columns.to_numpy() == get_true_classes(table).to_numpy()[:, None]) & (probabilities > 0)
    ranks = probabilities.rank(axis=1, ascending=False, method="first")
    return pd.Series(np.where(is_true, ranks, np.inf).min(1, initial=np.inf), table.index)


def compute_accuracy(table: pd.DataFrame, *, top: int = 1) -> float:
    """Return the fraction of rows whose true class is among the `top` most probable."""
    return float((get_ranks(table) <= top).mean())


def count_confusions(table: pd.DataFrame) -> pd.DataFrame:
    """Count rows by true class (index) and prediction (columns), with a last column for any abstentions."""
    truth, predictions = get_true_classes(table), get_predictions(table)
    classes = sorted({*truth, *predictions} - {NO_ANSWER})
    counts = predictions.groupby(truth).value_counts().unstack(fill_value=0)
    return counts.reindex(columns=classes + [NO_ANSWER] * (NO_ANSWER in counts), fill_value=0)


def score_types(table: pd.DataFrame) -> pd.DataFrame:
    """Return the precision, recall, F-score and sample count of each true class."""
    counts = count_confusions(table)
    correct, actual, predicted = np.diag(counts[counts.index]), counts.sum(axis=1), counts[counts.index].sum()
    scores = {"Precision": correct / predicted.clip(lower=1), "Recall": correct / actual}
    return pd.DataFrame(scores | {"F-score": 2 * correct / (actual + predicted), "Samples": actual}).rename_axis("Type")


def compute_macro_scores(table: pd.DataFrame) -> pd.Series:
    """Return the accuracy, and the unweighted means of precision, recall and F-score over classes."""
    return pd.Series({"Accuracy": compute_accuracy(table), **score_types(table).drop(columns="Samples").mean()})


def run_bootstrap(statistic: Callable[[np.ndarray], np.ndarray], clusters: Any) -> np.ndarray:
    """Estimate statistics with a percentile bootstrap that keeps the rows of each cluster together.

    Parameters
    ----------
    statistic
        Maps row weights, (resamples, rows), to values, (statistics, resamples). NaN is undefined in that resample.
    clusters
        Each row's cluster, such as its patient or study.

    Returns
    -------
    The value, low and high of each statistic, (statistics, 3).
    """
    codes, names = pd.factorize(np.asarray(clusters))
    values = statistic(np.ones((1, len(codes)), np.float32))
    if len(names) < 2:
        return np.repeat(values, 3, 1)

    def evaluate_resamples(indices: np.ndarray, axis: int) -> np.ndarray:
        counts = np.array([np.bincount(row, minlength=len(names)) for row in np.atleast_2d(indices)], np.float32)
        resampled = statistic(counts[:, codes])
        return np.nan_to_num(np.where(np.isnan(resampled), values, resampled)).reshape(-1, *indices.shape[:-1])

    options = {"n_resamples": RESAMPLE_COUNT, "batch": 250, "method": "percentile", "rng": 0}
    interval = bootstrap((np.arange(len(names)),), evaluate_resamples, **options).confidence_interval
    return np.where(np.isnan(values), np.nan, np.c_[values, interval.low, interval.high])


def _divide_or_nan(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    return numerator / np.where(denominator > 0, denominator, np.nan)


def _average_groups(weights: np.ndarray, values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Average `values` within each column of the mask `groups` and then over those, for each row of `weights`."""
    means = _divide_or_nan(weights @ (groups * values[:, None]).astype(np.float32), weights @ groups.astype(np.float32))
    return pd.DataFrame(means).mean(axis=1).to_numpy(float)


def get_patients(table: pd.DataFrame) -> pd.Series:
    """Return each row's resampling unit: the `patient` column, or else `sample`."""
    return table["patient" if "patient" in table else "sample"]


def estimate_mean(values: Any, patients: Any = None, *, studies: Any = None, macro: bool = False) -> pd.Series:
    """Estimate the mean of `values`, resampling `patients` (by default, rows).

    With `studies`, whole studies are resampled too, and the wider bounds are returned, because a few studies can agree
    by chance. With `macro`, the statistic is the unweighted mean of the studies' means.
    """
    values = np.asarray(values, float)
    groups = pd.get_dummies(np.asarray(studies)).to_numpy() if macro else np.ones((len(values), 1), bool)
    patients = np.arange(len(values)) if patients is None else patients
    estimate = run_bootstrap(lambda weights: _average_groups(weights, values, groups)[None], patients)[0]
    if studies is not None:
        row_weights = (groups @ (1 / groups.sum(0))).astype(np.float32)
        is_row = np.ones((len(values), 1), bool)
        _, low, high = run_bootstrap(
            lambda weights: _average_groups(weights * row_weights, values, is_row)[None], studies
        )[0]
        estimate[1:] = min(estimate[1], low), max(estimate[2], high)
    return pd.Series(estimate, ESTIMATE)


def estimate_accuracy(table: pd.DataFrame, *, top: int = 1, by_study: bool = False, macro: bool = False) -> pd.Series:
    """Estimate top-`top` accuracy. With `by_study`, `split` names the studies; see `estimate_mean` for `macro`."""
    studies = table.split if by_study or macro else None
    return estimate_mean(get_ranks(table) <= top, get_patients(table), studies=studies, macro=macro)


def estimate_difference(table: pd.DataFrame, baseline: pd.DataFrame, *, by_study: bool = False) -> pd.Series:
    """Estimate the accuracy of `table` minus that of `baseline`, paired on the rows that both have."""
    own, other = (t[KEYS].assign(patient=get_patients(t), correct=1 * (get_ranks(t) == 1)) for t in (table, baseline))
    pairs = own.merge(other, on=KEYS)
    return estimate_mean(pairs.correct_x - pairs.correct_y, pairs.patient_x, studies=pairs.split if by_study else None)


def estimate_f_score(table: pd.DataFrame, name: str) -> pd.Series:
    """Estimate the F-score of the class `name`."""
    actual, predicted = ((classes == name).to_numpy(float) for classes in (table.label, get_predictions(table)))
    estimates = run_bootstrap(
        lambda w: _divide_or_nan(2 * w @ (actual * predicted), w @ (actual + predicted))[None], get_patients(table)
    )
    return pd.Series(estimates[0], ESTIMATE)


def _compute_auc(weights: np.ndarray, scores: np.ndarray, is_positive: np.ndarray) -> np.ndarray:
    """Compute the area under the ROC curve for each row of `weights`, with one sort."""
    negatives = np.flatnonzero(~is_positive)[np.argsort(scores[~is_positive])]
    cumulative = np.pad(weights[:, negatives].cumsum(1), ((0, 0), (1, 0)))
    lower = sum(cumulative[:, np.searchsorted(scores[negatives], scores[is_positive], s)] for s in ("left", "right"))
    positive = weights[:, is_positive]
    return _divide_or_nan((positive * lower / 2).sum(1, dtype=float), positive.sum(1) * cumulative[:, -1])


def headline(table: pd.DataFrame) -> pd.DataFrame:
    """Estimate the transformer paper's metrics, resampling patients.

    Parameters
    ----------
    table
        A predictions table, such as `study.evaluate(...)[name].table`.

    Returns
    -------
    A row per metric, with `value`, `low` and `high` as fractions.

    Examples
    --------
    >>> metrics.headline(result.table).value["Accuracy"]
    """
    ranks, classes = get_ranks(table).to_numpy(), pd.get_dummies(get_true_classes(table))
    scores = get_probabilities(table).reindex(columns=classes.columns, fill_value=0).to_numpy()
    is_row, is_class = np.ones((len(table), 1), bool), classes.to_numpy()
    means = {"Accuracy": (ranks == 1, is_row), "Balanced accuracy": (ranks == 1, is_class)}
    means |= {f"Top-{top} accuracy": (ranks <= top, is_row) for top in (3, 5)}
    means |= {f"Errors recovered in the top {top}": (ranks <= top, ranks[:, None] > 1) for top in (3, 5)}

    def compute_metrics(weights: np.ndarray) -> np.ndarray:
        areas = [_compute_auc(weights, *column) for column in zip(scores.T, is_class.T, strict=True)]
        return np.array([*(_average_groups(weights, *mean) for mean in means.values()), pd.DataFrame(areas).mean()])

    names = [*means, "One-vs-rest AUC"]
    estimates = pd.DataFrame(run_bootstrap(compute_metrics, get_patients(table)), names, ESTIMATE)
    return estimates.loc[sorted(names, key=lambda name: name.startswith("Errors"))]


def compute_reliability(table: pd.DataFrame) -> pd.DataFrame:
    """Return the mean `confidence`, `accuracy` and `count` of the answered rows, in ten bins of the top probability."""
    rows = pd.DataFrame({"confidence": get_probabilities(table).max(axis=1), "accuracy": get_ranks(table) == 1})
    rows = rows[rows.confidence > 0]
    bins = rows.groupby((10 * rows.confidence).astype(int).clip(upper=9).rename("bin"))
    return bins.mean().assign(count=bins.size())


def compute_calibration_error(table: pd.DataFrame) -> float:
    """Return the expected calibration error of the answered rows, or NaN if there are none."""
    bins = compute_reliability(table)
    return float(np.average((bins.confidence - bins.accuracy).abs(), weights=bins["count"])) if len(bins) else np.nan


def compare_accuracies(tables: Mapping[Any, pd.DataFrame], baseline: Any) -> pd.DataFrame:
    """Return each table's `Accuracy`, and an estimate of its paired difference from `tables[baseline]`."""
    rows = {n: {"Accuracy": compute_accuracy(t), **estimate_difference(t, tables[baseline])} for n, t in tables.items()}
    return pd.DataFrame.from_dict(rows, orient="index")
