"""What `trust` finds, in words and with its places."""

import cv2
import numpy as np

from eosin_tf.counting.trust import Crowds, Scale, Trust
from eosin_tf.detection.layout import BLOCK
from eosin_tf.images.grid import Box
from eosin_tf.images.view import View
from eosin_tf.result.counts import Caution

_MOST_PLACES = 10


def warn_of_flaws(trust: Trust, view: View) -> list[Caution]:
    warnings = []
    for flaw, affected in trust.flawed_mm2.items():
        if affected.any():
            message = (
                f"{affected.sum():.2g} mm² of tissue is {flaw.words}; cells there may be missed or "
                f"false. {flaw.advice}"
            )
            warnings.append(_caution(flaw.reason, affected, message, view))
    return warnings


def warn_of_crowds(crowds: Crowds, view: View) -> list[Caution]:
    if not crowds.is_crowded.any():
        return []
    message = (
        f"{crowds.tissue_mm2.sum():.2g} mm² of tissue is crowded with look-alikes, such as "
        f"neutrophils or red cells. Up to {crowds.discounted.max():.0f} in one field were "
        "discounted, and the interval allows for only some of them. Review those places."
    )
    return [_caution("look_alikes", crowds.tissue_mm2, message, view)]


def warn_of_scale(scale: Scale) -> list[Caution]:
    if not scale.is_implausible:
        return []
    if scale.looks_large:
        message = "The tissue looks twice as large as it should: try half the pixel size."
    elif scale.looks_small:
        message = "The tissue looks half as large as it should: try twice the pixel size."
    else:
        message = (
            f"The cells are about {scale.diameter_um:.1f} µm wide, and eosinophils 6 to 11. "
            "Check the pixel size."
        )
    return [Caution("implausible_size", None, message)]


def _caution(reason: str, affected_mm2: np.ndarray, message: str, view: View) -> Caution:
    """With the bounds of the largest affected pieces, in the input's pixels."""
    _, _, statistics, _ = cv2.connectedComponentsWithStats((affected_mm2 > 0).view(np.uint8))
    pieces = sorted(statistics[1:].tolist(), key=lambda piece: -piece[cv2.CC_STAT_AREA])
    boxes = [Box(x, y, x + width, y + height) for x, y, width, height, _ in pieces[:_MOST_PLACES]]
    places = [box.scaled(BLOCK * view.scale).clipped(view.source.bounds) for box in boxes]
    return Caution(reason, round(float(affected_mm2.sum()), 4), message, tuple(places))
