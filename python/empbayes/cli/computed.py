"""Estimates and standard errors that are computed, a part at a time, from other columns."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pyarrow as pa

from empbayes._support.errors import warn
from empbayes._support.faults import RowError
from empbayes.data import Estimates
from empbayes.data.buffers import from_numpy
from empbayes.data.columns import numbers
from empbayes.data.uncertainty import estimates
from empbayes.streaming import arrow
from empbayes.streaming.arrow import ArrowParts

COMPUTED = ("estimate (computed)", "se (computed)")


def computed_estimates(transform: Any) -> Estimates:
    """The argument that names the computed columns, and their scale."""
    names: dict[str, Any] = dict(zip(("estimate", "se"), COMPUTED, strict=True))
    return Estimates(**names, transform=transform)


class ComputedParts(ArrowParts):
    """`COMPUTED` can be asked for by name. Whole rows come without them."""

    def __init__(self, parts: ArrowParts, arguments: Mapping[str, str | float]) -> None:
        """Each of `_compute`'s `arguments` is a column's name, or one number."""
        super().__init__(pa.schema([*parts.schema, *((name, pa.float64()) for name in COMPUTED)]))
        self._parts, self._arguments, self.rows = parts, arguments, parts.rows

    @abstractmethod
    def _compute(self, columns: dict[str, Any], *, large: bool) -> Estimates:
        """`large` says that the part is full, so that others may follow."""

    def pieces(self, columns: Sequence[str] | None) -> Iterator[pa.Table]:
        if columns is None:
            yield from self._parts.frames(None)
            return
        needed = [*columns, *(each for each in self._arguments.values() if isinstance(each, str))]
        stored = [name for name in dict.fromkeys(needed) if name not in COMPUTED]
        yield from self._parts.each(
            stored, lambda frame: self._extended(frame, frame).select(columns), int, ahead=False
        )

    def values(self, frame: pa.Table) -> pa.Table:
        return self._extended(self._parts.values(frame), frame)

    def _extended(self, frame: pa.Table, part: pa.Table) -> pa.Table:
        try:
            columns = {
                argument: numbers(frame[given], argument) if isinstance(given, str) else given
                for argument, given in self._arguments.items()
            }
            found = self._compute(columns, large=part.get_total_buffer_size() >= arrow.PART_BYTES)
        except RowError as error:
            given = self._arguments.get(error.argument)
            subject = f"column {given!r}" if isinstance(given, str) else f"--{error.argument}"
            raise RowError(subject, *error.args[1:]) from None
        for name, values in zip(COMPUTED, (found.estimate, found.se), strict=True):
            frame = frame.append_column(name, from_numpy(values))
        return frame


class ConvertedParts(ComputedParts):
    """Uncertainty in any form that `estimates` takes."""

    def __init__(
        self, parts: ArrowParts, arguments: Mapping[str, str | float], **options: Any
    ) -> None:
        super().__init__(parts, arguments)
        self._options, self._first, self._warned = options, True, False

    def _compute(self, columns: dict[str, Any], *, large: bool) -> Estimates:
        try:
            found = estimates(**columns, **self._options)
        except RowError as error:
            raise RowError(error.argument, _as_options(error.rule), *error.args[2:]) from None
        except ValueError as error:
            raise ValueError(_as_options(str(error))) from None
        if found.caveat and not self._warned:
            whole = self._first and not large
            warn(found.caveat if whole else f"in one batch, and perhaps others, {found.caveat}")
            self._warned = True
        # The first part settles whether these are ratios: a short last one could mislead.
        self._options["log"], self._first = bool(self._options["log"]), False
        return found


def _as_options(message: str) -> str:
    return message.replace("log=True", "--log").replace("log=False", "--no-log")
