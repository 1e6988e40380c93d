import numpy as np

from assay.models.elementary import exp, power_of_two, single_decay


def test_exp_matches_numpy_over_its_range():
    x = np.r_[np.linspace(-708, 709, 2001), np.random.default_rng(0).normal(size=2000)]
    np.testing.assert_allclose([exp(value) for value in x], np.exp(x), rtol=2e-13)


def test_power_of_two_matches_numpy():
    x = np.random.default_rng(0).uniform(-1022, 1023, 4000)
    np.testing.assert_allclose([power_of_two(value) for value in x], np.exp2(x), rtol=5e-14)


def test_exp_is_exact_at_zero_clips_the_extremes_and_keeps_nan():
    assert exp(0.0) == 1
    assert exp(-np.inf) == exp(-708.0) > 0
    assert exp(np.inf) == exp(709.0) < np.inf
    assert np.isnan(exp(np.nan))


def test_single_decay_matches_numpy_and_clips():
    x = np.linspace(-1, 50, 2001, dtype=np.float32)
    expected = np.exp(-np.clip(x, 0, 40), dtype=np.float64)
    np.testing.assert_allclose([single_decay(value) for value in x], expected, rtol=0, atol=2e-7)
