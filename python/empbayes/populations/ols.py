"""Least squares in every group at once (Law, Bühlmann and Ritov, §2 and Example 1).

The coefficient's column is orthogonalised last among the group's own, so that what is left of it
gives the estimate and each row's influence (Frisch, Waugh and Lovell).
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from empbayes._core import least_squares
from empbayes._support.arrays import Floats
from empbayes._support.checks import check_choice, check_flag, check_threads
from empbayes._support.errors import warn
from empbayes.data.samples import Samples
from empbayes.populations import variances
from empbayes.populations.estimates import GroupEstimates, collect
from empbayes.populations.rows import GroupedRows, Regression, read_regression

MOST_COLUMNS = 2000
_ROUNDING = 1e-8  # of a leverage, degrees of freedom, or a test of estimability


def ols_by_group(
    y: Any,
    X: Any,
    group: Any,
    *,
    coefficient: Any = 0,
    data: Any = None,
    intercept: bool = True,
    slopes: str = "separate",
    variance: str = "separate",
    robust: bool | str | None = None,
    threads: int | None = None,
) -> GroupEstimates:
    """Estimate a regression coefficient in each group, by least squares.

    Rows with a missing value are left out. Columns that are collinear in a group do no harm unless
    the coefficient asked for is among them; it is then NaN, with a warning.

    Parameters
    ----------
    y : array-like of shape (rows,) or str
        The response.
    X : array-like of shape (rows, p), data frame, names or None
        The regressors. Text columns are categories, and give coefficients named `column=level`.
    group : array-like of shape (rows,), str or a list of them
        Each row's group. Several columns give their combinations.
    coefficient : int, str or a list of them, default=0
        A column of X by position or name, or "intercept".
    data : data frame or dict, optional
        Holds the columns that other arguments name.
    intercept : bool, default=True
        Add a column of ones, unless X has one.
    slopes : {"separate", "common"}, default="separate"
        With "common", all coefficients but the intercept and those asked for are the same in every
        group.
    variance : {"separate", "pooled"}, default="separate"
        Whether each group has its own residual variance.
    robust : bool or {"HC0", "HC1", "HC2", "HC3"}, optional
        False gives the classical errors, and the others each group's own sandwich; True is "HC3".
        By default they are classical, but corrected where the groups together show unequal
        variances, as between arms, or rare events. With `variance="pooled"` they are classical.
    threads : int, optional
        By default every core. Results do not depend on it.

    Returns
    -------
    GroupEstimates
        Each group's estimate, standard error and degrees of freedom.

    Notes
    -----
    In group g the model is y = X β_g + noise, and the estimate is one element of β_g.

    With common slopes, intercepts share the error of carrying those slopes from the columns' means
    to 0. It moves them all alike, so it is left out of `se` and given as `shared_se`.

    Examples
    --------
    >>> import numpy as np
    >>> import empbayes as eb
    >>> x = np.tile([0.0, 1.0, 2.0, 3.0], 2)
    >>> y = [0.1, 0.9, 2.1, 2.9, 0.0, 2.1, 3.9, 6.0]
    >>> found = eb.ols_by_group(y, x, ["a"] * 4 + ["b"] * 4)
    >>> found.estimate.round(2)
    array([0.96, 1.98])
    """
    check_flag("intercept", intercept)
    check_choice("slopes", slopes, ("separate", "common"))
    check_choice("variance", variance, ("separate", "pooled"))
    check_choice("robust", robust, (None, False, True, "HC0", "HC1", "HC2", "HC3"))
    if robust and variance == "pooled":
        raise ValueError("robust errors use no residual variance: leave out variance='pooled'")
    workers = check_threads(threads)
    regression = read_regression(y, X, group, data, coefficient, intercept, workers)
    columns = range(len(regression.names))
    if len(columns) > MOST_COLUMNS:
        raise ValueError(f"X has more than {MOST_COLUMNS} columns: see debiased_lasso_by_group")

    separate = {*regression.asked, regression.intercept} if slopes == "common" else set(columns)
    common = [at for at in columns if at not in separate]
    results = []
    for asked in regression.asked:
        own = [*(at for at in columns if at in separate and at != asked), asked]
        fit = _solve(regression, own, common, workers)
        level = asked == regression.intercept
        results.append(_with_errors(fit, variance == "pooled", robust, level))
    names = [regression.names[at] for at in regression.asked]
    if robust is not None and variance == "separate":
        _warn_of_ties(fit)
    found = collect(regression.rows, names, np.array(results), several=regression.several)
    if own != [regression.intercept] or variance == "pooled":
        return found
    # These are means of y less the common slopes' part, and a fit asks how far from normal that is.
    adjusted = fit.residual + fit.rows.spread(np.nan_to_num(fit.estimate))
    return replace(found, samples=Samples(offsets=fit.rows.offsets, values=adjusted))


@dataclass(frozen=True)
class _Fit:
    """Row i moves group g's estimate by own[-1, i] / length[g] if it is in the group, and by
    −carried[g] · common[:, i] in any case."""

    rows: GroupedRows
    estimate: Floats
    length: Floats  # NaN where the coefficient is not estimable
    own: Floats  # (columns, rows): orthonormal in each group, or 0
    common: Floats  # orthonormal over all rows
    carried: Floats  # (groups, common columns)
    residual: Floats
    df: Floats
    y: Floats

    def free(self) -> Floats:
        """1 less each row's leverage."""
        own, common = (np.einsum("ci,ci->i", basis, basis) for basis in (self.own, self.common))
        return np.asarray(np.maximum(1 - own - common, 0))


