"""Each moments estimator against an independent computation of its formulas."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import least_squares, minimize
from sklearn.linear_model import LinearRegression
from sklearn.neighbors import KNeighborsRegressor
from sklearn.tree import DecisionTreeRegressor

import empbayes as eb


def draw(n=1000, seed=0):
    rng = np.random.default_rng(seed)
    se = np.exp(0.5 * rng.normal(size=n))
    return rng.normal(se**0.5 * rng.normal(2, 1.5, n), se), se, rng


def fit(y, se, moments, **options):
    return eb.fit(y, se, moments=moments, shape="standard-normal", **options)


def test_constant_is_weighted_by_precision():
    y, se, _ = draw()
    mean = np.average(y, weights=se**-2)
    variance = np.average((y - mean) ** 2 - se**2, weights=se**-2)
    assert_allclose(np.ravel(fit(y, se, "constant").moments([1.0])), [mean, variance**0.5])


def test_parametric_is_least_squares():
    y, se, _ = draw()
    x = np.log(se)
    mean = np.polyval(np.polyfit(x, y, 1), x)
    excess = (y - mean) ** 2 - se**2
    b = least_squares(lambda b: np.exp(b[0] + b[1] * x) - excess, [0, 0], ftol=1e-14).x
    m, s = fit(y, se, "parametric").moments(se)
    assert_allclose(m, mean, atol=1e-10)
    assert_allclose(s**2, np.exp(b[0] + b[1] * x), rtol=1e-5)


@pytest.mark.parametrize("exponent", [None, 1.0])
def test_power_maximises_the_normal_likelihood(exponent):
    y, se, _ = draw()

    def moments(p):
        return np.outer(p[:2], se ** (p[2] if exponent is None else exponent))

    def deviance(p):
        m, s = moments(p)
        return np.mean(np.log(s**2 + se**2) + (y - m) ** 2 / (s**2 + se**2))

    best = minimize(deviance, [1, 1, 0], tol=1e-9).x
    assert_allclose(fit(y, se, eb.Power(exponent=exponent)).moments(se), moments(best), rtol=1e-5)


def test_t_ratio_fits_the_shape_to_the_ratios():
    y, se, _ = draw()
    post = eb.shrink(y, se, moments="t-ratio", shape="gaussian")
    ratios = eb.shrink(y / se, np.ones(len(y)), moments="none", shape="gaussian")
    assert_allclose(post.mean, se * ratios.mean)
    assert_allclose(post.model.moments([1e-9, 1e9]), [[0, 0], [1e-9, 1e9]])


def group_linear(y, se):
    v = se**2
    c = 1 - 2 * v.max() / v.mean() / (len(y) - 1)
    return y + min(1, c * v.mean() / y.var(ddof=1)) * (y.mean() - y)


def test_binned_is_group_linear_shrinkage_in_ten_bins():
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, 1000)
    se = np.exp(x)
    y = rng.normal(x, np.hypot(se, x < 0))
    post = eb.shrink(y, se, moments="binned", shape="standard-normal")
    bins = np.minimum((10 * (x - x.min()) / np.ptp(x)).astype(int), 9)
    for own in bins == np.arange(10)[:, None]:
        assert_allclose(post.mean[own], group_linear(y[own], se[own]), atol=1e-6)


def test_small_bins_are_merged_unless_that_would_spoil_a_large_one():
    y = np.random.default_rng(0).normal(0, 2, 42)
    options = {"moments": eb.Binned(bins=4), "shape": "standard-normal"}
    se = np.array([0.5, *[1.0] * 40, 2.0])
    assert_allclose(eb.shrink(y, se, **options).mean, group_linear(y, se))
    se[-1] = 1e3
    expected = [*group_linear(y[:-1], se[:-1]), y[-1]]
    assert_allclose(eb.shrink(y, se, **options).mean, expected, atol=1e-6)


@pytest.mark.parametrize("use_se", [True, False])
def test_additive_is_least_squares_on_truncated_powers(use_se):
    y, se, rng = draw()
    x, flag, kind = rng.normal(size=1000), rng.random(1000) < 0.7, rng.integers(3, size=1000)
    y += np.sin(x) + flag + kind**2
    columns = [flag, kind == 0, kind == 1, kind == 2]
    for values in [x, np.log(se)][: 1 + use_se]:
        knots = np.quantile(values, [0.25, 0.5, 0.75], method="inverted_cdf")
        columns += [values, values**2, values**3, *np.maximum(values - knots[:, None], 0) ** 3]
    basis = np.column_stack(columns)
    mean = basis @ np.linalg.lstsq(basis, y, rcond=None)[0]
    variance = basis @ np.linalg.lstsq(basis, (y - mean) ** 2 - se**2, rcond=None)[0]

    covariates = {"x": x, "flag": 1.0 * flag, "kind": kind, "same": np.full(1000, 0.1)}
    model = fit(y, se, eb.Additive(use_se=use_se), covariates=covariates, categorical="kind")
    m, s = model.moments(se, covariates=covariates)
    assert_allclose(m, mean, atol=1e-7)
    size = 1000 / np.linalg.matrix_rank(basis)
    floor = 2 / (size + 2) * np.average((y - mean) ** 2, weights=se**-2)
    assert_allclose(s**2, np.maximum(variance, floor), atol=1e-7)
    assert "collinear: same" in str(model.summary())


def test_additive_never_claims_certainty():
    _, se, rng = draw()
    assert (
        eb.shrink(rng.normal(0, se), se, moments="additive", shape="standard-normal").sd.min()
        > 0.01
    )


def test_covariates_are_residualised_by_weighted_least_squares():
    y, se, rng = draw(30_000)
    rows = pd.DataFrame({"x": rng.normal(1e6, 1, len(y)), "kind": rng.choice(list("abc"), len(y))})
    rows = rows.assign(same=0.1, twice=2 * rows.x)
    y += rows.x.to_numpy() - 1e6 + (rows.kind == "c").to_numpy()
    design = np.column_stack([np.ones(len(y)), rows.x - 1e6, rows.kind == "b", rows.kind == "c"])
    peer = sm.WLS(y, design, weights=se**-2).fit(cov_type="HC1")

    post = eb.shrink(y, se, covariates=rows, method="close-gauss")
    slopes = post.model.coefficients
    assert slopes.names == ("x", "kind[b]", "kind[c]", "same", "twice")
    assert_allclose(slopes.estimate, [*peer.params[1:], np.nan, np.nan])
    assert_allclose(slopes.se, [*peer.bse[1:], np.nan, np.nan])
    assert "collinear: same, twice" in str(post.model.summary())
    expected = peer.fittedvalues + eb.shrink(peer.resid, se, method="close-gauss").mean
    assert_allclose(post.mean, expected, atol=1e-6)
    none = fit(y, se, "none", covariates=rows).moments(se, covariates=rows)
    assert_allclose(none, [peer.fittedvalues, np.ones(len(y))], atol=1e-7)


def test_too_many_columns_are_refused():
    y, se, _ = draw(5000)
    with pytest.raises(ValueError, match="4,495 columns"):
        fit(
            y,
            se,
            "constant",
            covariates=np.arange(25_000).reshape(5, -1).T % 900,
            categorical=range(5),
        )


def test_bounds_clip_the_mean():
    y, se, _ = draw()
    free, bounded = (fit(y, se, "parametric", bounds=b).moments(se)[0] for b in (None, (1.5, 2.5)))
    assert_array_equal(bounded, np.clip(free, 1.5, 2.5))
    assert free.min() < 1.5


def test_given_moments_give_the_conjugate_posterior(tmp_path):
    y, se, rng = draw(50)
    rows = pd.DataFrame({"y": y, "se": se, "guess": rng.normal(size=50), "sd": rng.random(50)})
    rows.loc[0, "sd"] = 0.0
    expected = rows.guess + rows.sd**2 / (rows.sd**2 + se**2) * (y - rows.guess)

    fit("y", "se", ("guess", "sd"), data=rows).save(tmp_path / "model.json")
    post = eb.load(tmp_path / "model.json").posterior("y", "se", data=rows)
    assert_allclose(post.mean, expected)
    assert post.sd[0] == 0
    model = fit(y, se, eb.Given(rows.guess.to_numpy(), rows.sd.to_numpy()))
    assert_allclose(
        model.posterior(y, se, covariates={"m": rows.guess, "s": rows.sd}).mean, expected
    )
    assert_allclose(fit(y, se, (1, 2)).posterior([6.0], [1.0]).mean, 5)
    rows.loc[7, "sd"] = -2.0
    with pytest.raises(ValueError, match="'sd' must not be negative; row 7 is -2"):
        fit("y", "se", (0, "sd"), data=rows)
    with pytest.raises(ValueError, match="covariates cannot be used"):
        fit("y", "se", (0, 1), data=rows, covariates=["guess"])


def test_rows_with_no_spread_do_not_move_the_shape():
    y, se, _ = draw(300)
    s = 1.0 * (np.arange(300) >= 100)
    mixed = eb.shrink(y, se, moments=(0, s), shape="npmle").mean
    assert_array_equal(mixed[:100], 0)
    assert_allclose(
        mixed[100:], eb.shrink(y[100:], se[100:], moments=(0, 1), shape="npmle").mean, atol=0.01
    )


def test_a_regressor_cannot_memorise_its_rows():
    rng = np.random.default_rng(0)
    x, se = rng.normal(size=(1000, 2)), np.ones(1000)
    y, tree = rng.normal(size=1000), DecisionTreeRegressor(random_state=0)
    m, _ = fit(y, se, tree, covariates=x).moments(se, covariates=x)
    assert abs(np.corrcoef(m, y)[0, 1]) < 0.1
    assert not hasattr(tree, "tree_")


def test_a_regressor_learns_the_mean_and_the_scale():
    rng = np.random.default_rng(0)
    x, se = rng.uniform(-2, 2, 4000), np.full(4000, 0.5)
    y = rng.normal(x**2, np.hypot(se, 1 + (x > 0)))
    nearest, at = KNeighborsRegressor(200), np.outer([-1, 1], np.linspace(0.5, 1.5, 100)).ravel()
    m, s = fit(y, se, eb.Regressor(nearest, scale=nearest), covariates=x).moments(
        se[:200], covariates=at
    )
    assert np.mean((m - at**2) ** 2) < 0.05
    assert_allclose(s.reshape(2, -1).mean(axis=1), [1, 2], rtol=0.1)
    for scale in ("constant", "local-linear"):
        model = fit(y, se, eb.Regressor(nearest, scale=scale), covariates=x)
        assert_allclose(model.moments(se[:200], covariates=at)[1], 2.5**0.5, rtol=0.05)


def test_a_regressor_sees_every_common_category():
    kind = np.repeat(["a", "b", "c"], 50)
    y, se = np.random.default_rng(0).normal(np.repeat([0, 5, 9], 50)), np.ones(150)
    m, _ = fit(y, se, LinearRegression(), covariates=kind).moments(se, covariates=kind)
    assert_allclose(m[::50], y.reshape(3, 50).mean(axis=1))


def test_a_regressor_that_cannot_serve_is_refused():
    class Broken:
        def fit(self, x, y):
            pass

        def predict(self, x):
            return np.full(len(x), np.nan)

    y, se, _ = draw(100)
    with pytest.raises(ValueError, match="one finite number for each row"):
        fit(y, se, Broken())
    with pytest.raises(ValueError, match="sample_weight"):
        fit(y, se, KNeighborsRegressor(), weights=se)
    with pytest.raises(ValueError, match="needs covariates"):
        fit(y, se, eb.Regressor(LinearRegression(), use_se=False))
