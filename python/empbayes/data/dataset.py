"""Rows ready for fitting or scoring, wherever they are kept."""

from __future__ import annotations

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from empbayes._support.arrays import Floats
from empbayes._support.progress import progress_bar
from empbayes.data.batches import Batch, MemorySource, Result, Rows, Source, by_group
from empbayes.data.coding import Census
from empbayes.data.schema import Schema
from empbayes.data.table import RowCounts, Table


class Dataset(ABC):
    """Validated rows, in memory (`table`) or read anew on each pass (`table` is None)."""

    table: Table | None
    schema: Schema
    has_df: bool

    @staticmethod
    def of(table: Table, progress: bool | None = None) -> Dataset:
        return _InMemory(table, progress)

    @property
    @abstractmethod
    def source(self) -> Source[Batch]:
        """The usable rows, sorted by group."""

    @property
    @abstractmethod
    def counts(self) -> RowCounts: ...

    @contextmanager
    def watched(self) -> Iterator[Source[Batch]]:
        """The source, with one progress bar over all the passes made inside the block."""
        yield self.source


class _InMemory(Dataset):
    table: Table

    def __init__(self, table: Table, progress: bool | None) -> None:
        self.table, self.schema, self.has_df = table, table.schema, table.df is not None
        self._progress = progress

    @property
    def source(self) -> Source[Batch]:
        return MemorySource.in_runs(
            usable_batch(self.table, Census.of(self.table).mean_weights(self.schema))
        )

    @property
    def counts(self) -> RowCounts:
        return self.table.counts

    @contextmanager
    def watched(self) -> Iterator[Source[Batch]]:
        with progress_bar("fitting", "passes", show=self._progress) as advance:
            yield _Ticking(self.source, advance)


@dataclass(frozen=True)
class _Ticking(Source[Rows]):
    source: Source[Rows]
    advance: Callable[[int], object]

    def reduce(
        self,
        summarise: Callable[[Rows], Result],
        merge: Callable[[Result, Result], Result] = operator.add,
    ) -> Result:
        summary = self.source.reduce(summarise, merge)
        self.advance(1)
        return summary

    def map(self, change: Callable[[Rows], Result]) -> Source[Result]:
        return _Ticking(self.source.map(change), self.advance)


def usable_batch(table: Table, mean_weights: Floats) -> Batch:
    """The usable rows by group, in their order within it, with weights over their group's mean."""
    rows: Any = slice(None) if table.counts.usable == len(table) else np.flatnonzero(table.usable)
    sizes = np.array([table.counts.usable])
    if table.group is not None:
        codes, groups = table.group[rows], len(mean_weights)
        sizes = np.bincount(codes, minlength=groups)
        if (codes[1:] < codes[:-1]).any():
            order = by_group(codes)
            rows = order if isinstance(rows, slice) else rows[order]
    weights = None
    if table.weights is not None:
        weights = table.weights[rows] / np.repeat(mean_weights, sizes)
    return Batch(
        offsets=np.concatenate([[0], np.cumsum(sizes)]),
        weights=weights,
        estimate=table.estimate[rows],
        se=table.se[rows],
        covariates=table.covariates[rows],
        df=None if table.df is None else table.df[rows],
    )