def _solve(regression: Regression, own: list[int], common: list[int], threads: int) -> _Fit:
    rows, y = regression.rows, regression.rows.values[-1].copy()
    # One coefficient's columns are already in order, and are not needed again.
    in_place = len(regression.asked) == 1 and not common
    work = np.ascontiguousarray(rows.values) if in_place else rows.values[[*own, *common, -1]]
    rank, last = least_squares.orthogonalise(work, rows.offsets, len(own), threads)
    length = np.where(last[:, 0] > 0, last[:, 0], np.nan)
    estimate, df = last[:, -1] / length, rows.counts - rank
    basis, carried = work[:0], last[:, :0]
    if common:
        rest = work[len(own) :]
        before = rest.copy()
        least_squares.orthogonalise(rest, rows.offsets[[0, -1]], len(common), threads)
        kept = rest[:-1].any(axis=1)
        basis = rest[:-1][kept]
        triangle = basis @ before.T
        loadings = last[:, 1:-1] / length[:, None]
        carried = np.linalg.solve(triangle[:, :-1][:, kept].T, loadings[:, kept].T).T.astype(
            np.float64
        )
        estimate = estimate - carried @ triangle[:, -1]
        df = df - rows.total(np.einsum("ci,ci->i", basis, basis))
        # A dropped column's slope is arbitrary, so the estimate must not depend on it.
        dependence = np.abs(loadings - carried @ triangle[:, :-1])[:, ~kept] * length[:, None]
        size = np.linalg.norm(rows.values[common][~kept], axis=1)
        length[(dependence > _ROUNDING * size).any(axis=1)] = np.nan
    estimate[np.isnan(length)] = np.nan
    df = np.where(df > _ROUNDING, df, 0.0)
    return _Fit(rows, estimate, length, work[: len(own)], basis, carried, work[-1], df, y)


def _with_errors(fit: _Fit, pooled: bool, robust: bool | str | None, level: bool) -> Floats:
    """(estimate, se, df, shared se). `level` says that the estimates are intercepts."""
    rows, squares = fit.rows, fit.rows.total(fit.residual**2)
    total_df = np.round(fit.df.sum())
    df = np.full(rows.groups, total_df) if pooled else fit.df
    noise = np.full(rows.groups, squares.sum() / max(total_df, 1))
    each = None  # the rows' variances, where they are not their groups'
    if robust is None and not pooled:
        noise = variances.of_groups(rows, fit.y, squares, df, level=level)
        free = fit.free()
        relative = variances.of_rows(rows, fit.own[-1], fit.residual**2, free)
        if relative is not None:
            each = rows.spread(noise) * relative
            df = df**2 / np.maximum(rows.total(free * relative**2), _ROUNDING)  # Satterthwaite
    elif not pooled:
        np.divide(squares, df, out=noise, where=df > 0)
    if robust:
        each = _robust_variances(fit, noise, "HC3" if robust is True else robust)

    shared = 0.0
    if each is None and not len(fit.common):
        variance = noise / fit.length**2
    else:
        each = rows.spread(noise) if each is None else each
        # Carrying intercepts from the common columns' means to 0 adds one error to them all.
        centre = _centre(fit) if level else np.zeros(len(fit.common))
        carried, weighted = fit.carried - centre, fit.own[-1] * each
        cross = rows.total((fit.common * weighted).T) / fit.length[:, None]
        slopes = (fit.common * each) @ fit.common.T
        variance = rows.total(fit.own[-1] * weighted) / fit.length**2
        variance += np.sum((carried @ slopes - 2 * cross) * carried, axis=1)
        shared = np.sqrt(max(float(centre @ slopes @ centre), 0.0))
    se = np.where(df > 0, np.sqrt(np.maximum(variance, 0)), np.nan)
    return np.array([fit.estimate, se, df, np.full(rows.groups, shared)])


def _warn_of_ties(fit: _Fit) -> None:
    if count := np.count_nonzero(variances.ties(fit.rows, fit.y) & (fit.df > 0)):
        warn(
            f"y does not vary in {count} of {fit.rows.groups} groups, so their se is too small: "
            "leave out robust=, and the default errors allow for that"
        )


def _centre(fit: _Fit) -> Floats:
    """The mean of `carried`, by the groups' precision."""
    precision = np.nan_to_num(fit.length**2)
    return np.asarray(precision @ np.nan_to_num(fit.carried) / (precision.sum() or 1.0))


def _robust_variances(fit: _Fit, noise: Floats, kind: bool | str) -> Floats:
    """Each row's variance as MacKinnon and White (1985) estimate it."""
    rows, squares = fit.rows, fit.residual**2
    if kind == "HC0":
        return squares
    if kind == "HC1":
        if len(fit.common):
            return squares * len(squares) / max(float(fit.df.sum()), 1.0)
        return squares * rows.spread(rows.counts / np.maximum(fit.df, 1))
    free = fit.free()
    # A row that is fitted exactly says nothing of its own variance, and gets its group's.
    each = rows.spread(noise)
    np.divide(squares, free if kind == "HC2" else free**2, out=each, where=free > _ROUNDING)
    return each
