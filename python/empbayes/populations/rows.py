"""Units' rows, read and sorted by group, and the columns of a regression on them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from empbayes._core import LARGEST_VALUE
from empbayes._core.sorting import gather_columns
from empbayes._support.arrays import Floats, Ints
from empbayes._support.faults import brief
from empbayes.data import Grouped, Label, by_group, frames, offsets_of
from empbayes.data.columns import as_array, check_aligned, holds_labels, labels, look_up, numbers
from empbayes.data.labels import cross
from empbayes.data.ranges import all_within, check_finite
from empbayes.data.request import group_columns, name_of, named_columns
from empbayes.data.units import GROUP, Units, first_rows, take

INTERCEPT = "intercept"
MOST_LEVELS = 1000  # each is a column of every group's regression


@dataclass(frozen=True, kw_only=True)
class GroupedRows(Grouped):
    """The rows with no missing value. A group may have none."""

    values: Floats  # (columns, rows)
    labels: tuple[Label, ...]
    origin: frames.Origin


def named_groups(group: Any, data: Any) -> dict[str, Any]:
    """The columns whose combinations are the groups, by their names in messages."""
    return named_columns("group", group_columns(group, data))


def sort_rows(
    columns: list[tuple[str, Floats]], group: Any, data: Any, like: Any, threads: int
) -> GroupedRows:
    """`columns` are (argument, values), of one length; `like` is one as it was given."""
    keys = named_groups(group, data)
    parts = {name: labels(each, name, data) for name, each in keys.items()}
    rows = len(columns[0][1])
    check_aligned({columns[-1][0]: range(rows), **{name: part[0] for name, part in parts.items()}})
    codes, found = cross(list(parts.values()))
    units = Units(found, _ids(list(keys.values()), data, first_rows(codes, len(found))))
    order, complete = by_group(codes), codes >= 0
    values = gather_columns([given for _, given in columns], order, threads)
    for (name, given), line in zip(columns, values, strict=True):
        if not all_within(line, -LARGEST_VALUE, LARGEST_VALUE):
            complete &= ~np.isnan(check_finite(given, name))
    if not complete.any():
        raise ValueError(f"no usable row among {rows}: each needs its group and every value")
    if not complete.all():
        values, codes = values.compress(complete[order], axis=1), codes[complete]
    offsets = offsets_of(np.bincount(codes, minlength=len(found)))
    origin = frames.Origin(frames.library_of(data) or frames.library_of(like), units=units)
    return GroupedRows(offsets=offsets, values=values, labels=found, origin=origin)


def _ids(keys: list[Any], data: Any, rows: Ints) -> dict[str, Any]:
    """The group's columns by name, at one row of each group."""
    names = [name_of(key) or GROUP for key in keys]
    if len(set(names)) < len(names):
        names = [f"{GROUP}{at}" for at in range(len(keys))]
    return {
        name: take(look_up(key, "group", data), rows) for name, key in zip(names, keys, strict=True)
    }


@dataclass(frozen=True)
class Regression:
    """The intercept comes first, which centres the rest, and the columns asked for come last."""

    rows: GroupedRows  # its columns are those of the design, then y
    names: list[str]  # of the design's columns
    asked: list[int]  # the columns whose coefficients are wanted
    intercept: int | None  # the constant column
    several: bool  # whether they were given as a list


def read_regression(
    y: Any, x: Any, group: Any, data: Any, coefficient: Any, intercept: bool, threads: int
) -> Regression:
    given = _columns_of(x, data)
    named = {f"X[{name!r}]": each for name, each in given}
    check_aligned({"y": y, **named, **named_groups(group, data)}, data)
    response = numbers(look_up(y, "y", data), "y")
    names: list[str] = []
    columns, positions = [], []
    for name, column in given:
        expanded = _expand(name, column, omit_first=intercept)
        positions.append(range(len(names), len(names) + len(expanded)))
        names += list(expanded)
        columns += [(f"X[{name!r}]", values) for values in expanded.values()]
    check_aligned({"y": response, **dict(columns)})

    constant = next((at for at, (_, each) in enumerate(columns) if _is_ones(each)), None)
    if intercept and constant is None:
        constant = len(names)
        names.append(INTERCEPT)
        columns.append((INTERCEPT, np.broadcast_to(1.0, response.shape)))

    several = isinstance(coefficient, list | tuple | range) or np.ndim(coefficient) == 1
    wanted = coefficient if several else [coefficient]
    asked = [_find(each, names, positions, constant) for each in wanted]
    if not asked or len(set(asked)) < len(asked):
        raise ValueError(f"coefficient must name distinct columns; got {brief(coefficient)}")

    order = sorted(range(len(names)), key=lambda at: (at in asked, at != constant))
    rows = sort_rows([*(columns[at] for at in order), ("y", response)], group, data, y, threads)
    return Regression(
        rows,
        [names[at] for at in order],
        [order.index(at) for at in asked],
        None if constant is None else order.index(constant),
        several,
    )


def _columns_of(x: Any, data: Any) -> list[tuple[str, Any]]:
    if x is None:
        return []
    if isinstance(x, Mapping) or frames.is_frame(x):
        return [(str(name), x[name]) for name in frames.column_names(x)]
    listed = [x] if isinstance(x, str) else x
    if isinstance(listed, list | tuple) and all(isinstance(each, str) for each in listed):
        if data is None and listed:
            raise ValueError(f"X is {brief(x)}: pass numbers, or data= with names")
        return [(name, look_up(name, "X", data)) for name in listed]
    if frames.library_of(x) is not None:
        return [(name_of(x) or "x0", x)]
    array = as_array(x.toarray() if hasattr(x, "toarray") else x, "X")
    if array.ndim not in (1, 2):
        raise ValueError(f"X must be 1-D or 2-D; got shape {array.shape}")
    return [(f"x{at}", each) for at, each in enumerate(array.T if array.ndim == 2 else [array])]


def _expand(name: str, column: Any, *, omit_first: bool) -> dict[str, Floats]:
    """A column of numbers as it is; one of categories as indicators named `column=level`."""
    argument = f"X[{name!r}]"
    if not holds_labels(column):
        return {name: numbers(column, argument, strided=True)}
    codes, levels = labels(column, argument)
    if len(levels) > MOST_LEVELS:
        raise ValueError(f"{argument} has more than {MOST_LEVELS} categories, which is the limit")
    return {
        f"{name}={level}": np.where(codes < 0, np.nan, codes == code)
        for code, level in enumerate(levels)
        if code or not omit_first
    }


def _is_ones(column: Floats) -> bool:
    return bool(column[:1].sum() == 1 and (column == 1).all())


def _find(coefficient: Any, names: list[str], positions: list[range], constant: int | None) -> int:
    if isinstance(coefficient, str):
        if coefficient in names:
            return names.index(coefficient)
        if coefficient == INTERCEPT and constant is not None:
            return constant
    elif isinstance(coefficient, Integral) and not isinstance(coefficient, bool):
        at = int(coefficient)
        if -len(positions) <= at < len(positions):
            if len(positions[at]) == 1:
                return positions[at][0]
            levels = brief([names[each] for each in positions[at]])
            raise ValueError(f"coefficient {at} is a column of categories: name one of {levels}")
    raise ValueError(
        f"coefficient must be the position of one of X's {len(positions)} columns, or one of "
        f"{brief(names)}; got {brief(coefficient)}"
    )
