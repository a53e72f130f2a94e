from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist, pdist

from eosin_tf.analysis.wording import percent
from eosin_tf.clinical import field_radius
from eosin_tf.counting.calibration import Calibration
from eosin_tf.counting.estimates import estimate_peak
from eosin_tf.counting.search import find_peaks, separate_fields
from eosin_tf.counting.simulation import simulate
from eosin_tf.counting.trust import judge_cells
from tools.simulated_peaks import study

NOWHERE = np.empty((0, 3))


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
    peaks = find_peaks(points, weights, 1.0)
    np.testing.assert_array_equal(peaks.totals, brute_force(points, weights, 1.0))
    np.testing.assert_array_equal(
        ((cdist(points, peaks.centres) <= 1) * weights).sum(0), peaks.totals
    )


@given(st.integers(0, 10**6))
def test_highest_fields_are_separate_and_in_order(seed):
    points = np.random.default_rng(seed).uniform(0, 9, (60, 2))
    centres = separate_fields(points, np.ones(60), 1.0, 5)
    counts = (cdist(centres, points) <= 1).sum(1)
    assert pdist(centres).min() >= 2
    assert counts[0] == brute_force(points, np.ones(60), 1.0)
    assert len(centres) == 5


def peak_of(probabilities, unreadable=NOWHERE):
    centres = np.random.default_rng(0).uniform(0, 380, (len(probabilities), 2))
    replicates, discounted = simulate(
        centres, np.reshape(probabilities, (-1, 1)), Calibration(), 0, np.zeros(2), unreadable
    )
    totals = find_peaks(replicates.points, replicates.counted, field_radius(0.25)).totals
    return vars(estimate_peak(totals)), judge_cells(np.empty(0), discounted)


def test_faint_candidates_make_no_diagnosis_and_no_confident_low_count():
    peak, warnings = peak_of([0.15] * 200)
    assert peak["count"] < 10
    assert 0.05 < peak["p_at_least_15"] < 0.25
    assert [warning.reason for warning in warnings] == ["faint_candidates"]
    assert peak_of([0.9] * 33)[0]["p_at_least_15"] > 0.99


def test_unreadable_tissue_forbids_a_confident_low_count():
    assert peak_of([])[0]["p_at_least_15"] < 0.01
    assert peak_of([], np.array([[0, 0, 0.25]]))[0]["interval"][1] >= 15


def test_implausible_cell_sizes():
    assert judge_cells(np.full(9, 3.0), np.empty(0))[0].reason == "implausible_size"
    assert not judge_cells(np.full(9, 8.0), np.empty(0))


@pytest.mark.parametrize("healthy_mm2", [2, 20])
def test_peak_interval_covers_and_probability_is_calibrated(healthy_mm2):
    result = study(slides=120, healthy_mm2=healthy_mm2)
    assert result["coverage"] >= 0.85
    assert result["calibration_error"] <= 0.08


def test_probabilities_never_read_as_certain():
    assert [percent(p) for p in (0, 0.004, 0.5, 0.996, 1)] == [
        "under 1%",
        "under 1%",
        "50%",
        "over 99%",
        "over 99%",
    ]
