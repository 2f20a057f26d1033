"""How a benchmark times a call and reports it."""

import time
from dataclasses import dataclass
from functools import cache

import numpy as np


@dataclass(frozen=True)
class Figure:
    """One row of the table: our cost beside a peer's, in the same unit and from the same run."""

    name: str
    ours: float
    peer_name: str
    peer: float
    at_most: float | None = None  # the target for ours / peer
    accuracy: str = ""
    unit: str = "s"

    def row(self):
        share = self.ours / self.peer
        target = ""
        if self.at_most is not None:
            target = f"{ratio(self.at_most)}: {'met' if share <= self.at_most else '**missed**'}"
        peer = f"{self.peer_name}: {self._amount(self.peer)}"
        cells = [self.name, self._amount(self.ours), peer, ratio(share), target, self.accuracy]
        return f"| {' | '.join(cells)} |"

    def _amount(self, value):
        if self.unit != "s":
            return f"{value:.3g} {self.unit}" if value < 1000 else f"{value:.0f} {self.unit}"
        return duration(value)


def duration(seconds):
    for size, unit in [(1, "s"), (1e-3, "ms"), (1e-6, "µs")]:
        if seconds >= 0.9995 * size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds * 1e9:.3g} ns"


def ratio(value):
    if value > 1e-3:
        return f"{value:.3g}×" if value >= 1 else f"1/{1 / value:.3g}"
    return f"1/{1 / value:.0f}"


def best_time(call, seconds=0.3):
    """The shortest time of `call`, repeated for about `seconds` (and run at least once)."""
    best, deadline = np.inf, time.perf_counter() + seconds
    while True:
        start = time.perf_counter()
        call()
        end = time.perf_counter()
        best = min(best, end - start)
        if end >= deadline:
            return best


@cache
def exp_time():
    """Seconds per element of np.exp on an array that stays in cache."""
    x = np.linspace(-20, 0, 4096)
    out = np.empty_like(x)
    return best_time(lambda: np.exp(x, out=out)) / x.size
