"""Rewrite a model file of format 1 as one of format 2 with fewer blocks. Its probabilities do not change."""

from typing import Any

import numpy as np

from mutstudy.features.assay import ASSAY_MODES
from mutstudy.genome.gene_map import get_gene_map
from mutstudy.models.calibration import INPUT_KINDS, UNREACHABLE

# The constants of format 1, which must not follow later changes of the defaults.
BLOCKS: dict[str, dict[str, Any]] = {
    "markers": {"region_bases": 150, "codon_bases": 6, "driver_rate": 0.02, "exome_per_panel": 15},
    "burden": {},
    "substitutions": {},
    "indels and consequences": {},
    "sex chromosomes": {"x_share": 0.035},
    "VAF": {},
    "spectrum": {},
    "passengers": {},
}
ENCODER = {
    "assay": {"min_panel_share": 0.7, "file_weight": 0, "haematology_prior_factor": 1},
    "min_vaf": 0.05,
    "drop_panel_silent": False,
}


def estimate_gene_arms() -> np.ndarray:
    """Return each gene's arm as format 1 defined it: the centromere is the widest gap between genes."""
    gene_map = get_gene_map()
    starts = gene_map.starts[np.searchsorted(np.maximum.accumulate(gene_map.genes), np.arange(len(gene_map.names)))]
    arms = 2 * ((starts >> 32) - 1)
    for arm in np.unique(arms):
        genes = np.flatnonzero(arms == arm)
        arms[genes[np.diff(starts[genes]).argmax() + 1 :]] += 1
    return arms


def migrate_format_1(
    header: dict[str, Any], stored: dict[str, np.ndarray]
) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """Return the header and the arrays of format 2 for the `header` and the `stored` arrays of format 1."""
    modes = np.arange(len(ASSAY_MODES)).clip(max=2)  # format 1 has one mode for all panels
    metadata, classes = header["about"], header["classes"]
    counts = np.array([metadata.get("types", {}).get(code, {}).get("patients", 1) for code in classes])
    arrays = {
        "prior": counts / counts.sum(),
        "weights": np.tile(stored["weights"][modes], (2, 1)),
        "encoder.panel_gene_mask_": stored["on_panel"],
        "encoder.cancer_gene_mask_": stored["on_panel"],
        "encoder.nonsense_alleles_": np.empty(0, np.int64),
        "encoder.mean_": stored["mean"],
        "encoder.inverse_scale_": 1 / stored["scale"],
        "encoder.block_widths_": np.bincount(stored["part"]),
        "blocks.markers.keys_": stored["keys"],
        "blocks.VAF.gene_arms_": estimate_gene_arms(),
        "blocks.spectrum.log_ratios_": stored["context_rates"],
        "blocks.passengers.log_ratios_": stored["passenger_rates"],
    }
    network_count, width = stored["networks.bias"].shape
    for index in range(network_count):
        columns = np.flatnonzero(stored["networks.reads"][:, index])
        arrays |= {
            f"networks.{index}.dense_columns": columns,
            f"networks.{index}.dense_weight": stored["networks.profile"][columns, index],
            f"networks.{index}.sparse_weight": stored["networks.markers"][:, index],
            f"networks.{index}.residual_weight": np.zeros((0, 2, width, width), np.float32),
            f"networks.{index}.residual_bias": np.zeros((0, 2, width), np.float32),
            f"networks.{index}.bias": stored["networks.bias"][index],
            f"networks.{index}.output_weight": stored["networks.out"][index],
            f"networks.{index}.output_bias": stored["networks.out_bias"][index, 0],
        }
    # Format 1 calibrated the probabilities and the candidate set, but no confidence level, so no answer is `high`.
    calibration = {
        "temperatures": stored["temperatures"][modes].tolist() * 2,
        "candidate_thresholds": stored["thresholds"][modes].tolist() * 2,
        "moderate_thresholds": [0.5] * len(INPUT_KINDS),
        "high_thresholds": [UNREACHABLE] * len(INPUT_KINDS),
        "sample_counts": [1] * len(INPUT_KINDS),
    }
    return {
        "classes": classes,
        "encoder": ENCODER,
        "blocks": BLOCKS,
        "calibration": calibration,
        "metadata": metadata,
    }, arrays
