"""Columns of text as numbers or labels. What is not clearly a number or missing is an error."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from empbayes._support.faults import RowError
from empbayes.data.buffers import from_texts

_MISSING = ("", "na", "nan", "n/a", ".")
SEPARATORS = {",": ",", ".": r"\.", "'": "['’]", " ": "[ \u00a0\u2009\u202f]"}  # of thousands
_SIGN = r"(?:[-+−\u2013±]|\+/-)"  # an en dash is a typeset minus, and ± comes before a margin
_DECORATED = re.compile(rf"(?:{_SIGN}|[(<>$€£\s])*[.,]?\d[\d.,'’\s]*([eE][-+]?\d+)?[-−%)$€£\s]*")
_THOUSANDS = re.compile(rf"\(?\s*{_SIGN}?\s*[1-9]\d{{0,2}}([.,]\d{{3}})+\s*[-−)]?")
_SIGNS = {"[−\u2013]": "-", r"^(.*\d)-$": r"-\1", r"^(±|\+/-) *([\d.,])": r"\2"}
_BRACKETED = r"^\(\s*(.*?)\s*\)$"


def looks_numeric(text: str) -> bool:
    """True also of `12%` and `$1,200`, which are faulty numbers rather than categories."""
    return _DECORATED.fullmatch(text) is not None


def decimal_mark(texts: Iterable[str]) -> str:
    """A comma if most marks are commas, and some cannot be separators of thousands."""
    numerals = [text.strip() for text in texts if looks_numeric(text)]
    commas = [text for text in numerals if text.rfind(",") > text.rfind(".")]
    points = sum(text.rfind(".") > text.rfind(",") for text in numerals)
    return "," if len(commas) > points and not all(map(_THOUSANDS.fullmatch, commas)) else "."


def check_points(texts: Iterable[str]) -> None:
    """For a file that may come from where points separate thousands."""
    pointed = [text.strip() for text in texts if "." in text and looks_numeric(text)]
    if pointed and all(map(_THOUSANDS.fullmatch, pointed)):
        raise ValueError(
            f"the point in {pointed[0]!r} could separate thousands: if it does, pass --thousands . "
            "and if not, --decimal ."
        )


@dataclass(frozen=True)
class Spelling:
    """How a file writes its values."""

    decimal: str
    further_missing: Sequence[str] = ()
    thousands: str | None = None
    brackets: str | None = None  # "negative" or "ignore"

    @property
    def missing(self) -> list[str]:
        """Among numbers."""
        return [*_MISSING, *self._missing_labels]

    @property
    def _missing_labels(self) -> list[str]:
        """`NA` may be North America or Namibia."""
        return ["", *(text.strip().lower() for text in self.further_missing)]

    def labels(self, column: pa.ChunkedArray) -> pa.ChunkedArray:
        return _trimmed(column, self._missing_labels)

    def numbers(self, column: pa.ChunkedArray, name: str) -> pa.ChunkedArray:
        if self.decimal == "." and not self.further_missing:
            clean = _cast(column)
            if clean is not None:
                return clean
        text = _trimmed(column, self.missing)
        for written, plain in _SIGNS.items():
            text = pc.replace_substring_regex(text, written, plain)
        if self.brackets is not None:
            sign = "-" if self.brackets == "negative" else ""
            text = pc.replace_substring_regex(text, _BRACKETED, sign + r"\1")
        if self.thousands is not None:
            mark = SEPARATORS[self.thousands]
            grouped = rf"^[-+]?[1-9]\d{{0,2}}({mark}\d{{3}})+([{self.decimal}]\d*)?$"
            joined = pc.replace_substring_regex(text, mark, "")
            text = pc.if_else(pc.match_substring_regex(text, grouped), joined, text)
        if self.decimal == ",":
            # A point would separate thousands, and must not pass for the decimal mark.
            text = pc.replace_substring(pc.replace_substring(text, ".", "?"), ",", ".")
        parsed = _cast(text)
        if parsed is None:
            row = _first_unreadable(text)
            value = column[row].as_py()
            raise RowError(f"column {name!r}", self._rule(value), row, value)
        return parsed

    def _rule(self, value: str) -> str:
        if self.brackets is None and looks_numeric(value) and re.match(_BRACKETED, value.strip()):
            return (
                "has a number in brackets (pass --brackets negative if they mean a minus, as in "
                "accounts, or --brackets ignore if they mark a standard error or a small sample)"
            )
        other = "," if self.decimal == "." else "."
        if looks_numeric(value) and other in value:
            return (
                f"must hold numbers with the decimal mark {self.decimal!r} (if {other!r} is the "
                f"mark, pass --decimal {other} and if it separates thousands, --thousands {other})"
            )
        return "must hold plain numbers (see --missing, --thousands or --categorical)"


def _trimmed(column: pa.ChunkedArray, missing: list[str]) -> pa.ChunkedArray:
    trimmed = pc.utf8_trim_whitespace(column)
    absent = pc.is_in(pc.utf8_lower(trimmed), from_texts(missing))
    return pc.if_else(absent, pa.nulls(1, pa.string())[0], trimmed)


def _cast(text: pa.ChunkedArray) -> pa.ChunkedArray | None:
    try:
        return text.cast(pa.float64())
    except pa.ArrowInvalid:
        return None


def _first_unreadable(text: pa.ChunkedArray) -> int:
    low, high = 0, len(text)
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if _cast(text[low:middle]) is None else (middle, high)
    return low
