"""A reader's decisions, by position, so that they outlive the model that they were made on.

They are a log of actions that only grows, so two tabs or two files merge by union. Each action
belongs to one reading: the open one that all share, one reader's blind one, or the final one.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Literal

import numpy as np
import shapely

from eosin_tf.images.files import name_key
from eosin_tf.images.shapes import areas_of, close_pairs

REVIEW_FORMAT = 3
SAME_PLACE_UM = 2.0  # A later verdict this near replaces an earlier one.
Position = tuple[float, float]
Ring = list[Position]
ReadingKind = Literal["open", "blind", "final"]


@dataclass(frozen=True)
class CellVerdict:
    """`outline` is None for a cell that the reader added, and `removed` takes such a one back.

    A candidate in a confirmed field that was not shown is `unseen`, so training leaves it out.
    `as_shown` marks a verdict that was given to a whole page of crops at once.
    """

    at: Position
    verdict: Literal["accepted", "rejected", "skipped", "unseen", "removed"]
    outline: Ring | None = None
    as_shown: bool = False

    @property
    def firmness(self) -> int:
        """No verdict replaces a firmer one, whose cell its reader may not have seen decided."""
        if self.verdict == "unseen":
            return 0
        return 1 if self.as_shown else 2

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
    """One key press or click.

    Attributes:
        time: ISO 8601, in UTC.
        undoes: Another action's id.
        model: The hash of the model whose candidates were shown. Formats 1 and 2 lack it.
        concludes: Where it records the final reading: how many blind actions there were.
    """

    id: str
    time: str
    reader: str = ""
    cells: list[CellVerdict] = field(default_factory=list)
    areas: list[AreaVerdict] = field(default_factory=list)
    undoes: str | None = None
    model: str = ""
    reading: ReadingKind = "open"
    concludes: int | None = None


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

    def only(self, reading: ReadingKind, reader: str | None = None) -> "Review":
        """The actions of one kind of reading and, if one is named, of one reader."""
        actions = [action for action in self.actions if action.reading == reading]
        if reader is not None:
            actions = [action for action in actions if name_key(action.reader) == name_key(reader)]
        return replace(self, actions=actions)

    @property
    def blind_readers(self) -> list[str]:
        """Those with an action that stands, in the order in which they began."""
        readers = _readers(_in_order(self.only("blind").actions))
        return [reader for reader in readers if _not_undone(self.only("blind", reader).actions)]

    @property
    def is_adjudicated(self) -> bool:
        """Whether a final reading is recorded, and nothing has been decided since."""
        final = _not_undone(self.only("final").actions)
        return bool(final) and final[-1].concludes == len(self.only("blind").actions)

    @property
    def leading(self) -> "Review":
        """The reading that pages show and training learns from: final, first blind, or open."""
        has_only_final = all(action.reading == "final" for action in self.actions)
        if has_only_final or self.is_adjudicated:
            return self.only("final")
        readers = self.blind_readers
        return self.only("blind", readers[0]) if readers else self.only("open")

    @property
    def standing(self) -> list[Action]:
        """The leading reading's actions that are not undone, the earliest first."""
        return _not_undone(self.leading.actions)

    @property
    def cells(self) -> list[CellVerdict]:
        """At each place, the last of the firmest verdicts."""
        standing = self.standing
        cells = [cell for action in standing for cell in action.cells]
        order = np.array([number for number, action in enumerate(standing) for _ in action.cells])
        firmness = np.array([cell.firmness for cell in cells])
        places = np.reshape([cell.at for cell in cells], (-1, 2))
        one, other = close_pairs(places, SAME_PLACE_UM / self.mpp)
        holds = np.array([cell.verdict != "removed" for cell in cells], bool)
        is_replaced = (order[one] < order[other]) & (firmness[one] <= firmness[other])
        holds[one[is_replaced]] = False
        is_outranked = (firmness[one] < firmness[other]) & holds[other]
        holds[one[is_outranked]] = False
        return list(compress(cells, holds))

    @property
    def areas(self) -> list[AreaVerdict]:
        """The earliest first: where they overlap, the later holds.

        A field is no longer confirmed once epithelium is drawn into it.
        """
        areas: list[AreaVerdict] = []
        for area in (area for action in self.standing for area in action.areas):
            if area.verdict == "included":
                drawn = area.geometry
                areas = [
                    earlier
                    for earlier in areas
                    if earlier.verdict != "confirmed" or not earlier.geometry.intersects(drawn)
                ]
            areas.append(area)
        return areas

    @property
    def readers(self) -> list[str]:
        """Those of the leading reading who gave a name."""
        return [reader for reader in _readers(self.standing) if reader]


def _in_order(actions: Iterable[Action]) -> list[Action]:
    return sorted(actions, key=lambda action: (action.time, action.id))


def _not_undone(actions: list[Action]) -> list[Action]:
    undone = {action.undoes for action in actions}
    return _in_order(action for action in actions if action.id not in undone and not action.undoes)


def _readers(actions: list[Action]) -> list[str]:
    """A name is the same in any letter case."""
    return list({name_key(action.reader): action.reader for action in actions}.values())


def polygons_of(geometry: shapely.Geometry) -> list[list[Ring]]:
    return [
        [list(ring.coords) for ring in shapely.get_rings(part)] for part in areas_of(geometry).geoms
    ]


def merge_reviews(reviews: Iterable[Review]) -> Review:
    """Of one image. Of two copies of an action, that of the earlier review holds."""
    first, *_ = reviews = sorted(reviews, key=lambda review: not review.input_hash)
    actions = {action.id: action for review in reversed(reviews) for action in _as_seen(review)}
    return Review(mpp=first.mpp, input_hash=first.input_hash, actions=_in_order(actions.values()))


def _as_seen(review: Review) -> list[Action]:
    """Its actions, with confirmed fields cut to the marked region, which a rerun may change."""
    if not review.within:
        return review.actions
    region = AreaVerdict("included", review.within).geometry

    def cut(area: AreaVerdict) -> AreaVerdict:
        if area.verdict != "confirmed":
            return area
        return replace(area, polygons=polygons_of(area.geometry & region))

    return [replace(action, areas=list(map(cut, action.areas))) for action in review.actions]
