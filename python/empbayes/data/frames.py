"""Data frames and their columns, through Narwhals, which loads only when one turns up."""

from __future__ import annotations

import importlib
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from empbayes._support.faults import brief
from empbayes.data.parts import Parts

_LIBRARIES = ("pandas", "polars", "pyarrow")


def library_of(value: object) -> str | None:
    """The data frame library that `value` belongs to, found without importing any."""
    for kind in type(value).__mro__:
        package = kind.__module__.partition(".")[0]
        if package in _LIBRARIES:
            return package
    return None


def is_frame(value: object) -> bool:
    return library_of(value) is not None and hasattr(value, "columns")


def is_streamed(data: object) -> bool:
    if isinstance(data, list | tuple):
        return len(data) > 0 and all(isinstance(item, str | os.PathLike) for item in data)
    return isinstance(data, str | os.PathLike | Parts) or is_dask(data) or is_arrow_dataset(data)


def is_dask(data: object) -> bool:
    """By Dask's protocol for its collections."""
    return hasattr(type(data), "__dask_graph__")


def is_arrow_dataset(data: object) -> bool:
    return hasattr(type(data), "get_fragments")


def index_of(value: Any) -> Any:
    """The index of a pandas Series or DataFrame; None for anything else."""
    return value.index if hasattr(value, "iloc") else None


def column_names(data: Any) -> list[Any]:
    if isinstance(data, Mapping):
        return list(data)
    if isinstance(data, np.ndarray) and data.dtype.names:
        return list(data.dtype.names)
    if is_streamed(data):
        raise ValueError("this needs all its rows in memory: read data into a data frame first")
    if hasattr(data, "collect"):
        raise ValueError("data is a lazy frame: collect it, or pass the path of a Parquet file")
    if is_frame(data):
        return list(data.column_names if library_of(data) == "pyarrow" else data.columns)
    raise ValueError(
        "data must be a pandas, Polars or Arrow frame or a dict of columns (to fit or score, also "
        f"a Parquet path, an Arrow dataset or a Dask frame); got {type(data).__name__}"
    )


def check_column(column: object, argument: str, names: list[Any]) -> None:
    """`column` must be among `names`, once."""
    if names.count(column) > 1:
        raise ValueError(f"{argument}: data has more than one column named {column!r}")
    if column not in names:
        raise ValueError(f"{argument}: data has no column {column!r}; it has {brief(names)}")


def find_name(name: str, names: list[Any]) -> Any:
    """The one of `names` that is `name`, or else is so but for letter case; None if none is."""
    if name in names:
        return name
    alike = [each for each in names if isinstance(each, str) and each.casefold() == name.casefold()]
    if len(alike) > 1:
        raise ValueError(f"{name!r} could mean any of {brief(alike)}")
    return alike[0] if alike else None


def as_series(values: Any) -> Any:
    """A Narwhals series of a Polars or Arrow column, or None for anything else."""
    library = library_of(values)
    if library not in ("polars", "pyarrow"):
        return None
    import narwhals as nw

    if library == "pyarrow":
        import pyarrow as pa

        if isinstance(values, pa.Array):
            values = pa.chunked_array([values])
        if isinstance(values, pa.ChunkedArray):
            values = plain_values(values)
            if pa.types.is_dictionary(values.type):
                values = values.cast(values.type.value_type)
    series = nw.from_native(values, series_only=True, pass_through=True)
    return series if isinstance(series, nw.Series) else None


def plain_values(column: Any) -> Any:
    """An Arrow column with plain text for string views and UUIDs."""
    import pyarrow as pa

    if getattr(column.type, "extension_name", None) == "arrow.uuid":
        texts = pa.array([each and str(each) for each in column.to_pylist()], pa.string())
        return texts if isinstance(column, pa.Array) else pa.chunked_array([texts])
    return column.cast(without_views(column.type))


def without_views(kind: Any) -> Any:
    """An Arrow type with plain text for string views, which many of Arrow's functions refuse."""
    import pyarrow as pa

    if pa.types.is_dictionary(kind):
        return pa.dictionary(kind.index_type, without_views(kind.value_type), kind.ordered)
    return pa.large_string() if kind == pa.string_view() else kind


def to_numpy(values: Any) -> NDArray[Any]:
    """A frame's column as an array; numbers that are null become NaN."""
    if (
        library_of(values) == "pyarrow"
        and hasattr(values, "null_count")
        and values.type == "double"
    ):
        from empbayes.data.buffers import to_floats

        return to_floats(values)
    series = as_series(values)
    if series is not None:
        import narwhals as nw

        if series.dtype in (nw.Decimal, nw.Boolean):
            series = series.cast(nw.Float64)
        return np.asarray(series.to_numpy())
    dtype = getattr(values, "dtype", None)
    if dtype is not None and not isinstance(dtype, np.dtype) and dtype.kind in "fiub":
        return np.asarray(values.to_numpy(dtype=np.float64, na_value=np.nan))
    return np.asarray(values)


def _first_installed() -> str:
    for library in _LIBRARIES:
        with suppress(ImportError):
            return importlib.import_module(library).__name__
    raise ImportError("a data frame needs pandas, Polars or PyArrow: pip install pandas")


@dataclass(frozen=True, eq=False)
class Origin:
    """The kind of data frame that rows came in, and that results therefore go back in."""

    library: str | None = None
    index: Any = None
    data: Any = None  # kept so that later calls can name its columns; it is not pickled
    units: Any = None  # the rows' `Units`, if they were made by group

    def __reduce__(self) -> tuple[type[Origin], tuple[Any, ...]]:
        return Origin, (self.library, self.index, None, self.units)

    def table(self, data: Any) -> Any:
        """Where a later call's names are looked up: its `data`, or else the rows' or their ids."""
        if data is None:
            return self.units.columns if self.data is None and self.units else self.data
        return data if self.units is None else self.units.join(data)

    def align(self, values: Any, name: str, data: Any = None) -> Any:
        """An argument with a value for each row, in the rows' order if it is indexed by id."""
        return values if self.units is None else self.units.align(values, name, data)

    def row_names(self, heading: str, count: int) -> dict[str, Any]:
        """The first column of a printed table: the ids of `count` rows, or else their numbers."""
        if self.units is None:
            return {heading: range(count)}
        return {"group": list(map(str, self.units.labels[:count]))}

    def unindexed(self) -> Origin:
        """For a table whose rows are not the caller's."""
        return Origin(self.library)

    def frame(self, columns: Mapping[str, Any]) -> Any:
        """With any ids first. In Polars and Arrow, which sort NaN as a number, NaN is null."""
        if self.library == "pyarrow" and self.units is None:
            from empbayes.data.buffers import table_of

            return table_of(columns)
        import narwhals as nw

        library: Any = self.library or _first_installed()
        ids = {} if self.units is None else self.units.columns_for(library)
        ids = {f"group_{name}" if name in columns else name: each for name, each in ids.items()}
        built = nw.from_dict({**ids, **columns}, backend=library)
        floats = [name for name, kind in built.schema.items() if kind.is_float()]
        if floats and library != "pandas":
            built = built.with_columns(built[name].fill_nan(None) for name in floats)
        frame = built.to_native()
        if self.index is not None and len(self.index) == len(frame):
            frame.index = self.index
        return frame


PLAIN = Origin()
