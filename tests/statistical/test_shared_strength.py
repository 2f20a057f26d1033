"""Shrunk levels and slopes beside an oracle that knows every variance."""

import numpy as np
import pytest

import empbayes as eb
from bench.studies.levels import against_the_oracle, equal, mixed, numeric_design


@pytest.mark.parametrize(
    ("sizes", "options"),
    [
        (equal(1, 1000), {}),
        (equal(2, 1000), {"sds": (1, 2, 0.3)}),
        (equal(5, 400), {"sds": (0, 0, 1)}),
        (equal(5, 400), {"shape": "t3"}),
        (equal(3, 600), {"crossed": True}),
        (mixed, {}),
    ],
)
def test_three_levels_come_near_the_oracle(sizes, options):
    ratio, coverage = against_the_oracle(range(3), sizes, **options)
    assert ratio < 1.05
    assert 0.93 <= coverage <= 0.97


@pytest.mark.parametrize(("strong", "most"), [(0, 1.1), (1, 0.65)])
def test_a_hundred_idle_covariates_cost_little(strong, most):
    errors, covered = np.zeros(2), []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        estimate, se, theta, x, _ = numeric_design(rng, 200, 100, lambda x: strong * x[:, 0])
        post = eb.shrink(estimate, se, covariates=x)
        errors += [np.mean((p.mean - theta) ** 2) for p in (post, eb.shrink(estimate, se))]
        lower, upper = post.interval()
        covered.append((lower < theta) & (theta < upper))
    assert errors[0] < most * errors[1]
    assert np.mean(covered) > 0.93


@pytest.mark.parametrize(("level_sd", "zeros"), [(0, 0.8), (1, 0.5), (2, 0.3)])
def test_small_levels_do_not_hide_exact_zeros(level_sd, zeros):
    shares, wrong = [], []
    for seed in range(20, 28):
        rng = np.random.default_rng(seed)
        level, se = rng.integers(0, 1500, 6000), rng.lognormal(0, 0.5, 6000)
        theta = rng.normal(rng.normal(0, level_sd, 1500)[level], 3 - level_sd)
        theta *= rng.random(6000) > zeros
        post = eb.shrink(rng.normal(theta, se), se, covariates=level, categorical="x0")
        shares.append(post.model.prior.null_mass)
        wrong.append(np.mean((post.mean * theta)[post.svalue < 0.05] <= 0))
    assert np.mean(shares) == pytest.approx(zeros, abs=0.1)
    assert np.mean(wrong) < 0.065


@pytest.mark.parametrize("zeros", [0, 0.2])
def test_a_large_table_shows_just_the_zeros_that_it_has(zeros):
    rng = np.random.default_rng(0)
    level, se = rng.integers(0, 300, 300_000), rng.lognormal(0, 0.5, 300_000)
    mean = rng.normal(0, 2, 300)[level]
    theta = rng.normal(mean, 1) * (rng.random(300_000) > zeros)
    model = eb.fit(rng.normal(theta, se), se, covariates=level, categorical="x0")
    assert model.prior.null_mass == pytest.approx(zeros, abs=0.002 + zeros / 10)
    m, s = model.moments(1.0, covariates=level[:1000])
    assert np.polyfit(mean[:1000], m, 1)[0] == pytest.approx(1, abs=0.02)
    assert s[0] == pytest.approx(1, abs=0.05)


def test_levels_may_differ_in_spread():
    rng = np.random.default_rng(0)
    level, se = rng.integers(0, 100, 20_000), rng.lognormal(0, 0.3, 20_000)
    mean, sd = rng.normal(0, 1, 100)[level], rng.lognormal(0, 0.5, 100)[level]
    theta = rng.normal(mean, sd)
    estimate = rng.normal(theta, se)
    post = eb.shrink(estimate, se, covariates=level, categorical="x0")
    best = mean + sd**2 / (sd**2 + se**2) * (estimate - mean)
    assert np.mean((post.mean - theta) ** 2) < 1.05 * np.mean((best - theta) ** 2)
    lower, upper = post.interval()
    inside = (lower < theta) & (theta < upper)
    assert inside.mean() > 0.94
    assert inside[sd > 1.6].mean() > 0.93
