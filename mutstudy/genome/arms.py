"""Chromosome arms on GRCh37."""

import numpy as np

from mutstudy.genome.gene_map import CHROMOSOMES, pack_loci

ARM_NAMES = tuple(chromosome + arm for chromosome in CHROMOSOMES for arm in "pq")
# The boundary between the p11 and q11 bands of UCSC's hg19 cytoBand table, in units of 100 kb, for 1 to 22, X and Y.
CENTROMERES = 100_000 * np.concatenate(
    [
        [1250, 933, 910, 504, 484, 610, 599, 456, 490, 402, 537, 358],
        [179, 176, 190, 366, 240, 172, 265, 275, 132, 147, 606, 125],
    ]
)
_CENTROMERE_LOCI = pack_loci(np.arange(1, 25), CENTROMERES)


def get_arm_index(loci: np.ndarray) -> np.ndarray:
    """Return the index in `ARM_NAMES` of each of the GRCh37 `loci`, which must be on chromosomes 1 to 24."""
    chromosome_index = (loci >> 32) - 1
    return 2 * chromosome_index + (loci > _CENTROMERE_LOCI[chromosome_index])
