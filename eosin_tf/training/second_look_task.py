"""The second look's task: crops around marked objects and around the UNet's candidates."""

import cv2
import keras
import numpy as np
import tensorflow as tf

from eosin_tf.detection.sampling import Sampling
from eosin_tf.inference.networks import Networks
from eosin_tf.inference.runner import Runner
from eosin_tf.inference.tensorflow_runner import TensorFlowRunner
from eosin_tf.network.architecture import CROP
from eosin_tf.network.presets import Design
from eosin_tf.training.augment import blend, imitate_lab
from eosin_tf.training.foreign import make_foreign
from eosin_tf.training.losses import classifier_loss
from eosin_tf.training.placement import Placement
from eosin_tf.training.split import Split
from eosin_tf.training.store import Pool
from eosin_tf.training.task import Batch, Ranking, Tensors
from eosin_tf.training.validation import compare_patches, rank_cells

_JITTER = 1.5  # Pixels: how far a peak strays from its cell's centre.
_JPEG_BLOCK = 16  # A crop is cut from a larger one, so that JPEG's grid may lie anywhere in it.
_CROWDING = 0.3
_SIDE = CROP + 2 * _JPEG_BLOCK
_MOVED_RADII = (9, 14)  # Pixels: how much of its own surroundings a moved object takes along.


class SecondLookTask:
    """`objects` is the number of judged objects that it learns from."""

    rounds = 4
    keeps_best = False

    def __init__(self, design: Design, split: Split, segmenter: Runner) -> None:
        self._architecture, self._recipe = design.architecture, design.recipe
        self._patches, self._validation, self._segmenter = (
            split.training,
            split.validation,
            segmenter,
        )
        points, targets, self.objects = [], [], 0
        proposals = compare_patches(self._patches, Networks(segmenter), Sampling(4))
        for found in proposals:
            points.append(np.vstack([found.marks.centres, found.candidates.centres]))
            targets.append(np.concatenate([found.marks.targets, found.targets]))
            self.objects += len(found.marks) + int((found.partner < 0).sum())
        self._pool = Pool(points, [p.example.training_weight for p in self._patches], _CROWDING)
        self._targets = np.concatenate(targets)
        self._anchors = Pool([patch.anchors for patch in self._patches], crowding=1.0)
        self.mistakes = np.empty(0)

    def batch(self, step: int) -> Batch:
        random = np.random.default_rng([self._recipe.seed, step])
        foreign = self._foreign(int(self._recipe.outliers * self._recipe.batch), random)
        chosen = [self._pool.draw(random) for _ in range(self._recipe.batch - len(foreign))]
        scenes = [self._scene(index, random) for index in chosen] + foreign
        images, cell_weights = zip(
            *(_seen_by_a_lab(scene, random) for scene in scenes), strict=True
        )
        targets = np.append(self._targets[chosen], np.zeros(len(foreign)))
        for_cell = targets * cell_weights
        weights = for_cell + 1 - targets
        return {
            "image": np.array(images, np.float32),
            "target": (for_cell / weights).astype(np.float32).reshape(-1, 1, 1, 1),
            "weight": weights.astype(np.float32).reshape(-1, 1, 1, 1),
        }

    def loss(self, logits: Tensors, batch: Tensors, network: keras.Model) -> tf.Tensor:
        return classifier_loss(logits, batch)

    def validate(self, network: keras.Model) -> Ranking:
        networks = Networks(self._segmenter, TensorFlowRunner(self._architecture, network))
        return rank_cells(compare_patches(self._validation, networks, Sampling(8)))

    def after_round(self, number: int, network: keras.Model) -> None:
        """It mines nothing: the UNet's candidates are the hard cases already."""

    def _scene(self, index: int, random: np.random.Generator) -> np.ndarray:
        """An object, at times moved into other tissue so that its setting cannot decide for it."""
        centre = self._pool.points[index] + random.normal(0, _JITTER, 2)
        scene = self._cut(self._pool.patch[index], centre, _SIDE, random)
        if random.random() >= self._recipe.paste or not len(self._anchors):
            return scene
        host = self._cut(*self._anchors.pick(random), _SIDE, random)
        middle = slice(_JPEG_BLOCK, -_JPEG_BLOCK)
        disc = np.hypot(*(np.indices((CROP, CROP)) - CROP // 2)) <= random.uniform(*_MOVED_RADII)
        is_moved = blend(host, scene[middle, middle], disc, np.full(2, _JPEG_BLOCK))
        return host if is_moved else scene

    def _foreign(self, count: int, random: np.random.Generator) -> list[np.ndarray]:
        """Scenes around the reddest places in one picture of foreign matter."""
        if not count or not len(self._anchors):
            return []
        picture = make_foreign(self._cut(*self._anchors.pick(random), 2 * _SIDE, random), random)
        red, green, _ = np.log(cv2.GaussianBlur(picture, (0, 0), 3) + 1.0).transpose(2, 0, 1)
        inner = slice(_SIDE // 2, -_SIDE // 2)
        redness = red[inner, inner] - green[inner, inner]
        scenes = []
        for _ in range(count):
            top, left = np.unravel_index(redness.argmax(), redness.shape)
            scenes.append(picture[top : top + _SIDE, left : left + _SIDE])
            cv2.circle(redness, (int(left), int(top)), CROP // 3, (-np.inf,), cv2.FILLED)
        return scenes

    def _cut(
        self, number: int, centre: np.ndarray, side: int, random: np.random.Generator
    ) -> np.ndarray:
        return Placement.draw(centre, side, True, random).cut_image(self._patches[number].image)


def _seen_by_a_lab(scene: np.ndarray, random: np.random.Generator) -> tuple[np.ndarray, float]:
    """The crop in the scene's middle, and the weight of an eosinophil in it."""
    top, left = random.integers(_JPEG_BLOCK, size=2)
    end = _JPEG_BLOCK + CROP
    image, cell_weight = imitate_lab(scene[top:end, left:end], random)
    return image[-CROP:, -CROP:], cell_weight
