"""The default on the means of values such as revenue, with their raw values and without.

python -m bench.studies.lumpy_values [RUNS]
"""

import sys

import numpy as np

import empbayes as eb
from bench.studies.default import print_table
from bench.studies.effects_skewed import RAW

FITS = {
    "values": eb.shrink,
    "columns": lambda rows: eb.shrink(rows.estimate, rows.se, df=rows.df),
}


def judge(design, groups, runs, fit=eb.shrink):
    """Coverage, squared error over that of the raw means, and the share of wrong selections."""
    covered, errors, wrong = [], [], []
    for run in range(runs):
        truth, draw = design(np.random.default_rng([groups, run]), groups)
        rows = draw()
        post, cut = fit(rows), np.median(truth)
        lower, upper = post.interval()
        chosen = np.asarray(post.select(below=cut, fdr=0.1))
        covered.append(np.mean((lower <= truth) & (truth <= upper)))
        errors.append([np.mean((each - truth) ** 2) for each in (post.mean, rows.estimate)])
        wrong.append((truth[chosen] >= cut).sum() / max(chosen.sum(), 1))
    return np.mean(covered), np.divide(*np.mean(errors, axis=0)), np.mean(wrong)


def main(runs=40):
    lines = []
    for design in RAW:
        cells = [design.__name__.replace("_", " ").capitalize()]
        for fit in FITS.values():
            found = np.array([judge(design, groups, runs, fit) for groups in (30, 500)])
            cells += [" / ".join(f"{each:.2f}" for each in figure) for figure in found.T]
        lines.append(cells)
    figures = ["Coverage", "Error", "Wrong"]
    print_table(["Rows", *figures, "From columns: coverage", *figures[1:]], lines)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
