"""Proportions, rates, lifts and differences, from counts."""

import pickle
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import statsmodels.api as sm
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy.special import expit
from scipy.stats import hypergeom

import empbayes as eb
from empbayes.cli import run


def test_proportions_match_the_published_batting_averages(public_data):
    seasons = public_data("baseball_halfseasons.csv")
    rates = eb.proportions("hits", "at_bats", data=seasons)
    assert_allclose([rates.estimate, rates.se], [seasons.estimate, seasons.se], atol=1e-6)


def test_proportions_are_shrunk_and_reported_as_proportions():
    rng = np.random.default_rng(0)
    truth, trials = rng.beta(20, 80, 1000), rng.integers(5, 100, 1000)
    trials[0] = 0
    hits = rng.binomial(trials, truth)
    mean = eb.shrink(eb.proportions(hits, trials), method="independent-gauss").mean
    assert mean[0] == pytest.approx(0.2, abs=0.01)
    raw_error = np.mean((hits[1:] / trials[1:] - truth[1:]) ** 2)
    assert np.mean((mean - truth) ** 2) < 0.4 * raw_error


def test_differences_have_a_positive_error_at_zero_counts():
    found = eb.differences([0, 30, 0, np.nan], [8, 98, 0, 5], [0, 10, 1, 1], [8, 48, 4, 5])
    assert_allclose(found.estimate[:2], [0, 30 / 98 - 10 / 48])
    given_the_total = hypergeom(146, 40, 98).var() * (1 / 98 + 1 / 48) ** 2
    assert_allclose(found.se**2, [31 / 32 / 30 / 4, given_the_total, np.inf, np.nan])


def test_arms_that_plainly_differ_get_their_own_errors():
    found = eb.differences([50, 5], [100, 5], [100, 0], [10_000, 5])
    assert found.se[0] == pytest.approx(np.sqrt(0.25 / 100 + 0.0099 / 10_000), rel=0.001)
    assert 0.1 < found.se[1] < 0.4


@pytest.mark.parametrize("lift", [0, 0.3])
def test_unequal_arms_do_not_pass_noise_off_as_signal(lift):
    rng = np.random.default_rng(0)
    size, rate = rng.integers(200, 1000, 2000), 0.02 * rng.lognormal(0, 0.3, 2000)
    other = rate * rng.lognormal(0, lift, 2000)
    rows = eb.differences(rng.binomial(size, rate), size, rng.binomial(10 * size, other), 10 * size)
    lower, upper = eb.shrink(rows).interval()
    assert np.mean((lower <= rate - other) & (rate - other <= upper)) > 0.9


@pytest.mark.parametrize(
    ("a", "b", "fewest", "most"),
    [
        (2, 2000, 10, 1000),
        (2000, 2, 10, 1000),
        (2, 200, 200, 200),
        (0.5, 50, 500, 5000),
        (3, 6, 1, 6),
    ],
)
def test_rare_counts_are_shrunk_nearly_as_by_the_true_beta_prior(a, b, fewest, most, tmp_path):
    rng = np.random.default_rng(0)
    trials = np.geomspace(fewest, most, 6000).astype(int)
    truth = rng.beta(a, b, len(trials))
    hits = rng.binomial(trials, truth)
    rows = eb.proportions(hits, trials)
    eb.fit(rows).save(tmp_path / "model.json")
    post = eb.load(tmp_path / "model.json").posterior(rows)
    best = (a + hits) / (a + b + trials)
    assert np.mean((post.mean - truth) ** 2) < 1.1 * np.mean((best - truth) ** 2)
    lower, upper = post.interval()
    # Where a rate may be 0, so is the lower end: one tail of 2.5% is left.
    assert 0.92 < np.mean((lower <= truth) & (truth <= upper)) < 0.98


def rare_regression(level, n=6000):
    """A number and a small category of high rates; p is beta about the logistic mean."""
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(
        {"x": rng.normal(size=n), "kind": rng.choice(["a", "b"], n, p=[0.97, 0.03])}
    )
    rows["rate"] = expit(level + 0.7 * rows.x - np.sign(level) * 3 * (rows.kind == "b"))
    rows["truth"] = rng.beta(4 / (1 - rows.rate), 4 / rows.rate)
    rows["n"] = rng.integers(50, 500, n)
    return rows.assign(k=rng.binomial(rows.n, rows.truth))


