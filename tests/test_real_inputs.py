"""The readers on real files, which are not part of the project. These tests skip unless MUTSTUDY_DATA is set."""

import gzip
from dataclasses import asdict

import numpy as np
import pandas as pd
import pysam
import pytest
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal
from pyliftover import LiftOver

from mutstudy import InputError, read_calls
from mutstudy.genome.builds import lift_boundaries
from mutstudy.genome.gene_map import CHROMOSOMES, get_gene_map, pack_loci, unpack_loci
from mutstudy.genome.gene_map_build import build_gene_map
from mutstudy.genome.normalization import FILTERED
from mutstudy.genome.panel import get_shipped_panels
from mutstudy.io.calls import parse_files
from mutstudy.io.panel import read_panel
from mutstudy.io.seg import read_segments
from mutstudy.io.vcf import SAMPLE_MARKER
from tests.helpers import read_kept_calls


def parse_records(path):
    rows = parse_files([path])
    return rows[rows.dropped != SAMPLE_MARKER]


@pytest.fixture(scope="module")
def lift_locus(real_data):
    with gzip.open(real_data / "reference/hg38ToHg19.over.chain.gz") as chain:
        reference = LiftOver(chain)

    def lift_locus(chrom, pos):
        hits = reference.convert_coordinate(f"chr{CHROMOSOMES[chrom - 1]}", int(pos) - 1)
        return [(name.removeprefix("chr"), offset + 1, strand) for name, offset, strand, _ in hits]

    return lift_locus


def test_the_shipped_gene_map_equals_a_rebuilt_one(real_data):
    reference = real_data / "reference"
    rebuilt = build_gene_map(reference / "gencode19_cds.bed.gz", reference / "hg38ToHg19.over.chain.gz")
    for name, shipped in asdict(get_gene_map()).items():
        assert_array_equal(rebuilt[name], shipped)


def test_the_shipped_panels_equal_their_files(real_data):
    files = {path.stem: path for path in sorted((real_data / "panels").iterdir())}
    assert files.keys() == get_shipped_panels().keys()
    for name, path in files.items():
        assert_array_equal(read_panel(name).intervals, read_panel(path).intervals)


def test_liftover_agrees_with_pyliftover(lift_locus):
    gene_map, rng = get_gene_map(), np.random.default_rng(0)
    loci = np.concatenate([gene_map.starts38, gene_map.ends38, rng.integers(gene_map.starts38, gene_map.ends38 + 1)])
    lifted, flipped = gene_map.lift_loci(loci)
    for chrom38, pos38, chrom37, pos37, flip in zip(*unpack_loci(loci), *unpack_loci(lifted), flipped, strict=True):
        assert (CHROMOSOMES[chrom37 - 1], pos37, "+-"[int(flip)]) in lift_locus(chrom38, pos38)


def test_lifted_boundaries_are_near_those_of_pyliftover(lift_locus):
    rng = np.random.default_rng(0)
    chrom = rng.integers(1, 24, 5000)
    pos = rng.integers(1, get_gene_map().lengths38[chrom])
    lifted = unpack_loci(lift_boundaries(pack_loci(chrom, pos)))[1]
    hits = map(lift_locus, chrom, pos, strict=True)
    errors = np.array([abs(hit[0][1] - ours) for hit, ours in zip(hits, lifted, strict=True) if hit])
    assert (errors < 100_000).mean() > 0.98


@pytest.mark.parametrize(
    ("name", "row_count", "sample_count", "build"),
    [
        ("gdc_grch38_single_sample.maf", 669, 1, "GRCh38"),
        ("gdc_grch38_multisample.maf", 360, 6, "GRCh38"),
        ("cbioportal_data_mutations.txt", 7239, 100, "GRCh37"),
    ],
)
def test_mafs(real_data, name, row_count, sample_count, build):
    path = real_data / "formats" / f"{name}.gz"
    calls = read_calls(path)
    assert (len(parse_records(path)), calls["sample"].nunique(), *set(calls.input_build)) == (
        row_count,
        sample_count,
        build,
    )


def test_icgc_transcript_rows_collapse(real_data):
    calls = read_calls(real_data / "formats/icgc_ssm_ESCA-CN.sample.tsv.gz")
    assert calls[calls.dropped != "repeats another row"]["sample"].value_counts().tolist() == [61, 10, 1]


