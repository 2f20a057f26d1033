"""From a request to a table, with the labels that these rows hold."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from empbayes._core.rows import all_usable, first_fault, within_limits
from empbayes._support.arrays import Floats
from empbayes._support.faults import RowError
from empbayes.data.columns import (
    check_aligned,
    holds_labels,
    is_scalar,
    labels,
    look_up,
    numbers,
    origin_of,
)
from empbayes.data.frames import PLAIN
from empbayes.data.labels import Codes, Label, cross, join
from empbayes.data.likelihoods import NORMAL
from empbayes.data.lumps import untied
from empbayes.data.ranges import check_weights
from empbayes.data.request import Request, name_of
from empbayes.data.schema import Covariate, Schema
from empbayes.data.table import Table

_BARE = Schema()
_BLOCK_ROWS = 1024
_UNLABELLED = frozenset((float, int, list, np.ndarray, np.float64))


def read_rows(request: Request, data: Any = None) -> Table:
    columns, origin = request.columns(), PLAIN
    if data is not None:
        columns = {name: look_up(column, name, data) for name, column in columns.items()}
    if data is not None or not _UNLABELLED.issuperset(map(type, columns.values())):
        origin = origin_of(columns, data)

    counted, tallies = request.counted, None
    if counted is None:
        estimate = numbers(columns["estimate"], "estimate")
        se = _numbers(columns, "se", len(estimate))
    else:
        tallies = counted.tallies(
            [numbers(columns[name], name, strided=True) for name in counted.arguments]
        )
        estimate, se = counted.estimates(tallies, request.likelihood)
    rows = len(estimate)
    df = None if request.df is None else _numbers(columns, "df", rows)
    weights = None if request.weights is None else _numbers(columns, "weights", rows)
    covariates, group, schema = np.empty((rows, 0)), None, _BARE
    if request.covariates or request.by or request.likelihood is not NORMAL:
        covariates, described = _read_covariates(request, columns, rows)
        groups = by = None
        if request.by:
            group, groups = cross([_labels(columns, name, rows) for name in request.groups()])
            by = _name_of_groups(request, data)
        schema = Schema(described, groups, by, request.likelihood)

    if not all_usable(estimate, se, covariates, group, df, weights):
        if fault := first_fault(estimate, se, covariates, group, df, weights):
            name, position, rule, row, value = fault
            argument = request.covariates[position].argument if name == "covariates" else name
            raise RowError(argument, rule, row, value)
        se = within_limits(se)
        if request.variance and df is not None:
            se = untied(se, df, request.variance)
        for other in (weights, df):
            estimate = estimate if other is None else np.where(np.isnan(other), np.nan, estimate)
    return Table(estimate, se, covariates, schema, group, weights, df, origin, tallies, counted)


def _numbers(columns: dict[str, Any], name: str, rows: int, *, strided: bool = False) -> Floats:
    if isinstance(columns[name], bool) and name in ("se", "weights", "df"):
        raise ValueError(f"{name} must be a column or a number; got {columns[name]}")
    values = numbers(columns[name], name, strided=strided)
    return values if len(values) == rows else _broadcast(values, columns[name], name, rows)


def _labels(columns: dict[str, Any], name: str, rows: int) -> tuple[Codes, tuple[Label, ...]]:
    codes, found = labels(columns[name], name)
    return codes if len(codes) == rows else _broadcast(codes, columns[name], name, rows), found


def _broadcast(values: NDArray[Any], given: Any, name: str, rows: int) -> NDArray[Any]:
    if not is_scalar(given):
        check_aligned({"estimate": range(rows), name: values})
    return np.repeat(values, rows)


def _read_covariates(
    request: Request, columns: dict[str, Any], rows: int
) -> tuple[Floats, tuple[Covariate, ...]]:
    values, described = [], []
    for wanted in request.covariates:
        name, levels = wanted.argument, None
        if holds_labels(columns[name]) if wanted.categorical is None else wanted.categorical:
            codes, levels = _labels(columns, name, rows)
            values.append(np.where(codes < 0, np.nan, codes))
        else:
            values.append(_numbers(columns, name, rows, strided=True))
            if not wanted.signed:
                check_weights(values[-1], name)
        described.append(Covariate(wanted.name, levels, wanted.auxiliary))
    return _side_by_side(values, rows), tuple(described)


def _side_by_side(columns: list[Floats], rows: int) -> Floats:
    if _form_a_matrix(columns):
        strides = (columns[0].strides[0], columns[0].itemsize)
        return as_strided(columns[0], (rows, len(columns)), strides, writeable=False)
    # A block of rows at a time: whole columns would each pass over all the memory.
    matrix = np.empty((rows, len(columns)))
    for start in range(0, rows if columns else 0, _BLOCK_ROWS):
        block = slice(start, start + _BLOCK_ROWS)
        matrix[block] = np.array([column[block] for column in columns]).T
    return matrix


def _form_a_matrix(columns: list[Floats]) -> bool:
    """Whether they are all the columns of one long array that is stored row by row, in order."""
    if not columns or len(columns[0]) < _BLOCK_ROWS:
        return False
    first = columns[0]
    return first.flags.aligned and all(
        column.base is first.base
        and column.strides == (len(columns) * first.itemsize,)
        and column.ctypes.data == first.ctypes.data + position * first.itemsize
        for position, column in enumerate(columns)
    )


def _name_of_groups(request: Request, data: Any) -> str | None:
    names = [None if data is None and is_scalar(each) else name_of(each) for each in request.by]
    if not all(names):
        return None
    return names[0] if len(names) == 1 else join(names)
