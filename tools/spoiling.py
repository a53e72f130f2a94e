"""Changes of light, stain, focus and compression, under which a count should hold or lose trust."""

from collections.abc import Callable
from functools import partial

import cv2
import numpy as np

from eosin_tf.training.augment import jpeg, sharpen, weaken_a_dye

Change = Callable[[np.ndarray], np.ndarray]
_GLASS = 243
# Optical densities: of haematoxylin, eosin and the rest in scans, and of PAS (Ruifrok's vector).
_SCANNED_DYES = np.array([[0.61, 0.70, 0.37], [0.34, 0.86, 0.38], [-0.05, -0.11, 0.29]])
_PAS = np.array([0.175, 0.972, 0.154])


def _yellow_vignette(image: np.ndarray) -> np.ndarray:
    down, across = (np.linspace(-1, 1, side) ** 2 for side in image.shape[:2])
    falloff = 1 - 0.2 * np.add.outer(down, across)
    return np.asarray(image * falloff[..., None] * (1, 0.93, 0.7))


def _scale_density(factor: float, image: np.ndarray) -> np.ndarray:
    return np.asarray(_GLASS * (image / _GLASS) ** factor)


def _blur(sigma_um: float, image: np.ndarray) -> np.ndarray:
    return cv2.GaussianBlur(image, (0, 0), 2 * sigma_um)


def _noisy(image: np.ndarray) -> np.ndarray:
    return np.asarray(image + np.random.default_rng(0).normal(0, 2, image.shape))


def _compress(quality: int, image: np.ndarray) -> np.ndarray:
    """Off the grid of the file's own JPEG, as in an exported region."""
    shifted = cv2.copyMakeBorder(image, 5, 0, 3, 0, cv2.BORDER_REFLECT)
    return jpeg(shifted, quality)[5:, 3:]


def _pas_for_eosin(strength: float, image: np.ndarray) -> np.ndarray:
    density = -np.log(np.maximum(image, 1) / _GLASS)
    amounts = np.maximum(density @ np.linalg.inv(_SCANNED_DYES), 0)[..., :2]
    return np.asarray(_GLASS * np.exp(-amounts @ [_SCANNED_DYES[0], strength * _PAS]))


def light_and_stain() -> dict[str, Change]:
    changes: dict[str, Change] = {}
    for factor in (0.5, 1.15, 0.2, 1.6):
        changes[f"Exposure × {factor}"] = partial(np.multiply, factor)
    for factor in (0.3, 1.5, 0.08):
        changes[f"Density × {factor}"] = partial(_scale_density, factor)
    changes["Half contrast"] = lambda image: image / 2 + _GLASS / 2
    changes["Yellow light with a vignette"] = _yellow_vignette
    for factor in (0.5, 0.3, 0.15):
        changes[f"Eosin × {factor}"] = partial(weaken_a_dye, amounts=np.array([1, factor]))
    for factor in (0.3, 0.15):
        changes[f"Haematoxylin × {factor}"] = partial(weaken_a_dye, amounts=np.array([factor, 1]))
    for factor in (1, 2):
        changes[f"PAS × {factor} in eosin's place"] = partial(_pas_for_eosin, factor)
    changes["Red and blue swapped"] = lambda image: image[..., ::-1]
    changes["Mirrored"] = lambda image: image[:, ::-1]
    return changes


def focus_and_compression() -> dict[str, Change]:
    changes: dict[str, Change] = {}
    for sigma in (0.5, 0.75, 1, 2):
        changes[f"Blur of σ {sigma} µm"] = partial(_blur, sigma)
    changes["Blur of σ 1 µm, then noise"] = lambda image: _noisy(_blur(1, image))
    changes["Blur of σ 2 µm, then JPEG 75"] = lambda image: _compress(75, _blur(2, image))
    for percent in (75, 150, 300):
        changes[f"Unsharp mask of {percent}%"] = partial(sharpen, radius=2, gain=percent / 100)
    for quality in (85, 75, 60, 50, 30):
        changes[f"JPEG {quality}"] = partial(_compress, quality)
    return changes


def changed(image: np.ndarray, change: Change) -> np.ndarray:
    """uint8 again."""
    return np.ascontiguousarray(change(image).round().clip(0, 255).astype(np.uint8))
