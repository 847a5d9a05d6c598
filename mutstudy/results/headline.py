"""The headline figures, recomputed from a run's published predictions alone."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import pandas as pd

from mutstudy.dataset.summaries import get_type_summaries
from mutstudy.errors import InputError
from mutstudy.evaluation.predictions import read_predictions
from mutstudy.results import metrics
from mutstudy.results.tables import format_table, name_estimates

MIN_EXTERNAL_SAMPLES = 15  # a smaller study stays out of the mean over the external studies of TCGA-trained models
MIN_MULTISTUDY_SAMPLES = 10  # the same for the multi-study model
# The model and inputs of each published table, by the part of its name after the protocol.
MODELS = {
    "ensemble": ("Ensemble", "mutations"),
    "ensemble_no_spectrum": ("Ensemble", "mutations"),
    "ensemble_copy_number": ("Ensemble", "mutations, segments, sex"),
    "transformer": ("Transformer", "mutations, read depth"),
    "spinn": ("SPINN", "mutated genes"),
}
ROW_KEYS = ["Test data", "Model", "Inputs", "Averaging"]


def select_large_studies(table: pd.DataFrame, min_samples: int) -> pd.DataFrame:
    """Keep the studies of `table` with `min_samples` rows or more, or all studies if none has as many."""
    is_large = table.groupby("split").label.transform("size") >= min_samples
    return table[is_large] if is_large.any() else table


def split_external(table: pd.DataFrame, assays: Mapping[str, str]) -> dict[str, tuple[pd.DataFrame, bool]]:
    """Split external predictions by the `assays` of their studies. Each part comes with its `macro` flag."""
    is_panel = table.split.map(assays) == "panel"
    title = "External samples" if (table.split.map(assays) == "").any() else "External exomes"
    parts = {title: (select_large_studies(table[~is_panel], MIN_EXTERNAL_SAMPLES), True)}
    return {
        name: part for name, part in (parts | {"External panels": (table[is_panel], False)}).items() if len(part[0])
    }


def _read_tables(directory: Path, protocol: str) -> dict[str, pd.DataFrame]:
    if not any(directory.glob("predictions/*.*.csv.gz")):
        raise InputError(f"{directory}: has no predictions; give the output directory of a finished run")
    paths = {name: directory / "predictions" / f"{protocol}.{name}.csv.gz" for name in MODELS}
    return {name: read_predictions(path) for name, path in paths.items() if path.exists()}


def _read_samples(directory: Path, name: str) -> pd.DataFrame:
    table = pd.read_csv(directory / "predictions" / f"{name}.csv.gz", dtype=str, keep_default_na=False)
    return table.map(lambda text: text.removeprefix("'"))


def _split_multistudy(directory: Path) -> Iterator[tuple[str, str, pd.DataFrame, bool]]:
    """Yield each subset of the multi-study test samples: its title, the table's name, its rows and `macro`."""
    for name, table in _read_tables(directory, "multistudy").items():
        samples = _read_samples(directory, "multistudy_samples")
        table = table.assign(patient=samples.get("patient", samples.study + "/" + samples["sample"]))
        is_panel, is_msk = samples.assay == "panel", samples.panel.str.startswith("IMPACT")
        if name == "ensemble":
            is_tcga_type = table.label.isin(get_type_summaries())
            exomes = table[samples.assay.isin(["exome", "genome"]) & is_tcga_type]
            yield (
                "Held-out exomes and genomes, TCGA types",
                name,
                select_large_studies(exomes, MIN_MULTISTUDY_SAMPLES),
                True,
            )
            yield "Held-out MSK-IMPACT panels", name, table[is_msk], False
            yield "Held-out panels of other designs", name, table[is_panel & ~is_msk], True
            yield "All held-out samples", name, table, False
        yield "Held-out samples with segments", name, table[samples.has_segments == "True"], False


def _list_subsets(directory: Path) -> Iterator[tuple[str, str, str, pd.DataFrame, bool, bool]]:
    """Yield the test data, model, inputs, rows, `by_study` and `macro` of each headline figure."""
    for title, name, table, macro in _split_multistudy(directory):
        yield title, "Multi-study ensemble", MODELS[name][1], table, True, macro
    for name, table in _read_tables(directory, "external").items():
        assays = _read_samples(directory, "outside_studies").set_index("study").assay.to_dict()
        for title, (rows, macro) in split_external(table, assays).items():
            yield title, *MODELS[name], rows, True, macro
    for protocol, title in (("cv20", "Cross-validation"), ("holdout32", "90/10 splits")):
        for name, table in _read_tables(directory, protocol).items():
            model, inputs = MODELS[name]
            inputs += ", spectrum if known" * (name in ("ensemble", "ensemble_copy_number"))
            yield f"{title}, {table.label.nunique()} types", model, inputs, table, False, False


def estimate_headlines(directory: Path) -> pd.DataFrame:
    """Estimate the top-1 and top-3 accuracy of the predictions in the run `directory`, external data first.

    Returns
    -------
    A report table indexed by `ROW_KEYS`, in percent. Intervals on external data resample studies too.
    """
    rows = []
    for title, model, inputs, table, by_study, macro in _list_subsets(directory):
        if len(table):
            averaging = f"mean of {table.split.nunique()} studies" if macro and table.split.nunique() > 1 else "pooled"
            top1, top3 = (metrics.estimate_accuracy(table, top=top, by_study=by_study, macro=macro) for top in (1, 3))
            keys = dict(zip(ROW_KEYS, (title, model, inputs, averaging), strict=True))
            rows.append(keys | {"Samples": len(table), **top1, "Top-3 (%)": 100 * top3.value})
    table = pd.DataFrame(rows)
    table = table[~table.duplicated(table.columns.drop("Test data"))].set_index(ROW_KEYS)  # subsets can coincide
    order = pd.factorize(table.index.get_level_values("Test data"))[0].argsort(kind="stable")
    return name_estimates(table.take(order), "Top-1 (%)")


def format_headlines(directory: Path) -> str:
    """Format `estimate_headlines` as a Markdown table."""
    return format_table(estimate_headlines(directory).reset_index()).to_markdown(index=False, disable_numparse=True)


def format_type_accuracies(directory: Path) -> str:
    """Format the ensemble's recall and precision from mutations alone, per type and assay, as a Markdown table."""
    if (table := _read_tables(directory, "multistudy").get("ensemble")) is not None:
        is_panel = _read_samples(directory, "multistudy_samples").assay == "panel"
        parts = {"Exomes and genomes": table[~is_panel], "Panels": table[is_panel]}
    else:
        parts = {"Cross-validation": _read_tables(directory, "cv20").get("ensemble", pd.DataFrame())}
    columns = {}
    for title, rows in parts.items():
        if len(rows):
            is_correct = metrics.get_ranks(rows) == 1
            for name, classes in (
                ("recall", metrics.get_true_classes(rows)),
                ("precision", metrics.get_predictions(rows)),
            ):
                counts = is_correct.groupby(classes).agg(["mean", "size"]).drop(metrics.NO_ANSWER, errors="ignore")
                columns[f"{title}: {name}"] = counts["mean"].map("{:.0%} of ".format) + counts["size"].map(
                    "{:,}".format
                )
    return pd.DataFrame(columns).sort_index().fillna("").rename_axis("Type").to_markdown(disable_numparse=True)
