"""The pictures of a prior for counts, in the units of the results."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from empbayes._core.model import Scoring, Summary
from empbayes._support.arrays import Floats
from empbayes.data import Table
from empbayes.model.model import Model
from empbayes.plots import canvas

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_TAIL, _POINTS = 2e-3, 400


def prior_of(model: Model, rows: Table) -> Scoring:
    return model._as_fitted._bind(rows, 1).unseen()


def draw_trend(
    ax: Axes, model: Model, row: Table, sizes: Floats, *, band: bool, named: bool
) -> None:
    """The prior's mean over this range of sizes, at one row's group and covariates."""
    assert row.counted is not None
    along = np.unique(np.geomspace(sizes.min(), sizes.max(), _POINTS // 4))
    line = row.take(np.zeros(len(along), np.int64)).recounted(row.counted.of_sizes(along))
    prior, marker = prior_of(model, line), "_" if len(along) == 1 else ""
    label = "prior mean" if named else None
    ax.plot(along, prior.mean_and_sd()[0], color=canvas.FIT, marker=marker, ms=20, label=label)
    if band:
        shade = ax.vlines if marker else ax.fill_between
        style = {"color": canvas.FIT, "alpha": 0.25, "lw": 20 if marker else 0}
        shade(along, *prior.interval(0.9), label="90% of the prior", **style)  # type: ignore[arg-type]


def draw_density(ax: Axes, model: Model, row: Table) -> None:
    """Of one row's prior."""
    prior = prior_of(model, row.take(np.zeros(_POINTS, np.int64)))
    quantiles = prior.evaluate(Summary.quantile, np.linspace(_TAIL, 1 - _TAIL, _POINTS))
    x = np.linspace(quantiles[0], quantiles[-1], _POINTS + 1)[1:]
    density = prior.evaluate(Summary.pdf, x)
    ax.plot(x, density, color=canvas.FIT, label="density")
    ax.fill_between(x, density, color=canvas.FIT, alpha=0.2, linewidth=0)
    if zeros := prior.evaluate(Summary.point_mass, np.zeros(1))[0]:
        ax.set_title(f"Not shown: {zeros:.1%} at exactly 0", loc="left", fontsize="small")
    ax.set_ylim(bottom=0)
    ax.set(xlabel=row.schema.likelihood.result_name, ylabel="Density")
