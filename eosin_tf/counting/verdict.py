"""What a result's review comes to: whether the case is settled, and whether its readers agree."""

from dataclasses import dataclass, field, replace
from itertools import combinations

import numpy as np
import shapely

from eosin_tf.clinical import DIAGNOSTIC, THRESHOLDS
from eosin_tf.counting.criterion import judge_fields
from eosin_tf.counting.estimates import estimate_peak
from eosin_tf.counting.histology import measure_histology
from eosin_tf.counting.reviewed import Settled, Tally, recount
from eosin_tf.counting.reviewed_criterion import recount_criterion
from eosin_tf.result.counts import Criterion, PeakEstimate, Rule
from eosin_tf.result.data import ResultData
from eosin_tf.result.decisions import ReadingKind, Review
from eosin_tf.result.replicates import REPLICATES

NOT_REVIEWED, IN_PROGRESS, DISAGREE = "not reviewed", "in progress", "readers disagree"
ALL_EXCLUDED, ANOTHER_SCAN, UNREADABLE = "no tissue left", "made on another scan", "unreadable"
_SETTLED = "settled: "
_MOST_GAP_CELLS, _MOST_GAP_SHARE = 5, 0.2  # Two counts past both differ. The share is of the mean.


@dataclass(frozen=True)
class Reading:
    """One reader's own result. `peak` is None where that reader has left no count."""

    reader: str
    kind: ReadingKind
    status: str
    peak: int | None
    decided_share: float | None

    @property
    def is_settled(self) -> bool:
        return self.status.startswith(_SETTLED)

    @property
    def in_words(self) -> str:
        return f"{self.reader}: {self.status if self.peak is None else self.peak}"


@dataclass(frozen=True)
class Verdict:
    """What counts for a slide.

    Attributes:
        status: At the diagnostic threshold or, where the result has a criterion, at that.
        totals: The reviewed peak in each replicate; None where the review gives no peak. For
            several readers, they run from the lowest count to the highest.
        statuses: By threshold, where the review gives a peak.
        peak: The estimate from `totals`; None too while the readers disagree.
        decided_share: How much of that peak is cells that a person accepted.
        epithelium_mm2: Under the reader's drawings.
        histology: `[replicate]` for each measure, under the decisions.
        criterion: Under the decisions. `weakest_field` has its replicates.
        readings: The blind readers' own results or, without any, those of the open review.
    """

    status: str
    totals: list[int] | None = None
    readers: tuple[str, ...] = ()
    statuses: dict[int, str] = field(default_factory=dict)
    peak: PeakEstimate | None = None
    decided_share: float | None = None
    epithelium_mm2: float | None = None
    histology: dict[str, list[float]] = field(default_factory=dict)
    criterion: Criterion | None = None
    weakest_field: list[int] | None = None
    readings: tuple[Reading, ...] = ()
    is_adjudicated: bool = False

    @property
    def is_settled(self) -> bool:
        return self.status.startswith(_SETTLED)

    def status_at(self, threshold: int) -> str:
        """`threshold` is 15, 6 or 1."""
        return self.statuses.get(threshold, self.status)


def sides_of(threshold: int) -> dict[str, str]:
    """The words for a peak that is `high` or `low` at a threshold."""
    if threshold == DIAGNOSTIC:
        return {"high": f"{threshold} or more", "low": f"under {threshold}"}
    return {"high": f"over {threshold}", "low": f"at most {threshold}"}


def sides_of_rule(rule: Rule) -> dict[str, str]:
    """The same for a criterion that is met, or not."""
    too_few = f"fewer than {rule.fields} fields with {rule.threshold} or more"
    return {"high": rule.in_words, "low": too_few if rule.fields > 1 else f"under {rule.threshold}"}


def judge_review(result: ResultData, review: Review) -> Verdict:
    """The final reading decides; without one the blind readings; without those the open one."""
    blind = {
        reader: _judge_central(result, review.only("blind", reader))
        for reader in review.blind_readers
    }
    if not blind:
        return _judge_open(result, review.only("open"))
    readings = tuple(_reading(reader, "blind", verdict) for reader, verdict in blind.items())
    if not review.is_adjudicated:
        return replace(_combined(list(blind.values())), readers=tuple(blind), readings=readings)
    final = _judge_central(result, review.only("final"))
    readers = tuple(dict.fromkeys([*blind, *final.readers]))
    return replace(final, readers=readers, readings=readings, is_adjudicated=True)


def counts_differ(one: int, other: int) -> bool:
    """Whether two readers' peaks need a third reader."""
    if any((one >= least) != (other >= least) for least in THRESHOLDS.values()):
        return True
    gap = abs(one - other)
    return gap > _MOST_GAP_CELLS and gap > _MOST_GAP_SHARE * (one + other) / 2


def _judge_open(result: ResultData, review: Review) -> Verdict:
    if not review.standing:
        return Verdict(NOT_REVIEWED)
    verdict = _judge(result, review, recount(result, review))
    standing, readings = replace(review, actions=review.standing), []
    for reader in review.readers or [""]:
        own = standing.only("open", reader)
        is_alone = len(own.actions) == len(standing.actions)
        own_verdict = verdict if is_alone else _judge(result, own, recount(result, own))
        readings.append(_reading(reader, "open", own_verdict))
    return replace(verdict, readings=tuple(readings))


