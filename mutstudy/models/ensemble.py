"""The ensemble as an estimator: small networks, trained on augmented samples, then mixed and calibrated."""

from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy
from dataclasses import dataclass, field, fields
from itertools import repeat
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
import torch
from scipy.sparse import csr_array, vstack
from tqdm import trange

from mutstudy.dataset.dataset import Dataset
from mutstudy.dataset.taxonomy import OTHER, get_taxonomy
from mutstudy.features.augmentation import AugmentationConfig, Augmenter
from mutstudy.features.blocks import BLOCKS, FeatureBlock
from mutstudy.features.encoder import Encoder, EncoderConfig, FeatureBatch
from mutstudy.features.encoding import EncodedSamples
from mutstudy.models.base import Classifier
from mutstudy.models.calibration import Calibration, CalibrationConfig
from mutstudy.models.ensemble_member import (
    MEMBERS,
    Member,
    MemberTrainer,
    Optimization,
    configure_thread,
    expand_to_input_kinds,
)
from mutstudy.models.ensemble_network import Network, NetworkShape
from mutstudy.models.holdout import HoldoutConfig, assign_holdouts, predict_views, score_studies
from mutstudy.models.serialization import serialize_model
from mutstudy.models.source_bias import describe_forms, describe_origins, fit_form_model
from mutstudy.models.trained_model import TrainedModel

# Relative weights of the types among tumours sent for panel sequencing, in tiers. `*` stands for every other type.
PANEL_PRIOR = (
    (20, "BRCA"),
    (15, "COAD LUAD"),
    (12, "OTHER PRAD"),
    (7, "PAAD"),
    (5, "BLCA SKCM UCEC"),
    (3, "HNSC KIRC LUSC OV"),
    (2, "CHOL ESCA GBM LAML SARC STAD"),
    (1, "CESC CLLSLL DLBC GIST LGG LIHC MDS MESO PANET SCLC TGCT THCA"),
    (0.4, "*"),
)


