"""Whether rows with df are means that a few values make, as far as their columns show it.

Values of one sign give a t of at least 1, exactly 1 if a single value is not 0, and a mean of 0 if
none is. Normal errors leave no such edge.
"""

from __future__ import annotations

from dataclasses import astuple, dataclass

import numpy as np

from empbayes._support.arrays import Floats

_EDGE = 0.9, 1.5  # in t; rounding may take a little off 1
_FEWEST_ROWS, _LEAST_SHARE = 8, 0.2  # on the edge; the share includes means of 0
_FEW = 0.1  # of the rows on the edge: so many may be refunds, and at least so many must be 0
_LEAST_DF = 3  # two or three values of any kind often give such a t
_LEAST_SPREAD = 0.2  # the sd of log df. One df for all is often a survey's, and tells no size
_FIRST_ROWS = 64  # mostly enough to rule it out


@dataclass(frozen=True)
class Lumps:
    """Those of batches add up to that of the whole."""

    rows: float = 0
    positive: float = 0
    negative: float = 0
    weak: float = 0
    on_edge: float = 0
    df: float = 0
    log_df: float = 0
    squared_log_df: float = 0
    squares: float = 0

    @staticmethod
    def of(estimate: Floats, se: Floats, df: Floats | None) -> Lumps:
        if df is None:
            return Lumps()
        if len(se) > _FIRST_ROWS:
            first = Lumps.of(estimate[:_FIRST_ROWS], se[:_FIRST_ROWS], df[:_FIRST_ROWS])
            if first._strays > _FIRST_ROWS / 8:
                return Lumps(weak=np.inf)
        kept = np.isfinite(estimate + se + df) & (df >= _LEAST_DF)
        estimate, se, df = estimate[kept], se[kept], df[kept]
        weak, near = ((np.abs(estimate) < t * se) & (estimate != 0) for t in _EDGE)
        log_df = np.log(df)
        with np.errstate(over="ignore"):
            terms = estimate > 0, estimate < 0, weak, near & ~weak, df, log_df, log_df**2
            return Lumps(len(se), *(float(each.sum()) for each in (*terms, se**2 * df * (df + 1))))

    def __add__(self, other: Lumps) -> Lumps:
        return Lumps(*map(sum, zip(astuple(self), astuple(other), strict=True)))

    def __bool__(self) -> bool:
        zeros = self.rows - self.positive - self.negative
        return bool(
            self.on_edge >= max(_FEWEST_ROWS, _LEAST_SHARE * self.rows - zeros)
            and self._strays <= _FEW * self.on_edge <= zeros
            and self.squared_log_df - self.log_df**2 / self.rows > _LEAST_SPREAD**2 * self.rows
        )

    @property
    def variance(self) -> float:
        """Of one value."""
        return self.squares / self.df

    @property
    def _strays(self) -> float:
        return self.weak + min(self.positive, self.negative)


def untied(se: Floats, df: Floats, variance: float) -> Floats:
    """Values that all tie are then not exact: their sum of squares is half of this variance."""
    tied = (se == 0) & np.isfinite(df)
    return np.where(tied, np.sqrt(variance / 2 / np.maximum(df, 1) / (np.abs(df) + 1)), se)
