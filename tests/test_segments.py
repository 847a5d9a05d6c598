import pytest
from numpy.testing import assert_allclose

from mutstudy import InputError
from mutstudy.genome.gene_map import get_gene_map
from mutstudy.io.seg import read_segments
from tests.helpers import GRCH38, ROWS

HEADER = "Sample Chromosome Start End Segment_Mean"


def format_table(*lines, delimiter="\t"):
    return "".join(delimiter.join(line.split()) + "\n" for line in lines)


# The end on chromosome 9 is beyond its length in GRCh38, which settles the build.
EQUIVALENT_FILES = {
    "SEG": format_table(HEADER, "t 9 1000 141000000 -1", "t 23 1000 2000 0.5849625", "t MT 1 9 0", "t 1 1 9 NA"),
    "DNAcopy": format_table(
        "ID chrom loc.start loc.end num.mark seg.mean", "t chr9 1000 1.41e+08 5 -1", "t chrX 1000 2000 5 0.5849625"
    ),
    "decimal commas": format_table(HEADER, "t 9 1000 141.000.000 -1,0", "t X 1000 2000 0,5849625", delimiter=";"),
    "CNVkit": format_table("chromosome start end gene log2 cn", "9 1000 141000000 - -1 7", "X 1000 2000 - 0.5849625 7"),
    "GATK": "@HD\tVN:1.6\n"
    + format_table("CONTIG START END MEAN_LOG2_COPY_RATIO", "9 1000 141000000 -1", "X 1000 2000 0.5849625"),
    "FACETS": format_table("chrom cnlr.median start end tcn.em", "9 -1 1000 141000000 7", "23 0.5849625 1000 2000 7"),
    "total copy number": format_table("chrom start end tcn.em lcn.em", "9 1000 141000000 1 0", "23 1000 2000 3 NA"),
    "ASCAT": format_table("sample chr startpos endpos nMajor nMinor", "t 9 1000 141000000 1 0", "t X 1000 2000 2 1"),
}


@pytest.mark.parametrize("form", EQUIVALENT_FILES)
def test_equivalent_files_give_equal_segments(write_file, form):
    segments = read_segments(write_file(EQUIVALENT_FILES[form], "t.call.cns"))
    assert segments.iloc[:, :4].to_numpy().tolist() == [["t", 9, 1000, 141_000_000], ["t", 23, 1000, 2000]]
    assert_allclose(segments.log2_ratio, [-1, 0.5849625])


@pytest.mark.parametrize(("column", "scale"), [("Copy_Number", 1), ("Segment_Mean", 0.25)])
def test_copy_numbers_and_linear_ratios_are_relative_to_the_median(write_file, column, scale):
    copies, lengths = [8, 2, 0] + [4] * 19, get_gene_map().lengths37
    lines = [f"t {chrom} 1 {lengths[chrom]} {count * scale}" for chrom, count in enumerate(copies, 1)]
    path = write_file(format_table(HEADER.replace("Segment_Mean", column), *lines))
    assert read_segments(path).log2_ratio.tolist() == [1, -1, -3] + [0] * 19


def test_grch38_segments_are_lifted(write_file):
    lines = [f"t {row[1]} {pos} {int(pos) + 10} 1" for row, pos in zip(ROWS, GRCH38, strict=True)]
    expected = [[int(row[2]), int(row[2]) + 10] for row in ROWS]
    by_option = read_segments(write_file(format_table(HEADER, *lines)), build="hg38")
    by_position = read_segments(write_file(format_table(HEADER, *lines, "t 17 1 83257441 0")), build="GRCh37")
    for segments in (by_option, by_position[:-1]):
        assert segments[["start", "end"]].to_numpy().tolist() == expected
    assert 81_000_000 < by_position.end.iloc[-1] <= get_gene_map().lengths37[17]


INVALID_FILES = {
    "give --build": format_table(HEADER, "t 1 1 9 0"),
    "both GRCh37 and GRCh38": format_table(HEADER, "t 3 1 199400000 0"),
    "states GRCh38, but its segments fit only GRCh37": format_table(f"{HEADER} build", "t 9 1 141000000 0 GRCh38"),
    "has no numbers in a column Segment_Mean": format_table("Sample Chromosome Start End", "t 1 1 9"),
    "has no column End": format_table("Sample Chromosome Start Segment_Mean", "t 1 1 0"),
    r"holds '\(0.5\)', which is not a number": format_table(HEADER, "t 1 1 9 0", "t 2 1 9 (0.5)"),
    "row 2 lacks": format_table(HEADER, "t 1 1 9 0", "t 2 9 1 0"),
    "more than once": format_table("Biopsy Chromosome Start End log2", *["t 1 1 249000000 0"] * 20),
}


@pytest.mark.parametrize("cause", INVALID_FILES)
def test_invalid_files(write_file, cause):
    with pytest.raises(InputError, match=cause):
        read_segments(write_file(INVALID_FILES[cause]))


def test_a_sample_in_two_files_is_an_error(write_file):
    first, second = (write_file(EQUIVALENT_FILES["CNVkit"], name) for name in ("a.cns", "b.cns"))
    assert read_segments([first, second])["sample"].tolist() == ["a", "a", "b", "b"]
    with pytest.raises(InputError, match="has segments of sample a"):
        read_segments([first, write_file(EQUIVALENT_FILES["CNVkit"], "a.call.cns")])