@dataclass(eq=False, repr=False)
class Ensemble(Classifier):
    """Predict the type of exomes, genomes and panels. `docs/ensemble.md` gives the reasons for the design.

    Parameters
    ----------
    members, replicate_count
        The kinds of network, and how many of each are trained. Each replicate leaves out other samples.
    width, epochs, batch_size, min_batch_count, learning_rate, sparse_learning_rate, dropout
        The size and the optimisation of each network. Batches are smaller if an epoch has under `min_batch_count`.
    prior, prior_exponent, panel_prior
        `training` uses the training counts. `taxonomy` uses incidence to the power `prior_exponent` for exomes and
        genomes, and the tiers of `panel_prior` for panels.
    min_type_patients
        Types with fewer training patients are pooled as OTHER.
    type_cap
        An epoch draws the geometric mean of `type_cap` and a larger type's number of exomes, or of panels.
    form_penalty
        The ridge penalty of the model of the label given the form of the input.
    panel_genes
        Symbols to treat as cancer genes, beside those of the shipped reference panel.
    blocks, encoding, augmentation, holdout, calibration
        The feature blocks, and the configuration of each stage.
    n_jobs
        The number of threads. It does not change the result.
    seed
        Seeds all random choices.
    """

    version = 2
    uses_tuning = True

    members: tuple[Member, ...] = MEMBERS
    replicate_count: int = 3
    width: int = 224
    epochs: int = 80
    batch_size: int = 384
    min_batch_count: int = 20
    learning_rate: float = 5e-3
    sparse_learning_rate: float = 1e-2
    dropout: float = 0.3
    prior: Literal["training", "taxonomy"] = "training"
    prior_exponent: float = 0.75
    panel_prior: tuple[tuple[float, str], ...] = PANEL_PRIOR
    min_type_patients: int = 0
    type_cap: int = 700
    form_penalty: float = 1.0
    panel_genes: tuple[str, ...] = ()
    blocks: tuple[FeatureBlock, ...] = BLOCKS
    encoding: EncoderConfig = field(default_factory=EncoderConfig)
    augmentation: AugmentationConfig = field(default_factory=AugmentationConfig)
    holdout: HoldoutConfig = field(default_factory=HoldoutConfig)
    calibration: CalibrationConfig = field(default_factory=CalibrationConfig)
    n_jobs: int = 1
    seed: int = 0

    def fit(self, X: Dataset, y: Any, tuning: Dataset | None = None) -> Self:
        """Train and calibrate.

        Parameters
        ----------
        X, y
            The training samples and their types.
        tuning
            Further labelled samples, which only calibrate.

        Returns
        -------
        The estimator, with the `TrainedModel` in `model_`.
        """
        rng, types = np.random.default_rng(self.seed), pd.Series(np.asarray(y, object))
        is_rare = types.map(X.samples.patient.groupby(types).nunique()) < self.min_type_patients
        labels, rare_types = self.encode_labels(types.mask(is_rare, OTHER)), types.where(is_rare, "").to_numpy(str)
        holdouts = assign_holdouts(X.samples, labels, rare_types, self.replicate_count, self.holdout, rng)
        folds, held_out, is_external = holdouts

        encoder = Encoder(deepcopy(self.blocks), self.encoding).fit_genes(X, self.panel_genes)
        augmenter = Augmenter(X, encoder, self.augmentation, rng, folds=folds)
        augmenter.assign_donors(labels, ~held_out.any(0), rng)
        encoder.fit_blocks(augmenter.samples, labels, augmenter.draw(np.arange(len(X)), rng)[0])
        cases = X.samples[["study"]].assign(label=labels, is_external=is_external)
        networks = self._train_networks(encoder, augmenter, cases, held_out, rng)

        priors, members = self._get_priors(labels), self.members * self.replicate_count
        for network in networks:
            network.output_bias.data += torch.tensor(np.log(priors[0]))
            network.half().float()  # the precision that is stored
        weights = np.stack([expand_to_input_kinds(member.weights) for member in members], 1)
        scores: dict[str, list[float]] = {}
        metadata = {
            "members": [member.name for member in members],
            "settings": repr({name: value for name, value in self.get_params(deep=False).items() if name != "n_jobs"}),
            "panel_prior_ratios": dict(zip(self.classes_.tolist(), (priors[1] / priors[0]).tolist(), strict=True)),
            "held_out_studies": scores,
        }
        calibration = Calibration.build_default(len(self.classes_), self.calibration)
        model = self.model_ = TrainedModel(self.classes_, priors[0], encoder, networks, weights, calibration, metadata)

        parts, view_count = [], self.calibration.view_count
        for mask, replicate in zip(held_out, np.eye(self.replicate_count).repeat(len(self.members), 1), strict=True):
            parts.append(predict_views(model, augmenter, cases[mask], replicate, view_count, rng))
            scores |= score_studies(model, augmenter.samples, cases[mask & is_external], replicate)
        if tuning:
            known = tuning.samples["type"].where(tuning.samples["type"].isin(self.classes_), OTHER)
            cases = tuning.samples[["study"]].assign(label=pd.Index(self.classes_).get_indexer(known), is_external=True)
            augmenter = Augmenter(tuning, encoder, self.augmentation, rng)
            parts.append(predict_views(model, augmenter, cases[cases.label >= 0], None, view_count, rng))
        probabilities, cases = np.concatenate([part[0] for part in parts]), pd.concat([part[1] for part in parts])
        model.calibration = Calibration.fit(probabilities, cases, self.classes_, priors.mean(0), self.calibration)
        return self

    def _get_priors(self, labels: np.ndarray) -> np.ndarray:
        """Return the prior for exomes and the prior for panels, as (2, classes)."""
        weights = np.tile(np.bincount(labels), (2, 1))
        if self.prior == "taxonomy":
            incidence = get_taxonomy().types.prior_weight.reindex(self.classes_, fill_value=1).to_numpy(float)
            tiers = {code: weight for weight, codes in self.panel_prior for code in codes.split()}
            panel_weights = [tiers.get(code, tiers["*"]) for code in self.classes_]
            weights = np.array([incidence**self.prior_exponent, panel_weights])
        return weights / weights.sum(1, keepdims=True)

    def _train_networks(
        self,
        encoder: Encoder,
        augmenter: Augmenter,
        cases: pd.DataFrame,
        held_out: np.ndarray,
        rng: np.random.Generator,
    ) -> list[Network]:
        labels, origins = cases.label.to_numpy(), describe_origins(cases.study, augmenter.is_exome)
        strata = 2 * labels + augmenter.is_exome
        sampling_rates = np.sqrt(self.type_cap / np.bincount(strata)[strata])

        def draw_views() -> tuple[np.ndarray, EncodedSamples, csr_array]:
            indices = np.flatnonzero(rng.random(len(labels)) < sampling_rates)
            views = augmenter.draw(indices, rng)[0]
            return indices, views, describe_forms(views, encoder.blocks, origins[indices])

        def prepare_epoch() -> tuple[FeatureBatch, np.ndarray, np.ndarray, np.ndarray]:
            indices, views, forms = draw_views()
            features = encoder.transform(views)
            usable = ((views.count_variants() > 0) | features.has_segments) & ~held_out[:, indices]
            return features, labels[indices], forms @ form_weights, usable.repeat(len(self.members), 0)

        draws = [(labels[indices], forms) for indices, _, forms in (draw_views() for _ in range(4))]
        form_labels, forms = np.concatenate([draw[0] for draw in draws]), csr_array(vstack([draw[1] for draw in draws]))
        form_weights = fit_form_model(forms, form_labels, len(self.classes_), self.form_penalty)
        epoch = prepare_epoch()
        shape = NetworkShape(len(encoder.mean_), epoch[0].sparse.shape[1], self.width, len(self.classes_))
        settings = Optimization(*(getattr(self, setting.name) for setting in fields(Optimization)))
        members = self.members * self.replicate_count
        trainers = [MemberTrainer(member, shape, encoder.block_names, settings, *rng.spawn(1)) for member in members]
        with ThreadPoolExecutor(self.n_jobs, initializer=configure_thread) as pool:
            # The runner shows the progress of fits that share the cores.
            for _ in trange(self.epochs, desc="Training", unit="epoch", leave=False, disable=self.n_jobs == 1 or None):
                upcoming = pool.submit(prepare_epoch)
                list(pool.map(MemberTrainer.train_epoch, trainers, *map(repeat, epoch[:3]), epoch[3]))
                epoch = upcoming.result()
        return [trainer.network.cpu() for trainer in trainers]

    def predict_proba(self, X: Dataset) -> np.ndarray:
        """Return calibrated probabilities of `classes_`, with NaN where there is no answer."""
        return self.model_.predict(X).probabilities

    def serialize(self) -> bytes:
        """Return the content of the model's file."""
        return serialize_model(self.model_)
