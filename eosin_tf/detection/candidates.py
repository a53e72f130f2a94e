"""Candidate cells: the peaks of the score map, each with an outline and its draws."""

from dataclasses import dataclass

import numpy as np
import shapely

from eosin_tf.detection.outlines import draw_outlines, measure
from eosin_tf.detection.proposals import Proposals
from eosin_tf.images.grid import Box
from eosin_tf.images.shapes import fill
from eosin_tf.rows import Rows


@dataclass(frozen=True)
class Candidates(Rows):
    """One row a candidate, in the scanned view's pixels.

    Attributes:
        centres: `[candidate, 2]`: x and y.
        scores: The UNet's mean score, from 0 to 1.
        score_draws: `[candidate, draw]`: the second look's score in each draw or, for a model
            without one, the UNet's.
        areas: Inside the outline, in pixels.
        outlines: `[candidate, corner, 2]`: closed rings.
        crowding: See `crowding`. It is 0 until a whole image has had its second look.
        novelty: See `counting.novelty`. It is 0 until the image is counted.
    """

    centres: np.ndarray
    scores: np.ndarray
    score_draws: np.ndarray
    areas: np.ndarray
    outlines: np.ndarray
    crowding: np.ndarray
    novelty: np.ndarray

    def mask(self, bounds: Box) -> np.ndarray:
        """`[rows, columns]`, boolean: the pixels inside any outline."""
        return fill(shapely.polygons(self.outlines), bounds)


def outline_candidates(proposals: Proposals, bounds: Box) -> Candidates:
    """From all of an image's proposals, row by row."""
    outlines = draw_outlines(proposals.peaks, proposals.radii, proposals.scores)
    centres, areas = measure(outlines)
    return Candidates(
        centres=centres.clip(0, np.stack([bounds.right, bounds.bottom]) - 0.5).round(3),
        scores=proposals.scores,
        score_draws=proposals.score_draws,
        areas=areas,
        outlines=outlines,
        crowding=np.zeros_like(areas),
        novelty=np.zeros_like(areas),
    )
