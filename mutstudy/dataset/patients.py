"""Find the samples of one patient, by identifier or by the rare variants that they share."""

import numpy as np
import pandas as pd
from scipy.sparse import coo_array, csr_array, triu
from scipy.sparse.csgraph import connected_components

from mutstudy.dataset.dataset import Dataset
from mutstudy.dataset.summaries import get_type_summaries
from mutstudy.genome.gene_map import pack_loci

MAX_CARRIERS = 4  # a variant in more samples is recurrent, and identifies no patient
MIN_SHARED_COUNT = 3
MIN_SHARED_FRACTION = 0.3  # of the rare variants of the sample that has fewer
MIN_DISTANCE = 20  # bases; closer calls are one event, such as a multi-base substitution
ROLE_RANKS = {"train": 0, "tuning": 1, "test": 2}


def find_shared_variants(*datasets: Dataset) -> pd.DataFrame:
    """Return the pairs of samples of different studies that share enough rare variants.

    The columns `first` and `second` index the samples of `datasets`, concatenated.
    """
    studies, names = pd.factorize(pd.concat([dataset.samples.study for dataset in datasets]))
    if len(names) < 2:
        return pd.DataFrame({"first": [], "second": []}, dtype=int)
    counts = np.concatenate([dataset.variant_counts for dataset in datasets])
    sample_index = np.repeat(np.arange(len(counts)), counts)
    tables = [dataset.variants[["chrom", "pos", "ref", "alt"]] for dataset in datasets]
    loci = np.concatenate([pack_loci(table.chrom, table.pos) for table in tables])
    hotspots = [pack_loci(row[1], row[2]) for summary in get_type_summaries().values() for row in summary["hotspots"]]
    is_event = (np.diff(sample_index, prepend=-1) > 0) | (np.diff(loci, prepend=0) > MIN_DISTANCE)
    keys = pd.factorize(np.concatenate([pd.util.hash_pandas_object(table, index=False) for table in tables]))[0]
    is_rare = is_event & (np.bincount(keys)[keys] <= MAX_CARRIERS) & ~np.isin(loci, hotspots)
    entries = np.ones(is_rare.sum(), np.int32), (sample_index[is_rare], keys[is_rare])
    carriers = csr_array(entries, (len(counts), len(keys)))
    shared, rare_counts = triu(carriers @ carriers.T, 1), carriers.sum(1)
    fraction = shared.data / np.minimum(rare_counts[shared.row], rare_counts[shared.col])
    pairs = pd.DataFrame({"first": shared.row, "second": shared.col})
    is_match = (shared.data >= MIN_SHARED_COUNT) & (fraction >= MIN_SHARED_FRACTION)
    return pairs[is_match & (studies[shared.row] != studies[shared.col])]


def link_patients(patients: pd.Series, pairs: pd.DataFrame) -> np.ndarray:
    """Merge the `patients` that `pairs` connect, under the identifier that comes first."""
    codes, identifiers = pd.factorize(patients)
    edges = np.ones(len(pairs)), (codes[pairs["first"]], codes[pairs["second"]])
    components = connected_components(coo_array(edges, (len(identifiers),) * 2), directed=False)[1]
    return identifiers.to_series().groupby(components).transform("first").to_numpy()[codes]


def has_highest_role(samples: pd.DataFrame) -> np.ndarray:
    """Return the mask of the samples whose role is their patient's highest, in the order of `ROLE_RANKS`."""
    ranks = samples.role.map(ROLE_RANKS)
    return (ranks == ranks.groupby(samples.patient).transform("max")).to_numpy()
