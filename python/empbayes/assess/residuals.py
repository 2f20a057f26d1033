"""The rows that diagnostics look at: in order of se, and free of their groups and covariates."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from empbayes._support.arrays import Floats, Ints
from empbayes.data import Batch, Extent, Grouped, Job, Source, Table, offsets_of
from empbayes.fitting.moments.design import Design
from empbayes.fitting.moments.products import blocks
from empbayes.fitting.moments.residuals import Regression
from empbayes.fitting.noise import fit_variances, moderate
from empbayes.model.strata import Strata

_ROBUST_STEPS = 6
_HUBER = 2.0  # residuals count in full up to this many typical sizes
_MEDIAN_OF_NORMAL = 0.6745  # of its absolute value
_MOST_LEVERAGE = 0.9
_MOST_DF = 1e9


@dataclass(frozen=True)
class Residuals:
    """`batch.estimate` holds residuals from a robust regression; se rises within each group."""

    batch: Batch  # with `df`, each row's error is se times Student's t
    rows: Ints  # positions in the table
    design: Design
    typical: float  # the size of a residual

    @staticmethod
    def of(table: Table, random: np.random.Generator) -> Residuals:
        strata = Strata.of(table, table.usable, table.group)
        batch = table.batch(strata.rows, strata.offsets)
        job = Job(Extent.of(batch), 0)
        if batch.df is not None:
            batch = _with_t_errors(batch, batch.df, job)
        order = strata.order(batch.se)
        if (np.diff(batch.se[order]) == 0).any():
            # Rows that tie in se must not be neighbours because of how the caller sorted them.
            lots = np.empty(len(order))
            lots[np.argsort(batch.estimate)] = random.random(len(order))
            order = strata.order(batch.se, lots)
        batch = batch.take(order, batch.offsets)
        design = Design.fit(Source([batch]), job, table.schema)
        residual = _robust_residuals(batch, design)
        typical = _typical(residual, batch.se)
        return Residuals(replace(batch, estimate=residual), strata.rows[order], design, typical)

    def unexplained(self, values: Floats, weights: Floats) -> Floats:
        """What weighted least squares on each group's intercept and covariates leaves."""
        batch = replace(self.batch, estimate=values)
        return _regress(batch, self.design, weights).residuals(batch)

    def runs(self, length: int | Ints) -> tuple[Grouped, Grouped]:
        """Rows cut into runs of about `length` neighbours in se, and those runs by group."""
        batch = self.batch
        counts = np.maximum(batch.counts // length, 1)
        by_group = Grouped(offsets=offsets_of(counts))
        group = np.repeat(np.arange(batch.groups), counts)
        place = np.arange(len(group)) - by_group.offsets[group]
        starts = batch.offsets[group] + place * batch.counts[group] // counts[group]
        return Grouped(offsets=np.append(starts, len(batch.se))), by_group


def _with_t_errors(batch: Batch, df: Floats, job: Job) -> Batch:
    priors = fit_variances(Source([batch]), job)
    scale, df = moderate(priors, batch.group_of_rows(), batch.se, df, np.r_[np.inf])
    return replace(batch, se=scale, df=np.minimum(df, _MOST_DF))


def _regress(batch: Batch, design: Design, weights: Floats) -> Regression:
    return Regression.fit(Source([batch]), design, lambda _: weights)


def _typical(residual: Floats, se: Floats) -> float:
    return float(max(np.median(np.abs(residual)) / _MEDIAN_OF_NORMAL, np.median(se)))


def _robust_residuals(batch: Batch, design: Design) -> Floats:
    """Huber's regression, started at each group's median."""
    strata = Strata(offsets=batch.offsets, rows=np.arange(len(batch.se)))
    ranked = batch.estimate[strata.order(batch.estimate)]
    residual = batch.estimate - batch.spread(ranked[batch.offsets[:-1] + batch.counts // 2])
    if design.width == 0:
        return residual
    centred = replace(batch, estimate=residual)
    for _ in range(_ROBUST_STEPS):
        typical = _typical(residual, batch.se)
        size = np.hypot(typical, batch.se)
        weights = (typical / size) ** 2 / np.maximum(np.abs(residual) / (_HUBER * size), 1)
        regression = _regress(centred, design, weights)
        residual = regression.residuals(centred)
    leverage = np.minimum(_leverage(batch, regression, weights), _MOST_LEVERAGE)
    return np.asarray(residual / np.sqrt(1 - leverage))


def _leverage(batch: Batch, regression: Regression, weights: Floats) -> Floats:
    """The share of each row's variance that the slopes absorb; the intercept cancels later."""
    leverage = np.empty(len(weights))
    width = regression.columns.width
    for block in blocks(batch, width * (width if batch.groups > 1 else 1)):
        x = np.insert(regression.columns.matrix(batch, block), 0, 1.0, axis=1)
        inverse = block.select(regression.inverse)
        half = x @ inverse[0] if len(inverse) == 1 else np.einsum("ij,ijk->ik", x, inverse)
        leverage[block.rows] = np.einsum("ij,ij->i", half, x)
    return np.asarray(weights * (leverage - 1 / batch.spread(batch.total(weights))))
