"""The names that `method=` and `moments=` accept, and the options each stands for."""

from __future__ import annotations

from empbayes._support.checks import options_object
from empbayes.fitting.moments.base import Moments
from empbayes.fitting.shapes.names import SHAPES

DEFAULT = "close"
METHODS = {
    "close": ("spline", "smooth-npmle"),
    "close-npmle": ("local-linear", "npmle"),
    "close-gauss": ("local-linear", "standard-normal"),
    "close-gauss-parametric": ("parametric", "standard-normal"),
    "independent-npmle": ("constant", "npmle"),
    "independent-gauss": ("constant", "standard-normal"),
    "random-effects": ("reml", "standard-normal"),
    "ash": ("none", "scale-mixture"),
    "naive": ("none", "flat"),
}

# Each name's module and class, so that an estimator's module loads only when it is used.
MOMENTS = {
    "spline": "spline.Spline",
    "local-linear": "local_linear.LocalLinear",
    "parametric": "parametric.Parametric",
    "constant": "constant.Constant",
    "reml": "reml.Reml",
    "binned": "binned.Binned",
    "power": "power.Power",
    "t-ratio": "power.TRatio",
    "additive": "additive.Additive",
    "none": "given.NoMoments",
}
_NAME_OF = {path.split(".")[1]: name for name, path in (MOMENTS | SHAPES).items()}


def moments_of(choice: object) -> Moments:
    choice = options_object("moments", choice, MOMENTS, "empbayes.fitting.moments")
    if isinstance(choice, Moments):
        return choice
    if isinstance(choice, tuple) and len(choice) == 2:
        from empbayes.fitting.moments.given import Given

        return Given(*choice)
    if hasattr(choice, "fit") and hasattr(choice, "predict"):
        from empbayes.fitting.moments.regressor import Regressor

        return Regressor(choice)
    raise ValueError(
        "moments must be a name, an options object such as Spline(), a regressor with fit and "
        f"predict, or a pair (m, s); got {type(choice).__name__}"
    )


def name_of(options: object) -> str:
    kind = type(options).__name__
    return _NAME_OF.get(kind, kind.lower())
