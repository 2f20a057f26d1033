"""What every moments estimator of the papers must do: invariances, and awkward inputs."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression

import empbayes as eb

MOMENTS = {
    "constant": eb.Constant(),
    "local-linear": eb.LocalLinear(),
    "parametric": eb.Parametric(),
    "binned": eb.Binned(),
    "power": eb.Power(),
    "t-ratio": eb.TRatio(mean=None),
    "additive": eb.Additive(),
    "regressor": eb.Regressor(LinearRegression()),
}
SHAPES = {"log-spline": eb.LogSpline(), "bins": eb.WithinBins("gaussian", bins=3)}
RECIPES = {name: {"moments": m, "shape": "standard-normal"} for name, m in MOMENTS.items()} | {
    name: {"moments": "constant", "shape": shape} for name, shape in SHAPES.items()
}


@pytest.fixture(params=RECIPES)
def recipe(request):
    return RECIPES[request.param]


@pytest.fixture(params=MOMENTS)
def moments(request):
    return RECIPES[request.param]


def units(n=600):
    rng = np.random.default_rng(0)
    se, x = np.exp(0.5 * rng.normal(size=n)), rng.normal(size=n)
    kind = rng.choice(["p", "q", "r"], n)
    theta = 1 + np.log(se) + x + (kind == "q") + 1.5 * np.sqrt(se) * rng.normal(size=n)
    columns = {"estimate": rng.normal(theta, se), "se": se, "x": x, "kind": kind}
    return pd.DataFrame(columns | {"zone": rng.integers(3, size=n), "w": rng.integers(1, 4, n)})


def awkward_inputs():
    rng = np.random.default_rng(0)
    noise, ones = rng.normal(size=200), np.ones(200)
    varied = np.exp(rng.normal(size=200))
    wide, widest = np.logspace(-10, 10, 200), np.logspace(-59, 59, 200)
    halves = np.tile([1e-17, 1.0], 100)
    return {
        "one row": (noise[:1], varied[:1]),
        "two rows": (noise[:2], varied[:2]),
        "eight rows": (noise[:8], varied[:8]),
        "equal se": (2 * noise, ones),
        "se equal but for rounding": (2 * noise, 1 + 2e-16 * np.arange(200)),
        "two se": (2 * noise, np.tile([1.0, 2.0], 100)),
        "three se": (2 * noise[:198], np.tile([1.0, 2.0, 5.0], 66)),
        "six se": (2 * noise[:198], np.tile(np.arange(1.0, 7.0), 33)),
        "equal estimates": (3 * ones, varied),
        "all zero": (0 * ones, ones),
        "spread below the noise": (noise / 100, varied),
        "wide se": (noise * np.hypot(wide, 1), wide),
        "the widest se": (noise * np.hypot(widest, 1), widest),
        "two scales": (2 * noise * halves, halves),
        "an outlier": (np.append(noise, 300), np.append(varied, 1)),
        "a vast outlier": (np.append(noise, 1e50), np.append(varied, 1)),
        "a vast se": (np.append(noise, 1), np.append(varied, 1e50)),
    }


@pytest.mark.parametrize("name", awkward_inputs())
def test_awkward_inputs_stay_finite(recipe, name):
    post = eb.shrink(*awkward_inputs()[name], **recipe)
    assert np.isfinite([post.mean, post.sd, post.log_marginal]).all()


@pytest.mark.parametrize("name", ["one row", "two rows", "eight rows", "wide se", "two scales"])
def test_awkward_inputs_with_covariates_stay_finite(moments, name):
    y, se = awkward_inputs()[name]
    post = eb.shrink(y, se, covariates=np.random.default_rng(1).normal(size=(len(y), 3)), **moments)
    assert np.isfinite([post.mean, post.sd]).all()


@pytest.mark.parametrize("scale", [1e-8, 1e8])
def test_a_scale_carries_through(recipe, scale):
    rows = units()
    plain = eb.shrink(rows.estimate, rows.se, **recipe)
    scaled = eb.shrink(rows.estimate * scale, rows.se * scale, **recipe)
    assert_allclose(scaled.mean / scale, plain.mean, atol=1e-6)
    assert_allclose(scaled.sd / scale, plain.sd, atol=1e-6)


def test_a_shift_carries_through(recipe):
    rows = units()
    # A power of se is not shifted with the data, unless a regression takes the level out first.
    options = recipe | ({"covariates": rows.x} if recipe["moments"] == eb.Power() else {})
    plain = eb.shrink(rows.estimate, rows.se, **options)
    shifted = eb.shrink(rows.estimate + 1e8, rows.se, **options)
    assert_allclose(shifted.mean - 1e8, plain.mean, atol=1e-4)


def test_groups_are_fitted_on_their_own(recipe):
    rows = units()
    rows.loc[:3, "zone"] = [7, 8, 8, 8]
    options = recipe | {"covariates": ["x"], "weights": "w"}
    together = eb.shrink("estimate", "se", data=rows, by="zone", **options).mean
    for _, zone in rows.groupby("zone"):
        alone = eb.shrink("estimate", "se", data=zone, **options).mean
        assert_allclose(together[zone.index], alone, atol=1e-6)


def test_neither_order_nor_threads_matter(recipe):
    rows = units()
    options = recipe | {"covariates": ["x", "kind"], "by": "zone"}
    first = eb.shrink("estimate", "se", data=rows, threads=1, **options).mean
    assert_array_equal(eb.shrink("estimate", "se", data=rows, threads=2, **options).mean, first)
    assert_allclose(
        eb.shrink("estimate", "se", data=rows[::-1], **options).mean[::-1], first, atol=1e-6
    )


@pytest.mark.parametrize("n", [600, 15_000])
def test_files_give_the_same_fit(recipe, n, tmp_path):
    rows = units(n).sort_values("zone", kind="stable")
    paths = [tmp_path / f"{part}.parquet" for part in range(4)]
    for part, path in enumerate(paths):
        rows[part * n // 4 : (part + 1) * n // 4].to_parquet(path)
    options = recipe | {"covariates": ["x", "kind"], "by": "zone", "weights": "w"}
    held, streamed = (eb.fit("estimate", "se", data=data, **options) for data in (rows, paths))
    assert_allclose(
        streamed.posterior("estimate", "se", data=rows).mean,
        held.posterior("estimate", "se", data=rows).mean,
        atol=1e-6,
    )


@pytest.mark.parametrize(
    "options",
    [
        *(MOMENTS[name] for name in ("constant", "parametric", "power", "t-ratio", "additive")),
        eb.LocalLinear(bandwidth=0.4),
        eb.Binned(bins=1),
    ],
    ids=repr,
)
def test_a_weight_acts_like_repeated_rows(options):
    rows = units()
    given = {"moments": options, "shape": "standard-normal", "covariates": ["x"]}
    weighted = eb.fit("estimate", "se", data=rows, weights="w", **given)
    repeated = eb.fit("estimate", "se", data=rows.loc[rows.index.repeat(rows.w)], **given)
    (m, s), expected = (model.moments("se", data=rows) for model in (weighted, repeated))
    assert_allclose(m, expected[0], atol=1e-6)
    # The others' s depends on the number of rows, which weights do not change.
    if not isinstance(options, eb.LocalLinear | eb.Binned | eb.Additive):
        assert_allclose(s, expected[1], atol=1e-5)


@pytest.mark.parametrize("name", sorted(set(MOMENTS) - {"t-ratio"}))
def test_moments_are_held_outside_the_fitted_range(name):
    rows = units()
    model = eb.fit(rows.estimate, rows.se, **RECIPES[name])
    assert_allclose(model.moments([1e-9, 1e9]), model.moments([rows.se.min(), rows.se.max()]))


def test_rows_left_out_are_still_scored(recipe):
    rows = units()
    rows.loc[:2, "se"] = [np.nan, 0.0, np.inf]
    with pytest.warns(eb.EmpbayesWarning, match="se = 0"):
        post = eb.shrink("estimate", "se", data=rows, covariates=["x"], **recipe)
    assert np.isnan(post.mean[0])
    assert post.mean[1] == rows.estimate[1]
    assert np.isfinite(post.mean[2:]).all()


def test_a_symmetric_prior_shrinks_towards_zero(recipe):
    rows = units()
    model = eb.fit(rows.estimate, rows.se, symmetric=True, **recipe)
    assert_allclose(model.posterior([2.0, -2.0], [1.0, 1.0]).mean.sum(), 0, atol=1e-12)


def test_models_survive_storage(recipe, tmp_path):
    rows = units()
    post = eb.shrink("estimate", "se", data=rows, covariates=["x", "kind"], by="zone", **recipe)
    if isinstance(recipe["moments"], eb.Regressor):
        model = pickle.loads(pickle.dumps(post.model))
    else:
        post.model.save(tmp_path / "model.json")
        model = eb.load(tmp_path / "model.json")
    assert_array_equal(model.posterior("estimate", "se", data=rows).mean, post.mean)


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        (eb.LocalLinear, {"bandwidth": 0}, "bandwidth must be a positive"),
        (eb.LocalLinear, {"bandwidth": "wide"}, "bandwidth must be a positive"),
        (eb.LocalLinear, {"bandwidth": [1, 2, 3]}, "a number or a pair"),
        (eb.LocalLinear, {"kernel": "box"}, "kernel must be one of"),
        (eb.Binned, {"bins": 0}, "bins must be an integer"),
        (eb.Binned, {"bins": 10**9}, "bins must be at most"),
        (eb.Power, {"exponent": np.nan}, "exponent must be a number"),
        (eb.TRatio, {"mean": "0"}, "mean must be a number"),
        (eb.Additive, {"knots": -1}, "knots must be an integer"),
        (eb.Additive, {"use_se": "no"}, "use_se must be True or False"),
        (eb.Regressor, {"estimator": LinearRegression}, "an object with fit and predict"),
        (eb.Regressor, {"estimator": LinearRegression(), "folds": 1}, "folds must be"),
        (eb.Regressor, {"estimator": LinearRegression(), "scale": "x"}, "scale must be"),
        (eb.Given, {"m": 0, "s": [1, -2]}, "s must not be negative; row 1 is -2"),
        (eb.Given, {"m": np.nan, "s": 1}, "m must not be missing"),
        (eb.LogSpline, {"penalty": 0}, "penalty must be a positive"),
        (eb.LogSpline, {"grid": [0, 1]}, "grid must have from"),
        (eb.LogSpline, {"grid": [0, 1, 2, 3, 3, 4]}, "grid must be increasing; row 4"),
        (eb.WithinBins, {"shape": "round"}, "shape must be one of"),
        (eb.WithinBins, {"shape": eb.WithinBins()}, "must not itself"),
    ],
)
def test_bad_options_are_refused(kind, options, message):
    with pytest.raises(ValueError, match=message):
        kind(**options)


def test_a_regressor_that_predicts_no_variance_does_not_claim_certainty():
    estimate = np.random.default_rng(0).normal(0, 3, 500)
    nothing = DummyRegressor(strategy="constant", constant=0)
    model = eb.fit(estimate, 1.0, moments=eb.Regressor(nothing, scale=nothing), shape="gaussian")
    assert_allclose(model.moments(1.0)[1] ** 2, 0.1 * np.mean(estimate**2 - 1))
