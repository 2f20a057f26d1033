"""Pictures of fits and decisions. Each takes an optional Matplotlib `ax`, and returns it."""

from empbayes.plots.caterpillar_plot import caterpillar
from empbayes.plots.prior_plot import prior
from empbayes.plots.scatter_plots import moments, shrinkage
from empbayes.plots.validation_plot import validation

__all__ = ["caterpillar", "moments", "prior", "shrinkage", "validation"]
