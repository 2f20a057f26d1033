"""Errors that are not plainly normal"""

import numpy as np

import empbayes as eb
from bench.data import SHAPES
from bench.timing import Figure, best_time

ROWS = 1_000_000


def figures():
    rng = np.random.default_rng(0)
    sigma = np.exp(rng.normal(0, 0.5, ROWS))
    for shape in ("normal", "sparse"):
        estimate = rng.normal(SHAPES[shape](rng, ROWS), sigma)
        se = sigma * np.sqrt(rng.chisquare(8, ROWS) / 8)

        def to_means(se, estimate=estimate, **options):
            return best_time(lambda: eb.shrink(estimate, se, threads=1, **options).mean, 1.0)

        plain, name = to_means(sigma), f"1,000,000 rows to means, {shape}"
        yield Figure(f"{name}: `df=8`", to_means(se, df=8), "known se", plain, 4)
        null = to_means(sigma, empirical_null=True)
        yield Figure(f"{name}: `empirical_null=True`", null, "without", plain)
