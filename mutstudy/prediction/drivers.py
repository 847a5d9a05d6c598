"""Likely drivers: recurrent hotspots, truncated tumour suppressors, and focal copy-number events."""

from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from mutstudy.dataset.dataset import Dataset
from mutstudy.dataset.summaries import MIN_PATIENTS
from mutstudy.features.blocks.copy_number import interpolate_segments
from mutstudy.genome.arms import ARM_NAMES, get_arm_index
from mutstudy.genome.gene_map import get_gene_map, pack_loci
from mutstudy.genome.panel import get_shipped_panels

ALLELE = ["chrom", "pos", "ref", "alt"]
HOTSPOT_COLUMNS = [*ALLELE, "protein_change", "patient_count"]
TERT_LABELS = {1295228: "promoter C228T", 1295250: "promoter C250T"}
TRUNCATING = ["nonsense", "frameshift", "splice"]
PROFILE_STEP = 10_000_000  # bases between the loci of a copy-number profile
FOCAL_BASES, FOCAL_LOG2_RATIO = 20_000_000, 0.8


@cache
def get_cancer_gene_mask() -> np.ndarray:
    """Return, per gene, whether MSK-IMPACT's solid-tumour panel or a myeloid panel covers it."""
    return np.any([get_shipped_panels()[name].gene_coverage > 0 for name in ("IMPACT468", "AMLSG111")], 0)


def find_hotspots(variants: pd.DataFrame, metadata: dict[str, Any]) -> pd.DataFrame:
    """Return `protein_change` and `patient_count` of the `variants` at a model's hotspots, with their index."""
    hotspots = {tuple(row[:4]): row[4:] for row in metadata.get("hotspots", [])}
    candidates = variants.loc[variants.pos.isin([allele[1] for allele in hotspots]), ALLELE]
    found = {row[0]: hotspots[row[1:]] for row in candidates.itertuples(name=None) if row[1:] in hotspots}
    return pd.DataFrame(list(found.values()), np.array(list(found), np.int64), HOTSPOT_COLUMNS[4:])


def list_drivers(variants: pd.DataFrame, metadata: dict[str, Any]) -> pd.DataFrame:
    """Return one tumour's non-silent `variants` in cancer genes, likeliest driver first.

    The new columns are `label` (as "FGFR3 S249C"), `patient_count` (of training patients with this hotspot) and
    `is_suppressor_loss`.
    """
    table = variants[get_cancer_gene_mask()[variants.gene.cat.codes] & (variants.consequence != "silent")]
    hotspots = find_hotspots(table, metadata).reindex(table.index)
    consequence, change = table.consequence.astype(str), table.protein_change.astype(str)
    change = change.mask(change == "", hotspots.protein_change.fillna("").astype(str))
    change = change.mask(change == "", consequence.replace("unknown", "variant"))
    change = change.mask(consequence == "promoter", [TERT_LABELS.get(pos, "promoter") for pos in table.pos])
    table = table.assign(
        label=get_gene_map().current_symbols[table.gene.cat.codes].astype(object) + " " + change,
        patient_count=hotspots.patient_count.astype(float).fillna(0).astype(int),
        is_suppressor_loss=table.gene.isin(metadata.get("tumour_suppressors", [])) & consequence.isin(TRUNCATING),
    )
    priority = table.patient_count + 2 * MIN_PATIENTS * (table.is_suppressor_loss | (consequence == "promoter"))
    return table.iloc[np.lexsort([-table.vaf.fillna(0), -priority])]


@cache
def get_profile_loci() -> np.ndarray:
    """Return evenly spaced loci on chromosomes 1 to 22."""
    positions = [np.arange(PROFILE_STEP // 2, length, PROFILE_STEP) for length in get_gene_map().lengths37[1:23]]
    return np.concatenate([pack_loci(index + 1, own) for index, own in enumerate(positions)])


def compute_profiles(dataset: Dataset) -> tuple[np.ndarray, np.ndarray]:
    """Return the median-centred log2 ratios at `get_profile_loci`, and the medians, of the samples with segments."""
    ratios = interpolate_segments(
        dataset.segments, np.flatnonzero(dataset.segment_counts), get_profile_loci(), 3_000_000
    )
    medians = np.median(ratios, 1, keepdims=True)
    return ratios - medians, medians[:, 0]


def list_focal_events(segments: pd.DataFrame) -> list[dict[str, Any]]:
    """Return one tumour's focal gains and losses of cancer genes, strongest first, from median-centred `segments`.

    An event must also deviate from its chromosome, so that a man's single X or a lost chromosome is not one.
    """
    gene_map, genes = get_gene_map(), np.flatnonzero(get_cancer_gene_mask())
    chrom, ratios = segments.chrom.to_numpy(), segments.log2_ratio.to_numpy()
    lengths = (segments.end - segments.start + 1).to_numpy()
    rows = np.flatnonzero((lengths <= FOCAL_BASES) & (abs(ratios) >= FOCAL_LOG2_RATIO))
    events: dict[tuple[str, bool], dict[str, Any]] = {}
    for row in rows[np.argsort(-abs(ratios[rows]))]:
        own = chrom == chrom[row]
        deviation = ratios[row] - np.quantile(ratios[own], 0.5, weights=lengths[own], method="inverted_cdf")
        first, last = pack_loci(chrom[row], [segments.start.iloc[row], segments.end.iloc[row]])
        overlapped = genes[(gene_map.gene_starts[genes] <= last) & (gene_map.gene_ends[genes] >= first)]
        if len(overlapped) and deviation * np.sign(ratios[row]) >= FOCAL_LOG2_RATIO / 2:
            arm = ARM_NAMES[get_arm_index(gene_map.gene_starts[overlapped])[0]]
            event = events.setdefault((arm, ratios[row] > 0), {"arm": arm, "log2_ratio": ratios[row], "genes": {}})
            event["genes"] |= dict.fromkeys(gene_map.current_symbols[overlapped].tolist())
    return list(events.values())
