"""Noise that leaks through se, and stray se, must not pass for a pattern in theta."""

import numpy as np
import pytest

import empbayes as eb
from tests.reference.truth import coverage


def cohens_d(rng, rows):
    d = rng.standard_t(38, rows) * np.sqrt(2 / 20)
    return d, np.sqrt(2 / 20 + d**2 / 80)


def correlations(rng, rows):
    t = rng.standard_t(48, rows)
    r = t / np.sqrt(48 + t**2)
    return r, np.sqrt((1 - r**2) / 48)


def differences_from_a_small_holdout(rng, rows):
    rate, size = 0.03 * rng.lognormal(0, 0.5, rows), rng.integers(500, 3000, rows)
    a, b = rng.binomial(size, rate) / size, rng.binomial(9 * size, rate) / (9 * size)
    return a - b, np.sqrt(a * (1 - a) / size + b * (1 - b) / (9 * size))


@pytest.mark.parametrize("rows", [400, 5000])
@pytest.mark.parametrize("draw", [cohens_d, correlations, differences_from_a_small_holdout])
def test_no_effect_gives_no_discoveries(draw, rows):
    posts = [eb.shrink(*draw(np.random.default_rng(seed), rows)) for seed in range(4)]
    assert np.mean([np.sum(post.svalue < 0.05) for post in posts]) <= 2


@pytest.mark.parametrize("form", ["negated", "log"])
def test_rates_are_covered_in_any_form(form):
    rng = np.random.default_rng(0)
    rate, expected = rng.lognormal(0, 0.3, 5000), 10 * rng.lognormal(0, 0.5, 5000)
    count = np.maximum(rng.poisson(expected * rate), 1)
    estimate, se, theta = {
        "negated": (-count / expected, np.sqrt(count) / expected, -rate),
        "log": (np.log(count / expected), count**-0.5, np.log(rate)),
    }[form]
    assert coverage(eb.shrink(estimate, se), theta) > 0.9


@pytest.mark.parametrize("stray", [1e-8, 1e-3, 100, 9999])
@pytest.mark.parametrize(("rows", "spread"), [(1000, 0.1), (20000, 0.03), (20000, 0.3)])
def test_one_stray_se_leaves_the_other_rows_alone(rows, spread, stray):
    for seed in range(3):
        rng = np.random.default_rng(seed)
        se = rng.lognormal(0, spread, rows)
        se[0] *= stray
        estimate = rng.normal(rng.normal(0, 0.5, rows), se)
        post, without = eb.shrink(estimate, se), eb.shrink(estimate[1:], se[1:])
        assert not post.model.se_from_estimate
        assert np.sqrt(np.mean(((post.mean[1:] - without.mean) / without.sd) ** 2)) < 0.05


def test_rare_events_with_wald_se_stay_wide():
    rng = np.random.default_rng(0)
    theta, trials = rng.beta(2, 60, 5000), rng.integers(20, 200, 5000)
    share = rng.binomial(trials, theta) / trials
    theta, trials, share = (column[share > 0] for column in (theta, trials, share))
    post = eb.shrink(share, np.sqrt(share * (1 - share) / trials))
    assert coverage(post, theta) > 0.9
    assert np.mean((post.mean - theta) ** 2) < 0.75 * np.mean((share - theta) ** 2)


@pytest.mark.parametrize("draw", [cohens_d, correlations])
def test_diagnose_finds_no_pattern_in_the_misfit_of_a_link(draw):
    found = eb.diagnose(*draw(np.random.default_rng(0), 3000))
    assert found.se_from_estimate
    assert min(found.p_value, found.fit.p_value, found.overstated.p_value) > 0.001


def test_lifts_of_few_events_are_still_zeros():
    rng = np.random.default_rng(0)
    a, b = np.maximum(rng.poisson(8 * rng.lognormal(0, 0.3, 300), (2, 300)), 1)
    assert not np.any(eb.shrink(a / b - 1, a / b * np.sqrt(1 / a + 1 / b)).svalue < 0.05)


def county_death_rates(rng, rows):
    people = 4e3 * rng.lognormal(0, 1.1, rows) + 500
    theta = 900 * (people / 4e3) ** -0.12 * rng.lognormal(0, 0.08, rows)
    deaths = np.maximum(rng.poisson(people * theta / 1e5), 1)
    return 1e5 * deaths / people, 1e5 * np.sqrt(deaths) / people, theta


