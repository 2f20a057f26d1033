"""Arrow tables as parts, and the agreement of their columns."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Generator, Iterator, Sequence
from typing import Any

import pyarrow as pa

from empbayes._support.faults import brief
from empbayes.data.frames import without_views
from empbayes.data.parts import Parts

PART_BYTES = 8 << 20
PIECE_ROWS = 1 << 16
_MOST_PIECES = 128  # Ctrl-C waits for the part being read, and each small file takes a while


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
            if size >= PART_BYTES or len(held) == _MOST_PIECES:
                yield pa.concat_tables(held)
                held, size, any_given = [], 0, True
        if held:
            yield pa.concat_tables(held)
        elif not any_given:
            empty = self.schema.empty_table()
            yield empty if columns is None else empty.select(columns)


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


def check_same_columns(path: str, names: list[str], first: str, first_names: list[str]) -> None:
    if sorted(names) != sorted(first_names):
        raise ValueError(
            f"{path!r} has the columns {brief(names)}, but {first!r} has {brief(first_names)}"
        )


def widest_schema(schemas: list[pa.Schema], source: str) -> pa.Schema:
    """The types that hold every one's values. Arrow alone would round decimals to floats."""
    kinds: dict[str, set[pa.DataType]] = {}
    for field in (field for schema in schemas for field in schema):
        kinds.setdefault(field.name, set()).add(field.type)
    schemas = [
        pa.schema(_comparable(field, kinds[field.name]) for field in schema) for schema in schemas
    ]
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


def _comparable(field: pa.Field, kinds: set[pa.DataType]) -> pa.Field:
    """Dictionaries and views only encode values, and give way to another file's plain ones."""
    kind = without_views(field.type) if len(kinds) > 1 else field.type
    if pa.types.is_dictionary(kind) and not all(map(pa.types.is_dictionary, kinds)):
        kind = kind.value_type
    return field.with_type(kind)
