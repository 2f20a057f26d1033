"""Where a text file's header is, and what separates its fields."""

from __future__ import annotations

import csv
import gzip
import re
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import islice
from typing import IO, Any

from empbayes._support.faults import brief
from empbayes.cli.names import how_to_name, matches
from empbayes.cli.numerals import Spelling, looks_numeric

_DELIMITERS = ",;\t| "
_HEAD_CHARACTERS = 1 << 18
_FURTHER_HEAD_LINES = 10  # so that a wide file has a sample too
MOST_TITLE_LINES = 1000
MOST_LINE_LENGTH = 2_000_000
ROW_NAMES = "row.names"  # as R calls them

csv.field_size_limit(MOST_LINE_LENGTH)


@dataclass(frozen=True)
class TextOptions:
    """None leaves it to the file."""

    delimiter: str | None = None
    decimal: str | None = None
    skip: int | None = None
    encoding: str | None = None
    missing: Sequence[str] = ()
    quotes: bool = True
    totals: str | None = None
    thousands: str | None = None
    brackets: str | None = None
    sample_lines: int = 10_000


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    quotes: bool = True
    padded: bool = False  # spaces before a field are no part of it

    def reader(self, lines: Iterable[str], *, strict: bool = False) -> Any:
        """A `csv.reader`."""
        if self.padded and self.delimiter == " ":
            lines = (line.rstrip(" \r\n") + "\n" for line in lines)
        return csv.reader(
            lines,
            delimiter=self.delimiter,
            skipinitialspace=self.padded,
            quoting=csv.QUOTE_MINIMAL if self.quotes else csv.QUOTE_NONE,
            strict=strict,
        )

    def records(self, lines: Iterable[str]) -> Iterator[list[str]]:
        """As far as they are well formed; the reader of the whole file reports what is not."""
        with suppress(csv.Error):
            yield from self.reader(lines)


@dataclass(frozen=True)
class Layout:
    dialect: Dialect
    names: list[str]
    numeric: list[int]  # the anchors' positions
    sample: list[list[str]]  # the first rows
    title_lines: int
    lines_above_rows: int
    labels: list[str]  # the anchors' fields in a row of labels under the header, if there is one


@contextmanager
def open_text(path: str, encoding: str | None) -> Iterator[IO[str]]:
    """Line endings are left as they are."""
    with open(path, "rb") as start:
        opener = gzip.open if start.read(2) == b"\x1f\x8b" else open
    try:
        with opener(path, "rt", encoding=encoding or "utf-8", newline="") as file:
            yield file
    except UnicodeError:
        raise ValueError(
            f"the text is not {encoding or 'UTF-8'}: pass --encoding, such as cp1252 (Excel's CSV "
            "on Windows) or utf-16 (its Unicode text), or save it as UTF-8"
        ) from None
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise ValueError(f"the gzip data is cut short or damaged: {error}") from None


def read_line(text: IO[str]) -> str:
    line = text.readline(MOST_LINE_LENGTH + 1)
    if len(line) > MOST_LINE_LENGTH:
        raise ValueError(f"a line is longer than the limit of {MOST_LINE_LENGTH:,} characters")
    return line


def find_layout(path: str, anchors: dict[str, str], options: TextOptions) -> Layout:
    """The header is the first line that holds the `anchors`: numeric columns, by their options."""
    lines = _head(path, options)
    filled = [at for at, line in enumerate(lines) if line.strip()]
    if not filled:
        raise ValueError("it is empty" + (" after --skip" if options.skip else ""))

    starts = filled[: MOST_TITLE_LINES if options.skip is None else 1]
    delimiters = options.delimiter or (";" if options.decimal == "," else "") + _DELIMITERS
    best: tuple[tuple[int, bool, int], list[str]] = (-1, False, 0), []
    for delimiter in delimiters:
        dialect = Dialect(delimiter, options.quotes, padded=True)
        for start in starts:
            names = next(dialect.records(islice(lines, start, None)), [])
            found = sum(bool(matches(wanted, names)) for wanted in anchors.values())
            if found == len(anchors):
                return _layout_from(lines, start, dialect, anchors, options)
            # Spaces would make a header of any title.
            likeness = (found, delimiter != " " and len(names) > 1, len(names))
            best = (likeness, names) if likeness > best[0] else best

    lacking = {option: name for option, name in anchors.items() if not matches(name, best[1])}
    sure = len(lacking) < len(anchors)
    raise ValueError(
        f"there is no column {' or '.join(map(repr, lacking.values()))} in "
        f"{'' if sure else 'what seems to be '}the header, {brief(best[1])}: "
        + how_to_name(list(lacking))
        + ("" if sure else "; if that is not the header, pass --skip or --delimiter")
    )


