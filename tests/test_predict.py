"""`predict`: the table, the input options and the notes. The assertions hold for any good shipped model."""

import csv
import io
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from mutstudy import InputError, predict
from mutstudy.dataset.simulation import simulate_maf, write_table
from mutstudy.dataset.taxonomy import get_taxonomy
from mutstudy.files import NOTEBOOKS
from mutstudy.models.serialization import SHIPPED_MODEL, load_model, serialize_model
from mutstudy.prediction.inputs import match_names, parse_exclusions
from mutstudy.prediction.terminal import format_ranking
from tests.helpers import GRCH38, ROWS, format_maf, format_maf_with_column, format_vcf

EXAMPLE = NOTEBOOKS / "examples" / "simulated.maf"
COLUMNS = "sample prediction probability candidates mutations note confidence group group_probability assay".split()  # noqa: SIM905


def get_probabilities(table):
    return table.filter(regex="^p_")


def format_segments(*names):
    """Glioblastoma's gain of chromosome 7, loss of chromosome 10, EGFR amplification and CDKN2A deletion."""
    rows = [
        (chrom, 1, 48_000_000 if chrom > 18 else 78_000_000, 0) for chrom in range(1, 23) if chrom not in (7, 9, 10)
    ]
    rows += [(7, 1, 54_000_000, 0.45), (7, 54_000_001, 56_000_000, 3), (7, 56_000_001, 159_000_000, 0.45)]
    rows += [(9, 1, 21_000_000, 0), (9, 21_000_001, 23_000_000, -2), (9, 23_000_001, 141_000_000, 0)]
    rows += [(10, 1, 135_000_000, -0.7)]
    lines = ["\t".join(map(str, [name, *row])) for name in names for row in rows]
    return "\n".join(["ID\tchrom\tloc.start\tloc.end\tseg.mean", *lines, ""])


def format_cohort(*names):
    return format_maf([[name, *row[1:]] for name in names for row in ROWS])


def test_command_writes_the_table(run_command):
    process = run_command("predict", EXAMPLE)
    table = pd.read_csv(io.StringIO(process.stdout), sep="\t")
    assert (process.returncode, process.stderr) == (0, "")
    assert table.columns.tolist() == COLUMNS + [f"p_{code}" for code in load_model().classes]
    assert table.prediction[:2].tolist() == ["PAAD", "LGG"]
    assert_allclose(get_probabilities(table), get_probabilities(predict(EXAMPLE)), rtol=1e-4)
    assert_allclose(get_probabilities(table).sum(axis=1), 1, atol=1e-4)
    assert SHIPPED_MODEL.stat().st_size < 30e6


def test_command_loads_no_training_library():
    program = "import sys; from mutstudy.cli import app; app(sys.argv[1:], standalone_mode=False); print(*sys.modules)"
    output = subprocess.run([sys.executable, "-c", program, "predict", EXAMPLE], capture_output=True, text=True).stdout
    modules = set(output.splitlines()[-1].split())
    assert "torch" in modules
    assert not modules & {"sklearn", "matplotlib", "xgboost", "jinja2", "scipy.stats", "scipy.optimize"}


def test_group_is_the_one_with_the_largest_sum():
    table = predict(EXAMPLE)
    sums = get_probabilities(table).T.groupby(lambda name: get_taxonomy().get_group(name[2:])).sum()
    assert table.group.tolist() == sums.idxmax().tolist()
    assert_allclose(table.group_probability, sums.max())


def test_maf_and_vcf_on_either_build_get_the_same_probabilities(write_file):
    files = []
    for positions in ([row[2] for row in ROWS], GRCH38):
        rows = [[*row[:2], pos, *row[3:]] for row, pos in zip(ROWS, positions, strict=True)]
        records = [f"chr{r[1]} {r[2]} . {r[3]} {r[4]} . PASS ANN={r[4]}|missense_variant" for r in rows]
        rows.append(["s1", "17", str(int(positions[1]) + 11), "A", "-", ""])
        records.append(f"chr17 {int(positions[1]) + 10} . CA C . PASS .")
        files += [write_file(format_maf(rows)), write_file(format_vcf(records, head="##fileformat=VCFv4.2\n"), "a.vcf")]
    table = predict(files)
    assert table.mutations.tolist() == [6] * 4
    assert table.prediction.ne("").all()
    assert_allclose(get_probabilities(table), get_probabilities(table).iloc[[0] * 4], atol=1e-6)


