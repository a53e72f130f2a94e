"""The size of a stored network, without starting TensorFlow."""

from pathlib import Path

import h5py


def count_parameters(weights: Path) -> int:
    sizes: list[int] = []
    with h5py.File(weights) as file:
        file["layers"].visititems(lambda _, item: sizes.append(getattr(item, "size", 0)))
    return sum(sizes)
