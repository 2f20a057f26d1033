"""Random problems, a kind for each likelihood.

Each function gives the arguments of `shrink` or `shrink_joint`, and the true effects if the rows
were drawn as the likelihood says, or else None.
"""

import numpy as np

import empbayes as eb
from empbayes.fitting.methods import METHODS

MOMENTS = [
    "spline",
    "local-linear",
    "parametric",
    "constant",
    "binned",
    "power",
    "t-ratio",
    "additive",
]
SHAPES = [
    "smooth-npmle",
    "npmle",
    "gaussian",
    "log-spline",
    "kde",
    "deconvolution",
    "scale-mixture",
]
EFFECTS = [
    lambda rng, n: rng.normal(size=n),
    lambda rng, n: rng.standard_cauchy(n),
    lambda rng, n: rng.lognormal(0, 1.5, n),
    lambda rng, n: rng.integers(-3, 4, n),
    lambda rng, n: (rng.random(n) < rng.random() ** 3) * rng.normal(0, 5, n),
    lambda rng, n: np.zeros(n),
]
ERRORS = [
    lambda rng, n: np.ones(n),
    lambda rng, n: rng.choice([0.5, 1.0, 4.0], n),
    lambda rng, n: rng.lognormal(0, rng.uniform(0, 1), n),
    lambda rng, n: 10 ** rng.uniform(-rng.uniform(0, 6), 0, n),
    lambda rng, n: np.where(rng.random(n) < 0.02, 10 ** rng.uniform(-8, 8, n), 1.0),
]


def one_of(rng, choices):
    return choices[rng.integers(len(choices))]


def some_of(rng, chance, **options):
    return {name: value for name, value in options.items() if rng.random() < chance}


def design(rng, n):
    return some_of(rng, 0.15, by=rng.integers(0, 4, n), covariates=rng.normal(size=(n, 2)))


def effects_and_errors(rng, n):
    se = one_of(rng, ERRORS)(rng, n) * 10 ** rng.uniform(-1.5, 1)
    theta = one_of(rng, EFFECTS)(rng, n) + rng.choice([0, 0, 1]) * np.log(se)
    scale = 10 ** rng.uniform(-8, 8)
    return scale * theta, scale * se


def methods(rng, n):
    """Every method, moments and shape, on rows that may be rounded or have too large an se."""
    theta, se = effects_and_errors(rng, n)
    unit = np.median(se) * 10 ** rng.uniform(-1, 1.5)
    estimate = rng.normal(theta, se * rng.choice([1, 1, 1, 0.3]))
    estimate = unit * (estimate / unit).round(rng.choice([0, 2, 15, 15]))
    options = {"method": rng.choice([*METHODS, "close", "close"])}
    if rng.random() < 0.25:
        options = {"moments": rng.choice(MOMENTS), "shape": rng.choice(SHAPES)}
    options |= design(rng, n)
    options |= some_of(rng, 0.15, weights=rng.lognormal(0, 1.5, n), df=rng.integers(2, 30, n))
    if "covariates" not in options:
        options |= some_of(rng, 0.06, symmetric=True)
    return {"estimate": estimate, "se": se, **options}, None


def normal(rng, n):
    theta, se = effects_and_errors(rng, n)
    return {"estimate": rng.normal(theta, se), "se": se, **design(rng, n)}, theta


def student(rng, n):
    arguments, theta = normal(rng, n)
    df = rng.integers(1, one_of(rng, [2, 5, 30, 1000]), n)
    return arguments | {"se": arguments["se"] * np.sqrt(rng.chisquare(df) / df), "df": df}, theta


def sizes(rng, n):
    return 10 ** rng.uniform(0, 6) * one_of(rng, ERRORS[:4])(rng, n)


def log_effects(rng, n):
    return (one_of(rng, EFFECTS)(rng, n) * 10 ** rng.uniform(-2, 0.3)).clip(-8, 8)


def binomial(rng, n):
    trials = rng.poisson(sizes(rng, n)) + (np.arange(n) == 0)
    theta = 1 / (1 + np.exp(rng.uniform(-9, 9) + log_effects(rng, n)))
    return {
        "estimate": eb.proportions(rng.binomial(trials, theta), trials),
        **design(rng, n),
    }, theta


