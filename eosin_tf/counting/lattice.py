"""A quick search of fields, with each point moved to the nearest node of a lattice."""

import numpy as np

LATTICE_STEPS = 10  # Nodes to a field's radius.


class Lattice:
    """Fields centred on its nodes, which are numbered row by row.

    Args:
        positions: `[point, 2]`: x and y, none negative.
        radius: Of a field, in the same unit.
    """

    def __init__(self, positions: np.ndarray, radius: float) -> None:
        self._spacing = radius / LATTICE_STEPS
        nodes = np.floor(positions / self._spacing + 0.5).astype(int) + LATTICE_STEPS
        self._width = nodes[:, 0].max() + LATTICE_STEPS + 1
        steps = np.arange(-LATTICE_STEPS, LATTICE_STEPS + 1)
        disc = np.hypot(steps, steps[:, None]) <= LATTICE_STEPS
        offsets = (np.argwhere(disc) - LATTICE_STEPS) @ (self._width, 1)
        self._reached = (nodes @ (1, self._width))[:, None] + offsets

    def sums(self, values: np.ndarray) -> np.ndarray:
        """From a value for each point to the sum in each node's field."""
        return np.bincount(self._reached.ravel(), values.repeat(self._reached.shape[1]))

    @staticmethod
    def fullest(sums: np.ndarray) -> np.ndarray:
        """The nodes whose sums are not zero, the highest first."""
        occupied = np.flatnonzero(sums)
        return np.asarray(occupied[np.argsort(-sums[occupied], kind="stable")])

    def centres(self, nodes: np.ndarray) -> np.ndarray:
        """`[node, 2]`: x and y."""
        rows, columns = np.divmod(nodes, self._width)
        return np.asarray((np.column_stack([columns, rows]) - LATTICE_STEPS) * self._spacing)
