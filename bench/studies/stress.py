"""Random problems over all methods: none may crash, hang, give NaN or go uncertified.

python -m bench.studies.stress [--problems 10000] [--first 0]
"""

import argparse
import time
import warnings
from concurrent.futures import ProcessPoolExecutor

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


def problem(seed):
    """The arguments of `shrink`."""
    rng = np.random.default_rng(seed)
    n = int(np.exp(rng.uniform(0, np.log(3000))))
    se = ERRORS[rng.integers(len(ERRORS))](rng, n) * 10 ** rng.uniform(-1.5, 1)
    theta = EFFECTS[rng.integers(len(EFFECTS))](rng, n) + rng.choice([0, 1]) * np.log(se)
    estimate = rng.normal(theta, se * rng.choice([1, 1, 1, 0.3])).round(rng.choice([0, 2, 15, 15]))
    scale = 10 ** rng.uniform(-8, 8)
    options = {"method": rng.choice([*METHODS, "close", "close"])}
    if rng.random() < 0.25:
        options = {"moments": rng.choice(MOMENTS), "shape": rng.choice(SHAPES)}
    extras = {
        "by": rng.integers(0, 4, n),
        "weights": rng.lognormal(0, 1.5, n),
        "df": rng.integers(2, 30, n),
        **({"symmetric": True} if rng.random() < 0.4 else {"covariates": rng.normal(size=(n, 2))}),
    }
    options.update({name: value for name, value in extras.items() if rng.random() < 0.15})
    return scale * estimate, scale * se, options


def attempt(seed):
    """(seconds, what went wrong or None)"""
    estimate, se, options = problem(seed)
    start = time.process_time()
    warnings.simplefilter("error")
    warnings.filterwarnings("ignore", ".*discrete")
    try:
        post = eb.shrink(estimate, se, threads=1, **options)
        results = [post.mean, post.sd, post.log_marginal, post.lfsr, *post.interval()]
        if seed % 4 == 0:
            results.append(post.hpd().length)
        if seed % 40 == 0:
            results.append(post.region().length)
        fault = None if np.isfinite(results).all() else "not finite"
    except Exception as error:  # an uncertified fit warns, and warnings are errors here
        fault = repr(error)
    return time.process_time() - start, fault


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--problems", type=int, default=10_000)
    parser.add_argument("--first", type=int, default=0, help="the first problem's seed")
    options = parser.parse_args()
    seeds = range(options.first, options.first + options.problems)
    with ProcessPoolExecutor() as pool:
        seconds, faults = zip(*pool.map(attempt, seeds, chunksize=20), strict=True)
    for seed, fault in zip(seeds, faults, strict=True):
        if fault:
            print(f"seed {seed}: {fault}")
    slowest = ", ".join(
        f"{seconds[k]:.1f} s (seed {seeds[k]})" for k in np.argsort(seconds)[:-4:-1]
    )
    print(f"{len(seeds)} problems, {sum(map(bool, faults))} faults; the slowest took {slowest}")


if __name__ == "__main__":
    main()
