"""A study: its data, its budget, and the directories of its fits and results. Every notebook opens one."""

import hashlib
import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd

from mutstudy.dataset.assembly import Assembly, Audit, assemble_study, list_input_files
from mutstudy.dataset.dataset import Dataset
from mutstudy.dataset.rules import mask_confounded_fields
from mutstudy.dataset.simulated_study import simulate_study
from mutstudy.dataset.storage import load_assembly, load_entry, save_assembly
from mutstudy.dataset.study_file import StudyFile, find_study_file, load_study_file
from mutstudy.errors import InputError
from mutstudy.evaluation import splits
from mutstudy.evaluation.budget import BUDGETS
from mutstudy.evaluation.cache import Fit, Job
from mutstudy.evaluation.predictions import build_prediction_table, write_predictions
from mutstudy.evaluation.runner import Runner
from mutstudy.evaluation.splits import Protocol
from mutstudy.files import PACKAGE, claim_directory
from mutstudy.genome.gene_map import get_gene_map
from mutstudy.genome.panel import Panel, get_shipped_panels
from mutstudy.io.panel import read_panel
lazy from mutstudy.dataset.download import download_study
lazy from mutstudy.models.base import Classifier
lazy from mutstudy.models.baselines import Boosting, DeepNetwork, Svm
lazy from mutstudy.models.gene_matrix_classifier import GeneMatrixClassifier
lazy from mutstudy.models.serialization import deserialize_model
lazy from mutstudy.models.spinn import Spinn
lazy from mutstudy.models.trained_model import TrainedModel

# The package files on which an assembled study depends.
ASSEMBLY_PATTERNS = ("genome/*.py", "io/*.py", "dataset/*.py", "data/*.npz", "data/*.npy", "data/*.gz", "data/*.json")
MIN_HOLDOUT_PATIENTS = 5  # a smaller type cannot be stratified over nested splits


def compute_checksum(path: Path) -> str:
    """Return the SHA-256 of a file."""
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


@dataclass(frozen=True)
class Result:
    """One model over the splits of a protocol."""

    table: pd.DataFrame  # see `build_prediction_table`
    fits: list[Fit]


