"""Is `validate` unbiased where the truth is known, and do its 95% intervals cover?

The standard errors are fixed, and theta is drawn afresh in each replicate. The true loss is the
mean over further data sets, simulated at the inflated standard errors.
"""

import argparse

import numpy as np

import empbayes as eb
from bench.data import SHAPES

ROWS, OMEGA = 500, 1 / 9
LOSSES = {
    "mse": lambda mean, theta: np.mean((mean - theta) ** 2),
    "utility": lambda mean, theta: -np.mean(theta * (mean > 0)),
    "top": lambda mean, theta: -theta[np.argsort(-mean)[: len(mean) // 3]].mean(),
}


def simulate(rng, se, inflation=1.0):
    theta = 0.8 * np.log(se) + SHAPES["skewed"](rng, len(se))
    return theta + inflation * se * rng.normal(size=len(se)), theta


def true_losses(rng, se, methods, replicates):
    """For each loss, an array (replicates, methods)."""
    inflation, found = np.sqrt(1 + OMEGA), []
    for _ in range(replicates):
        estimate, theta = simulate(rng, se, inflation)
        means = [eb.shrink(estimate, inflation * se, method=name).mean for name in methods]
        found.append([[loss(mean, theta) for mean in means] for loss in LOSSES.values()])
    return dict(zip(LOSSES, np.swapaxes(found, 0, 1), strict=True))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replicates", type=int, default=200)
    parser.add_argument("--draws", type=int, default=20)
    parser.add_argument("--methods", nargs="+", default=["naive", "independent-gauss", "close"])
    options = parser.parse_args()
    methods, rng = options.methods, np.random.default_rng(0)
    se = np.exp(0.5 * rng.normal(size=ROWS))
    truths = true_losses(rng, se, methods, 5 * options.replicates)
    targets = [(method, None) for method in methods] + [(methods[-1], one) for one in methods[:-1]]

    print("| Loss | Of | Truth | Bias | Monte Carlo error | Coverage |")
    print("| --- " * 6 + "|")
    for loss, truth in truths.items():
        results = [
            eb.validate(
                simulate(rng, se)[0], se, methods=methods, loss=loss, draws=options.draws, rng=rng
            )
            for _ in range(options.replicates)
        ]
        by_method = dict(zip(methods, truth.T, strict=True))
        for method, other in targets:
            true = by_method[method] - by_method.get(other, 0)
            lower, upper = np.transpose([result.interval(method, other) for result in results])
            found = (lower + upper) / 2
            error = np.sqrt(found.var() / len(found) + true.var() / len(true))
            covered = np.mean((lower <= true.mean()) & (true.mean() <= upper))
            name = f"`{method}`" + (f" − `{other}`" if other else "")
            cells = f"{true.mean():.4f} | {found.mean() - true.mean():+.4f} | {error:.4f}"
            print(f"| {loss} | {name} | {cells} | {covered:.3f} |", flush=True)


if __name__ == "__main__":
    main()
