"""A joint posterior against dense linear algebra, and its summaries against each other."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import empbayes as eb
from bench.studies.joint_counts import rates
from bench.studies.joint_designs import simulate
from tests.reference import joint as dense


def random_covariances(rng, count, d, rank):
    roots = rng.normal(size=(count, d, rank))
    return roots @ roots.transpose(0, 2, 1) / rank


@pytest.mark.parametrize("d", [2, 5, 14])
@pytest.mark.parametrize("shared", [True, False])
def test_a_known_prior_agrees_with_dense_algebra(isa, d, shared):
    rng, n = np.random.default_rng(d), 21
    prior = rng.dirichlet([3] * 3), rng.normal(size=(3, d)), random_covariances(rng, 3, d, d)
    prior[2][0] = random_covariances(rng, 1, d, 1)[0]
    noise = random_covariances(rng, n, d, 2 * d)
    errors = {"error_cov": noise}
    if shared:
        correlation, se = np.corrcoef(rng.normal(size=(d, 3 * d))), rng.lognormal(size=(n, d))
        noise = se[:, :, None] * correlation * se[:, None, :]
        errors = {"se": se, "error_correlation": correlation}
    estimate = np.where(rng.random((n, d)) < 0.2, np.nan, 2 * rng.normal(size=(n, d)))
    estimate[3] = np.nan
    post, weights = eb.JointModel(*prior).posterior(estimate, **errors), rng.normal(size=d)
    cov, lower, below = post.cov(), post.interval(0.9)[0], post.contrast(weights).cdf(0.3)
    for i in range(n):
        law = dense.row_posterior(*prior, estimate[i], noise[i])
        mean, spread = dense.moments(*law)
        negative = dense.cdf(*law, np.eye(d)[1], 0)
        pairs = [
            (post.mean[i], mean),
            (post.sd[i], np.sqrt(np.diag(spread))),
            (cov[i], spread),
            (post.lfsr[i, 1], min(negative, 1 - negative)),
            (dense.cdf(*law, np.eye(d)[0], lower[i, 0]), 0.05),
            (below[i], dense.cdf(*law, weights, 0.3)),
        ]
        for ours, theirs in pairs:
            assert_allclose(ours, theirs, rtol=0, atol=1e-9)


def test_an_exact_cell_stays_and_informs_the_others():
    model = eb.JointModel(1, [0, 0], [[1, 0.8], [0.8, 1]])
    post = model.posterior([[2.0, 5.0]], [[0.0, np.inf]], error_correlation=0.5)
    assert (post.mean[0, 0], post.sd[0, 0], post.interval()[0][0, 0]) == (2, 0, 2)
    assert_allclose([post.mean[0, 1], post.sd[0, 1]], [1.6, 0.6])


def test_a_kept_model_with_links_scores_as_it_did():
    model = eb.load(Path(__file__).parents[1] / "data" / "models_v2" / "joint_links.json")
    post = model.posterior([[0, -1, 5], [np.nan, 1, 12]], [[2, 1, 2], [np.nan, 1, 3]])
    mean = [[3.2595291, -0.9848035, 5.7249411], [12.8645489, 0.4849531, 12.2590376]]
    sd = [[1.8002528, 0.6421215, 1.8024557], [4.2047914, 0.6387132, 2.6240231]]
    assert_allclose([post.mean, post.sd], [mean, sd], atol=1e-6)


@pytest.fixture(scope="module", params=["mash", "mixed", "rates"])
def post(request):
    """The first has the sparse block, and the second a column that is mostly alone."""
    if request.param == "rates":  # which are fitted on a scale of their own
        estimate, se, _ = rates(10, 0.6, 0.7)(np.random.default_rng(0), 600, 4)
        estimate, se = 100 * estimate, 100 * se
        return eb.fit_joint(estimate, se, error_correlation=0.0).posterior(estimate[:40], se[:40])
    given = simulate(request.param, 600, 4, 0, rho=0.4, missing=0.1)
    model = eb.fit_joint(given.estimate, given.se, error_correlation=given.correlation)
    _, sparse, alone, _ = model.handle.outline(0)
    assert sparse if request.param == "mash" else max(alone) > 0.3
    return model.posterior(given.estimate[:40], given.se[:40])


def test_draws_have_the_stated_moments_and_signs(post):
    draws = post.sample(20_000, rng=0)
    gaps = draws - post.mean[:, None]
    assert np.abs(gaps.mean(axis=1) / post.sd).max() < 0.04
    products = gaps[:, :, :, None] * gaps[:, :, None, :]
    error = products.std(axis=1) / np.sqrt(20_000) + 0.003  # rare components may not be drawn
    assert np.abs((products.mean(axis=1) - post.cov()) / error).max() < 4.5
    assert_allclose((draws > 0).mean(axis=1), post.prob_positive, atol=0.02)
    assert_allclose((draws == 0).mean(axis=1), post.lfdr, atol=0.02)


def test_columns_and_contrasts_agree_with_the_whole(post):
    for name in ("mean", "sd", "lfsr", "lfdr", "prob_positive"):
        assert_allclose(getattr(post[-1], name), getattr(post, name)[:, -1], atol=1e-9)
    assert_allclose(post["y1"].interval(0.8), np.array(post.interval(0.8))[:, :, 1], atol=1e-9)
    assert_allclose(post.contrast({"y1": -2}).quantile(0.3), -2 * post[1].quantile(0.7), atol=1e-8)
    weights = np.array([1, -1, 0, 0.5])
    contrast = post.contrast(weights)
    assert_allclose(contrast.mean, post.mean @ weights, atol=1e-9)
    assert_allclose(contrast.sd**2, post.cov() @ weights @ weights, atol=1e-9)


def test_a_contrast_is_an_ordinary_posterior(post):
    each = post.contrast([1, -1, 0, 0])
    assert_array_equal(each.select(top=10), each.mean >= np.sort(each.mean)[-10])
    assert 0 < each.cdf(-0.5)[each.select(above=-0.5, fdr=0.05)].mean() <= 0.05
    assert each.select(top=20, probability=0.5).sum() <= 20
    assert_array_equal(each.ranks().rank.argsort(), (-each.mean).argsort(kind="stable"))
    inside = np.mean([each.hpd(0.9).contains(draw) for draw in each.sample(30, rng=0).T])
    assert 0.87 < inside < 0.99
    assert_array_equal(pickle.loads(pickle.dumps(each)).mean, each.mean)
    assert "a contrast" in repr(each)
    with pytest.raises(ValueError, match="region is not defined"):
        each.region()
