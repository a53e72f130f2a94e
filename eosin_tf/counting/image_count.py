"""All that is counted in one image."""

from dataclasses import dataclass

import numpy as np

from eosin_tf.counting.epithelium import Epithelium, find_epithelium
from eosin_tf.counting.estimates import estimate
from eosin_tf.counting.novelty import with_novelty
from eosin_tf.counting.probabilities import (
    calibrated_logits,
    cell_probabilities,
    entropy,
    epistemic_uncertainty,
)
from eosin_tf.counting.simulation import simulate
from eosin_tf.counting.trust import judge_crowds, judge_scale, judge_tissue
from eosin_tf.detection.candidates import Candidates
from eosin_tf.detection.scan import Scan
from eosin_tf.detection.tissue_mask import SPOT
from eosin_tf.model.calibration import Calibration
from eosin_tf.model.description import Familiarity
from eosin_tf.result.counts import Caution, Total
from eosin_tf.result.replicates import Replicates


@dataclass(frozen=True)
class ImageCount:
    """A scan's candidates with their probabilities and replicates.

    Attributes:
        probability: `[candidate]`: that it is an eosinophil.
        epistemic: `[candidate]`, in nats: how far the draws disagree about that.
        detected: `[candidate]`: whether it is outlined as one.
        epithelium: None for a model without a tissue network.
        region: Boolean, by spot: the tissue in which the peak is searched.
    """

    scan: Scan
    probability: np.ndarray
    epistemic: np.ndarray
    detected: np.ndarray
    replicates: Replicates
    epithelium: Epithelium | None
    region: np.ndarray
    warnings: list[Caution]

    @property
    def candidates(self) -> Candidates:
        return self.scan.candidates

    def area_mm2(self, spots: np.ndarray) -> float:
        """To five digits."""
        return float(f"{np.count_nonzero(spots) * self.scan.tissue.spot_mm2:.5g}")

    def doubt(self) -> float | None:
        """The share of the uncertainty about the cells that is the model's own ignorance."""
        uncertainty = entropy(self.probability).sum()
        return round(float(self.epistemic.sum() / uncertainty), 4) if uncertainty else None

    def total(self) -> Total:
        if not self.scan.tissue.mask.any():
            return Total(0, None, None)
        counted = estimate(self.replicates.in_any_tissue.sum(0))
        return Total(int(self.detected.sum()), counted.count, counted.interval)


def count_image(
    scan: Scan,
    calibration: Calibration,
    familiar: list[Familiarity],
    seed: int,
    in_epithelium: bool = False,
) -> ImageCount:
    """Count in a scan. `in_epithelium` makes that the region, where the model can find it."""
    trust = judge_tissue(scan, familiar)
    scan = with_novelty(scan, familiar, trust)
    candidates, tissue, mpp = scan.candidates, scan.tissue, scan.view.mpp
    probability = cell_probabilities(calibration, candidates)
    detected = probability >= calibration.detection
    epithelium = find_epithelium(scan.kinds, tissue) if scan.kinds else None
    limit = epithelium if in_epithelium else None
    region = limit.mask if limit else tissue.mask

    # With the tissue's size in the seed, two images do not share the luck of their cells.
    random = np.random.default_rng([seed, int(tissue.mask.sum())])
    real, missed = simulate(
        calibrated_logits(calibration, candidates), calibration, trust.areas_mm2, random
    )
    points = np.vstack([candidates.centres, _somewhere_in(region), trust.centres])
    in_region = limit.replicates(points) if limit else np.ones(real.shape, bool)
    in_region[len(candidates) + 1 :] = True  # What cannot be read may be epithelium.
    replicates = Replicates.pack(points * mpp, real, missed, in_region)
    diameters = 2 * mpp * np.sqrt(candidates.areas[detected] / np.pi)
    warnings = trust.warnings + judge_scale(scan, diameters) + judge_crowds(scan, calibration)
    epistemic = epistemic_uncertainty(calibration, candidates)
    return ImageCount(
        scan, probability, epistemic, detected, replicates, epithelium, region, warnings
    )


def _somewhere_in(spots: np.ndarray) -> np.ndarray:
    """x and y of the middle one of the spots, in the scanned pixels."""
    indices = np.flatnonzero(spots)
    middle = indices[len(indices) // 2] if len(indices) else 0
    row, column = np.divmod(middle, spots.shape[1])
    return (np.array([column, row]) + 0.5) * SPOT
