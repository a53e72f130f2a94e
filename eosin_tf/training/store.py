"""Patches on disk at the model's pixel size, so that training data need not fit in memory."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from tqdm import tqdm

from eosin_tf.detection.appearance import describe
from eosin_tf.images.grid import Box
from eosin_tf.labels.datasets import Example, Patch, load_patches
from eosin_tf.labels.masks import UNKNOWN, cell_centres

_ANCHOR_SPACING = 32


@dataclass(frozen=True)
class StoredPatch:
    """`anchors` are evenly spaced labelled points, around which crops may be taken."""

    example: Example
    file: Path
    bounds: Box
    mpp: float
    cells: np.ndarray
    anchors: np.ndarray
    appearance: np.ndarray

    def load(self, box: Box | None = None) -> Patch:
        """Read a box inside the patch, or all of it. Only those rows leave the disk."""
        box, width = box or self.bounds, self.bounds.right
        with self.file.open("rb") as file:
            file.seek(box.top * width * 7)
            rows = np.frombuffer(file.read(box.size[1] * width * 7), np.uint8).reshape(
                -1, width * 7
            )
        image = rows[:, box.left * 3 : box.right * 3].reshape(len(rows), -1, 3)
        labels = rows[:, width * 3 + box.left * 4 : width * 3 + box.right * 4].copy().view(np.int32)
        return Patch(image.copy(), labels, self.mpp)


def store_patches(examples: Sequence[Example], mpp: float, folder: Path) -> list[StoredPatch]:
    """Write each patch row by row: three bytes a pixel of colour, then four of label."""
    stored: list[StoredPatch] = []
    for example in tqdm(examples, "Preparing", unit="image", leave=False, disable=None):
        for patch in load_patches(example, mpp):
            file, height = folder / f"{len(stored)}.bin", len(patch.image)
            labels = np.ascontiguousarray(patch.labels, np.int32).view(np.uint8)
            np.hstack([patch.image.reshape(height, -1), labels]).tofile(file)
            known = patch.labels[::_ANCHOR_SPACING, ::_ANCHOR_SPACING] != UNKNOWN
            anchors = (np.argwhere(known)[:, ::-1] * _ANCHOR_SPACING).astype(np.int32)
            features = describe(patch.image).reshape(-1, 5)
            bounds = Box(0, 0, patch.image.shape[1], height)
            cells = cell_centres(patch.labels)
            stored.append(StoredPatch(example, file, bounds, patch.mpp, cells, anchors, features))
    return stored
