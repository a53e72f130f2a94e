from itertools import combinations, islice

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist, pdist

from eosin_tf.counting.epithelium import find_epithelium
from eosin_tf.counting.estimates import estimate_peak
from eosin_tf.counting.search import find_peaks, separate_fields
from eosin_tf.counting.simulation import simulate
from eosin_tf.detection.epithelium import TissueKinds
from eosin_tf.detection.tissue_mask import TissuePixels
from eosin_tf.images.grid import Box
from eosin_tf.images.shapes import fill, trace
from eosin_tf.inference.logistic import logit
from eosin_tf.model.calibration import Calibration
from eosin_tf.result.wording import percent
from tools.simulated_peaks import study


def brute_force(points, weights, radius):
    """A best circle can always be moved until it has a point at its centre or two on its edge."""
    centres = list(points)
    for a, b in combinations(points, 2):
        if 0 < (gap := np.hypot(*(b - a))) <= 2 * radius:
            across = (b - a)[::-1] * [1, -1] / gap * np.sqrt(radius**2 - gap**2 / 4)
            centres += [(a + b) / 2 + across, (a + b) / 2 - across]
    return ((cdist(centres, points) <= radius + 1e-9) @ weights).max(0)


@given(st.integers(0, 10**6), st.integers(1, 60), st.floats(0.2, 8))
def test_search_equals_brute_force(seed, size, extent):
    random = np.random.default_rng(seed)
    points, weights = random.uniform(-extent, extent, (size, 2)), random.integers(0, 3, (size, 25))
    peaks = find_peaks(points, weights, 1.0, exact=True)
    np.testing.assert_array_equal(peaks.totals, brute_force(points, weights, 1.0))
    np.testing.assert_array_equal(
        ((cdist(points, peaks.centres) <= 1) * weights).sum(0), peaks.totals
    )


@given(st.integers(0, 10**6), st.integers(1, 60))
def test_the_quick_search_misses_only_cells_on_the_very_edge(seed, size):
    random = np.random.default_rng(seed)
    points, weights = random.uniform(-2, 2, (size, 2)), random.integers(0, 3, (size, 25))
    totals = find_peaks(points, weights, 1.0).totals
    assert (brute_force(points, weights, 1 - 1 / 128) <= totals).all()
    assert (totals <= brute_force(points, weights, 1.0)).all()


def test_a_search_among_some_points_ignores_the_others():
    random = np.random.default_rng(0)
    points, weights = random.uniform(-3, 3, (80, 2)), random.integers(0, 3, (80, 25))
    some = np.arange(1, 80, 3)
    peaks = find_peaks(points, weights, 1.0, exact=True, also_at=points[:9], among=some)
    np.testing.assert_array_equal(peaks.totals, brute_force(points[some], weights[some], 1.0))


@given(st.integers(0, 10**6))
def test_highest_fields_are_separate_and_in_order(seed):
    points = np.random.default_rng(seed).uniform(0, 9, (60, 2))
    centres = list(islice(separate_fields(points, np.ones(60), 1.0), 5))
    counts = (cdist(centres, points) <= 1).sum(1)
    assert len(centres) == 5
    assert pdist(centres).min() >= 2
    assert counts[0] == brute_force(points, np.ones(60), 1.0)
    assert (np.diff(counts) <= 0).all()


def totals_of(probabilities, unreadable_mm2=(), seed=0):
    logits = logit(np.reshape(probabilities, (-1, 1)))
    real, missed = simulate(
        logits, Calibration(), np.array(unreadable_mm2), np.random.default_rng(seed)
    )
    return real.sum(0) + missed.sum(0)


def test_replicates_count_the_candidates_and_the_cells_missed_beside_them():
    assert totals_of([0.5] * 600).mean() == pytest.approx(300 * 1.1, rel=0.02)


def test_slides_share_their_calibration_error_whatever_their_seeds():
    assert np.corrcoef(totals_of([0.5] * 200), totals_of([0.5] * 300, seed=7))[0, 1] > 0.9


def test_unreadable_tissue_forbids_a_confident_low_count():
    assert estimate_peak(totals_of([])).p_at_least_15 < 0.01
    assert estimate_peak(totals_of([], [0.25])).interval[1] >= 15


def epithelium_of(logits):
    """From a logit for each place of 16 µm."""
    mask = np.ones(np.multiply(logits.shape, 2), bool)
    tissue = TissuePixels(mask, mask, mask, ~mask, ~mask, 0.008**2)
    index, faults = np.arange(logits.size).reshape(logits.shape), np.zeros((4, logits.size))
    draws = np.float32(logits).reshape(-1, 1)
    kinds = TissueKinds(index, *np.nonzero(index >= 0), draws, *faults)
    return find_epithelium(kinds, tissue)


@pytest.mark.parametrize(
    ("around", "patch", "side", "is_kept"),
    [(5, -5, 7, True), (5, -5, 15, False), (-5, 5, 5, False), (-5, 5, 15, True)],
    ids=["abscess", "papilla", "speck", "island"],
)
def test_small_holes_belong_to_the_epithelium_and_specks_do_not(around, patch, side, is_kept):
    logits = np.full((40, 40), around)
    logits[10 : 10 + side, 10 : 10 + side] = patch
    assert epithelium_of(logits).mask[24, 24] == is_kept


def test_doubtful_tissue_counts_or_not_with_all_its_cells():
    inside = epithelium_of(np.full((40, 40), -1.5)).replicates(np.array([[100.0, 100], [600, 700]]))
    assert inside[0].mean() == pytest.approx(0.18, abs=0.01)
    np.testing.assert_array_equal(*inside)


@given(st.integers(0, 10**6))
def test_a_traced_outline_is_valid_and_fills_to_nearly_its_mask(seed):
    mask = (np.random.default_rng(seed).random((6, 6)) < 0.6).repeat(6, 0).repeat(6, 1)
    outline = trace(mask)
    assert outline.is_valid
    assert np.mean(fill(outline.geoms, Box(0, 0, 36, 36)) != mask) < 0.05


@pytest.mark.parametrize("healthy_mm2", [2, 20])
def test_peak_interval_covers_and_probability_is_calibrated(healthy_mm2):
    result = study(slides=120, healthy_mm2=healthy_mm2)
    assert result.coverage >= 0.85
    assert result.calibration_error <= 0.08


@pytest.mark.parametrize(
    ("probability", "words"),
    [(0, "under 1%"), (0.004, "under 1%"), (0.5, "50%"), (0.996, "over 99%"), (1, "over 99%")],
)
def test_probabilities_never_read_as_certain(probability, words):
    assert percent(probability) == words
