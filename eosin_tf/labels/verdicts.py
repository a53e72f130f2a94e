"""What readers have decided about one image, in reviews and in a sample, as annotations."""

from collections.abc import Sequence
from pathlib import Path

import shapely

from eosin_tf.errors import UserError
from eosin_tf.images.files import known_hashes
from eosin_tf.images.source import Source
from eosin_tf.labels.reviews import read_review, review_annotations
from eosin_tf.labels.sample_file import read_sample, sample_shapes
from eosin_tf.labels.shapes import Annotations, Shape
from eosin_tf.origins import SAMPLE
from eosin_tf.result.decisions import merge_reviews

_SAME_CELL_UM = 4.0


def read_verdicts(paths: Sequence[Path], source: Source, name: str) -> Annotations:
    """Where both speak of a cell, the review holds.

    Args:
        paths: Review files, and then `sample.csv` if that has verdicts on the image.
        source: The image.
        name: Its `path` in the sample.
    """
    own_hashes = known_hashes(source.path)
    reviews = [read_review(path) for path in paths if path.name != SAMPLE]
    fitting = [review for review in reviews if review.input_hash in ("", *own_hashes)]
    rows = read_sample(paths[-1]) if paths[-1].name == SAMPLE else []
    rows = [row for row in rows if row.path == name and any(map(row.is_on, own_hashes))]
    if not fitting and not rows:
        raise UserError(f"{paths[0]}: was made on another scan than {source.path}. Use that scan.")
    sampled = sample_shapes(rows, source.bounds)
    if not fitting:
        return Annotations(paths[0], sampled, rows[0].mpp, is_review=True)
    review = merge_reviews(fitting)
    reviewed = review_annotations(paths[0], review).shapes
    shapes = reviewed + _apart_from(sampled, reviewed, review.mpp)
    return Annotations(paths[0], shapes, review.mpp, is_review=True)


def _apart_from(sampled: list[Shape], reviewed: list[Shape], mpp: float) -> list[Shape]:
    taken = shapely.union_all([shape.geometry for shape in reviewed])
    return [
        shape
        for shape in sampled
        if not (shape.is_point and shapely.dwithin(taken, shape.geometry, _SAME_CELL_UM / mpp))
    ]
