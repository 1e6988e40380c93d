import numpy as np

from assay.models.elementary import exp


def test_exp_matches_numpy_over_its_range():
    x = np.r_[np.linspace(-708, 709, 2001), np.random.default_rng(0).normal(size=2000)]
    np.testing.assert_allclose([exp(value) for value in x], np.exp(x), rtol=2e-13)


def test_exp_is_exact_at_zero_clips_the_extremes_and_keeps_nan():
    assert exp(0.0) == 1
    assert exp(-np.inf) == exp(-708.0) > 0
    assert exp(np.inf) == exp(709.0) < np.inf
    assert np.isnan(exp(np.nan))
