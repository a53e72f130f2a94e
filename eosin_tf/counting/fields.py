"""High-power fields: the peak, the highest fields, each fragment's peak and the density."""

from dataclasses import dataclass
from itertools import islice

import cv2
import numpy as np

from eosin_tf.clinical import DIAGNOSTIC, field_radius
from eosin_tf.counting.criterion import choose_fields
from eosin_tf.counting.estimates import estimate, estimate_peak
from eosin_tf.counting.image_count import ImageCount
from eosin_tf.counting.search import distances, find_peaks, separate_fields
from eosin_tf.detection.tissue_mask import MASK_DOWNSAMPLE
from eosin_tf.images.grid import block_sums
from eosin_tf.result.counts import Field, ImagePeak, Peak, Rule
from eosin_tf.result.replicates import REPLICATES, ChosenFields, Peaks

TOP_FIELDS = 5
DENSITY_DOWNSAMPLE = 4  # The side of a density pixel, in mask pixels.
_DETECTED_RANK = 4096.0  # One detected cell outranks any number of other candidates.


@dataclass(frozen=True)
class FieldSize:
    """`radius` is in µm."""

    area_mm2: float
    radius: float

    @classmethod
    def circle(cls, area_mm2: float) -> "FieldSize":
        return cls(area_mm2, field_radius(area_mm2))


class FieldSearch:
    """The search of fields in the image's region, or in any tissue.

    Args:
        counted: The candidates with their replicates.
        size: Of one field.
        any_tissue: Whether cells outside the region count too.

    Attributes:
        replicate_peaks: The fullest field of each replicate, in µm.
        density: `[rows, columns]`: the expected count of the field centred on each density pixel.
    """

    def __init__(self, counted: ImageCount, size: FieldSize, any_tissue: bool) -> None:
        replicates = counted.replicates
        self.size, self._mpp = size, counted.scan.view.source_mpp
        self._points = replicates.points
        self._detected = np.zeros(len(self._points), bool)
        self._detected[: len(counted.detected)] = counted.detected
        if any_tissue:
            self._tissue, self._cells = counted.scan.tissue.mask, replicates.in_any_tissue
        else:
            self._detected &= np.count_nonzero(replicates.in_region, axis=1) >= REPLICATES / 2
            self._tissue, self._cells = counted.region, replicates.counted
        expected = self._cells.sum(1, dtype=np.uint32) / np.float32(REPLICATES)
        self.density = _density(counted, expected, size.radius)
        # Detected cells rank the fields, and the others break ties. Whole numbers sum exactly.
        rank = _DETECTED_RANK * self._detected + np.ceil(4 * expected)
        self._further_centres = separate_fields(self._points, rank, size.radius)
        self._centres = list(islice(self._further_centres, 1))
        self._first_centre = np.reshape(self._centres, (-1, 2))
        self.replicate_peaks = self._search(np.flatnonzero(expected))

    def peak(self) -> ImagePeak:
        mask_pixels = block_sums(self._tissue, DENSITY_DOWNSAMPLE)
        diagnostic_share = mask_pixels[self.density >= DIAGNOSTIC].sum() / max(mask_pixels.sum(), 1)
        peak = estimate_peak(self.replicate_peaks.totals)
        highest = [self._field(centre) for centre in self._first_centre]
        return ImagePeak(
            **vars(peak),
            detected=highest[0].detected if highest else 0,
            hpf_mm2=self.size.area_mm2,
            per_mm2=round(peak.count / self.size.area_mm2, 1),
            tissue_share_at_least_15=round(float(diagnostic_share), 4),
        )

    def peak_among(self, rows: np.ndarray) -> Peak:
        """Of only these of the replicates' points."""
        peaks = self.replicate_peaks if len(rows) == len(self._points) else self._search(rows)
        detected = self._points[rows[self._detected[rows]]]
        ones = np.ones((len(detected), 1))
        most = find_peaks(detected, ones, self.size.radius, exact=True)
        peak = estimate_peak(peaks.totals)
        return Peak(**vars(peak), detected=int(most.totals[0]))

    def highest_fields(self) -> list[Field]:
        """An empty field is listed only if it is the highest."""
        self._centres += islice(self._further_centres, TOP_FIELDS - len(self._centres))
        fields = [self._field(centre) for centre in self._centres]
        return fields[:1] + [field for field in fields[1:] if field.detected or field.count]

    def fields_for(self, rule: Rule) -> tuple[list[Field], ChosenFields]:
        """The likeliest fields to meet a rule, and those of each replicate."""
        highest, radius = self.highest_fields(), self.size.radius
        if rule.fields == 1:
            peaks = self.replicate_peaks
            return highest, ChosenFields(peaks.totals[:, None], peaks.centres[:, None])
        known = np.reshape(self._centres, (-1, 2))
        expected = self._cells.mean(1, keepdims=True)
        (likeliest,) = choose_fields(self._points, expected, radius, rule, known).centres
        likeliest = likeliest[np.isfinite(likeliest[:, 0])]
        tried = np.vstack([likeliest, known])
        chosen = choose_fields(self._points, self._cells, radius, rule, tried)
        return [self._field(centre) for centre in likeliest] or highest, chosen

    def _search(self, rows: np.ndarray) -> Peaks:
        radius, first = self.size.radius, self._first_centre
        return find_peaks(self._points, self._cells, radius, also_at=first, among=rows)

    def _field(self, centre: np.ndarray) -> Field:
        gaps = distances(centre[None], self._points)[0]
        inside = gaps <= self.size.radius
        totals = self._cells[inside].sum(0)
        x, y = (centre / self._mpp).round(2).tolist()
        return Field(
            **vars(estimate(totals)),
            x=x,
            y=y,
            radius=round(self.size.radius / self._mpp, 2),
            detected=int(self._detected[inside].sum()),
        )


def _density(counted: ImageCount, expected: np.ndarray, radius: float) -> np.ndarray:
    mpp = counted.scan.view.mpp
    rows, columns = counted.scan.tissue.mask_pixels(counted.replicates.points / mpp)
    shape = [-(-side // DENSITY_DOWNSAMPLE) for side in counted.region.shape]
    cells = np.zeros(shape, np.float32)
    np.add.at(cells, (rows // DENSITY_DOWNSAMPLE, columns // DENSITY_DOWNSAMPLE), expected)
    reach = min(radius / (mpp * MASK_DOWNSAMPLE * DENSITY_DOWNSAMPLE), sum(shape))
    steps = np.arange(-int(reach), int(reach) + 1)
    disc = (np.hypot(steps, steps[:, None]) <= reach).astype(np.float32)
    return np.asarray(cv2.filter2D(cells, -1, disc, borderType=cv2.BORDER_CONSTANT))
