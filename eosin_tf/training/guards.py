"""Why a fine-tuned network must not replace the one that it started from."""

from functools import cache

import numpy as np

from eosin_tf.counting.probabilities import cell_probabilities
from eosin_tf.detection.sampling import Sampling
from eosin_tf.detection.scan import scan_array
from eosin_tf.images.synthetic import synthetic_tissue
from eosin_tf.inference.logistic import expit, logit
from eosin_tf.model.run_record import CellScores, TissueScores
from eosin_tf.network.presets import MODEL_MPP
from eosin_tf.training.augment import imitate_lab
from eosin_tf.training.heads import judge
from eosin_tf.training.outcome import CellFinder, Fitted

_NOISE_F1, _NOISE_SHARE = 0.01, 0.01  # Differences that say nothing.
_SURE_CELL, _LOOK_ALIKE = 0.8, 0.1  # Probabilities in the starting model's memory.
_USUAL_PROPOSAL = 0.3  # The memory holds no score of the UNet's, so this one stands in.
_MOST_LOOK_ALIKE_RISE = 0.04
_LEAST_CELLS_KEPT = 0.93
_MOST_FALSE_CELLS_ADDED = 1.0  # In any one drawn picture of healthy tissue.
_MOST_OVER_LABELS = 1.15
_HEALTHY_PICTURES = 6
_LEAST_EPITHELIUM_KEPT = 0.97


def cell_objection(
    start: CellFinder, attempt: CellFinder, before: CellScores, after: CellScores, is_ample: bool
) -> str | None:
    """Only ample labels may lower the count: a lab can be stricter than the model, but two cells
    cannot show that."""
    if after.f1 < before.f1 - _NOISE_F1 or after.squared_error > before.squared_error:
        return "is worse on your labels than the starting model"
    if _overshoots(before, after):
        return "counts too many on your labels"
    if (_healthy_counts(attempt) > _healthy_counts(start) + _MOST_FALSE_CELLS_ADDED).any():
        return "finds cells in healthy tissue"
    if start.second_look is None or start.second_look.memory is None:
        return None
    remembered = start.second_look.memory.targets[:, 0]
    old, new = (_on_memory(cells, start.second_look) for cells in (start, attempt))
    look_alikes, cells = remembered < _LOOK_ALIKE, remembered > _SURE_CELL
    if (new - old)[look_alikes].sum() > _MOST_LOOK_ALIKE_RISE * look_alikes.sum():
        return "has forgotten the look-alikes of healthy tissue"
    if not is_ample and new[cells].sum() < _LEAST_CELLS_KEPT * old[cells].sum():
        return "has forgotten plain eosinophils"
    return None


def _overshoots(before: CellScores, after: CellScores) -> bool:
    """Whether the count has risen past the labels by more than chance explains."""
    if after.count_over_labelled is None or before.count_over_labelled is None:
        return False
    most = _MOST_OVER_LABELS + 1 / np.sqrt(max(after.labelled, 1))
    return bool(after.count_over_labelled > max(most, before.count_over_labelled))


def _healthy_counts(cells: CellFinder) -> np.ndarray:
    """For each of the drawn pictures."""
    counts = []
    for pixels in _healthy_pictures():
        found = scan_array(pixels, MODEL_MPP, cells.networks(), Sampling(4)).candidates
        counts.append(cell_probabilities(cells.calibration, found).sum())
    return np.array(counts)


@cache
def _healthy_pictures() -> list[np.ndarray]:
    """Plain, or with red cells that lie free and against nuclei; each as some lab might show it."""
    pictures = []
    for seed in range(_HEALTHY_PICTURES):
        pixels, _ = synthetic_tissue(384, cells=0, seed=seed, red_cells=40 * (seed % 2))
        pictures.append(imitate_lab(pixels, np.random.default_rng(seed))[0] if seed > 1 else pixels)
    return pictures


def _on_memory(cells: CellFinder, start: Fitted) -> np.ndarray:
    """The calibrated probability of each crop in the starting model's memory."""
    assert cells.second_look is not None and start.memory is not None
    calibration, draws = cells.calibration, judge(cells.second_look.network, start.memory)[..., 0]
    offset = calibration.intercept + calibration.proposal_weight * logit(np.array(_USUAL_PROPOSAL))
    return np.asarray(expit(calibration.slope * logit(draws) + offset).mean(1))


def tissue_objection(
    start: Fitted, attempt: Fitted, before: TissueScores | None, after: TissueScores | None
) -> str | None:
    assert start.memory is not None and before is not None and after is not None

    def rightness(scores: TissueScores) -> float:
        """Dropping epithelium can hide a diagnosis, so it weighs double."""
        return 2 * (scores.squamous_kept or 0) + (scores.other_dropped or 0)

    if rightness(after) < rightness(before) - _NOISE_SHARE:
        return "is worse on your outlines than the starting model"
    was_epithelium = start.memory.targets[:, 0] > _SURE_CELL
    is_epithelium = judge(attempt.network, start.memory)[..., 0].mean(1) >= 0.5
    if is_epithelium[was_epithelium].sum() < _LEAST_EPITHELIUM_KEPT * was_epithelium.sum():
        return "drops epithelium that it knew. Outline all the epithelium of each image"
    return None
