"""The composite study on real files, which are not part of the project. These tests skip without MUTSTUDY_DATA."""

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose

from mutstudy.dataset.assembly import list_input_files
from mutstudy.dataset.sources import MANIFEST_PATH, check_data_directory
from mutstudy.dataset.spectrum import collapse_to_96
from mutstudy.dataset.taxonomy import get_taxonomy
from mutstudy.evaluation.predictions import KEY_COLUMNS, read_predictions
from mutstudy.files import PACKAGE


def read_published_keys(name):
    return read_predictions(PACKAGE.parent / "reports/predictions" / f"{name}.csv.gz")[KEY_COLUMNS].to_numpy().tolist()


def test_the_cohort_agrees_with_an_independent_run_of_the_rules(composite):
    counts = pd.Series(composite.cohort.variant_counts).groupby(composite.cohort.samples.call_set).agg(["size", "sum"])
    expected = [[7240, 783_517], [1847, 787_626], [639, 330_367]]
    assert_allclose(counts.loc[["mc3", "gdc", "firehose"]], expected, rtol=0.005)
    assert (len(composite.cv20.labels), len(set(composite.cv20.labels))) == (8563, 20)
    assert composite.audit.masked_fields == ["context", "read counts of indels"]


def test_the_papers_splits_are_the_published_ones(composite):
    for protocol, name in ((composite.cv20, "cv20.transformer"), (composite.holdout32, "holdout32.spinn")):
        names, labels = protocol.dataset.samples["sample"].to_numpy(), protocol.labels
        keys = [[names[index], labels[index], split.name] for split in protocol.splits for index in split.test]
        assert keys == read_published_keys(name)[: len(keys)]
    external = composite.get_external_samples("test").samples
    assert external[["sample", "type", "study"]].to_numpy().tolist() == read_published_keys("external.transformer")


def test_every_listed_sample_keeps_its_role_unless_it_is_a_test_patient(composite, real_data):
    listed = pd.read_csv(real_data / "samples.tsv.gz", sep="\t", dtype=str, keep_default_na=False)
    samples, keys = composite.dataset.samples, ["study", "sample", "type", "role"]
    removed = composite.audit.overlaps.query("not is_kept")
    found = pd.concat([samples[keys], removed[keys]]).query("study != 'tcga'")
    assert sorted(found.to_numpy().tolist()) == sorted(listed[keys].to_numpy().tolist())
    assert set(removed.role) == {"train"}
    assert samples.groupby("patient").role.nunique().max() == 1


def test_spectra_from_context_agree_with_the_matrix(composite):
    gdc = composite.cohort.alternate_call_sets["gdc"]
    rows = gdc.variant_counts >= 100
    counted, matrix = collapse_to_96(gdc.spectra)[rows], collapse_to_96(composite.cohort.spectra)[rows]
    cosines = (counted * matrix).sum(1) / (np.linalg.norm(counted, axis=1) * np.linalg.norm(matrix, axis=1) + 1e-9)
    assert np.median(cosines) > 0.97


def test_every_oncotree_code_resolves(real_data):
    taxonomy, options = get_taxonomy(), {"sep": "\t", "keep_default_na": False}
    assert all(map(taxonomy.resolve_label, pd.read_csv(real_data / "reference/oncotree.tsv", **options).code))
    mapping = pd.read_csv(real_data / "reference/oncotree_to_type.tsv", **options).query("type != ''")
    assert mapping.oncotree.map(taxonomy.resolve_label).tolist() == mapping["type"].tolist()


def test_the_manifest_covers_the_study(composite, real_data):
    assert check_data_directory(real_data) == []
    names = {path.relative_to(real_data).as_posix() for _, path in list_input_files(composite.file)}
    assert names <= set(pd.read_csv(MANIFEST_PATH).file)
