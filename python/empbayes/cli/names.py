"""Column names as people type them."""

from __future__ import annotations

from collections.abc import Sequence

from empbayes._support.faults import brief
from empbayes.data.labels import folded


def matches(wanted: str, names: Sequence[str]) -> list[str]:
    exact = [name for name in names if name == wanted]
    return exact or [name for name in names if folded(name) == folded(wanted)]


def how_to_name(options: Sequence[str]) -> str:
    """Advice for the options whose columns were not found."""
    advice = f"name {'one' if len(options) == 1 else 'them'} with {' and '.join(options)}"
    if "--se" not in options:
        return advice
    return (
        f"{advice}, or give the uncertainty as --variance, --lower and --upper, --margin, --t or "
        "--p, or counts as --successes and --trials"
    )


def resolve(wanted: str, option: str, names: Sequence[str]) -> str:
    """The file's own spelling of the one column that `wanted` stands for."""
    found = matches(wanted, names)
    if len(found) > 1:
        raise ValueError(f"{option}: {wanted!r} could be any of the columns {brief(found)}")
    if not found:
        raise ValueError(
            f"there is no column {wanted!r} among {brief(list(names))}: " + how_to_name([option])
        )
    return found[0]


def listed(given: Sequence[str] | None, names: Sequence[str] = ()) -> list[str]:
    """The items of a repeated, comma-separated option. A column's name may hold commas."""
    pieces = ([item] if matches(item, names) else item.split(",") for item in given or ())
    return [piece.strip() if len(some) > 1 else piece for some in pieces for piece in some]


def column_or_number(wanted: str | None, option: str, names: Sequence[str]) -> str | float | None:
    """A column's name as the file spells it, or one number for every row."""
    if wanted is None:
        return None
    value = None if matches(wanted, names) else number(wanted)
    return resolve(wanted, option, names) if value is None else value


def number(text: str) -> float | None:
    try:
        return float(text)
    except ValueError:
        return None
