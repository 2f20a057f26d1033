"""The ids of estimates that were made by group, and tables joined on them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from empbayes._support.arrays import Ints
from empbayes._support.faults import brief
from empbayes.data import frames
from empbayes.data.columns import as_array, labels
from empbayes.data.labels import Label, Matcher, cross, recode
from empbayes.data.request import NotNegative

GROUP = "group"  # the name of ids that came without one


@dataclass(frozen=True, eq=False)
class Units:
    """Each row's label, and the values that make it up in each of the group's columns."""

    labels: tuple[Label, ...]
    columns: dict[str, Any]  # each of the type, and from the library, that it came in

    def subset(self, rows: Ints) -> Units:
        kept = np.array(self.labels, dtype=object)[rows]
        return Units(tuple(kept), {name: take(each, rows) for name, each in self.columns.items()})

    def columns_for(self, library: str) -> dict[str, Any]:
        """The columns, for a frame of that library. Those of another pass through NumPy."""
        return {
            name: each if frames.library_of(each) == library else _portable(each)
            for name, each in self.columns.items()
        }

    def join(self, data: Any) -> Any:
        """`data` with a row for each unit. One that holds no ids stays as it is."""
        if data is None or isinstance(data, Joined):
            return data
        found = self._by_name(data)
        if found is None:
            found = self._by_content(data)
        return data if found is None else Joined(data, found, self, "data")

    def align(self, values: Any, name: str, data: Any = None) -> Any:
        """An argument with each of its series in the units' order, if that is known.

        It is known from an index of ids, or from the index shared with a joined `data`.
        """
        if isinstance(values, NotNegative):
            return NotNegative(self.align(values.column, name, data))
        if isinstance(values, Mapping):
            return {key: self.align(each, name, data) for key, each in values.items()}
        if isinstance(values, list | tuple) and any(map(frames.library_of, values)):
            return [self.align(each, name, data) for each in values]
        if frames.library_of(values) is None or not hasattr(values, "__len__"):
            return values
        index, moved = frames.index_of(values), isinstance(data, Joined) and data.is_reordered
        if index is None:
            if moved and hasattr(values, "to_numpy") and not hasattr(values, "get_indexer"):
                raise ValueError(
                    f"{name} could be in the order of data or of the groups: name a column of data"
                )
            return values
        if isinstance(data, Joined) and index.equals(frames.index_of(data.source)):
            found: NDArray[Any] | None = data.units_of_rows
        else:
            found = self._in_index(index)
        if found is None:
            return values
        if not frames.is_frame(values):
            return Joined({name: values}, found, self, name)[name]
        return dict(Joined(values, found, self, name))

    def _by_name(self, data: Any) -> NDArray[Any] | None:
        """Each row's unit, from columns or levels of the index that have the ids' names."""
        names, index = frames.column_names(data), frames.index_of(data)
        levels = [] if index is None else list(index.names)
        for wanted in (list(self.columns), [GROUP]):
            keys = [frames.find_name(name, names) for name in wanted]
            columns = [
                data[key] if key is not None else index.get_level_values(name)
                for name, key in zip(wanted, keys, strict=True)
                if key is not None or name in levels
            ]
            if len(columns) == len(wanted):
                found = self._find(columns)
                if wanted != [GROUP] or (found >= 0).any():  # "group" may mean something else
                    return found
        return None

    def _by_content(self, data: Any) -> NDArray[Any] | None:
        """From the columns that hold the ids under another name, or else from the index."""
        matches = {}
        for name in frames.column_names(data):
            try:
                found = self._find([data[name]])
            except ValueError:  # it cannot hold labels
                continue
            if self._are_ids(found):
                matches[name] = found
        if len({each.tobytes() for each in matches.values()}) > 1:
            raise ValueError(
                f"data could be joined to the groups on any of {brief(list(matches))}: "
                f"name the right column {GROUP!r}"
            )
        if matches:
            return next(iter(matches.values()))
        index = frames.index_of(data)
        return None if index is None else self._in_index(index)

    def _in_index(self, index: Any) -> NDArray[Any] | None:
        if index.names == [None] and np.array_equal(index, np.arange(len(index))):
            return None  # row numbers
        names = list(self.columns)
        named = set(names) <= set(index.names)
        levels = names if named else range(index.nlevels)
        found = self._find([index.get_level_values(level) for level in levels])
        return found if named or self._are_ids(found) else None

    def _are_ids(self, found: NDArray[Any]) -> bool:
        """Whether most of the units occur, and none twice."""
        known = found[found >= 0]
        return 2 * len(known) > len(self.labels) and len(np.unique(known)) == len(known)

    def _find(self, columns: list[Any]) -> NDArray[Any]:
        """Each row's position among the units; negative if it is none of them."""
        codes, found = cross([labels(each, "data") for each in columns])
        return recode(codes, list(map(Matcher(self.labels).code, found)))


class Joined(Mapping[Any, Any]):
    """A table's columns, with a row for each unit. Where a unit has several, they must agree."""

    def __init__(self, source: Any, units_of_rows: NDArray[Any], units: Units, name: str) -> None:
        self.source, self.units_of_rows, self._labels = source, units_of_rows, units.labels
        self._rows = first_rows(units_of_rows, len(units.labels))
        if lacking := [units.labels[at] for at in np.flatnonzero(self._rows < 0)]:
            raise ValueError(f"{name} has no row for the groups {brief(lacking)}")
        self.is_reordered = not np.array_equal(units_of_rows, np.arange(len(units.labels)))

    def __getitem__(self, name: Any) -> Any:
        column, known = self.source[name], self.units_of_rows >= 0
        if np.count_nonzero(known) > len(self._rows):
            codes, units = labels(column, str(name))[0], self.units_of_rows[known]
            differs = codes[known] != codes[self._rows][units]
            if differs.any():
                label = self._labels[units[np.argmax(differs)]]
                raise ValueError(
                    f"{name!r} needs one value for each group, and has several for {label!r}"
                )
        return take(column, self._rows)

    def __iter__(self) -> Iterator[Any]:
        return iter(frames.column_names(self.source))

    def __len__(self) -> int:
        return len(frames.column_names(self.source))


def _portable(ids: Any) -> NDArray[Any]:
    """No id is missing, so integers need not pass through floats."""
    if not isinstance(ids, list):
        return np.asarray(ids)
    items = np.fromiter(ids, object, len(ids))
    return np.array(ids) if set(map(type, ids)) in ({int}, {float}) else items


def first_rows(codes: NDArray[Any], count: int) -> Ints:
    """The first row with each code from 0 to `count` − 1; −1 for a code that none has."""
    rows = np.flatnonzero(codes >= 0)
    first = np.full(count, len(codes))
    np.minimum.at(first, codes[rows], rows)
    return np.where(first < len(codes), first, -1)


def take(column: Any, rows: Ints) -> Any:
    """Some rows of a column, which keeps its type and loses any index."""
    if frames.index_of(column) is not None:
        return column.iloc[rows].reset_index(drop=True)
    if frames.library_of(column) == "pyarrow":
        return column.cast(frames.without_views(column.type)).take(rows).cast(column.type)
    if frames.library_of(column) is not None:
        return column[rows]
    if isinstance(column, list | tuple):  # as floats, long integers would lose digits
        return [column[row] for row in rows]
    return as_array(column, "data")[rows]
