"""Decisions

The bootstrap draw fits each of Chen's six methods within the 20 zones of the Atlas mean-rank file,
with its covariate, and selects the top third of each zone, on one thread. The other rows use the
default method on a million simulated rows; the posterior means are already computed.
"""

import numpy as np

import empbayes as eb
from bench import data, peers
from bench.studies.atlas import METHODS
from bench.timing import Figure, best_time

ROWS = 1_000_000


def figures():
    if data.data_path(data.ATLAS).exists():
        yield bootstrap_draw()
    estimate, se, _ = data.simulate(ROWS)
    post = eb.shrink(estimate, se)
    calls = {
        "`select(top=1/3)`": lambda: post.select(top=1 / 3),
        "`select(above=0, fdr=0.1)`": lambda: post.select(above=0, fdr=0.1),
        "`select(top=0.1, fdr=0.1)`": lambda: post.select(top=0.1, fdr=0.1),
        "`ranks()`": post.ranks,
        "`robust_intervals`": lambda: eb.robust_intervals(estimate, se),
        "`diagnose`": lambda: eb.diagnose(estimate, se),
    }
    sort = best_time(lambda: np.argsort(post.mean, kind="stable"))
    for name, call in calls.items():
        yield Figure(f"{name}, 1e6 rows", best_time(call), "one stable sort", sort)


def bootstrap_draw():
    options = {
        "data": data.read("oa_tract_kfr_black.csv"),
        "covariates": ["covariate_fit"],
        "by": "czname",
        "within": "czname",
        "methods": [name for name in METHODS if name != "close"],
    }
    seconds = best_time(
        lambda: eb.validate("estimate", "se", loss="top", draws=1, threads=1, **options), 2
    )
    name = "One bootstrap draw: six methods in 20 zones"
    return Figure(name, seconds, "one mixsqp solve", peers.mixsqp_atlas_time(), at_most=1 / 4)
