"""`means_by_group`."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import empbayes as eb
from bench.studies import effects_skewed as raw
from bench.studies.lumpy_values import judge


def draw(groups=1500):
    rng = np.random.default_rng(0)
    sizes, theta = rng.geometric(0.3, groups), rng.normal(5, 1, groups)
    sigma, group = 2 * np.exp(rng.normal(0, 0.3, groups)), np.repeat(np.arange(groups), sizes)
    return pd.DataFrame({"y": rng.normal(theta[group], sigma[group]), "unit": group}), theta


def test_the_means_and_their_errors_are_those_of_pandas():
    frame, _ = draw()
    frame.loc[frame.duplicated("unit") & (frame.index % 7 == 0), "y"] = np.nan
    found, expected = eb.means_by_group("y", "unit", data=frame), frame.groupby("unit").y
    several = found.rows > 1
    assert_allclose(found.estimate, expected.mean())
    assert_allclose(found.se[several], expected.sem()[several])
    assert_array_equal(found.df[several], expected.count()[several] - 1)


@pytest.mark.parametrize("method", ["close", "independent-gauss", "naive"])
def test_a_group_of_one_row_is_covered_like_the_others(method):
    frame, theta = draw()
    found = eb.means_by_group("y", "unit", data=frame)
    lower, upper = eb.shrink(found, method=method).interval(0.95)
    covered = (lower < theta) & (theta < upper)
    for rows in (found.rows == 1, found.rows > 1):
        assert covered[rows].mean() == pytest.approx(0.95, abs=0.025)


def test_a_lone_row_takes_the_pooled_sd_where_no_prior_can_be_fitted():
    found = eb.means_by_group([1.0, 3.0, 10.0], ["a", "a", "b"])
    assert eb.shrink(found, method="naive").sd[1] == pytest.approx(np.sqrt(2))


def test_ties_do_not_pass_for_exact_means():
    rng = np.random.default_rng(0)
    rate, group = rng.beta(2, 18, 400), np.repeat(np.arange(400), 12)
    post = eb.shrink(eb.means_by_group(0.1 * (rng.random(4800) < rate[group]), group))
    assert post.mean.mean() == pytest.approx(0.1 * rate.mean(), rel=0.15)
    assert (post.sd > 0).all()


@pytest.mark.parametrize("group", [[1, 2, 3], [1, 1, 2]])
def test_values_that_show_no_noise_are_an_error(group):
    with pytest.raises(ValueError, match="y must vary within at least one group"):
        eb.means_by_group([0.1, 0.1, 5.0], group)


@pytest.mark.parametrize("design", [raw.revenue, raw.profit, raw.sparse_spend, raw.claims])
def test_means_that_a_few_values_make_are_covered_and_selected(design):
    coverage, error, wrong = judge(design, 400, 12)
    assert coverage > 0.92
    assert error < 0.4
    assert wrong < 0.15


def lumpy(rng, chance, size=200):
    group = np.repeat(np.arange(len(chance)), size)
    return rng.lognormal(-0.5, 1, len(group)) * (rng.random(len(group)) < chance[group]), group


@pytest.mark.parametrize(("size", "most"), [(50, 0.16), (200, 0.12)])
def test_many_buyers_set_a_group_apart_but_one_vast_purchase_does_not(size, most, tmp_path):
    rng = np.random.default_rng(0)
    chance = np.r_[0.7, 0.05 * rng.lognormal(0, 0.3, 299)]
    y, group = lumpy(rng, chance, size)
    y[group.searchsorted(1)] = 0.7 * size
    rows = eb.means_by_group(y, group)
    post = eb.shrink(rows)
    lower, upper = post.interval()
    assert "pooled" in str(post.summary())
    assert 0.3 < lower[0] < 0.7 < upper[0]
    assert post.mean[0] > 0.85 * rows.estimate[0]
    assert post.mean[1] < min(most, 0.2 * rows.estimate[1])
    post.model.save(tmp_path / "model.json")
    again = eb.load(tmp_path / "model.json").posterior(rows.estimate, rows.se, df=rows.df)
    assert_array_equal(again.mean, post.mean)


@pytest.mark.parametrize("spread", [0.0, 1.4])
def test_normal_values_and_levels_far_apart_keep_their_own_variances(spread):
    rng = np.random.default_rng(0)
    scale, group = rng.lognormal(0, spread, 300), np.repeat(np.arange(300), 20)
    noise = rng.lognormal(0, 1, 6000) if spread else rng.normal(size=6000)
    rows = eb.means_by_group(scale[group] * noise, group)
    assert_array_equal(eb.shrink(rows).mean, eb.shrink(rows.estimate, rows.se, df=rows.df).mean)


@pytest.mark.parametrize("streamed", [False, True])
def test_columns_of_sparse_means_keep_their_groups_without_a_purchase(
    streamed, tmp_path, monkeypatch
):
    rng = np.random.default_rng(0)
    chance = 0.05 * rng.lognormal(0, 0.4, 2000)
    y, group = lumpy(rng, chance, size=rng.integers(8, 50, 2000))
    frame = pd.Series(y).groupby(group).agg(estimate="mean", se="sem", df="count")
    data = frame = frame.assign(df=frame.df - 1)
    if streamed:
        monkeypatch.setattr("empbayes.streaming.dataset.MOST_VALUES_HELD", 0)
        frame.to_parquet(data := tmp_path / "means.parquet", row_group_size=500)
    post = eb.fit(data=data, df="df").posterior(data=frame, df="df")
    lower, upper = post.interval()
    assert np.mean((lower < chance) & (chance < upper)) > 0.9
    assert post.mean.mean() == pytest.approx(chance.mean(), rel=0.08)


def test_outliers_to_either_side_leave_the_prior_its_zeros():
    rng = np.random.default_rng(0)
    theta, group = rng.normal(0, 5, 1000) * (rng.random(1000) < 0.05), np.repeat(range(1000), 20)
    rows = eb.means_by_group(rng.normal(theta[group], 1 + 7 * (rng.random(20_000) < 0.05)), group)
    assert np.mean((eb.shrink(rows).mean - theta) ** 2) < 0.2 * np.mean(
        (rows.estimate - theta) ** 2
    )


def test_one_df_for_all_rows_is_not_taken_for_their_size():
    rng = np.random.default_rng(0)
    trials = 20 + rng.lognormal(4.5, 1.3, 800).astype(int)
    rate = rng.binomial(trials, rng.beta(6, 294, 800)) / trials
    se = np.sqrt(rate * (1 - rate) / (trials - 1))
    with pytest.warns(eb.EmpbayesWarning, match="se = 0"):
        post = eb.shrink(rate, se, df=30)
    assert np.median(post.sd[trials > 1000] / se[trials > 1000]) < 1.5


def test_transfer_and_diagnose_know_lumpy_means_too():
    rng = np.random.default_rng(0)
    chance = 0.05 * rng.lognormal(0, 0.4, 300)
    rows = eb.means_by_group(*lumpy(rng, chance, size=rng.integers(20, 100, 300)))
    for target in (None, "leave-one-out"):
        found = eb.transfer(rows, target=target)
        assert np.mean((found.lower < chance) & (chance < found.upper)) > 0.88
    assert "far from normal" in eb.diagnose(rows).recommendation
