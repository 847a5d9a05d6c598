"""Detect input that is unlikely to be one tumour's somatic calls."""

from typing import Any

import numpy as np

from mutstudy.dataset.dataset import Dataset
from mutstudy.dataset.summaries import MIN_PATIENTS
from mutstudy.genome.gene_map import get_gene_map
from mutstudy.prediction.drivers import find_hotspots
from mutstudy.prediction.processes import measure_processes

MAX_CALLS_PER_MEGABASE = 1000
MIN_GERMLINE_CALLS = 100
MIN_HOTSPOT_SCORE = 7  # the lowest threshold, for a model whose training data is too small to estimate one


def score_hotspots(dataset: Dataset, megabases: np.ndarray, metadata: dict[str, Any]) -> tuple[np.ndarray, np.ndarray]:
    """Return each sample's number of hotspot substitutions, and a score that grows with the number of pooled patients.

    One tumour has a few strong drivers whatever its burden, and seldom more than two calls in TP53. The score sums the
    hotspots' log recurrence, and adds 2 for each non-silent TP53 call after the first.
    """
    variants, hotspots = dataset.variants, find_hotspots(dataset.variants, metadata)
    hotspots = hotspots[(variants.ref[hotspots.index] != "-") & (variants.alt[hotspots.index] != "-")]
    sample_index, weights = dataset.sample_index[hotspots.index], hotspots.patient_count.to_numpy(float)
    scores = np.bincount(sample_index, np.log10(weights / (MIN_PATIENTS - 1)), len(dataset))
    is_tp53 = (variants.gene == "TP53") & (variants.consequence != "silent")
    tp53_counts = np.bincount(dataset.sample_index, is_tp53, len(dataset))
    scores = scores + 2 * (tp53_counts - 1).clip(0)
    if len(rows := np.flatnonzero(scores > MIN_HOTSPOT_SCORE)):  # hypermutators hit hotspots by chance
        processes = measure_processes(dataset[rows], megabases[rows])
        scores[rows[processes.POLE | processes["Mismatch repair deficiency"]]] /= 1.5
    return np.bincount(sample_index, minlength=len(dataset)), scores


def find_problems(
    dataset: Dataset, megabases: np.ndarray, common_counts: np.ndarray, off_panel: np.ndarray, metadata: dict[str, Any]
) -> dict[int, list[str]]:
    """Describe the implausible samples of `dataset`.

    Parameters
    ----------
    dataset
        The samples.
    megabases
        Each sample's assay size, or NaN.
    common_counts, off_panel
        Each sample's number of dropped common germline variants, and of calls in genes that its panel lacks.
    metadata
        A model's metadata, for its hotspots.

    Returns
    -------
    The problems by sample index, for the samples that have any.
    """
    variants, sample_index, total = dataset.variants, dataset.sample_index, dataset.variant_counts
    hotspot_counts, scores = score_hotspots(dataset, megabases, metadata)
    # Heterozygous germline VAFs peak symmetrically at 0.5. Somatic VAFs lie lower, and have shoulders.
    bands = np.digitize(variants.vaf, [0.3, 0.4, 0.4999, 0.5001, 0.6, 0.7])
    counts = np.bincount(7 * sample_index + bands, minlength=7 * len(dataset)).reshape(-1, 7)
    peak = counts[:, 2:5].sum(1)
    has_peak = (peak >= MIN_GERMLINE_CALLS) & (peak > 2 * (counts[:, 1] + counts[:, 5]))
    has_peak &= counts[:, 4] + counts[:, 3] > 0.6 * counts[:, 2]
    limit = MAX_CALLS_PER_MEGABASE * np.nan_to_num(megabases, nan=get_gene_map().sizes.sum() / 1e6).clip(0.2)
    checks = [
        (scores > metadata.get("max_hotspot_score", np.inf), hotspot_counts,
         "more drivers than one tumour has ({:,} at hotspots), which suggests several patients under one name"),
        (has_peak, peak, "{:,} germline-like calls with a VAF near 50%"),
        (common_counts >= MIN_GERMLINE_CALLS, common_counts, "{:,} common germline variants, so rare ones remain"),
        (total - off_panel > limit, total, "{:,} calls, a burden beyond any tumour's on this assay"),
        ((off_panel >= 3) & (2 * off_panel > total), off_panel, "most calls ({:,}) are outside the declared panel"),
    ]  # fmt: skip
    problems: dict[int, list[str]] = {}
    for mask, values, message in checks:
        for index in np.flatnonzero(mask).tolist():
            problems.setdefault(index, []).append("implausible input: " + message.format(values[index]))
    return problems
