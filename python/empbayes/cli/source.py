"""A command's input files, and the part that each of their columns plays."""

from __future__ import annotations

import os
import shutil
import sys
import tempfile
from argparse import Namespace
from contextlib import nullcontext
from dataclasses import replace
from itertools import chain
from typing import Any

import pyarrow as pa

from empbayes._support.checks import check_count
from empbayes._support.faults import RowError, brief
from empbayes.cli.counts import COMPUTED, CountedParts, computed_estimates
from empbayes.cli.delimited import DelimitedFile
from empbayes.cli.layout import TextOptions
from empbayes.cli.messages import say
from empbayes.cli.names import listed, matches, resolve
from empbayes.cli.text import TextFiles, holds_numbers
from empbayes.data import Schema
from empbayes.data.labels import folded
from empbayes.data.likelihoods import PROPORTIONS
from empbayes.data.request import Wanted, make_request
from empbayes.streaming.arrow import ArrowParts, ParquetFiles, check_same_columns, find_files

_TEXT_OPTIONS = ("delimiter", "decimal", "skip", "encoding", "missing")
_COUNTS = ("successes", "trials")
_ONE_COLUMN = ("on", "estimate", "se", "df", "weights", "size", "within")
_FOREIGN = {
    b"PK\x03\x04": "a zip archive or an Excel workbook",
    b"\xd0\xcf\x11\xe0": "an Excel workbook",
    b"<stata_dta>": "a Stata file",
    b"ARROW1": "a Feather file",
    b"\x28\xb5\x2f\xfd": "compressed with zstd",
    b"\xfd7zXZ": "compressed with xz",
    b"BZh91AY": "compressed with bzip2",
}


class Input:
    """`parts` are the rows, and `request` says which of their columns plays which part."""

    parts: ArrowParts
    _stored: ArrowParts  # the same, without computed columns

    def __init__(
        self, options: Namespace, scratch: str, schema: Schema | None = None, *, typed: bool = True
    ) -> None:
        self._options, self._scratch = options, scratch
        self._measures = _measures(options, schema)
        self.strata: dict[str, Any] = {}  # within= and size=
        self.on: str | None = None
        self._counts: dict[str, list[str]] = {}

        paths, self._shown = _paths(options.files, scratch)
        kinds = set(map(_is_parquet, paths, self._shown))
        if len(kinds) > 1:
            raise ValueError("the input files must be all Parquet or all text")
        self._text = _text_options(options)
        self._files: list[DelimitedFile] = []
        if kinds == {True}:
            for name in _TEXT_OPTIONS:
                if getattr(options, name) is not None:
                    raise ValueError(f"--{name} is for text files, and the input is Parquet")
            self._stored = ParquetFiles(paths)
            numbers, labels = self._assign(self._stored.names, schema)
        else:
            self._open_text(paths)
            numbers, labels = self._assign(self._files[0].layout.names, schema)
            self._stored = TextFiles(self._files, self._text, numbers, labels, typed=typed)
        shown = dict(zip(paths, self._shown, strict=True))
        self.files = [shown.get(file, file) for file in self._stored.files]
        self.parts, self.names = self._stored, self._stored.names
        self.in_use = list(dict.fromkeys(numbers + labels))
        if self._counts:
            self.parts = CountedParts(self._stored, **self._counts, for_fit=schema is None)
            self.in_use += COMPUTED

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

    def _open_text(self, paths: list[str]) -> None:
        anchors = {
            f"--{role}": listed([name])[0] if role in _COUNTS else name
            for role, name in self._measures.items()
            if role != "se" or _number(name) is None
        }
        for path, shown in zip(paths, self._shown, strict=True):
            file = DelimitedFile(path, shown, anchors, self._text, self._scratch)
            self._files.append(file)
            if file.layout.skip and self._text.skip is None and not self._options.quiet:
                say(f"{shown}: the header is on line {file.layout.skip + 1}")
            first = self._files[0]
            check_same_columns(shown, file.folded_names, first.shown, first.folded_names)

    def _assign(self, names: list[str], schema: Schema | None) -> tuple[list[str], list[str]]:
        """Makes the request, and gives the columns to read as numbers and those that are labels."""
        given: dict[str, Any] = vars(self._options) | self._measures
        for role in _COUNTS if "trials" in self._measures else ():
            self._counts[role] = [resolve(n, f"--{role}", names) for n in listed([given[role]])]
        columns = {role: _column(given.get(role), role, names) for role in _ONE_COLUMN}
        self.on, within, size = (columns.pop(role) for role in ("on", "within", "size"))
        self.strata = {role: name for role, name in (("within", within), ("size", size)) if name}
        for role in ("by", "covariates", "categorical"):
            columns[role] = _columns(given.get(role), role, names, schema)
        if self._counts:
            columns["estimate"] = computed_estimates(len(self._counts["trials"]))
        header, on = dict.fromkeys([*names, *COMPUTED], ()), self.on and {self.on: self.on}
        request = make_request(**columns, data=header, auxiliary=on or None, schema=schema)

        # The columns that a model asks for may be spelt otherwise in this file.
        request.by = tuple(resolve(name, "--by", names) for name in request.by)
        request.covariates = tuple(
            replace(each, column=resolve(each.column, "--covariates", names))
            for each in request.covariates
        )
        self.request = request
        numbers = [*chain(*self._counts.values()), request.estimate, request.se, request.df]
        numbers, labels = [*numbers, request.weights, size], [within, *request.by]
        for each in request.covariates:
            (labels if self._holds_labels(each) else numbers).append(each.column)
        return [name for name in numbers if name in names], [name for name in labels if name]

    def _holds_labels(self, covariate: Wanted) -> bool:
        if covariate.categorical is not None:
            return covariate.categorical
        return self.is_text and not holds_numbers(self._files, covariate.column, self._text)


