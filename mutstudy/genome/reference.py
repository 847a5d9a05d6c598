"""Take sequence context from a reference genome, and check the calls against it."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
lazy import py2bit
lazy import pysam

from mutstudy.errors import InputError
from mutstudy.genome.gene_map import get_gene_map, pack_loci, parse_chromosome
from mutstudy.genome.normalization import KEPT, is_snv

MAX_MISMATCH_FRACTION = 0.05


def _open_genome(path: Path) -> tuple[list[str], Callable[[str, int, int], str]]:
    try:
        if path.suffix.lower() == ".2bit":
            packed = py2bit.open(str(path))
            return list(packed.chroms()), packed.sequence
        pysam.set_verbosity(0)
        fasta = pysam.FastaFile(str(path))
    except OSError, RuntimeError, ValueError:
        raise InputError(f"{path}: is not a readable 2bit or FASTA file (plain, or compressed by bgzip)") from None
    return list(fasta.references), fasta.fetch


def add_context(calls: pd.DataFrame, genome: Path, paths: Sequence[object]) -> pd.DataFrame:
    """Fill in the context of the coding SNVs in the minimized, unlifted `calls` of `paths` from the file `genome`."""
    names, fetch = _open_genome(genome)
    contigs = {parse_chromosome(name): name for name in names}

    def fetch_context(chrom: int, pos: int) -> str:
        try:
            return fetch(contigs[chrom], pos - 3, pos + 2).upper()
        except KeyError, RuntimeError, ValueError:
            return ""

    loci = pack_loci(calls.chrom, calls.pos)
    loci = np.where(calls.input_build == "GRCh38", get_gene_map().lift_loci(loci)[0], loci)
    snvs = calls[is_snv(calls) & (calls.dropped == KEPT) & (get_gene_map().find_segment(loci, loci) >= 0)]
    fetched = pd.Series(list(map(fetch_context, snvs.chrom, snvs.pos, strict=True)), snvs.index, dtype=str)
    matches = fetched.str.slice(2, 3) == snvs.ref.astype(str)
    totals, mismatches = (np.bincount(files, minlength=len(paths)) for files in (snvs.file, snvs.file[~matches]))
    for index in np.flatnonzero(mismatches > MAX_MISMATCH_FRACTION * totals).tolist():
        raise InputError(
            f"{paths[index]}: {mismatches[index]} of {totals[index]} reference alleles differ from {genome}; "
            f"the calls are on {snvs.input_build[snvs.file == index].iloc[0]}, so --genome must be too"
        )
    context = calls.context.astype(str)
    return calls.assign(
        context=pd.Categorical(context.mask(context == "", fetched[matches].reindex(calls.index, fill_value="")))
    )
