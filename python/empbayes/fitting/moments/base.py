"""What a moments estimator is, and the plain numbers it returns for the C++ core to evaluate."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from empbayes._support.arrays import Floats, Ints
from empbayes.data.batches import Batch, Job, Source
from empbayes.data.schema import Schema

# A term's input is a covariate's position, the natural log of se, or the sum of the index's terms.
LOG_SE, INDEX = -1, -2


@dataclass(frozen=True)
class Term:
    """One piecewise polynomial per group, in one input.

    On piece p, `breaks[g, p] <= x < breaks[g, p + 1]`, its value is the sum over d of
    `coefficients[g, p, d] * (x - breaks[g, p]) ** d`. Breaks never decrease, and may repeat.
    Outside them x is held at the nearer end or, with `extrapolate`, the end piece goes on.
    """

    input: int
    breaks: Floats  # (groups, pieces + 1)
    coefficients: Floats  # (groups, pieces, degree + 1)
    extrapolate: bool = False

    @staticmethod
    def constant(values: Floats) -> Term:
        return Term(LOG_SE, np.zeros((len(values), 2)), values[:, None, None])

    @staticmethod
    def polynomial(input: int, centre: Floats, coefficients: Floats) -> Term:
        """One polynomial about `centre`, for any x; `coefficients` is (groups, degree + 1)."""
        return Term(input, np.stack([centre, centre], axis=1), coefficients[:, None, :], True)


@dataclass(frozen=True)
class Slopes:
    """Covariates' coefficients in m. A column dropped from a group's regression is NaN there."""

    names: tuple[str, ...]
    estimate: Floats  # (groups, names)
    se: Floats


@dataclass(frozen=True, kw_only=True)
class FittedMoments:
    """m = clip(Σ mean, bounds); s² = max(link(Σ variance), floor); extra = max(Σ extra, 0)."""

    mean: tuple[Term, ...]
    variance: tuple[Term, ...]
    floor: Floats  # (groups,), not negative
    log_variance: bool = False  # the link is exp, not the identity
    extra: tuple[Term, ...] = ()  # the variance of the error in m
    index: tuple[Term, ...] = ()
    bounds: tuple[float, float] = (-math.inf, math.inf)
    # Each group's share of a residual's variance that fitting the covariates leaves.
    residual_share: Floats | None = None
    slopes: Slopes | None = None
    notes: tuple[str, ...] = ()  # lines for the model's summary
    # From (se, covariates, group) to further columns, numbered after the covariates. It is Python
    # code, so a model that has one cannot be saved.
    derive: Callable[[Floats, Floats, Ints], Floats] | None = None


class Moments:
    """Options for estimating m and s."""

    # Flexible, yet with no estimate of its own error, which matters until there are many rows.
    ignores_own_error: ClassVar[bool] = False

    @property
    def columns(self) -> Mapping[str, object]:
        """Auxiliary covariates to read: each name's column (a name in `data`, or values)."""
        return {}

    @property
    def centred_at_zero(self) -> bool:
        """False if the options fix an m other than 0, which a symmetric prior cannot have."""
        return True

    def fit(self, source: Source[Batch], job: Job, schema: Schema) -> FittedMoments:
        raise NotImplementedError
