"""Public tables of counts, thinned into halves: the default beside the one conjugate prior.

One half is fitted. The error is that of predicting the other half's rates.
"""

import numpy as np

import empbayes as eb
from bench.data import read
from bench.studies.count_designs import conjugate_means

SPLITS = 40


def tables():
    batting = read("counts_batting.csv").query("AB >= 2")
    yield "Hits", "binomial", batting.H, batting.AB
    yield "Home runs", "binomial", batting.HR, batting.AB
    lips = read("counts_lip_cancer.csv")
    yield "Lip cancer", "poisson", lips.k, lips.n
    sids = read("counts_sids.csv")
    yield "Infant deaths", "binomial", sids.k, sids.n
    claims = read("counts_car_claims.csv")
    yield "Car claims", "poisson", claims.k.repeat(claims.rows), claims.days.repeat(claims.rows)


def losses(family, k, n, rng):
    """Of each method: the held-out half's squared error, plain and weighted by size."""
    held = n // 2 if family == "binomial" else n / 2
    test = rng.hypergeometric(k, n - k, held) if family == "binomial" else rng.binomial(k, 0.5)
    make = eb.proportions if family == "binomial" else eb.rates
    means = eb.shrink(make(k - test, n - held)).mean, conjugate_means(family, k - test, n - held)
    errors = [(mean - test / held) ** 2 for mean in means]
    return [[error.mean(), np.average(error, weights=held)] for error in errors]


def main():
    print(
        "| Table | Rows | Error over the conjugate prior's | Weighted by size |\n"
        + "| --- " * 4
        + "|"
    )
    for name, family, k, n in tables():
        rng, splits = np.random.default_rng(0), max(4, SPLITS * 1000 // max(len(k), 1000))
        found = [losses(family, k.to_numpy(), n.to_numpy(), rng) for _ in range(splits)]
        ratio = np.divide(*np.mean(found, axis=0))
        print(f"| {name} | {len(k):,} | {ratio[0]:.3f} | {ratio[1]:.3f} |")


if __name__ == "__main__":
    main()
