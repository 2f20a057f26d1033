"""A shape fitted apart within bins of se (Chen, §2.4.2)."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass, replace
from functools import partial

import numpy as np

from empbayes._support.arrays import Bools, Floats
from empbayes._support.checks import check_count
from empbayes.data import Batch, Extent, Job, Source, Standardised, by_group
from empbayes.fitting.moments.cells import CellGrid
from empbayes.fitting.shapes.base import Certificate, FittedShape, Shape
from empbayes.fitting.shapes.names import shape_of

MOST_BINS = 1000


@dataclass(frozen=True)
class WithinBins(Shape):
    """A separate G for each bin of se. Bins hold equal numbers of rows, as far as ties allow.

    Parameters
    ----------
    shape : str or Shape, default="npmle"
        The shape to fit in each bin.
    bins : int, default=5
        The number of bins in each group.

    Notes
    -----
    In the model of `shrink`, theta = m + s · tau with tau ~ G. A shape sees z = (estimate − m) / s,
    whose error has the sd nu = se / s.

    References
    ----------
    Chen, "Empirical Bayes When Estimation Precision Predicts Parameters". Section 2.4.2.

    Examples
    --------
    >>> import numpy as np
    >>> import empbayes as eb
    >>> rng = np.random.default_rng(0)
    >>> se = rng.uniform(0.5, 2.0, 1000)
    >>> theta = rng.normal(np.log(se), 1.0)
    >>> estimate = rng.normal(theta, se)
    >>> len(eb.fit(estimate, se, shape=eb.WithinBins("gaussian", bins=3)).priors.within_bins())
    3
    """

    shape: Shape | str = "npmle"
    _: KW_ONLY
    bins: int = 5

    def __post_init__(self) -> None:
        check_count("bins", self.bins, 1, MOST_BINS)
        if isinstance(shape_of(self.shape), WithinBins):
            raise ValueError("shape must not itself be a WithinBins")

    def fit(self, source: Source[Standardised], job: Job) -> FittedShape:
        breaks = self._breaks(source, job)
        binned = source.map(partial(_regroup, breaks), keep=True)
        extent = binned.reduce(_extent)
        occupied = extent.rows > 0
        fitted = shape_of(self.shape).fit(
            binned.map(partial(_drop_empty, occupied)), self._inner_job(job, extent, occupied)
        )
        # An empty bin takes the mixture above it; a group's last bin is never empty.
        taken = np.cumsum(occupied, dtype=np.int64) - occupied
        report = fitted.certificate and Certificate._make(
            each[taken] for each in fitted.certificate
        )
        notes = (f"Shape fitted within {self.bins} bins of se", *fitted.notes)
        return FittedShape(fitted.mixtures.take(taken), report, breaks, notes)

    def _breaks(self, source: Source[Standardised], job: Job) -> Floats:
        """Midway between neighbouring values of log se, or below them all where ties leave none."""
        cells = CellGrid.in_log_se(job).collect(source, _log_se_and_z)
        below, last = cells.quantile_cells(self.bins), cells.offsets[1:, None] - 1
        middle = (cells.x[below] + cells.x[np.minimum(below + 1, last)]) / 2
        return np.sort(np.where(below < last, middle, job.extent.lowest_log_se[:, None] - 1))

    def _inner_job(self, job: Job, extent: Extent, occupied: Bools) -> Job:
        """Each occupied bin as a group. Its estimates lie within the range of its own group's."""
        parent = np.flatnonzero(occupied) // self.bins
        copies = extent.rows.reshape(-1, self.bins).sum(axis=1) // job.extent.rows  # 2 if mirrored
        inner = Extent(
            extent.rows[occupied] // copies[parent],
            extent.weight[occupied],
            extent.lowest_log_se[occupied],
            extent.highest_log_se[occupied],
            job.extent.lowest_estimate[parent],
            job.extent.highest_estimate[parent],
        )
        return replace(job, extent=inner)


def _log_se_and_z(batch: Standardised) -> tuple[Floats, Floats]:
    return np.log(batch.se), batch.z


def _regroup(breaks: Floats, batch: Standardised) -> Standardised:
    """The rows with each bin of each group as a group."""
    bins, log_se = breaks.shape[1] + 1, np.log(batch.se)
    slot = batch.group_of_rows() * bins
    for edge in breaks.T:
        slot += log_se >= batch.spread(edge)
    order = by_group(slot)
    return batch.take(order, np.searchsorted(slot[order], np.arange(batch.groups * bins + 1)))


def _extent(rows: Standardised) -> Extent:
    columns = {"estimate": rows.z, "se": rows.se, "covariates": np.empty((len(rows.z), 0))}
    return Extent.of(Batch(offsets=rows.offsets, weights=rows.weights, **columns))


def _drop_empty(occupied: Bools, batch: Standardised) -> Standardised:
    return replace(batch, offsets=batch.offsets[np.append(occupied, True)])
