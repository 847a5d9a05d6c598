"""The summary of its training data that a model carries for reports and plausibility checks."""

from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd

from mutstudy.dataset.dataset import Dataset
from mutstudy.dataset.summaries import MIN_PATIENTS, QUANTILES, summarize_samples
from mutstudy.dataset.taxonomy import OTHER
from mutstudy.genome.gene_map import pack_loci
from mutstudy.prediction.drivers import ALLELE, HOTSPOT_COLUMNS, TRUNCATING, compute_profiles, get_cancer_gene_mask
from mutstudy.prediction.plausibility import MIN_HOTSPOT_SCORE, score_hotspots
from mutstudy.prediction.processes import MIN_MEGABASES, POLE_HOTSPOT_LOCI, count_non_silent, get_megabases

MAX_CANCER_GENE_CALLS = 20  # a sample with more is hypermutated, and its passengers would count as recurrent


def _describe_assays(dataset: Dataset) -> tuple[np.ndarray, np.ndarray]:
    """Return whether each sample is a panel, and its megabases. An undeclared assay is judged by its genes."""
    samples, is_cancer_gene = dataset.samples, get_cancer_gene_mask()[dataset.variants.gene.cat.codes]
    has_panel_calls = 2 * np.bincount(dataset.sample_index, is_cancer_gene, len(dataset)) > dataset.variant_counts
    is_panel = (samples.panel != "").to_numpy() | np.where(
        samples.assay == "", has_panel_calls, samples.assay == "panel"
    )
    return is_panel, get_megabases(is_panel, [dataset.panels.get(name) for name in samples.panel])


def describe_type(dataset: Dataset) -> dict[str, Any]:
    """Return the typical spectrum, burden and copy-number profile of one type's samples, where enough have each."""
    samples, has_calls = dataset.samples, dataset.variant_counts > 0
    is_panel, megabases = _describe_assays(dataset)
    description: dict[str, Any] = {"patients": samples.patient.nunique(), "rates": {}}
    for assay, rows in {"panel": is_panel, "exome": ~is_panel}.items():  # exomes have the better spectrum
        if samples.patient[rows & has_calls].nunique() >= MIN_PATIENTS:
            summary = summarize_samples(dataset[rows & has_calls])
            description |= {key: summary[key] for key in ("substitutions", "spectrum")}
        if samples.patient[sized := rows & (megabases >= MIN_MEGABASES)].nunique() >= MIN_PATIENTS:
            rates = (count_non_silent(dataset) / megabases)[sized]
            description["rates"][assay] = np.quantile(rates, QUANTILES).round(2).tolist()
    if samples.patient[dataset.segment_counts > 0].nunique() >= MIN_PATIENTS:
        description["copy_number"] = compute_profiles(dataset)[0].clip(-1, 1).mean(0, dtype=float).round(2).tolist()
    return description


def describe_drivers(dataset: Dataset) -> dict[str, Any]:
    """Return the recurrent alleles of cancer genes with their protein changes, and lists of notable genes."""
    variants = dataset.variants
    variants = variants[get_cancer_gene_mask()[variants.gene.cat.codes] & (variants.consequence != "silent")]
    variants = variants.assign(patient=pd.factorize(dataset.samples.patient)[0][variants.sample_index])
    is_typical = np.bincount(variants.sample_index, minlength=1)[variants.sample_index] <= MAX_CANCER_GENE_CALLS
    is_typical |= np.isin(pack_loci(variants.chrom, variants.pos), POLE_HOTSPOT_LOCI)  # the cause of hypermutation
    typical = variants[is_typical].drop_duplicates(["patient", *ALLELE])
    hotspots = typical.groupby(ALLELE).size().loc[lambda counts: counts >= MIN_PATIENTS]
    changes = variants[variants.protein_change != ""].groupby([*ALLELE, "protein_change"]).size()
    changes = changes.sort_values(ascending=False, kind="stable").index.to_frame(index=False).drop_duplicates(ALLELE)
    table = hotspots.rename("patient_count").reset_index().merge(changes, "left", ALLELE)
    table["protein_change"] = table.protein_change.astype(object).fillna("")
    # Passengers truncate about half as often as this threshold.
    truncating = typical.consequence.isin(TRUNCATING).groupby(typical.gene).agg(["mean", "sum"])
    return {
        "hotspots": table[HOTSPOT_COLUMNS].astype(object).to_numpy().tolist(),
        "frequent_genes": typical.gene.value_counts()
        .head(40)
        .loc[lambda counts: counts >= MIN_PATIENTS]
        .index.tolist(),
        "tumour_suppressors": truncating.index[(truncating["mean"] >= 0.25) & (truncating["sum"] >= 15)].tolist(),
    }


def describe_training(
    dataset: Dataset, classes: np.ndarray, *, study: str = "", simulated: bool = False
) -> dict[str, Any]:
    """Summarise a model's training data, to be merged into `TrainedModel.metadata`.

    Parameters
    ----------
    dataset
        The training samples. A type that is not in `classes` counts as OTHER.
    classes
        The model's types.
    study, simulated
        The study's name, and whether its data is simulated.

    Returns
    -------
    A JSON-serialisable dictionary. No hotspot and no type's statistics rest on fewer than `MIN_PATIENTS` patients.
    """
    labels = dataset.samples.type.where(dataset.samples.type.isin(classes), OTHER).to_numpy()
    metadata = {"release": version("mutstudy"), "study": study, "simulated": simulated, **describe_drivers(dataset)}
    scores = score_hotspots(dataset, _describe_assays(dataset)[1], metadata)[1]
    return metadata | {
        "patients": dataset.samples.patient.nunique(),
        "types": {code: describe_type(dataset[labels == code]) for code in classes.tolist() if code in labels},
        "max_hotspot_score": max(MIN_HOTSPOT_SCORE, float(np.quantile(scores, 0.998))),
    }
