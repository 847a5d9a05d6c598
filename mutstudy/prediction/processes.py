"""Mutational burden, and the mutational processes that a tumour's calls support."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from mutstudy.dataset.dataset import Dataset
from mutstudy.dataset.spectrum import CHANNELS_96, collapse_to_96, count_substitutions, get_substitutions
from mutstudy.genome.gene_map import get_gene_map, pack_loci
from mutstudy.genome.panel import Panel

HYPERMUTATION_RATE = 10  # non-silent calls per megabase
MIN_MEGABASES = 0.5  # below it, drivers dominate the count and the rate is not reported
MAX_PANEL_MEGABASES = 2  # assumed for a panel of unknown design, which gives a lower bound on its rate
# GRCh37 loci of the exonuclease domain's hotspot codons: P286R, S297F, F367S, V411L, A456P and S459F.
POLE_HOTSPOT_LOCI = pack_loci(12, [133253184, 133253151, 133252327, 133250289, 133249857, 133249847])
# Each process's evidence, formatted with a row of `measure_processes`.
PROCESSES = {
    "UV": "{ct:.0%} of substitutions are C>T, with CC>TT doublets ({doublet_count:.0f})",
    "Tobacco": "{ca:.0%} of substitutions are C>A",
    "APOBEC": "{cg:.0%} of substitutions are C>G and {ct:.0%} C>T",
    "Mismatch repair deficiency": "{indel_count:.0f} indels in a high burden of transitions",
    "POLE": "a high burden with {ca:.0%} C>A and {tg:.0%} T>G; calls at exonuclease hotspots: {pole_count:.0f}",
}


def get_megabases(is_panel: np.ndarray, panels: Sequence[Panel | None]) -> np.ndarray:
    """Return the coding megabases of each sample's assay: NaN for a panel of unknown design."""
    sizes = {panel: panel.megabases for panel in set(panels) if panel}
    return np.where(is_panel, [sizes[panel] if panel else np.nan for panel in panels], get_gene_map().sizes.sum() / 1e6)


def count_non_silent(dataset: Dataset) -> np.ndarray:
    """Count each sample's non-silent coding calls. A substitution with no annotation counts."""
    return np.bincount(dataset.sample_index, ~dataset.variants.consequence.isin(["silent", "promoter"]), len(dataset))


def measure_processes(dataset: Dataset, megabases: np.ndarray) -> pd.DataFrame:
    """Test each sample for the `PROCESSES`. The rules need no sequence context, and use it where there is some.

    Parameters
    ----------
    dataset
        The samples.
    megabases
        From `get_megabases`.

    Returns
    -------
    A row per sample, with a boolean column per process and the statistics that its evidence quotes.
    """
    variants, sample_index = dataset.variants, dataset.sample_index
    counts, spectra = count_substitutions(variants, len(dataset)), collapse_to_96(dataset.spectra)
    snv_count, megabases = counts.sum(1), np.nan_to_num(megabases, nan=MAX_PANEL_MEGABASES).clip(MIN_MEGABASES)
    ca, cg, ct, ta, tc, tg = counts.T / snv_count.clip(1)
    indel_count, rate = dataset.variant_counts - snv_count, dataset.variant_counts / megabases
    loci, is_ct = pack_loci(variants.chrom, variants.pos), get_substitutions(variants) == 2
    is_doublet = (np.diff(loci) == 1) & (np.diff(sample_index) == 0) & is_ct[1:] & is_ct[:-1]
    is_doublet &= np.diff(variants.ref.cat.codes) == 0
    doublet_count = np.bincount(sample_index[1:], is_doublet, len(dataset))
    is_pole = np.isin(loci, POLE_HOTSPOT_LOCI) & variants.consequence.isin(["missense", "unknown"])
    pole_count = np.bincount(sample_index, is_pole, len(dataset))

    def is_enriched(share: np.ndarray, background: float) -> np.ndarray:
        """Test at about p < 0.01, with the arcsine transform of a binomial proportion."""
        return 2 * np.sqrt(snv_count) * (np.arcsin(np.sqrt(share)) - np.arcsin(background**0.5)) > 2.5

    def get_share(*channels: str) -> np.ndarray:
        return spectra[:, np.isin(CHANNELS_96, channels)].sum(1) / spectra.sum(1).clip(1)

    has_context, tct_to_tat = spectra.sum(1) >= 30, get_share("T[C>A]T")
    tcw_share = get_share("T[C>G]A", "T[C>G]T", "T[C>T]A", "T[C>T]T")
    is_apobec = np.where(has_context, (tcw_share > 0.33) & (cg > 0.12), (cg > 0.2) & (cg + ct > 0.65))
    has_pole_pattern = np.where(
        has_context,
        (tct_to_tat > 0.08) & (tct_to_tat + get_share("T[C>T]G", "T[T>G]T") > 0.25),
        (ca > 0.18) & (tg > 0.05) & (cg < 0.02) & (indel_count < 0.05 * snv_count),
    )
    rules = [
        (ct > 0.6) & is_enriched(ct, 0.45) & (cg < 0.1) & (doublet_count > 0.005 * snv_count),
        (ca > 0.27) & is_enriched(ca, 0.17) & (rate > 2) & (cg + ta > 0.12),
        is_apobec & is_enriched(cg, 0.1) & (snv_count >= 10),
        (rate > 10) & (indel_count >= np.maximum(5, 0.08 * dataset.variant_counts)) & (indel_count > 1.5 * megabases)
        & (ct + tc > 0.55) & (cg < 0.08),
        ((rate > 50) & has_pole_pattern) | ((rate > 10) & (pole_count > 0)),
    ]  # fmt: skip
    statistics = {"ca": ca, "cg": cg, "ct": ct, "tg": tg, "indel_count": indel_count, "doublet_count": doublet_count}
    return pd.DataFrame(dict(zip(PROCESSES, rules, strict=True)) | statistics | {"pole_count": pole_count})
