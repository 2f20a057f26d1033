"""When the progress bar is drawn, and what it leaves behind."""

import io
import sys
import threading

import pytest

from empbayes._support import progress


class Terminal(io.StringIO):
    def __init__(self):
        super().__init__()
        self.drawn = threading.Event()

    def isatty(self):
        return True

    def write(self, text):
        self.drawn.set()
        return super().write(text)


def test_the_bar_appears_during_a_long_step(monkeypatch):
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    monkeypatch.setattr(progress, "_DELAY_SECONDS", 0.01)
    threads = set(threading.enumerate())
    with progress.progress_bar("fitting", "rows") as advance:
        assert terminal.drawn.wait(60)
        advance(1200)
    assert "fitting: 1,200 rows" in terminal.getvalue()
    assert set(threading.enumerate()) <= threads


def test_quick_work_draws_nothing_even_if_it_fails(monkeypatch):
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    monkeypatch.setattr(progress, "_DELAY_SECONDS", 600.0)
    with pytest.raises(KeyboardInterrupt), progress.progress_bar("fitting", "rows"):
        raise KeyboardInterrupt
    assert terminal.getvalue() == ""
