"""Check the peak's interval and probability on simulated cell lists whose truth is known.

The lists follow the calibration's own assumptions, so this checks the method, not the model.

    python -m tools.simulated_peaks --slides 500 --healthy_mm2 20
"""

import fire
import numpy as np
from scipy.special import expit

from eosin_tf.clinical import DIAGNOSTIC, field_radius
from eosin_tf.counting.calibration import Calibration
from eosin_tf.counting.estimates import estimate_peak
from eosin_tf.counting.search import find_peaks
from eosin_tf.counting.simulation import simulate
from eosin_tf.metrics.scores import calibration_error, reliability

FAINT_PER_MM2 = 20


def study(slides: int = 500, healthy_mm2: float = 2, seed: int = 0) -> dict[str, float]:
    """Each slide has one lesion, and faint candidates all over its healthy tissue."""
    random, calibration, radius = np.random.default_rng(seed), Calibration(), field_radius(0.25)
    side, truths, peaks = 1000 * np.sqrt(healthy_mm2), [], []
    for number in range(slides):
        lesion, faint = random.integers(0, 45), random.poisson(FAINT_PER_MM2 * healthy_mm2)
        centres = np.vstack(
            [random.normal(side / 2, 150, (lesion, 2)), random.uniform(0, side, (faint, 2))]
        )
        logits = np.concatenate([random.normal(0.8, 1.5, lesion), random.normal(-4, 0.8, faint)])
        draws = logits[:, None] + random.normal(0, 0.3, (len(logits), 21))
        real = centres[
            random.random(len(logits))
            < expit(draws[:, 20] + random.normal(0, calibration.offset_spread))
        ]
        # Unlike in the replicates, missed cells lie near the found ones, not on them.
        unseen = np.repeat(real, random.poisson(calibration.missed_per_cell, len(real)), 0)
        cells = np.vstack([real, unseen + random.normal(0, 60, unseen.shape)])
        truths.append(find_peaks(cells, np.ones((len(cells), 1)), radius).totals[0])
        replicates, _ = simulate(
            centres, expit(draws[:, :20]), calibration, number, np.zeros(2), np.empty((0, 3))
        )
        peaks.append(
            estimate_peak(find_peaks(replicates.points, replicates.counted, radius).totals)
        )
    truth, (low, high) = np.array(truths), np.array([peak.interval for peak in peaks]).T
    chances = np.array([peak.p_at_least_15 for peak in peaks])
    return {
        "lowest_peak": float(truth.min()),
        "highest_peak": float(truth.max()),
        "coverage": float(np.mean((low <= truth) & (truth <= high))),
        "mean_width": float(np.mean(high - low)),
        "calibration_error": calibration_error(reliability(chances, truth >= DIAGNOSTIC)),
    }


if __name__ == "__main__":
    fire.Fire(study)