@pytest.mark.parametrize("level", [-7, -5.5, 6])
def test_rare_counts_with_covariates_are_shrunk_nearly_as_by_the_true_prior(level, tmp_path):
    rows = rare_regression(level)
    counts = eb.proportions("k", "n", data=rows)
    eb.fit(counts, covariates=["x", "kind"]).save(tmp_path / "model.json")
    post = eb.load(tmp_path / "model.json").posterior(counts)
    a, b = 4 / (1 - rows.rate), 4 / rows.rate
    best = (a + rows.k) / (a + b + rows.n)
    assert np.mean((post.mean - rows.truth) ** 2) < 1.1 * np.mean((best - rows.truth) ** 2)
    lower, upper = post.interval()
    assert 0.92 < np.mean((lower <= rows.truth) & (rows.truth <= upper)) < 0.975


def test_rare_counts_have_the_slopes_of_a_logistic_regression():
    rows = rare_regression(-6).assign(twice=lambda rows: 2 * rows.x)
    model = eb.fit(eb.proportions("k", "n", data=rows), covariates=["x", "kind", "twice"])
    columns = np.column_stack([np.ones(len(rows)), rows.x, rows.kind == "b"])
    counts = np.column_stack([rows.k, rows.n - rows.k])
    logistic = sm.GLM(counts, columns, sm.families.Binomial()).fit()
    slope, gap = logistic.params[1:]
    expected = [slope, -gap / 2, gap / 2, np.nan]
    assert_allclose(model.coefficients.estimate, expected, rtol=0.02)


def rare_rows(logit, **columns):
    rng = np.random.default_rng(1)
    truth, trials = (
        rng.beta(20 / expit(-logit), 20 / expit(logit)),
        rng.integers(50, 500, len(logit)),
    )
    return pd.DataFrame({"k": rng.binomial(trials, truth), "n": trials, "truth": truth, **columns})


@pytest.mark.parametrize(("flagged", "lift"), [(10, 3), (30, 4), (30, 6), (90, 5)])
def test_a_rare_flag_gets_its_own_rate(flagged, lift):
    flag = np.arange(3000) < flagged
    rows = rare_rows(-7.0 + lift * flag, flag=flag)
    model = eb.fit(eb.proportions("k", "n", data=rows), covariates="flag")
    m, _ = model.moments(rows.n[:flagged].median() ** -0.5 / 2, covariates=[1.0])
    assert expit(m) == pytest.approx(rows.k[flag].sum() / rows.n[flag].sum(), rel=0.15)


def test_the_names_of_categories_do_not_matter_to_rare_counts():
    level = np.arange(3000) % 40
    rows = rare_rows(np.where(level == 0, -2.0, -7.0), up=level, down=-level)
    counts = eb.proportions("k", "n", data=rows)
    up, down = (eb.shrink(counts, covariates=name, categorical=name) for name in ("up", "down"))
    assert_allclose([up.mean, up.sd], [down.mean, down.sd], rtol=1e-3)


def test_rare_rows_may_vary_more_than_common_ones():
    common, unseen = np.arange(6000) < 600, np.random.default_rng(0).normal(size=6000)
    rows = rare_rows(np.where(common, -1.0, -6.5 + 0.6 * unseen), common=common)
    lower, upper = eb.shrink(eb.proportions("k", "n", data=rows), covariates="common").interval()
    assert 0.9 < np.mean((lower <= rows.truth) & (rows.truth <= upper)) < 0.985


def test_labels_stay_labels_beside_counts_from_a_frame():
    rows = rare_rows(np.zeros(100), zone=["north", "south"] * 50)
    counts = eb.proportions("k", "n", data=rows)
    post = eb.shrink(counts, by=list(rows.zone))
    assert_allclose(eb.shrink(counts, by="zone").model.posterior(counts).mean, post.mean)
    assert_allclose(post.model.posterior(counts, by="north").mean[::2], post.mean[::2])


def test_covariates_serve_rare_and_common_groups_together():
    parts = [rare_regression(-6, 2000), rare_regression(-1, 500).query("kind == 'a'")]
    rows = pd.concat(parts, keys=[0, 1]).reset_index(names=["zone", "row"])
    post = eb.shrink(eb.proportions("k", "n", data=rows), covariates=["x"], by="zone")
    for zone, part in enumerate(parts):
        alone = eb.shrink(eb.proportions("k", "n", data=part), covariates=["x"])
        assert_allclose(post.mean[rows.zone == zone], alone.mean, rtol=1e-4)
        assert_allclose(
            post.model.coefficients.estimate[zone], alone.model.coefficients.estimate, rtol=1e-4
        )


