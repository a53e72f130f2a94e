"""Fit pixel and cell probabilities to validation images, at their true prevalence."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import keras
import numpy as np
from scipy import optimize, sparse
from scipy.special import logsumexp

from eosin_tf.counting.probabilities import OFFSET_WEIGHTS, cell_probabilities, chances_by_offset
from eosin_tf.detection.candidates import Candidates
from eosin_tf.detection.sampling import Sampling
from eosin_tf.inference.logistic import expit, logit
from eosin_tf.inference.networks import Networks
from eosin_tf.inference.tensorflow_runner import TensorFlowRunner
from eosin_tf.labels.datasets import Example
from eosin_tf.labels.groups import group_keys
from eosin_tf.metrics import scores
from eosin_tf.metrics.comparison import Comparison
from eosin_tf.metrics.pixels import LEVELS, histogram
from eosin_tf.model.calibration import Calibration
from eosin_tf.network.architecture import Architecture
from eosin_tf.rows import Rows
from eosin_tf.training.split import ENOUGH_GRADED_CELLS
from eosin_tf.training.store import StoredPatch
from eosin_tf.training.validation import scan_patches

# The weights of the starting values, so that a few cells cannot fit nonsense:
_PRIOR_CELLS, _PRIOR_IMAGES = 10, 5
_LOG_SLOPE_SD, _INTERCEPT_SD, _LOG_SPREAD_SD = 0.5, 1.5, 0.5
# What the UNet's score is worth shows between patients, of whom validation has few.
_PROPOSAL_SD = 0.05
_WIDEST_PRIOR_SPREAD = 0.7  # A starting model's spread has been steepened already.
_LOG_CROWDING_SD = 0.2
_USUAL_LAB_SPREAD = 0.3
_ENOUGH_CELLS = 30  # To take a source for a lab.
# The offset stands for the relative error of large counts, which only such patients can show.
_CROWDED_PATIENT = 10
_FEW_IN_A_PATIENT, _FEW_IN_AN_IMAGE = 8, 4
_STEEPENING, _MOST_SHIFT = 1.5, 1.5
_EXTREME_LEVELS = 20  # The served mask's threshold stays this many steps away from 0 and 1.
_NEARLY_BEST_F1 = 0.01


def calibrate_pixels(
    architecture: Architecture, network: keras.Model, patches: Sequence[StoredPatch]
) -> tuple[float, float]:
    """Shift the UNet's foreground bias in place, and return the best threshold with its Dice."""

    def observe() -> np.ndarray:
        networks = Networks(TensorFlowRunner(architecture, network))
        scans = scan_patches(patches, networks, Sampling(4))
        counts = np.zeros((2, len(LEVELS)))
        for scan, patch in zip(scans, patches, strict=True):
            probability = scan.maps.read(patch.bounds, "mean_probability")
            counts += histogram(probability, patch.labels > 0, patch.labels >= 0)
        return counts

    # Training sees far more cells than there are. Match the predicted area to the labelled one.
    counts, logits = observe()[:, 1:], logit(LEVELS[1:])
    shift = optimize.minimize_scalar(
        lambda shift: (counts.sum(0) @ expit(logits + shift) - counts[1].sum()) ** 2, bounds=(-4, 4)
    ).x
    bias = network.get_layer("head").bias
    is_foreground = np.array(architecture.outputs) == "foreground"
    bias.assign(bias + np.where(is_foreground, shift, 0).astype(np.float32))

    false, true = np.cumsum(observe()[:, ::-1], axis=1)[:, ::-1]  # At or above each level.
    dice = scores.dice(true, true + false, true[0])
    level = _EXTREME_LEVELS + np.argmax(dice[_EXTREME_LEVELS:-_EXTREME_LEVELS])
    return float(LEVELS[level]), float(dice[level])


@dataclass(frozen=True)
class _Outcomes(Rows):
    """Candidates from many images, with what each should count, and its patient and lab."""

    candidates: Candidates
    weights: np.ndarray
    patients: np.ndarray
    labs: np.ndarray

    @classmethod
    def pool(cls, comparisons: Sequence[Comparison], examples: Sequence[Example]) -> "_Outcomes":
        keys, sizes = group_keys(examples), [len(c.candidates) for c in comparisons]
        return cls(
            Candidates.concatenate([comparison.candidates for comparison in comparisons]),
            np.concatenate([comparison.weights for comparison in comparisons]),
            np.repeat([keys[example.image_hash] for example in examples], sizes),
            np.repeat([example.metadata.get("source", "") for example in examples], sizes),
        )

    def of_crowded(self, groups: np.ndarray, cells: int) -> "_Outcomes":
        """Only the groups that have so many cells."""
        _, group = np.unique(groups, return_inverse=True)
        return self[np.bincount(group, self.weights)[group] >= cells]


