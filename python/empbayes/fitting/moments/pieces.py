"""Columns that are piecewise polynomials in one input: cubic B-splines."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from empbayes._support.arrays import Floats
from empbayes.data import Batch
from empbayes.fitting.moments.products import Block
from empbayes.model.terms import Term

_ROUNDING = 1e-11  # a B-spline this small is 0, and must not be fitted as if it were not


@dataclass(frozen=True)
class Pieces:
    """Functions laid out as in a `Term`. With a constant, they span the model for this input."""

    input: int
    breaks: Floats  # (groups, pieces + 1)
    coefficients: Floats  # (groups, pieces, degree + 1, functions)

    @staticmethod
    def cubic(input: int, breaks: Floats) -> Pieces:
        """All the B-splines but the first, by Cox and de Boor's recursion on their coefficients."""
        knots = np.pad(breaks, ((0, 0), (3, 3)), mode="edge")[:, None, None, :]
        groups, pieces = len(breaks), breaks.shape[1] - 1
        starts = breaks[:, :-1, None, None]
        splines = np.zeros((groups, pieces, 4, pieces + 6))
        splines[:, :, 0] = np.eye(pieces, pieces + 6, 3) * (np.diff(breaks) > 0)[:, :, None]
        for degree in (1, 2, 3):
            low, high = knots[..., :-degree], knots[..., degree:]
            scaled = splines / np.where(high > low, high - low, np.inf)
            rising = (starts - low) * scaled + np.roll(scaled, 1, axis=2)  # times (x − low)
            splines = rising[..., :-1] + (splines - rising)[..., 1:]
        return Pieces(input, breaks, splines[..., 1:])

    @property
    def width(self) -> int:
        return int(self.coefficients.shape[3])

    def matrix(self, batch: Batch, block: Block) -> Floats:
        x = batch.input(self.input)[block.rows]
        group = np.repeat(np.arange(block.members.start, block.members.stop), block.counts)
        piece = np.sum(x[:, None] >= block.select(self.breaks)[:, 1:-1], axis=1)
        powers = np.vander(x - self.breaks[group, piece], self.coefficients.shape[2], True)
        values = np.einsum("id,idk->ik", powers, self.coefficients[group, piece])
        return np.where(values > _ROUNDING, values, 0.0)

    def term(self, coefficients: Floats) -> Term:
        """The sum of the functions times `coefficients`, which are (groups, width)."""
        combined = np.einsum("gpdk,gk->gpd", self.coefficients, coefficients)
        return Term(self.input, self.breaks, combined)
