"""A file's format, by its first bytes. Excel, Stata and SPSS files are read as a CSV copy."""

from __future__ import annotations

import csv
import datetime
import sys
import tempfile
from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from typing import Any

import numpy as np

from empbayes._support.errors import require, warn
from empbayes._support.faults import brief
from empbayes.cli.layout import MOST_TITLE_LINES
from empbayes.cli.names import matches
from empbayes.streaming.writing import naming_in_errors

TEXT, PARQUET, WORKBOOK = "text", "Parquet", "an Excel workbook"
_STATA, _SPSS = "a Stata file", "an SPSS file"
_READ = {
    b"PAR1\x15": PARQUET,
    b"PK\x03\x04": WORKBOOK,
    b"\xd0\xcf\x11\xe0": WORKBOOK,
    b"<stata_dta>": _STATA,
    **{bytes([release, order, 1]): _STATA for release in range(104, 116) for order in (1, 2)},
    b"$FL2": _SPSS,
    b"$FL3": _SPSS,
}
_NOT_READ = {
    b"ARROW1": "a Feather file",
    b"\x28\xb5\x2f\xfd": "compressed with zstd",
    b"\xfd7zXZ": "compressed with xz",
    b"BZh91AY": "compressed with bzip2",
}


def format_of(path: str, shown: str) -> str:
    with open(path, "rb") as file:
        start = file.read(16)
    for magic, kind in _NOT_READ.items():
        if start.startswith(magic):
            raise ValueError(f"{shown} is {kind}: save it as CSV, gzipped CSV or Parquet")
    by_name = PARQUET if path.lower().endswith(".parquet") else TEXT
    return next((kind for magic, kind in _READ.items() if start.startswith(magic)), by_name)


def copy_as_csv(
    path: str, shown: str, kind: str, sheet: str | None, anchor: str, scratch: str
) -> str:
    """Without `sheet`, a workbook's first that has the column `anchor`."""
    descriptor, copy = tempfile.mkstemp(dir=scratch)
    with naming_in_errors(copy), open(descriptor, "w", encoding="utf-8", newline="") as file:
        rows = (
            _sheet(path, shown, sheet, anchor) if kind == WORKBOOK else _records(path, shown, kind)
        )
        csv.writer(file).writerows(map(_written, row) for row in rows)
    return copy


def _sheet(path: str, shown: str, wanted: str | None, anchor: str) -> Iterable[Sequence[Any]]:
    if sys.version_info < (3, 11):  # older readers take a cell such as #DIV/0! for an empty one
        raise ValueError(f"{shown} is {WORKBOOK}, which needs Python 3.11: or save it as CSV")
    calamine = require("python_calamine", "cli")
    try:
        with open(path, "rb") as file:
            book = calamine.CalamineWorkbook.from_filelike(file)
        names = book.sheet_names
        if wanted is not None and wanted not in names:
            raise ValueError(f"{shown} has no sheet {wanted!r}; it has {brief(names)}")
        visible = (
            each.name
            for each in book.sheets_metadata
            if each.visible == calamine.SheetVisibleEnum.Visible
            and each.typ == calamine.SheetTypeEnum.WorkSheet
        )
        tables = (name for name in visible if _has_cell(book.get_sheet_by_name(name), anchor))
        name = wanted or next(tables, names[0])
        if wanted is None and len(names) > 1:
            warn(f"{shown}: read the sheet {name!r} of {brief(names)}; --sheet chooses")
        rows = book.get_sheet_by_name(name).to_python(skip_empty_area=False, preserve_errors=True)
        return ([c.value if isinstance(c, calamine.CellError) else c for c in row] for row in rows)
    except calamine.CalamineError as error:
        raise ValueError(f"cannot read {shown} as {WORKBOOK} (unpack a zip): {error}") from None


def _has_cell(sheet: Any, text: str) -> bool:
    rows = sheet.to_python(nrows=MOST_TITLE_LINES)
    return bool(matches(text, [cell for row in rows for cell in row if isinstance(cell, str)]))


def _records(path: str, shown: str, kind: str) -> Iterable[Sequence[Any]]:
    """A code that has a label is read as its label, as Stata exports it."""
    readstat = require("pyreadstat", "cli")
    read: Callable[..., Any] = readstat.read_dta if kind == _STATA else readstat.read_sav
    try:
        columns, about = read(path, output_format="dict")
    except (readstat.ReadstatError, readstat.PyreadstatError) as error:
        raise ValueError(f"cannot read {shown} as {kind}: {error}") from None
    for name, stored in about.readstat_variable_types.items():
        if stored == "float":  # Stata's default, whose 0.05 would widen to 0.05000000074505806
            columns[name] = list(map(_shortest, columns[name]))
    for name, labels in about.variable_value_labels.items():
        columns[name] = [labels.get(value, value) for value in columns[name]]
    return chain([list(columns)], zip(*columns.values(), strict=True))


def _shortest(single: float | None) -> float | None:
    """The fewest digits that give this float32. A whole number may be an id, and keeps all."""
    return float(str(np.float32(single))) if isinstance(single, float) and single % 1 else single


def _written(value: Any) -> Any:
    """These formats keep whole numbers as floats, and may keep dates as times."""
    if isinstance(value, float):
        return "" if value != value else repr(float(value)).removesuffix(".0")
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    return value
