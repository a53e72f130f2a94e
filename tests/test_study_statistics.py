"""Each statistic against a published worked example, or a second implementation."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.inter_rater import cohens_kappa

from eosin_tf.counting.estimates import percentiles
from eosin_tf.studies.agreement import concordance, ratio
from eosin_tf.studies.statistics.concordance import (
    icc_by_f,
    icc_interval,
    kappa,
    limits_by_t,
    limits_of_agreement,
)
from eosin_tf.studies.statistics.intervals import effective_size, jackknife
from eosin_tf.studies.statistics.proportions import compare_shares, proportion
from eosin_tf.studies.statistics.ranks import compare_ranks, median, replicated_shift, shift
from tools.study_coverage import coverage, figures


def outcomes(true, size):
    return np.arange(size) < true


def bounds(interval):
    return interval.low, interval.high


@pytest.mark.parametrize(
    ("true", "size", "published"),
    [(81, 263, (0.2527, 0.3676)), (15, 148, (0.0578, 0.1617)), (0, 20, (0, 0.1684))],
)
def test_the_exact_intervals_of_newcombe_1998(true, size, published):
    assert bounds(proportion(outcomes(true, size))) == pytest.approx(published, abs=5e-5)


@pytest.mark.parametrize(
    ("arm", "control", "published"),
    [
        ((56, 70), (48, 80), (0.0528, 0.3382)),
        ((9, 10), (3, 10), (0.1700, 0.8406)),
        ((5, 56), (0, 29), (-0.0326, 0.1933)),
        ((0, 10), (0, 20), (-0.1658, 0.2844)),
        ((10, 10), (0, 20), (0.7156, 1)),
    ],
)
def test_the_score_intervals_of_newcombe_1998(arm, control, published):
    found = compare_shares([(outcomes(*arm), outcomes(*control))])
    assert bounds(found.difference) == pytest.approx(published, abs=5e-5)


def test_the_stratified_interval_of_the_r_package_metalite_ae():
    responds = np.concatenate([~outcomes(80, 100), ~outcomes(40, 100)])
    strata = np.array([1, 2, 3, 4] * 12 + [1, 3, 3, 1] + [1, 2, 3, 4] * 37)
    is_treated = np.arange(200) >= 100
    found = compare_shares(
        [[responds[arm & (strata == n)] for arm in (is_treated, ~is_treated)] for n in range(1, 5)]
    ).difference
    # Its weights are the strata's sizes, which are all but Mantel and Haenszel's here.
    assert (found.value, *bounds(found)) == pytest.approx((0.3998, 0.2684, 0.5173), abs=1e-4)


def test_fishers_tea_taster():
    assert compare_shares([(outcomes(3, 4), outcomes(1, 4))]).p_value == pytest.approx(34 / 70)


MIGRAINE = [(outcomes(16, 27), outcomes(5, 25)), (outcomes(12, 28), outcomes(7, 26))]


def test_the_migraine_trial_of_the_sas_manual():
    assert stats.chi2.isf(compare_shares(MIGRAINE).p_value, 1) == pytest.approx(8.3052, abs=1e-4)


def test_van_elterens_test_of_two_outcomes_is_mantel_and_haenszels():
    # Their weights differ by N / (N + 1), which is all but the same in these two strata.
    ranks = compare_ranks([(arm * 1.0, control * 1.0) for arm, control in MIGRAINE])
    assert stats.chi2.isf(ranks.p_value, 1) == pytest.approx(8.3052, abs=0.01)


def test_strata_undo_simpsons_paradox_and_one_without_a_control_is_left_out():
    strata = [(outcomes(36, 40), outcomes(9, 10)), (outcomes(1, 10), outcomes(4, 40))]
    found = compare_shares([*strata, (outcomes(5, 5), outcomes(0, 0))])
    assert (found.difference.value, found.p_value) == pytest.approx((0, 1))


@given(st.lists(st.lists(st.booleans(), min_size=1, max_size=6), min_size=4, max_size=4))
def test_a_stratified_interval_leaves_out_zero_exactly_when_its_test_does(arms):
    found = compare_shares([list(map(np.array, arms[:2])), list(map(np.array, arms[2:]))])
    low, high = bounds(found.difference)
    assert -1 <= low <= found.difference.value <= high <= 1 and low < high
    assert (low > 0 or high < 0) == (found.p_value < 0.05)


def test_the_median_lies_between_the_order_statistics_of_the_sign_tests_table():
    assert bounds(median(np.arange(1, 21))) == (6, 15)
    assert bounds(median(np.arange(1, 7))) == (1, 6)
    assert not median(np.arange(1, 6)).has_bounds


def test_the_chorioamnion_of_hollander_and_wolfe():
    at_term = np.array([0.80, 0.83, 1.89, 1.04, 1.45, 1.38, 1.91, 1.64, 0.73, 1.46])
    earlier = np.array([1.15, 0.88, 0.90, 0.74, 1.21])
    found = compare_ranks([(earlier, at_term)])
    assert found.difference.value == pytest.approx(-0.305, abs=1e-3)
    assert bounds(found.difference) == pytest.approx((-0.76, 0.15), abs=1e-3)
    assert stats.norm.isf(found.p_value / 2) == pytest.approx(1.225, abs=1e-3)


@given(st.integers(0, 10**6), st.integers(1, 9), st.integers(1, 9))
def test_the_shift_is_the_median_over_all_pairs(seed, patients, controls):
    random = np.random.default_rng(seed)
    arm, control = (random.integers(-100, 300, (3, size)) for size in (patients, controls))
    pairs = (arm[:, :, None] - control[:, None]).reshape(3, -1)
    assert shift([(arm[0], control[0])]) == pytest.approx(np.median(pairs[0]), abs=1e-3)
    under, over = (np.quantile(pairs, 0.5, axis=1, method=side) for side in ("lower", "higher"))
    found = replicated_shift([(arm, control)])
    assert np.all((under - 0.1 <= found) & (found <= over + 0.1))


def test_the_icc_of_shrout_and_fleiss_1979():
    ratings = [[9, 2, 5, 8], [6, 1, 3, 2], [8, 4, 6, 8], [7, 1, 2, 6], [10, 5, 6, 9], [6, 2, 4, 7]]
    found = icc_by_f(np.array(ratings))
    assert (found.value, *bounds(found)) == pytest.approx((0.29, 0.019, 0.761), abs=1e-3)


def test_the_peak_flows_of_bland_and_altman_1986():
    large = [494, 395, 516, 434, 476, 557, 413, 442, 650, 433, 417, 656, 267, 478, 178, 423, 427]
    mini = [512, 430, 520, 428, 500, 600, 364, 380, 658, 445, 432, 626, 260, 477, 259, 350, 451]
    found = limits_of_agreement(np.subtract(large, mini), np.arange(17))
    assert found.bias.value == pytest.approx(-2.1, abs=0.05)
    assert (found.upper.value - found.bias.value) / 1.96 == pytest.approx(38.8, abs=0.05)
    exact = limits_by_t(np.subtract(large, mini), 17)
    assert bounds(exact.bias) == pytest.approx((-22.0, 17.8), abs=0.06)
    # Carkeet (2015) puts the limit between these many standard deviations.
    spreads = (np.array(bounds(exact.upper)) - exact.bias.value) / 38.765
    assert spreads == pytest.approx((1.3150, 3.1483), abs=1e-3)


def test_kappa_of_the_two_doctors_of_viera_and_garrett_2005():
    table = np.array([[15, 5], [10, 70]])
    pairs = np.repeat([[1, 1], [1, 0], [0, 1], [0, 0]], table.ravel(), axis=0).astype(bool)
    found = kappa(*pairs.T, np.arange(100))
    assert found.value == pytest.approx(0.57, abs=0.005)
    assert found.value == pytest.approx(cohens_kappa(table).kappa)


def test_the_jackknife_of_a_mean_is_students_interval():
    values = np.arange(12.0)
    expected = stats.ttest_1samp(values, 0).confidence_interval()
    assert bounds(jackknife(np.mean, values, np.arange(12))) == pytest.approx(tuple(expected))


def test_copies_of_a_patients_slide_narrow_no_interval():
    random, patients = np.random.default_rng(0), np.arange(20)
    ratings = random.poisson(random.uniform(5, 40, (20, 1)), (20, 2))
    copies = patients.repeat(5)
    for found in (ratings[:, 0] >= 15, np.ones(20, bool)):
        assert effective_size(found[copies], copies) == pytest.approx(20)
    alone, copied = icc_interval(ratings, patients), icc_interval(ratings[copies], copies)
    assert copied.high - copied.low > 0.7 * (alone.high - alone.low)


def test_the_limits_of_agreement_hold_for_low_counts_and_for_high():
    random = np.random.default_rng(0)
    cells = np.repeat([2, 15, 200], 1000)
    counts, manual = random.poisson(cells * random.lognormal(0, 0.2, (2, 3000)))
    limits = concordance(counts, manual, manual, np.arange(3000)).limits
    ratios = ratio(counts, manual).reshape(3, -1)
    within = (limits.lower.value < ratios) & (ratios < limits.upper.value)
    assert within.mean(1) == pytest.approx([0.95] * 3, abs=0.045)


def test_every_interval_covers_in_small_simulated_trials():
    truth = figures(20_000, np.random.default_rng(0))
    assert min(coverage(10, 40, truth).values()) >= 0.85


@pytest.mark.parametrize("size", [1, 7, 20, 1000])
def test_the_replicates_percentiles_are_numpys(size):
    values = np.random.default_rng(0).normal(size=size)
    expected = np.quantile(values, (0.05, 0.5, 0.95), method="inverted_cdf")
    np.testing.assert_array_equal(percentiles(values), expected)
