"""Simulated designs with a known prior: theta = m(se) + s(se) * tau, with tau ~ G.

The default method's constants are chosen on `TUNING`. `REPORT` has other shapes' parameters,
functional forms, signal levels and seeds.
"""

import itertools
import zlib
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import optimize, stats

from bench.data import ATLAS, read

SIZES = (8, 20, 50, 200, 500, 2_000, 10_000)
SHAPES = ("normal", "skewed", "weibull", "t3", "bimodal", "sparse")
DEPENDENCES = ("none", "mean", "both")
SE_SOURCES = ("simulated", "atlas", "chetty-hendren")

# m and log s, in units of the signal, at u = standardised log se. In the Atlas files m rises by
# 2 to 6 s over the range, most of it in the top quarter of se, and s by a factor of 1.5 to 3.
MEANS = {
    "linear": lambda u: 0.6 * u,
    "hinge": lambda u: 0.15 * u + 0.5 * np.logaddexp(0, 5 * (u - 0.9)),
    "saturating": lambda u: np.tanh(u),
    "falling": lambda u: -0.4 * u - 0.08 * u**2,
    "bend": lambda u: 0.3 * u + 1.2 * np.clip(u - 0.5, 0, 2.5) ** 2,
    "proportional": lambda u: np.exp(0.7 * u),
}
LOG_SCALES = {
    "rising": lambda u: 0.3 * u,
    "hump": lambda u: 0.2 * u - 0.6 * (1 - np.exp(-(u**2) / 3)),
    "levelling": lambda u: 0.5 * np.tanh(u + 0.5) - 0.15,
    "shrinking": lambda u: -0.2 * u,
}


class Mixture(NamedTuple):
    """A Gaussian mixture: `eb.Prior(*mixture)`."""

    weights: np.ndarray
    locations: np.ndarray
    scales: np.ndarray


@dataclass(frozen=True)
class Draw:
    estimate: np.ndarray
    se: np.ndarray
    theta: np.ndarray
    m: np.ndarray
    s: np.ndarray
    prior: Mixture

    def oracle(self):
        """The true posterior of tau = (theta − m) / s."""
        import empbayes as eb

        model = eb.Model(eb.Prior(*self.prior))
        return model.posterior((self.estimate - self.m) / self.s, self.se / self.s)


@dataclass(frozen=True)
class Design:
    n: int
    shape: str
    dependence: str
    se_source: str
    signal: float  # s at a typical se, over the median se
    centre: float  # of the prior, in sd of a typical estimate; 0 where it is sparse
    mean_form: str
    scale_form: str
    report: bool

    def __str__(self):
        forms = {"none": [], "mean": [self.mean_form], "both": [self.mean_form, self.scale_form]}
        dependence = "+".join(forms[self.dependence]) or "none"
        level = f"signal={self.signal:g} centre={self.centre:g}"
        return f"n={self.n} {self.shape} {dependence} {self.se_source} {level}"

    def draw(self, seed):
        rng = np.random.default_rng([seed, self.report, zlib.crc32(str(self).encode())])
        pool = log_se_pool(self.se_source, self.report)
        log_se = rng.choice(pool, self.n, replace=self.n > len(pool))
        m, s = self.moments((log_se - pool.mean()) / pool.std())
        prior = true_prior(self.shape, self.report, one_sided=self.dependence == "mean")
        component = rng.choice(len(prior.weights), self.n, p=prior.weights)
        theta = m + s * rng.normal(prior.locations[component], prior.scales[component])
        se = np.exp(log_se)
        return Draw(rng.normal(theta, se), se, theta, m, s, prior)

    def moments(self, u):
        flat = np.zeros_like(u)
        m = flat if self.dependence == "none" else MEANS[self.mean_form](u)
        log_s = LOG_SCALES[self.scale_form](u) if self.dependence == "both" else flat
        if self.shape == "sparse":
            # Zeros stay zeros, so se acts on the size of the other effects. Those are mostly
            # positive under "mean", and the mean of theta then follows their size.
            m, log_s = (
                flat,
                0.5 * np.arcsinh(m - np.median(m)) if self.dependence == "mean" else log_s,
            )
        return self.centre * np.hypot(self.signal, 1) + self.signal * m, self.signal * np.exp(log_s)


