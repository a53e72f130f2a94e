"""How far tissue looks from a model's training images."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from eosin_tf.detection.appearance import Appearance
from eosin_tf.model.description import Familiarity

# A model stores its training images' statistics of these attributes, in this order.
_FEATURES = ("log_density", "red_share", "blue_share", "log_contrast", "log_sharpness")
# A floor on the spread of each: training alters stain and focus by more than this.
_SPREAD_FLOOR = np.array([0.2, 0.08, 0.08, 0.25, 0.15])
_BLUR_MARGIN, _DISTANCE_MARGIN = 0.7, 1.5
_TWIN_DISTANCE = 0.3


def fit_familiarity(appearances: Sequence[Appearance]) -> Familiarity | None:
    """From those of the training images; None if no block has tissue."""
    stained = [_features(one)[one.is_stained] for one in appearances]
    if not any(map(len, stained)):
        return None
    features = np.vstack(stained)
    covariance = np.cov(features.T, bias=True) + np.diag(_SPREAD_FLOOR**2)
    softest = np.percentile(features[:, _FEATURES.index("log_sharpness")], 2)
    least_sharpness = float(softest + np.log(_BLUR_MARGIN))
    draft = Familiarity(features.mean(0).tolist(), covariance.tolist(), 0.0, least_sharpness)
    farthest = np.percentile(_mahalanobis(draft, features), 99.5)
    looks: list[list[float]] = []
    for look in filter(None, map(look_of, appearances)):
        if distance_to_nearest(look, looks) > _TWIN_DISTANCE:
            looks.append(look)
    return replace(draft, max_distance=float(_DISTANCE_MARGIN * max(farthest, 3.0)), looks=looks)


def distance_from(familiar: Familiarity, appearance: Appearance) -> np.ndarray:
    """`[rows, columns]` of blocks: Mahalanobis's distance, or NaN where little is stained."""
    return _mahalanobis(familiar, _features(appearance))


def look_of(appearance: Appearance) -> list[float]:
    """The median of each feature over an image's stained blocks; empty if it has none."""
    if not appearance.is_stained.any():
        return []
    return median_look(appearance).astype(float).round(4).tolist()


def median_look(appearance: Appearance) -> np.ndarray:
    """The same for an image that has some."""
    return np.median(_features(appearance)[appearance.is_stained], 0)


def distance_to_nearest(look: list[float] | np.ndarray, others: list[list[float]]) -> float:
    """In about the spread that one lab's slides have. Infinite without any other."""
    if not others:
        return np.inf
    offsets = (np.array(others) - look) / _SPREAD_FLOOR
    return np.sqrt(np.square(offsets).sum(1)).min()


def _features(appearance: Appearance) -> np.ndarray:
    return np.stack([getattr(appearance, name) for name in _FEATURES], -1)


def _mahalanobis(familiar: Familiarity, features: np.ndarray) -> np.ndarray:
    offsets = features - np.array(familiar.mean)
    scaled = offsets @ np.linalg.inv(familiar.covariance)
    return np.sqrt((scaled * offsets).sum(-1))
