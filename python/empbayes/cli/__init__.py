"""The `empbayes` command."""

from __future__ import annotations

import gc
import io
import os
import signal
import sys
import warnings
from argparse import Namespace
from collections.abc import Sequence

from empbayes._support.errors import EmpbayesWarning, require
from empbayes._support.installation import installed
from empbayes.cli.messages import say
from empbayes.cli.parser import parse

BAD_INPUT = 2
BROKEN_PIPE = 141  # as a shell reports SIGPIPE, which Windows lacks


def main() -> int:
    """Run as a program of its own."""
    if sys.stderr is None:  # closed; `print` would put the summary among the results
        sys.stderr = open(os.devnull, "w", encoding="utf-8")  # noqa: SIM115
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    for name in ("SIGTERM", "SIGHUP", "SIGBREAK"):  # leaving by an exception removes drafts
        ending = getattr(signal, name, None)  # each system has two of the three
        if ending and signal.getsignal(ending) == signal.SIG_DFL:  # and not under nohup
            signal.signal(ending, lambda number, frame: sys.exit(128 + number))
    try:
        return run(sys.argv[1:], own_process=True)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the last flush fails
        return BROKEN_PIPE
    except KeyboardInterrupt:
        return 128 + signal.SIGINT


def run(arguments: Sequence[str], *, own_process: bool = False) -> int:
    """Carry out one command, and return its exit status."""
    options = parse(arguments)
    with warnings.catch_warnings():
        warnings.simplefilter("always", EmpbayesWarning)
        warnings.showwarning = lambda message, *_, **__: say(f"warning: {message}")
        try:
            _dispatch(options, own_process)
        except BrokenPipeError:
            raise
        except (ValueError, OSError, ImportError, MemoryError) as error:
            say(f"error: {str(error) or 'out of memory'}")
            return BAD_INPUT
    return 0


def _dispatch(options: Namespace, own_process: bool) -> None:
    if options.cmake_dir:
        print(installed("lib", "cmake", "empbayes"))
        return
    if own_process:  # modules live to the end, so searching them for garbage is wasted
        gc.disable()
    require("pyarrow", "cli")
    from empbayes.cli.commands import carry_out

    if own_process:
        gc.freeze()
        gc.enable()
    carry_out(options)
