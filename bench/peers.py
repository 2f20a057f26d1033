"""The peers that timings stand beside: a dense interior-point solver, and R's packages."""

import subprocess
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
from scipy.linalg import blas, cho_factor, cho_solve

from bench import data
from bench.timing import best_time

GRID_POINTS = 300


def dense_npmle(z, nu, grid=None, weights=None, tol=1e-6):
    """The dense baseline: Koenker and Mizera's problem on the full matrix, by Mehrotra's method.

    Solves u = w / (L p), L'u + slack = 1, p * slack = 0. Returns (p, mean log-likelihood, gap).
    """
    grid = np.linspace(z.min(), z.max(), GRID_POINTS) if grid is None else grid
    w = np.full(len(z), 1 / len(z)) if weights is None else weights / weights.sum()
    matrix = np.subtract.outer(z, grid)
    matrix /= nu[:, None]
    np.square(matrix, out=matrix)
    shift = matrix.min(axis=1)
    matrix -= shift[:, None]
    np.minimum(matrix, 400, out=matrix)  # subnormal products would slow BLAS many times
    matrix *= -0.5
    np.exp(matrix, out=matrix)
    scaled = np.empty_like(matrix)

    p, slack = np.full(len(grid), 1 / len(grid)), np.ones(len(grid))
    f = matrix @ p
    u = w / f
    for _ in range(200):
        gradient = (w / f) @ matrix
        gap = np.log(gradient.max() * p.sum())
        if gap <= tol:
            break
        np.multiply(matrix, np.sqrt(u / f)[:, None], out=scaled)
        newton = blas.dsyrk(1.0, scaled.T)
        newton[np.diag_indices_from(newton)] += slack / p
        factor = cho_factor(newton, overwrite_a=True, check_finite=False)

        dp = cho_solve(factor, gradient - 1, check_finite=False)
        ds = -slack - slack * dp / p
        mu = p @ slack / len(p)
        predicted = (p + _step(p, dp) * dp) @ (slack + _step(slack, ds) * ds) / len(p)
        centre = (predicted / mu) ** 3 * mu - dp * ds
        dp = cho_solve(factor, gradient - 1 + centre / p, check_finite=False)
        ds = (centre - slack * dp) / p - slack
        df = matrix @ dp
        du = w / f - u - u * df / f
        step = 0.995 * min(_step(p, dp), _step(slack, ds), _step(u, du))
        p, slack, u, f = p + step * dp, slack + step * ds, u + step * du, f + step * df
    log_f = np.log(f / p.sum()) - shift / 2 - np.log(nu * np.sqrt(2 * np.pi))
    return p / p.sum(), w @ log_f, gap


def _step(value, change):
    return 1 / max(1.0, np.max(-change / value))


def dense_time(z, nu, points=GRID_POINTS):
    """Seconds for one dense solve: the better of 1 and 2 BLAS threads."""
    from threadpoolctl import threadpool_limits

    times, grid = [], np.linspace(z.min(), z.max(), points)
    for threads in (1, 2):
        with threadpool_limits(threads):
            times.append(best_time(lambda: dense_npmle(z, nu, grid)))
    return min(times)


def run_r(script, **columns):
    """Run R on a data frame `rows` of the columns; returns the numbers that it prints."""
    import pandas as pd

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "rows.csv"
        pd.DataFrame(columns).to_csv(path, index=False)
        program = Path(folder) / "peer.R"
        program.write_text(f"options(digits = 17)\nrows <- read.csv(commandArgs(TRUE))\n{script}\n")
        run = subprocess.run(["Rscript", program, path], capture_output=True, text=True, check=True)
    return np.array(run.stdout.split(), dtype=float)


def mixsqp(z, nu):
    """(seconds, gap on its grid) of one solve by R's mixsqp, matrix included."""
    script = f"""
        invisible(loadNamespace("mixsqp"))
        time <- system.time({{
          grid <- seq(min(rows$z), max(rows$z), length.out = {GRID_POINTS})
          L <- dnorm(outer(rows$z, grid, "-") / rows$nu) / rows$nu
          fit <- mixsqp::mixsqp(L, control = list(verbose = FALSE))
        }})[["elapsed"]]
        cat(time, log(max(colMeans(L / drop(L %*% fit$x)))))
    """
    return tuple(run_r(script, z=z, nu=nu))


@cache
def mixsqp_atlas_time():
    """Seconds for one mixsqp solve on the Atlas tracts."""
    tracts = data.read(data.ATLAS)
    return mixsqp(tracts.estimate, tracts.se)[0]
