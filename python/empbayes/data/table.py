"""Validated rows, in the caller's order."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import astuple, dataclass, field
from typing import Any

import numpy as np

from empbayes._support.arrays import Bools, Floats, Ints
from empbayes._support.errors import warn
from empbayes._support.results import lazy
from empbayes.data.frames import Origin
from empbayes.data.labels import Codes
from empbayes.data.schema import Schema, Transform

PLAIN = Origin()


@dataclass(frozen=True, kw_only=True, eq=False)
class Estimates:
    """Estimates with their standard errors: pass one alone in place of `estimate, se`.

    `df` holds the degrees of freedom of estimated standard errors. With `transform="arcsine"`
    the estimates are of arcsin √p, and results are reported for p. A fit gives the `caveat` as a
    warning.
    """

    estimate: Floats
    se: Floats
    df: Floats | None = None
    transform: Transform = "identity"
    caveat: str | None = field(default=None, repr=False)
    origin: Origin = field(default=PLAIN, repr=False)  # the frame that results go back in


@dataclass(frozen=True)
class RowCounts:
    """How many rows there were, and why some took no part in the fit."""

    total: int = 0
    missing: int = 0
    exact: int = 0  # se is 0
    uninformative: int = 0  # se is infinite, or the weight is 0

    @property
    def usable(self) -> int:
        return self.total - self.missing - self.exact - self.uninformative

    def __add__(self, other: RowCounts) -> RowCounts:
        return RowCounts(*map(sum, zip(astuple(self), astuple(other), strict=True)))

    def check_fit(self) -> None:
        """Refuse to fit nothing, and warn of standard errors of 0."""
        if self.total == 0:
            raise ValueError("no usable row: estimate and se are empty")
        if self.usable == 0:
            raise ValueError(
                f"no usable row among {self.total}: {self.missing} with a missing value, "
                f"{self.exact} with se = 0, {self.uninformative} with infinite se or weight 0"
            )
        if self.exact:
            rows = "1 row has" if self.exact == 1 else f"{self.exact} rows have"
            warn(f"{rows} se = 0: left out of the fit, and taken as exact")


@dataclass(frozen=True, kw_only=True, eq=False)
class Table:
    """All the caller's rows. A missing number is NaN, and a missing group −1."""

    estimate: Floats
    se: Floats  # 0, infinite, or within the core's limits
    covariates: Floats  # (rows, columns) in the schema's order; a category is its code
    schema: Schema
    group: Codes | None = None
    weights: Floats | None = None  # as given, not scaled
    df: Floats | None = None
    origin: Origin = PLAIN

    def __len__(self) -> int:
        return len(self.estimate)

    @lazy
    def missing(self) -> Bools:
        """The rows that lack a value, whose results are NaN."""
        missing: Bools = np.isnan(self.estimate) | np.isnan(self.se)
        if self.covariates.shape[1]:
            missing |= np.isnan(self.covariates).any(axis=1)
        if self.group is not None:
            missing |= self.group < 0
        return missing

    @lazy
    def usable(self) -> Bools:
        """The rows that a fit uses."""
        usable = ~self.missing & (self.se > 0) & (self.se < np.inf)
        return usable if self.weights is None else usable & (self.weights > 0)

    @lazy
    def counts(self) -> RowCounts:
        left_out = len(self) - int(np.count_nonzero(self.usable))
        if left_out == 0:
            return RowCounts(len(self))
        missing = int(np.count_nonzero(self.missing))
        exact = int(np.count_nonzero((self.se == 0) & ~self.missing))
        return RowCounts(len(self), missing, exact, left_out - missing - exact)

    @property
    def data(self) -> Any:
        """The caller's `data`, if any."""
        return self.origin.data

    def take(self, rows: Ints | Bools | slice) -> Table:
        """Some of the rows, for scoring."""
        return Table(
            estimate=self.estimate[rows],
            se=self.se[rows],
            covariates=self.covariates[rows],
            schema=self.schema,
            group=None if self.group is None else self.group[rows],
            weights=None if self.weights is None else self.weights[rows],
            df=None if self.df is None else self.df[rows],
        )

    def frame(self, columns: Mapping[str, Any]) -> Any:
        """A data frame of the kind that came in, with its index."""
        return self.origin.frame(columns)
