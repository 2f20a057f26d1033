"""`empirical_null=True`."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import empbayes as eb
from bench.studies.empirical_null import judge, simulate
from empbayes.cli import run


def inflated(variance=1.5, shift=0.3, rows=5000, seed=0):
    return simulate("10%, sd 3", variance, shift, rows, np.random.default_rng(seed))


@pytest.mark.parametrize(("variance", "shift"), [(1.0, 0.0), (1.2, 0.0), (1.5, 0.3), (4.0, -1.0)])
def test_the_null_is_recovered_and_discoveries_hold(variance, shift):
    runs = []
    for seed in range(12):
        y, se, theta = inflated(variance, shift, seed=seed)
        post = eb.shrink(y, se, empirical_null=True)
        runs.append([*post.model.empirical_null, *judge(post, theta)])
    mean, scale, found, wrong = np.mean(runs, axis=0)
    assert_allclose([mean, scale], [shift, np.sqrt(variance)], atol=0.06)
    assert found > 10
    assert wrong <= 0.07


def test_rows_score_as_the_corrected_ones_would():
    y, se, _ = inflated()
    post = eb.shrink(y, 1.0 + 0 * se, empirical_null=True)
    shift, scale = post.model.empirical_null
    assert_allclose(post.mean, eb.shrink(y - shift, scale).mean, atol=0.05)
    assert f"z has shift {shift:.3g} and scale {scale:.3g}" in str(post.model.summary())
    assert post.model.posterior(3.0, 0.0).mean == 3


def test_each_group_has_its_own_null():
    y, se, _ = np.c_[inflated(1.0, 0.0), inflated(2.25, 0.5)]
    model = eb.fit(y, se, by=np.arange(10_000) // 5000, empirical_null=True)
    assert_allclose(model.empirical_null, [[0, 0.5], [1, 1.5]], atol=0.08)


def test_with_df_the_null_is_a_wider_t():
    rng = np.random.default_rng(0)
    sigma = np.sqrt(4 / rng.chisquare(4, 5000))
    y, se = rng.normal(0, 1.3 * sigma), sigma * np.sqrt(rng.chisquare(4, 5000) / 4)
    post = eb.shrink(y, se, df=4, empirical_null=True)
    assert_allclose(post.model.empirical_null, [0, 1.3], atol=0.06)
    assert not (post.svalue < 0.05).any()


@pytest.mark.parametrize("y", [[3.0], [1.0, 2.0], [0.0] * 50, [1e9, 2e9, 3e9]])
def test_tables_that_show_no_null_stay_finite(y):
    assert np.isfinite(eb.shrink(y, 1.0, empirical_null=True).interval()).all()


def test_files_and_the_command_line_keep_it(tmp_path):
    y, se, _ = inflated()
    table, path = tmp_path / "z.parquet", tmp_path / "model.json"
    pd.DataFrame({"estimate": y, "se": se}).to_parquet(table, row_group_size=2000)
    post = eb.shrink(y, se, empirical_null=True)
    post.model.save(path)
    assert_array_equal(eb.load(path).posterior(y, se).mean, post.mean)
    assert run(["fit", str(table), "--empirical-null", "-q", "-o", str(path)]) == 0
    assert_allclose(eb.load(path).empirical_null, post.model.empirical_null, atol=1e-3)


def test_validate_and_diagnose_use_the_fitted_null():
    y, se, theta = inflated(2.0)
    error = np.mean((eb.shrink(y, se, empirical_null=True).mean - theta) ** 2)
    found = eb.validate(y, se, methods=["naive", "close"], empirical_null=True, draws=8)
    assert found.loss["close"] == pytest.approx(error, abs=0.25)
    diagnosis = eb.diagnose(y, se, empirical_null=True)
    assert diagnosis.predictive_coverage == pytest.approx(0.9, abs=0.015)


def test_other_methods_refuse_it():
    with pytest.raises(ValueError, match="empirical_null=True cannot be combined with a method"):
        eb.fit([1.0, 2.0], 1.0, method="ash", empirical_null=True)
