"""The plots of `study.html`."""

import base64
import io
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from eosin_tf.clinical import DIAGNOSTIC
from eosin_tf.counting.estimates import estimate
from eosin_tf.storage import Json
from eosin_tf.studies.agreement import Pairs
from eosin_tf.studies.groups import Group
from eosin_tf.studies.response import ARM, PATIENT, VISIT

_TICKS = (0, 1, 6, 15, 30, 60, 100, 200, 400, 800)
_STATUS_COLOURS = {"ok": "#4338ca", "untrusted": "#e08600", "incomplete": "#d32f2f"}
_MARGIN = 0.15


def _new(title: str, width: float = 5.2) -> tuple[Figure, Axes]:
    figure = Figure((width, 4), layout="constrained")
    axes = figure.subplots()
    axes.spines[["top", "right"]].set_visible(False)
    axes.set_title(title, fontsize=11)
    return figure, axes


def _as_url(figure: Figure) -> str:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=130)
    return "data:image/png;base64," + base64.b64encode(buffer.getvalue()).decode()


def _plain(text: str) -> str:
    """A user's words are not Matplotlib's markup, nor a label that it hides."""
    return "\u200b" + text.replace("$", r"\$")


def _count_scale(axes: Axes, which: str, highest: float) -> None:
    """Counts are drawn by their square roots, which leaves room for the low thresholds."""
    ticks = [tick for tick in _TICKS if tick <= max(highest, 2 * DIAGNOSTIC)]
    axis, line = (axes.xaxis, axes.axvline) if which == "x" else (axes.yaxis, axes.axhline)
    axis.set_ticks(np.sqrt(ticks), [str(tick) for tick in ticks])
    line(np.sqrt(DIAGNOSTIC), color="grey", linestyle=":", linewidth=1)


def plot_peaks(groups: Sequence[Group]) -> str:
    figure, axes = _new("Each group's peak, with its 90% interval")
    ranked = sorted(
        ((estimate(g.totals), g.status) for g in groups if g.totals is not None),
        key=lambda p: p[0].count,
    )
    for status, colour in _STATUS_COLOURS.items():
        rows = [
            (rank, peak.count, *peak.interval)
            for rank, (peak, own) in enumerate(ranked, 1)
            if own == status
        ]
        if rows:
            rank, count, low, high = np.array(rows).T
            axes.vlines(rank, np.sqrt(low), np.sqrt(high), color=colour, alpha=0.4)
            axes.plot(rank, np.sqrt(count), ".", color=colour, label=status)
    _count_scale(axes, "y", max((peak.interval[1] for peak, _ in ranked), default=0))
    axes.set(xlabel="groups, in order of their peaks", ylabel="eosinophils in one field", xticks=[])
    if ranked:
        axes.legend(frameon=False)
    return _as_url(figure)


def plot_courses(groups: Sequence[Group], visits: Sequence[str]) -> str:
    """`groups` has one for each patient and visit."""
    figure, axes = _new("Each patient's peak by visit")
    courses: dict[str, dict[str, list[tuple[int, float]]]] = defaultdict(lambda: defaultdict(list))
    for group in groups:
        if group.is_complete and group.totals is not None:
            point = (visits.index(group.values[VISIT]), np.sqrt(estimate(group.totals).count))
            courses[group.values.get(ARM, "")][group.values[PATIENT]].append(point)
    highest, key = 0.0, []
    for number, (arm, patients) in enumerate(courses.items()):
        lines, colour = [sorted(points) for points in patients.values()], f"C{number}"
        axes.add_collection(LineCollection(lines, colors=colour, alpha=0.45, linewidths=1))
        x, y = np.vstack(lines).T
        axes.plot(x, y, ".", color=colour)
        key.append(Line2D([], [], color=colour, marker=".", label=_plain(arm)))
        highest = max(highest, y.max() ** 2)
    _count_scale(axes, "y", highest)
    axes.set_xticks(range(len(visits)), [_plain(visit) for visit in visits])
    axes.set(ylabel="eosinophils in one field", xlim=(-_MARGIN, len(visits) - 1 + _MARGIN))
    if len(key) > 1:
        axes.legend(handles=key, frameon=False)
    return _as_url(figure)


def plot_agreement(pairs: Pairs, figures: Json) -> list[str]:
    scatter, axes = _new("The tool against the pathologist")
    for chosen, marker in ((~pairs.is_lower_bound, "o"), (pairs.is_lower_bound, ">")):
        axes.plot(
            np.sqrt(pairs.manual[chosen]),
            np.sqrt(pairs.tool[chosen]),
            marker,
            color="C0",
            alpha=0.5,
            ms=4,
        )
    axes.axline((0, 0), slope=1, color="grey", linewidth=1)
    for which, counts in (("x", pairs.manual), ("y", pairs.tool)):
        _count_scale(axes, which, counts.max())
    axes.set(xlabel="manual peak (an arrow is a lower bound)", ylabel="the tool's peak")

    differences, axes = _new("Bland-Altman: bias and limits of agreement")
    tool, manual = pairs.tool[~pairs.is_lower_bound], pairs.manual[~pairs.is_lower_bound]
    axes.plot((tool + manual) / 2, tool - manual, "o", alpha=0.5, ms=4)
    for name, style in (("bias", "-"), ("lower_limit", "--"), ("upper_limit", "--")):
        if figures[name]["value"] is not None:
            axes.axhline(figures[name]["value"], color="grey", linestyle=style, linewidth=1)
    axes.set(xlabel="mean of the two peaks", ylabel="the tool's less the manual")
    return [_as_url(scatter), _as_url(differences)]
