"""Columns of successes and trials, from which each part's estimate and se are computed."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from empbayes._support.errors import warn
from empbayes._support.faults import RowError
from empbayes.data import Estimates
from empbayes.data.columns import numbers
from empbayes.data.counts import ONE_ARM, TWO_ARMS, caveat, count_blank, differences, proportions
from empbayes.data.likelihoods import NORMAL, PROPORTIONS
from empbayes.streaming.arrow import ArrowParts

COMPUTED = ("estimate (from counts)", "se (from counts)")


def computed_estimates(arms: int) -> Estimates:
    """The argument that names the computed columns, and their scale."""
    names: dict[str, Any] = dict(zip(("estimate", "se"), COMPUTED, strict=True))
    return Estimates(**names, transform=(PROPORTIONS if arms == 1 else NORMAL).transform)


class CountedParts(ArrowParts):
    """`COMPUTED` can be asked for by name. Whole rows come without them."""

    def __init__(
        self, parts: ArrowParts, successes: list[str], trials: list[str], *, for_fit: bool
    ) -> None:
        """One column of each gives proportions, and two give differences."""
        super().__init__(pa.schema([*parts.schema, *((name, pa.float64()) for name in COMPUTED)]))
        self._parts, self.rows = parts, parts.rows
        # Summed over the first pass, since the caveat is on the whole input.
        self._blank = np.zeros(2, np.int64) if for_fit and len(trials) == 2 else None
        self._counts = [name for arm in zip(successes, trials, strict=True) for name in arm]

    def pieces(self, columns: Sequence[str] | None) -> Iterator[pa.Table]:
        if columns is None:
            yield from self._parts.frames(None)
            return
        stored = [name for name in dict.fromkeys([*columns, *self._counts]) if name not in COMPUTED]
        yield from self._parts.each(
            stored, lambda frame: self._extended(frame).select(columns), int, ahead=False
        )
        if self._blank is not None and (text := caveat(*self._blank)):
            warn(text)
        self._blank = None

    def values(self, frame: pa.Table) -> pa.Table:
        return self._extended(self._parts.values(frame))

    def _extended(self, frame: pa.Table) -> pa.Table:
        columns = [frame[name] for name in self._counts]
        try:
            found = proportions(*columns) if len(columns) == 2 else differences(*columns)
        except RowError as error:
            at = (ONE_ARM if len(columns) == 2 else TWO_ARMS).index(error.argument)
            raise RowError(f"column {self._counts[at]!r}", *error.args[1:]) from None
        if self._blank is not None:
            self._blank += count_blank(*(numbers(column, "counts") for column in columns))
        for name, values in zip(COMPUTED, (found.estimate, found.se), strict=True):
            frame = frame.append_column(name, pa.array(values))
        return frame