def test_rare_and_common_groups_are_fitted_each_on_its_own(tmp_path):
    rng = np.random.default_rng(0)
    group = np.repeat([0, 1, 2], [3000, 200, 3000])
    rate = np.where(group == 1, 0.002, rng.choice([0.3, 0.6], len(group)))
    trials = rng.integers(50, 300, len(group))
    hits = rng.binomial(trials, rate)
    eb.fit(eb.proportions(hits, trials), by=group).save(tmp_path / "model.json")
    mean = eb.load(tmp_path / "model.json").posterior(eb.proportions(hits, trials), by=group).mean
    for own in group == np.arange(3)[:, None]:
        assert_allclose(
            mean[own], eb.shrink(eb.proportions(hits[own], trials[own])).mean, rtol=1e-4
        )


def test_an_outlier_among_rare_counts_keeps_its_rate_and_moves_no_other():
    rng = np.random.default_rng(0)
    hits = rng.binomial(100, rng.beta(2, 150, 1000))
    mean = eb.shrink(eb.proportions(np.append(hits, 57), 100)).mean
    assert mean[-1] == pytest.approx(0.57, abs=0.02)
    alone, ordinary = eb.shrink(eb.proportions(hits, 100)).mean, hits < hits.max()
    assert_allclose(mean[:-1][ordinary], alone[ordinary], rtol=0.05)
    assert_allclose(mean[:-1], alone, rtol=0.15)  # the highest may be an outlier too


def test_rare_counts_follow_a_rate_that_rises_with_the_trials():
    trials = np.geomspace(10, 1000, 6000).astype(int)
    rate = 0.0005 * np.sqrt(trials)
    model = eb.fit(eb.proportions(np.random.default_rng(0).binomial(trials, rate), trials))
    found = model.posterior(eb.proportions([0, 9], [25, 625])).mean
    assert_allclose(found, [0.0025, 0.0125], rtol=0.2)


@pytest.mark.parametrize(
    ("hits", "trials"), [([0], 1), ([0, 1], 1), ([0] * 50, 20), ([7] * 50, 7), ([0, 1], 1e9)]
)
def test_rare_counts_that_say_little_keep_some_width(hits, trials):
    post = eb.shrink(eb.proportions(hits, trials))
    assert "binomial" in str(post.model.summary())
    lower, upper = post.interval()
    pooled = (np.sum(hits) + 0.5) / (trials * len(hits) + 1)  # the mean under Jeffreys's prior
    assert np.all((lower < pooled) & (pooled < upper))


def test_other_fits_warn_of_counts_too_small_to_be_normal():
    hits = np.repeat([0, 1, 5, 100], [15, 20, 20, 5])
    for rows in eb.proportions(hits, 100), eb.differences(hits, 100, hits, 100):
        with pytest.warns(eb.EmpbayesWarning, match="rows have no success, or no failure"):
            model = eb.fit(rows, method="independent-gauss")
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            model.posterior(rows)


def test_one_number_of_trials_serves_every_row():
    assert_allclose(eb.proportions([1, 2, 3], 25).se, [0.1] * 3)


@pytest.mark.parametrize(
    ("successes", "trials", "message"),
    [
        ([1, 6], [5, 5], "successes must not exceed trials; row 1 is 6"),
        ([1, -1], [5, 5], "successes must not be negative; row 1 is -1"),
        ([1, 1], [5, np.inf], "trials must be finite"),
        ([1, 1.5], [5, 5], "successes must be a whole number; row 1 is 1.5"),
        ([1, 1], [5.5, 5], "trials must be a whole number; row 0"),
        ([1, 1], [5], "length"),
        (pd.Series([1, 2]), pd.Series([5, 5], index=[1, 0]), "different pandas indexes"),
    ],
)
def test_bad_counts_are_refused(successes, trials, message):
    with pytest.raises(ValueError, match=message):
        eb.proportions(successes, trials)


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.DataFrame, pa.table])
def test_results_go_back_in_the_frame_of_the_counts(kind):
    counts = kind({"k": [1, 5, None], "n": [9, 9, 9]})
    for rows in eb.proportions("k", "n", data=counts), eb.differences("k", "n", 1, 9, data=counts):
        assert type(eb.shrink(rows, method="naive").to_frame()) is type(counts)


