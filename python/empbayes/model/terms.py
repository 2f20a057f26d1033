"""m and s as sums of piecewise polynomials. The core defines, holds and evaluates them."""

from __future__ import annotations

from typing import TypeAlias

import numpy as np

from empbayes._core import definition
from empbayes._support.arrays import Floats

# A term's input is a covariate's position, the natural log of se, or the sum of the index's terms.
LOG_SE, INDEX = definition.LOG_SE, definition.INDEX

# m = clip(Σ mean, lower, upper); s² = max(link(Σ variance), floor); extra = max(Σ extra, 0).
Terms: TypeAlias = definition.Moments


class Term(definition.Term):
    """`Term(input, breaks, coefficients, extrapolate)`: one piecewise polynomial per group.

    On piece p, `breaks[g, p] <= x < breaks[g, p + 1]`, its value is the sum over d of
    `coefficients[g, p, d] * (x - breaks[g, p]) ** d`. Breaks never decrease, and may repeat.
    Outside them x is held at the nearer end or, with `extrapolate`, the end piece goes on.
    """

    @staticmethod
    def constant(values: Floats) -> Term:
        return Term(LOG_SE, np.zeros((len(values), 2)), values[:, None, None])

    @staticmethod
    def polynomial(input: int, centre: Floats, coefficients: Floats) -> Term:
        """One polynomial about `centre`, for any x; `coefficients` is (groups, degree + 1)."""
        return Term(input, np.stack([centre, centre], axis=1), coefficients[:, None, :], True)

    @staticmethod
    def levels(input: int, values: Floats) -> Term:
        """A value for each code of a category; `values` is (groups, codes)."""
        breaks = np.zeros((len(values), 1)) + np.arange(values.shape[1] + 1) - 0.5
        return Term(input, breaks, values[:, :, None])
