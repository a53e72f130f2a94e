"""Candidate cells: the peaks of the score map, each with an outline and its draws."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import cv2
import numpy as np
import shapely
from scipy.spatial import KDTree

from eosin_tf.images.grid import Box, bounds_of
from eosin_tf.images.shapes import fill
from eosin_tf.network.presets import SITE

MIN_SCORE = 0.05
# In pixels at 0.5 µm: centres lie over 4 µm apart, and a cell reaches 7 µm from its centre.
_SEPARATION, _RADIUS = 8, 14
CONTEXT = 32  # How far the maps around a peak bear on its outline.
_OUTLINE_LEVEL = 0.5  # Of the cell's own highest probability, so faint cells keep their size.
_RIVAL_SHARE = 0.4  # A far fainter peak takes no pixels from a cell.
_SMALLEST_RADIUS = 2
_PIXEL_EDGES = np.array([[0, 0.5], [1, 0.5], [0.5, 0], [0.5, 1]], np.float32)


@dataclass(frozen=True)
class Candidates:
    """Parallel arrays, one row a candidate, in the scanned view's pixels.

    Attributes:
        centres: x and y.
        scores: The mean score over the draws.
        score_draws: The score in each kept draw.
        areas: Pixels inside the outline.
        outlines: The x and y of the pixels at the corners of each cell's convex hull.
    """

    centres: np.ndarray
    scores: np.ndarray
    score_draws: np.ndarray
    areas: np.ndarray
    outlines: np.ndarray

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, rows: np.ndarray) -> "Candidates":
        return Candidates(*(getattr(self, field.name)[rows] for field in fields(self)))

    @classmethod
    def join(cls, parts: Sequence["Candidates"]) -> "Candidates":
        """Concatenate, in an order that does not depend on the tiling."""
        if not parts:
            nothing = np.empty(0)
            return cls(np.empty((0, 2)), nothing, np.empty((0, 1)), nothing, np.empty(0, object))
        joined = cls(*(np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(cls)))
        return joined[np.lexsort(joined.centres.T)]

    def mask(self, bounds: Box) -> np.ndarray:
        """`[rows, columns]`, boolean: the pixels inside any outline."""
        return fill(map(shapely.Polygon, self.outlines), bounds)


def find_candidates(
    sampled: dict[str, np.ndarray], tile: Box, core: Box, has_centres: bool
) -> Candidates:
    """The candidates of one sampled tile whose peaks lie in `core`."""
    probability, score = sampled["mean_probability"][0], sampled["score"][0]
    sites = _peaks(score, has_centres)
    size = np.array(tile.size)
    sites = sites[(sites * SITE < size).all(1)]  # The others lie in the network's padding.
    peaks = np.minimum(sites * SITE + SITE // 2, size - 1)
    scores = score[sites[:, 1], sites[:, 0]]
    local = core.within(tile)
    mine = np.flatnonzero(((peaks >= local[:2]) & (peaks < local[2:])).all(1))
    neighbours = KDTree(peaks).query_ball_point(peaks[mine], 2 * _RADIUS)
    centres, areas, outlines = (
        np.empty((len(mine), 2)),
        np.empty(len(mine)),
        np.empty(len(mine), object),
    )
    for row, (index, near) in enumerate(zip(mine, neighbours, strict=True)):
        rivals = [n for n in near if n != index and scores[n] >= _RIVAL_SHARE * scores[index]]
        outline, centre, areas[row] = _outline(probability, peaks[index], peaks[rivals])
        outlines[row], centres[row] = outline + np.array(tile[:2], np.int32), centre + tile[:2]
    flat_sites = sites[mine, 1] * score.shape[1] + sites[mine, 0]
    score_draws = sampled["score_draws"][:, np.searchsorted(sampled["sampled_sites"], flat_sites)]
    return Candidates(centres.round(3), scores[mine], score_draws.T, areas, outlines)


def _peaks(score: np.ndarray, has_centres: bool) -> np.ndarray:
    """x and y of the sites that are highest within the separation."""
    height = score
    if not has_centres:
        # A foreground map is flat on top of a cluster; its depth shows where the cells are.
        depth = cv2.distanceTransform((score > 0.5).astype(np.uint8), cv2.DIST_L2, 5)
        height = score + 0.2 * np.minimum(depth, _RADIUS / SITE)
    height = cv2.GaussianBlur(height, (5, 5), 0.8)
    reach = _SEPARATION // SITE
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * reach + 1,) * 2)
    sites = np.argwhere((height >= cv2.dilate(height, disc)) & (score >= MIN_SCORE))[:, ::-1]
    ties = KDTree(sites).query_pairs(reach, output_type="ndarray")
    return np.delete(sites, ties[:, 1], axis=0)


def _outline(
    probability: np.ndarray, peak: np.ndarray, rivals: np.ndarray
) -> tuple[np.ndarray, np.ndarray, int]:
    """Convex hull, centre and area of the foreground that is nearest to this peak."""
    x, y = peak.tolist()
    window = Box(x, y, x + 1, y + 1).grown(_RADIUS).clipped(bounds_of(probability))
    values = probability[window.slices]
    columns = np.arange(window.left, window.right) + 0.5
    rows = np.arange(window.top, window.bottom)[:, None] + 0.5
    distance = (columns - x) ** 2 + (rows - y) ** 2
    level = _OUTLINE_LEVEL * values[distance <= (_SEPARATION / 2) ** 2].max()
    cell = (values >= level) & (distance <= _RADIUS**2) | (distance <= _SMALLEST_RADIUS**2)
    for rival_x, rival_y in rivals.tolist():
        cell &= distance < (columns - rival_x) ** 2 + (rows - rival_y) ** 2
    pixels = cell.astype(np.uint8)
    pixels[y - window.top, x - window.left] = 1
    cv2.floodFill(pixels, None, (x - window.left, y - window.top), (2,))
    hull = cv2.convexHull(cv2.findNonZero(pixels >> 1)).reshape(-1, 2)
    pixels = cv2.fillConvexPoly(np.zeros_like(pixels), hull, (1,))
    moments = cv2.moments(pixels)
    centre = np.array([moments["m10"], moments["m01"]]) / moments["m00"] + window[:2] + 0.5
    ring = cv2.convexHull((hull[:, None].astype(np.float32) + _PIXEL_EDGES).reshape(-1, 2))[:, 0]
    return np.vstack([ring, ring[0]]) + np.array(window[:2], float), centre, int(moments["m00"])
