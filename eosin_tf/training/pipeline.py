"""The `tf.data` pipeline. Batch `n` depends only on the seed, `n` and the mined mistakes."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from eosin_tf.images.grid import Box
from eosin_tf.labels.masks import UNKNOWN, cell_centres
from eosin_tf.network.presets import SITE
from eosin_tf.network.recipe import Recipe
from eosin_tf.training import augment
from eosin_tf.training.store import StoredPatch

_CELL_SHARE = 0.4  # Of the crops, those that are taken around a labelled cell.
_CENTRE_SPREAD = 4.0  # Pixels: the width of the bump that marks a cell's centre.
_DONOR_SIDE = 32
_OUTLIER_PROBABILITY = 0.05  # Taught for tissue that cannot be read, so that it shows as uncertain.
FIELDS = ("image", "foreground", "centre", "known", "may_lack_labels")


def spots(points: Sequence[np.ndarray]) -> np.ndarray:
    """Rows of patch number, x and y, from each patch's points."""
    return np.vstack([np.column_stack([np.full(len(xy), n), xy]) for n, xy in enumerate(points)])


class Crops:
    """Random crops around cells, around the network's mistakes, and anywhere labelled."""

    def __init__(self, patches: Sequence[StoredPatch], recipe: Recipe) -> None:
        self._patches, self._recipe = patches, recipe
        self._cells = spots([patch.cells for patch in patches])
        # The root keeps a few crowded images from making up most of the cells seen.
        weights = np.array([len(patches[int(n)].cells) for n in self._cells[:, 0]]) ** -0.3
        self._cell_ends = np.cumsum(weights) / weights.sum()
        self._anchors = spots([p.anchors if len(p.anchors) else p.cells for p in patches])

    def dataset(self, start: int, stop: int, mistakes: np.ndarray) -> tf.data.Dataset:
        recipe = self._recipe
        pixels = [recipe.batch, recipe.crop, recipe.crop]
        sites = [recipe.batch, -(-recipe.crop // SITE), -(-recipe.crop // SITE)]
        shapes = ([*pixels, 3], pixels, sites, pixels, [recipe.batch, 1, 1])

        def load(step: tf.Tensor) -> dict[str, tf.Tensor]:
            arrays = tf.numpy_function(lambda n: self.batch(n, mistakes), [step], [tf.float32] * 5)
            return dict(zip(FIELDS, map(tf.ensure_shape, arrays, shapes), strict=True))

        return (
            tf.data.Dataset.range(start, stop)
            .map(tf.autograph.experimental.do_not_convert(load))
            .prefetch(4)
        )

    def batch(self, step: int, mistakes: np.ndarray) -> list[np.ndarray]:
        random = np.random.default_rng([self._recipe.seed, step])
        crops = [self._example(random, mistakes) for _ in range(self._recipe.batch)]
        return [np.array(field, np.float32) for field in zip(*crops, strict=True)]

    def _example(self, random: np.random.Generator, mistakes: np.ndarray) -> tuple[np.ndarray, ...]:
        recipe, kind = self._recipe, random.random()
        if kind < _CELL_SHARE:
            spot = self._any_cell(random)
        else:
            pool = mistakes if kind < _CELL_SHARE + recipe.mine and len(mistakes) else self._anchors
            spot = pool[random.integers(len(pool))]
        shift = random.uniform(-0.4, 0.4, 2) * recipe.crop
        image, labels = self._cut(spot, shift, recipe.crop, random)
        has_cells = len(self._patches[int(spot[0])].cells) > 0
        if not has_cells and random.random() < recipe.paste:
            for _ in range(random.integers(1, 5)):
                self._paste_pair(image, labels, random)
        if recipe.augment == "strong":
            image = augment.rescan(image, random)
        if random.random() < recipe.outliers:
            stained = image.min(-1) < 200
            unsure, no_cells = stained * _OUTLIER_PROBABILITY, _centre_map(np.zeros_like(labels))
            return (
                augment.estrange(image, random),
                unsure,
                no_cells,
                stained & (labels != UNKNOWN),
                np.zeros((1, 1)),
            )
        return image, labels > 0, _centre_map(labels), labels != UNKNOWN, np.full((1, 1), has_cells)

    def _any_cell(self, random: np.random.Generator) -> np.ndarray:
        return np.asarray(self._cells[np.searchsorted(self._cell_ends[:-1], random.random())])

    def _cut(
        self, spot: np.ndarray, shift: np.ndarray, side: int, random: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        patch = self._patches[int(spot[0])]
        centre = np.clip(spot[1:] + shift, 0, np.array(patch.bounds.size) - 1)
        reach = int(0.75 * augment.MAX_ZOOM * side) + 2
        box = Box.around(*centre, *centre).grown(reach).clipped(patch.bounds)
        loaded, strong = patch.load(box), self._recipe.augment == "strong"
        return augment.place(loaded.image, loaded.labels, centre - box[:2], side, strong, random)

    def _paste_pair(
        self, image: np.ndarray, labels: np.ndarray, random: np.random.Generator
    ) -> None:
        """Paste a cell, and a decoy of its shape from nearby, so that seams mean nothing."""
        spot = self._any_cell(random)
        donor, marks = self._cut(spot, np.zeros(2), _DONOR_SIDE, random)
        number = marks[_DONOR_SIDE // 2, _DONOR_SIDE // 2]
        if number > 0:
            augment.paste(image, labels, donor, marks == number, True, random)
            decoy, decoy_marks = self._cut(spot, random.uniform(-60, 60, 2), _DONOR_SIDE, random)
            if not decoy_marks.any():
                augment.paste(image, labels, decoy, marks == number, False, random)


def _centre_map(labels: np.ndarray) -> np.ndarray:
    sites = np.arange(0, len(labels), SITE) + SITE / 2
    bumps = np.zeros((len(sites), len(sites)), np.float32)
    for x, y in cell_centres(labels) if labels.max() > 0 else ():
        across, down = (np.exp(-0.5 * ((sites - at) / _CENTRE_SPREAD) ** 2) for at in (x, y))
        np.maximum(bumps, np.outer(down, across), out=bumps)
    return bumps
