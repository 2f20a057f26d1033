"""Random problems: none may crash, hang, give NaN, go uncertified or change when saved.

python -m bench.studies.stress [--problems 1000] [--first 0] [--kinds joint] [--models FOLDER]

It also lists the fits to 100 rows or more whose 95% intervals cover under a half.
"""

import argparse
import pickle
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

import empbayes as eb
from bench.studies.stress_problems import KINDS

REFUSAL = "error_correlation cannot be estimated"


def problem(kind, seed):
    rng = np.random.default_rng([list(KINDS).index(kind), seed])
    return KINDS[kind](rng, int(np.exp(rng.uniform(0, np.log(3000)))))


def check(kind, seed, folder):
    """Raises on a fault, and gives the coverage or NaN."""
    arguments, theta = problem(kind, seed)
    post = (eb.shrink_joint if kind == "joint" else eb.shrink)(**arguments, threads=1)
    lower, upper = post.interval()
    for name, values in {"mean": post.mean, "sd": post.sd, "lfsr": post.lfsr}.items():
        assert np.isfinite(values).all(), f"{name} is not finite"
    assert np.isfinite([lower, upper]).all(), "an interval is not finite"
    assert np.all(lower <= upper), "an interval is reversed"
    scalar = post.contrast({0: 1, 1: -1}) if kind == "joint" else post
    if seed % 4 == 0:
        assert np.isfinite(scalar.hpd().length).all(), "hpd is not finite"
    if kind != "joint":
        assert np.isfinite(post.log_marginal).all(), "log_marginal is not finite"
        if seed % 40 == 0:
            assert np.isfinite(post.region().length).all(), "region is not finite"
    if seed % 10 == 0:
        str(post.summary())  # works out every figure of the effects
    rows = {"estimate", "se", "error_cov", "covariates", "by", "df"} & arguments.keys()
    model = pickle.loads(pickle.dumps(post.model))
    again = model.posterior(**{name: arguments[name] for name in rows}, threads=1)
    assert np.array_equal(again.mean, post.mean), "the saved model differs"
    if folder:
        post.model.save(folder / f"{kind}-{seed}.json")
    if theta is None or len(theta) < 100:
        return np.nan
    return np.mean((lower <= theta) & (theta <= upper))


def attempt(kind, folder, seed):
    """(seconds, coverage, what went wrong or None)"""
    start, coverage, fault = time.process_time(), np.nan, None
    warnings.simplefilter("error")
    warnings.filterwarnings("ignore", ".*discrete")
    try:
        coverage = check(kind, seed, folder)
    except Exception as error:  # an uncertified fit warns, and warnings are errors here
        fault = None if REFUSAL in str(error) else repr(error)
    return time.process_time() - start, coverage, fault


def report(kind, seeds, results):
    seconds, coverage, faults = zip(*results, strict=True)
    for seed, covered, fault in zip(seeds, coverage, faults, strict=True):
        if fault or covered < 0.5:
            print(f"  {kind} {seed}: {fault or f'covers {covered:.2f}'}")
    known = [each for each in coverage if not np.isnan(each)]
    print(
        f"{kind}: {len(seeds)} problems, {sum(map(bool, faults))} faults; "
        f"the slowest took {max(seconds):.1f} s (seed {seeds[np.argmax(seconds)]})"
        + (f"; mean coverage {np.mean(known):.3f} in {len(known)}" if known else ""),
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--problems", type=int, default=1000, help="of each kind")
    parser.add_argument("--first", type=int, default=0, help="the first problem's seed")
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=list(KINDS))
    parser.add_argument("--models", type=Path, help="a folder to save the models in, for fuzzing")
    parser.add_argument("--processes", type=int)
    options = parser.parse_args()
    seeds = range(options.first, options.first + options.problems)
    with ProcessPoolExecutor(options.processes) as pool:
        for kind in options.kinds:
            report(
                kind, seeds, pool.map(partial(attempt, kind, options.models), seeds, chunksize=20)
            )


if __name__ == "__main__":
    main()
