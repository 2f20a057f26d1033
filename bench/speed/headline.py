"""The default call

The first rows are geometric means over normal, skewed, t₃, bimodal and sparse priors of variance 1,
each with lognormal se of median 0.2 and 1. The default goes from arrays to posterior means; the
dense baseline solves for the prior alone, on 100 points. The others are costs of a row, on a
million rows.
"""

import itertools

import numpy as np

import empbayes as eb
from bench import data, peers
from bench.speed.solver import geometric_mean
from bench.timing import Figure, best_time, exp_time

COARSE_POINTS = 100
ROWS = 1_000_000


def against_dense(n, npmle_factor, default_factor):
    solver, default, dense, gaps, covered = [], [], [], [], []
    for shape, median_se in itertools.product(data.SHAPES, (0.2, 1.0)):
        y, se, theta = data.simulate(n, shape, median_se, seed=11)
        solver.append(best_time(lambda y=y, se=se: eb.npmle(y, se), 0.1))
        default.append(best_time(lambda y=y, se=se: eb.shrink(y, se).mean, 0.1))
        dense.append(peers.dense_time(y, se, COARSE_POINTS))
        gaps.append(eb.npmle(y, se).gap)
        lower, upper = eb.shrink(y, se).interval()
        covered.append(np.mean((lower <= theta) & (theta <= upper)))
    for name, times, factor, accuracy in (
        ("The default", default, default_factor, f"95% intervals cover {np.mean(covered):.3f}"),
        ("`eb.npmle`", solver, npmle_factor, f"gap ≤ {max(gaps):.0e}"),
    ):
        ours, theirs = geometric_mean(times), geometric_mean(dense)
        yield Figure(f"{name}, {n:,} rows", ours, "dense", theirs, 1 / factor, accuracy)


def costs():
    rng = np.random.default_rng(11)
    y, se, _ = data.simulate(ROWS, "skewed", seed=11)
    x, cauchy = rng.normal(size=(ROWS, 20)), rng.normal(rng.standard_cauchy(ROWS), se)
    explained, small = y + x @ np.full(20, 0.1), np.arange(ROWS) // 30
    noisy_se = se * np.sqrt(rng.chisquare(8, ROWS) / 8)
    model = eb.fit(y[:10_000], se[:10_000])
    calls = {
        "The default, to means": (lambda: eb.shrink(y, se).mean, 190),
        "With 20 covariates": (lambda: eb.shrink(explained, se, covariates=x).mean, 500),
        "With `df=8`": (lambda: eb.shrink(y, noisy_se, df=8).mean, 800),
        "Cauchy tails": (lambda: eb.shrink(cauchy, se).mean, 600),
        "Groups of 30": (lambda: eb.shrink(y, se, by=small).mean, 6000),
        "Scoring a fitted default: mean": (lambda: model.posterior(y, se).mean, 15),
        "Scoring a fitted default: interval": (lambda: model.posterior(y, se).interval(), 80),
    }
    for name, (call, most) in calls.items():
        yield Figure(name, best_time(call, 1) / ROWS, "np.exp", exp_time(), most)


def figures():
    for row in (1_000, 18, 2), (10_000, 30, 5), (100_000, 70, 15):
        yield from against_dense(*row)
    yield from costs()
