"""`reported=`: tables of significant rows alone."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import empbayes as eb
from bench.studies.thresholds import (
    SHARES,
    THRESHOLDS,
    judge,
    simulate,
    t_tests,
    with_bounded_share,
)
from empbayes.cli import run


def hits(effects="normal, sd 1.5", threshold=2.0, rows=1000):
    return simulate(effects, threshold, rows, np.random.default_rng(0))


@pytest.mark.parametrize("threshold", THRESHOLDS)
@pytest.mark.parametrize("effects", ["Laplace", "90% zeros, sd 2.5", "gamma, one side"])
def test_the_default_finds_the_threshold_and_corrects_for_it(effects, threshold):
    rng, runs = np.random.default_rng(0), []
    for _ in range(4):
        y, se, theta = simulate(effects, threshold, 1000, rng)
        post = eb.shrink(y, se)
        assert post.model.reported.z == pytest.approx(threshold, abs=0.03)
        assert post.model.reported.sides == (1 if "one side" in effects else 2)
        runs.append(judge(post, theta))
    coverage, size = np.mean(runs, axis=0)
    assert coverage >= 0.9
    assert size == pytest.approx(1, abs=0.1)
    assert "Only significant rows were reported" in str(post.model.summary())


@pytest.mark.parametrize("reported", [eb.Beyond(3), eb.Beyond(3, 1), eb.Beyond(-3, 1)])
def test_the_prior_is_that_of_all_the_rows(reported):
    z = np.random.default_rng(0).normal(0, np.sqrt(3), 300_000)
    z = z[(np.abs(z) if reported.sides == 2 else np.sign(reported.z) * z) > 3]
    new = np.sign(reported.z) * np.array([3.0, 4.0, 5.0])
    model = eb.fit(z, 1.0, reported=reported)
    assert model.reported == reported
    assert_allclose(model.posterior(new, 1.0).mean, new * 2 / 3, rtol=0.06)


def test_cells_do_not_bias_a_large_table():
    y, se, theta = hits("gamma, one side", rows=30_000)
    assert_allclose(judge(eb.shrink(y, se), theta), [0.95, 1], atol=0.025)


@pytest.mark.parametrize("threshold", [4, 5.45])
def test_the_sizes_of_real_hits_are_those_of_their_replication(public_data, threshold):
    hits = public_data("gwas_bmi.csv").query(f"abs(estimate / se) > {threshold}")
    post, sign = eb.shrink(data=hits), np.sign(hits.estimate)
    assert post.model.reported.z == pytest.approx(threshold, abs=0.05)
    assert sign @ post.mean == pytest.approx(sign @ hits.replication, rel=0.05)


def test_hits_from_pure_noise_are_no_discoveries():
    z = np.random.default_rng(0).normal(size=20_000)
    post = eb.shrink(z[np.abs(z) > 1.96], 1.0)
    assert not (post.svalue < 0.05).any()
    assert np.abs(post.mean).mean() < 0.3


@pytest.mark.parametrize("rows", [30, 100])
def test_a_few_hits_from_pure_noise_past_a_strict_threshold_are_seldom_discoveries(rows):
    rng = np.random.default_rng(0)
    z = stats.norm.isf(rng.random((30, rows)) * stats.norm.sf(4)) * rng.choice([-1, 1], (30, rows))
    assert np.mean([eb.shrink(each, 1.0, reported=eb.Beyond(4)).svalue < 0.05 for each in z]) < 0.05


def test_rounding_does_not_move_the_threshold_far():
    y, se, theta = hits(threshold=5.45, rows=2000)
    post = eb.shrink(y.round(1), se.round(1))
    assert judge(post, theta)[1] == pytest.approx(1, abs=0.1)


def complete_tables():
    rng = np.random.default_rng(0)
    level, counts = rng.lognormal(3, 1, 2000), rng.poisson(rng.gamma(30, 1, 2000))
    signs = rng.choice([-1, 1], 2000)
    sizes = np.random.default_rng(1).geometric(0.1, 2000) + 4
    waits = np.random.default_rng(1).exponential(1, (5000, 25))
    return {
        "means of skewed values": (waits.mean(axis=1), waits.std(axis=1, ddof=1) / 5),
        "no noise, skewed": (4 * np.random.default_rng(1).lognormal(0, 0.2, 20_000), 1.0),
        "no noise, bounded se": (np.full(100, 50.0), np.random.default_rng(1).uniform(2, 10, 100)),
        "no noise, even": (np.linspace(2, 4, 40), 1.0),
        "mean durations": (level, (level / np.sqrt(sizes)).round(4)),
        "standard deviations": (level, level / np.sqrt(2 * sizes)),
        "equal large effects": (rng.normal(6, 1, 2000), 1.0),
        "two points": (rng.normal(6 * signs, 1), 1.0),
        "uniform effects": (rng.normal(rng.uniform(5, 9, 2000), 1), 1.0),
        "whole numbers": (rng.integers(3, 11, 2000).astype(float), 1.0),
        "piled on a bound": (np.maximum(rng.normal(5, 2, 2000), 3), 1.0),
        "overstated se": (rng.normal(5, 0.2, 2000), 1.0),
        "se a share of the estimate": (level, level * rng.uniform(0.1, 0.4, 2000)),
        "counts": (counts, np.sqrt(counts)),
    }


@pytest.mark.parametrize("name", complete_tables())
def test_large_z_scores_alone_are_no_threshold(name):
    assert eb.fit(*complete_tables()[name]).reported is None


def test_thirty_hits_of_one_sign_are_recognised_and_thirty_large_effects_are_not():
    rng = np.random.default_rng(0)
    y, se, theta = simulate("gamma, one side", 4.0, 3000, rng).reshape(3, 100, 30)
    posts = [eb.shrink(*table) for table in zip(y, se, strict=True)]
    assert np.mean([post.model.reported is not None for post in posts]) > 0.75
    assert np.mean(list(map(judge, posts, theta)), axis=0)[0] > 0.9
    complete = rng.normal(rng.normal(6, 0.5, (200, 30)))
    assert sum(eb.fit(z, 1.0).reported is not None for z in complete) <= 3


@pytest.mark.parametrize(("rows", "most"), [(30, 0.15), (200, 0.05)])
def test_an_se_that_is_a_bounded_share_of_the_estimate_is_no_threshold(rows, most):
    rng = np.random.default_rng(0)
    tables = [with_bounded_share(name, rows, rng) for name in SHARES for _ in range(25)]
    posts = [eb.shrink(y, se) for y, se, _ in tables]
    assert np.mean([post.model.reported is not None for post in posts]) <= most
    sizes = [judge(post, table[2])[1] for post, table in zip(posts, tables, strict=True)]
    assert np.mean(sizes) == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("threshold", [1.96, 3.1])
def test_hits_are_recognised_whatever_their_units(threshold):
    y, se, _ = hits("Laplace", threshold, rows=300)
    unit = np.random.default_rng(0).lognormal(0, 1.5, 300)
    assert eb.fit(unit * y, unit * se).reported.z == pytest.approx(threshold, abs=0.03)


@pytest.mark.parametrize("spread", [0.0, 1.0])
def test_the_mean_may_follow_se_past_a_threshold(spread):
    rng = np.random.default_rng(0)
    se = rng.lognormal(0, 1, 4000)
    theta = rng.normal(3 * np.log(se) - 5, spread)
    y = rng.normal(theta, se)
    kept = np.abs(y / se) > 2
    post = eb.shrink(y[kept], se[kept], reported=eb.Beyond(2))
    assert judge(post, theta[kept])[0] > 0.92
    best = spread**2 * se**2 / (spread**2 + se**2)  # the true prior's squared error
    assert np.mean((post.mean - theta[kept]) ** 2) < 1.1 * best[kept].mean() + 0.05


def test_hits_of_both_signs_are_recognised_however_spread_their_se():
    rng = np.random.default_rng(0)
    tables = [simulate("normal, sd 1.5", 2.0, rows, rng, spread=1.0) for rows in [100, 1000] * 5]
    assert all(eb.fit(estimate, se).reported is not None for estimate, se, _ in tables)


def test_small_groups_share_the_tables_threshold_and_large_ones_may_have_their_own():
    low, high = hits(rows=600), hits(threshold=4.0, rows=600)
    y, se, _ = np.c_[low, high]
    by = np.r_[np.arange(600) // 6, np.full(600, 100)]
    found = eb.fit(y, se, by=by).handle.description.fit.reported_z
    assert_allclose(found, np.r_[np.full(100, 2), 4], atol=0.05)


def test_covariates_do_not_bring_the_curse_back():
    rng = np.random.default_rng(0)
    x = rng.normal(size=200_000)
    theta = rng.normal(0.5 * x, 1)
    y = rng.normal(theta, 1)
    kept = np.abs(y) > 4
    coverage, size = judge(eb.shrink(y[kept], 1.0, covariates=x[kept]), theta[kept])
    assert coverage >= 0.9
    assert size == pytest.approx(1, abs=0.1)


def test_t_statistics_past_a_threshold():
    rng = np.random.default_rng(0)
    theta, sigma = rng.normal(0, 1.5, 20_000), np.exp(rng.normal(0, 0.3, 20_000))
    y, se = rng.normal(theta, sigma), sigma * np.sqrt(rng.chisquare(12, 20_000) / 12)
    kept = np.abs(y / se) > 3
    coverage, size = judge(eb.shrink(y[kept], se[kept], df=12), theta[kept])
    assert coverage >= 0.9
    assert size == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize(
    ("cut", "reported"), [(None, None), (None, eb.Beyond(1.96)), (2.5, None), (2.5, eb.Beyond(2.5))]
)
def test_t_tests_are_chosen_by_p_value_or_by_t(cut, reported):
    y, se, df, theta = t_tests("0.3 ± 0.2", (5, 20), 5000, np.random.default_rng(0), cut)
    post = eb.shrink(y, se, df=df, reported=reported)
    coverage, size = judge(post, theta)
    assert coverage >= 0.93
    assert size == pytest.approx(1, abs=0.08)


def test_a_row_with_the_wrong_df_does_not_hide_a_cut_on_p_values():
    y, se, df, theta = t_tests("0.3 ± 0.2", (5, 20), 3000, np.random.default_rng(0))
    df[np.abs(y / se).argmin()] = 1
    assert judge(eb.shrink(y, se, df=df, reported=eb.Beyond(1.96)), theta)[0] >= 0.93


def test_the_variances_are_those_of_all_the_rows():
    rng = np.random.default_rng(0)
    y, se = rng.normal(size=100_000), np.sqrt(rng.chisquare(6, 100_000) / 6)
    kept = np.abs(y / se) > stats.t.isf(0.025, 6)
    assert np.mean(se[kept] ** 2) < 0.5
    post = eb.shrink(y[kept], se[kept], df=6, reported=eb.Beyond(1.96))
    (noise,) = post.model.handle.parameters.noise
    assert noise.variance * 7**noise.trend == pytest.approx(1, abs=0.15)
    assert np.abs(post.mean).mean() < 0.2


def test_streaming_and_diagnose_follow_a_cut_on_p_values(tmp_path):
    y, se, df, _ = t_tests("0.3 ± 0.2", (5, 20), 3000, np.random.default_rng(0))
    table, options = tmp_path / "hits.parquet", {"reported": eb.Beyond(1.96)}
    pd.DataFrame({"estimate": y, "se": se, "df": df}).to_parquet(table, row_group_size=700)
    streamed = eb.fit(data=table, df="df", **options).posterior(y, se, df=df)
    assert_allclose(streamed.mean, eb.shrink(y, se, df=df, **options).mean, atol=1e-3)
    assert eb.diagnose(y, se, df=df, **options).fit.p_value > 0.01


@pytest.mark.parametrize("rows", [50, 200, 2000])
def test_intervals_hold_effects_too_weak_to_tell_from_zeros(rows):
    rng, runs = np.random.default_rng(1), []
    for _ in range(8):
        theta = rng.normal(0, 0.2, 20 * rows)
        y = rng.normal(theta)
        kept = np.abs(y) > 1.96
        runs.append(judge(eb.shrink(y[kept], 1.0, reported=eb.Beyond(1.96)), theta[kept])[0])
    assert np.mean(runs) >= 0.92


def test_files_pickles_and_the_command_line_agree(tmp_path):
    y, se, _ = hits()
    table, model = tmp_path / "hits.parquet", tmp_path / "model.json"
    pd.DataFrame({"estimate": y, "se": se}).to_parquet(table, row_group_size=300)
    whole = eb.shrink(y, se)
    assert pickle.loads(pickle.dumps(whole.model)).reported == whole.model.reported
    assert_allclose(eb.fit(data=table).posterior(y, se).mean, whole.mean, atol=1e-3)
    assert run(["fit", str(table), "--reported-beyond", "2", "-q", "-o", str(model)]) == 0
    assert eb.load(model).reported == eb.Beyond(2)
    with pytest.raises(ValueError, match=r"every estimate / se is past ±3; one is"):
        eb.fit(data=table, reported=eb.Beyond(3))


def test_validate_is_not_misled_by_the_threshold():
    y, se, _ = hits(rows=2000)
    found = eb.validate(y, se, methods=["naive", "close"], draws=10)
    best = np.mean(1 / (1 / 1.5**2 + 0.9 / se**2))  # the posterior variance at the training se
    assert found.best == "close"
    assert found.loss["close"] == pytest.approx(best, abs=0.3)
    assert "Only significant rows" in str(found)


def test_diagnose_tests_the_fit_past_the_threshold():
    y, se, _ = hits()
    found = eb.diagnose(y, se)
    assert found.fit.p_value > 0.01
    assert found.predictive_coverage == pytest.approx(0.9, abs=0.03)
    assert found.reported.z == pytest.approx(2, abs=0.03)
    assert eb.diagnose(y, se, method="independent-gauss").fit.p_value < 0.01


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"reported": 2}, r"reported must be a threshold such as eb.Beyond\(1.96\); got 2"),
        ({"reported": eb.Beyond(4)}, "every estimate / se is past ±4; row 1 is -3"),
        ({"reported": eb.Beyond(2, 1)}, "every estimate / se is above 2; row 1 is -3"),
        ({"reported": eb.Beyond(2), "method": "ash"}, "a method other than the default"),
        ({"reported": eb.Beyond(2), "empirical_null": True}, "combined with empirical_null"),
        ({"reported": eb.Beyond(2), "se_from_estimate": True}, "combined with se_from_estimate"),
    ],
)
def test_conflicts_are_errors(options, message):
    with pytest.raises(ValueError, match=message):
        eb.fit([5.0, -3.0, 6.0], 1.0, **options)


@pytest.mark.parametrize("given", [(-2,), (np.nan,), (16,), ("2",), (2, 3), (2, True)])
def test_a_bad_threshold_is_an_error(given):
    with pytest.raises(ValueError, match=r"(z|sides) must be"):
        eb.Beyond(*given)
