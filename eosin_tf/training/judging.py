"""The second look's task: crops around marked objects and around the UNet's candidates."""

import keras
import numpy as np
import tensorflow as tf

from eosin_tf.detection.sampling import Sampling
from eosin_tf.detection.scan import Networks
from eosin_tf.network.architecture import CROP
from eosin_tf.network.presets import Design
from eosin_tf.predictive.runner import Runner
from eosin_tf.predictive.tensorflow_runner import TensorFlowRunner
from eosin_tf.training.augment import imitate_lab
from eosin_tf.training.losses import classifier_loss
from eosin_tf.training.placement import Placement
from eosin_tf.training.split import Split
from eosin_tf.training.store import Pool
from eosin_tf.training.task import Batch, Ranking, Tensors
from eosin_tf.training.validation import compare_patches, rank_cells

_JITTER = 1.5  # Pixels: how far a peak strays from its cell's centre.
_JPEG_BLOCK = 16  # A crop is cut from a larger one, so that JPEG's grid may lie anywhere in it.
_CROWDING = 0.3


class Judging:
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
        self.mistakes = np.empty(0)

    def batch(self, step: int) -> Batch:
        random = np.random.default_rng([self._recipe.seed, step])
        chosen = [self._pool.draw(random) for _ in range(self._recipe.batch)]
        images, cell_weights = zip(*(self._crop(index, random) for index in chosen), strict=True)
        for_cell = self._targets[chosen] * cell_weights
        weights = for_cell + 1 - self._targets[chosen]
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

    def _crop(self, index: int, random: np.random.Generator) -> tuple[np.ndarray, float]:
        centre = self._pool.points[index] + random.normal(0, _JITTER, 2)
        placement = Placement.draw(centre, CROP + 2 * _JPEG_BLOCK, True, random)
        large = placement.cut_image(self._patches[self._pool.patch[index]].image)
        top, left = random.integers(_JPEG_BLOCK, size=2)
        end = _JPEG_BLOCK + CROP
        image, cell_weight = imitate_lab(large[top:end, left:end], random)
        return image[-CROP:, -CROP:], cell_weight
