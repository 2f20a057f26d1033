"""The nonparametric maximum-likelihood shape."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from empbayes._core import LARGEST_VALUE, solver
from empbayes._support.arrays import Floats
from empbayes._support.checks import check_count, check_not_negative, check_positive
from empbayes._support.faults import refuse
from empbayes.data import Job, Source, Standardised
from empbayes.data.columns import is_scalar, numbers
from empbayes.fitting.shapes.base import FittedShape, Shape
from empbayes.fitting.shapes.passes import MAX_PASSES, Candidates, solve


@dataclass(frozen=True, kw_only=True, eq=False)
class Npmle(Shape):
    """The G of greatest likelihood, which is discrete: good for means, too sure for intervals.

    Parameters
    ----------
    grid : array-like of shape (nodes,), optional
        Values of tau at which G may put mass; by default any.
    smoothing : float, default=0.0
        Mix normals of this sd in place of point masses.
    tol : float, optional
        Stop once no G has a mean log-likelihood more than this much higher. For n rows the default
        is 1e-6, or (2 / n) log(n / 6.81) where that is positive and smaller.
    max_passes : int, default=40
        The most passes that check this on all the rows.

    Notes
    -----
    In the model of `shrink`, theta = m + s · tau with tau ~ G. A shape sees z = (estimate − m) / s,
    whose error has the sd nu = se / s.

    Examples
    --------
    >>> import empbayes as eb
    >>> model = eb.fit([-5.0, -5.0, 5.0], 1.0, moments="none", shape=eb.Npmle(grid=[-5, 0, 5]))
    >>> model.prior.locations
    array([-5.,  5.])
    """

    grid: object = None
    smoothing: float = 0.0
    tol: float | None = None
    max_passes: int = MAX_PASSES

    def __post_init__(self) -> None:
        check_not_negative("smoothing", self.smoothing)
        if self.tol is not None:
            check_positive("tol", self.tol)
        check_count("max_passes", self.max_passes)
        self._nodes()

    def _nodes(self) -> Floats | None:
        if self.grid is None:
            return None
        if is_scalar(self.grid):
            raise ValueError(
                f"grid must list the nodes, as np.linspace(lowest, highest, 300) does; got "
                f"{self.grid!r}"
            )
        nodes = numbers(self.grid, "grid")
        if not 0 < len(nodes) <= solver.MOST_GRID_NODES:
            raise ValueError(
                f"grid must have 1 to {solver.MOST_GRID_NODES} nodes; it has {len(nodes)}"
            )
        refuse(~(np.abs(nodes) <= LARGEST_VALUE), nodes, "grid", "must be finite")
        return nodes

    def fit(self, source: Source[Standardised], job: Job) -> FittedShape:
        candidates = None
        if (nodes := self._nodes()) is not None:
            nodes = np.unique(nodes)
            offsets = len(nodes) * np.arange(job.groups + 1)
            candidates = Candidates(offsets, np.tile(nodes, job.groups))
        return solve(
            source,
            job,
            candidates=candidates,
            smoothing=self.smoothing,
            tol=self.tol,
            max_passes=self.max_passes,
        )
