"""The epithelium that a model finds, set against marked points."""

from collections.abc import Iterable

import numpy as np

from eosin_tf.counting.epithelium import find_epithelium
from eosin_tf.detection.epithelium import classify_tissue
from eosin_tf.detection.sampling import Sampling
from eosin_tf.detection.tissue_mask import find_tissue
from eosin_tf.images.source import Source
from eosin_tf.images.view import View
from eosin_tf.inference.runner import Runner
from eosin_tf.labels.patches import Patch
from eosin_tf.model.run_record import TissueScores
from eosin_tf.network.presets import TISSUE_SHRINK


def tissue_verdicts(
    patches: Iterable[Patch], runner: Runner, sampling: Sampling
) -> tuple[np.ndarray, np.ndarray]:
    """For each marked point: the probability of epithelium, and whether it is labelled so."""
    probability, weights = [np.empty(0)], [np.empty(0)]
    for patch in patches:
        probability.append(_squamous_probability(patch, runner, sampling))
        weights.append(patch.marks.weights)
    return np.concatenate(probability), np.concatenate(weights) == 1


def _squamous_probability(patch: Patch, runner: Runner, sampling: Sampling) -> np.ndarray:
    """At each mark of a patch that is at the tissue network's pixel size, as `analyse` finds it."""
    view = View(Source.from_array(patch.image), patch.mpp, patch.mpp / TISSUE_SHRINK)
    tissue = find_tissue(view)
    epithelium = find_epithelium(classify_tissue(view, tissue, runner, sampling), tissue)
    return epithelium.probability(patch.marks.centres * TISSUE_SHRINK)


def score_tissue(probability: np.ndarray, is_squamous: np.ndarray) -> TissueScores:
    is_right = (probability >= 0.5) == is_squamous
    squamous, other = is_right[is_squamous], is_right[~is_squamous]
    return TissueScores(
        squamous_points=len(squamous),
        other_points=len(other),
        squamous_kept=round(float(squamous.mean()), 4) if len(squamous) else None,
        other_dropped=round(float(other.mean()), 4) if len(other) else None,
    )
