"""The default on proportions and rates, beside the true prior and the one conjugate prior.

    python -m bench.studies.counts [seed] [rows ...]

Errors and coverage are averages over the true prior's posterior, for up to 300 rows of a table.
"""

import sys
from itertools import product

import numpy as np
import pandas as pd

import empbayes as eb
from bench.studies.count_designs import FAMILIES, PRIORS, RATES, Design, conjugate_means

TABLES = {30: 10, 300: 3, 3000: 3, 20_000: 1}  # of each design
JUDGED = 300


def losses(design, rows, rng):
    k, n = design.draw(rows, rng)
    model, simple = eb.fit(design.counts(k, n), threads=1), conjugate_means(design.family, k, n)
    # Unusual rows hold much of the error, so they are sampled more often and weighted less.
    unusual = np.abs(k / n - np.median(k / n)) * np.sqrt(n / (1 + n * np.mean(k / n)))
    chance = np.minimum(JUDGED / 2 * (1 / rows + unusual**2 / (np.sum(unusual**2) or 1)), 1)
    judged = np.flatnonzero(rng.random(rows) < chance) if rows > JUDGED else np.arange(rows)
    weights = 1 / chance[judged] if rows > JUDGED else None
    post = model.posterior(design.counts(k[judged], n[judged]), threads=1)
    rate, mass = design.oracle(k[judged], n[judged])
    lower, upper = (end[:, None] for end in post.interval(0.95))
    means = (mass * rate).sum(axis=1), post.mean, simple[judged]
    columns = [*((rate - mean[:, None]) ** 2 for mean in means), (lower <= rate) & (rate <= upper)]
    return [np.average((mass * each).sum(axis=1), weights=weights) for each in columns]


def study(rows, seed):
    found = {}
    for number, key in enumerate(product(FAMILIES, PRIORS, RATES)):
        rng = np.random.default_rng([seed, rows, number])
        tables = [losses(Design(*key), rows, rng) for _ in range(TABLES[rows])]
        oracle, own, simple, coverage = np.mean(tables, axis=0)
        found[key] = own / oracle, own / simple, coverage
    return pd.DataFrame(found, ["over oracle", "over conjugate", "coverage"]).T


def main(seed=1, *sizes):
    for rows in sizes or TABLES:
        found = study(rows, seed)
        ratio, coverage = found["over oracle"], found.coverage
        print(
            f"{rows:>6} rows: error over the oracle's {np.exp(np.log(ratio).mean()):.3f} "
            f"(geometric; arithmetic {ratio.mean():.3f}), coverage {coverage.mean():.3f}, least "
            f"{coverage.min():.3f}; most over conjugate {found['over conjugate'].max():.3f}"
        )
        print(
            pd.concat([found.nlargest(4, "over oracle"), found.nsmallest(3, "coverage")]).round(3)
        )
        others = found.drop("near-equal", level=1)["over oracle"]
        conjugate = ratio / found["over conjugate"]
        print(f"without near-equal rates {np.exp(np.log(others).mean()):.3f}")
        print(f"the conjugate prior's {np.exp(np.log(conjugate).mean()):.3f}")
        print(f"designs over 1.1 times its error: {np.sum(found['over conjugate'] > 1.1)}")
        print(np.exp(np.log(found).groupby(level=2).mean()).round(3).T)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
