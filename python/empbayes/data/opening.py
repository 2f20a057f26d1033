"""The two entry points: rows that must be in memory, and rows that may be anywhere."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from empbayes.data.coding import Census, conform
from empbayes.data.dataset import Dataset
from empbayes.data.frames import column_names, is_streamed
from empbayes.data.labels import split
from empbayes.data.reading import read_rows
from empbayes.data.request import NotNegative, make_request
from empbayes.data.schema import Schema
from empbayes.data.table import Estimates, Table


def read_table(
    estimate: Any,
    se: Any = None,
    *,
    data: Any = None,
    covariates: Any = None,
    categorical: Any = None,
    auxiliary: Mapping[str, Any] | None = None,
    by: Any = None,
    weights: Any = None,
    df: Any = None,
    schema: Schema | None = None,
) -> Table:
    """Read and check rows for a fit or, given a fitted model's `schema`, for scoring."""
    if data is None and isinstance(estimate, Estimates):
        data = _lent(
            estimate.origin.data, schema, covariates, by, weights, df, *(auxiliary or {}).values()
        )
    request = make_request(
        estimate, se, data, covariates, categorical, auxiliary, by, weights, df, schema
    )
    table = read_rows(request, data)
    if schema is not None:
        return conform(table, schema, strict=True)
    table.counts.check_fit()
    if request.by or request.covariates:
        return conform(table, Census.of(table).schema(), strict=False)
    return table


def _lent(frame: Any, schema: Schema | None, covariates: Any, by: Any, *others: Any) -> Any:
    """The counts' frame, only if a column of it is wanted: with data, any text is a name."""
    if frame is None:
        return None
    wanted = [covariates, by, *others]
    if schema is not None and by is None and schema.by:
        wanted += split(schema.by)
    if schema is not None and covariates is None:
        wanted += [each.name for each in schema.covariates]
    names = column_names(frame)
    return frame if any(_names(each, names) for each in wanted) else None


def _names(given: Any, names: list[Any]) -> bool:
    """Whether an argument is a column's name, or a list that holds such names and no other text."""
    given = given.column if isinstance(given, NotNegative) else given
    items = given if isinstance(given, list | tuple) else [given]
    texts = [item for item in items if isinstance(item, str)]
    return len(texts) > 0 and all(text in names for text in texts)


def open_dataset(
    estimate: Any,
    se: Any = None,
    *,
    data: Any = None,
    progress: bool | None = None,
    **columns: Any,
) -> Dataset:
    """As `read_table`, but a Parquet path, an Arrow dataset or a Dask frame is left where it is."""
    if progress not in (None, True, False):
        raise ValueError(f"progress must be True, False or None; got {progress!r}")
    if data is not None and is_streamed(data):
        from empbayes.streaming import open_stream

        return open_stream(data, progress, estimate=estimate, se=se, **columns)
    return Dataset.of(read_table(estimate, se, data=data, **columns), progress)
