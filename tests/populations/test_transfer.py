"""`transfer`: regions for a target population."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import empbayes as eb
from bench.data import simulate
from empbayes.populations import leave_one_out

SHAPES = ["gaussian", "kde", "deconvolution", "npmle", "smooth-npmle"]
Z = stats.norm.ppf(0.975)
Y, SE, _ = simulate(30, median_se=0.4)


def test_the_plug_in_region_is_the_papers_equation_4():
    variance = Y.var() - 0.2**2
    kept = variance / (variance + 0.5**2)
    mean, sd = kept * 1.2 + (1 - kept) * Y.mean(), 0.5 * np.sqrt(kept)
    result = eb.transfer(Y, 0.2, target=(1.2, 0.5), plug_in=True)
    assert_allclose(result.pieces, [[mean - Z * sd, mean + Z * sd]], rtol=1e-4)
    assert_allclose(result.classical, [1.2 - Z * 0.5, 1.2 + Z * 0.5])
    assert_allclose(result.p_value, 2 * stats.norm.sf(mean / sd), rtol=1e-3)
    assert_allclose(result.prob_positive, stats.norm.cdf(mean / sd))
    assert result.contains(mean) is True
    assert_array_equal(result.contains([0, mean]), [False, True])


@pytest.mark.parametrize("populations", [2, 3, 8, 30])
def test_without_noise_the_default_is_the_t_prediction_interval(populations):
    y = Y[:populations]
    half = stats.t.ppf(0.975, len(y) - 1) * y.std(ddof=1) * np.sqrt(1 + 1 / len(y))
    result = eb.transfer(y, 1e-6)
    assert_allclose(result.pieces - y.mean(), [[-half, half]], rtol=0.01)
    assert result.classical == (-np.inf, np.inf)


def test_equal_estimates_do_not_give_a_point():
    assert eb.transfer(np.zeros(20), 1.0).length > 1


@pytest.mark.parametrize("shape", ["kde", "deconvolution", "npmle"])
def test_two_clusters_give_two_pieces(shape):
    y = np.repeat([-3, 3], 100) + 0.7 * np.random.default_rng(0).normal(size=200)
    result = eb.transfer(y, 0.3, shape=shape)
    assert result.pieces.shape == (2, 2)
    assert_array_equal(result.contains([-3, 0, 3]), [True, False, True])


def test_an_unseen_population_averages_moments_that_depend_on_se():
    rng = np.random.default_rng(0)
    se = np.exp(rng.uniform(-3, -1, 1000))
    theta = 3 * np.log(se) + 0.3 * rng.normal(size=1000)
    result = eb.transfer(theta + se * rng.normal(size=1000), se, moments="spline")
    assert 0.93 < result.contains(theta).mean() < 0.98


@pytest.mark.parametrize("shape", SHAPES[:3])
@pytest.mark.parametrize("df", [None, 5])
def test_the_p_value_inverts_the_region(shape, df):
    options = {"target": (1.0, 0.4), "target_df": df, "shape": shape}
    p = eb.transfer(Y, SE, **options).p_value
    assert eb.transfer(Y, SE, level=1 - 0.98 * p, **options).contains(0)
    assert not eb.transfer(Y, SE, level=1 - 1.02 * p, **options).contains(0)


def test_a_flat_prior_gives_students_interval_and_test():
    result = eb.transfer(Y, SE, target=(3.0, 0.5), target_df=4, shape="flat", level=0.9)
    interval = stats.t.interval(0.9, 4, 3.0, 0.5)
    assert_allclose([result.pieces[0], result.classical], [interval] * 2, rtol=1e-4)
    assert_allclose(result.p_value, 2 * stats.t.sf(6, 4), rtol=1e-3)
    assert_allclose(1 - result.prob_positive, stats.t.sf(6, 4), rtol=1e-3)


def test_a_tiny_se_from_a_tiny_target_does_not_pass_for_precision():
    result = eb.transfer(Y, SE, df=20, target=(0.5, 1e-4), target_df=1)
    assert result.length > 1
    assert eb.transfer(Y, SE, df=20, target=(0.5, 1e-4), target_df=1000).length < 1e-3


def test_an_empty_region_gives_the_classical_interval_and_says_so():
    with pytest.warns(eb.EmpbayesWarning, match="empty for 1 of 2"):
        result = eb.transfer(Y, SE, target=([0.0, 2000.0], [1.0, 50.0]))
    assert_array_equal(result.is_classical, [False, True])
    assert_allclose(result.pieces[1], [[2000 - 50 * Z, 2000 + 50 * Z]])
    assert_array_equal(result.pieces[0], eb.transfer(Y, SE, target=(0.0, 1.0)).pieces)
    assert "is empty: 1" in repr(result)


@pytest.mark.parametrize("shape", SHAPES)
def test_a_target_unlike_all_the_others_keeps_its_estimate(shape):
    far = np.array([40.0, 3e3, 1e5, -1e9])
    result = eb.transfer(Y, SE, target=(far, 0.5), shape=shape)
    assert result.contains(far).all()
    assert_allclose(result.mean, far, rtol=0, atol=0.05)


def test_smoothing_noise_is_seeded_and_the_hybrid_rule_undoes_its_cost():
    options = {"target": (0.5, 0.1), "smoothing": True}
    hybrid = eb.transfer(Y, SE, **options, rng=0)
    assert hybrid.is_classical
    assert_allclose(hybrid.pieces, [[0.5 - 0.1 * Z, 0.5 + 0.1 * Z]])
    first, again, other = (eb.transfer(Y, SE, **options, hybrid=False, rng=r) for r in (0, 0, 1))
    assert first.lower == again.lower != other.lower
    assert_allclose(first.length / hybrid.length, np.sqrt(1 + 30**-0.5), rtol=0.01)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("batch_rows", [100, 10_000])
def test_leave_one_out_equals_a_fit_without_each_target(monkeypatch, shape, batch_rows):
    monkeypatch.setattr(leave_one_out, "_BATCH_ROWS", batch_rows)
    y, df = np.r_[Y[:-1], np.nan], 3.0 + np.arange(30)
    each = eb.transfer(y, SE, df=df, target="leave-one-out", shape=shape)
    assert np.isnan([each.length[-1], each.p_value[-1]]).all()
    for k in (0, 17):
        others, target = np.arange(30) != k, {"target": (y[k], SE[k]), "target_df": df[k]}
        alone = eb.transfer(y[others], SE[others], df=df[others], **target, shape=shape)
        assert_allclose(each.pieces[k], alone.pieces, atol=2e-3)
        assert_allclose(each.p_value[k], alone.p_value, atol=2e-3)


@pytest.mark.parametrize("scale", [1e-8, 1e8])
@pytest.mark.parametrize("shape", SHAPES[:3])
def test_regions_scale_with_the_data(shape, scale):
    plain = eb.transfer(Y, SE, df=8, target=(1.0, 0.5), shape=shape)
    scaled = eb.transfer(Y * scale, SE * scale, df=8, target=(scale, 0.5 * scale), shape=shape)
    assert_allclose(scaled.pieces / scale, plain.pieces, atol=1e-6)


def test_the_default_covers_with_few_populations_and_the_plug_in_does_not():
    rng, covered = np.random.default_rng(0), []
    for _ in range(150):
        y, theta = rng.normal(0, np.hypot(1, 0.5), 8), rng.normal(size=200)
        results = [eb.transfer(y, 0.5, plug_in=plug_in) for plug_in in (False, True)]
        covered.append([result.contains(theta).mean() for result in results])
    default, plug_in = np.mean(covered, axis=0)
    assert 0.935 < default < 0.98
    assert plug_in < 0.9


def test_schools_regions_are_shorter_than_their_own_intervals(public_data):
    schools = eb.ols_by_group("math", "ses", "school", data=public_data("units_hsb.csv"))
    each = eb.transfer(schools, target="leave-one-out")
    assert np.mean(each.length / (each.classical[1] - each.classical[0])) < 0.7
    others, own = schools.split(1224)
    assert_allclose(eb.transfer(others, target=own).pieces, each.pieces[0], rtol=1e-6)


def test_frames_come_back_and_results_pickle():
    frame = pd.DataFrame({"y": Y, "s": SE}, index=np.arange(30) + 100)
    result = eb.transfer("y", "s", data=frame, target="leave-one-out")
    assert result.to_frame().index.equals(frame.index)
    assert_array_equal(pickle.loads(pickle.dumps(result)).length, result.to_frame()["length"])
    assert not result.p_value.flags.writeable


def test_proportions_are_reported_on_their_own_scale():
    rates = eb.proportions(np.arange(20, 40), np.full(20, 100))
    result = eb.transfer(rates, target=eb.proportions([6], [20]))
    assert result.classical[0] < result.lower < 0.3 < result.upper < result.classical[1] < 0.6
    assert 0.15 < eb.transfer(rates).lower < 0.3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": 1.0}, "target must be a pair"),
        ({"target": "loo"}, "'leave-one-out'; got 'loo'"),
        ({"target": (1.0, -1.0)}, "target: se must not be negative"),
        ({"target": (1.0, 1.0), "target_df": 0}, "target: df must be positive"),
        ({"target_df": 5}, "target_df needs"),
        ({"shape": "flat"}, "proper prior"),
        ({"level": 95}, "level must be"),
        ({"smoothing": -1}, "smoothing must be"),
        ({"estimate": [1.0], "se": 1.0}, "needs 2 usable populations"),
        ({"estimate": np.zeros(3001), "se": 1.0, "target": "leave-one-out"}, "at most 3000"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        eb.transfer(**{"estimate": Y, "se": SE, **options})


@pytest.mark.parametrize("modes", [[1.0], [-1.0, 1.0]])
def test_the_smooth_npmle_covers_an_unseen_population_near_its_level(modes):
    rng, truth, held = np.random.default_rng(0), eb.Prior(1 / len(modes), modes, 0.1**0.5), []
    for _ in range(40):
        estimate = rng.normal(truth.sample(100, rng=rng), 0.1)
        pieces = eb.transfer(estimate, np.full(100, 0.1), shape="smooth-npmle").pieces
        held.append(np.diff(truth.cdf(pieces.ravel()))[::2].sum())
    assert 0.935 < np.mean(held) < 0.975


def test_moments_whose_error_is_ignored_warn_with_few_populations():
    with pytest.warns(eb.EmpbayesWarning, match="cover too little"):
        eb.transfer(*simulate(30)[:2], moments="local-linear")


def test_none_is_the_default_shape_and_moments():
    assert_array_equal(
        eb.transfer(Y, SE, shape=None, moments=None).pieces, eb.transfer(Y, SE).pieces
    )


def test_atoms_are_spread_far_enough_to_recover_a_smooth_prior():
    estimate = np.random.default_rng(0).normal(0, np.sqrt(2), 5000)
    prior, t = eb.transfer(estimate, 1.0, shape="npmle").model.prior, np.linspace(-5, 5, 501)
    total_variation = np.abs(prior.pdf(t) - stats.norm.pdf(t)).sum() * (t[1] - t[0]) / 2
    assert total_variation < 0.15
