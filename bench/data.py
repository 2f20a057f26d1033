"""Where the public data sets are, and the simulated designs that benchmarks and tests share."""

import os
from pathlib import Path

import numpy as np

ATLAS = "oa_tract_kfr_top20_black.csv"


def data_path(name):
    default = Path(__file__).resolve().parents[2] / "shared" / "data"
    return Path(os.environ.get("EMPBAYES_DATA", default)) / name


def read(name):
    import pandas as pd

    return pd.read_csv(data_path(name))


# Draws of mean 0 and variance 1.
SHAPES = {
    "normal": lambda rng, n: rng.normal(size=n),
    "skewed": lambda rng, n: (rng.gamma(2.0, size=n) - 2) / np.sqrt(2),
    "t3": lambda rng, n: rng.standard_t(3, size=n) / np.sqrt(3),
    "bimodal": lambda rng, n: 0.9 * rng.choice([-1, 1], n) + np.sqrt(0.19) * rng.normal(size=n),
    "sparse": lambda rng, n: (rng.random(n) < 0.1) * rng.normal(size=n) * np.sqrt(10),
}


def simulate(n, shape="normal", median_se=1.0, seed=0):
    """(estimate, se, theta), with lognormal se that says nothing about theta."""
    rng = np.random.default_rng(seed)
    theta = SHAPES[shape](rng, n)
    se = median_se * np.exp(0.5 * rng.normal(size=n))
    return theta + se * rng.normal(size=n), se, theta


def _noisy(rng, theta, se, decimals=15):
    return rng.normal(theta, se).round(decimals), se


# Inputs far from those designs: (rng, n) gives (estimate, se).
HARD = {
    "se over six orders": lambda rng, n: _noisy(
        rng, rng.normal(size=n), 10 ** rng.uniform(-6, 0, n)
    ),
    "se far below the spread": lambda rng, n: _noisy(
        rng, rng.normal(size=n), rng.lognormal(np.log(0.005), 0.3, n)
    ),
    "Cauchy tails": lambda rng, n: _noisy(rng, rng.standard_cauchy(n), rng.lognormal(0, 0.5, n)),
    "rounded and tied": lambda rng, n: _noisy(
        rng, rng.normal(size=n), rng.integers(1, 11, n) / 10, decimals=1
    ),
}

# Each public file of estimates, with its columns.
PUBLIC = [
    *(
        (f"{name}.csv", "estimate", "se")
        for name in [
            "baseball_halfseasons",
            "eight_schools",
            "fay_herriot_milk",
            "krw_firms",
            "oa_tract_kfr_black",
            "oa_tract_kfr_top20_black",
            "prostate",
            "ref_chen_coupled_bootstrap",
            "ref_chen_sim_npmle",
            "upworthy_ab",
            "usaleep_tract_life_expectancy",
        ]
    ),
    ("chetty_hendren_cz.csv", "theta25", "se25"),
    ("oa_county.csv", "kfr_pooled_pooled_p25", "kfr_pooled_pooled_p25_se"),
]
