"""Files and the command line

Each command runs as a process of its own on simulated Parquet rows (skewed prior, lognormal se),
and is timed from start to exit; memory is its peak resident size. DuckDB copies the same file with
two computed columns added, with its default settings. `EMPBAYES_BENCH_ROWS` sets the number of
rows; the default, 5e7, needs 5 GB of temporary disk.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

import empbayes as eb
from bench.data import simulate
from bench.timing import Figure

ROWS = int(float(os.environ.get("EMPBAYES_BENCH_ROWS", "5e7")))
ROW_GROUP = 1_000_000
COMMAND = ["-m", "empbayes"]

# A child inherits its parent's peak memory, so a small process stands between.
MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run([sys.executable, *sys.argv[1:]], check=True, stdout=subprocess.DEVNULL)
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print(time.perf_counter() - start, peak / (1e6 if sys.platform == "darwin" else 1e6 / 1024))
"""
COPY = """
import duckdb, sys
source, target = sys.argv[1:]
rows = duckdb.read_parquet(source) if "parquet" in source else duckdb.read_csv(source)
rows = rows.project("*, estimate / (1 + se * se) AS mean, se / sqrt(1 + se * se) AS sd")
rows.to_parquet(target) if "parquet" in target else rows.to_csv(target)
"""


def measure(folder, *arguments, repeats=2):
    """The best time in seconds, and the peak memory in MB."""
    runs = []
    for _ in range(repeats):
        for old in Path(folder).glob("out.*"):
            old.unlink()
        command = [sys.executable, "-c", MEASURE, *arguments]
        runs.append(subprocess.check_output(command, cwd=folder).split())
    seconds, megabytes = np.array(runs, dtype=float).T
    return seconds.min(), megabytes.max()


def rows(n, seed=0):
    estimate, se, _ = simulate(n, "skewed", seed=seed)
    return pa.table({"estimate": estimate, "se": se})


def figures():
    with tempfile.TemporaryDirectory() as folder:
        yield from large_file(folder)
        yield from text_files(folder)
        yield from odd_shapes(folder)


def large_file(folder):
    with pq.ParquetWriter(f"{folder}/in.parquet", rows(1).schema, use_dictionary=False) as writer:
        for start in range(0, ROWS, ROW_GROUP):
            writer.write_table(rows(min(ROW_GROUP, ROWS - start), seed=start))
    size = f"{ROWS:.0e} Parquet rows".replace("e+0", "e")
    copy, _ = measure(folder, "-c", COPY, "in.parquet", "out.parquet")

    fit = ["fit", "in.parquet", "-q", "-o", "model.json"]
    seconds, megabytes = measure(folder, *COMMAND, *fit, repeats=1)
    model = eb.load(f"{folder}/model.json")
    yield Figure(f"`empbayes fit`, {size}", seconds, "DuckDB's copy", copy)
    yield Figure("its memory", megabytes, "limit", 1000, at_most=1, unit="MB")

    score = ["score", "model.json", "in.parquet", "--outputs", "mean,sd", "-q", "-o", "out.parquet"]
    seconds, megabytes = measure(folder, *COMMAND, *score)
    last = pq.ParquetFile(f"{folder}/out.parquet")
    scored = last.read_row_group(last.num_row_groups - 1)
    error = np.abs(model.posterior(data=scored).mean - scored["posterior_mean"].to_numpy()).max()
    name = f"`empbayes score`, {size}, {len(model.prior.weights)} components"
    yield Figure(name, seconds, "DuckDB's copy", copy, 1.5, f"{error:.0e} from Python's means")
    yield Figure("its memory", megabytes, "limit", 1000, at_most=1, unit="MB")


def text_files(folder):
    for n in (30, 3000, min(ROWS, 3_000_000)):
        pyarrow.csv.write_csv(rows(n), f"{folder}/in.csv")
        copy, _ = measure(folder, "-c", COPY, "in.csv", "out.csv")
        for name, arguments in [
            ("shrink", []),
            ("fit", []),
            ("score --outputs mean,sd", ["model.json"]),
            ("validate --draws 2", []),
            ("diagnose", []),
            ("transfer --target 0.5,1", []),
        ]:
            verb, *options = name.split()
            command = [*COMMAND, verb, *arguments, "in.csv", *options, "-q", "-o", "out.csv"]
            seconds, _ = measure(folder, *command)
            title, target = f"`empbayes {name}`, {n:,} CSV rows", 1.8 if n == 3000 else None
            yield Figure(title, seconds, "DuckDB's copy", copy, target)
    bare, _ = measure(folder, "-c", "pass", repeats=5)
    seconds, _ = measure(folder, *COMMAND, "--help", repeats=5)
    yield Figure("`empbayes --help`", seconds, "starting Python", bare)


def odd_shapes(folder):
    Path(folder, "many").mkdir()
    for at in range(1000):
        pyarrow.csv.write_csv(rows(20, seed=at), f"{folder}/many/{at}.csv")
    wide = rows(200)
    others = {f"x{at}": wide["se"].cast(pa.int64(), safe=False) for at in range(20_000)}
    pyarrow.csv.write_csv(pa.table(wide.to_pydict() | others), f"{folder}/wide.csv")
    for name, source in [("1,000 CSV files", "many/*.csv"), ("20,000 CSV columns", "wide.csv")]:
        seconds, megabytes = measure(folder, *COMMAND, "shrink", source, "-q", "-o", "out.csv")
        bare, _ = measure(folder, *COMMAND, "shrink", "many/0.csv", "-q", "-o", "out.csv")
        yield Figure(f"`empbayes shrink`, {name}", seconds, "one small file", bare)
        yield Figure("its memory", megabytes, "limit", 1000, at_most=1, unit="MB")
