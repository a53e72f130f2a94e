"""`counting.image_count` for one picture in a graph."""

from dataclasses import replace

import numpy as np
import tensorflow as tf

from eosin_tf.counting.estimates import percentiles
from eosin_tf.counting.lab import is_like, within_lab
from eosin_tf.counting.novelty import novel_candidates
from eosin_tf.counting.probabilities import (
    calibrated_logits,
    cell_probabilities,
    epistemic_uncertainty,
)
from eosin_tf.counting.simulation import circumstances, draw_curves
from eosin_tf.counting.trust import Trust, judge_crowds, judge_scale, judge_tissue
from eosin_tf.detection.scan import Observations
from eosin_tf.inference.graphs import Tensors
from eosin_tf.model.calibration import Calibration
from eosin_tf.model.description import Description
from eosin_tf.serving.traced import Traced, tensor_of


def count_cells(seen: Observations, model: Description) -> Tensors:
    """The outputs of `cells`, without their batch axis."""
    lab, trust = model.calibration.lab, judge_tissue(seen, model.familiar)
    if lab is None:
        return _count(seen, trust, model, is_in_lab=False)
    return dict(
        tf.cond(
            tensor_of(is_like(lab, seen.appearance)),
            lambda: _count(seen, trust, model, is_in_lab=True),
            lambda: _count(seen, trust, model, is_in_lab=False) | {"trusted": tf.constant(False)},
        )
    )


def _count(seen: Observations, trust: Trust, model: Description, is_in_lab: bool) -> Tensors:
    """`is_in_lab` is whether a lab's calibration covers the picture, and so its novelty."""
    calibration = within_lab(model.calibration, "") if is_in_lab else model.calibration
    familiar = [] if is_in_lab else model.familiar
    candidates = novel_candidates(seen, familiar, trust)
    seen = replace(seen, candidates=candidates)
    probability = cell_probabilities(calibration, candidates)
    has_warning = (
        (trust.unreadable_mm2 > 0).any()
        | judge_scale(seen, probability >= calibration.detection).is_implausible
        | judge_crowds(seen, model.calibration).is_crowded.any()
    )
    logits = calibrated_logits(calibration, candidates)
    bounds = percentiles(_totals(logits, calibration, trust.unreadable_mm2.sum()))
    outputs = {
        "points": candidates.centres,
        "probability": probability,
        "epistemic": epistemic_uncertainty(calibration, candidates),
        "count": bounds[1],
        "interval": bounds[::2],
        "trusted": seen.tissue.mask.any() & ~has_warning,
    }
    return {name: tensor_of(values) for name, values in outputs.items()}


def _totals(logits: np.ndarray, calibration: Calibration, unreadable_mm2: np.ndarray) -> np.ndarray:
    """`[replicate]`: the sums of what `simulate` gives, with TensorFlow's random numbers."""
    shared, curves = circumstances(), draw_curves(calibration, np.random.default_rng(0))
    chances = curves.chances(logits)
    luck = Traced(tf.random.stateless_uniform(tf.shape(tensor_of(chances)), [0, 0]))
    found = (luck < chances).sum(0)
    expected_missed = tensor_of(
        curves.missed_per_cell * found
        + calibration.missed_per_image * shared.missing
        + unreadable_mm2 * shared.hidden_per_mm2
    )
    return found + Traced(tf.random.stateless_poisson(found.shape, [0, 1], expected_missed))
