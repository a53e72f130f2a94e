"""A result as a Matplotlib figure, for notebooks and print."""

import io
import textwrap

import numpy as np
import shapely
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Circle
from mpl_toolkits.axes_grid1.anchored_artists import AnchoredSizeBar

from eosin_tf.errors import UserError, check_choice, check_range
from eosin_tf.result.data import ResultData
from eosin_tf.result.pictures import FULL_SCALE, LAYER_STEPS, Picture

_MAP_TITLES = {
    "mean_probability": "Mean probability",
    "entropy": "Entropy (nats)",
    "aleatoric": "Aleatoric uncertainty (nats)",
    "epistemic": "Epistemic uncertainty (nats)",
}
_SCALE_BARS_UM = (500, 200, 100, 50, 20, 10, 5, 2, 1)
_DETECTED, _DOUBTFUL, _EPITHELIUM = "#00c853", "#ffc107", "#00bcd4"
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
    _draw_cells(tissue_axes, result)
    _draw_scale_bar(tissue_axes, pane.tissue.box[2], findings.mpp)
    for axes in (tissue_axes, map_axes):
        axes.set_axis_off()
        if findings.fields:
            circle = findings.fields[field - 1]
            axes.add_artist(
                Circle((circle.x, circle.y), circle.radius, fill=False, color="#2196f3")
            )
    title = textwrap.fill(f"{findings.input.name}: {findings.conclusion}", 125)
    figure.suptitle(title, fontsize=9, parse_math=False)
    return figure


def _extent(picture: Picture) -> tuple[float, float, float, float]:
    left, top, width, height = picture.box
    return left, left + width, top + height, top


def _draw_cells(axes: Axes, result: ResultData) -> None:
    detected = [cell.outline for cell in result.cells if cell.detected]
    doubtful = [
        cell.outline
        for cell in result.cells
        if not cell.detected and cell.probability >= _LEAST_SHOWN
    ]
    key = []
    for outlines, colour, name in (
        (detected, _DETECTED, "Eosinophil"),
        (doubtful, _DOUBTFUL, "Doubtful"),
    ):
        polygons = PolyCollection(outlines, facecolors="none", edgecolors=colour, linewidths=0.7)
        axes.add_collection(polygons, autolim=False)
        key.append(Line2D([], [], color=colour, label=name))
    if result.regions.epithelium:
        rings = shapely.get_rings(shapely.get_parts(result.regions.epithelium))
        borders = LineCollection(
            [ring.coords for ring in rings], colors=_EPITHELIUM, linewidths=1.2
        )
        axes.add_collection(borders, autolim=False)
        key.append(Line2D([], [], color=_EPITHELIUM, label="Epithelium"))
    axes.legend(handles=key, loc="upper right", fontsize=8)


def _draw_scale_bar(axes: Axes, width: float, mpp: float) -> None:
    microns = next((length for length in _SCALE_BARS_UM if length <= width * mpp / 4), 1)
    bar = AnchoredSizeBar(
        axes.transData, microns / mpp, f"{microns} µm", "lower left", 0.4, size_vertical=width / 200
    )
    axes.add_artist(bar)
