"""The verdict on a result's folder. It is cached, since tables list thousands."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from eosin_tf.counting.verdict import ANOTHER_SCAN, NOT_REVIEWED, UNREADABLE, Verdict, judge_review
from eosin_tf.errors import UserError
from eosin_tf.labels.reviews import review_files
from eosin_tf.result.summary import Summary
from eosin_tf.result_files.loading import read_result
from eosin_tf.storage import from_json, json_hash, read_versioned, write_json
from eosin_tf.version import __version__

_CACHE, _CACHE_FORMAT = ".reviewed.json", 1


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
        result = read_result(folder)
    except UserError:
        return Verdict(UNREADABLE)
    verdict = judge_review(result, result.review) if result.review else Verdict(ANOTHER_SCAN)
    with suppress(OSError):  # The folder may be read-only.
        write_json(folder / _CACHE, _Cached(_CACHE_FORMAT, key, verdict), None)
    return verdict
