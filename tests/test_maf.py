import bz2
import gzip
import io
import lzma
import sys

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from mutstudy import InputError, read_calls
from mutstudy.io import stream, table
from tests.helpers import (
    GRCH38,
    HEADER,
    ROWS,
    count_drop_reasons,
    format_maf,
    format_maf_with_column,
    read_kept_calls,
)

CLEAN = format_maf()
ROWS_38 = [[*row[:2], pos, *row[3:]] for row, pos in zip(ROWS, GRCH38, strict=True)]


def transform_column(index, function):
    return format_maf([[function(cell) if i == index else cell for i, cell in enumerate(row)] for row in ROWS])


def format_comments(comments, delimiter="\t"):
    rows = [[comment, *row] for comment, row in zip(comments, ROWS, strict=True)]
    return format_maf(rows, ["Comment", *HEADER], delimiter)


def format_workbook(rows):
    workbook, buffer = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        workbook.active.append([int(cell) if cell.isdigit() else cell for cell in row])
    workbook.save(buffer)
    return buffer.getvalue()


def test_genes_come_from_positions(write_file):
    assert read_kept_calls(write_file(CLEAN)).gene.tolist() == ["IDH1", "PIK3CA", "BRAF", "KRAS", "TP53"]


EQUIVALENT_FILES = {
    "header case": format_maf(header=[name.lower() for name in HEADER]),
    "header spaces": format_maf(header=[f" {name.replace('_', ' ')} " for name in HEADER]),
    "cbioportal download": format_maf(header=["Sample ID", "Chromosome", "Start Pos", "Ref", "Var", "Mutation Type"]),
    "commas": format_maf(delimiter=","),
    "semicolons": format_maf(delimiter=";"),
    "spaces": format_maf(delimiter=" "),
    "quoted": format_maf([[f'"{cell}"' for cell in row] for row in ROWS], [f'"{name}"' for name in HEADER], ","),
    "row names of R": format_maf([[f'"{index}"', *row] for index, row in enumerate(ROWS, 1)]),
    "one stray quote": format_comments(["a", '"b', "c", "d", "e"]),
    "two stray quotes": format_comments(['"a', "b", 'c"', "d", "e"]) + "# forces the irregular parser\n",
    "stray quote in a csv": format_comments(["a", '"b', "c", "d", '"e, f"'], ","),
    "quoted delimiter": format_comments(['"a, ""b"""', "", "", "", ""], ","),
    "quoted line break": format_comments(['"a\nb"', "", "", "", ""]),
    "latin-1 in an unused column": format_comments(["é"] * 5).encode("latin-1"),
    "trimmed empty cells": format_maf(header=[*HEADER, "Comment"]),
    "trailing delimiters": format_maf([[*row, "", ""] for row in ROWS]),
    "annovar otherinfo": format_maf([[*row, "het", ".", "60"] for row in ROWS], [*HEADER, "Otherinfo"]),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "carriage returns": CLEAN.replace("\n", "\r"),
    "byte-order mark": "\ufeff" + CLEAN,
    "title and blank rows": "Table S1, somatic calls\n\n#version 2.4\n" + CLEAN.replace("\n", "\n\n") + "\t\t\t\t\t\n",
    "no last newline": CLEAN.rstrip(),
    "joined files": CLEAN + CLEAN,
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "xlsx": format_workbook([["Table S1"], [], HEADER, *ROWS]),
    "chr prefix": transform_column(1, "chr{}".format),
    "lower-case alleles": transform_column(3, str.lower),
    "thousands separators": transform_column(2, lambda pos: f"{int(pos):,}"),
    "floats": transform_column(2, "{}.0".format),
    "exact scientific notation": transform_column(2, lambda pos: f"{int(pos):.8E}"),
    "sequence ontology": transform_column(5, lambda _: "missense_variant&splice_region_variant"),
    "annovar": transform_column(5, lambda _: "nonsynonymous SNV"),
    "placeholder counts": format_maf_with_column("t_alt_count", ["NA", ".", "__UNKNOWN__", "--", "many"]),
    "placeholder status": format_maf_with_column("Mutation_Status", ["None"] * 5),
    "grch38": format_maf(ROWS_38),
    "stated grch38": format_maf_with_column("NCBI_Build", ["hg38"] * 5, ROWS_38),
    "spellings of a build": format_maf_with_column("NCBI_Build", ["GRCh37", "hg19", "37", "", "__UNKNOWN__"]),
    "allele 1": format_maf([[*row[:4], row[3], row[5], row[4]] for row in ROWS], [*HEADER, "Tumor_Seq_Allele1"]),
    "allele 2 missing": format_maf([[*row[:4], "NA", row[5], row[4]] for row in ROWS], [*HEADER, "Tumor_Seq_Allele1"]),
    "allele 2 dash in an snp": format_maf(
        [[*row[:4], "-", row[5], row[4], "SNP"] for row in ROWS], [*HEADER, "Tumor_Seq_Allele1", "Variant_Type"]
    ),
}


