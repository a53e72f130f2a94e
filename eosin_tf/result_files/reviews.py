"""The review files in a result folder. One is the folder's own, and takes in all the others."""

import stat
from dataclasses import dataclass, field
from pathlib import Path

from filelock import FileLock

from eosin_tf.counting.decided import match_verdicts
from eosin_tf.errors import UserError
from eosin_tf.images.files import printable
from eosin_tf.labels.reviews import DamagedReview, read_review, review_files, review_geojson
from eosin_tf.origins import cohort_folder
from eosin_tf.result.data import ResultData
from eosin_tf.result.decisions import Action, Review, merge_reviews
from eosin_tf.reviewing.page.setting import LOCKED
from eosin_tf.storage import first_free, write_json

LOCK = ".lock"  # Held by whoever writes in a folder.
REVIEWS_LOCK = "reviews-lock.json"  # In a results folder whose reviews may no longer change.
OWN_FILE = "saved-by-eosin.review.geojson"  # No download has this name.
_LEAST_MATCHED_SHARE = 0.3


@dataclass
class FoundReviews:
    """What a result's folder holds.

    Attributes:
        review: All that counts, merged.
        own: The content of `OWN_FILE`, if that counts.
        foreign: The reviews that were made on another scan.
        notes: A sentence for each file that does not count.
    """

    review: Review | None = None
    own: Review | None = None
    foreign: list[Review] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def is_locked(folder: Path) -> bool:
    """Whether the results folder that holds this result is locked."""
    return (cohort_folder(folder) / REVIEWS_LOCK).exists()


def find_reviews(folder: Path, result: ResultData) -> FoundReviews:
    """A file that does not count spoils none of the others."""
    found, fitting = FoundReviews(), []
    for path in sorted(review_files(folder), key=lambda path: path.name != OWN_FILE):
        name = printable(path.name)
        try:
            review = read_review(path)
        except DamagedReview as error:
            found.notes.append(f"{name} {error.cause}, so it does not count.")
            continue
        if not _is_of(result, review):
            found.foreign.append(review)
            found.notes.append(f"{name} was made on another scan, so it does not count.")
        elif path.name == OWN_FILE:
            found.own = review
            fitting.append(review)
        elif not is_locked(folder):
            fitting.append(review)
        elif _ids(review) - _ids(found.own):
            found.notes.append(f"{name} has decisions from after the lock, which do not count.")
    if fitting:
        found.review = merge_reviews([result.review_of([]), *fitting])
    return found


def add_actions(folder: Path, result: ResultData, actions: list[Action]) -> Review:
    """Save them with all that the folder holds already, and return the whole review."""
    with FileLock(folder / LOCK):
        found = find_reviews(folder, result)
        merged = merge_reviews([*filter(None, [found.review]), result.review_of(actions)])
        if _ids(merged) == _ids(found.own):
            return merged
        if is_locked(folder):
            raise UserError(f"{folder}: {LOCKED}")
        target = folder / OWN_FILE
        if target.exists() and found.own is None:
            target.rename(first_free(lambda n: target.with_stem(f"{target.stem} ({n})")))
        elif target.exists() and not target.stat().st_mode & stat.S_IWUSR:
            target.chmod(target.stat().st_mode | stat.S_IWUSR)  # Windows would not replace it.
        write_json(target, review_geojson(merged), None)
    return merged


def _ids(review: Review | None) -> set[str]:
    return {action.id for action in review.actions} if review else set()


def _is_of(result: ResultData, review: Review) -> bool:
    """A download of format 1 does not name its image, but its eosinophils must be there."""
    summary = result.findings
    if review.input_hash:
        return review.input_hash in (summary.input_hash, *summary.earlier_hashes)
    accepted = [cell for cell in review.cells if cell.verdict == "accepted" and cell.outline]
    return len(match_verdicts(result, accepted)) >= _LEAST_MATCHED_SHARE * len(accepted)
