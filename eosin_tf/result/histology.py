"""What is measured in the epithelium besides its peak."""

from dataclasses import dataclass

import numpy as np

from eosin_tf.rows import Rows

TITLES = {
    "share_at_least_15": "Share of the epithelium with 15 or more",
    "largest_abscess": "Cells in the largest cluster",
}
SHARES = ("share_at_least_15",)
# `[replicate]` for each of `TITLES` that can be measured.
HistologyReplicates = dict[str, np.ndarray]


@dataclass(frozen=True)
class Measure:
    """The median and the 90% interval."""

    value: int | float
    interval: tuple[int | float, int | float]


@dataclass(frozen=True)
class Histology:
    """An entry is None where the model cannot tell, or the image is smaller than a field."""

    share_at_least_15: Measure | None = None
    largest_abscess: Measure | None = None


@dataclass(frozen=True)
class FeatureScore:
    """The probabilities of the scores 0 to 3. None where that is not measured."""

    grade: list[float] | None = None
    stage: list[float] | None = None


@dataclass(frozen=True)
class Eoehss:
    """The features of the EoE Histology Scoring System. So few of them give no total score."""

    inflammation: FeatureScore
    abscesses: FeatureScore
    not_measured: list[str]


@dataclass(frozen=True)
class Abscess:
    """A cluster of likely cells. `bounds` is left, top, right and bottom, in the input's pixels."""

    cells: int
    bounds: tuple[int, int, int, int]


@dataclass(frozen=True)
class TissueSamples(Rows):
    """Evenly spread points of tissue, with the tissue network's mean logit of epithelium.

    Attributes:
        points: `[point, 2]`: x and y, in µm.
    """

    points: np.ndarray
    squamous: np.ndarray
