from dataclasses import replace

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

from benchmarks.stock import StockNetwork
from mutstudy import InputError, read_calls
from mutstudy.dataset.dataset import Dataset
from mutstudy.dataset.simulation import simulate_maf
from mutstudy.features import tokens as token_module
from mutstudy.features.tokens import BUCKET_COUNT, MAX_TOKENS, Tokenizer, hash_value
from mutstudy.models.transformer import Transformer
from mutstudy.models.transformer_network import Config, Network
from tests.helpers import ROWS, format_maf


@pytest.fixture(scope="module")
def fitted(small_dataset):
    return Transformer(width=16, epochs=20, batch_size=16, learning_rate=0.01).fit(*small_dataset)


@pytest.fixture(scope="module")
def mixed(demo):
    """Samples from the fewest variants to more than MAX_TOKENS."""
    return demo.cohort[np.argsort(demo.cohort.variant_counts)[np.linspace(0, len(demo.cohort) - 1, 12).astype(int)]]


def test_the_hash_is_crc32():
    # The checksum that gzip writes for the text gene=TP53.
    assert hash_value("gene", "TP53") == 0xA933969F % BUCKET_COUNT


def test_tokens_are_truncated_and_masked(fitted, mixed):
    categorical, numeric, mask = fitted.tokenizer_.transform(mixed).pad_tokens()
    assert mixed.variant_counts.max() > MAX_TOKENS
    assert (categorical.shape, numeric.shape) == ((12, 512, 6), (12, 512, 4))
    assert_array_equal(mask.sum(1), mixed.variant_counts.clip(max=MAX_TOKENS))


@pytest.mark.parametrize(("sample_count", "is_training_hotspot"), [(4, False), (5, True)])
def test_a_samples_own_call_never_makes_its_hotspot(write_file, sample_count, is_training_hotspot):
    rows = [[f"s{i}", *ROWS[0][1:]] for i in range(sample_count)] + [["z", *ROWS[1][1:]]]
    dataset, tokenizer = Dataset.from_calls(read_calls([write_file(format_maf(rows))], build="GRCh37")), Tokenizer()
    assert (tokenizer.fit_transform(dataset).numeric[0, 3] > 0) == is_training_hotspot
    assert tokenizer.transform(dataset).numeric[0, 3] > 0


def test_the_chunk_size_does_not_change_the_tokens(mixed, monkeypatch):
    dataset = mixed.filter_variants(~np.isin(mixed.sample_index, [0, 5, 11]))  # with empty samples at both ends
    expected = Tokenizer().fit_transform(dataset)
    monkeypatch.setattr(token_module, "CHUNK_SIZE", 50)
    for name, actual in vars(Tokenizer().fit_transform(dataset)).items():
        assert_array_equal(actual, getattr(expected, name))


def test_promoter_calls_are_ignored(fitted, mixed):
    is_promoter = np.arange(len(mixed.variants)) % 3 == 0
    variants = mixed.variants.assign(consequence=mixed.variants.consequence.mask(is_promoter, "promoter"))
    expected = fitted.predict_proba(mixed.filter_variants(~is_promoter))
    assert_array_equal(fitted.predict_proba(replace(mixed, variants=variants)), expected)


@pytest.mark.parametrize("pooling", ["cls", "mean"])
@pytest.mark.parametrize("layers", [1, 3])
def test_logits_and_gradients_match_the_stock_padded_encoder(fitted, mixed, pooling, layers):
    torch.manual_seed(0)
    network = Network(
        Config(5, width=32, layers=layers, heads=4, dropout=0, pooling=pooling, without=(), spectrum=False)
    )
    torch.nn.init.normal_(network.fusion.genes)
    tokens = fitted.tokenizer_.transform(mixed)
    outputs = network(tokens), StockNetwork(network)(tokens)
    torch.testing.assert_close(*outputs)
    torch.testing.assert_close(*(torch.autograd.grad(x.square().sum(), network.fusion.genes)[0] for x in outputs))


