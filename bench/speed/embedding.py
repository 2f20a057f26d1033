"""Scoring with a fitted model

The mean and sd under a known prior of 16 components, and under a default fit to 10,000 skewed
rows, whose moments are splines. The C++ program, `bench/speed/cpp`, is built against the installed
package. The Python batch includes reading, checking and copying its rows. The last rows time each
feature of the C++ library beside the same call in Python, on rows with t₃ effects.
"""

import subprocess
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from scipy.stats import norm

import empbayes as eb
from bench.data import simulate
from bench.timing import Figure, best_time, exp_time
from empbayes.embedding import cmake_dir

BATCH = 4_000_000


def build_timers(folder):
    source = Path(__file__).with_name("cpp")
    options = [f"-Dempbayes_DIR={cmake_dir()}", "-DCMAKE_BUILD_TYPE=Release"]
    for command in (["-S", source, "-B", folder, *options], ["--build", folder]):
        subprocess.run(["cmake", *command], check=True, capture_output=True)


def model_figures(label, model, folder, *, has_targets):
    components = len(model.prior.weights)
    name, target = f"{label}, {components} components", 1 if has_targets else None
    terms = f"np.exp on {components} elements", components * exp_time()

    model.save(folder / "model.json")
    printed = subprocess.check_output([folder / "time_scoring", folder / "model.json"])
    one_row, per_row = map(float, printed.split())
    yield Figure(
        f"C++, one row: {name}", one_row, "np.exp on 150 elements", 150 * exp_time(), target
    )
    yield Figure(f"C++, per row of a batch, 1 thread: {name}", per_row, *terms)

    ours = best_time(lambda: model.posterior(0.3, 0.8).mean)
    peer = best_time(lambda: norm.pdf(0.3, 0.0, 0.8))
    yield Figure(f"Python, one row: {name}", ours, "scipy.stats.norm.pdf", peer, 1)

    estimate, se, _ = simulate(BATCH)
    whole = best_time(lambda: model.posterior(estimate, se, threads=2).sd, seconds=1.5)
    yield Figure(f"Python, per row of 4e6, 2 threads: {name}", whole / BATCH, *terms, target)


def feature_figures(model, folder):
    model.save(folder / "model.json")
    calls = {
        "npmle": eb.npmle,
        "mean": lambda *rows: model.posterior(*rows).mean,
        "svalue": lambda *rows: model.posterior(*rows).svalue,
        "interval": lambda *rows: model.posterior(*rows).interval(),
        "hpd": lambda *rows: model.posterior(*rows).hpd(),
        "region": lambda *rows: model.posterior(*rows).region(),
    }
    for n in (30, 3_000, 3_000_000):
        rows = np.array(simulate(n, "t3", median_se=0.5, seed=3)[:2])
        rows.tofile(folder / "rows")
        command = [folder / "time_features", folder / "model.json", folder / "rows"]
        for line in subprocess.check_output(command, text=True).splitlines():
            name, seconds = line.split()
            python = best_time(partial(calls[name], *rows))
            yield Figure(f"C++ `{name}`, {n:,} rows", float(seconds), "Python", python)


def figures():
    known = eb.Model(eb.Prior(np.ones(16), np.linspace(-3, 3, 16), 0.2))
    fitted = eb.fit(*simulate(10_000, "skewed", median_se=0.5)[:2])
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        build_timers(folder)
        yield from model_figures("known prior", known, folder, has_targets=True)
        yield from model_figures("default fit", fitted, folder, has_targets=False)
        yield from feature_figures(fitted, folder)
