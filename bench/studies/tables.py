"""Kinds of table that the model does not assume, from the raw data up where they have any.

python -m bench.studies.tables [WORD]

Each has the range in which a measure must lie, on average over its runs. None was tuned on.
"""

import sys
from typing import NamedTuple

import numpy as np

import empbayes as eb

KINDS = {}


class Table(NamedTuple):
    estimate: np.ndarray
    se: np.ndarray
    theta: np.ndarray
    judged: object = slice(None)
    options: object = None


def kind(runs, **ranges):
    def register(make):
        KINDS[make.__name__] = make, runs, ranges
        return make

    return register


def observed(rng, theta, se=None, **rest):
    se = rng.uniform(0.4, 1.8, len(theta)) if se is None else se
    return Table(theta + se * rng.normal(size=len(theta)), se, theta, **rest)


def measure(name, post, table):
    theta, mean = table.theta[table.judged], post.mean[table.judged]
    if name == "coverage":
        lower, upper = post.interval(0.95)
        return np.mean((lower[table.judged] <= theta) & (theta <= upper[table.judged]))
    if name == "error":  # over that of the estimates
        return np.sum((mean - theta) ** 2) / np.sum((table.estimate[table.judged] - theta) ** 2)
    if name == "slope":  # of the truth on the means
        return np.polyfit(mean, theta, 1)[0]
    found = post.svalue[table.judged] < 0.1
    if name == "discoveries":
        return found.sum()
    return np.sum(found & (mean * theta <= 0)) / max(found.sum(), 1)


def run(name):
    """Each measure's average, with its range."""
    make, runs, ranges = KINDS[name]
    tables = [make(np.random.default_rng([7, seed])) for seed in range(runs)]
    posts = [eb.shrink(t.estimate, t.se, **(t.options or {})) for t in tables]
    pairs = list(zip(posts, tables, strict=True))
    return {m: (np.mean([measure(m, *pair) for pair in pairs]), ranges[m]) for m in ranges}


# se is computed from the estimate.


@kind(4, discoveries=(0, 3))
def revenue_lifts_of_aa_tests(rng):
    orders = 400 * rng.lognormal(0, 0.25, 1200)
    a, b = rng.gamma(orders, 1 / orders, (2, 1200))
    return Table(100 * (a / b - 1), 100 * a / b * np.sqrt(2 / orders), np.zeros(1200))


@kind(4, coverage=(0.9, 1), error=(0, 0.75))
def risk_ratios(rng):
    expected, theta = 60 * rng.lognormal(0, 0.5, 800), rng.lognormal(0.1, 0.2, 800)
    a, b = np.maximum(rng.poisson([expected * theta, expected]), 1)
    return Table(a / b, a / b * np.sqrt(1 / a + 1 / b), theta)


@kind(4, coverage=(0.92, 1), error=(0, 0.75))
def pass_rates_near_one(rng):
    pupils, theta = rng.integers(60, 160, 1500), rng.beta(70, 10, 1500)
    share = np.minimum(rng.binomial(pupils, theta), pupils - 1) / pupils
    return Table(share, np.sqrt(share * (1 - share) / pupils), theta)


@kind(6, coverage=(0.92, 1), error=(0, 0.75))
def crimes_per_thousand(rng):
    people, theta = rng.lognormal(1.2, 0.6, 400), rng.gamma(12, 0.5, 400)
    crimes = np.maximum(rng.poisson(people * theta), 1)
    return Table(crimes / people, np.sqrt(crimes) / people, theta)


@kind(4, coverage=(0.9, 1), error=(0, 0.75))
def correlations(rng):
    pairs, centre = rng.integers(35, 45, 1000), rng.normal(0.45, 0.17, 1000)
    r = np.tanh(rng.normal(centre, (pairs - 3) ** -0.5))
    return Table(r, (1 - r**2) / np.sqrt(pairs - 1), np.tanh(centre))


@kind(4, coverage=(0.9, 1), error=(0, 0.75))
def sample_variances(rng):
    df, theta = rng.integers(25, 60, 1000), rng.lognormal(2, 0.25, 1000)
    variance = theta * rng.chisquare(df) / df
    return Table(variance, variance * np.sqrt(2 / df), theta)


@kind(4, coverage=(0.9, 1), error=(0, 0.8))
def standardised_mean_differences(rng):
    size, theta = rng.integers(18, 24, 600), rng.normal(0.9, 0.3, 600)
    d = rng.normal(theta, np.sqrt(2 / size)) / np.sqrt(rng.chisquare(2 * size - 2) / (2 * size - 2))
    return Table(d, np.sqrt(2 / size + d**2 / (4 * size)), theta)


# Estimates carry a slight bias.


@kind(3, discoveries=(0, 3))
def odds_ratios_of_unequal_arms(rng):
    exposed = rng.uniform(0.1, 0.6, 8000)
    a, c = rng.binomial(600, exposed), rng.binomial(9000, exposed)
    cells = np.array([a, 600 - a, c, 9000 - c])
    return Table(np.array([1, -1, -1, 1]) @ np.log(cells), np.sqrt(np.sum(1 / cells, 0)), 0 * a)


