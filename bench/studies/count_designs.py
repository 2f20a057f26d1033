"""Tables of counts with a known prior, and that prior's own posterior by quadrature."""

from dataclasses import dataclass

import numpy as np
from scipy import optimize, special, stats

import empbayes as eb

# By a row's mean count: the typical rate.
RATES = {0.05: 0.001, 0.5: 0.01, 5: 0.05, 100: 0.2, 10_000: 0.3}
# The law of the log rate, or logit, about its centre: (weight, distribution) pairs.
PRIORS = {
    "gamma": [(1, stats.loggamma(4, -np.log(4)))],
    "skewed gamma": [(1, stats.loggamma(0.7, -np.log(0.7)))],
    "lognormal": [(1, stats.norm(-0.3, 0.8))],
    "bimodal": [(0.7, stats.norm(-0.6, 0.15)), (0.3, stats.norm(0.8, 0.15))],
    "zero-inflated": [(0.7, stats.loggamma(4, -np.log(2.8)))],
    "heavy-tailed": [(0.9, stats.norm(-0.1, 0.25)), (0.1, stats.norm(0, 1.0))],
    "near-equal": [(1, stats.norm(0, 0.1))],
    "dependent": [(1, stats.norm(0, 0.3))],
}
FAMILIES = ("binomial", "poisson")
_NODES = np.linspace(0, 1, 120)


@dataclass(frozen=True)
class Design:
    family: str
    prior: str
    mean_count: float

    def rate(self, u):
        return special.expit(u) if self.family == "binomial" else np.exp(u)

    def centre(self, n):
        rate = RATES[self.mean_count]
        level = special.logit(rate) if self.family == "binomial" else np.log(rate)
        return level + 0.4 * (self.prior == "dependent") * np.log(n * rate / self.mean_count)

    def draw(self, rows, rng):
        """Counts, and trials or exposure."""
        n = self.mean_count / RATES[self.mean_count] * rng.lognormal(-0.5, 1, rows)
        n = np.ceil(n) if self.family == "binomial" else n
        weights, laws = zip(*PRIORS[self.prior], strict=True)
        draws = [*(law.rvs(rows, random_state=rng) for law in laws), np.full(rows, -np.inf)]
        part = rng.choice(len(draws), rows, p=[*weights, max(1 - sum(weights), 0)])
        rate = self.rate(self.centre(n) + np.choose(part, draws))
        if self.family == "binomial":
            return rng.binomial(n.astype(np.int64), rate).astype(float), n
        return rng.poisson(n * rate).astype(float), n

    def counts(self, k, n):
        return (eb.proportions if self.family == "binomial" else eb.rates)(k, n)

    def oracle(self, k, n):
        """Each row's posterior, as rates and their chances. The first rate is 0."""
        k, n, binomial = k[:, None], n[:, None], self.family == "binomial"
        rest = n - k + 0.5 if binomial else n
        se = np.sqrt(1 / (k + 0.5) + binomial / rest)
        grids = [np.log((k + 0.5) / rest) - self.centre(n) + se * (14 * _NODES - 7)]
        for _, law in PRIORS[self.prior]:
            low, high = law.ppf([1e-6, 1 - 1e-7])
            grids.append(low + (high - low) * _NODES + 0 * k)
        u = np.sort(np.hstack(grids), axis=1)
        rate = self.rate(self.centre(n) + u)
        log = special.xlogy(k, rate) + (special.xlog1py(n - k, -rate) if binomial else -n * rate)
        log = np.hstack([np.where(k == 0, 0.0, -np.inf), log])
        prior = sum(weight * law.pdf(u) for weight, law in PRIORS[self.prior]) * np.gradient(
            u, axis=1
        )
        zeros = max(1 - sum(weight for weight, _ in PRIORS[self.prior]), 0)
        chance = np.hstack([zeros + 0 * k, prior]) * np.exp(log - log.max(axis=1, keepdims=True))
        return np.hstack([0 * k, rate]), chance / chance.sum(axis=1, keepdims=True)


def conjugate_means(family, k, n, weights=1.0):
    """Posterior means under the one beta or gamma prior of greatest likelihood."""
    (hits, size), where = np.unique(np.stack([k, n]), axis=1, return_inverse=True)
    copies = np.bincount(where.ravel(), weights * np.ones(len(k)))

    def shapes(x):
        a = np.exp(x[1]) * (1 + np.exp(x[0]) * (family == "binomial"))
        return a, a * np.exp(-x[0])

    def loss(x):
        a, b = shapes(x)
        if family == "binomial":
            log = special.betaln(a + hits, b + size - hits) - special.betaln(a, b)
        else:
            log = special.gammaln(a + hits) - special.gammaln(a) - a * np.log1p(size / b)
            log -= hits * np.log(b + size)
        return -(copies @ log)

    start = [np.log((copies @ hits + 0.5) / (copies @ size)), 1.0]
    limits = [(-30, 20), (-8, 14)]
    a, b = shapes(optimize.minimize(loss, start, method="Nelder-Mead", bounds=limits).x)
    return (a + k) / (b + n + a * (family == "binomial"))
