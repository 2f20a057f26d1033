import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import kstest, norm

import empbayes as eb

MIXED = eb.Prior([1, 3], [-2, 1], [0.0, 0.5], null_mass=0.2)


def mixed_cdf(t):
    return 0.2 * (t >= 0) + 0.2 * (t >= -2) + 0.6 * norm.cdf(t, 1, 0.5)


def test_the_distribution_matches_its_closed_form():
    t = np.array([[-3.0, -2.0, -1.0], [0.0, 0.7, 2.5]])
    assert_allclose(MIXED.weights, [0.25, 0.75])
    assert_allclose(MIXED.cdf(t), mixed_cdf(t), rtol=1e-10)
    assert_allclose(MIXED.pdf(t), 0.6 * norm.pdf(t, 1, 0.5), rtol=1e-10)
    assert MIXED.sf(8) == pytest.approx(0.6 * norm.sf(8, 1, 0.5), rel=1e-9, abs=0)
    assert_allclose(MIXED.quantile([0.1, 0.3, 0.7]), [-2, 0, 1], atol=1e-9)
    assert_array_equal(MIXED.cdf([-np.inf, np.inf, np.nan]), [0, 1, np.nan])
    assert (MIXED.mean, MIXED.sd) == pytest.approx((0.2, np.sqrt(0.8 + 0.6 * 1.25 - 0.04)))
    assert isinstance(MIXED.cdf(0), float)


def test_samples_follow_it_and_the_seed():
    draws = MIXED.sample(20_000, rng=0)
    assert_allclose([np.mean(draws == 0), np.mean(draws == -2)], 0.2, atol=0.01)
    assert kstest(draws[(draws != 0) & (draws != -2)], norm(1, 0.5).cdf).pvalue > 0.01
    assert_array_equal(draws, MIXED.sample(20_000, rng=np.random.default_rng(0)))


def test_it_is_a_value():
    locations = np.array([0.0, 1.0])
    prior = eb.Prior(1, locations)
    locations[0] = 9
    assert prior == eb.Prior([0.5, 0.5], [0, 1], [0, 0]) != MIXED
    assert pickle.loads(pickle.dumps(MIXED)) == MIXED
    with pytest.raises(ValueError, match="read-only"):
        prior.weights[0] = 1
    with pytest.raises(AttributeError, match="immutable"):
        prior.null_mass = 0.5


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: eb.Prior([1, -0.5], [0, 1]), "weights .* row 1 is -0.5"),
        (lambda: eb.Prior([0, 0], [0, 1]), "weights must not all be 0"),
        (lambda: eb.Prior([1, 1], [0, np.nan]), "locations .* row 1 is nan"),
        (lambda: eb.Prior([1], [0], -1), "scales .* row 0 is -1"),
        (lambda: eb.Prior([1, 1], [0, 1, 2]), "locations has length 3"),
        (lambda: eb.Prior([[1]], [0]), "weights must be one-dimensional"),
        (lambda: eb.Prior(1, 0, null_mass=1.5), "null_mass"),
        (lambda: eb.Prior([], []).cdf(0), "flat"),
        (lambda: MIXED.quantile(1.5), "q must be from 0 to 1; got 1.5"),
        (lambda: MIXED.sample(10**10), "size"),
        (lambda: MIXED.sample(1, rng="seed"), "rng"),
        (lambda: eb.Model([1.0]), "prior must be"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
