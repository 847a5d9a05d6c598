"""Fine-tune a model's output layers on few tumours, without its training data and without forgetting.

The model rehearses its own answers on simulated tumours, and on chimeras: a labelled tumour's passengers and assay with
a simulated tumour's drivers. Without chimeras, a one-type cohort teaches it that any such file has that type.
"""

import tempfile
from copy import deepcopy
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from scipy.sparse import csr_array, vstack
from torch import Tensor, nn

from mutstudy.dataset.dataset import Dataset
from mutstudy.dataset.simulation import (
    RARE_TYPES,
    draw_types,
    simulate_maf,
    simulate_promoter_calls,
    simulate_segments,
    write_table,
)
from mutstudy.dataset.taxonomy import OTHER, get_taxonomy
from mutstudy.features.augmentation import AugmentationConfig, Augmenter
from mutstudy.features.encoder import FeatureBatch
from mutstudy.io.calls import read_calls
from mutstudy.io.seg import read_segments
from mutstudy.models.calibration import get_input_kinds
from mutstudy.models.trained_model import TrainedModel


@dataclass(frozen=True)
class FineTuningConfig:
    """The settings of `adapt`."""

    simulated_count: int = 1500
    view_count: int = 3  # rounds of views of the simulated tumours, and of chimeras
    rehearsal_weight: float = 2000  # the number of labelled tumours that the rehearsal set counts as
    max_type_weight: float = 60  # the most tumours that one type counts as
    new_tumour_weight: float = 3  # of a tumour of a new type
    new_type_chimera_rate: float = 0.15  # chimeras with weak drivers resemble a new type that has few mutations
    penalty: float = 5  # of the squared change of the weights
    marker_scale: float = 5  # of the marker weights of a new type, which multiplies their step size and prior spread
    step_count: int = 100
    batch_size: int = 256
    learning_rate: float = 0.008
    seed: int = 0


@dataclass(frozen=True)
class Activations:
    """What the frozen layers give for some samples."""

    hidden: Tensor  # (samples, networks, width + 1); the last column is 1, for the bias
    weights: Tensor  # (samples, networks): each network's share of the answer

    shifts: Tensor  # (samples, classes), added to every network's logits
    markers: csr_array

    def __getitem__(self, rows: np.ndarray) -> Activations:
        return Activations(**{name: values[rows] for name, values in vars(self).items()})

    def mix_outputs(self, layers: Tensor, marker_logits: Tensor | None = None) -> Tensor:
        """Return uncalibrated log probabilities under the output `layers`, (networks, width + 1, classes).

        `marker_logits`, (markers, new types), lead from the markers directly to the logits of the last classes.
        """
        shifts = self.shifts
        if marker_logits is not None:
            shifts = torch.hstack([shifts, torch.tensor(self.markers.toarray()) @ marker_logits])
        logits = torch.einsum("snw,nwc->snc", self.hidden, layers) + shifts[:, None]
        return ((self.weights[..., None] * logits.softmax(2)).sum(1) + 1e-12).log()


@torch.no_grad()
def compute_activations(model: TrainedModel, batches: list[FeatureBatch]) -> Activations:
    """Run the frozen layers of `model` on `batches`."""
    hidden = [torch.stack([n.embed(torch.as_tensor(b.dense), b.sparse) for n in model.networks], 1) for b in batches]
    weights = torch.tensor(model.weights[np.concatenate([get_input_kinds(batch) for batch in batches])]).float()
    return Activations(
        nn.functional.pad(torch.cat(hidden), (0, 1), value=1),
        weights / weights.sum(1, keepdim=True),
        torch.cat([model.get_prior_shift(batch) for batch in batches]),
        csr_array(vstack([batch.sparse for batch in batches])),
    )


def get_output_layers(model: TrainedModel) -> Tensor:
    """Return the output weights of `model` with its biases as the last row, (networks, width + 1, classes)."""
    return torch.stack([torch.vstack([n.output_weight, n.output_bias]) for n in model.networks]).detach()


def set_output_layers(model: TrainedModel, layers: Tensor) -> None:
    """Replace the output layers of `model`, at the precision that is stored."""
    for network, layer in zip(model.networks, layers.half().float(), strict=True):
        network.output_weight, network.output_bias = nn.Parameter(layer[:-1]), nn.Parameter(layer[-1])


def add_types(model: TrainedModel, types: list[str]) -> TrainedModel:
    """Return a copy of `model` with `types`. Each starts as a tenth of OTHER, or else as the mean type."""
    model, layers = deepcopy(model), get_output_layers(model)
    start = layers[..., model.classes == OTHER] if OTHER in model.classes else layers.mean(2, keepdim=True)
    start[:, -1] -= np.log(10)
    set_output_layers(model, torch.cat([layers, start.expand(-1, -1, len(types))], 2))
    prior = np.append(model.prior, [model.prior.min()] * len(types))
    return replace(model, classes=np.array([*model.classes.tolist(), *types]), prior=prior / prior.sum())


