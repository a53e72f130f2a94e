"""Which candidates to ask about: by chance, and more often those that tell most."""

import numpy as np

from eosin_tf.inference.logistic import expit
from eosin_tf.lab.population import Scored

# A lab may differ by this many logits, so a candidate's worth is its mean over such shifts.
_LIKELY_SHIFTS = np.array([-1.0, 0.0, 1.5])
_LEAST_WORTH = 0.01
# Windows only around what the model is sure of would never show the places where it fails.
_WINDOW_SHIFT = 5.0
_SLIDE_POWER = 0.75  # Below 1, a dense slide gets less than its share, and a sparse one more.


def worth_of(candidates: Scored) -> np.ndarray:
    """`[candidate]`: in proportion to how often it should be asked about."""
    chances = expit(candidates.undiscounted[:, None] + _LIKELY_SHIFTS).mean(1)
    worth = np.sqrt(chances * (1 - chances)) + _LEAST_WORTH
    by_slide = np.bincount(candidates.slide, worth)
    return np.asarray(worth * by_slide[candidates.slide] ** (_SLIDE_POWER - 1))


def inclusion_chances(worth: np.ndarray, size: int) -> np.ndarray:
    """In proportion to `worth` but at most 1, and adding up to `size` where there are so many."""
    if np.count_nonzero(worth) <= size:
        return (worth > 0).astype(float)
    is_certain = np.zeros(len(worth), bool)
    while True:
        scale = (size - is_certain.sum()) / worth[~is_certain].sum()
        is_over = ~is_certain & (scale * worth > 1)
        if not is_over.any():
            return np.where(is_certain, 1.0, scale * worth)
        is_certain |= is_over


def draw_evenly(chances: np.ndarray, order: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Rows, each with its chance, at even steps along `order`, so that no part is left out."""
    ends = np.cumsum(chances[order])
    steps = random.random() + np.arange(round(ends[-1]))
    return np.unique(order[np.searchsorted(ends, steps).clip(max=len(order) - 1)])


def draw_cells(candidates: Scored, chances: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Rows that are spread over the slides and, in each, over the scores."""
    return draw_evenly(chances, np.lexsort((candidates.undiscounted, candidates.slide)), random)


def draw_windows(
    candidates: Scored,
    sides: np.ndarray,
    taken: np.ndarray,
    wanted: int,
    random: np.random.Generator,
) -> list[int]:
    """The candidates on which to centre windows. Cells are missed where there may be some.

    Args:
        candidates: All of them.
        sides: `[slide]`: of a window, in its pixels.
        taken: The candidates that have a window already. No two windows overlap.
        wanted: How many more. Few cells give fewer.
        random: Decides.
    """
    likelihood = expit(candidates.undiscounted.astype(float) + _WINDOW_SHIFT)
    centres = list(taken)
    for number in range(len(taken) + wanted):
        if number >= len(centres):
            if not likelihood.any():
                break
            centres.append(random.choice(len(likelihood), p=likelihood / likelihood.sum()))
        slide = candidates.slide[centres[number]]
        gaps = np.abs(candidates.points - candidates.points[centres[number]]).max(1)
        likelihood[(candidates.slide == slide) & (gaps < sides[slide])] = 0
    return [int(row) for row in centres[len(taken) :]]
