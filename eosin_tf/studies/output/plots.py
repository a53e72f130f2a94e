"""Plots of a study's peaks and endpoints."""

import textwrap
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from eosin_tf.studies.arms import ArmVisit
from eosin_tf.studies.groups import INCOMPLETE, Group
from eosin_tf.studies.output.axes import (
    COLUMN_INCHES,
    GUIDE,
    add_key,
    count_scale,
    new_plot,
    series_style,
)
from eosin_tf.studies.slides import OK, UNTRUSTED
from eosin_tf.studies.statistics.intervals import Interval
from eosin_tf.studies.trial import Outcome, Trial

_PEAK_LABEL = "Peak eosinophils in one field"
_ARMS_SPAN = 0.6  # Of the space between two ticks.
_TICKS_IN_A_COLUMN = 4


def _by_arm(trial: Trial, ticks: Sequence[str]) -> tuple[Figure, Axes]:
    """Axes with these ticks along the bottom, and a key to the arms."""
    figure, axes = new_plot(COLUMN_INCHES * (1 if len(ticks) <= _TICKS_IN_A_COLUMN else 2))
    is_crowded = len(ticks) > 2 * _TICKS_IN_A_COLUMN + 1
    axes.set_xticks(range(len(ticks)), ticks, rotation=90 if is_crowded else 0)
    axes.set_xlim(-0.5, len(ticks) - 0.5)
    if len(trial.arms) > 1:
        add_key(figure, {trial.arm_title(arm): series_style(n) for n, arm in enumerate(trial.arms)})
    return figure, axes


def _wrapped(visit: str) -> str:
    return textwrap.fill(visit, 12)


def _offset(trial: Trial, arm: str) -> float:
    """From a tick, so that the arms stand side by side."""
    return _ARMS_SPAN * ((trial.arms.index(arm) + 0.5) / len(trial.arms) - 0.5)


def _draw_estimate(axes: Axes, trial: Trial, arm: str, tick: int, figure: Interval) -> None:
    style, x = series_style(trial.arms.index(arm), markersize=5), tick + _offset(trial, arm)
    axes.plot([x, x], [figure.low, figure.high], color=style["color"], linewidth=1.2)
    axes.plot(x, figure.value, **style)


def plot_responders(trial: Trial, arms: Sequence[ArmVisit]) -> Figure:
    """The main analysis, with its 95% intervals."""
    ticks = [(visit, name) for visit in trial.follow_ups for name in trial.endpoints]
    labels = [f"{name.replace('_', ' ')}\n{_wrapped(visit)}" for visit, name in ticks]
    figure, axes = _by_arm(trial, labels)
    for arm in arms:
        for name, measure in arm.endpoints.items():
            percent = measure.main.figure.mapped(lambda share: 100 * share)
            _draw_estimate(axes, trial, arm.arm, ticks.index((arm.visit, name)), percent)
    axes.set(ylabel="Responders, % of all patients (95% CI)", ylim=(-3, 103))
    return figure


def plot_percent_changes(trial: Trial, arms: Sequence[ArmVisit]) -> Figure:
    """Each observed patient, behind the observed median and its 95% interval."""
    figure, axes = _by_arm(trial, list(map(_wrapped, trial.follow_ups)))
    spread = 0.3 * _ARMS_SPAN / len(trial.arms)
    for arm in arms:
        assert arm.percent_change
        tick = trial.follow_ups.index(arm.visit)
        own = [
            one.percent_change for one in trial.outcomes[arm.visit] if one.patient.arm == arm.arm
        ]
        percents = [percent.value for percent in own if percent]
        places = tick + _offset(trial, arm.arm) + np.linspace(-spread, spread, len(percents))
        faint = series_style(trial.arms.index(arm.arm), markersize=2.5, markeredgewidth=0)
        axes.plot(places, percents, alpha=0.3, **faint)
        _draw_estimate(axes, trial, arm.arm, tick, arm.percent_change.observed.figure)
    axes.axhline(0, linestyle=":", **GUIDE)
    axes.set_ylabel("Change of the peak, %: observed\npatients and their median (95% CI)")
    return figure


def plot_courses(trial: Trial) -> Figure:
    """A line for each patient, through the visits with a trusted peak."""
    figure, axes = _by_arm(trial, list(map(_wrapped, trial.outcomes)))
    courses: dict[str, list[tuple[float, float]]] = {arm: [] for arm in trial.arms}
    for course in zip(*trial.outcomes.values(), strict=True):
        # One line for a whole arm, broken between patients, is far quicker to draw.
        courses[course[0].patient.arm] += [*_trusted_points(course), (np.nan, np.nan)]
    highest = 0.0
    for number, points in enumerate(courses.values()):
        visits, peaks = np.transpose(points)
        style = series_style(number, linestyle="-", linewidth=0.6, markersize=2.5)
        axes.plot(visits, np.sqrt(peaks), alpha=0.55, **style)
        highest = np.nanmax([highest, *peaks])
    count_scale(axes, "y", highest)
    axes.set_ylabel(_PEAK_LABEL)
    return figure


def _trusted_points(course: Sequence[Outcome]) -> list[tuple[float, float]]:
    return [
        (visit, outcome.peak)
        for visit, outcome in enumerate(course)
        if outcome.status == OK and outcome.peak is not None
    ]


def plot_peaks(groups: Sequence[Group]) -> Figure:
    """Each group's peak, with its 90% interval."""
    figure, axes = new_plot()
    peaks = [(g.peak.count, *g.peak.interval, g.status) for g in groups if g.peak]
    ranked = list(enumerate(sorted(peaks)))
    styles = {}
    for number, status in enumerate((OK, UNTRUSTED, INCOMPLETE)):
        rows = [(rank, *numbers) for rank, (*numbers, own) in ranked if own == status]
        if rows:
            style = styles[status] = series_style(number, markersize=2.5)
            rank, count, low, high = np.transpose(rows)
            ends = np.sqrt([low, high, np.full(len(rank), np.nan)]).T.ravel()
            axes.plot(rank.repeat(3), ends, color=style["color"], alpha=0.4, linewidth=0.8)
            axes.plot(rank, np.sqrt(count), **style)
    count_scale(axes, "y", max((high for _, _, high, _ in peaks), default=0))
    axes.set(xlabel="Groups, in order of their peaks", xticks=[])
    axes.set_ylabel(f"{_PEAK_LABEL} (90% interval)")
    if styles.keys() - {OK}:
        add_key(figure, styles)
    return figure
