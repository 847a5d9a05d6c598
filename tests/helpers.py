"""Small inputs that the tests share. The calls are well-known cancer hotspots, in made-up tumours."""

import pandas as pd

from mutstudy.io.calls import read_calls

HEADER = [
    "Tumor_Sample_Barcode",
    "Chromosome",
    "Start_Position",
    "Reference_Allele",
    "Tumor_Seq_Allele2",
    "Variant_Classification",
]
# KRAS G12D, TP53 R175H, BRAF V600E, PIK3CA E545K, IDH1 R132H
ROWS = [
    ["s1", "12", "25398284", "C", "T", "Missense_Mutation"],
    ["s1", "17", "7578406", "C", "T", "Missense_Mutation"],
    ["s1", "7", "140453136", "A", "T", "Missense_Mutation"],
    ["s1", "3", "178936091", "G", "A", "Missense_Mutation"],
    ["s1", "2", "209113112", "C", "T", "Missense_Mutation"],
]
GRCH38 = ["25245350", "7675088", "140753336", "179218303", "208248388"]
VCF_HEAD = "##fileformat=VCFv4.2\n##contig=<ID=1,length=249250621>\n"
VCF_COLUMNS = "#CHROM POS ID REF ALT QUAL FILTER INFO"


def format_maf(rows=ROWS, header=HEADER, delimiter="\t"):
    return "".join(delimiter.join(row) + "\n" for row in [header, *rows])


def format_vcf(records, samples="", head=VCF_HEAD):
    columns = f"{VCF_COLUMNS} FORMAT {samples}" if samples else VCF_COLUMNS
    return head + "".join("\t".join(line.split()) + "\n" for line in [columns, *records])


def format_maf_with_column(name, values, rows=ROWS):
    return format_maf([[*row, value] for row, value in zip(rows, values, strict=True)], [*HEADER, name])


def read_kept_calls(paths, **options):
    """Return the kept calls as plain objects, without the columns that describe the input file."""
    calls = read_calls(paths, **options)
    calls = calls[calls.dropped == "kept"].drop(columns=["file", "input_build", "input_chrom", "input_pos"])
    return pd.DataFrame({name: column.astype(object) for name, column in calls.items()}).reset_index(drop=True)


def count_drop_reasons(paths, **options):
    return {reason: count for reason, count in read_calls(paths, **options).dropped.value_counts().items() if count}
