"""`Source`: batches that can be summed over again and again.

Every estimator is a few calls of `reduce`, so the same code fits rows in memory, in files and on a
cluster.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any, Generic, TypeVar

Rows = TypeVar("Rows", covariant=True)
Result = TypeVar("Result")

Step = Callable[[Any], Any]
Merge = Callable[[Any, Any], Any]
Advance = Callable[[int], object]
# Makes one pass over batches that are not in memory, given (summarise, merge, advance).
Pass = Callable[[Step, Merge, Advance], Any]


class Source(Generic[Rows]):
    """Each batch is made from one of `parts` by `steps`, anew on each pass. Steps must pickle."""

    def __init__(
        self,
        parts: Sequence[Any] | Pass,
        steps: tuple[Step, ...] = (),
        advance: Advance = int,
        may_keep: bool = True,
    ) -> None:
        self.parts, self.steps, self.advance, self.may_keep = parts, steps, advance, may_keep

    def reduce(
        self,
        summarise: Callable[[Rows], Result],
        merge: Callable[[Result, Result], Result] = operator.add,
    ) -> Result:
        """One pass: summarise each batch and merge the summaries in order.

        A summary's size is bounded whatever the number of rows. `merge` may reuse its first
        argument.
        """
        work = partial(_through, (*self.steps, summarise))
        if callable(self.parts):
            return self.parts(work, merge, self.advance)  # type: ignore[no-any-return]
        summary: Result = reduce(merge, map(work, self.parts))
        self.advance(1)
        return summary

    def map(self, change: Callable[[Rows], Result], *, keep: bool = False) -> Source[Result]:
        """The same rows, with `change` applied to each batch as it is read.

        With `keep`, batches in memory are changed now and kept, as a lone batch always is.
        """
        parts, steps = self.parts, (*self.steps, change)
        if not callable(parts) and (len(parts) == 1 or (keep and self.may_keep)):
            parts, steps = [_through(steps, part) for part in parts], ()
        return Source(parts, steps, self.advance, self.may_keep)

    def map_to_copies(self, change: Callable[[Rows], Result]) -> Source[Result]:
        """As `map`, for a change that multiplies the rows: no later `keep` holds them all."""
        return Source(self.parts, self.steps, self.advance, may_keep=False).map(change)


def _through(steps: tuple[Step, ...], batch: Any) -> Any:
    for step in steps:
        batch = step(batch)
    return batch
