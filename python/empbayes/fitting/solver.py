"""`npmle`: the solver on its own, for rows that are already standardised."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from empbayes._core import SMALLEST_SE, solver
from empbayes._support.arrays import Floats
from empbayes._support.checks import check_threads
from empbayes._support.errors import warn
from empbayes._support.report import Report, TextTable
from empbayes._support.results import Result
from empbayes.data.columns import check_aligned, is_scalar, numbers
from empbayes.fitting.shapes.npmle import Npmle
from empbayes.fitting.shapes.passes import MAX_PASSES, warn_of_gap
from empbayes.model.prior import Prior


@dataclass(frozen=True, repr=False)
class NpmleFit(Result):
    """A fitted prior, and the proof of how near the maximum it is; `npmle` returns one.

    Attributes
    ----------
    prior : Prior
        With a grid, one component for each of its nodes, in its order.
    log_likelihood : float
        The mean over rows.
    gap : float
        No prior (on the grid, if one was given) has a mean log-likelihood this much higher.
    converged : bool
        Whether the gap reached the tolerance.
    passes : int
        How many times the gap was taken on all the rows.
    rows : int
        How many rows were used.

    Examples
    --------
    >>> import empbayes as eb
    >>> found = eb.npmle([-5.0, -5.0, 5.0], 1.0)
    >>> found.converged, found.rows
    (True, 3)
    """

    prior: Prior
    log_likelihood: float
    gap: float
    converged: bool
    passes: int
    rows: int

    def _report(self) -> Report:
        facts = [
            ("Rows", f"{self.rows:,}"),
            ("Log-likelihood", f"{self.log_likelihood:.6g} per row"),
            ("Certificate", f"gap {self.gap:.2g}: {'NOT ' * (not self.converged)}converged"),
        ]
        return Report([TextTable("NPMLE", (), facts), self.prior._report()])


def npmle(
    z: object,
    nu: object,
    *,
    weights: object = None,
    grid: object = None,
    smoothing: float = 0.0,
    tol: float | None = None,
    max_passes: int = MAX_PASSES,
    threads: int | None = None,
) -> NpmleFit:
    """Find the prior of greatest likelihood among all distributions.

    Parameters
    ----------
    z : array-like of shape (rows,)
        The observations. Rows with a missing value, a `nu` of 0 or infinity, or weight 0 are left
        out.
    nu : float or array-like of shape (rows,)
        The standard deviations of their errors.
    weights : array-like of shape (rows,), optional
        Weights of the rows' log-likelihoods; only their ratios matter.
    grid : array-like of shape (nodes,), optional
        Where G may put mass; by default anywhere.
    smoothing : float, default=0.0
        Mix normals of this sd in place of point masses.
    tol : float, optional
        Stop once no G has a mean log-likelihood more than this much higher. For n rows the default
        is 1e-6, or (2 / n) log(n / 6.81) where that is positive and smaller.
    max_passes : int, default=40
        The most passes that check this on all the rows.
    threads : int, optional
        By default every core. Results do not depend on it.

    Returns
    -------
    NpmleFit
        The prior G, and its certificate.

    Notes
    -----
    The model is z = tau + nu · N(0, 1) with tau ~ G. The nonparametric maximum-likelihood estimate
    maximises the mean of log ∫ N(z; tau, nu²) dG(tau) over the rows, and is discrete.

    Examples
    --------
    >>> import empbayes as eb
    >>> prior = eb.npmle([-5.0, -5.0, 5.0], 1.0, grid=[-5, 0, 5]).prior
    >>> prior.weights.round(2)
    array([0.67, 0.  , 0.33])
    """
    options = Npmle(grid=grid, smoothing=smoothing, tol=tol, max_passes=max_passes)
    check_aligned({"z": z, "nu": nu, "weights": weights})
    centres = numbers(z, "z")

    def per_row(values: object, name: str) -> Floats:
        column = numbers(values, name)
        return np.repeat(column, len(centres)) if is_scalar(values) else column

    errors = per_row(nu, "nu")
    masses, locations, log_likelihood, gap, converged, passes, rows = solver.npmle(
        centres,
        errors,
        None if weights is None else per_row(weights, "weights"),
        options._nodes(),
        smoothing,
        tol or 0.0,
        max_passes,
        check_threads(threads),
    )
    if rows < len(errors) and (exact := np.count_nonzero(errors < SMALLEST_SE)):
        warn(f"{exact} of {len(errors)} rows have nu = 0, and were left out of the fit")
    if not converged:
        warn_of_gap(gap)
    prior = Prior(masses, locations, smoothing)
    return NpmleFit(prior, log_likelihood, gap, converged, passes, rows)
