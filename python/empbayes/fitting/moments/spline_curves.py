"""The splines of every group while they are fitted, and where they start."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

import numpy as np

from empbayes._core import spline
from empbayes._support.arrays import Bools, Floats, Ints
from empbayes.data import Batch, Job, Source, offsets_of
from empbayes.model.terms import LOG_SE, Term

_MOST_SUSPECTS = 12
_MOST_STRAYS = 32
_FENCE = 0.75  # how far the splines may reach past the bulk of x, as a share of its range


@dataclass(frozen=True, kw_only=True)
class Curves:
    """Cubic splines for m and log s² in x, with evenly spaced knots from `low` to `high`.

    The core updates the arrays in place, between passes.
    """

    input: int  # x, as a term names it
    pieces: Ints
    first_node: Ints  # (groups + 1,), in a pass's sums
    low: Floats
    high: Floats
    cutoff: Floats  # a standardised residual loses weight from here, and has none from twice it
    # (groups, pieces, 4), in powers of the position within the piece. Every group is padded with
    # at least one piece that holds its last value.
    mean: Floats
    log_variance: Floats
    error: Floats  # the variance of m at each knot, padded likewise
    settled: Bools  # passes and updates leave these groups alone

    @staticmethod
    def start(source: Source[Batch], job: Job, input: int) -> Curves:
        """Constants from order statistics, wide enough for every row but an outlier: one pass."""
        rows = job.extent.rows
        suspects = most_outliers(rows)
        strays = np.minimum(rows // 5, np.minimum(2 + rows // 50, _MOST_STRAYS))
        depth = int(max(suspects.max(), strays.max())) + 1
        tails = source.reduce(partial(_tails, input, depth), merge_largest)
        groups = np.arange(job.groups)

        top, bottom = tails[groups, 0, strays], -tails[groups, 1, strays]
        high = np.minimum(tails[:, 0, 0], top + _FENCE * (top - bottom))
        low = np.maximum(-tails[:, 1, 0], bottom - _FENCE * (top - bottom))
        rounding = 1e-6 if input == LOG_SE else 1e-12 * np.abs(high) + 1e-60
        low = np.where(high - low > rounding, low, high)

        top, bottom, least_se = tails[groups, 2:, suspects].T * [[1], [-1], [-1]]
        pieces = np.clip(1.3 * np.cbrt(rows), 2, spline.MOST_PIECES).astype(np.int64)
        mean, log_variance = np.zeros((2, job.groups, pieces.max() + 1, 4))
        mean[:, :, 0] = (top + bottom)[:, None] / 2
        log_variance[:, :, 0] = 2 * np.log(np.maximum(top - bottom, 0) / 2 + least_se)[:, None]
        return Curves(
            input=input,
            pieces=pieces,
            first_node=offsets_of(pieces * spline.NODES_PER_PIECE + 1),
            low=low,
            high=high,
            cutoff=np.full(job.groups, spline.LEAST_CUTOFF),
            settled=np.zeros(job.groups, dtype=bool),
            error=np.zeros((job.groups, mean.shape[1] + 1)),
            mean=mean,
            log_variance=log_variance,
        )

    def term(self, coefficients: Floats) -> Term:
        """From polynomials laid out like `mean`."""
        width = ((self.high - self.low) / self.pieces)[:, None]
        left = np.maximum(self.pieces[:, None] - np.arange(coefficients.shape[1] + 1), 0)
        powers = np.where(width > 0, width, np.inf) ** -np.arange(coefficients.shape[2])
        return Term(self.input, self.high[:, None] - left * width, coefficients * powers[:, None])

    def joining(self, values: Floats) -> Term:
        """Straight lines between values at the knots."""
        return self.term(np.stack([values[:, :-1], np.diff(values)], axis=2))


def most_outliers(rows: Ints) -> Ints:
    """How many rows on each side can be outliers. Any more than that are the prior's own tail."""
    return np.minimum(rows // 5, np.minimum(1 + np.cbrt(rows) / 2, _MOST_SUSPECTS).astype(np.int64))


def merge_largest(first: Floats, second: Floats) -> Floats:
    """Both hold largest values, in falling order along the last axis."""
    both = np.sort(np.concatenate([first, second], axis=-1))
    return both[..., : -first.shape[-1] - 1 : -1]


def _tails(input: int, depth: int, batch: Batch) -> Floats:
    """(groups, 5, depth): the largest values of ±x, of ±estimate less its noise, and of −se."""
    x, noise = batch.input(input), 2 * batch.se
    columns = (x, -x, batch.estimate - noise, -batch.estimate - noise, -batch.se)
    return np.stack([spline.largest(c, batch.offsets, depth) for c in columns], axis=1)
