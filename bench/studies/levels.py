"""Categories that share strength: `python -m bench.studies.levels [nested|slopes|usaleep]`.

The oracle knows every variance and the mean, and solves the mixed model exactly.
"""

import sys

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

import empbayes as eb
from bench import data


def oracle_means(estimate, se, codes, sds, unit_sd):
    """The posterior means of theta = the sum of its levels' N(0, sd²) effects + N(0, unit_sd²)."""
    rows = np.arange(len(se))
    blocks = [
        sd * sparse.csr_array((np.ones(len(se)), (rows, c)))
        for c, sd in zip(codes, sds, strict=True)
    ]
    z, precision = sparse.hstack(blocks).tocsr(), 1 / (unit_sd**2 + se**2)
    system = z.T @ z.multiply(precision[:, None]) + sparse.eye(z.shape[1])
    factors = splu(sparse.csc_matrix(system), permc_spec="MMD_AT_PLUS_A")
    m = z @ factors.solve(z.T @ (precision * estimate))
    return m + unit_sd**2 * precision * (estimate - m)


def three_levels(rng, sizes, sds=(0.7, 0.7, 0.7), crossed=False, shape="normal"):
    """(estimate, se, theta, codes) for units in groups of these sizes, ten groups to a region."""
    group = np.repeat(np.arange(len(sizes)), sizes)
    region = rng.integers(0, len(sizes) // 10, len(group)) if crossed else group // 10
    codes = [region, group, np.arange(len(group))]
    draw = data.SHAPES[shape]
    theta = sum(sd * draw(rng, c.max() + 1)[c] for c, sd in zip(codes, sds, strict=True))
    se = rng.lognormal(0, 0.5, len(group))
    return rng.normal(theta, se), se, theta, codes[:2]


def shrink_by_levels(estimate, se, codes):
    covariates = {f"level {k}": column for k, column in enumerate(codes)}
    return eb.shrink(estimate, se, covariates=covariates, categorical=list(covariates))


def against_the_oracle(seeds, sizes, sds=(0.7, 0.7, 0.7), **options):
    """(squared error over the oracle's, coverage of 95% intervals)"""
    totals = np.zeros(3)
    for seed in seeds:
        rng = np.random.default_rng(seed)
        estimate, se, theta, codes = three_levels(rng, sizes(rng), sds, **options)
        post = shrink_by_levels(estimate, se, codes)
        best = oracle_means(estimate, se, codes, sds[:2], sds[2])
        lower, upper = post.interval()
        inside = (lower <= theta) & (theta <= upper)
        totals += [
            np.mean(each) for each in ((post.mean - theta) ** 2, (best - theta) ** 2, inside)
        ]
    return totals[0] / totals[1], totals[2] / len(seeds)


def equal(size, groups):
    return lambda rng: np.full(groups, size)


def mixed(rng):
    return np.round(1000 ** rng.random(200)).astype(int)


def nested():
    print("| Groups | Error over the oracle's | Coverage |\n| --- | --- | --- |")
    designs = {
        "2,000 of 1 unit": (equal(1, 2000), {}),
        "1,000 of 2": (equal(2, 1000), {}),
        "400 of 5": (equal(5, 400), {}),
        "100 of 30": (equal(30, 100), {}),
        "50 of 1,000": (equal(1000, 50), {}),
        "200 of 1 to 1,000": (mixed, {}),
        "50 of 4": (equal(4, 50), {}),
        "1,000 of 2, with sds 1, 2, 0.3": (equal(2, 1000), {"sds": (1, 2, 0.3)}),
        "400 of 5, with sds 2, 1, 0.1": (equal(5, 400), {"sds": (2, 1, 0.1)}),
        "400 of 5, with sds 0, 0, 1": (equal(5, 400), {"sds": (0, 0, 1)}),
        "1,000 of 3, crossed with the regions": (equal(3, 1000), {"crossed": True}),
        "400 of 5, t₃ effects at every level": (equal(5, 400), {"shape": "t3"}),
        "400 of 5, skewed effects at every level": (equal(5, 400), {"shape": "skewed"}),
    }
    for name, (sizes, options) in designs.items():
        ratio, coverage = against_the_oracle(range(100, 110), sizes, **options)
        print(f"| {name} | {ratio:.3f} | {coverage:.3f} |", flush=True)


def numeric_design(rng, rows, columns, signal, skewed=False):
    """(estimate, se, theta, x, the true mean). `signal` is of the normal draws behind x."""
    normal = rng.normal(size=(rows, columns))
    mean, se = signal(normal), rng.lognormal(0, 0.5, rows)
    theta = rng.normal(mean, 0.7)
    return rng.normal(theta, se), se, theta, np.exp(2 * normal) if skewed else normal, mean


def slopes():
    print(
        "| Covariates | Error over the oracle's | Without them | Coverage | In the top 2% of x₁ |"
    )
    print("| --- | --- | --- | --- | --- |")
    designs = {
        "100 idle, 200 rows": (200, 100, lambda x: 0 * x[:, 0]),
        "1 strong among 100, 200 rows": (200, 100, lambda x: x[:, 0]),
        "100 weak, 200 rows": (200, 100, lambda x: x.sum(axis=1) / 10),
        "1 strong among 100, 50 rows": (50, 100, lambda x: x[:, 0]),
        "Lognormal and idle, 300 rows": (300, 1, lambda x: 0 * x[:, 0], True),
        "Lognormal, theta linear in it": (300, 1, lambda x: np.exp(2 * x[:, 0]) / 20, True),
        "Lognormal, theta linear in its log": (300, 1, lambda x: x[:, 0], True),
        "The same, 3,000 rows": (3000, 1, lambda x: x[:, 0], True),
    }
    for name, design in designs.items():
        totals = np.zeros(5)
        for seed in range(100, 140):
            estimate, se, theta, x, mean = numeric_design(np.random.default_rng(seed), *design)
            post = eb.shrink(estimate, se, covariates=x)
            best = mean + 0.49 / (0.49 + se**2) * (estimate - mean)
            lower, upper = post.interval()
            inside, top = (lower <= theta) & (theta <= upper), x[:, 0] > np.quantile(x[:, 0], 0.98)
            errors = [
                np.mean((m - theta) ** 2) for m in (best, post.mean, eb.shrink(estimate, se).mean)
            ]
            totals += [*errors, inside.mean(), inside[top].mean()]
        cells = [*totals[1:3] / totals[0], *totals[3:] / 40]
        print(f"| {name} | {' | '.join(f'{cell:.3f}' for cell in cells)} |", flush=True)


def usaleep(draws=20, omega=1 / 9):
    """The coupled bootstrap: fit to y + √ω se z, and score on the independent y − se z / √ω."""
    tracts = data.read("usaleep_tract_life_expectancy.csv").dropna(subset=["estimate", "se"])
    estimate, se = tracts.estimate.to_numpy(), tracts.se.to_numpy()
    state, county = tracts.state.to_numpy(), tracts.tract.to_numpy() // 10**6
    small = tracts.groupby(county).se.transform("size").to_numpy() <= 5
    methods = {
        "State and county as covariates": lambda y, s: shrink_by_levels(y, s, [state, county]),
        "Ignoring them": eb.shrink,
        "`by=` county": lambda y, s: eb.shrink(y, s, by=county),
    }
    rng, losses = np.random.default_rng(0), np.zeros((draws, len(methods), 2))
    for draw in range(draws):
        z = se * rng.normal(size=len(se))
        for k, method in enumerate(methods.values()):
            mean = method(estimate + z * omega**0.5, se * (1 + omega) ** 0.5).mean
            # Less z² / ω, whose mean is known, and which would only add noise.
            loss = (mean - estimate + z / omega**0.5) ** 2 - z**2 / omega - se**2
            losses[draw, k] = loss.mean(), loss[small].mean()
    print(
        f"| Squared error, in years² | All {len(se):,} | {small.sum():,} in counties of up to 5 |"
    )
    print("| --- | --- | --- |")
    errors = (losses - losses[:, :1]).std(axis=0, ddof=1) / draws**0.5
    for name, loss, error in zip(methods, losses.mean(axis=0), errors, strict=True):
        cells = (f"{a:.3f}" + f" ± {b:.3f}" * bool(b) for a, b in zip(loss, error, strict=True))
        print(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    for study in (nested, slopes, usaleep):
        if study.__name__ in (sys.argv[1:] or [study.__name__]):
            study()
