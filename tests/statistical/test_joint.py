"""The joint fit on simulated tables, whose effects are known."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

import empbayes as eb
from bench.studies.joint import alone, covered
from bench.studies.joint_counts import DESIGNS, judge, rates
from bench.studies.joint_designs import (
    exchangeable,
    experiments,
    levels,
    normal,
    proportional,
    simulate,
)


@pytest.mark.parametrize(
    ("prior", "most"),
    [
        *[("factors", 0.75), ("clusters", 0.45), ("curve", 0.5), ("precision", 0.95)],
        *[("mash", 0.7), ("unrelated", 1.02), ("unrelated_sparse", 1.03)],
    ],
)
def test_it_beats_each_column_alone_and_covers(prior, most):
    given = simulate(prior, 1500, 6, 5, rho=0.2, missing=0.1)
    post = eb.shrink_joint(given.estimate, given.se, error_correlation=given.correlation)
    seen, theta = ~np.isnan(given.estimate), given.theta
    errors = [np.sum((m - theta)[seen] ** 2) for m in (post.mean, alone(given.estimate, given.se))]
    assert errors[0] < most * errors[1]
    inside = covered(post.interval(), theta)
    assert inside[seen].mean() > 0.935
    assert inside[~seen].mean() > 0.92  # of 900 cells
    assert covered(post.contrast({0: 1, 5: -1}).interval(), theta[:, 0] - theta[:, 5]).mean() > 0.93
    # A row's false signs come together, so one table has too few to judge.
    false = list((post.mean * theta <= 0)[post.lfsr < 0.05])
    for seed in (6, 7, 8):
        given = simulate(prior, 1500, 6, seed, rho=0.2, missing=0.1)
        post = eb.shrink_joint(given.estimate, given.se, error_correlation=given.correlation)
        false.extend((post.mean * given.theta <= 0)[post.lfsr < 0.05])
    assert np.mean(false) < 0.02


@pytest.mark.parametrize("prior", ["factors", "precision", "mash", "unrelated"])
def test_the_correlation_is_that_of_the_effects(prior):
    given = simulate(prior, 6000, 3, 5, rho=0.5)
    model = eb.fit_joint(given.estimate, given.se, error_correlation=given.correlation)
    assert_allclose(model.correlation(), np.corrcoef(given.theta.T), atol=0.08)


@pytest.mark.parametrize(("prior", "rho"), [("mash", 0.6), ("correlated", 0.0), ("precision", 0.5)])
def test_the_correlation_of_errors_is_estimated(prior, rho):
    given = simulate(prior, 3000, 4, 5, rho)
    model = eb.fit_joint(given.estimate, given.se, error_correlation="estimate")
    assert_allclose(model.error_correlation(), given.correlation, atol=0.1)


def test_an_estimated_correlation_of_errors_covers_with_few_rows_for_each_column():
    rng, inside = np.random.default_rng(5), []
    for _ in range(6):
        theta, se = normal(rng, 60, exchangeable(20, 0.8)), rng.uniform(0.5, 1.5, (60, 20))
        y = theta + se * normal(rng, 60, exchangeable(20, 0.3))
        post = eb.shrink_joint(y, se, error_correlation="estimate")
        inside.append(covered(post.interval(), theta).mean())
    assert np.mean(inside) > 0.9


@pytest.mark.parametrize("d", [2, 5])
def test_a_correlation_of_errors_that_only_se_reveals_is_found(d):
    rng = np.random.default_rng(5)
    se = rng.uniform(0.6, 1.4, (10_000, d))
    y = rng.normal(size=se.shape) + se * normal(rng, 10_000, exchangeable(d, 0.7))
    model = eb.fit_joint(y, se, error_correlation="estimate")
    assert_allclose(model.error_correlation(), exchangeable(d, 0.7), atol=0.13)


@pytest.mark.parametrize(("rows", "d"), [(5, 2), (1000, 2), (1000, 6)])
def test_a_correlation_of_errors_that_nothing_reveals_is_refused(rows, d):
    rng = np.random.default_rng(5)
    y = rng.normal(size=(rows, d)) + normal(rng, rows, exchangeable(d, 0.7))
    with pytest.raises(ValueError, match="cannot be estimated from these rows"):
        eb.fit_joint(y, 1.0, error_correlation="estimate")
    with pytest.raises(ValueError, match="from the rows of group 'a'"):
        eb.fit_joint(y, 1.0, error_correlation="estimate", by=["a"] * rows)


@pytest.mark.parametrize(("rows", "most"), [(300, 1.0), (3000, 0.57)])
def test_a_column_that_is_measured_only_where_another_is_high(rows, most):
    rng = np.random.default_rng(5)
    theta, se = normal(rng, rows, exchangeable(2, 0.9)), rng.uniform(0.2, 0.4, (rows, 2))
    y = rng.normal(theta, se)
    unseen = y[:, 1] < 1
    y[unseen, 0] = np.nan
    post = eb.shrink_joint(y, se, error_correlation=0.0)
    assert covered(post.interval(), theta)[unseen, 0].mean() > 0.93
    assert np.sqrt(np.mean((post.mean - theta)[unseen, 0] ** 2)) < most  # the oracle's is 0.51


@pytest.mark.parametrize("far", [15, 1e3, 1e9])
def test_a_stray_moves_neither_the_other_rows_nor_its_own(far):
    given = simulate("factors", 1000, 3, 5, rho=0.5)
    y, se = given.estimate.copy(), given.se
    clean = eb.shrink_joint(y, se, error_correlation=0.5)
    y[0, 0] = np.nan
    without = clean.model.posterior(y[:1], se[:1])
    y[0, 0] = far
    for post in eb.shrink_joint(y, se, error_correlation=0.5), clean.model.posterior(y, se):
        errors = [np.mean((each.mean - given.theta)[1:] ** 2) for each in (post, clean)]
        assert errors[0] < 1.03 * errors[1]
        assert post.mean[0, 0] == pytest.approx(far, abs=se[0, 0])
        assert_allclose(post.mean[0, 1:], without.mean[0, 1:], atol=0.3)
    assert_allclose(clean.model.posterior([[far, -far, far]], 1).mean, [[far, -far, far]], atol=1)


@pytest.mark.parametrize("tiny", [0.0, 1e-12, 1e-9])
@pytest.mark.parametrize("slope", [0, 3])
def test_exact_cells_sharpen_the_rest_of_their_rows(tiny, slope):
    rng = np.random.default_rng(5)
    x, se = rng.normal(size=1000), rng.uniform(0.5, 1.5, (1000, 3))
    theta = slope * x[:, None] + normal(rng, 1000, exchangeable(3, 0.8))
    se[:200, 0] = tiny
    y = theta + se * normal(rng, 1000, exchangeable(3, 0.5))
    post = eb.shrink_joint(y, se, error_correlation=0.5, covariates=x if slope else None)
    assert covered(post.interval(), theta)[:200, 1:].mean() > 0.91
    errors = (post.mean - theta)[:, 1:] ** 2
    assert errors[:200].mean() < 0.75 * errors[200:].mean()


def test_a_sparse_prior_scores_a_precise_cell_as_it_does_a_nearly_precise_one():
    given = simulate("mash", 600, 4, 0, rho=0.4)
    model = eb.fit_joint(given.estimate, given.se, error_correlation=given.correlation)
    assert model.handle.outline(0)[1]
    loose, tight = (
        model.posterior([[3.0, 0.3, -0.2, 0.1]], [[se, 1, 1, 1]]) for se in (1e-4, 1e-8)
    )
    assert_allclose(tight.mean, loose.mean, atol=0.01)
    assert_allclose(tight.sd, loose.sd * [1e-4, 1, 1, 1], rtol=0.02)


@pytest.mark.parametrize(("sd", "rho"), [(0.3, 0.5), (0.6, 0.8), (0.6, 0.0)])
def test_a_covariate_that_shares_the_noise_keeps_intervals_wide(sd, rho):
    rng = np.random.default_rng(5)
    theta = sd * normal(rng, 3000, exchangeable(2, 0.1))
    y = theta + normal(rng, 3000, exchangeable(2, rho))
    post = eb.shrink(y[:, 0], 1.0, covariates=y[:, 1])
    assert covered(post.interval(), theta[:, 0]).mean() > 0.92
    assert ("shrink_joint" in str(post.model.summary())) == (rho > 0)


@pytest.mark.parametrize("rows", [300, 3000])
def test_small_effects_beside_large_ones_are_not_taken_for_exact_zeros(rows):
    rng = np.random.default_rng(0)
    large = (rng.random((rows, 1)) < 0.1) * rng.normal(0, 4, (rows, 1))
    theta = large + rng.normal(0, 1.4 / rows**0.25, (rows, 4))
    post = eb.shrink_joint(rng.normal(theta), np.ones((rows, 4)), error_correlation=0)
    lower, upper = post.interval(0.95)
    assert np.mean((lower <= theta) & (theta <= upper)) >= 0.88


def test_the_zeros_beside_a_row_s_one_effect_keep_their_width():
    rng = np.random.default_rng(0)
    large = rng.normal(0, 8, (400, 1)) * np.eye(4)[rng.integers(4, size=400)]
    theta = large * (rng.random((400, 1)) < 0.5) + rng.normal(0, 0.15, (400, 4))
    post = eb.shrink_joint(rng.normal(theta), 1.0, error_correlation=0)
    assert post.model.handle.outline(0)[1]
    for ends, truth in [
        (post.interval(), theta),
        (post.contrast({0: 1, 1: -1}).interval(), theta[:, 0] - theta[:, 1]),
    ]:
        assert np.min(ends[1] - ends[0]) > 0.5
        assert covered(ends, truth).mean() > 0.94


def test_few_rows_with_heavy_tails_and_spread_se_beat_each_column_alone():
    errors, inside = np.zeros(2), []
    for seed in range(20):
        given = experiments(100, 4, seed)
        post = eb.shrink_joint(given.estimate, given.se, error_correlation=given.correlation)
        means = np.array([post.mean, alone(given.estimate, given.se)])
        errors += np.sum(((means - given.theta) / given.se) ** 2, axis=(1, 2))
        inside.append(covered(post.interval(), given.theta).mean())
    assert errors[0] < 0.96 * errors[1]
    assert np.mean(inside) > 0.935


def test_a_cell_without_an_se_takes_its_scale_from_its_row():
    given, absent = experiments(1500, 4, 0), np.arange(1500) < 500
    y, se = given.estimate.copy(), given.se.copy()
    y[absent, 0] = se[absent, 0] = np.nan
    post = eb.shrink_joint(y, se, error_correlation=given.correlation)
    inside = covered(post.interval(), given.theta)[:, 0]
    assert inside[absent & (given.se[:, 1] > 2)].mean() > 0.88
    again = pickle.loads(pickle.dumps(post.model)).posterior(y, se)
    assert_allclose(again.sd, post.sd, rtol=1e-12)


def test_a_contrast_of_sparse_columns_that_stand_alone_keeps_its_tails():
    given = simulate("unrelated_sparse", 6000, 3, 1)
    post = eb.shrink_joint(given.estimate, given.se, error_correlation=given.correlation)
    draw = post.sample(5, rng=0) @ [1, 0, -1]
    assert covered(post.contrast([1, 0, -1]).interval(), draw.T).mean() > 0.941


def fits(design, rows, **options):
    """Tables with about 1,000 rows in all, or 20 small ones, each with its posterior."""
    for seed in range(100, 100 + np.clip(1000 // rows, 1, 20)):
        given = design(rows, 4, seed, **options)
        yield given, eb.shrink_joint(given.estimate, given.se, error_correlation=given.correlation)


@pytest.mark.parametrize(("rows", "most"), [(8, 1.0), (30, 0.85), (300, 0.75), (3000, 0.7)])
def test_the_largest_of_widely_spread_levels_keep_their_values(rows, most):
    errors, inside = [], []
    for given, post in fits(levels, rows):
        largest = given.estimate >= np.sort(given.estimate, axis=None)[-4]
        assert np.mean(np.abs(post.mean / given.estimate - 1)[largest]) < 0.3
        errors.append(((post.mean - given.theta) / given.se) ** 2)
        inside.append(covered(post.interval(), given.theta))
    assert np.mean(errors) < most
    assert np.mean(inside) > 0.93


@pytest.mark.parametrize("rows", [300, 3000])
def test_an_se_that_is_a_share_of_its_estimate_leaves_intervals_wide(rows):
    for given, post in fits(levels, rows, se_from_estimate=True):
        assert covered(post.interval(), given.theta).mean() > 0.9  # y ± 1.96 se covers 0.94
        difference = given.theta[:, 0] - given.theta[:, 1]
        assert covered(post.contrast({0: 1, 1: -1}).interval(), difference).mean() > 0.88
        again = pickle.loads(pickle.dumps(post.model)).posterior(given.estimate, given.se)
        assert_allclose(again.sd, post.sd, rtol=1e-12)


def test_counts_with_their_roots_as_se_cover():
    rng = np.random.default_rng(5)
    theta = np.exp(5 + 1.5 * normal(rng, 1000, exchangeable(4, 0.8)))
    counts = rng.poisson(theta)
    post = eb.shrink_joint(counts, np.sqrt(np.maximum(counts, 1)), error_correlation=0.0)
    assert covered(post.interval(), theta).mean() > 0.91


@pytest.mark.parametrize(
    "name",
    [
        *["rates, widely spread", "rates, own exposures", "rates, exposures vary", "plain counts"],
        *["proportions near 0.05", "percentages near 90", "levels, own sizes", "lifts"],
        *["correlations", "rates beside scores", "beside levels", "levels, se from theta"],
    ],
)
def test_columns_from_raw_counts_beat_their_estimates_and_cover(name):
    over_raw, over_alone, *coverages = judge(DESIGNS[name], 1000, 4, np.random.default_rng(7))
    assert max(over_raw, over_alone) < 1
    assert min(coverages) > 0.93


def test_counts_that_are_mostly_zero_still_cover():
    over_raw, _, cells, contrasts, _ = judge(rates(0.3, 0.7, 0.7), 500, 3, np.random.default_rng(7))
    assert over_raw < 1
    assert min(cells, contrasts) > 0.93


def test_the_correlation_of_rates_is_in_their_own_units():
    estimate, se, theta = rates(10, 0.8, 0.7)(np.random.default_rng(7), 3000, 3)
    model = eb.fit_joint(estimate, se, error_correlation="independent")
    assert_allclose(model.correlation(), np.corrcoef(theta.T), atol=0.03)


@pytest.mark.parametrize("origin", [0.0, 5.0])
@pytest.mark.parametrize(("rows", "least"), [(8, 0.9), (30, 0.93), (300, 0.93), (3000, 0.935)])
def test_effects_in_proportion_to_widely_spread_se_cover(rows, least, origin):
    found = fits(proportional, rows, origin=origin)
    assert np.mean([covered(post.interval(), given.theta) for given, post in found]) > least


@pytest.mark.parametrize("tiny", [0.0, 1e-9])
def test_a_cell_far_more_precise_than_the_fit_s_keeps_its_row_in_place(tiny):
    given = levels(300, 4, 0)
    model = eb.fit_joint(given.estimate, given.se, error_correlation=given.correlation)
    post = model.posterior([[150.0] * 4], [[tiny, 15, 15, 15]])
    assert post.mean[0, 0] == pytest.approx(150, abs=1e-9)
    assert_allclose(post.mean[0, 1:], 150, atol=30)


def test_a_few_rows_get_what_their_columns_would_alone():
    given = levels(5, 4, 0)
    post = eb.shrink_joint(given.estimate, given.se, error_correlation=given.correlation)
    assert_allclose(post.mean, alone(given.estimate, given.se), rtol=1e-6)
