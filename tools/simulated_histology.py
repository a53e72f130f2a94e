"""Check the share of the epithelium with 15 or more on simulated slides whose truth is known.

They follow the calibration's own assumptions, so this checks the method, not the model.
"""

from dataclasses import dataclass

import numpy as np

from eosin_tf.clinical import DIAGNOSTIC, STANDARD_FIELD_MM2, field_radius
from eosin_tf.counting.estimates import percentiles
from eosin_tf.counting.histology import share_at_least_15
from eosin_tf.counting.search import totals_in_fields
from eosin_tf.counting.simulation import simulate
from eosin_tf.inference.logistic import expit
from eosin_tf.model.calibration import Calibration
from eosin_tf.result.histology import TissueSamples

_SIZE_UM, _SAMPLE_UM = np.array([4000, 800]), 32
_CALIBRATION = Calibration(offset_spread=0.5, missed_per_cell=0.03)


@dataclass(frozen=True)
class ShareOutcome:
    mean_error: float
    within_five_points: float
    coverage: float


def share_study(slides: int, seed: int = 0) -> ShareOutcome:
    """Each slide is a strip of epithelium with one to five lesions."""
    random, radius = np.random.default_rng(seed), field_radius(STANDARD_FIELD_MM2)
    grid = np.indices(_SIZE_UM // _SAMPLE_UM).reshape(2, -1).T * _SAMPLE_UM + _SAMPLE_UM / 2
    samples = TissueSamples(grid, np.full(len(grid), 9.0))
    errors, covers = [], []
    for _ in range(slides):
        lesions = random.random((random.integers(1, 6), 2)) * _SIZE_UM
        spread = [random.normal(at, 220, (random.integers(20, 200), 2)) for at in lesions]
        centres = np.vstack(spread) % _SIZE_UM
        logits = random.normal(0.5, 2.5, len(centres))
        is_real = random.random(len(logits)) < expit(
            logits + random.normal(0, _CALIBRATION.offset_spread)
        )
        cells = is_real * (1 + random.poisson(_CALIBRATION.missed_per_cell, len(logits)))
        truth = np.mean(totals_in_fields(centres, cells[:, None], radius, grid) >= DIAGNOSTIC)

        real, missed = simulate(logits[:, None], _CALIBRATION, np.empty(0), random)
        weights = (real + missed)[: len(centres)]
        low, value, high = percentiles(share_at_least_15(centres, weights, radius, samples))
        errors.append(abs(value - truth))
        covers.append(low <= truth <= high)
    is_near = np.array(errors) <= 0.05
    return ShareOutcome(float(np.mean(errors)), float(is_near.mean()), float(np.mean(covers)))
