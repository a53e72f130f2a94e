"""A model card. Its Model Card Toolkit JSON is the content; Markdown and HTML only show it."""

import base64
from pathlib import Path

from eosin_tf.cards.text import describe, method
from eosin_tf.errors import UserError
from eosin_tf.evaluation.metrics_file import METRICS, TITLES, Measured, Metrics, read_metrics
from eosin_tf.evaluation.plots import plot_all
from eosin_tf.images.files import existing
from eosin_tf.model.loading import Model
from eosin_tf.report.pages import render
from eosin_tf.storage import Json, PathLike, write_json, write_text

# The columns of the card's two tables.
_COUNTING = (
    "labelled_count",
    "count_over_labelled",
    "interval_coverage",
    "interval_coverage_large",
    "interval_width_over_count_large",
)
_FINDING = (
    "cells_labelled",
    "cell_f1",
    "cell_precision",
    "cell_recall",
    "false_cell_auroc_doubt",
    "dice",
)
_PLOTTED_FROM = 10  # Images; fewer make no curve worth showing.


def read_evaluations(model: Model, path: PathLike | None) -> list[Metrics]:
    """The largest first."""
    place = model.folder if path is None else existing(path)
    files = [place] if place.is_file() else sorted(place.rglob(METRICS))
    if path is not None and not files:
        raise UserError(f"{place}: holds no {METRICS}. Give the --out folder of evaluate.")
    evaluations = [read_metrics(file) for file in files]
    for file, metrics in zip(files, evaluations, strict=True):
        if metrics.model_hash != model.hash:
            raise UserError(f"{file}: belongs to another model. Run evaluate with this one.")
    return sorted(evaluations, key=lambda metrics: -len(metrics.per_image))


def write_card(model: Model, evaluations: list[Metrics], folder: Path) -> None:
    rows: dict[str, Measured] = {}
    plots: dict[str, tuple[str, bytes]] = {}
    for number, metrics in enumerate(evaluations, 1):
        if metrics.overall is None or metrics.curves is None:
            continue
        rows[metrics.data] = metrics.overall
        rows |= {f"{metrics.data}, {name}": measured for name, measured in metrics.slices.items()}
        if metrics.overall.images >= _PLOTTED_FROM:
            for name, data in plot_all(metrics.curves).items():
                plots[f"{name}_{number}"] = (
                    f"{name.replace('_', ' ').capitalize()}: {metrics.data}",
                    data,
                )
    card = describe(model, evaluations)
    card["quantitative_analysis"] = {
        "performance_metrics": [
            _metric(name, measured, figure)
            for name, measured in rows.items()
            for figure in (*_COUNTING, *_FINDING)
            if measured.figures.get(figure) is not None
        ],
        "graphics": {
            "description": method(model, evaluations),
            "collection": [
                {"name": title, "image": base64.b64encode(data).decode()}
                for title, data in plots.values()
            ],
        },
    }
    tables = [_table(rows, figures) for figures in (_COUNTING, _FINDING) if rows]
    for name, (_, data) in plots.items():
        (folder / "figures").mkdir(exist_ok=True)
        (folder / "figures" / f"{name}.png").write_bytes(data)
    write_text(folder / "MODEL_CARD.md", render("card.md", card=card, tables=tables, plots=plots))
    write_text(folder / "model_card.html", render("card.html", card=card, tables=tables))
    write_json(folder / "model_card.json", card)


def _table(rows: dict[str, Measured], figures: tuple[str, ...]) -> list[list[str]]:
    header = ["Data", *(TITLES[figure] for figure in figures)]
    return [header, *([name, *map(measured.shown, figures)] for name, measured in rows.items())]


def _metric(name: str, measured: Measured, figure: str) -> Json:
    metric: Json = {"type": figure, "value": str(measured.figures[figure]), "slice": name}
    if interval := measured.intervals[figure]:
        metric["confidence_interval"] = {
            "lower_bound": str(interval[0]),
            "upper_bound": str(interval[1]),
        }
    return metric
