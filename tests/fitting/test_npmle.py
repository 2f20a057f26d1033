"""The solver, against a dense interior-point solve and a separate search for max D."""

import _thread
import pickle
import threading

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import empbayes as eb
from bench.data import HARD, PUBLIC, SHAPES, simulate
from bench.peers import dense_npmle
from tests.reference.npmle import gradient, log_marginal, true_gap


def assert_certified(z, nu, **options):
    fit = eb.npmle(z, nu, **options)
    weights = options.get("weights")
    assert fit.converged
    found = true_gap(z, nu, fit.prior, weights, options.get("smoothing", 0.0))
    assert found - 1e-12 <= fit.gap <= options.get("tol", 1e-6)
    mean = np.average(log_marginal(z, nu, fit.prior), weights=weights)
    assert fit.log_likelihood == pytest.approx(mean, abs=1e-10)
    return fit


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("median_se", [0.2, 1.0])
def test_the_gap_bounds_the_gradient(shape, median_se, isa):
    assert_certified(*simulate(1000, shape, median_se)[:2])


@pytest.mark.parametrize(("name", "estimate", "se"), PUBLIC)
def test_public_data_is_certified(public_data, name, estimate, se):
    rows = public_data(name)[[estimate, se]].dropna()
    assert_certified(rows[estimate].to_numpy(float), rows[se].to_numpy(float))


@pytest.mark.parametrize("name", HARD)
def test_hard_inputs_are_certified(name):
    assert_certified(*HARD[name](np.random.default_rng(0), 1200))


@given(
    seed=st.integers(0, 10**6),
    n=st.integers(1, 300),
    se_spread=st.floats(0, 3),
    smoothing=st.sampled_from([0.0, 0.05, 2.0]),
)
def test_any_weighted_problem_is_certified(seed, n, se_spread, smoothing):
    rng = np.random.default_rng(seed)
    nu = np.exp(se_spread * rng.normal(size=n))
    z = rng.normal(rng.standard_t(2, n), nu)
    assert_certified(z, nu, weights=rng.lognormal(0, 2, n), smoothing=smoothing)


@pytest.mark.parametrize("tol", [1e-2, 1e-9])
def test_tol_is_met(tol):
    assert_certified(*simulate(2000, "t3", 0.5)[:2], tol=tol)


@pytest.mark.parametrize("nodes", [5, 40, 300])
def test_a_grid_gives_the_dense_solution(nodes, isa):
    z, nu, _ = simulate(800, "bimodal", 0.3)
    weights = np.random.default_rng(1).uniform(0.2, 3, 800)
    grid = np.linspace(z.min(), z.max(), nodes)
    _, best, _ = dense_npmle(z, nu, grid, weights, tol=1e-9)
    fit = eb.npmle(z, nu, grid=grid, weights=weights)
    assert_array_equal(fit.prior.locations, grid)
    assert best - fit.gap - 1e-9 <= fit.log_likelihood <= best + 1e-9
    highest = np.log(gradient(z, nu, fit.prior, grid, weights).max())
    assert fit.gap == pytest.approx(highest, abs=1e-10)
    assert fit.gap <= 1e-6
    assert eb.npmle(z, nu, weights=weights).log_likelihood >= best - 1e-6


def test_an_awkward_grid_converges():
    z, nu, _ = simulate(500, "normal", 0.5)
    grid = np.concatenate([[1e6, -500.0], np.arange(-4, 4, 0.01), np.arange(-4, 4, 0.01)])
    fit = eb.npmle(z, nu, grid=grid)
    assert np.log(gradient(z, nu, fit.prior, grid).max()) <= 1e-6
    assert not fit.prior.weights[:2].any()
    assert not fit.prior.weights[802:].any()


def test_a_grid_far_coarser_than_the_errors_counts_the_nearest_rows():
    z = np.random.default_rng(0).uniform(-3, 6, 20_000)
    fit = eb.npmle(z, 1e-3, grid=[0.0, 1.0, 3.0])
    assert fit.converged
    assert_allclose(fit.prior.weights, np.histogram(z, [-3, 0.5, 2, 6])[0] / len(z), atol=1e-4)


def test_a_known_prior_is_recovered():
    rng = np.random.default_rng(0)
    prior = eb.npmle(rng.normal(rng.choice([-1, 2], 50_000, p=[0.7, 0.3])), 1.0).prior
    assert prior.weights[np.abs(prior.locations + 1) < 0.4].sum() == pytest.approx(0.7, abs=0.02)
    assert prior.weights[np.abs(prior.locations - 2) < 0.4].sum() == pytest.approx(0.3, abs=0.02)


@pytest.mark.parametrize(
    ("z", "locations", "weights"),
    [
        ([3.0], [3], [1]),
        ([3.0] * 50, [3], [1]),
        ([-0.5, 0.5], [0], [1]),
        ([0, 0, 90], [0, 90], [2, 1]),
    ],
)
def test_small_problems_have_their_closed_forms(z, locations, weights):
    prior = eb.npmle(z, 1.0).prior
    assert_allclose(prior.locations, locations, atol=1e-3)
    assert_allclose(prior.weights, np.divide(weights, sum(weights)), atol=1e-6)


