"""The spline moments: recovery of known curves, awkward rows, and invariances."""

import functools
import operator
import pickle
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import empbayes as eb
from bench.data import ATLAS, SHAPES
from empbayes.data import Batch, Covariate, Extent, Job, Schema, Source


def shrink(*columns, moments="spline", **options):
    return eb.shrink(*columns, moments=moments, shape="standard-normal", **options)


def fitted(*columns, **options):
    """Each row's m, s and the variance of the error in m."""
    return np.array(shrink(*columns, **options).moments())


def draw(n, mean=lambda se: 0, scale=lambda se: 1, shape="normal", spread=0.5, seed=0):
    rng = np.random.default_rng(seed)
    se = np.exp(spread * rng.normal(size=n))
    return mean(se) + scale(se) * SHAPES[shape](rng, n) + se * rng.normal(size=n), se


def rms(values):
    return np.sqrt(np.mean(np.square(values)))


@pytest.mark.parametrize(
    "mean", [np.log, np.square, lambda se: 4 * np.maximum(np.log(se) - 0.5, 0), np.reciprocal]
)
def test_recovers_mean_and_scale(mean):
    estimate, se = draw(20_000, mean, np.sqrt)
    m, s, _ = fitted(estimate, se)
    assert rms((m - mean(se)) / np.sqrt(se + se**2)) < 0.04
    assert rms(np.log(s / np.sqrt(se))) < 0.04


def test_without_dependence_it_is_nearly_as_good_as_a_constant():
    errors = []
    for seed in range(40):
        estimate, se = draw(500, seed=seed)
        m, s, _ = fitted(estimate, se)
        errors.append([rms(m), np.average(estimate, weights=1 / (1 + se**2)), np.std(np.log(s))])
    spline, constant, wobble = map(rms, np.transpose(errors))
    assert spline < 1.6 * constant
    assert wobble < 0.06


def test_equal_se_give_the_textbook_estimates():
    estimate = 3 * np.random.default_rng(0).normal(size=400)
    m, s, extra = fitted(estimate, np.ones(400))[:, 0]
    variance = estimate.var(ddof=1)
    assert m == pytest.approx(estimate.mean(), abs=0.01 * np.sqrt(variance / 400))
    assert 1 + s**2 == pytest.approx(variance, rel=0.01)
    assert extra == pytest.approx(variance / 400, rel=0.05)


def test_error_in_the_mean_is_calibrated():
    squares = []
    for seed, mean in enumerate([np.zeros_like, np.log, np.sqrt] * 50):
        estimate, se = draw(300, mean, seed=seed)
        m, _, extra = fitted(estimate, se)
        squares.append([np.mean((m - mean(se)) ** 2), np.mean(extra)])
    assert 0.6 < np.divide(*np.mean(squares, axis=0)) < 1.3


@pytest.mark.parametrize("shape", ["skewed", "t3", "sparse"])
def test_tails_of_the_prior_are_not_taken_for_outliers_or_dependence(shape):
    fits = []
    for seed in range(20):
        estimate, se = draw(5_000, scale=lambda se: 2, shape=shape, seed=seed)
        fits.append(shrink(estimate, se).model.moments([0.5, 1, 2]))
    m, s = np.mean(fits, axis=0)
    assert_allclose(m, 0, atol=0.03)
    assert_allclose(s, 2, rtol=0.07)


@pytest.mark.parametrize(
    ("n", "outliers", "se"),
    [(100, [300], 1), (10, [80], 0.3), (100, [1e50], 1), (1000, [-500, 400, 900], 1)],
)
@pytest.mark.parametrize("symmetric", [False, True])
def test_outliers_move_neither_moment(n, outliers, se, symmetric):
    estimate, ones = draw(n, spread=0)
    rows = np.append(estimate, outliers), np.append(ones, [se] * len(outliers))
    with_them = fitted(*rows, symmetric=symmetric)[:2, :n]
    error = 1 / np.sqrt(n)  # of either moment
    assert_allclose(with_them, fitted(estimate, ones, symmetric=symmetric)[:2], atol=error / 2)