class Study:
    """A study's data, splits and cached fits.

    Parameters
    ----------
    study
        `demo`, `mc3`, `composite`, the path of a study file, or a cBioPortal study directory.
    budget
        `quick`, `standard` or `paper`. By default, the study file's.
    output
        The directory of results. By default, `runs/NAME-BUDGET`.
    cache
        The directory of downloads, datasets and fits, which studies and runs can share. By default, `runs/cache`.
    cores
        The number of fits computed at once, or -1 for one per core.
    scheduler
        The address of a Dask scheduler, whose workers then compute the fits.
    hyperparameters
        Settings by model name. They override the budget's and the study file's. A value of None is ignored.

    Examples
    --------
    >>> study = Study("demo")
    >>> results = study.evaluate({"forest": RandomForestClassifier(random_state=0)}, study.cv20)
    >>> metrics.headline(results["forest"].table)
    """

    def __init__(
        self,
        study: str | Path | Study = "demo",
        budget: str | None = None,
        *,
        output: str | Path | None = None,
        cache: str | Path | None = None,
        cores: int = -1,
        scheduler: str | None = None,
        hyperparameters: Mapping[str, Mapping[str, Any]] | None = None,
    ) -> None:
        # A notebook's `study = Study(study)` may be run twice.
        self.source: str | Path = study.source if isinstance(study, Study) else study
        self.file = load_study_file(self.source)
        self.directory = find_study_file(self.source).parent
        self.budget_name = budget or self.file.budget
        if self.budget_name not in BUDGETS:
            raise InputError(f"the budget must be one of {', '.join(BUDGETS)}, not {budget}")
        self.budget, self.seed = BUDGETS[self.budget_name], self.file.seed
        # JupyterLab starts a notebook in its own directory.
        runs = Path("../runs" if Path.cwd().name == "notebooks" else "runs")
        self.output = Path(output or runs / f"{self.file.name}-{self.budget_name}").resolve()
        self.cache = Path(cache or runs / "cache").resolve()
        self.runner = Runner(self.cache / "fits", cores, scheduler)
        self.hyperparameters: dict[str, dict[str, Any]] = dict(self.file.hyperparameters)
        for name, settings in (hyperparameters or {}).items():
            overrides = {key: value for key, value in settings.items() if value is not None}
            self.hyperparameters[name] = self.hyperparameters.get(name, {}) | overrides
        for name, settings in self.hyperparameters.items():
            self.budget.build_model(name, self.seed, **settings)  # a wrong name fails before any work

    @cached_property
    def resolved_file(self) -> StudyFile:
        """The study file, with the files that it simulates or downloads."""
        if self.file.download:
            return download_study(self.file, self.cache / "downloads")
        return simulate_study(self.file, self.cache / "simulated") if self.file.simulate else self.file

    @cached_property
    def checksums(self) -> pd.Series:
        """The SHA-256 of each input file, by its call set or study and its name."""
        files = list_input_files(self.resolved_file)
        return pd.Series([compute_checksum(path) for _, path in files], [f"{name}/{path.name}" for name, path in files])

    @cached_property
    def data_key(self) -> str:
        """A hash of the input files, and of the settings and code that assemble them."""
        code = [compute_checksum(path) for pattern in ASSEMBLY_PATTERNS for path in sorted(PACKAGE.glob(pattern))]
        unused = {"name", "description", "budget", "min_patients", "hyperparameters"}
        settings = self.resolved_file.model_dump_json(exclude=unused)
        return hashlib.sha256(json.dumps([list(self.checksums.items()), settings, code]).encode()).hexdigest()[:32]

    @cached_property
    def _assembly(self) -> Assembly:
        path = self.cache / "datasets" / f"{self.data_key}.zip"
        if assembly := load_entry(load_assembly, path):
            return assembly
        save_assembly(assemble_study(self.resolved_file), path)
        return load_assembly(path)

    def _attach_panels(self, dataset: Dataset) -> Dataset:
        """Read the panels that `dataset` names. A path is relative to the study file."""
        panels: dict[str, Panel] = {}
        for name in sorted(set(dataset.samples.panel) - {""}):
            path = self.directory / Path(os.path.expandvars(name)).expanduser()
            panels[name] = read_panel(path if name not in get_shipped_panels() and path.is_file() else name)
        return replace(dataset, panels=panels)

    @cached_property
    def dataset(self) -> Dataset:
        """The samples of all studies. Each patient has one role."""
        return self._attach_panels(self._assembly.dataset)

    @cached_property
    def cohort(self) -> Dataset:
        """The samples of the papers' protocols: labelled `train` samples with a coding call, without promoter calls."""
        return self._attach_panels(self._assembly.cohort)

    @property
    def audit(self) -> Audit:
        """What assembly left out or changed."""
        return self._assembly.audit

    def get_samples(self, role: str) -> Dataset:
        """Return the samples of `dataset` whose role is `role`: `train`, `tuning` or `test`."""
        return self.dataset[(self.dataset.samples.role == role).to_numpy()]

    def get_external_samples(self, role: str) -> Dataset:
        """Return the external validation samples of models trained on `cohort`. `role` is `tuning` or `test`."""
        external = self._assembly.external
        return self._attach_panels(external[(external.samples.role == role).to_numpy()])

    def build_cross_validation(self, name: str, dataset: Dataset) -> Protocol:
        """Apply the transformer paper's protocol to `dataset`: common types only, in eight stratified folds."""
        dataset = splits.select_common_types(dataset, max(self.file.min_patients, splits.FOLD_COUNT))
        folds = splits.split_by_patient(dataset.samples, splits.FOLD_COUNT, self.seed)
        return Protocol(name, dataset, dataset.samples["type"].to_numpy(str), folds)

    def build_single_pipeline(self, call_set: str) -> Protocol:
        """Apply `build_cross_validation` to the calls of `call_set` alone, with its confounded fields masked."""
        protocol = self.build_cross_validation(call_set, self._attach_panels(self.audit.call_sets[call_set]))
        return replace(protocol, dataset=mask_confounded_fields(protocol.dataset, protocol.labels))

    def _build_holdout(self, name: str, test_fraction: float) -> Protocol:
        """Make stratified random splits. The SPINN paper leaves out KIRC, and keeps READ apart from COAD."""
        dataset = replace(self.cohort, samples=self.cohort.samples.assign(type=self.cohort.samples.source_type))
        if self.file.reproduces_papers:
            dataset = dataset[(dataset.samples["type"] != "KIRC").to_numpy()]
        dataset = splits.select_common_types(dataset, MIN_HOLDOUT_PATIENTS)
        repeats = splits.split_at_random(dataset.samples, test_fraction, self.seed)
        return Protocol(name, dataset, dataset.samples["type"].to_numpy(str), repeats)

    @cached_property
    def cv20(self) -> Protocol:
        """The transformer paper's protocol."""
        return self.build_cross_validation("cv20", self.cohort).take_splits(self.budget.folds)

    @cached_property
    def holdout32(self) -> Protocol:
        """The SPINN paper's 90/10 splits."""
        return self._build_holdout("holdout32", 0.1).take_splits(self.budget.splits_90)

    @cached_property
    def holdout32_80(self) -> Protocol:
        """The SPINN paper's 80/20 splits."""
        return self._build_holdout("80/20", 0.2).take_splits(self.budget.splits_80)

    @cached_property
    def full_training_split(self) -> Protocol:
        """All of `cohort`, as one training set."""
        return splits.build_training_protocol("external", self.cohort)

    def _get_labelled_samples(self, role: str) -> Dataset:
        samples = self.dataset.samples  # `panels` is rebuilt, so that it has no design of another role
        return self._attach_panels(self.dataset[((samples.role == role) & (samples["type"] != "")).to_numpy()])

    @cached_property
    def training_split(self) -> Protocol:
        """Every labelled `train` sample of all studies, as one training set."""
        return splits.build_training_protocol("multistudy", self._get_labelled_samples("train"))

    def build_model(self, name: str, /, **overrides: Any) -> Any:
        """Build an unfitted model.

        Parameters
        ----------
        name
            One of `budget.MODEL_NAMES`, such as `transformer`, `spinn` or `ensemble`. `multistudy_ensemble` is the
            model of `train_ensemble`; it takes the hyperparameters of `ensemble`, and then its own.
        **overrides
            Settings that override, in rising order, the budget's, the study file's and the constructor's.

        Returns
        -------
        A scikit-learn classifier. A name or setting that does not exist raises InputError.
        """
        settings = self.hyperparameters.get(name.removeprefix("multistudy_"), {}) | self.hyperparameters.get(name, {})
        if name.endswith("ensemble") and self.file.panel_genes:
            is_covered = read_panel(self.file.panel_genes).gene_coverage > 0
            settings = {"panel_genes": get_gene_map().names[is_covered].tolist()} | settings
        return self.budget.build_model(name, self.seed, **settings | overrides)

    def _wrap_model(self, model: Any) -> Classifier:
        is_native = isinstance(model, Classifier) and not isinstance(model, Boosting | DeepNetwork | Spinn | Svm)
        return model if is_native else GeneMatrixClassifier(model, seed=self.seed)

    def evaluate(self, models: Mapping[Any, Any], protocol: Protocol) -> dict[Any, Result]:
        """Fit each model on each split, or load the cached fit, and pool the predictions for the test samples.

        Parameters
        ----------
        models
            Unfitted models by name. Any other scikit-learn classifier gets the binary sample-by-gene matrix.
        protocol
            The data and splits, such as `cv20`.

        Returns
        -------
        A result per name.
        """
        jobs = [Job(self._wrap_model(model), protocol, split) for model in models.values() for split in protocol.splits]
        all_fits, results = iter(self.runner.run(jobs, protocol.name)), {}
        tests = [(protocol.dataset[split.test], protocol.labels[split.test], split.name) for split in protocol.splits]
        for name in models:
            fits = [next(all_fits) for _ in tests]
            classes = np.unique(np.concatenate([fit.classes for fit in fits]))
            tables = []
            for test, fit in zip(tests, fits, strict=True):
                # A type that is absent from a split's training samples has probability 0.
                probabilities = fit.probabilities @ (fit.classes[:, None] == classes)
                tables.append(build_prediction_table(*test, classes, probabilities))
            results[name] = Result(pd.concat(tables, ignore_index=True), fits)
        return results

    def evaluate_external(self, models: Mapping[Any, Any], protocol: Protocol) -> dict[Any, Result]:
        """Fit each of `models` on the first split of `protocol`, and predict the external `test` samples.

        Parameters and results are those of `evaluate`. In the tables, `split` is the study.
        """
        test, tuning = self.get_external_samples("test"), self.get_external_samples("tuning")
        split = replace(protocol.splits[0], test=protocol.splits[0].test[:0])
        jobs = [
            Job(model, protocol, split, test, {"tuning": tuning} if model.uses_tuning and len(tuning) else {})
            for model in map(self._wrap_model, models.values())
        ]
        keys = test, test.samples["type"], test.samples.study
        return {
            name: Result(build_prediction_table(*keys, fit.classes, fit.probabilities), [fit])
            for name, fit in zip(models, self.runner.run(jobs, protocol.name), strict=True)
        }

    def train_ensemble(self) -> TrainedModel:
        """Fit `multistudy_ensemble` on `training_split`, or load the cached fit. No `test` sample is read.

        Returns
        -------
        The model that `mutstudy train` writes. The `tuning` samples, if any, help to calibrate it.
        """
        model = self.build_model("multistudy_ensemble", n_jobs=joblib.effective_n_jobs(self.runner.cores))
        protocol, tuning = self.training_split, self._get_labelled_samples("tuning")
        job = Job(model, protocol, protocol.splits[0], fit_params={"tuning": tuning} if len(tuning) else {})
        return deserialize_model(self.runner.run([job], "Training")[0].stored_model)

    def publish(self, name: str, table: pd.DataFrame) -> None:
        """Write the predictions `table` to `predictions/NAME.csv.gz` in the output directory."""
        claim_directory(self.output, "run")
        write_predictions(table, self.output / "predictions" / f"{name}.csv.gz")
