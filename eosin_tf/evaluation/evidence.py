"""What one labelled image says about a model, in a form that pools over images."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
from scipy.spatial import KDTree

from eosin_tf.counting.census import take_census
from eosin_tf.counting.estimates import estimate
from eosin_tf.detection.maps import CHANNELS
from eosin_tf.detection.scan import Sampling, scan_array
from eosin_tf.evaluation.gallery import Gallery
from eosin_tf.labels.datasets import Example, Patch, load_patches
from eosin_tf.metrics import scores
from eosin_tf.metrics.comparison import compare
from eosin_tf.metrics.pixels import histogram
from eosin_tf.model import Model

UNCERTAINTIES = CHANNELS[1:]
NEAR_UM, _BORDER_UM, _CLUSTER_UM = 6.0, 1.0, 15.0


@dataclass(frozen=True)
class Evidence:
    """`sums` add up over images; `rows` have one entry for each candidate or image."""

    sums: dict[str, np.ndarray]
    rows: dict[str, np.ndarray]

    @classmethod
    def pool(cls, parts: Sequence["Evidence"]) -> "Evidence":
        return cls(
            {key: np.sum([part.sums[key] for part in parts], 0) for key in parts[0].sums},
            {key: np.concatenate([part.rows[key] for part in parts]) for key in parts[0].rows},
        )


def gather(example: Example, model: Model, sampling: Sampling, gallery: Gallery) -> Evidence:
    pooled = Evidence.pool(
        [
            _from_patch(patch, example, model, sampling, gallery)
            for patch in load_patches(example, model.mpp)
        ]
    )
    sums = pooled.sums
    counted = estimate(sums.pop("replicates"))
    _, false, missed, found = sums["confusion"]
    image = {
        "labelled": sums["labelled"],
        "detected": pooled.rows["is_detected"].sum(),
        "count": counted.count,
        "low": counted.interval[0],
        "high": counted.interval[1],
        "dice": scores.ratio(2 * found, 2 * found + false + missed),
        "aleatoric_everywhere": scores.ratio(*sums["aleatoric_everywhere"]),
        "aleatoric_in_cells": scores.ratio(*sums["aleatoric_in_cells"]),
    }
    return Evidence(sums, pooled.rows | {key: np.array([value]) for key, value in image.items()})


def _from_patch(
    patch: Patch, example: Example, model: Model, sampling: Sampling, gallery: Gallery
) -> Evidence:
    scan = scan_array(patch.image, patch.mpp, model.sampler, sampling)
    comparison = compare(
        scan, patch.labels, model.calibration.probabilities(scan.candidates.score_draws)
    )
    judged = replace(scan, candidates=comparison.candidates)
    census = take_census(judged, model.calibration, model.familiar, sampling.seed)
    gallery.consider(example.name, patch, comparison, census)
    maps = {name: scan.maps.read(scan.view.bounds, name) for name in CHANNELS}
    known, truth = patch.labels >= 0, patch.labels > 0
    mask = census.candidates[census.detected].mask(scan.view.bounds)
    from_cell = _distance_to(truth, patch.mpp)
    near = known & ((from_cell <= NEAR_UM) | (_distance_to(mask, patch.mpp) <= NEAR_UM))
    border = np.maximum(from_cell, _distance_to(~truth, patch.mpp)) <= _BORDER_UM
    crowded = (
        KDTree(comparison.labelled).query_ball_point(
            comparison.labelled, _CLUSTER_UM / patch.mpp, return_length=True
        )
        > 1
    )
    clustered = np.isin(patch.labels, np.unique(patch.labels[truth])[crowded])
    around = known & ~truth & (from_cell <= NEAR_UM)
    around_cluster = around & (_distance_to(clustered, patch.mpp) <= NEAR_UM)

    def total(name: str, where: np.ndarray) -> np.ndarray:
        return np.array([maps[name][where].sum(dtype=float), np.count_nonzero(where)])

    sums = {
        "labelled": np.array(len(comparison.labelled)),
        "area_mm2": np.array(np.count_nonzero(known) * (patch.mpp / 1000) ** 2),
        "replicates": census.replicates.in_any_tissue.sum(0, dtype=int),
        "entropy_border": total("entropy", known & border),
        "entropy_inside": total("entropy", truth & ~border),
        "entropy_outside": total("entropy", around & ~border),
        "entropy_around_clusters": total("entropy", around_cluster),
        "entropy_around_single": total("entropy", around & ~around_cluster),
        "aleatoric_everywhere": total("aleatoric", known),
        "aleatoric_in_cells": total("aleatoric", known & mask),
        "epistemic_everywhere": total("epistemic", known),
    }
    for suffix, where in (("", known), ("_near", near)):
        sums["confusion" + suffix] = np.bincount(2 * truth[where] + mask[where], minlength=4)
        sums["probability" + suffix] = histogram(maps["mean_probability"], truth, where)
    columns, rows = census.candidates.centres.astype(int).T
    cells = {
        "probability": census.probability,
        "is_true": comparison.is_true,
        "is_detected": census.detected,
    }
    for name in UNCERTAINTIES:
        sums[f"errors_by_{name}"] = histogram(maps[name], mask != truth, near)
        cells[name] = cv2.blur(maps[name], (5, 5))[rows, columns]
    return Evidence(sums, cells)


def _distance_to(pixels: np.ndarray, mpp: float) -> np.ndarray:
    return np.asarray(
        cv2.distanceTransform((~pixels).view(np.uint8), cv2.DIST_L2, 5) * np.float32(mpp)
    )
