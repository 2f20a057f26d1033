"""Ranks, and how far they can be trusted.

Small pools are ranked in joint posterior draws. In a large pool a row's rank is all but a function
of its own theta, the number of others above it, so its quantiles follow from those of theta.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from empbayes.arrays import Floats, Ints
from empbayes.decisions.pools import Pools, subset
from empbayes.decisions.results import RowResult
from empbayes.inputs.options import check_count, check_level
from empbayes.sampling import Seed, generator

if TYPE_CHECKING:
    from empbayes.posterior import Posterior

_LARGE_POOL = 2000
_VALUES_AT_ONCE = 2_000_000
_FEWEST_DRAWS, _USUAL_DRAWS, _MOST_DRAWS = 200, 10_000, 100_000
_POOLED_DRAWS = 200_000  # in all, to tabulate a large pool's distribution
_QUADRATURE_NODES = 8
# Each column's attribute. The names differ from those of a posterior, so that the frames join.
RANK_COLUMNS = {
    "rank": "rank",
    "expected_rank": "expected",
    "rank_lower": "lower",
    "rank_upper": "upper",
}


@dataclass(frozen=True, repr=False, eq=False)
class Ranks(RowResult):
    """Each row's rank in its pool, 1 being the largest; NaN for a row that is missing.

    `rank` orders the posterior means, ties going to the earlier row. `expected` is the posterior
    mean of the rank of theta, and `lower` to `upper` holds that rank with probability at least
    about `level`. Where thetas can tie, as exact zeros do, the interval spans the tie.
    """

    rank: Floats
    expected: Floats
    lower: Floats
    upper: Floats
    level: float = field(kw_only=True)

    def _columns(self) -> dict[str, Floats]:
        return {column: getattr(self, name) for column, name in RANK_COLUMNS.items()}

    def _title(self) -> str:
        return f"Ranks (1 is the largest), with {100 * self.level:g}% intervals"


def ranks(
    post: Posterior,
    *,
    level: float = 0.95,
    within: object = None,
    data: object = None,
    draws: int | None = None,
    rng: Seed = 0,
) -> Ranks:
    """Ranks with their uncertainty; see `Posterior.ranks`."""
    tail = (1 - check_level(level)) / 2
    random = generator(rng)
    pools = Pools.of(post.table, ~np.isnan(post.mean), within, data=data)
    if draws is None:
        draws = int(np.clip(_VALUES_AT_ONCE / max(len(pools.rows), 1), _FEWEST_DRAWS, _USUAL_DRAWS))
        draws = min(max(draws, int(2 / tail)), _MOST_DRAWS)
    elif check_count("draws", draws) > _MOST_DRAWS:
        raise ValueError(f"draws must be at most {_MOST_DRAWS:,}; got {draws}")

    results = np.full((4, len(post.mean)), np.nan)
    results[0, pools.rows[pools.order(-post.mean[pools.rows])]] = pools.places()
    for rows in _blocks(pools, draws):
        part = subset(post, rows.ravel())
        if rows.shape[1] > _LARGE_POOL:
            results[1:, rows[0]] = _from_quantiles(part, tail, random)
        else:
            results[1:, rows] = _from_draws(part, rows.shape[1], tail, draws, random)
    return Ranks(*results, level=level, origin=post.table.origin)


def _blocks(pools: Pools, draws: int) -> Iterator[Ints]:
    """Matrices of row numbers, a pool to a line: one large pool, or many small ones of a size."""
    for size in np.unique(pools.counts):
        starts = pools.offsets[:-1][pools.counts == size]
        together = 1 if size > _LARGE_POOL else max(1, _VALUES_AT_ONCE // (size * draws))
        for first in range(0, len(starts), together):
            yield pools.rows[starts[first : first + together, None] + np.arange(size)]


def _from_draws(
    post: Posterior, size: int, tail: float, draws: int, random: np.random.Generator
) -> Floats:
    """(expected, lower, upper), each of shape (pools, size)."""
    pools = len(post.mean) // size
    best, worst = np.empty((2, pools, size, draws), dtype=np.int16)
    at_once = max(1, _VALUES_AT_ONCE // len(post.mean))
    for first in range(0, draws, at_once):
        theta = post.sample(min(at_once, draws - first), rng=random).reshape(pools, size, -1)
        spans = _tied_ranks(np.ascontiguousarray(-theta.transpose(0, 2, 1)))
        best[..., first : first + at_once] = spans[0].transpose(0, 2, 1)
        worst[..., first : first + at_once] = spans[1].transpose(0, 2, 1)
    cut = max(int(tail * (draws + 1)) - 1, 0)
    expected = (best.mean(axis=2) + worst.mean(axis=2)) / 2
    return np.stack([expected, np.sort(best)[..., cut], np.sort(worst)[..., -1 - cut]])


def _tied_ranks(values: Floats) -> tuple[Ints, Ints]:
    """The first and last place, along the last axis, of the tie that each value is in."""
    order = np.argsort(values, axis=-1)
    ordered = np.take_along_axis(values, order, axis=-1)
    places = np.arange(1, values.shape[-1] + 1)
    starts = np.ones(values.shape, dtype=bool)
    starts[..., 1:] = ordered[..., 1:] != ordered[..., :-1]
    ends = np.where(np.roll(starts, -1, axis=-1), places, len(places))
    first, last = np.empty_like(order), np.empty_like(order)
    np.put_along_axis(first, order, np.maximum.accumulate(starts * places, axis=-1), -1)
    np.put_along_axis(last, order[..., ::-1], np.minimum.accumulate(ends[..., ::-1], axis=-1), -1)
    return first, last


def _from_quantiles(post: Posterior, tail: float, random: np.random.Generator) -> Floats:
    """(expected, lower, upper) for one large pool."""
    from scipy.special import ndtri

    size = len(post.mean)
    pairs = -(-_POOLED_DRAWS // (2 * size))
    theta = post.sample(2 * pairs, rng=random).reshape(-1, 2)
    order = np.argsort(theta, axis=None)
    pooled = np.append(-np.inf, theta.ravel()[order])
    # A pair of draws straddles t with chance 2 p (1 − p), so their count gives Σ p (1 − p).
    opens = (theta < theta[:, ::-1]).astype(np.int8) - (theta > theta[:, ::-1])
    straddling = np.append(0, np.cumsum(opens.ravel()[order]))
    places = np.arange(len(pooled))
    tie_starts = np.maximum.accumulate(places * np.append(False, pooled[1:] != pooled[:-1]))

    def number_above(t: Floats) -> tuple[Floats, Floats, Floats]:
        """The mean number of thetas above t, and at or above it; and the variance of the first."""
        order = np.argsort(t)  # searches in order stay in cache
        sorted_t = t[order]
        passed = np.searchsorted(pooled[1:], sorted_t, "right")
        reached = np.where(pooled[passed] == sorted_t, tie_starts[passed] - 1, passed).clip(0)
        counts = np.empty((3, size))
        for line, values in zip(counts, (passed, reached, straddling[passed]), strict=True):
            line[order] = values / (2 * pairs)
        return size - counts[0], size - counts[1], counts[2]

    expected = np.full(size, 0.5)  # a row counts as half above itself
    nodes, weights = np.polynomial.legendre.leggauss(_QUADRATURE_NODES)
    for node, weight in zip(nodes, weights, strict=True):
        above, reaching, _ = number_above(post.quantile((1 + node) / 2))
        expected += weight / 2 * (above + reaching) / 2

    # The spread from the row's own theta and that from the others' add in quadrature.
    z2 = ndtri(tail) ** 2
    above, _, noise = number_above(post.quantile(1 - tail))
    lower = expected - np.sqrt((expected - 1 - above + tail) ** 2 + z2 * noise)
    _, reaching, noise = number_above(post.quantile(tail))
    upper = expected + np.sqrt((reaching + tail - expected) ** 2 + z2 * noise)
    return np.stack([expected, np.rint(lower), np.rint(upper)]).clip(1, size)
