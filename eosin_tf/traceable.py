"""Branches and loops for NumPy code that the SavedModel is traced from.

Such code cannot branch on its arrays' values or loop over their length, since a graph knows
neither yet. It calls these, and `serving/traced` has their form in a graph.
"""

from collections.abc import Callable
from functools import singledispatch
from typing import Any

import numpy as np


@singledispatch
def either(condition: Any, if_true: Callable[[], Any], if_false: Callable[[], Any]) -> np.ndarray:
    """Computes only the one that is needed."""
    return if_true() if condition else if_false()


@singledispatch
def in_batches(
    rows: np.ndarray, size: int, work: Callable[[np.ndarray], np.ndarray], width: int
) -> np.ndarray:
    """`[row, width]`, float32: the outcomes of the work on at most `size` rows at a time."""
    outcomes = np.empty((len(rows), width), np.float32)
    for start in range(0, len(rows), size):
        outcomes[start : start + size] = work(rows[start : start + size])
    return outcomes