def simulate_cohort(classes: np.ndarray, config: FineTuningConfig) -> Dataset:
    """Simulate exomes with segments, sex and age: TCGA's types, and the rare types that are in `classes`."""
    # LAML is repeated, since it alone stands for the myeloid types.
    extra_types = [code for code in RARE_TYPES if code in classes] + ["LAML"] * 5
    types = draw_types(config.simulated_count, config.seed) + extra_types * (config.simulated_count // 75)
    maf, labels = simulate_maf(types, seed=config.seed)
    maf = pd.concat([maf, simulate_promoter_calls(labels, seed=config.seed)])
    with tempfile.TemporaryDirectory() as directory:
        calls = read_calls(write_table(maf, Path(directory, "calls.maf")))
        path = write_table(simulate_segments(labels, seed=config.seed), Path(directory, "segments.seg"))
        segments = read_segments(path, build="GRCh37")
    rng = np.random.default_rng(config.seed)
    sex = [get_taxonomy().get_sex(code) or str(rng.choice(["female", "male"])) for code in types]
    samples = labels.assign(sex=sex, age=rng.uniform(20, 85, len(types)), assay="exome")
    return Dataset.from_calls(calls, samples, segments=segments)


class FineTuner:
    """Fine-tunes copies of the model `base`. It simulates the rehearsal set once, for all fits."""

    def __init__(self, base: TrainedModel, config: FineTuningConfig) -> None:
        self.base, self.config, rng = base, config, np.random.default_rng(config.seed)
        augmentation = AugmentationConfig(exome_to_panel=0.5)
        augmenter = Augmenter(simulate_cohort(base.classes, config), deepcopy(base.encoder), augmentation, rng)
        self.simulated, indices = base.encoder.transform(augmenter.samples), np.arange(len(augmenter.samples))
        self.views = [base.encoder.transform(augmenter.draw(indices, rng)[0]) for _ in range(config.view_count)]

    def draw_chimeras(self, features: FeatureBatch, is_new: np.ndarray, rng: np.random.Generator) -> FeatureBatch:
        """Give random rows of `features` the simulated markers and, for half of those with segments, copy number."""
        rows = rng.integers(len(is_new), size=len(self.simulated.dense))
        is_kept = ~is_new[rows] | (rng.random(len(rows)) < self.config.new_type_chimera_rate)
        chimeras, simulated = features[rows[is_kept]], self.simulated[np.flatnonzero(is_kept)]
        is_swapped = chimeras.has_segments & (rng.random(is_kept.sum()) < 0.5)
        mask = np.outer(is_swapped, self.base.encoder.block_names == "copy number")
        return replace(chimeras, sparse=simulated.sparse, dense=np.where(mask, simulated.dense, chimeras.dense))

    def fit(self, features: FeatureBatch, types: np.ndarray) -> TrainedModel:
        """Return a model that is fine-tuned on `features` and their `types`, which may be new, not recalibrated."""
        config, base, rng = self.config, self.base, np.random.default_rng(self.config.seed)
        model = add_types(base, sorted(set(types.tolist()) - set(base.classes.tolist())))
        labels, labelled = pd.Index(model.classes).get_indexer(pd.Index(types)), compute_activations(base, [features])
        counts, is_new = np.bincount(labels)[labels], labels >= len(base.classes)
        weights = np.minimum(np.where(is_new, config.new_tumour_weight, 1), config.max_type_weight / counts)
        rehearsal = compute_activations(
            base, self.views + [self.draw_chimeras(features, is_new, rng) for _ in self.views]
        )
        targets = rehearsal.mix_outputs(get_output_layers(base)).exp()
        # To the base model a new type is OTHER, so rehearsal does not penalise moving probability from there to it.
        merge = torch.tensor(
            np.where(np.isin(model.classes, base.classes), model.classes, OTHER)[:, None] == base.classes
        )

        start = get_output_layers(model)
        change = torch.zeros_like(start, requires_grad=True)
        markers = torch.zeros(features.sparse.shape[1], len(model.classes) - len(base.classes), requires_grad=True)
        optimizer = torch.optim.Adam([change, markers], config.learning_rate)
        scheduler = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, config.step_count)
        for _ in range(config.step_count):
            parameters = start + change, config.marker_scale * markers
            rows = rng.choice(len(labels), config.batch_size, p=weights / weights.sum())
            loss = weights.sum() * nn.functional.nll_loss(
                labelled[rows].mix_outputs(*parameters), torch.tensor(labels[rows])
            )
            rows = rng.integers(len(targets), size=config.batch_size)
            rehearsed = (rehearsal[rows].mix_outputs(*parameters).exp() @ merge.float()).log()
            loss -= config.rehearsal_weight * (targets[torch.tensor(rows)] * rehearsed).sum(1).mean()
            (loss + config.penalty * (change[:, :-1].square().sum() / len(change) + markers.square().sum())).backward()
            optimizer.step()
            optimizer.zero_grad()
            scheduler.step()
        set_output_layers(model, (start + change).detach())
        added = zip(model.classes[len(base.classes) :].tolist(), config.marker_scale * markers.detach().T, strict=True)
        marker_logits = {code: values.double().round(decimals=3).tolist() for code, values in added}
        model.metadata["marker_logits"] = base.metadata.get("marker_logits", {}) | marker_logits
        return model
