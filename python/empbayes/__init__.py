"""Empirical Bayes: better estimates, honest intervals and good selections from noisy estimates.

Start with `shrink(estimate, se)`. Each name's module loads on first use, so importing is quick.
"""

import importlib
from typing import TYPE_CHECKING

__version__ = "0.1.0"

_PUBLIC = {
    "data.counts": ["differences", "proportions"],
    "assess.simulation": ["calibrated_simulation"],
    "assess.diagnosis": ["Diagnosis", "diagnose"],
    "assess.robust": ["RobustIntervals", "robust_intervals"],
    "assess.validation": ["Validation", "validate"],
    "_support.errors": ["EmpbayesWarning"],
    "api": ["fit", "shrink"],
    "data": ["Estimates"],
    "model.model": ["Model", "load"],
    "fitting.moments.additive": ["Additive"],
    "fitting.moments.binned": ["Binned"],
    "fitting.moments.constant": ["Constant"],
    "fitting.moments.given": ["Given", "NoMoments"],
    "fitting.moments.local_linear": ["LocalLinear"],
    "fitting.moments.parametric": ["Parametric"],
    "fitting.moments.power": ["Power", "TRatio"],
    "fitting.moments.regressor": ["Regressor"],
    "fitting.moments.spline": ["Spline"],
    "populations.influence": ["influence_by_group"],
    "populations.lasso": ["debiased_lasso_by_group"],
    "populations.ols": ["ols_by_group"],
    "populations.regions": ["Transfer", "transfer"],
    "model.posterior": ["Posterior"],
    "model.prior": ["Prior"],
    "model.sets": ["Sets"],
    "fitting.shapes.bins": ["WithinBins"],
    "fitting.shapes.deconvolution": ["Deconvolution"],
    "fitting.shapes.fixed": ["Flat", "StandardNormal"],
    "fitting.shapes.gaussian": ["Gaussian"],
    "fitting.shapes.kde": ["Kde"],
    "fitting.shapes.log_spline": ["LogSpline"],
    "fitting.shapes.npmle": ["Npmle"],
    "fitting.shapes.scale_mixture": ["ScaleMixture"],
    "fitting.shapes.smooth_npmle": ["SmoothNpmle"],
    "fitting.solver": ["NpmleFit", "npmle"],
}
_MODULE_OF = {name: module for module, names in _PUBLIC.items() for name in names}

if TYPE_CHECKING:
    from empbayes import plots as plots
    from empbayes._support.errors import EmpbayesWarning as EmpbayesWarning
    from empbayes.api import fit as fit
    from empbayes.api import shrink as shrink
    from empbayes.assess.diagnosis import Diagnosis as Diagnosis
    from empbayes.assess.diagnosis import diagnose as diagnose
    from empbayes.assess.robust import RobustIntervals as RobustIntervals
    from empbayes.assess.robust import robust_intervals as robust_intervals
    from empbayes.assess.simulation import calibrated_simulation as calibrated_simulation
    from empbayes.assess.validation import Validation as Validation
    from empbayes.assess.validation import validate as validate
    from empbayes.data import Estimates as Estimates
    from empbayes.data.counts import differences as differences
    from empbayes.data.counts import proportions as proportions
    from empbayes.fitting.moments.additive import Additive as Additive
    from empbayes.fitting.moments.binned import Binned as Binned
    from empbayes.fitting.moments.constant import Constant as Constant
    from empbayes.fitting.moments.given import Given as Given
    from empbayes.fitting.moments.given import NoMoments as NoMoments
    from empbayes.fitting.moments.local_linear import LocalLinear as LocalLinear
    from empbayes.fitting.moments.parametric import Parametric as Parametric
    from empbayes.fitting.moments.power import Power as Power
    from empbayes.fitting.moments.power import TRatio as TRatio
    from empbayes.fitting.moments.regressor import Regressor as Regressor
    from empbayes.fitting.moments.spline import Spline as Spline
    from empbayes.fitting.shapes.bins import WithinBins as WithinBins
    from empbayes.fitting.shapes.deconvolution import Deconvolution as Deconvolution
    from empbayes.fitting.shapes.fixed import Flat as Flat
    from empbayes.fitting.shapes.fixed import StandardNormal as StandardNormal
    from empbayes.fitting.shapes.gaussian import Gaussian as Gaussian
    from empbayes.fitting.shapes.kde import Kde as Kde
    from empbayes.fitting.shapes.log_spline import LogSpline as LogSpline
    from empbayes.fitting.shapes.npmle import Npmle as Npmle
    from empbayes.fitting.shapes.scale_mixture import ScaleMixture as ScaleMixture
    from empbayes.fitting.shapes.smooth_npmle import SmoothNpmle as SmoothNpmle
    from empbayes.fitting.solver import NpmleFit as NpmleFit
    from empbayes.fitting.solver import npmle as npmle
    from empbayes.model.model import Model as Model
    from empbayes.model.model import load as load
    from empbayes.model.posterior import Posterior as Posterior
    from empbayes.model.prior import Prior as Prior
    from empbayes.model.sets import Sets as Sets
    from empbayes.populations.influence import influence_by_group as influence_by_group
    from empbayes.populations.lasso import debiased_lasso_by_group as debiased_lasso_by_group
    from empbayes.populations.ols import ols_by_group as ols_by_group
    from empbayes.populations.regions import Transfer as Transfer
    from empbayes.populations.regions import transfer as transfer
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
