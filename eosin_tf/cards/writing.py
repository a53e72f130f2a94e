"""A model card. Its Model Card Toolkit JSON is the content; Markdown and HTML only show it."""

import base64
from pathlib import Path

from eosin_tf.cards import text as card_text
from eosin_tf.errors import UserError
from eosin_tf.evaluation.assessment import METRICS, METRICS_FORMAT, shown
from eosin_tf.evaluation.plots import plot_all
from eosin_tf.images.files import existing
from eosin_tf.model import Model
from eosin_tf.outputs.pages import render
from eosin_tf.storage import Json, PathLike, read_versioned, write_json, write_text

_SLICED = {
    "cells_labelled": "Cells",
    "cell_f1": "Cell F1",
    "cell_precision": "Precision",
    "cell_recall": "Recall",
    "dice": "Dice",
    "detected_over_labelled": "Detected / labelled",
}
_OVERALL = {
    "cells_labelled": "Cells",
    "count_mean_absolute_error": "Count error",
    "cell_calibration_error": "Cell calibration error",
    "interval_coverage": "90% interval coverage",
    "false_cell_auroc_doubt": "AUROC for false cells",
}
_PLOTTED_FROM = 10  # Images; fewer make no curve worth showing.


def read_evaluations(model: Model, path: PathLike | None) -> list[Json]:
    place = model.folder if path is None else existing(path)
    files = [place] if place.is_file() else sorted(place.rglob(METRICS))
    if path is not None and not files:
        raise UserError(f"{place}: holds no {METRICS}. Give the --out folder of evaluate.")
    evaluations = [read_versioned(file, METRICS_FORMAT) for file in files]
    for file, metrics in zip(files, evaluations, strict=True):
        if metrics.get("model_hash") != model.hash:
            raise UserError(f"{file}: belongs to another model. Run evaluate with this one.")
    return sorted((m for m in evaluations if m["overall"]), key=lambda m: -m["overall"]["images"])


def write_card(model: Model, evaluations: list[Json], folder: Path) -> None:
    overall = {metrics["data"]: metrics["overall"] for metrics in evaluations}
    slices = {
        name: measured
        for m in evaluations
        for name, measured in [
            (m["data"], m["overall"]),
            *((f"{m['data']}, {k}", v) for k, v in m["slices"].items()),
        ]
    }
    plots = {
        f"{name}_{number}": (f"{name.replace('_', ' ').capitalize()}: {metrics['data']}", data)
        for number, metrics in enumerate(evaluations, 1)
        if metrics["overall"]["images"] >= _PLOTTED_FROM
        for name, data in plot_all(metrics["curves"]).items()
    }
    graphics = [
        {"name": title, "image": base64.b64encode(data).decode()} for title, data in plots.values()
    ]
    card = card_text.describe(model, evaluations) | {
        "quantitative_analysis": {
            "performance_metrics": [
                _metric(name, measured, figure)
                for name, measured in slices.items()
                for figure in (_SLICED | _OVERALL if name in overall else _SLICED)
                if measured["figures"][figure] is not None
            ],
            "graphics": {
                "description": card_text.method(model, evaluations),
                "collection": graphics,
            },
        }
    }
    tables = [
        [
            ["Data", *columns.values()],
            *([name, *(shown(m, f) for f in columns)] for name, m in rows.items()),
        ]
        for rows, columns in ((slices, _SLICED), (overall, _OVERALL))
        if rows
    ]
    for name, (_, data) in plots.items():
        (folder / "figures").mkdir(exist_ok=True)
        (folder / "figures" / f"{name}.png").write_bytes(data)
    write_text(folder / "MODEL_CARD.md", render("card.md", card=card, tables=tables, plots=plots))
    write_text(folder / "model_card.html", render("card.html", card=card, tables=tables))
    write_json(folder / "model_card.json", card)


def _metric(name: str, measured: Json, figure: str) -> Json:
    metric: Json = {"type": figure, "value": str(measured["figures"][figure]), "slice": name}
    if interval := measured["intervals"][figure]:
        metric["confidence_interval"] = {
            "lower_bound": str(interval[0]),
            "upper_bound": str(interval[1]),
        }
    return metric
