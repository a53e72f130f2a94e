"""Plots of two counts of the same slides."""

import math
from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullLocator

from eosin_tf.studies.agreement import ADDED_CELLS, Agreement, Pair, ratio
from eosin_tf.studies.output.axes import GUIDE, add_key, count_scale, new_plot, series_style

_MARKERS = {"count": "o", "manual is at least this": ">", "manual is at most this": "<"}
_POINTS = {"alpha": 0.55, "markeredgewidth": 0}


def _placed(pair: Pair) -> tuple[str, float]:
    """The kind of its reference, and where that is drawn."""
    exact, at_least, at_most = _MARKERS
    if pair.is_exact:
        return exact, pair.reference.low
    if math.isinf(pair.reference.high):
        return at_least, pair.reference.low
    return at_most, pair.reference.high


def _finish_scatter(axes: Axes, highest: float, x_label: str, y_label: str) -> None:
    axes.axline((0, 0), slope=1, **GUIDE)
    for which in "xy":
        count_scale(axes, which, highest)
    axes.set(xlabel=x_label, ylabel=y_label)


def plot_model(model: Agreement) -> Figure:
    figure, axes = new_plot()
    points = [(*_placed(pair), pair.count) for pair in model.pairs]
    styles = {}
    for kind, marker in _MARKERS.items():
        if own := [counts for own_kind, *counts in points if own_kind == kind]:
            styles[kind] = series_style(int(marker != "o"), marker=marker, **_POINTS)
            axes.plot(*np.sqrt(own).T, **styles[kind])
    highest = max(max(counts) for _, *counts in points)
    _finish_scatter(axes, highest, "Manual peak", "The model's peak, before review")
    styles.pop("count", None)
    if styles:
        add_key(figure, styles)
    return figure


def plot_readers(readers: Mapping[tuple[str, str], Agreement]) -> Figure:
    figure, axes = new_plot()
    styles, highest = {}, 0.0
    for number, ((first, second), agreement) in enumerate(readers.items()):
        counts = np.array([(pair.reference.low, pair.count) for pair in agreement.pairs])
        style = styles[f"{first} against {second}"] = series_style(number, **_POINTS)
        axes.plot(*np.sqrt(counts).T, **style)
        highest = max(highest, counts.max())
    _finish_scatter(axes, highest, "The second reader's peak", "The first reader's peak")
    add_key(figure, styles)
    return figure


def plot_bland_altman(model: Agreement) -> Figure:
    """The bias and the limits of agreement, each within its 95% interval."""
    figure, axes = new_plot()
    exact = [(pair.count, pair.reference.low) for pair in model.pairs if pair.is_exact]
    counts, manual = np.transpose(exact)
    means = (counts + manual) / 2
    axes.plot(np.sqrt(means), ratio(counts, manual), **series_style(0, **_POINTS))
    limits = model.figures.limits
    for line, dashes in ((limits.bias, "-"), (limits.lower, "--"), (limits.upper, "--")):
        if math.isfinite(line.value):
            axes.axhline(line.value, linestyle=dashes, color="black", linewidth=0.7)
    axes.set_yscale("log", base=2)
    lowest, highest = axes.get_ylim()
    for line in (limits.bias, limits.lower, limits.upper):
        if line.has_bounds:
            axes.axhspan(line.low, line.high, color="grey", alpha=0.15, linewidth=0)
    axes.set_ylim(min(lowest / 1.2, 0.45), max(highest * 1.2, 2.2))
    axes.yaxis.set_major_locator(LogLocator(2))
    axes.yaxis.set_minor_locator(NullLocator())
    axes.yaxis.set_major_formatter("{x:.3g}")
    count_scale(axes, "x", means.max())
    axes.set_xlabel("Mean of the two peaks")
    axes.set_ylabel(f"(Model + {ADDED_CELLS}) / (manual + {ADDED_CELLS})")
    return figure