def _judge_central(result: ResultData, review: Review) -> Verdict:
    """The count is the reader's alone, so there is none until a field is read to its end."""
    tally = recount(result, review)
    verdict = _judge(result, review, tally)
    if verdict.totals is None:
        return verdict
    if not tally.may_settle_high:
        return Verdict(IN_PROGRESS, readers=verdict.readers)
    return _with_totals(replace(verdict, decided_share=1.0), [tally.most_accepted])


def _judge(result: ResultData, review: Review, tally: Tally) -> Verdict:
    readers = tuple(review.readers)
    if tally.totals is None and any(area.verdict == "excluded" for area in review.areas):
        return Verdict(ALL_EXCLUDED, readers=readers)
    if tally.totals is None or not result.findings.fields:
        return Verdict(IN_PROGRESS, readers=readers)
    statuses = {
        threshold: _status(sides_of(threshold), tally.settled(least))
        for threshold, least in THRESHOLDS.items()
    }
    peak, highest = estimate_peak(tally.totals), tally.peak_field
    share = highest.accepted / peak.count if peak.count else float(highest.is_read)
    measured = measure_histology(result, tally.points, review.areas)
    verdict = Verdict(
        status=statuses[DIAGNOSTIC],
        totals=tally.totals.tolist(),
        readers=readers,
        statuses=statuses,
        peak=peak,
        decided_share=round(share, 2),
        epithelium_mm2=epithelium_mm2(result, review),
        histology={
            name: values.astype(float).round(3).tolist() for name, values in measured.items()
        },
    )
    rule = result.findings.criterion
    weakest, chosen = recount_criterion(result, review, tally)
    if rule is None or chosen is None:
        return verdict
    return replace(
        verdict,
        status=_status(sides_of_rule(rule), weakest.settled(rule.threshold)),
        criterion=judge_fields(chosen, rule),
        weakest_field=chosen.totals[:, -1].astype(int).tolist(),
    )


def _status(sides: dict[str, str], settled: Settled) -> str:
    return _SETTLED + sides[settled] if settled else IN_PROGRESS


def _reading(reader: str, kind: ReadingKind, verdict: Verdict) -> Reading:
    peak = verdict.peak.count if verdict.peak else None
    return Reading(reader, kind, verdict.status, peak, verdict.decided_share)


def _combined(verdicts: list[Verdict]) -> Verdict:
    """Of blind readers: settled only where all of them have settled it alike."""
    counts = [verdict.peak.count for verdict in verdicts if verdict.peak]
    without_tissue = [verdict for verdict in verdicts if verdict.status == ALL_EXCLUDED]
    if not counts:
        return Verdict(ALL_EXCLUDED if without_tissue == verdicts else IN_PROGRESS)
    answers = {verdict.status for verdict in verdicts if verdict.is_settled}
    do_counts_differ = any(counts_differ(*pair) for pair in combinations(counts, 2))
    if without_tissue or len(answers) > 1 or do_counts_differ:
        return replace(_with_totals(Verdict(DISAGREE), counts), peak=None)
    statuses = {}
    for threshold in THRESHOLDS:
        given = {verdict.status_at(threshold) for verdict in verdicts}
        statuses[threshold] = given.pop() if len(given) == 1 else IN_PROGRESS
    areas = [verdict.epithelium_mm2 for verdict in verdicts if verdict.epithelium_mm2 is not None]
    first = next(verdict for verdict in verdicts if verdict.peak)
    agreed = Verdict(
        status=answers.pop() if all(verdict.is_settled for verdict in verdicts) else IN_PROGRESS,
        statuses=statuses,
        decided_share=1.0,
        histology=first.histology,
        criterion=first.criterion,
        weakest_field=first.weakest_field,
        epithelium_mm2=round(sum(areas) / len(areas), 4) if areas else None,
    )
    return _with_totals(agreed, counts)


def _with_totals(verdict: Verdict, counts: list[int]) -> Verdict:
    totals = np.linspace(min(counts), max(counts), REPLICATES).round().astype(int)
    return replace(verdict, totals=totals.tolist(), peak=estimate_peak(totals))


def epithelium_mm2(result: ResultData, review: Review) -> float | None:
    """The epithelium's area under a reader's drawings. Glass in a drawing adds nothing."""
    stored_mm2, regions = result.findings.epithelium_mm2, result.regions
    drawings = [area for area in review.areas if area.verdict != "confirmed"]
    if stored_mm2 is None or regions.epithelium is None or not drawings:
        return stored_mm2
    tissue = shapely.union_all(list(regions.fragments.values()) or [shapely.box(*result.bounds)])
    before = after = regions.epithelium & tissue
    for area in drawings:
        is_added = area.verdict == "included"
        after = after | (area.geometry & tissue) if is_added else after - area.geometry
    # Outlines are coarser than the mask that was measured, so that measure sets the scale.
    pixel_mm2 = stored_mm2 / before.area if before.area else (result.findings.mpp / 1000) ** 2
    return float(round(after.area * pixel_mm2, 4))
