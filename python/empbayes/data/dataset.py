"""Rows ready for fitting or scoring, wherever they are kept."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from empbayes._core.sorting import by_group
from empbayes._support.arrays import Floats
from empbayes._support.progress import progress_bar
from empbayes.data.batches import Batch, offsets_of
from empbayes.data.coding import Census
from empbayes.data.lumps import Lumps
from empbayes.data.source import Source
from empbayes.data.table import RowCounts, Table

_RUN_ROWS = 1 << 18
_COPIES_WITH_DF = 8  # about how many of each row the shape sees


class Dataset:
    """Validated rows in memory. A subclass may read them anew on each pass."""

    progress_unit = "passes"
    is_whole_table = True  # whether `table` holds just the rows that `source` gives

    def __init__(self, table: Table, progress: bool | None = None) -> None:
        self.table, self.progress = table, progress
        self.schema, self.has_df = table.schema, table.df is not None
        self.counted = table.counted

    @property
    def counts(self) -> RowCounts:
        return self.table.counts

    @property
    def lumps(self) -> Lumps:
        return self.table.lumps

    @property
    def source(self) -> Source[Batch]:
        """The usable rows by group, in runs short enough for NumPy's temporaries to stay in cache,
        yet far longer than a summary, which grows with the groups."""
        batch = usable_batch(self.table, Census.of(self.table).mean_weights(self.schema))
        rows, least = len(batch.se), 1000 * batch.groups
        if rows < 2 * max(_RUN_ROWS, least):
            return Source([batch])
        step = max(_RUN_ROWS // (_COPIES_WITH_DF if self.has_df else 1), least)
        runs = (slice(first, first + step) for first in range(0, rows, step))
        return Source([batch.take(r, batch.offsets.clip(r.start, r.stop) - r.start) for r in runs])

    @contextmanager
    def watched(self) -> Iterator[Source[Batch]]:
        """The source, with one progress bar over all the passes made inside the block."""
        with progress_bar("fitting", self.progress_unit, show=self.progress) as advance:
            source = self.source
            yield Source(source.parts, source.steps, advance, source.may_keep)


def usable_batch(table: Table, mean_weights: Floats) -> Batch:
    """The usable rows by group, in their order within it, with weights over their group's mean."""
    rows: Any = slice(None) if table.counts.usable == len(table) else np.flatnonzero(table.usable)
    sizes = np.array([table.counts.usable])
    if table.group is not None:
        codes = table.group[rows]
        sizes = np.bincount(codes, minlength=len(mean_weights))
        if (codes[1:] < codes[:-1]).any():
            order = by_group(codes)
            rows = order if isinstance(rows, slice) else rows[order]
    weights = None
    if table.weights is not None:
        weights = table.weights[rows] / np.repeat(mean_weights, sizes)
    return table.batch(rows, offsets_of(sizes), weights)
