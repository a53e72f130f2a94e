"""What a study's plots share: their size, colours, key and scale of counts."""

import textwrap
from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from eosin_tf.clinical import DIAGNOSTIC
from eosin_tf.storage import Json

COLUMN_INCHES, HEIGHT_INCHES = 3.5, 3.0
# Okabe and Ito's colours, which stay apart for colour-blind readers. Markers do so in grey.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
_MARKERS = "os^Dv"
_TICKS = np.array([0, 1, 6, 15, 30, 60, 100, 200, 400, 800])
_CLOSEST_TICKS = 0.06  # Of the axis.
_KEY_CHARACTERS = 50  # In one row.
GUIDE: Json = {"color": "grey", "linewidth": 0.7, "zorder": 1}


def new_plot(width: float = COLUMN_INCHES) -> tuple[Figure, Axes]:
    figure = Figure((width, HEIGHT_INCHES), layout="constrained")
    return figure, figure.subplots()


def series_style(number: int, **changes: object) -> Json:
    colour, marker = _COLOURS[number % len(_COLOURS)], _MARKERS[number % len(_MARKERS)]
    return {"color": colour, "marker": marker, "markersize": 3.5, "linestyle": "none"} | changes


def add_key(figure: Figure, styles: Mapping[str, Json]) -> None:
    """Above the plot, where it hides no point."""
    handles = [Line2D([], [], **style) for style in styles.values()]
    labels = [textwrap.fill(label, _KEY_CHARACTERS) for label in styles]
    columns = max(1, _KEY_CHARACTERS // (max(map(len, styles)) + 6))
    figure.legend(handles, labels, loc="outside upper center", ncols=columns, handletextpad=0.2)


def count_scale(axes: Axes, which: str, highest: float) -> None:
    """Counts are drawn by their square roots, which leaves room for the low thresholds."""
    end = np.sqrt(max(highest, 2 * DIAGNOSTIC))
    ticks = [tick for tick in _TICKS if tick == 0 or _CLOSEST_TICKS * end <= np.sqrt(tick) <= end]
    axis, line = (axes.xaxis, axes.axvline) if which == "x" else (axes.yaxis, axes.axhline)
    axis.set_ticks(np.sqrt(ticks), [str(tick) for tick in ticks])
    axes.set(**{f"{which}lim": (-0.04 * end, 1.04 * end)})
    line(np.sqrt(DIAGNOSTIC), linestyle=":", **GUIDE)
