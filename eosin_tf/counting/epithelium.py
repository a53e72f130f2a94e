"""From the tissue network's draws to the epithelium, and to which cells lie in it."""

from dataclasses import dataclass

import cv2
import numpy as np

from eosin_tf.counting.simulation import CHUNK, by_replicate, circumstances
from eosin_tf.detection.epithelium import TISSUE_STRIDE, TissueKinds
from eosin_tf.detection.tissue_mask import MASK_DOWNSAMPLE, TissuePixels
from eosin_tf.inference.logistic import expit

_MASK_PIXELS = TISSUE_STRIDE // MASK_DOWNSAMPLE  # Along one position.
_NO_TISSUE = -10.0
_GAP_POSITIONS = (
    3  # Narrower gaps, such as a cluster of eosinophils, belong to what is around them.
)
_LARGEST_HOLE_MM2 = 0.02  # An abscess of 160 µm.
_SMALLEST_PIECE_MM2 = 0.02
_SMALLEST_PIECE_SHARE = 0.3  # Of its fragment, for fragments and pictures that are tiny themselves.
_LEANING = 1.0  # The logit that a filled hole gets at least, and less that of a dropped speck.


@dataclass(frozen=True)
class Epithelium:
    """Squamous epithelium.

    Attributes:
        shifts: `[position]`: what filling holes and dropping specks adds to the logits of `kinds`.
        extent: Boolean, by mask pixel: where it is more likely than not, with its gaps and a rim.
        mask: The tissue within that.
    """

    kinds: TissueKinds
    shifts: np.ndarray
    extent: np.ndarray
    mask: np.ndarray

    def probability(self, points: np.ndarray) -> np.ndarray:
        """`[point]`, for points in the scanned pixels."""
        return np.asarray(expit(self._logits_at(points)).mean(1))

    def replicates(self, points: np.ndarray) -> np.ndarray:
        """`[point, replicate]`, boolean.

        One offset moves the whole border, so a doubtful area counts or not with all its cells.
        """
        logits, offsets = self._logits_at(points), circumstances().tissue_offset
        is_inside = np.empty((len(points), len(offsets)), bool)
        for start in range(0, len(points), CHUNK):
            rows = slice(start, start + CHUNK)
            is_inside[rows] = by_replicate(logits[rows]) > offsets
        return is_inside

    def _logits_at(self, points: np.ndarray) -> np.ndarray:
        rows = self.kinds.index[self.kinds.positions(points)]
        draws, positions = self.kinds.squamous, rows[rows >= 0]
        logits = np.full((len(points), draws.shape[1]), _NO_TISSUE, np.float32)
        logits[rows >= 0] = draws[positions] + self.shifts[positions, None]
        return logits


def find_epithelium(kinds: TissueKinds, tissue: TissuePixels) -> Epithelium:
    mean = kinds.squamous.mean(1)
    position_mm2 = tissue.mask_pixel_mm2 * _MASK_PIXELS**2
    square = np.ones((_GAP_POSITIONS,) * 2, np.uint8)
    closed = cv2.morphologyEx(kinds.as_map(mean, _NO_TISSUE), cv2.MORPH_CLOSE, square)
    level = kinds.from_map(closed)

    gap_positions = _piece_sizes(closed <= 0, kinds)
    is_hole = gap_positions * position_mm2 < _LARGEST_HOLE_MM2
    is_hole &= gap_positions < _SMALLEST_PIECE_SHARE * closed.size
    level[is_hole] = np.maximum(level[is_hole], _LEANING)
    fragment_positions = _piece_sizes(kinds.index >= 0, kinds)
    smallest = np.minimum(
        _SMALLEST_PIECE_MM2 / position_mm2, _SMALLEST_PIECE_SHARE * fragment_positions
    )
    is_speck = _piece_sizes(kinds.as_map(level > 0), kinds) < smallest
    level[is_speck] = np.minimum(level[is_speck], -_LEANING)

    extent = _by_mask_pixel(kinds.as_map(level > 0), tissue.mask) & tissue.searched
    return Epithelium(kinds, level - mean, extent, extent & tissue.mask)


def _by_mask_pixel(by_position: np.ndarray, like: np.ndarray) -> np.ndarray:
    rows, columns = like.shape
    return by_position.repeat(_MASK_PIXELS, 0).repeat(_MASK_PIXELS, 1)[:rows, :columns]


def _piece_sizes(mask: np.ndarray, kinds: TissueKinds) -> np.ndarray:
    """`[position]`: the size of its connected piece in a map; infinite outside the mask."""
    _, labels, statistics, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8))
    sizes = statistics[:, cv2.CC_STAT_AREA].astype(np.float32)
    sizes[0] = np.inf
    return np.asarray(sizes[kinds.from_map(labels)])
