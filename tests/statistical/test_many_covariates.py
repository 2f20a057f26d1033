"""Residuals from a fit are too small, which the shape must not take for a narrow prior."""

import numpy as np
import pytest

import empbayes as eb


def test_the_priors_variance_is_recovered_beside_300_idle_covariates():
    rng = np.random.default_rng(0)
    estimate = rng.normal(0, np.sqrt(3 + 1), 1000)
    model = eb.fit(estimate, 1.0, covariates=rng.normal(size=(1000, 300)), shape="gaussian")
    _, s = model.moments(1.0, covariates=np.zeros((1, 300)))
    assert (s[0] * model.prior.sd) ** 2 == pytest.approx(3, rel=0.2)
