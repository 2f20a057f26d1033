"""`estimates`: every form of uncertainty gives the standard errors that it was made from."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import empbayes as eb

RNG = np.random.default_rng(0)
SE = RNG.uniform(0.1, 0.5, 400)
Y = RNG.normal(0.1, 0.4, 400) + SE * RNG.normal(size=400)


def forms(law, level):
    reach = law.ppf((1 + level) / 2) * SE
    return [
        {"se": SE},
        {"variance": SE**2},
        {"lower": Y - reach, "upper": Y + reach},
        {"margin": reach},
        {"t": Y / SE},
        {"t": np.abs(Y / SE)},
        {"p": 2 * law.sf(np.abs(Y / SE))},
    ]


@pytest.mark.parametrize(("df", "level"), [(None, 0.95), (np.inf, 0.9), (7.0, 0.99)])
def test_every_form_gives_the_same_posterior(df, level):
    expected = eb.shrink(Y, SE, df=df)
    for form in forms(stats.t(7) if df == 7 else stats.norm, level):
        given = eb.estimates(Y, **form, level=level, df=df)
        assert_allclose(given.se, SE, rtol=1e-7)
        post = eb.shrink(given)
        assert_allclose([post.mean, post.sd], [expected.mean, expected.sd], atol=1e-5)


def test_names_index_and_missing_rows():
    frame = pd.DataFrame({"y": Y, "v": SE**2, "zone": np.arange(400) % 2}, index=np.arange(400) * 3)
    frame.loc[6, "v"] = np.nan
    found = eb.shrink(eb.estimates("y", variance="v", data=frame), by="zone").to_frame()
    expected = eb.shrink(frame.y, frame.v**0.5, by=frame.zone).to_frame()
    pd.testing.assert_frame_equal(found, expected)
    assert found.loc[6].isna().all()


def test_the_callers_arrays_stay_their_own():
    y, se = Y.copy(), SE.copy()
    given = eb.estimates(y, se)
    y[:] = se[:] = 0
    assert_allclose([given.estimate, given.se], [Y, SE])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "one form.*got none"),
        ({"variance": 1, "t": 2}, "one form.*got variance and t"),
        ({"lower": 0}, "go together"),
        ({"lower": [0, 2.5], "upper": 3}, "lower must not be above the estimate; row 1 is 2.5"),
        ({"lower": 0, "upper": [3, 1.5]}, "upper must not be below the estimate; row 1 is 1.5"),
        ({"variance": [1, -1]}, "variance must not be negative; row 1"),
        ({"margin": [-555555555, 1]}, "margin must not be negative; row 0"),
        ({"margin": 1, "level": 95}, "level must be between 0 and 1"),
        ({"margin": 1, "df": 0}, "df must be positive"),
        ({"margin": [1, 2, 3]}, "margin has length 3"),
        ({"margin": 1, "log": True}, "give lower and upper"),
        ({"p": [0.1, 7.3]}, "p must be from 0 to 1; row 1"),
        ({"p": [0.1, 0]}, "p must be above 0.*row 1"),
        ({"t": [-1, 2]}, "sign of the estimate.*log=True.*row 0"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        eb.estimates([1.0, 2.0], **arguments)


@pytest.mark.parametrize("form", [{"t": [0, 0.3, 0]}, {"p": [1, 0.7, 1]}])
def test_a_row_whose_se_is_unknown_is_missing_and_never_exact(form):
    ((name, values),) = form.items()
    others = {"t": Y / SE, "p": 2 * stats.norm.sf(np.abs(Y / SE))}[name]
    given = eb.estimates(np.r_[0, 0, 0.001, Y], **{name: np.r_[values, others]})
    with pytest.warns(eb.EmpbayesWarning, match="3 of 403 rows are taken as missing"):
        post = eb.shrink(given)
    assert np.array_equal(np.isnan(post.mean), np.arange(403) < 3)


def test_tiny_p_values_keep_their_digits():
    assert_allclose(eb.estimates(37.0, p=2 * stats.norm.sf(37)).se, 1)


def test_one_sided_and_open_limits():
    bound = 2 * stats.norm.ppf(0.95)
    given = eb.estimates(0.0, lower=[-bound, -np.inf, -np.inf], upper=[np.inf, bound, np.inf])
    assert_allclose(given.se, [2, 2, np.inf])
    assert np.isnan(eb.estimates(0.0, lower=np.nan, upper=[1, np.inf]).se).all()


def test_lopsided_limits_give_their_width_and_a_warning():
    given = eb.estimates(Y, lower=Y - 0.92 * SE, upper=Y + 3 * SE)
    assert_allclose(given.se, SE, rtol=1e-4)
    with pytest.warns(eb.EmpbayesWarning, match="far from evenly"):
        eb.fit(given)


def test_ratios_passed_as_plain_estimates_are_refused():
    ratio, lower, upper = np.exp([Y, Y - 1.96 * SE, Y + 1.96 * SE]).round(2)
    for form in ({"lower": lower, "upper": upper}, forms(stats.norm, 0.95)[-1]):
        with pytest.raises(ValueError, match="pass log=True"):
            eb.estimates(ratio, **form)
        assert_allclose(eb.estimates(ratio, **form, log=False).estimate, ratio)


def test_positive_estimates_are_not_taken_for_ratios():
    y = 3 + Y
    rounded = eb.estimates(y.round(1), lower=(y - 2 * SE).round(1), upper=(y + 2 * SE).round(1))
    assert rounded.caveat is None
    k = np.arange(5, 200)
    exact = eb.estimates(k, lower=stats.gamma.ppf(0.025, k), upper=stats.gamma.ppf(0.975, k + 1))
    assert_allclose(exact.se, np.sqrt(k), rtol=0.16)


def test_expected_loss_is_an_output(tmp_path):
    model = eb.Model(eb.Prior([1.0], [0.0], [1.0]))
    mean, sd = Y / (1 + SE**2), SE / np.sqrt(1 + SE**2)
    loss = sd * stats.norm.pdf(mean / sd) - mean * stats.norm.cdf(-mean / sd)
    assert_allclose(
        model.posterior(Y, SE).to_frame("expected_loss").expected_loss, loss, atol=1e-12
    )
    pd.DataFrame({"estimate": Y, "se": SE}).to_parquet(tmp_path / "in.parquet")
    model.posterior(data=tmp_path / "in.parquet").write(tmp_path / "out.parquet", "expected_loss")
    assert_allclose(pd.read_parquet(tmp_path / "out.parquet").expected_loss, loss, atol=1e-12)
