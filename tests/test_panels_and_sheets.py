import numpy as np
import pytest

from mutstudy import InputError
from mutstudy.genome.gene_map import get_gene_map, pack_loci
from mutstudy.io.panel import read_panel
from mutstudy.io.sample_sheet import read_sample_sheet
from tests.helpers import GRCH38, ROWS


@pytest.mark.parametrize(
    "content",
    [
        "TP53\nWHSC1\nKMT2D\nSEPT9\n",
        "\ufefftp53, NSD2; MLL2 SEPTIN9 TERC\r\n",
        "# my panel\nGene\tNote\nTP53\tMET\nNSD2\t\nKMT2D\t\n9-Sep\t\n",
        "stable_id: X\ndescription: A panel\ngene_list:\tTP53\tNSD2\tKMT2D\tSEPT9\n",
    ],
)
def test_gene_lists_with_former_and_current_symbols(write_file, content):
    panel, names = read_panel(write_file(content, "mine.txt")), get_gene_map().names
    assert panel.name == "mine"
    assert sorted(names[panel.gene_coverage > 0]) == ["KMT2D", "SEPT9", "TP53", "WHSC1"]
    assert set(panel.gene_coverage) == {0, 1}


@pytest.mark.parametrize("positions", [[row[2] for row in ROWS], GRCH38], ids=["GRCh37", "GRCh38"])
def test_a_bed_file_covers_its_regions_and_two_flanking_bases(write_file, positions):
    lines = [f"chr{row[1]}\t{int(pos) - 1}\t{pos}\tname" for row, pos in zip(ROWS, positions, strict=True)]
    panel = read_panel(write_file("\n".join(["track name=x", *lines, "chrM\t1\t9"]), "mine.bed"))
    loci = pack_loci([int(row[1]) for row in ROWS], [int(row[2]) for row in ROWS])
    offsets = np.sort(get_gene_map().get_exome_offset(loci))
    assert (panel.name, panel.intervals.tolist()) == ("mine", [[offset - 2, offset + 3] for offset in offsets])


def test_a_region_on_the_tert_promoter_covers_its_hotspots(write_file):
    panel = read_panel(write_file("5\t1295200\t1295300\n", "a.bed"), build="GRCh37")
    assert panel.contains(get_gene_map().get_exome_offset(pack_loci(5, [1295228, 1295250]))).all()


@pytest.mark.parametrize("name", ["IMPACT341", "impact341", "MSK-IMPACT341"])
def test_shipped_panels(name):
    panel = read_panel(name)
    assert (panel.name, (panel.gene_coverage > 0).sum()) == ("IMPACT341", 341)


def test_an_unknown_panel_name_lists_the_known_ones():
    with pytest.raises(InputError, match=r"IMPACT999: is neither a file nor .*IMPACT468"):
        read_panel("IMPACT999")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("\n", "is empty"),
        ("TP53\nnot genes\n", "2 of its 3 words are not gene symbols"),
        ("chr1\t1\t9\n", "give --build"),
        ("chr1\t9\t1\n", "not a start followed by an end"),
    ],
)
def test_invalid_panels(write_file, content, cause):
    with pytest.raises(InputError, match=cause):
        read_panel(write_file(content, "panel.txt"))


def test_a_sheet_as_people_type_it(write_file):
    lines = ["#Sample Identifier;Sex", "SAMPLE_ID;Gender;Age;Type;Patient ID", 'NA;F;61,5;"Lung; NOS";n/a']
    lines += ['007;Male;>89;"BRCA;p1', "x;Unknown;NA;;p2", "x;Unknown;NA;;p2"]
    sheet = read_sample_sheet(write_file("\r\n".join(lines), "sheet.csv"))
    assert sheet[["sample", "sex", "type", "patient", "panel"]].to_numpy().tolist() == [
        ["NA", "female", "Lung; NOS", "", ""],
        ["007", "male", '"BRCA', "p1", ""],
        ["x", "", "", "p2", ""],
    ]
    np.testing.assert_array_equal(sheet.age, [61.5, 89, np.nan])


def test_a_quote_in_a_labels_table_swallows_no_row(write_file):
    sheet = read_sample_sheet(write_file('sample\ttype\tnote\na\tBRCA\t"big\nb\tLUAD\t\nc\tGBM\t5"\n'))
    assert sheet["type"].tolist() == ["BRCA", "LUAD", "GBM"]


def test_one_name_may_occur_in_two_studies(write_file):
    assert read_sample_sheet(write_file("study,sample\nx,a\ny,a\n")).study.tolist() == ["x", "y"]


def test_a_patient_column_replaces_a_missing_sample_column(write_file):
    assert read_sample_sheet(write_file("patient,sex\na,f\n"))["sample"].tolist() == ["a"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("sample,sex\na,f\n", "has no column type"),
        ("sample,type,sex\na,BRCA,1\n", "has sex '1'"),
        ("sample,type,age\na,BRCA,22000\n", "has age '22000'"),
        ("sample,type\na,BRCA\na,LUAD\n", "lists sample a twice"),
        ("sample,type\n,BRCA\n", "row 1 has no sample"),
        ("sample,type\na,Lung, NOS\n", "row 1 has more fields than the header"),
    ],
)
def test_invalid_sheets(write_file, content, cause):
    with pytest.raises(InputError, match=cause):
        read_sample_sheet(write_file(content), required=["type"])
