"""`adapt`: new types, forgetting, the cross-validation and the recalibration."""

import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose

from mutstudy import InputError, adapt, predict, read_calls
from mutstudy.dataset.dataset import Dataset
from mutstudy.dataset.simulation import draw_types, simulate_maf, write_table
from mutstudy.files import NOTEBOOKS
from mutstudy.models.serialization import SHIPPED_MODEL, load_model
from mutstudy.prediction.adapt import assign_types, refit_calibration
from mutstudy.prediction.fine_tuning import compute_activations, get_output_layers


@pytest.fixture(scope="module")
def adapted(tmp_path_factory, run_command):
    """A model from 30 tumours of a new type and 10 of a known one, and the command's output."""
    directory = tmp_path_factory.mktemp("adapted")
    maf, sheet = simulate_maf(["PANET"] * 30 + ["LGG"] * 11, seed=5)
    sheet["type"] = ["Mine, rare"] * 30 + ["LGG"] * 10 + ["typo"]
    files = write_table(maf, directory / "calls.maf"), "--samples", write_table(sheet, directory / "sheet.tsv")
    process = run_command("adapt", *files, "--output", directory / "lab.safetensors")
    assert (process.returncode, process.stderr) == (0, "")
    return directory / "lab.safetensors", process.stdout


def test_command_prints_accuracy_before_and_after(adapted):
    rows = {line.split(maxsplit=3)[3]: line.split()[:3] for line in adapted[1].splitlines()[2:5]}
    assert rows["All"][0] == "40"
    assert rows["Mine, rare"][:2] == ["30", "0.0%"]
    assert float(rows["Mine, rare"][2][:-1]) >= 50
    assert "Types added: Mine, rare (30)\nLabels not used: typo (1)\n" in adapted[1]


def test_new_type_is_predicted_for_unseen_tumours_and_has_a_report(adapted, tmp_path):
    calls = write_table(simulate_maf(["PANET"] * 20, seed=6)[0], tmp_path / "new.maf")
    table = predict(calls, model=adapted[0], report=tmp_path / "report")
    assert (table.prediction == "Mine, rare").mean() >= 0.5
    assert "adapted on 40 tumours" in (tmp_path / "report/index.html").read_text()


def test_other_types_are_not_forgotten(adapted, tmp_path):
    maf, sheet = simulate_maf(draw_types(600, 7), seed=7)
    calls = write_table(maf, tmp_path / "others.maf")
    before, after = (
        predict(calls, model=model).merge(sheet).eval("type == prediction").mean() for model in (None, adapted[0])
    )
    assert after >= before - 0.03


def test_training_computes_the_models_own_probabilities():
    model = load_model()
    features = model.encoder.transform(
        model.encoder.encode(Dataset.from_calls(read_calls(NOTEBOOKS / "examples/simulated.maf")))
    )
    probabilities = torch.exp(compute_activations(model, [features]).mix_outputs(get_output_layers(model)))
    assert_allclose(probabilities, model.mix_networks(features), atol=1e-5)


def test_labels_become_known_new_other_or_unused_types():
    labels = ["READ", *["Mine", "mine"] * 3, *["SCLC"] * 5, "GIST", "typo", "NSCLC", *["Repeated"] * 5]
    samples = pd.DataFrame({"type": labels, "patient": [*map(str, range(15)), *["one"] * 5]})
    expected = ["COAD", *["Mine"] * 6, *["SCLC"] * 5, "OTHER", *[""] * 7]
    assert assign_types(samples, np.array(["COAD", "OTHER"])).tolist() == expected


@pytest.mark.parametrize(("type_count", "is_refitted"), [(1, False), (4, True)])
def test_only_a_mixed_cohort_can_sharpen_the_calibration(type_count, is_refitted):
    model, labels = load_model(), np.arange(400) % type_count
    temperatures = list(model.calibration.temperatures)
    probabilities = 0.6 * np.eye(len(model.classes))[labels] + 0.4 / len(model.classes)  # always correct
    refit_calibration(model, probabilities, pd.DataFrame({"kind": 2, "label": labels}))
    assert (model.calibration.temperatures[2] < temperatures[2]) == is_refitted
    assert model.calibration.temperatures[3:] == temperatures[3:]


def test_overconfidence_raises_the_temperature():
    model, labels = load_model(), np.zeros(60, int)
    probabilities = 0.9999 * np.eye(len(model.classes))[np.arange(60) % 2] + 0.0001 / len(model.classes)  # half wrong
    assert "temperature raised" in refit_calibration(model, probabilities, pd.DataFrame({"kind": 2, "label": labels}))
    assert model.calibration.temperatures[2] > 2


@pytest.mark.parametrize(
    ("output", "message"),
    [("calls.maf", "ends in .safetensors"), (SHIPPED_MODEL, "is the base model"), ("a.safetensors", "fewer than 5")],
)
def test_bad_output_or_too_few_patients_are_refused(write_file, tmp_path, output, message):
    sheet = write_file("sample,type\nSIMULATED-LGG,LGG\n", "sheet.csv")
    with pytest.raises(InputError, match=message):
        adapt(NOTEBOOKS / "examples/simulated.maf", samples=sheet, output=tmp_path / output)
    assert not list(tmp_path.iterdir())
