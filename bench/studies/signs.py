"""How often the default's discoveries (svalue < 0.1) are zero or of the wrong sign, at n = 2,000.

python -m bench.studies.signs [--replicates 100]
"""

import argparse
import itertools

import numpy as np

import empbayes as eb
from bench.studies.default import print_table

ROWS = 2_000
# The share of exact zeros, and the mean and sd of the other effects.
EFFECTS = {
    "dense": (0.0, 0.0, 1.5),
    "50% zeros": (0.5, 0.0, 2.5),
    "90% zeros": (0.9, 0.0, 3.0),
    "90% zeros, the rest near 2": (0.9, 2.0, 0.5),
    "99% zeros": (0.99, 0.0, 4.0),
    "99% zeros, the rest near 3": (0.99, 3.0, 1.0),
    "pure noise": (1.0, 0.0, 0.0),
}


def measure(effects, log_se_sd, replicates):
    zeros, mean, sd = EFFECTS[effects]
    rng = np.random.default_rng(7)
    shape = (replicates, ROWS)
    theta = (rng.random(shape) >= zeros) * rng.normal(mean, sd, shape)
    se = np.exp(log_se_sd * rng.normal(size=shape))
    replicate = np.repeat(np.arange(replicates), ROWS)
    post = eb.shrink(rng.normal(theta, se).ravel(), se.ravel(), by=replicate)
    found = np.empty(shape, dtype=bool)
    # svalue pools the rows that it is given, so it is taken within each replicate.
    lfsr = post.lfsr.reshape(shape)
    order = np.argsort(lfsr, axis=1)
    running = np.cumsum(np.take_along_axis(lfsr, order, 1), axis=1) / np.arange(1, ROWS + 1)
    np.put_along_axis(found, order, running < 0.1, 1)
    sign = np.where(post.sf(0.0) > 1 - post.sf(0.0) - post.lfdr, 1, -1).reshape(shape)
    wrong = (found & (sign * theta <= 0)).sum(axis=1) / np.maximum(found.sum(axis=1), 1)
    return [
        effects,
        "unequal" if log_se_sd else "equal",
        f"{wrong.mean():.3f} ± {wrong.std() / np.sqrt(replicates):.3f}",
        f"{found.sum(axis=1).mean():.1f}",
        f"{post.lfdr.mean():.2f}",
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replicates", type=int, default=100)
    replicates = parser.parse_args().replicates
    print_table(
        ["Effects", "se", "Share wrong", "Discoveries", "Mean `lfdr`"],
        [measure(*cell, replicates) for cell in itertools.product(EFFECTS, (0.0, 0.5))],
    )


if __name__ == "__main__":
    main()
