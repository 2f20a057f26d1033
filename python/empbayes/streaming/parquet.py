"""Parquet files as parts."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from empbayes.streaming.arrow import PIECE_ROWS, ArrowParts, check_same_columns, widest_schema
from empbayes.streaming.paths import File

_NULL_KEY = "__HIVE_DEFAULT_PARTITION__"
_PLAIN_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")


class ParquetFiles(ArrowParts):
    """Files with the same columns, in any order. Within a folder, `zone=north/` is a column.

    Arrow's own reader of folders would force the first file's columns and types on the others.
    """

    def __init__(self, found: Sequence[File]) -> None:
        self.files, sizes, schemas = [file.path for file in found], [], []
        self._keys = _key_columns([file.keys for file in found])
        self._units: list[str] = []
        self._losses: dict[str, str] = {}  # what stops a column from being read unchanged
        for path in self.files:
            with _parquet(path) as file:
                self._losses |= _lossy_types(file)
                self._units.append(self._int96_unit(path, file))
                own = file.schema_arrow
                sizes.append(file.metadata.num_rows)
            if self._units[-1] != "ns":
                with _parquet(path, self._units[-1]) as file:
                    own = file.schema_arrow
            added = [field for field in self._keys.schema if field.name not in own.names]
            schemas.append(pa.schema([*own, *added]))
            check_same_columns(path, schemas[-1].names, self.files[0], schemas[0].names)
        super().__init__(widest_schema(_in_one_unit(schemas, self._units), "the Parquet files"))
        self.sizes, self.rows = sizes, sum(sizes)

    def pieces(self, columns: Sequence[str] | None) -> Iterator[pa.Table]:
        schema = pa.schema(map(self.schema.field, self.names if columns is None else columns))
        for name in self._losses.keys() & schema.names:
            raise ValueError(
                f"column {name!r} holds {self._losses[name]}, which cannot be passed on unchanged: "
                "store it as text, or leave it out of the file"
            )
        for at, path in enumerate(self.files):
            with _parquet(path, self._units[at]) as file:
                keys = set(schema.names) - set(file.schema_arrow.names)
                for piece in _read(file, [name for name in schema.names if name not in keys]):
                    for key in keys:
                        piece = piece.append_column(key, pa.repeat(self._keys[key][at], len(piece)))
                    piece = piece.select(schema.names)
                    yield piece if piece.schema == schema else piece.cast(schema)

    def _int96_unit(self, path: str, file: pq.ParquetFile) -> str:
        """64 bits hold nanoseconds only from 1677 to 2262, and Arrow lets the rest wrap round."""
        columns = [name for name, leaf in _leaves(file) if leaf.physical_type == "INT96"]
        if not columns:
            return "ns"
        columns, distant, fine = list(dict.fromkeys(columns)), set(), False
        with _parquet(path, "us") as coarse:
            for pieces in zip(_read(file, columns), _read(coarse, columns), strict=True):
                for name in columns:
                    times = (_times(piece[name].combine_chunks()) for piece in pieces)
                    for nanos, micros in zip(*times, strict=True):
                        inexact, off = nanos != micros * 1000, micros - nanos // 1000
                        if _by_arrow(file):
                            # Before 1970 it wrote a negative time of day, which "us" misreads.
                            off[inexact & (np.abs(off - 2**64 // 1000) <= 1)] = 0
                        fine |= bool(inexact.any())
                        distant |= {name} if off.any() else set()
        if fine:
            self._losses |= dict.fromkeys(distant, "distant dates beside times in nanoseconds")
        return "us" if distant and not fine else "ns"


def _in_one_unit(schemas: list[pa.Schema], units: list[str]) -> list[pa.Schema]:
    """Where one file's dates need microseconds, so do the others'. A lossy cast fails."""
    if "us" not in units:
        return schemas
    coarse = {f.name: f for f in schemas[units.index("us")] if f.type == pa.timestamp("us")}
    return [
        pa.schema(coarse.get(f.name, f) if f.type == pa.timestamp("ns") else f for f in schema)
        for schema in schemas
    ]


def _times(values: pa.Array) -> Iterator[NDArray[Any]]:
    """The timestamps at any depth, as integers."""
    if pa.types.is_timestamp(values.type):
        yield values.drop_null().cast(pa.int64()).to_numpy()
    elif pa.types.is_struct(values.type):
        for child in values.flatten():
            yield from _times(child)
    elif pa.types.is_nested(values.type):
        yield from _times(values.values)


def _lossy_types(file: pq.ParquetFile) -> dict[str, str]:
    """Arrow has no type for these."""
    losses = {}
    # Arrow itself used to mark every time of day as UTC.
    by_arrow = _by_arrow(file)
    for name, leaf in _leaves(file):
        if leaf.converted_type == "INTERVAL":
            losses[name] = "the type INTERVAL"
        elif leaf.logical_type.type == "TIME" and not by_arrow and _is_zoned(leaf):
            losses[name] = "times of day with a time zone"
    return losses


def _by_arrow(file: pq.ParquetFile) -> bool:
    return bool((file.metadata.created_by or "").startswith("parquet-cpp"))


def _is_zoned(leaf: pq.ColumnSchema) -> bool:
    return bool(json.loads(leaf.logical_type.to_json())["isAdjustedToUTC"])


def _leaves(file: pq.ParquetFile) -> Iterator[tuple[str, pq.ColumnSchema]]:
    """Each stored column, with the name of the table's column that it is, or is nested in."""
    names = set(file.schema_arrow.names)
    for at in range(len(file.schema)):
        leaf = file.schema.column(at)
        name = leaf.path
        while name not in names and "." in name:
            name = name.rpartition(".")[0]
        yield name, leaf


def _read(file: pq.ParquetFile, columns: list[str]) -> Iterator[pa.Table]:
    # A reader holds on to what it has read, so each row group gets its own.
    for group in range(file.num_row_groups):
        for batch in file.iter_batches(PIECE_ROWS, [group], columns, use_threads=False):
            yield pa.Table.from_batches([batch])


def _key_columns(keys: list[dict[str, str]]) -> pa.Table:
    """A row for each file. A key is an integer only if that keeps its text, unlike for `01001`."""
    columns = {}
    for name in dict.fromkeys(name for each in keys for name in each):
        texts = [None if (text := each.get(name)) == _NULL_KEY else text for each in keys]
        whole = all(text is None or _PLAIN_INTEGER.fullmatch(text) for text in texts)
        columns[name] = pa.array(texts, pa.string()).cast(pa.int64() if whole else pa.string())
    return pa.table(columns)


@contextmanager
def _parquet(path: str, int96_unit: str = "ns") -> Iterator[pq.ParquetFile]:
    try:
        with pa.OSFile(os.fsencode(path)) as file:
            yield pq.ParquetFile(
                file, buffer_size=1 << 20, pre_buffer=False, coerce_int96_timestamp_unit=int96_unit
            )
    except (pa.ArrowException, OSError) as error:
        raise ValueError(f"cannot read {path!r} as Parquet: {error}") from None
