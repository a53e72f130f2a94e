"""The flow of patients and slides, as boxes in the manner of CONSORT."""

import textwrap
from dataclasses import dataclass

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from eosin_tf.storage import Json
from eosin_tf.studies.flow import LISTED, LOSSES, REVIEWED, SETTLED, TRUSTED, slide_flow
from eosin_tf.studies.study import Study
from eosin_tf.studies.trial import Trial

_WIDTH, _GAP, _LINE, _PADDING = 1.9, 0.25, 0.15, 0.07  # In inches.
_CHARACTERS = 26  # In a line of a box.
_INK: Json = {"color": "black", "linewidth": 0.7}


@dataclass(frozen=True)
class _Box:
    """`below` is the box that leads to it. A `column` may lie between two."""

    lines: list[str]
    column: float
    below: "_Box | None" = None

    @property
    def x(self) -> float:
        return (self.column + 0.5) * (_WIDTH + _GAP)

    @property
    def top(self) -> float:
        return self.below.bottom + _GAP if self.below else _PADDING

    @property
    def bottom(self) -> float:
        return self.top + len(self.lines) * _LINE + 2 * _PADDING


def draw_flow(study: Study) -> Figure:
    boxes = _patient_boxes(study, study.trial) if study.trial else []
    columns = len(study.trial.arms) if study.trial else 0
    boxes += _slide_boxes(study, columns)
    width, height = (columns + 1) * (_WIDTH + _GAP), max(box.bottom for box in boxes) + _PADDING
    figure = Figure((width, height))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, width), ylim=(height, 0))
    axes.set_axis_off()
    for box in boxes:
        _draw_box(axes, box)
    return figure


def _patient_boxes(study: Study, trial: Trial) -> list[_Box]:
    listed = _Box([f"Patients listed: {len(trial.patients):,}"], (len(trial.arms) - 1) / 2)
    boxes = [listed]
    for column, arm in enumerate(trial.arms):
        last = listed
        if len(trial.arms) > 1:
            patients = sum(patient.arm == arm for patient in trial.patients)
            last = _Box(_wrapped(f"{trial.arm_title(arm)}: {patients:,}"), column, last)
            boxes.append(last)
        for visit in (visit for visit in study.follow_up_arms if visit.arm == arm):
            lines = [
                *_wrapped(visit.visit),
                f"Analysed: {visit.patients:,}",
                f"Observed: {visit.observed:,}",
                f"Missing: {visit.missing:,}",
                f"Untrusted: {visit.untrusted:,}",
            ]
            last = _Box(lines, column, last)
            boxes.append(last)
    return boxes


def _slide_boxes(study: Study, column: int) -> list[_Box]:
    flow = slide_flow(study.slides.listed)

    def lines(*steps: str) -> list[str]:
        return [f"{step.capitalize()}: {flow[step]:,}" for step in steps]

    listed = _Box([f"Slides listed: {flow[LISTED]:,}"], column)
    lost = _Box(["Set aside", *lines(*LOSSES)], column, listed)
    return [listed, lost, _Box(lines(TRUSTED, REVIEWED, SETTLED), column, lost)]


def _wrapped(text: str) -> list[str]:
    return textwrap.wrap(text, _CHARACTERS)


def _draw_box(axes: Axes, box: _Box) -> None:
    x, top = box.x, box.top
    axes.add_artist(Rectangle((x - _WIDTH / 2, top), _WIDTH, box.bottom - top, fill=False, **_INK))
    for number, line in enumerate(box.lines):
        y = top + _PADDING + (number + 0.5) * _LINE
        axes.text(x, y, line, ha="center", va="center", weight="normal" if number else "bold")
    if source := box.below:
        turn, tip = top - _GAP * 0.6, top - 0.03
        path = [source.x, source.x, x, x], [source.bottom, turn, turn, tip]
        axes.plot(*path, marker="v", markersize=3, markevery=[3], **_INK)
