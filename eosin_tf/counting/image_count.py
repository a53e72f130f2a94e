"""All that is counted in one image."""

from dataclasses import dataclass

import numpy as np

from eosin_tf.counting.epithelium import Epithelium, find_epithelium
from eosin_tf.counting.estimates import estimate
from eosin_tf.counting.lab import is_like, read_candidates, unlike_calibration, within_lab
from eosin_tf.counting.novelty import with_novelty
from eosin_tf.counting.probabilities import (
    calibrated_logits,
    cell_probabilities,
    central_logits,
    crowd_logits,
    epistemic_uncertainty,
)
from eosin_tf.counting.simulation import simulate
from eosin_tf.counting.trust import judge_crowds, judge_scale, judge_tissue
from eosin_tf.counting.warnings import warn_of_crowds, warn_of_flaws, warn_of_scale
from eosin_tf.detection.candidates import Candidates
from eosin_tf.detection.familiarity import look_of
from eosin_tf.detection.scan import Scan
from eosin_tf.detection.tissue_mask import MASK_DOWNSAMPLE
from eosin_tf.inference.logistic import entropy
from eosin_tf.model.calibration import Calibration
from eosin_tf.model.description import Description
from eosin_tf.result.cells import RawScores
from eosin_tf.result.counts import Caution, Total
from eosin_tf.result.replicates import Replicates


@dataclass(frozen=True)
class ImageCount:
    """A scan's candidates with their probabilities and replicates.

    Attributes:
        probability: `[candidate]`: that it is an eosinophil.
        epistemic: `[candidate]`, in nats: how far the draws disagree about that.
        detected: `[candidate]`: whether it is outlined as one.
        epithelium: None for a model without a tissue network.
        region: Boolean, by mask pixel: the tissue in which the peak is searched.
    """

    scan: Scan
    scores: RawScores
    probability: np.ndarray
    epistemic: np.ndarray
    detected: np.ndarray
    replicates: Replicates
    epithelium: Epithelium | None
    region: np.ndarray
    warnings: list[Caution]

    @property
    def candidates(self) -> Candidates:
        return self.scan.candidates

    def area_mm2(self, mask_pixels: np.ndarray) -> float:
        """To five digits."""
        return float(f"{np.count_nonzero(mask_pixels) * self.scan.tissue.mask_pixel_mm2:.5g}")

    def doubt(self) -> float | None:
        """The share of the uncertainty about the cells that is the model's own ignorance."""
        uncertainty = entropy(self.probability).sum()
        return round(float(self.epistemic.sum() / uncertainty), 4) if uncertainty else None

    def total(self) -> Total:
        if not self.scan.tissue.mask.any():
            return Total(0, None, None)
        counted = estimate(self.replicates.in_any_tissue.sum(0))
        return Total(int(self.detected.sum()), counted.count, counted.interval)


def count_image(
    scan: Scan, model: Description, seed: int, in_epithelium: bool = False, input_hash: str = ""
) -> ImageCount:
    """From the networks' scores to probabilities, warnings and replicates.

    Args:
        scan: What the networks saw.
        model: Has the calibration, and the looks of its training images.
        seed: Decides the replicates.
        in_epithelium: Makes that the region, where the model can find it.
        input_hash: Tells a model that a lab has calibrated whether it knows this image.
    """
    calibration, familiar = model.calibration, model.familiar
    trust = judge_tissue(scan, familiar)
    scores = _raw_scores(scan, calibration)
    lab_warnings = []
    if calibration.lab and is_like(calibration.lab, scan.appearance):
        # The lab's verdicts have measured what its distance from the training images does.
        calibration, familiar = within_lab(calibration, input_hash), []
    elif calibration.lab:
        lab_warnings = [unlike_calibration(scan.tissue.area_mm2)]
    scan = with_novelty(scan, familiar, trust)
    candidates, tissue, mpp = scan.candidates, scan.tissue, scan.view.mpp
    probability = cell_probabilities(calibration, candidates)
    in_source = candidates.centres * scan.view.scale
    read, is_cell = read_candidates(calibration.lab, input_hash, in_source, scan.view.source_mpp)
    probability[read] = is_cell
    detected = probability >= calibration.detection
    epithelium = find_epithelium(scan.kinds, tissue) if scan.kinds else None
    limit = epithelium if in_epithelium else None
    region = limit.mask if limit else tissue.mask

    # With the tissue's size in the seed, two images do not share the luck of their cells.
    random = np.random.default_rng([seed, int(tissue.mask.sum())])
    real, missed = simulate(
        calibrated_logits(calibration, candidates), calibration, trust.areas_mm2, random
    )
    real[read] = is_cell[:, None]
    points = np.vstack([candidates.centres, _somewhere_in(region), trust.centres])
    in_region = limit.replicates(points) if limit else np.ones(real.shape, bool)
    in_region[len(candidates) + 1 :] = True  # What cannot be read may be epithelium.
    replicates = Replicates.pack(points * mpp, real, missed, in_region)
    warnings = [
        *warn_of_flaws(trust, scan.view),
        *warn_of_scale(judge_scale(scan, detected)),
        *warn_of_crowds(judge_crowds(scan, model.calibration), scan.view),
    ]
    return ImageCount(
        scan=scan,
        scores=scores,
        probability=probability,
        epistemic=epistemic_uncertainty(calibration, candidates),
        detected=detected,
        replicates=replicates,
        epithelium=epithelium,
        region=region,
        warnings=warnings + lab_warnings,
    )


def _raw_scores(scan: Scan, calibration: Calibration) -> RawScores:
    logits = central_logits(calibration, scan.candidates)
    crowds = crowd_logits(calibration, scan.candidates)
    return RawScores(logits.mean(1), logits.std(1), crowds, look_of(scan.appearance))


def _somewhere_in(mask_pixels: np.ndarray) -> np.ndarray:
    """x and y of the middle one of the mask pixels, in the scanned pixels."""
    indices = np.flatnonzero(mask_pixels)
    middle = indices[len(indices) // 2] if len(indices) else 0
    row, column = np.divmod(middle, mask_pixels.shape[1])
    return (np.array([column, row]) + 0.5) * MASK_DOWNSAMPLE
