"""One argument, of whatever kind, as numbers or as labels."""

from __future__ import annotations

from collections.abc import Mapping, Sized
from numbers import Integral, Number
from typing import Any, TypeGuard

import numpy as np
from numpy.typing import NDArray

from empbayes._support.arrays import Floats
from empbayes._support.faults import RowError, brief
from empbayes.data import frames
from empbayes.data.labels import Codes, Label, is_missing, merge_equal

_FLOAT = np.dtype(np.float64)


def look_up(values: Any, name: str, data: Any = None) -> Any:
    """The column of `data` that `values` names, or else `values` itself."""
    if data is None:
        return values
    if isinstance(values, str):
        frames.check_column(values, name, frames.column_names(data))
        return data[values]
    if isinstance(values, Integral) and values in frames.column_names(data):
        raise ValueError(
            f"{name} is {values}, which is both a number and the name of a column: pass "
            f"data[{values}] for the column, or {values}.0 for the number"
        )
    return values


def refuse_several(values: Any, name: str) -> None:
    """For an estimate or se that holds several columns, or is a list of names."""
    if isinstance(values, Mapping):
        count, given = len(values), "a dict of them"
    elif len(getattr(values, "shape", ())) == 2:
        count, given = values.shape[1], f"shape {tuple(values.shape)}"
    elif isinstance(values, list | tuple) and values and not is_scalar(values[0]):
        count, given = min(len(values), len(values[0])), "a list of lists"
    elif _is_list_of_names(values):
        count, given = len(values), brief(list(values))
        if count == 1:
            raise ValueError(f"{name} must be a column or its name, not a list; got {given}")
    else:
        return
    if count > 1:
        raise ValueError(
            f"{name} must be one column (1-D); got {given}. Several columns go to eb.shrink_joint "
            "or eb.fit_joint, and a data frame goes in data="
        )


def _is_list_of_names(values: Any) -> bool:
    """Numbers that were left as text are not names."""
    if not isinstance(values, list | tuple) and type(values).__name__ != "Index":
        return False
    return len(values) > 0 and all(
        isinstance(each, str) and any(map(str.isalpha, each)) for each in values
    )


def numbers(values: Any, name: str, data: Any = None, *, strided: bool = False) -> Floats:
    """A contiguous 1-D array, NaN where a value is missing. A scalar gives one element.

    `strided` leaves a column of a matrix where it is, for a caller that is about to copy it.
    """
    if type(values) is float:
        return np.array((values,))
    if type(values) is np.ndarray and values.dtype is _FLOAT and values.ndim == 1:
        return values if strided else _readable(values)
    if isinstance(values, str) and data is None:
        raise ValueError(f"{name} is the text {brief(values)}: pass numbers, or data= with names")
    array = _vector(look_up(values, name, data), name)
    masked = _is_masked(array)
    if array.dtype.kind in "fiub":
        floats = array.astype(np.float64, copy=False)
        return _readable(np.ma.filled(floats, np.nan) if masked else floats)
    return _numbers_of_objects(array.tolist() if array.dtype.kind in "OUSTc" else list(array), name)


def labels(values: Any, name: str, data: Any = None) -> tuple[Codes, tuple[Label, ...]]:
    """Each row's code, −1 where it is missing, and the labels in order. Dates become ISO text."""
    values = look_up(values, name, data)
    series = frames.as_series(values)
    try:
        if series is not None:
            return merge_equal(*_factorise_series(series))
        if frames.library_of(values) == "pandas" and hasattr(values, "factorize"):
            codes, distinct = values.factorize()
            return merge_equal(codes, distinct.tolist())
        if isinstance(values, list | tuple):  # as floats, long integers would lose digits
            values = np.fromiter(values, object, len(values))
        return merge_equal(*_factorise_array(_vector(values, name)))
    except (TypeError, NotImplementedError) as error:
        raise ValueError(f"{name} must hold text, numbers or dates: {error}") from None


def holds_labels(values: Any) -> bool:
    """Whether a column is text, or is marked as categorical by its library."""
    series = frames.as_series(values)
    if series is not None:
        import narwhals as nw

        marked = hasattr(getattr(values, "type", None), "index_type")  # an Arrow dictionary
        return marked or series.dtype in (nw.String, nw.Categorical, nw.Enum)
    if getattr(getattr(values, "dtype", None), "name", None) == "category":
        return True
    array = _vector(values, "covariates")
    if array.dtype.kind == "O":
        return any(issubclass(kind, str | bytes) for kind in set(map(type, array.tolist())))
    return array.dtype.kind in "UST"


def _readable(values: Floats) -> Floats:
    """Contiguous, and aligned as C++ assumes: a view into a packed buffer need not be."""
    flags = values.flags
    return values if flags.c_contiguous and flags.aligned else values.copy()


def _is_masked(values: object) -> TypeGuard[NDArray[Any]]:
    """Plain arrays are ruled out first, since `numpy.ma` is slow to import."""
    subclass = isinstance(values, np.ndarray) and type(values) is not np.ndarray
    return subclass and isinstance(values, np.ma.MaskedArray)


