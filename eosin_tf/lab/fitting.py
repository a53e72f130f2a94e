"""The posterior of a lab's slope, offset and rate of missed cells, on a grid.

A reader errs now and then. Without a term for that, a few slips among thousands of faint
candidates would pass for cells that the model overlooks, and multiply the count.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import logsumexp

from eosin_tf.inference.logistic import expit
from eosin_tf.lab.population import Scored
from eosin_tf.lab.readings import Clicks, Judged, Readings, ReadWindow
from eosin_tf.model.calibration import Calibration
from eosin_tf.result.replicates import REPLICATES

_OFFSET_STEP, _LOG_SLOPE_STEP = 0.2, 0.12
_OFFSETS = np.arange(-28, 29) * _OFFSET_STEP
_SLOPES = np.exp(np.arange(-13, 9) * _LOG_SLOPE_STEP)
_MISSED = np.geomspace(0.002, 1.5, 18)
# The prior is the model's own calibration, with these spreads. The offset's has Student's tails.
_OFFSET_SCALE, _OFFSET_DEGREES, _LOG_SLOPE_SD = 0.9, 3, 0.6
_LEAST_MISSED, _LOG_MISSED_SD = 0.04, 1.4
_SLIP_RATES = np.array([0.001, 0.03, 0.08, 0.16])
_SLIP_PRIOR = np.array([0.93, 0.02, 0.035, 0.015])
_CROWD_SHARE_PRIOR = {1.0: 0.5, 0.5: 0.2, 0.2: 0.15, 0.0: 0.15}
_CLICK_WEIGHT = 0.5  # Of a verdict. The candidates of one window share their errors.
_LEAST_SLIDE_SPREAD, _LOG_SLIDE_SPREAD_SD = 0.2, 0.5
_SLIDE_OFFSETS, _SLIDE_OFFSET_WEIGHTS = np.polynomial.hermite_e.hermegauss(15)


@dataclass(frozen=True)
class Posterior:
    """The arrays are `[replicate]`: draws.

    Attributes:
        slips: The share of verdicts that contradict the truth.
        crowd_share: Of the model's discount for crowds. The draws are all for this one value.
    """

    slopes: np.ndarray
    offsets: np.ndarray
    missed_per_cell: np.ndarray
    slips: np.ndarray
    crowd_share: float = 1.0

    def chances(self, candidates: Scored, spread: float) -> np.ndarray:
        """`[candidate]`: under the mean curve, as `predict` will give them."""
        spread = float(np.hypot(spread, self.offsets.std()))
        candidates = candidates.with_crowd_share(self.crowd_share)
        return cell_chances(candidates, self.slopes.mean(), self.offsets.mean(), spread)

    def totals(self, candidates: Scored, judged: Judged, spread: float) -> np.ndarray:
        """`[replicate]`: the expected number of cells, with those that it overlooks."""
        unread = candidates[np.delete(np.arange(len(candidates)), judged.rows)]
        unread = unread.with_crowd_share(self.crowd_share)
        # Millions of candidates have a few hundred scores, once those are rounded.
        rounded = np.column_stack([unread.logits, unread.spreads]).round(1)
        kinds, sizes = np.unique(rounded, axis=0, return_counts=True)
        alike = Scored(sizes, kinds, kinds[:, 0], kinds[:, 1], np.zeros(len(kinds)))
        chances = cell_chances(alike, self.slopes[:, None], self.offsets[:, None], spread)
        return np.asarray((chances @ sizes + judged.verdicts.sum()) * (1 + self.missed_per_cell))


def cell_chances(
    candidates: Scored, slope: np.ndarray | float, offset: np.ndarray | float, spread: float
) -> np.ndarray:
    """`[..., candidate]`: the mean over its draws and a normal offset, as MacKay has it."""
    variance = (slope * candidates.spreads) ** 2 + spread**2
    return expit((slope * candidates.logits + offset) / np.sqrt(1 + np.pi / 8 * variance))


def fit_lab(candidates: Scored, readings: Readings, base: Calibration) -> Posterior:
    """Draws from the posterior, the same for the same verdicts.

    Args:
        candidates: The population.
        readings: What the lab has read.
        base: The model's calibration.
    """
    spread = usual_slide_spread(base)
    crowd_share = _likeliest_crowd_share(candidates[readings.judged.rows], readings.judged, spread)
    candidates = candidates.with_crowd_share(crowd_share)

    def on_grid(rows: np.ndarray) -> np.ndarray:
        return _on_grid(candidates[rows], spread)

    judged, chances = readings.judged, on_grid(readings.judged.rows)
    as_read = (_as_read(chances, rate) for rate in _SLIP_RATES)
    by_slips = np.stack([_log_likelihood(one, judged).sum(-1) for one in as_read], -1)
    log_posterior = _log_prior(base) + by_slips[..., None, :]
    for window in readings.windows:
        if window.clicks is None:
            rows = np.append(window.others, window.centre)
            log_posterior += _typed_window(window, on_grid(rows))[..., None]
        else:
            in_window = window.clicks.judged
            by_clicks = _clicks(in_window, on_grid(in_window.rows))
            log_posterior += _CLICK_WEIGHT * by_clicks[..., None, :]
            log_posterior += _overlooked(window.clicks, on_grid(window.clicks.faint))
    return replace(_draws(np.exp(log_posterior - log_posterior.max())), crowd_share=crowd_share)


def _likeliest_crowd_share(asked: Scored, judged: Judged, spread: float) -> float:
    """In some labs, true cells look doubtful enough to pass for a crowd of look-alikes."""

    def log_posterior(share: float) -> float:
        chances = _as_read(_on_grid(asked.with_crowd_share(share), spread), _SLIP_RATES[1])
        by_curve = _log_likelihood(chances, judged).sum(-1) + _log_prior_of_curves()
        return float(logsumexp(by_curve) + np.log(_CROWD_SHARE_PRIOR[share]))

    return max(_CROWD_SHARE_PRIOR, key=log_posterior)


def _on_grid(candidates: Scored, spread: float) -> np.ndarray:
    """`[slope, offset, candidate]`: its chance of being a cell."""
    slopes, offsets = _SLOPES[:, None, None], _OFFSETS[:, None]
    return cell_chances(candidates, slopes, offsets, spread).astype(np.float32)


def usual_slide_spread(base: Calibration) -> float:
    return max(base.patient_spread, _LEAST_SLIDE_SPREAD)


def fit_slide_spread(
    candidates: Scored, judged: Judged, posterior: Posterior, base: Calibration
) -> float:
    """How far the lab's slides differ. Few verdicts on each leave it at the model's own."""
    chosen = candidates[judged.rows].with_crowd_share(posterior.crowd_share)
    steps = np.linspace(-3, 3, 25)
    spreads = usual_slide_spread(base) * np.exp(_LOG_SLIDE_SPREAD_SD * steps)
    offsets = posterior.offsets.mean() + spreads[:, None, None] * _SLIDE_OFFSETS[:, None]
    chances = cell_chances(chosen, posterior.slopes.mean(), offsets, 0)
    by_candidate = _log_likelihood(_as_read(chances, posterior.slips.mean()), judged)
    by_slide = by_candidate @ (chosen.slide[:, None] == np.unique(chosen.slide))
    likelihoods = _SLIDE_OFFSET_WEIGHTS @ np.exp(by_slide - by_slide.max((0, 1)))
    log_posterior = np.log(likelihoods + 1e-300).sum(-1) - steps**2 / 2
    weights = np.exp(log_posterior - log_posterior.max())
    return float(weights @ spreads / weights.sum())


def _as_read(chances: np.ndarray, slip_rate: float) -> np.ndarray:
    return np.float32(slip_rate) + np.float32(1 - 2 * slip_rate) * chances


def _log_likelihood(yes_chances: np.ndarray, judged: Judged) -> np.ndarray:
    verdicts = judged.verdicts.astype(np.float32)
    return np.asarray(verdicts * np.log(yes_chances) + (1 - verdicts) * np.log1p(-yes_chances))


def _clicks(by_clicks: Judged, chances: np.ndarray) -> np.ndarray:
    """`[slope, offset, slip rate]`. A slip moves a click from a cell to any of the candidates."""
    anywhere = (by_clicks.verdicts.sum() + 0.5) / (len(by_clicks) + 1)
    as_clicked = ((1 - rate) * chances + rate * anywhere for rate in _SLIP_RATES)
    return np.stack([_log_likelihood(one, by_clicks).sum(-1) for one in as_clicked], -1)


def _overlooked(clicks: Clicks, faint_chances: np.ndarray) -> np.ndarray:
    """`[slope, offset, missed rate, slip rate]`, by Poisson.

    Such a click is a cell that the curve expects among the faint, a missed one, or a slip.
    """
    by_curve = faint_chances.sum(-1)[..., None, None]
    means = by_curve + np.add.outer(_MISSED, _SLIP_RATES) * (clicks.found + 0.5)
    return np.asarray(clicks.overlooked * np.log(means) - means)


def _typed_window(window: ReadWindow, chances: np.ndarray) -> np.ndarray:
    """`[slope, offset, missed rate]`, for a count that has Student's tails around its mean."""
    missed = _MISSED * (chances[..., :-1].sum(-1, keepdims=True) + 0.5)
    mean = chances.sum(-1, keepdims=True) + missed
    variance = (chances * (1 - chances)).sum(-1, keepdims=True) + missed + 0.25
    squares = (window.cells - mean) ** 2 / variance
    return np.asarray(-0.5 * np.log(variance) - 4.5 * np.log1p(squares / 8))


