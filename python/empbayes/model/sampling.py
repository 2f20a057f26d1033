"""Random draws from priors and posteriors: NumPy gives the randomness, and the core places it."""

from __future__ import annotations

from typing import TypeAlias

import numpy as np

from empbayes._core import model
from empbayes._support.arrays import Floats
from empbayes._support.checks import check_count

Seed: TypeAlias = "int | np.random.Generator | np.random.SeedSequence | None"

MOST_DRAWS = 10**9  # in one call; each takes 24 bytes while it runs


def generator(rng: Seed) -> np.random.Generator:
    try:
        return np.random.default_rng(rng)
    except (TypeError, ValueError):
        raise ValueError(f"rng must be a seed or a NumPy Generator; got {rng!r}") from None


def draw(
    scoring: model.Scoring, rows: int, size: object, rng: Seed, *, from_prior: bool = False
) -> Floats:
    """A (rows, size) array."""
    shape = (rows, check_count("size", size, least=0))
    if max(rows, 1) * shape[1] > MOST_DRAWS:
        raise ValueError(
            f"size times the number of rows must be at most {MOST_DRAWS:,}; got {size} × {rows}"
        )
    random = generator(rng)
    return scoring.sample(random.random(shape), random.standard_normal(shape), from_prior)
