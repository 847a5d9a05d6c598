import pysam
import pytest
from pandas.testing import assert_frame_equal

from mutstudy import InputError, read_calls
from tests.helpers import GRCH38, ROWS, VCF_HEAD, count_drop_reasons, format_maf, format_vcf, read_kept_calls

KRAS = "12 25398284 . C T . PASS"
KRAS_DELETION = "12 25398284 . CA C . PASS"
PAIR = f"{KRAS} . GT:AD 0/0:50,0 0/1:30,10"
REVERSED_PAIR = f"{KRAS} . GT:AD 0/1:30,10 0/0:50,0"
DRAGEN = '##DRAGENCommandLine=<ID=dragen,CommandLineOptions="{}">\n'


@pytest.fixture
def write_vcf(write_file):
    return lambda records, samples="", head="": write_file(format_vcf(records, samples, VCF_HEAD + head), "a.vcf")


# Each record has 30 reference and 10 alternate reads in the tumour.
CALLER_RECORDS = {
    "Mutect2 tumour": ("##tumor_sample=b\n", "a b", PAIR),
    "Mutect2 normal": ("##normal_sample=b\n", "a b", REVERSED_PAIR),
    "Strelka2 SNV": ("", "NORMAL TUMOR", f"{KRAS} SOMATIC AU:CU:GU:TU 0,0:50,51:0,0:0,0 1,1:30,33:0,0:10,12"),
    "Strelka2 indel": ("", "NORMAL TUMOR", f"{KRAS_DELETION} . TAR:TIR 50,50:0,0 30,31:10,12"),
    "VarScan2": ("", "NORMAL TUMOR", f"{KRAS} SS=2 GT:RD:AD:DP4 0/0:50:0:1,1,1,1 0/1:30:10:1,1,1,1"),
    "MuSE": ("", "TUMOR NORMAL", "12 25398284 . C T . Tier4 SOMATIC GT:AD:SS 0/1:30,10:2 0/0:50,0:."),
    "VarDict": ("", "x x-match", f"{KRAS} STATUS=StrongSomatic GT:RD:AD 0/1:14,16:30,10 0/0:25,25:50,0"),
    "SomaticSniper": ("", "NORMAL TUMOR", f"{KRAS} . GT:BCOUNT:SS 0/0:0,50,0,0:0 0/1:1,30,0,10:2"),
    "DP4": ("", "a", f"{KRAS} . GT:DP4 0/1:14,16,4,6"),
    "DRAGEN names": (DRAGEN.format("--RGSM b --RGSM-tumor a"), "a b", REVERSED_PAIR),
    "DRAGEN order": (DRAGEN.format("--bam-input n.bam --tumor-bam-input t.bam"), "a b", PAIR),
    "SAGE": ("##sageVersion=3.4\n", "a b", f"{KRAS} . GT:AD ./.:50,0 ./.:30,10"),
    "CaVEMan": ("", "NORMAL TUMOUR", f"{KRAS} . GT:FAZ:FCZ:FTZ:RCZ:RTZ 0|0:0:9:0:9:0 0|1:0:14:4:16:6"),
    "cgpPindel": ("", "NORMAL TUMOUR", f"{KRAS_DELETION} . GT:PR:NR:PU:NU ./.:9:9:0:0 ./.:18:22:4:6"),
    "GDC Pindel": ("", "NORMAL TUMOR", f"{KRAS_DELETION} . GT:AD 0/0:50,0 0/0:30,10"),
    "DeepSomatic": ("##DeepVariant_version=1.6\n##FILTER=<ID=GERMLINE,>\n", "a", f"{KRAS} . GT:AD 1/1:30,10"),
    "Ion Torrent": ("", "a", f"{KRAS} . GT:RO:AO:FRO:FAO 0/1:90:9:30:10"),
    "PCAWG": ("", "", "12 25398284 . C T . . t_alt_count=10;t_ref_count=30"),
    "PEDIGREE 4.2": ("##PEDIGREE=<Derived=a,Original=b>\n", "a b", REVERSED_PAIR),
    "PEDIGREE 4.3": ("##PEDIGREE=<ID=b,Original=a>\n", "a b", PAIR),
    "bcbio": ("##SAMPLE=<ID=b,Genomes=Tumor>\n", "a b", PAIR),
    "local alleles": ("", "a", "12 25398284 . C A,T . PASS . GT:LAA:LAD |0|2:2:30,10"),
    "multi-allelic": ("", "a", "12 25398284 . C A,T . PASS . GT:AD 0/2:30,1,10"),
    "name suffixes": ("", "P1_N P1_T", PAIR),
    "TCGA barcodes": ("", "TCGA-AA-0001-01A TCGA-AA-0001-10A", REVERSED_PAIR),
}


