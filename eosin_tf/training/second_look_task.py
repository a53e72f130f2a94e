"""The second look's task: crops around marked objects and around the UNet's candidates."""

from dataclasses import dataclass
from functools import lru_cache

import cv2
import keras
import numpy as np
import tensorflow as tf

from eosin_tf.counting.search import distances
from eosin_tf.detection.sampling import Sampling
from eosin_tf.detection.second_look import cut_crops
from eosin_tf.detection.tissue_mask import MASK_DOWNSAMPLE
from eosin_tf.detection.whitening import Surroundings
from eosin_tf.images.grid import Box
from eosin_tf.inference.networks import Networks
from eosin_tf.inference.runner import Runner
from eosin_tf.inference.tensorflow_runner import TensorFlowRunner
from eosin_tf.metrics.comparison import Comparison, compare
from eosin_tf.network.architecture import CROP
from eosin_tf.network.presets import Design
from eosin_tf.training.augment import MILD, MOVED_RADII, blend, imitate_lab, moved_disc
from eosin_tf.training.foreign import make_foreign
from eosin_tf.training.losses import classifier_loss
from eosin_tf.training.placement import Placement
from eosin_tf.training.split import Split, of_one_convention
from eosin_tf.training.store import Pool, StoredPatch
from eosin_tf.training.task import Batch, Ranking, Tensors
from eosin_tf.training.validation import compare_patches, rank_cells, scan_patches

# A whole scene is altered at once, since a crop is whitened by its surroundings.
_SCENE_SIDE, _OBJECTS_A_SCENE = 512, 12
_BATCHES_AT_ONCE = 16  # Their crops are shuffled together, so that a batch has many scenes.
_POSITION_JITTER = 1.0  # Pixels: how far a peak strays from its cell's centre.
# An unmarked candidate this near to a cell is a part of it, and would teach that a cell is none.
_SAME_CELL_UM = 6.5
# Most candidates are plainly nothing. Cells, and what the UNet takes for one, are drawn more often.
_EMPHASIS_OF_CELLS, _EMPHASIS_PER_SCORE = 2.0, 2.0
_CROWDED_PATCH_DISCOUNT = 0.3
_MOVED_OBJECTS, _MOVED_CELL_SHARE = 4, 0.5
_PASTE_WITHOUT_CELLS = 3  # So much more often, or healthy tissue would itself speak against a cell.
_FOREIGN_SIDE = 192


@dataclass(frozen=True)
class _Scene:
    """A piece of tissue with the objects to learn from.

    Attributes:
        is_tissue: Its tissue mask.
        centres: `[object, 2]`: x and y.
        targets: `[object]`: the probability to teach.
    """

    image: np.ndarray
    is_tissue: np.ndarray
    centres: np.ndarray
    targets: np.ndarray


@dataclass(frozen=True)
class _WholeScene(_Scene):
    """A whole patch. `emphasis` is `[object]`: how often each is drawn, relative to the others."""

    emphasis: np.ndarray


def _scene_of(patch: StoredPatch, is_tissue: np.ndarray, found: Comparison) -> _WholeScene:
    """The marks, and the candidates with the targets of their marks."""
    marks, candidates = found.marks, found.candidates
    gaps = distances(candidates.centres, marks.centres[marks.weights > 0])
    is_twin = (gaps < _SAME_CELL_UM / patch.mpp).any(1) & (found.partner < 0)
    centres = np.vstack([marks.centres, candidates.centres[~is_twin]])
    targets = np.concatenate([marks.targets, found.targets[~is_twin]])
    scores = np.concatenate([np.zeros(len(marks)), candidates.scores[~is_twin]])
    emphasis = np.where(targets > 0, _EMPHASIS_OF_CELLS, 1) * (1 + _EMPHASIS_PER_SCORE * scores)
    return _WholeScene(patch.image, is_tissue, centres, targets, emphasis)


