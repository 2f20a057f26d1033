"""Each row's posterior law, and the summaries of it that need no decision."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from empbayes._core.model import Scoring, SetKind, Summary, snapshot
from empbayes._support.arrays import Floats, Ints
from empbayes._support.checks import check_level
from empbayes._support.errors import warn
from empbayes._support.results import Result, lazy
from empbayes.data import Table
from empbayes.model.sampling import Seed, draw
from empbayes.model.sets import Sets, per_row

# `Model` imports this module, so its type comes in as a parameter.
if TYPE_CHECKING:
    import typing_extensions

    ModelT = typing_extensions.TypeVar("ModelT", bound=Any, default=Any)
else:
    ModelT = TypeVar("ModelT")

_ZERO = np.zeros(1)


class Scores(Result, Generic[ModelT]):
    """The base of `Posterior`, and all that selection and ranking need of it."""

    model: ModelT
    table: Table
    threads: int  # 0 for every core

    def __init__(self, model: ModelT, table: Table, threads: int = 0) -> None:
        copies: dict[str, Any] = {
            name: snapshot(values, threads)
            for name in ("estimate", "se", "weights", "df")  # the others are never the caller's
            if (values := getattr(table, name)) is not None
        }
        vars(self).update(model=model, table=replace(table, **copies), threads=threads)

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self.model, self.table, self.threads)

    def __len__(self) -> int:
        return len(self.table)

    @property
    def estimate(self) -> Floats:
        """The estimates that were scored; for proportions, arcsin √p."""
        return self.table.estimate

    @property
    def se(self) -> Floats:
        """Their standard errors."""
        return self.table.se

    @property
    def mean(self) -> Floats:
        """The posterior mean: the shrunk estimate."""
        return self._mean_and_sd[0]

    @property
    def sd(self) -> Floats:
        """The posterior standard deviation."""
        return self._mean_and_sd[1]

    @lazy
    def log_marginal(self) -> Floats:
        """The log density of the estimate under the model."""
        return self._scoring.log_marginal()

    @lazy
    def prob_positive(self) -> Floats:
        """P(theta > 0)."""
        return self._scoring.evaluate(Summary.sf, _ZERO)

    @lazy
    def lfsr(self) -> Floats:
        """The local false sign rate, min(P(theta ≤ 0), P(theta ≥ 0))."""
        return self._scoring.evaluate(Summary.smaller_side, _ZERO)

    @lazy
    def lfdr(self) -> Floats:
        """The local false discovery rate, P(theta = 0)."""
        return self._scoring.evaluate(Summary.point_mass, _ZERO)

    @lazy
    def svalue(self) -> Floats:
        """The mean lfsr of the rows whose lfsr is no larger. It depends on the batch."""
        return self._scoring.svalue(self.lfsr)

    def cdf(self, t: ArrayLike) -> Floats:
        """P(theta ≤ t)."""
        return self._scoring.evaluate(Summary.cdf, self._per_row(t, "t"))

    def sf(self, t: ArrayLike) -> Floats:
        """P(theta > t), accurate where it is small."""
        return self._scoring.evaluate(Summary.sf, self._per_row(t, "t"))

    def tails(self, t: ArrayLike) -> tuple[Floats, Floats, Floats]:
        """P(theta < t), P(theta = t) and P(theta > t)."""
        return self._scoring.tails(self._per_row(t, "t"))

    def pdf(self, t: ArrayLike) -> Floats:
        """The density at `t`. Point masses add nothing to it."""
        return self._scoring.evaluate(Summary.pdf, self._per_row(t, "t"))

    def quantile(self, q: ArrayLike) -> Floats:
        """The least t with P(theta ≤ t) ≥ q."""
        return self._scoring.evaluate(Summary.quantile, self._per_row(q, "q"))

    def partial_means(self, t: ArrayLike) -> tuple[Floats, Floats]:
        """The shortfall E max(t − theta, 0) and the excess E max(theta − t, 0)."""
        return self._scoring.partial_means(self._per_row(t, "t"))

    def moments(self) -> tuple[Floats, Floats, Floats]:
        """Each row's m and s, and the variance that the error in m adds to its prior."""
        return self._scoring.prior_moments()

    def sample(self, size: int = 1, *, rng: Seed = None) -> Floats:
        """Independent draws of theta, as (rows, size). `rng` is a seed or a NumPy Generator."""
        return draw(self._scoring, len(self), size, rng)

    def sample_prior(self, size: int = 1, *, rng: Seed = None) -> Floats:
        """As `sample`, from each row's prior: given its se and covariates but not its estimate."""
        return draw(self._scoring, len(self), size, rng, from_prior=True)

    def interval(self, level: float = 0.95) -> tuple[Floats, Floats]:
        """The (lower, upper) ends of the interval with equal tails."""
        return self._scoring.interval(self._level_of_set(level))

    def hpd(self, level: float = 0.95) -> Sets:
        """Each row's shortest set with posterior mass `level`, or more with point masses."""
        return self._sets(SetKind.hpd, level)

    def region(self, level: float = 0.95) -> Sets:
        """The regions of Law, Bühlmann and Ritov: level sets with one threshold per se.

        They hold theta with chance `level` on average over estimates, not for each one, and are
        the shortest that do. A surprising estimate may get an empty region.
        """
        return self._sets(SetKind.region, level)

    def region_level(self, t: ArrayLike) -> Floats:
        """The least level at which the row's region holds `t`."""
        return self._scoring.evaluate(Summary.region_level, self._per_row(t, "t"))

    def expected_region_length(self, level: float = 0.95) -> Floats:
        """The region's mean length over estimates with the row's se, in the estimates' units."""
        return self._scoring.expected_region_length(check_level(level))

    @lazy
    def _scoring(self) -> Scoring:
        scoring: Scoring = self.model._bind(self.table, self.threads)
        return scoring

    @lazy
    def _mean_and_sd(self) -> tuple[Floats, Floats]:
        return self._scoring.mean_and_sd()

    def _per_row(self, values: object, name: str) -> Floats:
        return per_row(values, name, len(self), self.table.origin)

    def _sets(self, kind: SetKind, level: float) -> Sets:
        return Sets(*self._scoring.level_sets(kind, self._level_of_set(level)), self.table.origin)

    def _level_of_set(self, level: float) -> float:
        level = check_level(level)
        if self.model._is_fitted_discrete:
            warn(
                "the fitted prior is discrete, so its intervals and level sets under-cover: they "
                "are too sure of themselves. Those of the default method, 'close', are not"
            )
        return level


def subset(post: Scores, rows: Ints) -> Scores:
    """The posterior of some of the rows."""
    if len(rows) == len(post) and (np.diff(rows) == 1).all():
        return post
    return Scores(post.model, post.table.take(rows), post.threads)
