"""Printed results: one table, as aligned text or as HTML for a notebook."""

from __future__ import annotations

import math
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from html import escape
from numbers import Integral, Real
from typing import Any

import numpy as np


@dataclass(frozen=True, repr=False)
class TextTable:
    """A title, a header, rows of cells and notes beneath; any of them may be empty.

    Numbers are shown to four significant digits and aligned on the right. Everything else is
    shown as text, never as markup.
    """

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    notes: Sequence[str] = ()

    @staticmethod
    def of(
        title: str,
        columns: Mapping[str, Any],
        notes: Sequence[str],
        numbered: str | None = None,
        names: Callable[[str, int], Mapping[str, Any]] = lambda name, count: {name: range(count)},
    ) -> TextTable:
        """With `numbered`, such as "row", the first few rows, after a column from `names`."""
        if numbered is not None:
            shown, more = preview(max(map(len, columns.values())), f"{numbered}s")
            columns, notes = {**names(numbered, shown), **columns}, [*more, *notes]
        return TextTable(title, list(columns), list(zip(*columns.values(), strict=False)), notes)

    def __str__(self) -> str:
        grid = [list(map(cell_text, row)) for row in (self.header, *self.rows) if len(row)]
        columns = list(zip(*grid, strict=True))
        padded = []
        for position, column in enumerate(columns):
            width = max(map(len, column))
            pad = str.rjust if self._is_numeric(position) else str.ljust
            padded.append([pad(cell, width) for cell in column])
        body = ["  ".join(row).rstrip() for row in zip(*padded, strict=True)]
        lines = [_printable(self.title), *body, *map(_printable, self.notes)]
        return "\n".join(line for line in lines if line)

    __repr__ = __str__

    def _repr_html_(self) -> str:
        title = f"<p><strong>{escape(self.title)}</strong></p>" if self.title else ""
        head = f"<thead>{self._html_row('th', self.header)}</thead>" if len(self.header) else ""
        body = "".join(self._html_row("td", row) for row in self.rows)
        notes = "".join(f"<p>{escape(note)}</p>" for note in self.notes)
        # The classes keep Jupyter from reading a label's dollar signs as mathematics.
        return (
            '<div class="tex2jax_ignore mathjax_ignore">'
            f"{title}<table>{head}<tbody>{body}</tbody></table>{notes}</div>"
        )

    def _html_row(self, tag: str, row: Sequence[object]) -> str:
        cells = (
            f'<{tag} style="text-align: {"right" if self._is_numeric(position) else "left"}">'
            f"{escape(cell_text(cell))}</{tag}>"
            for position, cell in enumerate(row)
        )
        return f"<tr>{''.join(cells)}</tr>"

    def _is_numeric(self, position: int) -> bool:
        return any(isinstance(row[position], Real) for row in self.rows)


@dataclass(frozen=True, repr=False)
class Report:
    """Several tables, one under another."""

    tables: Sequence[TextTable]

    def __str__(self) -> str:
        return "\n\n".join(map(str, self.tables))

    __repr__ = __str__

    def _repr_html_(self) -> str:
        return "".join(table._repr_html_() for table in self.tables)


def preview(total: int, things: str, most: int = 10) -> tuple[int, list[str]]:
    """How many of `total` things to print, and the note that says if some are left out."""
    return min(total, most), [f"The first {most} of {total:,} {things}."] * (total > most)


def cell_text(value: object) -> str:
    """A value as a table shows it."""
    if value is None:
        return ""
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, Integral):
        return f"{int(value):,}"
    if isinstance(value, Real):
        number = float(value)
        if math.isnan(number):
            return "NaN"
        return f"{number:,.0f}" if 1e3 <= abs(number) < 1e9 else f"{number:.4g}"
    return _printable(str(value))


def _printable(text: str) -> str:
    """Control characters are spelt out, so that a label cannot drive a terminal."""
    if text.isprintable():
        return text
    return "".join(
        char if char.isprintable() or unicodedata.category(char) == "Zs" else repr(char)[1:-1]
        for char in text
    )
