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


class Scores(Result, Generic[ModelT]):
    """The base of `Posterior`, and all that selection and ranking need of it."""

    model: ModelT
    table: Table
    threads: int  # 0 for every core

    def __init__(self, model: ModelT, table: Table, threads: int = 0) -> None:
        copies: dict[str, Any] = {
            name: snapshot(values, threads)
            for name in ("estimate", "se", "weights", "df")
            if (values := getattr(table, name)) is not None
        }
        if (covariates := table.covariates).size and not covariates.flags.owndata:
            copies["covariates"] = snapshot(covariates.ravel(), threads).reshape(covariates.shape)
        vars(self).update(model=model, table=replace(table, **copies), threads=threads)

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self.model, self.table, self.threads)

    def __len__(self) -> int:
        return len(self.table)

    @property
    def estimate(self) -> Floats:
        """ndarray of shape (rows,): The estimates that were scored.

        For counts they are in the units of the results, unless the method approximates them.
        """
        return self.table.estimate

    @property
    def se(self) -> Floats:
        """ndarray of shape (rows,): Their standard errors."""
        return self.table.se

    @property
    def mean(self) -> Floats:
        """ndarray of shape (rows,): The posterior mean, which is the shrunk estimate.

        For a ratio it is the geometric mean, exp E log(ratio).
        """
        return self._mean_and_sd[0]

    @property
    def sd(self) -> Floats:
        """ndarray of shape (rows,): The posterior standard deviation.

        For a ratio it is `mean` times the sd of the logarithm.
        """
        return self._mean_and_sd[1]

    @lazy
    def log_marginal(self) -> Floats:
        """ndarray of shape (rows,): The log density of the estimate under the model."""
        return self._scoring.log_marginal()

    @lazy
    def prob_positive(self) -> Floats:
        """ndarray of shape (rows,): P(theta > 0); for a ratio, the chance that it is above 1."""
        return self._scoring.evaluate(Summary.sf, self._null)

    @lazy
    def lfsr(self) -> Floats:
        """ndarray of shape (rows,): The local false sign rate, min(P(theta ≤ 0), P(theta ≥ 0))."""
        return self._scoring.evaluate(Summary.smaller_side, self._null)

    @lazy
    def lfdr(self) -> Floats:
        """ndarray of shape (rows,): The local false discovery rate, P(theta = 0)."""
        return self._scoring.evaluate(Summary.point_mass, self._null)

    @lazy
    def svalue(self) -> Floats:
        """ndarray of shape (rows,): The mean lfsr of these rows whose lfsr is no larger."""
        return self._scoring.svalue(self.lfsr)

    def cdf(self, t: ArrayLike) -> Floats:
        """Compute P(theta ≤ t).

        Parameters
        ----------
        t : float or array-like of shape (rows,)
            One value of theta, or one for each row.

        Returns
        -------
        ndarray of shape (rows,)
            One value for each row.

        Examples
        --------
        >>> import empbayes as eb
        >>> post = eb.Model(eb.Prior(1, 0, 1)).posterior([-1.0, 0.0, 3.0], 1.0)
        >>> post.cdf(0).round(3)
        array([0.76 , 0.5  , 0.017])
        """
        return self._scoring.evaluate(Summary.cdf, self._per_row(t, "t"))

    def sf(self, t: ArrayLike) -> Floats:
        """Compute P(theta > t), accurately where it is small.

        Parameters
        ----------
        t : float or array-like of shape (rows,)
            One value of theta, or one for each row.

        Returns
        -------
        ndarray of shape (rows,)
            One value for each row.

        Examples
        --------
        >>> import empbayes as eb
        >>> post = eb.Model(eb.Prior(1, 0, 1)).posterior([-1.0, 0.0, 3.0], 1.0)
        >>> post.sf(1).round(3)
        array([0.017, 0.079, 0.76 ])
        """
        return self._scoring.evaluate(Summary.sf, self._per_row(t, "t"))

    def tails(self, t: ArrayLike) -> tuple[Floats, Floats, Floats]:
        """Compute the chances that theta is below, at and above t.

        Parameters
        ----------
        t : float or array-like of shape (rows,)
            One value of theta, or one for each row.

        Returns
        -------
        below, at, above : ndarray of shape (rows,)
            P(theta < t), P(theta = t) and P(theta > t).

        Examples
        --------
        >>> import empbayes as eb
        >>> post = eb.Model(eb.Prior(1, 0, 1)).posterior([-1.0, 0.0, 3.0], 1.0)
        >>> below, at, above = post.tails(0)
        >>> above.round(3)
        array([0.24 , 0.5  , 0.983])
        """
        return self._scoring.tails(self._per_row(t, "t"))

    def pdf(self, t: ArrayLike) -> Floats:
        """Compute the posterior density at t. Point masses add nothing to it.

        Parameters
        ----------
        t : float or array-like of shape (rows,)
            One value of theta, or one for each row.

        Returns
        -------
        ndarray of shape (rows,)
            One value for each row.

        Examples
        --------
        >>> import empbayes as eb
        >>> post = eb.Model(eb.Prior(1, 0, 1)).posterior([-1.0, 0.0, 3.0], 1.0)
        >>> post.pdf(0).round(3)
        array([0.439, 0.564, 0.059])
        """
        return self._scoring.evaluate(Summary.pdf, self._per_row(t, "t"))

    def quantile(self, q: ArrayLike) -> Floats:
        """Find the least t with P(theta ≤ t) ≥ q.

        Parameters
        ----------
        q : float or array-like of shape (rows,)
            One probability, or one for each row.

        Returns
        -------
        ndarray of shape (rows,)
            One value for each row.

        Examples
        --------
        >>> import empbayes as eb
        >>> post = eb.Model(eb.Prior(1, 0, 1)).posterior([-1.0, 0.0, 3.0], 1.0)
        >>> post.quantile(0.9).round(2)
        array([0.41, 0.91, 2.41])
        """
        return self._scoring.evaluate(Summary.quantile, self._per_row(q, "q"))

    def partial_means(self, t: ArrayLike) -> tuple[Floats, Floats]:
        """Compute how far theta is expected to fall short of t, and to exceed it.

        Parameters
        ----------
        t : float or array-like of shape (rows,)
            One value of theta, or one for each row.

        Returns
        -------
        shortfall, excess : ndarray of shape (rows,)
            E max(t − theta, 0) and E max(theta − t, 0). For a ratio, theta and t enter as logs.

        Examples
        --------
        >>> import empbayes as eb
        >>> post = eb.Model(eb.Prior(1, 0, 1)).posterior([-1.0, 0.0, 3.0], 1.0)
        >>> shortfall, excess = post.partial_means(0)
        >>> excess.round(3)
        array([0.1  , 0.282, 1.504])
        """
        return self._scoring.partial_means(self._per_row(t, "t"))

    def moments(self) -> tuple[Floats, Floats, Floats]:
        """Give the location and scale of each row's prior.

        Returns
        -------
        m, s, extra : ndarray of shape (rows,)
            The prior is the law of m + s · tau + N(0, extra), where tau is drawn from `model.prior`
            and extra is the variance of the error in m.

        Examples
        --------
        >>> import empbayes as eb
        >>> post = eb.Model(eb.Prior(1, 0, 1)).posterior([-1.0, 0.0, 3.0], 1.0)
        >>> m, s, extra = post.moments()
        >>> s
        array([1., 1., 1.])
        """
        return self._scoring.prior_moments()

    def sample(self, size: int = 1, *, rng: Seed = None) -> Floats:
        """Draw values of theta independently from each row's posterior.

        Parameters
        ----------
        size : int, default=1
            The number of draws for each row.
        rng : int or numpy.random.Generator, optional
            The source of randomness, or its seed; by default a fresh one.

        Returns
        -------
        ndarray of shape (rows, size)
            The draws.

        Examples
        --------
        >>> import empbayes as eb
        >>> post = eb.Model(eb.Prior(1, 0, 1)).posterior([-1.0, 0.0, 3.0], 1.0)
        >>> post.sample(100, rng=0).shape
        (3, 100)
        """
        return draw(self._scoring, len(self), size, rng)

    def sample_prior(self, size: int = 1, *, rng: Seed = None) -> Floats:
        """Draw values of theta from each row's prior: given its se and covariates alone.

        Parameters
        ----------
        size : int, default=1
            The number of draws for each row.
        rng : int or numpy.random.Generator, optional
            The source of randomness, or its seed; by default a fresh one.

        Returns
        -------
        ndarray of shape (rows, size)
            The draws.

        Examples
        --------
        >>> import empbayes as eb
        >>> post = eb.Model(eb.Prior(1, 0, 1)).posterior([-1.0, 0.0, 3.0], 1.0)
        >>> post.sample_prior(100, rng=0).shape
        (3, 100)
        """
        return draw(self._scoring, len(self), size, rng, from_prior=True)

    def interval(self, level: float = 0.95) -> tuple[Floats, Floats]:
        """Find each row's posterior interval with equal tails.

        Parameters
        ----------
        level : float, default=0.95
            The probability, between 0 and 1.

        Returns
        -------
        lower, upper : ndarray of shape (rows,)
            The quantiles at (1 − level) / 2 and (1 + level) / 2.

        Examples
        --------
        >>> import empbayes as eb
        >>> post = eb.Model(eb.Prior(1, 0, 1)).posterior([-1.0, 0.0, 3.0], 1.0)
        >>> lower, upper = post.interval(0.95)
        >>> lower.round(2)
        array([-1.89, -1.39,  0.11])
        """
        return self._scoring.interval(self._level_of_set(level))

    def hpd(self, level: float = 0.95) -> Sets:
        """Find each row's shortest set with a given posterior mass.

        Parameters
        ----------
        level : float, default=0.95
            The probability, between 0 and 1.

        Returns
        -------
        Sets
            Those of highest posterior density. With point masses their mass may exceed `level`.

        Examples
        --------
        >>> import empbayes as eb
        >>> post = eb.Model(eb.Prior(1, 0, 1)).posterior([-1.0, 0.0, 3.0], 1.0)
        >>> post.hpd(0.95).length.round(2)
        array([2.77, 2.77, 2.77])
        """
        return self._sets(SetKind.hpd, level)

    def region(self, level: float = 0.95) -> Sets:
        """Find the shortest sets that hold theta with a given chance on average over estimates.

        Parameters
        ----------
        level : float, default=0.95
            The probability, between 0 and 1.

        Returns
        -------
        Sets
            A surprising estimate may get an empty one.

        Notes
        -----
        A region is where the posterior density exceeds a threshold. Unlike that of `hpd`, the
        threshold depends on the row's se but not on its estimate. Counts that were fitted exactly
        get their `hpd` sets.

        References
        ----------
        Law, Bühlmann and Ritov, "Distributional Robustness and Transfer Learning Through Empirical
        Bayes".

        Examples
        --------
        >>> import empbayes as eb
        >>> post = eb.Model(eb.Prior(1, 0, 1)).posterior([-1.0, 0.0, 3.0], 1.0)
        >>> post.region(0.95).contains(0)
        array([ True,  True, False])
        """
        return self._sets(SetKind.region, level)

    def region_level(self, t: ArrayLike) -> Floats:
        """Find the least level at which each row's region holds t.

        Parameters
        ----------
        t : float or array-like of shape (rows,)
            One value of theta, or one for each row.

        Returns
        -------
        ndarray of shape (rows,)
            One value for each row.

        Examples
        --------
        >>> import empbayes as eb
        >>> post = eb.Model(eb.Prior(1, 0, 1)).posterior([-1.0, 0.0, 3.0], 1.0)
        >>> post.region_level(1).round(2)
        array([0.97, 0.84, 0.52])
        """
        return self._scoring.evaluate(Summary.region_level, self._per_row(t, "t"))

    def expected_region_length(self, level: float = 0.95) -> Floats:
        """Compute the region's mean length over estimates with each row's se.

        Parameters
        ----------
        level : float, default=0.95
            The probability, between 0 and 1.

        Returns
        -------
        ndarray of shape (rows,)
            In the units of the estimates.

        Examples
        --------
        >>> import empbayes as eb
        >>> post = eb.Model(eb.Prior(1, 0, 1)).posterior([-1.0, 0.0, 3.0], 1.0)
        >>> post.expected_region_length(0.95).round(2)
        array([2.77, 2.77, 2.77])
        """
        return self._scoring.expected_region_length(check_level(level))

    @property
    def _null(self) -> Floats:
        return np.full(1, self.table.schema.likelihood.null)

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