@cache
def log_se_pool(source, report):
    """The population of log se, with median 0."""
    if source == "simulated":
        ranks = (np.arange(100_000) + 0.5) / 100_000
        return 2.2 * (ranks - 0.5) if report else 0.5 * stats.norm.ppf(ranks)
    column = read(ATLAS)["se"] if source == "atlas" else read("chetty_hendren_cz.csv")["se25"]
    log_se = np.log(column.dropna().to_numpy())
    return log_se - np.median(log_se)


@cache
def true_prior(shape, report, one_sided=False):
    """G, with variance 1, and mean 0 unless it is sparse."""
    if shape == "sparse":
        share = (0.9 if report else 0.8) if one_sided else 0.0
        slab = np.sqrt(10 / (1 - 0.1 * share**2)) * np.array([share, np.sqrt(1 - share**2)])
        return Mixture(np.array([0.9, 0.1]), np.array([0, slab[0]]), np.array([0, slab[1]]))
    if shape == "normal":
        return standardised([1], [0], [1])
    if shape == "bimodal":
        return standardised([0.65, 0.35] if report else [0.5, 0.5], [-1, 1], [0.35, 0.35])
    if shape == "t3":  # a normal whose precision is χ²(3) / 3, by the trapezoid rule in its log
        precision = np.exp(np.arange(-10, 3, 0.5))
        weights = precision * stats.chi2.pdf(3 * precision, 3)
        return standardised(weights, 0 * precision, precision**-0.5)
    if shape == "skewed":
        return approximate(stats.lognorm(0.5) if report else stats.gamma(2))
    return approximate(stats.weibull_min(1.0 if report else 1.3))


def approximate(law):
    """A mixture close to a law on the positive numbers, with wider components further out."""
    roots = np.linspace(0, np.sqrt(law.isf(1e-6)), 31)[1:]
    locations, scales = roots**2, 1.5 * roots * roots[0]
    points = np.linspace(0, roots[-1], 300) ** 2
    basis = stats.norm.cdf(points[:, None], locations, scales)
    tail = np.maximum(law.sf(points), 1e-6)[:, None] ** 0.5
    weights = optimize.nnls((1 - basis) / tail, law.sf(points) / tail[:, 0])[0]
    return standardised(*(values[weights > 0] for values in (weights, locations, scales)))


def standardised(weights, locations, scales):
    weights = np.divide(weights, np.sum(weights))
    centred = locations - weights @ locations
    sd = np.sqrt(weights @ (centred**2 + np.square(scales)))
    return Mixture(weights, centred / sd, scales / sd)


def cross(signals, centres, means, scales, report):
    """Every size, shape, dependence and source, with signals and forms taken in turn."""
    factors = (SIZES, SHAPES, DEPENDENCES, SE_SOURCES)
    return [
        Design(
            n,
            shape,
            dependence,
            source,
            signals[(j + j // 3 + k + h) % 3],
            0 if shape == "sparse" else centres[(i + j + 2 * k + h) % 3],
            means[(j + h) % 3],
            scales[(i + j + h) % 2],
            report,
        )
        for (i, n), (j, shape), (k, dependence), (h, source) in itertools.product(
            *map(enumerate, factors)
        )
    ]


TUNING = cross(
    (0.5, 1.1, 2.8), (0, 0.8, 5), ("linear", "hinge", "saturating"), ("rising", "hump"), False
)
REPORT = cross(
    (0.5, 1.25, 3.3),
    (0, -1, 8),
    ("falling", "bend", "proportional"),
    ("levelling", "shrinking"),
    True,
)
