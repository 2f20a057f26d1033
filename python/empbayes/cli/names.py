"""Column names as people type them."""

from __future__ import annotations

from collections.abc import Sequence

from empbayes._support.faults import brief
from empbayes.data.labels import folded


def matches(wanted: str, names: Sequence[str]) -> list[str]:
    exact = [name for name in names if name == wanted]
    return exact or [name for name in names if folded(name) == folded(wanted)]


def resolve(wanted: str, option: str, names: Sequence[str]) -> str:
    """The file's own spelling of the one column that `wanted` stands for."""
    found = matches(wanted, names)
    if len(found) > 1:
        raise ValueError(f"{option}: {wanted!r} could be any of the columns {brief(found)}")
    if not found:
        raise ValueError(
            f"there is no column {wanted!r} among {brief(list(names))}: name one with {option}"
        )
    return found[0]


def listed(given: Sequence[str] | None, names: Sequence[str] = ()) -> list[str]:
    """The items of a repeated, comma-separated option. A column's name may hold commas."""
    pieces = ([item] if matches(item, names) else item.split(",") for item in given or ())
    return [piece.strip() if len(some) > 1 else piece for some in pieces for piece in some]
