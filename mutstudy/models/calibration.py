"""Calibration for each kind of assay and input: the temperature, the candidate set and the confidence levels."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
import pandas as pd
lazy from scipy.optimize import minimize_scalar

from mutstudy.features.assay import ASSAY_MODES
from mutstudy.features.encoder import FeatureBatch

INPUT_KINDS = (
    *ASSAY_MODES,
    *(f"{mode} with segments".replace("spectrum with", "spectrum and") for mode in ASSAY_MODES),
)
CONFIDENCE_LEVELS = ("low", "moderate", "high")
UNREACHABLE = 2.0  # a threshold above every probability


@dataclass(frozen=True)
class CalibrationConfig:
    """The guarantees that calibration aims for."""

    coverage: float = 0.905
    high_precision: float = 0.95  # of the `high` answers together, with a margin over the 93% that is promised
    min_high_probability: float = 0.75
    moderate_probability: float = 0.5
    min_samples: int = 30  # of an input kind; with fewer it is not calibrated
    min_stratum_samples: int = 200
    max_weight: float = 5  # relative to the mean
    view_count: int = 12  # per held-out sample


def get_input_kinds(features: FeatureBatch) -> np.ndarray:
    """Return each sample's index in `INPUT_KINDS`."""
    return features.assay_mode + len(ASSAY_MODES) * features.has_segments


def apply_temperature(probabilities: np.ndarray, temperature: float | np.ndarray) -> np.ndarray:
    """Flatten `probabilities` with a `temperature` above 1, or sharpen them with one below 1."""
    powered = probabilities.astype(float).clip(1e-30) ** (1 / temperature)
    return powered / powered.sum(-1, keepdims=True)


