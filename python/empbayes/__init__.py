"""Empirical Bayes: better estimates, honest intervals and good selections from noisy estimates.

Start with `shrink(estimate, se)`. Each name's module loads on first use, so importing is quick.
"""

import importlib
from typing import TYPE_CHECKING

__version__ = "0.1.0"

_PUBLIC = {
    "counts": ["differences", "proportions"],
    "decisions.calibration": ["calibrated_simulation"],
    "decisions.diagnosis": ["Diagnosis", "diagnose"],
    "decisions.robust": ["RobustIntervals", "robust_intervals"],
    "decisions.validation": ["Validation", "validate"],
    "errors": ["EmpbayesWarning"],
    "fitting": ["fit", "shrink"],
    "inputs": ["Estimates"],
    "model": ["Model", "load"],
    "moments.additive": ["Additive"],
    "moments.binned": ["Binned"],
    "moments.constant": ["Constant"],
    "moments.given": ["Given", "NoMoments"],
    "moments.local_linear": ["LocalLinear"],
    "moments.parametric": ["Parametric"],
    "moments.power": ["Power", "TRatio"],
    "moments.regressor": ["Regressor"],
    "moments.spline": ["Spline"],
    "populations.influence": ["influence_by_group"],
    "populations.lasso": ["debiased_lasso_by_group"],
    "populations.ols": ["ols_by_group"],
    "populations.regions": ["Transfer", "transfer"],
    "posterior": ["Posterior"],
    "prior": ["Prior"],
    "sets": ["Sets"],
    "shapes.bins": ["WithinBins"],
    "shapes.deconvolution": ["Deconvolution"],
    "shapes.fixed": ["Flat", "StandardNormal"],
    "shapes.gaussian": ["Gaussian"],
    "shapes.kde": ["Kde"],
    "shapes.log_spline": ["LogSpline"],
    "shapes.npmle": ["Npmle"],
    "shapes.scale_mixture": ["ScaleMixture"],
    "shapes.smooth_npmle": ["SmoothNpmle"],
    "solver": ["NpmleFit", "npmle"],
}
_MODULE_OF = {name: module for module, names in _PUBLIC.items() for name in names}

if TYPE_CHECKING:
    from empbayes import plots as plots
    from empbayes.counts import differences as differences
    from empbayes.counts import proportions as proportions
    from empbayes.decisions.calibration import calibrated_simulation as calibrated_simulation
    from empbayes.decisions.diagnosis import Diagnosis as Diagnosis
    from empbayes.decisions.diagnosis import diagnose as diagnose
    from empbayes.decisions.robust import RobustIntervals as RobustIntervals
    from empbayes.decisions.robust import robust_intervals as robust_intervals
    from empbayes.decisions.validation import Validation as Validation
    from empbayes.decisions.validation import validate as validate
    from empbayes.errors import EmpbayesWarning as EmpbayesWarning
    from empbayes.fitting import fit as fit
    from empbayes.fitting import shrink as shrink
    from empbayes.inputs import Estimates as Estimates
    from empbayes.model import Model as Model
    from empbayes.model import load as load
    from empbayes.moments.additive import Additive as Additive
    from empbayes.moments.binned import Binned as Binned
    from empbayes.moments.constant import Constant as Constant
    from empbayes.moments.given import Given as Given
    from empbayes.moments.given import NoMoments as NoMoments
    from empbayes.moments.local_linear import LocalLinear as LocalLinear
    from empbayes.moments.parametric import Parametric as Parametric
    from empbayes.moments.power import Power as Power
    from empbayes.moments.power import TRatio as TRatio
    from empbayes.moments.regressor import Regressor as Regressor
    from empbayes.moments.spline import Spline as Spline
    from empbayes.populations.influence import influence_by_group as influence_by_group
    from empbayes.populations.lasso import debiased_lasso_by_group as debiased_lasso_by_group
    from empbayes.populations.ols import ols_by_group as ols_by_group
    from empbayes.populations.regions import Transfer as Transfer
    from empbayes.populations.regions import transfer as transfer
    from empbayes.posterior import Posterior as Posterior
    from empbayes.prior import Prior as Prior
    from empbayes.sets import Sets as Sets
    from empbayes.shapes.bins import WithinBins as WithinBins
    from empbayes.shapes.deconvolution import Deconvolution as Deconvolution
    from empbayes.shapes.fixed import Flat as Flat
    from empbayes.shapes.fixed import StandardNormal as StandardNormal
    from empbayes.shapes.gaussian import Gaussian as Gaussian
    from empbayes.shapes.kde import Kde as Kde
    from empbayes.shapes.log_spline import LogSpline as LogSpline
    from empbayes.shapes.npmle import Npmle as Npmle
    from empbayes.shapes.scale_mixture import ScaleMixture as ScaleMixture
    from empbayes.shapes.smooth_npmle import SmoothNpmle as SmoothNpmle
    from empbayes.solver import NpmleFit as NpmleFit
    from empbayes.solver import npmle as npmle
else:
    __all__ = sorted(_MODULE_OF)

    def __getattr__(name):
        if name == "plots":
            return importlib.import_module("empbayes.plots")
        if name not in _MODULE_OF:
            raise AttributeError(f"module 'empbayes' has no attribute {name!r}")
        value = getattr(importlib.import_module(f"empbayes.{_MODULE_OF[name]}"), name)
        globals()[name] = value
        return value

    def __dir__():
        return [*__all__, "plots"]