def test_weights_act_as_repeated_rows():
    z, nu, _ = simulate(300, "skewed")
    counts = np.random.default_rng(0).integers(0, 4, 300)
    repeated = eb.npmle(np.repeat(z, counts), np.repeat(nu, counts))
    weighted = eb.npmle(z, nu, weights=counts)
    assert weighted.log_likelihood == pytest.approx(repeated.log_likelihood, abs=1e-6)


@given(seed=st.integers(0, 10**6), counts=st.lists(st.integers(0, 20), min_size=1).filter(any))
def test_any_counts_as_weights_act_as_repeated_rows(seed, counts):
    rng = np.random.default_rng(seed)
    nu = rng.lognormal(0, 1, len(counts))
    z = rng.normal(rng.standard_t(3, len(counts)), nu)
    repeated = eb.npmle(np.repeat(z, counts), np.repeat(nu, counts))
    weighted = eb.npmle(z, nu, weights=counts)
    assert weighted.log_likelihood == pytest.approx(repeated.log_likelihood, abs=1e-6)


@pytest.mark.parametrize(("scale", "shift"), [(1e-8, 0), (1e8, 0), (1, 1e8)])
def test_scale_and_shift_carry_through(scale, shift):
    z, nu, _ = simulate(1000, "t3", 0.3)
    moved = eb.npmle(z * scale + shift, nu * scale)
    assert moved.converged
    expected = eb.npmle(z, nu).log_likelihood - np.log(scale)
    assert moved.log_likelihood == pytest.approx(expected, abs=1e-6)


def test_extreme_scales_together_are_certified():
    rng = np.random.default_rng(0)
    nu = np.concatenate([np.full(100, 1e-17), np.ones(100), 10.0 ** rng.uniform(-10, 10, 200)])
    fit = eb.npmle(2 * nu * rng.normal(size=400), nu)
    assert fit.converged
    assert np.isfinite(fit.log_likelihood)


def test_threads_do_not_change_a_bit():
    z, nu, _ = simulate(60_000)
    one, two = (eb.npmle(z, nu, threads=threads) for threads in (1, 2))
    assert (one.log_likelihood, one.gap) == (two.log_likelihood, two.gap)
    assert_array_equal(one.prior.locations, two.prior.locations)


def test_rows_without_information_are_left_out():
    z, nu, _ = simulate(100)
    with pytest.warns(eb.EmpbayesWarning, match="1 of 105 rows have nu = 0"):
        fit = eb.npmle([*z, np.nan, 1, 2, 3, 5], [*nu, 1, np.nan, np.inf, 1e200, 0])
    assert fit.rows == 100
    assert fit.log_likelihood == eb.npmle(z, nu).log_likelihood


@pytest.mark.parametrize("options", [{"max_passes": 1}, {"tol": 1e-18}])
def test_stopping_early_warns_and_reports_the_gap(options):
    z, nu, _ = simulate(3000, "skewed", 0.3)
    with pytest.warns(eb.EmpbayesWarning, match="the gap is"):
        fit = eb.npmle(z, nu, **options)
    assert not fit.converged
    assert true_gap(z, nu, fit.prior) <= fit.gap + 1e-12 < 0.5
    with pytest.warns(eb.EmpbayesWarning, match="the gap is"):
        eb.fit(z, nu, shape=eb.Npmle(**options))


def test_ctrl_c_stops_a_long_fit():
    z, nu = HARD["se over six orders"](np.random.default_rng(0), 300_000)
    eb.npmle(z[:10], nu[:10])
    threading.Timer(0.2, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        eb.npmle(z, nu)


def test_a_fit_pickles():
    fit = eb.npmle(*simulate(50)[:2])
    assert_array_equal(pickle.loads(pickle.dumps(fit)).prior.weights, fit.prior.weights)


@pytest.mark.parametrize(
    ("z", "nu", "options", "message"),
    [
        ([1, 2], [1, -1], {}, "nu must not be negative; row 1 is -1"),
        ([1, np.inf], [1, 1], {}, "z must be finite.*row 1 is inf"),
        ([1, 2], [1, 1, 1], {}, "nu has length 3, but z has length 2"),
        ([[1, 2]], [1], {}, "z must be one-dimensional"),
        (["a"], [1], {}, "z must hold numbers"),
        ([], [], {}, "no usable row"),
        ([np.nan], [1], {}, "no usable row"),
        ([1, 2], 1, {"weights": [1, -2]}, "weights must not be negative; row 1 is -2"),
        ([1, 2], 1, {"grid": [0, np.nan]}, "grid must be finite; row 1"),
        ([1, 2], 1, {"grid": []}, "grid must have 1 to"),
        ([1, 2], 1, {"tol": 0}, "tol must be a positive"),
        ([1, 2], 1, {"smoothing": -1}, "smoothing must be"),
        (pd.Series([1, 2]), pd.Series([1, 1], index=[1, 0]), {}, "different pandas indexes"),
    ],
)
def test_bad_input_is_named(z, nu, options, message):
    with pytest.raises(ValueError, match=message):
        eb.npmle(z, nu, **options)
