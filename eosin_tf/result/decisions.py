"""A reader's decisions, by position, so that they outlive the model that they were made on.

They are a log of actions that only grows. Two tabs or two readers thus merge by union, and where
they disagree the later action holds.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
import shapely

from eosin_tf.images.shapes import areas_of, close_pairs

REVIEW_FORMAT = 2
SAME_PLACE_UM = 2.0  # A later verdict this near replaces an earlier one.
FORMAT_1_ID = "format-1-"  # Starts the id of the action that a file of that format becomes.
Position = tuple[float, float]
Ring = list[Position]


@dataclass(frozen=True)
class CellVerdict:
    """`outline` is None for a cell that the reader added, and `removed` takes such a one back.

    A candidate in a confirmed field that was not shown is `unseen`, so training leaves it out.
    """

    at: Position
    verdict: Literal["accepted", "rejected", "skipped", "unseen", "removed"]
    outline: Ring | None = None

    @property
    def geometry(self) -> shapely.Geometry:
        if not self.outline:
            return shapely.Point(self.at)
        return shapely.make_valid(shapely.Polygon(self.outline), method="structure")


@dataclass(frozen=True)
class AreaVerdict:
    """A field in which no cell is missed is `confirmed`. The others say what tissue counts.

    Attributes:
        polygons: As a GeoJSON MultiPolygon has them.
        centre: Where it is a field.
    """

    verdict: Literal["confirmed", "included", "excluded"]
    polygons: list[list[Ring]]
    centre: Position | None = None

    @property
    def geometry(self) -> shapely.Geometry:
        drawn = shapely.MultiPolygon([(rings[0], rings[1:]) for rings in self.polygons])
        return areas_of(shapely.make_valid(drawn))


@dataclass(frozen=True)
class Action:
    """One key press or click. `time` is ISO 8601 in UTC, and `undoes` another action's id."""

    id: str
    time: str
    reader: str = ""
    cells: list[CellVerdict] = field(default_factory=list)
    areas: list[AreaVerdict] = field(default_factory=list)
    undoes: str | None = None


@dataclass(frozen=True, kw_only=True)
class Review:
    """The `eosin_tf` entry of a review file. Positions are in the input's pixels.

    Attributes:
        input_hash: Of the image that was reviewed; format 1 did not keep it.
        within: The marked region, as polygons, where the reader saw only the cells in one.
    """

    format_version: int = REVIEW_FORMAT
    mpp: float
    input_hash: str = ""
    within: list[list[Ring]] | None = None
    actions: list[Action]

    @property
    def standing(self) -> list[Action]:
        """The actions that are not undone, the earliest first."""
        undone = {action.undoes for action in self.actions}
        kept = [a for a in self.actions if a.id not in undone and not a.undoes]
        return sorted(kept, key=lambda action: (action.time, action.id))

    @property
    def cells(self) -> list[CellVerdict]:
        """The last verdict at each place."""
        given = [
            (number, cell) for number, action in enumerate(self.standing) for cell in action.cells
        ]
        order = np.array([number for number, _ in given])
        places = np.reshape([cell.at for _, cell in given], (-1, 2))
        first, second = close_pairs(places, SAME_PLACE_UM / self.mpp)
        replaced = set(first[order[first] < order[second]].tolist())
        last = [cell for index, (_, cell) in enumerate(given) if index not in replaced]
        return [cell for cell in last if cell.verdict != "removed"]

    @property
    def areas(self) -> list[AreaVerdict]:
        """The earliest first: where they overlap, the later holds."""
        return [area for action in self.standing for area in action.areas]

    @property
    def readers(self) -> list[str]:
        return list(dict.fromkeys(action.reader for action in self.standing if action.reader))


def polygons_of(geometry: shapely.Geometry) -> list[list[Ring]]:
    return [
        [list(ring.coords) for ring in shapely.get_rings(part)] for part in areas_of(geometry).geoms
    ]


def merge_reviews(reviews: Iterable[Review]) -> Review:
    """Of one image. A download of format 1 replaces any earlier one of that format."""
    first, *_ = reviews = sorted(reviews, key=lambda review: not review.input_hash)
    actions = {action.id: action for review in reversed(reviews) for action in review.actions}
    in_order = sorted(actions.values(), key=lambda action: (action.time, action.id))
    outdated = [action for action in in_order if action.id.startswith(FORMAT_1_ID)][:-1]
    return replace(first, actions=[action for action in in_order if action not in outdated])