@pytest.mark.parametrize("caller", CALLER_RECORDS)
def test_the_tumour_column_and_read_counts_of_each_caller(write_vcf, caller):
    head, samples, record = CALLER_RECORDS[caller]
    calls = read_calls(write_vcf([record], samples, head))
    assert calls[["gene", "vaf", "depth", "dropped"]].to_numpy().tolist() == [["KRAS", 0.25, 40, "kept"]]


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ("PASS . GT ./.", "not carried by this tumour"),
        ("PASS . GT:AD 0/0:50,0", "not carried by this tumour"),
        ("PASS . GT:AD 0/1:50,0", "not carried by this tumour"),
        ("PASS . AU:CU:TU .:.:.", "not carried by this tumour"),
        ("PASS SS=1 GT 0/1", "marked germline"),
        ("PASS SS=3 GT 1/1", "marked LOH or wild type"),
        ("PASS . GT:SS 0/1:0", "marked LOH or wild type"),
        ("PASS STATUS=LikelyLOH GT 0/1", "marked LOH or wild type"),
        ("PASS STATUS=AFDiff GT 0/1", "marked germline"),
        ("PASS GermlineStatus=Germline_Proxi GT 0/1", "marked germline"),
        ("Tier5 . GT 0/1", "failed the caller's filter"),
        ("PASS . GT:FT 0/1:lowDP", "failed the caller's filter"),
    ],
)
def test_drop_reasons(write_vcf, fields, reason):
    assert count_drop_reasons(write_vcf([f"12 25398284 . C T . {fields}"], "a")) == {reason: 1}


def test_sequencing_errors_at_an_absent_ion_torrent_hotspot_are_no_call(write_vcf):
    path = write_vcf([f"{KRAS} . GT:FRO:FAO 0/0:1997:3"], "a", '##source="tvc 5.12 - Torrent Variant Caller"\n')
    assert count_drop_reasons(path) == {"not carried by this tumour": 1}


def test_low_vafs_show_that_homozygous_genotypes_are_somatic(write_vcf):
    records = [f"12 {25398250 + i} . C T . PASS . GT:AD 1/1:30,10" for i in range(10)]
    assert count_drop_reasons(write_vcf(records, "a")) == {"kept": 10}


def test_each_tumour_of_a_merged_file_has_only_its_own_records(write_vcf):
    records = [f"{KRAS} . GT 0/1 ./. ./.", "17 7578406 . C T . PASS . GT ./. 0/1 0/0"]
    path = write_vcf(records, "first second third")
    with pytest.raises(InputError, match=r"first, second, third.*--tumour"):
        read_calls(path)
    with pytest.raises(InputError, match="has no sample fourth"):
        read_calls(path, tumour="fourth")
    assert read_kept_calls(path, tumour="second").gene.tolist() == ["TP53"]
    calls = read_calls(path, tumour="*")
    assert calls[["sample", "gene"]].to_numpy().tolist() == [["first", "KRAS"], ["second", "TP53"]]
    assert calls["sample"].cat.categories.tolist() == ["first", "second", "third"]


@pytest.mark.parametrize(
    ("head", "info"),
    [
        (
            '##INFO=<ID=CSQ,Description="Format: Allele|HGVSp|Consequence">\n',
            "CSQ=A|P:p.Gly12%3D|synonymous_variant,T||intron_variant,T|P:p.Gly12Ter|stop_gained&splice_region_variant",
        ),
        ("", "ANN=A|synonymous_variant|||||||||p.Gly12=,T|intron_variant,T|stop_gained|||||||||p.Gly12*"),
        (
            '##INFO=<ID=FUNCOTATION,Description="Funcotation fields are: G_variantClassification|G_proteinChange">\n',
            "FUNCOTATION=[SILENT|p.G12=],[INTRON|]#[NONSENSE|p.G12*]",
        ),
    ],
)
def test_annotations_go_to_their_own_allele(write_vcf, head, info):
    calls = read_kept_calls(write_vcf([f"12 25398284 . C A,T . PASS {info}"], head=head))
    expected = [["A", "silent", "G12="], ["T", "nonsense", "G12*"]]
    assert calls[["alt", "consequence", "protein_change"]].to_numpy().tolist() == expected