def standard_images(comparisons: Sequence[Comparison], examples: Sequence[Example]) -> np.ndarray:
    """Which images set the count: as `split.of_one_convention` chooses them."""
    is_graded = np.array([example.is_graded for example in examples])
    cells = np.array([len(comparison.marks.cells) for comparison in comparisons])
    if cells[is_graded].sum() < ENOUGH_GRADED_CELLS:
        return np.ones(len(examples), bool)
    return np.asarray(is_graded | ~np.array([example.has_cells for example in examples]))


def fit_calibration(
    comparisons: Sequence[Comparison], examples: Sequence[Example], prior: Calibration
) -> Calibration:
    """Fit the curve to single candidates, and the offset's spread to whole groups, in turn.

    One joint fit would centre the curve on the typical group, which has few cells, and so
    undercount the crowded ones that decide a diagnosis. Images labelled by another convention
    than the standard ones only show how far labs differ.
    """
    is_standard = standard_images(comparisons, examples)
    sizes = [len(comparison.candidates) for comparison in comparisons]
    everything = _Outcomes.pool(comparisons, examples)
    standard = everything[np.repeat(is_standard, sizes)]
    fitted, crowded = prior, standard.of_crowded(standard.patients, _CROWDED_PATIENT)
    usual_spread = min(prior.offset_spread, _WIDEST_PRIOR_SPREAD)
    for _ in range(2):
        fitted = _fit_curve(fitted, prior, standard)
        spread = _fit_spread(fitted, usual_spread, crowded, crowded.patients)
        fitted = replace(fitted, offset_spread=spread)
    lab_spread = _lab_spread(fitted, prior, everything[np.repeat(~is_standard, sizes)])
    both_spreads = float(np.hypot(fitted.offset_spread, lab_spread))
    fitted = replace(fitted, offset_spread=both_spreads, lab_spread=lab_spread)
    fitted = _fit_curve(fitted, prior, standard)
    if prior.proposal_weight and crowded.weights.sum() >= _ENOUGH_CELLS:
        fitted = _for_counting(fitted, crowded)

    chosen = [comparison for comparison, kept in zip(comparisons, is_standard, strict=True) if kept]
    found = np.array([comparison.weights.sum() for comparison in chosen])
    missed = np.array([comparison.missed for comparison in chosen])
    is_empty = found == 0
    per_image = _shrink(
        missed[is_empty].sum(), is_empty.sum(), prior.missed_per_image, _PRIOR_IMAGES
    )
    per_cell = _shrink(missed[~is_empty].sum(), found.sum(), prior.missed_per_cell, _PRIOR_CELLS)
    detection = _detection_level(fitted, chosen)
    return replace(
        fitted, detection=detection, missed_per_cell=per_cell, missed_per_image=per_image
    )


def refit_to_patients(
    curve: Calibration, comparisons: Sequence[Comparison], examples: Sequence[Example]
) -> Calibration:
    """Keep a curve's shape, and take its level, spread and threshold from more patients.

    The level is that which gives the least relative error in the counts of patients and of images,
    those with only look-alikes too. All must be labelled by one convention.
    """
    outcomes = _Outcomes.pool(comparisons, examples)
    images = np.repeat(np.arange(len(comparisons)), [len(c.candidates) for c in comparisons])
    _, patients = np.unique(outcomes.patients, return_inverse=True)

    def error(intercept: float) -> float:
        typical = replace(curve, intercept=intercept, offset_spread=0)
        chances = cell_probabilities(typical, outcomes.candidates)
        by_patient = _relative_error(chances, outcomes.weights, patients, _FEW_IN_A_PATIENT)
        return by_patient + _relative_error(chances, outcomes.weights, images, _FEW_IN_AN_IMAGE)

    bounds = (curve.intercept - _MOST_SHIFT, curve.intercept + _MOST_SHIFT)
    fitted = replace(curve, intercept=float(optimize.minimize_scalar(error, bounds=bounds).x))
    crowded = outcomes.of_crowded(outcomes.patients, _CROWDED_PATIENT)
    spread = _fit_spread(fitted, curve.patient_spread, crowded, crowded.patients)
    fitted = replace(fitted, offset_spread=float(np.hypot(spread, curve.lab_spread)))
    return replace(fitted, detection=_detection_level(fitted, comparisons))


def _relative_error(
    chances: np.ndarray, weights: np.ndarray, groups: np.ndarray, few: float
) -> float:
    """The mean squared logarithm of count over labels, with `few` cells added to both."""
    ratios = (np.bincount(groups, chances) + few) / (np.bincount(groups, weights) + few)
    return float(np.mean(np.log(ratios) ** 2))


