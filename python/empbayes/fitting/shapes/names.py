"""The names that `shape=` accepts. An estimator's module loads only when it is used."""

from empbayes._support.checks import options_object
from empbayes.fitting.shapes.base import Shape

SHAPES = {
    "smooth-npmle": "smooth_npmle.SmoothNpmle",
    "npmle": "npmle.Npmle",
    "standard-normal": "fixed.StandardNormal",
    "gaussian": "gaussian.Gaussian",
    "scale-mixture": "scale_mixture.ScaleMixture",
    "log-spline": "log_spline.LogSpline",
    "kde": "kde.Kde",
    "deconvolution": "deconvolution.Deconvolution",
    "flat": "fixed.Flat",
}


def shape_of(choice: object) -> Shape:
    choice = options_object("shape", choice, SHAPES, "empbayes.fitting.shapes")
    if isinstance(choice, Shape):
        return choice
    raise ValueError(
        f"shape must be a name or an options object such as Npmle(); got {type(choice).__name__}"
    )
