"""The default errors of `ols_by_group`, judged by what `shrink` makes of them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import empbayes as eb
from bench.studies import regressions
from bench.studies.regressions import INTERCEPTS


@pytest.mark.parametrize("errors", [{}, {"robust": True}, {"variance": "pooled"}])
def test_the_origin_of_a_control_moves_all_intercepts_alike(errors):
    rng = np.random.default_rng(0)
    group, theta = np.repeat(np.arange(200), 30), rng.normal(0, 0.3, 200)
    year = rng.integers(-2, 3, len(group))
    y = rng.normal(theta[group] + 0.1 * year)
    near = eb.ols_by_group(y, year, group, **INTERCEPTS, **errors)
    with pytest.warns(eb.EmpbayesWarning, match="share an error of sd 1.*subtract each control"):
        far = eb.ols_by_group(y, year + 2020, group, **INTERCEPTS, **errors)
    assert_allclose(far.se, near.se, rtol=1e-6)
    assert_allclose(far.split(3)[1].shared_se, 2020 / np.sqrt(2 * len(y)), rtol=0.05)
    mean = eb.shrink(far).mean
    assert np.var(mean - theta) < 0.35 * theta.var()


@pytest.mark.parametrize(
    ("design", "most_error"),
    [
        ("deaths, 5%", 0.9),
        ("deaths, 5%, hospitals far apart", 0.5),
        ("deaths, 2%", 1.1),
        ("purchases", 0.9),
        ("small arm noisier", 1.0),
        ("small arm quieter", 0.45),
        ("events in arms", 1.0),
        ("noise grows with x", 0.9),
    ],
)
def test_intervals_cover(design, most_error):
    coverage, error = regressions.score(regressions.DESIGNS[design], 8)
    assert coverage > 0.91
    assert error < most_error


def test_errors_stay_classical_where_nothing_speaks_against_them():
    columns, _, _ = regressions.arms(np.random.default_rng(0), ratio=1)
    default, classical = eb.ols_by_group(*columns), eb.ols_by_group(*columns, robust=False)
    assert_array_equal(default.se, classical.se)
    assert_array_equal(default.df, classical.df)


def test_unequal_arms_get_their_true_variance_in_any_allocation():
    rng = np.random.default_rng(0)
    treated = np.tile([10, 30, 50, 80], 100)
    group = np.repeat(np.arange(400), 100)
    arm = np.tile(np.arange(100), 400) < treated[group]
    found = eb.ols_by_group(rng.normal(0, 1 + 2 * arm), arm, group)
    ratio = found.se**2 / (9 / treated + 1 / (100 - treated))
    assert_allclose(ratio.reshape(-1, 4).mean(axis=0), 1, atol=0.1)


@pytest.mark.parametrize("scale", [1e-40, -1, 1e40])
def test_the_coding_of_events_does_not_matter(scale):
    (y, x, group), _, _ = regressions.deaths(np.random.default_rng(0))
    plain = eb.ols_by_group(y, x, group, **INTERCEPTS)
    recoded = eb.ols_by_group(scale * (y + 1), x, group, **INTERCEPTS)
    assert_allclose(recoded.se, abs(scale) * plain.se, rtol=1e-8)


def test_a_tie_leaves_groups_on_other_scales_alone():
    rng = np.random.default_rng(0)
    group = np.repeat(np.arange(50), 20)
    y, x = rng.normal(size=1000) * group**2, rng.normal(size=1000)
    with pytest.warns(eb.EmpbayesWarning, match="does not vary in 1 of 50 groups"):
        classical = eb.ols_by_group(y, x, group, robust=False)
    default = eb.ols_by_group(y, x, group)
    assert classical.se[0] == 0 < default.se[0]
    assert_array_equal(default.se[1:], classical.se[1:])


def test_one_tiny_test_without_events_leaves_the_large_ones_their_errors():
    rng = np.random.default_rng(0)
    group = np.repeat(np.arange(101), 1000)[:-994]
    y = 1.0 * (rng.random(len(group)) < np.select([group < 20, group < 100], [0.4, 0.02]))
    found = eb.ols_by_group(y, np.arange(len(y)) % 2, group)
    expected = np.sqrt(4 * np.repeat([0.4 * 0.6, 0.02 * 0.98], [20, 80]) / 1000)
    assert_allclose(found.se[:100], expected, rtol=0.3)
    assert found.se[100] > 0
