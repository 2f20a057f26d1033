"""Least squares in every group at once (Law, Bühlmann and Ritov, §2 and Example 1).

The coefficient's column is orthogonalised last among the group's own, so that what is left of it
gives the estimate and each row's influence (Frisch, Waugh and Lovell).
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from empbayes._core import least_squares
from empbayes._support.arrays import Floats
from empbayes._support.checks import check_choice, check_flag, check_threads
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
    robust: bool | str = False,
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
    robust : bool or {"HC0", "HC1", "HC2", "HC3"}, default=False
        Errors that are robust to unequal variances. True is "HC3".
    threads : int, optional
        By default every core. Results do not depend on it.

    Returns
    -------
    GroupEstimates
        Each group's estimate, standard error and degrees of freedom.

    Notes
    -----
    In group g the model is y = X β_g + noise, and the estimate is one element of β_g.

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
    check_choice("robust", robust, (False, True, "HC0", "HC1", "HC2", "HC3"))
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
        results.append(_with_errors(fit, variance == "pooled", "HC3" if robust is True else robust))
    names = [regression.names[at] for at in regression.asked]
    return collect(regression.rows, names, np.array(results), several=regression.several)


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


def _solve(regression: Regression, own: list[int], common: list[int], threads: int) -> _Fit:
    rows = regression.rows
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
    return _Fit(rows, estimate, length, work[: len(own)], basis, carried, work[-1], df)


def _with_errors(fit: _Fit, pooled: bool, robust: bool | str) -> Floats:
    """(estimate, se, df)."""
    rows, squares = fit.rows, fit.rows.total(fit.residual**2)
    total_df = np.round(fit.df.sum())
    df = np.full(rows.groups, total_df) if pooled else fit.df
    noise = np.full(rows.groups, squares.sum() / max(total_df, 1))
    if not pooled:
        np.divide(squares, df, out=noise, where=df > 0)

    if not robust and not len(fit.common):
        variance = noise / fit.length**2
    else:
        each = _robust_variances(fit, noise, robust) if robust else rows.spread(noise)
        weighted = fit.own[-1] * each
        cross = rows.total((fit.common * weighted).T) / fit.length[:, None]
        shared = fit.carried @ ((fit.common * each) @ fit.common.T)
        variance = rows.total(fit.own[-1] * weighted) / fit.length**2
        variance += np.sum((shared - 2 * cross) * fit.carried, axis=1)
    return np.array([fit.estimate, np.where(df > 0, np.sqrt(np.maximum(variance, 0)), np.nan), df])


def _robust_variances(fit: _Fit, noise: Floats, kind: bool | str) -> Floats:
    """Each row's variance as MacKinnon and White (1985) estimate it."""
    rows, squares = fit.rows, fit.residual**2
    if kind == "HC0":
        return squares
    if kind == "HC1":
        if len(fit.common):
            return squares * len(squares) / max(float(fit.df.sum()), 1.0)
        return squares * rows.spread(rows.counts / np.maximum(fit.df, 1))
    free = 1 - sum(np.einsum("ci,ci->i", basis, basis) for basis in (fit.own, fit.common))
    # A row that is fitted exactly says nothing of its own variance, and gets its group's.
    each = rows.spread(noise)
    np.divide(squares, free if kind == "HC2" else free**2, out=each, where=free > _ROUNDING)
    return each
