"""The tissue network's task: epithelium from labels, and faults of the picture by itself."""

from collections.abc import Sequence

import cv2
import keras
import numpy as np
import tensorflow as tf

from eosin_tf.inference.tensorflow_runner import TensorFlowRunner
from eosin_tf.labels.patches import EPITHELIUM, OTHER_TISSUE, UNKNOWN
from eosin_tf.network.presets import TISSUE_SHRINK, Design
from eosin_tf.training import augment
from eosin_tf.training.foreign import make_foreign
from eosin_tf.training.losses import classifier_loss
from eosin_tf.training.placement import Placement
from eosin_tf.training.split import Split
from eosin_tf.training.store import Pool, StoredPatch
from eosin_tf.training.task import Batch, Ranking, Tensors, stack
from eosin_tf.training.validation import rank_tissue

_SQUAMOUS_SHARE = 0.5  # Of the labelled crops, those that are taken around epithelium.
_SCALE_SHARE = 0.2  # Of the crops, those that teach the scale.
_SCALE_OUTPUTS = slice(1, 3)
_SWAPPED_SHARE = 0.1  # Those with red and blue swapped, as OpenCV reads them.
_SIDE_TASK_WEIGHT = 0.3
_GROUP_CROWDING = 0.8  # A patient with many tiles is seen more often, but not in proportion.
_SQUAMOUS_WEIGHT = 2.0  # Dropping epithelium can hide a diagnosis; keeping stroma rarely does.
# Inflamed epithelium has smaller and closer cells than healthy, which a wider view imitates.
_ZOOMS = (0.8, 1.6)
_ONE_HUE_SHARE = 0.25  # With few patients, colour tells the slide sooner than the tissue.
_LEAST_SPREAD = 6.0  # Of 255: a position with less contrast is glass, which has no scale.
_DONOR_SIDE, _DONOR_RADIUS, _MOST_PASTED = 12, 4, 60


