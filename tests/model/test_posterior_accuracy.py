import mpmath
import numpy as np
import pytest
from scipy.integrate import quad
from scipy.stats import kstest, norm

import empbayes as eb
from tests.reference.mixture import WITH_ATOMS, WITH_DENSITY, Reference

PRIORS = WITH_DENSITY | WITH_ATOMS
SMALL = [name for name, prior in PRIORS.items() if len(prior.weights) < 50]


def exact_tails(prior, estimate, se, t):
    """P(theta < t) and P(theta > t), in 40 digits."""
    with mpmath.workdps(40):
        below = above = total = 0
        weights = [*(prior.weights * (1 - prior.null_mass)), prior.null_mass]
        for parts in zip(weights, [*prior.locations, 0], [*prior.scales, 0], strict=True):
            weight, location, scale = map(mpmath.mpf, parts)
            spread = mpmath.hypot(scale, se)
            weight *= mpmath.npdf(estimate, location, spread)
            mean = location + (estimate - location) * (scale / spread) ** 2
            x = (t - mean) / (scale * se / spread) if scale else None
            below += weight * (mpmath.ncdf(x) if scale else mean < t)
            above += weight * (mpmath.ncdf(-x) if scale else mean > t)
            total += weight
        return float(below / total), float(above / total)


@pytest.mark.parametrize("name", SMALL)
def test_tails_keep_their_digits(name, isa):
    estimate, se, t = np.array([[-2, 0.5, -1.5], [0.3, 2, 0], [6, 0.5, 0], [-9, 1, 3.5]]).T
    below, _, above = eb.Model(PRIORS[name]).posterior(estimate, se).tails(t)
    expected = [exact_tails(PRIORS[name], *row) for row in zip(estimate, se, t, strict=True)]
    np.testing.assert_allclose(np.c_[below, above], expected, rtol=1e-11, atol=1e-290)


@pytest.mark.parametrize("name", [name for name in WITH_DENSITY if name != "kernel estimate"])
def test_quantiles_invert_the_exact_cdf(name):
    estimate, se = [-2, 0.3, 0.3, 6, 1], [0.5, 2, 2, 1, 0.01]
    q = np.array([1e-12, 0.025, 0.6, 0.975, 1 - 1e-9])
    t = eb.Model(PRIORS[name]).posterior(estimate, se).quantile(q)
    tails = [exact_tails(PRIORS[name], *row) for row in zip(estimate, se, t, strict=True)]
    np.testing.assert_allclose(tails, np.c_[q, 1 - q], rtol=1e-9)


@pytest.mark.parametrize("name", WITH_ATOMS)
def test_a_quantile_is_the_least_point_that_reaches_q(name):
    q = np.linspace(0.001, 0.999, 200)
    post = eb.Model(PRIORS[name]).posterior(np.full(200, 0.4), np.full(200, 1.5))
    below, at, _ = post.tails(post.quantile(q))
    assert np.all((below <= q + 1e-12) & (q <= below + at + 1e-12))
    assert np.any(at > 0)


@pytest.mark.parametrize("name", ["three modes", "faint and wide", "kernel estimate"])
def test_summaries_match_adaptive_quadrature(name):
    prior, estimate, se, t = PRIORS[name], 0.9, 0.8, 0.5

    def joint(theta):
        gaps = (theta - prior.locations) / prior.scales
        exponents = -0.5 * (gaps**2 + ((estimate - theta) / se) ** 2)
        return prior.weights / prior.scales @ np.exp(exponents) / (2 * np.pi * se)

    def integral(function):
        points = [-3, t, 1.8, 2, 2.2]
        return quad(lambda x: function(x) * joint(x), -9, 11, points=points, epsabs=1e-13)[0]

    total = integral(lambda _: 1)
    mean = integral(lambda x: x) / total
    post = eb.Model(prior).posterior([estimate], [se])
    pairs = [
        (post.log_marginal, np.log(total)),
        (post.mean, mean),
        (post.sd**2, integral(lambda x: (x - mean) ** 2) / total),
        (post.pdf(t), joint(t) / total),
        (post.cdf(t), integral(lambda x: x < t) / total),
        (post.partial_means(t)[0], integral(lambda x: max(t - x, 0)) / total),
        (post.partial_means(t)[1], integral(lambda x: max(x - t, 0)) / total),
    ]
    for ours, expected in pairs:
        assert ours[0] == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("se", [1e-3, 0.1, 30.0])
def test_a_prior_of_many_atoms_loses_nothing_to_its_window(se, isa):
    rng = np.random.default_rng(0)
    weights = rng.random(20_000) ** 20
    prior = eb.Prior(weights / weights.sum(), rng.standard_t(3, 20_000))
    estimate = np.array([-200, -3, 0, 0.77, 15])
    post, reference = (
        eb.Model(prior).posterior(estimate, np.full(5, se)),
        Reference(prior, estimate, se),
    )
    mean = (reference.weight * reference.mean).sum(axis=1)
    variance = (reference.weight * (reference.mean - mean[:, None]) ** 2).sum(axis=1)
    np.testing.assert_allclose(post.mean, mean, atol=1e-12)
    np.testing.assert_allclose(post.sd, np.sqrt(variance), rtol=1e-9, atol=1e-11)


def test_a_tiny_lfsr_is_the_same_on_both_sides():
    post = eb.Model(eb.Prior([1], [0], 1.0)).posterior([-20, 20], [1, 1])
    np.testing.assert_allclose(post.lfsr, norm.cdf(-np.sqrt(200)), rtol=1e-12)


def test_draws_follow_the_posterior():
    model = eb.Model(PRIORS["three modes"])
    draws = model.posterior([0.5], [2.0]).sample(5000, rng=0)[0]
    ranks = model.posterior(np.full(5000, 0.5), np.full(5000, 2.0)).cdf(draws)
    assert kstest(ranks, "uniform").pvalue > 0.01
