"""Every function that fits a model fits the same one."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import empbayes as eb
from empbayes.fitting.spec import Spec

RNG = np.random.default_rng(0)
TRIALS = RNG.integers(20, 400, 300)
RARE = eb.proportions(RNG.binomial(TRIALS, RNG.beta(2, 500, 300)), TRIALS)


@pytest.mark.parametrize(
    "parts",
    [
        {"moments": "spline"},
        {"moments": eb.Spline(), "shape": eb.SmoothNpmle()},
        {"method": "naive", "moments": "spline", "shape": "smooth-npmle"},
    ],
)
def test_naming_the_defaults_own_parts_gives_the_default(parts):
    named, default = eb.shrink(RARE, **parts), eb.shrink(RARE)
    assert_array_equal(named.mean, default.mean)
    assert repr(named.model) == repr(default.model)


def test_other_options_of_those_parts_are_another_method():
    assert eb.fit(RARE.estimate, RARE.se, moments=eb.Spline(scale="constant")).method != "close"


@pytest.fixture
def fitted(monkeypatch):
    """Every model that is fitted during the test."""
    models, fit = [], Spec.fit
    monkeypatch.setattr(Spec, "fit", lambda *given: models.append(fit(*given)) or models[-1])
    return models


def test_diagnose_tests_the_model_that_fit_gives(fitted):
    eb.diagnose(RARE, bounds=(0, 0.5))
    assert fitted[0].handle.to_json() == eb.fit(RARE, bounds=(0, 0.5)).handle.to_json()


def test_validate_refits_the_model_that_fit_gives(fitted):
    """With next to no exposure held out, the training copy is the data."""
    rates = eb.rates(*RARE.columns)
    eb.validate(rates, methods=["close"], draws=1, omega=1e-18)
    assert fitted[0].posterior(rates).mean == pytest.approx(eb.shrink(rates).mean, rel=1e-4)


@pytest.mark.parametrize("name", ["shrink", "fit", "validate", "diagnose", "calibrated_simulation"])
def test_a_mistyped_option_names_the_public_function(name):
    with pytest.raises(
        TypeError, match=rf"^{name}\(\) got an unexpected keyword argument 'covars'"
    ):
        getattr(eb, name)([1.0, 2.0], 1.0, covars=[0, 1])
