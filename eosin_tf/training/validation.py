"""Run networks over whole stored patches, exactly as `analyse` would."""

from collections.abc import Iterator, Sequence

import numpy as np

from eosin_tf.counting.probabilities import cell_probabilities
from eosin_tf.detection.sampling import Sampling
from eosin_tf.detection.scan import Scan, scan_array
from eosin_tf.inference.networks import Networks
from eosin_tf.inference.runner import Runner
from eosin_tf.labels.patches import Patch
from eosin_tf.metrics import scores
from eosin_tf.metrics.comparison import Comparison, compare
from eosin_tf.metrics.tissue import tissue_verdicts
from eosin_tf.model.calibration import Calibration
from eosin_tf.model.run_record import CellScores
from eosin_tf.progress import progress_bar
from eosin_tf.training.task import Ranking


def scan_patches(
    patches: Sequence[Patch], networks: Networks, sampling: Sampling
) -> Iterator[Scan]:
    """Without the tissue network, which has no say in which cells there are."""
    cell_networks = Networks(networks.segmenter, networks.second_look)
    for patch in progress_bar(patches, "Scanning", "image"):
        yield scan_array(patch.image, patch.mpp, cell_networks, sampling)


def compare_patches(
    patches: Sequence[Patch], networks: Networks, sampling: Sampling
) -> list[Comparison]:
    scans = scan_patches(patches, networks, sampling)
    return [compare(scan, patch) for scan, patch in zip(scans, patches, strict=True)]


def _rank(confidence: np.ndarray, is_true: np.ndarray, labelled: int) -> Ranking:
    best_f1 = scores.f1_curve(confidence, is_true, labelled)[1].max(initial=0)
    return Ranking(
        np.nan_to_num(scores.average_precision(confidence, is_true, labelled)), float(best_f1)
    )


def rank_cells(comparisons: Sequence[Comparison]) -> Ranking:
    """Candidates on doubtful marks are left out."""
    confidence = np.concatenate([c.candidates.score_draws.mean(1)[c.is_clear] for c in comparisons])
    is_true = np.concatenate([c.is_true[c.is_clear] for c in comparisons])
    return _rank(confidence, is_true, sum(len(c.marks.cells) for c in comparisons))


def rank_tissue(patches: Sequence[Patch], runner: Runner) -> Ranking:
    probability, is_squamous = tissue_verdicts(patches, runner, Sampling())
    return _rank(probability, is_squamous, int(is_squamous.sum()))


def score_cells(comparisons: Sequence[Comparison], calibration: Calibration) -> CellScores:
    """Cells as `predict` would outline and count them."""
    probability = np.concatenate(
        [cell_probabilities(calibration, c.candidates) for c in comparisons]
    )
    weights = np.concatenate([comparison.weights for comparison in comparisons])
    is_detected = probability >= calibration.detection
    found = int((is_detected & (weights == 1)).sum())
    detected = found + int((is_detected & (weights == 0)).sum())
    labelled = sum(len(comparison.marks.cells) for comparison in comparisons)
    missed = sum(comparison.missed for comparison in comparisons)
    count = probability.sum() * (1 + calibration.missed_per_cell)
    labelled_count = weights.sum() + missed
    return CellScores(
        labelled=labelled,
        detected=detected,
        found=found,
        f1=np.nan_to_num(scores.dice(found, detected, labelled), nan=1.0),
        squared_error=float(((probability - weights) ** 2).sum() + missed),
        count_over_labelled=round(float(count / labelled_count), 3) if labelled_count else None,
    )
