"""The NPMLE

`eb.npmle` with no grid, beside the dense baseline on 300 points. The first rows are geometric means
over normal, skewed, t₃, bimodal and sparse priors of variance 1, each with lognormal se of median
0.2 and 1. Our gap is over the whole line; the peers' are over their grids.
"""

import itertools
import subprocess
import sys

import numpy as np

import empbayes as eb
from bench import data, peers
from bench.timing import Figure, best_time

MEMORY = """
import numpy as np, empbayes as eb
def peak(): return int(next(l for l in open("/proc/self/status") if "VmHWM" in l).split()[1]) / 1e3
rng = np.random.default_rng(0)
z, nu = rng.standard_t(3, 10**7), rng.lognormal(0, 0.5, 10**7)
eb.npmle(z[:99], nu[:99])
before = peak()
eb.npmle(z, nu)
print(peak() - before)
"""


def geometric_mean(values):
    return np.exp(np.mean(np.log(values)))


def against_dense(n, target):
    ours, dense, gaps = [], [], []
    for shape, median_se in itertools.product(data.SHAPES, (0.2, 1.0)):
        z, nu, _ = data.simulate(n, shape, median_se, seed=5)
        ours.append(best_time(lambda z=z, nu=nu: eb.npmle(z, nu)))
        dense.append(peers.dense_time(z, nu))
        gaps.append(eb.npmle(z, nu).gap)
    accuracy = f"gap ≤ {max(gaps):.1e}"
    return Figure(
        f"n = {n:,}", geometric_mean(ours), "dense", geometric_mean(dense), target, accuracy
    )


def figures():
    for n, target in [(1_000, 1 / 20), (10_000, 1 / 60), (100_000, 1 / 100)]:
        yield against_dense(n, target)

    for n in (1_000, 10_000):
        z, nu, _ = data.simulate(n, "skewed", seed=5)
        seconds, gap = peers.mixsqp(z, nu)
        accuracy = f"gap {eb.npmle(z, nu).gap:.1e}; mixsqp {gap:.1e}"
        ours = best_time(lambda z=z, nu=nu: eb.npmle(z, nu))
        yield Figure(f"n = {n:,}, skewed", ours, "mixsqp", seconds, None, accuracy)

    z, nu, _ = data.simulate(10_000, "skewed", seed=5)
    grid = np.linspace(z.min(), z.max(), peers.GRID_POINTS)
    ours = best_time(lambda: eb.npmle(z, nu, grid=grid))
    accuracy = f"gap {eb.npmle(z, nu, grid=grid).gap:.1e}"
    yield Figure(
        "n = 10,000, on the same grid", ours, "dense", peers.dense_time(z, nu), None, accuracy
    )

    z, nu, _ = data.simulate(10**7, "skewed", seed=5)
    large, small = (best_time(lambda n=n: eb.npmle(z[:n], nu[:n]), 3) for n in (10**7, 10**6))
    yield Figure(
        "n = 10,000,000", large, "a tenth of the rows", small, 12, f"gap {eb.npmle(z, nu).gap:.1e}"
    )
    run = subprocess.run([sys.executable, "-c", MEMORY], capture_output=True, check=True)
    yield Figure("its extra memory", float(run.stdout), "the input", 160, 3, unit="MB")

    for n in (30, 3_000, 30_000, 300_000):
        dense = peers.dense_time(*data.simulate(n)[:2])
        for name, draw in data.HARD.items():
            z, nu = draw(np.random.default_rng(5), n)
            fit = eb.npmle(z, nu)
            ours = best_time(lambda z=z, nu=nu: eb.npmle(z, nu))
            accuracy = f"gap {fit.gap:.1e}; {len(fit.prior.weights):,} atoms"
            yield Figure(f"n = {n:,}, {name}", ours, "dense, easy data", dense, 2, accuracy)
