"""Pictures of fits and decisions. Each takes an optional Matplotlib `ax`, and returns it."""

from empbayes.plots.caterpillar_plot import caterpillar
from empbayes.plots.correlation_plot import correlation
from empbayes.plots.effects_plot import effects
from empbayes.plots.funnel_plot import funnel
from empbayes.plots.prior_plot import prior
from empbayes.plots.scatter_plots import moments, shrinkage
from empbayes.plots.validation_plot import validation

__all__ = [
    "caterpillar",
    "correlation",
    "effects",
    "funnel",
    "moments",
    "prior",
    "shrinkage",
    "validation",
]