@pytest.mark.parametrize(
    ("name", "passing_count", "pos", "reads"),
    [
        ("mutect2_vep_A25", 421, 11009799, (2, 2)),
        ("strelka2_A25", 486, 894545, (1, 2)),
        ("mutect2_GRCh37", 852, 813109, (22, 6)),  # 851 records, one with two alleles
        ("pcawg_consensus.snv_mnv", 4219, 1244671, (52, 9)),
        ("strelka_indels_GRCh37", 91, 5288645, (14, 18)),
    ],
)
def test_vcfs(real_data, name, passing_count, pos, reads):
    calls = parse_records(real_data / "formats" / f"{name}.vcf.gz")
    call = calls[calls.pos == pos].iloc[0]
    assert (calls.dropped == 0).sum() == passing_count
    assert (call.depth, round(call.vaf * call.depth)) == (sum(reads), reads[1])


def test_a_vcf_parses_as_htslib_parses_it(real_data, tmp_path):
    path = tmp_path / "a.vcf"
    path.write_bytes(gzip.decompress((real_data / "formats/mutect2_vep_A25.vcf.gz").read_bytes()))
    with pysam.VariantFile(path) as records:
        expected = [
            [record.pos, record.ref, alt, record.samples["A25"]["AD"][allele], "PASS" in record.filter]
            for record in records
            for allele, alt in enumerate(record.alts, 1)
        ]
    calls = parse_records(path)
    actual = calls[["pos", "ref", "alt"]].assign(
        reads=(calls.vaf * calls.depth).round().fillna(0), passes=calls.dropped != FILTERED
    )
    assert actual.to_numpy().tolist() == expected


def test_every_format_gives_equal_calls_compressed_or_not(real_data, tmp_path):
    for path in (real_data / "formats").iterdir():
        (tmp_path / path.stem).write_bytes(gzip.decompress(path.read_bytes()))
    assert len(read_calls(tmp_path)["sample"].cat.categories) == 1 + 6 + 100 + 3 + 5
    assert_frame_equal(read_kept_calls(tmp_path), read_kept_calls(real_data / "formats"))


REPORTED_ERRORS = {
    "merged_two_pairs_force_samples.vcf": "TUMOR, 2:NORMAL, 2:TUMOR is the tumour",
    "mutect2_unfiltered.vcf": "FilterMutectCalls",
    "GRCh36_stated.maf": "GRCh36",
    "melanoma_shifted_labelled_GRCh37.maf": "outside coding exons",
}


def test_reported_forms(real_data, subtests):
    directory = real_data / "reported"
    clean = read_kept_calls(directory / "clean.maf")
    for case in pd.read_csv(directory / "expected.tsv", sep="\t", keep_default_na=False).itertuples():
        with subtests.test(case.file):
            if case.result == "error" or case.file in REPORTED_ERRORS:
                with pytest.raises(InputError, match=REPORTED_ERRORS[case.file]):
                    read_calls(directory / case.file)
                continue
            calls = read_kept_calls(directory / case.file, tumour=case.options.removeprefix("--tumour ") or None)
            columns = ["chrom", "pos", "ref", "alt", "gene"]
            if case.result == "same_type":  # without a consequence, a few non-coding calls are kept
                assert len(calls.merge(clean, on=columns)) == len(clean) > 0.8 * len(calls)
            else:
                columns += ["consequence", "vaf"]
                assert_frame_equal(calls[columns], clean[columns])


def test_every_study_is_read_with_all_its_samples(real_data):
    for path in [*real_data.glob("studies/*.maf.gz"), *real_data.glob("external/*.maf.gz")]:
        calls = read_calls(path)
        expected = pd.read_csv(path, sep="\t", usecols=["Tumor_Sample_Barcode"], dtype=str).iloc[:, 0].unique()
        assert calls["sample"].cat.categories.tolist() == expected.tolist()
        assert calls.dropped.isin(["irregular row", "no readable change of allele"]).sum() <= 1, path


def test_every_segment_file_is_read_as_pandas_reads_it(real_data):
    for path in (real_data / "copy_number").iterdir():
        expected = pd.read_csv(path, sep="\t").iloc[:, [2, 3, -1]].dropna()
        np.testing.assert_allclose(read_segments(path).iloc[:, 2:], expected, rtol=1e-6)
