"""What the form of an input says about its label.

A study has few types and one file format, so the fields that are present and the panel design predict the label.
Adding log P(type | form) to the logits in training leaves the networks nothing to gain from the form. It also removes
the training counts from their output, so that the prior can be chosen.
"""

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.sparse import csr_array, hstack
from scipy.special import log_softmax

from mutstudy.features.blocks.base import FeatureBlock
from mutstudy.features.encoding import EXOME, UNKNOWN_PANEL, EncodedSamples


def describe_origins(studies: pd.Series, is_exome: np.ndarray) -> np.ndarray:
    """Return indicators of the largest exome study, of other exomes, and of panels.

    Networks can tell these origins from the calls. Left in, they make an unfamiliar exome look like a rare type.
    """
    is_largest = studies.isin(studies[is_exome].mode()).to_numpy()
    return np.stack([is_exome & is_largest, is_exome & ~is_largest, ~is_exome], 1)


def describe_forms(samples: EncodedSamples, blocks: tuple[FeatureBlock, ...], origins: np.ndarray) -> csr_array:
    """Return indicators of each sample's design, and of its inputs and `origins`, separately for exomes and panels."""
    present = np.column_stack([origins, *(block.get_presence(samples) for block in blocks)])
    is_exome = (samples.panel_index == EXOME)[:, None]
    coordinates = np.arange(len(samples)), samples.panel_index - UNKNOWN_PANEL
    designs = csr_array((np.ones(len(samples)), coordinates), (len(samples), len(samples.panels) + 2))
    return csr_array(hstack([designs, csr_array(np.hstack([present & is_exome, present & ~is_exome]), dtype=float)]))


def fit_form_model(forms: csr_array, labels: np.ndarray, class_count: int, penalty: float) -> np.ndarray:
    """Fit a multinomial logistic regression of `labels` on `forms`. Return (indicators, classes) weights."""
    form_index, _ = pd.factorize(forms @ np.random.default_rng(0).random(forms.shape[1]))
    distinct = forms[np.unique(form_index, return_index=True)[1]]
    counts = np.bincount(form_index * class_count + labels, minlength=distinct.shape[0] * class_count).reshape(
        -1, class_count
    )
    # Scaling each weight by its approximate curvature makes L-BFGS converge in tens of iterations.
    scale = (np.outer(distinct.T @ counts.sum(1), counts.sum(0) / counts.sum()) + penalty) ** -0.5

    def compute_loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        weights = flat.reshape(scale.shape) * scale
        log_probabilities = log_softmax(distinct @ weights, 1)
        gradient = distinct.T @ (np.exp(log_probabilities) * counts.sum(1, keepdims=True) - counts) + penalty * weights
        return penalty / 2 * (weights**2).sum() - (counts * log_probabilities).sum(), (gradient * scale).ravel()

    result = minimize(compute_loss, np.zeros(scale.size), jac=True, method="L-BFGS-B", options={"maxiter": 150})
    return result.x.reshape(scale.shape) * scale
