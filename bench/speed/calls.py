"""Whole calls

`eb.shrink(...).mean`, from arrays to posterior means. mixsqp and the dense baseline solve for the
prior alone, on 300 points. The import is timed in a new interpreter.
"""

import subprocess
import sys

import numpy as np

import empbayes as eb
from bench import data, peers
from bench.timing import Figure, best_time

ASHR = """
    invisible(loadNamespace("ashr"))
    time <- system.time(fit <- ashr::ash(rows$y, rows$se, mixcompdist = "normal"))[["elapsed"]]
    cat(time, ashr::get_pm(fit), ashr::get_lfsr(fit))
"""


def import_time(module):
    code = f"import time; t = time.perf_counter(); import {module}; print(time.perf_counter() - t)"
    return min(float(subprocess.check_output([sys.executable, "-c", code])) for _ in range(10))


def timed(estimate, se, theta=None, **options):
    """(seconds, the coverage of 95% intervals as text)"""
    lower, upper = eb.shrink(estimate, se, **options).interval()
    covers = "" if theta is None else f"covers {np.mean((lower <= theta) & (theta <= upper)):.3f}"
    return best_time(lambda: eb.shrink(estimate, se, **options).mean, 1), covers


def figures():
    tracts = data.read(data.ATLAS)
    ours, covers = timed(tracts.estimate, tracts.se)
    yield Figure(
        "The default, Atlas tracts", ours, "mixsqp", peers.mixsqp_atlas_time(), 1 / 40, covers
    )

    for shape in data.SHAPES:
        estimate, se, theta = data.simulate(300, shape, seed=5)
        ours, covers = timed(estimate, se, theta)
        yield Figure(
            f"The default, 300 rows, {shape}",
            ours,
            "dense",
            peers.dense_time(estimate, se),
            0.5,
            covers,
        )

    estimate, se, theta = data.simulate(300_000, "skewed", seed=5)
    ours, covers = timed(estimate, se, theta, by=np.arange(300_000) // 30)
    yield Figure(
        "The default, 10,000 groups of 30",
        ours,
        "as one group",
        timed(estimate, se)[0],
        100,
        covers,
    )

    estimate, se, _ = data.simulate(100_000, "sparse", seed=5)
    theirs = peers.run_r(ASHR, y=estimate, se=se)

    def ash():
        post = eb.shrink(estimate, se, method="ash")
        return np.concatenate([post.mean, post.lfsr])

    accuracy = f"means and lfsr within {np.abs(ash() - theirs[1:]).max():.0e}"
    yield Figure(
        '`"ash"` with lfsr, 100,000 rows', best_time(ash, 1), "ashr", theirs[0], 1 / 50, accuracy
    )

    numpy = import_time("numpy")
    yield Figure("`import empbayes`", import_time("empbayes"), "`import numpy`", numpy, 1.25)
    ours = import_time("empbayes; empbayes.shrink([1.0, 2.0, 4.0], 1.0).mean")
    yield Figure("and a first call, NumPy's import included", ours, "`import numpy`", numpy)
