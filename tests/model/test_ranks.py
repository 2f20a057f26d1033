import numpy as np
import pytest
from scipy.stats import norm, rankdata

import empbayes as eb
from bench.data import simulate

NORMAL = eb.Model(eb.Prior([1.0], [0.0], 1.0))


@pytest.mark.parametrize("n", [12, 2500])
def test_against_pairwise_chances_and_joint_draws(n):
    estimate, se, _ = simulate(n, median_se=0.3)
    post = NORMAL.posterior(estimate, se)
    found = post.ranks(level=0.9)
    mean, sd = estimate / (1 + se**2), se / np.hypot(1, se)
    beaten = norm.cdf((mean - mean[:100, None]) / np.hypot(sd, sd[:100, None]))
    assert found.rank == pytest.approx(rankdata(-mean))
    assert found.expected[:100] == pytest.approx(0.5 + beaten.sum(axis=1), abs=0.005 * n)
    drawn = rankdata(-np.random.default_rng(0).normal(mean, sd, (1000, n)), axis=1)
    gaps = np.abs([found.lower, found.upper] - np.quantile(drawn, [0.05, 0.95], axis=0))
    assert gaps.mean() < max(0.4, 0.005 * n)


@pytest.mark.parametrize("pool", [50, 20_000])
def test_coverage_of_true_ranks(pool):
    estimate, se, theta = simulate(20_000 if pool > 50 else 5000)
    se[::5] /= 1000
    estimate[::5] = theta[::5] + (estimate - theta)[::5] / 1000
    found = NORMAL.posterior(estimate, se).ranks(within=np.arange(len(se)) // pool, draws=200)
    true = rankdata(-theta.reshape(-1, pool), axis=1).ravel()
    covered = (found.lower <= true) & (true <= found.upper)
    assert 0.94 < covered.mean() < 0.98
    assert covered[::5].mean() > 0.85  # precise rows, whose ranks move only with the others'


@pytest.mark.parametrize("n", [5, 3000, 110_000])
def test_exact_rows_have_exact_ranks(n):
    values = np.random.default_rng(0).permutation(n).astype(float)
    found = NORMAL.posterior(values, np.zeros(n)).ranks()
    for ranks in (found.rank, found.expected, found.lower, found.upper):
        assert ranks == pytest.approx(n - values)


def test_ties_missing_rows_and_pools():
    post = NORMAL.posterior([1, 1, 5, np.nan, 0, 7, 3], np.zeros(7))
    frame = post.ranks(within=["a", "a", "a", "a", "b", "b", None]).to_frame()
    np.testing.assert_array_equal(frame["rank"], [2, 3, 1, np.nan, 2, 1, np.nan])
    assert frame.iloc[0].tolist() == [2, 2.5, 2, 3]


def test_seed_and_options():
    post = NORMAL.posterior(*simulate(30)[:2])
    assert (post.ranks(rng=1).expected == post.ranks(rng=1).expected).all()
    assert (post.ranks(rng=1).expected != post.ranks(rng=2).expected).any()
    for name, value in [("level", 1), ("draws", 0), ("draws", 10**9), ("rng", "seed")]:
        with pytest.raises(ValueError, match=name):
            post.ranks(**{name: value})
