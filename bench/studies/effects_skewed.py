"""Coverage of the intervals of `post.effects()` for skewed values, and effects that scale with se.

python -m bench.studies.effects_skewed [RUNS]

Each design gives the effects of some units, and a function that draws their rows.
"""

import sys
import warnings
from functools import cache

import numpy as np

import empbayes as eb
from bench.studies.default import print_table
from bench.studies.effects import QUANTILES, holds


def sampled(rng, effects, typical_size, values_of):
    """`values_of(unit)` draws one raw value for each of these units."""

    def rows():
        sizes = np.ceil(1 + rng.lognormal(np.log(typical_size), 0.9, len(effects))).astype(int)
        unit = np.repeat(np.arange(len(effects)), sizes)
        return eb.means_by_group(values_of(unit), unit)

    return effects, rows


def purchases(rng, units, chance, log_sd, typical_size, cost=0.0):
    """A visit buys with about this chance, for a lognormal amount, and has an exponential cost."""
    buys, basket = rng.beta(5, 5 / chance - 5, units), rng.lognormal(3.5, 0.25, units)

    def values_of(unit):
        amount = basket[unit] * rng.lognormal(-(log_sd**2) / 2, log_sd, len(unit))
        return amount * (rng.random(len(unit)) < buys[unit]) - rng.exponential(cost, len(unit))

    return sampled(rng, buys * basket - cost, typical_size, values_of)


def revenue(rng, units):
    return purchases(rng, units, 0.12, 1.1, 40)


def profit(rng, units):
    return purchases(rng, units, 0.2, 1.0, 40, cost=6.0)


def sparse_spend(rng, units):
    return purchases(rng, units, 0.025, 1.0, 60)


def claims(rng, units):
    """A policy has a Poisson number of claims, each of gamma size."""
    rate = rng.gamma(4, 0.02, units)
    return sampled(
        rng, 1400 * rate, 70, lambda unit: rng.gamma(0.7 * rng.poisson(rate[unit]), 2000)
    )


def prices(rng, units):
    level = rng.lognormal(4, 1.4, units)
    return sampled(rng, level, 8, lambda unit: level[unit] * rng.lognormal(-0.245, 0.7, len(unit)))


def measured(rng, effects, se):
    return effects, lambda: eb.estimates(rng.normal(effects, se), se)


def se_a_share_of_the_level(rng, units):
    level = rng.lognormal(5, 1.3, units)
    return measured(rng, level, level * rng.uniform(0.1, 0.3, units))


def effects_near_their_se(rng, units):
    se = rng.lognormal(0, 1.2, units)
    return measured(rng, se * rng.normal(1.5, 0.5, units), se)


def either_sign_and_as_large_as_se(rng, units):
    se = rng.lognormal(0, 1.1, units)
    return measured(rng, se * rng.normal(0, 1.3, units), se)


RAW = [revenue, profit, sparse_spend, claims, prices]
SCALING = [se_a_share_of_the_level, effects_near_their_se, either_sign_and_as_large_as_se]


@cache
def population(design):
    effects = design(np.random.default_rng(0), 2_000_000)[0]
    return effects.mean(), effects.std(), np.quantile(effects, QUANTILES)


def effects_of(design, units, seed):
    rows = design(np.random.default_rng([seed, units]), units)[1]()
    return eb.shrink(rows, threads=1).effects()


def measure(design, units, seed):
    found, (mean, sd, quantiles) = effects_of(design, units, seed), population(design)
    return [
        holds(found.mean, mean),
        holds(found.sd, sd),
        holds(found.quantile(QUANTILES), quantiles),
        holds(found.share_above(quantiles), 1 - QUANTILES),
    ]


def main(runs=100):
    warnings.simplefilter("ignore", eb.EmpbayesWarning)
    for designs, sizes in (RAW, (50, 500)), (SCALING, (30, 100, 300)):
        lines = []
        for design in designs:
            found = [np.mean([measure(design, n, s) for s in range(runs)], axis=0) for n in sizes]
            cells = [" / ".join(map("{:.2f}".format, each)) for each in np.transpose(found)]
            lines.append([design.__name__.replace("_", " ").capitalize(), *cells])
        print_table(["Rows", "Mean", "sd", "Quantiles", "Shares"], lines)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
