"""Awkward inputs give their right results under every method."""

import multiprocessing
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import empbayes as eb
from bench.data import simulate
from empbayes.data import by_group
from empbayes.fitting.methods import METHODS, MOMENTS
from empbayes.fitting.shapes.names import SHAPES

every_method = pytest.mark.parametrize("method", METHODS)
ESTIMATE, SE, _ = simulate(400, "skewed", 0.6)
RNG = np.random.default_rng(0)
TINY_AND_PLAIN = np.repeat([1e-17, 1.0], 50)
WILD = 10 ** RNG.uniform(-10, 10, 200)
FEW = RNG.choice([0.5, 1.0, 2.0], 200)
AWKWARD = {
    "one row": ([1.0], [1.0]),
    "two rows": ([1.0, 4.0], [1.0, 2.0]),
    "eight rows": (ESTIMATE[:8], SE[:8]),
    "equal estimates": (np.full(50, 2.0), SE[:50]),
    "spread below the noise": (0.1 * ESTIMATE, SE),
    "equal se": (ESTIMATE, np.ones(400)),
    "two se": (ESTIMATE[:200], np.minimum(FEW, 1)),
    "three se": (ESTIMATE[:200], FEW),
    "an outlier": ([*ESTIMATE[:100], 300], np.ones(101)),
    "a precise outlier": ([*ESTIMATE[:10], 80], [*np.ones(10), 0.3]),
    "two scales": (TINY_AND_PLAIN * ESTIMATE[:100], TINY_AND_PLAIN),
    "se over twenty orders": (RNG.normal(RNG.normal(size=200), WILD), WILD),
}


@every_method
@pytest.mark.parametrize("name", AWKWARD)
@pytest.mark.filterwarnings("ignore:.*discrete")
def test_results_are_finite_and_ordered(method, name):
    post = eb.shrink(*AWKWARD[name], method=method)
    lower, upper = post.interval(0.9)
    assert np.isfinite([post.mean, post.sd, post.log_marginal, lower, upper]).all()
    assert np.all(lower <= upper)
    assert np.all((post.lfdr >= 0) & (post.lfdr <= post.lfsr) & (post.lfsr <= 1))
    assert post.model.handle.description.fit.converged.all()
    assert "NaN" not in repr(post.model)


@pytest.mark.parametrize("moments", sorted(MOMENTS))
@pytest.mark.parametrize("shape", sorted(SHAPES))
def test_any_moments_pair_with_any_shape(moments, shape):
    for name in "two rows", "equal estimates", "an outlier", "se over twenty orders":
        post = eb.shrink(*AWKWARD[name], moments=moments, shape=shape)
        assert np.isfinite([post.mean, post.sd, post.log_marginal]).all()
        assert "NaN" not in repr(post.model)


def test_the_independent_npmle_does_not_depend_on_a_scale_at_its_floor():
    rng = np.random.default_rng(0)
    se = np.array(
        [1e-8, *np.ones(500)]
    )  # the precise row takes all the weight, and shows no spread
    estimate = rng.normal(rng.choice([-3, 3], 501), se)
    post = eb.shrink(estimate, se, method="independent-npmle")
    assert post.moments()[1].max() < 1e-4
    plain = eb.Model(eb.npmle(estimate, se).prior).posterior(estimate, se)
    assert_allclose(post.mean, plain.mean, atol=5e-3)


@every_method
def test_a_symmetric_prior_lists_each_component_once(method):
    model = eb.fit(ESTIMATE, SE, method=method, symmetric=True)
    assert_allclose(model.posterior(-ESTIMATE, SE).mean, -model.posterior(ESTIMATE, SE).mean)
    components = list(zip(model.prior.locations, model.prior.scales, strict=True))
    assert len(set(components)) == len(components)


@every_method
def test_rows_that_take_no_part_leave_the_fit_alone(method):
    estimate, se = [np.nan, 1.0, 5.0, 7.0, 7.0, *ESTIMATE], [1.0, np.nan, 0.0, np.inf, 1e200, *SE]
    with pytest.warns(eb.EmpbayesWarning, match="se"):
        post = eb.shrink(estimate, se, method=method)
    assert_array_equal(post.mean[5:], eb.shrink(ESTIMATE, SE, method=method).mean)
    assert np.isnan(post.mean[:2]).all()
    assert (post.mean[2], post.sd[2]) == (5, 0)
    if method != "naive":
        prior, (m, s) = post.model.prior, post.model.moments([SE.max()])
        prior_mean = (1 - prior.null_mass) * (m + s * (prior.weights @ prior.locations))
        assert_allclose(post.mean[3:5], prior_mean[0], rtol=1e-9, atol=1e-12)


