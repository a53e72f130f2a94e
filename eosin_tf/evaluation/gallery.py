"""The most confident false cells, and the missed cells that the model least suspected."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from matplotlib.figure import Figure

from eosin_tf.counting.image_count import ImageCount
from eosin_tf.labels.patches import Patch
from eosin_tf.metrics.comparison import Comparison

_COLUMNS, _ROWS, _SIDE = 8, 2, 56  # Two rows for each kind of error.
_SHOWN = _COLUMNS * _ROWS


@dataclass(frozen=True)
class _Error:
    """`badness` is the probability of a false cell, and 1 less that of a missed one."""

    badness: float
    title: str
    crop: np.ndarray


class Gallery:
    def __init__(self) -> None:
        self._false: list[_Error] = []
        self._missed: list[_Error] = []

    def consider(
        self, name: str, patch: Patch, comparison: Comparison, counted_image: ImageCount
    ) -> None:
        def error(badness: float, kind: str, centre: np.ndarray, probability: float) -> _Error:
            crop = cv2.getRectSubPix(patch.image, (_SIDE, _SIDE), centre.tolist())
            return _Error(badness, f"{kind}, p = {probability:.2f}\n{name[:20]}", crop)

        for row in np.flatnonzero(counted_image.detected & (comparison.weights == 0))[:_SHOWN]:
            probability = counted_image.probability[row]
            self._false.append(
                error(probability, "False", counted_image.candidates.centres[row], probability)
            )
        marks, is_matched = comparison.marks, comparison.partner >= 0
        suspicion, is_found = np.zeros(len(marks)), np.zeros(len(marks), bool)
        suspicion[comparison.partner[is_matched]] = counted_image.probability[is_matched]
        is_found[comparison.partner[is_matched]] = counted_image.detected[is_matched]
        for row in np.flatnonzero((marks.weights == 1) & ~is_found):
            self._missed.append(
                error(1 - suspicion[row], "Missed", marks.centres[row], suspicion[row])
            )
        for errors in (self._false, self._missed):
            errors.sort(key=lambda error: -error.badness)
            del errors[_SHOWN:]

    def save(self, path: Path) -> None:
        figure = Figure((1.5 * _COLUMNS, 3.7 * _ROWS))
        figure.subplots_adjust(0.01, 0.01, 0.99, 0.94, 0.05, 0.3)
        for first, errors in ((1, self._false), (1 + _SHOWN, self._missed)):
            for position, error in enumerate(errors, first):
                axes = figure.add_subplot(2 * _ROWS, _COLUMNS, position)
                axes.imshow(error.crop, interpolation="bicubic")
                axes.set_title(error.title, fontsize=8, parse_math=False)
                axes.set_axis_off()
        figure.savefig(path, dpi=100)
