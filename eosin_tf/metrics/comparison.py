"""A scan set against its labels."""

from dataclasses import dataclass

import numpy as np

from eosin_tf.detection.candidates import Candidates
from eosin_tf.detection.scan import Scan
from eosin_tf.labels.masks import UNKNOWN, cell_centres
from eosin_tf.metrics.matching import MATCH_UM, match


@dataclass(frozen=True)
class Comparison:
    """The candidates that can be judged, most confident first, and the labelled centres.

    `partner` gives each candidate's labelled cell, or -1 for a false one.
    """

    candidates: Candidates
    labelled: np.ndarray
    partner: np.ndarray

    @property
    def is_true(self) -> np.ndarray:
        return np.asarray(self.partner >= 0)


def compare(scan: Scan, labels: np.ndarray, confidence: np.ndarray | None = None) -> Comparison:
    """Match within 6 µm. Unmatched candidates on unknown pixels are neither right nor wrong."""
    order = np.argsort(
        -(scan.candidates.scores if confidence is None else confidence), kind="stable"
    )
    candidates, labelled = scan.candidates[order], cell_centres(labels)
    partner = match(candidates.centres, labelled, MATCH_UM / scan.view.mpp)
    columns, rows = candidates.centres.astype(int).T
    judged = (partner >= 0) | (labels[rows, columns] != UNKNOWN)
    return Comparison(candidates[judged], labelled, partner[judged])
