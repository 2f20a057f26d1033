"""`df=`: standard errors that are themselves estimates."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import empbayes as eb
from bench.studies.estimated_errors import ERRORS, judge, simulate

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
    assert_allclose(np.ravel(interval), stats.t.interval(0.95, 4, 5, 2), atol=2e-3)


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


PRIORS = {
    "normal": eb.Prior(1, 0.5, 1),
    "two normals and zeros": eb.Prior([0.7, 0.3], [-1, 3], [0.3, 2], null_mass=0.6),
}


@pytest.mark.parametrize("df", [1, 3, 10, 200])
@pytest.mark.parametrize("name", PRIORS)
def test_the_posterior_is_that_of_quadrature_with_students_density(name, df):
    prior, y, se = PRIORS[name], np.array([0.1, -1.5, 3.0, 6.0]), np.array([1, 0.5, 2, 1.0])
    post = eb.Model(prior).posterior(y, se, df=df)
    grid, step = np.linspace(-20, 25, 45_001, retstep=True)
    slab = stats.norm.pdf(grid[:, None], prior.locations, prior.scales) @ prior.weights
    mass = (1 - prior.null_mass) * slab * step * stats.t.pdf(y[:, None], df, grid, se[:, None])
    zero = prior.null_mass * stats.t.pdf(y, df, 0, se)
    total = mass.sum(axis=1) + zero
    mass, zero = mass / total[:, None], zero / total

    def below(t):
        smooth = [
            np.interp(at, grid + step / 2, row.cumsum()) for at, row in zip(t, mass, strict=True)
        ]
        return smooth + zero * (t >= 0)

    assert_allclose(post.log_marginal, np.log(total), atol=3e-4)
    assert_allclose(post.mean, mass @ grid, atol=1e-3)
    assert_allclose(post.sd**2, mass @ grid**2 - (mass @ grid) ** 2, rtol=2e-3)
    assert_allclose(post.lfdr, zero, atol=1e-4)
    assert_allclose(post.cdf(0.7), below(np.full(4, 0.7)), atol=2e-4)
    far = post.quantile(0.9995)
    assert_allclose(below(far)[far != 0], 0.9995, atol=2e-5)
    inside = np.array([post.hpd(0.9).contains(t) for t in grid[::10]]).T
    held = (10 * mass[:, ::10] * inside).sum(axis=1) + zero * post.hpd(0.9).contains(0)
    assert_allclose(held[zero < 0.9], 0.9, atol=0.01)
    draws = post.sample(20_000, rng=0)
    assert_allclose((draws <= 0.7).mean(axis=1), post.cdf(0.7), atol=0.015)


def test_a_row_scores_alike_whatever_rows_are_beside_it():
    model, rng = eb.Model(PRIORS["two normals and zeros"]), np.random.default_rng(0)
    y, df = 5 * rng.standard_t(2, 30), rng.choice([1, 4, 50, np.inf], 30)
    whole = model.posterior(y, 1.0, df=df)
    for row in range(30):
        own = model.posterior(y[row], 1.0, df=df[row] if np.isfinite(df[row]) else None)
        assert (own.mean, own.interval()[0]) == (whole.mean[row], whole.interval()[0][row])


@pytest.mark.parametrize("method", ["close", "independent-npmle"])
@pytest.mark.parametrize("rows", [3000, 30_000])
def test_the_tails_of_the_errors_are_not_taken_for_the_effects(method, rows):
    rng = np.random.default_rng(0)
    sigma = np.sqrt(3 / rng.chisquare(3, rows))
    y, se = rng.normal(0, np.hypot(0.7, sigma)), sigma * np.sqrt(rng.chisquare(2, rows) / 2)
    post = eb.shrink(y, se, df=2, method=method)
    best = eb.Model(eb.Prior(1, 0, 0.7)).posterior(y, np.sqrt((3 + 2 * se**2) / 5), df=5)
    assert np.mean((post.mean - best.mean) ** 2) < 0.02 * np.mean(best.sd**2)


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
