"""The `mutstudy` command. Imports are lazy, so that no subcommand loads another's libraries."""

import sys
from pathlib import Path
from typing import Annotated

import typer
lazy import pandas as pd

import mutstudy
from mutstudy.errors import InputError, NotebookError
from mutstudy.files import escape_formula, write_atomically
lazy from mutstudy.dataset.sources import check_data_directory
lazy from mutstudy.models.serialization import serialize_model
lazy from mutstudy.prediction.inputs import check_model_path
lazy from mutstudy.prediction.metadata import describe_training
lazy from mutstudy.prediction.terminal import format_adaptation, format_evaluation, format_ranking
lazy from mutstudy.results.headline import format_headlines, format_type_accuracies
lazy from mutstudy.run import run_study

app = typer.Typer(
    help="Predict a tumour's type from its somatic mutations. For research use only.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
StudyName = Annotated[str, typer.Argument(help="demo, mc3, composite, a study file, or a cBioPortal directory.")]
Budget = Annotated[str | None, typer.Option(help="quick, standard or paper. By default the study's own.")]
Cache = Annotated[Path | None, typer.Option(help="Directory of downloads and saved fits. By default runs/cache.")]
Files = Annotated[list[Path], typer.Argument(help="MAF, VCF or ICGC files, directories of them, or - for stdin.")]
Labels = Annotated[Path, typer.Option(help="Sample sheet with sample and type, and any of predict's columns.")]
Panel = Annotated[str | None, typer.Option(help="A panel's name, a gene list, a BED file or exome. Else inferred.")]
Segments = Annotated[list[Path] | None, typer.Option(help="A SEG file of copy number. Repeatable.")]
Sex = Annotated[str | None, typer.Option(help="female or male, for every tumour.")]
Build = Annotated[str | None, typer.Option(help="GRCh37 or GRCh38, for a file that does not settle it.")]
Genome = Annotated[Path | None, typer.Option(help="FASTA or 2bit genome: adds context, checks alleles.")]
Tumour = Annotated[str | None, typer.Option("--tumour", "--tumor", help="The tumour's VCF column, or a glob.")]
Model = Annotated[Path | None, typer.Option(help="A model from train or adapt. By default the shipped one.")]
Report = Annotated[Path | None, typer.Option(help="Write HTML pages into this new, empty or earlier report directory.")]


def write_table(table: pd.DataFrame) -> None:
    """Write `table` to standard output as TSV, with text that a spreadsheet will not run."""
    text = {name: column.map(escape_formula) for name, column in table.select_dtypes(exclude="number").items()}
    table.assign(**text).to_csv(sys.stdout.buffer, sep="\t", index=False, float_format="%.5g")


@app.command()
def predict(
    context: typer.Context,
    files: Files,
    samples: Annotated[Path | None, typer.Option(help="Sample sheet: sample, and sex, age, panel or exclude.")] = None,
    panel: Panel = None,
    segments: Segments = None,
    sex: Sex = None,
    build: Build = None,
    genome: Genome = None,
    tumour: Tumour = None,
    model: Model = None,
    report: Report = None,
) -> None:
    """Predict tumour types. Writes a tab-separated table, or a ranking on a terminal."""
    table = mutstudy.predict(**context.params)
    print(format_ranking(table)) if sys.stdout.isatty() else write_table(table)
    if report:
        print(f"Open {report / 'index.html'}", file=sys.stderr)


@app.command()
def evaluate(
    context: typer.Context,
    files: Files,
    samples: Labels,
    panel: Panel = None,
    segments: Segments = None,
    sex: Sex = None,
    build: Build = None,
    genome: Genome = None,
    tumour: Tumour = None,
    model: Model = None,
    report: Report = None,
) -> None:
    """Score a labelled cohort. Writes a table with the likeliest mislabel first, and a summary on stderr."""
    table = mutstudy.evaluate(**context.params)
    summary = table.attrs.pop("summary")
    write_table(table)
    sys.stdout.flush()
    print(format_evaluation(summary), file=sys.stderr)
    if report:
        print(f"Open {report / 'index.html'}", file=sys.stderr)


@app.command()
def adapt(
    context: typer.Context,
    files: Files,
    samples: Labels,
    output: Annotated[Path, typer.Option(help="The .safetensors file to write.")],
    panel: Panel = None,
    segments: Segments = None,
    sex: Sex = None,
    build: Build = None,
    genome: Genome = None,
    tumour: Tumour = None,
    model: Model = None,
) -> None:
    """Adapt a model to labelled tumours, and print the cross-validated accuracy before and after."""
    print(format_adaptation(mutstudy.adapt(**context.params)), f"Wrote {output}", sep="\n")


@app.command()
def train(
    study: StudyName,
    model: Annotated[Path, typer.Argument(help="The .safetensors file to write.")],
    budget: Budget = None,
    cache: Cache = None,
) -> None:
    """Train the ensemble on a study's training samples, for `predict --model`."""
    check_model_path(model)
    opened = mutstudy.Study(study, budget, cache=cache)
    trained, dataset = opened.train_ensemble(), opened.training_split.dataset
    trained.metadata |= describe_training(
        dataset, trained.classes, study=opened.file.name, simulated=opened.file.simulated
    )
    with write_atomically(model) as temporary_path:
        temporary_path.write_bytes(serialize_model(trained))
    print(f"Wrote {model}")


@app.command()
def run(
    study: StudyName = "demo",
    budget: Budget = None,
    output: Annotated[Path | None, typer.Option(help="Directory of the reports. By default runs/STUDY-BUDGET.")] = None,
    cache: Cache = None,
    cores: Annotated[int | None, typer.Option(min=1, help="Fits to run at once. By default one per core.")] = None,
    scheduler: Annotated[str | None, typer.Option(help="Address of a Dask scheduler to run fits on.")] = None,
    only: Annotated[list[str] | None, typer.Option(help="Run only this notebook, such as 03. Repeatable.")] = None,
) -> None:
    """Run a study's notebooks, reusing saved fits, and render its reports."""
    index = run_study(
        study, budget, output=output, cache=cache, cores=cores or -1, scheduler=scheduler, only=only or ()
    )
    print(f"Open {index}")


@app.command()
def score(
    directory: Annotated[Path, typer.Argument(help="A run's directory of reports.")] = Path("reports"),
    by_type: Annotated[bool, typer.Option("--by-type", help="Give the ensemble's scores by type and assay.")] = False,
) -> None:
    """Recompute the headline figures from a run's predictions, as a Markdown table."""
    print((format_type_accuracies if by_type else format_headlines)(directory))


@app.command()
def check_data(
    directory: Annotated[Path, typer.Argument(envvar="MUTSTUDY_DATA", help="The composite study's data directory.")],
) -> None:
    """Compare a data directory with the published files and row counts. The exit status is 1 if they differ."""
    problems = check_data_directory(directory)
    print(*problems or [f"{directory}: all files, columns and row counts match the published ones"], sep="\n")
    raise typer.Exit(1 if problems else 0)


def main() -> None:
    """Run the command. Bad input ends it with one line and status 2; a failed notebook or write, with status 1."""
    try:
        app()
    except (InputError, NotebookError, OSError) as error:
        print(f"mutstudy: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
