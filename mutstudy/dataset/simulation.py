"""Simulate tumours from the shipped per-type statistics.

Positions are real coding positions, but outside hotspots the alleles are random, so they match no reference genome.
Copy-number profiles, promoter rates and the rare types' drivers are invented.
"""

import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from mutstudy.dataset.spectrum import CHANNELS_96
from mutstudy.dataset.summaries import get_type_summaries
from mutstudy.files import write_atomically
from mutstudy.genome.arms import get_arm_index
from mutstudy.genome.gene_map import CHROMOSOMES, get_gene_map, pack_loci, unpack_loci
from mutstudy.genome.normalization import reverse_complement

# Types outside TCGA: the TCGA type that gives the burden and spectrum, and the frequencies of mutated genes.
RARE_TYPES = {
    "GIST": ("PCPG", {"KIT": 0.7, "PDGFRA": 0.15}),
    "SCLC": ("LUSC", {"TP53": 0.9, "RB1": 0.8}),
    "PANET": ("ACC", {"MEN1": 0.45, "DAXX": 0.3, "ATRX": 0.15}),
    "ACYC": ("THYM", {"NOTCH1": 0.3, "KDM6A": 0.2}),
    "CLLSLL": ("LAML", {"SF3B1": 0.2, "ATM": 0.2, "NOTCH1": 0.15}),
    "MBL": ("LGG", {"DDX3X": 0.3, "PTCH1": 0.2}),
}
TERT_PROMOTER_RATES = {"BLCA": 0.7, "GBM": 0.8, "SKCM": 0.7, "LIHC": 0.45, "LGG": 0.4, "THCA": 0.15, "HNSC": 0.2}
# Each channel on both strands, as a MAF's 11 bases of context and its alleles.
_FORWARD_CONTEXTS = [f"ACGT{channel[0]}{channel[2]}{channel[6]}TGCA" for channel in CHANNELS_96]
_CONTEXTS = np.array([*_FORWARD_CONTEXTS, *map(reverse_complement, _FORWARD_CONTEXTS)], object)
_ALTS = np.array([orient(channel[4]) for orient in (str, reverse_complement) for channel in CHANNELS_96], object)
_REFS = np.array([context[5] for context in _CONTEXTS], object)


def _get_summary(code: str) -> dict[str, Any]:
    if code not in RARE_TYPES:
        return get_type_summaries()[code]
    return get_type_summaries()[RARE_TYPES[code][0]] | {"genes": RARE_TYPES[code][1], "hotspots": []}


def _draw_coding_loci(rng: np.random.Generator, count: int, gene: str | None = None) -> np.ndarray:
    gene_map = get_gene_map()
    segments = np.flatnonzero(gene_map.genes == gene_map.symbol_indices[gene.upper()]) if gene else slice(None)
    starts = gene_map.starts[segments]
    end_offsets = np.cumsum(gene_map.ends[segments] - starts + 1)
    offsets = rng.integers(end_offsets[-1], size=count)
    indices = np.searchsorted(end_offsets, offsets, "right")
    return starts[indices] + offsets - np.append(0, end_offsets)[indices]


def _simulate_type(code: str, names: np.ndarray, rng: np.random.Generator) -> pd.DataFrame:
    summary, sample_count = _get_summary(code), len(names)
    low, _, median, _, high = summary["burden"]
    burdens = rng.lognormal(np.log(median), np.log(high / low) / 3.3, sample_count).clip(3, 5000).astype(int)
    passenger_count = burdens.sum()
    indices, loci = [np.repeat(np.arange(sample_count), burdens)], [_draw_coding_loci(rng, passenger_count)]
    hotspot_channels = [np.full(passenger_count, -1)]
    all_hotspots = pd.DataFrame(summary["hotspots"], columns=["gene", "chrom", "pos", "ref", "alt", "frequency"])
    for gene, frequency in summary["genes"].items():
        hotspots = all_hotspots[all_hotspots.gene == gene]
        indices.append(mutated := np.flatnonzero(rng.random(sample_count) < frequency))
        # A mutation is at each of the gene's hotspots at the real frequency, or else anywhere in the gene.
        choices = np.searchsorted(hotspots.frequency.to_numpy(float).cumsum(), frequency * rng.random(len(mutated)))
        hotspot_loci = np.append(pack_loci(hotspots.chrom, hotspots.pos), 0)[choices]
        loci.append(np.where(hotspot_loci > 0, hotspot_loci, _draw_coding_loci(rng, len(mutated), gene)))
        matches = [np.argmax((ref == _REFS) & (alt == _ALTS)) for ref, alt in hotspots[["ref", "alt"]].to_numpy()]
        hotspot_channels.append(np.array([*matches, -1])[choices])
    sample_index, (chrom, pos) = np.concatenate(indices), unpack_loci(np.concatenate(loci))
    size, is_driver = len(sample_index), np.arange(len(sample_index)) >= passenger_count

    cumulative = rng.dirichlet(60 * np.array(summary["spectrum"]) + 0.01, sample_count).cumsum(1)
    channels = np.searchsorted((cumulative + np.arange(sample_count)[:, None]).ravel(), sample_index + rng.random(size))
    fixed_channels = np.concatenate(hotspot_channels)
    channels = np.where(fixed_channels >= 0, fixed_channels, channels % 96 + 96 * rng.integers(2, size=size))
    is_indel = (rng.random(size) < summary["indels"]) & ~is_driver
    terms = np.array(["Missense_Mutation", "Silent", "Nonsense_Mutation", "Frame_Shift_Del"], object)
    term_indices = np.where(is_indel, 3, np.where(is_driver, 0, rng.choice(3, size, p=[0.69, 0.26, 0.05])))
    depth = 20 + rng.poisson(rng.lognormal(4.2, 0.4, sample_count)[sample_index] * rng.lognormal(0, 0.4, size))
    vaf = summary["vaf"] * rng.lognormal(0, 0.25, sample_count)[sample_index] * rng.lognormal(0, 0.3, size)
    alt_count = rng.binomial(depth, vaf.clip(max=0.95))
    return pd.DataFrame(
        {
            "Tumor_Sample_Barcode": names[sample_index],
            "NCBI_Build": "GRCh37",
            "Chromosome": np.array(CHROMOSOMES, object)[chrom - 1],
            "Start_Position": pos,
            "Reference_Allele": _REFS[channels],
            "Tumor_Seq_Allele2": np.where(is_indel, "-", _ALTS[channels]),
            "Variant_Classification": terms[term_indices],
            "t_ref_count": depth - alt_count,
            "t_alt_count": alt_count,
            "CONTEXT": np.where(is_indel, "", _CONTEXTS[channels]),
            "FILTER": np.array(["PASS", "oxog"], object)[(rng.random(size) < 0.02).astype(int)],
        }
    ).take(np.lexsort([pos, chrom, sample_index]))


