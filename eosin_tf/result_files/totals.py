"""`totals.npy`: what a study needs of a result. Thousands open far faster than their details."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from eosin_tf.result.data import ResultData
from eosin_tf.result.histology import TITLES, HistologyReplicates
from eosin_tf.result.replicates import REPLICATES

TOTALS = "totals.npy"
_ROWS = ("peak", "weakest_field", *TITLES)  # A row that the result lacks is NaN.


@dataclass(frozen=True)
class Totals:
    """`[replicate]` each. `weakest_field` is the emptiest of a criterion's fields."""

    peak: np.ndarray
    weakest_field: np.ndarray | None = None
    histology: HistologyReplicates = field(default_factory=dict)


def write_totals(result: ResultData, path: Path) -> None:
    """Nothing for a result without a peak."""
    if result.replicate_peaks is None:
        return
    known = result.histology_replicates | {"peak": result.replicate_peaks.totals}
    if result.criterion_fields is not None:
        known["weakest_field"] = result.criterion_fields.totals[:, -1]
    unknown = np.full(REPLICATES, np.nan)
    np.save(path, np.array([known.get(name, unknown) for name in _ROWS], np.float32))


def load_totals(path: Path) -> Totals:
    rows = np.load(path)
    is_unknown = np.isnan(rows[:, 0]).tolist()
    known = {name: rows[row] for row, name in enumerate(_ROWS) if not is_unknown[row]}
    return Totals(known.pop("peak"), known.pop("weakest_field", None), known)