def _head(path: str, options: TextOptions) -> list[str]:
    lines: list[str] = []
    size, further = 0, 0
    with open_text(path, options.encoding) as text:
        for line in islice(iter(lambda: read_line(text), ""), options.skip or 0, None):
            lines.append(line if lines else line.removeprefix("\ufeff"))
            size += len(line)
            further += size > _HEAD_CHARACTERS
            if (
                further > _FURTHER_HEAD_LINES
                or len(lines) > MOST_TITLE_LINES + options.sample_lines
            ):
                break
    return lines


def _layout_from(
    lines: list[str], start: int, dialect: Dialect, anchors: dict[str, str], options: TextOptions
) -> Layout:
    table = lines[start : start + options.sample_lines]
    dialect = replace(dialect, padded=_is_padded(table, replace(dialect, padded=False)))
    header = replace(dialect, padded=dialect.padded or dialect.delimiter != " ").reader(table)
    names = next(header)
    below = table[header.line_num :]
    rows = [record for record in dialect.records(below) if "".join(record).strip()]
    names = _with_unnamed_column(names, rows, below, dialect)
    numeric = list(dict.fromkeys(names.index(matches(n, names)[0]) for n in anchors.values()))
    _check_title(dialect.records(lines[:start]), start, len(names), numeric[0])

    sample, labels = [record for record in rows if len(record) == len(names)], []
    title_lines = (options.skip or 0) + start
    above = title_lines + header.line_num
    if sample and _are_labels(sample, numeric, options):
        reader = dialect.reader(below)
        if next(reader) == sample[0]:
            labels, sample = [sample[0][at] for at in numeric], sample[1:]
            above += reader.line_num
    return Layout(dialect, names, numeric, sample, title_lines, above, labels)


def _is_padded(table: list[str], plain: Dialect) -> bool:
    """Whether spaces align the columns, or come before opening quotes."""
    if plain.delimiter != " ":
        lines = (line for line in table if ' "' in line and plain.quotes)
        return any(re.match(' +"', field) for record in plain.records(lines) for field in record)
    header, *rows = (record for record in plain.records(table) if any(record))
    return "" in header[1:] or any(len(row) != len(header) for row in rows)


def _with_unnamed_column(
    names: list[str], rows: list[list[str]], lines: list[str], dialect: Dialect
) -> list[str]:
    """Every row may have one field more than the header: a last, empty one, or R's row names."""
    whole = rows[:-1] or rows  # the sample may end within a row
    if not rows or any(len(row) != len(names) + 1 for row in whole):
        return names
    if not any(row[-1] for row in whole):
        return [*names, ""]
    first = [row[0] for row in rows]
    # Unquoted, they could be a first column, in rows that a stray delimiter has lengthened.
    quoted = lines[0].startswith('"')
    counted = first == [str(number + 1) for number in range(len(first))]
    worded = not any(map(looks_numeric, first))
    named = quoted or (dialect.delimiter != "," and (counted or worded))
    return [ROW_NAMES, *names] if named and len(set(first)) == len(first) else names


def _are_labels(sample: list[list[str]], numeric: list[int], options: TextOptions) -> bool:
    """Whether the first row describes the columns: it has no number, and words unlike any other."""
    first, missing = sample[0], Spelling(".", options.missing).missing
    words = {first[at].strip().lower() for at in numeric}
    return (
        len(words) == len(numeric) > 1
        and all(re.search(r"[^\W\d]{2}", word) for word in words)
        and words.isdisjoint([*missing, "inf", "-inf", "infinity"])
        and not any(map(looks_numeric, first))
        and not any(row[at] == first[at] for row in sample[1:] for at in numeric)
    )


def _check_title(title: Iterable[list[str]], lines: int, width: int, column: int) -> None:
    for record in title:
        if len(record) == width and all(map(str.strip, record)) and looks_numeric(record[column]):
            raise ValueError(
                f"the header is on line {lines + 1}, below what looks like data, "
                f"{brief(record)}: move it up, or pass --skip {lines}"
            )