def simulate_maf(types: Sequence[str], *, seed: int, prefix: str = "SIMULATED") -> tuple[pd.DataFrame, pd.DataFrame]:
    """Simulate the exome of one tumour for each of `types`.

    Parameters
    ----------
    types
        TCGA codes, or keys of `RARE_TYPES`.
    seed
        The random seed.
    prefix
        The start of each sample's name.

    Returns
    -------
    The MAF rows, and the labels with the columns `sample` and `type`.
    """
    rng = np.random.default_rng(seed)
    labels = pd.DataFrame({"sample": [f"{prefix}-{index + 1:06}" for index in range(len(types))], "type": types})
    tables = [_simulate_type(str(code), rows["sample"].to_numpy(), rng) for code, rows in labels.groupby("type")]
    return pd.concat(tables, ignore_index=True), labels


def simulate_promoter_calls(labels: pd.DataFrame, *, seed: int) -> pd.DataFrame:
    """Simulate the MAF rows of TERT C228T for the samples of `labels`, at `TERT_PROMOTER_RATES`."""
    is_mutated = np.random.default_rng(seed).random(len(labels)) < labels["type"].map(TERT_PROMOTER_RATES)
    return pd.DataFrame({"Tumor_Sample_Barcode": labels["sample"][is_mutated]}).assign(
        NCBI_Build="GRCh37", Chromosome="5", Start_Position=1295228, Reference_Allele="G", Tumor_Seq_Allele2="A",
        Variant_Classification="5'Flank", t_ref_count=60, t_alt_count=30, CONTEXT="", FILTER="PASS",
    )  # fmt: skip


def simulate_segments(labels: pd.DataFrame, *, seed: int) -> pd.DataFrame:
    """Simulate the SEG rows of the samples of `labels`: a segment per autosomal arm, with gains and losses by type."""
    rng, gene_map = np.random.default_rng(seed), get_gene_map()
    arms = pd.Series(gene_map.starts).groupby(get_arm_index(gene_map.starts)).agg(["min", "max"]).loc[:43]
    (chrom, start), end = unpack_loci(arms["min"].to_numpy()), unpack_loci(arms["max"].to_numpy())[1]
    generators = {code: np.random.default_rng(zlib.crc32(code.encode())) for code in set(labels["type"])}
    profiles = {code: generators[code].choice([-1, 0, 1], len(arms), p=[0.12, 0.78, 0.1]) for code in generators}
    states = np.array([profiles[code] for code in labels["type"]])
    states = states * (rng.random(states.shape) < 0.6) + rng.choice([-1, 0, 1], states.shape, p=[0.06, 0.88, 0.06])
    log2_ratios = states * rng.uniform(0.2, 0.7, (len(labels), 1)) + rng.normal(0, 0.03, states.shape)
    positions = pd.DataFrame({"Chromosome": chrom, "Start": start, "End": end})
    segments = labels[["sample"]].rename(columns={"sample": "Sample"}).merge(positions, how="cross")
    return segments.assign(Segment_Mean=log2_ratios.ravel().round(3))


def draw_types(patient_count: int, seed: int, *, evenness: float = 0.5) -> list[str]:
    """Draw about `patient_count` TCGA types, in TCGA's proportions (`evenness` 0) or in equal ones (1)."""
    sizes = pd.Series({code: summary["patients"] for code, summary in get_type_summaries().items()}) ** (1 - evenness)
    types = np.repeat(sizes.index.to_numpy(), (patient_count * sizes / sizes.sum()).round().astype(int))
    return np.random.default_rng(seed).permutation(types).tolist()


def write_table(table: pd.DataFrame, path: Path) -> Path:
    """Write `table` to `path` as tab-separated text, and return `path`."""
    options = pa.csv.WriteOptions(delimiter="\t", quoting_style="none", quoting_header="none")
    with write_atomically(path) as temporary_path:
        pa.csv.write_csv(pa.Table.from_pandas(table, preserve_index=False), str(temporary_path), options)
    return path
