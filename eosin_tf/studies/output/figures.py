"""Which figures a study has, and their files: sized and set for a journal's column."""

import io
from collections.abc import Iterator
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from eosin_tf.studies.output import agreement_plots, plots
from eosin_tf.studies.output.flow_chart import draw_flow
from eosin_tf.studies.study import Study

FIGURE_NAMES = (
    *("flow", "responders", "percent_change", "courses", "peaks"),
    *("agreement", "bland_altman", "readers"),
)
# Without a date, the same study gives the same bytes.
FORMATS: dict[str, dict[str, Any]] = {
    "svg": {"metadata": {"Date": None}},
    "png": {"dpi": 300, "pil_kwargs": {"compress_level": 1}},
}
_STYLE: Any = {
    "font.size": 8,
    "legend.frameon": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "text.parse_math": False,  # A user's words are not markup.
    "svg.fonttype": "none",  # Text stays text, which an editor can change.
    "svg.hashsalt": "eosin_tf",
}


def study_figures(study: Study) -> dict[str, dict[str, bytes]]:
    """Each one's files, by its name and then its format."""
    with matplotlib.rc_context(_STYLE):
        return {name: _encoded(figure) for name, figure in _drawn(study)}


def _drawn(study: Study) -> Iterator[tuple[str, Figure]]:
    yield "flow", draw_flow(study)
    trial = study.trial
    if trial and trial.follow_ups:
        yield "responders", plots.plot_responders(trial, study.follow_up_arms)
        if any(outcome.percent_change for outcome in trial.follow_up_outcomes):
            yield "percent_change", plots.plot_percent_changes(trial, study.follow_up_arms)
    if trial and len(trial.outcomes) > 1:
        yield "courses", plots.plot_courses(trial)
    yield "peaks", plots.plot_peaks(study.groups)
    if study.model.pairs:
        yield "agreement", agreement_plots.plot_model(study.model)
    if any(pair.is_exact for pair in study.model.pairs):
        yield "bland_altman", agreement_plots.plot_bland_altman(study.model)
    if study.readers:
        yield "readers", agreement_plots.plot_readers(study.readers)


def _encoded(figure: Figure) -> dict[str, bytes]:
    if layout := figure.get_layout_engine():  # Once, and not with two drawings for each format.
        layout.execute(figure)
        figure.set_layout_engine(None)
    files = {}
    for kind, options in FORMATS.items():
        buffer = io.BytesIO()
        figure.savefig(buffer, format=kind, **options)
        files[kind] = buffer.getvalue()
    return files
