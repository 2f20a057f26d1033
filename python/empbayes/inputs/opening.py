"""The two entry points: rows that must be in memory, and rows that may be anywhere."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from empbayes.inputs.coding import Census, conform
from empbayes.inputs.dataset import Dataset
from empbayes.inputs.frames import is_streamed
from empbayes.inputs.reading import read_rows
from empbayes.inputs.request import make_request
from empbayes.inputs.table import Estimates, Table
from empbayes.schema import Schema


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
        data = estimate.origin.data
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
