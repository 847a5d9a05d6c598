"""A notebook's output: numbered tables and figures, and an answer with its provenance."""

import gzip
import io
import time
from base64 import b64encode
from html import escape
from importlib.metadata import version
from platform import python_version

import pandas as pd
from IPython.display import HTML, display
from matplotlib.figure import Figure

from mutstudy.files import escape_formula, write_atomically
from mutstudy.results.output import claim_output, compute_stamp, has_other_results
from mutstudy.results.tables import format_table
lazy from mutstudy.study import Study

LIBRARIES = ("mutstudy", "numpy", "pandas", "scikit-learn", "imbalanced-learn", "torch")
SIMULATED = "Simulated data. Nothing on this page is a finding about real tumours."


def _render_table(table: pd.DataFrame, digits: int = 1) -> str:
    """Render `table` with its index as the first columns. Each cell has its heading, for the layout on phones."""
    index_names = [name or " " * (level + 1) for level, name in enumerate(table.index.names)]
    text = format_table(table.rename_axis(index_names).reset_index(), digits)
    unbroken = [*table.select_dtypes("number"), "Verdict"]
    tags = [f'<td data-label="{escape(str(name))}"{" class=nowrap" * (name in unbroken)}>' for name in text]
    rows = (
        "".join(f"{tag}{escape(cell)}</td>" for tag, cell in zip(tags, row, strict=True)) for row in text.to_numpy()
    )
    is_wide = sum(text.map(len).max().fillna(0).clip(8, 25)) > 48  # the characters that fit on a phone
    head, body = "".join(f"<th>{escape(str(name))}</th>" for name in text), "".join(f"<tr>{row}</tr>" for row in rows)
    return f'<div class="scroll{" wide" * is_wide}"><table><thead><tr>{head}</tr></thead>{body}</table></div>'


def _render_paragraphs(paragraphs: tuple[str, ...]) -> str:
    return "".join(f"<p>{escape(paragraph)}</p>" for paragraph in paragraphs if paragraph)


