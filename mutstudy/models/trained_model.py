"""A trained ensemble. It imports nothing from scikit-learn, which is slow to import."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch

from mutstudy.dataset.dataset import Dataset
from mutstudy.dataset.taxonomy import get_taxonomy
from mutstudy.features.assay import ASSAY_MODES
from mutstudy.features.blocks.markers import Markers
from mutstudy.features.encoder import Encoder, FeatureBatch
from mutstudy.features.encoding import EXOME, SILENT, EncodedSamples
from mutstudy.genome.panel import Panel
from mutstudy.models.calibration import INPUT_KINDS, Calibration, apply_temperature, get_input_kinds
from mutstudy.models.ensemble_network import Network

BLOOD_GROUPS = ("Myeloid", "Lymphoid")
MIN_VARIANTS = 3
CHUNK_SIZE = 400_000  # variants transformed at once, which bounds memory


@dataclass(frozen=True)
class Prediction:
    """The predictions for a `Dataset`. Each attribute has a row per sample."""

    probabilities: np.ndarray  # NaN where there is no answer
    confidence: np.ndarray  # high, moderate, low, or empty where there is no answer
    candidates: np.ndarray  # the mask of the types in the 90% candidate set
    assay: np.ndarray  # as text
    panels: list[Panel | None]  # None for an exome or an unknown design
    input_kind: np.ndarray  # one of INPUT_KINDS
    is_calibrated: np.ndarray
    abstention_reasons: np.ndarray
    off_panel_counts: np.ndarray  # variants that were not used, since the declared panel lacks their genes


@dataclass
class TrainedModel:
    """The encoder, the networks, and how their outputs are mixed and calibrated."""

    classes: np.ndarray
    prior: np.ndarray  # per class, for exomes; the networks' output biases include it
    encoder: Encoder
    networks: list[Network]
    weights: np.ndarray  # (input kinds, networks)
    calibration: Calibration
    metadata: dict[str, Any]  # JSON: `members` names each network's kind, and `train` adds what reports show

    def transform_chunks(self, samples: EncodedSamples) -> Iterator[FeatureBatch]:
        """Yield the features of `samples`, a bounded number of variants at a time."""
        chunk = np.cumsum(samples.count_variants() + 100) // CHUNK_SIZE
        for indices in np.split(np.arange(len(samples)), np.flatnonzero(np.diff(chunk)) + 1):
            yield self.encoder.transform(samples[indices])

    @torch.no_grad()
    def mix_networks(self, features: FeatureBatch, network_mask: np.ndarray | None = None) -> np.ndarray:
        """Average the probabilities of all networks, or of those in `network_mask`, without calibration."""
        weights = self.weights[get_input_kinds(features)]
        if network_mask is not None:
            weights = (weights + 1e-6) * network_mask
        mixed, shift = np.zeros((len(weights), len(self.classes))), self.get_prior_shift(features)
        for network, weight in zip(self.networks, (weights / weights.sum(1, keepdims=True)).T, strict=True):
            if weight.any():
                logits = network(torch.as_tensor(features.dense), features.sparse) + shift
                mixed += weight[:, None] * logits.softmax(1).numpy()
        return mixed

    def get_prior_shift(self, features: FeatureBatch) -> torch.Tensor:
        """Return the logits that all networks share: the panel prior, and the markers of types that `adapt` added."""
        ratios = [self.metadata.get("panel_prior_ratios", {}).get(code, 1) for code in self.classes]
        shift = np.outer(features.assay_mode >= ASSAY_MODES.index("large panel"), np.log(ratios))
        for code, marker_weights in self.metadata.get("marker_logits", {}).items():
            shift[:, self.classes == code] += (features.sparse @ np.array(marker_weights))[:, None]
        return torch.tensor(shift).float()

    def get_log_probabilities(self, features: FeatureBatch, network_mask: np.ndarray | None = None) -> np.ndarray:
        """Return calibrated log probabilities as (samples, classes), before any type is ruled out."""
        temperatures = np.take(self.calibration.temperatures, get_input_kinds(features))
        probabilities = apply_temperature(self.mix_networks(features, network_mask), temperatures[:, None])
        if features.is_haematology.any():
            is_blood = np.array([get_taxonomy().get_group(code) in BLOOD_GROUPS for code in self.classes])
            probabilities[np.outer(features.is_haematology, is_blood)] *= (
                self.encoder.config.assay.haematology_prior_factor
            )
        return np.log(probabilities / probabilities.sum(1, keepdims=True))

    def get_allowed_types(self, sex: pd.Series) -> np.ndarray:
        """Return the mask of the types that each `sex` permits, as (samples, classes)."""
        class_sex, sample_sex = (
            np.array([get_taxonomy().get_sex(code) for code in self.classes]),
            sex.to_numpy(str)[:, None],
        )
        return (class_sex == "") | (sample_sex == "") | (class_sex == sample_sex)

    def get_abstention_reasons(self, samples: EncodedSamples, has_segments: np.ndarray) -> np.ndarray:
        """Return why each of `samples` has too little evidence, or an empty string."""
        non_silent = samples.count_variants(samples.variants["effect"] != SILENT)
        carriers = self.encoder.get_block(Markers).find_carriers(samples.variants)
        has_marker = np.bincount(samples.sample_index[carriers], minlength=len(samples)) > 0
        reasons = {
            "": has_segments | has_marker | (non_silent >= MIN_VARIANTS),
            "no usable coding call": samples.count_variants() == 0,
            "only silent calls": non_silent == 0,
        }
        few = f"too little evidence: fewer than {MIN_VARIANTS} non-silent calls, and none in a cancer gene"
        return np.select(list(reasons.values()), list(reasons), few).astype(object)

    def predict(
        self, dataset: Dataset, *, allowed: np.ndarray | None = None, network_mask: np.ndarray | None = None
    ) -> Prediction:
        """Predict each sample's type.

        Parameters
        ----------
        dataset
            The samples. Where `samples.assay` and `samples.panel` are empty, the assay is inferred.
        allowed
            A mask of the permitted types as (samples, classes). The taxonomy's sex rules apply in any case.
        network_mask
            A mask of the networks to use. By default all.

        Returns
        -------
        The probabilities, with their confidence and candidate sets.
        """
        samples = self.encoder.encode(dataset)
        chunks = [
            (self.get_log_probabilities(f, network_mask), get_input_kinds(f), f.has_segments)
            for f in self.transform_chunks(samples)
        ]
        log_probabilities, kinds, has_segments = map(np.concatenate, zip(*chunks, strict=True))
        permitted = self.get_allowed_types(dataset.samples.sex) & (True if allowed is None else allowed)
        reasons = self.get_abstention_reasons(samples, has_segments)
        reasons[~permitted.any(1)] = "every type that the model knows is ruled out"
        probabilities = np.where((reasons == "")[:, None], np.exp(log_probabilities) * permitted, np.nan)
        probabilities /= probabilities.sum(1, keepdims=True)

        names = np.array([*(panel.name for panel in samples.panels), "panel", "exome"], object)[samples.panel_index]
        table, is_exome = dataset.samples, samples.panel_index == EXOME
        is_declared = (table.panel != "") | ((table.assay != "") & (samples.panel_index < 0))
        assay = np.where(is_exome & (table.assay == "genome"), "genome", names) + np.where(
            is_declared, "", " (inferred)"
        )
        coding_counts = np.bincount(dataset.sample_index, dataset.variants.consequence != "promoter", len(dataset))
        return Prediction(
            probabilities,
            self.calibration.get_confidence(probabilities, kinds),
            self.calibration.get_candidates(probabilities, kinds),
            assay,
            [samples.panels[index] if index >= 0 else None for index in samples.panel_index],
            np.array(INPUT_KINDS, object)[kinds],
            np.take(self.calibration.sample_counts, kinds) > 0,
            reasons,
            coding_counts.astype(int) - samples.count_variants(),
        )

    @torch.no_grad()
    def embed(self, dataset: Dataset) -> np.ndarray:
        """Return the first network's hidden layer for `dataset`."""
        chunks = self.transform_chunks(self.encoder.encode(dataset))
        return np.concatenate([self.networks[0].embed(torch.as_tensor(f.dense), f.sparse).numpy() for f in chunks])