def test_counts_keep_their_pandas_index():
    rates = eb.proportions(pd.Series([1, 2, 3], index=list("abc")), 10)
    assert list(eb.shrink(rates, method="naive").to_frame().index) == list("abc")
    with pytest.raises(ValueError, match="different pandas indexes"):
        eb.shrink(rates, by=pd.Series([1, 1, 2], index=list("cba")))


def test_bounds_are_of_the_proportion():
    rates = eb.proportions(np.random.default_rng(0).binomial(100, 0.9, 200), 100)
    assert_allclose(eb.shrink(rates, bounds=(0, 1)).mean, eb.shrink(rates).mean)
    model = eb.fit(rates, bounds=(None, 0.75))
    assert model.moments(0.05)[0] == pytest.approx(np.log(3))
    assert "from 0 to 0.75" in repr(model)
    with pytest.raises(ValueError, match="bounds of a proportion"):
        eb.fit(rates, bounds=(5, 95))


@pytest.mark.parametrize("function", [eb.shrink, eb.validate, eb.diagnose])
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"symmetric": True}, "takes no proportions"),
        ({"symmetric": "no"}, "symmetric must be True or False"),
        ({"df": 10}, "df must be left out"),
    ],
)
def test_options_that_do_not_suit_proportions_are_refused(function, options, message):
    with pytest.raises(ValueError, match=message):
        function(eb.proportions(np.arange(10, 40), 50), **options)


@pytest.mark.parametrize("kind", [dict, pd.DataFrame, pl.DataFrame])
def test_other_columns_are_found_in_the_counts_data(kind):
    rng = np.random.default_rng(0)
    x = rng.normal(size=200)
    data = kind({"k": rng.binomial(100, 0.3 + 0.05 * x), "n": np.full(200, 100), "x": x})
    rates = eb.proportions("k", "n", data=data)
    post = eb.shrink(rates, covariates=["x"])
    assert_allclose(post.mean, eb.shrink(rates, covariates=x).mean)
    assert_allclose(post.model.posterior(rates).mean, post.mean)


@pytest.mark.parametrize(
    ("make", "counts", "message"),
    [
        (eb.rates, ([0, 2], [0, 0]), "events must be 0 where the exposure is 0; row 1 is 2"),
        (eb.rates, ([0.5], [1]), "events must be a whole number"),
        (eb.rates, ([1], [-1]), "exposure must not be negative"),
        (eb.rates, ([1], [np.inf]), "exposure must be finite"),
        (eb.lifts, (1, 5, [6], 5), "successes_b must not exceed trials_b"),
    ],
)
def test_bad_rates_and_arms_are_refused(make, counts, message):
    with pytest.raises(ValueError, match=message):
        make(*counts)


def arms_and_zones(rows=600):
    rng = np.random.default_rng(0)
    x, n = rng.normal(size=rows), rng.integers(0, 400, rows)
    k, control = (
        rng.binomial(n, expit(-2 + rng.normal(0.3 * x, 0.3))),
        rng.binomial(300, 0.12, rows),
    )
    zone = rng.choice(["north", "south"], rows, p=[0.8, 0.2])
    return pd.DataFrame({"k": k, "n": n, "kb": control, "nb": 300, "x": x, "zone": zone})


KINDS = {
    "proportions": (["k", "n"], ["--successes", "k", "--trials", "n"]),
    "rates": (["k", "n"], ["--events", "k", "--exposure", "n"]),
    "lifts": (["k", "n", "kb", "nb"], ["--successes", "k,kb", "--trials", "n,nb", "--lift"]),
    "differences": (["k", "n", "kb", "nb"], ["--successes", "k,kb", "--trials", "n,nb"]),
}