class Page:
    """Shows a notebook's results, and saves its tables and figures in the study's output directory.

    If that directory holds results of other data or settings, `study.output` becomes a new directory beside it.

    Parameters
    ----------
    study
        The open study.
    name
        The notebook's name. Its first two digits prefix the saved files.

    Examples
    --------
    >>> Page(study, "03_transformer_cv").show_table("scores", metrics.score_types(table), "Scores per type.")
    """

    def __init__(self, study: Study, name: str) -> None:
        self.study, self.prefix, self.start_time = study, name[:2], time.perf_counter()
        self.numbers: dict[str, dict[str, int]] = {"Table": {}, "Figure": {}}
        if has_other_results(study):
            study.output = study.output.with_name(f"{study.output.name}-{compute_stamp(study)[:8]}")
            self.show_text(f"The output directory holds results of other settings. These go to {study.output.name}.")
        claim_output(study)
        for directory in ("tables", "figures"):
            for path in study.output.glob(f"{directory}/{self.prefix}_*"):
                path.unlink()
        if study.file.simulated:
            display(HTML(f'<p class="simulated" style="background:#fff3cd;color:#000;padding:.6em">{SIMULATED}</p>'))

    def _format_caption(self, kind: str, name: str, caption: str) -> str:
        index = self.numbers[kind].setdefault(name, len(self.numbers[kind]) + 1)  # a rerun cell keeps its number
        number = f"{self.prefix.lstrip('0')}.{index}"
        return f"<b>{kind} {number}.</b> {'Simulated. ' * self.study.file.simulated}{escape(caption)}"

    def _save_file(self, directory: str, name: str, content: bytes) -> str:
        """Write a file, and return a data URL of it, which works both in JupyterLab and in the site."""
        with write_atomically(self.study.output / directory / f"{self.prefix}_{name}") as temporary_path:
            temporary_path.write_bytes(content)
        return f"data:{'text/csv' if directory == 'tables' else 'image/png'};base64,{b64encode(content).decode()}"

    def show_text(self, *paragraphs: str) -> None:
        """Show `paragraphs` of plain text, skipping empty ones."""
        display(HTML(_render_paragraphs(paragraphs)))

    def show_table(
        self, name: str, table: pd.DataFrame, caption: str, *, digits: int = 1, folded: bool = False
    ) -> None:
        """Show `table` with `digits` decimals, collapsed if `folded`, and save its numbers as a CSV file."""
        escaped = table.map(escape_formula).rename(index=escape_formula, columns=escape_formula)
        url = self._save_file("tables", f"{name}.csv", escaped.to_csv(float_format="%.8g").encode())
        link = f'<a href="{url}" download="{self.prefix}_{name}.csv">CSV</a>'
        caption = f"{self._format_caption('Table', name, caption)} {link}"
        outer, inner = ("details", "summary") if folded else ("figure", "figcaption")
        display(HTML(f'<{outer} class="table"><{inner}>{caption}</{inner}>{_render_table(table, digits)}</{outer}>'))

    def show_figure(self, name: str, figure: Figure, caption: str) -> None:
        """Show `figure`, and save it as PNG and SVG."""
        if self.study.file.simulated:
            figure.supxlabel("Simulated data", fontsize=8, color="#666666")
        figure.savefig(png := io.BytesIO(), format="png", dpi=130)
        figure.set_layout_engine("none")  # the layout is already computed
        figure.savefig(svg := io.BytesIO(), format="svg", dpi=200, metadata={"Date": None})
        self._save_file("figures", f"{name}.svg", svg.getvalue())
        url, width = self._save_file("figures", f"{name}.png", png.getvalue()), round(96 * figure.get_figwidth())
        image = f'<img src="{url}" alt="{escape(caption)}" width="{width}" style="--width:{width}px">'
        caption = f'{self._format_caption("Figure", name, caption)} <a href="figures/{self.prefix}_{name}.svg">SVG</a>'
        display(HTML(f'<figure><div class="scroll">{image}</div><figcaption>{caption}</figcaption></figure>'))

    def publish_keys(self, name: str, table: pd.DataFrame) -> None:
        """Write `table`, which describes the samples or studies of predictions, to `predictions/NAME.csv.gz`."""
        content = table.map(escape_formula).to_csv(index=False).encode()
        with write_atomically(self.study.output / "predictions" / f"{name}.csv.gz") as temporary_path:
            temporary_path.write_bytes(gzip.compress(content, mtime=0))

    def show_answer(self, *paragraphs: str, budget: str = "") -> None:
        """Show the answer, which the site moves to the top, and the provenance with the `budget` fields in use."""
        display(HTML(_render_paragraphs(paragraphs)), metadata={"is_answer": True})
        study, seconds = self.study, self.study.runner.seconds_by_key.values()
        facts = (
            f"Study {study.file.name}, budget {study.budget_name}, seed {study.seed}. Cross-validation has the types "
            f"of {study.file.min_patients} patients or more. Training SNVs have a VAF of {study.file.min_vaf} and "
            f"{study.file.min_alt_reads} alternate reads or more.",
            *(f"Hyperparameters of {name}: {values}" for name, values in study.hyperparameters.items() if values),
            ", ".join([f"Python {python_version()}", *(f"{name} {version(name)}" for name in LIBRARIES)]),
            f"This page took {time.perf_counter() - self.start_time:.0f} s."
            + bool(seconds) * f" Its {len(seconds)} fits, cached or new, took {sum(seconds) / 60:.1f} CPU-minutes.",
        )
        departures = pd.DataFrame(study.budget.list_departures(*budget.split()), ["This run", "The paper budget"]).T
        html = (
            f'<section class="provenance"><h3>How this page was made</h3>{_render_paragraphs(facts)}'
            + (f"<p>Departures from the full-size budget:</p>{_render_table(departures)}" if len(departures) else "")
            + f"<details><summary>SHA-256 of the {len(study.checksums)} input files</summary>"
            + f"{_render_table(study.checksums.to_frame('SHA-256'))}</details></section>"
        )
        display(HTML(html))