@pytest.mark.parametrize("form", EQUIVALENT_FILES)
def test_equivalent_files_give_equal_calls(write_file, form):
    assert_frame_equal(read_kept_calls(write_file(EQUIVALENT_FILES[form])), read_kept_calls(write_file(CLEAN)))


@pytest.mark.parametrize("content", [CLEAN.encode(), gzip.compress(CLEAN.encode())], ids=["plain", "gzip"])
def test_standard_input(write_file, monkeypatch, content):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(content))))
    assert_frame_equal(read_kept_calls("-"), read_kept_calls(write_file(CLEAN)))


def test_a_path_with_braces(write_file):
    path = write_file(CLEAN, "{x} [1].maf")
    assert read_calls(path).file.unique().tolist() == [str(path)]


@given(st.permutations(ROWS), st.permutations(range(len(HEADER))))
def test_the_order_of_rows_and_columns_has_no_effect(write_file, rows, columns):
    shuffled = format_maf([[row[i] for i in columns] for row in rows], [HEADER[i] for i in columns])
    assert_frame_equal(read_kept_calls(write_file(shuffled)), read_kept_calls(write_file(CLEAN)))


@pytest.mark.parametrize("name", ["NA", "007", "1e5", "TRUE", "null", '5" tumour', "<script>", "=1+1"])
def test_names_and_alleles_stay_text(write_file, name):
    calls = read_kept_calls(write_file(format_maf([[name, *row[1:]] for row in ROWS if row[4] == "T"])))
    assert (set(calls["sample"]), set(calls.alt)) == ({name}, {"T"})


@pytest.mark.parametrize(
    "content",
    [
        format_maf([row[1:] for row in ROWS], HEADER[1:]),
        transform_column(0, lambda _: "__UNKNOWN__"),
        transform_column(0, lambda _: ""),
        transform_column(0, lambda _: "TUMOR"),
    ],
)
def test_an_unnamed_tumour_takes_the_name_of_its_file(write_file, content):
    assert read_kept_calls(write_file(content, "case7.maf"))["sample"].tolist() == ["case7"] * 5


def test_spellings_of_chromosome_x(write_file):
    rows = [["s", chrom, "66765160", "C", "T", ""] for chrom in ("X", "23", "chrX", "NC_000023.10")]
    calls = read_calls(write_file(format_maf(rows)), build="GRCh37")
    assert calls.gene.tolist() == ["AR"] * 4
    assert calls.dropped.tolist() == ["kept"] + ["repeats another row"] * 3


@pytest.mark.parametrize(
    ("columns", "cells"),
    [
        ("t_ref_count t_alt_count", "30 10"),
        ("t_depth t_alt_count", "40 10"),
        ("t_depth t_vaf", "40 0.25"),
        ("t_depth t_vaf", "40 25"),
        ("t_depth t_vaf", "40 25%"),
        ("t_depth t_vaf", "40 0,25"),
    ],
)
def test_read_counts(write_file, columns, cells):
    content = format_maf([[*row, *cells.split()] for row in ROWS], [*HEADER, *columns.split()])
    calls = read_kept_calls(write_file(content))
    assert (set(calls.vaf), set(calls.depth)) == ({0.25}, {40})


@pytest.mark.parametrize(
    ("column", "values", "expected"),
    [
        ("FILTER", ["PASS", "wga", "oxog", "wga,oxog", "Tier2"], {"failed the caller's filter": 2}),
        ("Mutation_Status", ["Somatic", "Germline", "GERMLINE", "", "Unknown"], {"marked germline": 2}),
        ("Mutation_Status", ["Somatic", "LOH", "Wildtype", "None", "NA"], {"marked LOH or wild type": 3}),
        ("Mutation_Status", ["UNCALLED", "", "", "", ""], {"not carried by this tumour": 1}),
    ],
)
def test_marked_rows_are_dropped_and_counted(write_file, column, values, expected):
    counts = count_drop_reasons(write_file(format_maf_with_column(column, values)))
    assert counts == {"kept": 5 - sum(expected.values())} | expected


