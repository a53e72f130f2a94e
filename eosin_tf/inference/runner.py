"""What counting needs of a network, whichever runtime runs it."""

from functools import lru_cache
from typing import Protocol

import numpy as np

from eosin_tf.network.architecture import Architecture
from eosin_tf.network.dropout import kept_channels

Arrays = dict[str, np.ndarray]
MAP_NAMES = ("mean_probability", "entropy", "aleatoric")


class Runner(Protocol):
    """Runs the steps of `inference.graphs.Graphs` by name, from any thread.

    | Step | Inputs | Outputs |
    |---|---|---|
    | `prepare` | `image`: `[batch, height, width, 3]`, padded to the stride | `prepared` |
    | `trunk` | `prepared` | `features` |
    | `find_doubt` | `prepared`; `inner`: a box | `sites`: its doubtful positions; `features` |
    | `draw` | `features` of crops or positions; `kept`: masks | `logits`: `[draw, output, item]` |
    | `sample_sites` | `features`: `[position, channel]`; `kept`: all masks | A `Mixture`'s fields |
    | `sample_everywhere` | `image`; `kept`: all masks | The same |
    """

    architecture: Architecture
    mask_width: int

    def run(self, step: str, **inputs: np.ndarray) -> Arrays: ...

    def free_memory(self) -> None:
        """Drop working buffers. The next run builds them again."""


def pad_to_stride(image: np.ndarray, architecture: Architecture) -> np.ndarray:
    """`[1, height, width, 3]`, with the last row and column repeated as the Keras model does."""
    rows, columns = (-side % architecture.stride for side in image.shape[:2])
    if rows or columns:
        image = np.pad(image, ((0, rows), (0, columns), (0, 0)), "edge")
    return image[None]


def draw_masks(runner: Runner, draws: int, seed: int) -> np.ndarray:
    """`[draw, channel]`, float32: 1 for the channels that each draw keeps."""
    return _masks(seed, draws, runner.mask_width, runner.architecture.dropout)


@lru_cache(8)
def _masks(seed: int, draws: int, channels: int, rate: float) -> np.ndarray:
    numbers = np.arange(draws, dtype=np.int64)[:, None]
    return np.asarray(kept_channels(np.int64(seed), numbers, channels, rate), np.float32)
