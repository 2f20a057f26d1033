"""Shrink the Opportunity Atlas tracts, or simulated ones where that file is absent."""

import time

import numpy as np
import pandas as pd

import empbayes as eb
from bench.data import ATLAS, data_path


def simulated_tracts(count=10_000):
    """As in the Atlas, tracts with fewer children have both noisier and higher outcomes."""
    rng = np.random.default_rng(0)
    se = 0.03 * np.exp(0.6 * rng.normal(size=count))
    truth = (0.03 + 0.6 * se) * rng.gamma(4.0, 0.25, count)
    return pd.DataFrame({"estimate": rng.normal(truth, se), "se": se})


def main():
    path = data_path(ATLAS)
    print(f"Data: {ATLAS if path.exists() else 'simulated tracts'}")
    tracts = pd.read_csv(path) if path.exists() else simulated_tracts()

    for method, outputs in [("close", None), ("close-npmle", ["mean", "sd"])]:
        start = time.perf_counter()
        post = eb.shrink("estimate", "se", data=tracts, method=method)
        table = post.to_frame(outputs)
        seconds = time.perf_counter() - start
        print(f"\n{post.model.summary()}\n\n{table.head()}\n\n{method}: {seconds:.3f} s")


if __name__ == "__main__":
    main()