class SecondLookTask:
    """`objects` is the number of judged objects that it learns from."""

    rounds = 3
    keeps_best = False

    def __init__(self, design: Design, split: Split, segmenter: Runner) -> None:
        self._architecture, self._recipe = design.architecture, design.recipe
        self._patches = of_one_convention(split.training)
        self._validation = of_one_convention(split.validation)
        self._segmenter = segmenter
        self._scenes: list[_WholeScene] = []
        self.objects = 0
        scans = scan_patches(self._patches, Networks(segmenter), Sampling(4))
        for scan, patch in zip(scans, self._patches, strict=True):
            found = compare(scan, patch)
            self._scenes.append(_scene_of(patch, scan.tissue.mask, found))
            self.objects += len(found.marks) + int((found.partner < 0).sum())
        self._make_pools()
        self._shuffled_crops = lru_cache(1)(self._make_crops)
        self.mistakes = np.empty(0)

    def _make_pools(self) -> None:
        centres = [scene.centres for scene in self._scenes]
        cells = [scene.centres[scene.targets >= 0.5] for scene in self._scenes]
        weights = [patch.example.training_weight for patch in self._patches]
        # A scene with few objects gives few crops, so it must come up more often.
        crops_a_scene = np.clip([len(points) for points in centres], 1, _OBJECTS_A_SCENE)
        emphasis = [scene.emphasis.mean() if len(scene.emphasis) else 1 for scene in self._scenes]
        scene_weights = (np.multiply(weights, emphasis) / crops_a_scene).tolist()
        self._anchors = Pool(centres, scene_weights, _CROWDED_PATCH_DISCOUNT)
        self._cells = Pool(cells, weights, _CROWDED_PATCH_DISCOUNT)
        self._objects = Pool(centres, weights, _CROWDED_PATCH_DISCOUNT)
        self._object_targets = np.concatenate([scene.targets for scene in self._scenes])
        self._cell_targets = self._object_targets[self._object_targets >= 0.5]

    def batch(self, step: int) -> Batch:
        run, number = divmod(step, _BATCHES_AT_ONCE)
        rows = slice(number * self._recipe.batch, (number + 1) * self._recipe.batch)
        return {name: values[rows] for name, values in self._shuffled_crops(run).items()}

    def loss(self, logits: Tensors, batch: Tensors, network: keras.Model) -> tf.Tensor:
        return classifier_loss(logits, batch)

    def validate(self, network: keras.Model) -> Ranking:
        networks = Networks(self._segmenter, TensorFlowRunner(self._architecture, network))
        return rank_cells(compare_patches(self._validation, networks, Sampling(1)))

    def after_round(self, number: int, network: keras.Model) -> None:
        """It mines nothing: the UNet's candidates are the hard cases already."""

    def _make_crops(self, run: int) -> Batch:
        """The crops of a run of batches."""
        random = np.random.default_rng([self._recipe.seed, run])
        wanted = _BATCHES_AT_ONCE * self._recipe.batch
        parts, count = [], 0
        while count < wanted:
            parts.append(self._crops_of(self._draw_scene(random), random))
            count += len(parts[-1]["image"])
        order = random.permutation(count)[:wanted]
        joined = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        return {name: values[order].astype(np.float32) for name, values in joined.items()}

    def _draw_scene(self, random: np.random.Generator) -> _Scene:
        number, anchor = self._anchors.pick(random)
        whole = self._scenes[number]
        spare = np.maximum(np.array(whole.image.shape[1::-1]) - _SCENE_SIDE, 0)
        corner = np.clip(anchor - _SCENE_SIDE / 2, 0, spare).astype(int)
        corner -= corner % MASK_DOWNSAMPLE
        side = _SCENE_SIDE + MASK_DOWNSAMPLE
        box = Box(0, 0, side, side).moved(*corner.tolist())
        image = np.array(whole.image[box.slices])
        is_tissue = whole.is_tissue[box.scaled(1 / MASK_DOWNSAMPLE).slices]
        if random.random() < self._recipe.outliers and min(image.shape[:2]) >= _FOREIGN_SIDE:
            return _foreign_scene(image[:_FOREIGN_SIDE, :_FOREIGN_SIDE], random)
        inside = np.flatnonzero(box.holds(whole.centres))
        if not len(inside):  # The anchor lies on the image's border.
            inside = np.argmin(distances(anchor[None], whole.centres), axis=1)
        chances = whole.emphasis[inside] / whole.emphasis[inside].sum()
        chosen = random.choice(inside, min(len(inside), _OBJECTS_A_SCENE), p=chances)
        scene = _Scene(image, is_tissue, whole.centres[chosen] - corner, whole.targets[chosen])
        paste = self._recipe.paste * (1 if (whole.targets >= 0.5).any() else _PASTE_WITHOUT_CELLS)
        if random.random() < paste and min(image.shape[:2]) > 2 * CROP:
            return self._with_moved_objects(scene, random)
        return scene

    def _with_moved_objects(self, scene: _Scene, random: np.random.Generator) -> _Scene:
        """Objects from elsewhere, so that its setting cannot decide for one."""
        centres, targets = list(scene.centres), list(scene.targets)
        for _ in range(_MOVED_OBJECTS):
            wants_a_cell = random.random() < _MOVED_CELL_SHARE and len(self._cells)
            pool = self._cells if wants_a_cell else self._objects
            index = pool.draw(random)
            source = self._scenes[pool.patch[index]].image
            (donor,) = cut_crops(source, pool.points[[index]].astype(int))
            corner = random.integers(np.array(scene.image.shape[1::-1]) - CROP)
            centre = corner + CROP / 2
            is_free = all(np.hypot(*(centre - other)) > 2 * MOVED_RADII[1] for other in centres)
            disc = moved_disc(CROP, random)
            if is_free and blend(scene.image, donor, disc, corner):
                centres.append(centre)
                targets.append(
                    (self._cell_targets if wants_a_cell else self._object_targets)[index]
                )
        return _Scene(scene.image, scene.is_tissue, np.reshape(centres, (-1, 2)), np.array(targets))

    def _crops_of(self, scene: _Scene, random: np.random.Generator) -> Batch:
        image, cell_weight = imitate_lab(scene.image, random, MILD)
        crops = np.empty((len(scene.centres), CROP, CROP, 3), np.uint8)
        for number, centre in enumerate(scene.centres):
            jittered = centre + random.normal(0, _POSITION_JITTER, 2)
            crops[number] = Placement.draw(jittered, CROP, True, random).cut_image(image)
        if self._architecture.takes_whitened_crops:
            crops = Surroundings.measure(image, scene.is_tissue).whiten(crops, scene.centres)
        targets = scene.targets.reshape(-1, 1, 1, 1)
        for_cell = targets * cell_weight
        weights = for_cell + 1 - targets
        return {"image": crops, "target": for_cell / weights, "weight": weights}


def _foreign_scene(tissue: np.ndarray, random: np.random.Generator) -> _Scene:
    """Foreign matter, with its reddest places as objects that are no cells."""
    image = make_foreign(tissue, random)
    red, green, _ = np.log(cv2.GaussianBlur(image, (0, 0), 3) + 1.0).transpose(2, 0, 1)
    redness, centres = red - green, []
    for _ in range(_OBJECTS_A_SCENE):
        _, _, _, reddest = cv2.minMaxLoc(redness)
        centres.append(reddest)
        cv2.circle(redness, reddest, CROP // 2, (-np.inf,), cv2.FILLED)
    return _Scene(image, np.ones((1, 1), bool), np.array(centres, float), np.zeros(len(centres)))
