import pickle

import numpy as np
import pytest

import empbayes as eb
from bench.data import SHAPES, simulate
from empbayes.assess.dependence import dependence_tests, dependence_tests_with_df
from empbayes.assess.residuals import Residuals
from empbayes.data import read_table

QUICK = {"method": "independent-gauss"}


def draw(n, *, mean=0.0, scale=0.0, shape="normal", seed=0):
    estimate, se, theta = simulate(n, shape, seed=seed)
    return estimate - theta + mean * np.log(se) + se**scale * theta, se


@pytest.mark.parametrize("shape", ["skewed", "sparse", "cauchy"])
def test_p_values_are_uniform_without_dependence(shape):
    rng, p_values = np.random.default_rng(0), []
    for _ in range(300):
        theta = rng.standard_cauchy(400) if shape == "cauchy" else SHAPES[shape](rng, 400)
        se = np.exp(0.7 * rng.normal(size=400))
        residuals = Residuals.of(read_table(rng.normal(theta, se), se), rng)
        p_values.append(dependence_tests(residuals)[0].p_value)
    assert 0.02 <= np.mean(np.less(p_values, 0.05)) <= 0.08
    assert np.mean(p_values) == pytest.approx(0.5, abs=0.06)


def test_tells_mean_from_scale():
    in_mean = eb.diagnose(*draw(3000, mean=1.0))
    assert in_mean.p_value < 1e-10
    assert in_mean.mean.p_value < 1e-10 < 0.01 < in_mean.scale.p_value
    assert "predicts the parameter's mean." in in_mean.recommendation
    assert "new rows" in in_mean.recommendation
    in_scale = eb.diagnose(*draw(3000, scale=0.7))
    assert in_scale.scale.p_value < 1e-10 < 0.01 < in_scale.mean.p_value


def test_dependence_that_covariates_or_groups_explain():
    rng = np.random.default_rng(0)
    x = rng.integers(0, 5, 3000)
    se = np.exp(0.3 * x + 0.3 * rng.normal(size=3000) - 1)
    estimate = x + rng.normal(0, np.hypot(1, se))
    assert eb.diagnose(estimate, se, **QUICK).p_value < 1e-10
    assert eb.diagnose(estimate, se, covariates=x, **QUICK).p_value > 0.01
    assert eb.diagnose(estimate, se, by=x, **QUICK).p_value > 0.01


def test_fit():
    estimate, se, _ = simulate(4000, "bimodal", median_se=0.2)
    assert eb.diagnose(estimate, se, **QUICK).fit.p_value < 1e-6
    flexible = eb.diagnose(estimate, se)
    assert flexible.fit.p_value > 0.01
    assert flexible.predictive_coverage == pytest.approx(0.9, abs=0.015)


def test_overstated_standard_errors():
    estimate, se, theta = simulate(3000)
    assert eb.diagnose(estimate - theta, se, **QUICK).overstated.p_value > 0.01
    found = eb.diagnose(estimate - theta, np.where(se > 1.5, 2 * se, se), **QUICK)
    assert found.overstated.p_value < 1e-10
    assert found.spread_ratio == pytest.approx(0.5, abs=0.07)
    assert found.spread_band[0] > 1.4
    assert "too large to be true" in found.recommendation


def test_sorted_rows_with_equal_errors_raise_no_alarm():
    found = eb.diagnose(np.sort(np.random.default_rng(0).normal(0, 1.2, 2000)), np.ones(2000))
    assert (found.p_value, found.dependence.df) == (1, 0)
    assert found.overstated.p_value > 0.5


@pytest.mark.parametrize("n", [1, 2, 8])
def test_few_rows(n):
    found = eb.diagnose(*simulate(n)[:2])
    assert (found.to_frame().p_value > 0.01).all()
    assert "very little" in str(found)


def test_units_order_and_missing_rows():
    estimate, se = draw(500, mean=0.3)
    expected = eb.diagnose(estimate, se, **QUICK)
    moved = eb.diagnose([np.nan, *(1e8 * estimate[::-1] + 1e9)], [1, *(1e8 * se[::-1])], **QUICK)
    assert moved.dependence == pytest.approx(expected.dependence)
    assert pickle.loads(pickle.dumps(moved)).overstated == pytest.approx(expected.overstated)


def test_estimated_errors_are_not_taken_at_their_word():
    rng = np.random.default_rng(0)
    estimate, se = rng.normal(0, 1.2, 3000), np.sqrt(rng.chisquare(4, 3000) / 4)
    assert eb.diagnose(estimate, se).p_value < 1e-6
    assert eb.diagnose(estimate, se, df=4).p_value > 0.01


def test_small_df_keeps_the_level_whatever_the_law_of_the_true_errors():
    rng, p_values = np.random.default_rng(0), []
    for _ in range(40):
        se = rng.choice([0.4, 1.6], 5000)
        estimated = se * np.sqrt(rng.chisquare(4, 5000) / 4)
        table = read_table(rng.normal(0, np.hypot(1, se)), estimated, df=4)
        p_values.append(dependence_tests_with_df(table, table.df, rng)[2].p_value)
    assert np.mean(p_values) == pytest.approx(0.5, abs=0.12)


def test_small_df_still_finds_dependence():
    estimate, se = draw(3000, scale=1.0)
    df = np.where(np.arange(3000) % 10, 4, np.inf)
    estimated = se * np.sqrt(np.random.default_rng(1).chisquare(4, 3000) / 4) ** (df == 4)
    assert eb.diagnose(estimate, estimated, df=df, **QUICK).scale.p_value < 1e-6


def test_naive_has_nothing_to_diagnose():
    with pytest.raises(ValueError, match="naive"):
        eb.diagnose(*simulate(20)[:2], method="naive")


@pytest.mark.parametrize("name", ["oa_tract_kfr_top20_black.csv", "oa_tract_kfr_black.csv"])
def test_finds_the_dependence_in_the_atlas(public_data, name):
    found = eb.diagnose("estimate", "se", data=public_data(name))
    assert max(found.mean.p_value, found.scale.p_value) < 1e-10


def test_residuals_keep_their_size_beside_many_covariates():
    rng = np.random.default_rng(0)
    table = read_table(rng.normal(size=1000), 1.0, covariates=rng.normal(size=(1000, 300)))
    assert Residuals.of(table, rng).batch.estimate.var() == pytest.approx(1, abs=0.15)


def test_a_few_all_but_exact_rows_do_not_take_all_the_weight():
    """Equal thetas leave such rows no variance, and so would give them infinite weight."""
    rng = np.random.default_rng(0)
    se = np.r_[np.full(12, 1e-12), np.exp(rng.normal(0, 0.3, 600))]
    runs = (Residuals.of(read_table(rng.normal(0, se), se), rng) for _ in range(40))
    p_values = np.array([dependence_tests(run)[0].p_value for run in runs])
    assert np.mean(p_values < 0.05) <= 0.15
    assert 0.3 < p_values.mean() < 0.7