def test_tumours_without_evidence_keep_their_rows_with_a_reason(write_file):
    rows = [*ROWS[:2], ["silent", *ROWS[0][1:5], "Silent"], ["intronic", "12", "25390000", "C", "T", "Intron"]]
    rows.append(["passenger", "1", "69202", "C", "T", "Missense_Mutation"])
    table = predict([write_file(format_maf(rows)), write_file(format_vcf([]), "empty.vcf")]).set_index("sample")
    assert table.note.to_dict() == {
        "s1": "",
        "silent": "only silent calls",
        "intronic": "no usable coding call; 1 dropped: outside coding exons",
        "passenger": "too little evidence: fewer than 3 non-silent calls, and none in a cancer gene",
        "empty": "no usable coding call",
    }
    assert table[["prediction", "candidates", "confidence", "group"]].iloc[1:].eq("").all(axis=None)
    assert table.filter(regex="^p_|probability").iloc[1:].isna().all(axis=None)
    assert "No answer: only silent calls" in format_ranking(table.reset_index())


def test_low_vaf_calls_are_kept_and_dropped_calls_are_counted_beside_an_answer(write_file):
    assert predict(write_file(format_maf_with_column("t_vaf", ["0.01"] * 5))).mutations[0] == 5
    row = predict(write_file(format_maf_with_column("FILTER", ["oxog"] * 3 + ["PASS"] * 2))).iloc[0]
    assert row.prediction
    assert (row.mutations, row.note) == (2, "3 dropped: failed the caller's filter")


def test_sex_rules_out_types_from_the_option_or_the_sheet(write_file):
    male = predict(EXAMPLE, sex="Male")
    assert male[["p_OV", "p_UCEC", "p_CESC", "p_UCS"]].eq(0).all(axis=None)
    assert_allclose(get_probabilities(male).sum(axis=1), 1)
    sheet = write_file("sample,sex\nSIMULATED-LGG,F\nSIMULATED-PAAD,M\n", "sheet.csv")
    table = predict(EXAMPLE, samples=sheet)
    assert_allclose(get_probabilities(table).iloc[0], get_probabilities(male).iloc[0], atol=1e-6)
    assert (table.p_PRAD == 0).tolist() == [False, True, False]
    assert table.note.str.contains("not in the sample sheet").tolist() == [False, False, True]
    with pytest.raises(InputError, match="--sex male contradicts the sample sheet for 'SIMULATED-LGG'"):
        predict(EXAMPLE, samples=sheet, sex="male")
    with pytest.raises(InputError, match="--sex must be"):
        predict(EXAMPLE, sex="x")


def test_exclusions_renormalize_the_other_types(write_file):
    sheet = write_file('sample,exclude\nSIMULATED-PAAD,"paad, Renal; READ"\n', "sheet.csv")
    before, after = (get_probabilities(predict(EXAMPLE, samples=samples)).iloc[0] for samples in (None, sheet))
    assert after[["p_PAAD", "p_KIRC", "p_KIRP", "p_KICH", "p_COAD"]].eq(0).all()
    assert_allclose(after[after > 0], before[after > 0] / before[after > 0].sum())
    with pytest.raises(InputError, match="excludes 'PADD'"):
        predict(EXAMPLE, samples=write_file("sample,exclude\nSIMULATED-PAAD,PADD\n", "sheet.csv"))


def test_excluded_names_may_contain_commas():
    classes = np.array(["LUAD", "LUSC", "BRCA", "Mine, rare"])
    assert parse_exclusions("Lung, non-squamous, mine, rare", classes).tolist() == [True, False, False, True]
    assert parse_exclusions("GIST", classes).tolist() == [False] * 4


