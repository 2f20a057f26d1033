"""A kernel density estimate of the prior (Law, Bühlmann and Ritov, §5.2)."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

import numpy as np

from empbayes._support.arrays import Floats, Ints
from empbayes._support.checks import check_positive
from empbayes.data import Job, Source, Standardised
from empbayes.fitting.shapes.base import FittedShape
from empbayes.fitting.shapes.gaussian import FromNormal, NormalFit
from empbayes.model.mixtures import Mixtures

_EXACT_ROWS = 128  # up to here, cells are so narrow that only near ties share one
_EVEN_CELLS = 32  # on each side of the mean; further out, cells widen geometrically
_EXACT_EVEN_CELLS = 2**24
_CELL_BITS = 36  # a key holds the group above these bits and the cell in them

_Cells = tuple[Ints, Floats]  # sorted keys, and for each the sums of 1, r and r²


@dataclass(frozen=True, kw_only=True)
class Kde(FromNormal):
    """G as a kernel density estimate, for errors that are small beside the effects.

    Parameters
    ----------
    bandwidth : float, optional
        b, in standard deviations of the estimates. For n rows the default is 0.9 n^(−1/5).

    Notes
    -----
    In the model of `shrink`, theta = m + s · tau with tau ~ G. A shape sees z = (estimate − m) / s,
    whose error has the sd nu = se / s. Here G is the mean of N(z, b²) over the rows. Above 128
    rows, the kernels in each cell of width b are merged into one with their mean and variance,
    which moves the density by about 0.1%.

    References
    ----------
    Law, Bühlmann and Ritov, "Distributional Robustness and Transfer Learning Through Empirical
    Bayes". Section 5.2.

    Examples
    --------
    >>> import empbayes as eb
    >>> eb.fit([-2.0, 0.0, 5.0], 0.1, moments="none", shape=eb.Kde()).prior.weights.round(2)
    array([0.33, 0.33, 0.33])
    """

    bandwidth: float | None = None

    def __post_init__(self) -> None:
        if self.bandwidth is not None:
            check_positive("bandwidth", self.bandwidth)

    def _fit_from(self, normal: NormalFit, source: Source[Standardised], job: Job) -> FittedShape:
        b = normal.reference_bandwidth if self.bandwidth is None else self.bandwidth * normal.spread
        exact = job.extent.rows <= _EXACT_ROWS
        even = np.where(exact, _EXACT_EVEN_CELLS, _EVEN_CELLS)
        reach = np.maximum(_EVEN_CELLS * b, 2 * normal.spread)
        keys, sums = source.reduce(partial(_cells, normal.mean, reach, even), _merge_cells)

        group = keys >> _CELL_BITS
        mean = sums[1] / sums[0]
        # Rounding must not part equal scales: the engine is quicker on components that share one.
        within = np.where(exact[group], 0.0, np.maximum(sums[2] / sums[0] - mean**2, 0.0))
        return FittedShape(
            Mixtures(
                offsets=np.searchsorted(group, np.arange(job.groups + 1)),
                weights=sums[0] / np.bincount(group, sums[0])[group],
                locations=normal.mean[group] + mean,
                scales=np.sqrt(b[group] ** 2 + within),
                null_mass=np.zeros(job.groups),
            )
        )


def _cells(centre: Floats, reach: Floats, even: Floats, batch: Standardised) -> _Cells:
    r = batch.z - batch.spread(centre)
    cell = np.floor(batch.spread(even) * np.arcsinh(r / batch.spread(reach))).astype(np.int64)
    middle = (np.arange(batch.groups) << _CELL_BITS) + (1 << (_CELL_BITS - 1))
    w = np.ones_like(r) if batch.weights is None else batch.weights
    return _collect(np.repeat(middle, batch.counts) + cell, np.array([w, w * r, w * r * r]))


def _merge_cells(one: _Cells, other: _Cells) -> _Cells:
    return _collect(np.concatenate([one[0], other[0]]), np.hstack([one[1], other[1]]))


def _collect(keys: Ints, terms: Floats) -> _Cells:
    distinct, position = np.unique(keys, return_inverse=True)
    return distinct, np.array([np.bincount(position, term) for term in terms], dtype=np.float64)
