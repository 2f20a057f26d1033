"""The default method: its honesty, its exact zeros, and the awkward inputs that bind it."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import empbayes as eb
from bench.data import HARD, simulate


def covered(post, theta):
    lower, upper = post.interval(0.95)
    return np.mean((lower <= theta) & (theta <= upper))


@pytest.mark.parametrize("shape", ["normal", "skewed", "t3", "bimodal"])
def test_sets_cover(shape):
    estimate, se, theta = simulate(8000, shape)
    post = eb.shrink(estimate, se, by=np.arange(8000) % 16)
    assert 0.93 <= covered(post, theta) <= 0.975
    assert 0.93 <= post.hpd(0.95).contains(theta).mean() <= 0.975
    assert 0.93 <= post.region(0.95).contains(theta).mean() <= 0.975


@pytest.mark.parametrize("rows", [2, 3, 8, 20])
def test_small_groups_get_honest_widths(rows):
    estimate, se, theta = simulate(200 * rows)
    assert covered(eb.shrink(estimate, se, by=np.arange(200 * rows) // rows), theta) >= 0.92


def test_means_are_nearer_the_oracle_than_the_papers():
    estimate, se, _ = simulate(8000)
    estimate, best = estimate + np.log(se), np.log(se) + estimate / (1 + se**2)
    regret = {
        method: np.mean(
            (eb.shrink(estimate, se, method=method, by=np.arange(8000) % 8).mean - best) ** 2
        )
        for method in ["close", "close-npmle"]
    }
    assert regret["close"] < 0.5 * regret["close-npmle"]


@pytest.mark.parametrize("zeros", [0.9, 0.99, 1.0])
def test_exact_zeros_do_not_become_signed_effects(zeros):
    rng = np.random.default_rng(3)
    wrong = []
    for _ in range(20):
        theta = (rng.random(2000) >= zeros) * rng.normal(0, 3.5, 2000)
        se = rng.lognormal(0, 0.4, 2000)
        post = eb.shrink(rng.normal(theta, se), se)
        found = post.svalue < 0.1
        wrong.append(np.sum(found & (post.mean * theta <= 0)) / max(found.sum(), 1))
    assert np.mean(wrong) <= 0.12


def test_zeros_are_kept_only_where_called_for():
    estimate, se, _ = simulate(5000, "sparse", 0.5)
    assert eb.fit(estimate, se).prior.null_mass == pytest.approx(0.85, abs=0.07)
    assert eb.fit(estimate, se, shape=eb.SmoothNpmle(zeros=False)).prior.null_mass == 0
    assert eb.fit(estimate + 3, se).prior.null_mass == 0
    assert eb.fit(*simulate(5000, "normal")[:2]).prior.null_mass == 0


def test_one_row_is_not_shrunk():
    post = eb.shrink([5.0], [2.0])
    assert_allclose([post.mean[0], post.sd[0]], [5, 2], rtol=1e-5)


@pytest.mark.parametrize("centre", [0.0, 3.0])
@pytest.mark.parametrize("spread", [0.0, 0.5])
def test_no_visible_spread_still_gives_width(centre, spread):
    estimate = centre + spread * np.random.default_rng(0).normal(size=50)
    lower, upper = eb.shrink(estimate, 1.0).interval(0.95)
    # At least the width for the common mean, ±1.96 / √50.
    assert np.all(upper - lower >= 2 * 1.96 / np.sqrt(50))
    assert np.all((lower < centre) & (centre < upper))


@pytest.mark.parametrize("spread", [0.0, 1.0])
@pytest.mark.parametrize("new_se", [0.3, 1.0, 5.0])
def test_a_new_row_far_from_the_data_keeps_its_value(spread, new_se):
    estimate, se, theta = simulate(1000)
    estimate += (spread - 1) * theta
    far = np.array([estimate.max() + 40 * new_se, estimate.min() - 40 * new_se])
    assert_allclose(eb.fit(estimate, se).posterior(far, new_se).mean, far, atol=2 * new_se)


@pytest.mark.parametrize(("rows", "outlier", "se"), [(100, 300.0, 1.0), (10, 80.0, 0.3)])
def test_an_outlier_keeps_its_value_and_leaves_the_rest_alone(rows, outlier, se):
    estimate = np.random.default_rng(1).normal(0, 1.3, rows)
    post = eb.shrink([*estimate, outlier], [*np.ones(rows), se])
    assert post.mean[-1] == pytest.approx(outlier, abs=se)
    assert np.sqrt(np.mean((post.mean[:-1] - eb.shrink(estimate, 1.0).mean) ** 2)) < 0.15


@pytest.mark.parametrize("name", HARD)
def test_hard_inputs_are_shrunk_as_the_npmle_shrinks_them(name):
    estimate, se = HARD[name](np.random.default_rng(0), 5000)
    own, other = (eb.shrink(estimate, se, method=m).mean for m in ("close", "independent-npmle"))
    assert np.median(np.abs(own - other) / se) < 0.2


@pytest.mark.parametrize("method", ["close", "close-npmle", "independent-gauss"])
def test_a_symmetric_prior_treats_both_signs_alike(method):
    estimate, se, _ = simulate(1000, "skewed")
    model = eb.fit(estimate + 0.5, se, method=method, symmetric=True)
    assert_allclose(
        model.posterior(estimate, se).mean, -model.posterior(-estimate, se).mean, atol=1e-9
    )


@pytest.mark.parametrize(
    ("options", "conflict"),
    [
        ({"covariates": np.arange(50)}, "covariates"),
        ({"moments": (5.0, 1.0)}, "m of your own"),
        ({"moments": eb.TRatio(mean=2.0)}, "m of your own"),
        ({"bounds": (1, 2)}, "bounds"),
    ],
)
def test_symmetry_refuses_what_would_move_the_mean(options, conflict):
    with pytest.raises(ValueError, match=f"symmetric=True.*no {conflict}"):
        eb.fit(*simulate(50)[:2], symmetric=True, **options)


@pytest.mark.parametrize("shape", ["normal", "skewed", "t3"])
def test_a_fit_without_zeros_shifts_with_the_data(shape):
    estimate, se, _ = simulate(5000, shape, 0.5)
    moved = eb.shrink(estimate + 1e8, se).mean - 1e8
    assert_allclose(moved + 100, eb.shrink(estimate + 100, se).mean, atol=1e-5)


@pytest.mark.parametrize(
    ("rows", "options"),
    [
        (600, lambda rng: {"covariates": rng.integers(0, 400, 600).astype(str)}),
        (1000, lambda rng: {"weights": rng.lognormal(0, 2, 1000)}),
    ],
    ids=["hundreds of categories", "uneven weights"],
)
def test_intervals_cover_when_the_rows_say_less_than_their_number(rows, options):
    rng, covered = np.random.default_rng(0), []
    for seed in range(12):
        estimate, se, theta = simulate(rows, seed=seed + 1)
        lower, upper = eb.shrink(estimate, se, **options(rng)).interval()
        covered.append((lower < theta) & (theta < upper))
    assert 0.925 < np.mean(covered) < 0.975


@pytest.mark.parametrize("rows", [30, 100, 300])
def test_small_samples_of_pure_noise_seldom_give_a_discovery(rows):
    rng = np.random.default_rng(0)
    se = rng.lognormal(0, 0.5, (200, rows))
    assert np.mean([eb.shrink(rng.normal(0, each), each).svalue.min() < 0.1 for each in se]) < 0.12
