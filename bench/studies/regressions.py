"""`shrink(ols_by_group(...))` from raw rows, against a fit to the classical estimate, se and df."""

import warnings
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import expit, logit

import empbayes as eb

TABLES = 40
INTERCEPTS = {"coefficient": "intercept", "slopes": "common"}


def _groups(rng, count, least, most):
    """Each row's group, and how far through that group it is."""
    sizes = rng.integers(least, most + 1, count)
    return np.repeat(np.arange(count), sizes), np.concatenate([np.arange(n) / n for n in sizes])


def deaths(rng, rate=0.05, sd=0.4):
    """Logistic risks. The truth is each hospital's rate, were it given everyone's patients."""
    group, _ = _groups(rng, 300, 23, 93)
    x = rng.normal(size=(len(group), 3)) + rng.normal(0, 0.3, (300, 3))[group]
    x -= x.mean(axis=0)
    risk, own = logit(rate) + x @ [0.5, 0.25, 0], rng.normal(0, sd, 300)
    y = 1.0 * (rng.random(len(group)) < expit(risk + own[group]))
    return (y, x, group), INTERCEPTS, expit(risk[::20] + own[:, None]).mean(axis=1)


def purchases(rng):
    group, _ = _groups(rng, 300, 23, 93)
    x, theta = rng.uniform(-1, 1, len(group)), 0.05 * rng.lognormal(0, 0.4, 300)
    y = (rng.random(len(group)) < theta[group] * (1 + 0.4 * x)) * rng.gamma(3, 1 / 3, len(group))
    return (y, x, group), INTERCEPTS, theta


def arms(rng, ratio=2.0):
    """A fifth of each site is treated, and has `ratio` times the others' sd."""
    group, place = _groups(rng, 200, 20, 100)
    x, theta = np.c_[place < 0.2, rng.normal(size=len(group))], rng.normal(0.3, 0.3, 200)
    mean = rng.normal(size=200)[group] + theta[group] * x[:, 0] + 0.5 * x[:, 1]
    return (rng.normal(mean, np.where(x[:, 0], ratio, 1)), x, group), {}, theta


def events_in_arms(rng, rate=0.05):
    group, place = _groups(rng, 200, 40, 200)
    x = np.c_[place < 0.5, rng.uniform(-1, 1, len(group))]
    base = rate * rng.lognormal(0, 0.3, 200)
    theta = base * (rng.lognormal(0.3, 0.3, 200) - 1)
    chance = base[group] * (1 + 0.4 * x[:, 1]) + theta[group] * x[:, 0]
    return (1.0 * (rng.random(len(group)) < chance), x, group), {"slopes": "common"}, theta


def fanning(rng):
    group, _ = _groups(rng, 200, 8, 50)
    x, theta = rng.normal(size=len(group)), rng.normal(0.5, 0.2, 200)
    return (rng.normal(theta[group] * x, np.sqrt(0.3 + 0.7 * x**2)), x, group), {}, theta


DESIGNS = {
    "deaths, 5%": deaths,
    "deaths, 2%": partial(deaths, rate=0.02),
    "deaths, 5%, hospitals far apart": partial(deaths, sd=0.8),
    "purchases": purchases,
    "small arm noisier": arms,
    "small arm quieter": partial(arms, ratio=0.5),
    "arms alike": partial(arms, ratio=1.0),
    "events in arms": events_in_arms,
    "noise grows with x": fanning,
}


def default(columns, options):
    return eb.shrink(eb.ols_by_group(*columns, **options))


def classical(columns, options):
    found = eb.ols_by_group(*columns, **options, robust=False)
    return eb.shrink(found.estimate, found.se, df=found.df)


def score(design, tables, method=default):
    """The coverage of 95% intervals, and the squared error over the variance of the truth."""
    found = []
    for seed in range(tables):
        columns, options, theta = design(np.random.default_rng([7, seed]))
        post = method(columns, options)
        lower, upper = post.interval(0.95)
        covered = np.mean((lower <= theta) & (theta <= upper))
        found.append([covered, np.mean((post.mean - theta) ** 2) / theta.var()])
    return np.mean(found, axis=0)


def main():
    warnings.simplefilter("ignore", eb.EmpbayesWarning)
    rows = {
        name: [*score(design, TABLES), *score(design, TABLES, classical)]
        for name, design in DESIGNS.items()
    }
    columns = ["coverage", "error", "classical coverage", "classical error"]
    print(pd.DataFrame(rows, columns).T.round(3).to_string())


if __name__ == "__main__":
    main()
