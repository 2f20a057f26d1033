"""Scoring

Known priors, scored through Python from arrays to results. The first row is the time per row and
component of the mean and sd together, for 4 million rows on 2 threads. The others are times per row
on one thread, each beside `mean` under the same prior. The estimates are drawn from the prior, with
lognormal se of median 0.6; `region` is timed once its table of thresholds exists.
"""

import numpy as np

import empbayes as eb
from bench.timing import Figure, best_time, exp_time

TARGETS = {"interval": 40, "hpd": 100, "region": 100}


def bell(size, scale, span=2.0):
    locations = np.linspace(-span, span, size)
    weights = np.exp(-0.5 * locations**2) * (1 + 0.3 * np.sin(3 * locations))
    return eb.Prior(weights / weights.sum(), locations, scale)


PRIORS = {
    "16 components": bell(16, 0.3),
    "3 components and a faint wide one": eb.Prior(
        [0.3, 0.5, 0.1999, 1e-4], [-1, 0, 1.5, 0], [0.6, 0.6, 0.6, 10]
    ),
    "two modes": eb.Prior([0.5, 0.5], [-1, 1], 0.3),
    "five modes": bell(5, 0.25),
    "16 scales": eb.Prior(np.full(16, 1 / 16), np.zeros(16), 0.02 * np.sqrt(2) ** np.arange(16)),
    "1,000 components": bell(1000, 0.25, span=3.5),
}


def rows(prior, n):
    rng = np.random.default_rng(0)
    se = 0.6 * np.exp(0.5 * rng.normal(size=n))
    return prior.sample(n, rng=rng) + se * rng.normal(size=n), se


def throughput(n=4_000_000):
    prior = PRIORS["16 components"]
    model, (estimate, se) = eb.Model(prior), rows(prior, n)

    def score():
        post = model.posterior(estimate, se, threads=2)
        return post.mean, post.sd

    seconds = best_time(score, seconds=1.0) / (n * len(prior.weights))
    return Figure("Mean and sd, per row and component", seconds, "np.exp", exp_time(), at_most=1)


def costs(name, prior):
    n = 1_000_000 // max(len(prior.weights), 20)
    model, (estimate, se) = eb.Model(prior), rows(prior, n)
    model.posterior(estimate, se).region(0.95)

    def per_row(summary):
        return best_time(lambda: summary(model.posterior(estimate, se, threads=1))) / n

    mean = per_row(lambda post: post.mean)
    for kind, target in TARGETS.items():
        seconds = per_row(lambda post, kind=kind: getattr(post, kind)(0.95))
        yield Figure(f"`{kind}`, {name}", seconds, "`mean`", mean, at_most=target)


def figures():
    yield throughput()
    for name, prior in PRIORS.items():
        yield from costs(name, prior)
