"""The normal, kernel and deconvolution shapes."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, optimize, stats

import empbayes as eb
from bench.data import simulate

SHAPES = ["gaussian", "kde", "deconvolution"]


def prior_of(estimate, se, shape, **options):
    return eb.fit(estimate, se, moments="none", shape=shape, **options).prior


def distance(prior, density):
    x = np.linspace(-8, 8, 1601)
    return integrate.trapezoid(np.abs(prior.pdf(x) - density(x)), x)


def test_gaussian_maximises_the_likelihood_with_unequal_errors():
    y, se, _ = simulate(200)
    best = optimize.minimize(
        lambda p: -stats.norm.logpdf(y, p[0], np.hypot(p[1], se)).sum(),
        [0.5, 1.5],
        method="Nelder-Mead",
        options={"xatol": 1e-9, "fatol": 1e-12},
    )
    prior = prior_of(y, se, "gaussian")
    assert_allclose([*prior.locations, *prior.scales], best.x, atol=1e-6)


def test_gaussian_finds_the_higher_of_two_peaks():
    y = np.r_[np.linspace(-0.01, 0.01, 5), np.linspace(-30, 30, 20)]
    se = np.r_[np.full(5, 0.003), np.ones(20)]
    assert prior_of(y, se, "gaussian").scales[0] > 10


def test_gaussian_keeps_a_floor_when_the_spread_is_below_the_noise():
    assert_allclose(prior_of(np.zeros(50), 2.0, "gaussian").scales ** 2, 4 * np.sqrt(2 / 50))


def test_kde_has_the_corrected_posterior_weights():
    y, _, _ = simulate(60, "bimodal")
    b = 0.9 * y.std() * 60**-0.2
    weights = stats.norm.pdf(0.7, y, np.hypot(b, 0.3))
    means = (0.3**2 * y + b**2 * 0.7) / (b**2 + 0.3**2)
    model = eb.fit(y, 0.1, moments="constant", shape="kde")
    assert_allclose(model.posterior(0.7, 0.3).mean, weights @ means / weights.sum(), rtol=1e-8)


def test_kde_of_many_rows_is_small_and_close_to_the_exact_one():
    y, _, _ = simulate(5000, "t3")
    prior = prior_of(y, 0.1, eb.Kde(bandwidth=0.2))
    assert len(prior.weights) < 100
    assert distance(prior, stats.gaussian_kde(y, 0.2)) < 2e-3


def test_deconvolution_is_the_clipped_fourier_inversion():
    y, se, _ = simulate(300, "bimodal", median_se=0.3)
    normal = prior_of(y, se, "gaussian")
    b = 0.3 * np.mean(1 / (normal.scales**2 + se**2)) ** -0.5
    t, x = np.linspace(0, 1 / b, 400), np.linspace(y.min() - b, y.max() + b, 500)
    psi = np.exp(-(np.outer(t, se) ** 2) / 2)
    transform = (np.exp(1j * np.outer(t, y)) * psi).sum(axis=1) / (psi**2).sum(axis=1)
    density = integrate.trapezoid(np.exp(-1j * np.outer(x, t)) * transform, t).real.clip(0)
    density = 0.8 * density / integrate.trapezoid(density, x) + 0.2 * normal.pdf(x)
    prior = prior_of(y, se, eb.Deconvolution(bandwidth=0.3, kappa=0.8))
    assert distance(prior, lambda at: np.interp(at, x, density, 0, 0)) < 0.03


@pytest.mark.parametrize("rows", [3000, 30_000])
def test_deconvolution_recovers_two_modes_that_the_kernel_blurs(rows):
    def truth(x):
        return (stats.norm.pdf(x, -0.9, 0.19**0.5) + stats.norm.pdf(x, 0.9, 0.19**0.5)) / 2

    y, se, _ = simulate(rows, "bimodal", median_se=0.5)
    ours, blurred = (distance(prior_of(y, se, each), truth) for each in ("deconvolution", "kde"))
    assert ours < blurred / 2


@pytest.mark.parametrize("shape", SHAPES)
def test_scale_shift_groups_and_weights_change_nothing(shape):
    y, se, _ = simulate(90, "skewed")
    plain = eb.shrink(y, se, moments="constant", shape=shape).mean
    for scale, shift in [(1e-8, 0), (1e8, 0), (1, 1e8)]:
        moved = eb.shrink(y * scale + shift, se * scale, moments="constant", shape=shape).mean
        assert_allclose((moved - shift) / scale, plain, atol=1e-5)
    both = np.r_[y, 5 * y[:7]], np.r_[se, se[:7]]
    grouped = eb.shrink(*both, by=np.arange(97) >= 90, moments="constant", shape=shape)
    assert_allclose(grouped.mean[:90], plain, atol=1e-8)


@pytest.mark.parametrize("shape", [eb.Gaussian(), eb.Kde(bandwidth=0.3)])
def test_a_weight_of_two_is_a_repeated_row(shape):
    y, se, _ = simulate(40)
    weights, x = 1 + np.arange(40) % 2, np.linspace(-2, 2, 9)
    repeated = prior_of(np.repeat(y, weights), np.repeat(se, weights), shape)
    assert_allclose(prior_of(y, se, shape, weights=weights).pdf(x), repeated.pdf(x), rtol=1e-7)


_NOISE = np.random.default_rng(0).normal(size=100)
_WIDE_SE = np.logspace(-10, 10, 100)
_HALVES = np.repeat([1e-17, 1], 50)
AWKWARD = {
    "one row": ([3.0], [1.0]),
    "two rows": ([3.0, -1.0], [1.0, 2.0]),
    "equal estimates": (np.full(50, 2.0), np.ones(50)),
    "an outlier": (np.r_[_NOISE, 300], np.ones(101)),
    "a far outlier": (np.r_[_NOISE, 1e12], np.ones(101)),
    "two scales": (_NOISE * _HALVES, _HALVES),
    "se over twenty orders": (_NOISE * _WIDE_SE, _WIDE_SE),
    "tiny errors": (_NOISE, np.full(100, 1e-12)),
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("moments", ["constant", "none", "spline", "local-linear"])
@pytest.mark.parametrize("case", AWKWARD)
def test_awkward_rows_give_finite_posteriors_with_some_width(shape, moments, case):
    post = eb.shrink(*AWKWARD[case], moments=moments, shape=shape)
    assert np.isfinite([post.mean, post.log_marginal]).all()
    assert (post.sd > 0).all()


@pytest.mark.parametrize(
    ("shape", "option", "value"),
    [
        (eb.Kde, "bandwidth", 0),
        (eb.Deconvolution, "bandwidth", 0.01),
        (eb.Deconvolution, "kappa", 2),
    ],
)
def test_bad_options_are_named(shape, option, value):
    with pytest.raises(ValueError, match=f"{option} must .* got {value}"):
        shape(**{option: value})


def test_noisy_rows_give_deconvolution_no_distant_mass():
    rng = np.random.default_rng(0)
    se = np.append(np.ones(1000), np.full(100, 10.0))
    prior = prior_of(rng.normal(0, np.hypot(1, se)), se, "deconvolution")
    assert np.diff(prior.cdf([-6.5, 6.5])) > 0.9999
