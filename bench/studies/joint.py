"""The joint fit against each column alone, and against mashr.

    python -m bench.studies.joint [designs [SEED] | mashr | real | small | scale]

The constants of the fit were tried on seed 0 alone. `mashr` and `real` need `Rscript` with mashr.
Times are CPU seconds on one thread.
"""

import itertools
import multiprocessing
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import empbayes as eb
from bench.data import read
from bench.studies.joint_designs import PRIORS, normal, simulate

SIZES = [(100, 3), (100, 8), (300, 2), (300, 12), (1000, 4), (1000, 20), (3000, 6), (20000, 3)]

# The steps of mashr's vignettes: strong rows, PCA, extreme deconvolution, and the canonical list.
MASHR = """
suppressMessages(library(mashr))
load <- function(name) unname(as.matrix(read.table(name)))
y <- load("y"); se <- load("se"); V <- load("V")
start <- proc.time()
data <- mash_set_data(y, se, V = V)
strong <- get_significant_results(mash_1by1(data), 0.05)
U <- cov_canonical(data)
if (length(strong) > ncol(y))
  U <- c(U, cov_ed(data, cov_pca(data, min(5, ncol(y)), strong), strong))
fit <- mash(data, U, verbose = FALSE)
write(sum((proc.time() - start)[1:2]), "time")
write.table(get_pm(fit), "mean", row.names = FALSE, col.names = FALSE)
"""


def mashr(estimate, se, correlation):
    """Its posterior means, and the seconds that it took."""
    with tempfile.TemporaryDirectory() as folder:
        for name, values in {"y": estimate, "se": se, "V": correlation}.items():
            np.savetxt(Path(folder, name), values)
        Path(folder, "run.R").write_text(MASHR)
        subprocess.run(["Rscript", "run.R"], cwd=folder, check=True, stdout=subprocess.DEVNULL)
        return np.loadtxt(Path(folder, "mean")), float(Path(folder, "time").read_text())


def ours(estimate, se, correlation):
    """The same, with the other results that mashr gives: sds and sign rates."""
    start = time.process_time()
    post = eb.shrink_joint(estimate, se, error_correlation=correlation, threads=1)
    post.columns(["mean", "sd", "lfsr"])
    seconds = time.process_time() - start
    return post.mean, seconds


def alone(estimate, se):
    columns = zip(estimate.T, se.T, strict=True)
    return np.column_stack([eb.shrink(*each, threads=1).mean for each in columns])


def covered(ends, theta):
    return (ends[0] <= theta) & (theta <= ends[1])


