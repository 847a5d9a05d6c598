from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from mutstudy.dataset.dataset import Dataset
from mutstudy.features.augmentation import AugmentationConfig, Augmenter, augment_dataset
from mutstudy.features.blocks import BLOCKS, CopyNumber, Coverage, Passengers, Spectrum
from mutstudy.features.blocks.copy_number import interpolate_segments
from mutstudy.features.encoder import Encoder
from mutstudy.features.encoding import EXOME, SILENT, UNKNOWN, UNKNOWN_PANEL
from mutstudy.genome.gene_map import get_gene_map, pack_loci
from mutstudy.genome.panel import Panel, get_shipped_panels


@pytest.fixture(scope="module")
def encoder(small_dataset):
    return Encoder(tuple(map(replace, BLOCKS))).fit_genes(small_dataset[0])


def cut_to_panel(dataset, panel):
    offsets = get_gene_map().get_exome_offset(pack_loci(dataset.variants.chrom, dataset.variants.pos))
    return dataset.filter_variants(panel.contains(offsets)).hide_inputs("assay", "panel")


def get_design_names(samples):
    return {samples.panels[index].name if index >= 0 else index for index in samples.panel_index}


def test_exomes_and_panels_are_told_apart_also_in_one_file(encoder, demo):
    exomes = demo.cohort[demo.cohort.variant_counts >= 20].hide_inputs("assay")
    assert get_design_names(encoder.encode(exomes)) == {EXOME}
    is_cut = np.arange(len(exomes)) % 2 == 0
    samples = encoder.encode(exomes)
    on_panel = get_shipped_panels()["IMPACT341"].contains(samples.variants["offset"])
    mask = np.zeros(len(exomes.variants), bool)
    mask[samples.variants["row"]] = on_panel | ~is_cut[samples.sample_index]
    assert_array_equal(encoder.encode(exomes.filter_variants(mask)).panel_index != EXOME, is_cut)


def test_a_file_shows_its_design_and_a_single_sample_does_not(encoder, demo):
    panels = cut_to_panel(demo.cohort, get_shipped_panels()["IMPACT341"])
    panels = panels[panels.variant_counts > 0]
    assert get_design_names(encoder.encode(panels)) == {"IMPACT341"}
    assert get_design_names(encoder.encode(panels[np.argmin(panels.variant_counts)])) == {UNKNOWN_PANEL}


def test_a_design_that_does_not_ship_is_its_observed_genes(encoder, demo):
    genes = np.flatnonzero(np.isin(get_gene_map().names, ["TP53", "KRAS", "BRAF", "APC", "IDH1"]))
    panels = cut_to_panel(demo.cohort, Panel.from_genes("five", genes))
    assert get_design_names(encoder.encode(panels[panels.variant_counts > 0])) == {"5-gene panel"}


def test_a_declared_panel_overrides_inference_and_its_missing_genes_are_unknown(encoder, small_dataset):
    dataset, panel = small_dataset[0], Panel.from_genes("one", np.flatnonzero(get_gene_map().names == "KRAS"))
    declared = encoder.encode(replace(dataset, samples=dataset.samples.assign(panel="one"), panels={"one": panel}))
    assert set(get_gene_map().names[declared.variants["gene"]]) == {"KRAS"}
    block = Coverage()
    block.fit(exomes := encoder.encode(dataset), np.zeros(len(dataset), int))
    assert not block.transform(exomes)[-1].any()
    assert_array_equal(block.transform(declared)[-1][0], get_gene_map().names[block.genes_] != "KRAS")


