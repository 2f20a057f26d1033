"""The joint fit of columns whose se is computed from the estimate, drawn from raw counts up.

python -m bench.studies.joint_counts [SEED]

The constants of the fit were tried on seeds 0 and 1.
"""

import itertools
import sys

import numpy as np

import empbayes as eb
from bench.studies.joint import alone, covered
from bench.studies.joint_designs import exchangeable, normal

SIZES = [(30, 3), (200, 2), (200, 6), (2000, 3)]


def latent(rng, n, d):
    return normal(rng, n, exchangeable(d, 0.8))


def rates(events, spread, sizes, shared=True):
    """`events` is the typical count; the others are the sd of log theta and of log exposure."""

    def draw(rng, n, d):
        theta = 0.01 * np.exp(spread * latent(rng, n, d))
        exposure = 100 * events * rng.lognormal(0, sizes, (n, 1 if shared else d))
        counts = rng.poisson(theta * exposure)
        return counts / exposure, np.sqrt(np.maximum(counts, 1)) / exposure, theta

    return draw


def proportions(trials, logit, spread, whole=1):
    """Wald's se, with one success or failure where there is none."""

    def draw(rng, n, d):
        theta = 1 / (1 + np.exp(-logit - spread * latent(rng, n, d)))
        size = 5 + rng.poisson(trials * rng.lognormal(0, 0.7, (n, 1)))
        hits = rng.binomial(size, theta)
        held = hits.clip(1, size - 1) / size
        return whole * hits / size, whole * np.sqrt(held * (1 - held) / size), whole * theta

    return draw


def levels(spread, shared=True, from_estimate=True):
    """Means of 10 to 200 exponential values."""

    def draw(rng, n, d):
        theta = np.exp(5 + spread * latent(rng, n, d))
        size = rng.integers(10, 200, (n, 1 if shared else d))
        estimate = rng.gamma(size, theta / size)
        return estimate, (estimate if from_estimate else theta) / np.sqrt(size), theta

    return draw


def lifts(rng, n, d):
    """Ratios of two counts less 1, with the delta method's se."""
    theta, base = np.exp(0.3 * latent(rng, n, d)), 60 * rng.lognormal(0, 0.6, (n, 1)) * np.ones(d)
    a, b = rng.poisson([base * theta, base]).clip(1)
    return a / b - 1, a / b * np.sqrt(1 / a + 1 / b), theta - 1


def correlations(rng, n, d):
    theta, size = np.tanh(0.4 + 0.4 * latent(rng, n, d)), rng.integers(15, 100, (n, 1))
    x, noise = rng.normal(size=(2, 100, n, d)) * (np.arange(100)[:, None, None] < size)
    y = theta * x + np.sqrt(1 - theta**2) * noise
    r = (x * y).sum(0) / np.sqrt((x * x).sum(0) * (y * y).sum(0))
    return r, (1 - r**2) / np.sqrt(size - 1), theta


def scores(mean):
    def draw(rng, n, d):
        theta, se = mean + latent(rng, n, d), rng.lognormal(0, 0.35, (n, 1)) * np.ones(d)
        return rng.normal(theta, se), se, theta

    return draw


def side_by_side(*kinds):
    """Columns of each kind in turn, whose effects go together."""

    def draw(rng, n, d):
        seed = rng.integers(2**32)  # each kind draws its latent effects first
        tables = [kind(np.random.default_rng(seed), n, d) for kind in kinds]
        return np.stack([np.array(tables[j % len(kinds)])[..., j] for j in range(d)], axis=-1)

    return draw


def positive_scores(rng, n, d):
    """No se comes from its estimate, but precision predicts the effects."""
    se = np.exp(0.4 * normal(rng, n, exchangeable(d, 0.7)))
    theta = 8 + 1.5 * np.log(se) + latent(rng, n, d)
    return rng.normal(theta, se), se, theta


DESIGNS = {
    "rates, 3 events": rates(3, 0.5, 0.7),
    "rates, 20 events": rates(20, 0.3, 0.7),
    "rates, widely spread": rates(30, 1.2, 1.0),
    "rates, own exposures": rates(20, 0.6, 0.7, shared=False),
    "rates, exposures vary": rates(3, 0.5, 1.5),
    "plain counts": rates(50, 1.2, 0.0),
    "proportions near 0.05": proportions(150, -3, 0.6),
    "proportions near 0.5": proportions(40, 0, 1.0),
    "percentages near 90": proportions(80, 2.2, 0.7, whole=100),
    "levels": levels(0.4),
    "levels, widely spread": levels(2.0),
    "levels, own sizes": levels(1.0, shared=False),
    "lifts": lifts,
    "correlations": correlations,
    "rates beside scores": side_by_side(rates(15, 0.5, 0.7), scores(0)),
    "beside positive scores": side_by_side(rates(15, 0.5, 0.7), scores(5)),
    "beside levels": side_by_side(rates(15, 0.5, 0.7), levels(1.0)),
    "beside percentages": side_by_side(rates(15, 0.5, 0.7), proportions(80, 2.2, 0.7, whole=100)),
    "levels, se from theta": levels(1.0, from_estimate=False),
    "the same, own sizes": levels(1.0, shared=False, from_estimate=False),
    "positive scores": positive_scores,
}


def judge(design, n, d, rng):
    """The squared error over the raw estimates' and the columns' own, and three coverages."""
    totals = []
    for _ in range(max(2, 600 // n)):
        estimate, se, theta = design(rng, n, d)
        post = eb.shrink_joint(estimate, se, error_correlation="independent", threads=1)
        errors = [np.mean((y - theta) ** 2, 0) for y in (post.mean, estimate, alone(estimate, se))]
        difference = covered(post.contrast({0: 1, 1: -1}).interval(), theta[:, 0] - theta[:, 1])
        ratios = np.mean(errors / errors[1], axis=1)
        cells = covered(post.interval(), theta)
        estimate[:, 0] = se[:, 0] = np.nan
        missing = covered(post.model.posterior(estimate, se).interval(), theta)[:, 0]
        totals.append([*ratios, cells.mean(), difference.mean(), missing.mean()])
    joint, raw, own, *coverages = np.mean(totals, axis=0)
    return joint / raw, joint / own, *coverages


def main(seed="2"):
    print("design rows d | error over: raw alone | coverage: cells contrasts missing")
    found = []
    for at, (name, (n, d)) in enumerate(itertools.product(DESIGNS, SIZES)):
        found.append(judge(DESIGNS[name], n, d, np.random.default_rng([int(seed), at])))
        print(f"{name:22} {n:5} {d} |", *(f"{each:.3f}" for each in found[-1]), flush=True)
    for summary in (np.min, np.median, np.max):
        print(f"{summary.__name__:30} |", *(f"{each:.3f}" for each in summary(found, axis=0)))


if __name__ == "__main__":
    main(*sys.argv[1:])
