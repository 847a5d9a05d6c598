import json
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

from mutstudy import InputError
from mutstudy.evaluation.cache import Job
from mutstudy.features.augmentation import AugmentationConfig
from mutstudy.features.blocks import BLOCKS, FeatureBlock, Markers
from mutstudy.genome.panel import get_shipped_panels
from mutstudy.models import serialization, trained_model
from mutstudy.models.calibration import UNREACHABLE, Calibration, CalibrationConfig, apply_temperature
from mutstudy.models.ensemble import Ensemble
from mutstudy.models.holdout import HoldoutConfig, assign_holdouts
from mutstudy.models.serialization import load_model
from mutstudy.models.source_bias import fit_form_model

SETTINGS = {"width": 32, "epochs": 15, "batch_size": 32, "replicate_count": 2}


@pytest.fixture(scope="module")
def training(small_dataset):
    return small_dataset[0][::2], small_dataset[1][::2]


@pytest.fixture(scope="module")
def held_out(small_dataset):
    return small_dataset[0][1::2], small_dataset[1][1::2]


@pytest.fixture(scope="module")
def fitted(training):
    return Ensemble(**SETTINGS).fit(*training)


def test_held_out_samples_are_typed_with_and_without_optional_inputs(fitted, held_out):
    dataset, labels = held_out
    assert fitted.score(dataset, labels) > 0.8
    assert fitted.score(dataset.hide_inputs("spectra", "segments", "sex", "age"), labels) > 0.7


def test_segments_alone_get_an_answer_and_nothing_gets_none(fitted, held_out):
    empty = held_out[0].filter_variants(np.zeros(len(held_out[0].variants), bool))
    assert_array_equal(fitted.predict(empty) != "", empty.segment_counts > 0)
    assert set(fitted.model_.predict(empty.hide_inputs("segments")).abstention_reasons) == {"no usable coding call"}


def test_depth_names_and_the_thread_count_change_nothing(fitted, training):
    dataset, labels = training
    samples = dataset.samples.assign(sample=dataset.samples["sample"] + "x", type="")
    masked = replace(dataset, samples=samples, variants=dataset.variants.assign(depth=np.float32(7)))
    assert Ensemble(**SETTINGS, n_jobs=2).fit(masked, labels).serialize() == fitted.serialize()
    assert_array_equal(fitted.predict_proba(masked), fitted.predict_proba(dataset))


def test_the_chunk_size_changes_nothing(fitted, held_out, monkeypatch):
    expected = fitted.predict_proba(held_out[0][:9])
    monkeypatch.setattr(trained_model, "CHUNK_SIZE", 1)
    assert_allclose(fitted.predict_proba(held_out[0][:9]), expected, atol=1e-5)


def test_tuning_samples_only_calibrate(fitted, training, held_out):
    dataset = replace(held_out[0], samples=held_out[0].samples.assign(type=np.roll(held_out[1], 7), study="other"))
    tuned = Ensemble(**SETTINGS).fit(*training, dataset)
    assert_array_equal(tuned.predict(dataset), fitted.predict(dataset))
    assert max(tuned.model_.calibration.temperatures) > max(fitted.model_.calibration.temperatures)


def test_a_field_that_only_one_type_has_does_not_name_that_type(small_dataset):
    dataset, labels = small_dataset
    labels = np.random.default_rng(0).permutation(np.arange(len(labels)) % 2)
    dataset = dataset.hide_inputs("sex", "age", "segments", "spectra")
    dataset = replace(dataset, samples=dataset.samples.assign(age=np.where(labels, 60.0, np.nan)))
    model = Ensemble(**SETTINGS).fit(dataset[::2], labels[::2].astype(str))
    with_age = replace(dataset[1::2], samples=dataset[1::2].samples.assign(age=60.0))
    gain = model.predict_proba(with_age)[:, 1] - model.predict_proba(with_age.hide_inputs("age"))[:, 1]
    assert abs(np.nanmean(gain)) < 0.15


