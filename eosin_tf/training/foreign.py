"""Pictures that are no H&E section of tissue, so that the networks can learn to doubt them."""

import cv2
import numpy as np

from eosin_tf.training.augment import restain

_SWAPS = ([0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1])  # None leaves green in its place.


def make_foreign(image: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """From a square crop of tissue, something of its size in which nobody could count."""
    kinds = (_defocus, _swap_colours, _magnify, _invert, _walls, _walls, _clouds)
    return np.ascontiguousarray(kinds[random.integers(len(kinds))](image, random))


def _defocus(image: np.ndarray, random: np.random.Generator) -> np.ndarray:
    return cv2.GaussianBlur(image, (0, 0), random.uniform(3, 6))


def _swap_colours(image: np.ndarray, random: np.random.Generator) -> np.ndarray:
    return image[..., _SWAPS[random.integers(len(_SWAPS))]]


def _magnify(image: np.ndarray, random: np.random.Generator) -> np.ndarray:
    part = int(len(image) / random.uniform(4, 7))
    large = cv2.resize(image[:part, :part], image.shape[:2], interpolation=cv2.INTER_CUBIC)
    return cv2.addWeighted(large, 3, cv2.GaussianBlur(large, (0, 0), 2), -2, 0)


def _invert(image: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Pale where it was dark, in the same colours."""
    low, high = np.percentile(image[::4, ::4], [2, 98], axis=(0, 1))
    return np.asarray(np.clip(low + high - image, 0, 255).astype(np.uint8))


def _noise(side: int, scale: float, random: np.random.Generator) -> np.ndarray:
    coarse = random.standard_normal((int(side / scale) + 2,) * 2, np.float32)
    return cv2.resize(coarse, (side, side), interpolation=cv2.INTER_CUBIC)


def _dye(amount: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """A map of amounts, as the density of a random mixture of both dyes."""
    purple = restain(np.array([[[170, 110, 180]]], np.uint8), random.uniform(0.1, 1.9, 3))
    return np.asarray(np.maximum(amount, 0)[..., None] * -np.log((purple[0] + 1.0) / 256))


def _on_glass(density: np.ndarray, random: np.random.Generator) -> np.ndarray:
    light = 245 * np.exp(-density) + random.normal(0, 2, density.shape)
    return cv2.GaussianBlur(light.clip(0, 255).astype(np.uint8), (0, 0), random.uniform(0.5, 1))


def _clouds(image: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Stained matter without cells."""
    layers = [_noise(len(image), random.uniform(3, 20), random) for _ in range(2)]
    return _on_glass(np.add(*(_dye(0.4 + 0.4 * layer, random) for layer in layers)), random)


def _walls(image: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Large walled compartments with globules in them, as food in a biopsy has."""
    side = len(image)
    seeds = np.ones((side, side), np.uint8)
    count = max(int((side / random.uniform(18, 50)) ** 2), 3)
    seeds[tuple(random.integers(side, size=(2, count)))] = 0
    _, cells = cv2.distanceTransformWithLabels(seeds, cv2.DIST_L2, 5)
    thickness = np.ones((random.integers(2, 6),) * 2, np.uint8)
    walls = cv2.morphologyEx(cells.astype(np.float32), cv2.MORPH_GRADIENT, thickness) > 0
    filling = random.uniform(0, 1) * random.uniform(0.5, 1, cells.max() + 1)[cells]
    globules = _noise(side, random.uniform(3, 12), random) > random.uniform(0, 1.2)
    inside = _dye(filling, random) + _dye(globules * random.uniform(0, 1.5), random)
    wall = _dye(np.full(walls.shape, random.uniform(0, 1.5)), random)
    return _on_glass(np.where(walls[..., None], wall, inside), random)
