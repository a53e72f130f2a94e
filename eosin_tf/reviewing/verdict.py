"""What a result's review comes to, for tables. It is cached, since tables list thousands."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from eosin_tf import __version__
from eosin_tf.analysis.loading import load_result
from eosin_tf.analysis.result import Result
from eosin_tf.analysis.summary import Summary
from eosin_tf.clinical import DIAGNOSTIC
from eosin_tf.errors import UserError
from eosin_tf.labels.decisions import Review, review_files
from eosin_tf.reviewing.tally import match_verdicts, page_points, recount
from eosin_tf.storage import from_json, json_hash, read_versioned, write_json

NOT_REVIEWED, IN_PROGRESS = "not reviewed", "in progress"
ALL_EXCLUDED, ANOTHER_SCAN, UNREADABLE = "no tissue left", "made on another scan", "unreadable"
_SETTLED = {"high": f"settled: {DIAGNOSTIC} or more", "low": f"settled: under {DIAGNOSTIC}"}
_CACHE, _CACHE_FORMAT = ".reviewed.json", 1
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


@dataclass(frozen=True)
class _Cached:
    format_version: int
    key: str
    verdict: Verdict


def review_verdict(folder: Path, summary: Summary) -> Verdict:
    stats = [(path.name, path.stat()) for path in review_files(folder)]
    if not stats:
        return Verdict(NOT_REVIEWED)
    key = json_hash(
        [__version__, summary.result_id, [(n, s.st_size, s.st_mtime_ns) for n, s in stats]]
    )
    with suppress(UserError, ValueError):
        cached = from_json(_Cached, read_versioned(folder / _CACHE, _CACHE_FORMAT))
        if cached.key == key:
            return cached.verdict
    try:
        result = load_result(folder)
    except UserError:
        return Verdict(UNREADABLE)
    verdict = _judge(result, result.review) if result.review else Verdict(ANOTHER_SCAN)
    with suppress(OSError):  # The folder may be read-only.
        write_json(folder / _CACHE, _Cached(_CACHE_FORMAT, key, verdict), None)
    return verdict


def _judge(result: Result, review: Review) -> Verdict:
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


def _fits(result: Result, review: Review) -> bool:
    """A download of format 1 does not name its image, but its eosinophils must be there."""
    accepted = [cell for cell in review.cells if cell.verdict == "accepted" and cell.outline]
    candidates = page_points(result)[: len(result.cells)]
    return len(match_verdicts(candidates, accepted, review.mpp)) >= _LEAST_MATCHED_SHARE * len(
        accepted
    )
