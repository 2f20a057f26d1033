"""Coverage of the debiased lasso's own t interval, with more columns than rows."""

import argparse

import numpy as np
from scipy import stats

import empbayes as eb

# Rows, columns, the correlation of neighbouring columns, and the other nonzero coefficients.
DESIGNS = [
    (100, 500, 0.0, [1, 1]),
    (50, 100, 0.0, [1, 1, 1, 1]),
    (100, 200, 0.5, [1, 1]),
    (100, 200, 0.5, [0.3] * 5),
    (100, 200, 0.9, [1, 1]),
]
GROUPS_AT_ONCE = 100


def errors_and_half_widths(rows, columns, correlation, others, rng):
    group = np.repeat(np.arange(GROUPS_AT_ONCE), rows)
    x = rng.normal(size=(columns, len(group)))
    for column in range(1, columns):
        x[column] = correlation * x[column - 1] + np.sqrt(1 - correlation**2) * x[column]
    theta = rng.normal(size=GROUPS_AT_ONCE)
    y = theta[group] * x[0] + others @ x[1 : len(others) + 1] + rng.normal(size=len(group))
    fits = eb.debiased_lasso_by_group(y, x.T, group)
    return np.abs(fits.estimate - theta), stats.t.ppf(0.975, fits.df) * fits.se


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replicates", type=int, default=2000)
    rounds = -(-parser.parse_args().replicates // GROUPS_AT_ONCE)
    print("| Rows | Columns | Correlation | Other coefficients | Coverage | Length |")
    print("| --- " * 6 + "|")
    rng = np.random.default_rng(0)
    for design in DESIGNS:
        error, half = np.hstack([errors_and_half_widths(*design, rng) for _ in range(rounds)])
        covered = error <= half
        print(
            f"| {' | '.join(map(str, design[:3]))} | {len(design[3])} of {design[3][0]} "
            f"| {covered.mean():.3f} ±{stats.sem(covered):.3f} | {2 * half.mean():.3f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
