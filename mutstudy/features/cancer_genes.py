"""Find the genes that are mutated beyond chance. Labels are not used."""

import numpy as np
import pandas as pd

from mutstudy.features.encoding import SILENT
from mutstudy.genome.gene_map import get_gene_map


def count_carriers(keys: np.ndarray, sample_index: np.ndarray) -> pd.Series:
    """Count the samples that carry each of `keys`, in key order."""
    return pd.DataFrame({"key": keys, "sample": sample_index}).drop_duplicates().key.value_counts().sort_index()


def rank_genes(variants: np.ndarray, sample_index: np.ndarray) -> np.ndarray:
    """Rank genes by their excess of non-silent variants.

    Parameters
    ----------
    variants, sample_index
        From `encode_variants`, for exomes.

    Returns
    -------
    The indices of the mutated genes, largest excess first.
    """
    sizes, burden = get_gene_map().sizes, np.bincount(sample_index, minlength=1)
    silent = variants["effect"] == SILENT
    # Hypermutated tumours have variants in every gene, and would mask the signal of the others.
    rows = ~silent & (burden <= max(1000, np.quantile(burden, 0.9)))[sample_index]
    observed = count_carriers(variants["gene"][rows], sample_index[rows]).reindex(range(len(sizes)), fill_value=0)
    # A gene's silent variants estimate its mutability, as in a dN/dS test.
    silent_counts = np.bincount(variants["gene"][silent], minlength=len(sizes)) + 8
    expected = sizes * silent_counts / (sizes / sizes.sum() * silent.sum() + 8)
    expected *= observed.sum() / expected.sum()
    excess = (observed - expected) / np.sqrt(expected + 0.02 * expected**2 + 3)
    return excess[observed > 0].sort_values(ascending=False, kind="stable").index.to_numpy()
