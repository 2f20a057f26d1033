"""Local linear moments against a dense transcription of SM3, nprobust, and Chen's own outputs."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import empbayes as eb

KERNELS = {
    "epanechnikov": lambda u: np.maximum(1 - u**2, 0),
    "triangular": lambda u: np.maximum(1 - np.abs(u), 0),
    "uniform": lambda u: 1.0 * (np.abs(u) <= 1),
}


def rows(n, decimals=12):
    """Evenly scattered rows that depend on no random generator."""
    from scipy.stats import norm

    i = np.arange(1, n + 1)
    x = np.round(0.25 * norm.ppf((i * 0.6180339887) % 1), decimals)
    return np.sin(4 * x) + np.hypot(10**x, 1) * norm.ppf((i * i * 0.4142135624) % 1), 10**x


def smoother(x, bandwidth, kernel):
    gaps = x - x[:, None]
    k = KERNELS[kernel](gaps / bandwidth)
    weights = k * (np.sum(k * gaps**2, axis=1)[:, None] - gaps * np.sum(k * gaps, axis=1)[:, None])
    return weights / weights.sum(axis=1, keepdims=True)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("signal", [1.0, 0.0])
def test_matches_the_dense_formulas(kernel, signal):
    rng = np.random.default_rng(1)
    x = rng.uniform(-0.5, 0.5, 600)
    se = 10**x
    y = np.sin(4 * x) + np.hypot(se, signal) * rng.normal(size=600)
    mean = smoother(x, 0.2, kernel) @ y
    second = smoother(x, 0.3, kernel)
    v = second @ (y - mean) ** 2
    size = np.mean(1 / np.sum(second**2, axis=1))
    variance = np.maximum(v - se**2, 2 / (size + 2) * np.maximum(v, se.min() ** 2))

    options = eb.LocalLinear(bandwidth=(0.2, 0.3), kernel=kernel)
    m, s = eb.fit(y, se, method="close-gauss", moments=options).moments(se)
    tolerance = 0.06 if kernel == "uniform" else 0.005  # the uniform kernel's fit has jumps
    assert_allclose(m, mean, atol=tolerance)
    assert_allclose(s**2 / (s**2 + se**2), variance / (variance + se**2), atol=tolerance)


# From nprobust_pkg 1.0: lpbwselect(y, log10(se), p=1, deriv=0, kernel=..., bwselect="imse-dpi",
# interior=True).
@pytest.mark.parametrize(
    ("n", "decimals", "kernel", "expected", "tolerance"),
    [
        (41, 12, "epanechnikov", 0.41330912, 1e-05),
        (500, 12, "epanechnikov", 0.71868886, 1e-05),
        (500, 2, "epanechnikov", 0.71593984, 0.01),
        (500, 12, "triangular", 0.77704541, 1e-05),
        (500, 12, "uniform", 0.56749795, 1e-05),
        (10000, 12, "epanechnikov", 0.68619335, 0.01),
    ],
)
def test_bandwidth_matches_nprobust(n, decimals, kernel, expected, tolerance):
    chosen = eb.LocalLinear(kernel=kernel).bandwidths(*rows(n, decimals))[0]
    assert chosen == pytest.approx(expected, rel=tolerance)


def test_few_rows_get_the_rule_of_thumb():
    y, se = rows(40)
    expected = 1.06 * np.std(np.log10(se), ddof=1) * 43**-0.2
    assert_allclose(eb.LocalLinear().bandwidths(y, se), expected)


def test_the_chosen_bandwidths_can_be_given_back():
    y, se = rows(300)
    given = eb.LocalLinear(bandwidth=eb.LocalLinear().bandwidths(y, se))
    assert_allclose(
        eb.shrink(y, se, method="close-gauss", moments=given).mean,
        eb.shrink(y, se, method="close-gauss").mean,
    )


@pytest.mark.parametrize("bandwidth", [1e-300, 0.1, 1e300])
def test_a_line_is_reproduced_at_any_bandwidth(bandwidth):
    se = rows(200)[1]
    model = eb.fit(
        2 + 3 * np.log(se), se, method="close-gauss", moments=eb.LocalLinear(bandwidth=bandwidth)
    )
    assert_allclose(model.moments(se)[0], 2 + 3 * np.log(se), atol=1e-9)


def test_two_distinct_errors_get_their_own_means():
    se = np.repeat([1.0, 2.0], 50)
    y = np.random.default_rng(0).normal(3 * se, 3)
    m, _ = eb.fit(y, se, method="close-gauss").moments([1.0, 2.0])
    assert_allclose(m, [y[:50].mean(), y[50:].mean()])


def root_mean_square(values):
    return np.sqrt(np.mean(np.square(values)))


def median_size(values):
    return np.median(np.abs(values))


@pytest.mark.parametrize(
    ("method", "column", "measure", "limit"),
    [
        ("close-gauss", "ref_close_gauss", root_mean_square, 1e-5),
        ("close-gauss-parametric", "ref_close_gauss_parametric", root_mean_square, 1e-4),
        ("independent-gauss", "ref_indep_gauss", root_mean_square, 1e-9),
        ("close-npmle", "ref_close_npmle", median_size, 2e-5),
        ("independent-npmle", "ref_indep_npmle", median_size, 2e-5),
    ],
)
def test_chens_outputs_by_zone(public_data, method, column, measure, limit):
    tracts = public_data("ref_chen_coupled_bootstrap.csv")
    post = eb.shrink("estimate", "se", data=tracts, by="czname", method=method)
    assert measure(post.mean - tracts[column]) < limit


@pytest.mark.parametrize(
    ("shape", "column", "limit"),
    [("standard-normal", "ref_close_gauss", 1e-5), ("npmle", "ref_close_npmle", 1e-4)],
)
def test_chens_outputs_at_his_bandwidths(public_data, shape, column, limit):
    tracts = public_data("ref_chen_sim_npmle.csv")
    moments = eb.LocalLinear(bandwidth=(0.233194, 0.225743))
    post = eb.shrink("estimate", "se", data=tracts, moments=moments, shape=shape)
    assert root_mean_square(post.mean - tracts[column]) < limit
