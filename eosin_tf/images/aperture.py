"""The part of a photo that shows the slide: an eyepiece's round field, or what a border leaves."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from eosin_tf.images.grid import Box

_REDUCED_SIDE = 1024
_CORNER = 8
_DIMMEST_LIGHT, _WHITE = 40, 250
# Brightness, as a share of the light's. Stray light greys an eyepiece's frame. A frame of any other
# shape must be black, or it might be tissue in a shadow.
_LIT, _GREY_FRAME, _BLACK_FRAME = 0.35, 0.2, 0.06
_LEAST_FRAME_SHARE, _LEAST_LIT_SHARE = 0.005, 0.9
_LEAST_PIECE = 0.1  # Of the largest lit piece. Smaller ones are glare or a camera's lettering.
# In radii: how far a round field's edge may stray, its least length and span, and its widest blur.
_ROUNDNESS, _LEAST_ARC, _LEAST_SPAN, _WIDEST_BLUR = 0.03, 0.6, 1.5, 0.06

Reader = Callable[[Box], np.ndarray]


@dataclass(frozen=True)
class Aperture:
    """Sizes are in the picture's pixels.

    Attributes:
        clear: Boolean, on a reduced grid: what is inside the frame and its dim edge.
        step: The side of that grid's squares.
        area: Of what the picture shows of the field.
        diameter: Of the whole field, even where the picture cuts it; None if it is not round.
    """

    clear: np.ndarray
    step: float
    area: float
    diameter: float | None

    def is_frame(self, box: Box, downsample: float) -> np.ndarray:
        """Boolean, for each pixel of a box whose pixels are `downsample` of the picture's wide."""
        rows, columns = (
            ((np.arange(part.start, part.stop) + 0.5) * downsample / self.step).astype(int)
            for part in box.slices
        )
        return ~self.clear.take(rows, 0, mode="clip").take(columns, 1, mode="clip")


def find_dark_frame(read: Reader, bounds: Box) -> Aperture | None:
    """The aperture of a picture that has a dark frame. `read` gives RGB for a box."""
    if min(read(corner).max(2).mean() for corner in _corners(bounds)) > _LIT * 255:
        return None
    pixels, step = _reduced(read, bounds)
    brightness = pixels.max(2)
    light = np.percentile(brightness, 99)
    if light < _DIMMEST_LIGHT:
        return None
    lit = _without_noise(brightness > _LIT * light)
    inside = _hull(_large_pieces(lit))
    if inside is not None and (radius := _radius(inside)):
        is_dark = np.median(brightness[~inside]) < _GREY_FRAME * light
        return _aperture(inside, brightness, radius, step) if is_dark else None
    inside = _hull(lit)
    if inside is not None and np.percentile(brightness[~inside], 90) < _BLACK_FRAME * light:
        return _aperture(inside, brightness, None, step)
    return None


def find_white_frame(read: Reader, bounds: Box) -> Aperture | None:
    """The same for a round field that was cut out and laid on white, or on nothing."""
    pixels, step = _reduced(read, bounds)
    inside = _hull(_without_noise(pixels.min(2) < _WHITE))
    if inside is None or not (radius := _radius(inside)):
        return None
    return Aperture(inside, step, np.count_nonzero(inside) * step**2, 2 * radius * step)


def _corners(bounds: Box) -> list[Box]:
    return [
        Box(x, y, x, y).grown(_CORNER).clipped(bounds)
        for x in (0, bounds.right)
        for y in (0, bounds.bottom)
    ]


def _reduced(read: Reader, bounds: Box) -> tuple[np.ndarray, float]:
    step = max(max(bounds.size) / _REDUCED_SIDE, 1)
    size = [max(round(side / step), 1) for side in bounds.size]
    return cv2.resize(read(bounds), size, interpolation=cv2.INTER_AREA), step


def _without_noise(mask: np.ndarray) -> np.ndarray:
    return cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3))).view(bool)


def _large_pieces(mask: np.ndarray) -> np.ndarray:
    _, labels, statistics, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8))
    areas = statistics[:, cv2.CC_STAT_AREA]
    is_large = areas >= _LEAST_PIECE * areas[1:].max(initial=0)
    return np.asarray(mask & is_large[np.asarray(labels)])


def _hull(lit: np.ndarray) -> np.ndarray | None:
    """The convex area around what is lit; None if it leaves no frame, or has much unlit in it."""
    contours, _ = cv2.findContours(lit.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    if not contours:
        return None
    corners = cv2.convexHull(np.vstack(contours))
    inside = cv2.fillConvexPoly(np.zeros(lit.shape, np.uint8), corners, (1,)).view(bool)
    has_frame = 1 - inside.mean() >= _LEAST_FRAME_SHARE
    return inside if has_frame and lit[inside].mean() >= _LEAST_LIT_SHARE else None


def _radius(inside: np.ndarray) -> float | None:
    """Of the circle that a convex area's edge follows, apart from where a rectangle cuts it."""
    contours, _ = cv2.findContours(inside.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    edge = contours[0][:, 0].astype(float)
    is_cut = ((edge <= edge.min(0) + 1) | (edge >= edge.max(0) - 1)).any(1)
    arcs = edge[~is_cut]
    if len(arcs) < 3:
        return None
    # On a circle, x² + y² is linear in x and y, with twice the centre as its slopes.
    linear = np.column_stack([2 * arcs, np.ones(len(arcs))])
    centre = np.linalg.lstsq(linear, (arcs**2).sum(1))[0][:2]
    distances = np.hypot(*(arcs - centre).T)
    radius = float(distances.mean())
    is_round = np.percentile(np.abs(distances - radius), 90) <= _ROUNDNESS * radius
    is_enough = len(arcs) >= _LEAST_ARC * radius
    is_spread = math.hypot(*np.ptp(arcs, axis=0)) >= _LEAST_SPAN * radius
    return radius if is_round and is_enough and is_spread else None


def _aperture(
    inside: np.ndarray, brightness: np.ndarray, radius: float | None, step: float
) -> Aperture:
    """An eyepiece's edge is blurred. The field ends at half its brightness."""
    depth = np.rint(cv2.distanceTransform(inside.view(np.uint8), cv2.DIST_L2, 5)).astype(int)
    edge = dim = 0
    if radius:
        pixels_at = np.maximum(np.bincount(depth.ravel()), 1)
        by_depth = np.bincount(depth.ravel(), brightness.ravel()) / pixels_at
        rings = by_depth[1 : 2 + int(_WIDEST_BLUR * radius)]
        edge, dim = (int(np.argmax(rings >= share * rings[-1])) for share in (0.5, 0.85))
    # The edge runs through the outermost squares, which are partly frame.
    squares = np.count_nonzero(depth > edge) - np.count_nonzero(depth == edge + 1) / 2
    diameter = 2 * (radius - edge) * step if radius else None
    return Aperture(depth > dim + 1, step, squares * step**2, diameter)
