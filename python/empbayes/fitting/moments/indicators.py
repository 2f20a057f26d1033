"""A category as columns of a regression, in which each group pays only for its own levels."""

from __future__ import annotations

import operator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from empbayes._support.arrays import Bools, Floats, Ints
from empbayes.data import Batch, Source
from empbayes.fitting.moments.products import Block
from empbayes.model.terms import Term


@dataclass(frozen=True)
class Indicators:
    """A column for each level that a group holds, but level 0. Spare columns are all zeros."""

    input: int
    levels: int
    codes: Ints  # (groups, width): each column's level; a spare one has a level that is absent

    @staticmethod
    def find(source: Source[Batch], groups: int, input: int, levels: int) -> Indicators:
        if groups == 1 or levels < 2:
            return Indicators(input, levels, np.tile(np.arange(1, levels), (groups, 1)))
        held = source.reduce(partial(_held, input, levels), operator.or_)[:, 1:]
        codes = 1 + np.argsort(~held, axis=1, kind="stable")[:, : held.sum(axis=1).max()]
        return Indicators(input, levels, codes)

    @property
    def width(self) -> int:
        return int(self.codes.shape[1])

    def matrix(self, batch: Batch, block: Block) -> NDArray[Any]:
        codes = np.repeat(self.codes[block.members], block.counts, axis=0)
        return np.asarray(batch.covariates[block.rows, self.input, None] == codes)

    def by_level(self, values: NDArray[Any]) -> NDArray[Any]:
        """From (groups, width) to (groups, levels), with zeros for the levels without a column."""
        spread = np.zeros((len(values), self.levels), values.dtype)
        np.put_along_axis(spread, self.codes, values, axis=1)
        return spread

    def term(self, coefficients: Floats) -> Term:
        return Term.levels(self.input, self.by_level(coefficients))


def _held(input: int, levels: int, batch: Batch) -> Bools:
    held = np.zeros((batch.groups, levels), dtype=bool)
    held[batch.group_of_rows(), batch.covariates[:, input].astype(np.intp)] = True
    return held
