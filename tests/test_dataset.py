"""The Dataset, the taxonomy, the simulation and the check of a data directory."""

import gzip

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from mutstudy import InputError, Study
from mutstudy.dataset.simulation import RARE_TYPES, simulate_maf
from mutstudy.dataset.sources import MANIFEST_PATH, check_data_directory
from mutstudy.dataset.spectrum import collapse_to_96, count_substitutions
from mutstudy.dataset.summaries import get_type_summaries, summarize_types
from mutstudy.dataset.taxonomy import OTHER, get_taxonomy


@given(st.lists(st.integers(0, 19), max_size=6))
def test_indexing_slices_every_table(small_dataset, indices):
    dataset = small_dataset[0]
    subset = dataset[np.array(indices, int)]
    assert subset.samples["sample"].tolist() == dataset.samples["sample"][indices].tolist()
    assert_array_equal(subset.spectra.toarray(), dataset.spectra.toarray()[indices])
    pairs = [(subset.variants.pos, dataset.variants), (subset.segments.log2_ratio, dataset.segments)]
    pairs.append((subset.alternate_call_sets["second"].variants.pos, dataset.alternate_call_sets["second"].variants))
    for column, table in pairs:
        assert column.tolist() == [value for i in indices for value in table[column.name][table.sample_index == i]]


def test_substitutions_agree_with_spectra(small_dataset):
    dataset = small_dataset[0]
    expected = collapse_to_96(dataset.spectra).reshape(-1, 6, 16).sum(2)
    assert_array_equal(count_substitutions(dataset.variants, len(dataset)), expected)


def test_summaries_find_a_simulated_driver(small_dataset):
    summary = summarize_types(*small_dataset)["LGG"]
    assert summary["patients"] == (small_dataset[1] == "LGG").sum()
    assert summary["hotspots"][0][:5] == ["IDH1", 2, 209113112, "C", "T"]


@pytest.mark.parametrize(
    ("label", "expected"),
    [
        ("READ", "COAD"),
        (" coadread ", "COAD"),
        ("TCGA-KIRC", "KIRC"),
        ("CCRCC", "KIRC"),
        ("AMLNPM1", "LAML"),
        ("DLBCL", "DLBC"),
        ("CLL", "CLLSLL"),
        ("TGCT", "TGCT"),
        ("Tenosynovial Giant Cell Tumor Diffuse Type", "TSGCT"),
        ("Testicular germ cell tumor", "TGCT"),
        ("gastrointestinal stromal tumour", "GIST"),
        ("Oesophageal squamous-cell carcinoma", "ESCA"),
        ("Mixed Germ Cell Tumor", None),  # several sites have one
        ("my own type", None),
        ("", None),
    ],
)
def test_labels_resolve(label, expected):
    assert get_taxonomy().resolve_label(label) == expected


def test_types_have_groups_and_sexes():
    taxonomy = get_taxonomy()
    assert {taxonomy.get_group(code) for code in ("PAAD", "CHOL", "GBC", "AMPCA")} == {"Pancreatobiliary"}
    assert {taxonomy.get_group(code) for code in ("SCLC", "PANET", "MCC")} == {"Neuroendocrine"}
    assert {code: taxonomy.get_sex(code) for code in get_type_summaries() if taxonomy.get_sex(code)} == (
        dict.fromkeys(["PRAD", "TGCT"], "male") | dict.fromkeys(["CESC", "OV", "UCEC", "UCS"], "female")
    )
    assert (taxonomy.get_name("x"), taxonomy.get_group("x"), taxonomy.get_sex("x")) == ("x", "x", "")
    assert [taxonomy.is_specific(code) for code in ("LUAD", OTHER, "NSCLC", "LUNG")] == [True, True, False, False]
    assert (taxonomy.types.group != "").all()
    assert taxonomy.types.canonical_code.map(taxonomy.resolve_label).equals(taxonomy.types.canonical_code)


def test_simulation_is_seeded():
    first, repeated, reseeded = (simulate_maf(["SKCM", "GIST"], seed=seed)[0] for seed in (1, 1, 2))
    assert first.equals(repeated)
    assert not first.equals(reseeded)


def test_the_demo_has_every_input(demo):
    dataset, samples = demo.training_split.dataset, demo.training_split.dataset.samples
    assert set(demo.dataset.samples.role) == {"train", "tuning", "test"}
    assert set(RARE_TYPES) <= set(samples["type"])
    assert set(dataset.samples.assay[dataset.segment_counts > 0]) == {"exome", "panel"}
    assert 0 < samples.age.notna().mean() < 1
    assert (dataset.variants.consequence == "promoter").any()
    assert not (demo.get_external_samples("test").variants.consequence == "promoter").any()
    assert demo.audit.overlaps.empty


def test_damaged_simulated_files_are_written_again(tmp_path):
    (tmp_path / "small.yaml").write_text("simulate: 200\n")
    expected = Study(tmp_path / "small.yaml", cache=tmp_path).checksums
    next(tmp_path.glob("simulated/*/first.maf")).write_text("damaged")
    assert Study(tmp_path / "small.yaml", cache=tmp_path).checksums.equals(expected)


def test_a_notebooks_first_cell_can_run_twice(demo):
    assert Study(demo, "paper").file == demo.file


def test_the_data_check_names_each_difference(tmp_path):
    (tmp_path / "tcga").mkdir()
    (tmp_path / "tcga/sex.tsv").write_text("patient\tgender\nTCGA-AA-0001\tmale\n")
    (tmp_path / "tcga/patients.tsv").write_text("patient\ttype\n" + "TCGA-AA-0001\tX\n" * 10_147)
    (tmp_path / "samples.tsv.gz").write_bytes(gzip.compress(b"sample\n" * 1000)[:-10])
    problems = check_data_directory(tmp_path)
    assert [problem for problem in problems if not problem.endswith("is missing")] == [
        "samples.tsv.gz: is truncated",
        "tcga/sex.tsv: lacks the columns sex",
        "tcga/sex.tsv: has 1 rows; the published file has 9,671",
    ]
    assert len(problems) == len(pd.read_csv(MANIFEST_PATH))
    with pytest.raises(InputError, match="is not a directory"):
        check_data_directory(tmp_path / "missing")