def test_a_row_without_alternate_reads_is_not_carried(write_file):
    rows = [[*row, "30", count] for row, count in zip(ROWS, "01234", strict=True)]
    path = write_file(format_maf(rows, [*HEADER, "t_ref_count", "t_alt_count"]))
    assert count_drop_reasons(path) == {"kept": 4, "not carried by this tumour": 1}


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        (["s1", "12", "about 5", "C", "T", ""], "irregular row"),
        (["s1", "NA", "25398285", "C", "T", ""], "irregular row"),
        (["", "12", "25398285", "C", "T", ""], "irregular row"),
        (["shifted", "s1", "12", "25398285", "C", "T", "Silent"], "irregular row"),
        (["s1", "12", "25398285", "NA", "T", ""], "no readable change of allele"),
        (["s1", "12", "25398285", "C", "NA", ""], "no readable change of allele"),
        (["s1", "NA", "NA", "NA", "NA", "Fusion"], "no variant in the row"),
    ],
)
def test_one_irregular_row_is_dropped_and_counted(write_file, row, reason):
    path = write_file(format_maf([*ROWS[:2], row, *ROWS[2:]]))
    assert count_drop_reasons(path) == {"kept": 5, reason: 1}
    assert read_calls(path)["sample"].value_counts().to_dict() == {"s1": 6}


def test_a_row_that_names_only_a_sample_lists_the_sample(write_file):
    calls = read_calls(write_file(format_maf([["s0"], *ROWS, *[[f"s{i}", "", "", "", "", ""] for i in range(2, 9)]])))
    kept_counts = calls[calls.dropped == "kept"]["sample"].value_counts(sort=False)
    assert kept_counts.to_dict() == {f"s{i}": 5 * (i == 1) for i in range(9)}


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        (["---", "GGT", ""], ["-", "GGT"]),
        (["CAT", "--", ""], ["CAT", "-"]),
        (["", "GGT", "INS"], ["-", "GGT"]),
        (["G", "G", "INS"], ["-", "G"]),
        (["G", "CT", "INS"], ["G", "CT"]),
        (["CAT", ".", "DEL"], ["CAT", "-"]),
        (["ca<3>tg", "-", ""], ["CANNNTG", "-"]),
    ],
)
def test_spellings_of_indels(write_file, written, expected):
    path = write_file(format_maf([["s", "17", "7578410", *written]], [*HEADER[:5], "Variant_Type"]))
    assert read_kept_calls(path, build="GRCh37")[["pos", "ref", "alt"]].to_numpy().tolist() == [[7578410, *expected]]


ICGC_HEADER = ["icgc_sample_id", "chromosome", "chromosome_start", "reference_genome_allele", "mutated_to_allele"]


def test_icgc_rows_of_one_mutation_take_the_most_severe_consequence(write_file):
    terms = ["intron_variant", "synonymous_variant", "stop_gained", "missense_variant"]
    path = write_file(format_maf([[*ROWS[1][:5], term] for term in terms], [*ICGC_HEADER, "consequence_type"]))
    assert read_kept_calls(path, build="GRCh37").consequence.tolist() == ["nonsense"]


def test_an_icgc_insertion_moves_to_the_base_before_it(write_file):
    path = write_file(format_maf([["s", "17", "7578411", "-", "G"], ["s", "17", "7578420", "C", "-"]], ICGC_HEADER))
    assert read_kept_calls(path, build="GRCh37").pos.tolist() == [7578410, 7578420]


def test_protein_changes_are_shortened(write_file):
    written = ["p.G12D", "ENSP01.2:p.Arg175His", "BRAF:NM_004333:exon15:c.T1799A:p.V600E,BRAF:x", "E545Kfs*2", "."]
    changes = read_kept_calls(write_file(format_maf_with_column("HGVSp_Short", written))).protein_change
    assert changes.tolist() == ["", "E545Kfs*2", "V600E", "G12D", "R175H"]


