"""The figures that several notebooks use. Each function takes numeric tables, and returns a figure for `Page`."""

from collections.abc import Mapping
from itertools import cycle

import numpy as np
import pandas as pd
from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mutstudy.results.tables import label_type

COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"]  # Okabe and Ito's palette
# A user's label with two dollar signs stays text, and an SVG file is the same in every run.
rcParams.update({"text.parse_math": False, "svg.hashsalt": "mutstudy", "svg.fonttype": "none"})


def create_axes(xlabel: str = "", ylabel: str = "", size: tuple[float, float] = (7, 4)) -> tuple[Figure, Axes]:
    """Create a figure of `size` inches with one pair of axes."""
    figure = Figure(size, layout="constrained")
    axes = figure.add_subplot(xlabel=xlabel, ylabel=ylabel)
    axes.spines[["top", "right"]].set_visible(False)
    return figure, axes


def _create_rows(labels: pd.Index, xlabel: str, row_height: float = 0.2) -> tuple[Figure, Axes]:
    width = 5 + 0.07 * max(len(line) for label in labels for line in str(label).split("\n"))
    figure, axes = create_axes(xlabel, size=(width, 1.2 + row_height * len(labels)))
    axes.set_yticks(range(len(labels)), labels, fontsize=9)
    axes.set(ylim=(len(labels) - 0.5, -0.5), axisbelow=True)
    axes.grid(axis="x", color="#EEEEEE")
    return figure, axes


def _mark_paper(axes: Axes, rows: pd.Index, paper: Mapping[str, float] | None, scale: float = 1) -> bool:
    values = scale * pd.Series(paper or {}, dtype=float).reindex(rows)
    if values.notna().any():
        axes.scatter(values, range(len(rows)), marker="D", color="black", s=24, label="Paper", zorder=3)
    return bool(values.notna().any())


def draw_type_bars(values: pd.Series, xlabel: str, *, paper: Mapping[str, float] | None = None) -> Figure:
    """Draw a bar per type code in the index of `values`, with a marker for each type in `paper`."""
    values = values.sort_values(ascending=False)
    figure, axes = _create_rows(values.index.map(label_type), xlabel)
    axes.barh(range(len(values)), values, color=COLOURS[0])
    if _mark_paper(axes, values.index, paper):
        figure.legend(loc="outside upper right", frameon=False)
    return figure


def draw_burden(counts: pd.Series, types: pd.Series, *, limit: int | None = None) -> Figure:
    """Draw the distribution of the variant `counts` of each of `types`, with a dotted line at `limit`."""
    groups = counts.clip(lower=1).groupby(types.to_numpy())
    medians = groups.median().sort_values(ascending=False)
    figure, axes = _create_rows(medians.index.map(label_type), "Coding calls per sample")
    for row, name in enumerate(medians.index):
        values = np.sort(groups.get_group(name))
        axes.scatter(values, row + np.linspace(0.4, -0.4, len(values)), s=4, color=COLOURS[0], lw=0, rasterized=True)
    axes.scatter(medians, range(len(medians)), marker="|", color="black", s=90)
    if limit:
        axes.axvline(limit, color="black", linestyle=":")
    axes.set_xscale("log")
    axes.xaxis.set_major_formatter("{x:,g}")
    axes.tick_params(which="minor", labelbottom=False)
    return figure


def draw_lines(curves: Mapping[str, pd.Series], xlabel: str, ylabel: str, *, diagonal: bool = False) -> Figure:
    """Draw each of `curves` against its index, with its own colour and line style."""
    figure, axes = create_axes(xlabel, ylabel, (6, 4.2))
    for (name, curve), colour, style in zip(curves.items(), cycle(COLOURS), cycle(["-", "--", "-.", ":"])):
        axes.plot(curve.index, curve, style, color=colour, label=name, marker="o" if len(curve) < 20 else None)
    if diagonal:
        axes.plot([0, 1], [0, 1], color="#AAAAAA", linewidth=1, zorder=0)
    if len(curves) > 1:
        axes.legend(frameon=False)
    return figure


def draw_intervals(
    series: Mapping[str, pd.DataFrame], xlabel: str, *, paper: Mapping[str, float] | None = None
) -> Figure:
    """Draw tables of estimates (`value`, `low`, `high`) in percent. Equal index values share a row."""
    rows = pd.Index(list(dict.fromkeys(row for table in series.values() for row in table.index)))
    figure, axes = _create_rows(rows, xlabel, (0.2 + 0.08 * len(series)) * (1 + 0.4 * any("\n" in row for row in rows)))
    for index, ((name, table), colour, marker) in enumerate(zip(series.items(), cycle(COLOURS), cycle("os^v"))):
        y = rows.get_indexer(table.index) + 0.7 * ((index + 0.5) / len(series) - 0.5)
        axes.hlines(y, 100 * table.low, 100 * table.high, color=colour)
        axes.scatter(100 * table.value, y, color=colour, marker=marker, s=24, label=name)
    if any((table.low <= 0).any() for table in series.values()):
        axes.axvline(0, color="#AAAAAA", linewidth=1, zorder=0)
    if _mark_paper(axes, rows, paper, 100) or len(series) > 1:
        figure.legend(loc="outside upper center", ncols=3 if max(map(len, series)) < 30 else 2, frameon=False)
    return figure


def draw_heatmap(fractions: pd.DataFrame, xlabel: str, ylabel: str, *, maximum: float = 1) -> Figure:
    """Draw `fractions` in percent on a colour scale up to `maximum`, with a number in each cell of 2% or more."""
    row_width, column_height = (0.07 * max(len(str(name)) for name in axis) for axis in fractions.axes)
    size = row_width + max(3.5, 1 + 0.24 * fractions.shape[1]), column_height + 1 + 0.22 * max(len(fractions), 8)
    figure, axes = create_axes(xlabel, ylabel, size)
    values = fractions.to_numpy(float)
    axes.imshow(values, cmap="Blues", vmin=0, vmax=maximum, aspect="auto", interpolation="none")
    for row, column in np.argwhere(values >= 0.015).tolist():
        style = {
            "color": "white" if values[row, column] > 0.55 * maximum else "black",
            "fontsize": 7,
            "in_layout": False,
        }
        axes.text(column, row, f"{100 * values[row, column]:.0f}", style, ha="center", va="center")
    axes.set_xticks(range(fractions.shape[1]), fractions.columns, rotation=90, fontsize=9)
    axes.set_yticks(range(len(fractions)), fractions.index, fontsize=9)
    return figure


def draw_confusion(counts: pd.DataFrame) -> Figure:
    """Draw the result of `metrics.count_confusions`, with each row as percentages of the true type."""
    return draw_heatmap(counts.div(counts.sum(axis=1), axis=0).rename(index=label_type), "Predicted type", "True type")
