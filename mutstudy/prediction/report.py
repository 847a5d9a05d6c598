"""Write a self-contained HTML page per tumour, and an index."""

import re
from dataclasses import replace
from datetime import date
from functools import cache
from itertools import batched, combinations
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from tqdm import tqdm

from mutstudy.dataset.dataset import Dataset
from mutstudy.dataset.spectrum import SUBSTITUTIONS, collapse_to_96, count_substitutions
from mutstudy.dataset.taxonomy import get_taxonomy
from mutstudy.features.encoding import EncodedSamples
from mutstudy.genome.gene_map import CHROMOSOMES, get_gene_map, pack_loci, unpack_loci
from mutstudy.models.trained_model import TrainedModel
from mutstudy.prediction import processes
from mutstudy.prediction.drivers import compute_profiles, get_profile_loci, list_drivers, list_focal_events
from mutstudy.prediction.explanation import explain_prediction

if TYPE_CHECKING:
    from mutstudy.prediction.predict import Result

MAX_DRIVERS, MAX_EFFECTS, MAX_DROPPED = 8, 10, 200  # rows per page
MIN_CONTEXT_CALLS = 30  # for a 96-channel plot
KEY_GENE_COUNT = 12


def get_page_name(number: int, sample: str) -> str:
    """Return the file name of a tumour's page. `number` separates names that differ only in replaced characters."""
    return f"{number:04}-{re.sub(r'[^A-Za-z0-9_-]+', '_', sample)[:60]}.html"


@cache
def _load_templates() -> Environment:
    templates = Environment(loader=PackageLoader("mutstudy.prediction"), autoescape=True, undefined=StrictUndefined)
    templates.filters |= {
        "type_name": cache(get_taxonomy().get_name),
        "percent": lambda share: ">99%" if share > 0.995 else "<1%" if share < 0.005 else f"{share:.0%}",
        "thousands": "{:,}".format,
    }
    templates.globals |= {"chromosomes": ["", *CHROMOSOMES], "substitutions": SUBSTITUTIONS, "processes": processes}
    return templates


def write_page(path: Path, template: str, model: TrainedModel, content: dict[str, Any]) -> None:
    """Render the `template` with `content` and a footer that describes `model`, and write it to `path`."""
    footer = {"metadata": model.metadata, "classes": model.classes.tolist(), "today": date.today()}
    path.write_text(_load_templates().get_template(template).render(content | footer), "utf-8")


def _describe_copy_number(segments: pd.DataFrame, typical: list[float]) -> dict[str, Any]:
    """Return the focal events of median-centred `segments`, and plot coordinates in megabases along the autosomes."""
    offsets = np.cumulative_sum(get_gene_map().lengths37[:23], include_initial=True) / 1e6
    chrom, positions = unpack_loci(get_profile_loci())
    own = segments[segments.chrom.between(1, 22)]
    return {
        "events": list_focal_events(segments),
        "boundaries": offsets[1:].tolist(),
        "bars": np.c_[offsets[own.chrom] + own.start / 1e6, (own.end - own.start) / 1e6, own.log2_ratio].tolist(),
        "typical": [(x - 5, 10, y) for x, y in zip(offsets[chrom] + positions / 1e6, typical, strict=False)],
    }


