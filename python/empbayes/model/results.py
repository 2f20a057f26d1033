"""What the results in this package share: printing and data frames."""

from __future__ import annotations

from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np

from empbayes._support.arrays import Floats
from empbayes._support.report import TextTable, preview
from empbayes.data.frames import Origin


@dataclass(frozen=True, repr=False, eq=False)
class Printed:
    """A result that shows as a table, in a terminal or a notebook. Its arrays are read-only."""

    origin: Origin = field(kw_only=True)

    def __post_init__(self) -> None:
        for value in vars(self).values():
            if isinstance(value, np.ndarray):
                value.flags.writeable = False

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.__post_init__()

    def summary(self) -> TextTable:
        """The table that printing shows."""
        raise NotImplementedError

    def __repr__(self) -> str:
        return str(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()

    def _small_frame(self, columns: dict[str, Any]) -> Any:
        """A frame of the kind that came in, whose rows are not the caller's."""
        return replace(self.origin, index=None).frame(columns)


@dataclass(frozen=True, repr=False, eq=False)
class RowResult(Printed):
    """A result whose positional fields hold one value per row."""

    def __len__(self) -> int:
        return len(next(iter(self._columns().values())))

    def to_frame(self) -> Any:
        """A data frame of the kind that came in, with its index."""
        return self.origin.frame(self._columns())

    def summary(self) -> TextTable:
        """The first rows."""
        columns = self._columns()
        shown, more = preview(len(self), "rows")
        rows = [[row, *(values[row] for values in columns.values())] for row in range(shown)]
        return TextTable(self._title(), ["row", *columns], rows, [*more, *self._notes()])

    def _columns(self) -> dict[str, Floats]:
        return {each.name: getattr(self, each.name) for each in fields(self) if not each.kw_only}

    def _title(self) -> str:
        raise NotImplementedError

    def _notes(self) -> list[str]:
        return []
