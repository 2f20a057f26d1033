"""The debiased lasso in each group (Zhang and Zhang, 2014; van de Geer and others, 2014)."""

from __future__ import annotations

import math
import warnings
from typing import Any

import numpy as np

from empbayes._support.arrays import Bools, Floats
from empbayes._support.checks import check_flag, check_positive
from empbayes._support.errors import require, warn
from empbayes.populations.estimates import GroupEstimates, collect
from empbayes.populations.rows import read_regression

# A smaller penalty in the nodewise regression leaves less bias, at the cost of a larger se.
_NODEWISE_SHARE = 0.4
_MOST_ROUNDS = 50
_NOISE_TOLERANCE = 1e-3
_LEAST_NOISE = 1e-6  # as a share of the response's size
_ROUNDING = 1e-11


def debiased_lasso_by_group(
    y: Any,
    X: Any,
    group: Any,
    *,
    coefficient: Any = 0,
    data: Any = None,
    intercept: bool = True,
    penalty: float | None = None,
) -> GroupEstimates:
    """Estimate a coefficient of a sparse regression in each group. It needs scikit-learn.

    X may have more columns than a group has rows.

    Parameters
    ----------
    y : array-like of shape (rows,) or str
        The response.
    X : array-like of shape (rows, p), data frame, names or None
        The regressors. Text columns are categories, and give coefficients named `column=level`.
    group : array-like of shape (rows,), str or a list of them
        Each row's group. Several columns give their combinations.
    coefficient : int, str or a list of them, default=0
        A column of X by position or name.
    data : data frame or dict, optional
        Holds the columns that other arguments name.
    intercept : bool, default=True
        Fit an unpenalised intercept.
    penalty : float, optional
        The lasso's penalty on standardised columns, as a multiple of the noise's sd. The default is
        Sun and Zhang's (2013) quantile rule, somewhat under √(2 log p / n) for n rows.

    Returns
    -------
    GroupEstimates
        Each group's estimate, standard error and degrees of freedom.

    Notes
    -----
    In group g the model is y = X β_g + noise, with few elements of β_g other than 0. The scaled
    lasso gives a first estimate and the noise; a lasso of the coefficient's column on the others
    removes its bias (Zhang and Zhang, 2014).

    Examples
    --------
    >>> import numpy as np
    >>> import empbayes as eb
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(100, 80))
    >>> y = 2 * X[:, 0] + 0.1 * rng.normal(size=100)
    >>> eb.debiased_lasso_by_group(y, X, np.arange(100) // 50).estimate.round(1)
    array([2., 2.])
    """
    check_flag("intercept", intercept)
    if penalty is not None:
        check_positive("penalty", penalty)
    require("sklearn", "lasso")
    from sklearn import config_context
    from sklearn.exceptions import ConvergenceWarning

    regression = read_regression(y, X, group, data, coefficient, intercept, 1)
    if intercept and regression.intercept in regression.asked:
        raise ValueError("coefficient must be a slope: the lasso's intercept is not debiased")
    rows = regression.rows
    blocks = np.split(rows.values, rows.offsets[1:-1], axis=1)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ConvergenceWarning)
        with config_context(skip_parameter_validation=True):
            results = [_debias(block, regression.asked, intercept, penalty) for block in blocks]
    if caught:
        warn(f"scikit-learn's lasso warned {len(caught)} times, first: {caught[0].message}")
    names = [regression.names[at] for at in regression.asked]
    return collect(rows, names, np.stack(results, axis=2), several=regression.several)


def _debias(block: Floats, asked: list[int], intercept: bool, penalty: float | None) -> Floats:
    """(estimate, se, df) for each column asked, from one group's (columns and y, rows)."""
    results = np.tile([np.nan, np.nan, 0.0], (len(asked), 1))
    n = block.shape[1]
    if n < 2:
        return results
    centred = block - block.mean(axis=1, keepdims=True) if intercept else block
    size = np.sqrt(np.mean(centred**2, axis=1))
    varies = size > _ROUNDING * np.abs(block).max(axis=1)
    if not varies[asked].any():
        return results
    standard = centred[varies] / size[varies, None]
    x, y = (standard[:-1], standard[-1]) if varies[-1] else (standard, np.zeros(n))
    level = _quantile_level(len(x)) * math.sqrt(2 / n) if penalty is None else penalty

    slopes, residual = _scaled_lasso(x, y, level)
    df = max(n - intercept - np.count_nonzero(slopes), 0)
    noise = math.sqrt(residual @ residual / df) if df else math.nan
    for result, column in zip(results, asked, strict=True):
        at = np.count_nonzero(varies[:column])
        others = np.delete(x, at, axis=0)
        if varies[column] and not (np.abs(others @ x[at]) > n * (1 - _ROUNDING)).any():
            score = _score(others, x[at], level, np.delete(slopes, at) != 0)
            if not score @ x[at] > n * _ROUNDING:
                continue
            score /= score @ x[at]
            unit = size[-1] / size[column]
            se = noise * math.sqrt(score @ score)
            result[:] = (slopes[at] + score @ residual) * unit, se * unit, df
    return results


def _quantile_level(columns: int) -> float:
    """The L that solves L = Φ⁻¹(1 − (L⁴ + 2L²) / columns)."""
    from scipy.optimize import brentq
    from scipy.special import ndtr

    return float(brentq(lambda level: columns * ndtr(-level) - level**4 - 2 * level**2, 0, 10))


def _score(others: Floats, column: Floats, level: float, predicts_y: Bools) -> Floats:
    """The nodewise residual, made orthogonal to the columns that predict both this one and y.

    Those carry most of the bias that the lasso's shrinkage leaves.
    """
    slopes, residual = _scaled_lasso(others, column, level)
    confounders = others[predicts_y & (slopes != 0)].T
    slopes = _lasso(others, column, _NODEWISE_SHARE * level * _noise(residual), slopes)
    score = column - slopes @ others
    explained: Floats = confounders @ np.linalg.lstsq(confounders, score, rcond=None)[0]
    return score - explained


def _scaled_lasso(x: Floats, y: Floats, level: float) -> tuple[Floats, Floats]:
    """The lasso whose penalty is `level` times its own residuals' root mean square."""
    slopes, residual = np.zeros(len(x)), y
    for _ in range(_MOST_ROUNDS):
        noise = _noise(residual)
        slopes = _lasso(x, y, level * noise, slopes)
        residual = y - slopes @ x
        if abs(_noise(residual) - noise) <= _NOISE_TOLERANCE * noise:
            break
    return slopes, residual


def _noise(residual: Floats) -> float:
    return max(math.sqrt(residual @ residual / len(residual)), _LEAST_NOISE)


def _lasso(x: Floats, y: Floats, penalty: float, start: Floats) -> Floats:
    from sklearn.linear_model import lasso_path

    if not len(x) or not y.any():
        return start
    options = {"precompute": False, "check_input": False, "tol": 1e-6, "max_iter": 10_000}
    path: Floats = lasso_path(x.T, y, alphas=np.array([penalty]), coef_init=start, **options)[1]
    return path[:, 0]
