"""What a result's review comes to: whether the case is settled."""

from dataclasses import dataclass

from eosin_tf.clinical import DIAGNOSTIC
from eosin_tf.counting.reviewed import match_verdicts, recount
from eosin_tf.result.data import ResultData
from eosin_tf.result.decisions import Review

NOT_REVIEWED, IN_PROGRESS = "not reviewed", "in progress"
ALL_EXCLUDED, ANOTHER_SCAN, UNREADABLE = "no tissue left", "made on another scan", "unreadable"
_SETTLED = {"high": f"settled: {DIAGNOSTIC} or more", "low": f"settled: under {DIAGNOSTIC}"}
_LEAST_MATCHED_SHARE = 0.3


@dataclass(frozen=True)
class Verdict:
    """`totals` is the reviewed peak in each replicate; None where the review gives no peak."""

    status: str
    totals: list[int] | None = None
    readers: tuple[str, ...] = ()

    @property
    def is_settled(self) -> bool:
        return self.status in _SETTLED.values()


def judge_review(result: ResultData, review: Review) -> Verdict:
    if not review.standing:
        return Verdict(NOT_REVIEWED)
    if not review.input_hash and not _fits(result, review):
        return Verdict(ANOTHER_SCAN)
    tally, readers = recount(result, review), tuple(review.readers)
    if not result.findings.fields:
        return Verdict(IN_PROGRESS, None, readers)
    if tally.totals is None:
        return Verdict(ALL_EXCLUDED, None, readers)
    settled = tally.settled(DIAGNOSTIC)
    return Verdict(_SETTLED[settled] if settled else IN_PROGRESS, tally.totals.tolist(), readers)


def _fits(result: ResultData, review: Review) -> bool:
    """A download of format 1 does not name its image, but its eosinophils must be there."""
    accepted = [cell for cell in review.cells if cell.verdict == "accepted" and cell.outline]
    matched = match_verdicts(result, accepted)
    return len(matched) >= _LEAST_MATCHED_SHARE * len(accepted)
