"""Moments that are not estimated."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from empbayes._support.faults import refuse
from empbayes.data import Batch, Job, Schema, Source
from empbayes.data.columns import is_scalar, numbers
from empbayes.data.ranges import check_finite, check_weights
from empbayes.data.request import NotNegative
from empbayes.fitting.moments.base import FittedMoments, Moments
from empbayes.fitting.moments.residuals import ResidualMoments
from empbayes.model.terms import Term


@dataclass(frozen=True)
class NoMoments(ResidualMoments):
    """m = 0 and s = 1, so the shape is the prior of theta itself, less any covariates' fit.

    Notes
    -----
    In the model of `shrink`, theta = m + s · tau: m is the prior's location and s its scale.

    Examples
    --------
    >>> import empbayes as eb
    >>> eb.fit([1.0, 2.0, 6.0], 1.0, moments=eb.NoMoments()).moments(1.0)
    (array([0.]), array([1.]))
    """

    def fit_residuals(self, source: Source[Batch], job: Job) -> FittedMoments:
        ones = np.ones(job.groups)
        return FittedMoments(mean=(), variance=(Term.constant(ones),), floor=ones)


@dataclass(frozen=True, eq=False)
class Given(Moments):
    """Your own m and s.

    To score new rows, the model reads named columns from `data`, and takes values that were given
    as arrays from `covariates={"m": ..., "s": ...}`.

    Parameters
    ----------
    m : float, array-like of shape (rows,) or str
        The prior's location.
    s : float, array-like of shape (rows,) or str
        Its scale. Where s is 0, theta is m.

    Notes
    -----
    In the model of `shrink`, theta = m + s · tau: m is the prior's location and s its scale.

    Examples
    --------
    >>> import empbayes as eb
    >>> eb.shrink([1.0, 5.0], 1.0, moments=eb.Given([0, 3], 1), shape="standard-normal").mean
    array([0.5, 4. ])
    """

    m: Any
    s: Any

    def __post_init__(self) -> None:
        for name, given, check in (("m", self.m, check_finite), ("s", self.s, check_weights)):
            if not isinstance(given, str):
                values = check(numbers(given, name), name)
                if is_scalar(given):
                    refuse(np.isnan(values), values, name, "must not be missing")

    @property
    def columns(self) -> Mapping[str, object]:
        pairs = ((self._column("m"), self.m), (self._column("s"), NotNegative(self.s)))
        return {name: given for name, given in pairs if name is not None}

    @property
    def centred_at_zero(self) -> bool:
        return self._column("m") is None and float(self.m) == 0

    def fit(self, source: Source[Batch], job: Job, schema: Schema) -> FittedMoments:
        if schema.predictors:
            raise ValueError("covariates cannot be used with given moments: include them in m")
        names = list(self.columns)
        zero = np.zeros(job.groups)

        def term(which: str, power: int) -> Term:
            column = self._column(which)
            if column is None:
                return Term.constant(zero + float(getattr(self, which)) ** power)
            monomial = zero[:, None] + np.eye(power + 1)[power]
            return Term.polynomial(names.index(column), zero, monomial)

        return FittedMoments(mean=(term("m", 1),), variance=(term("s", 2),), floor=zero)

    def _column(self, which: str) -> str | None:
        """The name that "m" or "s" is read under; None for one number."""
        given = getattr(self, which)
        if isinstance(given, str):
            return given
        return None if is_scalar(given) else which
