"""Counts to shrink: proportions, rates, and the lifts or differences of two arms."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from empbayes.data.columns import look_up, numbers, origin_of
from empbayes.data.count_likelihoods import BINOMIAL, DIFFERENCES, LIFTS, POISSON, CountLikelihood
from empbayes.data.estimates import Estimates
from empbayes.data.frames import is_streamed


@dataclass(frozen=True, kw_only=True, eq=False)
class Counts(Estimates):
    """Counts, with the normal approximation to them as `estimate` and `se`.

    Where the columns are names that are yet to be read, those two are None.
    """

    likelihood: CountLikelihood
    columns: tuple[Any, ...] = field(repr=False)
    stream: Any = field(default=None, repr=False)  # the data that hold them, if read in batches

    @staticmethod
    def of(likelihood: CountLikelihood, columns: tuple[Any, ...], data: Any = None) -> Counts:
        known: dict[str, Any] = {
            "likelihood": likelihood,
            "transform": likelihood.approximation.transform,
        }
        if isinstance(columns[0], str) and (data is None or is_streamed(data)):
            known.update(estimate=None, se=None)
            return Counts(columns=columns, stream=data, **known)
        pairs = zip(likelihood.arguments, columns, strict=True)
        given = {name: look_up(values, name, data) for name, values in pairs}
        read = [numbers(values, name) for name, values in given.items()]
        origin = origin_of(given, data)
        tallies = likelihood.tallies(read)
        estimate, se = likelihood.estimates(tallies, likelihood.approximation)
        tallies.flags.writeable = estimate.flags.writeable = se.flags.writeable = False
        return Counts(estimate=estimate, se=se, columns=tuple(tallies.T), origin=origin, **known)


def proportions(successes: Any, trials: Any, *, data: Any = None) -> Estimates:
    """Take counts of successes as binomial, to shrink. The results are proportions.

    Parameters
    ----------
    successes, trials : int, array-like of shape (rows,) or str
        Whole numbers. A row with no trials gets the prior.
    data : data frame, dict, path, Arrow dataset or Dask frame, optional
        Holds the columns that other arguments name. It may be given to `shrink` instead.

    Returns
    -------
    Estimates
        To pass alone to `shrink`, `fit` or `Model.posterior`.

    Raises
    ------
    ValueError
        For a negative or fractional count, or more successes than trials.

    Notes
    -----
    The default method's prior is a mixture of betas, which may depend on the trials and on
    covariates. The other methods take `estimate` and `se` as normal: with k successes in n trials
    these are arcsin √((k + 1/4) / (n + 1/2)) and 1 / (2 √n) (Brown, 2008).

    Examples
    --------
    >>> import empbayes as eb
    >>> post = eb.shrink(eb.proportions([3, 30, 52, 9], [10, 100, 100, 40]))
    >>> bool(0.25 < post.mean[0] < 0.4)
    True
    """
    return Counts.of(BINOMIAL, (successes, trials), data)


def rates(events: Any, exposure: Any, *, data: Any = None) -> Estimates:
    """Take counts of events as Poisson, to shrink. The results are events per unit of exposure.

    Parameters
    ----------
    events : int, array-like of shape (rows,) or str
        Whole numbers.
    exposure : float, array-like of shape (rows,) or str
        The time, area or population at risk. With an expected count, the results are relative
        risks. A row with no exposure gets the prior.
    data : data frame, dict, path, Arrow dataset or Dask frame, optional
        Holds the columns that other arguments name. It may be given to `shrink` instead.

    Returns
    -------
    Estimates
        To pass alone to `shrink`, `fit` or `Model.posterior`.

    Raises
    ------
    ValueError
        For a negative or fractional count, a negative exposure, or events with no exposure.

    Notes
    -----
    The default method's prior is a mixture of gammas, which may depend on the exposure and on
    covariates. The other methods take `estimate` and `se` as normal: with k events in an exposure
    n these are √((k + 1/4) / n) and 1 / (2 √n).

    Examples
    --------
    >>> import empbayes as eb
    >>> post = eb.shrink(eb.rates([0, 12, 31, 7], [0.5, 10.0, 25.0, 8.0]))
    >>> bool(0.5 < post.mean[0] < 1.2)
    True
    """
    return Counts.of(POISSON, (events, exposure), data)


def lifts(
    successes_a: Any, trials_a: Any, successes_b: Any, trials_b: Any, *, data: Any = None
) -> Estimates:
    """Take two arms' counts as binomial, to shrink the lift p_a / p_b − 1.

    Parameters
    ----------
    successes_a, trials_a, successes_b, trials_b : int, array-like of shape (rows,) or str
        Whole numbers, in any allocation. A row with an empty arm gets the prior.
    data : data frame, dict, path, Arrow dataset or Dask frame, optional
        Holds the columns that other arguments name. It may be given to `shrink` instead.

    Returns
    -------
    Estimates
        To pass alone to `shrink`, `fit` or `Model.posterior`.

    Raises
    ------
    ValueError
        For a negative or fractional count, or more successes than trials.

    Notes
    -----
    The default method conditions on the successes of both arms together. Its prior may depend on
    their pooled rate and not on their traffic, so a model of finished tests scores running ones.
    The other methods take `estimate` and `se`, which are of log(1 + lift), as normal.

    Examples
    --------
    >>> import empbayes as eb
    >>> post = eb.shrink(eb.lifts([330, 210, 95], 10_000, [300, 200, 100], 10_000))
    >>> bool(0 < post.mean[0] < 0.1)
    True
    """
    return Counts.of(LIFTS, (successes_a, trials_a, successes_b, trials_b), data)


def differences(
    successes_a: Any, trials_a: Any, successes_b: Any, trials_b: Any, *, data: Any = None
) -> Estimates:
    """Take two arms' counts as binomial, to shrink the difference p_a − p_b.

    Parameters
    ----------
    successes_a, trials_a, successes_b, trials_b : int, array-like of shape (rows,) or str
        Whole numbers, in any allocation. A row with an empty arm gets the prior.
    data : data frame, dict, path, Arrow dataset or Dask frame, optional
        Holds the columns that other arguments name. It may be given to `shrink` instead.

    Returns
    -------
    Estimates
        To pass alone to `shrink`, `fit` or `Model.posterior`.

    Raises
    ------
    ValueError
        For a negative or fractional count, or more successes than trials.

    Notes
    -----
    The default method fits the model of `lifts`, whose prior is on the odds ratio. The other
    methods take `estimate` and `se` as normal. That se is the binomial one at the arms' pooled
    rate, or nearer their own rates where these plainly differ. It is never 0.

    Examples
    --------
    >>> import empbayes as eb
    >>> found = eb.differences([30, 12], 100, [20, 15], 100)
    >>> found.estimate.round(2)
    array([ 0.1 , -0.03])
    """
    return Counts.of(DIFFERENCES, (successes_a, trials_a, successes_b, trials_b), data)
