"""A fit, the unit of work: its inputs, its cache key and its file."""

import hashlib
import json
from collections.abc import Mapping, Set
from dataclasses import dataclass, field, fields, is_dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
lazy import cloudpickle
lazy import psutil
lazy import torch
lazy from sklearn.base import BaseEstimator, clone
lazy from threadpoolctl import threadpool_limits

from mutstudy.dataset.dataset import SAMPLE_COLUMNS, Dataset
from mutstudy.errors import InputError
from mutstudy.evaluation.splits import Protocol, Split
from mutstudy.files import write_atomically
lazy from mutstudy.models.base import Classifier

FORMAT = 1


def describe_value(value: Any) -> Any:
    """Reduce a model with all of its settings, or its data, to JSON types."""
    if isinstance(value, str | int | float | None):
        return value
    if isinstance(value, Dataset):
        return value.fingerprint
    if isinstance(value, Mapping):
        return {str(name): describe_value(part) for name, part in value.items()}
    if isinstance(value, list | tuple | Set):
        return [describe_value(part) for part in (sorted(value, key=repr) if isinstance(value, Set) else value)]
    if isinstance(value, np.ndarray | np.generic):
        return hashlib.sha256(repr(value.tolist()).encode()).hexdigest()
    if isinstance(value, BaseEstimator):
        settings = {name: part for name, part in value.get_params(deep=False).items() if name != "n_jobs"}
    elif is_dataclass(value) and not isinstance(value, type):
        settings = {member.name: getattr(value, member.name) for member in fields(value)}
    else:  # a function, a class or another object: its serialized form is hashed and never stored
        return hashlib.sha256(cloudpickle.dumps(value)).hexdigest()
    return describe_value([type(value).__module__, type(value).__name__, getattr(value, "version", None), settings])


def _get_cpu_seconds() -> float:
    """Return the user and system time of this process and its descendants."""
    processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
    return sum(sum((process.as_dict(["cpu_times"])["cpu_times"] or ())[:4]) for process in processes)


def _hide_labels(dataset: Dataset) -> Dataset:
    """Remove the type of each sample, and the extra columns and call sets that could reveal it."""
    return replace(dataset, samples=dataset.samples[list(SAMPLE_COLUMNS)], alternate_call_sets={}).hide_inputs("type")


@dataclass(frozen=True)
class Fit:
    """The results of one fit. Its file is a NumPy archive with no pickle."""

    classes: np.ndarray
    probabilities: np.ndarray  # of the split's test samples, then of the job's `extra_samples`
    summary: dict[str, Any]  # see `Classifier.get_summary`
    seconds: float  # CPU time
    stored_model: bytes  # see `Classifier.serialize`

    def save(self, path: Path) -> None:
        """Write the fit to `path`, completely or not at all."""
        metadata = json.dumps({"format": FORMAT, "summary": self.summary, "seconds": self.seconds})
        arrays: dict[str, Any] = {"classes": self.classes, "probabilities": self.probabilities, "about": metadata}
        with write_atomically(path) as temporary_path:
            np.savez(temporary_path, allow_pickle=False, model=np.frombuffer(self.stored_model, np.uint8), **arrays)

    @classmethod
    def load(cls, path: Path) -> Self:
        """Read the fit in `path`."""
        with np.load(path) as arrays:
            metadata = json.loads(arrays["about"].item())
            if metadata["format"] > FORMAT:
                raise InputError(f"{path}: was written by a later release of mutstudy")
            model = arrays["model"].tobytes()
            return cls(arrays["classes"], arrays["probabilities"], metadata["summary"], metadata["seconds"], model)


@dataclass(frozen=True)
class Job:
    """One model on one split."""

    model: Classifier
    protocol: Protocol
    split: Split
    extra_samples: Dataset | None = None  # predicted after the split's test samples
    fit_params: Mapping[str, Any] = field(default_factory=dict)

    @property
    def key(self) -> str:
        """A hash of the data, the split, the settings, the seed and the model's version."""
        data = [self.protocol.dataset, self.protocol.labels, self.split.train, self.split.test, self.extra_samples]
        description = json.dumps(describe_value([self.model, data, self.fit_params]), sort_keys=True)
        return hashlib.sha256(description.encode()).hexdigest()[:32]

    def compute_fit(self) -> Fit:
        """Fit and predict on one thread, so that the result does not depend on how jobs are distributed."""
        start_seconds, thread_count = _get_cpu_seconds(), torch.get_num_threads()
        dataset, labels = self.protocol.dataset, self.protocol.labels[self.split.train]
        training = dataset[self.split.train]
        training = replace(training, samples=training.samples.assign(type=labels))
        torch.set_num_threads(1)
        try:
            with threadpool_limits(1):
                model = clone(self.model).fit(training, labels, **self.fit_params)
                held_out = filter(None, (dataset[self.split.test], self.extra_samples))
                parts = [model.predict_proba(_hide_labels(part)) for part in held_out]
                probabilities = np.concatenate([np.empty((0, len(model.classes_))), *parts], dtype=np.float32)
                classes, summary, stored_model = np.asarray(model.classes_, str), model.get_summary(), model.serialize()
        finally:
            torch.set_num_threads(thread_count)
        return Fit(classes, probabilities, summary, _get_cpu_seconds() - start_seconds, stored_model)
