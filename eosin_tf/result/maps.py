"""How a result's probability and uncertainty maps are read."""

from typing import Protocol, runtime_checkable

import numpy as np

from eosin_tf.images.grid import Box

CHANNELS = ("mean_probability", "entropy", "aleatoric", "epistemic")


class MapReader(Protocol):
    def read(self, channel: str, box: Box) -> np.ndarray:
        """`[rows, columns]`, float32: one of `CHANNELS` in a box of the input's pixels."""
        ...


@runtime_checkable
class MapPyramid(MapReader, Protocol):
    """Maps that can also be read in pixels that are `downsample` times the input's."""

    def covers(self, box: Box, downsample: int) -> bool:
        """Whether anything in or near the box is not zero."""
        ...

    def resample(self, channel: str, box: Box, downsample: int) -> np.ndarray:
        """`[rows, columns]`, float32."""
        ...
