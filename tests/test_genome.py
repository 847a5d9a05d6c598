import struct

import numpy as np
import pysam
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal

from mutstudy import InputError, read_calls
from mutstudy.genome.arms import ARM_NAMES, get_arm_index
from mutstudy.genome.consequence import CONSEQUENCE, parse_consequence
from mutstudy.genome.gene_map import CHROMOSOMES, get_gene_map, pack_loci, unpack_loci
from mutstudy.genome.normalization import get_minimal_changes, reverse_complement
from mutstudy.genome.panel import Panel
from tests.helpers import HEADER, ROWS, count_drop_reasons, format_maf, read_kept_calls

ALLELES = st.text("ACGT", min_size=1, max_size=6)


@given(ALLELES, ALLELES)
def test_minimal_changes_rebuild_the_alternate_allele(ref, alt):
    sequence = list(f"N{ref}")
    for shift, deleted, inserted in reversed(get_minimal_changes(ref, alt)):
        start, deleted = 1 + shift + (deleted == "-"), deleted.strip("-")
        assert "".join(sequence[start : start + len(deleted)]) == deleted
        sequence[start : start + len(deleted)] = inserted.strip("-")
    assert "".join(sequence) == f"N{alt}"


@pytest.mark.parametrize(
    ("terms", "expected"),
    [
        ("Silent", "silent"),
        ("intron_variant,stop_gained", "nonsense"),
        ("synonymous SNV", "silent"),
        ("frameshift deletion", "frameshift"),
        ("5'UTR", "non-coding"),
        ("Essential splice", "splice"),
        ("non_synonymous_codon", "missense"),
        ("coding_sequence_variant&intron_variant", "unknown"),
        ("something new", "unknown"),
    ],
)
def test_consequence_terms(terms, expected):
    assert CONSEQUENCE.categories[parse_consequence(terms)] == expected


# KRAS is on the minus strand. Its first coding exon ends at 12:25398208, and the intron lies below.
@pytest.mark.parametrize(
    ("pos", "ref", "alt", "annotation", "dropped", "consequence"),
    [
        (25398207, "C", "T", "", "kept", "splice"),
        (25398206, "A", "T", "Missense_Mutation", "kept", "splice"),
        (25398205, "A", "T", "Splice_Site", "outside coding exons", "splice"),
        (25398208, "C", "T", "Splice_Site", "kept", "missense"),
        (25398210, "C", "T", "Splice_Region", "non-coding consequence", "splice region"),
        (25398250, "C", "T", "3'UTR", "non-coding consequence", "non-coding"),
        (25398250, "CAT", "-", "Frame_Shift_Del", "kept", "in-frame"),
        (25398250, "-", "A", "In_Frame_Ins", "kept", "frameshift"),
        (25398250, "C", "C", "", "no readable change of allele", "unknown"),
        (25398250, "C", "<DEL>", "", "no readable change of allele", "unknown"),
    ],
)
def test_position_and_alleles_override_the_annotator(write_file, pos, ref, alt, annotation, dropped, consequence):
    call = read_calls(write_file(format_maf([["s", "12", str(pos), ref, alt, annotation]])), build="GRCh37").iloc[0]
    assert (call.dropped, call.consequence) == (dropped, consequence)


@pytest.mark.parametrize(("build", "positions"), [("GRCh37", (1295228, 1295250)), ("GRCh38", (1295113, 1295135))])
def test_tert_promoter_hotspots_are_kept(write_file, build, positions):
    rows = [["s", "5", str(pos), "G", "A", "5'Flank"] for pos in (*positions, positions[1] + 5)]
    calls = read_kept_calls(write_file(format_maf(rows)), build=build)
    expected = [[1295228, "TERT", "promoter"], [1295250, "TERT", "promoter"]]
    assert calls[["pos", "gene", "consequence"]].to_numpy().tolist() == expected
    gene_map = get_gene_map()
    offsets = gene_map.get_exome_offset(pack_loci(calls.chrom, calls.pos))
    assert Panel.from_genes("TERT", [gene_map.tert_index]).contains(offsets).all()


