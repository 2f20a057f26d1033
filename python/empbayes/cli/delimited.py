"""A delimited text file, split into fields by DuckDB. Every field stays text."""

from __future__ import annotations

import csv
import glob
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice, tee

import pyarrow as pa

from empbayes._support.errors import require
from empbayes.cli import layout
from empbayes.cli.layout import TextOptions
from empbayes.data.labels import folded
from empbayes.streaming import arrow

_LOCAL_ONLY = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
_NEVER = "\x1e\x15"  # as the text for null, it keeps empty fields as they are
_BLOCK_CHARACTERS = 1 << 20


class DelimitedFile:
    def __init__(
        self, path: str, shown: str, anchors: dict[str, str], options: TextOptions, scratch: str
    ) -> None:
        # DuckDB gets a name of ours, as it cannot open one that is not UTF-8.
        self.shown, self._path = shown, os.path.join(tempfile.mkdtemp(dir=scratch), "rows")
        with self._named_in_errors():
            self.layout = layout.find_layout(path, anchors, options)
            if self.layout.skip or self.layout.uneven or options.encoding:
                self._copy(path, options.encoding)
                return
            os.symlink(os.path.abspath(path), self._path)
            if layout.is_gzipped(path):  # DuckDB does not compare the checksum
                with layout.open_text(path, None) as text:
                    while text.read(_BLOCK_CHARACTERS):
                        pass

    @property
    def folded_names(self) -> list[str]:
        return list(map(folded, self.layout.names))

    def pieces(self) -> Iterator[pa.Table]:
        duckdb = require("duckdb", "cli")
        dialect = {
            "auto_detect": False,
            "hive_partitioning": False,
            "header": True,
            "columns": {f"c{at}": "VARCHAR" for at in range(len(self.layout.names))},
            "sep": self.layout.delimiter,
            "quotechar": '"',
            "escapechar": '"',
            "na_values": _NEVER,
            "compression": "gzip" if layout.is_gzipped(self._path) else "none",
            "max_line_size": layout.MOST_LINE_BYTES,
        }
        settings = {**_LOCAL_ONLY, "threads": 1, "temp_directory": ""}
        with self._named_in_errors(), duckdb.connect(config=settings) as connection:
            try:
                connection.execute("SET enable_progress_bar = false")
                rows = connection.read_csv(glob.escape(self._path), **dialect)
                open_reader = getattr(rows, "to_arrow_reader", None) or rows.fetch_arrow_reader
                for batch in open_reader(arrow.PIECE_ROWS // 4):
                    yield pa.Table.from_batches([batch]).rename_columns(self.layout.names)
            except (duckdb.Error, OSError, UnicodeError) as error:
                raise ValueError(self._explain(str(error))) from None

    def _copy(self, path: str, encoding: str | None) -> None:
        """From the header on, as UTF-8 with one line ending. Quoted fields keep their own."""
        delimiter, done = self.layout.delimiter, 0
        with (
            open(self._path, "w", encoding="utf-8", newline="") as target,
            layout.open_text(path, encoding) as text,
        ):
            ahead, lines = tee(islice(text, self.layout.skip, None))
            records = layout.split_fields(ahead, delimiter)
            try:
                for _ in records:
                    record = "".join(islice(lines, records.line_num - done)).rstrip("\r\n")
                    blank = record.isspace() and delimiter not in record
                    target.write("\n" if blank else record + "\n")
                    done = records.line_num
            except csv.Error:
                raise ValueError(
                    f"line {self.layout.skip + done + 1} has a quote that is not closed, or is "
                    f"longer than the limit of {layout.MOST_LINE_BYTES:,} bytes"
                ) from None

    def _explain(self, report: str) -> str:
        """DuckDB's report, without its advice on options that this command does not have."""
        if re.search("unicode|utf-8", report, re.IGNORECASE):
            return layout.wrong_encoding(None)
        if "state machine" in report:
            return "its quotes or line endings are uneven (--encoding utf-8 evens out line endings)"
        line = re.search(r"CSV Error on Line: (\d+)", report)
        if line is None:
            return report.partition("\n")[0]
        place = f"line {int(line[1]) + self.layout.skip}"
        if "unterminated quote" in report:
            return f"{place} has a quote that is not closed at the end of its field"
        if "Maximum line size" in report:
            return f"{place} is longer than the limit of {layout.MOST_LINE_BYTES:,} bytes"
        found = re.search(r"Expected Number of Columns: (\d+) Found: (\d+)", report)
        if found is None:
            return f"{place} is not valid CSV"
        if int(found[2]) < int(found[1]):
            return (
                f"{place} has {found[2]} of the header's {found[1]} fields: complete it or, if it "
                "is a note, remove it"
            )
        return (
            f"{place} has more fields than the header's {found[1]}: a field that "
            f"holds {self.layout.delimiter!r} must be in quotes"
        )

    @contextmanager
    def _named_in_errors(self) -> Iterator[None]:
        try:
            yield
        except ValueError as error:
            raise ValueError(f"{self.shown}: {error}") from None
