"""`df=`: standard errors that are themselves estimates."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import empbayes as eb
from bench.studies.estimated_errors import ERRORS, judge, simulate
from empbayes.data import Batch, Source
from empbayes.fitting.noise import Noise, split_errors

LINEAR = {"moments": "constant", "shape": "gaussian"}


def test_the_prior_of_the_variances_is_recovered():
    rng = np.random.default_rng(0)
    df = rng.integers(2, 30, 50_000).astype(float)
    variance = 3 * (1 + df) ** -0.7 * 8 / rng.chisquare(8, len(df))
    se = np.sqrt(variance * rng.chisquare(df) / df)
    noise = eb.fit(rng.normal(size=len(df)), se, df=df, **LINEAR).handle.parameters.noise[0]
    assert_allclose([noise.df, noise.variance, noise.trend], [8, 3, -0.7], rtol=0.05)


@pytest.mark.parametrize("errors", ERRORS)
def test_pure_noise_gives_a_discovery_in_at_most_one_run_of_ten(errors):
    rng = np.random.default_rng(0)
    runs = (simulate("none", errors, rng)[:2] for _ in range(10))
    assert sum((eb.shrink(*run, df=4).svalue < 0.05).any() for run in runs) <= 1


@pytest.mark.parametrize("effects", ["normal, sd 0.5", "normal, sd 1"])
@pytest.mark.parametrize("errors", ["equal", "lognormal, sd 0.5"])
def test_intervals_cover(effects, errors):
    rng = np.random.default_rng(0)
    runs = [simulate(effects, errors, rng) for _ in range(12)]
    assert np.mean([judge(eb.shrink(y, se, df=4), theta)[0] for y, se, theta in runs]) >= 0.93


@pytest.mark.filterwarnings("ignore:1 row has se = 0")
@pytest.mark.parametrize("tiny", [0.0, 1e-16, 1e-3])
def test_a_tiny_se_from_a_tiny_group_does_not_pass_for_precision(tiny):
    rng = np.random.default_rng(0)
    se, df = np.r_[tiny, 0.3 * np.sqrt(rng.chisquare(20, 200) / 20)], np.r_[1, np.full(200, 20)]
    post = eb.shrink(rng.normal(size=201), se, df=df, **LINEAR)
    assert post.sd[0] > 0.9 * np.median(post.sd)


def test_one_row_gets_students_interval():
    interval = eb.shrink([5.0], [2.0], df=4, method="naive").interval(0.95)
    assert_allclose(np.ravel(interval), stats.t.interval(0.95, 4, 5, 2), atol=0.03)


def test_infinite_df_is_a_known_se():
    y, se, _ = simulate("normal, sd 1", "lognormal, sd 0.5", np.random.default_rng(0))
    known = eb.shrink(y, se, **LINEAR)
    assert_array_equal(eb.shrink(y, se, df=np.inf, **LINEAR).mean, known.mean)
    assert_allclose(eb.shrink(y, se, df=1e9, **LINEAR).mean, known.mean, atol=1e-6)


def test_scale_shift_and_groups_change_nothing():
    y, se, _ = simulate("normal, sd 0.5", "lognormal, sd 1", np.random.default_rng(0))
    plain = eb.shrink(y, se, df=4, **LINEAR).sd
    for scale, shift in [(1e-8, 0), (1e8, 0), (1, 1e8)]:
        moved = eb.shrink(y * scale + shift, se * scale, df=4, **LINEAR).sd
        assert_allclose(moved / scale, plain, rtol=1e-5)
    by = np.arange(len(y) + 3) >= len(y)
    assert_allclose(
        eb.shrink(np.r_[y, 1, 2, 3], np.r_[se, 9, 9, 9], df=4, by=by, **LINEAR).sd[~by], plain
    )


@pytest.mark.parametrize("df", [0.01, 1, 4])
def test_extreme_rows_stay_finite(df):
    se = np.r_[np.logspace(-10, 10, 50), 1e200]
    post = eb.shrink(np.linspace(-3, 3, 51), se, df=df, **LINEAR)
    assert np.isfinite([post.mean, post.sd]).all()


def test_the_copies_of_a_row_keep_its_weight_and_the_mean_of_its_precision():
    rng = np.random.default_rng(0)
    se, weights = rng.uniform(0.8, 1.2, 20), rng.uniform(0.5, 1.5, 20)
    batch = Batch(
        offsets=np.array([0, 0, 20]),
        weights=weights,
        estimate=np.arange(20.0),
        se=se,
        covariates=np.empty((20, 0)),
        df=np.full(20, 6.0),
    )
    uninformed = Noise(*np.zeros((4, 2)), spread=np.full(2, 1e12))
    copies = split_errors(uninformed, Source([batch])).parts[0]
    row, precision = copies.estimate.astype(int), (copies.se * copies.widening) ** -2
    assert_array_equal(copies.offsets, [0, 0, len(row)])
    assert_allclose(np.bincount(row, copies.weights), weights)
    assert_allclose(np.bincount(row, copies.weights * precision), weights / se**2, rtol=0.01)


def test_discoveries_are_those_of_the_exact_posterior_with_t_errors():
    """Under a normal prior, each true se gives a normal posterior: sum over its quantiles."""
    y, se, _ = simulate("normal, sd 0.5", "lognormal, sd 1", np.random.default_rng(0))
    post = eb.shrink(y, se, df=4, **LINEAR)
    noise, (m, s, _), prior = (
        post.model.handle.parameters.noise[0],
        post.moments(),
        post.model.prior,
    )
    centre, spread = m[0] + s[0] * prior.locations[0], (s[0] * prior.scales[0]) ** 2
    squares = noise.df * noise.variance * 5**noise.trend + 4 * se**2
    variance = squares[:, None] / stats.chi2.ppf(np.arange(0.5, 400) / 400, noise.df + 4)
    chance = stats.norm.pdf(y[:, None], centre, np.sqrt(spread + variance))
    kept = spread / (spread + variance)
    below = stats.norm.cdf(0, centre + kept * (y[:, None] - centre), np.sqrt(kept * variance))
    below = np.average(below, axis=1, weights=chance)
    assert np.minimum(below, 1 - below)[post.svalue < 0.05].mean() == pytest.approx(0.05, abs=0.01)


def test_an_effect_far_outside_the_bulk_keeps_its_value():
    rng = np.random.default_rng(0)
    se = np.sqrt(rng.chisquare(4, 300) / 4) * np.exp(rng.normal(0, 0.5, 300))
    post = eb.shrink([1e3, *rng.normal(size=299)], se, df=4, method="independent-npmle")
    assert post.mean[0] == pytest.approx(1e3, abs=1)