def test_fusion_adds_embeddings_and_projected_numbers(fitted, mixed):
    fusion, tokens = fitted.network_.fusion, fitted.tokenizer_.transform(mixed[:2])
    others = fusion.others[tokens.categorical[:, 1:] + fusion.offsets[:5]].sum(1)
    projected = torch.as_tensor(tokens.numeric) @ fusion.others[-4:]
    expected = fusion.norm(fusion.genes[tokens.categorical[:, 0]] + others + projected)
    actual = fusion(tokens.categorical, tokens.numeric)
    torch.testing.assert_close(actual, expected)
    gradients = [torch.autograd.grad(x[:, 0].sum(), fusion.others)[0] for x in (actual, expected)]
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-4)


def test_attention_matches_the_stock_layer_and_maps_to_variants(fitted, mixed):
    sample, layer = mixed[6], StockNetwork(fitted.network_).encoder.layers[-1]
    tokens = fitted.tokenizer_.transform(sample)
    with torch.no_grad():
        x = layer.norm1(fitted.network_.encode_tokens(tokens)[1])
        expected = layer.self_attn(x, x, x)[1][0, 1:].numpy()
    attention = fitted.get_attention(mixed).query("sample_index == 6")
    assert_allclose(attention.attention, expected / expected.sum(), atol=1e-5)
    assert_array_equal(token_module.get_embedding_rows("gene")[attention.gene.cat.codes], tokens.categorical[:, 0])
    assert sorted(attention.pos) == sorted(sample.variants.pos)


def test_a_deserialized_model_predicts_the_same(fitted, mixed):
    restored = Transformer.deserialize(fitted.serialize())
    assert restored.get_params() == fitted.get_params()
    assert_array_equal(restored.classes_, fitted.classes_)
    assert_array_equal(restored.predict_proba(mixed), fitted.predict_proba(mixed))


def test_the_like_for_like_model_reads_the_spectrum_and_not_the_depth(small_dataset, mixed):
    model = Transformer(width=16, epochs=2, without=("depth",), spectrum=True, augmentation=0.75).fit(*small_dataset)
    expected = model.predict_proba(mixed)
    deeper = replace(mixed, variants=mixed.variants.assign(depth=5 * mixed.variants.depth))
    assert_array_equal(model.predict_proba(deeper), expected)
    assert np.abs(model.predict_proba(mixed.hide_inputs("spectra")) - expected).max() > 0.001


@pytest.mark.parametrize(("settings", "message"), [({"without": ("dept",)}, "'dept'"), ({"width": 30}, "multiple of")])
def test_wrong_settings_are_errors(small_dataset, settings, message):
    with pytest.raises(InputError, match=message):
        Transformer(**settings).fit(*small_dataset)


def test_batch_composition_does_not_change_predictions(fitted, mixed):
    expected = np.concatenate([fitted.predict_proba(mixed[i]) for i in range(len(mixed))])
    assert_allclose(fitted.predict_proba(mixed), expected, atol=1e-5)
    assert_allclose(fitted.predict_proba(mixed[::-1])[::-1], expected, atol=1e-5)


def test_row_order_does_not_change_truncated_predictions(fitted, write_file):
    rows = simulate_maf(["SKCM"] * 4, seed=0)[0]
    paths = [write_file(table.to_csv(sep="\t", index=False)) for table in (rows, rows.sample(frac=1, random_state=0))]
    datasets = [Dataset.from_calls(read_calls([path])) for path in paths]
    assert datasets[0].variant_counts.max() > MAX_TOKENS
    assert_array_equal(*(fitted.predict_proba(dataset[dataset.samples["sample"].argsort()]) for dataset in datasets))


def test_training_fits_separable_types(fitted, small_dataset):
    assert fitted.score(*small_dataset) > 0.7
