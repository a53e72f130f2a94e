"""Which channels each draw drops.

Within each run of 20 draws, every channel is dropped equally often, in an order that depends on
the seed. The luck of the draws then cancels to first order, and another seed barely moves a mean.
"""

from typing import Any

import numpy as np

_STRATA = 20
_PRIME = 2**31 - 1


def _scramble(numbers: Any) -> Any:
    for constant in (1_013_904_223, 374_761_393, 668_265_263):
        numbers = (numbers * (numbers + constant) + constant) % _PRIME
    return numbers


def kept_channels(seed: Any, draws: Any, channels: int, rate: float) -> Any:
    """`[draw, channel]`, boolean.

    It uses plain operators only, so it runs on NumPy's values and inside a TensorFlow graph.

    Args:
        seed: An int64 scalar.
        draws: `[draw, 1]`, int64: the number of each draw.
        channels: Over all of a network's dropout layers, one after another.
        rate: The share to drop.
    """
    run = _scramble((_scramble(seed % _PRIME) + draws // _STRATA) % _PRIME)
    key = _scramble((run + np.arange(channels, dtype=np.int64)) % _PRIME)
    # These steps share no factor with 20, so each visits every stratum once.
    choice = key % 8
    step = 2 * choice + 1 + 2 * ((choice + 2) // 4)
    stratum = (draws * step + key // 8) % _STRATA
    thousandths = key // 160 % 1000
    return stratum * 1000 + thousandths >= round(rate * _STRATA * 1000)
