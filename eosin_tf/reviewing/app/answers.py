"""The count under decisions, as the page asks for it. `scripts/types.d.ts` has the same shapes."""

from dataclasses import dataclass, replace

import numpy as np

from eosin_tf.clinical import THRESHOLDS
from eosin_tf.counting.decided import DecidedPoints, decide_points, field_geometry
from eosin_tf.counting.estimates import chance, estimate
from eosin_tf.counting.lattice import Lattice
from eosin_tf.counting.reviewed import Settled, recount
from eosin_tf.counting.reviewed_criterion import recount_criterion
from eosin_tf.counting.search import distances
from eosin_tf.result.counts import Estimate
from eosin_tf.result.data import ResultData
from eosin_tf.result.decisions import Action, CellVerdict, Position
from eosin_tf.result.replicates import REPLICATES

_WORTH_A_LOOK = 0.5  # Expected cells among a field's undecided candidates.


@dataclass(frozen=True)
class Question:
    """The page's actions, and the centres of the fields that it means, in the input's pixels."""

    actions: list[Action]
    centres: list[Position]


@dataclass(frozen=True)
class FieldCount:
    """`rows` are the points that the field holds."""

    centre: Position
    rows: list[int]
    estimate: Estimate | None


@dataclass(frozen=True)
class AtThreshold:
    chance: float | None
    settled: Settled


@dataclass(frozen=True)
class Answer:
    """`verdicts`, `counts`, `excluded` and `confirmed` are by point, as in `DecidedPoints`.

    `peak` is None, and `thresholds` empty, where no tissue is left to count in. `unread_peak` is
    the centre of the likeliest peak, unless that has been read. Under a criterion, those two and
    `accepted_in_each` are about its fields.
    """

    peak: Estimate | None
    thresholds: dict[int, AtThreshold]
    most_accepted: int
    accepted_in_each: int
    unread_peak: Position | None
    fields: list[FieldCount]
    verdicts: dict[int, CellVerdict]
    counts: list[bool]
    excluded: list[bool]
    confirmed: list[bool]

    def without_model(self) -> "Answer":
        """For a central reader: no count or probability that is not the reader's own."""
        thresholds = {least: replace(at, chance=None) for least, at in self.thresholds.items()}
        fields = [replace(field, estimate=None) for field in self.fields]
        return replace(self, peak=None, thresholds=thresholds, fields=fields)


def answer(result: ResultData, question: Question) -> Answer:
    """Before any decision, the peak is the stored one, which a finer search found."""
    review = result.review_of(question.actions)
    tally = recount(result, review)
    if tally.totals is not None and result.replicate_peaks and not review.standing:
        tally = replace(tally, totals=result.replicate_peaks.totals)
    peak = None if tally.totals is None else estimate(tally.totals)
    own_count, rule = tally.most_accepted, result.findings.criterion
    tally, _ = recount_criterion(result, review, tally)
    points, totals = tally.points, tally.totals
    _, radius = field_geometry(result)
    thresholds = {}
    if totals is not None:
        for least in [rule.threshold] if rule else THRESHOLDS.values():
            thresholds[least] = AtThreshold(chance(totals >= least), tally.settled(least))
    has_unread_peak = totals is not None and not tally.peak_field.is_read
    return Answer(
        peak=peak,
        thresholds=thresholds,
        most_accepted=own_count,
        accepted_in_each=tally.most_accepted,
        unread_peak=tally.peak_field.centre if has_unread_peak else None,
        fields=[_count_field(points, centre, radius) for centre in question.centres],
        verdicts=points.verdicts,
        counts=points.counts.tolist(),
        excluded=points.is_excluded.tolist(),
        confirmed=points.is_confirmed.tolist(),
    )


def further_field(result: ResultData, question: Question) -> FieldCount | None:
    """The fullest field with cells to decide whose centre lies in none of the question's fields."""
    points = decide_points(result, result.review_of(question.actions))
    _, radius = field_geometry(result)
    is_undecided = points.counts & ~points.is_confirmed
    is_undecided[len(result.cells) :] = False
    is_undecided[[row for row, cell in points.verdicts.items() if cell.verdict != "unseen"]] = False
    expected = points.weights.sum(1) / REPLICATES
    lattice = Lattice(points.positions, radius)
    undecided = lattice.sums(expected * is_undecided)
    nodes = lattice.fullest(lattice.sums(expected) * (undecided > 0))
    taken = np.reshape(question.centres, (-1, 2))
    nodes = nodes[(distances(lattice.centres(nodes), taken) > radius).all(1)]
    least = min(_WORTH_A_LOOK, undecided[nodes].max(initial=0) / 2)
    for x, y in lattice.centres(nodes[undecided[nodes] >= least]).tolist():
        field = _count_field(points, (x, y), radius)
        if is_undecided[field.rows].any():  # The lattice may be wrong at a field's edge.
            return field
    return None


def _count_field(points: DecidedPoints, centre: Position, radius: float) -> FieldCount:
    rows = points.rows_in(centre, radius)
    return FieldCount(centre, rows.tolist(), estimate(points.weights[rows].sum(0)))