def graduation_percentages(rng, rows):
    pupils = (120 * rng.lognormal(0, 0.8, rows)).astype(int) + 20
    theta = 1 / (1 + np.exp(-1.8 - 0.3 * np.log(pupils / 120) - rng.normal(0, 0.15, rows)))
    share = np.minimum(rng.binomial(pupils, theta), pupils - 1) / pupils
    return 100 * share, 100 * np.sqrt(share * (1 - share) / pupils), 100 * theta


@pytest.mark.parametrize("draw", [county_death_rates, graduation_percentages])
def test_rates_that_also_change_with_volume_are_covered(draw):
    estimate, se, theta = draw(np.random.default_rng(0), 3000)
    post = eb.shrink(estimate, se)
    as_given = eb.shrink(estimate, se, se_from_estimate=False)
    assert coverage(post, theta) >= 0.93 > coverage(as_given, theta)
    assert np.mean((post.mean - theta) ** 2) < np.mean((as_given.mean - theta) ** 2)
    assert "may hold some of its estimate's noise" in " ".join(str(post.model.summary()).split())


def group_means(rng, noise, size_effect=0.0):
    sizes = rng.integers(6, 70, 1500)
    theta = 20 * rng.lognormal(0, 0.15, len(sizes)) * (sizes / 30) ** size_effect
    group = np.repeat(np.arange(len(sizes)), sizes)
    return eb.means_by_group(noise(theta[group]), group), theta


@pytest.mark.parametrize("kind", ["lognormal", "mostly nothing", "skewed down"])
def test_means_of_skewed_values_are_covered(kind, tmp_path):
    rng = np.random.default_rng(0)
    noise = {
        "lognormal": lambda t: t * rng.lognormal(-0.405, 0.9, len(t)),
        "mostly nothing": lambda t: (rng.random(len(t)) < 0.4) * rng.exponential(t / 0.4),
        "skewed down": lambda t: t + 15 - rng.gamma(1.5, 10, len(t)),
    }
    found, theta = group_means(rng, noise[kind])
    post = eb.shrink(found)
    assert coverage(post, theta) >= 0.92
    assert np.mean((post.mean - theta) ** 2) < 0.7 * np.mean((found.estimate - theta) ** 2)
    post.model.save(tmp_path / "model.json")
    assert np.array_equal(eb.load(tmp_path / "model.json").posterior(found).mean, post.mean)


def test_means_that_change_with_the_sample_size_keep_their_trend():
    rng = np.random.default_rng(0)
    found, _ = group_means(rng, lambda t: rng.normal(t, 12), size_effect=-0.2)
    assert np.array_equal(eb.shrink(found).mean, eb.shrink(found, se_from_estimate=False).mean)


def test_a_symmetric_prior_finds_the_link_too():
    a, b = np.random.default_rng(0).poisson(250, (2, 4000))
    post = eb.shrink(a / b - 1, a / b * np.sqrt(1 / a + 1 / b), symmetric=True)
    assert post.model.se_from_estimate
    assert not np.any(post.svalue < 0.05)


@pytest.mark.parametrize("large", [0, 0.08])
@pytest.mark.parametrize(("rows", "sd"), [(4000, 0.15), (40_000, 0.08), (40_000, 0.11)])
def test_effects_too_small_to_see_are_not_taken_for_exact_zeros(rows, sd, large):
    rng = np.random.default_rng(0)
    theta = rng.normal(0, np.where(rng.random(rows) < large, 5, sd))
    assert coverage(eb.shrink(rng.normal(theta), 1.0), theta) >= 0.9


@pytest.mark.parametrize("seed", range(3))
def test_aa_lifts_of_very_unequal_traffic_give_next_to_no_discoveries(seed):
    rng = np.random.default_rng(seed)
    a, b = rng.poisson(25 + 150 * rng.lognormal(0, 1.3, 30_000), (2, 30_000))
    assert np.sum(eb.shrink(a / b - 1, a / b * np.sqrt(1 / a + 1 / b)).svalue < 0.05) <= 10


@pytest.mark.parametrize("with_df", [False, True])
def test_aa_lifts_with_a_least_traffic_give_no_discoveries(with_df):
    found = 0
    for seed in range(8):
        rng = np.random.default_rng(seed)
        expected = 30 + 150 * rng.lognormal(0, 1.2, 1000)
        a, b = rng.poisson(expected, (2, 1000))
        df = expected * rng.uniform(10, 100, 1000) if with_df else None
        found += np.sum(eb.shrink(a / b - 1, a / b * np.sqrt(1 / a + 1 / b), df=df).svalue < 0.05)
    assert found <= 2


