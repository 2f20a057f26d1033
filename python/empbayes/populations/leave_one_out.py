"""Leave-one-out as one fit by group: group k holds every usable row but row k."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np

from empbayes.data import Batch, Dataset, Source, Table

MOST_POPULATIONS = 3000
_BATCH_ROWS = 1 << 16


class LeaveOneOut(Dataset):
    """The rows are made a batch at a time, so memory grows with their number and not its square."""

    is_whole_table = False

    def __init__(self, table: Table) -> None:
        if len(table) > MOST_POPULATIONS:
            raise ValueError(
                f"leave-one-out takes at most {MOST_POPULATIONS} populations; got {len(table)}. "
                "With so many, one more hardly changes the prior: use shrink(...).region()"
            )
        super().__init__(table, False)
        self.schema = replace(table.schema, groups=tuple(range(len(table))))

    @property
    def source(self) -> Source[Batch]:
        step = max(_BATCH_ROWS // len(self.table), 1)
        firsts: Source[int] = Source(range(0, len(self.table), step))
        return firsts.map_to_copies(partial(_batch, self.table, step))


def _batch(populations: Table, step: int, first: int) -> Batch:
    omitted = np.arange(first, min(first + step, len(populations)))
    kept = populations.usable & (np.arange(len(populations)) != omitted[:, None])
    sizes = np.zeros(len(populations) + 1, dtype=np.int64)
    sizes[omitted + 1] = kept.sum(axis=1)
    rows = np.broadcast_to(np.arange(len(populations)), kept.shape)[kept]
    return populations.batch(rows, sizes.cumsum())
