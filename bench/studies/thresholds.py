"""The default on tables of significant rows alone, with no option given."""

import argparse
import itertools
import warnings

import numpy as np
from scipy import stats

import empbayes as eb
from bench.data import data_path, read

THRESHOLDS = (2.0, 4.0, 5.45)
# Effects, in units of the typical se.
EFFECTS = {
    "normal, sd 1.5": lambda rng, n: rng.normal(0, 1.5, n),
    "normal, sd 3": lambda rng, n: rng.normal(0, 3, n),
    "Laplace": lambda rng, n: rng.laplace(0, 1, n),
    "t on 4 df": lambda rng, n: rng.standard_t(4, n),
    "90% zeros, sd 2.5": lambda rng, n: rng.normal(0, 2.5, n) * (rng.random(n) < 0.1),
    "gamma, one side": lambda rng, n: rng.gamma(2, 0.8, n),
}
# Of studies whose values have an sd of about 1, and the least and greatest number of those.
STUDY_EFFECTS = {
    "normal, sd 0.1": lambda rng, n: rng.normal(0, 0.1, n),
    "0.3 ± 0.2": lambda rng, n: rng.normal(0.3, 0.2, n),
    "80% zeros, Laplace 0.4": lambda rng, n: rng.laplace(0, 0.4, n) * (rng.random(n) < 0.2),
}
STUDY_SIZES = ((4, 12), (10, 60))
# Of se in the estimate, in complete tables.
SHARES = {
    "even, 0.1 to 0.4": lambda rng, n: rng.uniform(0.1, 0.4, n),
    "even, 0.03 to 0.45": lambda rng, n: rng.uniform(0.03, 0.45, n),
    "even in log, 0.1 to 0.5": lambda rng, n: 0.5 * 0.2 ** rng.random(n),
    "triangular, 0.1 to 0.35": lambda rng, n: rng.triangular(0.1, 0.3, 0.35, n),
}


def simulate(effects, threshold, rows, rng, spread=0.3):
    """(estimate, se, theta) of the first `rows` rows to pass. `spread` is the sd of log se."""
    kept = np.empty((3, 0))
    while kept.shape[1] < rows:
        theta, se = EFFECTS[effects](rng, 50_000), np.exp(rng.normal(0, spread, 50_000))
        estimate = rng.normal(theta, se)
        z = estimate / se if effects.endswith("one side") else np.abs(estimate / se)
        kept = np.c_[kept, np.stack([estimate, se, theta])[:, z > threshold]]
    return kept[:, :rows]


def t_tests(effects, sizes, rows, rng, cut=None):
    """(estimate, se, df, theta) of the first `rows` studies with p < 0.05, or with |t| > `cut`."""
    kept = np.empty((4, 0))
    while kept.shape[1] < rows:
        theta, n = STUDY_EFFECTS[effects](rng, 5000), rng.integers(sizes[0], sizes[1] + 1, 5000)
        values = rng.normal(theta, rng.lognormal(0, 0.2, 5000), (sizes[1], 5000))
        taken = np.arange(sizes[1])[:, None] < n
        estimate, se = values.mean(0, where=taken), values.std(0, ddof=1, where=taken) / np.sqrt(n)
        passed = np.abs(estimate / se) > (cut or stats.t.isf(0.025, n - 1))
        kept = np.c_[kept, np.stack([estimate, se, n - 1, theta])[:, passed]]
    return kept[:, :rows]


def with_bounded_share(shares, rows, rng):
    """(estimate, se, theta) of a complete table."""
    theta, share = rng.gamma(3, 10, rows), SHARES[shares](rng, rows)
    estimate = theta * rng.lognormal(-(share**2) / 2, share)
    return estimate, share * estimate, theta


def judge(post, theta):
    """Coverage, and the mean size over the true one, both in the direction of the estimates."""
    lower, upper = post.interval(0.95)
    sign = np.sign(post.estimate)
    return np.mean((lower <= theta) & (theta <= upper)), (sign @ post.mean) / (sign @ theta)


