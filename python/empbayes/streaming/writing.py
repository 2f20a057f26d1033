"""Arrow tables to CSV or Parquet, in a file that appears whole or not at all."""

from __future__ import annotations

import errno
import gzip
import os
import shutil
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from itertools import chain
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc

from empbayes.data.buffers import from_numpy, from_texts, scalar
from empbayes.data.frames import index_of, plain_values, without_views
from empbayes.streaming.arrow import widest_schema

_LINES_AT_ONCE = 1 << 15
_OUT_OF_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_FORMAT_OF_SUFFIX = {".parquet": "parquet", ".pq": "parquet", ".tsv": "tsv", ".tab": "tsv"}
_OTHER_FORMATS = (
    *(".xlsx", ".xls", ".ods", ".json", ".jsonl", ".dta", ".sav", ".rds", ".feather", ".arrow"),
    *(".zip", ".zst", ".bz2", ".xz", ".gzip", ".parquet.gz"),
)


def format_of(path: str) -> str:
    name = path.lower().removesuffix(".gz")
    for suffix in _OTHER_FORMATS:
        if name.endswith(suffix) or path.lower().endswith(suffix):
            raise ValueError(f"cannot write {suffix} files: use .csv, .tsv, .csv.gz or .parquet")
    return _FORMAT_OF_SUFFIX.get(os.path.splitext(name)[1], "csv")


def check_writable(path: str) -> None:
    folder = os.path.dirname(os.path.realpath(path))
    if os.path.isdir(path) or not os.path.basename(path):
        raise ValueError(f"cannot write {path!r}: it is a folder")
    if not os.path.exists(path) and not os.path.isdir(folder):
        raise ValueError(f"cannot write {path!r}: there is no local folder {folder!r}")
    if not os.access(path if os.path.exists(path) else folder, os.W_OK):
        raise ValueError(f"cannot write {path!r}: permission denied")


def check_new_columns(added: Iterable[str], existing: Collection[Any]) -> None:
    for name in added:
        if name in existing:
            raise ValueError(f"the data already has a column {name!r}, which is never overwritten")


@contextmanager
def naming_in_errors(path: str) -> Iterator[None]:
    """The system's report of a full disk names no file, or only a temporary one."""
    try:
        yield
    except OSError as error:
        if error.errno not in _OUT_OF_ROOM:
            raise
        raise OSError(error.errno, os.strerror(error.errno), path) from None