@given(st.integers(0, 2**31))
def test_segment_interpolation_agrees_with_a_linear_search(seed):
    rng = np.random.default_rng(seed)
    edges = np.sort(rng.choice(np.arange(1, 400, 4), (4, 6), replace=False)).reshape(-1, 2)
    keys = {"sample_index": np.repeat([0, 0, 2, 2], 3), "chrom": np.repeat([1, 2, 1, 3], 3)}
    segments = pd.DataFrame(keys | {"start": edges[:, 0], "end": edges[:, 1], "log2_ratio": rng.random(12)})
    chrom, positions = rng.integers(1, 4, 20), 2 * rng.integers(1, 200, 20)
    actual = interpolate_segments(segments, np.array([0, 2]), pack_loci(chrom, positions), 20)
    for row, sample_index in enumerate([0, 2]):
        for column, position in enumerate(positions):
            candidates = segments[(segments.sample_index == sample_index) & (segments.chrom == chrom[column])]
            gaps = np.maximum(candidates.start - position, position - candidates.end)
            assert actual[row, column] == (candidates.log2_ratio[gaps.idxmin()] if gaps.min() <= 20 else 0)


def test_copy_number_ignores_the_baseline_the_x_chromosome_and_how_segments_are_split(small_dataset):
    def encode_segments(rows):
        table = pd.DataFrame(rows, columns=["chrom", "start", "end", "log2_ratio"]).assign(sample_index=0)
        return CopyNumber().encode(replace(small_dataset[0][0], segments=table))

    whole = [(chrom, 1, 250_000_000, 0.5 * (chrom == 7)) for chrom in range(1, 23)]
    split = [(c, start, start + 124_999_999, ratio + 0.3) for c, _, _, ratio in whole for start in (1, 125_000_001)]
    assert encode_segments(whole)[0, 1:].max() == pytest.approx(0.5)
    assert_allclose(encode_segments([*split, (23, 1, 150_000_000, -1.0)]), encode_segments(whole), atol=1e-6)


def test_the_rate_table_of_a_fold_is_independent_of_its_labels(encoder, small_dataset):
    labels, folds = np.unique(small_dataset[1], return_inverse=True)[1], np.arange(len(small_dataset[1])) % 5
    samples, original, changed = replace(encoder.encode(small_dataset[0]), folds=folds), Passengers(), Passengers()
    original.fit(samples, labels)
    changed.fit(samples, np.where(folds == 0, 0, labels))
    assert_allclose(original.log_ratios_[0], changed.log_ratios_[0], atol=1e-3)
    assert not np.allclose(original.log_ratios_[1], changed.log_ratios_[1], atol=1e-3)


def test_views_of_a_matrix_spectrum_are_thinned_to_the_spectrum_of_coding_calls(small_dataset):
    coding, is_deamination = small_dataset[0].spectra, np.arange(1536) // 256 == 2
    matrix, block = (
        (coding * np.where(is_deamination, 1, 4)).tocsr(),
        Spectrum(hide_probability=0, coding_probability=1),
    )
    block.fit_call_sets(matrix, [coding])
    count = len(small_dataset[0])
    view = block.augment(matrix, np.zeros(count, bool), np.ones(count), np.random.default_rng(0))
    for mask in (is_deamination, ~is_deamination):
        assert view[:, mask].sum() == pytest.approx(coding[:, mask].sum(), rel=0.06)


def test_views_lack_each_field_at_times_and_stay_inside_their_designs(encoder, demo):
    rng = np.random.default_rng(0)
    augmenter = Augmenter(demo.cohort, encoder, AugmentationConfig(), rng)
    original = augmenter.variants.copy()
    view, designs = augmenter.draw(np.arange(len(demo.cohort)), rng)
    fields = [np.isnan(view.variants["vaf"]), view.variants["effect"] == UNKNOWN, view.variants["effect"] == SILENT]
    shares = [(view.count_variants(field) > 0).mean() for field in fields] + [(view.inputs["sex"].any(1)).mean()]
    assert all(0.05 < share < 0.8 for share in shares)
    for design in set(designs) - {EXOME}:
        assert view.panels[design].contains(view.variants["offset"][designs[view.sample_index] == design]).all()
    assert_array_equal(augmenter.variants["effect"], original["effect"])


def test_an_augmented_dataset_keeps_its_samples_and_is_seeded(small_dataset):
    first, again = (augment_dataset(small_dataset[0], 1) for _ in range(2))
    assert isinstance(first, Dataset)
    assert first.samples.equals(small_dataset[0].samples)
    assert first.fingerprint == again.fingerprint != small_dataset[0].fingerprint
