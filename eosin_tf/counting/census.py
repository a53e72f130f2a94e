"""All that is counted in one image."""

from dataclasses import dataclass

import numpy as np
import shapely

from eosin_tf.counting.calibration import Calibration
from eosin_tf.counting.estimates import estimate
from eosin_tf.counting.replicates import Replicates
from eosin_tf.counting.simulation import simulate
from eosin_tf.counting.trust import Caution, judge_cells, judge_tissue
from eosin_tf.detection.appearance import Familiarity
from eosin_tf.detection.candidates import Candidates
from eosin_tf.detection.scan import Scan
from eosin_tf.detection.tissue import SPOT
from eosin_tf.images.grid import bounds_of
from eosin_tf.images.shapes import pixels_inside


@dataclass(frozen=True)
class Total:
    """The cells of a whole image. No tissue gives no count, which is not a count of 0."""

    detected: int
    count: int | None
    interval: tuple[int, int] | None


@dataclass(frozen=True)
class Census:
    """The candidates within the region, with their probabilities and replicates.

    Attributes:
        counted: The spots of tissue within the region.
    """

    scan: Scan
    candidates: Candidates
    probability: np.ndarray
    detected: np.ndarray
    replicates: Replicates
    counted: np.ndarray
    warnings: list[Caution]

    @property
    def tissue_mm2(self) -> float:
        return float(np.count_nonzero(self.counted) * self.scan.tissue.spot_mm2)

    def total(self) -> Total:
        if not self.tissue_mm2:
            return Total(0, None, None)
        counted = estimate(self.replicates.in_any_tissue.sum(0))
        return Total(int(self.detected.sum()), counted.count, counted.interval)


def take_census(
    scan: Scan,
    calibration: Calibration,
    familiar: list[Familiarity],
    seed: int,
    roi: shapely.Geometry | None = None,
) -> Census:
    """Count in a scan, within `roi` (in the source's pixels) if one is given."""
    candidates, mpp = scan.candidates, scan.view.mpp
    region = np.full(scan.tissue.mask.shape, roi is None)
    if roi is not None:
        candidates = candidates[shapely.contains_xy(roi, *(candidates.centres * scan.view.scale).T)]
        in_spots = shapely.transform(roi, lambda xy: xy / (scan.view.scale * SPOT))
        for part in shapely.get_parts(in_spots):
            region[pixels_inside(part, bounds_of(region))] = True
    counted = scan.tissue.mask & region
    probability = calibration.probabilities(candidates.score_draws)
    detected = probability >= calibration.detection
    trust = judge_tissue(scan, familiar, region)
    anywhere = (
        (np.array(np.unravel_index(counted.argmax(), counted.shape))[::-1] + 0.5) * SPOT * mpp
    )
    replicates, discounted = simulate(
        candidates.centres * mpp,
        candidates.score_draws,
        calibration,
        seed,
        anywhere,
        trust.unreadable,
    )
    diameters = 2 * mpp * np.sqrt(candidates.areas[detected] / np.pi)
    warnings = trust.warnings + judge_cells(diameters, discounted)
    return Census(scan, candidates, probability, detected, replicates, counted, warnings)
