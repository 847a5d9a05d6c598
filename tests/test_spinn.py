"""SPINN, the other gene matrix models, and the budgets that build them."""

from dataclasses import replace

import numpy as np
import psutil
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.multiclass import OutputCodeClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import SVC

from benchmarks.stock import DenseSpinn
from mutstudy import InputError
from mutstudy.evaluation.budget import BUDGETS, GENE_MODELS
from mutstudy.features.gene_matrix import build_gene_matrix
from mutstudy.models.baselines import Svm
from mutstudy.models.gene_matrix_classifier import GeneMatrixClassifier
from mutstudy.models.sparse_network import Perceptron
from mutstudy.models.spinn import Spinn, apply_proximal_step
from mutstudy.models.training import build_scheduler


@pytest.fixture(scope="module")
def synthetic():
    """Three classes, each marked by two of 400 otherwise random genes."""
    rng = np.random.default_rng(0)
    labels, genes = np.arange(600) % 3, rng.random((600, 400)) < 0.02
    for column in range(6):
        genes[:, column] |= (labels == column // 2) & (rng.random(600) < 0.6)
    return csr_array(genes, dtype=np.float32), labels


def test_proximal_step_matches_manual_calculation():
    weights = torch.tensor([[4.0, -5.0], [1.5, -0.5], [0.0, 0.0]])
    apply_proximal_step(weights, 1.0, 2.5)
    # The lasso leaves (3, -4), of norm 5, which the group lasso halves; and (0.5, 0), which it removes.
    assert weights.tolist() == [[1.5, -2.0], [0, 0], [0, 0]]


def test_objective_matches_manual_calculation():
    model = Spinn(ridge=0.5, lasso=0.1, group=2.0, warm_start=0.7)
    model.classes_, model.genes_, model.network_ = np.array([0, 1]), np.arange(2), Perceptron(2, (2,), 2)
    weights = {
        "gene_weights": [[3.0, -4.0], [0.0, 0.0]],
        "bias": [0.0, 0.0],
        "layers.0.weight": [[np.log(3) / 3, 0.0], [0.0, 2.0]],
        "layers.0.bias": [0.0, 0.0],
    }
    model.network_.load_state_dict({name: torch.tensor(value) for name, value in weights.items()})
    # The first sample's hidden layer is (3, 0), so it gets (3/4, 1/4); the second gets (1/2, 1/2).
    loss, ridge = 2 * 0.25**2 + 2 * 0.5**2, (np.log(3) / 3) ** 2 + 4
    expected = loss + 0.5 * ridge + 0.1 * 7 + 2.0 * 5
    assert model.compute_objective(csr_array(np.eye(2, dtype=np.float32)), [0, 1]) == pytest.approx(expected)


@pytest.mark.parametrize("warm_start", [0, 0.7])
def test_spinn_selects_the_informative_genes(synthetic, warm_start):
    model = Spinn((32, 16), group=6, warm_start=warm_start, steps=400, batch_size=200, learning_rate=0.003).fit(
        *synthetic
    )
    assert set(range(6)) <= set(model.genes_)
    assert len(model.genes_) < 100
    assert [set(genes[:2]) for genes in model.get_summary()["top_genes"]] == [{0, 1}, {2, 3}, {4, 5}]


def test_the_active_set_reaches_the_dense_objective(synthetic):
    settings = {"hidden": (32, 16), "group": 6, "steps": 400, "batch_size": 200}
    models = Spinn(**settings), DenseSpinn(**settings, screen=False)
    actual, expected = (model.fit(*synthetic).compute_objective(*synthetic) for model in models)
    assert actual == pytest.approx(expected, rel=0.05)


def test_the_scheduler_warms_up_and_decays_to_zero():
    optimizer = torch.optim.SGD([torch.zeros(1, requires_grad=True)], 2)
    scheduler, rates = build_scheduler(optimizer, 100), []
    for _ in range(101):
        rates.append(optimizer.param_groups[0]["lr"])
        optimizer.step()
        scheduler.step()
    assert_allclose(rates, np.interp(range(101), [0, 5, 100], [0.1, 2, 0]), atol=1e-12)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_svm_agrees_with_the_kernels_of_libsvm(synthetic, kernel):
    X, y = synthetic
    models = Svm(kernel, 1.0, 0.05), SVC(C=1, kernel=kernel, gamma=0.05)
    actual, expected = (model.fit(X[:400], y[:400]).predict(X[400:]) for model in models)
    assert (actual == expected).mean() > 0.99


@pytest.mark.parametrize("type_count", [2, 4])
@pytest.mark.parametrize(
    "model",
    [GaussianNB(), RidgeClassifier(), OutputCodeClassifier(GaussianNB(), code_size=4, random_state=0)],
    ids=repr,
)
def test_a_classifier_without_probabilities_or_sparse_input_keeps_its_predictions(small_dataset, model, type_count):
    dataset = small_dataset[0][np.isin(small_dataset[1], np.unique(small_dataset[1])[:type_count])]
    labels, matrix = dataset.samples["type"].to_numpy(str), build_gene_matrix(dataset).toarray()
    wrapped = GeneMatrixClassifier(model).fit(dataset[::2], labels[::2])
    assert_array_equal(wrapped.predict(dataset[1::2]), model.fit(matrix[::2], labels[::2]).predict(matrix[1::2]))
    assert_allclose(wrapped.predict_proba(dataset[1::2]).sum(1), 1, rtol=1e-4)


def test_the_grid_search_refits_the_most_accurate_point(small_dataset):
    model = GeneMatrixClassifier(LogisticRegression(), {"C": [1e-6, 1.0]}, inner_folds=2).fit(*small_dataset)
    assert model.best_params_ == {"C": 1.0}
    assert model.score(*small_dataset) > 0.9


def test_the_gene_matrix_is_binary_and_ignores_promoter_calls(small_dataset):
    variants = small_dataset[0].variants.copy()
    variants.loc[variants.sample_index == 0, "consequence"] = "promoter"
    expected = variants.groupby("sample_index").gene.nunique().tolist()
    assert build_gene_matrix(replace(small_dataset[0], variants=variants)).sum(1).tolist() == [0, *expected[1:]]


def test_settings_override_the_budget_and_a_list_is_a_grid():
    model = BUDGETS["paper"].build_model("spinn", 7, hidden=[8, 4], group=2.0, ridge=[1, 2])
    assert (model.model.hidden, model.model.group, model.model.seed, model.grid) == ((8, 4), 2.0, 7, {"ridge": [1, 2]})


@pytest.mark.parametrize(("name", "message"), [("spin", "no model 'spin'"), ("spinn", "no hyperparameter 'widht'")])
def test_a_wrong_name_is_an_error(name, message):
    with pytest.raises(InputError, match=message):
        BUDGETS["quick"].build_model(name, 0, widht=3)


@pytest.mark.parametrize("name", GENE_MODELS)
def test_each_model_trains_at_the_papers_sizes(small_dataset, name):
    X, y = build_gene_matrix(small_dataset[0]), small_dataset[1]
    model = BUDGETS["paper"].build_model(name, 0).model
    shortened = {"steps": 2, "screen": False, "epochs": 1, "trees": 2}
    model.set_params(**{key: value for key, value in shortened.items() if key in model.get_params()})
    if name == "deep_network":  # 4 x 8,000 on every gene takes 6 GB with Adam's moments
        assert model.hidden == (8000,) * 4
        model.hidden = (8000 if psutil.virtual_memory().available > 10e9 else 2000,) * 4
    probabilities = model.fit(X, y).predict_proba(X[:8])
    assert probabilities.shape == (8, 4)
    assert_allclose(probabilities.sum(1), 1, rtol=1e-4)
