"""Counts: 100,000 rows fitted and scored on one thread, in CPU time"""

import shutil
import time

import numpy as np
import statsmodels.api as sm

import empbayes as eb
from bench.peers import run_r
from bench.studies.count_designs import Design
from bench.timing import Figure

ROWS = 100_000
ASH = """
    invisible(loadNamespace("ashr"))
    cat(system.time(ashr::ash_pois(rows$k, rows$n)$result$PosteriorMean)[["user.self"]])
"""


def cpu_time(call, repeats=5):
    times = []
    for _ in range(repeats):
        start = time.process_time()
        call()
        times.append(time.process_time() - start)
    return min(times)


def negative_binomial(k, n):
    level, dispersion = sm.NegativeBinomial(k, np.ones(len(k)), exposure=n).fit(disp=0).params
    return (1 / dispersion + k) / (np.exp(-level) / dispersion + n)


def figures():
    """`ash_pois` takes minutes, and is left out unless `Rscript` is on the path."""
    for mean_count in 0.5, 5, 100:
        k, n = Design("poisson", "lognormal", mean_count).draw(ROWS, np.random.default_rng(0))
        ours = cpu_time(lambda k=k, n=n: eb.shrink(eb.rates(k, n), threads=1).mean)
        name = f"Rates, mean count {mean_count}"
        peer = cpu_time(lambda k=k, n=n: negative_binomial(k, n), 2)
        yield Figure(name, ours, "statsmodels' negative binomial", peer, 1 / 3)
        if mean_count == 5 and shutil.which("Rscript"):
            yield Figure(name, ours, "ashr's `ash_pois`", run_r(ASH, k=k, n=n)[0], 1 / 200)
