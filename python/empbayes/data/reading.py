"""From a request to a table, with the labels that these rows hold."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from empbayes._core import LARGEST_VALUE
from empbayes._support.arrays import Floats
from empbayes._support.faults import refuse
from empbayes.data.columns import (
    check_aligned,
    holds_labels,
    is_scalar,
    labels,
    look_up,
    numbers,
    origin_of,
)
from empbayes.data.labels import Codes, cross, join
from empbayes.data.ranges import all_within, check_finite, check_se, check_weights
from empbayes.data.request import Request, name_of
from empbayes.data.schema import Covariate, Label, Schema
from empbayes.data.table import PLAIN, Table

_BARE = Schema()
_BLOCK_ROWS = 1024
_UNLABELLED = frozenset((float, int, list, np.ndarray, np.float64))


def read_rows(request: Request, data: Any = None) -> Table:
    columns, origin = request.columns(), PLAIN
    if data is not None:
        columns = {name: look_up(column, name, data) for name, column in columns.items()}
    if data is not None or not _UNLABELLED.issuperset(map(type, columns.values())):
        origin = origin_of(columns, data)

    estimate = check_finite(numbers(columns["estimate"], "estimate"), "estimate")
    rows = len(estimate)
    se = check_se(_numbers(columns, "se", rows))
    weights = df = group = None
    if request.weights is not None:
        weights = check_weights(_numbers(columns, "weights", rows))
        estimate = _missing_with(estimate, weights)
    if request.df is not None:
        df = _numbers(columns, "df", rows)
        refuse((df <= 0) & np.isfinite(estimate + se), df, "df", "must be positive")
        estimate = _missing_with(estimate, df)

    covariates, schema = np.empty((rows, 0)), _BARE
    if request.covariates or request.by or request.transform != "identity":
        covariates, described = _read_covariates(request, columns, rows)
        groups = by = None
        if request.by:
            group, groups = _read_groups(columns, rows)
            by = _name_of_groups(request, data)
        schema = Schema(described, groups, by, request.transform)
    return Table(
        estimate=estimate,
        se=se,
        covariates=covariates,
        schema=schema,
        group=group,
        weights=weights,
        df=df,
        origin=origin,
    )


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


def _missing_with(estimate: Floats, other: Floats) -> Floats:
    missing = np.isnan(other)
    return np.where(missing, np.nan, estimate) if missing.any() else estimate


def _read_covariates(
    request: Request, columns: dict[str, Any], rows: int
) -> tuple[Floats, tuple[Covariate, ...]]:
    values, described = [], []
    for wanted in request.covariates:
        name, levels = f"covariate {wanted.name!r}", None
        if holds_labels(columns[name]) if wanted.categorical is None else wanted.categorical:
            codes, levels = _labels(columns, name, rows)
            values.append(np.where(codes < 0, np.nan, codes))
        else:
            values.append(_numbers(columns, name, rows, strided=True))
            if not wanted.signed:
                check_weights(values[-1], name)
        described.append(Covariate(wanted.name, levels, wanted.auxiliary))
    matrix = _side_by_side(values, rows)
    if not all_within(matrix.ravel(), -LARGEST_VALUE, LARGEST_VALUE):
        for column, wanted in zip(values, request.covariates, strict=True):
            check_finite(column, f"covariate {wanted.name!r}")
    return matrix, tuple(described)


def _side_by_side(columns: list[Floats], rows: int) -> Floats:
    """A block of rows at a time: whole columns would each pass over all the memory."""
    matrix = np.empty((rows, len(columns)))
    for start in range(0, rows if columns else 0, _BLOCK_ROWS):
        block = slice(start, start + _BLOCK_ROWS)
        matrix[block] = np.array([column[block] for column in columns]).T
    return matrix


def _read_groups(columns: dict[str, Any], rows: int) -> tuple[Codes, tuple[Label, ...]]:
    parts = [_labels(columns, name, rows) for name in columns if name.startswith("by")]
    return parts[0] if len(parts) == 1 else cross(parts)


def _name_of_groups(request: Request, data: Any) -> str | None:
    names = [None if data is None and is_scalar(each) else name_of(each) for each in request.by]
    if not all(names):
        return None
    return names[0] if len(names) == 1 else join(names)
