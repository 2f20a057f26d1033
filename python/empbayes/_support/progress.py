"""A progress bar for long work, on standard error."""

from __future__ import annotations

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_DELAY_SECONDS = 1.0
_REDRAW_SECONDS = 0.2
_WITHOUT_TOTAL = "{desc}: {n:,}{unit} [{elapsed}]"


@contextmanager
def progress_bar(
    description: str, unit: str, *, total: int | None = None, show: bool | None = None
) -> Iterator[Callable[[int], object]]:
    """Yield `advance(steps)`. By default the bar appears in a terminal, once the work is slow.

    A thread draws it, so it appears on time and its clock runs during one long step in the core.
    """
    if not (_interactive() if show is None else show):
        yield lambda steps: None
        return
    done, finished = 0, threading.Event()

    def advance(steps: int) -> None:
        nonlocal done
        done += steps

    def draw(delay: float) -> None:
        if delay and finished.wait(delay):
            return
        from tqdm import tqdm

        # tqdm's own monitoring thread would outlive the bar.
        unmonitored = type("Bar", (tqdm,), {"monitor_interval": 0})
        style = None if total else _WITHOUT_TOTAL
        with unmonitored(
            desc=description, unit=f" {unit}", total=total, bar_format=style, leave=False
        ) as bar:
            bar.start_t = time.time() - delay
            last = False
            while not last:
                last = finished.wait(_REDRAW_SECONDS)
                bar.n = done
                bar.refresh()

    painter = threading.Thread(target=draw, args=(0.0 if show else _DELAY_SECONDS,), daemon=True)
    painter.start()
    try:
        yield advance
    finally:
        finished.set()
        painter.join()


def _interactive() -> bool:
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
