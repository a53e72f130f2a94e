"""A reader's decisions, by position, so that they outlive the model that they were made on."""

from dataclasses import dataclass
from pathlib import Path

import shapely

from eosin_tf.labels.annotations import read_annotations


@dataclass(frozen=True)
class Review:
    """Shapely geometries in the input's pixels.

    Attributes:
        accepted: Eosinophils: outlines of candidates, and points for those that were missed.
        rejected: Candidates that are none.
        confirmed: Fields of epithelium in which no cell is missed.
        excluded: Tissue that does not count.
    """

    accepted: list[shapely.Geometry]
    rejected: list[shapely.Geometry]
    confirmed: list[shapely.Geometry]
    excluded: list[shapely.Geometry]


def read_review(folder: Path) -> Review | None:
    files = sorted(folder.glob("*.review.geojson"))
    if not files:
        return None
    shapes = read_annotations(files[-1]).shapes
    classes = ("Eosinophil", "Not eosinophil", "Reviewed", "Excluded")
    return Review(*([s.geometry for s in shapes if s.label == name] for name in classes))
