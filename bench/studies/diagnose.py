"""How often each test of `diagnose` rejects at level 5%, without dependence on se and with it."""

import argparse

import numpy as np

import empbayes as eb
from bench import data

SHAPES = {**data.SHAPES, "Cauchy": lambda rng, n: rng.standard_cauchy(n)}
TESTS = ["dependence", "mean", "scale", "fit", "overstated"]


def rejections(
    rng, replicates, n, shape, *, mean=0.0, scale=0.0, stated=1.0, df=None, method="close"
):
    rejected = np.zeros(len(TESTS))
    for _ in range(replicates):
        log_se = 0.5 * rng.normal(size=n)
        theta = mean * log_se + np.exp(scale * log_se) * SHAPES[shape](rng, n)
        estimate = theta + np.exp(log_se) * rng.normal(size=n)
        se = stated * np.exp(log_se) * (np.sqrt(rng.chisquare(df, n) / df) if df else 1)
        found = eb.diagnose(estimate, se, df=df, method=method, rng=rng)
        rejected += [getattr(found, test).p_value < 0.05 for test in TESTS]
    return rejected / replicates


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replicates", type=int, default=1500)
    replicates, rng = parser.parse_args().replicates, np.random.default_rng(0)
    designs = [(f"{shape}, no dependence", n, shape, {}) for n in (200, 2000) for shape in SHAPES]
    designs += [
        ("mean is 0.3 log se", 2000, "normal", {"mean": 0.3}),
        ("scale is se^0.3", 2000, "normal", {"scale": 0.3}),
        ("skewed, fitted by `close-gauss`", 2000, "skewed", {"method": "close-gauss"}),
        ("se overstated by 30%", 2000, "normal", {"stated": 1.3}),
        ("se on 4 df, no dependence", 2000, "normal", {"df": 4}),
        ("se on 4 df, mean is 0.3 log se", 2000, "normal", {"df": 4, "mean": 0.3}),
    ]
    print(f"| Design | Rows | {' | '.join(f'`{test}`' for test in TESTS)} |")
    print("| --- " * (len(TESTS) + 2) + "|")
    for name, n, shape, options in designs:
        count = replicates if name.endswith("no dependence") else max(replicates // 5, 1)
        rates = rejections(rng, count, n, shape, **options)
        print(f"| {name} | {n:,} | {' | '.join(f'{rate:.3f}' for rate in rates)} |", flush=True)
    for file in (data.ATLAS, "oa_tract_kfr_black.csv"):
        if data.data_path(file).exists():
            found = eb.diagnose("estimate", "se", data=data.read(file))
            cells = " | ".join(f"{getattr(found, test).p_value:.1g}" for test in TESTS)
            print(f"| p-values on `{file}` | {found.rows:,} | {cells} |")


if __name__ == "__main__":
    main()
