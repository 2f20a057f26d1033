"""Group-linear shrinkage within bins of se (Weinstein, Ma, Brown and Zhang, 2018)."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from empbayes._support.arrays import Floats, Ints
from empbayes._support.checks import check_count
from empbayes.data import Batch, Job, Source
from empbayes.fitting.moments.base import FittedMoments
from empbayes.fitting.moments.cells import SAME_SE, Cells, estimates_by_log_se
from empbayes.fitting.moments.constant import VANISHING, vanishing_variance
from empbayes.fitting.moments.curves import log_se_span
from empbayes.fitting.moments.residuals import ResidualMoments
from empbayes.model.terms import LOG_SE, Term

MOST_BINS = 1000


@dataclass(frozen=True, kw_only=True)
class Binned(ResidualMoments):
    """Within each bin of log se, m is the mean and s / se is constant.

    Parameters
    ----------
    bins : int, optional
        The number of bins, of equal width; by default the cube root of the number of rows.

    Notes
    -----
    In the model of `shrink`, theta = m + s · tau: m is the prior's location and s its scale. With a
    standard normal shape, each of a bin's k rows moves to its mean by the share min(1, c ·
    mean(se²) / S²), where S² is the estimates' variance and c = 1 − 2 max(se²) / (mean(se²) (k −
    1)). A bin too small for c > 0 joins a neighbour (Weinstein, Ma, Brown and Zhang, 2018).

    Examples
    --------
    >>> import numpy as np
    >>> import empbayes as eb
    >>> rng = np.random.default_rng(0)
    >>> se = rng.uniform(0.5, 2.0, 1000)
    >>> theta = rng.normal(np.log(se), 1.0)
    >>> estimate = rng.normal(theta, se)
    >>> eb.fit(estimate, se, moments=eb.Binned(bins=2)).moments([0.5, 2.0])[0].round(1)
    array([-0.3,  0.3])
    """

    ignores_own_error = True

    bins: int | None = None

    def __post_init__(self) -> None:
        if self.bins is not None:
            check_count("bins", self.bins, 1, MOST_BINS)

    def fit_residuals(self, source: Source[Batch], job: Job) -> FittedMoments:
        cells = estimates_by_log_se(source, job)
        usual = np.minimum(np.cbrt(job.extent.rows + 0.5).astype(np.int64), MOST_BINS)
        bins = np.where(cells.counts > 1, usual if self.bins is None else self.bins, 1)
        most = int(bins.max())
        # Bins start a hair early, so that rounding cannot decide the side of a row on an edge.
        lowest, width = job.extent.lowest_log_se - SAME_SE, log_se_span(job) / bins
        position = (cells.x - cells.spread(lowest)) / cells.spread(np.maximum(width, SAME_SE))
        within = np.minimum(position.astype(np.int64), np.repeat(bins - 1, cells.counts))
        slot = np.repeat(np.arange(job.groups) * most, cells.counts) + within

        merged = _merge_small(_noise(cells, slot, most).reshape(3, job.groups, most))
        mean, share = _shrinkage(cells, merged.ravel()[slot], most)
        starts = lowest[:, None] + width[:, None] * np.minimum(np.arange(most), bins[:, None] - 1)
        starts[:, 0] = job.extent.lowest_log_se
        starts = np.maximum.accumulate(starts, axis=1)
        breaks = np.column_stack([starts, job.extent.highest_log_se])
        log_variance = np.log((1 - share) / share)[merged] + 2 * starts  # b = se² / (s² + se²)
        return FittedMoments(
            mean=(Term(LOG_SE, breaks, mean[merged][:, :, None]),),
            variance=(Term(LOG_SE, breaks, np.stack([log_variance, 0 * starts + 2], axis=2)),),
            floor=vanishing_variance(job),
            log_variance=True,
        )


def _noise(cells: Cells, slot: Ints, bins: int) -> Floats:
    """The rows, the sum of se² and the largest se² in each slot."""
    noise, size = np.exp(2 * cells.x), cells.groups * bins
    largest = np.zeros(size)
    np.maximum.at(largest, slot, noise)
    rows = np.bincount(slot, cells.weights, size)
    return np.stack([rows, np.bincount(slot, cells.weights * noise, size), largest])


def _correction(noise: Floats) -> Floats:
    """c, or 0 where the bin is too small."""
    rows, total, largest = noise
    room = total * (rows - 1)
    enough = room > 2 * largest * rows * (1 + SAME_SE)
    return np.where(enough, 1 - 2 * largest * rows / np.where(enough, room, 1.0), 0.0)


def _join(first: Floats, second: Floats) -> Floats:
    return np.stack([first[0] + second[0], first[1] + second[1], np.maximum(first[2], second[2])])


def _merge_small(noise: Floats) -> Ints:
    """(groups, bins): the slot of the merged bin that each one joins.

    Bins gather upwards until they are large enough. What is left at the top joins the bin below,
    unless it would make that one too small: then it stays apart, and is not shrunk.
    """
    _, groups, bins = noise.shape
    merged = np.empty((groups, bins), dtype=np.int64)
    closed = np.zeros(groups, dtype=np.int64)
    last, gathered = np.zeros((3, groups)), np.zeros((3, groups))
    for j in range(bins):
        merged[:, j] = closed
        gathered = _join(gathered, noise[:, :, j])
        enough = _correction(gathered) > 0
        closed += enough
        last, gathered = np.where(enough, gathered, last), np.where(enough, 0.0, gathered)
    top = closed - (_correction(_join(last, gathered)) > 0)
    slots: Ints = np.minimum(merged, top[:, None]) + bins * np.arange(groups)[:, None]
    return slots


def _shrinkage(cells: Cells, slot: Ints, bins: int) -> tuple[Floats, Floats]:
    """Each slot's mean, and its b, kept strictly between 0 and 1."""
    noise = _noise(cells, slot, bins)
    rows = np.where(noise[0] > 0, noise[0], 1.0)
    mean = np.bincount(slot, cells.weights * cells.y, len(rows)) / rows
    squares = np.square(cells.y - mean[slot]) + cells.y_variance
    scatter = np.bincount(slot, cells.weights * squares, len(rows))
    expected = _correction(noise) * noise[1] / rows * (rows - 1)
    share = expected / np.maximum(np.maximum(scatter, expected), 1e-300)
    return mean, np.clip(share, VANISHING, 1 - VANISHING)