def test_an_outlier_from_the_curve_but_inside_the_range_moves_nothing():
    estimate, se = draw(300, lambda se: 100 * np.log(se))
    with_it = fitted(np.append(estimate, 70), np.append(se, 1))[:2, :-1]
    assert_allclose(with_it, fitted(estimate, se)[:2], atol=0.05)


def test_wild_se_leave_the_curve_alone():
    estimate, se = draw(2_000, np.square)
    wild = np.array([1e10, 1e10, 1e40, 1e8])
    m = fitted(np.append(estimate, wild), np.append(se, wild))[0, :-4]
    assert rms(m - fitted(estimate, se)[0]) < 0.1


@pytest.mark.parametrize("n", [50, 1_000, 20_000])
def test_in_pure_noise_the_scale_is_what_the_data_cannot_rule_out(n):
    detectable = (2 / n) ** 0.25  # the s whose square is one standard error of the variance
    estimate, se = draw(n, scale=lambda se: 0, spread=0)
    assert 0.3 * detectable < fitted(estimate, se)[1, 0] < 2 * detectable
    assert fitted(0 * estimate, se)[1, 0] > 1  # no noise at all refutes the model


def test_one_row_is_not_shrunk():
    post = shrink([5.0], [2.0])
    assert_allclose([post.mean[0], post.sd[0]], [5, 2], rtol=1e-5)


