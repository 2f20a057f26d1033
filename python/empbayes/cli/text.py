"""Delimited files as parts, with the columns in use read as numbers or labels."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc

from empbayes._support.faults import RowError
from empbayes.cli.delimited import DelimitedFile
from empbayes.cli.layout import TextOptions
from empbayes.cli.numerals import Spelling, check_points, decimal_mark, looks_numeric
from empbayes.cli.totals import Totals
from empbayes.data.buffers import scalar
from empbayes.data.labels import folded
from empbayes.streaming.arrow import ArrowParts


def holds_numbers(files: Sequence[DelimitedFile], name: str, options: TextOptions) -> bool:
    """Judged by the first rows; a later value of the other kind is an error or a category."""
    missing = Spelling(".", options.missing).missing
    values = (text for file in files for text in _sample(file, name))
    present = [text for text in values if text.strip().lower() not in missing]
    return not present or any(map(looks_numeric, present))


class TextFiles(ArrowParts):
    """Asked for by name, columns come as values. Whole rows come as they are written."""

    def __init__(
        self,
        files: Sequence[DelimitedFile],
        options: TextOptions,
        numbers: Collection[str],
        labels: Collection[str],
        *,
        typed: bool,
    ) -> None:
        """With `typed`, whole rows too hold `numbers` as numbers."""
        self._files, self._numbers, self._typed = files, numbers, typed
        self._totals = options.totals
        self._in_use = list(dict.fromkeys([*numbers, *labels]))
        self.files = [file.shown for file in files]
        names = files[0].layout.names
        super().__init__(
            pa.schema((name, pa.float64() if name in numbers else pa.string()) for name in names)
        )
        mark = options.decimal or _find_mark(files, numbers)
        self._spelling = Spelling(mark, options.missing, options.thousands, options.brackets)

    def pieces(self, columns: Sequence[str] | None) -> Iterator[pa.Table]:
        self.sizes = sizes = [0] * len(self._files)
        searched = [at for at, name in enumerate(self.names) if name not in self._numbers]
        before = 0
        for at, file in enumerate(self._files):
            order = _order(file.layout.names, self.names)
            totals = Totals([] if self._totals == "keep" else searched, drop=self._totals == "drop")
            for raw in file.pieces():
                piece = self._without_blank_rows(raw.select(order).rename_columns(self.names))
                sizes[at] += len(piece)
                try:
                    units = totals.without(piece)
                    sizes[at] -= len(piece) - len(units)
                    yield self._written(units) if columns is None else self._parsed(units, columns)
                except RowError as error:
                    raise error.after(before) from None
                before += len(units)

    def values(self, frame: pa.Table) -> pa.Table:
        return self._parsed(frame, self._in_use)

    def _parsed(self, piece: pa.Table, columns: Sequence[str]) -> pa.Table:
        return pa.Table.from_arrays([self._column(piece[name], name) for name in columns], columns)

    def _column(self, column: pa.ChunkedArray, name: str) -> pa.ChunkedArray:
        if column.type == pa.float64():
            return column
        if name in self._numbers:
            return self._spelling.numbers(column, name)
        return self._spelling.labels(column)

    def _written(self, piece: pa.Table) -> pa.Table:
        for name in self._numbers if self._typed else ():
            piece = piece.set_column(self.names.index(name), name, self._column(piece[name], name))
        return piece

    def _without_blank_rows(self, piece: pa.Table) -> pa.Table:
        """Spreadsheets save an empty row as `,,,`. With no other column it is a missing value."""
        if piece.num_columns == len(self._in_use):
            return piece
        empty = scalar("")
        if not pc.any(pc.equal(piece[self._in_use[0]], empty)).as_py():
            return piece
        return piece.filter(reduce(pc.or_, (pc.not_equal(each, empty) for each in piece.columns)))


def _find_mark(files: Sequence[DelimitedFile], numbers: Collection[str]) -> str:
    samples = [text for file in files for name in numbers for text in _sample(file, name)]
    mark, first = decimal_mark(samples), files[0].layout
    others = (text for record in first.sample for text in record if "," in text)
    if mark == "." and (first.dialect.delimiter == ";" or decimal_mark(others) == ","):
        check_points(samples)
    return mark


def _order(own: list[str], wanted: list[str]) -> list[int]:
    """The position in `own` of each of the same names, which may repeat."""
    order = [0] * len(own)
    ranks = [sorted(range(len(own)), key=lambda at: (folded(n[at]), n[at])) for n in (own, wanted)]
    for source, target in zip(*ranks, strict=True):
        order[target] = source
    return order


def _sample(file: DelimitedFile, name: str) -> list[str]:
    names = file.layout.names
    at = names.index(name) if name in names else file.folded_names.index(folded(name))
    return [record[at] for record in file.layout.sample]
