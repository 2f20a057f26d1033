"""A dataset that is read anew on each pass, by the code that reads rows in memory."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from empbayes._support.arrays import Floats
from empbayes._support.errors import require
from empbayes._support.progress import progress_bar
from empbayes._support.results import lazy
from empbayes.data import Batch, Dataset, RowCounts, Schema, Source, Table
from empbayes.data.coding import Census, conform
from empbayes.data.columns import is_scalar
from empbayes.data.dataset import usable_batch
from empbayes.data.frames import check_column, is_dask
from empbayes.data.lumps import Lumps
from empbayes.data.parts import Parts
from empbayes.data.reading import read_rows
from empbayes.data.request import Request, make_request
from empbayes.data.source import Advance, Merge, Step

MOST_VALUES_HELD = 1 << 22  # a smaller file is read once for all the passes of a fit

_Summaries = tuple[int, list[Any]]  # rows read, and their summary if they have one


def open_stream(data: Any, progress: bool | None, **arguments: Any) -> StreamedDataset:
    parts = parts_of(data)
    request = make_request(data=dict.fromkeys(parts.names, ()), **arguments)
    return StreamedDataset(parts, request, arguments.get("schema"), progress)


def parts_of(data: Any) -> Parts:
    if isinstance(data, Parts):
        return data
    if is_dask(data):
        from empbayes.streaming.cluster import DaskParts

        return DaskParts(data)
    require("pyarrow", "cli")
    from empbayes.streaming.arrow import ArrowDataset
    from empbayes.streaming.parquet import ParquetFiles
    from empbayes.streaming.paths import find_files

    if isinstance(data, str | os.PathLike):
        data = [data]
    return ParquetFiles(find_files(data)) if isinstance(data, list | tuple) else ArrowDataset(data)


@dataclass(frozen=True)
class Reader:
    """From a part to its table. It is small, and travels to the workers."""

    request: Request
    schema: Schema
    strict: bool

    def __call__(self, frame: Any) -> Table:
        return conform(read_rows(self.request, frame), self.schema, strict=self.strict)


class StreamedDataset(Dataset):
    """Opening one for a fit (no `schema`) takes a pass, which checks every row."""

    is_whole_table = False
    progress_unit = "rows read"

    def __init__(
        self, parts: Parts, request: Request, schema: Schema | None, progress: bool | None
    ) -> None:
        self.parts, self.progress, self._request = parts, progress, request
        self.columns = named_columns(request.columns(), parts.names)
        self.has_df, self.counted = request.df is not None, request.counted
        if schema is None:
            if self.counts.exact and self.lumps:
                self._request = replace(request, variance=self.lumps.variance)
                del self._census
            self.counts.check_fit()
        self.schema = schema or self._census.schema()
        self.reader = Reader(self._request, self.schema, strict=schema is not None)

    @lazy
    def _census(self) -> Census:
        with progress_bar("checking", "rows", total=self.parts.rows, show=self.progress) as advance:
            count = partial(_census_of, self._request)
            census: Census = self.parts.reduce(self.columns, count, Census.__add__, advance)
        return census

    @property
    def counts(self) -> RowCounts:
        return self._census.counts

    @property
    def lumps(self) -> Lumps:
        return self._census.lumps

    @property
    def source(self) -> Source[Batch]:
        small = self.counts.total * len(self.columns) <= MOST_VALUES_HELD
        if small and not hasattr(self.parts, "lazily"):
            return Dataset(self.collect()).source
        return Source(partial(self._pass, self._census.mean_weights(self.schema)))

    def collect(self) -> Table:
        """All the rows, in memory."""
        table = self.reader(gather(self.parts, self.columns))
        origin = replace(table.origin, library=self.parts.library, data=_Columns(self.parts))
        return replace(table, origin=origin)

    def _pass(self, mean_weights: Floats, summarise: Step, merge: Merge, advance: Advance) -> Any:
        work = partial(_summary_of, self.reader, mean_weights, summarise)
        rows, found = self.parts.reduce(self.columns, work, partial(_merge, merge), advance)
        if rows != self.counts.total or not found:
            raise ValueError(
                f"data changed during the fit: it had {self.counts.total} rows, then {rows}"
            )
        return found[0]


class _Columns(Mapping[Any, Any]):
    """Reads a column when it is named, as by `select(within=...)`."""

    def __init__(self, parts: Parts) -> None:
        self._parts = parts

    def __getitem__(self, name: Any) -> Any:
        if name not in self._parts.names:
            raise KeyError(name)
        return gather(self._parts, [name])[name]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._parts.names)

    def __len__(self) -> int:
        return len(self._parts.names)


def gather(parts: Parts, columns: list[Any]) -> Any:
    import narwhals as nw

    return nw.concat([nw.from_native(frame) for frame in parts.frames(columns)]).to_native()


def named_columns(columns: Mapping[str, Any], names: list[Any]) -> list[str]:
    named = []
    for argument, column in columns.items():
        if isinstance(column, str):
            check_column(column, argument, names)
            named.append(column)
        elif argument == "estimate" or not is_scalar(column):
            raise ValueError(f"{argument} must be the name of a column when data is streamed")
    return list(dict.fromkeys(named))


def _census_of(request: Request, frame: Any) -> Census:
    return Census.of(read_rows(request, frame))


def _summary_of(reader: Reader, mean_weights: Floats, summarise: Step, frame: Any) -> _Summaries:
    """A part with no usable row is passed over, so estimators never see an empty batch."""
    table = reader(frame)
    return len(frame), [summarise(usable_batch(table, mean_weights))] if table.counts.usable else []


def _merge(merge: Merge, left: _Summaries, right: _Summaries) -> _Summaries:
    found = left[1] + right[1]
    return left[0] + right[0], [merge(*found)] if len(found) == 2 else found
