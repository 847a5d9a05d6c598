"""The notebooks, the site that they make, and the published run."""

import re
import shutil

import nbformat
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from playwright.sync_api import sync_playwright
from scipy.sparse import csr_array

from mutstudy import InputError, Page, Study, predict, run
from mutstudy.dataset.simulation import simulate_maf, write_table
from mutstudy.errors import NotebookError
from mutstudy.evaluation.predictions import read_predictions
from mutstudy.files import NOTEBOOKS
from mutstudy.genome.gene_map import get_gene_map, pack_loci, parse_chromosome
from mutstudy.genome.panel import get_shipped_panels
from mutstudy.prediction.terminal import format_ranking
from mutstudy.results.headline import estimate_headlines, format_headlines, format_type_accuracies

ROOT = NOTEBOOKS.parent
SOURCES = run.list_notebooks()


@pytest.fixture(scope="module")
def demo_run(run_command, demo, tmp_path_factory):
    directory = tmp_path_factory.mktemp("run") / "{x} reports"
    process = run_command("run", "demo", "--output", directory, "--cache", demo.cache)
    assert (process.returncode, process.stdout) == (0, f"Open {directory / 'index.html'}\n"), process.stderr
    assert "Warning" not in process.stderr
    return directory


@pytest.fixture
def replace_notebooks(tmp_path, monkeypatch):
    """Replace the study's notebooks by two that run `code`."""

    def replace_notebooks(code):
        for name in ("01_first", "02_second"):
            notebook = nbformat.read(SOURCES[0], 4)
            notebook.cells[2:] = [nbformat.v4.new_code_cell(code)]
            nbformat.write(notebook, tmp_path / f"{name}.ipynb")
        monkeypatch.setattr(run, "NOTEBOOKS", tmp_path)

    return replace_notebooks


def read_visible_text(path):
    return re.sub(r'(?s)<details class="code">.*?</details>|<style>.*?</style>|<[^>]+>', " ", path.read_text())


def check_site(directory, *, simulated):
    paths = list(directory.glob("*.html"))
    assert len(paths) == len(SOURCES) + 1
    for path in paths:
        page = path.read_text()
        assert ("These reports are on simulated data" in page) == simulated
        assert path.stem == "index" or ("How this page was made" in page and 'class="answer"' in page)
        assert not re.search(r"\b(nan|inf)\b", read_visible_text(path), re.IGNORECASE), path
        for link in re.findall(r'(?:src|href)="(?!data:|#|https:)([^"]*)"', page):
            assert (directory / link).is_file(), link


@pytest.mark.parametrize("path", sorted(NOTEBOOKS.glob("*.ipynb")), ids=lambda path: path.stem)
def test_a_notebook_has_a_question_one_parameters_cell_and_no_outputs(path):
    cells = nbformat.read(path, 4).cells
    assert cells[0].source.split("\n\n")[1].endswith("?**")
    assert sum("parameters" in cell.metadata.get("tags", []) for cell in cells) == 1
    assert not any(cell.get("outputs") for cell in cells)


def test_the_demo_site_is_complete(demo_run):
    check_site(demo_run, simulated=True)
    headlines = estimate_headlines(demo_run).reset_index()
    assert headlines.Model[0] == "Multi-study ensemble"
    assert headlines.query("Model == 'Ensemble'")["Top-1 (%)"].max() > 40


def test_published_files_hold_no_absolute_path(demo_run, demo):
    for path in [*demo_run.glob("*.html"), *demo_run.glob("notebooks/*"), *demo_run.glob("tables/*")]:
        text = path.read_text()
        assert not [prefix for prefix in (demo_run.parent, demo.cache, NOTEBOOKS) if str(prefix) in text], path


def test_saved_tables_hold_numbers(demo_run):
    table = pd.read_csv(demo_run / "tables/08_ablation.csv", index_col=0)
    assert (table.dtypes == "float64").all()
    assert (table["Change (points) low"] < 0).any()


