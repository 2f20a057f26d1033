"""Robust empirical Bayes intervals (Armstrong, Kolesár and Plagborg-Møller, 2022)."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from empbayes._support.arrays import Floats
from empbayes._support.checks import check_level, check_number
from empbayes._support.errors import warn
from empbayes._support.report import cell_text
from empbayes._support.results import Tabular
from empbayes.assess.critical_value import relative_critical_value
from empbayes.data import Dataset, Extent, Job, Table, read_table
from empbayes.data.frames import Origin
from empbayes.fitting.moments.design import Design
from empbayes.fitting.moments.residuals import Regression


@dataclass(frozen=True, repr=False, eq=False)
class RobustIntervals(Tabular):
    """Linearly shrunk estimates and their intervals; `robust_intervals` returns one.

    Attributes
    ----------
    mean, lower, upper : ndarray of shape (rows,)
        The shrunk estimates, and the ends of their intervals.
    shrinkage : ndarray of shape (rows,)
        The weight that each row's own estimate keeps.
    level : float
        The share of rows that the intervals cover, on average.
    variance, kurtosis : float
        Those of theta about the regression.
    coefficients : dict of str to float
        The regression's, by name.

    Examples
    --------
    >>> import empbayes as eb
    >>> eb.robust_intervals([-2.0, 0.0, 4.0, 6.0], 1.0).shrinkage
    array([0.9, 0.9, 0.9, 0.9])
    """

    mean: Floats
    lower: Floats
    upper: Floats
    shrinkage: Floats
    level: float
    variance: float
    kurtosis: float
    coefficients: dict[str, float]
    origin: Origin

    _numbered = "row"

    def __len__(self) -> int:
        return len(self.mean)

    @property
    def half_length(self) -> Floats:
        """Half of `upper − lower`."""
        return (self.upper - self.lower) / 2

    def _columns(self) -> dict[str, Floats]:
        return {name: getattr(self, name) for name in ("mean", "lower", "upper", "shrinkage")}

    def _title(self) -> str:
        return f"Robust {100 * self.level:g}% intervals"

    def _notes(self) -> list[str]:
        listed = ", ".join(f"{name} {cell_text(each)}" for name, each in self.coefficients.items())
        return [
            f"Regression: {listed}",
            f"About it, theta has variance {self.variance:.4g} and kurtosis {self.kurtosis:.4g}.",
        ]


def robust_intervals(
    estimate: object = None,
    se: object = None,
    *,
    data: object = None,
    covariates: object = None,
    categorical: object = None,
    weights: object = None,
    level: float = 0.95,
    kurtosis: float | None = None,
) -> RobustIntervals:
    """Find intervals that cover on average over rows, whatever the prior's shape.

    Parameters
    ----------
    estimate : array-like of shape (rows,), str or Estimates, optional
        The noisy estimates, or the name of a column of `data`; by default its column "estimate". A
        result of `proportions`, `rates` or the like is passed alone.
    se : float, array-like of shape (rows,) or str, optional
        Their standard errors; by default the column "se". A row with se 0 is exact, and one with an
        infinite se gets the prior.
    data : data frame or dict, optional
        Holds the columns that other arguments name.
    covariates, categorical : array-like or names, optional
        Columns that predict theta, as in `shrink`.
    weights : array-like of shape (rows,) or str, optional
        The rows' weights in the regression and the moments; equal by default. Where se varies
        widely, 1/se² is the usual choice.
    level : float, default=0.95
        The share of rows to cover, on average.
    kurtosis : float, optional
        A bound to use in place of the estimate; `inf` relies on the variance alone.

    Returns
    -------
    RobustIntervals
        The shrunk estimates and their intervals.

    Notes
    -----
    An estimate moves towards a regression on the covariates, and keeps the weight v / (v + se²),
    where v is the variance of theta about it. The interval is wide enough for the worst prior with
    that variance and kurtosis, which are assumed not to depend on se (Armstrong, Kolesár and
    Plagborg-Møller, 2022).

    Examples
    --------
    >>> import empbayes as eb
    >>> found = eb.robust_intervals([-2.0, 0.0, 4.0, 6.0], 1.0)
    >>> found.mean, found.half_length.round(1)
    (array([-1.6,  0.2,  3.8,  5.6]), array([1.9, 1.9, 1.9, 1.9]))
    """
    alpha = 1 - check_level(level)
    if kurtosis is not None:
        check_number("kurtosis", kurtosis, lambda x: x >= 1, "at least 1")
    table = read_table(
        estimate, se, data=data, covariates=covariates, categorical=categorical, weights=weights
    )
    if table.df is not None:
        warn("robust_intervals takes se as exact, and under-covers where df is small")
    fitted, coefficients = _regress(table)
    residual = table.estimate - fitted
    sd, estimated_kurtosis = _moments(table, residual)
    kurtosis = estimated_kurtosis if kurtosis is None else float(kurtosis)

    # With m2 = se² / variance, the weight is 1 / (1 + m2) and the error's size sd √(m2 / (1 + m2)).
    present = ~table.missing
    with np.errstate(divide="ignore", over="ignore"):
        ratio = np.where(present, table.se, np.nan) / sd
        shrinkage = 1 / (1 + ratio**2)
        reach = sd / np.hypot(1, 1 / ratio)
        reach[present] *= relative_critical_value(2 * np.log(ratio[present]), kurtosis, alpha)
    mean = np.where(shrinkage == 1, table.estimate, fitted + shrinkage * residual)
    mean, lower, upper = table.schema.likelihood.to_results(mean + np.outer([0, -1, 1], reach))
    return RobustIntervals(
        mean, lower, upper, shrinkage, level, sd * sd, kurtosis, coefficients, table.origin
    )


def _regress(table: Table) -> tuple[Floats, dict[str, float]]:
    """Every row's fitted value, and the coefficients; that of a dropped column is NaN."""
    source = Dataset(table).source
    design = Design.fit(source, Job(source.reduce(Extent.of), 0), table.schema)
    regression = Regression.fit(source, design, lambda batch: np.ones(len(batch.se)))
    every_row = table.batch(slice(None), np.array([0, len(table)]))
    level, slopes = regression.intercept[0], regression.coefficients
    named = zip(design.names, np.where(regression.kept, slopes, np.nan)[0].tolist(), strict=True)
    intercept = float(level - design.centre[0] @ slopes[0])
    return level + design.predict(every_row, slopes), {"intercept": intercept, **dict(named)}


def _moments(table: Table, residual: Floats) -> tuple[float, float]:
    """The sd and kurtosis of theta about the regression, each with the paper's floor."""
    e, se = residual[table.usable], table.se[table.usable]
    a = np.ones(len(e)) if table.weights is None else table.weights[table.usable]
    a = a / a.sum()
    unit = max(np.abs(e).max(), se.max())  # so that eighth powers cannot overflow
    e2, v = (e / unit) ** 2, (se / unit) ** 2
    av, av2 = a * v, a * v * v
    variance = max(a @ (e2 - v), 2 * (av / av.sum()) @ av)
    fourth = a @ (e2 * (e2 - 6 * v)) + 3 * av2.sum()
    floor = 32 * (av2 / av2.sum()) @ av2
    kurtosis = max(fourth / variance / variance, 1 + floor / variance / variance)
    return float(unit * np.sqrt(variance)), float(kurtosis)
