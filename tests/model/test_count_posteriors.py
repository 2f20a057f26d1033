"""Summaries under known priors for counts, against mpmath and against each other."""

import mpmath as mp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, special, stats

import empbayes as eb
from tests.reference.count_mixture import Posterior, model_of

PRIOR = [0.6, 0.3, 0.1], [-3.0, -0.5, -1.0], [0.2, 0.1, 1.5], 0.1
ROWS = [
    (0, 0),
    (0, 1),
    (1, 1),
    (0, 40),
    (3, 10),
    (9, 50),
    (200, 1000),
    (7, 10**6),
    (300_000, 10**6),
]
MAKERS = {"binomial": eb.proportions, "poisson": eb.rates}


@pytest.mark.parametrize("likelihood", MAKERS)
@pytest.mark.parametrize(("k", "n"), [*ROWS, (999_995, 10**6)])
def test_summaries_match_high_precision(likelihood, k, n, tmp_path):
    model = model_of(likelihood, *PRIOR, tmp_path / "model.json")
    post, exact = model.posterior(MAKERS[likelihood](k, n)), Posterior(likelihood, *PRIOR, k, n)
    assert post.log_marginal[0] == pytest.approx(float(mp.log(exact.marginal)), abs=1e-8)
    assert post.lfdr[0] == pytest.approx(float(exact.null), rel=1e-8)
    assert post.mean[0] == pytest.approx(float(exact.moment(1)), rel=1e-8)
    assert post.sd[0] == pytest.approx(
        float(mp.sqrt(exact.moment(2) - exact.moment(1) ** 2)), rel=1e-8
    )
    for q in 0.001, 0.5, 0.975:
        t = post.quantile(q)[0]
        below = float(exact.cdf(t))
        assert below == pytest.approx(q, abs=1e-8) if t > 0 else below >= q
        assert_allclose([post.cdf(t)[0], 1 - post.sf(t)[0]], below, atol=1e-8, rtol=0)
        if t > 0:
            assert post.pdf(t)[0] == pytest.approx(float(exact.pdf(t)), rel=1e-8)

    pieces = post.hpd(0.9)[0]
    mass = sum(exact.cdf(high) - (exact.cdf(low) if low > 0 else 0) for low, high in pieces)
    assert float(mass) == pytest.approx(max(0.9, float(exact.null)), abs=1e-6)
    inner = [end for end in np.ravel(pieces) if 1e-300 < end != 1]
    heights = [float(exact.pdf(end)) for end in inner]
    assert_allclose(heights, heights[:1] * len(heights), rtol=1e-5)


def test_a_billion_trials_give_the_normal_limit(tmp_path):
    model = model_of("binomial", *PRIOR, tmp_path / "model.json")
    post = model.posterior(eb.proportions([3 * 10**8, 0, 10**9], 10**9))
    sd = np.sqrt(0.21e-9)
    assert_allclose(
        np.array(post.interval())[:, 0], 0.3 + 1.959964 * np.array([-sd, sd]), atol=1e-3 * sd
    )
    assert_allclose(post.mean[1:], [0, 1], atol=1e-8)


def scored(likelihood, tmp_path):
    prior = PRIOR if likelihood in MAKERS else ([0.7, 0.3], [0.0, 0.3], [0.1, 0.5], 0.3)
    model = model_of(likelihood, *prior, tmp_path / "model.json")
    if likelihood in MAKERS:
        return model.posterior(MAKERS[likelihood](*np.transpose(ROWS)))
    arms = [
        (0, 900, 0, 100),
        (3, 500, 0, 500),
        (60, 1000, 400, 9000),
        (5, 10, 0, 0),
        (80, 100, 50, 100),
    ]
    return model.posterior(getattr(eb, likelihood)(*np.transpose(arms)))