def test_one_position_can_hold_two_mutations_and_doublets_split(write_file):
    rows = [["s", "12", "25398284", ref, alt, ""] for ref, alt in [("C", "T"), ("-", "T"), ("CC", "TA")]]
    calls = read_kept_calls(write_file(format_maf(rows)), build="GRCh37")
    expected = [[25398284, "-", "T"], [25398284, "C", "T"], [25398285, "C", "A"]]
    assert calls[["pos", "ref", "alt"]].to_numpy().tolist() == expected


def test_named_genes_outrank_read_throughs(write_file):
    rows = [["s", "1", "55167894", "G", "T", ""], ["s", "11", "2182100", "G", "T", ""]]
    assert read_kept_calls(write_file(format_maf(rows)), build="GRCh37").gene.tolist() == ["MROH7", "INS"]


# Well-known polymorphisms: TP53 P72R, MTHFR A222V and E429A, HFE H63D and C282Y, ERCC2 K751Q, XRCC1 Q399R, COMT V158M,
# BDNF V66M, APOE C130R, ALDH2 E504K and GSTP1 I105V.
POLYMORPHISMS = """17:7579472:G:C 1:11856378:G:A 1:11854476:T:G 6:26091179:C:G 6:26093141:G:A 19:45854919:T:G
19:44055726:T:C 22:19951271:G:A 11:27679916:C:T 19:45411941:T:C 12:112241766:G:A 11:67352689:A:G"""
# Drivers of clonal haematopoiesis, which reach population data from blood: JAK2 V617F, DNMT3A R882H and R882C,
# SF3B1 K700E, SRSF2 P95H, U2AF1 S34F, IDH2 R140Q, MYD88 L265P, GNAS R201H and ASXL1 G646fs.
BLOOD_DRIVERS = """9:5073770:G:T 2:25457242:C:T 2:25457243:G:A 2:198266834:T:C 17:74732959:G:T 21:44524456:G:A
15:90631934:C:T 3:38182641:T:C 20:57484421:G:A 20:31022441:-:G"""


def list_rows(sample, variants):
    return [[sample, *variant.split(":"), ""] for variant in variants.split()]


def test_common_variants_are_dropped_and_drivers_are_not(write_file):
    other_allele = ["s1", "17", "7579472", "G", "A", ""]
    rows = [*ROWS, other_allele, *list_rows("s1", BLOOD_DRIVERS), *list_rows("s1", POLYMORPHISMS)]
    assert count_drop_reasons(write_file(format_maf(rows))) == {"kept": 16, "common germline variant": 12}


def test_a_mostly_germline_file_is_refused(write_file):
    with pytest.raises(InputError, match="12 of 17 coding calls are common variants"):
        read_calls(write_file(format_maf([*ROWS, *list_rows("s1", POLYMORPHISMS)])), build="GRCh37")


def test_a_germline_sample_of_a_cohort_has_no_kept_call(write_file):
    rows = [*ROWS, *list_rows("s1", BLOOD_DRIVERS), *list_rows("s2", POLYMORPHISMS), ["s2", *ROWS[0][1:]]]
    expected = {"kept": 15, "common germline variant": 12, "sample is mostly germline": 1}
    assert count_drop_reasons(write_file(format_maf(rows)), build="GRCh37") == expected


def test_calls_are_reverse_complemented_where_the_builds_are_on_opposite_strands(write_file):
    gene_map = get_gene_map()
    block = np.argmax((gene_map.directions < 0) * (gene_map.ends38 - gene_map.starts38))
    loci = np.arange(gene_map.starts38[block], gene_map.ends38[block])
    lifted = gene_map.lift_loci(loci)[0]
    before, after = (gene_map.find_segment(lifted + shift, lifted + shift) for shift in (-9, 9))
    index = np.flatnonzero((before == after) & (before >= 0))[0]
    (chrom38, pos38), (chrom37, pos37) = unpack_loci(loci[index]), unpack_loci(lifted[index])

    def read_changes(chrom, build, changes):
        rows = [["s", CHROMOSOMES[chrom - 1], str(pos), ref, alt, "", context] for pos, ref, alt, context in changes]
        return read_kept_calls(write_file(format_maf(rows, [*HEADER, "CONTEXT"])), build=build)

    context = "AAAGACTTCCC"
    changes38 = [(pos38, "C", "T", context), (pos38, "CTT", "-", ""), (pos38, "-", "AG", "")]
    changes37 = [
        (pos37, "G", "A", reverse_complement(context)),
        (pos37 - 2, "AAG", "-", ""),
        (pos37 - 1, "-", "CT", ""),
    ]
    assert_frame_equal(read_changes(chrom38, "GRCh38", changes38), read_changes(chrom37, "GRCh37", changes37))