def test_rare_types_are_pooled_and_the_prior_is_the_taxonomys(training):
    labels = np.where(np.arange(len(training[1])) < 3, "a rare type", training[1])
    model = Ensemble(**SETTINGS | {"epochs": 1}, min_type_patients=4, prior="taxonomy").fit(training[0], labels).model_
    prior = dict(zip(model.classes, model.prior, strict=True))
    assert set(prior) == {*training[1], "OTHER"}
    assert prior["PAAD"] > 3 * prior["LGG"]


def test_a_new_block_needs_no_other_change(training, held_out):
    @dataclass(eq=False)
    class Laterality(FeatureBlock):
        name = "laterality"

        def encode(self, dataset):
            return dataset.samples[["side"]].to_numpy(float)

        def transform(self, samples):
            return [samples.inputs[self.name]]

    def add_side(dataset):
        side = np.arange(len(dataset)) % 2
        return replace(dataset, samples=dataset.samples.assign(side=side), alternate_call_sets={}), side.astype(str)

    model = Ensemble(**SETTINGS, blocks=(Markers(), Laterality())).fit(*add_side(training[0]))
    assert model.score(*add_side(held_out[0])) > 0.9


def test_every_setting_is_in_the_cache_key(demo):
    blocks = (Markers(driver_rate=0.5), *BLOCKS[1:])
    models = Ensemble(), Ensemble(augmentation=AugmentationConfig(exome_to_panel=0.9)), Ensemble(blocks=blocks)
    keys = [Job(model, demo.cv20, demo.cv20.splits[0]).key for model in (*models, Ensemble(n_jobs=2))]
    assert len(set(keys[:3])) == 3
    assert keys[3] == keys[0]


def test_studies_rare_types_and_patients_are_held_out_whole():
    studies = np.repeat(["base", "second", "third", "sole source"], [900, 40, 40, 40])
    labels = np.r_[np.arange(900) % 3, [0] * 80, [3] * 40]
    rare_types = np.where((labels == 2), np.resize(list("abcde"), len(labels)), "")
    samples = pd.DataFrame({"study": studies, "patient": np.arange(len(labels))})
    samples.loc[3:300:3, "patient"] = np.arange(100) // 2 + 5000
    _, held_out, is_external = assign_holdouts(
        samples, labels, rare_types, 2, HoldoutConfig(), np.random.default_rng(0)
    )
    assert set(studies[is_external]) == {"second", "third"}
    table = pd.DataFrame(held_out.T)
    assert table[is_external].groupby(studies[is_external]).mean().to_numpy().tolist() == [[1, 0], [0, 1]]
    assert (table[labels == 2].groupby(rare_types[labels == 2]).nunique() == 1).all(axis=None)
    assert (table.groupby(samples.patient).nunique() == 1).all(axis=None)
    assert not held_out[:, studies == "sole source"].all(1).any()


def test_the_form_model_agrees_with_scikit_learn():
    rng = np.random.default_rng(0)
    forms = (rng.random((500, 4)) < 0.5).astype(float)
    labels = (forms @ rng.normal(size=(4, 3)) + rng.gumbel(size=(500, 3))).argmax(1)
    expected = LogisticRegression(C=0.5, fit_intercept=False, tol=1e-8).fit(forms, labels).predict_proba(forms)
    assert_allclose(softmax(forms @ fit_form_model(csr_array(forms), labels, 3, 2.0), 1), expected, atol=1e-3)


def simulate_cases(count, seed, *, temperature=1.0, **columns):
    rng = np.random.default_rng(seed)
    truth = rng.dirichlet(np.full(6, 0.15), count)
    labels = (truth.cumsum(1) < rng.random((count, 1))).sum(1).clip(max=5)
    cases = pd.DataFrame({"label": labels, "kind": 1, "study": "a", "stratum": 0, "is_external": False} | columns)
    return apply_temperature(truth, temperature), cases


