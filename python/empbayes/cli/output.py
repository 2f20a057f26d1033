"""Where a command's tables, reports and pictures go."""

from __future__ import annotations

import os
import sys
from argparse import Namespace
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import IO, Any

from empbayes._support.errors import require
from empbayes.streaming import writing

_PICTURES = ("png", "svg", "pdf", "jpg", "jpeg", "eps")


class Output:
    """Checked on creation, so that a long fit does not end in a path that cannot be written."""

    def __init__(self, options: Namespace) -> None:
        self.path = None if options.output == "-" else options.output
        self._format, self._plot = vars(options).get("format"), vars(options).get("plot")
        self._quiet, self.named = options.quiet, options.output is not None
        if self.path is None and sys.stdout is None:
            raise ValueError("standard output is closed: name a file with -o")
        for path in (self.path, self._plot):
            if path is not None:
                writing.check_writable(path)
        if options.command == "fit" and _suffix(self.path or "") == "gz":
            raise ValueError("a model file cannot be gzipped: name it .json")
        if self._plot is not None:
            if _suffix(self._plot) not in _PICTURES:
                raise ValueError(f"--plot must end in one of .{', .'.join(_PICTURES)}")
            if self.path and os.path.realpath(self.path) == os.path.realpath(self._plot):
                raise ValueError("--plot and --output must be different files")
            require("matplotlib", "plot").use("agg")

    @property
    def format(self) -> str:
        return self._format or ("csv" if self.path is None else writing.format_of(self.path))

    @property
    def progress(self) -> bool | None:
        return False if self._quiet else None

    def check_apart(self, inputs: Sequence[str]) -> None:
        if self.path is not None and os.path.realpath(self.path) in map(os.path.realpath, inputs):
            raise ValueError(f"--output would replace the input {self.path!r}, and lose its rows")

    @contextmanager
    def file(self) -> Iterator[IO[bytes]]:
        if self.path is None:
            with writing.naming_in_errors("standard output"):
                yield sys.stdout.buffer
                sys.stdout.buffer.flush()
        else:
            with writing.replacing(self.path) as file:
                yield file

    def tables(self, tables: Generator[Any], kept: int) -> None:
        with self.file() as file, closing(tables):
            writing.write_tables(tables, file, self.format, kept=kept)

    def summary(self, text: Callable[[], object]) -> None:
        if not self._quiet:
            print(text(), file=sys.stderr)

    def report(self, result: Any) -> None:
        """The readable report on standard output or, given `-o`, its table there."""
        if not self.named:
            with writing.naming_in_errors("standard output"):
                print(result, flush=True)
            return
        table = writing.with_columns(result.to_frame(), {})
        self.tables((table for _ in range(1)), kept=table.num_columns)
        self.summary(lambda: result)

    def picture(self, plot: str, result: object, **options: Any) -> None:
        if self._plot is None:
            return
        from matplotlib import pyplot

        import empbayes.plots

        getattr(empbayes.plots, plot)(result, **options)
        with writing.replacing(self._plot) as file:
            pyplot.savefig(file, format=_suffix(self._plot), dpi=150, bbox_inches="tight")
        pyplot.close()


def _suffix(path: str) -> str:
    return os.path.splitext(path)[1][1:].lower()
