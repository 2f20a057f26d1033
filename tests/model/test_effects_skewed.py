"""The intervals of `post.effects()` where the values or the effects are far from normal."""

import numpy as np
import pytest
from scipy import stats

import empbayes as eb
from bench.studies import effects_skewed as study
from bench.studies.effects import QUANTILES, holds
from empbayes.model.effects.rivals import Curve
from empbayes.model.effects.unseen import unseen

pytestmark = pytest.mark.filterwarnings("ignore::empbayes.EmpbayesWarning")


@pytest.mark.parametrize("design", [study.revenue, study.profit, study.claims])
def test_an_outlier_s_own_se_does_not_bias_the_mean_of_skewed_values(design):
    mean, sd, _ = study.population(design)
    found = [study.effects_of(design, 50, seed) for seed in range(60)]
    assert np.mean([each.mean.estimate for each in found]) == pytest.approx(mean, abs=0.1 * sd)
    assert np.mean([holds(each.mean, mean) for each in found]) >= 0.9


@pytest.mark.parametrize("design", [study.profit, study.sparse_spend])
def test_the_sd_of_skewed_means_is_held_closely(design):
    sd = study.population(design)[1]
    found = [study.effects_of(design, 2000, seed).sd for seed in range(10)]
    assert sum(holds(each, sd) for each in found) >= 9
    assert np.median([each.upper - each.lower for each in found]) < 0.8 * sd


@pytest.mark.parametrize(("se", "df"), [(9999, 1), (1, np.inf)])
def test_a_row_unlike_the_others_does_not_swamp_skewed_means(se, df):
    rows = study.revenue(np.random.default_rng(0), 300)[1]()
    mean, sd, _ = study.population(study.revenue)
    found = eb.shrink([*rows.estimate, 4], [*rows.se, se], df=[*rows.df, df]).effects()
    for figure, truth in (found.mean, mean), (found.sd, sd):
        assert holds(figure, truth)
        assert figure.upper - figure.lower < sd


@pytest.mark.parametrize("design", study.SCALING)
def test_the_sd_allows_for_larger_units_than_any_seen(design):
    sd = study.population(design)[1]
    assert np.mean([holds(study.effects_of(design, 100, s).sd, sd) for s in range(60)]) >= 0.88


def test_the_unseen_tail_is_a_lognormal_s():
    scores = stats.norm.ppf((np.arange(200) + 0.625) / 200.25)
    gaps = np.exp(1.5 * scores)
    assert np.mean(gaps**2) + unseen(gaps, 2, z=0) == pytest.approx(np.exp(4.5), rel=0.01)
    assert unseen(scores, 2, z=1.96) < 0.1
    assert unseen(0 * scores, 2, z=1.96) == 0


@pytest.mark.parametrize(
    ("design", "units"), [(study.sparse_spend, 50), (study.sparse_spend, 500), (study.claims, 1000)]
)
def test_skewed_noise_is_not_taken_for_a_spread_of_the_quantiles(design, units):
    quantiles = study.population(design)[2]
    found = [study.effects_of(design, units, seed) for seed in range(8)]
    assert np.mean([holds(each.quantile(QUANTILES), quantiles) for each in found]) >= 0.9
    assert np.mean([holds(each.share_above(quantiles), 1 - QUANTILES) for each in found]) >= 0.9


def test_the_effects_may_stop_at_an_edge_that_the_fit_rounds_off():
    upper = []
    for seed in range(8):
        rng = np.random.default_rng(seed)
        se = rng.lognormal(0, 0.5, 5000)
        post = eb.shrink(rng.normal(3 + rng.exponential(1.25, 5000), se), se)
        upper.append(post.effects().share_above(2.8).upper)
    assert sum(each > 1 - 1e-9 for each in upper) >= 7


def test_sharpening_leaves_a_normal_distribution_alone():
    values = np.linspace(-4, 4, 81)
    curve = Curve(5 + 2 * values, stats.norm.cdf(values), blur=np.ones(81))
    assert curve.sharpened() == pytest.approx(curve.below, abs=2e-3)
