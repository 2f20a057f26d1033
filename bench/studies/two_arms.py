"""Lifts and differences from rare counts: coverage, wrong signs, and discoveries in A/A tests."""

import numpy as np

import empbayes as eb

ROWS, TABLES, FDR = 2000, 20, 0.05
# The typical rate, and each arm's trials. Over a half, it is the failures that are multiplied.
DESIGNS = [
    (0.001, 1500, 1500),
    (0.001, 2700, 300),
    (0.001, 300, 2700),
    (0.005, 1500, 1500),
    (0.005, 3000, 300),
    (0.95, 300, 300),
    (0.95, 2000, 200),
]
LOG_RATIOS = {
    "normal": lambda rng: rng.normal(0, 0.3, ROWS),
    "sparse": lambda rng: rng.normal(0, 1, ROWS) * (rng.random(ROWS) < 0.2),
    "small": lambda rng: rng.normal(0.05, 0.1, ROWS),
    "A/A": lambda rng: np.zeros(ROWS),
}


def judge(design, law, rng):
    rate, trials_a, trials_b = design
    base = min(rate, 1 - rate) * rng.lognormal(0, 0.4, ROWS)
    changed = np.minimum(base * np.exp(law(rng)), 0.99)
    if rate > 0.5:
        base, changed = 1 - base, 1 - changed
    arms = rng.binomial(trials_a, changed), trials_a, rng.binomial(trials_b, base), trials_b
    for make, truth in (eb.differences, changed - base), (eb.lifts, changed / base - 1):
        post = eb.shrink(make(*arms), threads=1)
        lower, upper = post.interval()
        found = post.select(outside=0, fdr=FDR)
        wrong = found & (np.where(post.prob_positive > 0.5, 1, -1) != np.sign(truth))
        yield np.mean((lower <= truth) & (truth <= upper)), found.sum(), wrong.sum()


def main(seed=1):
    print(
        "| Rate, trials | Log ratios | Coverage: differences | lifts | Wrong: differences | lifts |"
    )
    print("| --- " * 6 + "|")
    rng = np.random.default_rng(seed)
    for design in DESIGNS:
        for name, law in LOG_RATIOS.items():
            tables = np.array([list(judge(design, law, rng)) for _ in range(TABLES)])
            cells = [f"{coverage:.3f}" for coverage in tables[..., 0].mean(axis=0)]
            cells += [f"{wrong:.0f} of {found:.0f}" for _, found, wrong in tables.sum(axis=0)]
            print(f"| {design} | {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
