"""Does the fitted model reproduce the estimates, and do they vary as much as their errors say?"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from empbayes._core.distributions import chi_square_cdf, chi_square_tail
from empbayes._support.arrays import Floats, Ints
from empbayes.assess.dependence import UNTESTED, Test
from empbayes.assess.error_model import ErrorModel, cuts_of
from empbayes.assess.residuals import Residuals
from empbayes.data import Grouped, Table
from empbayes.data.reporting import Beyond
from empbayes.model.model import Model
from empbayes.model.posterior import Posterior
from empbayes.model.scores import Scores, subset

_CLASS_OF_RANK = np.repeat(np.arange(6), [1, 4, 5, 5, 4, 1])  # the outer classes are 5% tails
COPIES = len(_CLASS_OF_RANK) - 1
_ROWS_FOR_THIRDS = 300
ROWS_AT_ONCE = 20_000
_LOG_DISTANCES = np.arange(-7, 6, 0.4)  # in se
_RUN = 5
_MOST_BANDS, _RUNS_IN_A_BAND = 10, 20


def fit_test(
    post: Scores, residuals: Residuals, errors: ErrorModel, random: np.random.Generator
) -> tuple[Test, float]:
    """The test, and the share of estimates inside their 90% predictive range.

    If the model is right, an estimate's rank among 19 drawn from the model is uniform, at any se.
    """
    rows, se, df = residuals.rows, residuals.batch.se, residuals.batch.df
    observed = (post.estimate - errors.bias)[rows]
    rank = np.empty(len(rows), dtype=np.int64)
    for first in range(0, len(rows), ROWS_AT_ONCE):
        run = slice(first, first + ROWS_AT_ONCE)
        theta = subset(post, rows[run]).sample_prior(COPIES, rng=random)
        size = theta.shape
        error = random.normal(size=size) if df is None else random.standard_t(df[run, None], size)
        noise = se[run, None] * errors.factor(theta, rows[run]) * error
        rank[run] = np.sum(theta + noise < observed[run, None], axis=1)
    return uniformity_test(rank, se)


def fit_test_beyond(
    model: Model, table: Table, threshold: Beyond, random: np.random.Generator
) -> tuple[Test, float]:
    """The same, for the rank of |z| among draws from the model that pass the threshold too."""
    rows, edge = np.flatnonzero(table.usable), cuts_of(table, threshold) * table.se
    rows = random.permutation(rows[np.abs(table.estimate[rows]) >= edge[rows]])[:ROWS_AT_ONCE]
    table = table.take(rows)
    signs = (-1.0, 1.0) if threshold.sides == 2 else (np.sign(threshold.z),)

    def log_mass_past(start: Floats) -> Floats:
        """But for a factor. The trapezoid rule in the log of the distance past `start`."""
        logs = [
            Posterior(
                model, replace(table, estimate=sign * (start + np.exp(u) * table.se)), 1
            ).log_marginal
            + u
            for sign in signs
            for u in _LOG_DISTANCES
        ]
        return np.asarray(np.logaddexp.reduce(logs))

    further = log_mass_past(np.abs(table.estimate)) - log_mass_past(edge[rows])
    rank = random.binomial(COPIES, 1 - np.exp(np.minimum(further, 0)))
    return uniformity_test(rank, table.se)


def uniformity_test(rank: Ints, se: Floats) -> tuple[Test, float]:
    """Of ranks among `COPIES` copies, in each third of se; and the share within the middle 90%."""
    shares = np.bincount(_CLASS_OF_RANK) / len(_CLASS_OF_RANK)
    edges = np.quantile(se, [1 / 3, 2 / 3] if len(rank) >= _ROWS_FOR_THIRDS else [1])
    cell = np.searchsorted(edges, se) * len(shares) + _CLASS_OF_RANK[rank]
    counts = np.bincount(cell, minlength=3 * len(shares)).reshape(3, -1)
    counts = counts[counts.any(axis=1)]
    expected = counts.sum(axis=1, keepdims=True) * shares
    statistic, free = float(np.sum((counts - expected) ** 2 / expected)), counts.size - len(counts)
    coverage = counts[:, 1:-1].sum() / len(rank)
    return Test(statistic, free, float(chi_square_tail(free, statistic))), coverage


def overstated_test(residuals: Residuals) -> tuple[Test, float, tuple[float, float]]:
    """The test, and in the worst band of se its range and the estimates' spread over their se.

    The weighted sum of squares in a run of k neighbours is χ² on k − 1 degrees of freedom if their
    thetas are equal, and larger otherwise. A smaller one means that se is overstated (Chen, OA3.1).
    """
    batch = residuals.batch
    runs, _ = residuals.runs(_RUN)
    smallest = runs.fold(np.minimum, batch.se, np.inf)
    precision = (runs.spread(smallest) / batch.se) ** 2
    centre = runs.total(precision * batch.estimate) / runs.total(precision)
    z = np.clip((batch.estimate - runs.spread(centre)) / batch.se, -1e100, 1e100)

    order = np.argsort(smallest, kind="stable")
    count = int(np.clip(runs.groups // _RUNS_IN_A_BAND, 1, _MOST_BANDS))
    bands = Grouped(offsets=np.arange(count + 1) * runs.groups // count)
    squares, free = (
        bands.total(runs.total(z**2)[order]),
        bands.total((runs.counts[order] - 1).astype(np.float64)),
    )
    if not free.any():
        return UNTESTED, np.nan, (np.nan, np.nan)
    chances = np.where(free > 0, chi_square_cdf(np.maximum(free, 1), squares), np.inf)
    worst = np.lexsort([squares / np.maximum(free, 1), chances])[0]
    members = order[bands.offsets[worst] : bands.offsets[worst + 1]]
    span = smallest[members].min(), runs.fold(np.maximum, batch.se, 0.0)[members].max()
    test = Test(float(squares[worst]), int(free[worst]), float(min(count * chances[worst], 1)))
    return test, float(np.sqrt(squares[worst] / free[worst])), (float(span[0]), float(span[1]))
