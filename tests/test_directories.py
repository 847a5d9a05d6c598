import gzip

import pytest
from pandas.testing import assert_frame_equal

from mutstudy import InputError, Study, read_calls
from mutstudy.io.calls import concatenate_calls
from tests.helpers import GRCH38, ROWS, VCF_HEAD, format_maf, format_maf_with_column, format_vcf, read_kept_calls

SNVS = format_vcf(["12 25398284 . C T . PASS . GT 0/0 0/1"], "NORMAL TUMOR")
INDELS = format_vcf(["17 7578405 . GCA G . PASS . GT 0/0 0/1"], "NORMAL TUMOR")
GERMLINE = format_vcf([], "N", VCF_HEAD + "##source=HaplotypeCaller\n")
UNFILTERED = format_vcf([], "T", VCF_HEAD + "##filtering_status=Warning: unfiltered Mutect 2 calls.\n")


def write_tree(root, contents):
    for name, text in contents.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(gzip.compress(text.encode()) if name.endswith(".gz") else text.encode())
    return root


def list_genes(paths, **options):
    calls = read_calls(paths, **options)
    return {name: sorted(calls.gene[calls["sample"] == name]) for name in calls["sample"].cat.categories}


def test_samples_called_tumor_take_the_names_of_their_files(tmp_path):
    assert list_genes(write_tree(tmp_path, {"a.vcf": SNVS, "b.vcf": INDELS})) == {"a": ["KRAS"], "b": ["TP53"]}


def test_a_name_in_two_files_is_two_tumours_unless_joined(tmp_path):
    write_tree(tmp_path, {"a.maf": format_maf(ROWS[:3]), "b.maf": format_maf(ROWS[2:])})
    assert list(list_genes(tmp_path)) == ["s1 (a)", "s1 (b)"]
    assert read_kept_calls(tmp_path, join=True)["sample"].tolist() == ["s1"] * 5


def test_a_file_given_twice_is_read_once(tmp_path):
    write_tree(tmp_path, {"a.vcf": SNVS})
    assert list_genes([tmp_path, tmp_path / "a.vcf"]) == {"a": ["KRAS"]}


@pytest.mark.parametrize(
    "pattern",
    [
        "{tumour}/results/variants/somatic.{kind}.vcf.gz",
        "{tumour}.somatic.{kind}.vcf",
        "{tumour}_{kind}.vcf",
        "{kind}/{tumour}.vcf",
    ],
)
def test_the_snv_and_indel_files_of_a_tumour_are_joined(tmp_path, pattern):
    contents = {
        pattern.format(tumour=tumour, kind=kind): text
        for tumour in ("P1", "P2")
        for kind, text in (("snvs", SNVS), ("indels", INDELS))
    }
    write_tree(tmp_path, contents | {"runStats.tsv": "SampleTime\t1\n", "README.txt": "Calls against the reference\n"})
    expected = {"P1": ["KRAS", "TP53"], "P2": ["KRAS", "TP53"]}
    assert list_genes(tmp_path) == list_genes([tmp_path / name for name in contents]) == expected


def test_a_sarek_directory_gives_one_call_set_per_tumour(tmp_path):
    head = VCF_HEAD + "##tumor_sample=p_T1\n"
    filtered, annotated = (
        format_vcf([f"7 140453136 . A T . PASS {info} GT 0/0 0/1"], "p_N1 p_T1", head)
        for info in (".", "ANN=T|missense_variant")
    )
    contents = {
        "csv/variantcalled.csv": "patient,sample,variantcaller,vcf\n",
        "annotation/mutect2/T1_vs_N1/T1_vs_N1.mutect2.filtered_snpEff.ann.vcf.gz": annotated,
        "variant_calling/mutect2/T1_vs_N1/T1_vs_N1.mutect2.vcf.gz": UNFILTERED,
        "variant_calling/mutect2/T1_vs_N1/T1_vs_N1.mutect2.filtered.vcf.gz": filtered,
        "variant_calling/mutect2/T1_vs_N1/T1_vs_N1.mutect2.filtered.vcf.gz.filteringStats.tsv": "filter\tFP\n",
        "variant_calling/manta/T1_vs_N1/T1_vs_N1.manta.somatic_sv.vcf.gz": SNVS,
        "variant_calling/strelka/N1/N1.strelka.variants.vcf.gz": GERMLINE,
        "variant_calling/freebayes/N1/N1.freebayes.vcf.gz": GERMLINE,
        "variant_calling/haplotypecaller/N1/N1.haplotypecaller.filtered.vcf.gz": GERMLINE,
        "variant_calling/ascat/T1_vs_N1/T1_vs_N1.cnvs.txt": "chr\tstartpos\tendpos\tnMajor\tnMinor\n1\t1\t9\t1\t1\n",
        "work/ab/cdef/copy.vcf": SNVS,
    }
    for pair in ("T1_vs_N1", "T2_vs_N2"):
        for kind, text in (("snvs", SNVS), ("indels", INDELS)):
            contents[f"variant_calling/strelka/{pair}/{pair}.strelka.somatic_{kind}.vcf.gz"] = text
    assert list_genes(write_tree(tmp_path, contents)) == {"p_T1": ["BRAF"], "T2_vs_N2": ["KRAS", "TP53"]}
    assert read_calls(tmp_path).consequence[0] == "missense"