@contextmanager
def replacing(path: str) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` once it is complete; gzipped if the name says so."""
    check_writable(path)
    with naming_in_errors(path), ExitStack() as stack:
        special = os.path.exists(path) and not os.path.isfile(path)  # a pipe or a device
        written = path if special else stack.enter_context(_renamed(os.path.realpath(path)))
        file: Any = stack.enter_context(open(written, "wb" if special else "xb"))
        if path.lower().endswith(".gz"):
            file = stack.enter_context(gzip.GzipFile("", "wb", 3, file, mtime=0))
        yield file


@contextmanager
def _renamed(path: str) -> Iterator[str]:
    temporary = os.path.join(os.path.dirname(path), f".empbayes-{os.urandom(6).hex()}.tmp")
    try:
        yield temporary
        if os.path.exists(path):
            shutil.copymode(path, temporary)
        os.replace(temporary, path)
    finally:
        with suppress(FileNotFoundError):
            os.remove(temporary)


def with_columns(frame: Any, columns: Mapping[str, Any]) -> pa.Table:
    """A data frame as an Arrow table with further columns, in which NaN becomes null."""
    if (index := index_of(frame)) is not None:
        # Left to itself, Arrow would keep row numbers only for partitions that have gaps.
        numbered = index.name is None and index.dtype.kind == "i"
        frame = pa.Table.from_pandas(frame, preserve_index=not numbered)
    table = (frame if isinstance(frame, pa.Table) else pa.table(frame)).replace_schema_metadata()
    check_new_columns(columns, table.column_names)
    for name, values in columns.items():
        column = values if isinstance(values, pa.ChunkedArray) else from_numpy(values)
        table = table.append_column(name, column)
    return table


def write_tables(tables: Iterator[pa.Table], file: IO[bytes], kind: str, *, kept: int) -> None:
    """Write one or more tables of one schema. Results, after `kept` columns, do not compress."""
    first = next(tables)
    if kind == "parquet":
        _write_parquet(chain([first], tables), first.schema, file, kept)
        return
    delimiter = "\t" if kind == "tsv" else ","
    names = first.column_names
    _write_lines(
        pa.RecordBatch.from_arrays([from_texts([name]) for name in names], names), file, delimiter
    )
    for table in chain([first], tables):
        for batch in table.to_batches(_LINES_AT_ONCE):
            _write_lines(batch, file, delimiter)


def _write_parquet(
    tables: Iterator[pa.Table], schema: pa.Schema, file: IO[bytes], kept: int
) -> None:
    import pyarrow.parquet as pq

    for name, times in Counter(schema.names).items():
        if times > 1:
            raise ValueError(f"Parquet cannot hold two columns named {name!r}: write CSV")
    nested = any(pa.types.is_nested(kind) for kind in schema.types)  # options go by leaf column
    codecs = {name: "snappy" if at < kept else "none" for at, name in enumerate(schema.names)}
    schema = _storable(schema)
    with pq.ParquetWriter(
        file,
        schema,
        compression="snappy" if nested else codecs,
        use_dictionary=[field.name for field in schema if not pa.types.is_floating(field.type)],
    ) as writer:
        for table in tables:
            writer.write_table(table if table.schema == schema else _widened(table, schema))


def _storable(schema: pa.Schema) -> pa.Schema:
    """A later part may have more categories than the first."""
    fields = []
    for field in schema:
        kind = without_views(field.type)
        if pa.types.is_dictionary(kind):
            kind = pa.dictionary(pa.int32(), kind.value_type, kind.ordered)
        fields.append(field.with_type(kind))
    return pa.schema(fields)


def _widened(table: pa.Table, schema: pa.Schema) -> pa.Table:
    widest = widest_schema([schema, _storable(table.schema)], "the parts")
    for field, first in zip(widest, schema, strict=True):
        if field.type != first.type:
            raise ValueError(
                f"column {field.name!r} is {first.type} in the first part and {field.type} in a "
                "later one: give it one type"
            )
    return table.cast(schema)


def _write_lines(batch: pa.RecordBatch, file: IO[bytes], delimiter: str) -> None:
    """Arrow's own CSV writer would put every text field in quotes, and so change `01001`."""
    if len(batch) == 0:
        return
    fields = [
        _fields(column, name, delimiter)
        for column, name in zip(batch.columns, batch.schema.names, strict=True)
    ]
    fields[-1] = pc.binary_join_element_wise(
        fields[-1], scalar("\n"), scalar(""), null_handling="replace"
    )
    lines = pc.binary_join_element_wise(*fields, scalar(delimiter), null_handling="replace")
    file.write(lines.buffers()[2][: pc.sum(pc.binary_length(lines)).as_py()])


def _fields(column: pa.Array, name: str, delimiter: str) -> pa.Array:
    try:
        text = plain_values(column).cast(pa.string())
    except pa.ArrowException:
        raise ValueError(f"CSV cannot hold column {name!r} ({column.type}): use Parquet") from None
    characters = text.buffers()[2]
    raw = b"" if characters is None else characters.to_pybytes()
    if not any(special.encode() in raw for special in (delimiter, '"', "\n", "\r")):
        return text
    quote, doubled = scalar('"'), pc.replace_substring(text, '"', '""')
    quoted = pc.binary_join_element_wise(quote, doubled, quote, scalar(""))
    return pc.if_else(pc.match_substring_regex(text, f'[{delimiter}"\n\r]'), quoted, text)
