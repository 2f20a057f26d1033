"""Effects that vary far more than their noise, or over orders of magnitude."""

import numpy as np
import pytest

import empbayes as eb
from tests.reference.truth import coverage


def error_over_raw(post, theta):
    return np.sum((post.mean - theta) ** 2) / np.sum((post.estimate - theta) ** 2)


@pytest.mark.parametrize(("rows", "se"), [(30_000, 0.01), (30_000, 0.03), (300_000, 0.12)])
def test_many_precise_rows_are_not_drawn_to_a_comb(rows, se):
    rng = np.random.default_rng(0)
    theta = rng.uniform(0, 3.5, rows)
    post = eb.shrink(rng.normal(theta, se), se)
    assert coverage(post, theta) >= 0.93
    assert error_over_raw(post, theta) < 1.03


@pytest.mark.parametrize("floor", [0.0, 0.5])
@pytest.mark.parametrize("rows", [3000, 50_000])
def test_replicates_of_many_wide_levels_keep_their_values(rows, floor):
    rng = np.random.default_rng(0)
    theta = rng.lognormal(0, 2, rows)
    values = theta[:, None] * rng.gamma(30, 1 / 30, (rows, 4)) + rng.normal(0, floor, (rows, 4))
    post = eb.shrink(values.mean(axis=1), values.std(axis=1, ddof=1) / 2, df=3)
    assert coverage(post, theta) >= 0.93
    assert error_over_raw(post, theta) < 1.3


@pytest.mark.parametrize(("sd", "code"), [(2.0, True), (3.5, False)])
def test_neither_a_missing_value_code_nor_twelve_orders_hide_the_link(sd, code):
    rng = np.random.default_rng(0)
    theta = rng.lognormal(3, sd, 20_000)
    values = theta[:, None] * rng.gamma(25, 0.04, (20_000, 4))
    estimate = np.where(code & (np.arange(20_000) < 3), -999, values.mean(axis=1))
    post = eb.shrink(estimate, values.std(axis=1, ddof=1) / 2, df=3)
    assert post.model.se_from_estimate
    assert np.all(np.abs(post.mean / estimate - 1) < 0.3)


def test_survey_totals_of_zero_stay_near_it():
    rng = np.random.default_rng(0)
    theta = rng.lognormal(7, 1.5, 3000)
    total = 20.0 * rng.poisson(theta / 20)
    post = eb.shrink(total, np.sqrt(20 * np.maximum(total, 20)))
    assert np.all(post.mean[total == 0] < 100)
    assert coverage(post, theta) >= 0.93


def test_groups_of_one_price_keep_it():
    rng = np.random.default_rng(0)
    theta = rng.lognormal(3, 2, 5000)
    group = np.repeat(np.arange(5000), rng.geometric(0.3, 5000))
    found = eb.means_by_group(theta[group] * rng.lognormal(-0.045, 0.3, len(group)), group)
    assert np.all(eb.shrink(found).mean > 0.5 * found.estimate)


def test_groups_that_bought_nothing_are_not_taken_for_exact():
    rng = np.random.default_rng(0)
    chance, price = rng.beta(3, 7, 3000), rng.lognormal(3, 0.5, 3000)
    group = np.repeat(np.arange(3000), rng.geometric(0.15, 3000))
    spent = (rng.random(len(group)) < chance[group]) * price[group] * rng.gamma(2, 0.5, len(group))
    post = eb.shrink(eb.means_by_group(spent, group))
    assert coverage(post, chance * price) >= 0.9
    assert error_over_raw(post, chance * price) < 0.4


def test_wide_wald_proportions_are_covered_at_the_least_se():
    rng = np.random.default_rng(0)
    theta, trials = rng.beta(8, 30, 5000), rng.integers(30, 400, 5000)
    share = rng.binomial(trials, theta).clip(1) / trials
    post = eb.shrink(share, np.sqrt(share * (1 - share) / trials))
    lower, upper = post.interval(0.95)
    assert np.mean(((lower <= theta) & (theta <= upper))[np.argsort(post.se)[:1000]]) >= 0.88


def test_a_slightly_overstated_se_does_not_narrow_the_noisiest_rows():
    rng = np.random.default_rng(0)
    se = rng.lognormal(1.3, 0.6, 100_000)
    theta = rng.normal(0, 1, len(se))
    post = eb.shrink(rng.normal(theta, se / 1.01), se)
    lower, upper = post.interval(0.95)
    assert np.mean(((lower <= theta) & (theta <= upper))[se > np.quantile(se, 0.8)]) >= 0.88


def test_a_far_row_that_is_very_noisy_keeps_its_value():
    rng = np.random.default_rng(0)
    estimate, se = (
        np.r_[rng.normal(3, 1.4, 26), 200, 230, 250, 380],
        np.r_[[1.0] * 26, [110] * 3, 65],
    )
    lower, upper = eb.shrink(estimate, se).interval(0.95)
    assert lower[-1] < 380 < upper[-1]
