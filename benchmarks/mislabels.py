"""Swap 5% of the MSK panels' labels, and count the swaps in the first 5% of `mutstudy evaluate`'s rows."""

import numpy as np
import pandas as pd

from benchmarks.held_out import load_arguments
from mutstudy.prediction.evaluate import MAX_SUSPECT_PROBABILITY, compute_label_probabilities

REPEAT_COUNT = 20
model, dataset = load_arguments(__doc__)
dataset = dataset[dataset.samples.panel.str.startswith("IMPACT").to_numpy()]
types, count = dataset.samples.type.to_numpy(), round(0.05 * len(dataset))
inputs = {
    "mutations": dataset.hide_inputs("segments", "sex", "age"),
    "mutations, sex and any segments": dataset.hide_inputs("age"),
}
print(f"{len(dataset):,} panels, {count} swaps; means of {REPEAT_COUNT} repeats")
for name, own in inputs.items():
    probabilities = model.predict(own).probabilities
    for source, pool in (
        ("another tumour's type", types),
        ("a uniformly drawn type", np.unique(types[np.isin(types, model.classes)])),
    ):
        scores = []
        for seed in range(REPEAT_COUNT):
            rng, labels = np.random.default_rng(seed), types.copy()
            for index in rng.choice(len(types), count, replace=False):
                labels[index] = rng.choice(pool[pool != types[index]])
            label_probabilities = compute_label_probabilities(
                probabilities, pd.Series(labels), model.classes, model.prior
            )
            is_swapped, is_suspect = labels != types, label_probabilities < MAX_SUSPECT_PROBABILITY
            first_rows = np.argsort(label_probabilities, kind="stable")[:count]
            scores.append(
                [is_swapped[first_rows].mean(), is_suspect[is_swapped].mean(), is_suspect[~is_swapped].mean()]
            )
        found, recall, false_rate = np.mean(scores, 0)
        print(f"From {name}, swapped for {source}: {found:.1%} of swaps are in the first 5% of rows")
        print(f"  marked suspect: {recall:.1%} of swaps, {false_rate:.1%} of the rest")
