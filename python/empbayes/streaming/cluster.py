"""A Dask data frame as parts. Only summaries leave the workers."""

from __future__ import annotations

import copy
from collections.abc import Callable, Generator, Sequence
from typing import Any

import dask
from dask.utils import key_split

from empbayes._support.faults import RowError
from empbayes.data.batches import Result
from empbayes.streaming.parts import Parts

_MERGED_AT_ONCE = 8
# The tasks at which Dask's disk and peer-to-peer shuffles wait for rows that come in any order.
_SHUFFLE_BARRIERS = frozenset(("barrier", "shuffle-barrier"))


class DaskParts(Parts):
    library = "pandas"

    def __init__(self, frame: Any) -> None:
        if not hasattr(frame, "columns"):
            raise ValueError(f"data must be a Dask data frame; got {type(frame).__name__}")
        self._frame, self.names = frame, list(frame.columns)

    def frames(self, columns: Sequence[Any] | None) -> Generator[Any]:
        partitions = self._select(columns).to_delayed()
        if not _SHUFFLE_BARRIERS.isdisjoint(map(key_split, partitions[0].__dask_graph__())):
            raise ValueError(
                "data holds a shuffle, as from a merge or set_index, so its rows come in another "
                "order each time it is computed: pass data.persist(), or use to_frame()"
            )
        for partition in partitions:
            yield partition.compute()

    def reduce(
        self,
        columns: Sequence[Any],
        summarise: Callable[[Any], Result],
        merge: Callable[[Result, Result], Result],
        advance: Callable[[int], object],
    ) -> Result:
        # One node holds the functions and what they carry, so that they are sent once.
        work = dask.delayed(_Pass(summarise, merge), traverse=False)
        level = [
            dask.delayed(_Pass.summarise)(work, partition)
            for partition in self._select(columns).to_delayed()
        ]
        while len(level) > 1:
            level = [
                dask.delayed(_Pass.merge)(work, *level[start : start + _MERGED_AT_ONCE])
                for start in range(0, len(level), _MERGED_AT_ONCE)
            ]
        outcome = level[0].compute()
        if isinstance(outcome.summary, RowError):
            raise outcome.summary
        advance(outcome.rows)
        return outcome.summary  # type: ignore[no-any-return]

    def lazily(self, columns: Sequence[Any] | None, work: Callable[[Any], Any]) -> Any:
        """A Dask frame of `work` on each partition."""
        frame = self._select(columns)
        empty = frame._meta  # a pandas frame with the columns and no rows
        return frame.map_partitions(_OnPartition(work), meta=work(empty))

    def _select(self, columns: Sequence[Any] | None) -> Any:
        return self._frame if columns is None else self._frame[list(columns)]


class _Outcome:
    """A run of rows, with their summary or the first fault among them."""

    def __init__(self, rows: int, summary: Any) -> None:
        self.rows, self.summary = rows, summary


class _Pass:
    def __init__(self, summarise: Callable[[Any], Any], merge: Callable[[Any, Any], Any]) -> None:
        self._summarise, self._merge = summarise, merge

    def summarise(self, frame: Any) -> _Outcome:
        try:
            return _Outcome(len(frame), self._summarise(frame))
        except RowError as error:
            return _Outcome(len(frame), error)

    def merge(self, first: _Outcome, *others: _Outcome) -> _Outcome:
        # A merge may reuse its first argument, which a task that is run again would see changed.
        rows, total = first.rows, copy.deepcopy(first.summary)
        for other in others:
            if isinstance(total, RowError):
                break
            if isinstance(other.summary, RowError):
                total = other.summary.after(rows)
            else:
                total = self._merge(total, copy.deepcopy(other.summary))
            rows += other.rows
        return _Outcome(rows, total)


class _OnPartition:
    """A lazy partition does not know how many rows come before it, so a fault names its number."""

    def __init__(self, work: Callable[[Any], Any]) -> None:
        self._work = work

    def __call__(self, frame: Any, partition_info: dict[str, Any] | None = None) -> Any:
        try:
            return self._work(frame)
        except RowError as error:
            number = "?" if partition_info is None else partition_info["number"]
            raise ValueError(f"in partition {number}: {error}") from None
