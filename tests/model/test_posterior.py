"""The Posterior object and its Sets. The engine's own accuracy is tested in C++."""

import multiprocessing
import pickle
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.integrate import quad
from scipy.stats import norm

import empbayes as eb
from bench.data import simulate

NORMAL = eb.Model(eb.Prior(1, 0, 1))
MIXED = eb.Model(eb.Prior([2, 1, 1], [-2, 1, 3], [0.3, 0.4, 0.0], null_mass=0.1))


def everything(post):
    sets = post.hpd(0.9), post.region(0.9)
    return np.column_stack(
        [
            *post.columns(
                ["mean", "sd", "lower", "upper", "lfsr", "lfdr", "log_marginal"]
            ).values(),
            post.cdf(0.3),
            post.pdf(0.3),
            *post.partial_means(0.3),
            *(end for each in sets for end in (each.lower, each.upper, each.length)),
        ]
    )


def test_a_normal_prior_gives_the_conjugate_posterior(isa):
    estimate, se, theta = simulate(600)
    post = NORMAL.posterior(estimate, se)
    exact = norm(estimate / (1 + se**2), se / np.hypot(1, se))
    assert_allclose([post.mean, post.sd], [exact.mean(), exact.std()], rtol=1e-12)
    assert_allclose(post.log_marginal, norm.logpdf(estimate, 0, np.hypot(1, se)), rtol=1e-12)
    for summary in ("cdf", "sf", "pdf"):
        assert_allclose(getattr(post, summary)(theta), getattr(exact, summary)(theta), rtol=1e-9)
    assert_allclose(post.prob_positive, exact.sf(0), rtol=1e-9)
    assert_allclose(post.quantile(exact.cdf(theta)), theta, atol=1e-8)
    assert_allclose(post.interval(0.8), exact.interval(0.8), atol=1e-8)
    assert_allclose(post.hpd(0.8).length, 2 * norm.ppf(0.9) * exact.std(), rtol=1e-5)


def test_small_tails_keep_their_digits_on_both_sides():
    assert_allclose(NORMAL.posterior([-20, 20], 1).lfsr, norm.cdf(-np.sqrt(200)), rtol=1e-9)


def test_a_point_mass_at_zero_counts_against_both_signs():
    post = eb.Model(eb.Prior(1, 0, 1, null_mass=0.5)).posterior(2.0, 1.0)
    null = 1 / (1 + norm.pdf(2, 0, np.sqrt(2)) / norm.pdf(2))
    negative = (1 - null) * norm.cdf(-np.sqrt(2))
    assert_allclose(np.ravel(post.tails(0)), [negative, null, 1 - null - negative])
    assert_allclose(np.ravel([post.lfdr, post.lfsr, post.cdf(0)]), [null, *[null + negative] * 2])


def test_svalues_follow_their_definition():
    estimate = np.round(simulate(200)[0], 1)
    estimate[5] = np.nan
    post = MIXED.posterior(estimate, 1.0)
    expected = [
        np.nan if np.isnan(own) else post.lfsr[post.lfsr <= own].mean() for own in post.lfsr
    ]
    assert_allclose(post.svalue, expected, rtol=1e-12)


def test_awkward_rows():
    post = NORMAL.posterior([np.nan, 1, 5, 5, 5], [1, np.nan, 0, np.inf, 1e200])
    assert_array_equal(post.mean, [np.nan, np.nan, 5, 0, 0])
    assert_array_equal(post.sd, [np.nan, np.nan, 0, 1, 1])
    assert np.isnan(everything(post)[:2]).all()
    assert np.isnan(post.sample(3, rng=0)[:2]).all()
    assert_array_equal(post.hpd().contains(5), [False, False, True, False, False])
    far = eb.Model(eb.Prior(1, [-1, 2])).posterior([60, -1e4, 1e9], 1)
    assert_allclose(far.mean, [2, -1, 2])
    assert everything(NORMAL.posterior([], [])).shape[0] == 0


