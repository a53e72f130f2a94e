"""High-power fields: the peak, the highest fields, each fragment's peak and the density."""

from dataclasses import dataclass

import cv2
import numpy as np

from eosin_tf.clinical import DIAGNOSTIC, field_radius
from eosin_tf.counting.census import Census
from eosin_tf.counting.estimates import Estimate, PeakEstimate, estimate, estimate_peak
from eosin_tf.counting.fragments import Piece, find_pieces
from eosin_tf.counting.search import Peaks, find_peaks, separate_fields
from eosin_tf.detection.tissue import SPOT
from eosin_tf.images.grid import Box, block_sums

TOP_FIELDS = 5
DENSITY_SPOTS = 4  # The side of a density pixel, in spots.
_DETECTED_RANK = 4096.0  # One detected cell outranks any number of other candidates.


@dataclass(frozen=True, kw_only=True)
class Peak(PeakEstimate):
    """The fullest field of some tissue. `detected` is the most outlined cells in any field."""

    detected: int


@dataclass(frozen=True, kw_only=True)
class ImagePeak(Peak):
    hpf_mm2: float
    per_mm2: float
    tissue_share_at_least_15: float


@dataclass(frozen=True, kw_only=True)
class Field(Estimate):
    """One circle, in the input's pixels."""

    x: float
    y: float
    radius: float
    detected: int

    @property
    def box(self) -> Box:
        x, y, radius = self.x, self.y, self.radius
        return Box.around(x - radius, y - radius, x + radius, y + radius)


@dataclass(frozen=True)
class Fragment:
    """A piece of tissue. `bounds` is left, top, right and bottom, in the input's pixels."""

    id: int
    bounds: tuple[int, int, int, int]
    tissue_mm2: float
    peak: Peak | None


@dataclass(frozen=True)
class Survey:
    """All that the search of fields finds.

    Attributes:
        replicate_peaks: Each replicate's own fullest field, in µm.
        density: The expected count of the field centred on each density pixel.
    """

    peak: ImagePeak
    replicate_peaks: Peaks
    fields: list[Field]
    fragments: list[Fragment]
    pieces: list[Piece]
    density: np.ndarray


def survey_fields(census: Census, hpf_mm2: float) -> Survey:
    radius = field_radius(hpf_mm2)
    points = census.replicates.points
    detected = np.zeros(len(points), np.uint8)
    detected[: len(census.detected)] = census.detected
    # The detected cells ride along as one more replicate.
    weights = np.column_stack([census.replicates.counted, detected])
    expected = census.replicates.counted.mean(1, dtype=np.float32)

    found = find_peaks(points, weights, radius)
    pieces = find_pieces(census)
    fragments = []
    for piece in pieces:
        totals = found.totals
        if len(piece.points) < len(points):
            totals = find_peaks(points[piece.points], weights[piece.points], radius).totals
        fragments.append(Fragment(piece.id, piece.bounds, piece.tissue_mm2, _peak(totals)))

    density = _density(census, expected, radius)
    tissue = block_sums(census.counted, DENSITY_SPOTS)
    diagnostic_share = tissue[density >= DIAGNOSTIC].sum() / tissue.sum()
    peak = _peak(found.totals)
    return Survey(
        peak=ImagePeak(
            **vars(peak),
            hpf_mm2=hpf_mm2,
            per_mm2=round(peak.count / hpf_mm2, 1),
            tissue_share_at_least_15=round(float(diagnostic_share), 4),
        ),
        replicate_peaks=Peaks(found.totals[:-1], found.centres[:-1]),
        fields=_highest_fields(points, weights, expected, radius, census.scan.view.source_mpp),
        fragments=fragments,
        pieces=pieces,
        density=density,
    )


def _peak(totals: np.ndarray) -> Peak:
    return Peak(**vars(estimate_peak(totals[:-1])), detected=int(totals[-1]))


def _highest_fields(
    points: np.ndarray, weights: np.ndarray, expected: np.ndarray, radius: float, mpp: float
) -> list[Field]:
    """Detected cells rank the fields, and the other candidates break ties."""
    rank = _DETECTED_RANK * weights[:, -1] + np.ceil(4 * expected)  # Whole numbers sum exactly.
    fields: list[Field] = []
    for centre in separate_fields(points, rank, radius, TOP_FIELDS):
        inside = np.hypot(*(points - centre).T) <= radius
        totals = weights[inside].sum(0)
        counted, detected = estimate(totals[:-1]), int(totals[-1])
        if fields and not detected and not counted.count:
            continue  # An empty field is shown only if it is the highest.
        x, y = (centre / mpp).round(2).tolist()
        radius_pixels = round(radius / mpp, 2)
        fields.append(Field(**vars(counted), x=x, y=y, radius=radius_pixels, detected=detected))
    return fields


def _density(census: Census, expected: np.ndarray, radius: float) -> np.ndarray:
    mpp = census.scan.view.mpp
    rows, columns = census.scan.tissue.spots(census.replicates.points / mpp)
    shape = [-(-side // DENSITY_SPOTS) for side in census.counted.shape]
    cells = np.zeros(shape, np.float32)
    np.add.at(cells, (rows // DENSITY_SPOTS, columns // DENSITY_SPOTS), expected)
    reach = radius / (mpp * SPOT * DENSITY_SPOTS)
    steps = np.arange(-int(reach), int(reach) + 1)
    disc = (np.hypot(steps, steps[:, None]) <= reach).astype(np.float32)
    return np.asarray(cv2.filter2D(cells, -1, disc, borderType=cv2.BORDER_CONSTANT))
