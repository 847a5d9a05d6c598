"""Compute the gene map from GENCODE's coding intervals and UCSC's chain. `mutstudy.io.build_indexes` writes it."""

from pathlib import Path

import numpy as np
import pandas as pd
from xopen import xopen

from mutstudy.genome.gene_map import FLANK, find_interval, get_gene_map, pack_loci, parse_chromosome


def cut_coding_segments(bed: Path) -> dict[str, np.ndarray]:
    """Cut overlapping coding exons and their flanks into disjoint segments of one gene each.

    Exons outrank flanks. Then named genes outrank read-throughs, and longer genes shorter ones.
    """
    columns = ["chrom", "start", "end", "gene", "score", "strand"]
    exons = pd.read_csv(bed, sep="\t", names=columns, keep_default_na=False, comment="#")
    chrom = exons.chrom.map(parse_chromosome)
    exons = exons.assign(start=pack_loci(chrom, exons.start + 1), stop=pack_loci(chrom, exons.end + 1))[chrom > 0]
    # Stored models number genes as the shipped map does, so genes that start at one base keep its order.
    exons["number"] = pd.Index(get_gene_map().names).get_indexer(pd.Index(exons.gene))
    exons = exons.sort_values(["start", "number"])
    previous_stop = exons.groupby("gene").stop.cummax().groupby(exons.gene).shift(fill_value=0)
    exons["new_bases"] = (exons.stop - np.maximum(exons.start, previous_stop)).clip(lower=0)
    genes = exons.groupby("gene", sort=False).agg(
        size=("new_bases", "sum"), strand=("strand", "first"), start=("start", "min"), stop=("stop", "max")
    )
    # Read-throughs join two symbols (MROH7-TTC4) or go by a clone name (RP11-145E5.5, AC008132.1).
    named = ~genes.index.str.contains(r"^(?!HLA-)[^-]+-[A-Z]\w{2,}|\.\d+$")
    rank = np.lexsort((genes["size"], named)).argsort()
    gene = genes.index.get_indexer(pd.Index(exons.gene))

    edges = np.unique(np.concatenate([exons.start - FLANK, exons.start, exons.stop, exons.stop + FLANK]))
    edge_genes, flank = np.full(len(edges), -1), np.zeros(len(edges), bool)
    for pad in (FLANK, 0):  # higher ranks overwrite lower ones
        left, right = np.searchsorted(edges, exons.start - pad), np.searchsorted(edges, exons.stop + pad)
        for i in np.argsort(rank[gene], kind="stable"):
            edge_genes[left[i] : right[i]], flank[left[i] : right[i]] = gene[i], pad > 0
    # The flanks beyond a gene's two ends are not splice sites.
    splice = flank & (edges >= genes.start.to_numpy()[edge_genes]) & (edges < genes.stop.to_numpy()[edge_genes])
    change = np.flatnonzero(np.diff(edge_genes * 2 + splice, prepend=-9))
    first, after = (side[edge_genes[change[:-1]] >= 0] for side in (change[:-1], change[1:]))
    return {
        "names": genes.index.to_numpy(str),
        "strands": np.where(genes.strand == "+", 1, -1).astype(np.int8),
        "starts": edges[first],
        "ends": edges[after] - 1,
        "genes": edge_genes[first].astype(np.int32),
        "splice": splice[first],
    }


def read_aligned_blocks(chain: Path, starts: np.ndarray, ends: np.ndarray) -> dict[str, np.ndarray]:
    """Read the blocks of a UCSC chain file that overlap the GRCh37 segments `starts` to `ends`."""
    rows, lengths38, lengths37 = [], np.zeros(25, np.int64), np.zeros(25, np.int64)
    with xopen(chain) as lines:
        for words in filter(None, map(str.split, lines)):
            if words[0] == "chain":
                source, target = parse_chromosome(words[2]), parse_chromosome(words[7])
                lengths38[source], lengths37[target] = int(words[3]), int(words[8])
                offset38, offset37, forward = int(words[5]), int(words[10]), words[9] == "+"
                continue
            size, gap38, gap37 = map(int, [*words, "0", "0"][:3])
            if source and target:
                first = offset37 + 1 if forward else lengths37[target] - offset37
                rows.append((pack_loci(source, offset38 + 1), size, pack_loci(target, first), 1 if forward else -1))
            offset38, offset37 = offset38 + size + gap38, offset37 + size + gap37
    start, size, first, direction = np.array(sorted(rows)).T
    last = first + direction * (size - 1)
    coding = find_interval(starts, ends, np.minimum(first, last), np.maximum(first, last)) >= 0
    lengths37[0] = lengths38[0] = 0
    return {
        "starts38": start[coding],
        "ends38": (start + size - 1)[coding],
        "targets": first[coding],
        "directions": direction[coding].astype(np.int8),
        "lengths37": lengths37,
        "lengths38": lengths38,
    }


def build_gene_map(bed: Path, chain: Path) -> dict[str, np.ndarray]:
    """Return the arrays of a `GeneMap` from the coding intervals in `bed` and the GRCh38-to-GRCh37 `chain`."""
    segments = cut_coding_segments(bed)
    return segments | read_aligned_blocks(chain, segments["starts"], segments["ends"])
