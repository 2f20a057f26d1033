"""A command's input files, and the part that each of their columns plays."""

from __future__ import annotations

import os
import shutil
import sys
import tempfile
from argparse import Namespace
from contextlib import nullcontext
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from empbayes._support.checks import check_count
from empbayes._support.errors import warn
from empbayes._support.faults import RowError, brief
from empbayes.cli import formats
from empbayes.cli.computed import COMPUTED
from empbayes.cli.delimited import DelimitedFile
from empbayes.cli.layout import TextOptions
from empbayes.cli.measures import Measures
from empbayes.cli.messages import say
from empbayes.cli.names import listed, resolve
from empbayes.cli.numerals import SEPARATORS, looks_numeric
from empbayes.cli.text import TextFiles, holds_numbers
from empbayes.data import Schema
from empbayes.data.labels import folded
from empbayes.data.request import Wanted, make_request
from empbayes.streaming.arrow import ArrowParts, check_same_columns
from empbayes.streaming.paths import File, find_files
from empbayes.streaming.writing import naming_in_errors

if TYPE_CHECKING:
    from empbayes.cli.joint import JointMeasures

TEXT_OPTIONS = (
    *("delimiter", "decimal", "thousands", "brackets", "skip", "encoding", "missing"),
    *("no_quotes", "totals"),
)
_FILES_SAMPLED_IN_FULL, _SHORT_SAMPLE_LINES = 10, 50  # samples stay in memory
_ONE_COLUMN = ("on", "weights", "size", "within")


class Input:
    """`parts` are the rows, and `request` says which of their columns plays which part."""

    parts: ArrowParts
    _stored: ArrowParts  # the same, without computed columns

    def __init__(
        self,
        options: Namespace,
        scratch: str,
        schema: Schema | None = None,
        *,
        typed: bool = True,
        joint: JointMeasures | None = None,
    ) -> None:
        self._options, self._scratch = options, scratch
        self._measures, self._joint = joint or Measures(options, schema), joint
        self.strata: dict[str, Any] = {}  # within= and size=
        self.on: str | None = None

        found, self.files = _find(options.files, scratch)
        paths = [file.path for file in found]
        kinds = list(map(formats.format_of, paths, self.files))
        if options.sheet is not None and formats.WORKBOOK not in kinds:
            raise ValueError("--sheet is for Excel workbooks, and the input is not one")
        self._text = _text_options(options)
        self._files: list[DelimitedFile] = []
        if formats.PARQUET in kinds:
            from empbayes.streaming.parquet import ParquetFiles

            if len(set(kinds)) > 1:
                other = next(at for at, kind in enumerate(kinds) if kind != formats.PARQUET)
                raise ValueError(f"{self.files[other]} is not Parquet, unlike other input files")
            for name in TEXT_OPTIONS:
                if getattr(options, name) is not None:
                    option = name.replace("_", "-")
                    raise ValueError(f"--{option} is for text files, and the input is Parquet")
            self._stored = ParquetFiles(found)
            numbers, labels = self._assign(self._stored.names, schema)
        else:
            self._open_text(paths, kinds)
            numbers, labels = self._assign(self._files[0].layout.names, schema)
            self._stored = TextFiles(self._files, self._text, numbers, labels, typed=typed)
        self.parts, self.names = self._measures.parts(self._stored), self._stored.names
        self.in_use = [*dict.fromkeys(numbers + labels), *COMPUTED * self._measures.computed]

    @property
    def is_text(self) -> bool:
        return bool(self._files)

    def load(self) -> pa.Table:
        """The columns in use, in memory."""
        return pa.concat_tables(self.parts.frames(self.in_use))

    def explain(self, error: RowError) -> str:
        """The fault by file, column and row, counted from 1."""
        row, at, sizes = error.row, 0, self._stored.sizes
        while at + 1 < len(sizes) and row >= sizes[at]:
            row, at = row - sizes[at], at + 1
        column = (self.request.columns() | self.strata).get(error.argument)
        subject = f"column {column!r}" if isinstance(column, str) else error.argument
        fault = f"{subject} {error.rule}; data row {row + 1} is {brief(error.value)}"
        return f"{self.files[at]}: {fault}"

    def _open_text(self, paths: list[str], kinds: list[str]) -> None:
        anchors, sheet = self._measures.anchors, self._options.sheet
        anchor = next(iter(anchors.values()))
        for path, shown, kind in zip(paths, self.files, kinds, strict=True):
            options = self._text
            if len(self._files) >= _FILES_SAMPLED_IN_FULL:
                options = replace(options, sample_lines=_SHORT_SAMPLE_LINES)
            if kind != formats.TEXT:
                path = formats.copy_as_csv(path, shown, kind, sheet, anchor, self._scratch)
                options = replace(options, delimiter=",", encoding=None, quotes=True)
            file = DelimitedFile(path, shown, anchors, options)
            self._files.append(file)
            if file.layout.title_lines and options.skip is None and not self._options.quiet:
                say(f"{shown}: the header is on line {file.layout.title_lines + 1}")
            if file.layout.labels:
                warn(f"{shown}: skipped a row of labels, {brief(file.layout.labels)}")
            first = self._files[0]
            check_same_columns(shown, file.folded_names, first.shown, first.folded_names)

    def _assign(self, names: list[str], schema: Schema | None) -> tuple[list[str], list[str]]:
        """Makes the request, and gives the columns to read as numbers and those that are labels."""
        given = vars(self._options)
        columns = self._measures.arguments(names)
        for role in _ONE_COLUMN:
            wanted = given.get(role)
            columns[role] = None if wanted is None else resolve(wanted, f"--{role}", names)
        self.on, within, size = (columns.pop(role) for role in ("on", "within", "size"))
        self.strata = {role: name for role, name in (("within", within), ("size", size)) if name}
        for role in ("by", "covariates", "categorical"):
            columns[role] = _columns(given.get(role), role, names, schema)
        header, on = dict.fromkeys([*names, *COMPUTED], ()), self.on and {self.on: self.on}
        request = make_request(**columns, data=header, auxiliary=on or None, schema=schema)

        # The columns that a model asks for may be spelt otherwise in this file.
        request.by = tuple(resolve(name, "--by", names) for name in request.by)
        request.covariates = tuple(
            replace(each, column=resolve(each.column, "--covariates", names))
            for each in request.covariates
        )
        self.request = self._joint.request(names, request) if self._joint else request
        numbers = [*self._measures.columns(names), request.df, request.weights, size]
        labels = [within, *request.by]
        for each in request.covariates:
            (labels if self._holds_labels(each) else numbers).append(each.column)
        return [name for name in numbers if name in names], [name for name in labels if name]

    def _holds_labels(self, covariate: Wanted) -> bool:
        if covariate.categorical is not None:
            return covariate.categorical
        return self.is_text and not holds_numbers(self._files, covariate.column, self._text)