@pytest.mark.parametrize("kind", KINDS)
def test_files_streams_and_the_command_line_give_the_same_results(kind, tmp_path, monkeypatch):
    rows, make, (names, options) = arms_and_zones(), getattr(eb, kind), KINDS[kind]
    post = eb.shrink(make(*names, data=rows), covariates="x", by="zone")
    path, saved, scored = (str(tmp_path / name) for name in ("rows.parquet", "m.json", "out.csv"))
    rows.to_parquet(path, row_group_size=150)
    assert run(["fit", path, *options, "--covariates", "x", "--by", "zone", "-o", saved]) == 0
    assert run(["score", saved, path, *options[:4], "-o", scored]) == 0
    assert_allclose(pd.read_csv(scored).posterior_mean, post.mean, atol=1e-6)
    assert_allclose(pickle.loads(pickle.dumps(post)).mean, post.mean)

    monkeypatch.setattr("empbayes.streaming.dataset.MOST_VALUES_HELD", 0)
    streamed = eb.shrink(make(*names, data=path), covariates="x", by="zone")
    assert_allclose(streamed.mean, post.mean, atol=1e-6)
    assert_allclose(eb.load(saved).posterior(make(*names), data=path).mean, post.mean, atol=1e-6)


@pytest.mark.parametrize("kind", KINDS)
def test_other_methods_and_decisions_work_in_natural_units(kind):
    rng = np.random.default_rng(0)
    n, half = rng.integers(500, 2000, 300), rng.normal(0, 0.1, 300)
    k, control = rng.binomial(n, 0.12 * np.exp([half, -half]))
    rows = {"k": k, "n": n, "kb": control, "nb": n}
    counts = getattr(eb, kind)(*KINDS[kind][0], data=rows)
    post, approximate = eb.shrink(counts), eb.shrink(counts, method="close-gauss")
    assert np.mean(np.abs(approximate.mean - post.mean) / post.sd) < 0.25
    assert np.median(approximate.sd / post.sd) == pytest.approx(1, abs=0.15)
    assert np.corrcoef(post.ranks().expected, -post.estimate)[0, 1] > 0.9
    assert post.mean[post.select(top=10)].min() == np.sort(post.mean)[-10]
    with pytest.raises(ValueError, match=f"scores only {kind}"):
        post.model.posterior(0.3, 0.1)


@pytest.mark.parametrize("kind", KINDS)
def test_one_row_and_a_group_without_trials_are_not_shrunk(kind):
    make, other = getattr(eb, kind), (250, 1000) * (len(KINDS[kind][0]) == 4)
    model = eb.fit(make([300, 0], [1000, 0], *other), by=["a", "b"])
    post = model.posterior(make([300, 300], 1000, *other), by=["a", "b"])
    assert_allclose(post.mean, post.estimate, rtol=0.03)


def test_a_symmetric_prior_does_not_care_which_arm_is_first():
    rows = arms_and_zones()
    model = eb.fit(eb.differences("k", "n", "kb", "nb", data=rows), symmetric=True)
    forward = model.posterior(eb.differences("k", "n", "kb", "nb", data=rows))
    backward = model.posterior(eb.differences("kb", "nb", "k", "n", data=rows))
    assert_allclose(forward.mean, -backward.mean, atol=1e-9)


@pytest.mark.parametrize("kind", KINDS)
def test_reports_and_pictures_are_in_natural_units(kind):
    counts = getattr(eb, kind)(*KINDS[kind][0], data=arms_and_zones(200))
    post = eb.shrink(counts)
    middle, likelihood = np.median(post.mean), post.model.schema.likelihood
    assert post.effects().mean.estimate == pytest.approx(post.mean.mean(), abs=0.2 * post.sd.mean())
    assert post.model.summary().to_frame().estimate[1] == pytest.approx(
        post.effects().sd.estimate, rel=0.6
    )
    assert likelihood.size_name in str(post.summary())
    for source in post, post.model, eb.shrink(counts, covariates="x"):
        ax = eb.plots.prior(source, Figure().subplots())
        assert ax.get_xlabel() == likelihood.result_name
        assert ax.get_xlim()[0] < middle < ax.get_xlim()[1]
    for source in post, eb.shrink(counts, covariates="x", by="zone"):
        ax = eb.plots.moments(source, Figure().subplots())
        assert ax.get_xlabel().lower() == likelihood.size_name
        assert np.median(ax.lines[0].get_ydata()) == pytest.approx(middle, abs=3 * post.mean.std())
    for plot in eb.plots.funnel, eb.plots.caterpillar, eb.plots.shrinkage, eb.plots.effects:
        low, high = plot(post, Figure().subplots()).get_xlim()
        assert low < middle < high
