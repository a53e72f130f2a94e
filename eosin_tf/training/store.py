"""Patches on disk at a network's pixel size, so that training data need not fit in memory."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from eosin_tf.images.grid import Box, bounds_of
from eosin_tf.labels.datasets import Example
from eosin_tf.labels.patches import UNKNOWN, Patch
from eosin_tf.progress import progress_bar

_ANCHOR_SPACING = 32


@dataclass(frozen=True)
class StoredPatch(Patch):
    """A patch whose arrays are memory maps.

    Attributes:
        anchors: `[point, 2]`: evenly spaced labelled points, around which crops may be taken.
    """

    example: Example
    anchors: np.ndarray

    @property
    def bounds(self) -> Box:
        return bounds_of(self.image)


def store_patches(
    examples: Sequence[Example],
    load: Callable[[Example, float], Iterator[Patch]],
    mpp: float,
    folder: Path,
) -> list[StoredPatch]:
    """All pixels go into one file and all labels into another, one patch after the other."""
    folder.mkdir(parents=True, exist_ok=True)
    written = []
    with (folder / "pixels").open("wb") as pixels, (folder / "labels").open("wb") as labels:
        for example in progress_bar(examples, "Preparing", "image"):
            for patch in load(example, mpp):
                pixels.write(patch.image.tobytes())
                labels.write(patch.labels.astype(np.int32).tobytes())
                known = patch.labels[::_ANCHOR_SPACING, ::_ANCHOR_SPACING] != UNKNOWN
                anchors = np.argwhere(known)[:, ::-1] * _ANCHOR_SPACING
                written.append((example, patch.labels.shape, patch.marks, patch.mpp, anchors))
    if not written:
        return []
    all_pixels = np.asarray(np.memmap(folder / "pixels", np.uint8, "r")).reshape(-1, 3)
    all_labels = np.asarray(np.memmap(folder / "labels", np.int32, "r+"))
    stored, start = [], 0
    for example, shape, marks, patch_mpp, anchors in written:
        mine = slice(start, start + shape[0] * shape[1])
        image, label_image = all_pixels[mine].reshape(*shape, 3), all_labels[mine].reshape(shape)
        stored.append(StoredPatch(image, label_image, marks, patch_mpp, example, anchors))
        start = mine.stop
    return stored


class Pool:
    """Points in patches, from which training crops are drawn.

    Args:
        points: For each patch, `[point, 2]` of x and y.
        weights: For each patch, how often each of its points is drawn, relative to the others.
        crowding: The power of a patch's number of points by which their weights are divided. It
            keeps a few crowded images from making up most of what is seen.
    """

    def __init__(
        self,
        points: Sequence[np.ndarray],
        weights: Sequence[float] | None = None,
        crowding: float = 0.0,
    ) -> None:
        sizes = np.array([len(xy) for xy in points], int)
        self.patch = np.repeat(np.arange(len(points)), sizes)
        self.points = np.vstack([np.empty((0, 2)), *points])
        chances = np.repeat(weights, sizes) if weights else np.ones(len(self.patch))
        self._ends = np.cumsum(chances / sizes[self.patch] ** crowding)

    def __len__(self) -> int:
        return len(self.patch)

    def draw(self, random: np.random.Generator) -> int:
        """The index of one point."""
        return int(np.searchsorted(self._ends[:-1], random.random() * self._ends[-1]))

    def pick(self, random: np.random.Generator) -> tuple[int, np.ndarray]:
        """One point's patch, and its x and y."""
        index = self.draw(random)
        return int(self.patch[index]), self.points[index]
