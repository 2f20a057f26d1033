"""Additive cubic splines in se and the covariates, for both moments (Chen, OA3.4)."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from empbayes._support.arrays import Bools, Floats, Ints
from empbayes._support.checks import check_count, check_flag
from empbayes.data import Batch, Job, Schema, Source, larger
from empbayes.fitting.moments.base import FittedMoments, Moments
from empbayes.fitting.moments.cells import SAME_SE, CellGrid, Cells
from empbayes.fitting.moments.constant import weighted_mean
from empbayes.fitting.moments.design import Columns, check_size, dropped_notes, find_categories
from empbayes.fitting.moments.indicators import Indicators
from empbayes.fitting.moments.pieces import Pieces
from empbayes.fitting.moments.products import Block
from empbayes.fitting.moments.residuals import Regression
from empbayes.model.terms import LOG_SE, Term

_MOST_KNOTS = 50


@dataclass(frozen=True, kw_only=True)
class Additive(Moments):
    """m and s² as sums of cubic splines, one in log se and one in each covariate.

    Parameters
    ----------
    knots : int, default=3
        The number of each spline's inner knots, at evenly spaced quantiles.
    use_se : bool, default=True
        False leaves out the splines in log se.

    Notes
    -----
    In the model of `shrink`, theta = m + s · tau: m is the prior's location and s its scale. Both
    are fitted by least squares, s² to (estimate − m)² − se², truncated just above 0. A category has
    an effect for each level. There is no penalty, so it needs many rows.

    References
    ----------
    Chen, "Empirical Bayes When Estimation Precision Predicts Parameters". Section OA3.4.

    Examples
    --------
    >>> import numpy as np
    >>> import empbayes as eb
    >>> rng = np.random.default_rng(0)
    >>> se = rng.uniform(0.5, 2.0, 1000)
    >>> theta = rng.normal(np.log(se), 1.0)
    >>> estimate = rng.normal(theta, se)
    >>> x = rng.uniform(-2, 2, 1000)
    >>> model = eb.fit(estimate + x**2, se, covariates=x, moments=eb.Additive())
    >>> model.moments(1.0, covariates=[-1.0, 0.0, 1.0])[0].round(1)
    array([ 0.9, -0.4,  0.9])
    """

    ignores_own_error = True

    knots: int = 3
    use_se: bool = True

    def __post_init__(self) -> None:
        check_count("knots", self.knots, 0, _MOST_KNOTS)
        check_flag("use_se", self.use_se)

    def fit(self, source: Source[Batch], job: Job, schema: Schema) -> FittedMoments:
        basis = self._basis(source, job, schema)
        mean = Regression.fit(source, basis, _equal)
        excess = source.map(partial(_excess, mean), keep=True)
        variance = Regression.fit(excess, basis, _equal)
        names = tuple(covariate.name for covariate in schema.covariates)
        return FittedMoments(
            mean=basis.terms(mean),
            variance=basis.terms(variance),
            floor=_floor(excess, job, 1 + variance.kept.sum(axis=1)),
            notes=dropped_notes(names, basis.used(mean)[:, : len(names)]),
        )

    def _basis(self, source: Source[Batch], job: Job, schema: Schema) -> _Basis:
        """A part for each covariate, in order, and then the one for se."""
        parts: dict[int, Pieces | Indicators] = {**find_categories(source, job, schema.covariates)}
        inputs = [*range(len(schema.covariates)), *[LOG_SE] * self.use_se]
        smooth = [j for j in inputs if j not in parts]
        width = sum(part.width for part in parts.values()) + (self.knots + 3) * len(smooth)
        check_size(job.groups, width)
        if smooth:
            ends = source.reduce(partial(_ends, smooth), larger)
            grids = {j: CellGrid.over(job, -e[0], e[1]) for j, e in zip(smooth, ends, strict=True)}
            cells = source.reduce(partial(_summarise, grids), _merge)
            parts |= {j: Pieces.cubic(j, self._breaks(j, grids[j], cells[j])) for j in smooth}
        return _Basis(tuple(parts[j] for j in inputs))

    def _breaks(self, input: int, grid: CellGrid, cells: Cells) -> Floats:
        """The ends and the quantiles. A knot that repeats another moves to the lower end."""
        lowest, highest = grid.lowest[:, None], grid.highest[:, None]
        rounding = SAME_SE if input == LOG_SE else 1e-14 * np.abs(lowest) + 1e-90
        highest = np.where(highest - lowest > rounding, highest, lowest)
        knots = cells.x[cells.quantile_cells(self.knots + 1)]
        distinct = (np.diff(knots, prepend=lowest) > rounding) & (highest - knots > rounding)
        return np.hstack([lowest, np.sort(np.where(distinct, knots, lowest)), highest])


@dataclass(frozen=True)
class _Basis(Columns):
    parts: tuple[Pieces | Indicators, ...]

    @property
    def width(self) -> int:
        return sum(part.width for part in self.parts)

    def matrix(self, batch: Batch, block: Block) -> Floats:
        none = np.empty((block.offsets[-1], 0))
        return np.hstack([none, *(part.matrix(batch, block) for part in self.parts)])

    def terms(self, regression: Regression) -> tuple[Term, ...]:
        spans = zip(self.parts, self._spans(), strict=True)
        own = (part.term(regression.coefficients[:, span]) for part, span in spans)
        return (Term.constant(regression.intercept), *own)

    def used(self, regression: Regression) -> Bools:
        """(groups, parts): whether any of a part's columns was kept."""
        used = [regression.kept[:, span].any(axis=1) for span in self._spans()]
        return np.array(used, dtype=bool).reshape(len(used), len(regression.kept)).T

    def _spans(self) -> list[slice]:
        ends = np.cumsum([0, *(part.width for part in self.parts)]).tolist()
        return list(map(slice, ends[:-1], ends[1:]))


def _equal(batch: Batch) -> Floats:
    return np.ones(len(batch.se))


def _excess(mean: Regression, batch: Batch) -> Batch:
    return replace(batch, estimate=np.square(mean.residuals(batch)) - np.square(batch.se))


def _floor(excess: Source[Batch], job: Job, columns: Ints) -> Floats:
    """SM3's truncation, 2 max(v, least se²) / (p + 2), with p rows to a column.

    OA3.4 truncates at 0, which would claim certainty for a quarter of the Atlas tracts.
    """
    v = np.maximum(weighted_mean(excess, job, _squares), np.exp(2 * job.extent.lowest_log_se))
    floor: Floats = 2 * v / (job.extent.weight / columns + 2)
    return floor


def _squares(excess: Batch) -> Floats:
    return excess.estimate + np.square(excess.se)


def _ends(inputs: list[int], batch: Batch) -> Floats:
    """(inputs, 2, groups): the largest −x and the largest x."""
    columns = (batch.input(j) for j in inputs)
    return np.array([[batch.fold(np.maximum, v, -np.inf) for v in (-x, x)] for x in columns])


def _summarise(grids: dict[int, CellGrid], batch: Batch) -> dict[int, Cells]:
    return {j: grid.summarise(batch, batch.input(j), batch.se) for j, grid in grids.items()}


def _merge(first: dict[int, Cells], second: dict[int, Cells]) -> dict[int, Cells]:
    return {j: cells + second[j] for j, cells in first.items()}
