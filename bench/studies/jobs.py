"""The guide's jobs on public data, each judged on rows that its fit did not see."""

import numpy as np
import pandas as pd

import empbayes as eb
from bench.data import read

SPLITS = 20
AB_SPLITS = 500  # each ships few tests, and their lifts are skewed


def value_added(rng):
    """Half of each school's pupils predict the other half's estimate."""
    pupils = read("units_hsb.csv")

    def schools(rows):
        controls = ["ses", "female", "minority"]
        return eb.ols_by_group(
            "math", controls, "school", data=rows, coefficient="intercept", slopes="common"
        )

    found = []
    for _ in range(SPLITS):
        first = pupils.groupby("school").sample(frac=0.5, random_state=rng)
        seen, held = schools(first), schools(pupils.drop(first.index))
        post = eb.shrink(seen, data=pupils, covariates=["catholic", "school_mean_ses"])
        means = {"raw": seen.estimate, "shrunk": eb.shrink(seen).mean, "covariates": post.mean}
        row = {
            f"mse, {k}": np.mean((m - held.estimate) ** 2 - held.se**2) for k, m in means.items()
        }
        z = (held.estimate - post.mean) / np.hypot(post.sd, held.se)
        found.append({**row, "within 1.96 sd": np.mean(np.abs(z) < 1.96)})
    return pd.DataFrame(found).mean()


def county_rates(rng):
    """One period's infant deaths predict the next period's."""
    counties = read("counts_sids.csv")
    post = eb.shrink(eb.rates("k", "n", data=counties))
    rates = {
        "raw": counties.k / counties.n,
        "statewide": counties.k.sum() / counties.n.sum(),
        "shrunk": post.mean,
    }
    later = counties.k2 / counties.n2
    found = {
        f"rmse per 1,000 births, {name}": 1000
        * np.sqrt(np.average((rate - later) ** 2, weights=counties.n2))
        for name, rate in rates.items()
    }
    draws = rng.poisson(post.sample(4000, rng=rng) * counties.n2.to_numpy()[:, None])
    lower, upper = np.quantile(draws, [0.025, 0.975], axis=1)
    return pd.Series({**found, "in the 95% range": counties.k2.between(lower, upper).mean()})


def meta_analysis(rng):
    """The other studies of an analysis give a range for each study's estimate."""
    found = []
    for _, studies in read("meta_analyses.csv").groupby("analysis"):
        for index, own in studies.iterrows():
            row = {"small": len(studies) < 20}
            for method in ("random-effects", "close"):
                model = eb.fit(data=studies.drop(index), method=method)
                theta = model.posterior([own.estimate], [own.se]).sample_prior(4000, rng=rng)
                lower, upper = np.quantile(rng.normal(theta, own.se), [0.025, 0.975])
                row[method] = lower <= own.estimate <= upper
            found.append({**row, "studies": 1})
    return pd.DataFrame(found).groupby("small").sum()


def ab_tests(rng):
    """Earlier tests give the prior, half of a later test's traffic decides, and the rest judges."""
    tests = read("upworthy_ab.csv").query("problem_period == 0")
    columns = ["clicks_a", "n_a", "clicks_b", "n_b"]
    model = eb.fit(eb.lifts(*columns, data=tests[tests.date < "2014-12-01"]), symmetric=True)
    later = tests.loc[tests.date >= "2014-12-01", columns]
    found = []
    for _ in range(AB_SPLITS):
        seen = later // 2
        for arm in "ab":
            clicks, views = later[f"clicks_{arm}"], later[f"n_{arm}"]
            seen[f"clicks_{arm}"] = rng.hypergeometric(clicks, views - clicks, views // 2)
        post = model.posterior(eb.lifts(*columns, data=seen))
        ship = post.select(above=0, probability=0.95)
        found.append(
            {
                "later tests": len(later),
                "shipped": ship.sum(),
                "lift, raw": _lift(seen[ship]).mean(),
                "lift, shrunk": post.mean[ship].mean(),
                "lift, held out": _lift((later - seen)[ship]).mean(),
            }
        )
    return pd.DataFrame(found).agg(["mean", "sem"]).T


def _lift(tests):
    """(n + 1) / (k + 1) is all but unbiased for 1 / p, where n / k may be infinite."""
    return tests.clicks_a / tests.n_a * (tests.n_b + 1) / (tests.clicks_b + 1) - 1


def several_metrics(rng):
    """Added noise splits each estimate in two. Errors are over that of the first as it stands."""
    tests = read("joint_asos_metrics.csv").dropna()
    estimate, se = (tests.filter(regex=f"^{name}_").to_numpy() for name in ("estimate", "se"))
    correlation = eb.fit_joint(estimate, se, error_correlation="estimate").error_correlation()
    found = []
    for _ in range(5 * SPLITS):
        noise = se * rng.multivariate_normal(np.zeros(4), correlation, len(se))
        seen, seen_se, held = estimate + noise / 2, se * np.sqrt(1.25), estimate - 2 * noise
        alone = [eb.shrink(*column).mean for column in zip(seen.T, seen_se.T, strict=True)]
        joint = eb.shrink_joint(seen, seen_se, error_correlation=correlation).mean
        alone_error, joint_error = (
            1 + np.mean(((mean - held) ** 2 - (seen - held) ** 2) / seen_se**2)
            for mean in (np.transpose(alone), joint)
        )
        found.append(
            {"alone": alone_error, "joint": joint_error, "difference": joint_error - alone_error}
        )
    return pd.DataFrame(found).agg(["mean", "sem"]).T


def variants(rng):
    """One half of UK Biobank predicts the other."""
    snps = read("gwas_bmi.csv")
    found = {}
    for name, rows in {"all": snps, "|z| > 4": snps[abs(snps.estimate / snps.se) > 4]}.items():
        post = eb.shrink(data=rows)
        sign = np.sign(rows.estimate)
        z = (rows.replication - post.mean) / np.hypot(post.sd, rows.replication_se)
        means = {"raw": rows.estimate, "shrunk": post.mean}
        noise = np.mean(rows.replication_se**2)
        found[name] = {
            "rows": len(rows),
            **{
                f"mse × 1e6, {k}": 1e6 * (np.mean((m - rows.replication) ** 2) - noise)
                for k, m in means.items()
            },
            **{f"size, {k}": np.mean(sign * m) for k, m in means.items()},
            "size, held out": np.mean(sign * rows.replication),
            "within 1.96 sd": np.mean(np.abs(z) < 1.96),
        }
    return pd.DataFrame(found)


def main():
    for job in (value_added, county_rates, meta_analysis, ab_tests, several_metrics, variants):
        print(f"\n{job.__doc__}\n{job(np.random.default_rng(0)).round(4).to_string()}", flush=True)


if __name__ == "__main__":
    main()