def poisson(rng, n):
    scale = 10 ** rng.uniform(-8, 8)
    exposure, theta = (
        sizes(rng, n) * scale,
        np.exp(rng.uniform(-9, 3) + log_effects(rng, n)) / scale,
    )
    return {"estimate": eb.rates(rng.poisson(theta * exposure), exposure), **design(rng, n)}, theta


def two_arms(rng, n):
    trials = 1 + rng.poisson(sizes(rng, n) * [[1], [one_of(rng, [1, 1, 0.05, 20])]])
    base = rng.uniform(-4, 9) + rng.normal(0, rng.choice([0, 1]), n)
    rate = 1 / (1 + np.exp([base - log_effects(rng, n), base]))
    hits = rng.binomial(trials, rate)
    kind, theta = one_of(
        rng, [(eb.lifts, rate[0] / rate[1] - 1), (eb.differences, rate[0] - rate[1])]
    )
    return {"estimate": kind(hits[0], trials[0], hits[1], trials[1]), **design(rng, n)}, theta


def threshold(rng, n):
    theta, se = effects_and_errors(rng, 20 * n)
    estimate, sides = rng.normal(theta, se), int(rng.choice([1, 2]))
    z = estimate / se if sides == 1 else np.abs(estimate / se)
    least = rng.uniform(1.5, 6)
    kept = np.flatnonzero(z > least)[:n]
    if len(kept) == 0:
        return threshold(rng, n)
    options = design(rng, len(kept)) | some_of(rng, 0.6, reported=eb.Beyond(least, sides))
    return {"estimate": estimate[kept], "se": se[kept], **options}, theta[kept]


def empirical_null(rng, n):
    theta, se = effects_and_errors(rng, n)
    theta *= rng.random(n) < 0.2
    estimate = theta + se * rng.normal(rng.normal(0, 0.3), rng.uniform(1, 1.5), n)
    return {"estimate": estimate, "se": se, "empirical_null": True, **design(rng, n)}, theta


def levels(rng, n):
    """One to three categories, nested or crossed, of one level to one for each row."""
    theta, se = effects_and_errors(rng, n)
    covariates, codes = some_of(rng, 0.3, x=rng.lognormal(0, 2, n)), np.zeros(n, dtype=int)
    for name in "abc"[: rng.integers(1, 4)]:
        count = int(n ** rng.random())
        within = (count * rng.random(n) ** rng.choice([1, 4])).astype(int)
        codes = np.unique(codes * count * rng.integers(2) + within, return_inverse=True)[1]
        theta += np.median(se) * rng.choice([0, 0.3, 3, 100]) * rng.normal(size=n)[codes]
        covariates[name] = codes.astype(str)
    options = some_of(rng, 0.15, by=rng.integers(0, 4, n), weights=rng.lognormal(0, 1.5, n))
    return {"estimate": rng.normal(theta, se), "se": se, "covariates": covariates, **options}, theta


def joint(rng, n):
    d = int(2 * 6 ** rng.random())
    theta, se = np.transpose([effects_and_errors(rng, n) for _ in range(d)], (1, 2, 0))
    shared = one_of(rng, EFFECTS)(rng, n)[:, None] * np.median(se, axis=0)
    theta = theta * rng.choice([0, 1, 1]) + shared * rng.normal(0, 2, d)
    rho = one_of(rng, [0, 0.5, 0.95, -0.9 / d])
    correlation = np.where(np.eye(d), 1.0, rho)
    estimate = theta + se * rng.multivariate_normal(np.zeros(d), correlation, n)
    options = design(rng, n)
    if "by" not in options:  # each column needs a cell in each group
        estimate[1:][rng.random((n - 1, d)) < rng.choice([0, 0.1, 0.7])] = np.nan
    errors = [
        {"se": se, "error_correlation": rho},
        {"se": se, "error_correlation": correlation},
        {"se": se, "error_correlation": "estimate"},
        {"error_cov": se[:, :, None] * correlation * se[:, None, :]},
    ]
    return {"estimate": estimate, **one_of(rng, errors), **options}, theta


KINDS = {
    each.__name__: each
    for each in (
        *(methods, normal, student, binomial, poisson),
        *(two_arms, threshold, empirical_null, levels, joint),
    )
}