def test_a_study_file_takes_a_sarek_directory_and_a_directory_of_pairs(tmp_path):
    prefix = "sarek/variant_calling/strelka/T2_vs_N2/T2_vs_N2.strelka.somatic"
    contents = {
        f"{prefix}_snvs.vcf.gz": SNVS,
        f"{prefix}_indels.vcf.gz": INDELS,
        "pairs/1.vcf": format_vcf(["12 25398284 . C T . PASS . GT 0/0 0/1"], "P1_N P1_T"),
        "samples.csv": "sample,type\nT2_vs_N2,X\nP1_T,Y\n",
        "lab.yaml": "studies: {lab: {files: [sarek, pairs], samples: samples.csv}}",
    }
    dataset = Study(write_tree(tmp_path, contents) / "lab.yaml", cache=tmp_path / "cache").dataset
    assert dict(zip(dataset.samples["sample"], dataset.variant_counts, strict=True)) == {"T2_vs_N2": 2, "P1_T": 1}


def test_a_directory_of_tumour_normal_pairs(tmp_path):
    record = "12 25398284 . C T . PASS . GT 0/0 0/1"
    columns = {"1.vcf": "P1_N P1_T", "2.vcf": "P2-normal P2-relapse", "c_vs_d.vcf": "p_d p_c"}
    write_tree(tmp_path / "named", {name: format_vcf([record], samples) for name, samples in columns.items()})
    assert list_genes(tmp_path / "named") == {"P1_T": ["KRAS"], "P2-relapse": ["KRAS"], "p_c": ["KRAS"]}
    write_tree(tmp_path / "coded", {f"{name}.vcf": format_vcf([record], f"{name}02 {name}01") for name in "ab"})
    assert list_genes(tmp_path / "coded", tumour="*01") == {"a01": ["KRAS"], "b01": ["KRAS"]}


def test_superseded_files_are_ignored(tmp_path):
    write_tree(tmp_path / "a", {"x.vcf": UNFILTERED, "x.filtered.vcf": SNVS})
    assert list_genes(tmp_path / "a") == {"x.filtered": ["KRAS"]}
    names = ("data_mutations.txt", "data_mutations_mskcc.txt", "data_mutations_uncalled.txt", "old/calls.maf")
    assert list(list_genes(write_tree(tmp_path / "b", dict.fromkeys(names, format_maf())))) == ["s1"]


def test_a_damaged_table_in_a_directory_is_an_error(tmp_path):
    write_tree(tmp_path, {"a.tsv": format_maf(), "b.tsv": format_maf().replace("Chromosome", "Other")})
    with pytest.raises(InputError, match=r"b\.tsv: has no column Chromosome"):
        read_calls(tmp_path)


def test_a_directory_without_calls_is_an_error(tmp_path):
    with pytest.raises(InputError, match=r"holds no \.maf"):
        read_calls(write_tree(tmp_path, {"notes.txt": "none"}))


def test_a_batch_equals_its_files_read_one_by_one(tmp_path):
    def rename_rows(name, positions):
        return [[name, row[1], pos, *row[3:]] for row, pos in zip(ROWS, positions, strict=True)]

    positions = [row[2] for row in ROWS]
    contents = {
        "a.maf": format_maf_with_column("t_vaf", ["25"] * 5, rename_rows("a", positions)),
        "b.vcf": SNVS,
        "c.maf": format_maf_with_column("t_vaf", ["0.5"] * 5, rename_rows("c", GRCH38)).replace("\n", "\n\n").rstrip(),
        "d.csv": format_maf(rename_rows("d", GRCH38), delimiter=","),
        "e.maf": format_maf_with_column("t_vaf", ["0.1"] * 5, rename_rows("e", positions)),
    }
    write_tree(tmp_path, contents)
    expected = concatenate_calls([read_calls(tmp_path / name) for name in contents])
    assert_frame_equal(read_calls(tmp_path).astype(object), expected.astype(object))


def test_a_file_with_too_few_calls_follows_the_build_of_the_others(tmp_path):
    contents = {"a.maf": format_maf(), "b.maf": format_maf([["s2", *ROWS[0][1:]]]), "c.maf": format_maf([])}
    genes = list_genes(write_tree(tmp_path, contents))
    assert (genes["s2"], genes["c"]) == (["KRAS"], [])
    write_tree(tmp_path, {"b.maf": format_maf([["s2", "12", GRCH38[0], "C", "T", ""]])})
    with pytest.raises(InputError, match=r"b\.maf: states no genome build"):
        read_calls(tmp_path)
