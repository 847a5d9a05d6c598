"""Each sample's assay: as declared, or inferred from the calls of the sample and of its file."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from mutstudy.dataset.dataset import Dataset
from mutstudy.features.encoding import EXOME, UNKNOWN_PANEL, EncodedSamples
from mutstudy.genome.gene_map import get_gene_map
from mutstudy.genome.panel import Panel, get_shipped_panels

ASSAY_MODES = ("exome with spectrum", "exome", "large panel", "small panel", "hotspot panel", "unknown panel")


@dataclass(frozen=True)
class AssayConfig:
    """The thresholds of assay inference."""

    min_panel_share: float = 0.7  # of a panel sample's calls, in genes of known panels
    file_weight: float = 4.0  # the number of calls that the other samples of a single-assay file count as
    min_design_calls: int = 100  # distinct calls of a file, below which its design stays unknown
    min_design_share: float = 0.98  # of a file's calls, inside a shipped design that matches it
    min_observed_share: float = 0.5  # of a matching design's genes that a file with few singleton genes has calls in
    max_singleton_share: float = 0.03  # of a file's calls in genes seen once: the Good-Turing estimate of unseen genes
    large_panel_megabases: float = 0.6
    hotspot_panel_megabases: float = 0.05
    # A design with most of the myeloid genes and none of the solid-tumour genes is ordered for blood cancers.
    myeloid_genes: tuple[str, ...] = ("ASXL1", "DNMT3A", "FLT3", "NPM1", "RUNX1", "SRSF2", "TET2")
    solid_tumour_genes: tuple[str, ...] = ("APC", "ESR1", "KEAP1", "SMAD4", "STK11", "VHL")
    haematology_prior_factor: float = 50


def infer_design(variants: np.ndarray, config: AssayConfig) -> Panel | None:
    """Return the panel design that the `variants` of one file's panel samples support, if they support one."""
    if len(variants) < config.min_design_calls:
        return None
    genes, counts = np.unique(variants["gene"], return_counts=True)
    is_saturated = (counts == 1).sum() <= config.max_singleton_share * len(variants)
    for panel in sorted(get_shipped_panels().values(), key=lambda panel: panel.megabases):
        if panel.contains(variants["offset"]).mean() >= config.min_design_share:
            # A small unknown design is a subset of many large ones, but leaves most of their genes without a call.
            if not is_saturated or len(genes) >= config.min_observed_share * np.count_nonzero(panel.gene_coverage):
                return panel
            break
    return Panel.from_genes(f"{len(genes)}-gene panel", genes) if is_saturated else None


def resolve_assays(
    dataset: Dataset, variants: np.ndarray, sample_index: np.ndarray, panel_gene_mask: np.ndarray, config: AssayConfig
) -> tuple[np.ndarray, tuple[Panel, ...]]:
    """Determine each sample's design.

    Parameters
    ----------
    dataset
        Its `samples.panel` and `samples.assay` take precedence over inference.
    variants, sample_index
        From `encode_variants`.
    panel_gene_mask
        Per gene, whether panels sequence it.
    config
        The thresholds.

    Returns
    -------
    `panel_index` and `panels`, as `EncodedSamples` holds them.
    """
    samples, variant_file = dataset.samples, pd.factorize(dataset.variants.file)[0][variants["row"]]
    total = np.bincount(sample_index, minlength=len(samples))
    on_panel = np.bincount(sample_index, panel_gene_mask[variants["gene"]], len(samples))
    file_index = np.full(len(samples), -1)
    file_index[sample_index] = variant_file
    shares = pd.DataFrame({"share": on_panel / total.clip(1), "panel": on_panel > config.min_panel_share * total})
    by_file = shares.groupby(file_index).transform("mean")
    weight = config.file_weight * (2 * by_file.panel - 1) ** 2  # 0 for an even mix of panels and exomes
    inferred = (on_panel + weight * by_file.share > config.min_panel_share * (total + weight)) | (total == 0)
    is_panel = np.where(samples.assay == "", inferred, samples.assay == "panel")

    declared = pd.Index(list(dataset.panels)).get_indexer(pd.Index(samples.panel))
    panel_index = np.where(declared >= 0, declared, np.where(is_panel, UNKNOWN_PANEL, EXOME))
    panels = list(dataset.panels.values())
    rows = np.flatnonzero(panel_index[sample_index] == UNKNOWN_PANEL)
    for group in pd.Series(rows).groupby(file_index[sample_index[rows]]).indices.values():
        if design := infer_design(variants[rows[group]], config):
            panel_index[sample_index[rows[group]]] = len(panels)
            panels.append(design)
    return panel_index, tuple(panels)


def get_assay_modes(samples: EncodedSamples, has_spectrum: np.ndarray, config: AssayConfig) -> np.ndarray:
    """Return each sample's index in `ASSAY_MODES`."""
    size_class = np.digitize(samples.megabases, [config.large_panel_megabases, config.hotspot_panel_megabases])
    is_exome = samples.panel_index == EXOME
    return np.select([is_exome & has_spectrum, is_exome, samples.panel_index >= 0], [0, 1, 2 + size_class], 5)


def is_haematology_panel(samples: EncodedSamples, config: AssayConfig) -> np.ndarray:
    """Return whether each sample's design is one for blood cancers."""
    myeloid, solid = (
        np.isin(get_gene_map().names, genes) for genes in (config.myeloid_genes, config.solid_tumour_genes)
    )
    by_design = [
        (p.gene_coverage[myeloid] > 0).mean() > 0.7 and not p.gene_coverage[solid].any() for p in samples.panels
    ]
    return np.array([*by_design, False, False])[samples.panel_index]