def test_threads_and_batches_give_the_same_bits():
    estimate, se, _ = simulate(5000)
    estimate[1000] = np.nan
    whole = everything(MIXED.posterior(estimate, se, threads=2))
    parts = [
        MIXED.posterior(estimate[part], se[part], threads=1) for part in np.s_[:1, 1:777, 777:]
    ]
    assert_array_equal(whole, np.concatenate([everything(part) for part in parts]))


@pytest.mark.parametrize("rows", [10, 300_000])
def test_changing_the_inputs_later_changes_nothing(rows):
    estimate, se, _ = simulate(rows)
    expected = estimate / (1 + se**2)
    post = NORMAL.posterior(estimate, se)
    estimate[:], se[:] = 0, 7
    assert_allclose(post.mean, expected, rtol=1e-12)


@pytest.mark.parametrize("order", [[0, 1, 2], [2, 0, 1], [0, 1]])
def test_a_matrix_of_covariates_is_read_by_column_and_may_change_later(order):
    estimate, se, _ = simulate(2000)
    x = np.random.default_rng(1).normal(size=(2000, 3))
    estimate += x @ [1.0, -2.0, 0.0]
    expected = eb.shrink(estimate, se, covariates={f"x{j}": x[:, j].copy() for j in order}).mean
    post = eb.shrink(estimate, se, covariates={f"x{j}": x[:, j] for j in order})
    x[:] = 0
    assert_array_equal(post.mean, expected)


def test_results_are_read_only_and_pickle():
    post = MIXED.posterior(*simulate(20)[:2])
    copy, sets = pickle.loads(pickle.dumps((post, post.hpd())))
    assert_array_equal(everything(copy), everything(post))
    assert_array_equal(sets.pieces, post.hpd().pieces)
    arrays = [copy.estimate, copy.mean, copy.svalue, *copy.interval(), sets.length, sets[0]]
    assert not any(array.flags.writeable for array in arrays)
    with pytest.raises(AttributeError, match="immutable"):
        post.lfsr = 0


def test_samples_follow_the_posterior_and_the_prior():
    post = MIXED.posterior([-1.0, 2.0], [1.0, 0.7])
    draws = post.sample(40_000, rng=0)
    assert_allclose([draws.mean(axis=1), draws.std(axis=1)], [post.mean, post.sd], atol=0.02)
    assert_allclose(post.sample_prior(40_000, rng=0).mean(axis=1), MIXED.prior.mean, atol=0.04)


def test_sets_of_no_one_and_two_pieces():
    sets = eb.Sets(np.array([0, 2, 2, 3, 4, 4]), [0, 2, 5, np.nan], [1, 4, 5, np.nan])
    assert_array_equal(sets.length, [3, 0, 0, np.nan, 0])
    assert_array_equal(sets.lower, [0, np.nan, 5, np.nan, np.nan])
    assert_array_equal(sets.upper, [4, np.nan, 5, np.nan, np.nan])
    assert_array_equal(sets.empty, [0, 1, 0, 0, 1])
    assert_array_equal(sets.contains([2, 2, 5, 0, 5]), [1, 0, 1, 0, 0])
    assert not sets.contains(1.5).any()
    assert_array_equal(sets[-5], [[0, 1], [2, 4]])
    assert [each.shape for each in sets] == [(2, 2), (0, 2), (1, 2), (1, 2), (0, 2)]
    assert "[0, 1] [2, 4]" in repr(sets)
    with pytest.raises(IndexError):
        sets[5]
    nothing = eb.Sets(np.array([0, 0]), [], [])
    assert (nothing.length[0], nothing.contains(0)[0]) == (0, False)


