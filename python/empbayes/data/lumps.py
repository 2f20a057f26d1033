"""Whether rows with df are means that a few values make, as far as their columns show it.

Values of one sign give a t of at least 1, and exactly 1 if a single value is not 0. Normal errors
leave no such edge.
"""

from __future__ import annotations

from dataclasses import astuple, dataclass

import numpy as np

from empbayes._support.arrays import Floats

_EDGE = 0.9, 1.5  # in t; rounding may take a little off 1
_FEWEST_ROWS, _LEAST_SHARE = 8, 0.2  # on the edge; the share includes means of 0
_LEAST_DF = 3  # two or three values of any kind often give such a t
_FIRST_ROWS = 64  # mostly enough to rule it out


@dataclass(frozen=True)
class Lumps:
    """Those of batches add up to that of the whole."""

    rows: int = 0
    positive: int = 0
    negative: int = 0
    weak: int = 0
    on_edge: int = 0
    df: float = 0.0
    squares: float = 0.0

    @staticmethod
    def of(estimate: Floats, se: Floats, df: Floats | None) -> Lumps:
        if df is None:
            return Lumps()
        if len(se) > _FIRST_ROWS:
            first = Lumps.of(estimate[:_FIRST_ROWS], se[:_FIRST_ROWS], df[:_FIRST_ROWS])
            if first._is_ruled_out:
                return first
        kept = np.isfinite(estimate + se + df) & (df >= _LEAST_DF)
        estimate, se, df = estimate[kept], se[kept], df[kept]
        below = ((np.abs(estimate) < t * se) & (estimate != 0) for t in _EDGE)
        weak, near, positive, negative = (
            int(each.sum()) for each in (*below, estimate > 0, estimate < 0)
        )
        with np.errstate(over="ignore"):
            squares = np.sum(se**2 * df * (df + 1))
        return Lumps(len(se), positive, negative, weak, near - weak, df.sum(), squares)

    def __add__(self, other: Lumps) -> Lumps:
        return Lumps(*map(sum, zip(astuple(self), astuple(other), strict=True)))

    def __bool__(self) -> bool:
        zeros = self.rows - self.positive - self.negative
        enough = self.on_edge >= max(_FEWEST_ROWS, _LEAST_SHARE * self.rows - zeros)
        return enough and not self._is_ruled_out

    @property
    def variance(self) -> float:
        """Of one value, or 0 if the rows are not such means."""
        return self.squares / self.df if self else 0.0

    @property
    def _is_ruled_out(self) -> bool:
        return self.weak > 0 or min(self.positive, self.negative) > 0


def untied(se: Floats, df: Floats, variance: float) -> Floats:
    """Values that all tie are then not exact: their sum of squares is half of this variance."""
    tied = (se == 0) & np.isfinite(df)
    return np.where(tied, np.sqrt(variance / 2 / np.maximum(df, 1) / (np.abs(df) + 1)), se)
