"""What one labelled image says about a model, in a form that pools over images."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, TypeVar

import cv2
import numpy as np

from eosin_tf.counting.estimates import estimate
from eosin_tf.counting.image_count import count_image
from eosin_tf.counting.probabilities import cell_probabilities
from eosin_tf.detection.sampling import Sampling
from eosin_tf.detection.scan import scan_array
from eosin_tf.evaluation.gallery import Gallery
from eosin_tf.evaluation.pixel_sums import UNCERTAINTIES, PixelSums, sum_pixels
from eosin_tf.inference.networks import load_networks
from eosin_tf.labels.datasets import Example, load_patches
from eosin_tf.labels.patches import Patch
from eosin_tf.metrics.comparison import compare
from eosin_tf.metrics.pixels import Confusion
from eosin_tf.metrics.scores import ratio
from eosin_tf.model.loading import Model
from eosin_tf.result.maps import CHANNELS

Record = TypeVar("Record")


@dataclass(frozen=True)
class CellRows:
    """One row for each candidate that can be judged.

    Attributes:
        weight: What it should add to the count: 1, 0.5 on a doubtful mark, or 0.
        uncertainty: `[candidate, map]`: `UNCERTAINTIES` at its centre.
    """

    probability: np.ndarray
    weight: np.ndarray
    is_detected: np.ndarray
    uncertainty: np.ndarray

    @property
    def is_scored(self) -> np.ndarray:
        """The detections that are plainly true or plainly false."""
        return np.asarray(self.is_detected & (self.weight % 1 == 0))


@dataclass(frozen=True)
class ImageRows:
    """One row for each image. `labelled_count` adds half of the doubtful marks to `labelled`."""

    labelled: np.ndarray
    labelled_count: np.ndarray
    detected: np.ndarray
    count: np.ndarray
    low: np.ndarray
    high: np.ndarray
    dice: np.ndarray
    aleatoric_everywhere: np.ndarray
    aleatoric_in_cells: np.ndarray


@dataclass(frozen=True)
class Evidence:
    sums: PixelSums
    cells: CellRows
    images: ImageRows

    @classmethod
    def pool(cls, parts: Sequence["Evidence"]) -> "Evidence":
        return cls(
            _combine([part.sums for part in parts], sum),
            _combine([part.cells for part in parts], np.concatenate),
            _combine([part.images for part in parts], np.concatenate),
        )


def _combine(records: Sequence[Record], join: Callable[[list[Any]], Any]) -> Record:
    """One dataclass from several, field by field."""
    first: Any = records[0]
    joined = {f.name: join([getattr(one, f.name) for one in records]) for f in fields(first)}
    return type(records[0])(**joined)


def gather(example: Example, model: Model, sampling: Sampling, gallery: Gallery) -> Evidence:
    patches = [
        _from_patch(patch, example.name, model, sampling, gallery)
        for patch in load_patches(example, model.mpp)
    ]
    all_sums, all_cells, totals, mark_weights = zip(*patches, strict=True)
    sums, cells = _combine(all_sums, sum), _combine(all_cells, np.concatenate)
    counted, weights = estimate(np.sum(totals, 0)), np.concatenate(mark_weights)
    row = {
        "labelled": np.count_nonzero(weights == 1),
        "labelled_count": weights.sum(),
        "detected": cells.is_detected.sum(),
        "count": counted.count,
        "low": counted.interval[0],
        "high": counted.interval[1],
        "dice": Confusion(*sums.confusion).dice,
        "aleatoric_everywhere": ratio(*sums.aleatoric_everywhere),
        "aleatoric_in_cells": ratio(*sums.aleatoric_in_cells),
    }
    return Evidence(
        sums, cells, ImageRows(**{name: np.array([value]) for name, value in row.items()})
    )


def _from_patch(
    patch: Patch, name: str, model: Model, sampling: Sampling, gallery: Gallery
) -> tuple[PixelSums, CellRows, np.ndarray, np.ndarray]:
    """Its sums, its candidates, its count in each replicate, and the weights of its marks."""
    scan = scan_array(patch.image, patch.mpp, load_networks(model), sampling)
    comparison = compare(scan, patch, cell_probabilities(model.calibration, scan.candidates))
    judged = replace(scan, candidates=comparison.candidates)
    counted_image = count_image(judged, model, sampling.seed)
    gallery.consider(name, patch, comparison, counted_image)

    bounds = scan.view.bounds
    maps = {channel: counted_image.scan.maps.read(bounds, channel) for channel in CHANNELS}
    sums = sum_pixels(patch, maps, counted_image.candidates[counted_image.detected].mask(bounds))
    columns, rows = counted_image.candidates.centres.astype(int).T
    at_centres = [cv2.blur(maps[channel], (5, 5))[rows, columns] for channel in UNCERTAINTIES]
    cells = CellRows(
        counted_image.probability,
        comparison.weights,
        counted_image.detected,
        np.column_stack(at_centres),
    )
    return (
        sums,
        cells,
        counted_image.replicates.in_any_tissue.sum(0, dtype=int),
        patch.marks.weights,
    )