@pytest.mark.parametrize("likelihood", [*MAKERS, "lifts", "differences"])
def test_every_summary_is_of_one_law(likelihood, tmp_path):
    post = scored(likelihood, tmp_path)
    draws = post.sample(20_000, rng=0)
    assert_allclose((draws.mean(axis=1) - post.mean) / post.sd, 0, atol=0.03)
    t = post.quantile(0.8)
    assert_allclose((draws <= t[:, None]).mean(axis=1), post.cdf(t), atol=0.012)
    shortfall, excess = post.partial_means(t)
    assert_allclose(excess - shortfall, post.mean - t, atol=1e-9)
    assert_allclose(
        (np.maximum(t[:, None] - draws, 0).mean(axis=1) - shortfall) / post.sd, 0, atol=0.03
    )
    assert_allclose(sum(post.tails(0)), 1)

    sets = post.hpd(0.9)
    inside = np.mean([sets.contains(column) for column in draws.T[:3000]], axis=0)
    assert_allclose(inside, np.maximum(0.9, post.lfdr), atol=0.025)
    assert_array_equal(post.region(0.9).length, sets.length)
    assert_allclose(post.expected_region_length(0.9), sets.length)
    assert_array_equal(post.region_level(t) <= 0.9, sets.contains(t))


def test_a_lift_has_the_posterior_of_its_conditional_likelihood(tmp_path):
    model = model_of("lifts", [1.0], [0.0], [0.3], 0.0, tmp_path / "model.json")
    post = model.posterior(eb.lifts(30, 9 * 10**9, 1, 10**9))
    concentration = 1 / 0.3**2 + 1
    prior = stats.betaprime(10 * concentration, 10 * concentration / 9, scale=1 / 9)

    def density(ratio):
        return prior.pdf(ratio) * stats.binom.pmf(30, 31, 9 * ratio / (1 + 9 * ratio))

    total = integrate.quad(density, 0, 30)[0]
    assert post.mean[0] == pytest.approx(
        integrate.quad(lambda r: (r - 1) * density(r), 0, 30)[0] / total, rel=1e-6
    )
    assert post.prob_positive[0] == pytest.approx(
        integrate.quad(density, 1, 30)[0] / total, rel=1e-6
    )


@pytest.mark.parametrize(
    "arms", [(297, 300, 271, 300), (1960, 2000, 181, 200), (60, 100, 400, 900), (3, 400, 9, 400)]
)
def test_two_arms_have_the_posterior_of_their_two_binomials(arms, tmp_path):
    model = model_of("lifts", [1.0], [0.5], [0.3], 0.0, tmp_path / "lifts.json")
    other = model_of("differences", [1.0], [0.5], [0.3], 0.0, tmp_path / "differences.json")
    log_odds, log_ratio = np.meshgrid(np.linspace(-8, 6, 1400), np.linspace(-1.5, 2.5, 400))
    p_a, p_b = special.expit(log_odds + log_ratio), special.expit(log_odds)
    offset = special.logit((arms[1] - arms[0] + arms[2]) / (arms[1] + arms[3]))
    share, mean = special.expit(offset + log_ratio), special.expit(offset + 0.5)
    mass = (share ** (1 / (1 - mean)) * (1 - share) ** (1 / mean)) ** (1 / 0.3**2 + 1)
    mass *= stats.binom.pmf(*arms[:2], p_a) * stats.binom.pmf(*arms[2:], p_b)
    mass /= mass.sum()
    lift, difference = model.posterior(eb.lifts(*arms)), other.posterior(eb.differences(*arms))
    for post, result in (lift, p_a / p_b - 1), (difference, p_a - p_b):
        lower, upper = post.interval(0.9)
        assert post.mean[0] == pytest.approx(np.sum(mass * result), abs=0.1 * post.sd[0])
        assert mass[(lower < result) & (result < upper)].sum() == pytest.approx(0.9, abs=0.03)


def test_a_row_does_not_depend_on_its_neighbours(tmp_path):
    model = model_of("poisson", *PRIOR, tmp_path / "model.json")
    k, n = np.append(np.transpose(ROWS), [[np.nan], [5]], axis=1)[:, ::-1]
    whole = model.posterior(eb.rates(k, n)).columns()
    for row in range(len(k)):
        alone = model.posterior(eb.rates(k[row], n[row])).columns()
        assert_array_equal([each[row] for each in whole.values()], np.ravel(list(alone.values())))
