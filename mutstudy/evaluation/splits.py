"""Splits, as functions of the sample table. No split has a patient on both sides."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
lazy from sklearn.model_selection import GroupKFold, StratifiedGroupKFold, StratifiedKFold, StratifiedShuffleSplit

from mutstudy.dataset.dataset import Dataset
from mutstudy.dataset.rules import get_source_site
from mutstudy.errors import InputError

FOLD_COUNT = 8
REPEAT_COUNT = 10


@dataclass(frozen=True)
class Split:
    """The sorted indices of training and test samples."""

    name: str
    train: np.ndarray
    test: np.ndarray


@dataclass(frozen=True)
class Protocol:
    """A dataset, its labels and its splits."""

    name: str
    dataset: Dataset
    labels: np.ndarray
    splits: tuple[Split, ...]

    def take_splits(self, count: int) -> Self:
        """Keep the first `count` splits."""
        return replace(self, splits=self.splits[:count])

    def shuffle_labels(self, seed: int) -> Self:
        """Permute the labels, as a control."""
        return replace(self, name=f"{self.name} shuffled", labels=np.random.default_rng(seed).permutation(self.labels))

    def hide_inputs(self, *names: str) -> Self:
        """Apply `Dataset.hide_inputs` to the dataset."""
        return replace(self, dataset=self.dataset.hide_inputs(*names))


def _build_splits(samples: pd.DataFrame, test_masks: Iterable[Any]) -> tuple[Split, ...]:
    """Make a split of each mask of test samples. The other samples of a test patient are on neither side."""
    patients = pd.factorize(samples.patient)[0]
    return tuple(
        Split(str(index), np.flatnonzero(~np.isin(patients, patients[mask])), np.flatnonzero(mask))
        for index, mask in enumerate(map(np.asarray, test_masks))
    )


def _split_patients(samples: pd.DataFrame, splitter: Any) -> tuple[Split, ...]:
    """Apply `splitter` to the patients, stratified by the type of each one's first sample."""
    patients = pd.factorize(samples.patient)[0]
    types = samples["type"][~samples.patient.duplicated()].to_numpy(str)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")  # a rare type is absent from some folds
        return _build_splits(samples, (np.isin(patients, test) for _, test in splitter.split(types, types)))


def split_by_patient(samples: pd.DataFrame, fold_count: int, seed: int) -> tuple[Split, ...]:
    """Split patients into folds, stratified by type.

    Parameters
    ----------
    samples
        A sample table with `patient` and `type`.
    fold_count
        The number of folds.
    seed
        The seed of the assignment.

    Returns
    -------
    A split per fold. Every sample is tested once.
    """
    if samples.drop_duplicates("patient")["type"].value_counts().max() < fold_count:
        raise InputError(f"no type has the {fold_count} patients that {fold_count} folds need")
    return _split_patients(samples, StratifiedKFold(fold_count, shuffle=True, random_state=seed))


def split_at_random(samples: pd.DataFrame, test_fraction: float, seed: int) -> tuple[Split, ...]:
    """Draw `REPEAT_COUNT` stratified splits, each with `test_fraction` of the patients, or at least one per type."""
    test_size = max(int(np.ceil(test_fraction * samples.patient.nunique())), samples["type"].nunique())
    return _split_patients(samples, StratifiedShuffleSplit(REPEAT_COUNT, test_size=test_size, random_state=seed))


def split_by_study(samples: pd.DataFrame, fold_count: int, seed: int) -> tuple[Split, ...]:
    """Split whole studies into folds.

    Parameters
    ----------
    samples
        A sample table with `patient` and `study`.
    fold_count
        The number of folds. With fewer studies than this, each study is a fold.
    seed
        The seed of the assignment.

    Returns
    -------
    A split per fold. A test patient's samples in other studies are left out of training.
    """
    if (study_count := samples.study.nunique()) < 2:
        raise InputError(f"a split by study needs 2 studies, and there is {study_count}")
    folds = GroupKFold(min(fold_count, study_count), shuffle=True, random_state=seed)
    indices, studies = np.arange(len(samples)), samples.study.to_numpy(str)
    return _build_splits(samples, (np.isin(indices, test) for _, test in folds.split(indices, groups=studies)))


def split_by_site(protocol: Protocol, seed: int) -> Protocol:
    """Split the samples of `protocol` so that each TCGA tissue source site is wholly in one fold."""
    samples, indices = protocol.dataset.samples, np.arange(len(protocol.labels))
    sites = [get_source_site(patient) or patient for patient in samples.patient]
    folds = StratifiedGroupKFold(FOLD_COUNT, shuffle=True, random_state=seed).split(sites, protocol.labels, sites)
    splits = _build_splits(samples, (np.isin(indices, test) for _, test in folds))
    return replace(protocol, name=f"{protocol.name} by site", splits=splits)


def hold_out_types(protocol: Protocol, types: Iterable[str]) -> Protocol:
    """Train without `types`, and test on them."""
    splits = _build_splits(protocol.dataset.samples, [np.isin(protocol.labels, list(types))])
    return replace(protocol, name=f"{protocol.name} unseen types", splits=splits)


def build_training_protocol(name: str, dataset: Dataset) -> Protocol:
    """Make one split that trains on all of `dataset` and tests on nothing."""
    splits = _build_splits(dataset.samples, [np.zeros(len(dataset), bool)])
    return Protocol(name, dataset, dataset.samples["type"].to_numpy(str), splits)


def select_common_types(dataset: Dataset, min_patients: int) -> Dataset:
    """Keep the types of `dataset` that have `min_patients` patients or more."""
    counts = dataset.samples.drop_duplicates("patient")["type"].value_counts()
    if (counts >= min_patients).sum() < 2:
        raise InputError(f"min_patients: fewer than two types have {min_patients} patients or more")
    return dataset[dataset.samples["type"].isin(counts.index[counts >= min_patients]).to_numpy()]
