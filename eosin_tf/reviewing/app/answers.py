"""The count under decisions, as the page asks for it. `scripts/types.d.ts` has the same shapes."""

from dataclasses import dataclass, replace

import numpy as np

from eosin_tf.clinical import THRESHOLDS
from eosin_tf.counting.estimates import chance, estimate
from eosin_tf.counting.reviewed import (
    DecidedPoints,
    Settled,
    decide_points,
    field_geometry,
    fullest_fields,
    recount,
)
from eosin_tf.counting.search import distances
from eosin_tf.result.counts import Estimate
from eosin_tf.result.data import ResultData
from eosin_tf.result.decisions import Action, CellVerdict, Position


@dataclass(frozen=True)
class Question:
    """The page's actions, and the centres of the fields that it means, in the input's pixels."""

    actions: list[Action]
    centres: list[Position]


@dataclass(frozen=True, kw_only=True)
class FieldCount(Estimate):
    """`rows` are the points that the field holds."""

    centre: Position
    rows: list[int]


@dataclass(frozen=True)
class AtThreshold:
    chance: float
    settled: Settled


@dataclass(frozen=True)
class Answer:
    """`verdicts`, `counts` and `excluded` are by point, as in `DecidedPoints`.

    `peak` is None, and `thresholds` empty, where no tissue is left to count in.
    """

    peak: Estimate | None
    thresholds: dict[int, AtThreshold]
    most_accepted: int
    fields: list[FieldCount]
    verdicts: dict[int, CellVerdict]
    counts: list[bool]
    excluded: list[bool]


def answer(result: ResultData, question: Question) -> Answer:
    """Before any decision, the peak is the stored one, which a finer search found."""
    review = result.review_of(question.actions)
    tally = recount(result, review)
    if tally.totals is not None and result.replicate_peaks and not review.standing:
        tally = replace(tally, totals=result.replicate_peaks.totals)
    points, totals = tally.points, tally.totals
    _, radius = field_geometry(result)
    peak, thresholds = None, {}
    if totals is not None:
        peak = estimate(totals)
        for least in THRESHOLDS.values():
            thresholds[least] = AtThreshold(chance(totals >= least), tally.settled(least))
    return Answer(
        peak=peak,
        thresholds=thresholds,
        most_accepted=tally.most_accepted,
        fields=[_count_field(points, centre, radius) for centre in question.centres],
        verdicts=points.verdicts,
        counts=points.counts.tolist(),
        excluded=points.is_excluded.tolist(),
    )


def further_field(result: ResultData, question: Question) -> FieldCount | None:
    """The fullest field whose centre lies in none of the question's fields."""
    points = decide_points(result, result.review_of(question.actions))
    _, radius = field_geometry(result)
    centres = fullest_fields(points, radius)
    taken = np.reshape(question.centres, (-1, 2))
    is_free = (distances(centres, taken) > radius).all(1)
    if not is_free.any():
        return None
    x, y = centres[is_free][0].tolist()
    return _count_field(points, (x, y), radius)


def _count_field(points: DecidedPoints, centre: Position, radius: float) -> FieldCount:
    rows = points.rows_in(centre, radius)
    counted = estimate(points.weights[rows].sum(0))
    return FieldCount(**vars(counted), centre=centre, rows=rows.tolist())