@every_method
@given(exponent=st.floats(-8, 8), seed=st.integers(0, 1000))
def test_scale_and_order_carry_through(method, exponent, seed):
    order, scale = np.random.default_rng(seed).permutation(400), 10**exponent
    plain = eb.shrink(ESTIMATE, SE, method=method)
    moved = eb.shrink(scale * ESTIMATE[order], scale * SE[order], method=method)
    assert_allclose(moved.mean / scale, plain.mean[order], atol=1e-3)
    assert_allclose(moved.sd / scale, plain.sd[order], atol=1e-3)


@pytest.mark.parametrize("method", sorted(set(METHODS) - {"ash"}))
def test_a_shift_carries_through(method):
    plain, moved = (eb.shrink(ESTIMATE + shift, SE, method=method) for shift in (0, 1e8))
    assert_allclose(moved.mean - 1e8, plain.mean, atol=1e-4)
    assert_allclose(moved.sd, plain.sd, atol=1e-4)


@pytest.mark.parametrize("method", sorted(set(METHODS) - {"ash"}))
@given(shift=st.floats(-1e6, 1e6))
def test_any_shift_carries_through(method, shift):
    plain, moved = (eb.shrink(ESTIMATE + each, SE, method=method) for each in (0, shift))
    assume(moved.model.prior.null_mass == 0)  # 0 is special where some effects may be 0
    assert_allclose(moved.mean - shift, plain.mean, atol=1e-4)
    assert_allclose(moved.sd, plain.sd, atol=1e-4)


@every_method
def test_groups_are_fitted_on_their_own(method):
    group = np.repeat(["a", "b", "c"], [1, 3, 396])
    together = eb.shrink(ESTIMATE, SE, by=group, method=method).mean
    for label in "abc":
        own = group == label
        alone = eb.shrink(ESTIMATE[own], SE[own], method=method).mean
        assert_allclose(together[own], alone, atol=1e-3)


@every_method
def test_threads_and_batches_do_not_change_a_bit(method):
    estimate, se, _ = simulate(50_000, "t3")
    state = np.random.get_state()[1].copy()  # noqa: NPY002
    one, two = (eb.shrink(estimate, se, method=method, threads=threads) for threads in (1, 2))
    assert_array_equal(one.mean, two.mean)
    assert_array_equal(
        one.mean[777:1000], one.model.posterior(estimate[777:1000], se[777:1000]).mean
    )
    assert_array_equal(np.random.get_state()[1], state)  # noqa: NPY002


@every_method
def test_a_saved_model_scores_alike(method, tmp_path):
    model = eb.fit(ESTIMATE, SE, method=method)
    model.save(tmp_path / "model.json")
    new = [60, -1e4, 1e9, 0.3], [1, 1e-3, 1, 50]
    again = eb.load(tmp_path / "model.json").posterior(*new)
    assert_array_equal(again.mean, model.posterior(*new).mean)
    assert np.isfinite([again.mean, again.sd]).all()


def first_mean():
    return eb.shrink(*simulate(20_000)[:2], threads=2).mean[0]


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_fits_after_its_parent():
    expected = first_mean()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(first_mean).get(60) == expected


def test_a_fit_on_arrays_loads_only_numpy():
    code = "import sys, empbayes; empbayes.shrink([1., 2., 5.], 1.).interval(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"scipy", "narwhals", "pandas", "tqdm", "pyarrow", "matplotlib"} & set(loaded)


@pytest.mark.parametrize("method", ["close", "close-npmle", "independent-gauss", "ash"])
def test_a_long_table_is_fitted_in_runs_to_the_same_answer(method, monkeypatch):
    estimate, se, _ = simulate(9000, "skewed")
    options = {"method": method, "by": np.arange(9000) % 2, "weights": se}
    whole = eb.shrink(estimate, se, **options)
    monkeypatch.setattr("empbayes.data.dataset._RUN_ROWS", 2500)
    assert np.max(np.abs(eb.shrink(estimate, se, **options).mean - whole.mean) / whole.sd) < 1e-3


def test_many_groups_are_ordered_stably():
    codes = np.random.default_rng(0).integers(0, 200_000, 300_000)
    np.testing.assert_array_equal(by_group(codes), np.argsort(codes, kind="stable"))
