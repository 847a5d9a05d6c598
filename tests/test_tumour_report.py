"""The report's content, and its pages in Chromium at desktop and phone width and in print."""

import json
import re
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from playwright.sync_api import sync_playwright

from mutstudy import InputError, evaluate, predict, read_calls
from mutstudy.dataset.dataset import Dataset
from mutstudy.dataset.simulation import simulate_maf, write_table
from mutstudy.files import NOTEBOOKS
from mutstudy.models.serialization import load_model
from mutstudy.prediction.drivers import list_focal_events
from mutstudy.prediction.explanation import explain_prediction
from mutstudy.prediction.inputs import read_inputs
from mutstudy.prediction.metadata import describe_training
from mutstudy.run import run_notebook
from tests.helpers import GRCH38, HEADER, ROWS, format_maf
from tests.test_predict import EXAMPLE, format_segments

HOSTILE_NAME = "<script>document.title='x'</script>" + "W" * 80
CHROMIUM_FLAGS = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
CHROMIUM_FLAGS += ["--disable-component-update", "--disable-sync"]


def read_text(directory, number):
    """Return the visible text of a tumour's page."""
    page = next(directory.glob(f"{number:04}-*.html")).read_text("utf-8").split("</style>")[1]
    return " ".join(re.sub("<[^>]+>", " ", page).split())


@pytest.fixture(scope="module")
def report(tmp_path_factory, write_file):
    """A hypermutated tumour with every input, glioma, a tumour with one call, and one with no answer."""
    directory = tmp_path_factory.mktemp("pages")
    maf = simulate_maf(["SKCM"] * 8, seed=1)[0].assign(Tumor_Sample_Barcode=HOSTILE_NAME)
    maf = pd.concat([maf, simulate_maf(["LGG"] * 3, seed=2)[0]])
    rows = [["one call", *ROWS[1][1:]], ["silent", *ROWS[0][1:5], "Silent"], ["silent", *ROWS[2][1:5], "Silent"]]
    files = [write_table(maf, directory / "cohort.maf"), write_file(format_maf(rows))]
    sheet = f"sample\ttype\tsex\tage\texclude\n{HOSTILE_NAME}\tTHCA\tM\t61\tRenal\n"
    sheet += "silent\t<b>x</b>\t\t\t\nSIMULATED-000001\tLGG\t\t\t\n"
    options = {
        "segments": write_file(format_segments(HOSTILE_NAME), "a.seg"),
        "samples": write_file(sheet, "sheet.tsv"),
    }
    table = predict(files, report=directory / "report", build="GRCh37", **options)
    evaluate(files, report=directory / "evaluation", build="GRCh37", **options)
    return directory, table


@pytest.fixture(scope="module")
def browser():
    if not (executable := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable, args=CHROMIUM_FLAGS)


@pytest.fixture
def page(browser):
    page, problems = browser.new_page(), []
    page.on("pageerror", lambda error: problems.append(error.message))
    page.on("request", lambda request: request.url.startswith("file:") or problems.append(request.url))
    yield page
    page.close()
    assert problems == []


