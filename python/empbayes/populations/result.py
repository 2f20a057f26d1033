"""`Transfer`: the regions for target populations, and what follows from them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from empbayes._core.distributions import normal_quantile, t_cdf
from empbayes._support.arrays import Bools, Floats
from empbayes._support.report import TextTable
from empbayes._support.results import Result, lazy, read_only
from empbayes._support.roots import first_nonpositive
from empbayes.data.columns import is_scalar, numbers
from empbayes.model.model import Model
from empbayes.model.posterior import Posterior
from empbayes.model.sets import Sets
from empbayes.populations.targets import Targets, own_df, t_quantile

_QUADRATURE_ERROR = 1e-3  # expected lengths closer than this are a tie, which the region wins
_SCORES = (1e-6, 8.0)  # between these, a normal score's two-sided level keeps some digits
_SCORE_TOLERANCE = 1e-4


@dataclass(frozen=True, repr=False, eq=False)
class Transfer(Result):
    """Confidence regions for target populations; `transfer` returns one.

    For one target the attributes are scalars, and for several they are arrays in the targets'
    order. A missing target has NaN.

    Attributes
    ----------
    model : Model
        The prior that was fitted to the related populations.
    level : float
        The regions' coverage.

    Examples
    --------
    >>> import empbayes as eb
    >>> estimate, se = [0.9, 1.2, 1.0, 0.7, 1.1, 1.3, 0.8, 1.0], 0.1
    >>> found = eb.transfer(estimate, se, target=(1.5, 0.5))
    >>> lower, upper = found.classical
    >>> found.length < 0.5 * (upper - lower)
    True
    """

    model: Model
    _targets: Targets
    level: float
    _hybrid: bool
    _threads: int

    def __len__(self) -> int:
        return len(self._targets.table)

    @lazy
    def posterior(self) -> Posterior:
        """The targets' posterior, of which the regions are level sets."""
        return self._posterior_at(self._score)

    @lazy
    def sets(self) -> Sets:
        """The regions, with the classical interval wherever `is_classical`."""
        regions, replaced = self._regions, self._replaced
        if not replaced.any():
            return regions
        counts = np.where(replaced, 1, regions.counts)
        pieces, classical = np.empty((counts.sum(), 2)), np.repeat(replaced, counts)
        pieces[classical] = np.column_stack(self._classical)[replaced]
        pieces[~classical] = regions.pieces[np.repeat(~replaced, regions.counts)]
        lower, upper = pieces.T
        return Sets(
            np.concatenate([[0], counts.cumsum()]), lower, upper, self._targets.table.origin
        )

    @property
    def pieces(self) -> Any:
        """The region's disjoint intervals, as (k, 2); with several targets, `pieces[i]` is that."""
        return self.sets[0] if self._targets.single else self.sets

    @property
    def length(self) -> Any:
        """The total length of the region's pieces."""
        return self._shaped(self.sets.length)

    @property
    def lower(self) -> Any:
        """The region's least point."""
        return self._shaped(self.sets.lower)

    @property
    def upper(self) -> Any:
        """The region's greatest point."""
        return self._shaped(self.sets.upper)

    @property
    def mean(self) -> Any:
        """The posterior mean."""
        return self._shaped(self.posterior.mean)

    @property
    def classical(self) -> tuple[Any, Any]:
        """(lower, upper) of the z or t interval from the target alone; unbounded without one."""
        return self._shaped(self._classical[0]), self._shaped(self._classical[1])

    @property
    def is_classical(self) -> Any:
        """Whether that interval stands in for a region that is empty, or longer on average."""
        return self._shaped(self._replaced)

    @property
    def was_empty(self) -> Any:
        """Whether the region itself was empty: the estimate is at odds with the prior."""
        return self._shaped(self._regions.empty)

    @lazy
    def p_value(self) -> Any:
        """For theta = 0: one minus the least level at which the region holds 0."""
        table = self._targets.table
        null = table.schema.likelihood.null
        p = 1 - self._at_own_score(lambda posterior: posterior.region_level(null), abs)
        with np.errstate(divide="ignore", invalid="ignore"):
            classical = 2 * t_cdf(own_df(table), -np.abs(table.estimate) / table.se)
        return self._shaped(np.where(self._replaced, classical, p))

    @lazy
    def prob_positive(self) -> Any:
        """The posterior probability that theta > 0."""
        positive = self._at_own_score(lambda each: each.prob_positive, lambda p: abs(2 * p - 1))
        return self._shaped(positive)

    def contains(self, theta: ArrayLike) -> Any:
        """Tell whether the region holds a value.

        Parameters
        ----------
        theta : float or array-like
            For one target, any values. For several, one value or one for each.

        Returns
        -------
        bool or ndarray of bool
            One for each value, or for each target.

        Examples
        --------
        >>> import empbayes as eb
        >>> estimate, se = [0.9, 1.2, 1.0, 0.7, 1.1, 1.3, 0.8, 1.0], 0.1
        >>> eb.transfer(estimate, se, target=(1.5, 0.5)).contains([0.0, 1.0])
        array([False,  True])
        """
        if not self._targets.single:
            return self.sets.contains(theta)
        values, (lower, upper) = numbers(theta, "theta")[:, None], self.pieces.T
        held = ((lower <= values) & (values <= upper)).any(axis=1)
        return held.item() if is_scalar(theta) else held

    def to_frame(self) -> Any:
        """Give the regions as a data frame.

        Returns
        -------
        data frame
            Of the kind that came in, with a row for each target.

        Examples
        --------
        >>> import empbayes as eb
        >>> estimate, se = [0.9, 1.2, 1.0, 0.7, 1.1, 1.3, 0.8, 1.0], 0.1
        >>> len(eb.transfer(estimate, se, target="leave-one-out").to_frame())
        8
        """
        tests = {"p_value": np.ravel(self.p_value), "prob_positive": np.ravel(self.prob_positive)}
        return self._targets.table.origin.frame(
            {"mean": self.posterior.mean, **self._columns(), **tests}
        )

    def _columns(self) -> dict[str, NDArray[Any]]:
        return {
            "lower": self.sets.lower,
            "upper": self.sets.upper,
            "pieces": self.sets.counts,
            "length": self.sets.length,
            "classical_lower": self._classical[0],
            "classical_upper": self._classical[1],
            "is_classical": self._replaced,
        }

    def _report(self) -> TextTable:
        notes, empty = [], self._regions.empty
        for why, rows in [("is empty", empty), ("is longer on average", self._replaced & ~empty)]:
            if rows.any():
                notes.append(f"Classical interval where the region {why}: {rows.sum()}.")
        title = f"{100 * self.level:g}% regions ({self.model.method})"
        names = self._targets.table.origin.row_names
        return TextTable.of(title, self._columns(), notes, "target", names)

    def _shaped(self, values: NDArray[Any]) -> Any:
        return values.item() if self._targets.single else read_only(values)

    @lazy
    def _score(self) -> float:
        return float(-normal_quantile((1 - self.level) / 2))

    @lazy
    def _regions(self) -> Sets:
        return self.posterior.region(self.level)

    @lazy
    def _classical(self) -> tuple[Floats, Floats]:
        table = self._targets.table
        half = table.se * t_quantile(self._score, own_df(table))
        ends = table.schema.likelihood.to_results(table.estimate + np.array([-half, half]))
        return ends[0], ends[1]

    @lazy
    def _replaced(self) -> Bools:
        """The hybrid rule looks at the se and not the estimate, so that it keeps the coverage."""
        # By Proposition 1 no valid interval from the same estimate is shorter on average than the
        # region, so the classical one can win only by going without the smoothing noise.
        if not (self._hybrid and self._targets.smoothing.any()):
            return self._regions.empty
        alone = 2 * self._targets.half_width(self._score) * (1 + _QUADRATURE_ERROR)
        return self._regions.empty | (self.posterior.expected_region_length(self.level) > alone)

    def _posterior_at(self, score: Floats | float) -> Posterior:
        return Posterior(self.model, self._targets.scored(score), self._threads)

    def _at_own_score(
        self, summary: Callable[[Posterior], Floats], level_of: Callable[[Floats], Floats]
    ) -> Floats:
        """A summary, with each t error matched to a normal at the level that the summary implies.

        Under a flat prior this gives the t's own tail probability.
        """
        if np.isinf(self._targets.df).all():
            return summary(self.posterior)

        def excess(score: Floats) -> Floats:
            level = level_of(summary(self._posterior_at(score)))
            return np.clip(-normal_quantile((1 - level) / 2), *_SCORES) - score

        # Splitting at the regions' own level keeps the p-value on their side of it.
        split = np.full(len(self), np.clip(self._score, *_SCORES))
        beyond = excess(split) > 0
        low, high = np.where(beyond, split, _SCORES[0]), np.where(beyond, _SCORES[1], split)
        score = first_nonpositive(excess, low, high, _SCORE_TOLERANCE, _SCORE_TOLERANCE)
        return summary(self._posterior_at(score))
