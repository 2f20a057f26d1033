"""Rows summarised within narrow cells of one input: all that a smoother in log se needs."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import numpy as np

from empbayes._core import local_linear
from empbayes._support.arrays import Floats, Ints
from empbayes.data import Batch, Grouped, Job, Source

Rows = TypeVar("Rows", bound=Grouped)

SAME_SE = 1e-9  # values of log se that span less than this differ only by rounding
_CELL_WIDTH = 0.002  # in log se
_FEWEST_CELLS, _MOST_CELLS = 1 << 12, 1 << 15
_EXACT = 1 << 30  # so many cells that only ties share one


@dataclass(frozen=True, kw_only=True)
class Cells(Grouped):
    """Each group's occupied cells in order of x. A cell's weight is the sum of its rows'."""

    weights: Floats
    table: Floats  # the core's cells, one to a row

    @staticmethod
    def of(offsets: Ints, table: Floats) -> Cells:
        return Cells(offsets=offsets, weights=table[:, 2], table=table)

    def __add__(self, other: Cells) -> Cells:
        merged = local_linear.merge(self.offsets, self.table, other.offsets, other.table)
        return Cells.of(*merged)

    @property
    def x(self) -> Floats:
        return self.table[:, 3]

    @property
    def y(self) -> Floats:
        return self.table[:, 4]

    @property
    def y_variance(self) -> Floats:
        return self.table[:, 5] / self.weights

    def average(self, values: Floats) -> Floats:
        """Each group's mean over its rows of a value per cell."""
        return self.total(values) / self.fold(np.add, self.weights, 0.0)

    def quantile_cells(self, parts: int) -> Ints:
        """(groups, parts − 1): the cells in which each group's weight passes j / parts of it."""
        shares = self.weights / self.spread(self.fold(np.add, self.weights, 0.0))
        passed = np.concatenate([[0.0], np.cumsum(shares)])
        first, end = self.offsets[:-1, None], self.offsets[1:, None]
        levels = passed[first] + np.arange(1, parts) / parts - 1e-9
        found: Ints = np.clip(np.searchsorted(passed, levels) - 1, first, end - 1)
        return found


@dataclass(frozen=True)
class CellGrid:
    """Each group's range, cut into `count` equal cells."""

    lowest: Floats
    highest: Floats
    count: Ints

    @staticmethod
    def over(job: Job, lowest: Floats, highest: Floats) -> CellGrid:
        """Small groups keep every distinct value."""
        return CellGrid(lowest, highest, _count(job, _FEWEST_CELLS))

    @staticmethod
    def in_log_se(job: Job) -> CellGrid:
        lowest, highest = job.extent.lowest_log_se, job.extent.highest_log_se
        wanted = np.clip(np.rint((highest - lowest) / _CELL_WIDTH), _FEWEST_CELLS, _MOST_CELLS)
        count = np.where(highest - lowest > SAME_SE, _count(job, wanted.astype(np.int64)), 1)
        return CellGrid(lowest, highest, count)

    def summarise(self, batch: Grouped, x: Floats, y: Floats) -> Cells:
        return Cells.of(
            *local_linear.summarise(
                batch.offsets, x, y, batch.weights, self.lowest, self.highest, self.count
            )
        )

    def collect(self, source: Source[Rows], read: Callable[[Rows], tuple[Floats, Floats]]) -> Cells:
        """One pass; `read` gives a batch's (x, y)."""
        return source.reduce(partial(self._read_and_summarise, read))

    def _read_and_summarise(
        self, read: Callable[[Rows], tuple[Floats, Floats]], batch: Rows
    ) -> Cells:
        return self.summarise(batch, *read(batch))


def estimates_by_log_se(source: Source[Batch], job: Job) -> Cells:
    return CellGrid.in_log_se(job).collect(source, _log_se_and_estimate)


def _log_se_and_estimate(batch: Batch) -> tuple[Floats, Floats]:
    return batch.log_se, batch.estimate


def _count(job: Job, wanted: Ints | int) -> Ints:
    return np.where(job.extent.rows <= _FEWEST_CELLS, _EXACT, wanted)
