"""The outline of each cell: how far its probability reaches along rays from its peak."""

import numpy as np

from eosin_tf.images.shapes import close_pairs

RAYS = 16
RADIUS = 14  # In pixels at 0.5 µm: a cell reaches 7 µm from its centre at most.
_SMALLEST_RADIUS = 2.0
_CORE_STEPS = 5  # A cell's own level is taken this near its peak.
# Of that level, so faint cells keep their size. It matches the area of whole-cell validation masks.
_LEVEL = 0.2
_RIVAL_SHARE = 0.4  # A far fainter peak takes no pixels from a cell.
_ANGLES = 2 * np.pi * np.arange(RAYS) / RAYS
_DIRECTIONS = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])


def trace_radii(probability: np.ndarray, peaks: np.ndarray) -> np.ndarray:
    """`[peak, RAYS]`: how far each cell reaches, were it alone.

    Args:
        probability: `[rows, columns]`.
        peaks: `[peak, 2]`: x and y.
    """
    steps = np.arange(RADIUS + 1)
    along = peaks[:, None, None] + _DIRECTIONS[:, None] * steps[:, None]
    values = _bilinear(probability, along)
    level = _LEVEL * values[..., :_CORE_STEPS].max((1, 2), keepdims=True)
    # The peak itself may lie in a dip, and every ray ends by its last step.
    excess = np.where(steps < 2, np.maximum(values - level, 1e-6), values - level)
    excess = np.where(steps == RADIUS, np.minimum(excess, -1e-6), excess)
    outside = (excess < 0).argmax(-1)[..., None]
    before, after = (np.take_along_axis(excess, at, -1) for at in (outside - 1, outside))
    return (outside - 1 + before / (before - after))[..., 0]


def draw_outlines(peaks: np.ndarray, radii: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """`[peak, RAYS + 1, 2]`: closed rings that stop half-way to a neighbouring peak."""
    cell, neighbour = close_pairs(peaks, 2 * RADIUS)
    is_rival = scores[neighbour] >= _RIVAL_SHARE * scores[cell]
    cell, neighbour = cell[is_rival], neighbour[is_rival]
    gaps = peaks[neighbour] - peaks[cell]
    toward = np.maximum(gaps @ _DIRECTIONS.T, 1e-6)
    radii = radii.copy()
    np.minimum.at(radii, cell, (gaps**2).sum(1, keepdims=True) / (2 * toward))
    corners = peaks[:, None] + np.maximum(radii, _SMALLEST_RADIUS)[..., None] * _DIRECTIONS
    return np.concatenate([corners, corners[:, :1]], axis=1)


def measure(outlines: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The centroids and the areas of closed rings, by the shoelace formula."""
    start, end = outlines[:, :-1], outlines[:, 1:]
    cross = start[..., 0] * end[..., 1] - end[..., 0] * start[..., 1]
    areas = cross.sum(1) / 2
    return ((start + end) * cross[..., None]).sum(1) / (6 * areas[:, None]), areas


def _bilinear(image: np.ndarray, points: np.ndarray) -> np.ndarray:
    """The image at x and y, where a pixel's centre is at 0.5. Outside it is 0."""
    height, width = image.shape
    x, y = points[..., 0], points[..., 1]
    is_inside = (x >= 0) & (x <= width) & (y >= 0) & (y <= height)
    x, y = np.clip(x - 0.5, 0, width - 1), np.clip(y - 0.5, 0, height - 1)
    left, top = np.minimum(x.astype(int), width - 2), np.minimum(y.astype(int), height - 2)
    across, down = x - left, y - top
    upper = image[top, left] * (1 - across) + image[top, left + 1] * across
    lower = image[top + 1, left] * (1 - across) + image[top + 1, left + 1] * across
    return np.where(is_inside, upper * (1 - down) + lower * down, 0)
