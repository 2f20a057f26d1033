import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import empbayes as eb
from bench.data import simulate

QUICK = ["naive", "independent-gauss"]


def dependent(n, seed=0):
    estimate, se, theta = simulate(n, seed=seed)
    return estimate + 2 * np.log(se), se, theta + 2 * np.log(se)


def test_unbiased_for_all_three_losses():
    """With theta ~ N(0, 1) and se = 1, each loss at the inflated se has a closed form."""
    rng, omega = np.random.default_rng(0), 0.5
    estimate, se = np.sqrt(2) * rng.normal(size=50_000), np.ones(50_000)
    signal = 1 / np.sqrt(2 + omega)  # the sd of the posterior means
    truths = [
        ({"loss": "mse"}, 1 - signal**2),
        (
            {"loss": "utility", "above": 0.3},
            -signal * norm.expect(lambda z: z - 0.3 / signal, lb=0.3 / signal),
        ),
        ({"loss": "top", "top": 0.2}, -signal * norm.pdf(norm.isf(0.2)) / 0.2),
    ]
    for options, truth in truths:
        found = eb.validate(estimate, se, methods=QUICK, omega=omega, draws=10, **options)
        assert found.se["independent-gauss"] < 0.02
        assert abs(found.loss["independent-gauss"] - truth) < 3 * found.se["independent-gauss"]


@pytest.mark.parametrize("loss", ["mse", "utility", "top"])
def test_errors_match_the_spread_over_data_sets(loss):
    rng, se = np.random.default_rng(1), simulate(300)[1]
    results = [
        eb.validate(rng.normal(1, np.hypot(1, se)), se, methods=QUICK, loss=loss, draws=4, rng=rng)
        for _ in range(80)
    ]
    alone = [(each.loss["independent-gauss"], each.se["independent-gauss"]) for each in results]
    for value, error in map(np.transpose, (alone, [each.difference(*QUICK) for each in results])):
        assert 0.8 < np.sqrt(np.mean(error**2)) / value.std() < 1.3


def test_finds_that_precision_matters():
    found = eb.validate(*dependent(2000)[:2], draws=20)
    assert found.methods == ("naive", "independent-gauss", "close")
    assert found.best == "close"
    assert found.interval("independent-gauss", "close")[0] > 0
    assert "close has the lowest loss" in str(found)


def test_threads_change_no_bit_and_the_global_state_is_untouched():
    estimate, se, _ = dependent(200)
    state = np.random.get_state()[1].copy()  # noqa: NPY002
    one, three = (eb.validate(estimate, se, draws=7, loss="top", threads=k) for k in (1, 3))
    assert (one.loss, one.se) == (three.loss, three.se)
    assert one.loss != eb.validate(estimate, se, draws=7, loss="top", rng=1).loss
    assert (np.random.get_state()[1] == state).all()  # noqa: NPY002


def test_top_does_not_care_about_the_origin():
    estimate, se, _ = dependent(300)
    zone = np.arange(300) % 3
    options = {"methods": QUICK, "loss": "top", "within": zone, "by": zone, "draws": 5}
    plain, moved = (eb.validate(estimate + shift * zone, se, **options) for shift in (0, 1000))
    assert moved.losses == pytest.approx(plain.losses - 1000)
    assert moved.se == pytest.approx(plain.se)


def test_methods_as_options_and_shared_options():
    estimate, se, _ = simulate(500)
    x = np.random.default_rng(1).normal(size=500)
    frame = pd.DataFrame({"y": estimate + 3 * x, "se": se, "x": x})
    gauss = {"method": "independent-gauss"}
    methods = {"<b>with</b>": gauss, "without": {**gauss, "covariates": None}}
    found = eb.validate("y", "se", data=frame, covariates=["x"], methods=methods, draws=20)
    assert found.interval("without", "<b>with</b>")[0] > 0
    assert "<b>" not in found._repr_html_()
    assert pickle.loads(pickle.dumps(found)).to_frame().method.tolist() == list(methods)
    added = eb.validate(estimate, se, methods=["naive"], moments="constant", draws=1)
    assert added.methods == ("naive", "constant moments, smooth-npmle shape")


def test_unusable_rows_take_no_part():
    estimate, se, _ = simulate(100)
    with pytest.warns(eb.EmpbayesWarning, match="se = 0"):
        found = eb.validate([np.nan, 5, 9, *estimate], [1, 0, np.inf, *se], methods=QUICK, draws=3)
    assert found.loss == pytest.approx(eb.validate(estimate, se, methods=QUICK, draws=3).loss)


def test_negative_squared_error_is_explained():
    estimate = np.random.default_rng(0).normal(size=2000)
    found = eb.validate(estimate, np.full(2000, 2.0), methods=QUICK, draws=10)
    assert found.loss["independent-gauss"] == pytest.approx(1 - 4, abs=1)
    assert "overstated" in str(found)


def test_errors_from_few_terms_give_students_intervals():
    estimate, se, _ = simulate(3)
    by_rows = eb.validate(estimate, se, methods=QUICK, draws=2)
    by_draws = eb.calibrated_simulation(*simulate(50)[:2], methods=QUICK, draws=3)
    for found in (by_rows, by_draws):
        assert np.ptp(found.interval("naive")) / 2 == pytest.approx(4.302653 * found.se["naive"])


