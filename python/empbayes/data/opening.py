"""The two entry points: rows that must be in memory, and rows that may be anywhere."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, cast

from empbayes._support import hooks
from empbayes._support.errors import warn
from empbayes.data.coding import Census, conform
from empbayes.data.counts import Counts
from empbayes.data.dataset import Dataset
from empbayes.data.estimates import Estimates
from empbayes.data.frames import PLAIN, Origin, column_names, find_name, is_streamed, library_of
from empbayes.data.labels import split
from empbayes.data.reading import read_rows
from empbayes.data.request import NotNegative, make_request
from empbayes.data.schema import Schema
from empbayes.data.table import Table


def read_table(
    estimate: Any, se: Any = None, *, data: Any = None, schema: Schema | None = None, **columns: Any
) -> Table:
    """Read and check rows for a fit or, given a fitted model's `schema`, for scoring.

    `columns` are the other arguments of `make_request`.
    """
    data = _with_stream(estimate, data)
    origin = estimate.origin if isinstance(estimate, Estimates) else PLAIN
    known = origin.table(data)
    if origin.units is not None:
        columns = {name: origin.align(each, name, known) for name, each in columns.items()}
    library, data = library_of(data), _lent(known, schema, columns) if data is None else known
    request = make_request(estimate, se, data, schema=schema, **columns)
    table = read_rows(request, data)
    if schema is None and table.counts.exact and table.lumps:
        table = read_rows(replace(request, variance=table.lumps.variance), data)
    if origin is not PLAIN:
        library = library or origin.library or table.origin.library
        table = replace(table, origin=Origin(library, table.origin.index, known, origin.units))
    if schema is not None:
        return conform(table, schema, strict=True)
    table.counts.check_fit()
    if request.by or request.covariates:
        table = conform(table, Census.of(table).schema(), strict=False)
    if origin.units is not None and 1 < len(table) == len(table.schema.groups or ()):
        warn(
            "by gives each estimate a prior of its own, so nothing is shrunk: the estimates are "
            "already one for each group. Leave by out, or name something that groups share"
        )
    return table


def _with_stream(estimate: Any, data: Any) -> Any:
    if not isinstance(estimate, Counts) or estimate.stream is None:
        return data
    if data is not None and data is not estimate.stream:
        raise ValueError("data must be left out: the counts are read in batches from their own")
    return estimate.stream


def _lent(frame: Any, schema: Schema | None, columns: Mapping[str, Any]) -> Any:
    """The estimates' own frame, only if a column of it is wanted: with data, any text is a name."""
    if frame is None:
        return None
    wanted = [columns.get(name) for name in ("covariates", "by", "weights", "df")]
    wanted += (columns.get("auxiliary") or {}).values()
    names = column_names(frame)
    if schema is not None and columns.get("by") is None and schema.by:
        wanted += [find_name(name, names) for name in split(schema.by)]
    if schema is not None and columns.get("covariates") is None:
        wanted += [find_name(each.name, names) for each in schema.covariates]
    return frame if any(_names(each, names) for each in wanted) else None


def _names(given: Any, names: list[Any]) -> bool:
    """Whether an argument is a column's name, or a list that holds such names and no other text."""
    given = given.column if isinstance(given, NotNegative) else given
    items = given if isinstance(given, list | tuple) else [given]
    texts = [item for item in items if isinstance(item, str)]
    return len(texts) > 0 and all(text in names for text in texts)


def open_dataset(
    estimate: Any, se: Any = None, *, data: Any = None, progress: bool | None = None, **columns: Any
) -> Dataset:
    """As `read_table`, but a Parquet path, an Arrow dataset or a Dask frame is left where it is."""
    if progress not in (None, True, False):
        raise ValueError(f"progress must be True, False or None; got {progress!r}")
    data = _with_stream(estimate, data)
    if data is not None and is_streamed(data):
        return cast(Dataset, hooks.open_stream(data, progress, estimate=estimate, se=se, **columns))
    return Dataset(read_table(estimate, se, data=data, **columns), progress)
