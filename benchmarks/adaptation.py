"""What `mutstudy adapt` gains on a cohort, and what it costs the other studies, by the number of tumours added."""

import numpy as np
import pandas as pd

from benchmarks.held_out import load_arguments
from mutstudy.dataset.taxonomy import OTHER
from mutstudy.prediction.fine_tuning import FineTuner, FineTuningConfig

MIN_SCORED, MIN_STUDY_SIZE = 10, 50  # tumours that remain to be scored; samples of a study that is reported alone
base, dataset = load_arguments(__doc__)
dataset = dataset.hide_inputs("age")
samples, encoded = dataset.samples, base.encoder.encode(dataset)
features = base.encoder.transform(encoded)
tuner = FineTuner(base, FineTuningConfig())
is_answered = base.get_abstention_reasons(encoded, features.has_segments) == ""


def score_model(model):
    """Return whether `model` is correct on each sample. A type that it lacks is correct as OTHER."""
    scores = np.where(model.get_allowed_types(samples.sex), model.get_log_probabilities(features), -np.inf)
    predictions = model.classes[scores.argmax(1)]
    return (samples.type.where(samples.type.isin(model.classes), OTHER) == predictions) & is_answered


is_known, is_msk = samples.type.isin(base.classes), samples.panel.str.startswith("IMPACT")
largest_panel = samples.study[(samples.assay == "panel") & ~is_msk].value_counts().index[0]
studies = [
    largest_panel,
    *samples.study[(samples.assay != "panel") & (samples.study != "tcga")].value_counts().index[:2],
]
cohorts = {
    f"Study {study}": (samples.study == study, (20, 50, 100, 200) if study == largest_panel else (20, 100))
    for study in studies
}
cohorts |= {f"MSK {code}": (is_msk & (samples.type == code), (20, 100)) for code in ("LUAD", "PRAD")}
cohorts |= {
    f"New type {code}": (samples.type == code, (20, 50, 200))
    for code in samples.type[~is_known].value_counts().index[:3]
}
cohorts["MSK, all types"] = is_msk, (100, 500)

before, rows = score_model(base), []
for name, (mask, sizes) in cohorts.items():
    order = np.random.default_rng(0).permutation(samples.patient[mask & is_answered].unique())
    for size in (size for size in sizes if size + MIN_SCORED <= len(order)):
        is_seen, is_new = samples.patient.isin(order[:size]), name.startswith("New")
        train = samples[mask & is_answered & is_seen].drop_duplicates("patient").index.to_numpy()
        types = samples.type.where(is_known | is_new, OTHER).to_numpy(str)[train]
        after = score_model(tuner.fit(features[train], types))
        scored, is_other = mask & ~is_seen, ~mask & ~is_seen
        if not name.endswith("all types"):  # a gain on the cohort's own type would hide the losses
            is_other &= samples.type != samples.type[mask].mode()[0]
        changes = (after.astype(float) - before)[is_other].groupby(samples.study).agg(["mean", "size"])
        rows.append(
            {
                "Cohort": name,
                "Added": size,
                "Scored": scored.sum(),
                "Before": 0 if is_new else 100 * before[scored].mean(),  # the base model cannot name a new type
                "After": 100 * after[scored].mean(),
                "Others, pooled": 100 * np.average(changes["mean"], weights=changes["size"]),
                "Others, mean of studies": 100 * changes["mean"][changes["size"] >= MIN_SCORED].mean(),
                "Worst study": 100 * changes["mean"][changes["size"] >= MIN_STUDY_SIZE].min(),
            }
        )
print("Accuracy in percent, and its change in points on other studies and types, with sex and any segments")
print(pd.DataFrame(rows).to_markdown(index=False, floatfmt=".1f"))
