"""Evaluate a model on examples, and write `metrics.json` with its pictures."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from tqdm import tqdm

from eosin_tf.detection.scan import Sampling
from eosin_tf.errors import UserError
from eosin_tf.evaluation.evidence import Evidence, gather
from eosin_tf.evaluation.figures import curves, figures, plain, with_intervals
from eosin_tf.evaluation.gallery import Gallery
from eosin_tf.evaluation.plots import plot_all
from eosin_tf.labels.datasets import Example
from eosin_tf.model import Model
from eosin_tf.storage import Json, json_hash, read_versioned, staged, write_json
from eosin_tf.training.split import group_keys

METRICS_FORMAT = 1
METRICS = "metrics.json"
_MOST_SLICES = 12  # A column with more values is sliced only on request.
_PER_IMAGE = ("dice", "cells_labelled", "cells_detected", "cells_found", "cell_f1")


def assess(
    examples: Sequence[Example],
    model: Model,
    sampling: Sampling,
    folder: Path,
    name: str,
    by: str | None = None,
) -> Json:
    columns = _slice_columns(examples, by)
    identity = json_hash([model.hash, sorted(example.image_hash for example in examples)])[:24]
    if (folder / METRICS).exists() and read_versioned(folder / METRICS, METRICS_FORMAT).get(
        "id"
    ) != identity:
        raise UserError(
            f"{folder}: holds the evaluation of another model or data. Choose another --out."
        )
    gallery, keys = Gallery(), group_keys(examples)
    gathered = [
        (example, gather(example, model, sampling, gallery))
        for example in tqdm(examples, "Evaluating", unit="image", leave=False, disable=None)
    ]
    whole = [(example, evidence) for example, evidence in gathered if example.complete]

    def measure(members: Sequence[tuple[Example, Evidence]]) -> Json:
        groups = defaultdict(list)
        for example, evidence in members:
            groups[keys[example.image_hash]].append(evidence)
        return with_intervals([Evidence.pool(parts) for parts in groups.values()], sampling.seed)

    metrics: Json = {
        "format_version": METRICS_FORMAT,
        "id": identity,
        "data": name,
        "model_hash": model.hash,
        "samples": sampling.samples,
        "seed": sampling.seed,
        "warnings": _warnings(examples, model),
        "overall": measure(whole) if whole else None,
        "slices": {
            f"{column}={value}": measure(
                [pair for pair in whole if pair[0].metadata.get(column) == value]
            )
            for column in columns
            for value in sorted({example.metadata.get(column, "") for example, _ in whole} - {""})
        },
        "curves": curves(Evidence.pool([evidence for _, evidence in whole])) if whole else None,
        "per_image": [_image_row(*pair) for pair in gathered],
    }
    (folder / METRICS).unlink(missing_ok=True)
    for plot, data in (plot_all(metrics["curves"]) if whole else {}).items():
        (folder / f"{plot}.png").write_bytes(data)
    with staged(folder / "worst_errors.png") as draft:
        gallery.save(draft)
    write_json(folder / METRICS, metrics)
    return metrics


def _slice_columns(examples: Sequence[Example], by: str | None) -> list[str]:
    values = defaultdict(set)
    for example in examples:
        for column, value in example.metadata.items():
            values[column].add(value)
    if by is None:
        return [
            c for c in values if c not in ("group", "mpp") and 1 < len(values[c]) <= _MOST_SLICES
        ]
    columns = [column.strip().casefold() for column in by.split(",")]
    if missing := [column for column in columns if column not in values]:
        raise UserError(
            f"--by {missing[0]}: metadata.csv has no such column, only: "
            f"{', '.join(values) or 'none'}."
        )
    return columns


def _image_row(example: Example, evidence: Evidence) -> Json:
    values, row = figures(evidence), {"name": example.name, "group": example.group}
    if not example.complete:
        return row | {
            key: plain(values[key]) for key in ("cells_labelled", "cells_found", "cell_recall")
        }
    count, low, high = (int(evidence.rows[key][0]) for key in ("count", "low", "high"))
    return (
        row
        | {key: plain(values[key]) for key in _PER_IMAGE}
        | {"count": count, "interval": [low, high]}
    )


def _warnings(examples: Sequence[Example], model: Model) -> list[str]:
    hashes, groups = ({entry[key] for entry in model.data} - {""} for key in ("hash", "group"))
    seen = [example for example in examples if example.image_hash in hashes]
    related = [e for e in examples if e.image_hash not in hashes and e.group in groups]
    notes = (
        (seen, "were used to train or calibrate this model, so the figures are optimistic"),
        (
            related,
            "have the group name of training images; if it is the same patient, the "
            "figures are optimistic",
        ),
        (
            [e for e in examples if not e.group],
            "have no group, so intervals treat them as separate patients",
        ),
        (
            [example for example in examples if not example.complete],
            "have no annotated region, so they give only a recall; pass --complete if "
            "every eosinophil is marked",
        ),
    )
    return [
        f"{len(some)} of {len(examples)} images, such as {some[0].name}, {note}."
        for some, note in notes
        if some
    ]


def headline(metrics: Json) -> str:
    lines = [f"Warning: {warning}" for warning in metrics["warnings"]]
    for name in (
        "cell_f1",
        "cell_precision",
        "cell_recall",
        "dice",
        "count_mean_absolute_error",
        "interval_coverage",
    ):
        if metrics["overall"]:
            lines.append(f"{name:<26} {shown(metrics['overall'], name)}")
    return "\n".join(lines)


def shown(measured: Json, name: str) -> str:
    """A figure with its interval, as people read it."""
    value, interval = measured["figures"][name], measured["intervals"][name]
    if value is None or isinstance(value, int):
        return "n/a" if value is None else str(value)
    digits = (
        4
        if 0 < abs(value) < 0.01 or 0.99 < value < 1
        else 3
        if abs(value) < 0.1
        else 2
        if abs(value) < 10
        else 1
    )
    return f"{value:.{digits}f}" + (
        " ({:.{n}f} to {:.{n}f})".format(*interval, n=digits) if interval else ""
    )