class TissueTask:
    """`cell_patches` are at twice the resolution: they show true magnification, and lend cells."""

    rounds = 4
    keeps_best = False

    def __init__(self, design: Design, split: Split, cell_patches: Sequence[StoredPatch]) -> None:
        self._architecture, self._recipe = design.architecture, design.recipe
        self._patches, self._validation, self._fine = split.training, split.validation, cell_patches
        self._step = design.architecture.stride
        self._swapped_share = _SWAPPED_SHARE if design.architecture.tells_swaps else 0
        self._squamous = self._anchors_of(EPITHELIUM)
        self._other = self._anchors_of(OTHER_TISSUE)
        self._fine_anchors = Pool([patch.anchors for patch in cell_patches], crowding=0.5)
        self._cells = Pool([patch.marks.cells for patch in cell_patches], crowding=0.3)
        self.objects = sum(len(patch.marks) for patch in self._patches)
        self.mistakes = np.empty(0)

    def _anchors_of(self, kind: int) -> Pool:
        points, totals = [], dict[str, int]()
        for patch in self._patches:
            columns, rows = patch.anchors.T
            points.append(patch.anchors[patch.labels[rows, columns] == kind])
            totals[patch.example.group] = totals.get(patch.example.group, 0) + len(points[-1])
        weights = [
            patch.example.training_weight * max(totals[patch.example.group], 1) ** -_GROUP_CROWDING
            for patch in self._patches
        ]
        return Pool(points, weights)

    def batch(self, step: int) -> Batch:
        random = np.random.default_rng([self._recipe.seed, step])
        return stack([self._example(random) for _ in range(self._recipe.batch)])

    def loss(self, logits: Tensors, batch: Tensors, network: keras.Model) -> tf.Tensor:
        return classifier_loss(logits, batch)

    def validate(self, network: keras.Model) -> Ranking:
        return rank_tissue(self._validation, TensorFlowRunner(self._architecture, network))

    def after_round(self, number: int, network: keras.Model) -> None:
        """It mines nothing."""

    def _example(self, random: np.random.Generator) -> Batch:
        kind, labels, fault, is_zoomed = random.random(), None, None, False
        if kind < _SCALE_SHARE and len(self._fine_anchors):
            image, fault = self._rescaled(random)
        else:
            is_zoomed = random.random() < 0.5
            image, labels = self._labelled(random.uniform(*_ZOOMS) if is_zoomed else 1, random)
            if kind > 1 - self._recipe.outliers:
                image, labels, fault = make_foreign(image, random), None, "foreign"
        is_swapped = fault != "foreign" and random.random() < self._swapped_share
        outputs, positions = self._architecture.outputs, len(image) // self._step
        target, weight = np.zeros((2, positions, positions, len(outputs)), np.float32)
        spread = image[..., 1].reshape(positions, self._step, positions, self._step).std((1, 3))
        weight[..., 1:] = _SIDE_TASK_WEIGHT * (spread > _LEAST_SPREAD)[..., None]
        at_positions = np.full((positions, positions), UNKNOWN)
        if labels is not None and not is_swapped:
            at_positions = labels[self._step // 2 :: self._step, self._step // 2 :: self._step]
        is_epithelium = at_positions == EPITHELIUM
        target[..., 0] = is_epithelium
        weight[..., 0] = np.where(is_epithelium, _SQUAMOUS_WEIGHT, at_positions == OTHER_TISSUE)
        if is_zoomed:
            weight[..., _SCALE_OUTPUTS] = 0  # Its scale is neither right nor wrong.
        if fault == "foreign":
            weight[..., 1:] = 0
            weight[..., outputs.index(fault)] = _SIDE_TASK_WEIGHT
        if fault:
            target[..., outputs.index(fault)] = 1
        image, _ = augment.imitate_lab(image, random)
        if is_swapped:
            image = image[..., ::-1]
            target[..., outputs.index("swapped")] = 1
        return {"image": image, "target": target, "weight": weight}

    def _labelled(self, zoom: float, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        wants_squamous = random.random() < _SQUAMOUS_SHARE or not len(self._other)
        pool = self._squamous if wants_squamous and len(self._squamous) else self._other
        number, point = pool.pick(random)
        patch, side = self._patches[number], self._recipe.crop
        placement = Placement.draw(
            point + random.uniform(-0.2, 0.2, 2) * side, side, True, random, zoom
        )
        image = placement.cut_image(patch.image)
        if len(self._cells) and random.random() < self._recipe.paste:
            self._inflame(image, random)
        if random.random() < _ONE_HUE_SHARE:
            image = augment.in_one_hue(image)
        return image, placement.cut_labels(patch.labels)

    def _inflame(self, image: np.ndarray, random: np.random.Generator) -> None:
        """Scatter eosinophils over any tissue, so that they are no sign of its kind."""
        disc = np.hypot(*(np.indices((_DONOR_SIDE,) * 2) - _DONOR_SIDE // 2)) <= _DONOR_RADIUS
        donors = []
        for _ in range(4):
            number, point = self._cells.pick(random)
            donors.append(_shrunk(self._fine[number], point, _DONOR_SIDE, TISSUE_SHRINK, random))
        for number in range(random.integers(5, _MOST_PASTED)):
            corner = random.integers(0, len(image) - _DONOR_SIDE, 2)
            augment.blend(image, np.rot90(donors[number % 4], number // 4).copy(), disc, corner)

    def _rescaled(self, random: np.random.Generator) -> tuple[np.ndarray, str | None]:
        """The same patches at all three scales, so that only the scale tells them apart."""
        scales = {1: "too_large", TISSUE_SHRINK: None, 2 * TISSUE_SHRINK: "too_small"}
        shrink = int(random.choice(list(scales), p=[0.4, 0.2, 0.4]))
        number, point = self._fine_anchors.pick(random)
        return _shrunk(self._fine[number], point, self._recipe.crop, shrink, random), scales[shrink]


def _shrunk(
    patch: StoredPatch, centre: np.ndarray, side: int, shrink: int, random: np.random.Generator
) -> np.ndarray:
    """A crop whose pixels each average `shrink` × `shrink` of the patch's."""
    reach = int(0.8 * side * shrink)
    left, top = np.maximum(centre.astype(int) - reach, 0)
    window = patch.image[top : top + 2 * reach, left : left + 2 * reach]
    height, width = (max(length // shrink, 1) for length in window.shape[:2])
    small = cv2.resize(window, (width, height), interpolation=cv2.INTER_AREA)
    return Placement.draw((centre - (left, top)) / shrink, side, True, random).cut_image(small)