@pytest.mark.parametrize(("build", "field"), [("GRCh37", "lengths37"), ("GRCh38", "lengths38")])
def test_chromosome_ends_settle_the_build_of_a_genome_wide_file(write_file, build, field):
    rng, lengths = np.random.default_rng(0), getattr(get_gene_map(), field)
    rows = [
        ["s", str(chrom), str(rng.integers(1, lengths[chrom])), "C", "T", ""] for chrom in rng.integers(1, 23, 4000)
    ]
    assert set(read_calls(write_file(format_maf(rows))).input_build) == {build}


def test_genes_lie_on_their_known_arms():
    gene_map = get_gene_map()
    expected = {"TP53": "17p", "NF1": "17q", "EGFR": "7p", "NRAS": "1p", "MCL1": "1q", "AR": "Xq", "KDM6A": "Xp"}
    indices = [gene_map.symbol_indices[symbol] for symbol in expected]
    for loci in (gene_map.gene_starts, gene_map.gene_ends):
        assert [ARM_NAMES[arm] for arm in get_arm_index(loci[indices])] == list(expected.values())
    assert (gene_map.gene_starts <= gene_map.gene_ends).all()


def test_current_symbols():
    gene_map = get_gene_map()
    indices = [gene_map.symbol_indices[symbol] for symbol in ("WHSC1", "H3F3A", "MLL2", "TP53")]
    assert gene_map.current_symbols[indices].tolist() == ["NSD2", "H3-3A", "KMT2D", "TP53"]


@given(st.lists(st.tuples(st.integers(0, 3000), st.integers(0, 400)), max_size=8))
def test_a_panel_equals_the_union_of_its_intervals(spans):
    gene_map, expected = get_gene_map(), np.zeros(4000, bool)
    starts, lengths = np.array(spans, int).reshape(-1, 2).T
    for start, length in spans:
        expected[start : start + length] = True
    panel = Panel.from_intervals("test", starts, starts + lengths)
    assert_array_equal(panel.contains(np.arange(4000)), expected)
    assert panel.megabases == expected.sum() / 1e6
    genes = gene_map.genes[np.searchsorted(gene_map.segment_offsets, np.flatnonzero(expected), side="right") - 1]
    assert_allclose(panel.gene_coverage * gene_map.sizes, np.bincount(genes, minlength=len(gene_map.names)), atol=0.01)


@pytest.fixture(params=["fasta", "bgzip", "2bit"])
def genome(request, write_file):
    """The start of a made-up chromosome 1, long enough to hold OR4F5."""
    sequence = "TCAG" * 17_500
    if request.param == "2bit":  # TCAG packs as the bits 00 01 10 11
        index = struct.pack("<4I", 0x1A412743, 0, 1, 0) + b"\x04chr1" + struct.pack("<I", 25)
        return write_file(index + struct.pack("<4I", len(sequence), 0, 0, 0) + b"\x1b" * 17_500, "genome.2bit")
    path = write_file(f">chr1\n{sequence.lower()}\n", "genome.fa")
    if request.param == "bgzip":
        pysam.tabix_compress(str(path), str(path := path.with_suffix(".fa.gz")))
    return path


def test_a_genome_adds_context_and_checks_alleles(write_file, genome):
    calls = read_kept_calls(write_file(format_maf([["s", "1", "69202", "C", "T", ""]])), build="GRCh37", genome=genome)
    assert calls.context.tolist() == ["GTCAG"]
    with pytest.raises(InputError, match="1 of 1 reference alleles differ"):
        read_calls(write_file(format_maf([["s", "1", "69202", "G", "T", ""]])), build="GRCh37", genome=genome)
