"""The log-spline shape, and shapes within bins of se."""

import numpy as np
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import softmax
from scipy.stats import norm

import empbayes as eb
from empbayes.fitting.shapes.log_spline import natural_splines

GRID = np.linspace(-4, 6, 21)

# From R's deconvolveR, on `two_humps()`:
#   tau <- seq(-4, 6, by = 0.5); P <- dnorm(outer(y, tau, "-") / se) / se
#   Q <- apply(scale(splines::ns(tau, 5), TRUE, FALSE), 2, function(q) q / sqrt(sum(q^2)))
#   deconv(tau = tau, y = rep(1, 300), P = P, Q = Q, c0 = 1)$stats[, "g"]
DECONVOLVER = """
    0.000761 0.001910 0.004740 0.011519 0.027131 0.060196 0.113946 0.163716 0.158847 0.099221
    0.050139 0.027602 0.022289 0.031442 0.056461 0.083174 0.064776 0.019343 0.002576 0.000200
    0.000012
"""


def two_humps(n=300):
    i = np.arange(1, n + 1)
    se = 0.5 + (i % 7) / 6
    return np.where(i % 3, -0.5, 3) + np.hypot(se, 0.5) * norm.ppf((i * 0.6180339887) % 1), se


def weights(n=300, **options):
    shape = eb.LogSpline(grid=GRID, **options)
    return eb.fit(*two_humps(n), moments="none", shape=shape).prior.weights


def test_log_spline_matches_deconvolver():
    assert_allclose(weights(), np.array(DECONVOLVER.split(), dtype=float), atol=3e-4)


def test_log_spline_maximises_the_penalised_likelihood():
    y, se = two_humps(30)  # so few that compression leaves them as they are
    likelihood, basis = norm.pdf(y[:, None], GRID, se[:, None]), natural_splines(GRID, 7)

    def loss(a):
        return 0.5 * np.linalg.norm(a) - np.log(likelihood @ softmax(basis @ a)).sum()

    best = minimize(loss, np.ones(7), tol=1e-8).x
    assert_allclose(weights(30, df=7, penalty=0.5), softmax(basis @ best), atol=1e-5)


def test_a_heavy_penalty_leaves_the_uniform():
    assert_allclose(weights(penalty=1e4), 1 / len(GRID), rtol=1e-4)


def test_log_spline_recovers_a_normal_prior_beside_useless_rows():
    rng = np.random.default_rng(0)
    se = np.append(rng.uniform(0.3, 1, 5000), [1e6] * 5)
    y = rng.normal(2, np.hypot(1, se))
    prior = eb.fit(y, se, moments="none", shape="log-spline").prior
    assert_allclose(prior.cdf([1.0, 2.0, 3.0]), norm.cdf([-1, 0, 1]), atol=0.02)


def test_bins_are_fitted_like_groups():
    rng = np.random.default_rng(0)
    se = rng.uniform(0.3, 1, 900)
    y = rng.normal(np.where(se < 0.5, rng.choice([-3, 3], 900), 0), se)
    binned = eb.shrink(y, se, moments="none", shape=eb.WithinBins(bins=3))
    grouped = eb.shrink(y, se, moments="none", shape="npmle", by=se.argsort().argsort() // 300)
    assert_allclose(binned.mean, grouped.mean, atol=1e-3)


def test_ties_share_a_bin():
    se = np.repeat([0.5, 1.0], [70, 30])
    y = np.random.default_rng(0).normal(4 * se, 2)
    binned = eb.fit(y, se, moments="none", shape=eb.WithinBins("gaussian", bins=10))
    grouped = eb.fit(y, se, moments="none", shape="gaussian", by=se)
    new = ([1.0, 1.0, 1.0, 1.0], [0.01, 0.5, 1.0, 9.0])
    assert_allclose(binned.posterior(*new).mean, grouped.posterior(*new, by=[0.5, 0.5, 1, 1]).mean)


def test_log_spline_is_finite_over_the_whole_range_of_se():
    rng = np.random.default_rng(2)
    se = 10 ** rng.uniform(-59, 59, 200)
    post = eb.shrink(rng.normal(rng.normal(size=200), se), se, moments="binned", shape="log-spline")
    assert np.isfinite([post.mean, post.sd, post.log_marginal]).all()


def test_the_default_grid_is_blurred_into_a_density():
    estimate = np.random.default_rng(0).normal(0, np.sqrt(2), 5000)
    prior = eb.fit(estimate, 1.0, moments="none", shape="log-spline").prior
    t = np.linspace(-1.5, 1.5, 101)
    assert_allclose(prior.pdf(t), norm.pdf(t), rtol=0.25)
