"""Simulated matrices of estimates, for the studies and tests of the joint fit."""

from dataclasses import dataclass

import numpy as np


def autoregressive(d, rho):
    return rho ** np.abs(np.subtract.outer(range(d), range(d)))


def exchangeable(d, rho):
    return np.where(np.eye(d), 1.0, rho)


def normal(rng, n, correlation):
    return rng.normal(size=(n, len(correlation))) @ np.linalg.cholesky(correlation).T


def correlated(rng, n, d, se):
    return normal(rng, n, autoregressive(d, rng.uniform(0.7, 0.95)))


def factors(rng, n, d, se):
    return rng.normal(size=(n, 2)) @ rng.normal(size=(2, d)) / 1.4 + 0.2 * rng.normal(size=(n, d))


def clusters(rng, n, d, se):
    return 1.5 * rng.normal(size=(5, d))[rng.integers(5, size=n)] + 0.2 * rng.normal(size=(n, d))


def curve(rng, n, d, se):
    return 2 * np.cos(rng.uniform(0, 2 * np.pi, (n, 1)) + np.pi * np.arange(d) / d)


def heavy(rng, n, d, se):
    return normal(rng, n, exchangeable(d, 0.7)) / np.sqrt(rng.chisquare(3, (n, 1)) / 1.5)


def precision(rng, n, d, se):
    return 1 + 1.5 * np.log(se) + 0.7 * np.sqrt(se) * normal(rng, n, exchangeable(d, 0.7))


def mash(rng, n, d, se):
    """mashr's kind: 80% of rows are 0, and the rest equal, alike, apart or in one column."""
    kinds = np.stack(
        [
            np.repeat(rng.normal(size=(n, 1)), d, axis=1),
            normal(rng, n, exchangeable(d, 0.75)),
            rng.normal(size=(n, d)),
            rng.normal(size=(n, 1)) * np.eye(d)[rng.integers(d, size=n)],
        ]
    )
    size = rng.choice([1.5, 4.0], (n, 1)) * (rng.random((n, 1)) < 0.2)
    return size * kinds[rng.choice(4, n, p=[0.4, 0.2, 0.1, 0.3]), np.arange(n)]


def unrelated(rng, n, d, se):
    return rng.normal(size=(n, d))


def unrelated_sparse(rng, n, d, se):
    return 3 * rng.normal(size=(n, d)) * (rng.random((n, d)) < 0.15)


def mixed(rng, n, d, se):
    """Related skewed columns, and a last one with two modes that has nothing to do with them."""
    theta = np.exp(0.7 * normal(rng, n, exchangeable(d, 0.8)))
    theta[:, -1] = 2 * rng.choice([-1, 1], n) + 0.3 * rng.normal(size=n)
    return theta


PRIORS = {
    each.__name__: each
    for each in (
        *(correlated, factors, clusters, curve, heavy),
        *(precision, mash, unrelated, unrelated_sparse, mixed),
    )
}


@dataclass(frozen=True)
class Design:
    estimate: np.ndarray
    se: np.ndarray
    correlation: np.ndarray  # of the errors
    theta: np.ndarray


def simulate(prior, n, d, seed, rho=0.0, missing=0.0):
    """Lognormal se, partly shared within a row. A missing cell lacks its se too."""
    rng = np.random.default_rng(seed)
    se = np.exp(0.4 * normal(rng, n, exchangeable(d, 0.7)))
    theta, correlation = PRIORS[prior](rng, n, d, se), exchangeable(d, rho)
    estimate = theta + se * normal(rng, n, correlation)
    absent = rng.random((n, d)) < missing
    estimate[absent] = se[absent] = np.nan
    return Design(estimate, se, correlation, theta)


def experiments(n, d, seed):
    """Like a platform's A/B tests: se of all sizes, and heavy-tailed effects that grow with it."""
    rng = np.random.default_rng(seed)
    se, correlation = np.exp(1.1 * normal(rng, n, exchangeable(d, 0.95))), exchangeable(d, 0.65)
    theta = se**0.8 * rng.lognormal(-0.3, 1.4, (n, 1)) * normal(rng, n, exchangeable(d, 0.85))
    return Design(theta + se * normal(rng, n, correlation), se, correlation, theta)


def levels(n, d, seed, se_from_estimate=False):
    """Positive effects over orders of magnitude, each measured to within 5 to 20%."""
    rng, correlation = np.random.default_rng(seed), exchangeable(d, 0.5)
    theta = np.exp(5 + 2 * normal(rng, n, exchangeable(d, 0.8)))
    share = rng.uniform(0.05, 0.2, (n, 1))
    estimate = theta * (1 + share * normal(rng, n, correlation))
    se = share * np.abs(estimate if se_from_estimate else theta)
    return Design(estimate, se, correlation, theta)


def proportional(n, d, seed, origin=0.0):
    """Effects that lie about one se from `origin`, with se over orders of magnitude."""
    rng, correlation = np.random.default_rng(seed), exchangeable(d, 0.5)
    se = rng.lognormal(0, 1.5, (n, 1)) * np.ones(d)
    theta = origin + se * (1 + 0.3 * normal(rng, n, exchangeable(d, 0.8)))
    return Design(theta + se * normal(rng, n, correlation), se, correlation, theta)
