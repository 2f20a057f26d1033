"""Errors that point at a row."""

from __future__ import annotations

import reprlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from empbayes._support.arrays import Bools

_brief = reprlib.Repr()
_brief.maxstring = _brief.maxother = 80
_brief.maxlist = 20
brief = _brief.repr


class RowError(ValueError):
    """A bad value. It keeps its parts, so that a reader of batches can renumber the row."""

    def __init__(self, argument: str, rule: str, row: int, value: object) -> None:
        super().__init__(argument, rule, row, value)
        self.argument, self.rule, self.row, self.value = argument, rule, row, value

    def __str__(self) -> str:
        return f"{self.argument} {self.rule}; row {self.row} is {brief(self.value)}"

    def after(self, rows: int) -> RowError:
        """The same fault, with `rows` more rows before it."""
        return RowError(self.argument, self.rule, self.row + rows, self.value)


def refuse(bad: Bools, values: NDArray[Any], argument: str, rule: str) -> None:
    """Raise for the first row that is `bad`, if there is one."""
    if bad.any():
        row = int(np.argmax(bad))
        raise RowError(argument, rule, row, values.item(row))