@kind(3, discoveries=(0, 3))
def log_ratios_of_unequal_depths(rng):
    depth = 15 + rng.lognormal(3.5, 1.2, 6000)
    a, b = np.maximum(rng.poisson([depth, 5 * depth]), 1)
    return Table(np.log(5 * a / b), np.sqrt(1 / a + 1 / b), 0 * depth)


@kind(4, wrong=(0, 0.15))
def null_scores_shifted_down(rng):
    table = observed(rng, (rng.random(8000) < 0.04) * rng.normal(0, 5, 8000))
    return table._replace(estimate=table.estimate - 0.15 * table.se)


# Large effects stand beside small ones.


@kind(40, coverage=(0.9, 1))
def three_giants_among_two_hundred(rng):
    return observed(rng, np.r_[-900, 2500, 400, rng.normal(0, 0.7, 200)], judged=slice(3, None))


@kind(8, coverage=(0.92, 1), error=(0, 1))
def pareto_effects(rng):
    return observed(rng, rng.pareto(0.8, 400))


@kind(6, coverage=(0.92, 1))
def a_twentieth_far_wider(rng):
    return observed(rng, rng.normal(0, np.where(rng.random(1500) < 0.05, 100, 0.7)))


@kind(10, coverage=(0.9, 1))
def a_few_rows_in_the_wrong_unit(rng):
    table = observed(rng, rng.normal(12, 1, 120), judged=slice(3, None))
    table.estimate[:3] *= 1000
    return table


@kind(80, coverage=(0.88, 1))
def a_lone_noisy_collapse(rng):
    se = np.r_[8, rng.uniform(0.3, 0.8, 40)]
    return observed(rng, np.r_[-90, rng.normal(2, 1, 40)], se, judged=slice(1))


@kind(20, coverage=(0.92, 1))
def the_ten_largest_of_cauchy_effects(rng):
    table = observed(rng, 0.4 * rng.standard_cauchy(1000))
    return table._replace(judged=np.argsort(table.estimate)[-10:])


# Some rows say almost nothing.


@kind(40, error=(0, 0.002), coverage=(0.9, 1))
def tiny_studies_in_a_meta_analysis(rng):
    se = np.r_[rng.uniform(15, 60, 4), rng.uniform(0.1, 0.4, 40)]
    return observed(rng, rng.normal(0.5, 0.4, 44), se, judged=slice(4))


@kind(6, coverage=(0.93, 0.975))
def placeholders_with_a_vast_se(rng):
    table = observed(rng, rng.normal(3, 1.5, 900), judged=slice(300))
    table.estimate[:300], table.se[:300] = 0, 9999
    return table


# Zeros are not spread evenly.


@kind(10, wrong=(0, 0.125))
def a_score_predicts_the_zeros(rng):
    score = rng.normal(size=1500)
    real = rng.random(1500) < 1 / (1 + np.exp(-3 * score))
    return observed(rng, real * rng.normal(3.5, 1, 1500), options={"covariates": score})


@kind(10, wrong=(0, 0.125))
def precise_rows_are_the_real_ones(rng):
    se = rng.uniform(0.4, 1.8, 1500)
    return observed(rng, (rng.random(1500) < 1.1 - 0.6 * se) * rng.normal(-4, 1, 1500), se)


@kind(6, discoveries=(0, 8))
def sixty_groups_of_noise(rng):
    return observed(rng, np.zeros(1500), options={"by": np.arange(1500) // 25})


# The data contradict the model.


@kind(8, coverage=(0.9, 1))
def sd_passed_as_se(rng):
    table = observed(rng, rng.normal(50, 2, 400))
    return table._replace(se=4 * table.se)


@kind(8, coverage=(0.88, 1))
def estimates_capped_at_a_hundred(rng):
    table = observed(rng, 100 - rng.exponential(1.5, 700))
    return table._replace(estimate=np.minimum(table.estimate, 100))


@kind(8, coverage=(0.85, 1))
def estimates_in_halves(rng):  # the classical interval covers 0.88
    table = observed(rng, rng.normal(3, 1, 800), rng.uniform(0.15, 0.3, 800))
    return table._replace(estimate=np.round(2 * table.estimate) / 2)


# Means are used as forecasts.


@kind(60, slope=(0.9, 1.1), coverage=(0.93, 0.975))
def two_hundred_schools(rng):
    return observed(rng, rng.normal(250, 1, 200))


@kind(30, slope=(0.9, 1.1), coverage=(0.93, 0.975))
def eight_hundred_noisy_funds(rng):
    return observed(rng, rng.gamma(6, 0.22, 800))


def main(word=""):
    print("| Table | Measure | Average | Must be |\n| --- | --- | --- | --- |")
    for name in (name for name in KINDS if word in name):
        for what, (value, (least, most)) in run(name).items():
            verdict = "" if least <= value <= most else ": missed"
            print(f"| {name} | {what} | {value:.3f} | {least} to {most}{verdict} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
