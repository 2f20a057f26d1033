"""The default method when each standard error is estimated on 4 degrees of freedom."""

import argparse

import numpy as np

import empbayes as eb
from bench.data import SHAPES

ROWS, DF = 2000, 4

# The true standard errors.
ERRORS = {
    "equal": lambda rng: np.ones(ROWS),
    "uniform on 0.5 to 2": lambda rng: rng.uniform(0.5, 2, ROWS),
    "lognormal, sd 0.5": lambda rng: np.exp(0.5 * rng.normal(size=ROWS)),
    "lognormal, sd 1": lambda rng: np.exp(rng.normal(size=ROWS)),
}
EFFECTS = {
    "none": lambda rng: np.zeros(ROWS),
    "normal, sd 0.5": lambda rng: 0.5 * rng.normal(size=ROWS),
    "normal, sd 1": lambda rng: rng.normal(size=ROWS),
    "normal, sd 3": lambda rng: 3 * rng.normal(size=ROWS),
    "90% zeros, sd 1": lambda rng: SHAPES["sparse"](rng, ROWS),
}


def simulate(effects, errors, rng):
    """(estimate, se, theta)."""
    theta, sigma = EFFECTS[effects](rng), ERRORS[errors](rng)
    se = sigma * np.sqrt(rng.chisquare(DF, ROWS) / DF)
    return theta + sigma * rng.normal(size=ROWS), se, theta


def judge(post, theta):
    """Coverage, the number of rows with svalue under 0.05, and the share of those wrong in sign."""
    lower, upper = post.interval(0.95)
    found = post.svalue < 0.05
    wrong = found & (post.mean * theta <= 0)
    return (
        np.mean((lower <= theta) & (theta <= upper)),
        found.sum(),
        wrong.sum() / max(found.sum(), 1),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replicates", type=int, default=40)
    replicates = parser.parse_args().replicates
    print(
        "| Effects | True se | Coverage | Runs with a discovery | Discoveries | Wrong in sign "
        "| Without `df`: coverage | Discoveries |"
    )
    print("| --- " * 8 + "|")
    rng = np.random.default_rng(0)
    for effects in EFFECTS:
        for errors in ERRORS:
            runs = []
            for _ in range(replicates):
                estimate, se, theta = simulate(effects, errors, rng)
                runs.append([judge(eb.shrink(estimate, se, df=df), theta) for df in (DF, None)])
            ours, ignoring = np.array(runs).transpose(1, 2, 0)
            error = ours[0].std(ddof=1) / np.sqrt(replicates)
            print(
                f"| {effects} | {errors} | {ours[0].mean():.3f} ±{error:.3f} "
                f"| {np.count_nonzero(ours[1])} of {replicates} | {ours[1].mean():.1f} "
                f"| {ours[2].mean():.3f} | {ignoring[0].mean():.3f} | {ignoring[1].mean():.0f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
