"""The most confident false cells, and the missed cells that the model least suspected."""

from pathlib import Path

import cv2
import numpy as np
from matplotlib.figure import Figure

from eosin_tf.counting.census import Census
from eosin_tf.labels.datasets import Patch
from eosin_tf.metrics.comparison import Comparison

_COLUMNS, _ROWS, _SIDE = 8, 2, 56


class Gallery:
    def __init__(self) -> None:
        self._worst: dict[str, list[tuple[float, str, np.ndarray]]] = {"False": [], "Missed": []}

    def consider(self, name: str, patch: Patch, comparison: Comparison, census: Census) -> None:
        false = census.detected & ~comparison.is_true
        suspicion = np.zeros(len(comparison.labelled))
        suspicion[comparison.partner[comparison.is_true]] = census.probability[comparison.is_true]
        missed = ~np.isin(np.arange(len(suspicion)), comparison.partner[census.detected])
        errors = {
            "False": (census.candidates.centres[false], census.probability[false], -1),
            "Missed": (comparison.labelled[missed], suspicion[missed], 1),
        }
        for kind, (centres, probability, sign) in errors.items():
            worst = self._worst[kind]
            for row in np.argsort(sign * probability)[: _COLUMNS * _ROWS]:
                crop = cv2.getRectSubPix(patch.image, (_SIDE, _SIDE), centres[row].tolist())
                worst.append(
                    (
                        sign * probability[row],
                        f"{kind}, p = {probability[row]:.2f}\n{name[:20]}",
                        crop,
                    )
                )
            worst.sort(key=lambda error: error[0])
            del worst[_COLUMNS * _ROWS :]

    def save(self, path: Path) -> None:
        figure = Figure((1.5 * _COLUMNS, 3.7 * _ROWS))
        figure.subplots_adjust(0.01, 0.01, 0.99, 0.94, 0.05, 0.3)
        for first, errors in zip((1, 1 + _COLUMNS * _ROWS), self._worst.values(), strict=True):
            for position, (_, title, crop) in enumerate(errors, first):
                axes = figure.add_subplot(2 * _ROWS, _COLUMNS, position)
                axes.imshow(crop, interpolation="bicubic")
                axes.set_title(title, fontsize=8, parse_math=False)
                axes.set_axis_off()
        figure.savefig(path, dpi=100)