def _column(wanted: str | None, role: str, names: list[str]) -> Any:
    """A column's name as the file spells it, or one number for every row."""
    if wanted is None:
        return None
    number = _number(wanted) if role in ("se", "df") and not matches(wanted, names) else None
    return resolve(wanted, f"--{role}", names) if number is None else number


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


def _measures(options: Namespace, schema: Schema | None) -> dict[str, str]:
    """The options that say where the estimates come from: their own columns, or counts."""
    given = {
        role: name
        for role in ("estimate", "se", *_COUNTS)
        if (name := vars(options).get(role)) is not None
    }
    arms = {len(listed([given[role]])) for role in _COUNTS if role in given}
    if arms and (given.keys() != set(_COUNTS) or arms not in ({1}, {2})):
        raise ValueError(
            "--successes and --trials take the place of --estimate and --se, and both name one "
            "column (a proportion) or two (a difference)"
        )
    if schema is not None and (schema.likelihood is PROPORTIONS) != (arms == {1}):
        raise ValueError(
            "the model was not fitted on proportions, so it cannot score them"
            if arms == {1}
            else "the model is for proportions: name one column each with --successes and --trials"
        )
    return given if arms else {"estimate": "estimate", "se": "se", **given}


def _paths(patterns: list[str], scratch: str) -> tuple[list[str], list[str]]:
    """Paths that can be read twice, and what to call them. A pipe is copied to a file."""
    if "-" in (patterns or ["-"]) and (sys.stdin is None or (not patterns and sys.stdin.isatty())):
        raise ValueError("name a file, or pipe one in; see --help")
    found = [
        path
        for each in patterns or ["-"]
        for path in (["-"] if each == "-" else find_files([each]))
    ]
    paths = []
    for path in found:
        if path == "-" or not (os.path.isfile(path) or os.path.isdir(path)):
            descriptor, copy = tempfile.mkstemp(dir=scratch)
            pipe = nullcontext(sys.stdin.buffer) if path == "-" else open(path, "rb")  # noqa: SIM115
            with pipe as reading, open(descriptor, "wb") as writing:
                shutil.copyfileobj(reading, writing)
            path = copy
        paths.append(path)
    return paths, ["standard input" if path == "-" else path for path in found]


def _is_parquet(path: str, shown: str) -> bool:
    if os.path.isdir(path):
        return True
    with open(path, "rb") as file:
        start = file.read(16)
    for magic, kind in _FOREIGN.items():
        if start.startswith(magic):
            raise ValueError(f"{shown} is {kind}: save it as CSV, gzipped CSV or Parquet")
    return start.startswith(b"PAR1\x15") or path.lower().endswith(".parquet")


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
    missing = options.missing or ()
    return TextOptions(delimiter, options.decimal, options.skip, options.encoding, missing)


def _number(text: str) -> float | None:
    try:
        return float(text)
    except ValueError:
        return None