def test_the_input_coordinates_are_kept(write_file):
    kras = read_calls(write_file(format_maf(ROWS_38))).query("gene == 'KRAS'").iloc[0]
    assert (kras.pos, kras.input_build, kras.input_chrom, kras.input_pos) == (25398284, "GRCh38", 12, 25245350)


INTERGENIC_ROWS = [["s", "1", str(100_000 + i), "A", "T", "Missense_Mutation"] for i in range(12)]
INVALID_FILES = {
    "is empty": b"",
    "has a header but no rows": format_maf([]),
    "is truncated": gzip.compress((CLEAN * 50).encode())[:-20],
    "may be truncated": CLEAN[:-25],
    "wrong kind of file": ">chr1\nACGT\n",
    "is not UTF-8 text": CLEAN.encode("utf-16"),
    "not UTF-8": CLEAN.replace("s1", "é").encode("latin-1"),
    "an .xls workbook": b"\xd0\xcf\x11\xe0" + bytes(100),
    "has no column Reference_Allele": CLEAN.replace("Reference_Allele", "Other"),
    "two columns named Chromosome": format_maf_with_column("Chromosome", "11111"),
    "if Biopsy sample code names the tumours": CLEAN.replace("Tumor_Sample_Barcode", "Biopsy sample code"),
    r"position 2.54E\+07 has lost digits": CLEAN.replace("25398284", "2.54E+07"),
    "5 of 5 rows lack a readable position": transform_column(2, lambda _: "exon 2"),
    "5 of 5 rows have no readable change of allele": transform_column(4, lambda _: "G12D"),
    "allele of 1,000,000 bases": format_maf([*ROWS, ["s1", "12", "25398284", "AC" * 500_000, "-", ""]]),
    "line longer than the limit": gzip.compress(CLEAN.encode() + b"A" * 3 * stream.BLOCK_BYTES, 1),
    "said to be on GRCh38, but its calls fall on GRCh37": format_maf_with_column("NCBI_Build", ["GRCh38"] * 5),
    "said to be on GRCh37, but its calls fall on GRCh38": format_maf_with_column("NCBI_Build", ["37"] * 5, ROWS_38),
    "mixes GRCh37 and GRCh38": format_maf_with_column("NCBI_Build", ["37"] * 4 + ["38"]),
    "on build canFam3": format_maf_with_column("NCBI_Build", ["canFam3"] * 5),
    "on build Build 36": format_maf_with_column("NCBI_Build", ["Build 36"] * 5),
    "give --build": format_maf([["s", "1", "100", "A", "T", ""]]),
    "12 of 12 calls annotated as coding fall outside": format_maf_with_column(
        "NCBI_Build", ["37"] * 12, INTERGENIC_ROWS
    ),
}


@pytest.mark.parametrize("cause", INVALID_FILES)
def test_an_invalid_file_raises_one_line_with_its_path_and_the_cause(write_file, cause):
    path = write_file(INVALID_FILES[cause])
    with pytest.raises(InputError, match=cause) as raised:
        read_calls(path)
    assert str(raised.value).startswith(str(path))
    assert str(raised.value).count(str(path)) == 1
    assert "\n" not in str(raised.value)


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("size", [110, 111, 150])
def test_the_block_size_has_no_effect(write_file, monkeypatch, size, line_end):
    expected = read_kept_calls(write_file(CLEAN))
    for module in (stream, table):
        monkeypatch.setattr(module, "BLOCK_BYTES", size)
    content = (CLEAN + "\n\n\n# the end\n" + CLEAN).replace("\n", line_end)
    assert_frame_equal(read_kept_calls(write_file(content)), expected)
    assert count_drop_reasons(write_file(content)) == {"kept": 5, "repeats another row": 5}


def test_an_error_while_blocks_are_pending_ends_the_command_cleanly(run_command, write_file):
    path = write_file(gzip.compress((CLEAN * 100_000).encode(), 1)[:-100])
    result = run_command("predict", path, timeout=120)
    assert (result.returncode, len(result.stderr.splitlines())) == (2, 1)


@pytest.mark.parametrize(("module", "limit"), [(table, "MAX_ROWS"), (stream, "MAX_FILE_BYTES")])
def test_size_limits(write_file, monkeypatch, module, limit):
    monkeypatch.setattr(module, limit, 3)
    for each in (stream, table):
        monkeypatch.setattr(each, "BLOCK_BYTES", 200)
    with pytest.raises(InputError, match="limit"):
        read_calls(write_file(CLEAN * 10))