def _describe_tumour(result: Result, index: int, tumour: Dataset, encoded: EncodedSamples) -> dict[str, Any]:
    """Return the content of the page of the sample `index`, which is `tumour`."""
    model, prediction, row = result.model, result.prediction, result.table.iloc[index]
    typical, panel = model.metadata.get("types", {}).get(row.prediction, {}), prediction.panels[index]
    if len(tumour.segments):
        ratios = tumour.segments.log2_ratio - compute_profiles(tumour)[1][0]
        tumour = replace(tumour, segments=tumour.segments.assign(log2_ratio=ratios))
    drivers, variants, gene_map = list_drivers(tumour.variants, model.metadata), tumour.variants, get_gene_map()
    missing_genes: list[str] = []
    if panel:
        tumour = tumour.filter_variants(
            panel.contains(gene_map.get_exome_offset(pack_loci(variants.chrom, variants.pos)))
        )
        key_genes = pd.Index(gene_map.names).get_indexer(pd.Index(model.metadata.get("frequent_genes", [])))
        missing_genes = gene_map.current_symbols[key_genes[panel.gene_coverage[key_genes] == 0]].tolist()
    has_context = tumour.spectra.sum() >= MIN_CONTEXT_CALLS
    counts = (collapse_to_96(tumour.spectra) if has_context else count_substitutions(tumour.variants, 1))[0]
    content = {
        "row": row.to_dict(),
        "sample": tumour.samples.iloc[0].to_dict(),
        "warnings": result.warnings[index],
        "is_implausible": (is_implausible := any(text.startswith("implausible") for text in result.warnings[index])),
        "has_context": tumour.spectra.nnz > 0,
        "has_vaf": variants.vaf.notna().any(),
        "input_kind": prediction.input_kind[index],
        "panel": panel,
        "missing_genes": missing_genes[:KEY_GENE_COUNT],
        "ruled_out": model.classes[~result.allowed[index]].tolist(),
        "drivers": drivers.head(MAX_DRIVERS).to_dict("records"),
        "cancer_gene_call_count": len(drivers),
        "megabases": result.megabases[index],
        "non_silent_count": int(processes.count_non_silent(tumour)[0]),
        "findings": processes.measure_processes(tumour, result.megabases[[index]]).iloc[0].to_dict(),
        "typical": typical,
        "snv_count": int(counts.sum()),
        "spectra": [counts / max(1, counts.sum()), typical.get("spectrum" if has_context else "substitutions", [])],
        "copy_number": len(tumour.segments) and _describe_copy_number(tumour.segments, typical.get("copy_number", [])),
    }
    if not row.prediction:
        return content
    ranking = pd.Series(prediction.probabilities[index], model.classes)[result.allowed[index]]
    ranking = ranking.sort_values(ascending=False, kind="stable")
    effects = explain_prediction(model, tumour, encoded)
    pairs = list(combinations(ranking.index[:3], 2))
    log_odds = pd.DataFrame({pair: effects[pair[0]] - effects[pair[1]] for pair in pairs}, effects.index)
    log_odds = log_odds.iloc[np.argsort(-log_odds.abs().iloc[:, :2].max(axis=1), kind="stable")[:MAX_EFFECTS]]
    records = model.calibration.records.get(prediction.input_kind[index], {})
    return content | {
        "ranking": list(ranking.items()),
        "candidates": ranking.index[ranking.index.isin(model.classes[prediction.candidates[index]])].tolist(),
        "groups": list(ranking.groupby(get_taxonomy().get_group).sum().nlargest(5).items()),
        "record": not is_implausible and records.get(row.prediction, {}).get(row.confidence),
        "pairs": pairs,
        "effects": list(zip(log_odds.index, log_odds.to_numpy().tolist(), strict=True)),
        "gene_labels": dict(zip(drivers.label.str.split().str[0][::-1], drivers.label[::-1], strict=True)),
    }


def write_tumour_pages(directory: Path, result: Result, indices: np.ndarray) -> dict[int, str]:
    """Write the pages of the samples `indices` into `directory`, and return their file names by index."""
    dataset, calls = result.inputs.dataset, result.inputs.calls
    encoded, call_rows, names = result.model.encoder.encode(dataset), calls.groupby("sample").indices, {}
    with tqdm(total=len(indices), desc="Reports", unit="tumour", leave=False, disable=None, delay=1) as progress:
        for chunk in batched(indices.tolist(), 200, strict=False):  # indexing `encoded` takes time linear in its size
            encoded_chunk = encoded[list(chunk)]
            for position, index in enumerate(chunk):
                content = _describe_tumour(result, index, dataset[index], encoded_chunk[position])
                own = calls.take(call_rows.get(content["row"]["sample"], []))
                dropped = own[own.dropped != "kept"]
                counts = dropped.dropped.value_counts().to_dict()
                counts["outside the declared panel"] = result.prediction.off_panel_counts[index]
                content |= {
                    "files": [Path(file).name for file in [*own.file.unique(), *result.inputs.other_files]],
                    "dropped_counts": {reason: count for reason, count in counts.items() if count},
                    "dropped": dropped.sort_values("gene", key=pd.isna, kind="stable")[:MAX_DROPPED].to_dict("records"),
                }
                names[index] = get_page_name(index + 1, content["row"]["sample"])
                write_page(directory / names[index], "tumour.html", result.model, content)
                progress.update()
    return names


def write_report(directory: Path, result: Result) -> None:
    """Write a page for each sample of `result`, and `index.html`, into `directory`."""
    pages = write_tumour_pages(directory, result, np.arange(len(result.table)))
    rows = result.table.loc[:, :"assay"].assign(page=pages, warnings=result.warnings).to_dict("records")
    write_page(directory / "index.html", "index.html", result.model, {"rows": rows})
