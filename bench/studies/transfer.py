"""Tables 1 to 4 of Law, Bühlmann and Ritov, their bimodal prior, and our default beside them.

Each population's error and se are drawn from a pool of regressions on simulated rows. Least
squares' errors do not depend on the effect, so its pool loses nothing; the lasso's depend on it a
little, and that is lost. Each replicate fits fresh populations and scores many fresh targets.
"""

import argparse
import warnings
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
from scipy import stats

import empbayes as eb
from bench.studies.transfer_printed import PRINTED

SIZES = (20, 50, 100)
SHAPES = ("gaussian", "kde", "deconvolution")
ROWS = 100  # in each related population
TARGETS = 200  # per replicate
PRINTED_REPLICATES = 100


@dataclass(frozen=True)
class Design:
    title: str
    table: int | None  # the paper's
    variance: float
    modes: tuple[float, ...] = (1.0,)
    lasso: bool = False

    @property
    def prior(self):
        return eb.Prior(1 / len(self.modes), self.modes, np.sqrt(self.variance))

    @property
    def target_rows(self):
        return 100 if self.lasso else 20

    def effects(self, count, rng):
        return rng.choice(self.modes, count) + np.sqrt(self.variance) * rng.normal(size=count)


DESIGNS = {
    "1": Design("Table 1: least squares, prior variance 0.1", 1, 0.1),
    "2": Design("Table 2: least squares, prior variance 1", 2, 1.0),
    "3": Design("Table 3: debiased lasso, prior variance 0.1", 3, 0.1, lasso=True),
    "4": Design("Table 4: debiased lasso, prior variance 1", 4, 1.0, lasso=True),
    "5": Design("Modes at ±1 of variance 0.1, least squares", None, 0.1, (-1.0, 1.0)),
    "6": Design("Modes at ±1 of variance 1, least squares", None, 1.0, (-1.0, 1.0)),
}


@cache
def pool(design, rows, size):
    """(error, se, df) of `size` regressions on standard normal columns, three of which matter."""
    rng, parts, step = np.random.default_rng(rows), [], 100
    estimator = (
        eb.debiased_lasso_by_group if design.lasso else partial(eb.ols_by_group, robust=False)
    )
    group = np.repeat(np.arange(step), rows)
    for _ in range(-(-size // step)):
        theta = design.effects(step, rng)
        x = rng.normal(size=(len(group), 500 if design.lasso else 5))
        y = theta[group] * x[:, 0] + x[:, 1] + x[:, 2] + rng.normal(size=len(group))
        fits = estimator(y, x, group, intercept=False)
        parts.append([fits.estimate - theta, fits.se, fits.df])
    return np.hstack(parts)


def draw(design, rows, count, pool_size, rng):
    errors = pool(design, rows, pool_size if design.lasso else 10 * pool_size)
    error, se, df = errors[:, rng.integers(errors.shape[1], size=count)]
    theta = design.effects(count, rng)
    return theta, eb.Estimates(estimate=theta + error, se=se, df=df)


def replicate(design, size, pool_size, default_shapes, rng):
    """(coverage, mean length) by (whether the target has data, method)."""
    others = draw(design, ROWS, size, pool_size, rng)[1]
    theta, own = draw(design, design.target_rows, TARGETS, pool_size, rng)
    scores = {}

    def score_unseen(name, pieces):
        scores[False, name] = (
            np.diff(design.prior.cdf(pieces.ravel()))[::2].sum(),
            np.diff(pieces).sum(),
        )

    def score_seen(name, regions):
        scores[True, name] = regions.contains(theta).mean(), regions.length.mean()

    for shape in SHAPES:
        options = {"estimate": others.estimate, "se": others.se, "shape": shape, "plug_in": True}
        score_unseen(shape, eb.transfer(**options).pieces)
        score_seen(shape, eb.transfer(**options, target=(own.estimate, own.se)))
    oracle = oracle_of(design)
    score_unseen("oracle", oracle.posterior(0.0, np.inf).region()[0])
    score_seen("oracle", oracle.posterior(own.estimate, own.se).region())
    for name, law in [("classical z", stats.norm), ("classical t", stats.t(own.df))]:
        half = law.ppf(0.975) * own.se
        scores[True, name] = np.mean(np.abs(own.estimate - theta) <= half), 2 * half.mean()
    for shape in default_shapes:
        name = "**default**" if shape == "gaussian" else f"{shape}, with allowance"
        score_unseen(name, eb.transfer(others, shape=shape).pieces)
        score_seen(name, eb.transfer(others, target=own, shape=shape))
    return scores


@cache
def oracle_of(design):
    return eb.Model(design.prior)


def report(design, replicates, pool_size, default_shapes):
    rng = np.random.default_rng(list(DESIGNS.values()).index(design))
    runs = [
        [replicate(design, size, pool_size, default_shapes, rng) for _ in range(replicates)]
        for size in SIZES
    ]
    print(f"\n### {design.title}\n")
    print("| n₀ | Method | Coverage, K = 20 | 50 | 100 | Length, K = 20 | 50 | 100 |")
    print("| --- " * 8 + "|")
    for seen, name in sorted(runs[0][0], key=lambda key: key[0]):
        values = np.array([[each[seen, name] for each in run] for run in runs])
        means = values.mean(axis=1).T.ravel()
        errors = values.std(axis=1, ddof=1).T.ravel() / np.sqrt(replicates)
        cells = [f"{mean:.3f} ±{error:.3f}" for mean, error in zip(means, errors, strict=True)]
        for at, printed in enumerate(PRINTED.get((design.table, seen, name), ())):
            binomial = np.sqrt(0.95 * 0.05 / PRINTED_REPLICATES)
            allowed = 3 * binomial if at < len(SIZES) else 0.08 * printed
            cells[at] += f" ({printed:.3f}{'†' if abs(means[at] - printed) > allowed else ''})"
        print(f"| {design.target_rows * seen} | {name} | {' | '.join(cells)} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replicates", type=int, default=100)
    parser.add_argument("--pool", type=int, default=2000, help="lasso fits; ten times as many OLS")
    parser.add_argument("--designs", nargs="+", choices=DESIGNS, default=list(DESIGNS))
    parser.add_argument("--shapes", nargs="+", default=["gaussian"], help="run with the allowance")
    options = parser.parse_args()
    warnings.filterwarnings("ignore", "the region is empty")
    for key in options.designs:
        report(DESIGNS[key], options.replicates, options.pool, options.shapes)


if __name__ == "__main__":
    main()
