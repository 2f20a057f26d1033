"""A model fitted on finished Upworthy tests scores other tests at a tenth of their traffic.

The other nine tenths are independent of what is scored, so they give its squared error without
bias. Half the tests are fitted and half scored, split afresh in each replicate.
"""

import argparse

import numpy as np

import empbayes as eb
from bench.data import read

MOMENTS = {
    '`"spline"`': eb.Spline(),
    '`"constant"`': eb.Constant(),
    '`eb.Spline(on="rate")`': eb.Spline(on="rate"),
}


def summarise(clicks, views):
    """From (tests, 2) counts."""
    difference = eb.differences(clicks[:, 0], views[:, 0], clicks[:, 1], views[:, 1])
    rate = clicks.sum(axis=1) / views.sum(axis=1)
    return {"estimate": difference.estimate, "se": difference.se, "rate": rate}


def errors(clicks, views, rng):
    fitted = rng.random(len(clicks)) < 0.5
    past = summarise(clicks[fitted], views[fitted])
    clicks, views = clicks[~fitted], views[~fitted]
    early_clicks = rng.hypergeometric(clicks, views - clicks, views // 10)
    early = summarise(early_clicks, views // 10)
    rest = summarise(clicks - early_clicks, views - views // 10)
    means = [eb.fit(data=past, moments=m).posterior(data=early).mean for m in MOMENTS.values()]
    return [
        np.mean((mean - rest["estimate"]) ** 2 - rest["se"] ** 2)
        for mean in (early["estimate"], *means)
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replicates", type=int, default=50)
    tests = read("upworthy_ab.csv").query("n_a >= 100 and n_b >= 100")
    clicks, views = tests[["clicks_a", "clicks_b"]].to_numpy(), tests[["n_a", "n_b"]].to_numpy()
    seeds = range(parser.parse_args().replicates)
    mean = np.mean([errors(clicks, views, np.random.default_rng(seed)) for seed in seeds], axis=0)
    print("| Moments | Squared error, over that of no shrinkage |\n| --- | --- |")
    for name, error in zip(MOMENTS, mean[1:], strict=True):
        print(f"| {name} | {error / mean[0]:.2f} |")


if __name__ == "__main__":
    main()
