"""Run a study's notebooks through papermill, and render them as a site."""

import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import nbformat
import papermill
from nbclient.exceptions import DeadKernelError

from mutstudy.errors import InputError, NotebookError
from mutstudy.files import NOTEBOOKS, check_directory, write_atomically
from mutstudy.results.output import claim_output, has_other_results
from mutstudy.results.site import write_pages
from mutstudy.study import Study

SUMMARY = "09_summary"  # it reads the other notebooks' results, so it runs last


def _remove_paths(notebook: nbformat.NotebookNode) -> None:
    """Remove the parts of an executed `notebook` that hold local paths: parameters, metadata and standard error."""
    del notebook.metadata["papermill"]
    notebook.cells = [cell for cell in notebook.cells if "injected-parameters" not in cell.metadata.tags]
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs = [output for output in cell.outputs if output.get("name") != "stderr"]


def run_notebook(source: Path, executed: Path, parameters: dict[str, Any]) -> nbformat.NotebookNode:
    """Execute the notebook `source` with `parameters`, save it as `executed`, and return it."""
    executed.parent.mkdir(parents=True, exist_ok=True)
    try:
        notebook = papermill.execute_notebook(
            *(str(path).replace("{", "{{").replace("}", "}}") for path in (source, executed)),  # format strings
            parameters,
            progress_bar=False,
            request_save_on_cell_execute=False,
            stderr_file=sys.stderr,
            extra_arguments=["--IPKernelApp.log_level=CRITICAL"],
        )
    except papermill.PapermillExecutionError as error:
        cause = " ".join(f"{error.ename}: {error.evalue}".split())
        raise NotebookError(f"{source.stem} failed with {cause} (the traceback is in {executed})") from None
    except DeadKernelError:
        raise NotebookError(f"{source.stem} failed because its kernel died, perhaps for lack of memory") from None
    _remove_paths(notebook)
    with write_atomically(executed) as temporary_path:
        nbformat.write(notebook, temporary_path)
    return notebook


def list_notebooks() -> list[Path]:
    """List the study's notebooks in the order of execution."""
    return sorted(NOTEBOOKS.glob("[0-9]*.ipynb"), key=lambda source: (source.stem == SUMMARY, source.name))


def run_notebooks(study: Study, sources: Sequence[Path]) -> None:
    """Execute each of `sources` for `study`, and write its page."""
    parameters: dict[str, Any] = {"study": str(study.source), "budget": study.budget_name, "output": str(study.output)}
    parameters |= {"cache": str(study.cache), "cores": study.runner.cores, "scheduler": study.runner.scheduler}
    for source in sources:
        start_time = time.perf_counter()
        (study.output / f"{source.stem}.html").unlink(missing_ok=True)  # a page exists only for a finished notebook
        notebook = run_notebook(source, study.output / "notebooks" / source.name, parameters)
        write_pages(study, list_notebooks(), source.stem, notebook)
        print(f"{source.stem}: done in {time.perf_counter() - start_time:.0f} s", file=sys.stderr)


def run_study(study: str, budget: str | None = None, *, only: Sequence[str] = (), **options: Any) -> Path:
    """Run the notebooks of `study`, or those with a prefix in `only`, and return the path of the site's index.

    `options` are those of `Study`. A full run replaces results of other data or settings; a partial one refuses to.
    """
    sources = list_notebooks()
    if unknown := [prefix for prefix in only if not any(source.name.startswith(prefix) for source in sources)]:
        raise InputError(f"--only {unknown[0]}: the notebooks are {', '.join(source.stem for source in sources)}")
    opened = Study(study, budget, **options)
    check_directory(opened.output, "run")
    if opened.cache.is_relative_to(opened.output):
        raise InputError(f"{opened.cache}: the cache directory must not be inside the output directory")
    if only and has_other_results(opened):
        raise InputError(f"{opened.output}: holds results of other data or settings; omit --only, or change --output")
    print(f"{opened.file.name}: {len(opened.cohort):,} {'simulated ' * opened.file.simulated}samples", file=sys.stderr)
    claim_output(opened)
    run_notebooks(opened, [source for source in sources if source.name.startswith(tuple(only) or "")])
    return opened.output / "index.html"
