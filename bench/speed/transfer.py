"""Transfer regions and least squares by group

A `transfer` call fits 1,000 populations and gives one target's region, with the default options.
`ols_by_group` has five columns and an intercept, and its rows are shuffled; the loop over
statsmodels is given each group's rows ready made.
"""

from functools import partial

import numpy as np
import statsmodels.api as sm

import empbayes as eb
from bench import data, peers
from bench.timing import Figure, best_time

SHAPES = (
    "gaussian",
    "kde",
    "deconvolution",
    "npmle",
    "smooth-npmle",
    "scale-mixture",
    "log-spline",
)
GROUPS = 1000


def figures():
    estimate, se, _ = data.simulate(GROUPS)
    dense = peers.dense_time(estimate, se)
    for shape in SHAPES:
        ours = best_time(partial(_region, estimate, se, shape))
        yield Figure(f"`transfer`, {shape}", ours, "dense baseline", dense, 1 / 3)
    for rows in (30, 100):
        yield _least_squares(rows)


def _region(estimate, se, shape):
    return eb.transfer(estimate, se, target=(0.5, 1.0), shape=shape).pieces


def _least_squares(rows):
    rng = np.random.default_rng(0)
    group = rng.permutation(np.repeat(np.arange(GROUPS), rows))
    x = rng.normal(size=(len(group), 5))
    y = x.sum(axis=1) + rng.normal(size=len(group))
    members = np.argsort(group).reshape(GROUPS, rows)
    blocks = [(y[each], sm.add_constant(x[each])) for each in members]

    def loop():
        fits = (sm.OLS(*block).fit() for block in blocks)
        return np.array([(fit.params[1], fit.bse[1]) for fit in fits])

    ours = eb.ols_by_group(y, x, group)
    difference = np.abs(np.column_stack([ours.estimate, ours.se]) / loop() - 1).max()
    return Figure(
        f"`ols_by_group`, 1,000 groups of {rows}",
        best_time(lambda: eb.ols_by_group(y, x, group)),
        "statsmodels",
        best_time(loop),
        1 / 20,
        f"relative difference {difference:.0e}",
    )
