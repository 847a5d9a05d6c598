"""Compute the fits that are not in the cache, on local cores or on a Dask cluster."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from joblib import Parallel, delayed
from tqdm import tqdm
lazy import cloudpickle
lazy from distributed import Client, as_completed

from mutstudy.dataset.storage import load_entry
from mutstudy.errors import InputError
from mutstudy.evaluation.cache import Fit, Job
from mutstudy.evaluation.splits import Protocol


def _compute_fit(key: str, job: Job, protocol: Protocol | None = None) -> tuple[str, Fit]:
    return key, replace(job, protocol=protocol or job.protocol).compute_fit()


@dataclass(frozen=True)
class Runner:
    """Saves each fit as it finishes. Only this process writes, so workers need no shared disk."""

    directory: Path
    cores: int = -1  # -1 for all
    scheduler: str | None = None
    seconds_by_key: dict[str, float] = field(default_factory=dict)  # the CPU time of each fit returned so far

    def run(self, jobs: Sequence[Job], title: str = "Fitting") -> list[Fit]:
        """Return the fit of each of `jobs`, computing any that is missing or damaged. `title` labels the bar."""
        keys = [job.key for job in jobs]
        fits = {key: fit for key in set(keys) if (fit := self._load_fit(key))}
        if missing := {key: job for key, job in zip(keys, jobs, strict=True) if key not in fits}:
            finished = self._compute_on_cluster(missing) if self.scheduler else self._compute_locally(missing)
            for key, fit in tqdm(finished, title, len(missing), unit="fit", leave=False):
                fit.save(self._get_path(key))
            fits |= {key: Fit.load(self._get_path(key)) for key in missing}
        self.seconds_by_key.update((key, fit.seconds) for key, fit in fits.items())
        return [fits[key] for key in keys]

    def _get_path(self, key: str) -> Path:
        return self.directory / f"{key}.npz"

    def _load_fit(self, key: str) -> Fit | None:
        return load_entry(Fit.load, self._get_path(key))

    def _compute_locally(self, jobs: Mapping[str, Job]) -> Iterator[tuple[str, Fit]]:
        cores = self.cores if len(jobs) > 1 else 1
        pool = Parallel(cores, return_as="generator_unordered", batch_size=1, pre_dispatch="n_jobs", max_nbytes=None)
        with warnings.catch_warnings():
            # joblib replaces a worker whose memory has grown, between two jobs. Nothing is lost.
            warnings.filterwarnings("ignore", "A worker stopped while some jobs")
            # Another run that shares the directory may finish a job before it is dispatched here.
            yield from pool(delayed(_compute_fit)(key, job) for key, job in jobs.items() if not self._load_fit(key))

    def _compute_on_cluster(self, jobs: Mapping[str, Job]) -> Iterator[tuple[str, Fit]]:
        try:
            client = Client(self.scheduler, set_as_default=False)
        except OSError:
            raise InputError(f"no Dask scheduler answers at {self.scheduler}") from None
        with client, warnings.catch_warnings():
            # The data is sent as a task, not scattered, so that the scheduler can send it again if workers die.
            warnings.filterwarnings("ignore", "Sending large graph")
            data: dict[int, Any] = {}
            for job in jobs.values():
                if id(job.protocol) not in data:
                    data[id(job.protocol)] = client.submit(
                        cloudpickle.loads, cloudpickle.dumps(job.protocol), pure=False
                    )
            futures = [
                client.submit(_compute_fit, key, replace(job, protocol=None), data[id(job.protocol)], pure=False)  # type: ignore[arg-type]
                for key, job in jobs.items()
            ]
            for _, result in as_completed(futures, with_results=True, loop=client.loop):
                yield result
