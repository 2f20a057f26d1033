"""Regret, coverage and length of the methods, against the oracle that knows the prior.

python -m bench.studies.default [--tuning] [--effort 1] [--cells FILE.csv] [--methods close ...]

To compare with another version, run this under it with --cells, and give that file as --baseline.
"""

import argparse
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
import pandas as pd

import empbayes as eb
from bench.studies.designs import REPORT, TUNING

METHODS = ("close-npmle", "independent-gauss")
KINDS = ("interval", "hpd", "region")
REPLICATES = {8: 250, 20: 150, 50: 100, 200: 50, 500: 25, 2_000: 8, 10_000: 4}
LEVEL_SET_SIZES = (20, 200, 2_000)
SCORED_ROWS = 1_000  # of each replicate; the fit uses them all


def sets_of(post, kind):
    if kind != "interval":
        return getattr(post, kind)(0.95)
    lower, upper = post.interval(0.95)
    return eb.Sets(np.arange(len(lower) + 1), lower, upper)


def forecasts(mean, rows):
    """The slope of theta on the means, within replicates."""
    centred = mean - pd.Series(mean, rows.index).groupby(rows.replicate).transform("mean")
    return {"slope": np.sum(centred * rows.theta) / max(np.sum(centred**2), 1e-300)}


def selections(post, rows):
    """At each limit, the mean share of selections that are wrong, and the number right."""
    record, right = {}, post.mean * rows.theta > 0
    for limit in (0.05, 0.1):
        found = np.asarray(post.select(outside=0, fdr=limit, within=rows.replicate.to_numpy()))
        wrong, count = (np.bincount(rows.replicate, each) for each in (found & ~right, found))
        record[f"wrong_{limit}"] = np.mean(wrong / np.maximum(count, 1))
        record[f"right_{limit}"] = np.sum(found & right)
    return record


def measure(design, methods, effort):
    """One record per method. Each replicate is a group of one fit."""
    warnings.simplefilter("ignore", eb.EmpbayesWarning)
    draws = [design.draw(seed) for seed in range(max(1, round(effort * REPLICATES[design.n])))]
    rows = pd.DataFrame(
        {
            name: np.concatenate([getattr(draw, name) for draw in draws])
            for name in ("estimate", "se", "theta", "m", "s")
        }
    )
    rows["replicate"], place = np.divmod(np.arange(len(rows)), design.n)
    rows["third"] = (rows.groupby("replicate").se.rank(method="first") - 1) * 3 // design.n
    scored = rows[place < max(SCORED_ROWS, design.n // 2)]
    oracle = eb.Model(eb.Prior(*draws[0].prior)).posterior(
        (scored.estimate - scored.m) / scored.s, scored.se / scored.s, threads=1
    )
    best = scored.m + scored.s * oracle.mean
    best_length = {kind: np.mean(scored.s * sets_of(oracle, kind).length) for kind in KINDS}

    records = []
    for method in methods:
        model = eb.fit("estimate", "se", data=rows, by="replicate", method=method, threads=1)
        post = model.posterior("estimate", "se", data=scored, by="replicate", threads=1)
        record = {"method": method, "regret": np.mean((post.mean - best) ** 2)}
        record |= forecasts(post.mean, scored)
        if method == "close":
            record |= selections(post, scored)
        for kind in KINDS if method == "close" and design.n in LEVEL_SET_SIZES else KINDS[:1]:
            sets = sets_of(post, kind)
            covered = pd.Series(sets.contains(scored.theta), index=scored.index)
            record[kind] = covered.mean()
            record[f"{kind}_error"] = covered.groupby(scored.replicate).mean().sem()
            record[f"{kind}_third"] = covered.groupby(scored.third).mean().min()
            record[f"{kind}_length"] = sets.length.mean() / best_length[kind]
        records.append({"design": str(design), **vars(design), **record})
    return records


def geometric_mean(values):
    return np.exp(np.log(values).mean())


def spread(values):
    return f"{values.mean():.3f} ({values.min():.3f}–{values.max():.3f})"


def print_table(header, rows):
    for cells in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(map(str, cells)), "|")
    print()


def lengths(cells, column):
    ratios = cells[cells["shape"] != "sparse"][column]
    return f"{geometric_mean(ratios):.2f} ({ratios.max():.2f})" if len(ratios) else ""


def regrets(cells):
    return f"{geometric_mean(cells.relative):.2f} ({cells.relative.max():.2f})"


def misses(cells):
    """How many designs of the default cover too little, too much, and too little in a third."""
    least = cells[list(KINDS)].min(axis=1) < np.where(cells.n < 200, 0.90, 0.93)
    most = (cells[list(KINDS)].max(axis=1) > 0.975) & (cells["shape"] != "sparse")
    third = cells[[f"{kind}_third" for kind in KINDS]].min(axis=1) < 0.91
    return least.sum(), (most & (cells.n >= 200)).sum(), (third & (cells.n >= 200)).sum()


def report(cells, baseline):
    paper = cells[cells.method == "close-npmle"].set_index("design").regret
    cells = cells.assign(relative=cells.regret / cells.design.map(paper))
    print_table(
        ["Method", "n", "Regret", "Coverage", "Length"],
        [
            [f"`{name}`", n, regrets(of), spread(of.interval), lengths(of, "interval_length")]
            for (name, n), of in cells.groupby(["method", "n"])
        ],
    )
    default = cells[cells.method == "close"]
    print(f"Regret of the default over all {len(default)} designs: {regrets(default)}\n")
    dense = default[default["shape"] != "sparse"]
    print_table(
        ["n", "Under", "Over", "Under in a third", "Slope", "Slope, weak signal", "hpd", "region"],
        [
            [
                n,
                *misses(default[default.n == n]),
                *(spread(of.slope[(of.signal < 0.7) == weak]) for weak in (False, True)),
                *(spread(of[kind]) if n in LEVEL_SET_SIZES else "" for kind in KINDS[1:]),
            ]
            for n, of in dense.groupby("n")
        ],
    )
    if baseline:
        compare(default, pd.read_csv(baseline).query("method == 'close'").set_index("design"))


def compare(default, other):
    default = default.join(other.add_suffix("_other"), on="design")
    default["relative"] = default.regret / default.regret_other
    rows = []
    for n, of in default.groupby("n"):
        sparse = of[of["shape"] == "sparse"]
        wrong = (f"{sparse[f'wrong_{limit}'].mean():.3f}" for limit in (0.05, 0.1))
        power = sparse["right_0.1"].sum() / sparse["right_0.1_other"].sum()
        rows.append([n, regrets(of), np.sum(of.relative > 1.5), *wrong, f"{power:.2f}"])
    header = ["n", "Regret", "Designs over 1.5", "Wrong at 0.05", "Wrong at 0.1", "Right at 0.1"]
    print_table(header, rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tuning", action="store_true", help="the designs that set the constants")
    parser.add_argument("--effort", type=float, default=1.0, help="multiplies the replicates")
    parser.add_argument("--methods", nargs="+", default=METHODS)
    parser.add_argument("--cells", help="also write every design's figures to this CSV file")
    parser.add_argument("--baseline", help="the cells of another version, to compare with")
    options = parser.parse_args()
    methods = list(dict.fromkeys(["close", *options.methods]))
    task = partial(measure, methods=methods, effort=options.effort)
    with ProcessPoolExecutor() as pool:
        results = pool.map(task, TUNING if options.tuning else REPORT)
        cells = pd.DataFrame([record for records in results for record in records])
    if options.cells:
        cells.to_csv(options.cells, index=False)
    report(cells, options.baseline)


if __name__ == "__main__":
    main()
