"""Arrow arrays by their buffers: `pa.array`, `pa.scalar` and `to_numpy` would import pandas."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray


def from_numpy(values: NDArray[Any]) -> pa.Array:
    """NaN becomes null."""
    if values.dtype.kind == "U":
        return from_texts(values.tolist())
    if values.dtype.kind not in "fiub" or type(values) is not np.ndarray:
        return pa.array(values, from_pandas=True)
    gaps = np.isnan(values)
    valid = _bits(~gaps) if gaps.any() else None
    data = _bits(values) if values.dtype == bool else pa.py_buffer(np.ascontiguousarray(values))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [valid, data])


def from_texts(texts: Sequence[str]) -> pa.Array:
    encoded = [each.encode(errors="surrogateescape") for each in texts]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.string(), len(encoded), buffers)


def scalar(text: str) -> pa.Scalar:
    return from_texts([text])[0]


def table_of(columns: Mapping[str, Any]) -> pa.Table:
    return pa.Table.from_arrays(
        [from_numpy(np.asanyarray(c)) for c in columns.values()], [*columns]
    )


def to_floats(column: Any) -> NDArray[Any]:
    """A float64 column, in which null becomes NaN."""
    pieces = [np.empty(0)]
    for chunk in filter(len, getattr(column, "chunks", [column])):
        (valid, data), rows = chunk.buffers(), slice(chunk.offset, chunk.offset + len(chunk))
        values = np.frombuffer(data, np.float64, rows.stop)[rows]
        if chunk.null_count:
            present = np.unpackbits(np.frombuffer(valid, np.uint8), bitorder="little")[rows]
            values = np.where(present, values, np.nan)
        pieces.append(values)
    return pieces[1] if len(pieces) == 2 else np.concatenate(pieces)


def _bits(flags: NDArray[Any]) -> pa.Buffer:
    return pa.py_buffer(np.packbits(flags, bitorder="little"))
