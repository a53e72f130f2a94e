"""Reasons not to trust a count, with the tissue that they concern."""

from dataclasses import dataclass

import numpy as np
from skimage.measure import block_reduce

from eosin_tf.detection.appearance import Familiarity, concerns
from eosin_tf.detection.maps import BLOCK
from eosin_tf.detection.scan import Scan
from eosin_tf.detection.tissue import SPOT

_WORDS = {
    "not_h_and_e": "not stained like H&E",
    "shadowed": "in a shadow",
    "covered": "under pen or dirt",
    "blurred": "blurred",
    "unfamiliar": "unlike the model's training images",
}
# Less than this, and less than this share of the tissue, cannot hide a diagnosis.
_NOTABLE_MM2, _NOTABLE_SHARE = 0.05, 0.25
_PLAUSIBLE_DIAMETER_UM = (5.0, 12.0)


@dataclass(frozen=True)
class Caution:
    """One of a result's warnings. `area_mm2` is the tissue concerned, where that can be told."""

    reason: str
    area_mm2: float | None
    message: str


@dataclass(frozen=True)
class Trust:
    """`unreadable` has rows of x and y in µm, and mm², for the blocks that have a warning."""

    warnings: list[Caution]
    unreadable: np.ndarray


def judge_tissue(scan: Scan, familiar: list[Familiarity], region: np.ndarray) -> Trust:
    """Judge the spots in `region`. Each block counts under its first fault only."""
    tissue, shape = scan.tissue, scan.appearance.shape[:2]

    def area(spots: np.ndarray) -> np.ndarray:
        blocks = block_reduce(spots & region, BLOCK // SPOT, np.sum)
        missing = np.subtract(shape, blocks.shape)
        return np.asarray(np.pad(blocks, [(0, n) for n in missing]) * tissue.spot_mm2)

    tissue_area = area(tissue.mask)
    areas = {name: tissue_area * has for name, has in concerns(scan.appearance, familiar).items()}
    areas |= {"shadowed": area(tissue.shadowed), "covered": area(tissue.inked)}
    unreadable, warnings = np.zeros(shape), []
    for reason, words in _WORDS.items():
        affected = areas[reason] * (unreadable == 0)
        mm2 = float(affected.sum())
        if mm2 > min(_NOTABLE_MM2, _NOTABLE_SHARE * tissue_area.sum()):
            unreadable += affected
            message = f"{mm2:.2g} mm² of tissue is {words}; cells there may be missed or false."
            warnings.append(Caution(reason, round(mm2, 4), message))
    rows, columns = np.nonzero(unreadable)
    centres = (np.column_stack([columns, rows]) + 0.5) * BLOCK * scan.view.mpp
    return Trust(warnings, np.column_stack([centres, unreadable[rows, columns]]))


def judge_cells(diameters_um: np.ndarray, discounted: np.ndarray) -> list[Caution]:
    """Warnings from the detected cells' sizes and from the weight of faint candidates."""
    messages = {}
    low, high = _PLAUSIBLE_DIAMETER_UM
    if len(diameters_um) >= 5 and not low <= (usual := np.median(diameters_um)) <= high:
        messages["implausible_size"] = (
            f"The cells are about {usual:.1f} µm wide, and eosinophils 6 to 11. Check the "
            "pixel size."
        )
    if discounted.max(initial=0) >= 5:
        messages["faint_candidates"] = (
            "A field has many faint candidates and few clear cells; the stain may be weak."
        )
    return [Caution(reason, None, text) for reason, text in messages.items()]
