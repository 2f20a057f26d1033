"""Coverage of the intervals of `post.effects()` under other likelihoods, and with covariates.

python -m bench.studies.effects_likelihoods [RUNS]
"""

import sys
import warnings

import numpy as np
from scipy import stats

import empbayes as eb
from bench.studies.default import print_table
from bench.studies.effects import QUANTILES, holds

ROWS = (30, 500)


def proportions(rng, rows):
    law, trials = stats.beta(2, 18), rng.integers(10, 200, rows)
    hits = rng.binomial(trials, law.rvs(rows, random_state=rng))
    return eb.shrink(eb.proportions(hits, trials)), law


def rare_proportions(rng, rows):
    law, trials = stats.beta(2, 198), rng.integers(10, 200, rows)
    hits = rng.binomial(trials, law.rvs(rows, random_state=rng))
    return eb.shrink(eb.proportions(hits, trials)), law


def rates(rng, rows):
    law, exposure = stats.lognorm(0.5), rng.lognormal(1.5, 1, rows)
    events = rng.poisson(exposure * law.rvs(rows, random_state=rng))
    return eb.shrink(eb.rates(events, exposure)), law


def lifts(rng, rows):
    law, trials = stats.norm(0.03, 0.1), rng.integers(2_000, 20_000, rows)
    treated = rng.binomial(trials, 0.05 * (1 + law.rvs(rows, random_state=rng)))
    return eb.shrink(eb.lifts(treated, trials, rng.binomial(trials, 0.05), trials)), law


def differences(rng, rows):
    law, trials = stats.norm(0.001, 0.005), rng.integers(2_000, 20_000, rows)
    treated = rng.binomial(trials, 0.05 + law.rvs(rows, random_state=rng))
    return eb.shrink(eb.differences(treated, trials, rng.binomial(trials, 0.05), trials)), law


def estimated_errors(rng, rows):
    law, sd = stats.gamma(2), rng.uniform(0.5, 2, rows)
    se = sd * np.sqrt(rng.chisquare(6, rows) / 6)
    return eb.shrink(rng.normal(law.rvs(rows, random_state=rng), sd), se, df=6), law


def se_from_the_estimate(rng, rows):
    law, events = stats.gamma(25, scale=0.04), rng.uniform(15, 80, rows)
    ratio = rng.poisson(events * law.rvs(rows, random_state=rng)) / events
    return eb.shrink(ratio, np.sqrt(ratio / events), se_from_estimate=True), law


def three_covariates(rng, rows):
    """They explain half of the variance."""
    x, se = rng.normal(size=(rows, 3)), rng.uniform(0.5, 1.5, rows)
    y = rng.normal(rng.normal(x @ [0.8, 0.6, 0], 1), se)
    return eb.shrink(y, se, covariates=x), stats.norm(0, 2**0.5)


DESIGNS = [proportions, rare_proportions, rates, lifts, differences]
DESIGNS += [estimated_errors, se_from_the_estimate, three_covariates]


def measure(design, rows, seed):
    post, law = design(np.random.default_rng(seed), rows)
    found, cut = post.effects(), law.ppf(0.8)
    return [
        holds(found.mean, law.mean()),
        holds(found.sd, law.std()),
        holds(found.quantile(QUANTILES), law.ppf(QUANTILES)),
        holds(found.share_above(cut), 0.2),
        holds(found.explained, 0.5) if post.table.schema.predictors else np.nan,
    ]


def main(runs=200):
    warnings.simplefilter("ignore", eb.EmpbayesWarning)
    lines = []
    for design in DESIGNS:
        found = [np.mean([measure(design, n, seed) for seed in range(runs)], axis=0) for n in ROWS]
        cells = [" / ".join(map("{:.2f}".format, each)) for each in np.transpose(found)]
        name = design.__name__.replace("_", " ").capitalize()
        lines.append([name, *(cell * ("nan" not in cell) for cell in cells)])
    print_table(["Rows", "Mean", "sd", "Quantiles", "Share", "Explained"], lines)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
