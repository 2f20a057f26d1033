"""Stephens's adaptive shrinkage: a point mass and normals, all centred at 0."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from empbayes._support.arrays import Floats
from empbayes._support.checks import check_not_negative
from empbayes.data import Job, Source, Standardised, larger, offsets_of
from empbayes.fitting.shapes.base import FittedShape, Shape
from empbayes.fitting.shapes.passes import Candidates, solve

_MOST_SCALES = 200  # a ratio of 1e30; a wider range gets wider steps


@dataclass(frozen=True, kw_only=True)
class ScaleMixture(Shape):
    """A G that peaks at 0 and is symmetric about it, for effects that are mostly small or zero.

    Parameters
    ----------
    null_penalty : float, default=9.0
        This times log(weight at 0) is added to the total log-likelihood, so that the share of zeros
        errs on the high side.

    Notes
    -----
    In the model of `shrink`, theta = m + s · tau with tau ~ G. A shape sees z = (estimate − m) / s,
    whose error has the sd nu = se / s. Here G is a point mass and normals, all centred at 0, as in
    Stephens's adaptive shrinkage. Their scales fall by √2 from 2 √max(z² − nu²) to min(nu) / 10.

    Examples
    --------
    >>> import empbayes as eb
    >>> post = eb.shrink([0.1, -0.4, 0.3, 8.0], 1.0, moments="none", shape=eb.ScaleMixture())
    >>> post.lfdr.round(1)
    array([1., 1., 1., 0.])
    """

    null_penalty: float = 9.0

    def __post_init__(self) -> None:
        check_not_negative("null_penalty", self.null_penalty)

    def fit(self, source: Source[Standardised], job: Job) -> FittedShape:
        excess, precision = source.reduce(_extremes, larger)
        smallest = 0.1 / precision
        largest = np.where(excess > 0, 2 * np.sqrt(np.abs(excess)), 8 * smallest)
        doublings = np.log2(largest / smallest)
        steps = np.clip(np.ceil(2 * doublings), 0, _MOST_SCALES).astype(np.int64)
        doublings_per_step = np.maximum(0.5, doublings / _MOST_SCALES)

        counts = steps + 2
        offsets = offsets_of(counts)
        below_largest = np.repeat(offsets[1:] - 1, counts) - np.arange(offsets[-1])
        fall = 2.0 ** (-below_largest * np.repeat(doublings_per_step, counts))
        scales = np.repeat(largest, counts) * fall
        scales[offsets[:-1]] = 0.0
        candidates = Candidates(offsets, np.zeros_like(scales), scales, self.null_penalty)
        return solve(source, job, candidates=candidates)


def _extremes(rows: Standardised) -> Floats:
    excess = rows.fold(np.maximum, rows.z**2 - rows.nu**2, -np.inf)
    return np.stack([excess, 1 / rows.fold(np.minimum, rows.nu, np.inf)])