@pytest.mark.parametrize("n", [2, 3, 5, 8])
def test_a_few_rows_get_honest_intervals(n):
    rng = np.random.default_rng(n)
    theta, se = rng.normal(size=3_000 * n), np.exp(0.5 * rng.normal(size=3_000 * n))
    lower, upper = shrink(rng.normal(theta, se), se, by=np.arange(3_000 * n) // n).interval(0.95)
    assert np.mean((lower < theta) & (theta < upper)) > 0.93
    assert np.mean((upper - lower) / se) < 2 * 1.96


@pytest.mark.parametrize("values", [[1, 2], [0.5, 1, 3]])
def test_few_distinct_se_each_get_their_own_moments(values):
    rng = np.random.default_rng(0)
    se = rng.choice(values, 6_000)
    m, s, _ = fitted(np.cos(3 * se) + 2 * se * rng.normal(size=6_000), se)
    assert_allclose(m / se, np.cos(3 * se) / se, atol=0.15)
    assert_allclose(s, np.sqrt(3) * se, rtol=0.06)


def test_follows_moments_over_orders_of_magnitude():
    estimate, se = draw(3_000, lambda se: 10 * se, lambda se: 2 * se, spread=2)
    m, s, _ = fitted(estimate, se)
    assert rms(m / se - 10) < 0.4
    assert rms(s / se - 2) < 0.2


def test_tiny_rows_do_not_collapse_the_scale_of_the_others():
    estimate, se = draw(200, scale=lambda se: 2, spread=0.2)
    units = np.repeat([1e-17, 1], 100)
    assert 1.4 < np.median(fitted(estimate * units, se * units)[1, 100:]) < 2.8


@pytest.mark.parametrize("option", [None, "weights", "covariates", "on"])
def test_extreme_rows_give_a_finite_fit(option):
    rng = np.random.default_rng(0)
    group = np.repeat(np.arange(2_000), rng.integers(1, 25, 2_000))
    reach = rng.choice([0, 1, 10, 55], (3, 2_000))[:, group]
    size, se, other = 10 ** (reach * rng.uniform(-1, 1, reach.shape))
    options = {
        None: {},
        "weights": {"weights": other**0.3},
        "covariates": {
            "covariates": {"x": np.log(other), "kind": rng.choice(list("abc"), len(se))}
        },
        "on": {"moments": eb.Spline(on=other)},
    }
    m, s, extra = fitted(size * rng.normal(size=len(se)), se, by=group, **options[option])
    assert np.isfinite([m, s, extra]).all()
    assert s.min() > 0


def test_moments_are_held_outside_the_fitted_range():
    estimate, se = draw(500, np.log, np.sqrt)
    model = shrink(estimate, se).model
    assert_allclose(model.moments([1e-9, 1e9]), model.moments([se.min(), se.max()]), rtol=1e-9)


@pytest.mark.parametrize(("factor", "shift"), [(1e-8, 0), (1e8, 0), (1, 1e6)])
def test_units_and_row_order_do_not_matter(factor, shift):
    estimate, se = draw(1_000, np.sqrt, np.sqrt, shape="t3")
    m, s, extra = fitted(factor * estimate[::-1] + shift, factor * se[::-1])[:, ::-1]
    undone = [(m - shift) / factor, s / factor, extra / factor**2]
    assert_allclose(undone, fitted(estimate, se), rtol=1e-8, atol=1e-8)


def test_each_group_is_fitted_on_its_own_whatever_the_threads():
    sizes = [1, 2, 9, 700, *[30] * 60]
    estimate, se = draw(sum(sizes), np.square, np.sqrt, shape="t3")
    group, x = np.repeat(np.arange(len(sizes)), sizes), np.cos(np.arange(len(se)))
    together = fitted(estimate, se, covariates=x, by=group, threads=1)
    assert_array_equal(together, fitted(estimate, se, covariates=x, by=group, threads=2))
    for rows in (group == label for label in range(8)):
        alone = fitted(estimate[rows], se[rows], covariates=x[rows])
        assert_allclose(together[:, rows], alone, rtol=1e-7)


@dataclass
class Pieces:
    """A source of several batches that, like a cluster, pickles all it is given."""

    batches: list
    passes: int = 0

    def reduce(self, summarise, merge=operator.add):
        self.passes += 1
        summarise = pickle.loads(pickle.dumps(summarise))
        summaries = (pickle.loads(pickle.dumps(summarise(batch))) for batch in self.batches)
        return functools.reduce(merge, summaries)


@pytest.mark.parametrize("width", [0, 2])
def test_batches_give_the_same_fit_in_few_passes(width):
    estimate, se = draw(6_000, np.sqrt)
    estimate[17] = 500
    x, group = np.random.default_rng(1).normal(size=(6_000, width)), np.arange(6_000) // 4_000

    def batch(rows):
        offsets = np.searchsorted(group[rows], [0, 1, 2])
        return Batch(offsets=offsets, estimate=estimate[rows], se=se[rows], covariates=x[rows])

    whole = batch(slice(None))
    pieces = Pieces([batch(rows) for rows in np.split(np.arange(6_000), [3, 3, 2_500, 5_000])])
    job, schema = Job(Extent.of(whole), 1), Schema(tuple(map(Covariate, "ab"[:width])))
    fits = (eb.Spline().fit(source, job, schema) for source in (Source([whole]), pieces))
    assert_allclose(*(fit.of_rows(whole) for fit in fits), rtol=1e-9, atol=1e-9)
    assert pieces.passes <= (7 if width else 3)


def test_weights_weight_the_likelihood():
    estimate, se = draw(1_000, spread=0)
    weights = np.random.default_rng(1).exponential(size=1_000)
    m, s, extra = fitted(estimate, se, weights=weights)[:, 0]
    assert m == pytest.approx(np.average(estimate, weights=weights), abs=1e-3)
    assert 1 + s**2 == pytest.approx(np.average((estimate - m) ** 2, weights=weights), rel=0.01)
    assert extra == pytest.approx((1 + s**2) * np.sum(weights**2) / weights.sum() ** 2, rel=0.1)


def test_mirrored_rows_count_once():
    ones = np.ones(400)
    assert_allclose(fitted(0 * ones, ones, symmetric=True)[1], fitted(0 * ones, ones)[1], rtol=1e-9)


@pytest.fixture
def tracts():
    rng = np.random.default_rng(1)
    noise, se = draw(4_000, lambda se: 2 * np.log(se))
    x, kind = 1_000 + np.log(se) + rng.normal(size=4_000), rng.choice(list("abc"), 4_000)
    estimate = noise + 0.5 * x + 2 * (kind == "c")
    return pd.DataFrame({"estimate": estimate, "se": se, "x": x, "kind": kind})


def contrasts(found):
    """The first slope, and each level less the first."""
    return np.r_[found.estimate[0], found.estimate[2:] - found.estimate[1]]


def test_slopes_match_generalised_least_squares_on_the_true_model(tracts):
    slopes = shrink(data=tracts, covariates=["x", "kind"]).model.coefficients
    columns = [tracts.x, tracts.kind == "b", tracts.kind == "c", np.log(tracts.se), tracts.se > 0]
    root = 1 / np.hypot(1, tracts.se.to_numpy())
    inverse = np.linalg.pinv(np.column_stack(columns) * root[:, None])[:3]
    assert slopes.names == ("x", "kind[a]", "kind[b]", "kind[c]")
    errors = np.linalg.norm(inverse, axis=1)
    assert slopes.se[0] == pytest.approx(errors[0], rel=0.03)
    difference = contrasts(slopes) - inverse @ (root * tracts.estimate)
    assert_allclose(difference / errors, 0, atol=0.15)


def test_each_effect_that_is_there_adds_one_degree_of_freedom_to_the_error():
    estimate, se = draw(500, spread=0)
    rng = np.random.default_rng(1)
    x, z, kind = *rng.normal(size=(2, 500)), rng.choice(4, 500)
    options = {"covariates": {"x": x, "z": x + z, "kind": kind}, "categorical": "kind"}
    _, s, extra = fitted(estimate + x + 2 * z + kind, se, **options)
    assert np.sum(extra / (1 + s**2)) == pytest.approx(1 + 2 + 3, abs=0.4)
    _, s, extra = fitted(estimate, se, **options)
    assert np.sum(extra / (1 + s**2)) < 4.5


def test_constant_and_collinear_covariates_are_dropped(tracts):
    more = shrink(data=tracts.assign(one=1, twice=2 * tracts.x), covariates=["x", "one", "twice"])
    assert_allclose(more.moments(), fitted(data=tracts, covariates=["x"]), rtol=1e-8)
    assert_array_equal(np.isnan(more.model.coefficients.estimate), [False, True, True])


def test_an_outlier_moves_no_slope_but_a_rare_category_keeps_its_effect(tracts):
    before = contrasts(shrink(data=tracts, covariates=["x", "kind"]).model.coefficients)
    tracts.loc[:2, "estimate"] += [1e6, 300, 300]
    tracts.loc[1:2, "kind"] = "rare"
    after = contrasts(shrink(data=tracts, covariates=["x", "kind"]).model.coefficients)
    assert_allclose(after[:3], before, atol=0.01)
    assert after[3] == pytest.approx(300, abs=5)


def test_on_another_column():
    rng = np.random.default_rng(1)
    noise, se = draw(10_000, scale=lambda se: 0)
    x = rng.uniform(0, 6, 10_000)
    frame = pd.DataFrame({"x": x, "se": se})
    frame["estimate"] = np.sin(x) + np.exp(x / 4) * rng.normal(size=10_000) + noise
    model = shrink(data=frame, moments=eb.Spline(on="x")).model
    m, s = model.moments(data=frame.assign(se=100 * se))
    assert rms(m - np.sin(x)) < 0.1
    assert rms(np.log(s) - x / 4) < 0.04
    assert_allclose(fitted(frame.estimate, se, moments=eb.Spline(on=x))[:2], [m, s])


def test_constant_scale():
    estimate, se = draw(3_000, np.log, np.sqrt)
    m, s, _ = fitted(estimate, se, moments=eb.Spline(scale="constant"))
    assert np.ptp(s) == 0
    assert rms(m - np.log(se)) < 0.1
    with pytest.raises(ValueError, match=r"scale must be one of .* got 'linear'"):
        eb.Spline(scale="linear")


def test_scale_does_not_collapse_on_real_files(public_data):
    zones = public_data("chetty_hendren_cz.csv").dropna(subset=["theta25", "se25"])
    s = fitted(zones.theta25, zones.se25)[1]
    assert 0.06 < s.min() <= s.max() < 0.2
    atlas = public_data(ATLAS)  # its largest se are overstated
    assert fitted(data=atlas)[1, atlas.se > 0.05].min() > 0.01
