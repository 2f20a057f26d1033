"""Ratios are shrunk as logarithms, and every result comes back as a ratio."""

import pickle

import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import empbayes as eb

RNG = np.random.default_rng(0)
SE = RNG.uniform(0.1, 0.5, 300)
LOG = RNG.normal(RNG.choice([0, 0, 0.8, -0.6], 300), SE)
RATIO, REACH = np.exp(LOG), np.exp(stats.norm.ppf(0.975) * SE)
GIVEN = eb.estimates(RATIO, lower=RATIO / REACH, upper=RATIO * REACH, log=True)


@pytest.fixture(scope="module")
def post():
    return eb.shrink(GIVEN)


@pytest.fixture(scope="module")
def logs():
    return eb.shrink(GIVEN.estimate, GIVEN.se)


def test_every_form_gives_the_se_of_the_log():
    z = LOG / SE
    forms = [{"se": SE}, {"variance": SE**2}, {"t": z}, {"p": 2 * stats.norm.sf(abs(z))}]
    for given in [GIVEN, *(eb.estimates(RATIO, **form, log=True) for form in forms)]:
        assert_allclose([given.estimate, given.se], [LOG, SE], rtol=1e-7)
    assert_allclose(eb.estimates(RATIO, lower=0, upper=RATIO * REACH, log=True).se, SE)
    with pytest.raises(ValueError, match=r"must be positive.*row 1"):
        eb.estimates([1, -0.2], 1, log=True)


def test_a_normal_prior_gives_a_lognormal_posterior():
    post = eb.shrink(GIVEN, moments=(0.0, 1.0), shape=eb.StandardNormal())
    mean, sd = LOG / (1 + SE**2), SE / np.sqrt(1 + SE**2)
    law = stats.lognorm(sd, scale=np.exp(mean))
    assert_allclose([post.mean, post.sd], [law.median(), law.median() * sd])
    assert_allclose(post.interval(0.9), law.interval(0.9))
    assert_allclose([post.prob_positive, post.quantile(0.3)], [law.sf(1), law.ppf(0.3)])
    assert_allclose(post.lfsr, np.minimum(law.cdf(1), law.sf(1)))
    for t in (-1.0, 0.0, 1.3, np.inf):
        assert_allclose([post.cdf(t), post.sf(t)], [law.cdf(t), law.sf(t)], atol=1e-12)
        assert_allclose(post.pdf(t), law.pdf(t), atol=1e-12)
    assert_array_equal(post.expected_loss(0.0), 0)


def test_the_default_agrees_with_a_fit_to_the_logs(post, logs):
    assert_allclose(post.mean, np.exp(logs.mean))
    assert_allclose(post.interval(), np.exp(logs.interval()))
    assert_allclose(post.hpd().pieces, np.exp(logs.hpd().pieces))
    assert_allclose(post.sample(2, rng=0), np.exp(logs.sample(2, rng=0)))
    same = ["prob_positive", "lfsr", "lfdr", "svalue", "log_marginal", "expected_loss"]
    assert_allclose(post.to_frame(same), logs.to_frame(same))
    assert_allclose(post.ranks().expected, logs.ranks().expected)
    for rule, cutoff in [("above", 1.0), ("below", 0.9), ("outside", 1.0), ("outside", 1.2)]:
        chosen = post.select(**{rule: cutoff}, fdr=0.1)
        assert chosen.any()
        assert_array_equal(chosen, logs.select(**{rule: np.log(cutoff)}, fdr=0.1))
    assert_array_equal(post.select(top=0.2, fdr=0.3), logs.select(top=0.2, fdr=0.3))
    with pytest.raises(ValueError, match="outside must be at least 1"):
        post.select(outside=0, fdr=0.1)


def test_a_noisy_or_unobserved_row_keeps_a_modest_mean(post):
    new = post.model.posterior(eb.estimates(2.0, [3, 30, 1e4, np.inf], log=True))
    lower, upper = new.interval()
    assert ((lower < new.mean) & (new.mean < upper) & (upper < 10)).all()
    assert (new.sd < 2).all()
    assert (new.expected_loss(direction="below") < 1).all()


def test_a_saved_model_is_for_ratios(post, tmp_path):
    post.model.save(tmp_path / "model.json")
    for model in (eb.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(post.model))):
        assert_array_equal(model.posterior(GIVEN).mean, post.mean)
        with pytest.raises(ValueError, match="log=True"):
            model.posterior(RATIO, SE)


@pytest.mark.parametrize(
    ("options", "in_logs"),
    [
        ({"symmetric": True}, {}),
        ({"df": 20.0}, {}),
        ({"bounds": (1.2, None)}, {"bounds": (np.log(1.2), None)}),
    ],
)
def test_options_are_about_ratios(options, in_logs):
    expected = eb.shrink(GIVEN.estimate, GIVEN.se, **options | in_logs).mean
    assert_allclose(eb.shrink(GIVEN, **options).mean, np.exp(expected))


def test_validate_transfer_and_robust_intervals_agree_with_the_logs():
    plain = eb.estimates(GIVEN.estimate, GIVEN.se)
    losses = [eb.validate(each, loss="utility", draws=2, rng=0).loss for each in (GIVEN, plain)]
    assert losses[0] == pytest.approx(losses[1])
    assert_allclose(eb.robust_intervals(GIVEN).upper, np.exp(eb.robust_intervals(plain).upper))
    found = eb.transfer(GIVEN, target=eb.estimates(1.5, 0.3, log=True))
    expected = eb.transfer(plain, target=(np.log(1.5), 0.3))
    assert_allclose(found.pieces, np.exp(expected.pieces))
    assert_allclose(
        [found.p_value, found.prob_positive], [expected.p_value, expected.prob_positive]
    )
    assert_allclose(eb.transfer(GIVEN).pieces, np.exp(eb.transfer(plain).pieces))


def test_plots_show_ratios_on_log_axes(post):
    ax = eb.plots.shrinkage(post, Figure().subplots())
    assert_allclose(ax.collections[0].get_offsets(), np.c_[RATIO, post.mean])
    assert ax.get_xscale() == ax.get_yscale() == "log"
    assert eb.plots.caterpillar(post, Figure().subplots()).get_xscale() == "log"
