"""Where a training crop lies in its patch: the geometric half of augmentation."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from eosin_tf.labels.patches import UNKNOWN

_PAPER_ORIENTATIONS = ((0, 1), (0, -1), (1, 1))  # Quarter turns, and -1 for a mirror image.
_TILTED_SHARE = 0.65
_ZOOM_SPREAD = 0.13  # The standard deviation of the logarithm of the scale.


@dataclass(frozen=True)
class Placement:
    """`affine` is `[2, 3]`: from a crop's pixel indices to the patch's."""

    affine: np.ndarray
    side: int

    @classmethod
    def draw(
        cls,
        centre: np.ndarray,
        side: int,
        strong: bool,
        random: np.random.Generator,
        zoom: float = 1.0,
    ) -> "Placement":
        """A square around `centre`, with `zoom` patch pixels along one of its own.

        The paper's recipe gives the image itself, its mirror image or a quarter turn; the strong
        one gives all eight orientations, a tilt and a change of scale.
        """
        if strong:
            turns, mirror = int(random.integers(4)), 1 - 2 * int(random.integers(2))
        else:
            turns, mirror = _PAPER_ORIENTATIONS[random.integers(3)]
        angle = turns * math.pi / 2
        if strong and random.random() < _TILTED_SHARE:
            angle += random.uniform(-math.pi / 4, math.pi / 4)
            zoom *= math.exp(random.normal(0, _ZOOM_SPREAD))
        cos, sin = zoom * math.cos(angle), zoom * math.sin(angle)
        matrix = np.array([[mirror * cos, -sin], [mirror * sin, cos]])
        # Whole numbers on both sides keep a plain turn from resampling anything.
        shift = np.floor(centre) - matrix.sum(1) * (side // 2)
        return cls(np.column_stack([matrix, shift]), side)

    def cut_image(self, image: np.ndarray) -> np.ndarray:
        """Mirrored where it leaves the patch."""
        flags = cv2.WARP_INVERSE_MAP | cv2.INTER_CUBIC
        size = (self.side, self.side)
        return cv2.warpAffine(image, self.affine, size, flags=flags, borderMode=cv2.BORDER_REFLECT)

    def cut_labels(self, labels: np.ndarray) -> np.ndarray:
        """Unknown where it leaves the patch."""
        flags = cv2.WARP_INVERSE_MAP | cv2.INTER_NEAREST
        size = (self.side, self.side)
        return cv2.warpAffine(labels, self.affine, size, flags=flags, borderValue=(UNKNOWN,))

    def move(self, points: np.ndarray) -> np.ndarray:
        """From x and y in the patch to x and y in the crop."""
        inverse = cv2.invertAffineTransform(self.affine)
        return np.asarray((points - 0.5) @ inverse[:, :2].T + inverse[:, 2] + 0.5)
