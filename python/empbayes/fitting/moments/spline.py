"""The default moments: penalised splines for m and log s², fitted jointly with any covariates."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import numpy as np

from empbayes._core import spline
from empbayes._support.arrays import Bools, Floats
from empbayes._support.checks import check_choice
from empbayes.data import Batch, Job, Schema, Source
from empbayes.data.request import name_of
from empbayes.fitting.moments.base import FittedMoments, Moments
from empbayes.fitting.moments.design import Design
from empbayes.fitting.moments.products import independent, invert
from empbayes.fitting.moments.spline_curves import Curves, most_outliers
from empbayes.fitting.moments.spline_sums import Sums
from empbayes.model.terms import LOG_SE, Term

_MOST_PASSES = 8  # two or three are usual
_ROUNDING = 1e-12
_LEAST_RESIDUAL_SHARE = 0.01
_FLOOR = 1e-130  # on s²; it only keeps the exponential from underflowing


@dataclass(frozen=True, kw_only=True, eq=False)
class Spline(Moments):
    """m and log s² as penalised cubic splines in log se.

    Parameters
    ----------
    on : array-like of shape (rows,) or str, optional
        The column to condition on in place of log se. New rows must then supply it: values go by
        the name "on", unless they carry one.
    scale : {"spline", "constant"}, default="spline"
        With "constant", only m varies.

    Notes
    -----
    In the model of `shrink`, theta = m + s · tau: m is the prior's location and s its scale. Both
    are fitted under estimate ~ N(m, s² + se²). The penalties are averaged over, so without evidence
    of dependence both are near constant. A few outliers move neither, and s never reaches 0.

    Examples
    --------
    >>> import numpy as np
    >>> import empbayes as eb
    >>> rng = np.random.default_rng(0)
    >>> se = rng.uniform(0.5, 2.0, 1000)
    >>> theta = rng.normal(np.log(se), 1.0)
    >>> estimate = rng.normal(theta, se)
    >>> m, s = eb.fit(estimate, se, moments=eb.Spline(scale="constant")).moments([0.5, 2.0])
    >>> bool(m[0] < 0 < m[1])
    True
    """

    on: Any = None
    scale: Literal["spline", "constant"] = "spline"

    def __post_init__(self) -> None:
        check_choice("scale", self.scale, ("spline", "constant"))

    @property
    def columns(self) -> Mapping[str, object]:
        return {} if self.on is None else {name_of(self.on) or "on": self.on}

    def fit(self, source: Source[Batch], job: Job, schema: Schema) -> FittedMoments:
        input = LOG_SE if self.on is None else len(schema.covariates) - 1
        fitter = _Fitter(
            source, job, Curves.start(source, job, input), Design.fit(source, job, schema)
        )
        if fitter.design.width > 0:  # residuals say nothing of s until the slopes are out of them
            fitter.step(spline.ScaleFit.none)
        for _ in range(_MOST_PASSES):
            fitter.step(getattr(spline.ScaleFit, self.scale))
            if fitter.curves.settled.all():
                break
        return fitter.result()


class _Fitter:
    """Alternates passes over the rows with updates of every group's fit."""

    def __init__(self, source: Source[Batch], job: Job, curves: Curves, design: Design) -> None:
        self.source, self.job, self.curves, self.design = source, job, curves, design
        self.suspects = most_outliers(job.extent.rows)
        self.slopes = np.zeros((job.groups, design.width))
        self.slope_variances = np.zeros_like(self.slopes)
        self.kept: Bools | None = None  # the intercept, then the design's columns
        self.products = np.zeros((job.groups, design.width + 1, design.width + 1))  # of the same

    def step(self, scale: spline.ScaleFit) -> None:
        depth, threads = int(self.suspects.max()) + 1, self.job.threads
        sums = self.source.reduce(
            partial(Sums.of, self.curves, self.design, self.slopes, depth, threads)
        )
        ordinary = sums.extremes[np.arange(self.job.groups), :, self.suspects].max(axis=1)
        inverse, rank, step = self._regress(sums)
        spline.update(
            self.curves,
            sums.nodes,
            ordinary,
            sums.columns,
            inverse,
            rank,
            step,
            self.slope_variances,
            scale,
            threads,
        )
        self.slopes = self.slopes + step

    def result(self) -> FittedMoments:
        curves, design = self.curves, self.design
        moments = FittedMoments(
            mean=(curves.term(curves.mean),),
            variance=(curves.term(curves.log_variance),),
            log_variance=True,
            floor=np.full(self.job.groups, _FLOOR),
            extra=(curves.joining(curves.error),),
        )
        if self.kept is None:
            return moments
        kept = self.kept[:, 1:]
        share = np.maximum(1 - kept.sum(axis=1) / self.job.extent.rows, _LEAST_RESIDUAL_SHARE)
        # A fitted row's m leans on its own estimate, so its error is that of a fit without it.
        errors = _slope_errors(design, self.products * share[:, None, None], kept)
        return moments.replace(
            mean=(*moments.mean, *design.terms(self.slopes)),
            extra=(*moments.extra, *errors),
            residual_share=share,
            slopes=design.slopes(self.slopes, self.slope_variances, kept),
            notes=design.notes(kept),
        )

    def _regress(self, sums: Sums) -> tuple[Floats, Floats, Floats]:
        """The inverse of the columns' centred products, its rank, and the slopes of r on them."""
        if self.design.width == 0:
            return self.slopes, np.zeros(self.job.groups), self.slopes
        products = sums.products[:, 1:, 1:]
        moving = ~self.curves.settled
        self.products[moving] = products[moving]
        if self.kept is None:
            self.kept = independent(products)
        inverse = invert(products, self.kept)[:, 1:]
        step = np.ascontiguousarray((inverse @ sums.products[:, 1:, :1])[:, :, 0])
        return inverse[:, :, 1:], self.kept[:, 1:].sum(axis=1, dtype=np.float64), step


def _slope_errors(design: Design, products: Floats, kept: Bools) -> tuple[Term, ...]:
    """Each covariate's share of the variance of m, as if it were the only one.

    `products` are those of the intercept and the columns. The shares add up to the right average
    over rows however the covariates are correlated, which the slopes' own variances would not.
    """
    total = products[:, :1, 0]
    centre = products[:, 0, 1:] / total
    squares = np.diagonal(products, axis1=1, axis2=2)[:, 1:]
    spread = np.maximum(squares - total * centre**2, _ROUNDING * squares)
    centre = centre + design.centre
    terms = []
    for position, (covariate, span) in enumerate(zip(design.covariates, design.spans, strict=True)):
        if covariate.levels is None:
            coefficients = np.zeros((len(total), 3))
            np.divide(1, spread[:, span], out=coefficients[:, 2:], where=kept[:, span])
            terms.append(Term.polynomial(position, centre[:, span.start], coefficients))
        else:
            shares = np.hstack([1 - centre[:, span].sum(axis=1, keepdims=True), centre[:, span]])
            # A level without rows is scored as the first: it is as uncertain as the rarest one.
            rarest = np.min(shares, axis=1, keepdims=True, where=shares > _ROUNDING, initial=1.0)
            values = (1 / np.maximum(shares, rarest) - 1) / total
            terms.append(Term.levels(position, values))
    return tuple(terms)