@pytest.mark.parametrize("width", [1280, 360])
def test_no_page_scrolls_sideways_or_runs_a_users_text(report, page, width):
    page.set_viewport_size({"width": width, "height": 800})
    for path in report[0].glob("*/*.html"):
        page.goto(path.as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") <= width, path
        assert page.title().endswith("· mutstudy")
    page.goto((report[0] / "evaluation/index.html").as_uri())
    assert "<b>x</b> (1)" in page.inner_text(".warning")
    page.click("#suspects a")
    assert page.inner_text("h1") == HOSTILE_NAME


@pytest.mark.parametrize("paper", ["A4", "Letter"])
def test_tumour_pages_print_on_two_sheets(report, page, paper):
    for path in report[0].glob("report/0*.html"):
        page.goto(path.as_uri())
        assert 1 <= len(re.findall(rb"/Type\s*/Page\b", page.pdf(format=paper))) <= 2, path


def test_index_sorts_and_filters(report, page):
    directory, table = report
    page.goto((directory / "report/index.html").as_uri())
    names = page.locator("tbody tr:visible a")
    page.get_by_role("button", name="Calls").click()
    assert names.all_inner_texts() == table.sort_values("mutations", kind="stable")["sample"].tolist()
    page.get_by_role("button", name="Calls").click()
    assert names.first.inner_text() == HOSTILE_NAME
    page.fill("#text", "simulated-0")
    assert (names.count(), page.inner_text("#count")) == (3, "3")
    page.fill("#text", "")
    page.select_option("#level", "no answer")
    assert names.all_inner_texts() == ["silent"]


def test_headline_follows_the_confidence(report):
    directory, table = report
    assert {"low", ""} < set(table.confidence)
    for number, row in enumerate(table.itertuples(), 1):
        text = read_text(directory / "report", number)
        assert ("indeterminate" in text.lower()) == (row.confidence == "low")
        assert ("No answer" in text) == (row.confidence == "")


def test_page_names_the_inputs_the_processes_and_the_focal_events(report):
    text = read_text(report[0] / "report", 1)
    for expected in (
        "Files: cohort.maf, a.seg, sheet.tsv",
        "male · age 61",
        "mutations/Mb, hypermutated",
        "Focal gains: EGFR (7p, +3.0)",
        "CDKN2A, CDKN2B (9p, -2.0)",
        "Mean of ",
        "KIRC",
        "failed the caller&#39;s filter",
    ):
        assert expected in text
    assert "Not given: copy number, sex, age, sequence context, VAFs" in read_text(report[0] / "report", 5)


def test_drivers_have_protein_changes_and_the_inputs_coordinates(write_file, tmp_path):
    rows = [[*row[:2], pos, *row[3:], "GRCh38", "0.25", ""] for row, pos in zip(ROWS, GRCH38, strict=True)]
    rows[1][-1] = "p.R136H"  # on another transcript; the file's annotation takes precedence
    rows.append(["s1", "5", "1295113", "G", "A", "5'Flank", "GRCh38", "0.4", ""])
    path = write_file(format_maf(rows, [*HEADER, "NCBI_Build", "t_vaf", "HGVSp_Short"]))
    predict(path, panel="IMPACT468", report=tmp_path)
    text = read_text(tmp_path, 1)
    for expected in (
        "Position (GRCh38)",
        "KRAS G12D 25% 12:25245350 C&gt;T",
        "TP53 R136H",
        "TERT promoter C228T 40% 5:1295113",
    ):
        assert expected in text
    count, megabases = re.search(r"\((\d+) non-silent calls in ([\d.]+) Mb", text).groups()
    assert (count, 1 < float(megabases) < 1.5) == ("5", True)


def test_reused_directory_loses_earlier_patients_and_a_users_directory_is_refused(write_file, tmp_path):
    predict(EXAMPLE, report=tmp_path)
    predict(calls := write_file(format_maf()), report=tmp_path)
    assert sorted(path.name for path in tmp_path.glob("*.html")) == ["0001-s1.html", "index.html"]
    with pytest.raises(InputError, match=r"holds calls\.maf"):
        predict(calls, report=calls.parent)


def test_effects_are_log_odds_changes_that_do_not_saturate(write_file):
    model, calls = load_model(), write_file(format_maf([["s1", *row[1:]] for row in (ROWS[1], ROWS[4])]))
    tumour = read_inputs(
        calls, segments=write_file(format_segments("s1"), "a.seg"), sex="female", build="GRCh37"
    ).dataset
    effects = explain_prediction(model, tumour, model.encoder.encode(tumour))

    def compute_log_odds(dataset):
        log_probabilities = model.get_log_probabilities(model.encoder.transform(model.encoder.encode(dataset)))
        return pd.Series(log_probabilities[0], model.classes).pipe(lambda row: row.LGG - row.GBM)

    log_odds = (effects.LGG - effects.GBM).droplevel("call_count")
    assert_allclose(log_odds["Sex"], compute_log_odds(tumour) - compute_log_odds(tumour.hide_inputs("sex")), atol=1e-3)
    neutral = tumour.segments.assign(log2_ratio=tumour.segments.log2_ratio.mask(tumour.segments.chrom == 10, 0))
    expected = compute_log_odds(tumour) - compute_log_odds(replace(tumour, segments=neutral))
    assert_allclose(log_odds["Copy number, chromosome 10"], expected, atol=1e-3)
    assert log_odds["IDH1"] > 0.3 > 0 > expected
    assert ("C>T substitutions", 2) in effects.index  # drivers count too


def test_single_x_chromosome_is_no_focal_loss():
    rows = [(23, 1, 60_000_000, -1), (23, 60_000_001, 70_000_000, -1.1), (23, 70_000_001, 155_000_000, -1)]
    segments = pd.DataFrame(rows, columns=["chrom", "start", "end", "log2_ratio"])
    assert list_focal_events(segments) == []
    assert "AR" in list_focal_events(segments.assign(log2_ratio=[-1, 2, -1]))[0]["genes"]


def test_metadata_holds_nothing_rarer_than_five_patients(write_file):
    rows = [[f"s{index}", *ROWS[0][1:], "p.G12D" if index else ""] for index in range(6)]
    rows += [[f"s{index}", *ROWS[1][1:], "p.R175H"] for index in range(4)]
    samples = pd.DataFrame({"sample": [f"s{index}" for index in range(6)], "type": ["PAAD"] * 5 + ["rare"]})
    dataset = Dataset.from_calls(
        read_calls(write_file(format_maf(rows, [*HEADER, "HGVSp_Short"])), build="GRCh37"), samples
    )
    metadata = json.loads(json.dumps(describe_training(dataset, np.array(["PAAD", "OTHER"]))))
    assert metadata["hotspots"] == [[12, 25398284, "C", "T", "G12D", 6]]
    assert metadata["types"]["PAAD"]["substitutions"] == [0, 0, 1, 0, 0, 0]
    assert metadata["types"]["OTHER"] == {"patients": 1, "rates": {}}


def test_notebook_takes_a_file_and_runs_its_examples(tmp_path):
    parameters = {"file": str(shutil.copy(EXAMPLE, tmp_path / "mine.maf")), "report": str(tmp_path / "report")}
    notebook = run_notebook(NOTEBOOKS / "predict.ipynb", tmp_path / "out.ipynb", parameters)
    assert "SIMULATED-PAAD" in json.dumps(notebook.cells[-1].outputs)
    assert "Types added: Laboratory type (20)" in json.dumps(notebook.cells[-3].outputs)
    assert (tmp_path / "report/index.html").exists()