def is_scalar(values: object) -> bool:
    if isinstance(values, np.ndarray):
        return values.ndim == 0
    return isinstance(values, float | str | bytes) or not isinstance(values, Sized)


def check_aligned(columns: Mapping[str, Any], data: Any = None) -> None:
    """Arguments, by name and as the caller gave them, must agree in length and pandas index.

    None and scalars are passed over.
    """
    first = indexed = None
    rows, index = 0, None
    for name, given in columns.items():
        values = look_up(given, name, data)
        if is_scalar(values):
            continue
        if first is None:
            first, rows = name, len(values)
        elif len(values) != rows:
            raise ValueError(
                f"{name} has length {len(values)}, but {first} has length {rows}: "
                "they must be equal"
            )
        own = frames.index_of(values)
        if index is None:
            indexed, index = name, own
        elif own is not None and own is not index and not own.equals(index):
            raise ValueError(
                f"{name} and {indexed} have different pandas indexes: align them, or pass "
                ".to_numpy() to pair the rows by position"
            )


def origin_of(columns: Mapping[str, Any], data: Any) -> frames.Origin:
    """The kind and index of the first frame or series, once all are known to agree."""
    if data is not None:
        frames.column_names(data)
    check_aligned({**columns, "data": data} if frames.is_frame(data) else columns)
    for value in (data, *columns.values()):
        if library := frames.library_of(value):
            return frames.Origin(library, frames.index_of(value), data)
    return frames.Origin(data=data)


def as_array(values: Any, name: str) -> NDArray[Any]:
    """An array of any shape and type. Numbers in a list are not turned into text."""
    if _is_masked(values):
        return values
    if frames.library_of(values) is not None:
        return frames.to_numpy(values)
    try:
        array = np.asarray(values)
    except ValueError:
        raise ValueError(f"{name} has rows of different lengths") from None
    if array.dtype.kind in "US" and not isinstance(values, np.ndarray):
        return np.array(values, dtype=object)
    return array


def _vector(values: Any, name: str) -> NDArray[Any]:
    if frames.is_frame(values):
        raise ValueError(f"{name} must be one column (1-D); got a data frame, which goes in data=")
    array = as_array(values, name)
    if array.ndim > 1:
        raise ValueError(f"{name} must be one-dimensional (1-D); got shape {array.shape}")
    return array.reshape(-1)


def _numbers_of_objects(items: list[Any], name: str) -> Floats:
    floats = np.full(len(items), np.nan)
    for row, item in enumerate(items):
        if is_missing(item):
            continue
        if not isinstance(item, Number | np.bool_) or isinstance(item, complex | np.timedelta64):
            hint = " or be named as categorical" if name.startswith("covariate") else ""
            raise RowError(name, f"must hold numbers{hint}", row, item)
        try:
            floats[row] = float(item)  # type: ignore[arg-type]
        except OverflowError:
            raise RowError(name, "must hold numbers that fit a float", row, item) from None
    return floats


def _factorise_series(series: Any) -> tuple[NDArray[Any], list[Any]]:
    import narwhals as nw

    if series.dtype.is_nested():
        raise TypeError(f"got {series.dtype}")
    if series.dtype.is_float() or series.dtype == nw.Datetime("ns"):
        return _factorise_array(series.to_numpy())
    if series.dtype in (nw.Categorical, nw.Enum):
        series = series.cast(nw.String)
    unique = series.drop_nulls().unique()
    if not len(unique):
        return np.full(len(series), -1), []
    if series.dtype.is_temporal() or series.dtype == nw.UInt64:
        return _factorise_by_rank(series, unique.sort().to_list())
    distinct = unique.to_list()
    codes = series.replace_strict(distinct, range(len(distinct)), default=-1, return_dtype=nw.Int32)
    return codes.to_numpy(), distinct


def _factorise_by_rank(series: Any, distinct: list[Any]) -> tuple[NDArray[Any], list[Any]]:
    """For values that would not come back from Python's objects as they were."""
    import narwhals as nw

    if len(set(distinct)) < len(distinct):
        raise TypeError("got times that differ by less than a microsecond")
    return series.rank("dense").cast(nw.Int32).fill_null(0).to_numpy() - 1, distinct


def _factorise_array(array: NDArray[Any]) -> tuple[NDArray[Any], list[Any]]:
    if array.dtype.kind in "fiubM" and not _is_masked(array) and len(array) > 1:
        if array.dtype.kind == "i" and int(array.max()) - int(array.min()) < len(array):
            shifted = array.astype(np.intp) - array.min()  # a dense range needs no sort
            present = np.bincount(shifted) > 0
            found = np.flatnonzero(present) + array.min()
            return (np.cumsum(present) - 1)[shifted], found.tolist()
        distinct, codes = np.unique(array, return_inverse=True)
        return codes, list(distinct)
    items = list(array) if array.dtype.kind == "M" else array.tolist()
    code_of = {item: code for code, item in enumerate(dict.fromkeys(items))}
    return np.fromiter(map(code_of.__getitem__, items), np.int32, len(items)), list(code_of)
