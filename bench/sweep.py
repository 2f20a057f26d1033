"""Every feature on few rows and many, and every public file, as Markdown. It needs Linux and glibc.

It fails if ten times the rows cost any feature over 12 times the CPU time or the extra memory.
"""

import argparse
import ctypes
import multiprocessing
import re
import sys
import time
import warnings
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

import empbayes as eb
from bench import data, peers
from bench.timing import best_time, duration, exp_time, ratio
from empbayes import cli
from empbayes.fitting.methods import METHODS

FEW_ROWS = 3_000
MOST_GROWTH = 12
LEAST_MEGABYTES = 2  # a smaller peak is lost among what the allocator already holds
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


def scoring(summary, draw=rows, **options):
    def prepare(rng, n):
        arguments = draw(rng, n)
        model = eb.fit(*draw(np.random.default_rng(1), 10_000), **options)
        return lambda: summary(model.posterior(*arguments, **options))

    return prepare


def calling(function, **options):
    return lambda rng, n: partial(function, *rows(rng, n), **options)


def counts(rate):
    def draw(rng, n):
        trials = rng.integers(50, 500, n)
        return (eb.proportions(rng.binomial(trials, rng.beta(5, 5 / rate, n)), trials),)

    return draw


def rates(rng, n):
    exposure = rng.lognormal(1, 1, n)
    return (eb.rates(rng.poisson(exposure * rng.gamma(3, 0.4, n)), exposure),)


def arms(kind):
    def draw(rng, n):
        trials, rate = rng.integers(500, 5000, n), rng.beta(4, 60, n)
        treated = rng.binomial(trials, rate * rng.lognormal(0, 0.1, n))
        return (kind(treated, trials, rng.binomial(trials, rate), trials),)

    return draw


def hits(rng, n):
    estimate, se = rows(rng, 4 * n)
    kept = np.flatnonzero(np.abs(estimate) > 2 * se)[:n]
    return estimate[kept], se[kept]


