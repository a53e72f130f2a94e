"""Every figure, from pooled evidence, and its bootstrap interval over groups."""

import warnings
from collections.abc import Sequence

import numpy as np
from scipy import stats

from eosin_tf.clinical import DIAGNOSTIC
from eosin_tf.evaluation.evidence import CellRows, Evidence, ImageRows
from eosin_tf.evaluation.metrics_file import Counts, Curves, Measured, plain
from eosin_tf.evaluation.pixel_sums import ENTROPY_PLACES, UNCERTAINTIES
from eosin_tf.metrics import pixels, scores
from eosin_tf.metrics.pixels import Confusion
from eosin_tf.metrics.scores import mean, ratio

_RESAMPLES = 300
_LEAST_CANDIDATE = 0.1  # Fainter candidates are so many that they would flatter the calibration.
_LARGE_COUNT = 10
_NORMAL_95 = 1.645  # Standard deviations to either end of a 90% interval.
Figures = dict[str, float]


def figures(evidence: Evidence) -> Figures:
    """docs/evaluation.md defines each."""
    return _cells(evidence) | _counts(evidence.images) | _pixels(evidence) | _claims(evidence)


def _cells(evidence: Evidence) -> Figures:
    cells, labelled = evidence.cells, int(evidence.images.labelled.sum())
    scored = cells.is_scored
    is_false = cells.weight[scored] == 0
    detected, found = len(is_false), int(np.count_nonzero(~is_false))
    probability, weight = _likely_candidates(cells)
    doubts = {"doubt": 1 - cells.probability} | dict(
        zip(UNCERTAINTIES, cells.uncertainty.T, strict=True)
    )
    result = {
        "cells_labelled": labelled,
        "cells_detected": detected,
        "cells_found": found,
        "candidate_recall": ratio(np.count_nonzero(cells.weight == 1), labelled),
        "cell_precision": ratio(found, detected),
        "cell_recall": ratio(found, labelled),
        "cell_f1": float(scores.dice(found, detected, labelled)),
        "false_cells_per_mm2": ratio(detected - found, evidence.sums.area_mm2),
        "cell_nll": mean(scores.log_loss(probability, weight)),
        "cell_brier": mean((probability - weight) ** 2),
        "cell_calibration_error": scores.calibration_error(scores.reliability(probability, weight)),
    }
    for name, doubt in doubts.items():
        result[f"false_cell_auroc_{name}"] = scores.auroc(doubt[scored], is_false)
    return result


def _likely_candidates(cells: CellRows) -> tuple[np.ndarray, np.ndarray]:
    likely = cells.probability >= _LEAST_CANDIDATE
    return cells.probability[likely], cells.weight[likely]


def _counts(images: ImageRows) -> Figures:
    truth, count, low, high = images.labelled_count, images.count, images.low, images.high
    result = {
        "labelled_count": float(truth.sum()),
        "detected_over_labelled": ratio(images.detected.sum(), truth.sum()),
        "count_over_labelled": ratio(count.sum(), truth.sum()),
        "count_mean_absolute_error": mean(np.abs(count - truth)),
        "count_bias": mean(count - truth),
        "count_concordance": scores.concordance(count, truth),
        "count_agreement_at_15": mean((count >= DIAGNOSTIC) == (truth >= DIAGNOSTIC)),
    }
    most, poisson = np.maximum(truth, images.detected), _NORMAL_95 * np.sqrt(count)
    covered = (low <= truth) & (truth <= high)
    own_score = scores.interval_score(low, high, truth)
    poisson_score = scores.interval_score(np.maximum(count - poisson, 0), count + poisson, truth)
    relative_width = (high - low) / np.maximum(count, 1)
    for suffix, chosen in (("", most > 0), ("_large", most >= _LARGE_COUNT)):
        typical_width = float(np.median(relative_width[chosen])) if chosen.any() else np.nan
        result |= {
            f"interval_images{suffix}": int(chosen.sum()),
            f"interval_coverage{suffix}": mean(covered[chosen]),
            f"interval_width{suffix}": mean((high - low)[chosen]),
            f"interval_width_over_count{suffix}": typical_width,
            f"interval_score{suffix}": mean(own_score[chosen]),
            f"poisson_interval_score{suffix}": mean(poisson_score[chosen]),
        }
    return result


