"""The distribution of the true effects, against the truth of simulated rows."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import empbayes as eb
from bench.studies import fold_changes
from empbayes.fitting.methods import METHODS
from empbayes.model.effects.figure import Figure
from tests.contracts.test_every_method import AWKWARD


def draw(rows, seed=0):
    rng = np.random.default_rng(seed)
    se, theta = rng.uniform(0.3, 1.5, rows), rng.gamma(2.0, size=rows)
    return rng.normal(theta, se), se


def holds(figure, truth):
    return np.all((figure.lower <= truth) & (truth <= figure.upper))


def check(figure, truth, longest):
    assert holds(figure, truth), (figure, truth)
    assert np.all(figure.upper - figure.lower < longest), figure


def test_the_figures_of_a_skewed_prior():
    found, law = eb.shrink(*draw(5000)).effects(0.99), stats.gamma(2)
    check(found.mean, 2, 0.2)
    check(found.sd, law.std(), 0.25)
    check(found.reliability, 2 / (2 + 0.93), 0.08)
    check(found.quantile([0.1, 0.5, 0.9]), law.ppf([0.1, 0.5, 0.9]), 0.6)
    check(found.share_above([1, 4]), law.sf([1, 4]), 0.15)
    check(found.pdf([1, 3]), law.pdf([1, 3]), 0.4)
    assert found.explained == (0, 0, 0)
    t = np.linspace(-3, 20, 2301)
    assert found.pdf(t).estimate.sum() * 0.01 == pytest.approx(1, abs=0.03)


def test_exact_estimates_give_the_t_interval():
    y = np.random.default_rng(0).normal(size=30)
    found = eb.shrink(y, 1e-6).effects()
    ends = stats.t.interval(0.95, 29, y.mean(), stats.sem(y))
    assert_allclose(found.mean, [y.mean(), *ends], atol=0.03)
    assert found.sd.estimate == pytest.approx(y.std(ddof=1), rel=1e-3)
    assert found.quantile(0.99).upper == np.inf
    assert found.share_above(100).upper > 3 / 30


def test_intervals_cover_on_few_rows():
    found = [eb.shrink(*draw(30, seed)).effects() for seed in range(150)]
    assert 0.89 < np.mean([holds(each.mean, 2) for each in found]) < 0.99
    assert 0.89 < np.mean([holds(each.sd, 2**0.5) for each in found]) < 0.995


def test_noisy_rows_count_as_much_as_precise_ones():
    rng = np.random.default_rng(1)
    se = np.repeat([0.1, 2.0], 2000)
    found = eb.shrink(rng.normal(rng.normal(2.0 * (se > 1), 0.5), se), se).effects(0.99)
    check(found.mean, 1, 0.2)
    check(found.sd, 1.25**0.5, 0.4)


def test_a_valley_between_modes_stays_one():
    rng = np.random.default_rng(0)
    theta = rng.choice([-2, 2], 3000) + rng.normal(0, 0.5, 3000)
    density = eb.shrink(rng.normal(theta, 0.7), 0.7).effects().pdf([0, 2])
    assert density.estimate[0] < 0.02
    assert density.lower[1] < 0.399 < density.upper[1]


def test_zeros_are_not_told_from_tiny_effects():
    rng = np.random.default_rng(0)
    theta = rng.normal(0, 4, 4000) * (rng.random(4000) < 0.3)
    share = eb.shrink(rng.normal(theta, 1), 1.0).effects().null_share
    assert share.lower == 0
    assert 0.5 < share.estimate < 0.75
    assert 0.7 < share.upper < 0.9
    assert eb.shrink(rng.normal(10, 2, 4000), 1.0).effects().null_share.upper < 0.01


def test_overstated_errors_leave_the_spread_unknown():
    y = np.random.default_rng(0).normal(0, 0.5, 2000)
    found = eb.shrink(y, 1.0).effects()
    assert holds(found.sd, 0.4)
    for sd in (0.1, 0.4):
        assert holds(found.quantile(0.9), stats.norm(0, sd).ppf(0.9))


@pytest.mark.parametrize("rows", [300, 20_000])
def test_rows_with_overstated_errors_do_not_hide_the_spread_of_the_others(rows):
    rng = np.random.default_rng(0)
    se = np.minimum(rng.lognormal(-0.3, 1.5, rows), 3.5)
    y = rng.normal(rng.normal(0, 0.5, rows), np.minimum(se, 1))
    found = eb.shrink(y, se).effects()
    assert found.sd.estimate == pytest.approx(0.5, abs=0.12)
    assert 0.2 < found.sd.lower < 0.5 < found.sd.upper < 1.1 * y.std()
    assert holds(found.reliability, 0.25 / y.var())


@pytest.mark.parametrize("spread", fold_changes.SPREADS)
def test_rows_with_overstated_errors_widen_the_quantiles_and_shares(spread):
    estimate, se, theta, _ = fold_changes.simulate(20_000, spread, seed=100)
    found = eb.shrink(estimate, se).effects()
    truth = np.quantile(theta, [0.1, 0.9])
    check(found.quantile([0.1, 0.9]), truth, 1.0)
    check(found.share_above([-0.5, 0.5]), [np.mean(theta > cut) for cut in (-0.5, 0.5)], 0.25)
    assert holds(found.pdf([-0.75, 0.75]), np.mean(np.abs(np.abs(theta) - 0.75) < 0.1) / 0.4)
    if spread == "alike":
        assert_allclose(found.quantile([0.1, 0.9]).estimate, truth, atol=0.06)


def test_a_figure_prints_the_digits_that_matter():
    assert repr(Figure(0.42345678, 0.3, np.inf)) == "0.423 (0.3 to inf)"
    assert str(Figure(12345.678, 12345.123, 12346.234)) == "12,345.68 (12,345.12 to 12,346.23)"
    both = Figure(*np.array([[1 / 3, np.nan], [0, np.nan], [2 / 3, np.nan]]))
    assert str(both) == "[0.333 (0 to 0.667), nan (nan to nan)]"


@pytest.mark.parametrize("method", ["close", "random-effects", "independent-gauss"])
def test_the_share_that_covariates_explain(method):
    rng = np.random.default_rng(0)
    x, idle = rng.normal(size=(2, 2000))
    y = rng.normal(rng.normal(2 * x, 1), 1)
    found = eb.shrink(y, 1.0, covariates=x, method=method).effects(0.99)
    check(found.explained, 0.8, 0.13)
    check(found.residual_sd, 1, 0.3)
    check(found.sd, 5**0.5, 0.3)
    check(eb.shrink(y, 1.0, covariates=idle, method=method).effects().explained, 0, 0.02)


def test_many_idle_covariates_explain_nothing():
    rng = np.random.default_rng(0)
    post = eb.shrink(rng.normal(0, 2, 400), 1.0, covariates=rng.normal(size=(400, 60)))
    check(post.effects().explained, 0, 0.25)


def test_proportions_are_described_as_proportions():
    rng, law = np.random.default_rng(0), stats.beta(4, 16)
    trials = rng.integers(20, 200, 3000)
    hits = rng.binomial(trials, law.rvs(3000, random_state=rng))
    found = eb.shrink(eb.proportions(hits, trials)).effects(0.99)
    check(found.mean, law.mean(), 0.015)
    check(found.sd, law.std(), 0.015)
    check(found.share_above(0.3), law.sf(0.3), 0.07)


def test_ratios_are_described_as_ratios():
    y, se = draw(500)
    logs, ratios = eb.shrink(y, se).effects(), eb.shrink(eb.estimates(np.exp(y), se, log=True))
    found = ratios.effects()
    assert_allclose(found.mean, np.exp(logs.mean))
    assert_allclose(found.log_sd, logs.sd)
    assert found.sd.estimate == pytest.approx(found.mean.estimate * logs.sd.estimate)
    assert_allclose(found.quantile(0.5), np.exp(logs.quantile(0.5)), rtol=0.02)


def test_estimated_errors():
    rng = np.random.default_rng(0)
    y, se = rng.normal(rng.normal(3, 1, 3000), 1), np.sqrt(rng.chisquare(5, 3000) / 5)
    found = eb.shrink(y, se, df=5).effects(0.99)
    check(found.mean, 3, 0.2)
    check(found.sd, 1, 0.25)


def test_each_group_is_described_as_if_alone():
    y, se = draw(201)
    by = ["a"] * 100 + ["b"] * 100 + ["lone"]
    found, alone = eb.shrink(y, se, by=by).effects(), eb.shrink(y[100:200], se[100:200]).effects()
    assert found.groups == ("a", "b", "lone")
    assert_allclose(np.array(found.sd)[:, 1], alone.sd)
    assert_allclose(found["b"].quantile([0.2, 0.7]), alone.quantile([0.2, 0.7]))
    assert found.quantile([0.2, 0.7]).lower.shape == (3, 2)
    assert np.isnan(found.mean.estimate[2])
    frame = found.to_frame().set_index(["group", "figure"])
    assert_allclose(frame.loc["b", "mean"], alone.mean)
    with pytest.raises(KeyError, match="no group 'c'"):
        found["c"]


def test_order_units_and_unusable_rows_change_nothing():
    y, se = draw(300)
    expected = eb.shrink(y, se).effects().to_frame().iloc[:, 1:]
    more = eb.shrink([np.nan, 5, *y[::-1]], [1, np.inf, *se[::-1]]).effects()
    assert_allclose(more.to_frame().iloc[:, 1:], expected, atol=1e-3)
    assert_allclose(eb.shrink(1e-8 * y, 1e-8 * se).effects().sd, 1e-8 * expected.iloc[1], rtol=1e-6)
    assert pickle.loads(pickle.dumps(more)).sd == more.sd


def test_weights_choose_the_population():
    y = np.random.default_rng(0).normal(np.repeat([0, 10], 500), 1)
    found = eb.shrink(y, 0.5, weights=np.repeat([3, 1], 500)).effects()
    check(found.mean, 2.5, 0.7)
    check(found.share_above(5), 0.25, 0.1)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_rows_give_ordered_figures(method, name):
    frame = eb.shrink(*AWKWARD[name], method=method).effects().to_frame()
    assert frame.estimate.isna().all() == frame.estimate.isna().any() == (name == "one row")
    assert not (frame.lower > frame.upper).any()
    assert frame.lower.isna().any() == frame.upper.isna().any() == (name == "one row")


def test_bad_requests_name_their_cause():
    post = eb.shrink(*draw(20))
    for call, words in [
        (lambda: post.effects(95), "level"),
        (lambda: post.effects().quantile(1), "q must be between 0 and 1"),
        (lambda: post.effects().pdf(np.nan), "t must be finite"),
        (lambda: post.effects().i_squared, "random-effects"),
        (lambda: eb.shrink(*draw(20), method="naive").effects().pdf(0), "needs a prior"),
    ]:
        with pytest.raises(ValueError, match=words):
            call()


def test_the_summary_leads_with_the_effects_and_ends_with_the_certificate():
    y, se = draw(300)
    post = eb.shrink(y, se, method="independent-npmle")
    y[:] = 0  # the caller's rows may change
    for summary in post.summary(), post.model.summary():
        assert summary.tables[0].rows[1] == ("Standard deviation", *post.effects().sd)
        assert summary.tables[-1].rows[-1][0] == "Certificate"
        pd.testing.assert_frame_equal(summary.to_frame(), post.effects().to_frame())


def test_a_model_is_pickled_without_the_rows():
    model = eb.shrink([-2.0, 0.0, 4.0, 6.0], 1.0, method="independent-gauss").model
    frame = pickle.loads(pickle.dumps(model)).summary().to_frame()
    assert_array_equal(frame.figure, ["mean", "sd"])
    assert_allclose(frame.estimate, [2, 3])
    assert frame.lower.isna().all()


def test_levels_of_few_rows_explain_their_true_share():
    rng = np.random.default_rng(0)
    level = np.repeat(np.arange(1000), 3)
    y = rng.normal(rng.normal(rng.normal(size=1000)[level], 1), 0.7)
    found = eb.shrink(y, 0.7, covariates={"level": level.astype(str)}).effects(0.99)
    check(found.explained, 0.5, 0.2)
    check(found.residual_sd, 1, 0.2)


def test_an_se_computed_from_the_estimate_does_not_bias_the_mean():
    rng = np.random.default_rng(0)
    events = rng.uniform(15, 80, 20_000)
    ratio = rng.poisson(events * rng.gamma(25, 0.04, 20_000)) / events
    found = eb.shrink(ratio, np.sqrt(ratio / events)).effects(0.99)
    check(found.mean, 1, 0.012)
    check(found.sd, 0.2, 0.015)


@pytest.mark.parametrize("method", ["close", "random-effects"])
def test_rates_are_described_as_rates(method):
    rng, law = np.random.default_rng(0), stats.gamma(5, scale=0.2)
    exposure = rng.uniform(10, 40, 1500)
    events = rng.poisson(exposure * law.rvs(1500, random_state=rng))
    found = eb.shrink(eb.rates(events, exposure), method=method).effects(0.99)
    check(found.mean, 1, 0.1)
    check(found.sd, law.std(), 0.1)
    assert found.null_share.upper < 0.02


@pytest.mark.parametrize("noise", [0.05, 1.0])
def test_a_few_rows_stand_in_for_many_also_in_the_tails(noise):
    rng = np.random.default_rng(0)
    se = noise * rng.uniform(0.5, 2, 30_000)
    post = eb.shrink(rng.normal(rng.gamma(2.0, size=30_000), se), se)
    cuts = [0.5, 2.0, 5.0, 9.0]
    found = post.effects().share_above(cuts)
    errors = found.estimate - [post.sf(cut).mean() for cut in cuts]
    assert np.all(np.abs(errors) < 0.2 * (found.upper - found.lower))


def test_a_table_of_hits_is_described_without_the_winner_s_curse():
    rng = np.random.default_rng(0)
    theta = rng.normal(1, 2, 20_000)
    y = rng.normal(theta, 1)
    found = eb.shrink(y[y > 4], 1.0, reported=eb.Beyond(4, sides=1)).effects(0.99)
    check(found.mean, theta[y > 4].mean(), 0.3)  # the estimates' mean is 0.8 higher


def test_an_inflated_null_is_not_counted_as_effects():
    rng = np.random.default_rng(0)
    y = rng.normal(rng.normal(0, 4, 5000) * (rng.random(5000) < 0.1) + 0.2, 1.2)
    found = eb.shrink(y, 1.0, empirical_null=True).effects(0.99)
    check(found.mean, 0, 0.15)
    check(found.sd, 1.6**0.5, 0.45)


def test_the_sd_of_proportions_is_at_most_a_half():
    assert eb.shrink(eb.proportions([3, 5], 10)).effects().sd.upper == 0.5


def levels(rng, rows):
    theta = rng.lognormal(8, 2, rows)
    return theta, theta * rng.uniform(0.05, 0.4, rows)


def one_se_each(rng, rows):
    se = rng.lognormal(0, 1.5, rows)
    return se * rng.normal(1, 0.3, rows), se


def two_units(rng, rows):
    unit = np.where(rng.random(rows) < 0.15, 100.0, 1.0)
    return unit * rng.normal(3, 1, rows), unit * rng.uniform(0.5, 1.5, rows)


@pytest.mark.parametrize(
    ("design", "rows"), [(levels, 300), (levels, 5000), (one_se_each, 5000), (two_units, 30)]
)
def test_effects_that_scale_with_se_keep_their_size(design, rows):
    ratios, held = [], []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        theta, se = design(rng, rows)
        found = eb.shrink(rng.normal(theta, se), se).effects()
        ratios.append([found.mean.estimate / theta.mean(), found.sd.estimate / theta.std()])
        held.append(holds(found.mean, theta.mean()) and holds(found.sd, theta.std()))
    assert_allclose(np.median(ratios, axis=0), 1, atol=0.15)
    assert sum(held) >= 9


@pytest.mark.parametrize("scaled", [False, True])
def test_placeholders_do_not_swamp_the_mean_and_sd(scaled):
    rng = np.random.default_rng(0)
    theta, se = two_units(rng, 2000) if scaled else (rng.normal(3, 1, 2000), np.ones(2000))
    y = rng.normal(theta, se)
    found = eb.shrink([*y, 0, 0, 0], [*se, 99_999, 99_999, 99_999]).effects()
    check(found.mean, theta.mean(), 0.25 * theta.std())
    check(found.sd, theta.std(), 0.4 * theta.std())


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("kind", ["plain", "df", "ratios"])
def test_tiny_effects_may_lie_on_either_side_of_the_null(kind, sign):
    rng, law = np.random.default_rng(0), stats.norm(0.06 * sign, 0.1)
    se = rng.lognormal(0, 0.4, 5000)
    y, back = rng.normal(law.rvs(5000, random_state=rng), se), np.asarray
    if kind == "ratios":
        post, back = eb.shrink(eb.estimates(np.exp(y), se, log=True)), np.exp
    elif kind == "df":
        post = eb.shrink(y, se * np.sqrt(rng.chisquare(20, 5000) / 20), df=20)
    else:
        post = eb.shrink(y, se)
    found, cuts, q = post.effects(), [-0.05, 0, 0.05], [0.25, 0.5, 0.75]
    assert found.null_share.estimate > 0.5
    assert holds(found.share_above(back(cuts)), law.sf(cuts))
    check(found.quantile(q), back(law.ppf(q)), 0.8)
    check(found.mean, back(law.mean()), 0.2)
    assert found.share_above(back(1.0)).upper < 0.03


def test_zeros_that_the_fit_spreads_a_little_may_be_exact():
    rng = np.random.default_rng(0)
    theta = rng.normal(0, 5, 5000) * (rng.random(5000) < 0.04)
    found = eb.shrink(rng.normal(theta, 1), 1.0).effects()
    assert holds(found.share_above([-1e-9, 0]), [0.98, 0.02])
    check(found.share_above(3), 0.04 * stats.norm.sf(0.6), 0.01)


def test_the_mean_lift_allows_for_a_trend_among_noisy_tests():
    held = []
    for seed in range(30):
        rng = np.random.default_rng(seed)
        trials = (rng.lognormal(9, 1.3, 3000) + 200).astype(int)
        base, lift = 1 / (1 + rng.lognormal(2.5, 1.3, 3000)), rng.normal(0.02, 0.03, 3000)
        treated = rng.binomial(trials, np.minimum(base * (1 + lift), 1))
        arms = treated, trials, rng.binomial(trials // 19, base), trials // 19
        held.append(
            holds(eb.shrink(eb.lifts(*arms)).effects().mean, np.expm1(np.log1p(lift).mean()))
        )
    assert sum(held) >= 27
