"""The UNet's task: crops around cells, around its own mistakes, and anywhere labelled."""

import math
from collections.abc import Sequence
from itertools import islice

import keras
import numpy as np
import tensorflow as tf

from eosin_tf.detection.sampling import Sampling
from eosin_tf.inference.networks import Networks
from eosin_tf.inference.tensorflow_runner import TensorFlowRunner
from eosin_tf.labels.patches import UNKNOWN, Marks, Patch
from eosin_tf.network.architecture import UNET_STRIDE
from eosin_tf.network.presets import Design
from eosin_tf.training import augment
from eosin_tf.training.foreign import make_foreign
from eosin_tf.training.losses import disagreement_loss, prior_loss, segmenter_loss
from eosin_tf.training.placement import Placement
from eosin_tf.training.split import Split
from eosin_tf.training.store import Pool, StoredPatch
from eosin_tf.training.task import Batch, Ranking, Tensors, stack
from eosin_tf.training.validation import compare_patches, rank_cells

_CELL_SHARE = 0.4  # Of the crops, those that are taken around a labelled cell.
_CENTRE_SPREAD = 3.2  # Pixels: the width of the bump that marks a cell's centre.
_DONOR_SIDE, _DECOY_DISTANCE, _DECOY_TRIES = 32, 60, 5
_FOREIGN_PROBABILITY = 0.08  # Taught for foreign pictures, so that they show as uncertain.
_DARKEST_GLASS = 200
_MINING_ROUNDS = (1, 3, 6)
_MINED_PIXELS = 80e6  # Mining looks at no more than this in one round.
_MISTAKE_SCORE, _MISTAKES_A_PATCH = 0.2, 100


