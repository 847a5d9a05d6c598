"""`evaluate`: label mapping, the scores against scikit-learn's, and the ranking of mislabels."""

import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax
from sklearn.metrics import precision_recall_fscore_support

from mutstudy import InputError, evaluate, predict
from mutstudy.dataset.simulation import simulate_maf, write_table
from mutstudy.prediction.evaluate import compute_label_probabilities, map_labels


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    maf, sheet = simulate_maf(["LGG", "PAAD", "SKCM", "KIRC"] * 15, seed=3)
    return write_table(maf, tmp_path_factory.mktemp("cohort") / "calls.maf"), sheet


def test_scores_equal_those_of_scikit_learn(cohort, tmp_path):
    calls, sheet = cohort
    table = evaluate(calls, samples=write_table(sheet, tmp_path / "sheet.tsv"))
    expected, summary = predict(calls).merge(sheet).set_index("sample").loc[table["sample"]], table.attrs["summary"]
    assert table.columns.tolist() == ["sample", "type", "prediction", "label_probability", "suspect"]
    assert table.label_probability.is_monotonic_increasing
    assert table.suspect.eq("yes").tolist() == (table.label_probability < 0.5).tolist()
    assert table.suspect.eq("yes").mean() < 0.1
    value, low, high = summary["accuracy"]["Top-1"]
    assert value == pytest.approx((expected.type == expected.prediction).mean())
    assert low < value <= high
    scores = pd.DataFrame(summary["types"]).T
    reference = precision_recall_fscore_support(
        expected.type, expected.prediction, labels=scores.index, zero_division=0
    )
    assert_allclose(scores[["Precision", "Recall", "F-score", "Samples"]].T, reference)
    assert summary["confusion"]["LGG"]["LGG"] == ((expected.type == "LGG") & (expected.prediction == "LGG")).sum()


def test_command_ranks_swapped_labels_first_and_lists_unmapped_ones(cohort, run_command, tmp_path):
    calls, sheet = cohort[0], cohort[1].copy()
    certain = predict(calls).merge(sheet).query("type == prediction").nlargest(2, "probability")["sample"]
    sheet.loc[sheet["sample"].isin(certain), "type"] = "Prostate adenocarcinoma"
    others = sheet.index[~sheet["sample"].isin(certain)]
    sheet.loc[others[:3], "type"] = ["=mystery", "NSCLC", ""]
    sheet.loc[len(sheet)] = ["no calls", "LGG"]
    process = run_command("evaluate", calls, "--samples", write_table(sheet, tmp_path / "sheet.tsv"))
    table = pd.read_csv(io.StringIO(process.stdout), sep="\t")
    assert process.returncode == 0
    assert set(certain) <= set(table["sample"][:4])
    assert table[table["sample"].isin(certain)][["type", "suspect"]].to_numpy().tolist() == [["PRAD", "yes"]] * 2
    assert table.tail(3)[["type", "suspect"]].to_numpy().tolist() == [
        ["'=mystery", "no"],
        ["NSCLC", "no"],
        ["LGG", "no"],
    ]
    for text in (
        "58 labelled tumours; 1 with no answer",
        "not scored: =mystery (1), NSCLC (1)",
        "no label, not scored: 1",
    ):
        assert text in process.stderr


def test_labels_map_from_codes_names_and_the_models_own_types():
    labels = pd.Series(["READ", "ccrcc", "Small Cell Lung Cancer", "mine", "NSCLC", "mystery", ""])
    mapped = map_labels(labels, np.array(["COAD", "KIRC", "Mine"]))
    assert mapped.tolist() == ["COAD", "KIRC", "SCLC", "Mine", "", "", ""]


def test_type_that_the_model_lacks_is_consistent_with_other_and_its_group():
    classes, prior = np.array(["KIRC", "LGG", "OTHER"]), np.full(3, 1 / 3)
    probabilities = (0.001 + 0.997 * np.eye(3))[[0, 2, 1, 0, 0]]
    result = compute_label_probabilities(probabilities, pd.Series(["KIRP", "KIRP", "KIRP", "THYM", ""]), classes, prior)
    assert (result[:4] > 0.5).tolist() == [True, True, False, False]
    assert np.isnan(result[4])


@pytest.mark.parametrize("shares", [[0.5, 0.3, 0.1, 0.1], [1, 0, 0, 0]], ids=["mixed", "one type"])
def test_label_probability_is_calibrated_on_a_cohort_with_known_mislabels(shares):
    rng, classes, prior = np.random.default_rng(0), np.array(["KIRC", "LGG", "PAAD", "SKCM"]), np.full(4, 0.25)
    labels = rng.choice(4, 4000, p=shares)
    truth = np.where(rng.random(4000) < 0.05, (labels + rng.integers(1, 4, 4000)) % 4, labels)
    probabilities = softmax(3 * rng.normal(3 * np.eye(4)[truth]), axis=1)  # the exact posterior under `prior`
    result = compute_label_probabilities(probabilities, pd.Series(classes[labels]), classes, prior)
    is_wrong = truth != labels
    assert is_wrong[result < 0.5].mean() > 0.8
    assert (result[is_wrong] < 0.5).mean() > 0.6
    assert result.mean() == pytest.approx(0.95, abs=0.03)


@pytest.mark.parametrize(
    ("columns", "message"), [({"type": "mystery"}, "no label is a known type"), ({}, "no column type")]
)
def test_sheet_without_usable_labels_is_refused(cohort, tmp_path, columns, message):
    sheet = write_table(cohort[1][["sample"]].assign(sex="F", **columns), tmp_path / "sheet.tsv")
    with pytest.raises(InputError, match=message):
        evaluate(cohort[0], samples=sheet, report=tmp_path / "report")
    assert not (tmp_path / "report").exists()