def _columns(given: list[str] | None, role: str, names: list[str], schema: Schema | None) -> Any:
    """Several names. Covariates that are not a model's own stand for those, in their order."""
    columns = [resolve(name, f"--{role}", names) for name in listed(given, names)]
    if role != "covariates" or schema is None or not schema.covariates or not columns:
        return columns or None
    own = list(dict.fromkeys(each.name for each in schema.covariates))
    if len(columns) != len(own):
        raise ValueError(f"--covariates must stand for the model's: {brief(own)}")
    same = set(map(folded, columns)) == set(map(folded, own))
    return None if same else dict(zip(own, columns, strict=True))


def _find(patterns: list[str], scratch: str) -> tuple[list[File], list[str]]:
    """Files that can be read twice, and what to call them. A pipe is copied to a file."""
    if "-" in (patterns or ["-"]) and (sys.stdin is None or (not patterns and sys.stdin.isatty())):
        raise ValueError("name a file, or pipe one in; see --help")
    paths, shown = [], {}
    for path in dict.fromkeys(patterns or ["-"]):
        special = os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path))
        if path == "-" or special:
            descriptor, copy = tempfile.mkstemp(dir=scratch)
            pipe = nullcontext(sys.stdin.buffer) if path == "-" else open(path, "rb")  # noqa: SIM115
            with naming_in_errors(copy), pipe as reading, open(descriptor, "wb") as writing:
                shutil.copyfileobj(reading, writing)
            shown[copy], path = "standard input" if path == "-" else path, copy
        paths.append(path)
    found = find_files(paths)
    return found, [shown.get(file.path, file.path) for file in found]


def _text_options(options: Namespace) -> TextOptions:
    delimiter = "\t" if options.delimiter in ("tab", "\\t") else options.delimiter
    if delimiter is not None and (len(delimiter) != 1 or delimiter in '"\r\n'):
        raise ValueError(f"--delimiter must be one character, or 'tab'; got {delimiter!r}")
    if options.skip is not None:
        check_count("--skip", options.skip, least=0)
    try:
        "text".encode(options.encoding or "utf-8")
    except LookupError:
        raise ValueError(f"--encoding {options.encoding!r} is not a known encoding") from None
    missing = [
        each
        for text in options.missing or ()
        for each in ([text] if looks_numeric(text) else [text, *text.split(",")])
    ]
    thousands = " " if options.thousands == "space" else options.thousands
    decimal = options.decimal or {",": ".", ".": ","}.get(thousands or "")
    if thousands is not None and (thousands not in SEPARATORS or thousands == decimal):
        raise ValueError("--thousands must be , . ' or space, and not the decimal mark")
    return TextOptions(
        delimiter=delimiter,
        decimal=decimal,
        thousands=thousands,
        brackets=options.brackets,
        skip=options.skip,
        encoding=options.encoding,
        missing=missing,
        quotes=not options.no_quotes,
        totals=options.totals,
    )
