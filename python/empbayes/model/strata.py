"""Strata: the sets of rows that compete with each other for selection or for rank."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from empbayes._support.arrays import Bools, Floats, Ints
from empbayes._support.faults import refuse
from empbayes.data import Grouped, Table, by_group, offsets_of
from empbayes.data.columns import check_aligned, is_scalar, labels, look_up, numbers
from empbayes.data.labels import cross
from empbayes.data.request import group_columns

_ROUNDING = 1e-12  # so that a third of 3 rows is 1, and 0.29 of 100 is 29


@dataclass(frozen=True, kw_only=True)
class Strata(Grouped):
    """The rows that take part, stratum by stratum. `weights` holds their sizes."""

    rows: Ints  # increasing within each stratum

    @staticmethod
    def of(
        table: Table, present: Bools, within: object, size: object = None, data: object = None
    ) -> Strata:
        """Rows that are absent, or whose `within` is missing, are in no stratum."""
        data = data if data is None else table.origin.table(data)
        given = (*group_columns(within, data), size)
        if data is not None and not any(isinstance(column, str) for column in given):
            raise ValueError("data is only used to look up a column named by within or size")
        if within is None:
            rows = np.flatnonzero(present)
            counts = np.array([len(rows)])
        else:
            codes = _codes(table, within, data)
            rows = np.flatnonzero(present & (codes >= 0))
            rows = rows[by_group(codes[rows])]
            counts = np.bincount(codes[rows])
        return Strata(
            offsets=offsets_of(counts[counts > 0]),
            rows=rows,
            weights=None if size is None else _sizes(table, size, data, rows),
        )

    def capacity(self, amount: float) -> Floats:
        """How much of each stratum to take: an integer is a count, a float a share."""
        totals = self.total(np.ones(len(self.rows)))
        if isinstance(amount, int):
            return np.minimum(totals, amount)
        allowed = amount * totals * (1 + _ROUNDING)
        return np.floor(allowed) if self.weights is None else allowed

    def order(self, *keys: Floats) -> Ints:
        """Positions that sort each stratum by the first key, then the next, then by row."""
        order = np.argsort(keys[0])  # many times faster than a stable sort
        ordered = keys[0][order]
        same = ordered[1:] == ordered[:-1]
        tied = np.flatnonzero(np.append(same, False) | np.append(False, same))
        rows = np.sort(order[tied])
        order[tied] = rows[np.lexsort([key[rows] for key in reversed(keys)])]
        if self.groups <= 1:
            return order
        return order[by_group(self.group_of_rows()[order])]

    def running_total(self, values: Floats) -> Floats:
        """Cumulative sums that start again in each stratum."""
        sums = np.concatenate([[0], np.cumsum(values, dtype=np.longdouble)])
        return np.asarray(sums[1:] - self.spread(sums[self.offsets[:-1]]), dtype=np.float64)

    def places(self) -> Floats:
        """1, 2, ... in each stratum."""
        return np.arange(1.0, len(self.rows) + 1) - self.spread(self.offsets[:-1].astype(float))

    def fits(self, order: Ints, capacity: Floats) -> Bools:
        """For rows taken in `order`, whether each still fits in its stratum's capacity."""
        used = self.places() if self.weights is None else self.running_total(self.weights[order])
        return used <= self.spread(np.where(capacity > 0, capacity, -1.0))  # not even size 0

    def largest(self, values: Floats, capacity: Floats) -> Bools:
        """Which `values` fill each stratum's capacity from the top; ties go to the earlier row."""
        chosen = np.zeros(len(values), dtype=bool)
        if self.groups != 1 or self.weights is not None:
            order = self.order(-values)
            chosen[order] = self.fits(order, capacity)
        elif count := int(capacity[0]):
            last = np.partition(values, -count)[-count]
            chosen = values > last
            chosen[np.flatnonzero(values == last)[: count - np.count_nonzero(chosen)]] = True
        return chosen


def check_amount(name: str, value: object) -> float:
    """A count of rows, as an int, or a share of them, as a float."""
    if isinstance(value, int | np.integer) and not isinstance(value, bool) and value >= 0:
        return int(value)
    if isinstance(value, float | np.floating) and 0 <= value <= 1:
        return float(str(value))  # a float32's 0.7 is meant as 0.7
    raise ValueError(
        f"{name} must be a count (an integer, 0 or more) or a share (a float from 0 to 1); "
        f"got {value!r}"
    )


def check_cutoff(name: str, value: object) -> float:
    numeric = isinstance(value, int | float | np.integer | np.floating)
    if not numeric or isinstance(value, bool) or not np.isfinite(number := np.float64(str(value))):
        raise ValueError(f"{name} must be a finite number; got {value!r}")
    return float(number)


def _codes(table: Table, within: Any, data: object) -> Ints:
    named_by = data is None and isinstance(within, str) and within == table.schema.by
    if named_by and table.group is not None:
        return table.group.astype(np.int64)
    source = table.origin.table(data)
    listed = is_scalar(within) or len(within) != len(table)  # else it is a label for each row
    parts = [
        labels(aligned_column(table, "within", column, data), "within")
        for column in group_columns(within, source if listed else None)
    ]
    return cross(parts)[0].astype(np.int64)


def _sizes(table: Table, size: object, data: object, rows: Ints) -> Floats:
    values = numbers(aligned_column(table, "size", size, data), "size")
    bad = np.zeros(len(values), dtype=bool)
    bad[rows] = ~np.isfinite(values[rows]) | (values[rows] < 0)
    refuse(bad, values, "size", "must be finite and not negative")
    return values[rows]


def aligned_column(table: Table, name: str, given: object, data: object = None) -> object:
    """The values that `given` is or names, checked to line up with the table's rows."""
    data = table.origin.table(data)
    values = look_up(table.origin.align(given, name, data), name, data)
    if is_scalar(values):
        raise ValueError(
            f"{name} must hold a value per row, or name a column of data=; got {given!r}"
        )
    index = table.origin.index
    check_aligned({"estimate": table.se if index is None else index.to_series(), name: values})
    return values
