"""The names that `method=`, `moments=` and `shape=` accept, and the options each stands for."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeVar

import empbayes
from empbayes.fitting.moments.base import Moments
from empbayes.fitting.shapes.base import Shape

METHODS = {
    "close": ("spline", "smooth-npmle"),
    "close-npmle": ("local-linear", "npmle"),
    "close-gauss": ("local-linear", "standard-normal"),
    "close-gauss-parametric": ("parametric", "standard-normal"),
    "independent-npmle": ("constant", "npmle"),
    "independent-gauss": ("constant", "standard-normal"),
    "ash": ("none", "scale-mixture"),
    "naive": ("none", "flat"),
}

# Public class names, so that an estimator's module loads only when it is used.
_MOMENTS = {
    "spline": "Spline",
    "local-linear": "LocalLinear",
    "parametric": "Parametric",
    "constant": "Constant",
    "binned": "Binned",
    "power": "Power",
    "t-ratio": "TRatio",
    "additive": "Additive",
    "none": "NoMoments",
}
_SHAPES = {
    "smooth-npmle": "SmoothNpmle",
    "npmle": "Npmle",
    "standard-normal": "StandardNormal",
    "gaussian": "Gaussian",
    "scale-mixture": "ScaleMixture",
    "log-spline": "LogSpline",
    "kde": "Kde",
    "deconvolution": "Deconvolution",
    "flat": "Flat",
}

Choice = TypeVar("Choice")


@dataclass(frozen=True)
class Recipe:
    name: str
    moments: Moments
    shape: Shape


def recipe(method: str, moments: object = None, shape: object = None) -> Recipe:
    """The estimators of `method`, with `moments` or `shape` in place of its own where given."""
    usual_moments, usual_shape = _look_up("method", method, METHODS)
    chosen_moments = _moments(usual_moments if moments is None else moments)
    chosen_shape = shape_of(usual_shape if shape is None else shape)
    if moments is not None or shape is not None:
        method = f"{_name(chosen_moments, _MOMENTS)} moments, {_name(chosen_shape, _SHAPES)} shape"
    return Recipe(method, chosen_moments, chosen_shape)


def _moments(choice: object) -> Moments:
    choice = _options_object("moments", choice, _MOMENTS)
    if isinstance(choice, Moments):
        return choice
    if isinstance(choice, tuple) and len(choice) == 2:
        return empbayes.Given(*choice)
    if hasattr(choice, "fit") and hasattr(choice, "predict"):
        return empbayes.Regressor(choice)
    raise ValueError(
        "moments must be a name, an options object such as Spline(), a regressor with fit and "
        f"predict, or a pair (m, s); got {type(choice).__name__}"
    )


def shape_of(choice: object) -> Shape:
    choice = _options_object("shape", choice, _SHAPES)
    if isinstance(choice, Shape):
        return choice
    raise ValueError(
        f"shape must be a name or an options object such as Npmle(); got {type(choice).__name__}"
    )


def _options_object(argument: str, choice: object, classes: Mapping[str, str]) -> object:
    """A name becomes the default options of its class; any other object is left as it is."""
    if isinstance(choice, str):
        return getattr(empbayes, _look_up(argument, choice, classes))()
    if isinstance(choice, type):
        raise ValueError(f"{argument} must be an object, not a class: pass {choice.__name__}()")
    return choice


def _look_up(argument: str, name: object, choices: Mapping[str, Choice]) -> Choice:
    if not isinstance(name, str) or name not in choices:
        raise ValueError(f"{argument} must be one of {', '.join(map(repr, choices))}; got {name!r}")
    return choices[name]


def _name(options: object, classes: Mapping[str, str]) -> str:
    kind = type(options).__name__
    return next((name for name, known in classes.items() if known == kind), kind.lower())
