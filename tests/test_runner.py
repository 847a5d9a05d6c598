"""Fits: their keys, their cache, and the ways to distribute them."""

import errno
import gzip
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from distributed import Client
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import RidgeClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier

from mutstudy import Study
from mutstudy.evaluation.cache import Fit, Job
from mutstudy.evaluation.predictions import build_prediction_table, read_predictions
from mutstudy.evaluation.runner import Runner
from mutstudy.evaluation.splits import Protocol, Split, split_by_patient
from mutstudy.features.gene_matrix import build_gene_matrix
from mutstudy.models.ensemble import Ensemble
from mutstudy.models.gene_matrix_classifier import GeneMatrixClassifier
from mutstudy.models.spinn import Spinn
from mutstudy.models.transformer import Transformer
from tests.blocking_classifier import TIMEOUT_SECONDS, BlockingClassifier, wait_until

ROOT = Path(__file__).parents[1]
MODELS = {
    "transformer": Transformer(width=8, heads=1, epochs=2),
    "spinn": GeneMatrixClassifier(Spinn((8, 8), steps=10), {"group": [0.1, 1]}, inner_folds=1),
    "ensemble": Ensemble(width=8, epochs=2, replicate_count=1),
}


def pool_probabilities(fits):
    return np.concatenate([fit.probabilities for fit in fits])


def list_saved_fits(directory):
    return {path: path.stat().st_mtime_ns for path in directory.glob("[!.]*.npz")}


@pytest.fixture(scope="module")
def protocol(small_dataset):
    return Protocol("small", *small_dataset, split_by_patient(small_dataset[0].samples, 4, 0))


@pytest.fixture(scope="module")
def expected(protocol):
    return pool_probabilities(Job(BlockingClassifier(), protocol, split).compute_fit() for split in protocol.splits)


@pytest.fixture
def jobs(protocol, tmp_path):
    """Four jobs, of which the third blocks."""
    return [Job(BlockingClassifier(str(tmp_path), split.name == "2"), protocol, split) for split in protocol.splits]


@pytest.mark.parametrize("name", MODELS)
def test_held_out_samples_and_labels_do_not_reach_the_model(small_dataset, name):
    dataset, labels = small_dataset
    split = Split("0", np.arange(10, len(labels)), np.arange(10))
    swapped = Protocol("swapped", dataset[np.r_[20:30, split.train]], np.r_[["WRONG"] * 10, labels[10:]], (split,))
    original = Protocol("original", dataset, labels, (split,))
    first, second = (Job(MODELS[name], protocol, split, dataset[:5]).compute_fit() for protocol in (original, swapped))
    assert_array_equal(first.probabilities[10:], second.probabilities[10:])
    assert first.stored_model == second.stored_model


def test_a_held_out_samples_type_is_blanked(protocol):
    columns = Job(BlockingClassifier(), protocol, protocol.splits[0]).compute_fit().summary
    assert columns["type"] == [""]
    assert not set(protocol.labels) & {value for values in columns.values() for value in values}


@pytest.mark.parametrize("name", MODELS)
def test_a_seed_repeats_its_result(protocol, name):
    model = MODELS[name]
    other = replace(model, model=replace(model.model, seed=1)) if name == "spinn" else replace(model, seed=1)
    first, repeated, reseeded = (Job(m, protocol, protocol.splits[0]).compute_fit() for m in (model, model, other))
    assert_array_equal(first.probabilities, repeated.probabilities)
    assert not np.array_equal(first.probabilities, reseeded.probabilities, equal_nan=True)


def test_any_change_of_data_or_settings_changes_the_key(protocol, monkeypatch):
    @dataclass
    class Settings:
        hidden_from_repr: int = field(repr=False)

    job, dataset = Job(MODELS["spinn"], protocol, protocol.splits[0]), protocol.dataset

    def replace_data(**changes):
        return replace(job, protocol=replace(protocol, dataset=replace(dataset, **changes)))

    assert replace(job, protocol=replace(protocol, dataset=dataset[:])).key == job.key
    assert replace(job, model=Ensemble(n_jobs=2)).key == replace(job, model=Ensemble()).key
    variants = [
        job,
        replace(job, model=replace(job.model, model=replace(job.model.model, steps=11))),
        *(replace(job, model=Ensemble(augmentation=Settings(value))) for value in (1, 2)),
        replace(job, model=GeneMatrixClassifier(KNeighborsClassifier(weights=lambda distances: distances + 1))),
        replace(job, model=GeneMatrixClassifier(KNeighborsClassifier(weights=lambda distances: distances + 2))),
        replace(job, split=protocol.splits[1]),
        replace(job, extra_samples=dataset[:3]),
        replace(job, fit_params={"tuning": dataset[:3]}),
        replace(job, protocol=protocol.shuffle_labels(0)),
        *(replace(job, protocol=protocol.hide_inputs(name)) for name in ("spectra", "segments", "sex", "age")),
        replace_data(alternate_call_sets={}),
        replace_data(variants=dataset.variants.assign(vaf=dataset.variants.vaf / 2)),
    ]
    keys = {variant.key for variant in variants}
    monkeypatch.setattr(Spinn, "version", 99)
    assert len(keys | {job.key}) == len(variants) + 1


