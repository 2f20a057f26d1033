"""Diagnostics of counts, from copies of each row that are drawn from a model.

If the model is right a row and its copies are exchangeable, however small the counts.
"""

from __future__ import annotations

import numpy as np

from empbayes._support.arrays import Floats, Ints
from empbayes.assess.dependence import Test, polynomials, score_test
from empbayes.assess.fit_tests import COPIES, ROWS_AT_ONCE, uniformity_test
from empbayes.data.count_likelihoods import BINOMIAL, LIFTS, POISSON, CountLikelihood
from empbayes.model.scores import Scores, subset
from empbayes.model.strata import Strata

_TINY = 1e-300


class CountTests:
    """Of the usable rows of a table of counts, in order of size within each group."""

    def __init__(
        self, likelihood: CountLikelihood, post: Scores, random: np.random.Generator
    ) -> None:
        assert post.table.tallies is not None
        self._likelihood, self._random = likelihood, random
        self._strata = Strata.of(post.table, post.table.usable, post.table.group)
        sizes = likelihood.sizes(post.table.tallies[self._strata.rows])
        order = self._strata.order(sizes)
        self.rows, self._sizes = self._strata.rows[order], sizes[order]
        self._tallies = post.table.tallies[self.rows]

    def fit(self, post: Scores) -> tuple[Test, float]:
        """The test, and the share of counts inside their 90% predictive range."""
        return uniformity_test(self._standings(post)[0].astype(np.int64), self._sizes)

    def dependence(self, constant: Scores) -> tuple[Test, Test, Test]:
        """(both, mean, scale), under a model whose prior does not depend on size."""
        basis = polynomials(self._strata, self._sizes)
        basis -= self._strata.spread(self._strata.total(basis) / self._strata.counts[:, None])
        basis[np.abs(basis) < 1e-9] = 0.0
        mean, scale = (basis * score[:, None] for score in self._standings(constant)[1:])
        first, second, third = (
            score_test(terms.sum(axis=0), terms)
            for terms in (np.hstack([mean, scale]), mean, scale)
        )
        return first, second, third

    def _standings(self, post: Scores) -> Floats:
        """Each row's rank among its copies, ties broken by lot; its z-score among them; and the
        part of its squared z-score that the first does not predict."""
        found = np.empty((3, len(self.rows)))
        for first in range(0, len(self.rows), ROWS_AT_ONCE):
            run = slice(first, first + ROWS_AT_ONCE)
            theta = subset(post, self.rows[run]).sample_prior(COPIES, rng=self._random)
            values = np.column_stack(
                [self._tallies[run, 0], self._copies(self._tallies[run], theta)]
            )
            lots = values + self._random.random(values.shape)
            z = values - values.mean(axis=1, keepdims=True)
            sd = z.std(axis=1, keepdims=True)
            z /= np.where(sd > 0, sd, 1.0)
            spread = z[:, 0] ** 2 - np.mean(z**2, axis=1) - z[:, 0] * np.mean(z**3, axis=1)
            found[:, run] = np.sum(lots[:, 1:] < lots[:, :1], axis=1), z[:, 0], spread
        return found

    def _copies(self, tallies: Floats, theta: Floats) -> Ints:
        """Of the first count. Two arms keep the sum of their successes."""
        random, size = self._random, tallies[:, 1:2]
        if self._likelihood is POISSON:
            return random.poisson(np.minimum(size * theta, 1e15))
        if self._likelihood is BINOMIAL:
            return random.binomial(size.astype(np.int64), theta)
        total, rate = tallies[:, :1] + tallies[:, 2:3], self._likelihood.sizes(tallies)[:, None]
        even = size / (size + tallies[:, 3:])
        if self._likelihood is LIFTS:
            share = even * (1 + theta) / (1 + even * theta)
        else:
            share = even + theta * even * (1 - even) / rate
        # A binomial with the variance of the table's cells, which is exact if one of them is small.
        other = tallies[:, 3:]
        a = (total * share).clip(np.maximum(total - other, 0), np.minimum(total, size))
        up, down = _in_series(a, other - total + a), _in_series(total - a, size - a)
        draws = np.maximum(np.rint(up + down), 1)
        chance = up / np.maximum(up + down, _TINY)
        noise = random.binomial(draws.astype(np.int64), chance) - draws * chance
        copies = a + noise * np.sqrt((up + down) / draws)
        return np.asarray(np.floor(copies + random.random(copies.shape)), dtype=np.int64)


def _in_series(first: Floats, second: Floats) -> Floats:
    return np.asarray(first * second / np.maximum(first + second, _TINY)).clip(0)
