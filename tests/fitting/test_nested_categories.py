"""With `by=`, a category costs each group only the levels that it holds."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import empbayes as eb

# With a column for each county in each state, this would be past the limit on groups × columns².
STATES, COUNTIES, ROWS = 250, 4, 15
RNG = np.random.default_rng(0)
COUNTY = RNG.permutation(np.repeat(RNG.permutation(STATES * COUNTIES), ROWS))
STATE, X = COUNTY % STATES, RNG.normal(size=len(COUNTY))
SE = RNG.uniform(0.5, 1.0, len(COUNTY))
Y = RNG.normal(RNG.normal(0, 2, STATES * COUNTIES)[COUNTY] + X, np.hypot(1, SE))
HITS = RNG.binomial(40, 1 / (1 + np.exp(4 - Y / 4)))


def shrink(rows, counts=False, **options):
    given = eb.proportions(HITS[rows], 40) if counts else eb.estimates(Y[rows], SE[rows])
    covariates = {"county": COUNTY[rows], "x": X[rows]}
    return eb.shrink(given, covariates=covariates, categorical="county", **options)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"counts": True},
        {"method": "independent-gauss"},
        {"moments": eb.Additive(knots=0), "shape": eb.StandardNormal()},
    ],
)
def test_the_fit_is_that_of_a_loop_over_the_groups(options):
    post = shrink(slice(None), by=STATE, **options)
    for state in (0, 7, STATES - 1):
        alone = shrink(state == STATE, **options)
        assert_allclose(post.mean[state == STATE], alone.mean, atol=1e-5)


@pytest.mark.parametrize("method", ["close", "independent-gauss"])
def test_slopes_keep_their_names(method):
    found = shrink(slice(None), by=STATE, method=method).model.coefficients
    alone = shrink(STATE == 0, method=method).model.coefficients
    own = ~np.isnan(found.estimate[0])
    assert list(np.array(found.names)[own]) == list(alone.names)
    assert_allclose(found.estimate[0][own], np.ravel(alone.estimate))
