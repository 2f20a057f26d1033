"""The default on tables that its model does not assume, and what it says about them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import empbayes as eb
from bench.data import ATLAS, simulate
from bench.studies import tables


def draw(name):
    return tables.KINDS[name][0](np.random.default_rng(0))


@pytest.mark.parametrize("name", tables.KINDS)
def test_each_kind_of_table_is_right(name):
    for value, (least, most) in tables.run(name).values():
        assert least <= value <= most


def test_the_source_of_se_is_reported_and_can_be_overridden():
    estimate, se = draw("risk_ratios")[:2]
    model = eb.fit(estimate, se)
    assert model.se_from_estimate
    assert "computed from the estimates" in str(model.summary())
    assert not eb.fit(estimate, se, se_from_estimate=False).se_from_estimate
    assert eb.fit(*simulate(300)[:2], se_from_estimate=True).se_from_estimate
    with pytest.raises(ValueError, match="se_from_estimate=True cannot be combined"):
        eb.fit(estimate, se, method="close-npmle", se_from_estimate=True)


def test_real_dependence_is_not_taken_for_it(public_data):
    assert not eb.fit(data=public_data(ATLAS)).se_from_estimate


def test_new_rows_and_a_reloaded_model_get_the_same_treatment(tmp_path):
    estimate, se, theta = draw("crimes_per_thousand")[:3]
    model = eb.fit(estimate[::2], se[::2])
    model.save(tmp_path / "model.json")
    post = eb.load(tmp_path / "model.json").posterior(estimate[1::2], se[1::2])
    assert_array_equal(post.mean, model.posterior(estimate[1::2], se[1::2]).mean)
    assert np.mean((post.mean - theta[1::2]) ** 2) < 0.8 * np.mean((estimate - theta)[1::2] ** 2)


@pytest.mark.parametrize("known", [None, True])
def test_validate_does_not_reward_noise_that_leaks_through_se(known):
    estimate, se, theta = draw("revenue_lifts_of_aa_tests")[:3]
    methods = ["close-gauss", "close"]
    found = eb.validate(estimate, se, methods=methods, draws=10, se_from_estimate=known)
    truth = np.mean((eb.shrink(estimate, se, method="close-gauss").mean - theta) ** 2)
    assert found.best == "close"
    assert found.loss["close-gauss"] == pytest.approx(truth, rel=0.5)


@pytest.mark.parametrize(
    ("name", "words"),
    [("risk_ratios", "moves with its own estimate"), ("sd_passed_as_se", "more alike than")],
)
def test_the_three_reports_tell_one_story(name, words):
    estimate, se = draw(name)[:2]
    reports = (
        eb.fit(estimate, se).summary(),
        eb.diagnose(estimate, se),
        eb.validate(estimate, se, draws=3),
    )
    for report in reports:
        assert words in " ".join(str(report).split())


def test_no_check_recommends_what_it_refutes():
    found = eb.validate(*draw("sd_passed_as_se")[:2], draws=3)
    assert found.refuted
    assert "lowest loss" not in str(found)
    assert eb.diagnose(*draw("revenue_lifts_of_aa_tests")[:2]).mean.p_value > 0.01


@pytest.mark.parametrize("rows", [15, 100, 450, 3000])
@pytest.mark.parametrize("shape", ["normal", "skewed", "t3", "bimodal", "sparse"])
def test_rounding_the_input_hardly_moves_the_means(rows, shape):
    for seed in range(3):
        estimate, se, _ = simulate(rows, shape, seed=seed)
        step = np.median(se) / 100
        post = eb.shrink(estimate, se)
        rounded = eb.shrink(*(step * np.round(column / step) for column in (estimate, se)))
        assert np.sqrt(np.mean(((rounded.mean - post.mean) / post.sd) ** 2)) < 0.1


def test_zeros_odds_bias_and_near_zeros_score_as_the_model_file_says():
    """Against a sum over the file's own components, at a typical row."""
    rng = np.random.default_rng(0)
    theta = (rng.random(5000) < 0.1) * rng.normal(2, 3, 5000)
    model = eb.fit(rng.normal(theta + 0.2), 1.0)
    moments, priors = model.handle.parameters.moments, model.handle.parameters.priors
    bias, extra = (terms[0].coefficients[0, 0, 0] for terms in (moments.bias, moments.extra))
    (m,), (s,) = model.moments(1.0)
    (zeros,), (near,), (scale,) = priors.null_mass, *model.handle.parameters.near_null
    weights = np.r_[zeros * (1 - near), zeros * near, (1 - zeros) * priors.weights]
    centres = np.r_[0, 0, m + s * priors.locations]
    variances = np.r_[0, (s * scale) ** 2, (s * priors.scales) ** 2 + extra]
    y = np.linspace(-6, 8, 15)[:, None]
    seen = y - bias
    chances = weights * stats.norm.pdf(seen, centres, np.sqrt(1 + variances))
    means = centres + variances / (1 + variances) * (seen - centres)
    assert bias == pytest.approx(0.2, abs=0.05)
    assert_allclose(model.posterior(y[:, 0], 1.0).mean, np.average(means, 1, chances), atol=1e-9)
