"""Shrunk levels and slopes beside an oracle that knows every variance."""

import numpy as np
import pytest

import empbayes as eb
from bench.studies.levels import against_the_oracle, equal, mixed, numeric_design


@pytest.mark.parametrize(
    ("sizes", "options"),
    [
        (equal(1, 1000), {}),
        (equal(2, 1000), {"sds": (1, 2, 0.3)}),
        (equal(5, 400), {"sds": (0, 0, 1)}),
        (equal(5, 400), {"shape": "t3"}),
        (equal(3, 600), {"crossed": True}),
        (mixed, {}),
    ],
)
def test_three_levels_come_near_the_oracle(sizes, options):
    ratio, coverage = against_the_oracle(range(3), sizes, **options)
    assert ratio < 1.05
    assert 0.93 <= coverage <= 0.97


@pytest.mark.parametrize(("strong", "most"), [(0, 1.1), (1, 0.65)])
def test_a_hundred_idle_covariates_cost_little(strong, most):
    errors, covered = np.zeros(2), []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        estimate, se, theta, x, _ = numeric_design(rng, 200, 100, lambda x: strong * x[:, 0])
        post = eb.shrink(estimate, se, covariates=x)
        errors += [np.mean((p.mean - theta) ** 2) for p in (post, eb.shrink(estimate, se))]
        lower, upper = post.interval()
        covered.append((lower < theta) & (theta < upper))
    assert errors[0] < most * errors[1]
    assert np.mean(covered) > 0.93
