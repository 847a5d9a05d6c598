import numpy as np
import pytest
from imblearn.combine import SMOTEENN, SMOTETomek
from imblearn.under_sampling import CondensedNearestNeighbour
from numpy.testing import assert_allclose
from scipy.sparse import csr_array
from sklearn.naive_bayes import BernoulliNB

from mutstudy.evaluation.cache import Job
from mutstudy.features.gene_matrix import build_gene_matrix
from mutstudy.models.gene_matrix_classifier import GeneMatrixClassifier
from mutstudy.models.sampling import STRATEGIES, Sampler


@pytest.fixture(scope="module")
def points():
    labels = np.repeat([0, 1, 2], [60, 30, 15])
    return csr_array(np.random.default_rng(0).random((105, 4)) + 0.2 * labels[:, None]), labels


def get_row_keys(matrix):
    return {indices.tobytes() for indices in np.split(matrix.indices, matrix.indptr[1:-1])}


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_no_sampler_sees_a_test_sample(demo, monkeypatch, strategy):
    protocol, inputs, fit_resample = demo.holdout32, [], Sampler.fit_resample
    split = protocol.splits[0]

    def record_input(self, X, y):
        inputs.append(get_row_keys(X))
        return fit_resample(self, X, y) if len(y) == len(split.train) else (X, y)

    monkeypatch.setattr(Sampler, "fit_resample", record_input)
    model = GeneMatrixClassifier(BernoulliNB(), {"alpha": [0.1, 1]}, Sampler(strategy, max_size=30), inner_folds=1)
    fit = Job(model, protocol, split).compute_fit()
    *inner, final = inputs
    assert final == get_row_keys(build_gene_matrix(protocol.dataset[split.train]))
    assert [rows < final for rows in inner] == [True, True]
    assert final.isdisjoint(get_row_keys(build_gene_matrix(protocol.dataset[split.test])))
    assert fit.probabilities.shape == (len(split.test), 32)


@pytest.mark.parametrize(
    ("strategy", "reference_class"),
    [
        ("Condensed nearest neighbours", CondensedNearestNeighbour),
        ("SMOTE with Tomek links", SMOTETomek),
        ("SMOTE with edited neighbours", SMOTEENN),
    ],
)
def test_samplers_agree_with_imbalanced_learn(points, strategy, reference_class):
    X, y = Sampler(strategy, "euclidean").fit_resample(*points)
    expected = reference_class(random_state=0).fit_resample(points[0].toarray(), points[1])
    assert_allclose(np.unique(np.c_[X.toarray(), y], axis=0), np.unique(np.c_[expected], axis=0))


def test_adasyn_skips_only_a_class_with_no_neighbour_of_another(points):
    X, y = csr_array(np.r_[points[0].toarray(), 100 + np.eye(8, 4)]), np.r_[points[1], [3] * 8]
    counts = np.bincount(Sampler("ADASYN", "euclidean").fit_resample(X, y)[1])
    assert counts.tolist() == [60, 30, pytest.approx(60, abs=5), 8]


def test_cosine_distance_ignores_burden():
    # The first two rows have the same direction but lie far apart, so only cosine distance makes them a link.
    X, y = csr_array([[10.0, 0.1], [1, 0], [10, 3], [0.6, 0.8], [0.5, 0.8]]), np.array([0, 1, 0, 0, 0])
    assert Sampler("Tomek links", "cosine").select_indices(X, y).tolist() == [1, 2, 3, 4]
    assert Sampler("Tomek links", "euclidean").select_indices(X, y).tolist() == [0, 1, 2, 3, 4]
