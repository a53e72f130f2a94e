"""A rule over several fields, under a reader's decisions. Its weakest field decides."""

from dataclasses import replace

import numpy as np

from eosin_tf.counting.criterion import LEAST_GAP_RADII, choose_fields
from eosin_tf.counting.decided import ROUNDING_SLACK, DecidedPoints, field_geometry
from eosin_tf.counting.reviewed import Tally, can_be_low, likeliest_field, medians
from eosin_tf.counting.search import distances, totals_in_fields
from eosin_tf.result.data import ResultData
from eosin_tf.result.decisions import Review
from eosin_tf.result.replicates import ChosenFields


def recount_criterion(
    result: ResultData, review: Review, peak: Tally
) -> tuple[Tally, ChosenFields | None]:
    """The tally that answers a result's question, and the criterion's fields if it has one.

    Args:
        result: Without a criterion, its question is the peak's.
        review: The decisions.
        peak: Their tally of the peak.
    """
    rule, chosen, points = result.findings.criterion, result.criterion_fields, peak.points
    if rule is None or chosen is None or peak.totals is None:
        return peak, None
    if rule.fields == 1:
        return peak, replace(chosen, totals=peak.totals[:, None])
    shown, radius = field_geometry(result)
    known = np.vstack([shown, *(area.centre for area in review.areas if area.centre)])
    reach, likeliest = radius + ROUNDING_SLACK, shown
    if review.standing:
        chosen = choose_fields(points.positions, points.weights, reach, rule, known)
        expected = points.weights.mean(1, keepdims=True)
        (likeliest,) = choose_fields(points.positions, expected, reach, rule, known).centres
        likeliest = likeliest[np.isfinite(likeliest[:, 0])]

    # A "no" rests on the fullest of those fields that falls short.
    centres = likeliest if len(likeliest) else shown
    counts = medians(totals_in_fields(points.positions, points.weights, reach, centres))
    is_short = counts < rule.threshold
    deciding = np.argmax(np.where(is_short, counts, -1)) if is_short.any() else np.argmin(counts)
    field = likeliest_field(points, centres[[deciding]], counts[deciding], reach)
    tally = replace(
        peak,
        totals=chosen.totals[:, -1].astype(int),
        most_accepted=_accepted_in_each(points, known, radius, rule.fields),
        peak_field=field,
        may_settle_low=field.is_read and can_be_low(result.findings),
    )
    return tally, chosen


def _accepted_in_each(
    points: DecidedPoints, centres: np.ndarray, radius: float, fields: int
) -> int:
    """The most accepted cells that so many of these fields each hold, without overlapping."""
    inside = distances(centres, points.positions[points.is_accepted]) <= radius + ROUNDING_SLACK
    accepted = inside.sum(1)
    is_apart = distances(centres, centres) >= LEAST_GAP_RADII * radius
    best = 0
    for order in (np.arange(len(centres)), np.argsort(-accepted, kind="stable")):
        taken: list[int] = []
        for number in order:
            if len(taken) < fields and is_apart[number, taken].all():
                taken.append(number)
        if len(taken) == fields:
            best = max(best, int(accepted[taken].min()))
    return best