class UNetTask:
    """`mistakes` has rows of patch number, x and y."""

    rounds = 10
    keeps_best = True

    def __init__(self, design: Design, split: Split) -> None:
        self._architecture, self._recipe = design.architecture, design.recipe
        self._patches, self._validation = split.training, split.validation
        weights = [patch.example.training_weight for patch in self._patches]
        self._cells = Pool(
            [p.marks.centres[p.marks.weights > 0] for p in self._patches], weights, 0.3
        )
        self._anchors = Pool(
            [p.anchors if len(p.anchors) else p.marks.centres for p in self._patches], weights
        )
        self._pixels = float(sum(patch.labels.size for patch in self._patches))
        self.mistakes = np.empty((0, 3))

    def batch(self, step: int) -> Batch:
        recipe, random = self._recipe, np.random.default_rng([self._recipe.seed, step])
        crops: list[Batch] = []
        for _ in range(min(math.ceil(recipe.outliers * recipe.batch / 2), recipe.batch // 4)):
            crops += self._foreign_pair(random)
        crops += [self._labelled(random) for _ in range(recipe.batch - len(crops))]
        return stack(crops)

    def loss(self, logits: Tensors, batch: Tensors, network: keras.Model) -> tf.Tensor:
        loss = segmenter_loss(logits, batch, self._recipe)
        if self._recipe.outliers:
            loss += disagreement_loss(logits, batch)
        if self._recipe.length_scale:
            loss += prior_loss(network, self._recipe.length_scale, self._pixels)
        return loss

    def validate(self, network: keras.Model) -> Ranking:
        return rank_cells(compare_patches(self._validation, self._networks(network), Sampling(3)))

    def after_round(self, number: int, network: keras.Model) -> None:
        """Find where the network sees cells that are not there."""
        if not self._recipe.mine or number not in _MINING_ROUNDS:
            return
        random = np.random.default_rng(number)
        order = random.permutation(len(self._patches))
        pixels = np.cumsum([self._patches[index].labels.size for index in order])
        chosen = order[: np.searchsorted(pixels, _MINED_PIXELS) + 1]
        patches = [self._patches[index] for index in chosen]
        rows = []
        for index, found in zip(
            chosen, compare_patches(patches, self._networks(network), Sampling(1)), strict=True
        ):
            is_wrong = (found.weights == 0) & (found.candidates.scores > _MISTAKE_SCORE)
            centres = found.candidates.centres[is_wrong][:_MISTAKES_A_PATCH]
            is_drawn = random.random(len(centres)) < self._patches[index].example.training_weight
            centres = centres[is_drawn]
            rows.append(np.column_stack([np.full(len(centres), index), centres]))
        self.mistakes = np.vstack(rows)

    def _networks(self, network: keras.Model) -> Networks:
        return Networks(TensorFlowRunner(self._architecture, network))

    def _labelled(self, random: np.random.Generator) -> Batch:
        recipe, kind = self._recipe, random.random()
        if kind < _CELL_SHARE:
            number, point = self._cells.pick(random)
        elif kind < _CELL_SHARE + recipe.mine and len(self.mistakes):
            mistake = self.mistakes[random.integers(len(self.mistakes))]
            number, point = int(mistake[0]), mistake[1:]
        else:
            number, point = self._anchors.pick(random)
        patch = self._patches[number]
        crop = self._cut(
            patch, point + random.uniform(-0.4, 0.4, 2) * recipe.crop, recipe.crop, random
        )
        has_cells = bool(patch.marks.weights.any())
        marks = crop.marks
        if not has_cells and random.random() < recipe.paste:
            marks = Marks.certain(paste_cells(crop, self._patches, self._cells, random))
        image, cell_weight = crop.image, 1.0
        if recipe.augment == "strong":
            image, cell_weight = augment.imitate_lab(image, random)
        return {
            "image": image,
            "cell_weight": np.full((1, 1), cell_weight),
            "foreground": crop.labels > 0,
            "foreground_known": crop.labels >= 0,
            "centre": _centre_map(marks, recipe.crop),
            "centre_known": crop.labels[::UNET_STRIDE, ::UNET_STRIDE] != UNKNOWN,
            "may_lack_labels": np.full((1, 1), has_cells and not patch.example.is_graded),
            "repeats_foreign": np.zeros((1, 1)),
        }

    def _foreign_pair(self, random: np.random.Generator) -> list[Batch]:
        number, point = self._anchors.pick(random)
        tissue = self._cut(self._patches[number], point, self._recipe.crop, random).image
        image = make_foreign(tissue, random)
        stained = image[..., 1] < _DARKEST_GLASS
        first = {
            "image": augment.imitate_lab(image, random)[0],
            "cell_weight": np.ones((1, 1)),
            "foreground": stained * _FOREIGN_PROBABILITY,
            "foreground_known": stained,
            "centre": np.zeros_like(stained[::UNET_STRIDE, ::UNET_STRIDE]),
            "centre_known": stained[::UNET_STRIDE, ::UNET_STRIDE],
            "may_lack_labels": np.zeros((1, 1)),
            "repeats_foreign": np.zeros((1, 1)),
        }
        return [first, first | {"repeats_foreign": np.ones((1, 1))}]

    def _cut(
        self, patch: Patch, centre: np.ndarray, side: int, random: np.random.Generator
    ) -> Patch:
        return cut(patch, centre, side, self._recipe.augment == "strong", random)


def cut(
    patch: Patch, centre: np.ndarray, side: int, strong: bool, random: np.random.Generator
) -> Patch:
    """A crop, with its labels and marks moved alike."""
    inside = np.clip(centre, 0, np.array(patch.labels.shape[::-1]) - 1)
    placement = Placement.draw(inside, side, strong, random)
    marks = patch.marks.at(placement.move(patch.marks.centres))
    return Patch(
        placement.cut_image(patch.image), placement.cut_labels(patch.labels), marks, patch.mpp
    )


def paste_cells(
    crop: Patch, patches: Sequence[StoredPatch], cells: Pool, random: np.random.Generator
) -> np.ndarray:
    """Paste a few cells into a crop in place, and return their centres.

    Each comes with a decoy from nearby, so that seams mean nothing.
    """
    centres, middle = [], _DONOR_SIDE // 2
    for _ in range(random.integers(1, 5)):
        number, point = cells.pick(random)
        disc = augment.moved_disc(_DONOR_SIDE, random)
        donor = cut(patches[number], point, _DONOR_SIDE, True, random)
        cell, in_disc = donor.labels[middle, middle], donor.labels[disc]
        has_others = ((in_disc > 0) & (in_disc != cell)) | (in_disc == UNKNOWN)
        if cell <= 0 or has_others.any():
            continue
        nearby = point + random.uniform(-_DECOY_DISTANCE, _DECOY_DISTANCE, (_DECOY_TRIES, 2))
        pieces = (cut(patches[number], place, _DONOR_SIDE, True, random) for place in nearby)
        decoys = (piece for piece in pieces if not piece.labels[disc].any())
        for piece in [donor, *islice(decoys, 1)]:
            left, top = corner = random.integers(0, len(crop.image) - _DONOR_SIDE + 1, 2)
            labels = crop.labels[top : top + _DONOR_SIDE, left : left + _DONOR_SIDE]
            is_pasted = not labels[disc].any() and augment.blend(
                crop.image, piece.image, disc, corner
            )
            if is_pasted and piece is donor:
                labels[disc] = in_disc
                centres.append(corner + middle + 0.5)
    return np.reshape(centres, (-1, 2))


def _centre_map(marks: Marks, side: int) -> np.ndarray:
    """`[rows, columns]`: a bump as high as its target at each mark that is, or may be, a cell."""
    positions = np.arange(0, side, UNET_STRIDE) + UNET_STRIDE / 2
    bumps = np.zeros((len(positions), len(positions)), np.float32)
    near = (np.abs(marks.centres - side / 2) < side / 2 + 3 * _CENTRE_SPREAD).all(1)
    chosen = marks[near & (marks.weights > 0)]
    for centre, height in zip(chosen.centres, chosen.targets, strict=True):
        across, down = (np.exp(-0.5 * ((positions - at) / _CENTRE_SPREAD) ** 2) for at in centre)
        np.maximum(bumps, height * np.outer(down, across), out=bumps)
    return bumps
