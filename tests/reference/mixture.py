"""Known priors, and their posteriors written out plainly, for tests of the engine."""

import numpy as np
from scipy.special import softmax
from scipy.stats import norm

import empbayes as eb


def _prior(weights, locations, scales, null_mass=0.0):
    return eb.Prior(np.divide(weights, np.sum(weights)), locations, scales, null_mass=null_mass)


_GRID = np.linspace(-4, 4, 200)
_DRAWS = np.random.default_rng(0).normal(size=1000) * 0.6 + np.resize([-1.0, 1.2], 1000)

WITH_DENSITY = {
    "normal": _prior([1], [0.5], [1.5]),
    "two modes": _prior([0.7, 0.3], [-1, 2], [0.3, 0.3]),
    "three modes": _prior([0.2, 0.5, 0.3], [-3, 0, 2], [0.2, 0.8, 0.05]),
    "five modes": _prior([1, 2, 3, 2, 1.5], [-4, -2, 0, 2, 4], [0.25] * 5),
    "spike and slab": _prior([0.6, 0.3, 0.1], [0, 0, 0], [1e-3, 0.5, 3]),
    "faint and wide": _prior([0.3, 0.5, 0.2, 1e-4], [-1, 0, 1.5, 0], [0.5, 0.5, 0.5, 20]),
    "tabulated": _prior(np.exp(-np.abs(_GRID)) * (1.2 + np.sin(3 * _GRID)), _GRID, 0.04),
    "kernel estimate": _prior(np.ones(1000), _DRAWS, 0.2),
}

WITH_ATOMS = {
    "discrete": _prior([0.5, 0.3, 0.17, 0.03], [-1, 0.5, 2, 3], 0.0),
    "null mass": _prior([0.5, 0.5], [-1, 2], [0.7, 0.7], null_mass=0.6),
    "atoms and a slab": _prior([0.3, 0.2, 0.5], [-1, 1, 0], [0, 0, 2]),
}


class Reference:
    """The posteriors of many estimates that share one se."""

    def __init__(self, prior, estimate, se):
        estimate = np.asarray(estimate, dtype=float)[:, None]
        weights = np.append(prior.weights * (1 - prior.null_mass), prior.null_mass)
        keep = weights > 0
        locations = np.append(prior.locations, 0)[keep]
        variances = np.append(prior.scales, 0)[keep] ** 2
        logs = np.log(weights[keep]) + norm.logpdf(estimate, locations, np.sqrt(variances + se**2))
        self.marginal = np.exp(logs).sum(axis=1)
        self.weight = softmax(logs, axis=1)
        self.mean = locations + (estimate - locations) * variances / (variances + se**2)
        self.sd = np.sqrt(variances * se**2 / (variances + se**2))
        self.smooth = self.sd > 0

    def pdf(self, rows, t):
        terms = norm.pdf(t[:, None], self.mean[rows][:, self.smooth], self.sd[self.smooth])
        return (self.weight[rows][:, self.smooth] * terms).sum(axis=1)

    def cdf(self, t):
        """At one point per row."""
        smooth = norm.cdf(t[:, None], self.mean, np.where(self.smooth, self.sd, 1))
        return (self.weight * np.where(self.smooth, smooth, self.mean <= t[:, None])).sum(axis=1)

    def mass(self, sets):
        """The posterior mass of each row's set."""
        rows = np.repeat(np.arange(len(sets)), sets.counts)
        lower, upper = sets.pieces[:, :1], sets.pieces[:, 1:]
        mean, sd = self.mean[rows], np.where(self.smooth, self.sd, 1)
        shares = np.where(
            self.smooth,
            norm.cdf(upper, mean, sd) - norm.cdf(lower, mean, sd),
            (lower <= mean) & (mean <= upper),
        )
        return np.bincount(rows, (self.weight[rows] * shares).sum(axis=1), len(sets))


def estimate_grid(prior, se, size):
    """Estimates that span the marginal law, finest near its centre, and their trapezoid weights."""
    reach = np.max(np.abs(prior.locations) + 7 * np.hypot(prior.scales, se))
    core = np.max(np.abs(prior.locations)) + se
    estimate = core * np.sinh(np.linspace(-1, 1, size) * np.arcsinh(reach / core))
    return estimate, np.gradient(estimate)