def test_progress_bar(capsys):
    eb.validate(*simulate(20)[:2], methods=QUICK, draws=2, progress=True)
    assert "0/2" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"loss": "mae"}, "loss must be one of"),
        ({"top": 0.5}, "top applies only to loss='top'"),
        ({"loss": "top", "above": 1}, "above applies only"),
        ({"loss": "top", "top": 0.001}, "top selects no row"),
        ({"draws": 0}, "draws"),
        ({"draws": 10**9}, "draws must be at most"),
        ({"omega": 0}, "omega"),
        ({"methods": []}, "methods is empty"),
        ({"methods": ["naive", "naive"]}, "two entries called 'naive'"),
        ({"methods": ["best"]}, "method must be one of"),
        ({"methods": [{"metod": "naive"}]}, "the option 'metod'"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ValueError, match=message):
        eb.validate(*simulate(20)[:2], **options)


def test_unknown_keyword():
    with pytest.raises(TypeError, match="covariate"):
        eb.validate(*simulate(20)[:2], covariate=[1])


@pytest.mark.parametrize("truth", ["npmle", "weibull"])
def test_calibrated_simulation(truth):
    estimate, se, _ = dependent(1500)
    methods = ["independent-gauss", "close-gauss"]
    found = eb.calibrated_simulation(estimate, se, methods=methods, truth=truth, draws=20)
    assert abs(found.loss["naive"] - np.mean(se**2)) < 3 * found.se["naive"]
    assert found.best == "close-gauss"
    gain = found.gain
    assert (
        0 == gain["naive"] < gain["independent-gauss"] < gain["close-gauss"] < gain["oracle"] == 1
    )


@pytest.mark.parametrize("shape", [0.5, 0.8, 1.0])
def test_weibull_process_is_a_standardised_weibull(shape):
    from scipy.stats import weibull_min

    from empbayes.assess.processes import _weibull

    law, q = weibull_min(shape), np.array([0.1, 0.5, 0.9, 0.999])
    assert _weibull(shape).cdf((law.ppf(q) - law.mean()) / law.std()) == pytest.approx(q, abs=5e-3)


def test_the_papers_finding_on_the_atlas(public_data):
    tracts = public_data("oa_tract_kfr_top20_black.csv")
    methods = ["independent-gauss", "independent-npmle", "close-npmle"]
    simulated = eb.calibrated_simulation("estimate", "se", data=tracts, methods=methods, draws=3)
    selected = eb.validate("estimate", "se", data=tracts, methods=methods, loss="top", draws=5)
    assert simulated.best == selected.best == "close-npmle"


def test_a_cut_off_for_proportions_is_a_proportion():
    rng = np.random.default_rng(0)
    hits = rng.binomial(5000, rng.beta(2, 6, 200))
    counts, options = eb.proportions(hits, 5000), {"methods": QUICK, "loss": "utility", "draws": 3}
    gain = np.maximum(hits / 5000 - 0.25, 0).mean()
    assert eb.validate(counts, above=0.25, **options).losses == pytest.approx([-gain] * 2, rel=0.03)
    with pytest.raises(ValueError, match="above must be a proportion"):
        eb.validate(counts, above=25, **options)


def waits(rng, sizes):
    group, theta = np.repeat(np.arange(len(sizes)), sizes), rng.lognormal(2, 0.5, len(sizes))
    return eb.means_by_group(rng.exponential(theta[group]), group), theta


def test_means_of_skewed_values_are_judged_by_held_out_values():
    """Geometric sizes less one are geometric again, so the loss is that of the whole table."""
    rng = np.random.default_rng(0)
    means, theta = waits(rng, rng.geometric(0.2, 6000))
    found = eb.validate(means, draws=10)
    assert "not judged" in str(found)
    for method in found.methods:
        truth = np.mean((eb.shrink(means, method=method).mean - theta) ** 2)
        assert found.loss[method] == pytest.approx(truth, rel=0.2)
    assert found.best == "close"


def test_groups_of_one_value_do_not_hide_the_gain_without_the_values():
    rng = np.random.default_rng(0)
    group, theta = np.repeat(np.arange(1000), rng.geometric(0.3, 1000)), rng.lognormal(3, 2, 1000)
    means = eb.means_by_group(theta[group] * rng.gamma(10, 0.1, len(group)), group)
    found = eb.validate(means.estimate, means.se, df=means.df, draws=10)
    assert abs(found.difference("close", "naive").estimate) < np.mean(means.se[means.rows > 1] ** 2)


@pytest.mark.parametrize("loss", ["mse", "utility", "top"])
def test_pairs_of_values_can_be_split(loss):
    rng = np.random.default_rng(0)
    values = rng.normal(np.repeat(rng.normal(size=4000), 2), 1)
    means = eb.means_by_group(values, np.arange(8000) // 2).split(5)[0]
    found = eb.validate(means, methods=["close"], loss=loss, draws=10)
    signal = 0.5**0.5  # the sd of the posterior means, from one value each
    truth = {"mse": 0.5, "utility": -signal * norm.pdf(0), "top": -signal * 1.091}[loss]
    assert found.loss["close"] == pytest.approx(truth, abs=0.06)
    assert "held out" in str(found)


def test_a_split_may_leave_no_group_that_varies():
    means = eb.means_by_group([1.0, 2.0, 3.0, 3.0, 7.0], list("aabbc"))
    assert np.isfinite(eb.validate(means, draws=4).losses).all()


def test_means_that_were_altered_are_not_judged_by_the_old_values():
    means, _ = waits(np.random.default_rng(0), np.full(100, 5))
    found = eb.validate(replace(means, estimate=means.estimate + 100), draws=2)
    assert "times their se" in str(found)
