"""Labels of groups and categories: their plain form, their order, and their match in a model."""

from __future__ import annotations

import datetime
import enum
import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from decimal import Decimal, InvalidOperation
from operator import lt
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from empbayes._support.errors import warn

Label: TypeAlias = str | int | float | bool
Codes: TypeAlias = NDArray[np.int32]

UNSEEN = -2  # the code of a label that a model lacks; −1 is a missing one
_SEPARATOR = " | "


def is_missing(item: Any) -> bool:
    if item is None or item is np.ma.masked or type(item).__name__ in ("NAType", "NaTType"):
        return True
    return isinstance(item, float | Decimal | np.generic) and bool(item != item)


def plain(item: Any) -> Label | None:
    """The form that a model file can hold; None where the label is missing."""
    if type(item) in (str, int, bool):
        return item  # type: ignore[no-any-return]
    if is_missing(item):
        return None
    if isinstance(item, np.datetime64):
        rounded = item.astype("datetime64[us]")
        return plain(rounded.item()) if rounded == item else str(item).replace("T", " ")
    if isinstance(item, np.generic):
        return plain(float(item) if isinstance(item, np.floating) else item.item())
    if isinstance(item, float | Decimal):
        if not math.isfinite(item):
            return str(float(item))
        whole = int(item)
        return whole if whole == item and abs(whole) < 2**63 else float(item)
    if isinstance(item, datetime.datetime):
        return item.isoformat(" ").removesuffix(" 00:00:00")
    if isinstance(item, bytes):
        return item.decode(errors="backslashreplace")
    if isinstance(item, enum.Enum):
        return plain(item.value)
    if isinstance(item, tuple):
        return join(map(plain, item))
    if isinstance(item, list | dict | set | frozenset):
        raise TypeError(f"got {type(item).__name__}")
    return str(item)


def in_order(found: Iterable[Label]) -> tuple[Label, ...]:
    """Numbers by size, then text."""
    labels: list[Any] = list(found)
    try:
        labels.sort()
    except TypeError:  # both kinds
        labels.sort(key=lambda label: (isinstance(label, str), label))
    return tuple(labels)


def folded(text: str) -> str:
    """Without regard to letter case, outer spaces or the way that accents are encoded."""
    return unicodedata.normalize("NFKC", text).strip().casefold()


def warn_of_lookalikes(found: Iterable[Label], name: str) -> None:
    first_of: dict[str, str] = {}
    for label in found:
        if isinstance(label, str):
            first = first_of.setdefault(folded(label).rstrip("."), label)
            if first != label:
                warn(
                    f"{name} has both {first!a} and {label!a}: they look alike, but are kept apart"
                )
                return


def warn_of_measurements(found: Sequence[Label], name: str) -> None:
    """One cell of text, such as "." for missing, turns a column of numbers into categories."""
    spelt = [_spelt_number(label) if isinstance(label, str) else label for label in found]
    if None in spelt and 2 * sum(isinstance(number, float) for number in spelt) > len(found):
        warn(
            f"{name} is taken as {len(found)} categories, as it holds the text "
            f"{found[spelt.index(None)]!r}; most of its values look like measurements"
        )


def merge_equal(codes: NDArray[Any], distinct: list[Any]) -> tuple[Codes, tuple[Label, ...]]:
    """From codes into any distinct values to codes into ordered, plain labels."""
    if {int}.issuperset(map(type, distinct)) and all(map(lt, distinct, distinct[1:])):
        return codes.astype(np.int32), tuple(distinct)  # as they come from an array of integers
    found = list(map(plain, distinct))
    ordered = in_order({label for label in found if label is not None})
    code_of: dict[Label | None, int] = {label: code for code, label in enumerate(ordered)}
    return recode(codes, [code_of.get(label, -1) for label in found]), ordered


def recode(codes: NDArray[Any], new_codes: Sequence[int]) -> Codes:
    """Code c becomes `new_codes[c]`, and −1 stays."""
    return np.array([*new_codes, -1], dtype=np.int32).take(codes)


def join(parts: Iterable[object]) -> str:
    """One label, or one name, for several columns."""
    escaped = (str(part).replace("\\", "\\\\").replace("|", "\\|") for part in parts)
    return _SEPARATOR.join(escaped)


def split(joined: str) -> list[str]:
    return [re.sub(r"\\(.)", r"\1", part) for part in joined.split(_SEPARATOR)]


def cross(columns: Sequence[tuple[Codes, tuple[Label, ...]]]) -> tuple[Codes, tuple[Label, ...]]:
    """The combinations that occur in several columns of labels."""
    if len(columns) == 1:
        return columns[0]
    present = np.logical_and.reduce([codes >= 0 for codes, _ in columns])
    combined = np.zeros(np.count_nonzero(present), dtype=np.int64)
    for codes, found in columns:
        keys = combined * len(found) + codes[present]
        _, first, combined = np.unique(keys, return_index=True, return_inverse=True)
    rows = np.flatnonzero(present)[first]
    parts = [np.array(found, dtype=object)[codes[rows]] for codes, found in columns]
    crossed = np.full(len(present), -1, dtype=np.int32)
    crossed[present] = combined
    return merge_equal(crossed, list(zip(*parts, strict=True)))


class Matcher:
    """Finds labels among a model's. Text matches the number that it spells: CSV has no types."""

    def __init__(self, known: Sequence[Label]) -> None:
        self._exact = {label: code for code, label in enumerate(known)}
        self._spelt: dict[Label | None, int] | None = None

    def code(self, label: Label) -> int:
        if label in self._exact:
            return self._exact[label]
        if isinstance(label, str):
            number = _spelt_number(label)
            return UNSEEN if number is None else self._exact.get(number, UNSEEN)
        if self._spelt is None:
            spelt: dict[Label | None, int] = {}
            for text, code in self._exact.items():
                if isinstance(text, str):
                    number = _spelt_number(text)
                    spelt[number] = UNSEEN if number in spelt else code  # "1" and "01": ambiguous
            self._spelt = spelt
        return self._spelt.get(label, UNSEEN)


def _spelt_number(text: str) -> Label | None:
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    try:
        number = Decimal(text)
    except InvalidOperation:
        return None
    return plain(number) if number.is_finite() else None
