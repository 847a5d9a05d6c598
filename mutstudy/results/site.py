"""Render executed notebooks as a static site that works offline."""

from collections.abc import Sequence
from pathlib import Path

import nbformat
from jinja2 import Environment, PackageLoader
from nbconvert.filters import markdown2html

from mutstudy.files import write_atomically
lazy from mutstudy.study import Study


def _read_heading(source: Path) -> tuple[str, str]:
    """Return the title and the question in the first cell of the notebook `source`."""
    title, question = nbformat.read(source, 4).cells[0].source.split("\n\n")[:2]
    return title.removeprefix("# "), question.strip("*")


def write_pages(study: Study, sources: Sequence[Path], name: str, notebook: nbformat.NotebookNode) -> None:
    """Write the page of the executed `notebook` called `name`, and the index of `sources`, into `study.output`."""
    environment = Environment(loader=PackageLoader("mutstudy.results"), autoescape=True)
    environment.filters["markdown"] = markdown2html
    content = {
        "study": study,
        "pages": {source.stem: _read_heading(source) for source in sorted(sources)},
        "completed": {name, *(path.stem for path in study.output.glob("*.html"))},
        "predictions": sorted(path.name for path in study.output.glob("predictions/[!.]*.*.csv.gz")),
    }
    for stem, cells in ((name, notebook.cells), ("index", None)):
        with write_atomically(study.output / f"{stem}.html") as temporary_path:
            temporary_path.write_text(
                environment.get_template("page.html").render(content, name=stem, cells=cells), "utf-8"
            )