def test_welch_tests_of_skewed_values_in_unequal_arms_give_no_discoveries():
    rng = np.random.default_rng(0)
    a, b = rng.gamma(2, 1, (2000, 12)), rng.gamma(2, 1, (2000, 50))
    first, second = a.var(axis=1, ddof=1) / 12, b.var(axis=1, ddof=1) / 50
    df = (first + second) ** 2 / (first**2 / 11 + second**2 / 49)
    post = eb.shrink(a.mean(axis=1) - b.mean(axis=1), np.sqrt(first + second), df=df)
    assert not np.any(post.svalue < 0.05)


@pytest.mark.parametrize("replicates", [3, None])
def test_levels_over_orders_of_magnitude_keep_their_values(replicates):
    rng = np.random.default_rng(0)
    theta = rng.lognormal(4, 1.5, 3000)
    values = theta[:, None] * rng.lognormal(0, 0.12, (3000, 3))
    estimate = values.mean(axis=1)
    if replicates:
        post = eb.shrink(estimate, values.std(axis=1, ddof=1) / np.sqrt(3), df=2)
    else:
        post = eb.shrink(estimate, 0.07 * estimate * rng.choice([0.95, 1.0, 1.05], 3000))
    assert coverage(post, theta) >= 0.92
    assert np.all(post.mean > 0.6 * estimate)