def _for_counting(curve: Calibration, crowded: _Outcomes) -> Calibration:
    """A steeper curve, which counts the crowded patients right.

    The curve that suits single candidates best counts those patients an eighth too low, and lets
    the small chances of look-alikes add up in the others.
    """
    steeper = replace(
        curve,
        slope=_STEEPENING * curve.slope,
        proposal_weight=_STEEPENING * curve.proposal_weight,
        crowding_weight=_STEEPENING * curve.crowding_weight,
        offset_spread=_STEEPENING * curve.offset_spread,
        lab_spread=_STEEPENING * curve.lab_spread,
    )

    def excess(intercept: float) -> float:
        chances = cell_probabilities(replace(steeper, intercept=intercept), crowded.candidates)
        return float(chances.sum() - crowded.weights.sum())

    bounds = (curve.intercept - _MOST_SHIFT, curve.intercept + _MOST_SHIFT)
    best = optimize.minimize_scalar(lambda intercept: excess(intercept) ** 2, bounds=bounds)
    return replace(steeper, intercept=float(best.x))


def _shrink(events: float, chances: float, prior_rate: float, prior_chances: float) -> float:
    return float((events + prior_rate * prior_chances) / (chances + prior_chances))


def _lab_spread(current: Calibration, prior: Calibration, others: _Outcomes) -> float:
    """Between the sources that have enough cells, around a curve of their own; 0 without two."""
    others = others.of_crowded(others.labs, _ENOUGH_CELLS)
    if len(set(others.labs)) < 2:
        return 0.0
    return _fit_spread(_fit_curve(current, prior, others), _USUAL_LAB_SPREAD, others, others.labs)


def _fit_curve(current: Calibration, prior: Calibration, outcomes: _Outcomes) -> Calibration:
    def moved(steps: np.ndarray) -> Calibration:
        """Steps are in standard deviations of the prior."""
        # Without a second look the draws are the UNet's own, and its score adds nothing.
        proposal_step = _PROPOSAL_SD * steps[2] if prior.proposal_weight else 0.0
        return replace(
            current,
            slope=float(prior.slope * np.exp(_LOG_SLOPE_SD * steps[0])),
            intercept=float(prior.intercept + _INTERCEPT_SD * steps[1]),
            proposal_weight=float(prior.proposal_weight + proposal_step),
            crowding_weight=float(prior.crowding_weight * np.exp(_LOG_CROWDING_SD * steps[3])),
        )

    def cost(steps: np.ndarray) -> float:
        chance = cell_probabilities(moved(steps), outcomes.candidates)
        return float(steps @ steps / 2 + scores.log_loss(chance, outcomes.weights).sum())

    return moved(optimize.minimize(cost, np.zeros(4), method="L-BFGS-B", options={"eps": 1e-3}).x)


def _fit_spread(
    current: Calibration, usual: float, outcomes: _Outcomes, groups: np.ndarray
) -> float:
    """As in a replicate, a group has one draw and one offset."""
    if not len(groups):
        return usual
    names, group = np.unique(groups, return_inverse=True)
    members = (np.ones(len(group)), (group, np.arange(len(group))))
    membership = sparse.csr_array(members, (len(names), len(group)))

    def cost(step: float) -> float:
        moved = replace(current, offset_spread=usual * np.exp(_LOG_SPREAD_SD * step))
        losses = [
            membership @ scores.log_loss(chance, outcomes.weights[:, None])
            for chance in chances_by_offset(moved, outcomes.candidates)
        ]
        likelihood = logsumexp(-np.array(losses), (0, 2), OFFSET_WEIGHTS[:, None, None]).sum()
        return float(step**2 / 2 - likelihood)

    return float(usual * np.exp(_LOG_SPREAD_SD * optimize.minimize_scalar(cost, bounds=(-3, 3)).x))


def _detection_level(calibration: Calibration, comparisons: Sequence[Comparison]) -> float:
    """Of the levels whose F1 is close to the best, the one nearest to half of that.

    With true probabilities that half is the best level, and it holds on other
    patients better than whichever level happens to win on a few.
    """
    candidates = Candidates.concatenate([comparison.candidates for comparison in comparisons])
    probability = cell_probabilities(calibration, candidates)
    weights = np.concatenate([comparison.weights for comparison in comparisons])
    labelled = sum(len(comparison.marks.cells) for comparison in comparisons)
    is_clear, is_true = weights % 1 == 0, weights == 1
    if not is_true.any():
        return 0.5
    levels, f1 = scores.f1_curve(probability[is_clear], is_true[is_clear], labelled)
    good = np.flatnonzero(f1 >= f1.max() - _NEARLY_BEST_F1)
    last = good[np.argmin(np.abs(levels[good] - f1.max() / 2))]
    next_level = np.append(levels, 0)[last + 1]
    return float(np.clip((levels[last] + next_level) / 2, 0.1, 0.7))