def fit_temperature(probabilities: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> float:
    """Return the temperature that maximises the weighted likelihood of the integer `labels`."""

    def compute_loss(temperature: float) -> float:
        return -weights @ np.log(apply_temperature(probabilities, temperature)[np.arange(len(labels)), labels])

    return minimize_scalar(compute_loss, bounds=(0.3, 4), options={"xatol": 1e-3}).x


def fit_thresholds(
    probabilities: np.ndarray, labels: np.ndarray, weights: np.ndarray, config: CalibrationConfig
) -> tuple[float, float]:
    """Return the conformal threshold of the candidate set, and the lowest probability of a `high` answer."""
    top, is_correct = probabilities.max(1), probabilities.argmax(1) == labels
    scores = np.where(is_correct, 1, probabilities[np.arange(len(labels)), labels])  # the set holds the top type
    miss_rate = max(0, 1 - config.coverage * (1 + 1 / len(labels)))
    candidate = float(np.quantile(scores, miss_rate, method="inverted_cdf", weights=weights))
    order = np.argsort(-top, kind="stable")
    # One added error keeps a few lucky answers from setting the threshold.
    precision = np.cumsum((weights * is_correct)[order]) / (np.cumsum(weights[order]) + weights.mean())
    passing = top[order][precision >= config.high_precision]
    return min(candidate, 0.2), max(float(passing.min(initial=UNREACHABLE)), config.min_high_probability)


def compute_weights(cases: pd.DataFrame, prior: np.ndarray, max_weight: float) -> np.ndarray:
    """Weight `cases` so that a study counts as the square root of its size, and the types follow `prior`."""
    weights = cases.groupby("study").label.transform("size") ** -0.5
    weights *= prior[cases.label] / weights.groupby(cases.label).transform("sum")
    return weights.to_numpy().clip(max=max_weight * weights.mean())


@dataclass
class Calibration:
    """Each list has a value for each of `INPUT_KINDS`."""

    temperatures: list[float]
    candidate_thresholds: list[float]  # the lowest probability of a type in the candidate set
    moderate_thresholds: list[float]
    high_thresholds: list[float]
    sample_counts: list[int]  # the held-out samples behind the values; 0 if the kind is not calibrated
    # By input kind, predicted type and confidence level: [correct_count, answer_count] on the held-out samples.
    records: dict[str, dict[str, dict[str, list[int]]]] = field(default_factory=dict)

    @classmethod
    def build_default(cls, class_count: int, config: CalibrationConfig) -> Self:
        """Return the values of an uncalibrated model of `class_count` types."""
        count = len(INPUT_KINDS)
        thresholds = [0.5 / class_count] * count, [config.moderate_probability] * count, [UNREACHABLE] * count
        return cls([1.0] * count, *thresholds, [0] * count)

    @classmethod
    def fit(
        cls,
        probabilities: np.ndarray,
        cases: pd.DataFrame,
        classes: np.ndarray,
        prior: np.ndarray,
        config: CalibrationConfig,
    ) -> Self:
        """Calibrate on held-out predictions.

        A kind's thresholds are the most conservative of its strata, so that they hold in each and not only on average.

        Parameters
        ----------
        probabilities
            Uncalibrated, as (cases, classes).
        cases
            A row per case with `kind` (an index into `INPUT_KINDS`), `label` (an index into `classes`), `study`,
            `stratum`, and `is_external` (whether the network was trained without the case's study).
        classes, prior
            The model's types and their prior probabilities.
        config
            The guarantees.

        Returns
        -------
        The calibration. A kind with too few cases keeps a temperature of 1, and is never `high`.
        """
        calibration, cases = cls.build_default(len(classes), config), cases.reset_index(drop=True)
        for kind, kind_name in enumerate(INPUT_KINDS):
            rows = cases.kind == kind
            if kind % len(ASSAY_MODES) == 0 and rows.any():  # other laboratories' exomes seldom come with a spectrum
                rows |= (cases.kind == kind + 1) & cases.is_external
            if rows.sum() < config.min_samples:
                continue
            selected = cases[rows]
            weights = compute_weights(selected, prior, config.max_weight)
            temperature = fit_temperature(probabilities[rows], selected.label.to_numpy(), weights)
            strata = [part for _, part in selected.groupby("stratum")]
            if kind % len(ASSAY_MODES) <= ASSAY_MODES.index("exome"):  # a panel study has too few types to be a stratum
                strata.append(selected[selected.is_external])
            thresholds = []
            for part in [selected, *(part for part in strata if len(part) >= config.min_stratum_samples)]:
                scaled = apply_temperature(probabilities[part.index], temperature)
                weights = compute_weights(part, prior, config.max_weight)
                thresholds.append(fit_thresholds(scaled, part.label.to_numpy(), weights, config))
            candidate, high = zip(*thresholds, strict=True)
            calibration.temperatures[kind], calibration.sample_counts[kind] = float(temperature), len(selected)
            calibration.candidate_thresholds[kind], calibration.high_thresholds[kind] = min(candidate), max(high)

            calibrated = apply_temperature(probabilities[rows], temperature)
            is_correct = pd.Series(calibrated.argmax(1) == selected.label.to_numpy())
            levels = calibration.get_confidence(calibrated, np.full(len(selected), kind))
            record = calibration.records[kind_name] = {}
            for (code, level), group in is_correct.groupby([classes[calibrated.argmax(1)], levels]):
                record.setdefault(str(code), {})[str(level)] = [int(group.sum()), len(group)]
        return calibration

    def get_confidence(self, probabilities: np.ndarray, kinds: np.ndarray) -> np.ndarray:
        """Return each sample's confidence level, or an empty string where its `probabilities` are NaN."""
        top = probabilities.max(1)
        reached = [top >= np.take(thresholds, kinds) for thresholds in (self.high_thresholds, self.moderate_thresholds)]
        return np.select([*reached, top >= 0], CONFIDENCE_LEVELS[::-1], "").astype(object)

    def get_candidates(self, probabilities: np.ndarray, kinds: np.ndarray) -> np.ndarray:
        """Return the mask of the types in each sample's candidate set, which always holds the most probable type."""
        threshold = np.minimum(np.take(self.candidate_thresholds, kinds), probabilities.max(1))
        return (probabilities >= threshold[:, None]) & (probabilities > 0)
