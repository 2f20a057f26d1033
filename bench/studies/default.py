"""Regret, coverage and length of every method, against the oracle that knows the prior.

python -m bench.studies.default [--tuning] [--effort 1] [--cells FILE.csv] [--methods close ...]
"""

import argparse
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
import pandas as pd

import empbayes as eb
from bench.studies.designs import REPORT, TUNING
from empbayes.fitting.methods import METHODS

KINDS = ("interval", "hpd", "region")
REPLICATES = {20: 200, 200: 100, 2_000: 12, 10_000: 4}
SCORED_ROWS = 1_000  # of each replicate; the fit uses them all


def sets_of(post, kind):
    if kind != "interval":
        return getattr(post, kind)(0.95)
    lower, upper = post.interval(0.95)
    return eb.Sets(np.arange(len(lower) + 1), lower, upper)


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
        for kind in KINDS if method == "close" else KINDS[:1]:
            sets = sets_of(post, kind)
            covered = pd.Series(sets.contains(scored.theta), index=scored.index)
            record[kind] = covered.mean()
            record[f"{kind}_error"] = covered.groupby(scored.replicate).mean().sem()
            record[f"{kind}_third"] = covered.groupby(scored.third).mean().min()
            record[f"{kind}_length"] = sets.length.mean() / best_length[kind]
        records.append({"design": str(design), "n": design.n, "shape": design.shape, **record})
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


def misses(cell):
    """Where a design of the default falls outside its targets."""
    sparse, found = cell["shape"] == "sparse", []
    for kind in KINDS:
        low, high = (0.90, 1) if cell.n < 200 else (0.93, 1 if sparse else 0.975)
        if not low <= cell[kind] <= high:
            found.append(f"{kind} covers {cell[kind]:.3f} ± {cell[f'{kind}_error']:.3f}")
        if cell.n >= 200 and cell[f"{kind}_third"] < 0.91:
            found.append(f"{kind} covers {cell[f'{kind}_third']:.3f} in one third")
        if cell.n >= 2000 and not sparse and cell[f"{kind}_length"] > 1.15:
            found.append(f"{kind} length {cell[f'{kind}_length']:.2f}")
    if cell.relative > 1.25:
        found.append(f"regret {cell.relative:.2f}")
    return "; ".join(found)


def report(cells):
    paper = cells[cells.method == "close-npmle"].set_index("design").regret
    cells = cells.assign(relative=cells.regret / cells.design.map(paper))
    print_table(
        ["Method", "n", "Regret", "Coverage", "Length"],
        [
            [
                f"`{method}`",
                n,
                regrets(part),
                spread(part.interval),
                lengths(part, "interval_length"),
            ]
            for (method, n), part in cells.groupby(["method", "n"])
        ],
    )
    default = cells[cells.method == "close"]
    print(f"Regret of the default over all {len(default)} designs: {regrets(default)}\n")
    print_table(
        ["Shape", "n", "Regret", *KINDS, "Worst third", "`region` length"],
        [
            [
                shape,
                n,
                regrets(part),
                *(spread(part[kind]) for kind in KINDS),
                f"{min(part[f'{kind}_third'].min() for kind in KINDS):.3f}",
                lengths(part, "region_length"),
            ]
            for (shape, n), part in default.groupby(["shape", "n"])
        ],
    )
    missed = [[cell.design, misses(cell)] for _, cell in default.iterrows() if misses(cell)]
    print(f"Designs that miss a target: {len(missed)}\n")
    print_table(["Design", "Miss"], missed)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tuning", action="store_true", help="the designs that set the constants")
    parser.add_argument("--effort", type=float, default=1.0, help="multiplies the replicates")
    parser.add_argument("--methods", nargs="+", default=list(METHODS))
    parser.add_argument("--cells", help="also write every design's figures to this CSV file")
    options = parser.parse_args()
    methods = list(dict.fromkeys(["close", "close-npmle", *options.methods]))
    task = partial(measure, methods=methods, effort=options.effort)
    with ProcessPoolExecutor() as pool:
        results = pool.map(task, TUNING if options.tuning else REPORT)
        cells = pd.DataFrame([record for records in results for record in records])
    if options.cells:
        cells.to_csv(options.cells, index=False)
    report(cells)


if __name__ == "__main__":
    main()
