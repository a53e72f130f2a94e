"""Maps whose draws disagree widely where the matter is alien to the model."""

from collections.abc import Iterator

import numpy as np

from eosin_tf.detection.layout import BLOCK
from eosin_tf.detection.maps import STEPS, Maps
from eosin_tf.detection.sampling import DEFAULT_DRAWS
from eosin_tf.images.grid import Box, bounds_of
from eosin_tf.inference.logistic import entropy, expit, logit, normal_quantiles
from eosin_tf.network.architecture import UNET_STRIDE


class WidenedMaps(Maps):
    """A view of other maps. It holds nothing of its own, however much is alien.

    Args:
        maps: The UNet's.
        is_alien: Boolean `[rows, columns]` of blocks.
        spread: The standard deviation, in logits, of each pixel's draws there.
    """

    def __init__(self, maps: Maps, is_alien: np.ndarray, spread: float) -> None:
        self.bounds, self._maps, self._is_alien = maps.bounds, maps, is_alien
        self._tables = _tables(spread)

    def covers(self, box: Box) -> bool:
        blocks = box.scaled(1 / BLOCK).clipped(bounds_of(self._is_alien))
        return self._maps.covers(box) or bool(self._is_alien[blocks.slices].any())

    def positions(self, box: Box, channel: str) -> Iterator[tuple[np.ndarray, ...]]:
        for rows, columns, values in self._maps.positions(box, channel):
            is_usual = ~self._is_alien[rows * UNET_STRIDE // BLOCK, columns * UNET_STRIDE // BLOCK]
            yield rows[is_usual], columns[is_usual], values[is_usual]
        inside = box.clipped(self.bounds)
        for block in inside.blocks(BLOCK) if inside.area else ():
            if self._is_alien[block.top // BLOCK, block.left // BLOCK]:
                yield self._widened(block.clipped(inside).scaled(1 / UNET_STRIDE), channel)

    def _widened(self, positions: Box, channel: str) -> tuple[np.ndarray, ...]:
        probability = self._maps.read_thousandths(positions.scaled(UNET_STRIDE), "mean_probability")
        height, width = positions.shape
        by_position = (
            probability.reshape(height, UNET_STRIDE, width, UNET_STRIDE)
            .swapaxes(1, 2)
            .reshape(-1, UNET_STRIDE**2)
        )
        rows, columns = np.mgrid[positions.slices].reshape(2, -1)
        return rows, columns, self._tables[channel][by_position]


def _tables(spread: float) -> dict[str, np.ndarray]:
    """For each channel, its value by the UNet's probability, both in thousandths."""
    logits = logit(np.arange(STEPS + 1) / STEPS, margin=0.5 / STEPS)
    draws = expit(logits[:, None] + spread * normal_quantiles(DEFAULT_DRAWS))
    mean = draws.mean(1)
    maps = {
        "mean_probability": mean,
        "entropy": entropy(mean),
        "aleatoric": entropy(draws).mean(1),
    }
    tables = {name: np.rint(values * STEPS).astype(np.uint16) for name, values in maps.items()}
    return tables | {"epistemic": tables["entropy"] - tables["aleatoric"]}
