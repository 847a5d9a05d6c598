"""Write a small model without three types, and its unseen samples: `python -m benchmarks.leave_out DIRECTORY`."""

import sys
from pathlib import Path

import pandas as pd

from mutstudy import Study
from mutstudy.models.serialization import serialize_model
from mutstudy.prediction.metadata import describe_training

LEFT_OUT_TYPES = ["CHOL", "GIST", "SCLC"]
study, directory = Study("composite"), Path(sys.argv[1])
samples = study.training_split.dataset.samples
is_left_out = samples.patient.isin(samples.patient[samples["type"].isin(LEFT_OUT_TYPES)]).to_numpy()
training = study.training_split.dataset[~is_left_out]
ensemble = study.build_model("multistudy_ensemble", replicate_count=1, epochs=20)
model = ensemble.fit(training, training.samples["type"]).model_
model.metadata |= describe_training(training, model.classes)
directory.mkdir(parents=True, exist_ok=True)
(directory / "base.safetensors").write_bytes(serialize_model(model))
unseen = pd.concat([samples[is_left_out], study.get_samples("test").samples])
unseen[["study", "sample"]].to_csv(directory / "samples.tsv", sep="\t", index=False)
