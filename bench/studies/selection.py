"""The realised false discovery rate of `select(fdr=0.1)` with the default method, at 2,000 rows."""

import argparse

import numpy as np

import empbayes as eb
from bench.data import SHAPES

ROWS, FDR, SHARE = 2000, 0.1, 0.1


def sparse(share, sd=3.0):
    return lambda rng, se: (rng.random(len(se)) < share) * sd * rng.normal(size=len(se))


DESIGNS = {
    "normal": lambda rng, se: SHAPES["normal"](rng, len(se)),
    "t₃": lambda rng, se: SHAPES["t3"](rng, len(se)),
    "skewed, depends on se": lambda rng, se: np.log(se) + se**0.5 * SHAPES["skewed"](rng, len(se)),
    "50% zeros": sparse(0.5, 1.5),
    "90% zeros": sparse(0.1),
    "95% zeros, positive effects": lambda rng, se: np.abs(sparse(0.05)(rng, se)),
    "99% zeros": sparse(0.01),
    "pure noise": lambda rng, se: np.zeros(len(se)),
}
# Each rule's options, and which rows it would be right to select.
RULES = {
    f"top={SHARE}": (
        {"top": SHARE},
        lambda post, theta: theta > np.sort(theta)[-int(SHARE * ROWS) - 1],
    ),
    "above=0": ({"above": 0}, lambda post, theta: theta > 0),
    "outside=0": ({"outside": 0}, lambda post, theta: theta * post.mean > 0),
}


def replicate(rng, design):
    """For each rule, the share of selections that are wrong and their number."""
    se = np.exp(0.5 * rng.normal(size=ROWS))
    theta = design(rng, se)
    post = eb.shrink(theta + se * rng.normal(size=ROWS), se)
    for options, right in RULES.values():
        chosen = post.select(fdr=FDR, **options)
        yield np.sum(chosen & ~right(post, theta)) / max(chosen.sum(), 1), chosen.sum()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replicates", type=int, default=200)
    replicates, rng = parser.parse_args().replicates, np.random.default_rng(0)
    print(f"| Design | {' | '.join(f'`{rule}` | rows' for rule in RULES)} |")
    print("| --- " * (2 * len(RULES) + 1) + "|")
    for name, design in DESIGNS.items():
        wrong, count = np.transpose([list(replicate(rng, design)) for _ in range(replicates)])
        cells = [
            f"{rate.mean():.3f} ± {rate.std() / np.sqrt(replicates):.3f} | {rows.mean():.1f}"
            for rate, rows in zip(wrong, count, strict=True)
        ]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
