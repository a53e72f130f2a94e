"""Check the peak's interval and probability on simulated cell lists whose truth is known.

The lists follow the calibration's own assumptions, so this checks the method, not the model.

    python -m tools.simulated_peaks --slides 500 --healthy_mm2 20
"""

from dataclasses import dataclass

import fire
import numpy as np

from eosin_tf.clinical import DIAGNOSTIC, STANDARD_FIELD_MM2, field_radius
from eosin_tf.counting.estimates import estimate_peak
from eosin_tf.counting.search import find_peaks
from eosin_tf.counting.simulation import simulate
from eosin_tf.inference.logistic import expit
from eosin_tf.metrics.scores import calibration_error, reliability
from eosin_tf.model.calibration import Calibration

FAINT_PER_MM2 = 20
_DRAWS = 20


@dataclass(frozen=True)
class Outcome:
    lowest_peak: int
    highest_peak: int
    coverage: float
    mean_width: float
    calibration_error: float


def study(slides: int = 500, healthy_mm2: float = 2, seed: int = 0) -> Outcome:
    """Each slide has one lesion, and faint candidates all over its healthy tissue."""
    random, calibration = np.random.default_rng(seed), Calibration()
    radius, side = field_radius(STANDARD_FIELD_MM2), 1000 * np.sqrt(healthy_mm2)
    truths, peaks = [], []
    for _ in range(slides):
        lesion, faint = random.integers(0, 45), random.poisson(FAINT_PER_MM2 * healthy_mm2)
        centres = np.vstack(
            [random.normal(side / 2, 150, (lesion, 2)), random.uniform(0, side, (faint, 2))]
        )
        logits = np.concatenate([random.normal(0.8, 1.5, lesion), random.normal(-4, 0.8, faint)])
        draws = logits[:, None] + random.normal(0, 0.3, (len(logits), _DRAWS))
        true_logits = (
            logits
            + random.normal(0, 0.3, len(logits))
            + random.normal(0, calibration.offset_spread)
        )
        found = centres[random.random(len(logits)) < expit(true_logits)]
        # Unlike in the replicates, missed cells lie near the found ones, not on them.
        unseen = np.repeat(found, random.poisson(calibration.missed_per_cell, len(found)), 0)
        cells = np.vstack([found, unseen + random.normal(0, 60, unseen.shape)])
        truths.append(find_peaks(cells, np.ones((len(cells), 1)), radius, exact=True).totals[0])

        real, missed = simulate(draws, calibration, np.empty(0), random)
        points = np.vstack([centres, [side / 2, side / 2]])
        peaks.append(estimate_peak(find_peaks(points, real + missed, radius).totals))
    truth, (low, high) = np.array(truths), np.array([peak.interval for peak in peaks]).T
    chances = np.array([peak.p_at_least_15 for peak in peaks])
    return Outcome(
        lowest_peak=int(truth.min()),
        highest_peak=int(truth.max()),
        coverage=float(np.mean((low <= truth) & (truth <= high))),
        mean_width=float(np.mean(high - low)),
        calibration_error=calibration_error(reliability(chances, truth >= DIAGNOSTIC)),
    )


if __name__ == "__main__":
    fire.Fire(study)
