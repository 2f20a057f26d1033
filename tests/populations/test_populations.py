"""From units' rows to one estimate per group."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats

import empbayes as eb


@pytest.fixture
def units():
    rng = np.random.default_rng(0)
    group = rng.permutation(np.repeat(np.arange(6), [9, 12, 15, 20, 30, 50]))
    x = rng.normal(size=(len(group), 3)) + np.array([0, 100, 0]) + group[:, None]
    y = x @ [1.0, -2.0, 0.5] + group * x[:, 0] + rng.normal(size=len(group)) * (1 + group)
    return y, x, group


def dummies(group):
    return (group[:, None] == np.unique(group)).astype(float)


@pytest.mark.parametrize("robust", [False, "HC0", "HC1", "HC2", "HC3"])
@pytest.mark.parametrize("intercept", [True, False])
def test_ols_equals_statsmodels(units, robust, intercept):
    y, x, group = units
    asked = [0, 1, 2, "intercept"][: 3 + intercept]
    ours = eb.ols_by_group(y, x, group, coefficient=asked, intercept=intercept, robust=robust)
    design = sm.add_constant(x, prepend=False) if intercept else x
    for g in range(6):
        fit = sm.OLS(y[group == g], design[group == g]).fit(cov_type=robust or "nonrobust")
        assert_allclose(ours.estimate[g], fit.params, rtol=1e-9)
        assert_allclose(ours.se[g], fit.bse, rtol=1e-9)
        assert_array_equal(ours.df[g], fit.df_resid)


@pytest.mark.filterwarnings("ignore:the intercepts share")
@pytest.mark.parametrize("robust", [False, "HC1", "HC3"])
@pytest.mark.parametrize("coefficient", ["intercept", 0])
def test_common_slopes_equal_one_regression_on_dummies(units, coefficient, robust):
    y, x, group = units
    each = dummies(group)
    design = np.hstack([each, x] if coefficient else [each * x[:, :1], each, x[:, 1:]])
    fit = sm.OLS(y, design).fit(cov_type=robust or "nonrobust")
    options = {"robust": robust} if robust else {"variance": "pooled"}
    ours = eb.ols_by_group(y, x, group, coefficient=coefficient, slopes="common", **options)
    assert_allclose(ours.estimate, fit.params[:6], rtol=1e-9)
    # An intercept's se is that of the prediction at the mean of x; the rest is shared.
    centre = np.r_[np.zeros(6), x.mean(axis=0)] if coefficient else np.zeros(design.shape[1])
    at_centre = np.eye(6, len(centre)) + centre
    assert_allclose(ours.se, fit.t_test(at_centre).sd, rtol=1e-9)
    assert_allclose(ours.shared_se**2, centre @ fit.cov_params() @ centre, rtol=1e-9)
    assert_allclose(ours.df.sum() if robust else ours.df, fit.df_resid)


def test_pooled_variance_equals_one_fully_interacted_regression(units):
    y, x, group = units
    each = dummies(group)
    fit = sm.OLS(y, np.hstack([each, *(each * column[:, None] for column in x.T)])).fit()
    ours = eb.ols_by_group(y, x, group, coefficient="intercept", variance="pooled")
    assert_allclose(ours.se, fit.bse[:6], rtol=1e-9)
    assert_array_equal(ours.df, len(y) - 6 * 4)


def test_a_common_slope_on_a_group_level_column_leaves_slopes_but_not_intercepts(units):
    y, x, group = units
    wider = np.column_stack([x, 1 + 0.1 * group, x[:, 1] - 2 * x[:, 2]])
    plain = eb.ols_by_group(y, x, group, slopes="common")
    assert_allclose(eb.ols_by_group(y, wider, group, slopes="common").se, plain.se, rtol=1e-9)
    with pytest.warns(eb.EmpbayesWarning, match="not estimable in 6"):
        lost = eb.ols_by_group(y, wider, group, slopes="common", coefficient="intercept")
    assert np.isnan(lost.estimate).all()


def test_nan_only_where_the_coefficient_asked_for_is_not_estimable(public_data):
    pupils = public_data("units_hsb.csv")
    ses = eb.ols_by_group("math", ["ses", "female"], "school", data=pupils)
    assert np.isfinite(ses.se).all()
    with pytest.warns(eb.EmpbayesWarning, match="37 of 160 groups"):
        female = eb.ols_by_group("math", ["ses", "female"], "school", data=pupils, coefficient=1)
    single_sex = pupils.groupby("school").female.nunique() == 1
    assert_array_equal(female.not_estimable, single_sex.index[single_sex])
    school = pupils[pupils.school == female.not_estimable[0]]
    fit = sm.OLS(school.math, sm.add_constant(school.ses)).fit()
    own = ses.split(female.not_estimable[0])[1]
    assert_allclose([own.se[0], own.df[0]], [fit.bse["ses"], fit.df_resid], rtol=1e-9)


def test_tiny_groups_missing_rows_and_perfect_fits():
    x = [0, 1, 5, 0, 1, 2, np.nan, 3, 1]
    y = [1, 3, 2, 0.1, 0.4, 0.7, 9, np.nan, 1]
    with pytest.warns(eb.EmpbayesWarning, match="not estimable in 2, no degrees .* in 1"):
        groups = eb.ols_by_group(y, x, ["a", "a", "b", "c", "c", "c", "c", "d", None])
    assert_allclose(groups.estimate, [2, np.nan, 0.3, np.nan])
    assert_array_equal(groups.se, [np.nan, np.nan, 0, np.nan])
    assert_array_equal(groups.rows, [2, 1, 3, 0])


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.DataFrame])
def test_frames_names_and_categories(units, kind):
    y, x, group = units
    arm = np.where(np.arange(len(y)) % 3, "treated", "control")
    frame = kind({"y": y, "a": x[:, 0], "arm": arm, "g": group})
    named = eb.ols_by_group("y", ["a", "arm"], "g", data=frame, coefficient=["arm=treated", "a"])
    plain = eb.ols_by_group(y, np.column_stack([x[:, 0], arm == "treated"]), group, coefficient=1)
    assert_allclose(named["arm=treated"].estimate, plain.estimate)
    assert_allclose(named.to_frame()["se_arm=treated"], plain.se)
    assert isinstance(named.to_frame(), kind)
    assert "arm=treated, a in 6 groups" in repr(named)
    assert not pickle.loads(pickle.dumps(named)).se.flags.writeable


def test_a_column_of_ones_serves_as_the_intercept(units):
    y, x, group = units
    given = eb.ols_by_group(y, sm.add_constant(x), group)
    assert_allclose(given.se, eb.ols_by_group(y, x, group, coefficient="intercept").se)


def test_ols_ignores_scale_and_offset_and_leaves_its_input(units):
    y, x, group = units
    before, plain = x.copy(), eb.ols_by_group(y, x, group)
    assert_array_equal(x, before)
    moved = eb.ols_by_group(y * 1e-8, x * [1e8, 1e-8, 1] + [0, 0, 1e8], group)
    assert_allclose(moved.estimate * 1e16, plain.estimate, rtol=1e-6)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"coefficient": 3}, "coefficient must be the position"),
        ({"coefficient": "intercept", "intercept": False}, "got 'intercept'"),
        ({"coefficient": [0, "x0"]}, "distinct"),
        ({"slopes": "same"}, "slopes must be one of"),
        ({"robust": True, "variance": "pooled"}, "robust errors"),
        ({"y": np.r_[0, np.inf, np.zeros(134)]}, "y must be finite.* row 1 is inf"),
        ({"y": np.full(136, np.nan)}, "no usable row"),
        ({"group": [1, 2]}, "group has length 2"),
        ({"X": ["a"]}, "data="),
        ({"y": pd.Series(np.ones(136)), "group": pd.Series(1, range(1, 137))}, "pandas indexes"),
    ],
)
def test_bad_input_is_named(units, change, message):
    with pytest.raises(ValueError, match=message):
        eb.ols_by_group(**{**dict(zip(["y", "X", "group"], units, strict=True)), **change})


def test_influence_values_of_a_mean_give_its_standard_error(units):
    y, _, group = units
    by_group = pd.Series(y).groupby(group)
    centred = y - by_group.transform("mean").to_numpy()
    for estimate, influence in [(by_group.mean()[::-1], centred), (None, y)]:
        ours = eb.influence_by_group(estimate, influence, group)
        assert_allclose(ours.estimate, by_group.mean())
        assert_allclose(ours.se, by_group.sem())
        assert_array_equal(ours.df, by_group.size() - 1)
    with pytest.raises(ValueError, match="no value for the groups"):
        eb.influence_by_group({0: 1.0}, y, group)


def test_debiased_lasso_covers_with_more_columns_than_rows():
    rng = np.random.default_rng(1)
    group = np.repeat(np.arange(200), 60)
    x = rng.normal(size=(len(group), 100))
    x[:, 0] = 0.8 * x[:, 0] + 0.6 * x[:, 1]
    theta = rng.normal(size=200)
    y = 5 + theta[group] * x[:, 0] + x[:, 1] - x[:, 2] + rng.normal(size=len(group))
    ours = eb.debiased_lasso_by_group(y, x, group)
    covered = np.abs(ours.estimate - theta) < stats.t.ppf(0.975, ours.df) * ours.se
    assert covered.mean() >= 0.92
    assert np.median(ours.se) < 1.5 / (0.8 * np.sqrt(60))


def test_debiased_lasso_with_a_vanishing_penalty_is_least_squares(units):
    y, x, group = units
    ours = eb.debiased_lasso_by_group(y, x, group, coefficient=[0, 2], penalty=1e-5)
    plain = eb.ols_by_group(y, x, group, coefficient=[0, 2])
    assert_allclose(ours.estimate, plain.estimate, atol=1e-3)
    assert_allclose(ours.se, plain.se, rtol=1e-3)


def test_debiased_lasso_reports_a_constant_or_repeated_column(units):
    y, x, group = units
    x[group == 0, 0], x[group == 1, 0] = 0.1, -x[group == 1, 1]
    with pytest.warns(eb.EmpbayesWarning, match="not estimable in 2"):
        assert_array_equal(eb.debiased_lasso_by_group(y, x, group).not_estimable, [0, 1])


def test_groups_from_several_columns(units):
    y, x, group = units
    frame = pd.DataFrame({"y": y, "x": x[:, 0], "town": group // 2, "half": group % 2})
    crossed = eb.ols_by_group("y", "x", ["town", "half"], data=frame)
    assert_array_equal(crossed.estimate, eb.ols_by_group(y, x[:, 0], group).estimate)
    assert crossed.split("1 | 0")[1].estimate == crossed.estimate[2]
    means = eb.influence_by_group(None, y, [group // 2, group % 2])
    assert_allclose(means.estimate, frame.y.groupby(group).mean())


def test_a_sparse_matrix_is_its_dense_form(units):
    y, x, group = units
    assert_array_equal(
        eb.ols_by_group(y, sparse.csr_array(x), group).se, eb.ols_by_group(*units).se
    )


def test_a_coefficient_that_is_not_there_is_named(units):
    y, _, group = units
    with pytest.raises(ValueError, match=r"categories: name one of \['x0=b', 'x0=c'\]"):
        eb.ols_by_group(y, np.resize(["a", "b", "c"], len(y)), group)
    with pytest.raises(KeyError, match="no coefficient 5"):
        eb.ols_by_group(*units)[5]