@pytest.mark.parametrize("rows", [10, 30])
def test_the_largest_of_a_few_wide_levels_is_not_taken_for_noise(rows):
    rng = np.random.default_rng(0)
    theta = rng.lognormal(4, 1.5, 100 * rows)
    values = theta[:, None] * rng.normal(1, 0.1, (len(theta), 3))
    estimate, se = values.mean(axis=1), values.std(axis=1, ddof=1) / np.sqrt(3)
    post = eb.shrink(estimate, se, df=2, by=np.arange(len(theta)) // rows)
    assert np.all(post.mean.reshape(100, -1).max(1) > 0.8 * estimate.reshape(100, -1).max(1))
    assert np.mean((post.mean - theta) ** 2) < 1.2 * np.mean((estimate - theta) ** 2)


def test_the_largest_means_of_skewed_values_stay_in_the_tail():
    rng = np.random.default_rng(0)
    sizes, theta = rng.integers(8, 31, 6000), rng.lognormal(3, 1, 6000)
    group = np.repeat(np.arange(6000), sizes)
    found = eb.means_by_group(theta[group] * rng.lognormal(-0.32, 0.8, len(group)), group)
    tables = np.arange(6000).reshape(20, 300)
    largest = tables[np.arange(20), theta[tables].argmax(axis=1)]
    post = eb.shrink(found.estimate, found.se, df=found.df, by=np.arange(6000) // 300)
    assert np.all(post.mean[largest] > 0.5 * theta[largest])


def test_effects_in_proportion_to_a_very_spread_se_are_covered():
    rng = np.random.default_rng(0)
    se = rng.lognormal(0, 1.5, 6000)
    theta = rng.normal(0, se)
    assert coverage(eb.shrink(rng.normal(theta, se), se, by=np.arange(6000) // 60), theta) >= 0.88


@pytest.mark.parametrize(("rows", "size"), [(10, 0.5), (10, 3), (30, 0.5), (30, 3)])
def test_small_tables_leave_room_for_effects_that_match_their_se(rows, size):
    rng = np.random.default_rng(0)
    se = rng.lognormal(0, 1.5, 6000)
    theta = rng.normal(0, size * se)
    assert coverage(eb.shrink(rng.normal(theta, se), se, by=np.arange(6000) // rows), theta) >= 0.9


@pytest.mark.parametrize("seed", range(8))
def test_the_noisiest_rows_of_a_large_table_are_shrunk_like_the_rest(seed):
    rng = np.random.default_rng(seed)
    se = np.exp(rng.uniform(-1, 1, 100_000))
    estimate = rng.normal(rng.normal(0, 3, len(se)), se)
    regret = (eb.shrink(estimate, se).mean - estimate * 9 / (9 + se**2)) ** 2
    assert regret[se > np.quantile(se, 0.98)].mean() < 0.02


@pytest.mark.parametrize("copies", [2, 4, 200])
@pytest.mark.parametrize("known", [None, True])
def test_copies_of_a_few_rows_stay_near_their_estimates(copies, known):
    estimate = np.repeat([1.397, 1.38, -1.341], copies)
    se = np.repeat([0.664, 1.037, 1.088], copies)
    post = eb.shrink(estimate, se, se_from_estimate=known)
    assert post.model.se_from_estimate == bool(known)
    assert np.all(np.abs(post.mean - estimate) < 3 * se)


def test_rows_in_other_units_are_not_drawn_to_the_rest():
    rng = np.random.default_rng(0)
    unit = np.where(rng.random(2000) < 0.15, 100, 1)
    se, theta = unit * rng.uniform(0.5, 1.5, 2000), unit * rng.normal(1, 1, 2000)
    estimate = rng.normal(theta, se)
    post = eb.shrink(estimate, se)
    lower, upper = post.interval(0.95)
    assert np.mean(((lower <= theta) & (theta <= upper))[unit > 1]) >= 0.9
    assert np.sum((post.mean - theta) ** 2) < 0.8 * np.sum((estimate - theta) ** 2)


def test_one_row_groups_of_skewed_values_refute_nothing():
    rng = np.random.default_rng(0)
    theta = rng.lognormal(2, 0.4, 5000)
    group = np.repeat(np.arange(5000), rng.geometric(0.2, 5000))
    found = eb.means_by_group(rng.exponential(theta[group]), group)
    post = eb.shrink(found)
    assert post.model.se_from_estimate
    assert "more alike" not in str(post.model.summary())
    assert "too large" not in str(eb.diagnose(found))
    assert coverage(post, theta) >= 0.92
    effects = post.effects()
    assert effects.mean.lower < theta.mean() < effects.mean.upper
    assert effects.sd.lower < theta.std() < effects.sd.upper


def test_aa_lifts_of_like_traffic_have_no_mean_and_no_spread():
    rng = np.random.default_rng(0)
    a, b = rng.poisson(300 * rng.lognormal(0, 0.1, 20_000), (2, 20_000))
    effects = eb.shrink(a / b - 1, a / b * np.sqrt(1 / a + 1 / b)).effects()
    assert effects.mean.lower < 0 < effects.mean.upper
    assert effects.sd.estimate < 0.015  # se is 0.08


def test_returns_that_follow_their_volatility_keep_that_trend():
    rng = np.random.default_rng(0)
    sd = rng.lognormal(0, 0.5, 2000)
    returns = rng.normal(0.15 * sd, sd, (100, 2000))
    estimate = returns.mean(axis=0)
    post = eb.shrink(estimate, returns.std(axis=0, ddof=1) / 10, df=99)
    assert np.mean((post.mean - 0.15 * sd) ** 2) < 0.15 * np.mean((estimate - 0.15 * sd) ** 2)


@pytest.mark.parametrize(
    ("rows", "size", "sd"), [(3000, 0.35, 0.08), (30_000, 0.15, 0.0), (30_000, 0.2, 0.0)]
)
def test_a_common_effect_of_a_fraction_of_se_is_not_taken_for_bias(rows, size, sd):
    rng = np.random.default_rng(0)
    se = rng.lognormal(0, 0.3, rows)
    theta = rng.normal(size * se, sd)
    assert coverage(eb.shrink(rng.normal(theta, se), se), theta) >= 0.9


def test_batting_averages_that_rise_with_at_bats_keep_the_whole_trend(public_data):
    halves = public_data("baseball_halfseasons.csv")
    assert eb.fit(data=halves[halves.half == 1]).handle.parameters.se_links == []


def test_skewed_noise_on_many_scales_gives_no_flood_of_discoveries():
    rng = np.random.default_rng(0)
    values = (rng.exponential(1, (6000, 50)) - 1) * rng.lognormal(0, 0.7, (6000, 1))
    estimate, se = values.mean(axis=1), values.std(axis=1, ddof=1) / np.sqrt(50)
    assert np.mean(eb.shrink(estimate, se, df=49).svalue < 0.05) < 0.01


def test_a_new_row_far_below_a_links_range_stays_near_its_estimate():
    estimate, se, _ = county_death_rates(np.random.default_rng(0), 3000)
    model = eb.fit(estimate + 3000, se, se_from_estimate=True)
    far = np.array([2000.0, 1000.0, -2000.0])
    assert np.all(np.abs(model.posterior(far, 100.0).mean - far) < 300)
