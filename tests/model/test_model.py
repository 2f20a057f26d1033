"""How a model takes a row to its moments and its prior, and what it says of itself."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.interpolate import PPoly

import empbayes as eb
from bench.data import simulate
from empbayes._core.definition import FitRecord
from empbayes._support.report import TextTable
from empbayes.data import Batch, Covariate, Schema
from empbayes.fitting.moments.base import FittedMoments
from empbayes.model.mixtures import Mixtures
from empbayes.model.model import assemble
from empbayes.model.predictions import CrossFit, Predictions
from empbayes.model.terms import LOG_SE, Term

KEPT = eb.load(Path(__file__).parents[1] / "data" / "model_v1.json")
ROW = {"covariates": {"x": 1.5, "kind": "b c"}, "df": np.inf}


def model_of(moments, **schema):
    """With a standard normal prior in every group."""
    ones = np.ones((len(moments.floor), 1))
    fit = FitRecord(total=30 * len(ones), rows=np.full(len(ones), 30))
    priors = Mixtures.from_rows(ones, 0 * ones, ones)
    return assemble(
        "made up", Schema(**schema), fit, moments.predictions, moments=moments, priors=priors
    )


def random_term(rng, input, pieces, order, extrapolate=False):
    breaks = np.sort(rng.normal(size=(3, pieces + 1)))
    return Term(input, breaks, rng.normal(size=(3, pieces, order)), extrapolate)


def by_scipy(terms, inputs, group):
    total = np.zeros(len(group))
    for term in terms:
        for g, (breaks, coefficients) in enumerate(
            zip(term.breaks, term.coefficients, strict=True)
        ):
            x = inputs[group == g, term.input]
            x = x if term.extrapolate else np.clip(x, breaks[0], breaks[-1])
            total[group == g] += PPoly(coefficients.T[::-1], breaks)(x)
    return total


@pytest.mark.parametrize("log_variance", [False, True])
def test_moments_match_scipy_in_the_fit_and_in_the_model(isa, log_variance):
    rng = np.random.default_rng(0)
    spline = random_term(rng, LOG_SE, 13, 4)
    moments = FittedMoments(
        mean=(spline, random_term(rng, 1, 5, 2, True), random_term(rng, 0, 7, 1)),
        variance=(spline.replace(coefficients=rng.normal(size=(3, 13, 3))),),
        extra=(random_term(rng, LOG_SE, 13, 2), random_term(rng, 0, 1, 1)),
        floor=np.array([0.1, 0.2, 0.3]),
        log_variance=log_variance,
        lower=-2.0,
        upper=3.0,
    )
    inputs, group = rng.normal(size=(700, 3)), np.repeat([0, 1, 2], [300, 1, 399])
    se, covariates = np.exp(inputs[:, LOG_SE]), inputs[:, :2]
    variance = by_scipy(moments.variance, inputs, group)
    expected = [
        np.clip(by_scipy(moments.mean, inputs, group), -2, 3),
        np.sqrt(np.maximum(np.exp(variance) if log_variance else variance, moments.floor[group])),
        np.maximum(by_scipy(moments.extra, inputs, group), 0),
    ]
    model = model_of(moments, covariates=(Covariate("a"), Covariate("b")), groups=(0, 1, 2))
    post = model.posterior(np.ones(700), se, covariates=covariates, by=group)
    assert_allclose(post.moments(), expected, atol=1e-11)
    m, s, extra = expected
    assert_allclose(post.mean, m + (1 - m) * (s**2 + extra) / (s**2 + extra + se**2), atol=1e-11)

    batch = Batch(offsets=np.array([0, 300, 301, 700]), estimate=se, se=se, covariates=covariates)
    in_the_fit = pickle.loads(pickle.dumps(moments)).of_rows(batch)
    assert_array_equal(in_the_fit, model.moments(se, covariates=covariates, by=group))


def test_moments_that_grow_with_se_stay_finite():
    squared_se = Term.polynomial(LOG_SE, np.zeros(1), np.array([[0.0, 2.0]]))
    model = model_of(
        FittedMoments(mean=(), variance=(squared_se,), floor=np.zeros(1), log_variance=True)
    )
    post = model.posterior([4, 4, 4], [0, 1e-30, np.inf])
    assert_allclose(post.mean, [4, 2, 0])
    assert np.isfinite(post.sd).all()


class DoubledAndShifted:
    def __init__(self, shift):
        self.shift = shift

    def predict(self, features):
        return 2 * features[:, 0] + self.shift


def test_derived_columns_score_and_pickle_but_do_not_save(tmp_path):
    identity = Term.polynomial(1, np.zeros(2), np.array([[0.0, 1.0]] * 2))
    fits = [
        [CrossFit(np.zeros(1), np.ones(1), np.empty(0), (DoubledAndShifted(g),), 0.0)]
        for g in (0, 1)
    ]
    moments = FittedMoments(
        mean=(identity,), variance=(), floor=np.ones(2), predictions=Predictions([0], None, fits)
    )
    model = model_of(moments, covariates=(Covariate("x"),), groups=("a", "b"))
    model = pickle.loads(pickle.dumps(model))
    m, _ = model.moments([1, 1, 1], covariates=[1, np.nan, 3], by=["a", "a", "b"])
    assert_array_equal(m, [2, np.nan, 7])
    with pytest.raises(ValueError, match="cannot be saved"):
        model.save(tmp_path / "model.json")
    assert not list(tmp_path.iterdir())


def test_a_break_starts_the_bin_above_it():
    se = np.array([0.999, 1.0])
    post = KEPT.posterior([0.0, 0.0], se, by=17, **ROW)
    m, s, _ = post.moments()
    for row, prior in enumerate(KEPT.priors.within_bins(17)):
        moved = m[row] + s[row] * prior.locations, s[row] * prior.scales
        known = eb.Model(eb.Prior(prior.weights, *moved, null_mass=prior.null_mass))
        assert post.mean[row] == pytest.approx(known.posterior(0.0, se[row]).mean[0], rel=1e-12)


def test_a_group_with_no_usable_row_is_not_shrunk_and_an_unseen_one_is_an_error():
    post = KEPT.posterior([5, 5, np.nan], [0, 2, 1], by="no rows", **ROW)
    assert_array_equal([post.mean, post.sd], [[5, 5, np.nan], [0, 2, np.nan]])
    with pytest.raises(ValueError, match="Bern"):
        KEPT.posterior(1.0, 1.0, by="Bern", **ROW)


def test_estimated_standard_errors_widen_the_posterior_and_must_not_be_forgotten():
    row = {"covariates": ROW["covariates"], "by": "Zürich"}
    with pytest.warns(eb.EmpbayesWarning, match="fitted with df="):
        known = KEPT.posterior(0.5, 0.3, **row)
    assert KEPT.posterior(0.5, 0.3, df=4, **row).sd > known.sd


def test_one_se_serves_for_every_row_of_covariates():
    m, _ = KEPT.moments(1.0, covariates={"x": [0, 1, 2], "kind": 2.5}, by=17)
    assert_array_equal(m, [1, 1.5, 2])


def test_priors_are_found_by_label():
    assert list(KEPT.priors) == [17, "Zürich", "no rows"]
    assert KEPT.priors["Zürich"] == eb.Prior(1, 0, 1)
    first, second = KEPT.priors.within_bins(np.int64(17))
    assert KEPT.priors[17].cdf(0.3) == pytest.approx((first.cdf(0.3) + second.cdf(0.3)) / 2)
    assert "Bern" not in KEPT.priors
    with pytest.raises(ValueError, match=r"model.priors\[group\]"):
        _ = KEPT.prior


def test_coefficients_by_name_and_as_a_frame():
    estimate, se, _ = simulate(2000)
    x = np.random.default_rng(1).normal(size=2000)
    model = eb.fit(estimate + 3 * x, se, covariates={"x": x}, method="independent-gauss")
    slope, error = model.coefficients["x"]
    assert slope == pytest.approx(np.polyfit(x, estimate + 3 * x, 1, w=1 / se)[0])
    assert 0 < error < 0.1
    assert_array_equal(KEPT.coefficients["x"].estimate, [0.5, -2])
    assert len(eb.fit(estimate, se, method="naive").coefficients) == 0
    frame = KEPT.coefficients.to_frame()
    assert frame.iloc[2].tolist() == ["Zürich", "x", -2.0, 0.2]


def test_the_summary_tells_what_was_left_out_and_what_failed():
    text = str(KEPT.summary())
    for words in (
        "100 used of 110",
        "7 missing a value; 2 with se = 0",
        "1 had no usable row",
        "gap at most 0.001: NOT converged in 1 of 4",
        "kind=b c",
        "Made up",
    ):
        assert words in text


def test_the_summary_gives_the_prior_of_theta_by_se():
    rng = np.random.default_rng(0)
    se, x = rng.uniform(0.2, 1, 500), rng.normal(3, 1, 500)
    estimate = rng.normal(np.log(se) + x + rng.gamma(2, size=500), se)
    model = eb.fit(estimate, se, covariates=x, moments="local-linear", shape="npmle")
    table = model.summary().tables[0]
    at, mean, sd = np.transpose(table.rows)
    assert table.title == "The prior of theta, at the covariates' means"
    assert_allclose(at, np.geomspace(se.min(), se.max(), 5))
    m, s = model.moments(at, covariates={"x0": np.average(x, weights=se**-2)})
    tau = model.prior.locations @ model.prior.weights
    spread = np.sqrt((model.prior.locations - tau) ** 2 @ model.prior.weights)
    assert_allclose([mean, sd], [m + s * tau, s * spread])


def test_the_summary_gives_each_group_its_prior_and_says_when_it_has_no_spread():
    model = eb.fit([1, 5, 7, 7], 1.0, by=list("aabb"), method="independent-gauss")
    assert [row[-2:] for row in model.summary().tables[0].rows] == [("3", "1.73"), ("7", "0.0001")]
    assert "no more than their noise in 1 of 2 groups" in repr(model)


def test_one_se_serves_a_column_of_one_covariate():
    estimate, se, _ = simulate(50)
    model = eb.fit(estimate, se, covariates=np.arange(50))
    expected = model.moments([1, 1], covariates=[3, 9])
    for given in [3, 9], [np.array([3, 9])], {"x0": [3, 9], "a": 0, "b": 0}:
        assert_array_equal(model.moments(1, covariates=given), expected)


def test_the_summary_of_many_groups_is_short():
    moments = FittedMoments(mean=(), variance=(), floor=np.ones(10_000))
    text = repr(model_of(moments, groups=tuple(range(10_000))))
    assert "10,000" in text
    assert len(text.splitlines()) < 40


def test_labels_stay_text():
    moments = FittedMoments(mean=(), variance=(), floor=np.ones(2))
    model = model_of(moments, groups=("<script>a</script>", "\x1b[2J\n"), by="<b>")
    assert "<script>" not in model._repr_html_()
    assert "<b>" not in model._repr_html_()
    assert "&lt;script&gt;a" in model._repr_html_()
    assert "\\x1b[2J\\n" in repr(model)


def test_a_table_aligns_numbers_on_the_right():
    table = TextTable("Title", ("name", "value"), [("a", 1.23456), ("bb", 12000)], ["Note."])
    assert str(table) == "Title\nname   value\na      1.235\nbb    12,000\nNote."


def test_the_cores_numbers_are_read_as_views_that_outlive_the_model():
    term = eb.load(
        Path(__file__).parents[1] / "data" / "model_v1.json"
    ).handle.parameters.moments.mean[0]
    assert_array_equal(term.breaks, KEPT.handle.parameters.moments.mean[0].breaks)
    assert np.shares_memory(term.breaks, term.breaks)
    with pytest.raises(ValueError, match="read-only"):
        term.coefficients[0] = 1
    with pytest.raises(AttributeError):
        term.extrapolate = True
    with pytest.raises(TypeError, match="no field 'break'"):
        term.replace(**{"break": []})
