"""Adaptive shrinkage, against R's ashr and against its optimality conditions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm

import empbayes as eb
from bench.data import simulate


def test_ashr_is_matched():
    """The first rows of ashr::ash(estimate, se, mixcompdist = "normal")."""
    post = eb.shrink(*simulate(200, "sparse")[:2], method="ash")
    assert_allclose(
        post.mean[:5], [-0.089581, -0.172596, 0.167176, -2.178227, -0.133391], atol=1e-4
    )
    assert_allclose(post.lfsr[:5], [0.891421, 0.865580, 0.869737, 0.082159, 0.888905], atol=1e-4)
    assert post.model.prior.weights[0] == pytest.approx(0.876470, abs=1e-4)


@pytest.mark.parametrize("penalty", [0.0, 9.0])
@pytest.mark.parametrize("shape", ["normal", "t3", "sparse"])
def test_no_scale_could_raise_the_penalised_likelihood(shape, penalty, isa):
    estimate, se, _ = simulate(3000, shape)
    prior = eb.fit(estimate, se, method="ash", shape=eb.ScaleMixture(null_penalty=penalty)).prior
    scales = np.append(0, 2 * np.sqrt(np.max(estimate**2 - se**2)) / np.sqrt(2) ** np.arange(18))

    def likelihood(scales):
        return norm.pdf(estimate[:, None], 0, np.hypot(se[:, None], scales))

    gradient = (1 / (likelihood(prior.scales) @ prior.weights)) @ likelihood(scales)
    gradient[0] += penalty / prior.weights[0]
    assert gradient.max() / (3000 + penalty) <= 1 + 1e-6


def test_pure_noise_is_all_zeros():
    post = eb.shrink(np.random.default_rng(0).uniform(-0.9, 0.9, 100), 1.0, method="ash")
    assert_allclose(post.lfdr, 1, atol=1e-6)


def test_the_summary_gives_the_share_of_zeros():
    post = eb.shrink(
        *simulate(3000, "sparse")[:2], shape=eb.ScaleMixture(null_penalty=0), method="ash"
    )
    share = str(post.model.summary()).split("Share exactly 0")[1].split()[0]
    assert_allclose(float(share), post.lfdr.mean(), atol=1e-3)
