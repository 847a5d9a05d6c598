import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.model_selection import StratifiedKFold

from mutstudy import InputError
from mutstudy.evaluation.splits import hold_out_types, split_at_random, split_by_patient, split_by_site, split_by_study


def draw_samples(seed):
    """Draw a sample table in which patients have several samples, in several studies."""
    rng = np.random.default_rng(seed)
    patients = np.r_[np.arange(40), rng.integers(40, size=40)]
    return pd.DataFrame({"patient": patients, "type": patients % 3, "study": rng.integers(5, size=80)}).astype(str)


@given(st.integers(0, 1000))
def test_no_patient_is_on_both_sides(seed):
    samples = draw_samples(seed)
    by_patient, by_study = split_by_patient(samples, 4, seed), split_by_study(samples, 3, seed)
    for split in (*by_patient, *by_study, *split_at_random(samples, 0.2, seed)):
        is_test_patient = samples.patient.isin(samples.patient[split.test])
        assert split.train.tolist() == samples.index[~is_test_patient].tolist()
    for splits in (by_patient, by_study):
        assert sorted(np.concatenate([split.test for split in splits])) == list(range(80))
    for split in by_study:
        assert not set(samples.study[split.train]) & set(samples.study[split.test])


def test_single_sample_patients_get_scikit_learns_folds():
    samples = draw_samples(0)[:40]
    expected = StratifiedKFold(4, shuffle=True, random_state=7).split(samples, samples["type"])
    assert [split.test.tolist() for split in split_by_patient(samples, 4, 7)] == [test.tolist() for _, test in expected]


def test_too_few_patients_or_studies_are_refused():
    with pytest.raises(InputError, match="no type has the 20 patients"):
        split_by_patient(draw_samples(0), 20, 0)
    with pytest.raises(InputError, match="needs 2 studies"):
        split_by_study(draw_samples(0).assign(study="x"), 2, 0)


def test_the_papers_protocols_partition_their_samples(demo):
    unseen = hold_out_types(demo.cv20, ["BRCA"])
    for protocol in (demo.cv20, demo.holdout32, demo.holdout32_80, split_by_site(demo.cv20, 0), unseen):
        for split in protocol.splits:
            assert sorted([*split.train, *split.test]) == list(range(len(protocol.dataset)))
    assert set(unseen.labels[unseen.splits[0].test]) == {"BRCA"} - set(unseen.labels[unseen.splits[0].train])
