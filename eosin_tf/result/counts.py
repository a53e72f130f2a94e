"""The counts that a summary holds, and its warnings."""

from dataclasses import dataclass

from eosin_tf.images.grid import Box


@dataclass(frozen=True, kw_only=True)
class Estimate:
    """The median and the 90% interval of a count."""

    count: int
    interval: tuple[int, int]


@dataclass(frozen=True, kw_only=True)
class PeakEstimate(Estimate):
    """Results of 0.1.0 lack `p_at_most_1`."""

    p_at_least_15: float
    p_at_most_6: float
    p_at_most_1: float | None = None


@dataclass(frozen=True, kw_only=True)
class Peak(PeakEstimate):
    """The fullest field of some tissue. `detected` is the most outlined cells in any field."""

    detected: int


@dataclass(frozen=True, kw_only=True)
class ImagePeak(Peak):
    hpf_mm2: float
    per_mm2: float
    tissue_share_at_least_15: float


@dataclass(frozen=True, kw_only=True)
class Field(Estimate):
    """One circle, in the input's pixels."""

    x: float
    y: float
    radius: float
    detected: int

    @property
    def box(self) -> Box:
        x, y, radius = self.x, self.y, self.radius
        return Box.around(x - radius, y - radius, x + radius, y + radius)


@dataclass(frozen=True)
class Rule:
    """So many `fields` that do not overlap must each hold `threshold` cells or more."""

    threshold: int
    fields: int

    @property
    def in_words(self) -> str:
        if self.fields == 1:
            return f"{self.threshold} or more"
        return f"{self.threshold} or more in each of {self.fields} fields"


@dataclass(frozen=True)
class Criterion(Rule):
    """The `probability` that the rule is met, and the `mean` count of its fields."""

    probability: float
    mean: float
    interval: tuple[float, float]


@dataclass(frozen=True)
class Fragment:
    """A piece of tissue. `bounds` is left, top, right and bottom, in the input's pixels."""

    id: int
    bounds: tuple[int, int, int, int]
    tissue_mm2: float
    peak: Peak | None


@dataclass(frozen=True)
class NamedRegion:
    """The marked regions of one name. `peak` is None where they have too little tissue."""

    name: str
    tissue_mm2: float
    peak: Peak | None


@dataclass(frozen=True)
class Total:
    """The cells of a whole image. No tissue gives no count, which is not a count of 0."""

    detected: int
    count: int | None
    interval: tuple[int, int] | None


@dataclass(frozen=True)
class Caution:
    """One of a result's warnings.

    Attributes:
        area_mm2: The tissue concerned, where that can be told.
        places: Where it lies: at most 10 boxes, the largest first. Each is left, top, right and
            bottom, in the input's pixels.
    """

    reason: str
    area_mm2: float | None
    message: str
    places: tuple[tuple[int, int, int, int], ...] = ()
