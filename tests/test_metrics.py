import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.metrics import precision_recall_fscore_support, roc_auc_score

from mutstudy import InputError
from mutstudy.results import figures, metrics, tables


def build_table(labels, probabilities, classes="ABCD", split="0"):
    keys = pd.DataFrame({"sample": [f"s{i}" for i in range(len(labels))], "label": list(labels), "split": split})
    return keys.join(pd.DataFrame(probabilities, columns=list(classes), dtype=float))


# The true classes have the ranks 1, 1, 2, 1 and 4.
EXAMPLE = build_table(
    "AAABB",
    [[0.7, 0.1, 0.1, 0.1], [0.5, 0.3, 0.1, 0.1], [0.3, 0.5, 0.1, 0.1], [0.1, 0.75, 0.1, 0.05], [0.45, 0.1, 0.25, 0.2]],
)


def test_headline_matches_manual_calculation():
    # Of six pairs, A's scores order five correctly; B's order three, and tie one.
    expected = [3 / 5, (2 / 3 + 1 / 2) / 2, 4 / 5, 1, (5 / 6 + 3.5 / 6) / 2, 1 / 2, 1]
    assert_allclose(metrics.headline(EXAMPLE).value, expected, rtol=1e-6)


def test_type_scores_and_confusions_match_manual_calculation():
    assert_allclose(metrics.score_types(EXAMPLE), [[2 / 3, 2 / 3, 2 / 3, 3], [1 / 2, 1 / 2, 1 / 2, 2]])
    assert metrics.count_confusions(EXAMPLE).to_numpy().tolist() == [[2, 1], [1, 1]]
    assert metrics.estimate_f_score(EXAMPLE, "A").value == pytest.approx(2 / 3)


@given(st.integers(0, 2**31))
def test_scores_agree_with_scikit_learn(seed):
    counts = np.random.default_rng(seed).integers(1, 4, (24, 4))  # with many ties
    table = build_table("ABCD" * 6, counts / counts.sum(1, keepdims=True))
    scores = precision_recall_fscore_support(table.label, metrics.get_predictions(table), zero_division=0)
    assert_allclose(metrics.score_types(table), np.transpose(scores))
    expected = roc_auc_score(table.label, table[list("ABCD")], multi_class="ovr")
    assert metrics.headline(table).value["One-vs-rest AUC"] == pytest.approx(expected)


def test_calibration_error_ignores_abstentions():
    # Bins: (0.7, 0.75) both correct; (0.5, 0.5) one correct; (0.45) wrong.
    expected = (2 * 0.275 + 2 * 0 + 0.45) / 5
    abstentions = build_table("AB" * 10, np.full((20, 4), np.nan))
    assert metrics.compute_calibration_error(EXAMPLE) == pytest.approx(expected)
    assert metrics.compute_calibration_error(pd.concat([EXAMPLE, abstentions], ignore_index=True)) == pytest.approx(
        expected
    )
    assert np.isnan(metrics.compute_calibration_error(abstentions))


def test_abstentions_and_unknown_labels_count_as_wrong():
    table = build_table("AAZ", [[1, 0, 0, 0], [np.nan] * 4, [0.25] * 4])
    assert metrics.compute_accuracy(table) == metrics.compute_accuracy(table, top=5) == pytest.approx(1 / 3)
    assert metrics.score_types(table).Recall.tolist() == [0.5, 0]
    assert metrics.count_confusions(table).loc["A", ["A", "no answer"]].tolist() == [1, 1]


def test_other_is_correct_only_for_a_label_that_the_model_lacks():
    table = build_table("ZZAA", [[0.2, 0.8], [0.8, 0.2], [0.2, 0.8], [0.8, 0.2]], ["A", "OTHER"])
    assert metrics.get_ranks(table).tolist() == [1, 2, 2, 1]
    assert metrics.score_types(table).index.tolist() == ["A", "OTHER"]


@pytest.mark.parametrize("position", [0, 3, 5, 7])
@pytest.mark.parametrize(
    "values", [list("vwxyz"), [61, 45, 70, 33, 58], [0.9, 0.8, 0.95, 0.6, 0.99], [True] * 5, [1.0] * 5]
)
def test_an_extra_column_is_not_a_class(values, position):
    table = EXAMPLE.copy()
    table.insert(position, "extra", values)
    assert metrics.get_probabilities(table).columns.tolist() == list("ABCD")
    assert_allclose(metrics.headline(table), metrics.headline(EXAMPLE))


