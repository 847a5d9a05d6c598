"""The command line of the benchmarks that score a model on held-out samples of the composite study."""

import argparse
from pathlib import Path

import pandas as pd

from mutstudy import Study
from mutstudy.models.serialization import load_model


def load_arguments(description):
    """Return the model and the labelled samples that the command line names."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("model", type=Path, help="a model that was not trained on the samples")
    parser.add_argument("samples", help="a role, such as test, or a TSV with the columns study and sample")
    parser.add_argument("--cache", type=Path, help="the study's cache directory")
    arguments = parser.parse_args()
    dataset = Study("composite", cache=arguments.cache).dataset
    keys, mask = ["study", "sample"], dataset.samples.role == arguments.samples
    if Path(arguments.samples).is_file():
        listed = pd.read_csv(arguments.samples, sep="\t", dtype=str, keep_default_na=False)
        mask = pd.MultiIndex.from_frame(dataset.samples[keys]).isin(pd.MultiIndex.from_frame(listed[keys]))
    return load_model(arguments.model), dataset[((dataset.samples.type != "") & mask).to_numpy()]
