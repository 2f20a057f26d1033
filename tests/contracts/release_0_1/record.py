"""Wrote the files in this folder, with release 0.1 installed. They are never written again."""

import json
import pickle
from pathlib import Path

import numpy as np

import empbayes as eb
from tests.contracts.release_0_1.scoring import scores
from tests.reference.least_squares import LeastSquares

assert eb.__version__ == "0.1.0"
HERE, ROWS, SCORED = Path(__file__).parent, 120, 6
rng = np.random.default_rng(0)
se, x = rng.uniform(0.3, 1.5, ROWS), rng.normal(size=ROWS)
kind, zone = rng.choice(["a", "b", "c"], ROWS), rng.choice(["north", "south"], ROWS)
plain = {"estimate": rng.normal(np.log(se) + x + rng.gamma(2, size=ROWS), se), "se": se}
sparse = {"estimate": rng.normal(5.0 * (rng.random(ROWS) < 0.15), se), "se": se}
covariates, df = {"x": x, "kind": kind}, rng.integers(3, 20, ROWS)
trials = rng.integers(20, 400, ROWS)
common, other = rng.binomial(trials, rng.beta(8, 20, (2, ROWS)))
rare = rng.binomial(trials, 0.004 * np.exp(0.5 * x))
vast = [2**70 if each == "north" else 1 for each in zone]

# By file name: the rows, and the other options of the fit.
CASES = {
    "default.json": (plain, {}),
    "groups.json": ({**plain, "by": zone}, {}),
    "categories.json": ({**plain, "covariates": covariates}, {}),
    "zeros.json": (sparse, {}),
    "df.json": ({**plain, "df": df}, {}),
    "bins.json": (plain, {"moments": "parametric", "shape": eb.WithinBins(bins=3)}),
    "symmetric.json": (sparse, {"method": "ash", "symmetric": True}),
    "bounds.json": (plain, {"method": "close-gauss-parametric", "bounds": (1.5, 2.0)}),
    "naive.json": (plain, {"method": "naive"}),
    "proportions.json": ({"proportions": [common, trials]}, {}),
    "rare_counts.json": ({"proportions": [rare, trials], "covariates": {"x": x}}, {}),
    "differences.json": ({"differences": [common, trials, other, trials]}, {}),
    "regressor.pickle": (
        {**plain, "covariates": covariates, "by": zone},
        {"moments": eb.Regressor(LeastSquares(), scale=LeastSquares(), folds=2)},
    ),
    "every_part.pickle": (
        {**plain, "covariates": covariates, "by": np.array(vast), "df": df},
        {"moments": "constant", "shape": eb.WithinBins(bins=2)},
    ),
}


def first_rows(value):
    if isinstance(value, dict):
        return {name: first_rows(each) for name, each in value.items()}
    return list(map(first_rows, value)) if isinstance(value, list) else value[:SCORED].tolist()


def main():
    lines = []
    for name, (rows, options) in CASES.items():
        given = [getattr(eb, k)(*rows[k]) for k in ("proportions", "differences") if k in rows]
        columns = {key: rows[key] for key in rows.keys() - {"proportions", "differences"}}
        model = eb.fit(*given, **columns, **options)
        if name.endswith(".json"):
            model.save(HERE / name)
        else:
            (HERE / name).write_bytes(pickle.dumps(model, protocol=4))
        new = first_rows(rows)
        found = {summary: values.tolist() for summary, values in scores(model, new).items()}
        record = {"rows": new, "scores": found, "printed": repr(model)}
        lines.append(f"{json.dumps(name)}: {json.dumps(record)}")
    (HERE / "expected.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
