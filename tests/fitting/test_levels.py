"""The default's levels and slopes, against the mixed model's own dense equations."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import empbayes as eb
from bench.studies.levels import shrink_by_levels, three_levels
from empbayes.cli import run

NAMES = ["region", "group"]


def table(sizes, seed=0, **options):
    rng = np.random.default_rng(seed)
    estimate, se, theta, codes = three_levels(rng, sizes, **options)
    x = rng.normal(size=len(se))
    columns = {"estimate": estimate + x, "se": se, "theta": theta + x, "x": x}
    return pd.DataFrame(columns | dict(zip(NAMES, codes, strict=True)))


def fit(data, **options):
    return eb.fit(data=data, covariates=[*NAMES, "x"], categorical=NAMES, **options)


@pytest.mark.parametrize("crossed", [False, True])
def test_posteriors_are_those_of_hendersons_equations(crossed):
    rows = table(np.tile([1, 2, 5, 20], 100), crossed=crossed)
    model = fit(rows)
    found, post = model.coefficients, model.posterior(data=rows)
    z = np.hstack([np.eye(rows[name].max() + 1)[rows[name]] for name in NAMES])
    z = np.column_stack([z, rows.x, np.ones(len(rows))])
    sds = np.repeat([found.level_sd[name] for name in NAMES], [40, 400])
    estimate, se = rows.estimate.to_numpy(), rows.se.to_numpy()
    precision = 1 / (0.49 + se**2)
    covariance = np.linalg.inv(z.T * precision @ z + np.diag([*sds**-2, 0, 0]))
    mean, sd = covariance @ (z.T * precision @ estimate), np.sqrt(np.diag(covariance))

    # Restricted likelihood is stationary where each category's E Σ u² is its levels times its sd².
    squares = (mean**2 + sd**2)[:-2] / sds**2
    assert_allclose([squares[:40].mean(), squares[40:].mean()], 1, atol=0.04)
    assert found.names[:2] == ("region[0]", "region[1]")
    assert np.sqrt(np.mean(((found.estimate - mean[:-1]) / sd[:-1]) ** 2)) < 0.1
    assert_allclose(found.se, sd[:-1], rtol=0.1)

    kept = precision * se**2  # of the error in m
    theta = estimate - kept * (estimate - z @ mean)
    variance = 0.49 * kept + kept**2 * np.sum(z @ covariance * z, axis=1)
    assert np.sqrt(np.mean((post.mean - theta) ** 2 / variance)) < 0.1
    assert np.mean(np.abs(post.sd / np.sqrt(variance) - 1)) < 0.03


def test_a_level_with_one_row_still_shrinks_it():
    rng = np.random.default_rng(0)
    estimate = rng.normal(0, 2**0.5, 2000)
    post = shrink_by_levels(estimate, np.ones(2000), [np.arange(2000)])
    assert np.polyfit(estimate, post.mean, 1)[0] == pytest.approx(0.5, abs=0.04)
    assert np.mean(post.sd**2) == pytest.approx(0.5, abs=0.05)


def test_a_level_far_out_keeps_its_effect_and_the_rest_are_still_shrunk():
    rng = np.random.default_rng(0)
    level = np.arange(2000) // 10
    theta = rng.normal(0, 0.3, 200)[level] + 1e4 * (level == 7)
    found = shrink_by_levels(rng.normal(theta, 1), np.ones(2000), [level]).model.coefficients
    assert found["level 0[7]"].estimate == pytest.approx(1e4, abs=1.5)
    assert found.level_sd["level 0"] == pytest.approx(0.3, abs=0.1)


@pytest.mark.parametrize("sd", [1e3, 1e6])
def test_levels_far_apart_leave_the_spread_within_them(sd):
    rng = np.random.default_rng(0)
    estimate, se, theta, codes = three_levels(rng, np.full(100, 20), (sd, sd, 0.7))
    post = shrink_by_levels(estimate, se, codes)
    assert np.mean((post.mean - theta) ** 2) < 0.4
    assert np.mean(post.sd**2) < 0.4


def test_new_rows_and_new_levels_are_covered():
    rows = table(np.full(2000, 4))
    new_region, new_group = rows.region % 4 == 0, rows.group % 10 == 0
    new_row = rows.index % 4 == 0
    model = fit(rows[~(new_region | new_group | new_row)])
    with pytest.raises(ValueError, match="'region' has a label unseen"):
        model.posterior(data=rows)
    for se in (rows.se, np.inf):
        lower, upper = model.posterior(data=rows.assign(se=se), unseen="prior").interval()
        inside = (lower < rows.theta) & (rows.theta < upper)
        for kind in (new_region, new_group & ~new_region, new_row & ~new_group & ~new_region):
            assert 0.92 < inside[kind].mean() < 0.98


def test_a_new_level_is_scored_alike_from_a_file_and_in_batches(tmp_path):
    rows = table(np.full(100, 4))
    model = fit(rows[rows.group > 20])
    expected = model.posterior(data=rows, unseen="prior").mean
    model.save(tmp_path / "model.json")
    rows.to_parquet(tmp_path / "rows.parquet")
    loaded = eb.load(tmp_path / "model.json")
    streamed = loaded.posterior(data=tmp_path / "rows.parquet", unseen="prior")
    assert_array_equal(streamed.mean, expected)
    assert loaded.coefficients.level_sd == model.coefficients.level_sd

    paths = [str(tmp_path / name) for name in ("model.json", "rows.parquet", "out.parquet")]
    assert run(["score", *paths[:2], "-o", paths[2], "--unseen", "prior", "--outputs", "mean"]) == 0
    assert_array_equal(pd.read_parquet(paths[2]).iloc[:, -1], expected)


def test_only_the_default_has_a_prior_for_new_levels():
    rows = table(np.full(20, 10))
    with pytest.raises(ValueError, match="needs a prior for the levels"):
        fit(rows, method="independent-gauss").posterior(data=rows, unseen="prior")
    with pytest.raises(ValueError, match="unseen must be"):
        fit(rows).posterior(data=rows, unseen="zero")


def test_a_level_that_a_group_lacks_is_new_there():
    rows = table(np.full(200, 4)).assign(half=lambda each: each.region % 2)
    model = fit(rows, by="half")
    moved = rows[rows.half == 0].assign(half=1)
    alone = fit(rows[rows.half == 1]).posterior(data=moved, unseen="prior")
    post = model.posterior(data=moved)
    assert_allclose([post.mean, post.sd], [alone.mean, alone.sd], atol=1e-6)


def test_threads_and_partitions_change_nothing():
    import dask.dataframe as dd

    rows = table(np.full(1000, 200), crossed=True).sample(frac=1, random_state=0)
    model = fit(rows, threads=1)
    assert fit(rows, threads=2).handle.to_json() == model.handle.to_json()
    in_parts = fit(dd.from_pandas(rows.reset_index(drop=True), npartitions=3))
    assert_allclose(in_parts.coefficients.estimate, model.coefficients.estimate, atol=1e-4)


@pytest.mark.parametrize("side", [1, -1])
def test_a_skewed_covariate_may_act_through_its_log(side):
    rng = np.random.default_rng(0)
    z = rng.normal(size=4000)
    by = np.arange(4000) % 2
    x = side * np.where(by, np.exp(2 * z), z)  # skewed in one group only
    theta = rng.normal(z, 0.5)
    post = eb.shrink(rng.normal(theta, 1), 1.0, covariates=x, by=by)
    lower, upper = post.interval()
    assert np.mean((post.mean - theta) ** 2) < 1.15 * 0.2  # the oracle's; without x it is 0.56
    assert np.mean(((lower < theta) & (theta < upper))[z > 1.7]) > 0.9


def test_a_skewed_covariate_and_its_log_keep_their_own_slopes():
    rng = np.random.default_rng(0)
    z = rng.normal(size=4000)
    covariates = {"x": np.exp(z), "log x": z}
    found = eb.fit(rng.normal(z + np.exp(z) / 2, 1.2), 1.0, covariates=covariates).coefficients
    assert_allclose(found.estimate, [0.5, 1], atol=0.08)
    assert found.se.max() < 0.04
