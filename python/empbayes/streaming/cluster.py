"""A Dask data frame as parts. Only summaries leave the workers."""

from __future__ import annotations

import copy
from collections import Counter, defaultdict
from collections.abc import Callable, Generator, Sequence
from typing import Any

import dask
from dask.dataframe.utils import make_meta
from dask.delayed import Delayed
from dask.optimization import cull

from empbayes._support.faults import RowError
from empbayes.data.parts import Parts
from empbayes.data.source import Advance, Merge, Step

_MERGED_AT_ONCE = 8
_SHUFFLE_METHOD = "dataframe.shuffle.method"


class DaskParts(Parts):
    library = "pandas"

    def __init__(self, frame: Any) -> None:
        if not hasattr(frame, "columns"):
            raise ValueError(f"data must be a Dask data frame; got {type(frame).__name__}")
        self._frame, self.names = frame, list(frame.columns)

    def frames(self, columns: Sequence[Any] | None) -> Generator[Any]:
        frame = self._select(columns)
        if _is_shuffled(frame):
            raise ValueError(
                "data holds a shuffle, as from a merge or set_index, so its rows come in another "
                "order each time it is computed: pass data.persist(), or use to_frame()"
            )
        yield from _one_by_one(frame.to_delayed())

    def reduce(
        self, columns: Sequence[Any], summarise: Step, merge: Merge, advance: Advance
    ) -> Any:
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
        rows, summary = level[0].compute()
        if isinstance(summary, RowError):
            raise summary
        advance(rows)
        return summary

    def lazily(self, columns: Sequence[Any] | None, work: Callable[[Any], Any]) -> Any:
        """A Dask frame of `work` on each partition."""
        frame = self._select(columns)
        return frame.map_partitions(_OnPartition(work), meta=work(make_meta(frame)))

    def _select(self, columns: Sequence[Any] | None) -> Any:
        return self._frame if columns is None else self._frame[list(columns)]


def _one_by_one(partitions: list[Any]) -> Generator[Any]:
    """What the partitions all draw on, such as a column's mean, is computed only once."""
    graph = dict(partitions[0].__dask_graph__())
    keys = [partition.key for partition in partitions]
    for held in dask.persist(*(Delayed(key, graph) for key in _broadcast(cull(graph, keys)[1]))):
        graph.update(held.__dask_graph__())
    for key in keys:
        yield Delayed(key, cull(graph, [key])[0]).compute()


def _broadcast(inputs: dict[Any, list[Any]]) -> list[Any]:
    """The results in one piece that feed many partitions. A key is (collection, partition)."""
    places = {key: key if isinstance(key, tuple) else (key,) for key in inputs}
    pieces = Counter(place[0] for place in places.values())
    fed = defaultdict(set)
    for task, keys in inputs.items():
        for key in keys:
            fed[key].add(places[task][1:])
    return [key for key in fed if pieces[places[key][0]] == 1 and len(fed[key]) > 2]


def _is_shuffled(frame: Any) -> bool:
    """Whether rows reach a partition outside the task graph, and so in any order.

    A shuffle through the disk gets new files, and so new tasks, each time that it is planned. One
    between workers waits at a task that may not be fused with any other.
    """
    method = "tasks" if dask.config.get(_SHUFFLE_METHOD, None) == "tasks" else "disk"
    with dask.config.set({_SHUFFLE_METHOD: method}):
        first, second = (dict(frame.to_delayed()[0].__dask_graph__()) for _ in range(2))
    waits = any(getattr(task, "block_fusion", False) for task in first.values())
    return waits or first.keys() != second.keys()


class _Pass:
    """Each step gives a number of rows, and their summary or the first fault among them."""

    def __init__(self, summarise: Step, merge: Merge) -> None:
        self._summarise, self._merge = summarise, merge

    def summarise(self, frame: Any) -> tuple[int, Any]:
        try:
            return len(frame), self._summarise(frame)
        except RowError as error:
            return len(frame), error

    def merge(self, *outcomes: tuple[int, Any]) -> tuple[int, Any]:
        # A merge may reuse its first argument, which a task that is run again would see changed.
        (rows, total), *others = copy.deepcopy(outcomes)
        for more, summary in others:
            if isinstance(total, RowError):
                break
            faulty = isinstance(summary, RowError)
            rows, total = (
                rows + more,
                summary.after(rows) if faulty else self._merge(total, summary),
            )
        return rows, total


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
