"""The exact likelihoods of counts. Their rows, and their results, are in natural units."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from empbayes._core import rows as rule
from empbayes._support.arrays import Floats
from empbayes._support.faults import RowError
from empbayes.data import approximations
from empbayes.data.likelihoods import LOG_LIFTS, NORMAL, PROPORTIONS, ROOTS, Likelihood


class CountLikelihood(Likelihood):
    """A row's *tallies* are its counts, in the order of `arguments`."""

    arguments: tuple[str, ...]  # as messages name them
    link_name: str  # the scale of m, s and the slopes
    approximation: Likelihood
    approximate: Callable[..., tuple[Floats, Floats]]

    def __reduce__(self) -> tuple[object, ...]:
        return count_likelihood, (self.name,)

    def __repr__(self) -> str:
        return f"<{self.name} likelihood>"

    @property
    def two_arms(self) -> bool:
        return len(self.arguments) == 4

    def tallies(self, columns: Sequence[Floats]) -> Floats:
        """The columns side by side. Raises RowError for counts that cannot be."""
        tallies = np.stack(np.broadcast_arrays(*columns), axis=1)
        if fault := rule.first_count_fault(self.name, tallies):
            row, column, broken = fault
            broken = broken.replace("the trials", self.arguments[column | 1])
            raise RowError(self.arguments[column], broken, row, tallies.item(row, column))
        return tallies

    def estimates(self, tallies: Floats, likelihood: Likelihood) -> tuple[Floats, Floats]:
        """With their standard errors, for this likelihood or for its approximation."""
        if likelihood is self:
            return rule.plain_estimates(self.name, tallies)
        return self.approximate(*tallies.T)

    def sizes(self, tallies: Floats) -> Floats:
        return tallies[:, 1]

    def of_sizes(self, sizes: Floats) -> Floats:
        """Tallies of these sizes."""
        return np.stack([0 * sizes, sizes], axis=1)

    def size_at(self, se: Floats) -> Floats:
        """The size for which the moments read this se."""
        with np.errstate(divide="ignore", over="ignore"):
            return 0.25 / np.square(se)

    def of_se(self, se: Floats) -> Floats:
        return self.of_sizes(self.size_at(se))

    def se_at(self, theta: float, tallies: Floats) -> Floats:
        """Of the plain estimates, if every effect were this. Two arms take their pooled rate."""
        raise NotImplementedError

    def blank(self, tallies: Floats) -> Floats:
        """1 where there is no success or no failure, in both arms together; else 0."""
        hits, size = tallies[:, ::2].sum(axis=1), tallies[:, 1::2].sum(axis=1)
        return np.asarray((hits == 0) | (hits == size), dtype=np.float64)


class _Binomial(CountLikelihood):
    name, made_by, arguments = "binomial", "proportions(...)", ("successes", "trials")
    limits = (0.0, 1.0)
    result_name = estimate_name = "Proportion"
    size_name, link_name = "trials", "logit(p)"
    approximation, approximate = PROPORTIONS, staticmethod(approximations.arcsines)

    def of_sizes(self, sizes: Floats) -> Floats:
        return super().of_sizes(np.rint(sizes.clip(0, 1e12)))

    def se_at(self, theta: float, tallies: Floats) -> Floats:
        return np.sqrt(theta * (1 - theta) / tallies[:, 1])

    def to_link(self, values: Floats) -> Floats:
        with np.errstate(divide="ignore"):
            return np.asarray(np.log(values.clip(0, 1)) - np.log1p(-values.clip(0, 1)))

    def from_link(self, m: Floats) -> Floats:
        return np.asarray(np.exp(-np.logaddexp(0, -m)))


class _Poisson(CountLikelihood):
    name, made_by, arguments = "poisson", "rates(...)", ("events", "exposure")
    limits = (0.0, np.inf)
    result_name = estimate_name = "Rate"
    size_name, link_name = "exposure", "log(rate)"
    approximation, approximate = ROOTS, staticmethod(approximations.roots)

    def of_sizes(self, sizes: Floats) -> Floats:
        return super().of_sizes(sizes.clip(1e-20, 1e20))

    def se_at(self, theta: float, tallies: Floats) -> Floats:
        return np.sqrt(theta / tallies[:, 1])

    def blank(self, tallies: Floats) -> Floats:
        return np.asarray(tallies[:, 0] == 0, dtype=np.float64)

    def to_link(self, values: Floats) -> Floats:
        with np.errstate(divide="ignore"):
            return np.log(np.maximum(values, 0))

    def from_link(self, m: Floats) -> Floats:
        return np.exp(m)


class _TwoArms(CountLikelihood):
    arguments = ("successes_a", "trials_a", "successes_b", "trials_b")
    size_name, link_name = "pooled rate", "the log odds ratio"

    def sizes(self, tallies: Floats) -> Floats:
        return np.asarray((tallies[:, ::2].sum(axis=1) + 0.5) / (tallies[:, 1::2].sum(axis=1) + 1))

    def of_sizes(self, sizes: Floats) -> Floats:
        hits = np.rint(1e12 * sizes.clip(0, 1))
        return np.stack([hits, 1e12 + 0 * hits] * 2, axis=1)

    def size_at(self, se: Floats) -> Floats:
        return np.asarray(1 / (1 + 4 * np.square(se)))

    def of_se(self, se: Floats) -> Floats:
        """The moments do not depend on se, so these have the usual pooled rate."""
        return np.zeros((len(se), 4))

    def se_at(self, theta: float, tallies: Floats) -> Floats:
        rate = self.sizes(tallies)
        se: Floats = np.sqrt(rate * (1 - rate) * (1 / tallies[:, 1::2]).sum(axis=1))
        return se * (1 + theta) / rate if self is LIFTS else se


class _Lifts(_TwoArms):
    name, made_by = "lifts", "lifts(...)"
    limits = (-1.0, np.inf)
    result_name = estimate_name = "Lift"
    approximation, approximate = LOG_LIFTS, staticmethod(approximations.log_ratios)


class _Differences(_TwoArms):
    name, made_by = "differences", "differences(...)"
    limits = (-1.0, 1.0)
    result_name = estimate_name = "Difference"
    approximation, approximate = NORMAL, staticmethod(approximations.differences)


BINOMIAL, POISSON, LIFTS, DIFFERENCES = _Binomial(), _Poisson(), _Lifts(), _Differences()
COUNT_LIKELIHOODS: tuple[CountLikelihood, ...] = BINOMIAL, POISSON, LIFTS, DIFFERENCES


def count_likelihood(name: str) -> CountLikelihood:
    return next(each for each in COUNT_LIKELIHOODS if each.name == name)
