"""What one tile can tell of a cell: a peak of the score map, with its draws and its extent."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from eosin_tf.detection.outlines import RADIUS, RAYS, trace_radii
from eosin_tf.detection.segmenter import Segmentation
from eosin_tf.images.filters import depth_in, disc, gaussian_blur, highest_within
from eosin_tf.images.shapes import close_pairs
from eosin_tf.network.architecture import UNET_STRIDE
from eosin_tf.rows import Rows

MIN_SCORE = 0.05
# Two lobes of one cell can each make a peak. Under 1% of labelled cells lie so near another.
_TWIN_DISTANCE = 11
_SEPARATION = 6  # In pixels at 0.5 µm: centres lie over 3 µm apart.


@dataclass(frozen=True)
class Proposals(Rows):
    """`candidates.Candidates` says what the scores are.

    Attributes:
        peaks: `[proposal, 2]`: whole x and y, in the scanned view's pixels.
        radii: `[proposal, ray]`: how far its probability reaches from there.
    """

    peaks: np.ndarray
    radii: np.ndarray
    scores: np.ndarray
    score_draws: np.ndarray

    @classmethod
    def none(cls) -> "Proposals":
        peaks, radii, draws = np.empty((0, 2), int), np.empty((0, RAYS)), np.empty((0, 1))
        return cls(peaks, radii, np.empty(0), draws)


def find_proposals(
    segmentation: Segmentation, has_centres: bool, keeps: Callable[[np.ndarray], np.ndarray]
) -> Proposals:
    """`keeps` says which of `[point, 2]`, in the view's pixels, this tile answers for."""
    score, box = segmentation.score_map(), segmentation.box
    corner = np.array(box[:2])
    positions = _peaks(score, has_centres)
    last_pixel = np.stack([box.right, box.bottom]) - corner - 1
    peaks = np.minimum(positions * UNET_STRIDE + UNET_STRIDE // 2, last_pixel)
    is_kept = keeps(peaks + corner)
    peaks, (columns, rows) = peaks[is_kept], positions[is_kept].T
    among_sampled = np.searchsorted(segmentation.positions, rows * score.shape[1] + columns)
    return Proposals(
        peaks=peaks + corner,
        radii=trace_radii(segmentation.probability_map(), peaks),
        scores=score[rows, columns],
        score_draws=segmentation.score_draws.T[among_sampled],
    )


def without_twins(proposals: Proposals, merit: np.ndarray) -> Proposals:
    """Of two that are too near to be different cells, only the one with more merit."""
    one, other = close_pairs(proposals.peaks, _TWIN_DISTANCE)
    return proposals[_all_but(one[merit[one] < merit[other]], merit)]


def _all_but(rows: np.ndarray, like: np.ndarray) -> np.ndarray:
    is_kept = np.full(like.shape, True, like=like)
    is_kept[rows] = False
    return is_kept


def _peaks(score: np.ndarray, has_centres: bool) -> np.ndarray:
    """x and y of the positions that are highest within the separation."""
    if has_centres:
        # Less its own blur, a cell on a stronger neighbour's flank makes a peak of its own.
        height = gaussian_blur(score, 5, 0.8) - gaussian_blur(score, 7, 1.6)
    else:
        # A foreground map is flat on top of a cluster; its depth shows where the cells are.
        depth = depth_in(score > 0.5, RADIUS // UNET_STRIDE)
        height = gaussian_blur(score + 0.2 * depth, 5, 0.8)
    reach, width = _SEPARATION // UNET_STRIDE, score.shape[1]
    peaks = np.flatnonzero((height >= highest_within(height, disc(reach))) & (score >= MIN_SCORE))
    positions = np.stack([peaks % width, peaks // width], axis=1)
    first, second = close_pairs(positions, reach)  # Peaks of exactly equal height.
    return positions[_all_but(second[first < second], peaks)]