def test_headlines_match_the_predictions(demo_run):
    table = read_predictions(demo_run / "predictions/cv20.ensemble.csv.gz")
    expected = 100 * (table.iloc[:, 3:].fillna(0).idxmax(axis=1) == table.label).mean()
    actual = estimate_headlines(demo_run).query("Inputs == 'mutations, spectrum if known'")["Top-1 (%)"].iloc[0]
    assert actual == pytest.approx(expected)


@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not installed")
def test_no_page_overflows_a_phone(demo_run):
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.set_viewport_size({"width": 375, "height": 700})
        for path in demo_run.glob("*.html"):
            page.goto(path.as_uri())
            assert page.evaluate("document.documentElement.scrollWidth") <= 375, path


def test_papermill_hyperparameters_take_effect_in_another_directory(demo_run, demo, tmp_path):
    name = "predictions/cv20.transformer.csv.gz"
    original = (demo_run / name).read_bytes()
    parameters = {"output": str(demo_run), "cache": str(demo.cache), "cores": 1, "width": 8, "epochs": 1}
    notebook = run.run_notebook(NOTEBOOKS / "03_transformer_cv.ipynb", tmp_path / "out.ipynb", parameters)
    assert "width=8, layers=1, heads=2, dropout=0.1, epochs=1," in nbformat.writes(notebook)
    (directory,) = set(demo_run.parent.iterdir()) - {demo_run}
    assert (directory / name).read_bytes() != original == (demo_run / name).read_bytes()


def test_a_users_panel_cohort_gets_a_report_about_itself(tmp_path):
    rows, labels = simulate_maf(["KIRC", "COAD", "LGG", "PAAD"] * 30 + ["COAD"] * 35, seed=1)
    offsets = get_gene_map().get_exome_offset(pack_loci(rows.Chromosome.map(parse_chromosome), rows.Start_Position))
    write_table(rows[get_shipped_panels()["IMPACT468"].contains(offsets)], tmp_path / "calls.maf")
    names = {"COAD": "=Colon, <b>left</b>", "LGG": "$low$ grade"}
    labels[["sample", "type"]].replace({"type": names}).to_csv(tmp_path / "samples.csv", index=False)
    entry = "{files: calls.maf, samples: samples.csv, panel: IMPACT468}"
    (tmp_path / "lab.yaml").write_text(f"version: 2\nbudget: quick\nmin_patients: 10\nstudies:\n  lab: {entry}\n")
    options = {"output": tmp_path / "out", "cache": tmp_path / "cache", "cores": 1}
    directory = run.run_study(str(tmp_path / "lab.yaml"), only=["09"], **options).parent  # the summary runs the rest

    check_site(directory, simulated=False)
    for path in [*directory.glob("0*.html"), directory / "README.md"]:
        assert not re.search(
            r"(?i)reproduced|exceeded|exome(?! specialist)|the paper(?! budget)|SKCM", read_visible_text(path)
        ), path
        assert "<b>left</b>" not in path.read_text()
    expected = {"KIRC", "PAAD", *names.values()}
    assert set(read_predictions(directory / "predictions/holdout32.spinn.csv.gz").label) == expected
    assert "'=Colon" in (directory / "tables/03_per_type.csv").read_text()


def test_a_failing_notebook_stops_the_run_with_its_name_and_cause(demo, tmp_path, replace_notebooks):
    replace_notebooks("raise ValueError('expected failure')")
    with pytest.raises(NotebookError, match="01_first failed with ValueError: expected failure"):
        run.run_study("demo", output=tmp_path / "out", cache=demo.cache)
    assert not list(tmp_path.glob("out/**/02*"))


@pytest.mark.parametrize("name", ["index.html", "README.md", "notes.txt"])
def test_a_users_file_is_never_overwritten(demo, tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match=name):
        run.run_study("demo", output=tmp_path, cache=demo.cache)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {name: "mine"}


