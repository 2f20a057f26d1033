"""Standard errors from the other forms in which tables give uncertainty."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from empbayes._core.distributions import t_quantile
from empbayes._support.arrays import Floats
from empbayes._support.checks import check_flag, check_level
from empbayes._support.faults import refuse
from empbayes.data.columns import look_up, numbers, origin_of, refuse_several
from empbayes.data.estimates import Estimates
from empbayes.data.ranges import check_finite

# The arguments of which each form is made.
FORMS = (("se",), ("variance",), ("lower", "upper"), ("margin",), ("t",), ("p",))

# An interval's lean is the distance from the estimate to its centre, in half-widths.
_LEAST_LEAN = 0.01  # on average; with less, logs would change nothing
_LOPSIDED = 0.25  # on average: one side is 5/3 of the other
_FEWEST_WEAK = 10  # estimates within one se of 0, which would not all be positive by chance
_RATIOS = "pass log=True to shrink them as ratios, or log=False to take them as they are"


def estimates(
    estimate: Any,
    se: Any = None,
    *,
    variance: Any = None,
    lower: Any = None,
    upper: Any = None,
    margin: Any = None,
    t: Any = None,
    p: Any = None,
    level: float = 0.95,
    df: Any = None,
    log: bool | None = None,
    data: Any = None,
) -> Estimates:
    """Estimates whose uncertainty comes in any one form, to pass to `shrink`.

    Each column is an array-like of shape (rows,), one number for every row, or a name in `data`.

    Parameters
    ----------
    estimate : column
        The estimates; with `log=True`, positive ratios.
    se, variance : column, optional
        The standard error, or its square. With `log=True` they are those of the logarithm.
    lower, upper : column, optional
        The limits of a confidence interval. One that is infinite makes the interval one-sided.
    margin : column, optional
        The margin of error: half the width of the interval.
    t : column, optional
        The t or z statistic against 0 (a ratio of 1), or its absolute value.
    p : column, optional
        The two-sided p-value against 0 (a ratio of 1).
    level : float, default 0.95
        The confidence level of the limits or the margin.
    df : column, optional
        Degrees of freedom. Limits, margins and p-values are then read by Student's t, and the
        standard errors count as estimated.
    log : bool, optional
        True for ratios, such as odds or hazard ratios: they are shrunk as logarithms, and the
        results are ratios. Left out, it is False, but rows that are plainly ratios are an error.
    data : data frame or dict, optional
        Holds the columns that are named, here and in later calls such as `shrink(by=...)`.

    Returns
    -------
    Estimates
        Stands for `estimate, se` in any function.

    Raises
    ------
    ValueError
        For no form or two, limits that do not hold the estimate, or a p-value of 0.

    Notes
    -----
    With c the normal or t quantile at (1 + level) / 2, se is (upper − lower) / 2c, margin / c or
    |estimate / t|. Where the estimate or t is 0, or p is 1, se is unknown and the row is missing.

    Examples
    --------
    >>> import empbayes as eb
    >>> eb.estimates([1.0, 4.0], lower=[-0.96, 0.08], upper=[2.96, 7.92]).se.round(3)
    array([1., 2.])
    """
    arguments = locals()
    given = {name: arguments[name] for form in FORMS for name in form}
    given = {name: values for name, values in given.items() if values is not None}
    check_form(tuple(given))
    level, ratios = check_level(level), log is not None and check_flag("log", log)
    if ratios and margin is not None:
        raise ValueError("a ratio's interval has no one margin: give lower and upper with log=True")

    refuse_several(estimate, "estimate")
    refuse_several(se, "se")
    given = {"estimate": estimate, **given, **({} if df is None else {"df": df})}
    given = {name: look_up(values, name, data) for name, values in given.items()}
    read = [numbers(values, name) for name, values in given.items()]
    origin = origin_of(given, data)
    columns = dict(zip(given, map(np.array, np.broadcast_arrays(*read)), strict=True))
    _check_ranges(columns, ratios)

    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        centre = np.log(columns["estimate"]) if ratios else columns["estimate"]
        errors, caveat = _standard_errors(centre, columns, level, log)
    centre.flags.writeable = errors.flags.writeable = False
    return Estimates(
        estimate=centre,
        se=errors,
        df=columns.get("df"),
        transform="log" if ratios else "identity",
        caveat=caveat,
        origin=origin,
    )


def check_form(names: tuple[str, ...]) -> None:
    """`names`, in the order of FORMS, must be those of exactly one form."""
    if names in FORMS:
        return
    if names in (("lower",), ("upper",)):
        raise ValueError(f"lower and upper go together; got only {names[0]}")
    raise ValueError(
        "give the uncertainty in one form: se, variance, lower and upper, margin, t or p; "
        f"got {' and '.join(names) or 'none'}"
    )


def _check_ranges(columns: Mapping[str, Floats], ratios: bool) -> None:
    estimate = check_finite(columns["estimate"], "estimate")
    if ratios:
        refuse(estimate <= 0, estimate, "estimate", "must be positive, as it is a ratio")
    for name, values in columns.items():
        if name in ("se", "variance", "margin") or (name == "lower" and ratios):
            refuse(values < 0, values, name, "must not be negative")
        if name == "lower":
            refuse(values > estimate, values, name, "must not be above the estimate")
        elif name == "upper":
            refuse(values < estimate, values, name, "must not be below the estimate")
        elif name == "df":
            refuse(values <= 0, values, name, "must be positive")
        elif name == "p":
            refuse((values < 0) | (values > 1), values, name, "must be from 0 to 1")
            rule = (
                "must be above 0, or it gives no standard error: use another form, or put the "
                "bound that was rounded to 0 in its place, such as 0.0005 for 0.000"
            )
            refuse((values == 0) & ~np.isnan(estimate), values, name, rule)


def _standard_errors(
    centre: Floats, columns: Mapping[str, Floats], level: float, log: bool | None
) -> tuple[Floats, str | None]:
    """With a caveat, if there is one. `centre` is the estimate on the scale of the fit."""
    df = columns.get("df")
    if "se" in columns:
        return columns["se"], None
    if "variance" in columns:
        return np.sqrt(columns["variance"]), None
    if "margin" in columns:
        return columns["margin"] / _critical(1 - level, df), None
    if "lower" in columns:
        return _from_limits(centre, columns["lower"], columns["upper"], level, df, log)
    if "p" in columns:
        return _from_statistic(centre, _critical(columns["p"], df), log)
    t = columns["t"]
    rule = "must have the sign of the estimate" + ("'s log" if log else " (ratios need log=True)")
    refuse((t < 0) & (centre > 0), t, "t", rule)
    return _from_statistic(centre, np.abs(t), log)


def _critical(chance: float | Floats, df: Floats | None) -> Floats:
    """The size that a normal or t variable exceeds with this chance."""
    tail = np.maximum(chance / 2, np.finfo(float).smallest_subnormal)
    return np.abs(t_quantile(np.inf if df is None else df, tail))


def _from_limits(
    centre: Floats, lower: Floats, upper: Floats, level: float, df: Floats | None, log: bool | None
) -> tuple[Floats, str | None]:
    if log is None and _centred_in_logs(centre, lower, upper):
        raise ValueError(f"lower and upper lie evenly about the estimates only in logs: {_RATIOS}")
    one_sided = np.isinf(lower) != np.isinf(upper)
    below, above = (
        (centre - np.log(lower), np.log(upper) - centre)
        if log
        else (centre - lower, upper - centre)
    )
    # A ratio's lower limit of 0 was rounded, so it too leaves only the other side to go by.
    reach = np.where(np.isinf(below + above), np.minimum(below, above), (below + above) / 2)
    se = reach / _critical(1 - level, df)
    if one_sided.any():
        if level <= 0.5:
            raise ValueError(f"level must be above 0.5 for one-sided limits; got {level!r}")
        se = np.where(one_sided, reach / _critical(2 * (1 - level), df), se)

    lean = np.abs(above - below) / (above + below)
    lean = lean[np.isfinite(lean)]
    if lean.sum() <= _LOPSIDED * len(lean):
        return se, None
    return se, (
        "the limits lie far from evenly about the estimates, whose errors are then not normal: "
        "each standard error is taken from the interval's width"
    )


def _centred_in_logs(estimate: Floats, lower: Floats, upper: Floats) -> bool:
    """Whether the estimates are far nearer the limits' geometric means than their midpoints."""
    if (lower < 0).any() or (estimate <= 0).any():
        return False
    centres = np.stack([(lower + upper) / 2, np.sqrt(lower * upper)])
    leans = (centres - estimate) / ((upper - lower) / 2)
    leans = leans[:, np.isfinite(leans).all(axis=0) & (lower > 0)]
    plain, in_logs = leans.sum(axis=1)  # signed, so that rounding cancels
    return bool(plain > max(4 * abs(in_logs), _LEAST_LEAN * leans.shape[1]))


def _from_statistic(centre: Floats, size: Floats, log: bool | None) -> tuple[Floats, str | None]:
    if log is None and not (centre <= 0).any():
        weak = centre[(size < 1) & ~np.isnan(centre)]
        if len(weak) >= _FEWEST_WEAK and 0.8 < np.median(weak) < 1.25:
            raise ValueError(f"the least significant estimates lie about 1, and not 0: {_RATIOS}")
    unknown = ((centre == 0) | (size == 0)) & ~np.isnan(centre + size)
    se = np.where(unknown, np.nan, np.abs(centre) / size)
    if not unknown.any():
        return se, None
    return se, (
        f"{np.count_nonzero(unknown):,} of {len(se):,} rows are taken as missing: no standard "
        f"error follows from an estimate of exactly {1 if log else 0}, a t of 0 or a p of 1"
    )