def fit_calibration(*parts):
    probabilities, cases = np.concatenate([part[0] for part in parts]), pd.concat([part[1] for part in parts])
    return Calibration.fit(probabilities, cases, np.array(list("ABCDEF")), np.full(6, 1 / 6), CalibrationConfig())


def measure_guarantees(calibration, probabilities, cases):
    probabilities, kinds = apply_temperature(probabilities, calibration.temperatures[1]), cases.kind.to_numpy()
    is_high = calibration.get_confidence(probabilities, kinds) == "high"
    coverage = calibration.get_candidates(probabilities, kinds)[np.arange(len(cases)), cases.label].mean()
    return coverage, (probabilities.argmax(1) == cases.label)[is_high].mean()


def test_calibration_recovers_a_known_temperature_coverage_and_precision():
    calibration = fit_calibration(simulate_cases(4000, 0, temperature=0.5))
    assert calibration.temperatures[1] == pytest.approx(2, rel=0.1)
    assert measure_guarantees(calibration, *simulate_cases(4000, 1, temperature=0.5)) == pytest.approx(
        (0.905, 0.95), abs=0.025
    )


def test_the_guarantees_hold_in_the_worst_stratum_and_few_cases_are_never_high():
    overconfident = simulate_cases(1500, 1, temperature=0.4, stratum=1)
    calibration = fit_calibration(simulate_cases(6000, 0), overconfident, simulate_cases(10, 2, kind=2))
    coverage, precision = measure_guarantees(calibration, *simulate_cases(4000, 3, temperature=0.4))
    assert coverage > 0.88
    assert precision > 0.92
    assert (calibration.sample_counts[2], calibration.high_thresholds[2]) == (0, UNREACHABLE)


def test_a_stored_model_predicts_the_same(fitted, held_out, write_file):
    loaded = load_model(write_file(fitted.serialize(), "model.safetensors"))
    assert_array_equal(loaded.predict(held_out[0]).probabilities, fitted.predict_proba(held_out[0]))
    assert serialization.serialize_model(loaded) == fitted.serialize()


def test_any_changed_byte_or_truncation_is_refused(fitted, write_file):
    content = fitted.serialize()
    for position in [3, 50, 500, *np.random.default_rng(0).integers(len(content), size=12)]:
        damaged = bytearray(content)
        damaged[position] ^= 0x55
        for version in (bytes(damaged), content[:position]):
            with pytest.raises(InputError, match="damaged"):
                load_model(write_file(version, "model.safetensors"))


def test_weights_that_are_not_finite_and_later_formats_are_refused(fitted, write_file):
    def write_changed(**changes):
        arrays = safetensors.numpy.load(fitted.serialize()) | changes
        del arrays["checksum"]
        return write_file(safetensors.numpy.save(arrays | {"checksum": serialization.compute_checksum(arrays)}), "m")

    with pytest.raises(InputError, match="not finite"):
        load_model(write_changed(prior=np.full(4, np.nan)))
    with pytest.raises(InputError, match="later release"):
        load_model(write_changed(about=np.frombuffer(json.dumps({"format": 99}).encode(), np.uint8)))


def test_a_haematology_design_raises_the_prior_of_blood_cancers(training, held_out):
    labels = np.where(training[1] == "LGG", "LAML", training[1])
    model = Ensemble(**SETTINGS | {"epochs": 2}).fit(training[0], labels).model_
    samples = held_out[0].samples.assign(panel=np.resize(["AMLSG111", "IMPACT468"], len(held_out[0])))
    dataset = replace(held_out[0], samples=samples, panels=get_shipped_panels())
    features = model.encoder.transform(model.encoder.encode(dataset))
    assert_array_equal(features.is_haematology, samples.panel == "AMLSG111")
    change = model.get_log_probabilities(features)
    change -= model.get_log_probabilities(replace(features, is_haematology=np.zeros(len(dataset), bool)))
    odds = np.exp(change[:, model.classes == "LAML"] - change[:, model.classes == "PAAD"])[:, 0]
    assert_allclose(odds, np.where(features.is_haematology, 50, 1))
