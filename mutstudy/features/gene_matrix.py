"""The SPINN paper's input: a sparse binary matrix of samples by mutated genes."""

import numpy as np
from scipy.sparse import csr_array

from mutstudy.dataset.dataset import Dataset
from mutstudy.genome.gene_map import get_gene_map


def is_coding(dataset: Dataset) -> np.ndarray:
    """Return a mask of the variants that the papers' models read: all but promoter calls."""
    return (dataset.variants.consequence != "promoter").to_numpy()


def build_gene_matrix(dataset: Dataset) -> csr_array:
    """Mark the genes with any coding call, silent calls included, as in the paper. Columns follow the gene map."""
    mask = is_coding(dataset)
    indices = dataset.sample_index[mask].astype(np.int32), dataset.variants.gene.cat.codes.to_numpy(np.int32)[mask]
    matrix = csr_array((np.ones(mask.sum(), np.float32), indices), (len(dataset), len(get_gene_map().names)))
    matrix.data[:] = 1
    return matrix
