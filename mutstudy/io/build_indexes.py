"""Compute the shipped indexes from the real data: `python -m mutstudy.io.build_indexes DATA_DIRECTORY`."""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from mutstudy.genome import germline
from mutstudy.genome.gene_map import GENE_MAP_PATH, SYMBOLS_PATH, get_gene_map, pack_loci, parse_chromosome
from mutstudy.genome.gene_map_build import build_gene_map
from mutstudy.genome.normalization import KEPT, minimize_alleles
from mutstudy.genome.panel import PANELS_PATH
from mutstudy.io.panel import read_panel

# Symbols in panel lists that no TCGA file gives beside a position, with GENCODE 19's symbol.
_OTHER_ALIASES = {"H3C14": "HIST2H3C", "GBA1": "GBA", "TAFAZZIN": "TAZ"}


def find_symbols(data_directory: Path) -> dict[str, dict[str, str]]:
    """Match the symbols in TCGA's MAFs to genes by position. GDC's are current, and Firehose's include former ones."""
    gene_map, aliases = get_gene_map(), dict(_OTHER_ALIASES)
    current: dict[str, str] = {}
    covered = set(gene_map.names[gene_map.sizes > 0].tolist())
    for call_set in ("firehose", "gdc"):
        columns = ["Hugo_Symbol", "Chromosome", "Start_Position", "Variant_Classification"]
        files = sorted(data_directory.glob(f"tcga/{call_set}/*.maf.gz"))
        rows = pd.concat(pd.read_csv(file, sep="\t", usecols=columns, dtype={"Chromosome": str}) for file in files)
        rows = rows[rows.Variant_Classification == "Missense_Mutation"]
        loci = pack_loci(rows.Chromosome.map(parse_chromosome), rows.Start_Position)
        loci = gene_map.lift_loci(loci)[0] if call_set == "gdc" else loci
        segments = gene_map.find_segment(loci, loci)
        rows = rows.assign(gene=gene_map.names[gene_map.genes[segments]])[segments >= 0]
        pairs = rows.groupby(["Hugo_Symbol", "gene"]).size().rename("row_count").reset_index()
        pairs = pairs[~pairs.Hugo_Symbol.isin(covered) & pairs.Hugo_Symbol.str.fullmatch(r"[A-Z][\w-]+")].assign(
            of_symbol=pairs.row_count / pairs.groupby("Hugo_Symbol").row_count.transform("sum"),
            of_gene=pairs.row_count / pairs.groupby("gene").row_count.transform("sum"),
        )
        pairs = pairs[(pairs.of_symbol > 0.5) & pairs.Hugo_Symbol.notna()]
        aliases |= dict(zip(pairs.Hugo_Symbol, pairs.gene, strict=True))
        renamed = pairs[(pairs.of_gene > 0.5) & (call_set == "gdc")]
        current |= dict(zip(renamed.gene, renamed.Hugo_Symbol, strict=True))
    return {"aliases": aliases, "current": current}


def hash_common_variants(path: Path) -> np.ndarray:
    """Return the sorted hashes of the variants in the table `path`."""
    rows = pd.read_csv(path, sep="\t", dtype={"chromosome": str, "ref": "category", "alt": "category"})
    calls = minimize_alleles(rows.assign(chrom=rows.chromosome.map(parse_chromosome), pos=rows.position, dropped=KEPT))
    return np.unique(germline.hash_variants(calls[calls.dropped == KEPT]))


def write_indexes(data_directory: Path) -> None:
    """Write the gene map, the gene symbols, the panels and the common variants into the package."""
    reference = data_directory / "reference"
    arrays = build_gene_map(reference / "gencode19_cds.bed.gz", reference / "hg38ToHg19.over.chain.gz")
    np.savez_compressed(GENE_MAP_PATH, allow_pickle=False, **arrays)
    get_gene_map.cache_clear()
    SYMBOLS_PATH.write_text(json.dumps(find_symbols(data_directory), indent=0, sort_keys=True) + "\n")
    # Sorted values are stored as differences, which compress. A gene list replaces a BED file of the same name.
    panels = {path.stem: read_panel(path).intervals.ravel() for path in sorted(data_directory.glob("panels/*"))}
    steps = {name: np.diff(edges, prepend=0).astype(np.int32) for name, edges in panels.items()}
    np.savez_compressed(PANELS_PATH, allow_pickle=False, **steps)
    hashes = hash_common_variants(reference / "common_coding_variants.tsv.gz")
    np.savez_compressed(germline.COMMON_VARIANTS_PATH, steps=np.diff(hashes, prepend=0))


if __name__ == "__main__":
    write_indexes(Path(sys.argv[1]))
