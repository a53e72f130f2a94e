"""A result as a Matplotlib figure, for notebooks and print. It shows the result's review."""

import io
import textwrap

import numpy as np
import shapely
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Circle
from mpl_toolkits.axes_grid1.anchored_artists import AnchoredSizeBar

from eosin_tf.counting.decided import match_verdicts
from eosin_tf.counting.verdict import NOT_REVIEWED, judge_review
from eosin_tf.errors import UserError, check_choice, check_range
from eosin_tf.result.data import ResultData
from eosin_tf.result.pictures import FULL_SCALE, LAYER_STEPS, Picture
from eosin_tf.storage import Json

_MAP_TITLES = {
    "mean_probability": "Mean probability",
    "entropy": "Entropy (nats)",
    "aleatoric": "Aleatoric uncertainty (nats)",
    "epistemic": "Epistemic uncertainty (nats)",
}
_SCALE_BARS_UM = (500, 200, 100, 50, 20, 10, 5, 2, 1)
_ACCEPTED, _EPITHELIUM = "#0026ff", "#00bcd4"
_CELL_STYLES: dict[str, Json] = {
    "Eosinophil": {"color": "#00c853", "linewidth": 0.7},
    "Doubtful": {"color": "#ffc107", "linewidth": 0.7},
    "Accepted": {"color": _ACCEPTED, "linewidth": 1.1},
    "Rejected": {"color": "black", "linewidth": 1.4},
}
_AREA_STYLES: dict[str, tuple[str, Json]] = {
    "epithelium": ("Epithelium", {"color": _EPITHELIUM, "linewidth": 1.2}),
    "included": ("Drawn in", {"color": _EPITHELIUM, "linewidth": 2, "linestyle": "--"}),
    "excluded": ("Excluded", {"color": "black", "linewidth": 2, "linestyle": "--"}),
    "confirmed": ("Confirmed field", {"color": _ACCEPTED, "linewidth": 2.5}),
}
_LEAST_SHOWN = 0.1  # Fainter candidates would only clutter the figure.


class NotebookFigure(Figure):
    """Shows itself in a notebook without pyplot."""

    def _repr_png_(self) -> bytes:
        return as_png(self)


def as_png(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=110)
    return buffer.getvalue()


def draw_figure(result: ResultData, layer: str, field: int) -> Figure:
    findings, panes = result.findings, result.pictures.panes
    if not panes:
        raise UserError(f"{findings.input.name}: has no tissue to draw.")
    check_choice("layer", layer, FULL_SCALE)
    check_range("field", field, 1, len(panes), whole=True)
    pane = panes[field - 1]
    figure = NotebookFigure((10, 5.4), layout="compressed")
    tissue_axes, map_axes = figure.subplots(1, 2, sharex=True, sharey=True)

    values = np.asarray(pane.layers[layer].decode()) * (FULL_SCALE[layer] / LAYER_STEPS)
    extent = _extent(pane.layers[layer])
    shown = map_axes.imshow(values, "magma", vmin=0, vmax=FULL_SCALE[layer], extent=extent)
    figure.colorbar(shown, ax=map_axes, label=_MAP_TITLES[layer])
    tissue_axes.imshow(pane.tissue.decode(), extent=_extent(pane.tissue))
    key = _draw_cells(tissue_axes, result) + _draw_areas(tissue_axes, result)
    if key:  # Below the pictures, where it hides no cell.
        figure.legend(handles=key, loc="outside lower center", ncols=len(key), fontsize=8)
    _draw_scale_bar(tissue_axes, pane.tissue.box[2], findings.mpp)
    for axes in (tissue_axes, map_axes):
        axes.set_axis_off()
        if findings.fields:
            circle = findings.fields[field - 1]
            axes.add_artist(
                Circle((circle.x, circle.y), circle.radius, fill=False, color="#2196f3")
            )
    figure.suptitle(textwrap.fill(_title(result), 125), fontsize=9, parse_math=False)
    return figure


def _extent(picture: Picture) -> tuple[float, float, float, float]:
    left, top, width, height = picture.box
    return left, left + width, top + height, top


def _title(result: ResultData) -> str:
    findings = result.findings
    verdict = judge_review(result, result.review) if result.review else None
    if verdict is None or verdict.status == NOT_REVIEWED:
        return f"{findings.input.name}: {findings.conclusion}"
    readers = f" by {' and '.join(verdict.readers)}" if verdict.readers else ""
    reviewed = f"Review{readers}, {verdict.status}."
    if peak := verdict.peak:
        low, high = peak.interval
        reviewed += f" Reviewed peak: {peak.count} (90% interval {low} to {high})."
    return f"{findings.input.name}: {reviewed} The model alone: {findings.conclusion}"


def _draw_cells(axes: Axes, result: ResultData) -> list[Line2D]:
    """Return the key. A reader's verdict takes the place of the model's."""
    verdicts = result.review.cells if result.review else []
    rows = match_verdicts(result, verdicts) if verdicts else {}
    decided = {row: verdicts[number].verdict for number, row in rows.items()}
    outlines: dict[str, list[np.ndarray]] = {kind: [] for kind in _CELL_STYLES}
    for row, cell in enumerate(result.cells):
        if decided.get(row) in ("accepted", "rejected"):
            outlines[decided[row].capitalize()].append(cell.outline)
        elif cell.detected or cell.probability >= _LEAST_SHOWN:
            outlines["Eosinophil" if cell.detected else "Doubtful"].append(cell.outline)
    key = [
        _draw_lines(axes, own, kind, _CELL_STYLES[kind]) for kind, own in outlines.items() if own
    ]

    unmatched = [cell for number, cell in enumerate(verdicts) if number not in rows]
    if added := [cell.at for cell in unmatched if cell.verdict == "accepted"]:
        x, y = np.transpose(added)
        key += axes.plot(x, y, "+", color=_ACCEPTED, label="Added", scalex=False, scaley=False)
    return key


def _draw_areas(axes: Axes, result: ResultData) -> list[Line2D]:
    """The model's epithelium, and what a reader drew or confirmed. Return the key."""
    areas = {"epithelium": [result.regions.epithelium] if result.regions.epithelium else []}
    for area in result.review.areas if result.review else []:
        areas.setdefault(area.verdict, []).append(area.geometry)
    key = []
    for kind, (label, style) in _AREA_STYLES.items():
        if areas.get(kind):
            rings = shapely.get_rings(shapely.get_parts(areas[kind]))
            key.append(_draw_lines(axes, [ring.coords for ring in rings], label, style))
    return key


def _draw_lines(axes: Axes, lines: list[np.ndarray], label: str, style: Json) -> Line2D:
    """Return their entry in the key."""
    axes.add_collection(LineCollection(lines, **style), autolim=False)
    return Line2D([], [], label=label, **style)


def _draw_scale_bar(axes: Axes, width: float, mpp: float) -> None:
    microns = next((length for length in _SCALE_BARS_UM if length <= width * mpp / 4), 1)
    bar = AnchoredSizeBar(
        axes.transData, microns / mpp, f"{microns} µm", "lower left", 0.4, size_vertical=width / 200
    )
    axes.add_artist(bar)