def public_tables():
    """(name, estimate, se, by) for each public table of estimates, whole and by its groups."""
    for path in sorted(data_path("").glob("*.csv")):
        frame = read(path.name)
        pairs = [(name.removesuffix("_se"), name) for name in frame if name.endswith("_se")]
        pairs += [(name, "se" + name[8:]) for name in frame if name.startswith("estimate")]
        pairs += [(name, "se" + name[5:]) for name in frame if name.startswith("theta")]
        groups = [
            None,
            *(name for name in ("analysis", "czname", "state", "year") if name in frame),
        ]
        for estimate, se in (pair for pair in pairs if set(pair) <= set(frame)):
            for by in groups:
                yield (
                    f"{path.name}: {estimate}, by {by}",
                    frame[estimate],
                    frame[se],
                    by and frame[by],
                )


def on_public_tables():
    found = {name: eb.fit(y, se, by=by).reported for name, y, se, by in public_tables()}
    triggered = {name: str(each) for name, each in found.items() if each is not None}
    print(f"A threshold is found in {len(triggered)} of {len(found)} public tables: {triggered}\n")


def on_complete_tables(sizes, replicates, rng):
    print("| se over the estimate | Rows | Taken for hits | Coverage | Size |")
    print("| --- " * 5 + "|")
    for shares in SHARES:
        for rows in sizes:
            runs = []
            for _ in range(replicates):
                estimate, se, theta = with_bounded_share(shares, rows, rng)
                post = eb.shrink(estimate, se)
                runs.append([post.model.reported is not None, *judge(post, theta)])
            figures = " | ".join(f"{value:.2f}" for value in np.mean(runs, axis=0))
            print(f"| {shares} | {rows:,} | {figures} |", flush=True)


def on_t_tests(rng):
    print("| Effects | Values | Rows | Recognised | Coverage | Size | Given: coverage | Size |")
    print("| --- " * 8 + "|")
    for effects, sizes in itertools.product(STUDY_EFFECTS, STUDY_SIZES):
        for rows, replicates in ((200, 20), (20_000, 2)):
            runs = []
            for _ in range(replicates):
                estimate, se, df, theta = t_tests(effects, sizes, rows, rng)
                post = eb.shrink(estimate, se, df=df)
                given = eb.shrink(estimate, se, df=df, reported=eb.Beyond(1.96))
                found = post.model.reported is not None
                runs.append([found, *judge(post, theta), *judge(given, theta)])
            figures = " | ".join(f"{value:.2f}" for value in np.mean(runs, axis=0))
            print(f"| {effects} | {sizes[0]} to {sizes[1]} | {rows:,} | {figures} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replicates", type=int, default=40)
    parser.add_argument("--rows", type=int, nargs="+", default=[30, 100, 1000])
    parser.add_argument("--spread", type=float, default=0.3)
    parser.add_argument("--seed", type=int, default=2)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    on_public_tables()
    print("| Effects | Past | Rows | Recognised | Coverage | Size | Ignored: coverage | Size |")
    print("| --- " * 8 + "|")
    rng = np.random.default_rng(options.seed)
    for effects in EFFECTS:
        for threshold in THRESHOLDS:
            for rows in options.rows:
                runs = []
                for _ in range(options.replicates):
                    estimate, se, theta = simulate(effects, threshold, rows, rng, options.spread)
                    post = eb.shrink(estimate, se)
                    ignored = eb.shrink(estimate, se, reported=eb.Beyond(0))
                    found = post.model.reported is not None
                    runs.append([found, *judge(post, theta), *judge(ignored, theta)])
                figures = " | ".join(f"{value:.2f}" for value in np.mean(runs, axis=0))
                print(f"| {effects} | {threshold:g} | {rows:,} | {figures} |", flush=True)
    print()
    on_complete_tables(options.rows, 5 * options.replicates, rng)
    print()
    on_t_tests(np.random.default_rng(options.seed))


if __name__ == "__main__":
    main()
