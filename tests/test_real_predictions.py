"""Prediction on real data: the formats, the mutational processes, the plausibility checks and the explanations."""

import gzip
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

from mutstudy import predict
from mutstudy.evaluation.predictions import read_predictions
from mutstudy.files import PACKAGE
from mutstudy.genome.gene_map import get_gene_map
from mutstudy.models.serialization import load_model
from mutstudy.prediction.explanation import explain_prediction
from mutstudy.prediction.plausibility import find_problems
from mutstudy.prediction.processes import get_megabases, measure_processes


def get_assay_sizes(dataset):
    samples = dataset.samples
    return get_megabases((samples.assay == "panel").to_numpy(), [dataset.panels.get(name) for name in samples.panel])


@pytest.fixture(scope="module")
def training(composite):
    return replace(composite.training_split.dataset, alternate_call_sets={})


def test_every_format_is_predicted_alike_compressed_or_not(real_data, tmp_path):
    for path in (real_data / "formats").iterdir():
        (tmp_path / path.stem).write_bytes(gzip.decompress(path.read_bytes()))
    table = predict(real_data / "formats")
    assert len(table) == 1 + 6 + 100 + 3 + 5
    assert_frame_equal(predict(tmp_path), table)


@pytest.mark.parametrize("hidden", [(), ("spectra",)], ids=["with context", "without context"])
def test_processes_occur_in_the_tcga_types_known_to_carry_them(training, hidden):
    tcga = training[(training.samples.study == "tcga").to_numpy()].hide_inputs(*hidden)
    shares = measure_processes(tcga, get_assay_sizes(tcga)).groupby(tcga.samples.type).mean()
    for process, carriers, minimum in [
        ("UV", ["SKCM"], 0.7),
        ("Tobacco", ["LUAD", "LUSC"], 0.6),
        ("APOBEC", ["BLCA", "CESC"], 0.4),
        ("Mismatch repair deficiency", ["COAD", "STAD"], 0.1),
        ("POLE", ["UCEC"], 0.05),
    ]:
        assert shares[process][carriers].min() > minimum, process
        assert shares[process][["PRAD", "KIRC", "LGG", "THCA"]].max() < 0.025, process


@pytest.mark.parametrize("study", ["tcga", "nguyen2022"])
def test_processes_go_with_their_drivers(training, study):
    dataset = training[(training.samples.study == study).to_numpy()]
    variants = dataset.variants
    has_hotspot = measure_processes(dataset, get_assay_sizes(dataset)).pole_count > 0
    # With the POLE calls removed, the pattern alone must find the carriers.
    found = measure_processes(dataset.filter_variants(variants.gene != "POLE"), get_assay_sizes(dataset))
    assert found.POLE[has_hotspot].mean() > 0.45
    assert found.POLE[~has_hotspot].mean() < 0.002
    is_slippage = (
        (variants.gene == "RNF43") & (variants.consequence == "frameshift") & variants.pos.between(56435160, 56435167)
    )
    has_g659fs, is_deficient = (
        np.isin(np.arange(len(dataset)), dataset.sample_index[is_slippage]),
        found["Mismatch repair deficiency"],
    )
    assert is_deficient[has_g659fs].mean() > 0.7
    assert is_deficient[~has_g659fs].mean() < 0.03


def test_real_tumours_are_plausible_and_pools_of_ten_are_not(training):
    def get_flagged_share(dataset):
        zeros = np.zeros(len(dataset), int)
        return len(find_problems(dataset, get_assay_sizes(dataset), zeros, zeros, load_model().metadata)) / len(dataset)

    assert get_flagged_share(training) < 0.004
    for study in ("tcga", "nguyen2022"):
        dataset = training[np.random.default_rng(0).permutation(np.flatnonzero(training.samples.study == study))[:2000]]
        variants = dataset.variants.assign(sample_index=dataset.variants.sample_index // 10)
        variants = variants.drop_duplicates(["sample_index", "chrom", "pos", "alt"], ignore_index=True)
        assert get_flagged_share(replace(dataset[:200].hide_inputs("spectra"), variants=variants)) > 0.8


def test_gene_effects_agree_with_removing_the_genes_calls(training):
    model, pairs = load_model(), []
    rows = np.flatnonzero(
        (training.samples.assay == "exome") & (training.variant_counts > 20) & (training.variant_counts < 300)
    )
    cohort = training[np.random.default_rng(0).choice(rows, 40, replace=False)]
    for tumour in (cohort[index] for index in range(len(cohort))):
        before = pd.Series(np.log(model.predict(tumour.hide_inputs("sex")).probabilities[0]), model.classes).nlargest(2)
        tumour, (first, second) = tumour.hide_inputs("sex"), before.index
        effects = explain_prediction(model, tumour, model.encoder.encode(tumour)).droplevel("call_count")
        effects = (effects[first] - effects[second])[effects.index.isin(get_gene_map().current_symbols)]
        for gene in effects.abs().nlargest(1).index:
            without = tumour.filter_variants(get_gene_map().current_symbols[tumour.variants.gene.cat.codes] != gene)
            after = pd.Series(np.log(model.predict(without).probabilities[0]), model.classes)
            pairs.append((effects[gene], before[first] - before[second] - after[first] + after[second]))
    assert np.corrcoef(np.transpose(pairs))[0, 1] > 0.9


@pytest.mark.parametrize(("study", "panel"), [("dou2020", "exome"), ("pereira2016", "METABRIC173")])
def test_the_shipped_model_gives_the_published_predictions(real_data, study, panel):
    published = read_predictions(PACKAGE.parent / "reports/predictions/multistudy.ensemble.csv.gz")
    published = published[published.split == study].set_index("sample").iloc[:, 2:]
    actual = predict(real_data / f"studies/{study}.maf.gz", panel=panel).set_index("sample").filter(regex="^p_")
    assert_allclose(actual.reindex(published.index), published, atol=1e-4)
