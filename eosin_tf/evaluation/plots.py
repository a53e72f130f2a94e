"""Plots of the curves in `metrics.json`."""

import io

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from eosin_tf.evaluation.metrics_file import Curves


def plot_all(curves: Curves) -> dict[str, bytes]:
    """PNG files by name."""
    plots = {}
    for name, draw in (
        ("reliability", _reliability),
        ("risk_coverage", _risk),
        ("counts", _counts),
    ):
        figure, file = Figure((4.6, 4), layout="constrained"), io.BytesIO()
        axes = figure.subplots()
        draw(axes, curves)
        axes.spines[["top", "right"]].set_visible(False)
        if axes.get_legend_handles_labels()[0]:
            axes.legend(fontsize=8, frameon=False)
        figure.savefig(file, dpi=90, metadata={"Software": None})
        plots[name] = file.getvalue()
    return plots


def _reliability(axes: Axes, curves: Curves) -> None:
    axes.plot([0, 1], [0, 1], ":", color="grey")
    for name, bins in curves.reliability.items():
        axes.plot(
            [point.predicted for point in bins],
            [point.observed for point in bins],
            "o-",
            label=name,
            markersize=4,
        )
    axes.set(title="Reliability", xlabel="predicted probability", ylabel="share that is eosinophil")


def _risk(axes: Axes, curves: Curves) -> None:
    for name, risks in curves.risk.items():
        axes.plot(curves.coverage, risks, label=name)
    axes.set(
        title="Risk and coverage", xlabel="share kept, most certain first", ylabel="error rate"
    )


def _counts(axes: Axes, curves: Curves) -> None:
    truth, count, low, high = map(np.array, vars(curves.counts).values())
    axes.axline((0, 0), slope=1, linestyle=":", color="grey")
    axes.errorbar(truth, count, [count - low, high - count], fmt="o", markersize=4, alpha=0.6)
    axes.set(title="Counts per image", xlabel="labelled", ylabel="count, with 90% interval")
