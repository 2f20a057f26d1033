"""Coverage and length of the intervals of `post.effects()`, for the population's own figures.

python -m bench.studies.effects [--tuning] [--effort 1] [--sizes 20 200] [--moments-only]
"""

import argparse
from functools import cache

import numpy as np
import pandas as pd
from scipy import optimize, special

import empbayes as eb
from bench.studies.default import print_table
from bench.studies.designs import REPORT, TUNING, log_se_pool, true_prior

REPLICATES = {20: 40, 200: 30, 2_000: 10, 10_000: 5}
QUANTILES = np.array([0.1, 0.5, 0.9])


@cache
def population(design):
    """The mean, sd and quantiles over the pool of se, and the shares and density at ±1 sd."""
    pool = log_se_pool(design.se_source, design.report)
    m, s = design.moments(
        (np.quantile(pool, (np.arange(1000) + 0.5) / 1000) - pool.mean()) / pool.std()
    )
    prior = true_prior(design.shape, design.report, one_sided=design.dependence == "mean")
    centres, scales = m[:, None] + s[:, None] * prior.locations, s[:, None] * prior.scales
    mean = np.mean(centres @ prior.weights)
    sd = np.sqrt(np.mean(((centres - mean) ** 2 + scales**2) @ prior.weights))

    def cdf(t):
        return np.mean(special.ndtr((t - centres) / np.maximum(scales, 1e-12)) @ prior.weights)

    ends = mean - 9 * sd, mean + 9 * sd
    quantiles = [optimize.brentq(lambda t, q=q: cdf(t) - q, *ends, xtol=1e-10) for q in QUANTILES]
    cuts = mean + sd * np.array([-1, 1])
    shares = np.array([1 - cdf(cut) for cut in cuts])
    density = np.array([cdf(cut + 1e-4 * sd) - cdf(cut - 1e-4 * sd) for cut in cuts]) / (2e-4 * sd)
    return mean, sd, np.round(quantiles, 8), cuts, shares, density


def holds(figure, truth):
    return np.mean((figure.lower - 1e-9 <= truth) & (truth <= figure.upper + 1e-9))


def measure(design, seed, moments_only):
    draw = design.draw(seed)
    mean, sd, quantiles, cuts, shares, density = population(design)
    # With plain errors the mean and sd do not depend on the method, and "naive" costs nothing.
    method = "naive" if moments_only else "close"
    found = eb.shrink(draw.estimate, draw.se, method=method, threads=1).effects()
    record = {"mean": holds(found.mean, mean), "sd": holds(found.sd, sd)}
    if design.shape == "normal" and design.dependence == "none":
        reml = eb.shrink(draw.estimate, draw.se, method="random-effects").effects()
        for name in ("mean", "sd"):
            record[f"{name} length"] = np.diff(getattr(found, name)[1:])[0]
            record[f"{name} REML"] = np.diff(getattr(reml, name)[1:])[0]
    if design.n >= 200 and not moments_only:
        record["quantiles"] = holds(found.quantile(QUANTILES), quantiles)
        record["shares"] = holds(found.share_above(cuts), shares)
        record["density"] = holds(found.pdf(cuts), density)
    names = ("n", "shape", "dependence", "se_source", "signal")
    return {name: getattr(design, name) for name in names} | record


def report(records):
    figures = [name for name in ("mean", "sd", "quantiles", "shares", "density") if name in records]
    for factor in ("shape", "dependence"):
        table = records.pivot_table(figures, factor, "n")[figures]
        header = [factor, *(f"{name}, {n:,}" for name, n in table.columns)]
        print_table(header, [[name, *map("{:.2f}".format, row)] for name, row in table.iterrows()])
    print(records.groupby("n")[figures].mean().round(3), "\n")
    lengths = records.dropna(subset="sd REML").groupby(["n", "se_source", "signal"])
    print_table(
        ["Rows", "se", "Signal", "Mean's length over REML's", "sd's"],
        [
            [
                *key,
                *(
                    f"{part[f'{x} length'].sum() / part[f'{x} REML'].sum():.2f}"
                    for x in ("mean", "sd")
                ),
            ]
            for key, part in lengths
        ],
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tuning", action="store_true", help="the designs that set the constants")
    parser.add_argument("--effort", type=float, default=1.0, help="multiplies the replicates")
    parser.add_argument("--sizes", nargs="+", type=int, default=list(REPLICATES))
    parser.add_argument("--moments-only", action="store_true", help="the mean and sd alone")
    options = parser.parse_args()
    records = [
        measure(design, seed, options.moments_only)
        for design in (TUNING if options.tuning else REPORT)
        if design.n in options.sizes and design.shape != "t3"
        for seed in range(max(1, round(options.effort * REPLICATES[design.n])))
    ]
    report(pd.DataFrame(records))


if __name__ == "__main__":
    main()
