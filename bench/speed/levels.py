"""Covariates

`eb.fit` on a million rows and one thread, in CPU time. `lmer` fits a random intercept with weights
1 / (1 + se²), which are the true ones; it needs R's lme4.
"""

import time
from functools import partial

import numpy as np

import empbayes as eb
from bench import data, peers
from bench.timing import Figure

ROWS = 1_000_000
LMER = """
    invisible(loadNamespace("lme4"))
    rows$level <- factor(rows$level)
    time <- system.time(fit <- lme4::lmer(y ~ (1 | level), rows, weights = 1 / (1 + se^2)))
    cat(time[["user.self"]] + time[["sys.self"]], lme4::ranef(fit)$level[[1]])
"""


def cpu_time(*columns, runs=5, **options):
    times = []
    for _ in range(runs):
        start = time.process_time()
        eb.fit(*columns, threads=1, **options)
        times.append(time.process_time() - start)
    return min(times)


def figures():
    rng = np.random.default_rng(0)
    estimate, se, _ = data.simulate(ROWS, seed=5)
    beside_plain = partial(Figure, peer_name="a plain fit", peer=cpu_time(estimate, se))

    def with_levels(*codes):
        covariates = {f"level {k}": column for k, column in enumerate(codes)}
        y = estimate + sum(rng.normal(size=c.max() + 1)[c] for c in codes)
        return y, {"covariates": covariates, "categorical": list(covariates)}

    for levels in (500, 30_000):
        level = rng.integers(0, levels, ROWS)
        y, options = with_levels(level)
        ours, theirs = cpu_time(y, se, **options), peers.run_r(LMER, y=y, se=se, level=level)
        found = eb.fit(y, se, **options).coefficients
        apart = np.sqrt(np.mean(((found.estimate - theirs[1:]) / found.se) ** 2))
        yield beside_plain(f"{levels:,} levels", ours, at_most=3)
        yield Figure("the same", ours, "lmer", theirs[0], 1 / 30, f"levels {apart:.2f} sd apart")

    fine = rng.integers(0, 100_000, ROWS)
    designs = {
        "100,000 levels nested in 1,000": (fine, fine // 100),
        "100,000 levels crossed with 1,000": (fine, rng.integers(0, 1000, ROWS)),
        "1,000,000 levels": (rng.permutation(ROWS),),
    }
    for name, codes in designs.items():
        y, options = with_levels(*codes)
        yield beside_plain(name, cpu_time(y, se, runs=1, **options))

    x = rng.normal(size=(ROWS, 20))
    y = estimate + x @ rng.normal(0, 0.2, 20)
    yield beside_plain("20 numbers", cpu_time(y, se, covariates=x), at_most=2.6)
