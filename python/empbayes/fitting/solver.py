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
    """A fitted prior, and the proof of how near the maximum it is."""

    prior: Prior
    """With a grid, one component for each of its nodes, in its order."""
    log_likelihood: float
    """The mean over rows."""
    gap: float
    """No prior (on the grid, if one was given) has a mean log-likelihood this much higher."""
    converged: bool
    passes: int
    """How many times the gap was taken on all the rows."""
    rows: int
    """How many rows were used."""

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
    """The maximum-likelihood G in `z = tau + nu * N(0, 1)`, `tau ~ G`, among all distributions.

    Rows with a missing value, a `nu` of 0 or infinity, or weight 0 are left out. `weights`
    weights the rows' log-likelihoods. The other options are those of `Npmle`.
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
        options.nodes(),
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