@pytest.mark.parametrize("is_released", [False, True])
def test_only_a_full_run_replaces_results_of_other_settings(demo, tmp_path, replace_notebooks, is_released):
    replace_notebooks("pass")
    options = {"output": (directory := tmp_path / "out"), "cache": demo.cache}
    study = Study("demo", "standard", **options)
    Page(study, "03_transformer_cv").show_table("old", pd.DataFrame({"a": [1]}), "")
    for name in ("cv20.transformer", "cv20.mine"):
        study.publish(name, pd.DataFrame(columns=["sample", "label", "split"]))
    if is_released:  # release 0.1.0 wrote no marker and no stamp
        (directory / "index.html").write_text("<title>Reports · mutstudy</title>")
        for path in directory.glob(".mutstudy*"):
            path.unlink()

    with pytest.raises(InputError, match="other data or settings"):
        run.run_study("demo", "quick", only=["01"], **options)
    assert (directory / "tables/03_old.csv").exists()
    run.run_study("demo", "quick", **options)
    assert [path.name for path in directory.glob("[pt]*/*")] == ["cv20.mine.csv.gz"]
    run.run_study("demo", "quick", only=["01"], **options)
    assert (directory / "02_second.html").exists()


@pytest.fixture(scope="module")
def definitions():
    """The names that notebook 04 imports, and its functions that describe the gene matrix."""
    cells, names = nbformat.read(NOTEBOOKS / "04_spinn_and_baselines.ipynb", 4).cells, {}
    exec(next(cell.source for cell in cells if cell.source.startswith("import")).split("\nsettings =")[0], names)
    exec(next(cell.source for cell in cells if "definitions" in cell.metadata.get("tags", [])), names)
    return names


def test_intraclass_correlation_matches_the_example_of_shrout_and_fleiss(definitions):
    ratings = [[9, 2, 5, 8], [6, 1, 3, 2], [8, 4, 6, 8], [7, 1, 2, 6], [10, 5, 6, 9], [6, 2, 4, 7]]
    actual = definitions["compute_intraclass_correlation"](csr_array(ratings).T)
    assert actual == pytest.approx({"ICC(3,1)": 0.71, "ICC(3,k)": 0.91}, abs=0.005)


def test_inertia_matches_the_singular_value_decomposition(definitions):
    counts = np.random.default_rng(0).integers(1, 9, (6, 10)).astype(float)
    expected = np.outer(counts.sum(1), counts.sum(0)) / counts.sum()
    inertias = np.linalg.svd((counts - expected) / np.sqrt(expected), compute_uv=False)[:5] ** 2
    assert_allclose(definitions["compute_cumulative_inertia"](csr_array(counts)), inertias.cumsum() / inertias.sum())


def test_a_plane_has_intrinsic_dimension_2(definitions):
    rng = np.random.default_rng(0)
    plane = csr_array(rng.random((2000, 2)) @ rng.random((2, 10)))
    assert definitions["estimate_intrinsic_dimension"](plane) == pytest.approx(2, abs=0.15)


def test_the_published_site_is_complete_and_small():
    check_site(ROOT / "reports", simulated=False)
    assert sum(path.stat().st_size for path in (ROOT / "reports").rglob("*")) < 40e6


def test_the_readme_and_the_model_card_show_what_the_commands_print():
    readme = (ROOT / "README.md").read_text()
    assert format_headlines(ROOT / "reports") in readme
    assert format_ranking(predict(NOTEBOOKS / "examples/simulated.maf").head(1)) in readme
    assert format_type_accuracies(ROOT / "reports") in (ROOT / "docs/model-card.md").read_text()


def test_links_in_the_docs_resolve():
    for path in [ROOT / "README.md", ROOT / "reports/README.md", *ROOT.glob("docs/*.md")]:
        for link in re.findall(r"\]\((?!https?:)([^)#]+)", path.read_text()):
            assert (path.parent / link).exists(), (path, link)
