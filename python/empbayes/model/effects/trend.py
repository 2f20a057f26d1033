"""A curve in log se: a level, a line, bends and a part in proportion to se, which may be absent."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from empbayes._support.arrays import Floats
from empbayes.model.effects.figure import DRAWS

KNOTS = np.array([-1.5, -0.75, 0.0, 0.6, 1.2, 1.8, 2.4])  # in sd of log se
COLUMNS = 3 + len(KNOTS)
# The prior on a trend: its chance, then the sd of its slope and of each bend, in sd of the
# effects, and the sd of a part in proportion to se.
_TRENDS = np.array(
    [
        [0.56, 0.0, 0.0, 0.0],
        [0.14, 0.5, 0.0, 0.0],
        [0.1, 0.5, 0.3, 0.0],
        [0.12, 0.4, 0.3, 0.5],
        [0.08, 0.8, 1.2, 0.5],
    ]
)


class Trend(NamedTuple):
    """The posterior of the basis's coefficients: a normal under each line of _TRENDS."""

    chances: Floats
    means: Floats
    covariances: Floats

    def at(self, basis: Floats) -> tuple[Floats, Floats]:
        """The mean and variance."""
        values = self.means @ basis.T
        mean = self.chances @ values
        within = np.sum((basis @ self.covariances) * basis, axis=2)
        return mean, self.chances @ (within + (values - mean) ** 2)

    def draws(self, noise: Floats) -> Floats:
        """(columns, draws). Each line gets its share of the opposite pairs."""
        places = (np.arange(DRAWS) % (DRAWS // 2) + 0.5) / (DRAWS // 2)
        line = np.searchsorted(self.chances.cumsum()[:-1], places)
        values, vectors = np.linalg.eigh(self.covariances)
        roots = (vectors * np.sqrt(values.clip(0))[:, None, :]) @ vectors.transpose(0, 2, 1)
        each = self.means[:, :, None] + roots @ noise
        return np.asarray(each[line, :, np.arange(DRAWS)].T)


def smooth(
    basis: Floats, rows: Floats, values: Floats, noise: Floats, scale: float, odds: float
) -> Trend:
    """Of the bins' means of something whose variance in a row is `noise`. The level is free.

    `scale` is the unit of the trend's size, and `odds` multiplies the odds that there is one.
    """
    precision = rows / noise
    level = precision @ values / precision.sum()
    sizes = scale * np.repeat(_TRENDS, [1, 1, len(KNOTS), 1], axis=1)
    sizes[:, -1] = _TRENDS[:, -1]
    sizes[:, 0] = precision.sum() ** -0.5
    weighted = basis.T * precision
    outer = sizes[:, :, None] * sizes[:, None, :]
    system = (weighted @ basis) * outer + np.diag(np.arange(COLUMNS) > 0)
    system *= 1 + 1e-12 * np.eye(COLUMNS)  # columns may be collinear, and dwarf their prior
    inverse = np.linalg.inv(system)
    right = sizes * (weighted @ (values - level))
    solution = (inverse @ right[:, :, None])[..., 0]
    evidence = (np.sum(right * solution, axis=1) - np.linalg.slogdet(system)[1]) / 2
    chances = _TRENDS[:, 0] * np.exp(evidence - evidence.max())
    chances[0] /= odds
    means = sizes * solution
    means[:, 0] += level
    return Trend(chances / chances.sum(), means, inverse * outer)