def designs(seed="1"):
    print("prior rows d rho | error/alone | coverage: cells missing contrast | false signs")
    found = []
    for at, (prior, (n, d)) in enumerate(itertools.product(PRIORS, SIZES)):
        rng = np.random.default_rng([int(seed), at])
        rho, missing = rng.choice([0.0, 0.3, 0.6]), rng.choice([0.0, 0.15])
        totals = np.zeros(10)
        for _ in range(max(1, 1000 // n)):  # a small design is repeated, so that its rates settle
            given = simulate(prior, n, d, rng, rho, missing)
            theta, seen = given.theta, ~np.isnan(given.estimate)
            post = eb.shrink_joint(
                given.estimate, given.se, error_correlation=given.correlation, threads=1
            )
            inside, called = covered(post.interval(), theta), post.lfsr < 0.05
            difference = post.contrast({0: 1, d - 1: -1}).interval()
            totals += [
                np.sum((post.mean - theta)[seen] ** 2),
                np.sum((alone(given.estimate, given.se) - theta)[seen] ** 2),
                *(inside[seen].sum(), seen.sum(), inside[~seen].sum(), (~seen).sum()),
                *(covered(difference, theta[:, 0] - theta[:, -1]).sum(), n),
                *((post.mean * theta <= 0)[called].sum(), called.sum()),
            ]
        with np.errstate(invalid="ignore"):
            rates = totals[::2] / totals[1::2]
        found.append([n, *rates, *totals[-2:]])
        print(prior, n, d, rho, "|", *(f"{rate:.3f}" for rate in rates), flush=True)
    n, error, cells, missing, contrast, signs, false, called = np.transpose(found)
    print(f"error over each column's alone: median {np.median(error):.3f}, most {error.max():.3f}")
    for name, rates in {"cells": cells, "missing cells": missing, "contrasts": contrast}.items():
        for size, some in {"under 1,000": n < 1000, "from 1,000": n >= 1000}.items():
            mean, least = np.nanmean(rates[some]), np.nanmin(rates[some])
            print(f"coverage of {name}, {size} rows: mean {mean:.3f}, least {least:.3f}")
    print(f"false signs: {false.sum() / called.sum():.4f} of all, ", end="")
    print(f"at most {np.nanmax(signs[n >= 1000]):.4f} in a design from 1,000 rows")


def against_mashr():
    ours(np.eye(3), 1.0, 0.0)  # loads the modules
    print("prior d | error/mashr's | seconds: ours mashr's | their ratio")
    for prior, d in itertools.product(["mash", "correlated", "clusters", "precision"], [2, 5, 20]):
        given = simulate(prior, 2000, d, [1, d])
        arguments = given.estimate, given.se, given.correlation
        (mean, seconds), (peer, peer_seconds) = ours(*arguments), mashr(*arguments)
        ratio = np.sum((mean - given.theta) ** 2) / np.sum((peer - given.theta) ** 2)
        times = f"{seconds:.3f} {peer_seconds:.2f} | {peer_seconds / seconds:.1f}"
        print(prior, d, f"| {ratio:.3f} | {times}", flush=True)


def real_tables():
    """(name, estimates, se, the errors' correlation). The races' samples share no one."""
    counties = read("oa_county.csv")
    names = [f"kfr_{race}_pooled_p25" for race in ("black", "white", "hisp")]
    errors = [f"{name}_se" for name in names]
    counties = counties.dropna(subset=names + errors)
    yield "counties", counties[names].to_numpy(), counties[errors].to_numpy(), np.eye(3)
    z = read("joint_gtex_z.csv").select_dtypes("number").to_numpy()
    correlation = eb.fit_joint(z, 1.0, error_correlation="estimate").error_correlation()
    yield "GTEx", z, np.ones_like(z), correlation


def real(share=0.5):
    """y + aW and y − W / a are independent given theta, if W is drawn like the errors."""
    print("table | loss/alone: ours mashr's")
    for name, y, se, correlation in real_tables():
        noise = np.random.default_rng(1).normal(size=y.shape) @ np.linalg.cholesky(correlation).T
        train, test = y + share * se * noise, y - se * noise / share
        wider, own = se * np.hypot(1, share), se**2 * (1 + share**-2)
        means = [alone(train, wider), *(fit(train, wider, correlation)[0] for fit in (ours, mashr))]
        losses = np.array([np.mean((mean - test) ** 2 - own) for mean in means])
        print(name, y.shape, "|", *(f"{loss / losses[0]:.3f}" for loss in losses[1:]), flush=True)


def small(runs=100, rows=100, columns=4):
    """The same split, with W and −W, of small parts of real tables. Errors are in units of se."""
    rng = np.random.default_rng(1)
    print("table | loss/alone, and its standard error over the runs")
    for name, *whole, full in real_tables():
        losses = np.zeros((runs, 2))
        for run in losses:
            some, kept = (rng.permutation(size) for size in whole[0].shape)
            y, se = (each[np.ix_(some[:rows], kept[:columns])] for each in whole)
            correlation = full[np.ix_(kept[:columns], kept[:columns])]
            noise, wider = se * normal(rng, len(y), correlation), se * np.hypot(1, 0.5)
            for w in (noise, -noise):
                train, test = y + w / 2, y - 2 * w
                means = np.array([ours(train, wider, correlation)[0], alone(train, wider)])
                gains = ((means - test) ** 2 - (train - test) ** 2) / se**2
                run += 1.25 + gains.mean(axis=(1, 2))
        ratio = losses[:, 0].mean() / losses[:, 1].mean()
        error = np.std(losses @ [1, -ratio]) / np.sqrt(runs) / losses[:, 1].mean()
        print(name, f"| {ratio:.3f} {error:.3f}", flush=True)


def cost_at(n):
    """Seconds, and the peak memory that the fit and its means add, over the input's size."""
    estimate, se = np.empty((2, n, 10))
    for first in range(0, n, 10_000):
        part = simulate("correlated", 10_000, 10, first)
        estimate[first : first + 10_000], se[first : first + 10_000] = part.estimate, part.se
    eb.shrink_joint(estimate[:100], se[:100], error_correlation=0.0)  # loads the modules
    before, start = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.process_time()
    _ = eb.shrink_joint(estimate, se, error_correlation="independent", threads=1).mean
    added = 1024 * (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before)
    return time.process_time() - start, added / (2 * estimate.nbytes)


def scale():
    for n in (10_000, 100_000, 1_000_000):
        with multiprocessing.get_context("spawn").Pool(1) as process:
            seconds, memory = process.apply(cost_at, (n,))
        print(f"{n:,} rows: {seconds:.2f} s, and {memory:.2f} times the input's memory", flush=True)


if __name__ == "__main__":
    study, *options = sys.argv[1:] or ["designs"]
    {"designs": designs, "mashr": against_mashr, "real": real, "small": small, "scale": scale}[
        study
    ](*options)
