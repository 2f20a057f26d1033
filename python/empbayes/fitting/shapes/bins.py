"""A shape fitted apart within bins of se (Chen, §2.4.2)."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass, replace
from functools import partial

import numpy as np

from empbayes._support.arrays import Bools, Floats, Ints
from empbayes.data.batches import Batch, Extent, Job, Source, Standardised, by_group
from empbayes.fitting.methods import shape_of
from empbayes.fitting.moments.cells import CellGrid
from empbayes.fitting.moments.options import check_count_up_to
from empbayes.fitting.shapes.base import Certificate, FittedShape, Mixtures, Shape

MOST_BINS = 1000


@dataclass(frozen=True)
class WithinBins(Shape):
    """A separate G for each bin of se. Bins hold equal numbers of rows, as far as ties allow.

    Args:
        shape: The shape to fit in each bin, as a name or an options object.
        bins: The number of bins in each group.
    """

    shape: Shape | str = "npmle"
    _: KW_ONLY
    bins: int = 5

    def __post_init__(self) -> None:
        check_count_up_to("bins", self.bins, 1, MOST_BINS)
        if isinstance(shape_of(self.shape), WithinBins):
            raise ValueError("shape must not itself be a WithinBins")

    def fit(self, source: Source[Standardised], job: Job) -> FittedShape:
        breaks = self._breaks(source, job)
        binned = source.map(partial(_regroup, breaks))
        extent = binned.reduce(_extent)
        occupied = extent.rows > 0
        fitted = shape_of(self.shape).fit(
            binned.map(partial(_drop_empty, occupied)), self._inner_job(job, extent, occupied)
        )
        # An empty bin takes the mixture above it; a group's last bin is never empty.
        taken = np.cumsum(occupied, dtype=np.int64) - occupied
        report = fitted.certificate
        if report is not None:
            report = Certificate(
                report.log_likelihood[taken], report.gap[taken], report.converged[taken]
            )
        notes = (f"Shape fitted within {self.bins} bins of se", *fitted.notes)
        return FittedShape(_take(fitted.mixtures, taken), report, breaks, notes)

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
    return Standardised(
        offsets=np.searchsorted(slot[order], np.arange(batch.groups * bins + 1)),
        weights=None if batch.weights is None else batch.weights[order],
        z=batch.z[order],
        nu=batch.nu[order],
        zero=batch.zero[order],
        se=batch.se[order],
    )


def _extent(batch: Standardised) -> Extent:
    none = np.empty((len(batch.z), 0))
    return Extent.of(
        Batch(
            offsets=batch.offsets,
            weights=batch.weights,
            estimate=batch.z,
            se=batch.se,
            covariates=none,
        )
    )


def _drop_empty(occupied: Bools, batch: Standardised) -> Standardised:
    return replace(batch, offsets=batch.offsets[np.append(occupied, True)])


def _take(mixtures: Mixtures, taken: Ints) -> Mixtures:
    sizes = np.diff(mixtures.offsets)[taken]
    offsets = np.concatenate([[0], np.cumsum(sizes)])
    parts = np.arange(offsets[-1]) + np.repeat(mixtures.offsets[taken] - offsets[:-1], sizes)
    return Mixtures(
        offsets,
        mixtures.weights[parts],
        mixtures.locations[parts],
        mixtures.scales[parts],
        mixtures.null_mass[taken],
    )
