"""Candidate cells: the peaks of the score map, each with an outline and its draws."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import cv2
import numpy as np
import shapely

from eosin_tf.detection.outlines import RADIUS, RAYS, measure, trace_outlines
from eosin_tf.detection.segmenter import Segmentation
from eosin_tf.detection.tiles import Tile
from eosin_tf.images.grid import Box
from eosin_tf.images.shapes import close_pairs, fill
from eosin_tf.network.architecture import SITE

MIN_SCORE = 0.05
CONTEXT = 40  # How far the maps and pixels around a peak bear on its cell, in pixels.
_SEPARATION = 6  # In pixels at 0.5 µm: centres lie over 3 µm apart.
_RIVAL_SHARE = 0.4  # A far fainter peak takes no pixels from a cell.


@dataclass(frozen=True)
class Candidates:
    """Parallel arrays, one row a candidate, in the scanned view's pixels.

    Attributes:
        centres: `[candidate, 2]`: x and y.
        scores: The UNet's mean score, from 0 to 1.
        score_draws: `[candidate, draw]`: the second look's score in each draw or, for a model
            without one, the UNet's.
        areas: Inside the outline, in pixels.
        outlines: `[candidate, corner, 2]`: closed rings.
        solitude: From 0 to 1; see `company`. It is 0 until a whole image has had its second look.
    """

    centres: np.ndarray
    scores: np.ndarray
    score_draws: np.ndarray
    areas: np.ndarray
    outlines: np.ndarray
    solitude: np.ndarray

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, rows: np.ndarray) -> "Candidates":
        return Candidates(*(getattr(self, field.name)[rows] for field in fields(self)))

    @classmethod
    def concatenate(cls, parts: Sequence["Candidates"]) -> "Candidates":
        if not parts:
            none = np.empty(0)
            rings = np.empty((0, RAYS + 1, 2))
            return cls(np.empty((0, 2)), none, np.empty((0, 1)), none, rings, none)
        columns = [[getattr(part, field.name) for part in parts] for field in fields(cls)]
        return cls(*map(np.concatenate, columns))

    def in_reading_order(self) -> "Candidates":
        """Row by row, which does not depend on the tiling."""
        return self[np.lexsort(self.centres.round(1).T)]

    def mask(self, bounds: Box) -> np.ndarray:
        """`[rows, columns]`, boolean: the pixels inside any outline."""
        return fill(shapely.polygons(self.outlines), bounds)


def find_candidates(
    segmentation: Segmentation, tile: Tile, has_centres: bool
) -> tuple[Candidates, np.ndarray]:
    """The candidates whose peaks lie in the tile's core, and those peaks in the tile's pixels."""
    score = segmentation.score_map()
    sites = _peaks(score, has_centres)
    size = np.array(tile.box.size)
    sites = sites[(sites * SITE < size).all(1)]  # The others lie in the network's padding.
    peaks = np.minimum(sites * SITE + SITE // 2, size - 1)
    scores = score[sites[:, 1], sites[:, 0]]

    cell, neighbour = close_pairs(peaks, 2 * RADIUS)
    is_rival = scores[neighbour] >= _RIVAL_SHARE * scores[cell]
    rivals = np.column_stack([cell, neighbour])[is_rival]
    mine = tile.core.within(tile.box).holds(peaks)
    outlines = trace_outlines(segmentation.probability_map(), peaks, rivals)[mine]
    centres, areas = measure(outlines)
    corner = np.array(tile.box[:2])

    flat_sites = sites[mine, 1] * score.shape[1] + sites[mine, 0]
    score_draws = segmentation.score_draws[:, np.searchsorted(segmentation.sites, flat_sites)]
    candidates = Candidates(
        centres=(centres.clip(0, size - 0.5) + corner).round(3),
        scores=scores[mine],
        score_draws=score_draws.T,
        areas=areas,
        outlines=outlines + corner,
        solitude=np.zeros(len(areas)),
    )
    return candidates, peaks[mine]


def _peaks(score: np.ndarray, has_centres: bool) -> np.ndarray:
    """x and y of the sites that are highest within the separation."""
    height = score
    if not has_centres:
        # A foreground map is flat on top of a cluster; its depth shows where the cells are.
        depth = cv2.distanceTransform((score > 0.5).astype(np.uint8), cv2.DIST_L2, 5)
        height = score + 0.2 * np.minimum(depth, RADIUS / SITE)
    height = cv2.GaussianBlur(height, (5, 5), 0.8)
    reach = _SEPARATION // SITE
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * reach + 1,) * 2)
    is_peak = (height >= cv2.dilate(height, disc)) & (score >= MIN_SCORE)
    rows, columns = np.divmod(np.flatnonzero(is_peak), score.shape[1])
    sites = np.column_stack([columns, rows])
    first, second = close_pairs(sites, reach)  # Peaks of exactly equal height.
    return np.delete(sites, second[first < second], axis=0)
