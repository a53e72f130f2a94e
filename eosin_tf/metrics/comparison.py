"""A scan set against its labels."""

from dataclasses import dataclass

import numpy as np

from eosin_tf.detection.candidates import Candidates
from eosin_tf.detection.scan import Scan
from eosin_tf.labels.patches import UNKNOWN, Marks, Patch
from eosin_tf.metrics.matching import MATCH_UM, match

# A candidate nearer than this to a mark is that object, whatever else is within reach.
_SAME_OBJECT_UM = 2.5


@dataclass(frozen=True)
class Comparison:
    """The candidates that can be judged, most confident first, and the marks.

    Attributes:
        partner: `[candidate]`: the index of its mark, or -1 where nothing is marked.
    """

    candidates: Candidates
    marks: Marks
    partner: np.ndarray

    @property
    def weights(self) -> np.ndarray:
        """`[candidate]`: what it should add to the count: 1, 0.5 or 0."""
        return np.asarray(np.append(self.marks.weights, 0)[self.partner])

    @property
    def targets(self) -> np.ndarray:
        return np.asarray(np.append(self.marks.targets, 0)[self.partner])

    @property
    def is_true(self) -> np.ndarray:
        return np.asarray(self.weights == 1)

    @property
    def is_clear(self) -> np.ndarray:
        """Whether it is plainly true or plainly false: not on a doubtful mark."""
        return np.asarray(self.weights % 1 == 0)

    @property
    def missed(self) -> float:
        """The part of the labelled count that no candidate stands for."""
        return float(self.marks.weights.sum() - self.weights.sum())


def compare(scan: Scan, patch: Patch, confidence: np.ndarray | None = None) -> Comparison:
    """Match within 6 µm: first the eosinophils, then the doubtful marks and the look-alikes.

    Unmatched candidates on unknown pixels are neither right nor wrong, and are left out.
    """
    if confidence is None:
        confidence = scan.candidates.score_draws.mean(1)
    candidates, marks = scan.candidates[np.argsort(-confidence, kind="stable")], patch.marks
    partner = np.full(len(candidates), -1)
    for weight, radius_um in ((1, MATCH_UM), (0.5, MATCH_UM), (0, _SAME_OBJECT_UM)):
        free, kind = np.flatnonzero(partner < 0), np.flatnonzero(marks.weights == weight)
        matched = match(candidates.centres[free], marks.centres[kind], radius_um / patch.mpp)
        partner[free[matched >= 0]] = kind[matched[matched >= 0]]
    columns, rows = candidates.centres.astype(int).T
    is_judged = (partner >= 0) | (patch.labels[rows, columns] != UNKNOWN)
    return Comparison(candidates[is_judged], marks, partner[is_judged])
