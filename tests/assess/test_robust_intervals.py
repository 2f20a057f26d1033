import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linprog
from scipy.special import ndtr

import empbayes as eb
from bench.data import simulate
from empbayes.assess.critical_value import relative_critical_value


def cva(m2, kappa, alpha):
    return relative_critical_value(np.log([m2]), kappa, alpha)[0] * np.sqrt(1 + m2)


@pytest.mark.parametrize(
    ("m2", "kappa", "alpha", "published"),
    [
        (1e-30, 3, 0.05, 1.959964),
        (4, np.inf, 0.05, 7.216351),
        (4, 3, 0.05, 4.619513),
        (25, 3, 0.05, 11.883584),
        (7.84, 8, 0.1, 7.077975),
    ],
)
def test_published_critical_values(m2, kappa, alpha, published):
    assert cva(m2, kappa, alpha) == pytest.approx(published, abs=1e-6)


@pytest.mark.parametrize("alpha", [0.3, 0.01])
@pytest.mark.parametrize(("m2", "kappa"), [(0.05, 50), (1, 1), (3, 1.1), (3, 3), (40, 10)])
def test_worst_law_over_all_laws_misses_alpha(m2, kappa, alpha):
    c = cva(m2, kappa, alpha)
    bias = np.append(np.linspace(0, c + 9, 1500), np.sqrt(m2))
    t = bias**2 / m2
    miss = (ndtr(bias - c) + ndtr(-bias - c)) / alpha
    worst = linprog(-miss, A_ub=[t * t], b_ub=[kappa], A_eq=[t**0, t], b_eq=[1, 1])
    assert -worst.fun == pytest.approx(1, abs=2e-4)


@pytest.mark.parametrize("kappa", [1.01, 3, np.inf])
def test_table_agrees_with_direct_solution(kappa):
    log_m2 = 4 * np.random.default_rng(0).normal(size=5000)
    direct = relative_critical_value(log_m2[:100], kappa, 0.05)
    assert relative_critical_value(log_m2, kappa, 0.05)[:100] == pytest.approx(direct, rel=3e-7)


def test_published_neighbourhood_effects(public_data):
    zones = public_data("chetty_hendren_cz.csv")
    found = eb.robust_intervals(
        "theta25", "se25", data=zones, covariates=["stayer25"], weights=zones.se25**-2, level=0.9
    )
    published = {"intercept": -1.44075193, "stayer25": 0.03244676}
    assert found.coefficients == pytest.approx(published, abs=1e-8)
    assert (found.variance, found.kurtosis) == pytest.approx((0.006243867, 778.5337), rel=1e-6)
    assert found.half_length[0] == pytest.approx(0.1916245, abs=1e-6)
    assert np.nanmean(found.half_length) == pytest.approx(0.1952409, abs=1e-6)
    assert np.isfinite(found.mean).sum() == 595


@pytest.mark.parametrize("shape", ["normal", "t3", "sparse", "bimodal"])
def test_coverage_whatever_the_shape(shape):
    estimate, se, theta = simulate(20_000, shape)
    found = eb.robust_intervals(estimate, se)
    assert np.mean((found.lower <= theta) & (theta <= found.upper)) > 0.945
    assert np.mean(found.half_length) < np.mean(1.96 * se)


@pytest.mark.parametrize(("shift", "scale"), [(0, 1e-8), (0, 1e50), (1e8, 1)])
def test_units(shift, scale):
    estimate, se, _ = simulate(50)
    moved = eb.robust_intervals(shift + scale * estimate, scale * se)
    expected = eb.robust_intervals(estimate, se).upper
    assert (moved.upper - shift) / scale == pytest.approx(expected, abs=1e-6)


def test_awkward_rows_leave_the_rest_alone():
    estimate, se, _ = simulate(50)
    with pytest.warns(eb.EmpbayesWarning, match="se = 0"):
        found = eb.robust_intervals([*estimate, np.nan, 5, 9], [*se, 1, 0, np.inf])
    assert found.upper[:50] == pytest.approx(eb.robust_intervals(estimate, se).upper)
    assert np.isnan(found.mean[50])
    assert (found.lower[51], found.mean[51], found.upper[51]) == (5, 5, 5)
    assert found.mean[52] == pytest.approx(estimate.mean())
    assert np.sqrt(found.variance) < found.half_length[52] < np.inf


def test_categories_and_collinear_columns():
    estimate, se, _ = simulate(60)
    frame = pd.DataFrame({"y": estimate, "se": se, "kind": ["a", "b", "c"] * 20, "one": 1.0})
    frame.index += 100
    found = eb.robust_intervals("y", "se", data=frame, covariates=["kind", "one"])
    fitted = frame.groupby("kind").y.transform("mean").to_numpy()
    assert found.mean == pytest.approx(fitted + found.shrinkage * (estimate - fitted))
    assert np.isnan(found.coefficients["one"])
    copy = pickle.loads(pickle.dumps(found))
    assert copy.to_frame().index.equals(frame.index)
    assert not copy.mean.flags.writeable


def test_dropping_the_kurtosis_bound_widens():
    estimate, se, _ = simulate(100, median_se=3)
    bounded, free = (eb.robust_intervals(estimate, se, kurtosis=k) for k in (3, np.inf))
    assert (free.half_length >= bounded.half_length - 1e-8).all()
    assert free.half_length.mean() > 1.1 * bounded.half_length.mean()


@pytest.mark.parametrize("bad", [{"level": 95}, {"kurtosis": 0.5}, {"kurtosis": np.nan}])
def test_bad_options(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        eb.robust_intervals([1.0, 2.0], [1.0, 1.0], **bad)
