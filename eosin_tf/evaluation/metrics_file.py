"""`metrics.json` as a typed value, and its figures as people read them."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from eosin_tf.errors import reading
from eosin_tf.metrics.scores import Bin
from eosin_tf.model.run_record import TissueScores
from eosin_tf.storage import Json, from_json, read_versioned

METRICS_FORMAT = 1
METRICS = "metrics.json"
Figure = int | float | None
TITLES = {
    "cells_labelled": "Labelled cells",
    "cells_found": "Labelled cells found",
    "candidate_recall": "Labelled cells that are candidates",
    "cells_detected": "Cells detected",
    "labelled_count": "Labelled count",
    "count_over_labelled": "Count over labelled count",
    "detected_over_labelled": "Detected over labelled count",
    "count_mean_absolute_error": "Mean absolute error of the count",
    "interval_coverage": "Coverage of the 90% interval",
    "interval_images_large": "Images with 10 or more",
    "interval_coverage_large": "Coverage in images with 10 or more",
    "interval_width_over_count_large": "Interval width over count in those",
    "interval_score": "Interval score",
    "poisson_interval_score": "Interval score of a Poisson interval",
    "cell_f1": "Cell F1",
    "cell_precision": "Precision",
    "cell_recall": "Recall",
    "cell_calibration_error": "Calibration error of cells",
    "false_cell_auroc_doubt": "AUROC of doubt for false cells",
    "dice": "Dice",
    "entropy_border": "Entropy on borders",
    "entropy_inside": "Entropy inside cells",
    "entropy_outside": "Entropy just outside cells",
    "claim_border_minus_inside": "Border less inside",
    "claim_border_minus_outside": "Border less outside",
    "claim_clusters_minus_single": "Around clusters less around single cells",
    "claim_dice_spearman_aleatoric_everywhere": "Dice against aleatoric uncertainty, by rank",
    "claim_dice_spearman_aleatoric_in_cells": "The same within detected cells",
}


@dataclass(frozen=True)
class Measured:
    """Figures by name, each with its 95% interval. None is undefined."""

    images: int
    groups: int
    figures: dict[str, Figure]
    intervals: dict[str, tuple[Figure, Figure] | None]

    def shown(self, name: str, with_interval: bool = True) -> str:
        value, interval = self.figures.get(name), self.intervals.get(name)
        if value is None:
            return "n/a"
        if isinstance(value, int) or name == "labelled_count":
            return f"{value:g}"
        digits = _digits(value)
        if not interval or not with_interval:
            return f"{value:.{digits}f}"
        return f"{value:.{digits}f} ({interval[0]:.{digits}f} to {interval[1]:.{digits}f})"


def _digits(value: float) -> int:
    """Enough to tell the value from 0 and from 1."""
    size = abs(value)
    if 0 < size < 0.01 or 0.99 < value < 1:
        return 4
    if size < 0.1:
        return 3
    return 2 if size < 10 else 1


@dataclass(frozen=True)
class Counts:
    labelled: list[int | float]
    count: list[int]
    low: list[int]
    high: list[int]


@dataclass(frozen=True)
class Curves:
    """`risk` has, for each way of ranking, the error rate at each share of `coverage`."""

    reliability: dict[str, list[Bin]]
    coverage: list[float]
    risk: dict[str, list[float]]
    counts: Counts


@dataclass(frozen=True, kw_only=True)
class Metrics:
    """`overall` and `curves` are None without wholly labelled cells; `tissue` without its marks."""

    format_version: int = METRICS_FORMAT
    id: str
    data: str
    model_hash: str
    samples: int
    seed: int
    warnings: list[str]
    overall: Measured | None
    slices: dict[str, Measured]
    tissue: TissueScores | None = None
    curves: Curves | None
    per_image: list[Json]


def read_metrics(path: Path) -> Metrics:
    with reading(path, "an evaluation", "Run evaluate again."):
        return from_json(Metrics, read_versioned(path, METRICS_FORMAT))


def plain(value: float) -> Figure:
    """For JSON: null where a figure is undefined."""
    if isinstance(value, int | np.integer):
        return int(value)
    return float(f"{value:.6g}") if np.isfinite(value) else None