def test_proportions_are_reported_on_their_own_scale():
    angles = eb.Estimates(estimate=[0.7, 0.02, 1.55], se=[0.05, 0.1, 0.1], transform="arcsine")
    post = eb.shrink(angles, method="naive")
    angle = norm(angles.estimate, angles.se)
    first = norm(0.7, 0.05)
    mean = first.expect(lambda t: np.sin(t) ** 2)
    assert post.mean[0] == pytest.approx(mean)
    assert post.sd[0] ** 2 == pytest.approx(first.expect(lambda t: (np.sin(t) ** 2 - mean) ** 2))
    expected = np.sin(np.clip(angle.interval(0.95), 0, np.pi / 2)) ** 2
    assert_allclose(post.interval(), expected, atol=1e-9)
    assert_allclose([post.hpd().lower, post.hpd().upper], expected, atol=1e-6)
    assert_allclose(post.cdf(0.4), angle.cdf(np.arcsin(np.sqrt(0.4))), rtol=1e-9)
    assert_allclose(post.tails(0)[1], angle.cdf(0), rtol=1e-9)
    assert_array_equal([post.cdf(-0.1), post.sf(1), 1 - post.cdf(1.1)], np.zeros((3, 3)))
    mass = quad(lambda p: post.pdf(p)[0], 0.3, 0.5)[0]
    assert mass == pytest.approx(post.cdf(0.5)[0] - post.cdf(0.3)[0])
    shortfall = first.expect(lambda t: 0.4 - np.sin(t) ** 2, lb=0, ub=np.arcsin(np.sqrt(0.4)))
    assert_allclose(
        np.array(post.partial_means(0.4))[:, 0], [shortfall, shortfall + mean - 0.4], 1e-6
    )
    draws = post.sample(1000, rng=0)
    assert (draws.min(), draws.max()) == (0, 1)


def test_frames_keep_their_index_and_name_their_columns():
    frame = pd.DataFrame({"estimate": [1.0, 2.0], "se": [1.0, 1.0]}, index=["b", "a"])
    post = NORMAL.posterior(data=frame)
    result = post.to_frame(level=0.5)
    assert list(result) == ["posterior_mean", "posterior_sd", "lower", "upper"]
    assert result.loc["a", "upper"] == pytest.approx(norm.ppf(0.75, 1, np.sqrt(0.5)))
    assert list(post.to_frame("lfsr")) == ["lfsr"]
    with pytest.raises(ValueError, match="different pandas indexes"):
        post.cdf(frame.estimate.sort_index())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda post: post.interval(95), "level"),
        (lambda post: post.region(0), "level"),
        (lambda post: post.cdf([1, 2]), r"t must be one value or one per row \(3\); got 2"),
        (lambda post: post.quantile([0.1, 2, 3]), "q must be from 0 to 1; row 1 is 2"),
        (lambda post: post.to_frame(["median"]), "outputs must be one of"),
        (lambda post: post.sample(-1), "size"),
        (lambda post: post.hpd().contains([1, 2]), "theta"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call(NORMAL.posterior([1, 2, 3], 1))


def test_only_a_fitted_discrete_prior_warns_of_its_sets(tmp_path):
    estimate, se, _ = simulate(200)
    eb.fit(estimate, se, method="independent-npmle").save(tmp_path / "model.json")
    fitted = eb.load(tmp_path / "model.json").posterior(estimate, se)
    for ask in (fitted.interval, fitted.hpd, fitted.region):
        with pytest.warns(eb.EmpbayesWarning, match="under-cover") as caught:
            ask()
        assert caught[0].filename == __file__
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        repr(fitted)
        eb.Model(fitted.model.prior).posterior(estimate, se).interval()
        eb.shrink(estimate, se, method="naive").interval()


def test_python_threads_share_a_model():
    model = eb.Model(MIXED.prior)  # its tables for regions are not built yet
    estimate, se, _ = simulate(300)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: everything(model.posterior(estimate, se)), range(4)))
    assert_array_equal(results, [everything(MIXED.posterior(estimate, se))] * 4)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_scores_after_its_parent():
    estimate, se, _ = simulate(10_000)
    expected = MIXED.posterior(estimate, se, threads=2).mean

    def score_again():
        assert_array_equal(MIXED.posterior(estimate, se, threads=2).mean, expected)

    child = multiprocessing.get_context("fork").Process(target=score_again, daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 0
