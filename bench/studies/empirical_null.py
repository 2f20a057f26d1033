"""Wrong discoveries when every error is wider than its se says, and perhaps shifted."""

import argparse

import numpy as np

import empbayes as eb

# Effects, in units of the typical se.
EFFECTS = {
    "none": lambda rng, n: np.zeros(n),
    "10%, sd 3": lambda rng, n: rng.normal(0, 3, n) * (rng.random(n) < 0.1),
    "5%, near 4": lambda rng, n: rng.normal(4, 1, n) * (rng.random(n) < 0.05),
    "30%, t on 3 df": lambda rng, n: 2 * rng.standard_t(3, n) * (rng.random(n) < 0.3),
}
NULLS = ((1.0, 0.0), (1.2, 0.0), (1.5, 0.0), (1.5, 0.3))  # the variance and the mean of z


def simulate(effects, variance, shift, rows, rng):
    """(estimate, se, theta)."""
    theta, se = EFFECTS[effects](rng, rows), np.exp(rng.normal(0, 0.3, rows))
    return theta + se * rng.normal(shift, np.sqrt(variance), rows), se, theta


def judge(post, theta):
    """The number of rows with svalue under 0.05, and the share of those that are 0 or reversed."""
    found = post.svalue < 0.05
    return found.sum(), np.sum(found & (post.mean * theta <= 0)) / max(found.sum(), 1)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replicates", type=int, default=20)
    parser.add_argument("--rows", type=int, default=5000)
    parser.add_argument("--seed", type=int, default=2)
    options = parser.parse_args()
    print(
        "| Effects | Null's variance, shift | Fitted | Discoveries | Wrong "
        "| Without: discoveries | Wrong |"
    )
    print("| --- " * 7 + "|")
    rng = np.random.default_rng(options.seed)
    for effects in EFFECTS:
        for variance, shift in NULLS:
            runs = []
            for _ in range(options.replicates):
                estimate, se, theta = simulate(effects, variance, shift, options.rows, rng)
                post = eb.shrink(estimate, se, empirical_null=True)
                plain = judge(eb.shrink(estimate, se), theta)
                runs.append([*post.model.empirical_null, *judge(post, theta), *plain])
            mean, scale, found, wrong, plain_found, plain_wrong = np.mean(runs, axis=0)
            print(
                f"| {effects} | {variance:g}, {shift:g} | {scale**2:.2f}, {mean:.2f} | {found:.0f} "
                f"| {wrong:.3f} | {plain_found:.0f} | {plain_wrong:.3f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