def test_sheet_names_that_match_nothing_are_reported(write_file, caplog):
    predict(EXAMPLE, samples=write_file("sample,sex\nSIMULATED-LGG,F\ntypo,M\n", "sheet.csv"))
    assert "match no tumour: 'typo'" in caplog.text
    with pytest.raises(InputError, match=r"no name in the sample sheet \('typo'\)"):
        predict(EXAMPLE, samples=write_file("sample,sex\ntypo,M\n", "sheet.csv"))


@pytest.mark.parametrize(
    ("name", "candidates", "expected"),
    [
        ("TCGA-OR-A5J1-01A-11D-A29I-10", ["TCGA-OR-A5J1-10", "TCGA-OR-A5J1-01"], 1),
        ("TCGA-OR-A5J1-01A-11D-A29I-10", ["TCGA-OR-A5J1-01B", "TCGA-OR-A5J1-01A-11D-A29H-01"], 1),
        ("TCGA-OR-A5J1-06A", ["TCGA-OR-A5J1-01"], -1),
        ("TCGA-OR-A5J1-06A", ["TCGA-OR-A5J1", "TCGA-OR-A5J1-06"], 1),
        ("TCGA-OR-A5J1-06A", ["TCGA.OR.A5J1"], 0),
        ("TCGA-OR-A5J1", ["TCGA-OR-A5J1-06", "TCGA-OR-A5J1-01"], 1),
        ("TCGA-OR-A5J1", ["TCGA-OR-A5J1-10A", "TCGA-OR-A5J2-01"], -1),
        ("P1", ["P10", "p1"], -1),
    ],
)
def test_tcga_barcodes_of_different_lengths_match(name, candidates, expected):
    assert match_names([name], candidates).tolist() == [expected]


@given(st.lists(st.from_regex(r"TCGA-AA-000[01](-[01][01][AB]?)?|\w{1,3}", fullmatch=True), unique=True))
def test_every_name_matches_itself(names):
    assert match_names(names, names).tolist() == list(range(len(names)))


def test_segments_join_by_name_and_suffice_for_an_answer(write_file, caplog):
    calls = write_file(format_maf([[name, *ROWS[1][1:]] for name in ("TCGA-AA-0001-01A-11D", "plain")]))
    segments = write_file(format_segments("TCGA-AA-0001-01", "extra"), "a.seg")
    table = predict(calls, segments=segments, build="GRCh37").set_index("sample")
    assert table.note.to_dict() == {
        "TCGA-AA-0001-01A-11D": "",
        "plain": "no segments match this name",
        "extra": "segments only: no calls match this name",
    }
    assert "'extra'" in caplog.text
    assert table.loc["extra", ["prediction", "mutations", "assay"]].tolist() == ["GBM", 0, "unknown"]
    assert table.p_GBM.iloc[0] > 2 * table.p_GBM["plain"]


def test_panel_comes_from_the_sheet_then_the_option(write_file):
    sheet = write_file("sample,panel\na,genes.txt\nb,exome\nc,\n", "sheet.csv")
    (sheet.parent / "genes.txt").write_text("KRAS\nTP53\nBRAF\nPIK3CA\nEGFR\n")
    table = predict(write_file(format_cohort("a", "b", "c")), samples=sheet, panel="IMPACT468")
    assert table.assay.tolist() == ["genes", "exome", "IMPACT468"]
    assert table.mutations.tolist() == [4, 5, 5]
    assert "1 dropped: outside the declared panel" in table.note[0]
    with pytest.raises(InputError, match="IMPACT999"):
        predict(EXAMPLE, panel="IMPACT999")


def test_wrong_panel_lowers_the_confidence():
    table = predict(EXAMPLE, panel="IMPACT468")[:2]
    assert table.confidence.eq("low").all()
    assert table.note.str.contains(r"implausible input: most calls \(\d+\) are outside the declared panel").all()


def test_pooled_patients_are_implausible(tmp_path):
    maf = simulate_maf(["PAAD", "LGG", "THCA", "COAD", "UCS"] * 6, seed=1)[0]
    assert not predict(write_table(maf, tmp_path / "a.maf")).note.str.contains("implausible").any()
    row = predict(write_table(maf.assign(Tumor_Sample_Barcode="pool"), tmp_path / "b.maf")).iloc[0]
    assert row.confidence == "low"
    assert "several patients under one name" in row.note


