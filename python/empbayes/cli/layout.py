"""Where a text file's header is, and what separates its fields."""

from __future__ import annotations

import csv
import gzip
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import IO, Any

from empbayes._support.faults import brief
from empbayes.cli.names import matches
from empbayes.cli.numerals import looks_numeric

_DELIMITERS = ",;\t| "
_HEAD_CHARACTERS = 1 << 18
_MOST_TITLE_LINES = 1000
MOST_LINE_BYTES = 2_000_000

csv.field_size_limit(MOST_LINE_BYTES)


@dataclass(frozen=True)
class TextOptions:
    """None leaves it to the file."""

    delimiter: str | None = None
    decimal: str | None = None
    skip: int | None = None
    encoding: str | None = None
    missing: Sequence[str] = ()


@dataclass(frozen=True)
class Layout:
    delimiter: str
    skip: int
    names: list[str]
    sample: list[list[str]]  # the first rows
    uneven: bool  # it mixes line endings, or has lines of spaces


def is_gzipped(path: str) -> bool:
    with open(path, "rb") as file:
        return file.read(2) == b"\x1f\x8b"


@contextmanager
def open_text(path: str, encoding: str | None) -> Iterator[IO[str]]:
    """Line endings are left as they are."""
    opener = gzip.open if is_gzipped(path) else open
    try:
        with opener(path, "rt", encoding=encoding or "utf-8", newline="") as file:
            yield file
    except UnicodeError as error:
        raise ValueError(wrong_encoding(encoding)) from error
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise ValueError(f"the gzip data is cut short or damaged: {error}") from None


def wrong_encoding(encoding: str | None) -> str:
    return (
        f"the text is not {encoding or 'UTF-8'}: pass --encoding, such as cp1252 (Excel's CSV on "
        "Windows) or utf-16 (its Unicode text), or save it as UTF-8"
    )


def find_layout(path: str, anchors: dict[str, str], options: TextOptions) -> Layout:
    """The header is the first line that holds the `anchors`: numeric columns, by their options."""
    with open_text(path, options.encoding) as file:
        for _ in islice(file, options.skip or 0):
            pass
        lines = file.readlines(_HEAD_CHARACTERS) or [""]
        mixed = isinstance(getattr(file, "newlines", None), tuple)
    uneven = mixed or any(line.strip("\r\n").isspace() for line in lines)
    lines[0] = lines[0].removeprefix("\ufeff")
    filled = [at for at, line in enumerate(lines) if line.strip()]
    if not filled:
        raise ValueError("it is empty" + (" after --skip" if options.skip else ""))

    starts = filled[: _MOST_TITLE_LINES if options.skip is None else 1]
    delimiters = options.delimiter or (";" if options.decimal == "," else "") + _DELIMITERS
    for delimiter in delimiters:
        for start in starts:
            records = _records(lines, start, delimiter)
            names = next(records, [])
            if all(matches(wanted, names) for wanted in anchors.values()):
                column = names.index(matches(next(iter(anchors.values())), names)[0])
                _check_title(lines[:start], delimiter, len(names), column)
                sample = [record for record in records if len(record) == len(names)]
                return Layout(delimiter, (options.skip or 0) + start, names, sample, uneven)

    marks = delimiters.rstrip(" ") or " "  # spaces would make a header of any title
    guesses = [next(_records(lines, at, mark), []) for at in starts[:20] for mark in marks]
    likeliest = max(guesses, key=len)
    lacking = {option: name for option, name in anchors.items() if not matches(name, likeliest)}
    raise ValueError(
        f"there is no column {' or '.join(map(repr, lacking.values()))} in what seems to be the "
        f"header, {brief(likeliest)}: pass {' and '.join(lacking)} or, if that is not the header, "
        "--skip or --delimiter"
    )


def split_fields(lines: Iterable[str], delimiter: str) -> Any:
    """A `csv.reader`."""
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=delimiter != " ")


def _records(lines: list[str], start: int, delimiter: str) -> Iterator[list[str]]:
    """As far as they are well formed; the reader of the whole file reports what is not."""
    try:
        yield from split_fields(islice(lines, start, None), delimiter)
    except csv.Error:
        return


def _check_title(title: list[str], delimiter: str, width: int, column: int) -> None:
    for record in _records(title, 0, delimiter):
        if len(record) == width and all(map(str.strip, record)) and looks_numeric(record[column]):
            raise ValueError(
                f"the header is on line {len(title) + 1}, below what looks like data, "
                f"{brief(record)}: move it up, or pass --skip {len(title)}"
            )
