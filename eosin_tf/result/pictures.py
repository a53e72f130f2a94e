"""The pixels that a result keeps, so that its pages and figures need no slide."""

import io
import math
from dataclasses import dataclass, field
from hashlib import sha256

from PIL import Image

# The value at which each map's layer is opaque. Entropy cannot pass ln 2.
FULL_SCALE = {
    "mean_probability": 1.0,
    "entropy": math.log(2),
    "aleatoric": math.log(2),
    "epistemic": 0.2,
}
LAYER_STEPS = 31
Rectangle = tuple[float, float, float, float]  # Left, top, width and height.


@dataclass(frozen=True)
class Picture:
    """An encoded JPEG or PNG, and the part of the input that it covers, in the input's pixels."""

    data: bytes = field(repr=False)
    kind: str
    box: Rectangle

    @property
    def digest(self) -> str:
        """A name by its content, so that no page can show another slide's tissue under it."""
        return sha256(self.data).hexdigest()[:12]

    def decode(self) -> Image.Image:
        return Image.open(io.BytesIO(self.data), formats=["JPEG", "PNG"])


@dataclass(frozen=True)
class Pane:
    """One field's pixels, and a translucent layer for each map."""

    tissue: Picture
    layers: dict[str, Picture]


@dataclass(frozen=True)
class Pictures:
    """`panes` has one entry for each of the highest fields or, without fields, the whole image.

    All come from the scan, never from a slide's label or macro image.
    """

    panes: list[Pane] = field(default_factory=list)
    overview: Picture | None = None
    density: Picture | None = None
    whole: Picture | None = None  # All of an input that is no slide, for its panel.