def _pixels(evidence: Evidence) -> Figures:
    sums, dice = evidence.sums, evidence.images.dice
    overall = Confusion(*sums.confusion)
    result = {
        "dice": overall.dice,
        "dice_per_image": mean(dice[np.isfinite(dice)]),
        "iou": overall.iou,
    }
    for suffix, counts, confusion in (
        ("", sums.probability, overall),
        ("_near", sums.probability_near, Confusion(*sums.confusion_near)),
    ):
        result |= {
            f"pixel_nll{suffix}": pixels.mean_log_loss(counts),
            f"pixel_brier{suffix}": pixels.brier_score(counts),
            f"pixel_accuracy{suffix}": confusion.accuracy,
            f"pixel_calibration_error{suffix}": scores.calibration_error(
                pixels.pixel_reliability(counts)
            ),
        }
    for name, errors in zip(UNCERTAINTIES, sums.errors, strict=True):
        result[f"pixel_error_auroc_{name}"] = scores.binned_auroc(*errors)
    return result | {"mean_epistemic": ratio(*sums.epistemic_everywhere)}


def _claims(evidence: Evidence) -> Figures:
    """The paper's three, each as a difference or correlation whose interval can exclude zero."""
    entropy = {
        place: ratio(*pair)
        for place, pair in zip(ENTROPY_PLACES, evidence.sums.entropy, strict=True)
    }
    result = {f"entropy_{place}": value for place, value in entropy.items()} | {
        "claim_border_minus_inside": entropy["border"] - entropy["inside"],
        "claim_border_minus_outside": entropy["border"] - entropy["outside"],
        "claim_clusters_minus_single": entropy["around_clusters"] - entropy["around_single"],
    }
    images = evidence.images
    for name in ("aleatoric_everywhere", "aleatoric_in_cells"):
        pairs = np.array([getattr(images, name), images.dice])
        pairs = pairs[:, np.isfinite(pairs).all(0) & (images.labelled > 0)]
        varies = pairs.shape[1] > 2 and np.ptp(pairs, axis=1).all()
        result[f"claim_dice_spearman_{name}"] = (
            stats.spearmanr(*pairs).statistic if varies else np.nan
        )
    return result


def with_intervals(groups: Sequence[Evidence], seed: int) -> Measured:
    """Each figure with its 95% percentile interval. One group gives no interval."""
    values = figures(Evidence.pool(groups))
    bounds = np.full((len(values), 2), np.nan)
    if len(groups) > 1:
        picks = np.random.default_rng(seed).integers(len(groups), size=(_RESAMPLES, len(groups)))
        resampled = [
            list(figures(Evidence.pool([groups[n] for n in pick])).values()) for pick in picks
        ]
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # All-NaN figures.
            bounds = np.nanpercentile(resampled, [2.5, 97.5], axis=0).T
    return Measured(
        images=sum(len(group.images.labelled) for group in groups),
        groups=len(groups),
        figures={name: plain(value) for name, value in values.items()},
        intervals={
            name: (plain(low), plain(high)) if np.isfinite(low) else None
            for name, (low, high) in zip(values, bounds, strict=True)
        },
    )


def curves(evidence: Evidence) -> Curves:
    """The points that the plots show."""
    cells, sums, images = evidence.cells, evidence.sums, evidence.images
    scored, shares = cells.is_scored, np.linspace(0.05, 1, 20)
    risk = {}
    if scored.any():
        risks = scores.risk_coverage(1 - cells.probability[scored], cells.weight[scored] == 0)
        risk["cells, by 1 − probability"] = risks[np.ceil(shares * len(risks)).astype(int) - 1]
    for name, errors in zip(UNCERTAINTIES, sums.errors, strict=True):
        right, wrong = np.cumsum(errors, axis=1)
        kept = shares * (right[-1] + wrong[-1])
        if kept.any():
            risk[f"pixels near cells, by {name}"] = (
                np.interp(kept, [0, *(right + wrong)], [0, *wrong]) / kept
            )
    return Curves(
        reliability={
            "cells": scores.reliability(*_likely_candidates(cells)),
            "all pixels": pixels.pixel_reliability(sums.probability),
            "pixels near cells": pixels.pixel_reliability(sums.probability_near),
        },
        coverage=shares.round(2).tolist(),
        risk={name: values.round(4).tolist() for name, values in risk.items()},
        counts=Counts(
            *(
                rows.tolist()
                for rows in (images.labelled_count, images.count, images.low, images.high)
            )
        ),
    )
