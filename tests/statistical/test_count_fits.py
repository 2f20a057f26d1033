"""The default on counts, beside the truth."""

import numpy as np
import pytest
from scipy import special

import empbayes as eb
from bench.studies.stress import problem
from empbayes.model.prior_profile import profile


def coverage(post, truth):
    lower, upper = post.interval()
    return (lower <= truth) & (truth <= upper)


def error(estimate, truth):
    return np.mean((estimate - truth) ** 2)


@pytest.mark.parametrize("mean_count", [0.3, 5, 10_000])
@pytest.mark.parametrize(("rows", "most"), [(313, 1.14), (5000, 1.03)])
def test_rates_are_shrunk_nearly_as_by_the_true_gamma_prior(mean_count, rows, most):
    rng = np.random.default_rng(0)
    exposure = 1e5 * mean_count * rng.lognormal(0, 1, 5000)
    truth = rng.gamma(2, 0.5e-5, 5000)
    events = rng.poisson(exposure * truth)
    post = eb.shrink(eb.rates(events, exposure), by=np.arange(5000) // rows)
    assert error(post.mean, truth) < most * error((2 + events) / (2e5 + exposure), truth)
    assert coverage(post, truth).mean() > 0.92


def test_a_few_high_rates_among_small_rows_do_not_lift_the_rest():
    rng = np.random.default_rng(0)
    trials = rng.lognormal(1.5, 2, 5000).astype(int)
    truth = np.where(rng.random(5000) < 0.95, rng.beta(5, 500, 5000), rng.beta(30, 30, 5000))
    post = eb.shrink(eb.proportions(rng.binomial(trials, truth), trials))
    assert post.mean.mean() == pytest.approx(0.035, abs=0.005)
    assert post.model.posterior(eb.proportions(0, 2)).mean[0] == pytest.approx(0.017, abs=0.005)
    assert error(post.mean, truth) < 0.45 * truth.var()


@pytest.mark.parametrize("zeros", [350, 351, 3250])
def test_rates_of_zero_leave_the_other_rows_covered(zeros):
    rng = np.random.default_rng(0)
    truth = rng.beta(300, 700, 5000) * (np.arange(5000) >= zeros)
    counts = eb.proportions(rng.binomial(100, truth), 100)
    post = eb.shrink(counts)
    assert 0.92 < coverage(post, truth)[zeros:].mean() < 0.995
    assert coverage(post, truth)[:zeros].all()
    assert (eb.shrink(counts, moments="spline").mean == post.mean).all()


def two_arms(rng, rate, trials_a, trials_b, spread=0.3, rows=3000):
    base = rate * rng.lognormal(0, 0.3, rows)
    changed = base * rng.lognormal(0, spread, rows)
    arms = rng.binomial(trials_a, changed), trials_a, rng.binomial(trials_b, base), trials_b
    return arms, changed, base


@pytest.mark.parametrize(
    ("rate", "trials_a", "trials_b"),
    [(0.001, 1500, 1500), (0.001, 2700, 300), (0.005, 3000, 300), (0.3, 500, 4500)],
)
def test_two_arms_are_covered_and_equal_ones_give_no_discovery(rate, trials_a, trials_b):
    rng = np.random.default_rng(0)
    arms, changed, base = two_arms(rng, rate, trials_a, trials_b, spread=0.3 if rate < 0.1 else 0.1)
    equal = two_arms(rng, rate, trials_a, trials_b, spread=0.0)[0]
    for make, truth in (eb.differences, changed - base), (eb.lifts, changed / base - 1):
        assert coverage(eb.shrink(make(*arms)), truth).mean() > 0.92
        assert not eb.shrink(make(*equal)).select(outside=0, fdr=0.1).any()


def common_rates():
    rng, same = np.random.default_rng(0), np.ones(1500)
    lost, log_odds = rng.beta(4, 60, 1500), rng.normal(0, 3, 1500)
    return {
        "near 1": (1 - lost * rng.lognormal(-0.7, 0.5, 1500), 1 - lost),
        "one base rate": (0.99 * same, 0.9 * same),
        "from 0 to 1": (special.expit(rng.normal(log_odds, 0.5)), special.expit(log_odds)),
        "opposite": (rng.beta(98, 2, 1500), rng.beta(2, 98, 1500)),
    }


@pytest.mark.parametrize("trials", [(300, 300), (2000, 200), (15, 15)])
@pytest.mark.parametrize("name", common_rates())
def test_two_arms_are_covered_at_any_rate(name, trials):
    rng, (p_a, p_b) = np.random.default_rng(1), common_rates()[name]
    arms = rng.binomial(trials[0], p_a), trials[0], rng.binomial(trials[1], p_b), trials[1]
    assert coverage(eb.shrink(eb.differences(*arms)), p_a - p_b).mean() > 0.93
    if name != "opposite":  # where a control has no success, nothing bounds its lift
        assert coverage(eb.shrink(eb.lifts(*arms)), p_a / p_b - 1).mean() > 0.93


@pytest.mark.parametrize("base", [0.05, 0.64])
def test_small_tests_are_covered_beside_large_ones_of_the_same_base_rate(base):
    rng, covered = np.random.default_rng(0), []
    for _ in range(6):  # a table's rows share the error of its fit
        trials, lift = rng.lognormal(7, 2.5, 1500).astype(int) + 10, rng.normal(0, 0.08, 1500)
        arms = rng.binomial(trials, base * (1 + lift)), trials, rng.binomial(trials, base), trials
        covered.append(coverage(eb.shrink(eb.lifts(*arms)), lift)[trials < 1000].mean())
    assert np.mean(covered) > 0.93


@pytest.mark.parametrize(("kind", "seed"), [("binomial", 5230), ("poisson", 5579)])
def test_rows_without_events_stay_open_where_a_few_rows_have_all(kind, seed):
    arguments, theta = problem(kind, seed)
    assert coverage(eb.shrink(**arguments), theta).mean() > 0.9


def test_small_tests_keep_their_own_base_rates_beside_large_ones_that_share_one():
    rng = np.random.default_rng(0)
    trials = rng.lognormal(7, 2, 1500).astype(int) + 30
    base = 0.05 * rng.lognormal(0, 0.6 * (trials < 1000))
    changed = 1.5 * base
    arms = rng.binomial(trials, changed), trials, rng.binomial(trials, base), trials
    assert coverage(eb.shrink(eb.differences(*arms)), changed - base)[trials < 1000].mean() > 0.9


@pytest.mark.parametrize("spread", [0.08, 0.25])
@pytest.mark.parametrize(("factor", "scatter"), [(1.0, 0.6), (0.5, 0.0), (2.0, 0.0)])
def test_small_tests_of_other_base_rates_take_no_trend_from_the_large_ones(factor, scatter, spread):
    rng = np.random.default_rng(0)
    trials = rng.lognormal(7, 2, 5000).astype(int) + 30
    small = trials < 1000
    base = 0.05 * np.where(small, factor * rng.lognormal(0, scatter, 5000), 1.0)
    lift = rng.lognormal(0, spread, 5000) - 1
    arms = rng.binomial(trials, base * (1 + lift)), trials, rng.binomial(trials, base), trials
    post = eb.shrink(eb.lifts(*arms))
    assert coverage(post, lift)[small].mean() > 0.93
    assert error(post.mean[small], lift[small]) < error(0, lift[small])


def test_a_model_of_one_base_rate_scores_tests_of_another():
    rng = np.random.default_rng(0)
    lift = rng.normal(0, 0.1, 3000)

    def tests(base):
        return eb.lifts(
            rng.binomial(9000, base * (1 + lift)), 9000, rng.binomial(9000, base, 3000), 9000
        )

    assert coverage(eb.fit(tests(0.05)).posterior(tests(0.06)), lift).mean() > 0.93


def test_a_real_trend_in_the_base_rate_is_kept():
    rng = np.random.default_rng(0)
    trials, level = rng.lognormal(7, 1.5, 2000).astype(int) + 30, rng.normal(0, 0.5, 2000)
    base, lift = 0.05 * np.exp(level), np.expm1(rng.normal(0.3 * level, 0.05))
    arms = rng.binomial(trials, base * (1 + lift)), trials, rng.binomial(trials, base), trials
    trending, flat = (eb.shrink(eb.lifts(*arms), moments=each) for each in ("spline", "constant"))
    assert error(trending.mean, lift) < 0.4 * error(flat.mean, lift)


def test_a_few_vast_lifts_are_not_lent_to_the_tests_without_a_success():
    rng = np.random.default_rng(0)
    odds = 3e-4 * np.exp(np.minimum(rng.lognormal(0, 1.5, 300) - 1, 8))
    rate = odds / (1 + odds)
    arms = rng.binomial(13, rate), 13, rng.binomial(13, 3e-4, 300), 13
    assert coverage(eb.shrink(eb.lifts(*arms)), rate / 3e-4 - 1).mean() > 0.85


@pytest.mark.parametrize(("seed", "least"), [(1563, 0.9), (1685, 0.9), (1166, 0.9), (5728, 0.65)])
def test_a_table_of_few_successes_leaves_room_for_tenfold_lifts(seed, least):
    arguments, truth = problem("two_arms", seed)  # in the last, 2 lifts in 7 are 250-fold
    assert coverage(eb.shrink(**arguments), truth).mean() > least


def test_the_prior_does_not_read_which_arm_won():
    model = eb.fit(eb.lifts(*two_arms(np.random.default_rng(0), 0.01, 900, 100, spread=0.7)[0]))
    m, s, extra = model.posterior(eb.lifts([9, 5, 0, 30], 900, [0, 4, 9, 0], 100)).moments()
    assert m[0] == m[1] == m[2] < m[3]
    assert s[0] == s[2]
    assert extra[0] == extra[2]


def test_a_summary_of_two_arms_is_in_their_own_rates():
    rng = np.random.default_rng(0)
    lost = rng.uniform(0.02, 0.1, 1000)
    counts = eb.differences(
        rng.binomial(9999, 1 - lost / 2), 9999, rng.binomial(9999, 1 - lost), 9999
    )
    model = eb.fit(counts)
    rate, mean, _ = profile(model.handle, model.schema, np.array([0]))[:, 0]
    np.testing.assert_allclose(rate[[0, -1]], [0.985, 0.925], atol=0.006)
    np.testing.assert_allclose(mean, (1 - rate) * 2 / 3, rtol=0.1)


@pytest.mark.parametrize(("rate", "trials"), [(0.001, (2700, 300)), (0.005, (3000, 300))])
def test_a_few_large_lifts_among_rare_counts_do_not_make_the_rest_discoveries(rate, trials):
    rng, found, wrong = np.random.default_rng(0), 0, 0
    for _ in range(20):
        base = rate * rng.lognormal(0, 0.4, 2000)
        log_ratio = rng.normal(0, 1, 2000) * (rng.random(2000) < 0.2)
        hits = rng.binomial(trials[0], base * np.exp(log_ratio)), rng.binomial(trials[1], base)
        post = eb.shrink(eb.lifts(hits[0], trials[0], hits[1], trials[1]))
        chosen = post.select(outside=0, fdr=0.05)
        found += chosen.sum()
        wrong += np.sum(chosen & (np.where(post.prob_positive > 0.5, 1, -1) != np.sign(log_ratio)))
        assert post.mean.max() < 20 * np.exp(log_ratio.max())
    assert found > 400
    assert wrong < 0.1 * found


@pytest.mark.parametrize("make", [eb.rates, eb.proportions])
def test_a_table_without_an_event_keeps_the_rule_of_three(make):
    upper = eb.shrink(make(np.zeros(30), 100)).interval()[1]
    assert 2.5 < upper[0] * 3000 < 4.5


def test_rare_rates_that_are_equal_are_nearly_pooled():
    rng, spreads = np.random.default_rng(0), []
    for _ in range(10):
        exposure = 0.05 * rng.lognormal(-0.5, 1, 3000)
        spreads.append(eb.shrink(eb.rates(rng.poisson(exposure), exposure)).mean.var())
    assert np.mean(spreads) < 0.01  # the error of their common rate is 0.007


def test_a_model_of_finished_tests_scores_running_ones():
    rng = np.random.default_rng(0)
    size = rng.lognormal(9, 1, 3000).astype(int) + 100
    arms = two_arms(rng, 0.03, size, size, spread=0.2)[0]
    model = eb.fit(eb.differences(*arms))
    arms, changed, base = two_arms(rng, 0.03, size // 10, size // 10, spread=0.2)
    post, refitted = model.posterior(eb.differences(*arms)), eb.shrink(eb.differences(*arms))
    assert error(post.mean, changed - base) < 1.02 * error(refitted.mean, changed - base)
    assert 0.93 < coverage(post, changed - base).mean() < 0.97


def test_a_vast_difference_keeps_the_doubt_in_its_rate():
    rng = np.random.default_rng(0)
    high = rng.uniform(0.02, 0.08, 300)
    counts = eb.differences(rng.binomial(1000, high), 1000, rng.binomial(1000, 0.001, 300), 1000)
    assert coverage(eb.shrink(counts), high - 0.001).mean() > 0.92


@pytest.mark.parametrize("kind", ["proportions", "rates", "differences"])
def test_thinning_estimates_the_true_loss(kind):
    rng = np.random.default_rng(0)
    size, truth = rng.integers(1, 60, 4000), rng.beta(4, 16, 4000)
    hits = rng.poisson(size * truth) if kind == "rates" else rng.binomial(size, truth)
    other = (rng.binomial(50, 0.2, 4000), 50) if kind == "differences" else ()
    counts = getattr(eb, kind)(hits, size, *other)
    found = eb.validate(counts, methods=["naive", "close"], draws=20)
    actual = error(eb.shrink(counts).mean, truth - 0.2 * bool(other))
    assert found.best == "close"
    assert found.loss["close"] == pytest.approx(actual, abs=3 * found.se["close"] + 0.05 * actual)
    assert found.se["close"] < 0.4 * actual


def test_diagnose_tells_whether_exposure_predicts_rare_rates():
    rng = np.random.default_rng(0)

    def diagnosed(slope):
        exposure = rng.lognormal(0, 1, 4000)
        events = rng.poisson(0.3 * exposure ** (1 + slope) * rng.gamma(3, 1 / 3, 4000))
        return eb.diagnose(eb.rates(events, exposure))

    found = diagnosed(0.3)
    assert found.mean.p_value < 1e-4
    assert found.fit.p_value > 0.01
    assert "exposure predicts theta" in str(found)
    unrelated = [diagnosed(0.0) for _ in range(12)]
    for p_values in [each.p_value for each in unrelated], [each.fit.p_value for each in unrelated]:
        assert np.sum(np.less(p_values, 0.05)) <= 2


@pytest.mark.parametrize("make", [eb.lifts, eb.differences])
@pytest.mark.parametrize("rate", [0.001, 0.4])
def test_diagnose_finds_no_fault_in_sound_tests(make, rate):
    arms = two_arms(np.random.default_rng(0), rate / 2, 2000, 500, spread=0.1)[0]
    found = eb.diagnose(make(*arms))
    assert found.fit.p_value > 0.01
    assert found.predictive_coverage == pytest.approx(0.9, abs=0.02)


@pytest.mark.parametrize(("fewest", "most"), [(5, 25), (30, 50), (80, 120)])
def test_a_narrow_range_of_trials_shows_no_false_trend(fewest, most):
    rng = np.random.default_rng(0)
    trials, truth = rng.integers(fewest, most, 20_000), rng.beta(10, 30, 20_000)
    hits = rng.binomial(trials, truth)
    post = eb.shrink(eb.proportions(hits, trials))
    assert error(post.mean, truth) < 1.01 * error((10 + hits) / (40 + trials), truth)


def test_lifts_on_one_base_rate_are_not_given_too_wide_a_spread():
    rng = np.random.default_rng(0)
    trials, lift = rng.integers(2_000, 20_000, 20_000), rng.normal(0.03, 0.1, 20_000)
    arms = rng.binomial(trials, 0.05 * (1 + lift)), trials, rng.binomial(trials, 0.05), trials
    post = eb.shrink(eb.lifts(*arms))
    assert post.effects().sd.estimate == pytest.approx(lift.std(), rel=0.04)
    assert np.polyfit(post.mean, lift, 1)[0] == pytest.approx(1, abs=0.04)
    assert coverage(post, lift).mean() > 0.94


COUNT_KINDS = {
    "proportions": lambda rng, p, n: (eb.proportions(rng.binomial(n, p), n), p),
    "rates": lambda rng, p, n: (eb.rates(rng.poisson(n * p), n), p),
    "lifts": lambda rng, p, n: (
        eb.lifts(rng.binomial(n, p), n, rng.binomial(n, 0.005), n),
        p / 0.005 - 1,
    ),
}


@pytest.mark.parametrize("kind", COUNT_KINDS)
def test_a_large_row_among_small_ones_of_its_category_keeps_its_counts(kind):
    rng = np.random.default_rng(0)
    region = np.arange(300) // 10
    share = 0.005 * np.exp(rng.normal(0, 0.6, 30)[region] + rng.normal(0, 0.1, 300))
    large = np.arange(300) % 10 == 0
    counts, truth = COUNT_KINDS[kind](rng, share, np.where(large, 20_000, 30))
    post = eb.shrink(counts, covariates={"region": region}, categorical=["region"])
    assert coverage(post, truth)[large].mean() > 0.8
    assert error(post.mean[large], truth[large]) < 0.3 * truth.var()


@pytest.mark.parametrize("kind", COUNT_KINDS)
@pytest.mark.parametrize("far", [-1000, 100, 1000])
def test_a_covariate_far_outside_the_fit_leaves_a_row_near_its_counts(kind, far):
    rng = np.random.default_rng(0)
    x, trials = rng.normal(size=400), np.full(400, 20_000)
    share = 0.005 * np.exp(0.3 * x + rng.normal(0, 0.2, 400))
    model = eb.fit(COUNT_KINDS[kind](rng, share, trials)[0], covariates={"x": x})
    counts, truth = COUNT_KINDS[kind](rng, share, trials)
    post = model.posterior(counts, covariates={"x": np.full(400, far)})
    assert coverage(post, truth).mean() > 0.85
    assert error(post.mean, truth) < 0.5 * truth.var()


def test_a_large_table_of_one_beta_gains_no_components_from_its_cells():
    rng = np.random.default_rng(0)
    trials = rng.integers(50, 500, 300_000)
    events = rng.binomial(trials, rng.beta(5, 15, 300_000))
    post = eb.shrink(eb.proportions(events, trials))
    assert len(post.model.prior.weights) <= 4
    assert error(post.mean, (5 + events) / (20 + trials)) < 1e-4 * post.sd.mean() ** 2
