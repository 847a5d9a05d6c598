"""The samples that each replicate of the ensemble leaves out of training, and its predictions for them."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from mutstudy.features.assay import get_assay_modes
from mutstudy.features.augmentation import Augmenter
from mutstudy.features.blocks import Age, CopyNumber, Sex
from mutstudy.features.encoding import EncodedSamples
from mutstudy.models.calibration import get_input_kinds
from mutstudy.models.trained_model import TrainedModel


@dataclass(frozen=True)
class HoldoutConfig:
    """How much each replicate leaves out."""

    fold_count: int = 6  # for cross-fitted features; at least the number of replicates
    min_part_count: int = 3  # studies and rare types are divided into at least this many parts
    patient_share: float = 0.04
    min_patients: int = 150  # a small cohort leaves out this many, up to a whole fold
    max_study_size: int = 2000
    min_remaining: int = 30  # samples of each of a study's main types that other studies must have


def find_removable_studies(samples: pd.DataFrame, labels: np.ndarray, config: HoldoutConfig) -> pd.Index:
    """Return the studies that training can do without, ordered by their most frequent type."""
    counts = pd.crosstab(samples.study.to_numpy(), labels)
    sizes = counts.sum(axis=1)
    is_sole_source = (counts.sum() - counts < config.min_remaining) & counts.ge(0.2 * sizes, axis=0)
    removable = (sizes <= config.max_study_size) & (sizes < len(labels) / 2) & ~is_sole_source.any(axis=1)
    return pd.DataFrame({"type": counts.idxmax(axis=1), "size": sizes})[removable].sort_values(["type", "size"]).index


def assign_holdouts(
    samples: pd.DataFrame,
    labels: np.ndarray,
    rare_types: np.ndarray,
    replicate_count: int,
    config: HoldoutConfig,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Assign whole studies, whole rare types and, in the remaining data, patients to replicates.

    Parameters
    ----------
    samples
        The sample table.
    labels
        The integer labels.
    rare_types
        Per sample, its type if that is pooled as OTHER, or else an empty string.
    replicate_count, config, rng
        The number of replicates, the settings, and the source of randomness.

    Returns
    -------
    Each sample's fold, the mask of left-out samples as (replicates, samples), and the mask of samples whose whole
    study is left out.
    """
    part_count = max(replicate_count, config.min_part_count)
    rank = np.lexsort([rng.random(len(labels)), labels]).argsort()  # stratifies by type
    folds = rank % config.fold_count
    period = max(1, round(1 / (config.fold_count * max(config.patient_share, config.min_patients / len(labels)))))
    replicate = np.where(rank // config.fold_count % period == 0, folds, -1)
    replicate = np.where(rare_types != "", np.unique(rare_types, return_inverse=True)[1] % part_count, replicate)
    study_index = find_removable_studies(samples, labels, config).get_indexer(pd.Index(samples.study))
    folds = np.where(study_index >= 0, study_index % config.fold_count, folds)
    replicate = np.where(study_index >= 0, study_index % part_count, replicate)
    table = pd.DataFrame({"fold": folds, "replicate": replicate}).groupby(samples.patient.to_numpy()).transform("first")
    return table.fold.to_numpy(), table.replicate.to_numpy() == np.arange(replicate_count)[:, None], study_index >= 0


def _hide_blocks(samples: EncodedSamples, *names: str) -> EncodedSamples:
    return replace(samples, inputs={name: values * (name not in names) for name, values in samples.inputs.items()})


def predict_views(
    model: TrainedModel,
    augmenter: Augmenter,
    cases: pd.DataFrame,
    network_mask: np.ndarray | None,
    view_count: int,
    rng: np.random.Generator,
) -> tuple[np.ndarray, pd.DataFrame]:
    """Predict `view_count` views of the samples in `cases.index`, with the networks in `network_mask`.

    Returns
    -------
    The arguments `probabilities` and `cases` of `Calibration.fit`, with one answered view per sample, kind and stratum.
    """
    probabilities, tables = [np.empty((0, len(model.classes)))], [cases.iloc[:0].assign(kind=0, stratum=0)]
    for view_index in range(view_count if len(cases) else 0):
        views, designs = augmenter.draw(cases.index.to_numpy(), rng, noise=False)
        features = model.encoder.transform(_hide_blocks(views, CopyNumber.name) if view_index % 2 else views)
        # The stratum is the true class of design, which differs from the kind where the design is not declared.
        stratum = get_assay_modes(
            replace(views, panel_index=designs), features.assay_mode == 0, model.encoder.config.assay
        )
        is_answered = model.get_abstention_reasons(views, features.has_segments) == ""
        probabilities.append(model.mix_networks(features, network_mask)[is_answered])
        tables.append(cases.assign(kind=get_input_kinds(features), stratum=stratum)[is_answered])
    table = pd.concat(tables)
    is_first = ~table.reset_index().duplicated().to_numpy()
    return np.concatenate(probabilities)[is_first], table[is_first]


def score_studies(
    model: TrainedModel, samples: EncodedSamples, cases: pd.DataFrame, network_mask: np.ndarray
) -> dict[str, list[float]]:
    """Return each study's sample count and accuracy from mutations. The index of `cases` selects from `samples`."""
    if not len(cases):
        return {}
    samples = _hide_blocks(samples[cases.index], CopyNumber.name, Sex.name, Age.name)
    features = model.encoder.transform(samples)
    is_correct = cases.label == model.get_log_probabilities(features, network_mask).argmax(1)
    is_correct &= model.get_abstention_reasons(samples, features.has_segments) == ""
    return {str(name): [len(group), float(group.mean())] for name, group in is_correct.groupby(cases.study)}
