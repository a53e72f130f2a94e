"""The one simulation behind every count."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from eosin_tf.inference.logistic import expit, logit, normal_quantiles
from eosin_tf.model.calibration import Calibration
from eosin_tf.result.replicates import MOST_MISSED, REPLICATES

_MISSED_SHAPE = 2.0  # Of the gamma factor by which images differ in how many cells are missed.
# A convention, not a measurement: this often, unreadable tissue hides this many cells per mm².
_HIDING_CHANCE, _FEWEST_HIDDEN, _MOST_HIDDEN = 0.4, 20.0, 400.0
CHUNK = 256  # Points at once, which keeps their replicates in the processor's cache.


@dataclass(frozen=True)
class Circumstances:
    """`[replicate]` each: what all of an image's points share in a replicate.

    They are the same for every image and seed. Replicate n of two slides thus has the same
    calibration error, which is what slides from one lab have.

    Attributes:
        offset: Standard normal: the shift of every cell's logit.
        tissue_offset: Standard logistic: the shift of the epithelium's logit.
        missing: The factor, with mean 1, on the rates of missed cells.
        hidden_per_mm2: Cells in unreadable tissue.
    """

    offset: np.ndarray
    tissue_offset: np.ndarray
    missing: np.ndarray
    hidden_per_mm2: np.ndarray


@cache
def circumstances() -> Circumstances:
    random = np.random.default_rng(0)
    quantiles = (np.arange(REPLICATES) + 0.5) / REPLICATES
    normal = normal_quantiles(REPLICATES).astype(np.float32)
    hidden = _FEWEST_HIDDEN * (_MOST_HIDDEN / _FEWEST_HIDDEN) ** (quantiles / _HIDING_CHANCE)
    return Circumstances(
        offset=random.permutation(normal),
        tissue_offset=random.permutation(logit(quantiles)).astype(np.float32),
        missing=random.gamma(_MISSED_SHAPE, 1 / _MISSED_SHAPE, REPLICATES),
        hidden_per_mm2=random.permutation(np.where(quantiles < _HIDING_CHANCE, hidden, 0)),
    )


@dataclass(frozen=True)
class Curves:
    """`[replicate]` each: how one image's logits become cells."""

    slope: np.ndarray
    offset: np.ndarray
    missed_per_cell: np.ndarray

    def chances(self, logits: np.ndarray) -> np.ndarray:
        """From `[candidate, draw]` to `[candidate, replicate]`: that it is a cell."""
        return expit(self.slope * by_replicate(logits.astype(np.float32)) + self.offset)


def draw_curves(calibration: Calibration, random: np.random.Generator) -> Curves:
    """Slides share the error of a lab's calibration, and then each has an offset of its own."""
    shared, lab = circumstances(), calibration.lab
    offset = np.float32(calibration.offset_spread) * shared.offset
    if lab is None:
        return Curves(np.ones_like(offset), offset, calibration.missed_per_cell * shared.missing)
    slopes, offsets = np.array([lab.slopes, lab.offsets], np.float32)
    return Curves(slopes, offsets + random.permutation(offset), np.array(lab.missed_per_cell))


def by_replicate(draws: np.ndarray) -> np.ndarray:
    """From `[point, draw]` to `[point, replicate]`: the replicates take the draws in turn."""
    return np.take(draws, np.arange(REPLICATES) % draws.shape[1], axis=1)


def simulate(
    logits: np.ndarray,
    calibration: Calibration,
    unreadable_mm2: np.ndarray,
    random: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """`real` and `missed` of the `Replicates`.

    Their points are the candidates, then one for cells missed anywhere, then the unreadable blocks.

    Args:
        logits: `[candidate, draw]`, calibrated.
        calibration: The model's.
        unreadable_mm2: The area of each block of tissue that cannot be judged.
        random: Decides each single cell.
    """
    shared, candidates = circumstances(), len(logits)
    shape = (candidates + 1 + len(unreadable_mm2), REPLICATES)
    real, missed = np.zeros(shape, bool), np.zeros(shape, np.uint8)
    curves = draw_curves(calibration, random)

    def poisson(means: np.ndarray) -> np.ndarray:
        return np.asarray(np.minimum(random.poisson(means), MOST_MISSED))

    for start in range(0, candidates, CHUNK):
        rows = slice(start, min(start + CHUNK, candidates))
        chance = curves.chances(logits[rows])
        real[rows] = random.random(chance.shape, np.float32) < chance
        # Each real cell brings missed ones: a Poisson number in all, spread over the real cells.
        found = real[rows].sum(0)
        extra = random.poisson(curves.missed_per_cell * found)
        replicate = np.repeat(np.arange(REPLICATES), extra)
        _, cell = np.divmod(np.flatnonzero(real[rows].T), len(chance))
        picks = (np.cumsum(found) - found)[replicate] + random.integers(found[replicate])
        np.add.at(missed[rows], (cell[picks], replicate), 1)
    np.minimum(missed, MOST_MISSED, out=missed)
    missed[candidates] = poisson(calibration.missed_per_image * shared.missing)
    for row, area in enumerate(unreadable_mm2, candidates + 1):
        missed[row] = poisson(area * shared.hidden_per_mm2)
    return real, missed
