"""A run's examples, stored as patches and split."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from eosin_tf.errors import UserError
from eosin_tf.labels.datasets import Example, load_patches, load_tissue_patches
from eosin_tf.network.presets import TISSUE_SHRINK
from eosin_tf.training.plan import Plan
from eosin_tf.training.split import Split, positives, split_patches
from eosin_tf.training.store import StoredPatch, store_patches


@dataclass(frozen=True)
class TrainingData:
    """The patches with labels of cells, and those with labels of tissue. Either may be empty."""

    cells: Split
    tissue: Split

    @property
    def held_out_hashes(self) -> set[str]:
        return {
            patch.example.image_hash for patch in self.cells.validation + self.tissue.validation
        }


def prepare_data(examples: Sequence[Example], plan: Plan, folder: Path) -> TrainingData:
    recipe = plan.preset.segmenter.recipe
    with_cells = [example for example in examples if example.marks_cells]
    with_tissue = [example for example in examples if example.marks_tissue and plan.preset.tissue]
    if not with_cells and not (plan.initial and with_tissue):
        raise UserError(
            f"{examples[0].labels}: marks kinds of tissue but no cells. Add labelled cells, or "
            "start from a model with --init default."
        )
    cell_patches = store_patches(with_cells, load_patches, plan.mpp, folder / "cells")
    tissue_mpp = plan.mpp * TISSUE_SHRINK
    tissue_patches = store_patches(with_tissue, load_tissue_patches, tissue_mpp, folder / "tissue")
    cells = split_patches(cell_patches, recipe.validation, recipe.seed)
    tissue = split_patches(tissue_patches, recipe.validation, recipe.seed, needs_regions=False)
    if plan.initial is None:
        _check_enough_for_a_new_model(cell_patches, cells)
    return TrainingData(_or_unsplit(cells, cell_patches), _or_unsplit(tissue, tissue_patches))


def _or_unsplit(split: Split, patches: list[StoredPatch]) -> Split:
    """Too little data to spare any is all trained on."""
    is_by_hand = any(p.example.metadata.get("split") == "validation" for p in split.validation)
    if split.has_positives_on_both_sides or (is_by_hand and split.training):
        return split
    return Split(patches, [], "none")


def _check_enough_for_a_new_model(patches: list[StoredPatch], split: Split) -> None:
    first = patches[0].example
    if not positives(patches):
        raise UserError(f"{first.labels.parent}: no eosinophil is labelled. Add images with some.")
    if not any(patch.example.complete for patch in patches):
        raise UserError(
            f"{first.labels}: marks cells but no region, so nothing is known to be background. "
            "Draw a region around the tissue that was checked, or pass --complete if all of it was."
        )
    if not split.has_positives_on_both_sides:
        raise UserError(
            f"{first.image.parent}: training needs eosinophils in at least two groups or images, "
            "to hold one out for calibration. Add more, or check the groups in metadata.csv."
        )
