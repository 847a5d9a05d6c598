"""Per-type summary statistics. They drive the simulation, and give reports their typical tumour."""

import json
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from mutstudy.dataset.dataset import Dataset
from mutstudy.dataset.spectrum import collapse_to_96, count_substitutions
from mutstudy.files import DATA
from mutstudy.genome.normalization import is_snv

SUMMARIES_PATH = DATA / "type_summaries.json"
QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)
MIN_PATIENTS = 5  # nothing rarer is recorded, so no statistic describes a single patient


@cache
def get_type_summaries() -> dict[str, dict[str, Any]]:
    """Load the shipped statistics of the 33 TCGA types, which `scripts/build_type_summaries.py` computes."""
    return json.loads(SUMMARIES_PATH.read_text())


def _average_shares(counts: np.ndarray) -> list[float]:
    counts = counts[counts.any(1)]
    return (counts / counts.sum(1, keepdims=True)).mean(0, dtype=float).round(5).tolist() if len(counts) else []


def summarize_samples(dataset: Dataset) -> dict[str, Any]:
    """Describe samples of one type: burden, spectrum, indel share, VAF, and recurrent genes and hotspots."""
    variants, counts = dataset.variants, dataset.variant_counts
    is_typical = counts <= np.quantile(counts, 0.8)  # hypermutated samples would dominate the gene frequencies
    altered = variants[is_typical[dataset.sample_index] & (variants.consequence != "silent")]
    genes = altered.drop_duplicates(["sample_index", "gene"]).gene.value_counts()
    hotspots = altered[is_snv(altered)].groupby(["gene", "chrom", "pos", "ref", "alt"], observed=True).size()
    hotspots = (hotspots[hotspots >= MIN_PATIENTS].nlargest(20) / is_typical.sum()).round(3)
    return {
        "patients": len(dataset),
        "burden": np.quantile(counts, QUANTILES).round(1).tolist(),
        "substitutions": _average_shares(count_substitutions(variants, len(dataset))),
        "spectrum": _average_shares(collapse_to_96(dataset.spectra)),
        "indels": round(float(pd.Series(~is_snv(variants)).groupby(dataset.sample_index).mean().mean()), 3),
        "vaf": round(float(variants.vaf.median()), 3) if variants.vaf.notna().any() else None,
        "genes": (genes[genes >= MIN_PATIENTS].head(15) / is_typical.sum()).round(3).to_dict(),
        "hotspots": [[*key, share] for key, share in zip(hotspots.index.tolist(), hotspots.tolist(), strict=True)],
    }


def summarize_types(dataset: Dataset, labels: np.ndarray) -> dict[str, dict[str, Any]]:
    """Return `summarize_samples` for each of the distinct `labels`."""
    return {str(label): summarize_samples(dataset[labels == label]) for label in np.unique(labels)}