@pytest.mark.parametrize("depth", [40, 500])
def test_germline_like_calls_are_implausible(tmp_path, depth):
    tumour, germline = simulate_maf(["LGG"], seed=1)[0], simulate_maf(["KIRC"] * 20, seed=2)[0][:300]
    alt_counts = np.random.default_rng(0).binomial(depth, 0.49, len(germline))
    germline = germline.assign(t_alt_count=alt_counts, t_ref_count=depth - alt_counts)
    row = predict(write_table(pd.concat([tumour, germline]).assign(Tumor_Sample_Barcode="a"), tmp_path / "a.maf")).iloc[
        0
    ]
    assert row.confidence == "low"
    assert "germline-like calls" in row.note


def test_burden_beyond_any_tumour_is_implausible(tmp_path):
    maf = simulate_maf(["SKCM"] * 100, seed=1)[0].assign(Tumor_Sample_Barcode="a")
    row = predict(write_table(maf, tmp_path / "a.maf")).iloc[0]
    assert (row.confidence, row.mutations > 40_000) == ("low", True)
    assert "a burden beyond any tumour" in row.note


def test_own_types_with_commas_and_no_calibration(tmp_path):
    model = load_model()
    calibration = model.calibration
    calibration.sample_counts = [0] * len(calibration.sample_counts)
    calibration.candidate_thresholds = [0] * len(calibration.sample_counts)
    model = replace(model, classes=np.array([f'{code}, "own"' for code in model.classes]))
    model.encoder.inverse_scale_[model.encoder.block_names == "sex"] = 0
    (path := tmp_path / "own.safetensors").write_bytes(serialize_model(model))
    row = predict(EXAMPLE, model=path, sex="male").iloc[0]
    assert sorted(next(csv.reader([row.candidates]))) == sorted(model.classes)
    assert row.prediction == row.group == 'PAAD, "own"'
    assert "this model does not use sex; this model is not calibrated" in row.note


def test_directory_stands_for_its_files(write_file):
    directory = write_file(format_maf(), "a.maf").parent
    (directory / "b.vcf").write_text(format_vcf(["12 25398284 . C T . . ."]))
    (directory / "b.vcf.idx").write_bytes(b"\0")
    assert predict(directory)["sample"].tolist() == ["s1", "b"]


def test_one_bad_file_gives_one_line_and_no_output(run_command, write_file, tmp_path):
    process = run_command("predict", EXAMPLE, empty := write_file(b""), "--report", tmp_path / "report")
    assert (process.returncode, process.stdout, process.stderr) == (2, "", f"mutstudy: {empty}: is empty\n")
    assert not (tmp_path / "report").exists()


def test_names_stay_text_in_the_table_and_in_file_names(run_command, write_file, tmp_path):
    names = ["<script>alert(1)</script>", "=1+1", "../x", "..\\x", "index"]
    process = run_command("predict", write_file(format_cohort(*names)), "--report", tmp_path / "report")
    assert [line.split("\t")[0] for line in process.stdout.splitlines()[1:]] == [names[0], "'=1+1", *names[2:]]
    pages = list(tmp_path.rglob("*.html"))
    assert len(pages) == 6
    assert {page.parent for page in pages} == {tmp_path / "report"}
    assert not any(names[0] in page.read_text() for page in pages)


def test_train_writes_a_model_that_reports_its_source(run_command, demo, tmp_path):
    model = tmp_path / "mine.safetensors"
    process = run_command("train", "demo", model, "--cache", demo.cache)
    assert process.returncode == 0, process.stderr
    assert predict(EXAMPLE, model=model, report=tmp_path / "report").prediction[1] == "LGG"
    assert "trained on simulated tumours" in (tmp_path / "report/index.html").read_text()
    assert load_model(model).metadata["patients"] == demo.training_split.dataset.samples.patient.nunique()
    assert run_command("train", "demo", tmp_path / "calls.maf").returncode == 2


def test_check_data_names_what_is_missing(run_command, tmp_path):
    process = run_command("check-data", tmp_path)
    assert process.returncode == 1
    assert "samples.tsv.gz: is missing\n" in process.stdout