def _log_prior_of_curves() -> np.ndarray:
    """`[slope, offset]`."""
    slope = -((np.log(_SLOPES) / _LOG_SLOPE_SD) ** 2) / 2
    offset = (
        -(_OFFSET_DEGREES + 1) / 2 * np.log1p((_OFFSETS / _OFFSET_SCALE) ** 2 / _OFFSET_DEGREES)
    )
    return np.add.outer(slope, offset)


def _log_prior(base: Calibration) -> np.ndarray:
    """`[slope, offset, missed rate, slip rate]`."""
    usual_missed = max(base.missed_per_cell, _LEAST_MISSED)
    missed = -((np.log(_MISSED / usual_missed) / _LOG_MISSED_SD) ** 2) / 2
    return np.add.outer(_log_prior_of_curves(), np.add.outer(missed, np.log(_SLIP_PRIOR)))


def _draws(weights: np.ndarray) -> Posterior:
    """At even steps through the posterior, and each anywhere within its square of the grid."""
    random = np.random.default_rng(0)
    ends = np.cumsum(weights.ravel())
    picks = np.searchsorted(ends, (random.permutation(REPLICATES) + 0.5) / REPLICATES * ends[-1])
    slope, offset, missed, slips = np.unravel_index(picks, weights.shape)
    within = random.uniform(-0.5, 0.5, (2, REPLICATES))
    return Posterior(
        slopes=_SLOPES[slope] * np.exp(_LOG_SLOPE_STEP * within[0]),
        offsets=_OFFSETS[offset] + _OFFSET_STEP * within[1],
        missed_per_cell=_MISSED[missed],
        slips=_SLIP_RATES[slips],
    )
