"""The default on rare counts with covariates, beside the oracle that knows each beta prior."""

import numpy as np
import pandas as pd
from scipy.special import expit

import empbayes as eb

ROWS_IN_ALL = 60_000


def numbers(count, sd=1.0):
    def draw(rng, n):
        x = rng.normal(size=(n, count))
        return x, -6 + sd * x.sum(axis=1) / np.sqrt(count)

    return draw


def categories(rng, n):
    level = rng.integers(0, 50, n)
    return pd.Categorical(level), -6 + rng.normal(size=50)[level]


def rare_flag(rng, n):
    flag = np.arange(n) < n // 100
    return flag, -7 + 4.0 * flag


# (rows, covariates and logits, 1 / the spread)
DESIGNS = {
    "3 numbers": (3000, numbers(3), 5),
    "3 numbers of no use": (3000, numbers(3, 0.0), 5),
    "3 numbers, very unequal rates": (3000, numbers(3), 0.5),
    "3 numbers, 100 rows": (100, numbers(3), 5),
    "20 numbers, 300 rows": (300, numbers(20), 5),
    "50 categories": (3000, categories, 5),
    "A flag on 1% of rows": (3000, rare_flag, 5),
}


def replicate(rng, n, draw, shape):
    covariates, logit = draw(rng, n)
    a, b = shape / expit(-logit), shape / expit(logit)
    truth, trials = rng.beta(a, b), rng.integers(50, 500, n)
    hits = rng.binomial(trials, truth)
    post = eb.shrink(eb.proportions(hits, trials), covariates=covariates)
    lower, upper = post.interval()
    errors = np.square([post.mean - truth, (a + hits) / (a + b + trials) - truth])
    return np.mean([hits == 0, *errors, (lower <= truth) & (truth <= upper)], axis=1)


def main():
    print("| Covariates | Rows with no success | Squared error, over the oracle's | Coverage |")
    print("| --- " * 4 + "|")
    for name, (n, *design) in DESIGNS.items():
        rng = np.random.default_rng(11)
        runs = [replicate(rng, n, *design) for _ in range(ROWS_IN_ALL // n)]
        blank, ours, best, coverage = np.mean(runs, axis=0)
        print(f"| {name} | {blank:.0%} | {ours / best:.2f} | {coverage:.3f} |")


if __name__ == "__main__":
    main()
