"""The coupled bootstrap (Chen, §3.4): each method's loss on the user's own data."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from empbayes._support.arrays import Bools, Floats
from empbayes._support.checks import check_count, check_positive, check_threads
from empbayes.assess.comparison import Comparison
from empbayes.assess.error_model import ErrorModel, cuts_of, lacks_own_se
from empbayes.assess.objectives import Objective, SquaredError, objective
from empbayes.assess.refitting import MOST_DRAWS, Refitter, refitters, run_draws
from empbayes.assess.thinning import as_tested, hold_out, thin
from empbayes.data import Estimates
from empbayes.data.reporting import ALL_ROWS, Beyond
from empbayes.data.samples import Samples
from empbayes.fitting.shapes.fixed import Flat
from empbayes.model.sampling import Seed

_USUAL_METHODS = ("naive", "independent-gauss", "close")
_MARGIN = 3.0  # in sd of an estimate, given its training copy
_ON_THRESHOLD = "Each split keeps only the training copies that lie well past the threshold."
_ON_LONE = "Rows with no se of their own, such as groups of one value, are not judged: {:,}."
_ON_DF = "The split treats estimated standard errors as exact; small df biases it."
_ON_NEGATIVE = (
    "A squared error cannot be negative, but its unbiased estimate can: by chance, or "
    "because the standard errors are overstated (diagnose tests this)."
)


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Validation(Comparison):
    """Each method's estimated loss, where lower is better; `validate` returns one.

    Attributes
    ----------
    methods : tuple of str
        The methods' names.
    description : str
        What the loss is.
    draws : int
        The number of splits.
    losses : ndarray of shape (methods,)
        In the order of `methods`; `loss` has them by name.
    covariance : ndarray of shape (methods, methods)
        Of the errors in `losses`, on `df` degrees of freedom.
    omega : float
        The test share over the training share.
    refuted : bool
        Whether the estimates contradict their standard errors, so that the losses cannot rank.

    Examples
    --------
    >>> import numpy as np
    >>> import empbayes as eb
    >>> rng = np.random.default_rng(0)
    >>> se = rng.uniform(0.5, 2.0, 1000)
    >>> theta = rng.normal(np.log(se), 1.0)
    >>> estimate = rng.normal(theta, se)
    >>> found = eb.validate(estimate, se, methods=["naive", "close-gauss"], draws=20)
    >>> found.best
    'close-gauss'
    """

    omega: float
    refuted: bool = False

    _name = "Coupled bootstrap"

    def _verdict(self) -> list[str]:
        if not self.refuted:
            return super()._verdict()
        return ["These losses trust se, so here they favour shrinking too far. Keep the default."]


def validate(
    estimate: object = None,
    se: object = None,
    *,
    methods: object = None,
    loss: str = "mse",
    top: float | None = None,
    within: object = None,
    above: float | None = None,
    draws: int = 200,
    omega: float = 1 / 9,
    rng: Seed = 0,
    data: object = None,
    covariates: object = None,
    categorical: object = None,
    by: object = None,
    weights: object = None,
    df: object = None,
    method: str | None = None,
    moments: object = None,
    shape: object = None,
    symmetric: bool = False,
    bounds: tuple[float | None, float | None] | None = None,
    se_from_estimate: bool | None = None,
    reported: Beyond | None = None,
    empirical_null: bool = False,
    threads: int | None = None,
    progress: bool | None = None,
) -> Validation:
    """Estimate each method's loss without knowing theta, and without trusting any prior.

    Parameters
    ----------
    estimate : array-like of shape (rows,), str or Estimates, optional
        The noisy estimates, or the name of a column of `data`; by default its column "estimate". A
        result of `proportions`, `rates` or the like is passed alone.
    se : float, array-like of shape (rows,) or str, optional
        Their standard errors; by default the column "se". A row with se 0 is exact, and one with an
        infinite se gets the prior.
    methods : list or dict, optional
        Methods' names or dicts of `shrink`'s options, or a dict of those by the names to report. By
        default "naive", "independent-gauss" and "close". The options below apply to each method
        that does not set its own.
    loss : {"mse", "utility", "top"}, default="mse"
        The mean squared error; minus the gain per row from selecting the rows whose mean exceeds
        `above`, each gaining theta − above; or minus the mean theta of the `top` rows.
    top : int or float, optional
        For "top", a count or a share of the rows; by default a third.
    within : array-like of shape (rows,) or str, optional
        For "top", labels of the groups within which to select.
    above : float, optional
        For "utility", the cut-off; by default 0.
    draws : int, default=200
        The number of splits.
    omega : float, default=1/9
        The test share over the training share; 1/9 is a 90-10 split.
    rng : int or numpy.random.Generator, default=0
        The source of randomness, or its seed.
    data : data frame or dict, optional
        Holds the columns that other arguments name.
    covariates, categorical, by, weights, df : array-like or names, optional
        Further columns, as in `shrink`.
    method, moments, shape : str or options objects, optional
        As in `shrink`. If any is given, they add one more method.
    symmetric : bool, default=False
        Make the prior symmetric about 0.
    bounds : (float or None, float or None), optional
        The range of theta. The prior's location is held within it.
    se_from_estimate : bool, optional
        Whether each se was computed from its own estimate, as for percent lifts and Wald errors.
        By default the fit decides. Only the default method can allow for it.
    reported : Beyond, optional
        The threshold that a row's z-score had to pass to be in the table. By default the fit looks
        for one; `Beyond(0)` says that there is none. Only the default method can allow for it.
    empirical_null : bool, default=False
        Fit the shift and the scale of the z-scores of rows with no effect, and correct every row by
        them. Most effects should be 0. Only the default method can do it.
    threads : int, optional
        By default every core. Results do not depend on it.
    progress : bool, optional
        Whether to show a progress bar; by default, for long work in a terminal.

    Returns
    -------
    Validation
        Each method's loss, with the errors of their differences.

    Notes
    -----
    This is the coupled bootstrap. With W ~ N(0, 1), each draw splits an estimate into two
    independent copies::

        training = estimate + √omega · se · W,    test = estimate − se · W / √omega.

    Each method is fitted to the first as `shrink` would fit it, and judged on the second. The
    result is unbiased for the loss at the standard errors se · √(1 + omega), provided that the
    estimates are independent and normal with the stated se. Where se was computed from the
    estimate, it is computed afresh from each training copy. Where only rows past a threshold were
    reported, each split keeps the training copies that are well past it.

    Counts are thinned instead: the share omega / (1 + omega) of each row's trials or exposure is
    held out at random. Losses are then in natural units; a lift is judged as the difference over
    the pooled rate. The raw values of `means_by_group` are held out in the same way, so they may
    have any distribution. A group of one value is fitted, but not judged.

    References
    ----------
    Chen, "Empirical Bayes When Estimation Precision Predicts Parameters". Section 3.4.

    Examples
    --------
    >>> import numpy as np
    >>> import empbayes as eb
    >>> rng = np.random.default_rng(0)
    >>> se = rng.uniform(0.5, 2.0, 1000)
    >>> theta = rng.normal(np.log(se), 1.0)
    >>> estimate = rng.normal(theta, se)
    >>> found = eb.validate(estimate, se, methods=["naive", "close-gauss"], draws=20)
    >>> found.loss["close-gauss"] < found.loss["naive"]
    True
    """
    arguments = dict(locals())
    check_count("draws", draws, 1, MOST_DRAWS)
    check_positive("omega", omega)
    threads = check_threads(threads)
    compared = refitters(arguments, _USUAL_METHODS, exact=True)
    table = compared[0].table
    if table.counted is not None:  # judged in natural units
        table = replace(table, schema=replace(table.schema, likelihood=table.counted))
    # A row without an se of its own is fitted, but nothing can be split off to judge it by.
    usable = np.logical_and.reduce([refitter.table.usable for refitter in compared])
    lone = usable & lacks_own_se(table)
    usable &= ~lone
    goal = objective(loss, table, usable, top, within, above)
    rows, share = goal.strata.rows, omega / (1 + omega)
    samples, errors = _samples_of(arguments, compared), None
    split: Callable[[np.random.Generator], Floats]
    if table.counted is not None:
        split = partial(_thinned_losses, compared, goal, share)
    elif samples is not None:
        split = partial(_held_out_losses, compared, goal, samples, share)
    else:
        errors = ErrorModel(arguments, threads)
        goal_of = partial(objective, loss, table, top=top, within=within, above=above)
        split = _coupled_losses(compared, goal_of, usable, omega, errors)
    results = run_draws(split, draws, rng, threads, progress)
    tallies = sum(results, np.zeros(())) / draws

    # Draws share the data, so their spread says little: the error is taken across rows.
    losses = tallies[:, 0].mean(axis=1)
    deviations = np.stack([goal.deviations(tally) for tally in tallies])
    return Validation(
        origin=table.origin.unindexed(),
        methods=tuple(refitter.name for refitter in compared),
        description=goal.description,
        draws=draws,
        losses=losses,
        covariance=deviations @ deviations.T / (len(rows) * (len(rows) - 1)),
        df=len(rows) - 1,
        omega=omega,
        refuted=bool(errors and errors.shortfall),
        notes=(
            *(errors.findings if errors else ()),
            *([_ON_THRESHOLD] if errors and errors.threshold else []),
            _scope(len(rows), omega, samples is not None),
            *([_ON_LONE.format(lone.sum())] if lone.any() else []),
            *([_ON_NEGATIVE] if loss == "mse" and losses.min() < 0 else []),
            *([_ON_DF] if errors and table.df is not None else []),
        ),
    )


def _samples_of(arguments: Mapping[str, Any], compared: list[Refitter]) -> Samples | None:
    """The raw values, if the rows are their means and no threshold chose among them."""
    given = arguments["estimate"]
    if not isinstance(given, Estimates) or given.samples is None:
        return None
    as_made = given.samples.means, *given.samples.errors()
    for each in compared:
        columns = each.table.estimate, each.table.se, each.table.df
        if not all(map(partial(np.array_equal, equal_nan=True), columns, as_made)):
            return None
        if each.spec.options.reported not in (None, ALL_ROWS):
            return None
    return given.samples


def _coupled_losses(
    compared: list[Refitter],
    goal_of: Callable[[Bools], Objective],
    usable: Bools,
    omega: float,
    errors: ErrorModel,
) -> Callable[[np.random.Generator], Floats]:
    table, goal = compared[0].table, goal_of(usable)
    stricter = None if errors.threshold is None else _stricter(errors.threshold, omega)
    cuts = _well_past(cuts_of(table, errors.threshold), omega) if errors.threshold else None
    compared = [each.restricted(stricter) for each in compared]
    # A row that no method can fit, or that has no se of its own, is left as it is.
    noisy = np.logical_or.reduce([refitter.table.usable for refitter in compared])
    noisy &= np.logical_not(lacks_own_se(table))
    scale = np.where(noisy, errors.noise(table), 0.0)
    central_se = errors.central(table).se * np.sqrt(1 + omega)
    test_variance = (1 + 1 / omega) * scale**2

    def split(random: np.random.Generator) -> Floats:
        shift = np.zeros(len(scale))
        shift[noisy] = scale[noisy] * random.standard_normal(np.count_nonzero(noisy))
        training = table.estimate + np.sqrt(omega) * shift
        # An se that was computed from the whole estimate would leak the test copy.
        training_se = np.where(noisy, central_se * errors.factor(training), table.se)
        test = table.estimate - errors.bias - shift / np.sqrt(omega)

        def tallies(own: Objective, seen: Floats) -> Floats:
            rows = own.strata.rows
            means = (refitter.shrink(seen, training_se).mean[rows] for refitter in compared)
            return np.stack([own.tally(mean, test[rows], test_variance[rows]) for mean in means])

        if stricter is None or cuts is None:
            return tallies(goal, training)
        passing = usable & _passes(training, cuts * training_se, stricter)
        own = goal_of(passing)
        found = tallies(own, np.where(passing, training, np.nan))
        whole = np.zeros((*found.shape[:2], len(scale)))
        whole[..., own.strata.rows] = found * (usable.sum() / passing.sum())
        return whole[..., goal.strata.rows]

    return split


def _thinned_losses(
    compared: list[Refitter], goal: Objective, share: float, random: np.random.Generator
) -> Floats:
    table, rows = compared[0].table, goal.strata.rows
    assert table.counted is not None
    assert table.tallies is not None
    training, test, noise = thin(table.counted, table.tallies, share, random)
    losses = []
    for refitter in compared:
        mean = refitter.shrink_counts(training).mean
        if isinstance(refitter.spec.shape, Flat):  # a row with no trials left gets the others' mean
            seen = (training[:, 1::2] > 0).all(axis=1)
            mean = np.where(seen, mean, np.nanmean(mean[seen]))
        if isinstance(goal, SquaredError):
            mean = as_tested(table.counted, table.tallies, mean)
        losses.append(goal.tally(mean[rows], test[rows], noise[rows]))
    return np.stack(losses)


def _held_out_losses(
    compared: list[Refitter],
    goal: Objective,
    samples: Samples,
    share: float,
    random: np.random.Generator,
) -> Floats:
    """Half of the groups give up values at a time, so that even pairs still show their noise."""
    rows, held = goal.strata.rows, hold_out(samples, share, random)
    half = np.zeros(samples.groups, dtype=bool)
    half[random.permutation(rows)[::2]] = True
    in_half = np.repeat(half, samples.counts)
    first, second = samples.only(~(held & in_half)), samples.only(~(held & ~in_half))
    test, training = samples.only(held), samples.only(~held)
    # Over the splits this averages to the variance of the test, and it cancels most of their luck.
    variance = samples.squares[rows] / (samples.counts[rows] - 1)
    noise = (test.means - training.means)[rows] ** 2 - variance / training.counts[rows]
    losses = []
    for each in compared:
        mean = np.where(half, each.shrink_samples(first).mean, each.shrink_samples(second).mean)
        losses.append(goal.tally(mean[rows], test.means[rows], noise))
    return np.stack(losses)


def _well_past(cut: Floats | float, omega: float) -> Floats:
    """A training copy past this had next to no chance of coming from a row that was not reported,
    so the threshold does not bias its test copy."""
    return np.asarray((cut + _MARGIN * np.sqrt(omega / (1 + omega))) / np.sqrt(1 + omega))


def _stricter(threshold: Beyond, omega: float) -> Beyond:
    size = _well_past(abs(threshold.z), omega)
    return Beyond(float(np.copysign(size, threshold.z)), threshold.sides)


def _passes(estimate: Floats, edge: Floats, threshold: Beyond) -> Bools:
    size = np.abs(estimate) if threshold.sides == 2 else np.sign(threshold.z) * estimate
    passing: Bools = size > edge
    if (count := np.count_nonzero(passing)) < 2:
        raise ValueError(
            f"too few rows lie well past the threshold to compare methods: a split left {count} "
            f"with {threshold}"
        )
    return passing


def _scope(rows: int, omega: float, of_samples: bool) -> str:
    if of_samples:
        held = f"{omega / (1 + omega):.0%} of their values held out, and at least one"
        return f"Losses are for {rows:,} groups, with {held}."
    return f"Losses are for {rows:,} rows, at {np.sqrt(1 + omega):.3g} times their se."