def levels(*rows_per_level):
    """Crossed categories, whose levels have effects and grow in number with the rows."""

    def prepare(rng, n):
        estimate, se = rows(rng, n)
        codes = {f"of {size}": rng.integers(0, n // size + 2, n) for size in rows_per_level}
        estimate += sum(rng.normal(size=n)[each] for each in codes.values())
        return lambda: eb.shrink(estimate, se, covariates=codes, categorical=list(codes)).mean

    return prepare


def joint(summary, **options):
    def prepare(rng, n):
        se = 0.1 + rng.gamma(2.0, 0.3, (n, 3))
        estimate = rng.normal(rng.gumbel(size=(n, 1)) + 0.5 * rng.laplace(size=(n, 3)), se)
        given = {name: value(rng, n) for name, value in options.items()}
        return lambda: summary(
            eb.shrink_joint(estimate, se, error_correlation="independent", **given)
        )

    return prepare


def command(words, suffix="csv"):
    """The command line, within this process. It reads `in`, and may read `model.json`."""

    def prepare(rng, n):
        folder = TemporaryDirectory()
        table = pa.table(dict(zip(("estimate", "se"), rows(rng, n), strict=True)))
        write = pyarrow.csv.write_csv if suffix == "csv" else pyarrow.parquet.write_table
        write(table, f"{folder.name}/in.{suffix}")
        eb.fit(*rows(np.random.default_rng(1), 10_000)).save(f"{folder.name}/model.json")

        def call():
            paths = {name: f"{folder.name}/{name}.{suffix}" for name in ("in", "out")}
            paths["model.json"] = f"{folder.name}/model.json"
            if cli.run([paths.get(word, word) for word in f"{words} -q".split()]):
                raise RuntimeError(f"empbayes {words} failed")

        return call

    return prepare


def pupils(rng, n):
    group = rng.integers(0, n // 10, n)
    y = rng.normal(rng.gumbel(size=n)[group])
    return lambda: eb.shrink(eb.means_by_group(y, group)).mean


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
    "levels of 30 rows": levels(30),
    "levels of 10 rows, crossed with levels of 1,000": levels(10, 1000),
    "`reported=`": shrinking(hits, reported=eb.Beyond(2)),
    "`empirical_null=`": shrinking(empirical_null=True),
    "`se_from_estimate=`": shrinking(se_from_estimate=True),
    "rates": shrinking(rates),
    "rates, 5 covariates": shrinking(rates, covariates=lambda rng, n: rng.normal(size=(n, 5))),
    "differences": shrinking(arms(eb.differences)),
    "lifts": shrinking(arms(eb.lifts)),
    "`means_by_group`": pupils,
    "joint, 3 effects": joint(lambda post: post.mean),
    "joint, `interval`": joint(lambda post: post.interval()),
    "joint, 5 covariates": joint(
        lambda post: post.mean, covariates=lambda rng, n: rng.normal(size=(n, 5))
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
    "score `interval`, `df=`": scoring(lambda post: post.interval(), df=8),
    "score `interval`, rates": scoring(lambda post: post.interval(), rates),
    "`effects`": scoring(lambda post: repr(post.effects())),
    "`effects`, rates": scoring(lambda post: repr(post.effects()), rates),
    "`select(top=)`": scoring(lambda post: post.select(top=1 / 3)),
    "`select(top=, fdr=)`": scoring(lambda post: post.select(top=0.1, fdr=0.1)),
    "`ranks`": scoring(lambda post: post.ranks()),
    "`npmle`": calling(eb.npmle),
    "`robust_intervals`": calling(eb.robust_intervals),
    "`diagnose`": calling(eb.diagnose),
    "`validate`, 2 draws": calling(eb.validate, methods=["naive", "close"], draws=2),
    "`transfer`": calling(one_target),
    "`ols_by_group`": regression,
    "`empbayes shrink`, CSV": command("shrink in -o out"),
    "`empbayes shrink`, Parquet": command("shrink in -o out", "parquet"),
    "`empbayes fit`, Parquet": command("fit in -o model.json", "parquet"),
    "`empbayes score`, CSV": command("score model.json in -o out"),
    "`empbayes effects`": command("effects in -o out"),
    "`empbayes validate`": command("validate in --methods naive,close --draws 2 -o out"),
    "`empbayes diagnose`": command("diagnose in -o out"),
    "`empbayes transfer`": command("transfer in --target 0.5 1 -o out"),
}


def megabytes(field):
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1e3


def run(call):
    ctypes.CDLL(None).malloc_trim(0)  # or only a small run would find its memory ready
    pa.default_memory_pool().release_unused()
    Path("/proc/self/clear_refs").write_text("5")
    before, start, cpu = megabytes("VmRSS"), time.perf_counter(), time.process_time()
    call()
    return time.perf_counter() - start, time.process_time() - cpu, megabytes("VmHWM") - before


def measure(name, n):
    """Seconds, CPU seconds and extra peak megabytes. It runs in a process of its own."""
    warnings.simplefilter("ignore", eb.EmpbayesWarning)
    FEATURES[name](np.random.default_rng(7), 60)()  # for the imports
    call = FEATURES[name](np.random.default_rng(7), n)
    if n <= FEW_ROWS:
        return best_time(call, 0.05), 0, 0
    runs = [run(call), run(call)]  # a virtual machine is slow to give memory for the first time
    while len(runs) < 5 and sum(each[1] for each in runs) < 2:
        runs.append(run(call))
    seconds, cpu, _ = np.min(runs, axis=0)
    return seconds, cpu, max(runs[0][2], LEAST_MEGABYTES)


def growth(factor):
    return f"{factor:.1f}×" if factor <= MOST_GROWTH else f"**{factor:.1f}×**"


def print_features(names, most):
    """Returns those that grow too fast."""
    sizes = f"30 rows | {FEW_ROWS:,} | {most:,}"
    print(f"| | {sizes} | In `exp`s a row | Extra MB | Time, memory ×10 rows |")
    print("| --- " * 7 + "|")
    processes, steep = multiprocessing.get_context("forkserver"), []
    processes.set_forkserver_preload(["empbayes.api", "pandas", "polars", "scipy.linalg"])
    for name in names:
        with processes.Pool(1, maxtasksperchild=1) as pool:
            found = [pool.apply(measure, (name, n)) for n in (30, FEW_ROWS, most // 10, most)]
        seconds, cpu, peaks = zip(*found, strict=True)
        times = " | ".join(duration(seconds[k]) for k in (0, 1, 3))
        exps = seconds[3] / most / exp_time()
        factors = cpu[3] / cpu[2], peaks[3] / peaks[2]
        growths = ", ".join(map(growth, factors))
        print(f"| {name} | {times} | {exps:,.0f} | {peaks[3]:,.0f} | {growths} |", flush=True)
        if max(factors) > MOST_GROWTH:
            steep.append(name)
    return steep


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


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="only the features whose names hold one of these")
    parser.add_argument("--rows", type=int, default=2_000_000, help="the largest size")
    options = parser.parse_args()
    names = [name for name in FEATURES if any(word in name for word in options.words or [""])]
    steep = print_features(names, options.rows)
    if not options.words:
        print_files()
    if steep:
        sys.exit(f"These grow too fast: {'; '.join(steep)}")


if __name__ == "__main__":
    main()