def test_indels_are_equal_in_maf_and_vcf(write_file, write_vcf):
    maf = [["s", "17", "7578406", "CA", "-", ""], ["s", "17", "7578410", "-", "GGT", ""], ["s", *ROWS[1][1:5], ""]]
    vcf = ["17 7578405 . GCA G . . . GT 0/1", "17 7578410 . T TGGT . . . GT 0/1", "17 7578406 . C T . . . GT 0/1"]
    calls = read_kept_calls(write_vcf(vcf, "s"))
    assert_frame_equal(calls, read_kept_calls(write_file(format_maf(maf)), build="GRCh37"))
    assert sorted(calls.consequence) == ["frameshift", "in-frame", "unknown"]


@pytest.mark.parametrize("line", ["##contig=<ID=chr1,length=248956422>", "##reference=file:///hg19/GRCh38.d1.fa"])
def test_the_header_states_the_build(write_file, line):
    path = write_file(format_vcf([f"chr12 {GRCH38[0]} . C T . . ."], head=f"##fileformat=VCFv4.2\n{line}\n"), "a.vcf")
    assert read_kept_calls(path).pos.tolist() == [25398284]


CLEAN = format_vcf([f"{KRAS} . GT:AD 0/1:30,10"], "a")


@pytest.mark.parametrize(
    "content",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "  \n"),
        CLEAN.rstrip(),
        CLEAN + CLEAN,
        CLEAN.replace("0/1:30,10", '"0/1:30,10"').replace("##contig", '"##contig').replace(">", '>"\t\t'),
    ],
)
def test_equivalent_files_give_equal_calls(write_file, content):
    assert_frame_equal(read_kept_calls(write_file(content, "a.vcf")), read_kept_calls(write_file(CLEAN, "a.vcf")))


def test_bcf(write_vcf):
    fields = [("GT", "1,Type=String"), ("AD", "R,Type=Integer")]
    head = "##contig=<ID=12>\n" + "".join(f'##FORMAT=<ID={key},Number={rest},Description="">\n' for key, rest in fields)
    path = write_vcf([f"{KRAS} . GT:AD 0/1:30,10"], "a", head)
    with pysam.VariantFile(path) as vcf, pysam.VariantFile(path.with_suffix(".bcf"), "wb", header=vcf.header) as bcf:
        bcf.write(next(vcf))
    assert read_kept_calls(path.with_suffix(".bcf"))[["gene", "vaf"]].to_numpy().tolist() == [["KRAS", 0.25]]


def test_irregular_records_are_dropped_and_counted(write_vcf):
    path = write_vcf(["12 25398285 . C", "12 x . C T . PASS .", "12 25398286 . C <DEL> . PASS .", f"{KRAS} ."])
    assert count_drop_reasons(path) == {"kept": 1, "irregular row": 2, "no readable change of allele": 1}


def test_a_file_without_records_lists_its_tumour(write_vcf):
    calls = read_calls(write_vcf([], "case7"))
    assert (len(calls), calls["sample"].cat.categories.tolist()) == (0, ["case7"])


HOMOZYGOUS = [f"12 {25398200 + i} . C T . PASS . GT {'1/1' if i % 3 == 0 else '0/1'}" for i in range(30)]
INVALID_FILES = {
    "germline calls .made by HaplotypeCaller": format_vcf([], "a", VCF_HEAD + "##source=HaplotypeCaller\n"),
    "germline calls .made by DeepVariant": format_vcf([], "a", VCF_HEAD + "##DeepVariant_version=1.6\n"),
    "germline calls .10 of 30 are homozygous": format_vcf(HOMOZYGOUS, "a"),
    "FilterMutectCalls": format_vcf([], "a", VCF_HEAD + "##filtering_status=Warning: unfiltered Mutect 2 calls.\n"),
    "unfiltered Mutect2": format_vcf(["12 25398284 . C T . . ."], head=VCF_HEAD + "##source=Mutect2\n"),
    "which of NORMAL, TUMOR, 2:NORMAL, 2:TUMOR": format_vcf([], "NORMAL TUMOR 2:NORMAL 2:TUMOR"),
    "no #CHROM line": VCF_HEAD,
    "may be truncated": CLEAN[:-20],
    "different sample columns": CLEAN + CLEAN.replace("\ta\n", "\tb\n"),
    "allele of 1,000,001 bases": format_vcf([f"12 25398284 . C{'A' * 10**6} C . PASS ."]),
    "neither GRCh37 nor GRCh38": format_vcf([], head="##fileformat=VCFv4.2\n##contig=<ID=1,length=195471971>\n"),
    "on build canFam3": format_vcf([], head="##fileformat=VCFv4.2\n##reference=canFam3.fa\n"),
}


@pytest.mark.parametrize("cause", INVALID_FILES)
def test_invalid_files(write_file, cause):
    with pytest.raises(InputError, match=cause):
        read_calls(write_file(INVALID_FILES[cause], "a.vcf"))
