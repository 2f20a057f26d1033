"""Parquet files and Arrow datasets as parts."""

from __future__ import annotations

import glob
import os
import re
from abc import abstractmethod
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq

from empbayes._support.faults import brief
from empbayes.data.parts import Parts

PART_BYTES = 8 << 20
PIECE_ROWS = 1 << 16
_NULL_KEY = "__HIVE_DEFAULT_PARTITION__"
_PLAIN_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")


class ArrowParts(Parts):
    """Gathers a reader's small pieces into parts of about `PART_BYTES`."""

    files: Sequence[str] = ()
    sizes: Sequence[int] = ()  # each file's rows, as far as they are known

    def __init__(self, schema: pa.Schema) -> None:
        self.schema, self.names = schema, schema.names

    @abstractmethod
    def pieces(self, columns: Sequence[str] | None) -> Iterator[pa.Table]: ...

    def frames(self, columns: Sequence[str] | None) -> Generator[pa.Table]:
        held, size, any_given = [], 0, False
        for piece in self.pieces(columns):
            held.append(piece)
            size += piece.get_total_buffer_size()
            if size >= PART_BYTES:
                yield pa.concat_tables(held)
                held, size, any_given = [], 0, True
        if held:
            yield pa.concat_tables(held)
        elif not any_given:
            empty = self.schema.empty_table()
            yield empty if columns is None else empty.select(columns)


class ParquetFiles(ArrowParts):
    """Files with the same columns, in any order. Within a folder, `zone=north/` is a column.

    Arrow's own reader of folders would force the first file's columns and types on the others.
    """

    def __init__(self, paths: Sequence[str]) -> None:
        found = [each for path in paths for each in _files_and_keys(path)]
        self.files, sizes, schemas = [file for file, _ in found], [], []
        self._keys = _key_columns([keys for _, keys in found])
        for path, keys in found:
            with _parquet(path) as file:
                own = file.schema_arrow
                sizes.append(file.metadata.num_rows)
            added = [self._keys.field(name) for name in keys if name not in own.names]
            schemas.append(pa.schema([*own, *added]))
            check_same_columns(path, schemas[-1].names, self.files[0], schemas[0].names)
        super().__init__(widest_schema(schemas, "the Parquet files"))
        self.sizes, self.rows = sizes, sum(sizes)

    def pieces(self, columns: Sequence[str] | None) -> Iterator[pa.Table]:
        schema = pa.schema(map(self.schema.field, self.names if columns is None else columns))
        for at, path in enumerate(self.files):
            with _parquet(path) as file:
                keys = set(schema.names) - set(file.schema_arrow.names)
                stored = [name for name in schema.names if name not in keys]
                # A reader holds on to what it has read, so each row group gets its own.
                for group in range(file.num_row_groups):
                    for batch in file.iter_batches(PIECE_ROWS, [group], stored, use_threads=False):
                        piece = pa.Table.from_batches([batch])
                        for key in keys:
                            values = pa.repeat(self._keys[key][at], len(piece))
                            piece = piece.append_column(key, values)
                        piece = piece.select(schema.names)
                        yield piece if piece.schema == schema else piece.cast(schema)


class ArrowDataset(ArrowParts):
    library: str | None = "pyarrow"

    def __init__(self, dataset: Any) -> None:
        super().__init__(dataset.schema)
        self._dataset = dataset

    def pieces(self, columns: Sequence[str] | None) -> Iterator[pa.Table]:
        import pyarrow.dataset as ds

        # With threads, the scan of a filtered dataset runs ahead until all of it is in memory.
        options: dict[str, Any] = {
            "use_threads": False,
            "batch_readahead": 1,
            "fragment_readahead": 1,
        }
        if isinstance(getattr(self._dataset, "format", None), ds.ParquetFileFormat):
            options["fragment_scan_options"] = ds.ParquetFragmentScanOptions(
                pre_buffer=False, use_buffered_stream=True, buffer_size=1 << 20
            )
        chosen = None if columns is None else list(columns)
        for batch in self._dataset.to_batches(columns=chosen, batch_size=PIECE_ROWS, **options):
            yield pa.Table.from_batches([batch])


def find_files(patterns: Iterable[str | os.PathLike[str]]) -> list[str]:
    """Local paths, with each glob's matches in sorted order."""
    paths = []
    for pattern in map(os.path.expanduser, patterns):
        found = [pattern] if os.path.exists(pattern) else sorted(glob.glob(pattern, recursive=True))
        if not found:
            reason = "only local files are read" if "://" in pattern else "no such file"
            raise ValueError(f"cannot read {pattern!r}: {reason}")
        paths += found
    return paths


def check_same_columns(path: str, names: list[str], first: str, first_names: list[str]) -> None:
    if sorted(names) != sorted(first_names):
        raise ValueError(
            f"{path!r} has the columns {brief(names)}, but {first!r} has {brief(first_names)}"
        )


def widest_schema(schemas: list[pa.Schema], source: str) -> pa.Schema:
    """The types that hold every one's values. Arrow alone would round decimals to floats."""
    try:
        widest = pa.unify_schemas(schemas, promote_options="permissive")
    except pa.ArrowException as error:
        raise ValueError(f"the columns of {source} do not agree: {error}") from None
    for field in (field for schema in schemas for field in schema):
        if pa.types.is_decimal(field.type) and pa.types.is_floating(widest.field(field.name).type):
            raise ValueError(
                f"the columns of {source} do not agree: {field.name!r} holds both decimals and "
                "floats"
            )
    return widest


def _files_and_keys(path: str) -> list[tuple[str, dict[str, str]]]:
    """A file, or a folder's files without those, such as `_SUCCESS`, that hold no rows."""
    if not os.path.isdir(path):
        return [(path, {})]
    found = []
    for name in sorted(glob.glob("**", root_dir=path, recursive=True)):
        steps, file = name.split(os.sep), os.path.join(path, name)
        if not os.path.isdir(file) and not any(s[0] == "_" and "=" not in s for s in steps):
            pairs = (step.split("=", 1) for step in steps[:-1] if "=" in step)
            found.append((file, {unquote(key): unquote(value) for key, value in pairs}))
    if not found:
        raise ValueError(f"the folder {path!r} holds no Parquet file")
    return found


def _key_columns(keys: list[dict[str, str]]) -> pa.Table:
    """A row for each file. A key is an integer only if that keeps its text, unlike for `01001`."""
    columns = {}
    for name in {name for each in keys for name in each}:
        texts = [None if (text := each.get(name)) == _NULL_KEY else text for each in keys]
        whole = all(text is None or _PLAIN_INTEGER.fullmatch(text) for text in texts)
        columns[name] = pa.array(texts, pa.string()).cast(pa.int64() if whole else pa.string())
    return pa.table(columns)


@contextmanager
def _parquet(path: str) -> Iterator[pq.ParquetFile]:
    try:
        with pa.OSFile(os.fsencode(path)) as file:
            yield pq.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
    except (pa.ArrowException, OSError) as error:
        raise ValueError(f"cannot read {path!r} as Parquet: {error}") from None