def test_a_fit_of_format_1_opens():
    fit = Fit.load(ROOT / "tests/stored/fit-1.npz")
    assert fit.classes.tolist() == ["LGG", "PAAD"]
    assert_allclose(fit.probabilities[0], [0.8319555, 0.1680445], atol=1e-6)


def test_a_damaged_fit_is_recomputed(jobs, expected, tmp_path):
    (tmp_path / "released").touch()
    fits = Runner(tmp_path, 1).run(jobs)
    empty, truncated, flipped, intact = (tmp_path / f"{job.key}.npz" for job in jobs)
    modification_time = intact.stat().st_mtime_ns
    empty.write_bytes(b"")
    truncated.write_bytes(truncated.read_bytes()[:-100])
    flipped.write_bytes(flipped.read_bytes().replace(fits[2].probabilities[0].tobytes(), bytes(16)))
    assert_array_equal(pool_probabilities(Runner(tmp_path, 1).run(jobs)), expected)
    assert intact.stat().st_mtime_ns == modification_time


def test_a_full_disk_loses_no_finished_fit(jobs, expected, tmp_path, monkeypatch):
    save, cache = np.savez, tmp_path / "cache"
    (tmp_path / "released").touch()

    def save_until_full(path, **arrays):
        if len(list_saved_fits(cache)) < 2:
            return save(path, **arrays)
        path.write_bytes(b"PK half a file")
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(np, "savez", save_until_full)
        Runner(cache, 1).run(jobs)
    saved = list_saved_fits(cache)
    assert len(saved) == len(list(cache.iterdir())) == 2
    assert_array_equal(pool_probabilities(Runner(cache, 1).run(jobs)), expected)
    assert saved.items() <= list_saved_fits(cache).items()


def test_a_killed_run_resumes_and_two_runs_share_a_cache(jobs, expected, tmp_path):
    pd.to_pickle((Runner(tmp_path, 1), jobs), tmp_path / "work")
    code = "import pandas, sys; runner, jobs = pandas.read_pickle(sys.argv[1]); runner.run(jobs)"
    command = [sys.executable, "-c", code, tmp_path / "work"]
    with subprocess.Popen(command, cwd=ROOT) as killed:
        wait_until(lambda: (tmp_path / "waiting").exists() or killed.poll() is not None)
        killed.kill()
    saved = list_saved_fits(tmp_path)
    assert len(saved) == 2
    (tmp_path / "released").touch()
    assert [run.wait() for run in [subprocess.Popen(command, cwd=ROOT) for _ in range(2)]] == [0, 0]
    assert saved.items() <= list_saved_fits(tmp_path).items()
    assert_array_equal(pool_probabilities(Fit.load(tmp_path / f"{job.key}.npz") for job in jobs), expected)


def test_local_cores_give_the_same_results(protocol, tmp_path):
    jobs = [Job(MODELS["transformer"], protocol, split) for split in protocol.splits[:2]]
    expected = pool_probabilities(job.compute_fit() for job in jobs)
    assert_array_equal(pool_probabilities(Runner(tmp_path, 2).run(jobs)), expected)


