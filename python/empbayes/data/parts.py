"""A table in parts, each a data frame that fits in memory."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from functools import reduce
from typing import Any, TypeVar

from empbayes._support.faults import RowError
from empbayes.data.source import Advance, Merge, Result, Step

Item = TypeVar("Item")


class Parts(ABC):
    names: list[Any]
    rows: int | None = None  # where it is known without reading
    library: str | None = None  # the kind of frame for results; None for the default

    @abstractmethod
    def frames(self, columns: Sequence[Any] | None) -> Generator[Any]:
        """The parts in order, and at least one, with these columns (None for all)."""

    def values(self, frame: Any) -> Any:
        """The columns in use, ready to be read, of a part that has all the columns."""
        return frame

    def each(
        self,
        columns: Sequence[Any] | None,
        work: Callable[[Any], Result],
        advance: Advance,
        *,
        ahead: bool = True,
    ) -> Generator[Result]:
        """`work` on each part. A bad row is numbered from the start of the data."""
        frames, before = self.frames(columns), 0
        with closing(one_ahead(frames) if ahead else frames) as parts:
            for frame in parts:
                try:
                    result = work(frame)
                except RowError as error:
                    raise error.after(before) from None
                before += len(frame)
                advance(len(frame))
                yield result

    def reduce(
        self, columns: Sequence[Any], summarise: Step, merge: Merge, advance: Advance
    ) -> Any:
        """Summarise each part and merge in order; `advance` hears how many rows were read."""
        with closing(self.each(columns, summarise, advance)) as summaries:
            return reduce(merge, summaries)


def one_ahead(items: Iterator[Item]) -> Generator[Item]:
    """The same items (none may be None), each made in a thread while the one before is in use."""
    from concurrent.futures import ThreadPoolExecutor  # slow to import

    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = thread.submit(next, items, None)
            yield item
