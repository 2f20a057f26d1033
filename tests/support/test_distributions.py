"""The core's tails and quantiles, against SciPy's and closed forms."""

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special

from empbayes._core import distributions as ours

DF = np.array([0.3, 1, 2, 3.5, 30, 1e3, 1e6, 1e9, 1e12, 1e16, 1e20, np.inf, np.nan])[:, None]
CHANCES = np.array([0, 1e-30, 1e-8, 0.025, 0.3, 0.49, 0.5, 0.9, 1 - 1e-12, 1, np.nan])
VALUES = np.array([-np.inf, -30, -2, -0.01, 0, 0.5, 8, np.inf, np.nan])


def test_the_normal():
    chances = np.append(CHANCES, [5e-324, 1e-300])
    assert_allclose(ours.normal_quantile(chances), special.ndtri(chances), rtol=1e-13)
    assert_allclose(ours.normal_cdf(VALUES), special.ndtr(VALUES), rtol=1e-12)


def test_students_t():
    assert_allclose(ours.t_cdf(DF, VALUES), special.stdtr(DF, VALUES), rtol=1e-10)
    inner = CHANCES[1:-2]
    found = ours.t_quantile(DF, inner)
    assert_allclose(special.stdtr(DF, found), np.where(np.isnan(DF), np.nan, inner), rtol=1e-9)
    assert_array_equal(ours.t_quantile(3, [0, 0.5, 1, np.nan]), [-np.inf, 0, np.inf, np.nan])
    far = (2 * np.sqrt(3) / np.pi / 1e-300) ** (1 / 3)  # the tail of t on 3 df is 2√3 / (π t³)
    assert_allclose(ours.t_quantile(3, 1e-300), -far, rtol=1e-10)


def test_chi_square_and_beta():
    df = np.array([1, 4, 15, 2000, 4e6])[:, None]
    x = df * np.array([0, 1e-9, 0.5, 0.999, 1, 1.001, 3, 1e200, np.inf, np.nan])
    assert_allclose(ours.chi_square_cdf(df, x), special.chdtr(df, x), rtol=1e-8, atol=1e-300)
    assert_allclose(ours.chi_square_tail(df, x), special.chdtrc(df, x), rtol=1e-8, atol=1e-300)
    expected = special.betaincc(1.5, df, CHANCES)
    assert_allclose(ours.beta_tail(1.5, df, CHANCES), expected, rtol=1e-8, atol=1e-300)
