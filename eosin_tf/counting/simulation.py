"""The one simulation behind every count: how many cells stand at each point, in each replicate."""

import numpy as np
from scipy.spatial import KDTree
from scipy.special import expit

from eosin_tf.clinical import STANDARD_FIELD_MM2, field_radius
from eosin_tf.counting.calibration import Calibration
from eosin_tf.counting.replicates import MOST_MISSED, REPLICATES, Replicates

_MISSED_SHAPE = 2.0  # Of the gamma factor by which images differ in how many cells are missed.
# Real eosinophils come with confident ones among them, so in most replicates the faint
# candidates of a field add no more than an allowance plus a multiple of its confident cells.
_FAINT, _FAINT_ALLOWANCE, _FAINT_PER_CONFIDENT, _FAINT_DOUBTED = 0.5, 4.0, 3.0, 0.8
# A convention, not a measurement: this often, unreadable tissue hides this many cells per mm².
_HIDING_CHANCE, _FEWEST_HIDDEN, _MOST_HIDDEN = 0.4, 20.0, 400.0
_CHUNK = 2048


def simulate(
    centres: np.ndarray,
    score_draws: np.ndarray,
    calibration: Calibration,
    seed: int,
    anywhere: np.ndarray,
    unreadable: np.ndarray,
) -> tuple[Replicates, np.ndarray]:
    """Draw `REPLICATES` plausible truths.

    Args:
        centres: Of the candidates, in µm.
        score_draws: `[candidate, draw]`.
        calibration: The model's.
        seed: Fixes the replicates.
        anywhere: A point on tissue, for missed cells in an image without candidates.
        unreadable: Rows of x, y and mm² for tissue that cannot be judged.
    """
    random = np.random.default_rng(seed)
    draw = random.integers(score_draws.shape[1], size=REPLICATES)
    offset = random.normal(0, calibration.offset_spread, REPLICATES).astype(np.float32)
    missing = random.gamma(_MISSED_SHAPE, 1 / _MISSED_SHAPE, REPLICATES)
    doubted = random.random(REPLICATES) < _FAINT_DOUBTED
    hidden = np.exp(random.uniform(np.log(_FEWEST_HIDDEN), np.log(_MOST_HIDDEN), REPLICATES))
    hidden *= random.random(REPLICATES) < _HIDING_CHANCE
    probability = calibration.probabilities(score_draws)
    share, discounted = _faint_share(centres, probability)
    logits = calibration.logits(score_draws).astype(np.float32)
    first = centres[probability.argmax()] if len(centres) else anywhere
    points = np.vstack([centres, first, unreadable[:, :2]])
    cells, missed = np.zeros((2, len(points), REPLICATES), np.uint8)
    for start in range(0, len(centres), _CHUNK):
        rows = slice(start, min(start + _CHUNK, len(centres)))
        chance = expit(logits[rows][:, draw] + offset)
        chance[:, doubted] *= share[rows, None]
        cells[rows] = random.random(chance.shape, np.float32) < chance
        real = np.nonzero(cells[rows])
        missed[rows][real] = random.poisson(calibration.missed_per_cell * missing[real[1]]).clip(
            0, MOST_MISSED
        )
    missed[len(centres)] = random.poisson(calibration.missed_per_image * missing).clip(
        0, MOST_MISSED
    )
    for start in range(0, len(unreadable), _CHUNK):
        areas = unreadable[start : start + _CHUNK, 2:]
        missed[len(centres) + 1 + start :][: len(areas)] = random.poisson(areas * hidden)
    return Replicates(points, cells.view(bool), missed, np.ones(cells.shape, bool)), discounted


def _faint_share(centres: np.ndarray, probability: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The factor on each candidate's chance in a doubting replicate, and what its field loses."""
    faint = probability < _FAINT
    share, discounted = np.ones(len(centres), np.float32), np.zeros(len(centres))
    # Sums around the nodes of a 50 µm grid are as good as sums around each candidate.
    nodes, node = np.unique(np.round(centres[faint] / 50) * 50, axis=0, return_inverse=True)
    near = KDTree(centres).query_ball_point(nodes, field_radius(STANDARD_FIELD_MM2))
    parts = np.column_stack([probability * faint, probability * ~faint])
    weak, strong = np.reshape([parts[rows].sum(0) for rows in near], (-1, 2))[node].T
    share[faint] = np.minimum(
        (_FAINT_ALLOWANCE + _FAINT_PER_CONFIDENT * strong) / np.maximum(weak, 1e-9), 1
    )
    discounted[faint] = weak * (1 - share[faint])
    return share, discounted
