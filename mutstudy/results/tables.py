"""Numeric report tables, and their formatting for display.

In a report table, an estimate named X has the three numeric columns `X`, `X low` and `X high`.
"""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from mutstudy.dataset.dataset import Dataset
from mutstudy.dataset.taxonomy import get_taxonomy
from mutstudy.results.metrics import ESTIMATE


def label_type(code: str) -> str:
    """Return a type's readable name with its code."""
    name = get_taxonomy().get_name(code)
    return code if name == code else f"{name} ({code})"


def label_study(name: str) -> str:
    """Return a readable label of a study: `prad_fraser2017` becomes `Fraser 2017 (PRAD)`."""
    match = re.fullmatch(r"(?:([a-z]+)_)?([a-z]+)(\d{4})", name)
    return f"{match[2].capitalize()} {match[3]}" + (f" ({match[1].upper()})" if match[1] else "") if match else name


def format_estimate(estimate: pd.Series, *, signed: bool = False) -> str:
    """Format an estimate of a fraction for a sentence: `69.8% (68.8 to 70.8)`, or `+1.2 points (-0.3 to +2.7)`."""
    value, low, high = (f"{100 * estimate[name]:{'+' * signed}z.1f}" for name in ESTIMATE)
    return f"{value}{' points' if signed else '%'} ({low} to {high})"


def name_estimates(estimates: pd.DataFrame | Mapping[Any, pd.Series], title: str) -> pd.DataFrame:
    """Convert rows with `value`, `low` and `high` to the report columns of `title`, in percent.

    A column `Accuracy` is converted to percent too, and other columns are kept.
    """
    table = (
        estimates
        if isinstance(estimates, pd.DataFrame)
        else pd.DataFrame(list(estimates.values()), pd.Index(estimates))
    )
    names = {"Accuracy": "Accuracy (%)", "value": title, "low": f"{title} low", "high": f"{title} high"}
    return table.assign(**{name: 100 * table[name] for name in names if name in table}).rename(columns=names)


def format_table(table: pd.DataFrame, digits: int = 1) -> pd.DataFrame:
    """Format `table` as text, with each estimate in one column. A missing value is an empty cell."""

    def format_cell(cell: Any) -> str:
        if isinstance(cell, float | np.floating):
            return "" if np.isnan(cell) else f"{cell:z,.{digits}f}"
        return f"{cell:,}" if isinstance(cell, int | np.integer) and not isinstance(cell, bool) else str(cell)

    text = table.astype(object).where(table.notna(), "").map(format_cell)
    for name in [name for name in table if f"{name} low" in table]:
        low, high = text.pop(f"{name} low"), text.pop(f"{name} high")
        text[name] = text[name].where(low == high, text[name] + " (" + low + " to " + high + ")")
    return text


def count_mutations(dataset: Dataset, groups: np.ndarray) -> pd.DataFrame:
    """Count the samples and calls of each of `groups`, as the SPINN paper's Tables 1 and 3 do."""
    names = {"missense": "Missense", "nonsense": "Nonsense", "stop lost": "Nonstop", "splice": "Splice site"}
    masks = {title: dataset.variants.consequence == name for name, title in names.items()}
    counts = {title: np.bincount(dataset.sample_index[mask], minlength=len(dataset)) for title, mask in masks.items()}
    table = pd.DataFrame({"Samples": 1, **counts, "All": dataset.variant_counts}).groupby(groups).sum()
    return pd.concat([table, table.sum().to_frame("Total").T]).rename_axis("Type")


def judge_estimate(claim: str, paper: float, estimate: pd.Series) -> dict[str, Any]:
    """Judge a score, of which more is better, by the position of the fraction `paper` in the interval of `estimate`."""
    verdict = "Exceeded" if estimate.low > paper else "Reproduced" if estimate.high >= paper else "Not reproduced"
    numbers = name_estimates({claim: estimate[ESTIMATE]}, "This study").iloc[0]
    return {"Claim": claim, "Paper": 100 * paper, **numbers, "Verdict": verdict}


def judge_statement(claim: str, finding: str, holds: bool | None) -> dict[str, Any]:
    """Judge a claim that is true or false. `holds` is None if the data cannot decide."""
    verdict = "Inconclusive" if holds is None else "Reproduced" if holds else "Not reproduced"
    return {"Claim": claim, "Verdict": verdict, "Finding": finding}


def judge_gain(claim: str, difference: pd.Series) -> dict[str, Any]:
    """Judge the claim that the estimate `difference` is positive."""
    holds = True if difference.low > 0 else False if difference.high <= 0 else None
    return judge_statement(claim, format_estimate(difference, signed=True), holds)


def judge_quantity(claim: str, paper: float, value: float) -> dict[str, Any]:
    """Judge a description of the data, which holds if `value` is within 25% of `paper`."""
    ratio = value / paper
    return judge_statement(claim, f"{ratio:.2f} times the paper's", abs(ratio - 1) <= 0.25) | {
        "Paper": paper,
        "This study": value,
    }


def build_claims_table(claims: Iterable[Mapping[str, Any]]) -> pd.DataFrame:
    """Collect the results of the `judge_` functions."""
    columns = ["Claim", "Verdict", "Paper", "This study", "This study low", "This study high", "Finding"]
    return pd.DataFrame(list(claims), columns=columns).set_index("Claim")


def count_verdicts(claims: pd.DataFrame) -> str:
    """Count the verdicts of a claims table, for a sentence."""
    return ", ".join(f"{count} {str(verdict).lower()}" for verdict, count in claims.Verdict.value_counts().items())
