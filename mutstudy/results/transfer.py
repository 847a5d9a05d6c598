"""The multi-study model on its held-out samples, as notebooks 10 and 11 score it."""

from dataclasses import replace

import numpy as np
import pandas as pd

from mutstudy.dataset.dataset import Dataset
from mutstudy.evaluation.cache import Job
from mutstudy.evaluation.predictions import build_prediction_table
from mutstudy.evaluation.splits import split_by_patient
from mutstudy.models.serialization import deserialize_model
from mutstudy.models.trained_model import TrainedModel
from mutstudy.results import metrics
lazy from mutstudy.study import Study


def load_transfer_data(study: Study) -> tuple[TrainedModel, Dataset, Dataset]:
    """Return the multi-study model, its training samples and its labelled test samples.

    The model is the one that `mutstudy train` writes. In a study with no `test` role, it is refitted without a fifth
    of the patients, who are the test samples.
    """
    protocol, test = study.training_split, study.get_samples("test")
    if len(test := test[(test.samples["type"] != "").to_numpy()]):
        return study.train_ensemble(), protocol.dataset, test
    split = split_by_patient(protocol.dataset.samples, 5, study.seed)[0]
    fit = study.runner.run([Job(study.build_model("multistudy_ensemble"), protocol, split)], protocol.name)[0]
    return deserialize_model(fit.stored_model), protocol.dataset[split.train], protocol.dataset[split.test]


def predict_samples(model: TrainedModel, dataset: Dataset) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Predict the labelled `dataset`.

    Returns
    -------
    The predictions table, where `split` is the study, and the sample table with the further columns `prediction`,
    `rank` (of the true type), `is_correct`, `confidence`, `is_covered` (by the candidate set) and `set_size`.
    """
    samples, result = dataset.samples, model.predict(replace(dataset, alternate_call_sets={}))
    table = build_prediction_table(dataset, samples["type"], samples.study, model.classes, result.probabilities)
    is_true, ranks = metrics.get_true_classes(table).to_numpy(str)[:, None] == model.classes, metrics.get_ranks(table)
    return table, samples.assign(
        prediction=metrics.get_predictions(table),
        rank=ranks,
        is_correct=ranks == 1,
        confidence=result.confidence,
        is_covered=np.any(result.candidates & is_true, 1),
        set_size=result.candidates.sum(1),
    )