def test_a_cluster_repeats_the_fit_of_a_killed_worker(jobs, expected, tmp_path, monkeypatch):
    """The first worker is killed while it is blocked in a fit, so no step depends on timing."""
    for name in ("COMM__TIMEOUTS__CONNECT", "COMM__TIMEOUTS__TCP", "SCHEDULER__WORKER_TTL"):
        monkeypatch.setenv(f"DASK_DISTRIBUTED__{name}", f"{TIMEOUT_SECONDS}s")
    processes, scheduler_file = [], tmp_path / "scheduler.json"

    def start_process(program, *arguments):
        options = ["--host", "127.0.0.1", "--scheduler-file", scheduler_file, "--dashboard-address", "127.0.0.1:0"]
        command = [sys.executable, "-m", "dask", program, *options, "--no-dashboard", *arguments]
        processes.append(subprocess.Popen(command, cwd=ROOT))

    try:
        start_process("scheduler", "--port", "0")
        start_process("worker", "--nthreads", "1", "--no-nanny")
        with Client(scheduler_file=scheduler_file, timeout=TIMEOUT_SECONDS) as client, ThreadPoolExecutor() as pool:
            running = pool.submit(Runner(tmp_path, scheduler=client.scheduler.address).run, jobs)
            try:
                wait_until(lambda: (tmp_path / "waiting").exists() or running.done())
            finally:
                processes[1].kill()
                processes[1].wait()
                (tmp_path / "released").touch()
                start_process("worker", "--nthreads", "1", "--no-nanny")
            assert_array_equal(pool_probabilities(running.result(TIMEOUT_SECONDS)), expected)
    finally:
        for process in processes:
            process.kill()
            process.wait()


@pytest.mark.parametrize("model", [RidgeClassifier(), GaussianNB()], ids=["no predict_proba", "no sparse input"])
def test_any_scikit_learn_classifier_is_evaluated(demo, protocol, model):
    table, split = demo.evaluate({"model": model}, protocol.take_splits(1))["model"].table, protocol.splits[0]
    matrix = build_gene_matrix(protocol.dataset).toarray()
    expected = model.fit(matrix[split.train], protocol.labels[split.train]).predict(matrix[split.test])
    assert table.iloc[:, 3:].idxmax(axis=1).tolist() == expected.tolist()


def test_a_type_absent_from_training_has_probability_zero(demo, protocol):
    labels = protocol.labels.copy()
    labels[protocol.splits[0].test[0]] = "RARE"
    table = demo.evaluate({0: BlockingClassifier()}, replace(protocol, labels=labels))[0].table
    assert_allclose(table.iloc[:, 3:].sum(axis=1, skipna=False), 1, atol=1e-6)
    assert (table.RARE[table.split == "0"] == 0).all()


def test_hyperparameters_override_in_order(tmp_path):
    (tmp_path / "s.yaml").write_text(
        "simulate: 200\nbudget: quick\nhyperparameters:\n  transformer: {width: 24, heads: 4, layers: 3}\n"
        "  ensemble: {epochs: 3}\n  multistudy_ensemble: {prior: taxonomy}\n"
    )
    study = Study(tmp_path / "s.yaml", hyperparameters={"transformer": {"width": None, "heads": 3, "layers": 2}})
    model = study.build_model("transformer", layers=5)
    assert (model.epochs, model.width, model.heads, model.layers) == (study.budget.transformer["epochs"], 24, 3, 5)
    ensembles = map(study.build_model, ["ensemble", "multistudy_ensemble"])
    assert [(model.epochs, model.prior) for model in ensembles] == [(3, "training"), (3, "taxonomy")]


def test_training_reads_no_test_sample(demo, monkeypatch):
    def stop_before_fitting(runner, jobs, title):
        raise InterruptedError(*jobs)

    monkeypatch.setattr(Runner, "run", stop_before_fitting)
    with pytest.raises(InterruptedError) as stopped:
        demo.train_ensemble()
    (job,) = stopped.value.args
    assert (job.extra_samples, len(job.split.test)) == (None, 0)
    assert set(job.protocol.dataset.samples.role) == {"train"}
    assert set(job.fit_params["tuning"].samples.role) == {"tuning"}


def test_published_text_stays_text_and_round_trips(demo, small_dataset):
    names = ["=1+1", "'=1", "007", "NA", '-a,"b"', "@x\ny"]
    dataset, classes = small_dataset[0][:6], np.array(["+ve", "Lung, small cell", "NA"])
    dataset = replace(dataset, samples=dataset.samples.assign(sample=names))
    table = build_prediction_table(dataset, np.tile(classes, 2), "0", classes, np.tile([0.5, 0.25, 0.25], (6, 1)))
    demo.publish("text", table)
    path = demo.output / "predictions/text.csv.gz"
    assert gzip.decompress(path.read_bytes()).startswith(
        b"sample,label,split,'+ve,\"Lung, small cell\",NA\n'=1+1,'+ve,"
    )
    pd.testing.assert_frame_equal(read_predictions(path), table)
