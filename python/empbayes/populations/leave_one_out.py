"""Leave-one-out as one fit by group: group k holds every usable row but row k."""

from __future__ import annotations

import operator
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial, reduce

import numpy as np

from empbayes.data import Dataset, RowCounts, Table
from empbayes.data.batches import Batch, MemorySource, Result, Rows, Source

MOST_POPULATIONS = 3000
_BATCH_ROWS = 1 << 16


class LeaveOneOut(Dataset):
    """The rows are made a batch at a time, so memory grows with their number and not its square."""

    def __init__(self, populations: Table) -> None:
        if len(populations) > MOST_POPULATIONS:
            raise ValueError(
                f"leave-one-out takes at most {MOST_POPULATIONS} populations; got "
                f"{len(populations)}. With so many, one more hardly changes the prior: use "
                "shrink(...).region()"
            )
        self.table, self.has_df = None, populations.df is not None
        self.schema = replace(populations.schema, groups=tuple(range(len(populations))))
        self._populations = populations

    @property
    def source(self) -> Source[Batch]:
        count = len(self._populations)
        step = max(_BATCH_ROWS // count, 1)
        make = partial(_batch, self._populations, step)
        if step >= count:
            return MemorySource(make(0))
        return _Made(make, range(0, count, step))

    @property
    def counts(self) -> RowCounts:
        return self._populations.counts


def _batch(populations: Table, step: int, first: int) -> Batch:
    omitted = np.arange(first, min(first + step, len(populations)))
    kept = populations.usable & (np.arange(len(populations)) != omitted[:, None])
    sizes = np.zeros(len(populations) + 1, dtype=np.int64)
    sizes[omitted + 1] = kept.sum(axis=1)
    rows = np.broadcast_to(np.arange(len(populations)), kept.shape)[kept]
    return Batch(
        offsets=sizes.cumsum(),
        estimate=populations.estimate[rows],
        se=populations.se[rows],
        covariates=populations.covariates[rows],
        df=None if populations.df is None else populations.df[rows],
    )


@dataclass(frozen=True)
class _Made(Source[Rows]):
    make: Callable[[int], Rows]
    keys: range

    def reduce(
        self,
        summarise: Callable[[Rows], Result],
        merge: Callable[[Result, Result], Result] = operator.add,
    ) -> Result:
        return reduce(merge, (summarise(self.make(key)) for key in self.keys))

    def map(self, change: Callable[[Rows], Result]) -> Source[Result]:
        return _Made(lambda key: change(self.make(key)), self.keys)
