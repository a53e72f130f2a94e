"""Grades and stages of the EoE Histology Scoring System (Collins et al. 2017), as probabilities."""

import numpy as np

from eosin_tf.clinical import ABSCESS_CELLS, DIAGNOSTIC
from eosin_tf.result.histology import Eoehss, FeatureScore, HistologyReplicates

# The values above which the scores 1, 2 and 3 begin.
_PEAK_GRADES = (0, DIAGNOSTIC - 1, 59)
_SHARE_STAGES = (0, 0.33, 0.66)
_ABSCESS_GRADES = (ABSCESS_CELLS - 1, 9, 20)
_NOT_MEASURED = (
    "basal zone hyperplasia",
    "eosinophil surface layering",
    "dilated intercellular spaces",
    "surface epithelial alteration",
    "dyskeratotic epithelial cells",
    "lamina propria fibrosis",
)


def score_features(peaks: np.ndarray | None, measured: HistologyReplicates) -> Eoehss | None:
    """None where there is no epithelium.

    Args:
        peaks: `[replicate]`: the peak in the epithelium, if it has one.
        measured: The other measures.
    """
    if not measured:
        return None
    stage = _chances(measured.get("share_at_least_15"), _SHARE_STAGES)
    inflammation = FeatureScore(_chances(peaks, _PEAK_GRADES), stage)
    abscesses = FeatureScore(_chances(measured["largest_abscess"], _ABSCESS_GRADES))
    return Eoehss(inflammation, abscesses, list(_NOT_MEASURED))


def _chances(values: np.ndarray | None, limits: tuple[float, ...]) -> list[float] | None:
    if values is None:
        return None
    scores = np.searchsorted(limits, values)
    return (np.bincount(scores, minlength=len(limits) + 1) / len(scores)).round(3).tolist()
