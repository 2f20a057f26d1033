"""`post.effects()` on fold changes fitted to simulated read counts, whose se are partly overstated.

python -m bench.studies.fold_changes
"""

import numpy as np

import empbayes as eb

SAMPLES = 4  # in each arm
LEAST_MEAN = 0.5  # of a count, in the weights of the fit, as in DESeq2
QUANTILES = np.array([0.1, 0.25, 0.75, 0.9])
# The sd of the true log₂ fold changes, by a gene's mean count.
SPREADS = {
    "alike": lambda mean: 0.5 + 0 * mean,
    "greater where rare": lambda mean: 0.3 + 0.5 / (1 + mean / 30),
    "absent where rare": lambda mean: 0.6 * mean / (mean + 3),
}


def simulate(genes, spread, seed):
    """(estimate, se, theta, log mean count) of the genes that have a read.

    Each arm's log mean is fitted by a negative binomial's reweighted least squares. The dispersion
    follows a trend that is too high for rare genes, as a fitted one is.
    """
    rng = np.random.default_rng(seed)
    rare = rng.random(genes) < 0.6
    mean = np.exp(np.where(rare, rng.normal(-0.5, 2.2, genes), rng.normal(5.8, 1.6, genes)))
    theta = SPREADS[spread](mean) * rng.standard_t(4, genes) / np.sqrt(2)
    expected = mean * 2 ** (np.outer([-0.5, 0.5], theta))
    shape = 1 / (0.02 + 0.5 / (1 + mean))
    counts = rng.poisson(expected * rng.gamma(shape, 1 / shape, (SAMPLES, 2, genes))).mean(axis=0)
    seen = counts.any(axis=0)
    counts, theta = counts[:, seen], theta[seen]
    base = counts.mean(axis=0)
    fitted = np.maximum(counts, LEAST_MEAN)
    logs = np.log2(fitted) + (counts / fitted - 1) / np.log(2)
    dispersion = np.minimum(0.02 + 0.5 / (1 + base) + 3 / (base + base**2 / 3), 10)
    se = np.sqrt(np.sum(1 / fitted + dispersion, axis=0) / SAMPLES) / np.log(2)
    return logs[1] - logs[0], se, theta, np.log(base)


def main():
    print("spread, moments | the true quantiles | those found | coverage of quantiles, sd")
    for spread in SPREADS:
        for moments in ("spline", eb.Spline(on="expression"), "constant"):
            runs = []
            for seed in range(10):
                estimate, se, theta, expression = simulate(40_000, spread, seed)
                data = {"estimate": estimate, "se": se, "expression": expression}
                found = eb.shrink(data=data, moments=moments, threads=1).effects()
                truth, (values, lower, upper) = (
                    np.quantile(theta, QUANTILES),
                    found.quantile(QUANTILES),
                )
                inside = np.mean((lower <= truth) & (truth <= upper))
                runs.append(
                    [*truth, *values, inside, found.sd.lower < theta.std() < found.sd.upper]
                )
            parts = np.split(np.mean(runs, axis=0).round(2), [4, 8])
            print(spread, moments, *parts, sep=" | ", flush=True)


if __name__ == "__main__":
    main()
