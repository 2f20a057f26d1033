"""A delimited text file, split into fields a block of lines at a time. Every field stays text.

Arrow's reader is fast, but passes over faulty quotes and knows no line numbers. So it gets only
blocks in which each line is one well-formed row; any other goes through the `csv` module.
"""

from __future__ import annotations

import csv
import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain, tee
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from empbayes.cli import layout
from empbayes.cli.layout import TextOptions
from empbayes.cli.numerals import Spelling, looks_numeric
from empbayes.data.buffers import from_texts
from empbayes.data.labels import folded

BLOCK_CHARACTERS = 1 << 20
_CHARACTERS_A_COLUMN = 1 << 11  # wide files get larger blocks, as each column of each has a cost
_MOST_BLOCK_CHARACTERS = 1 << 26
_AS_TEXT = "if quotes are part of the text, pass --no-quotes"


class DelimitedFile:
    def __init__(
        self, path: str, shown: str, anchors: dict[str, str], options: TextOptions
    ) -> None:
        self.shown, self._path, self._options = shown, path, options
        with self._named_in_errors():
            self.layout = layout.find_layout(path, anchors, options)
        self._dialect, self._width = self.layout.dialect, len(self.layout.names)

    @property
    def folded_names(self) -> list[str]:
        return list(map(folded, self.layout.names))

    def pieces(self) -> Iterator[pa.Table]:
        size = max(BLOCK_CHARACTERS, self._width * _CHARACTERS_A_COLUMN)
        with self._named_in_errors(), layout.open_text(self._path, self._options.encoding) as text:
            done = self.layout.lines_above_rows
            for _ in range(done):
                text.readline()
            while block := text.read(min(size, _MOST_BLOCK_CHARACTERS)) + layout.read_line(text):
                piece, lines = self._split_plain(block), _count_lines(block)
                if piece is None:
                    piece, lines = self._split_by_record(block, text, done)
                done += lines
                if len(piece):
                    yield piece

    def _split_plain(self, block: str) -> pa.Table | None:
        """None unless each line is empty or one row."""
        delimiter, quotes = self._dialect.delimiter, self._dialect.quotes
        if self._dialect.padded or not delimiter.isascii():
            return None
        if quotes and '"' in block:
            ends = rf"\x{ord(delimiter):02x}\r\n"
            field = rf'(?:"(?:[^"\r\n]|"")*"|[^"{ends}][^{ends}]*)?'
            pattern = f"^(?:{field}[{ends}])*{field}$"
            if not pc.match_substring_regex(from_texts([block]), pattern)[0].as_py():
                return None
        data, keys = block.encode(), [str(at) for at in range(self._width)]
        try:
            piece = pyarrow.csv.read_csv(
                pa.BufferReader(data),
                pyarrow.csv.ReadOptions(
                    use_threads=False, block_size=len(data) + 1, column_names=keys
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=delimiter,
                    quote_char=quotes and '"',
                ),
                pyarrow.csv.ConvertOptions(
                    check_utf8=False, null_values=[], column_types=dict.fromkeys(keys, pa.string())
                ),
            )
        except pa.ArrowInvalid:
            return None
        return piece.rename_columns(self.layout.names)

    def _split_by_record(self, block: str, rest: IO[str], before: int) -> tuple[pa.Table, int]:
        """The rows that start in `block`, the last of which may end in `rest`, and their lines."""
        own = io.StringIO(block, newline="").readlines()
        ahead, behind = tee(chain(own, iter(lambda: layout.read_line(rest), "")))
        reader, rows, done = self._dialect.reader(ahead, strict=True), [], 0
        while done < len(own):
            place = f"line {before + done + 1}"
            try:
                record = next(reader)
            except csv.Error:
                raise ValueError(
                    f"{place} has a quote that is not closed at the end of its field: {_AS_TEXT}"
                ) from None
            lines = [next(behind) for _ in range(reader.line_num - done)]
            done += len(lines)
            if len(lines) > 1 and self._are_rows(lines[0], lines[-1]):
                raise ValueError(
                    f"{place} has a quote that is not closed until line {before + done}, which "
                    f"makes one row of what look like {len(lines)}: {_AS_TEXT}"
                )
            if len(record) == self._width:
                rows.append(record)
            elif "".join(record).strip():
                raise ValueError(f"{place} {self._wrong_width(len(record))}")
        columns = list(zip(*rows, strict=True)) or [()] * self._width
        return pa.Table.from_arrays(list(map(from_texts, columns)), self.layout.names), done

    def _are_rows(self, *lines: str) -> bool:
        """Whether each line is a whole row by itself, with numbers where they belong."""
        values = []
        for line in lines:
            dialects = (self._dialect, replace(self._dialect, quotes=False))
            splits = (next(each.records([line]), []) for each in dialects)
            fields = next((each for each in splits if len(each) == self._width), None)
            if fields is None:
                return False
            values += [fields[at].strip().lower() for at in self.layout.numeric]
        missing = Spelling(".", self._options.missing).missing
        return any(values) and all(looks_numeric(each) or each in missing for each in values)

    def _wrong_width(self, found: int) -> str:
        if found < self._width:
            return (
                f"has {found} of the header's {self._width} fields: complete it or, if it is a "
                "note, remove it"
            )
        return (
            f"has more fields than the header's {self._width}: a field that holds "
            f"{self._dialect.delimiter!r} must be in quotes"
        )

    @contextmanager
    def _named_in_errors(self) -> Iterator[None]:
        try:
            yield
        except ValueError as error:
            raise ValueError(f"{self.shown}: {error}") from None


def _count_lines(block: str) -> int:
    return block.count("\n") + (block.count("\r") - block.count("\r\n") if "\r" in block else 0)
