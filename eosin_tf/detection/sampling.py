"""The settings of Monte Carlo sampling."""

from dataclasses import dataclass

from eosin_tf.errors import check_range
from eosin_tf.limits import MAX_DRAWS, MAX_SEED, MAX_TILE, MIN_TILE

DEFAULT_DRAWS = 20


@dataclass(frozen=True)
class Sampling:
    """How many draws, from which seed, on tiles of which size. The tile size changes no result."""

    samples: int = DEFAULT_DRAWS
    seed: int = 0
    tile: int | None = None  # None leaves it to the network.

    def __post_init__(self) -> None:
        check_range("samples", self.samples, 1, MAX_DRAWS, whole=True)
        check_range("seed", self.seed, 0, MAX_SEED, whole=True)
        if self.tile is not None:
            check_range("tile", self.tile, MIN_TILE, MAX_TILE, whole=True)
