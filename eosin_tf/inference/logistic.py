"""The few functions that counting needs of SciPy, whose import would double the time to start."""

from functools import cache
from statistics import NormalDist

import numpy as np


def expit(logits: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(0.5 * logits)


def logit(probability: np.ndarray, margin: float = 1e-4) -> np.ndarray:
    """Of the probability kept `margin` away from 0 and 1."""
    kept = np.clip(probability, margin, 1 - margin)
    return np.log(kept / (1 - kept))


def entropy(probability: np.ndarray) -> np.ndarray:
    """Of a yes or no, in nats."""
    kept = np.clip(probability, 1e-7, 1 - 1e-7)
    return -kept * np.log(kept) - (1 - kept) * np.log(1 - kept)


@cache
def normal_quantiles(count: int) -> np.ndarray:
    """So many evenly spaced quantiles of the standard normal distribution, rising."""
    return np.array([NormalDist().inv_cdf((number + 0.5) / count) for number in range(count)])
