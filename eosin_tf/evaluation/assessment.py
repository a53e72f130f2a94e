"""Evaluate a model on examples, and write `metrics.json` with its pictures."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from eosin_tf.detection.sampling import Sampling
from eosin_tf.errors import UserError
from eosin_tf.evaluation.evidence import Evidence, gather
from eosin_tf.evaluation.figures import curves, figures, with_intervals
from eosin_tf.evaluation.gallery import Gallery
from eosin_tf.evaluation.metrics_file import METRICS, TITLES, Measured, Metrics, plain, read_metrics
from eosin_tf.evaluation.plots import plot_all
from eosin_tf.inference.networks import load_networks
from eosin_tf.labels.datasets import Example, load_tissue_patches
from eosin_tf.labels.groups import group_keys
from eosin_tf.metrics.tissue import score_tissue, tissue_verdicts
from eosin_tf.model.loading import Model
from eosin_tf.model.run_record import TissueScores
from eosin_tf.network.presets import TISSUE_SHRINK
from eosin_tf.progress import progress_bar
from eosin_tf.storage import Json, json_hash, staged, write_json

_MOST_SLICES = 12  # A column with more values is sliced only on request.
_PER_IMAGE = (
    "dice",
    "cells_labelled",
    "labelled_count",
    "cells_detected",
    "cells_found",
    "cell_f1",
)
_HEADLINE = (
    "count_over_labelled",
    "interval_coverage",
    "cell_f1",
    "cell_precision",
    "cell_recall",
    "dice",
)


def assess(
    examples: Sequence[Example],
    model: Model,
    sampling: Sampling,
    folder: Path,
    name: str,
    by: str | None = None,
) -> Metrics:
    columns = _slice_columns(examples, by)
    identity = json_hash([model.hash, sorted(example.image_hash for example in examples)])[:24]
    if (folder / METRICS).exists() and read_metrics(folder / METRICS).id != identity:
        raise UserError(
            f"{folder}: holds the evaluation of another model or data. Choose another --out."
        )
    gallery, keys = Gallery(), group_keys(examples)
    with_cells = [example for example in examples if example.marks_cells]
    gathered = [
        (example, gather(example, model, sampling, gallery))
        for example in progress_bar(with_cells, "Evaluating", "image")
    ]
    whole = [(example, evidence) for example, evidence in gathered if example.complete]

    def measure(members: Sequence[tuple[Example, Evidence]]) -> Measured:
        groups = defaultdict(list)
        for example, evidence in members:
            groups[keys[example.image_hash]].append(evidence)
        return with_intervals([Evidence.pool(parts) for parts in groups.values()], sampling.seed)

    slices = {}
    for column in columns:
        for value in sorted({example.metadata.get(column, "") for example, _ in whole} - {""}):
            members = [pair for pair in whole if pair[0].metadata.get(column) == value]
            slices[f"{column}={value}"] = measure(members)
    metrics = Metrics(
        id=identity,
        data=name,
        model_hash=model.hash,
        samples=sampling.samples,
        seed=sampling.seed,
        warnings=_warnings(examples, model),
        overall=measure(whole) if whole else None,
        slices=slices,
        tissue=_tissue_scores(examples, model, sampling),
        curves=curves(Evidence.pool([evidence for _, evidence in whole])) if whole else None,
        per_image=[_image_row(*pair) for pair in gathered],
    )
    (folder / METRICS).unlink(missing_ok=True)
    if metrics.curves:
        for plot, data in plot_all(metrics.curves).items():
            (folder / f"{plot}.png").write_bytes(data)
    with staged(folder / "worst_errors.png") as draft:
        gallery.save(draft)
    write_json(folder / METRICS, metrics)
    return metrics


def _tissue_scores(
    examples: Sequence[Example], model: Model, sampling: Sampling
) -> TissueScores | None:
    marked, runner = (
        [example for example in examples if example.marks_tissue],
        load_networks(model).tissue,
    )
    if not marked or runner is None:
        return None
    mpp = model.mpp * TISSUE_SHRINK
    patches = (patch for example in marked for patch in load_tissue_patches(example, mpp))
    return score_tissue(*tissue_verdicts(patches, runner, sampling))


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
    values = figures(evidence)
    row: Json = {"name": example.name, "group": example.group}
    if not example.complete:
        return row | {
            key: plain(values[key]) for key in ("cells_labelled", "cells_found", "cell_recall")
        }
    row |= {key: plain(values[key]) for key in _PER_IMAGE}
    image = evidence.images
    return row | {"count": int(image.count[0]), "interval": [int(image.low[0]), int(image.high[0])]}


def _warnings(examples: Sequence[Example], model: Model) -> list[str]:
    hashes = {image.hash for image in model.data}
    groups = {image.group for image in model.data if image.group}
    concerned = {
        "were used to train or calibrate this model, so the figures are optimistic": [
            e for e in examples if e.image_hash in hashes
        ],
        "have the group name of training images; if it is the same patient, the figures are "
        "optimistic": [e for e in examples if e.image_hash not in hashes and e.group in groups],
        "have no group, so intervals treat them as separate patients": [
            e for e in examples if not e.group
        ],
        "have no annotated region, so they give only a recall; pass --complete if every "
        "eosinophil is marked": [e for e in examples if e.marks_cells and not e.complete],
    }
    return [
        f"{len(some)} of {len(examples)} images, such as {some[0].name}, {note}."
        for note, some in concerned.items()
        if some
    ]


def headline(metrics: Metrics) -> list[str]:
    lines = [f"Warning: {warning}" for warning in metrics.warnings]
    if metrics.overall:
        lines += [f"{TITLES[name]:<30} {metrics.overall.shown(name)}" for name in _HEADLINE]
    if metrics.tissue:
        lines.append(str(metrics.tissue))
    return lines
