"""Ranks, and how far they can be trusted.

Small strata are ranked in joint posterior draws. In a large one a row's rank is all but a function
of its own theta, the number of others above it, so its quantiles follow from those of theta.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from empbayes._core import sorting
from empbayes._core.distributions import normal_quantile
from empbayes._support.arrays import Floats, Ints
from empbayes._support.checks import check_count, check_level
from empbayes._support.results import Tabular
from empbayes.data.frames import Origin
from empbayes.model.sampling import Seed, generator
from empbayes.model.scores import Scores, subset
from empbayes.model.strata import Strata

_LARGE_STRATUM = 2000
_VALUES_AT_ONCE = 2_000_000
_FEWEST_DRAWS, _USUAL_DRAWS, _MOST_DRAWS = 200, 10_000, 100_000
_POOLED_DRAWS = 200_000  # in all, to tabulate a large stratum's distribution
_KNOTS_PER_SD = 16
_ROWS_AT_ONCE = 50_000  # of a large stratum, so that the temporary arrays stay in the cache
_QUADRATURE_NODES = 8
# Each column's attribute. The names differ from those of a posterior, so that the frames join.
RANK_COLUMNS = {
    "rank": "rank",
    "expected_rank": "expected",
    "rank_lower": "lower",
    "rank_upper": "upper",
}


@dataclass(frozen=True, repr=False, eq=False)
class Ranks(Tabular):
    """Each row's rank in its group, 1 being the largest; `Posterior.ranks` returns one.

    Attributes
    ----------
    rank : ndarray of shape (rows,)
        The order of the posterior means, ties going to the earlier row; NaN for a missing row.
    expected : ndarray of shape (rows,)
        The posterior mean of the rank of theta.
    lower, upper : ndarray of shape (rows,)
        They hold that rank with probability at least about `level`. Where thetas can tie, as exact
        zeros do, the interval spans the tie.
    level : float
        That probability.

    Examples
    --------
    >>> import empbayes as eb
    >>> post = eb.Model(eb.Prior(1, 0, 1)).posterior([-1.0, 0.0, 3.0], 1.0)
    >>> ranks = post.ranks(level=0.5)
    >>> ranks.rank, ranks.upper
    (array([3., 2., 1.]), array([3., 3., 1.]))
    """

    rank: Floats
    expected: Floats
    lower: Floats
    upper: Floats
    level: float
    origin: Origin

    _numbered = "row"

    def __len__(self) -> int:
        return len(self.rank)

    def _columns(self) -> dict[str, Floats]:
        return {column: getattr(self, name) for column, name in RANK_COLUMNS.items()}

    def _title(self) -> str:
        return f"Ranks (1 is the largest), with {100 * self.level:g}% intervals"


def ranks(
    post: Scores, level: float, within: object, data: object, draws: int | None, rng: Seed
) -> Ranks:
    """Ranks with their uncertainty; see `Posterior.ranks`."""
    tail = (1 - check_level(level)) / 2
    random = generator(rng)
    strata = Strata.of(post.table, ~np.isnan(post.mean), within, data=data)
    if draws is None:
        draws = int(
            np.clip(_VALUES_AT_ONCE / max(len(strata.rows), 1), _FEWEST_DRAWS, _USUAL_DRAWS)
        )
        draws = min(max(draws, int(2 / tail)), _MOST_DRAWS)
    check_count("draws", draws, 1, _MOST_DRAWS)

    results = np.full((4, len(post.mean)), np.nan)
    results[0, strata.rows[strata.order(-post.mean[strata.rows])]] = strata.places()
    for rows in _blocks(strata, draws):
        part = subset(post, rows.ravel())
        if rows.shape[1] > _LARGE_STRATUM:
            number_above = _NumberAbove(part, random)
            for some in np.array_split(rows[0], -(-rows.size // _ROWS_AT_ONCE)):
                results[1:, some] = _from_quantiles(subset(post, some), number_above, tail)
        else:
            results[1:, rows] = _from_draws(part, rows.shape[1], tail, draws, random)
    return Ranks(results[0], results[1], results[2], results[3], level, post.table.origin)


def _blocks(strata: Strata, draws: int) -> Iterator[Ints]:
    """Matrices of row numbers, a stratum to a line: one large one, or many small ones of a size."""
    for size in np.unique(strata.counts):
        starts = strata.offsets[:-1][strata.counts == size]
        together = 1 if size > _LARGE_STRATUM else max(1, _VALUES_AT_ONCE // (size * draws))
        for first in range(0, len(starts), together):
            yield strata.rows[starts[first : first + together, None] + np.arange(size)]


def _from_draws(
    post: Scores, size: int, tail: float, draws: int, random: np.random.Generator
) -> Floats:
    """(expected, lower, upper), each of shape (strata, size)."""
    strata = len(post.mean) // size
    best, worst = np.empty((2, strata, size, draws), dtype=np.int16)
    at_once = max(1, _VALUES_AT_ONCE // len(post.mean))
    for first in range(0, draws, at_once):
        theta = post.sample(min(at_once, draws - first), rng=random).reshape(strata, size, -1)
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


class _NumberAbove:
    """The law of the number of a stratum's thetas above t, tabulated from pairs of draws."""

    def __init__(self, post: Scores, random: np.random.Generator) -> None:
        size = self.size = len(post)
        self._threads = post.threads
        draws = 2 * -(-_POOLED_DRAWS // (2 * size))
        first, second = post.sample(draws, rng=random).reshape(-1, 2).T
        lower, upper = np.minimum(first, second), np.maximum(first, second)
        lower.sort()
        upper.sort()
        # Knots far finer than the number's own sd would add nothing but cache misses.
        tallies = sorting.tally_ends(lower, upper, _KNOTS_PER_SD / np.sqrt(draws))
        knots, passed, tied, straddling = np.append([-np.inf, 0, 0, 0], tallies).reshape(-1, 4).T
        self._knots = knots[1:].copy()
        # A pair of draws straddles t with chance 2 p (1 − p), so their count gives Σ p (1 − p).
        columns = knots, size - passed / draws, tied / draws, straddling / draws
        self._table = np.column_stack(columns)  # a look-up reads one cache line

    def __call__(self, t: Floats) -> tuple[Floats, Floats, Floats]:
        """The mean number above t, and at or above it; and the variance of the first."""
        places = sorting.count_at_most(self._knots, t, self._threads)
        knot, above, at, variance = self._table.take(places, axis=0).T
        return above, above + at * (knot == t), variance


def _from_quantiles(post: Scores, number_above: _NumberAbove, tail: float) -> Floats:
    """(expected, lower, upper) for some rows of a large stratum."""
    expected = np.full(len(post), 0.5)  # a row counts as half above itself
    nodes, weights = np.polynomial.legendre.leggauss(_QUADRATURE_NODES)
    for node, weight in zip(nodes, weights, strict=True):
        above, reaching, _ = number_above(post.quantile((1 + node) / 2))
        expected += weight / 2 * (above + reaching) / 2

    # The spread from the row's own theta and that from the others' add in quadrature.
    z2 = normal_quantile(tail) ** 2
    above, _, noise = number_above(post.quantile(1 - tail))
    lower = expected - np.sqrt((expected - 1 - above + tail) ** 2 + z2 * noise)
    _, reaching, noise = number_above(post.quantile(tail))
    upper = expected + np.sqrt((reaching + tail - expected) ** 2 + z2 * noise)
    return np.stack([expected, np.rint(lower), np.rint(upper)]).clip(1, number_above.size)