def test_an_ambiguous_extra_column_is_an_error():
    with pytest.raises(InputError, match=r"sum to 1\.50"):
        metrics.get_probabilities(build_table("A", [[0.3, 0.7, 0, 0]]).assign(purity=0.5))


def test_paired_difference_matches_manual_calculation():
    improved = EXAMPLE.copy()
    improved.loc[2, ["A", "B"]] = 0.5, 0.3
    assert metrics.estimate_difference(improved, EXAMPLE).value == pytest.approx(1 / 5)
    assert metrics.estimate_difference(EXAMPLE, EXAMPLE).tolist() == [0, 0, 0]


@pytest.mark.parametrize("repeat_count", [1, 4])
def test_the_interval_is_binomial_in_patients_whatever_their_repeats(repeat_count):
    patients = np.tile(np.arange(1000), repeat_count)
    estimate = metrics.estimate_mean(patients < 700, patients)
    assert estimate.high - estimate.low == pytest.approx(2 * 1.96 * np.sqrt(0.7 * 0.3 / 1000), rel=0.1)


def test_an_external_interval_resamples_studies():
    accuracies, sizes = np.linspace(0.3, 0.9, 13), np.arange(100, 1400, 100)
    is_correct = np.concatenate(
        [np.arange(size) < size * rate - 0.5 for size, rate in zip(sizes, accuracies, strict=True)]
    )
    table = build_table("A" * sizes.sum(), np.c_[is_correct, ~is_correct], "AB", np.repeat(np.arange(13), sizes))
    macro, pooled = metrics.estimate_accuracy(table, macro=True), metrics.estimate_accuracy(table, by_study=True)
    assert (macro.value, pooled.value) == pytest.approx((0.6, is_correct.mean()), rel=1e-5)
    assert macro.high - macro.low == pytest.approx(2 * 1.96 * accuracies.std() / np.sqrt(13), rel=0.1)
    assert pooled.high - pooled.low > 5 * np.ptp(metrics.estimate_accuracy(table))


def test_studies_that_agree_do_not_narrow_the_interval():
    values, studies = np.tile([0, 1], 50), np.repeat(["a", "b"], 50)
    assert_allclose(metrics.estimate_mean(values, studies=studies), metrics.estimate_mean(values))


@pytest.mark.parametrize(
    ("low", "high", "score_verdict", "gain_verdict"),
    [
        (0.6, 0.7, "Exceeded", "Reproduced"),
        (-0.1, 0.6, "Reproduced", "Inconclusive"),
        (-0.2, -0.1, *["Not reproduced"] * 2),
    ],
)
def test_verdicts_follow_the_interval(low, high, score_verdict, gain_verdict):
    estimate = pd.Series({"value": (low + high) / 2, "low": low, "high": high})
    claims = tables.build_claims_table(
        [tables.judge_estimate("score", 0.5, estimate), tables.judge_gain("gain", estimate)]
    )
    assert claims.Verdict.tolist() == [score_verdict, gain_verdict]
    assert claims.loc["score", ["Paper", "This study low"]].tolist() == pytest.approx([50, 100 * low])


def test_an_estimate_is_three_numbers_and_one_displayed_cell():
    table = tables.name_estimates({"a": pd.Series({"value": 0.5, "low": -0.25, "high": 0.75})}, "Change")
    assert table.loc["a"].to_dict() == {"Change": 50, "Change low": -25, "Change high": 75}
    assert tables.format_table(table).loc["a"].to_dict() == {"Change": "50.0 (-25.0 to 75.0)"}


@pytest.mark.parametrize("type_count", [2, 60])
def test_figures_label_any_number_of_types(type_count):
    names = ["LUAD", *(f"type {index}" for index in range(1, type_count))]
    table, counts = build_table(names, np.eye(type_count), names), pd.Series(range(1, type_count + 1), names)
    drawn = figures.draw_type_bars(counts, ""), figures.draw_burden(counts, table.label)
    for figure in (*drawn, figures.draw_confusion(metrics.count_confusions(table))):
        labels = {label.get_text() for label in figure.axes[0].get_yticklabels()}
        assert labels == {"Lung adenocarcinoma (LUAD)", *names[1:]}
