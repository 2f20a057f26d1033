"""Validated rows, in the caller's order."""

from __future__ import annotations

from dataclasses import astuple, dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from empbayes._core import rows as rule
from empbayes._support.arrays import Bools, Floats, Ints
from empbayes._support.errors import warn
from empbayes._support.results import lazy
from empbayes.data.batches import Batch
from empbayes.data.count_likelihoods import CountLikelihood
from empbayes.data.frames import PLAIN, Origin
from empbayes.data.labels import Codes
from empbayes.data.lumps import Lumps
from empbayes.data.schema import Schema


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


@dataclass(frozen=True, eq=False)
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
    # The counts, (rows, 2 or 4), that the estimate and se were computed from.
    tallies: Floats | None = None
    counted: CountLikelihood | None = None

    def __len__(self) -> int:
        return len(self.estimate)

    @lazy
    def _uses(self) -> NDArray[Any]:
        return rule.uses(self.estimate, self.se, self.covariates, self.group, self.df, self.weights)

    @lazy
    def missing(self) -> Bools:
        """The rows that lack a value, whose results are NaN."""
        return np.asarray(self._uses == rule.MISSING)

    @lazy
    def usable(self) -> Bools:
        """The rows that a fit uses."""
        return np.asarray(self._uses == rule.USABLE)

    @lazy
    def counts(self) -> RowCounts:
        if self.usable.all():
            return RowCounts(len(self))
        causes = (rule.MISSING, rule.EXACT, rule.UNINFORMATIVE)
        return RowCounts(len(self), *(int(np.count_nonzero(self._uses == each)) for each in causes))

    @lazy
    def lumps(self) -> Lumps:
        return Lumps.of(self.estimate, self.se, self.df if self.tallies is None else None)

    def take(self, rows: Ints | Bools | slice) -> Table:
        """Some of the rows, for scoring."""
        optional = (self.group, self.weights, self.df)
        taken: list[Any] = [None if column is None else column[rows] for column in optional]
        columns = self.estimate[rows], self.se[rows], self.covariates[rows]
        part = Table(*columns, self.schema, *taken)
        if self.tallies is None:
            return part
        return replace(part, tallies=self.tallies[rows], counted=self.counted)

    def recounted(self, tallies: Floats) -> Table:
        """The same rows of counts, with other counts."""
        assert self.counted is not None
        estimate, se = self.counted.estimates(tallies, self.schema.likelihood)
        return replace(self, estimate=estimate, se=se, tallies=tallies)

    @property
    def exact_tallies(self) -> Floats | None:
        """None unless the likelihood reads them."""
        return self.tallies if self.schema.likelihood is self.counted else None

    def batch(self, rows: Ints | slice, offsets: Ints, weights: Floats | None = None) -> Batch:
        """Some usable rows, in the order of their groups."""
        columns = {"estimate": self.estimate, "se": self.se, "covariates": self.covariates}
        taken = {name: column[rows] for name, column in columns.items()}
        df = None if self.df is None else self.df[rows]
        tallies = None if self.tallies is None else self.tallies[rows]
        return Batch(offsets=offsets, weights=weights, df=df, tallies=tallies, **taken)
