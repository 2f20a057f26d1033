"""Every feature at 30, 3,000 and 3 million rows, and every public file, as Markdown.

python -m bench.sweep [WORD ...] runs the features whose names hold any of the words. Linux only.
"""

import multiprocessing
import re
import sys
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa

import empbayes as eb
from bench import data, peers
from bench.timing import best_time, duration, exp_time, ratio
from empbayes.fitting.methods import METHODS

SIZES = (30, 3_000, 300_000, 3_000_000)
MOST_GROWTH = 12
MOMENTS = ("binned", "power", "t-ratio", "additive")
SHAPES = ("gaussian", "kde", "deconvolution", "log-spline")


def rows(rng, n):
    """Unlike any tuning design: a Gumbel prior whose mean and scale follow a gamma se."""
    se = 0.1 + rng.gamma(2.0, 0.3, n)
    return rng.normal(np.sqrt(se) + (0.4 + 0.3 * se) * rng.gumbel(size=n), se), se


def shrinking(draw=rows, **options):
    """An option that is a function of (rng, n) is drawn."""

    def prepare(rng, n):
        given = {
            name: value(rng, n) if callable(value) else value for name, value in options.items()
        }
        arguments = draw(rng, n)
        return lambda: eb.shrink(*arguments, **given).mean

    return prepare


def framing(kind):
    def prepare(rng, n):
        frame = kind(dict(zip(("estimate", "se"), rows(rng, n), strict=True)))
        return lambda: eb.shrink(data=frame).to_frame()

    return prepare


def scoring(summary):
    def prepare(rng, n):
        estimate, se = rows(rng, n)
        model = eb.fit(*rows(np.random.default_rng(1), 10_000))
        return lambda: summary(model.posterior(estimate, se))

    return prepare


def calling(function, **options):
    return lambda rng, n: partial(function, *rows(rng, n), **options)


def counts(rate):
    def draw(rng, n):
        trials = rng.integers(50, 500, n)
        return (eb.proportions(rng.binomial(trials, rng.beta(5, 5 / rate, n)), trials),)

    return draw


def regression(rng, n):
    x = rng.normal(size=(n, 5))
    return partial(eb.ols_by_group, rng.normal(x.sum(axis=1)), x, rng.integers(0, n // 30, n))


def one_target(estimate, se):
    return eb.transfer(estimate, se, target=(0.5, 1.0)).pieces


FEATURES = {
    **{f'`"{name}"`': shrinking(method=name) for name in METHODS},
    **{f'`moments="{name}"`': shrinking(moments=name) for name in MOMENTS},
    **{f'`shape="{name}"`': shrinking(shape=name) for name in SHAPES},
    **{name: shrinking(draw) for name, draw in data.HARD.items()},
    "`weights=`": shrinking(weights=lambda rng, n: rng.gamma(2.0, size=n)),
    "`df=`": shrinking(df=8),
    "`symmetric=`": shrinking(symmetric=True),
    "groups of 30": shrinking(by=lambda rng, n: rng.permutation(n) // 30),
    "50 covariates": shrinking(covariates=lambda rng, n: rng.normal(size=(n, 50))),
    "a covariate of 50 categories": shrinking(
        covariates=lambda rng, n: pd.Categorical(rng.integers(0, 50, n))
    ),
    "proportions": shrinking(counts(0.3)),
    "rare counts": shrinking(counts(0.003)),
    "pandas, `to_frame`": framing(pd.DataFrame),
    "Polars, `to_frame`": framing(pl.DataFrame),
    "Arrow, `to_frame`": framing(pa.table),
    "score `mean`": scoring(lambda post: post.mean),
    "score `lfsr`": scoring(lambda post: post.lfsr),
    "score `svalue`": scoring(lambda post: post.svalue),
    "score `interval`": scoring(lambda post: post.interval()),
    "score `hpd`": scoring(lambda post: post.hpd()),
    "score `region`": scoring(lambda post: post.region()),
    "score `sample(1)`": scoring(lambda post: post.sample(1, rng=0)),
    "`select(top=)`": scoring(lambda post: post.select(top=1 / 3)),
    "`select(top=, fdr=)`": scoring(lambda post: post.select(top=0.1, fdr=0.1)),
    "`ranks`": scoring(lambda post: post.ranks()),
    "`npmle`": calling(eb.npmle),
    "`robust_intervals`": calling(eb.robust_intervals),
    "`diagnose`": calling(eb.diagnose),
    "`validate`, 2 draws": calling(eb.validate, methods=["naive", "close"], draws=2),
    "`transfer`": calling(one_target),
    "`ols_by_group`": regression,
}


def megabytes(field):
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1e3


def measure(name):
    """Seconds and extra peak megabytes at each size. It runs in a process of its own."""
    warnings.simplefilter("ignore", eb.EmpbayesWarning)
    found = []
    for n in SIZES:
        call = FEATURES[name](np.random.default_rng(7), n)
        if n == SIZES[0]:
            call()  # for the imports
        Path("/proc/self/clear_refs").write_text("5")
        before = megabytes("VmRSS")
        first = best_time(call, 0)
        peak = megabytes("VmHWM") - before
        found.append((first if first > 1.5 else min(first, best_time(call, 0.2)), peak))
    return found


def growth(large, small):
    return f"{large / small:.1f}×" if large <= MOST_GROWTH * small else f"**{large / small:.1f}×**"


def print_features(names):
    print("| | 30 rows | 3,000 | 3 million | In `exp`s a row | Extra MB | Time, memory ×10 rows |")
    print("| --- " * 7 + "|")
    for name in names:
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            seconds, peaks = zip(*pool.apply(measure, (name,)), strict=True)
        times = " | ".join(duration(seconds[k]) for k in (0, 1, 3))
        exps = seconds[3] / SIZES[3] / exp_time()
        growths = f"{growth(seconds[3], seconds[2])}, {growth(peaks[3], max(peaks[2], 0.1))}"
        print(f"| {name} | {times} | {exps:,.0f} | {peaks[3]:,.0f} | {growths} |", flush=True)


def print_files():
    print(
        "\n| File | Rows | `npmle` | Its gap | Default, with intervals | Dense | `npmle` / dense |"
    )
    print("| --- " * 7 + "|")
    for name, *columns in data.PUBLIC:
        estimate, se = data.read(name)[columns].dropna().to_numpy().T
        ours = best_time(partial(eb.npmle, estimate, se))
        whole = best_time(lambda estimate=estimate, se=se: eb.shrink(estimate, se).interval())
        dense = peers.dense_time(estimate, se)
        cells = [f"{len(se):,}", duration(ours), f"{eb.npmle(estimate, se).gap:.0e}"]
        cells += [duration(whole), duration(dense), ratio(ours / dense)]
        print(f"| `{name.removesuffix('.csv')}` | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    words = sys.argv[1:]
    print_features([name for name in FEATURES if not words or any(w in name for w in words)])
    if not words:
        print_files()
