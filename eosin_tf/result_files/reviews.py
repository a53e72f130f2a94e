"""The review files in a result folder."""

from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from eosin_tf.labels.reviews import read_review, review_files, review_geojson
from eosin_tf.result.data import ResultData
from eosin_tf.result.decisions import Action, Review, merge_reviews
from eosin_tf.result.summary import Summary
from eosin_tf.storage import first_free, write_json

LOCK = ".lock"


@dataclass(frozen=True)
class FoundReviews:
    """`review` merges the files made on this image; `foreign` are those made on another."""

    review: Review | None
    foreign: list[Path]


def find_reviews(folder: Path, summary: Summary) -> FoundReviews:
    reviews = {path: read_review(path) for path in review_files(folder)}
    own_hashes = ("", summary.input_hash)
    foreign = [path for path, review in reviews.items() if review.input_hash not in own_hashes]
    own = [review for path, review in reviews.items() if path not in foreign]
    return FoundReviews(merge_reviews(own) if own else None, foreign)


def add_actions(folder: Path, result: ResultData, actions: list[Action]) -> Review:
    """Save them with all that the folder holds already, and return the whole review."""
    with FileLock(folder / LOCK):
        found = find_reviews(folder, result.findings)
        reviews = [result.review_of(actions), *filter(None, [found.review])]
        merged = merge_reviews(reviews)
        name = result.findings.input.file_stem
        target = folder / f"{name}.review.geojson"
        if target in found.foreign:
            target.rename(first_free(lambda number: folder / f"{name}.review ({number}).geojson"))
        write_json(target, review_geojson(merged), None)
    return merged
