"""The estimates against their standard errors, in the funnel that noise alone would fill."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from empbayes._support.checks import check_count
from empbayes.data.likelihoods import RATIOS
from empbayes.model.effects.figure import critical_value
from empbayes.model.posterior import Posterior
from empbayes.plots import canvas

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_NOISIEST = 3.0  # times the se that nine rows in ten are under; the axis ends there


def funnel(
    post: Posterior,
    ax: Axes | None = None,
    *,
    group: object = None,
    level: float = 0.95,
    points: int = 5000,
) -> Axes:
    """Draw each estimate at the depth of its standard error, the most precise at the top.

    If every effect were the mean, a share `level` of the estimates would lie in the shaded funnel.
    The dashed lines add the effects' own variance. A lopsided cloud shows that precision predicts
    the effect, or that some results went unreported. An empirical null shifts and scales the noise.

    Parameters
    ----------
    post : Posterior
        The rows and their model.
    ax : matplotlib.axes.Axes, optional
        Where to draw; by default a new figure.
    group : label, optional
        The group to draw, for a model that has groups.
    level : float, default=0.95
        Of the limits.
    points : int, default=5000
        The most rows to draw.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.

    Examples
    --------
    >>> import empbayes as eb
    >>> post = eb.shrink([0.1, 0.5, -0.3, 0.9], [0.1, 0.2, 0.3, 0.4], method="random-effects")
    >>> eb.plots.funnel(post).get_ylabel()
    'Standard error'
    """
    table, found = canvas.one_group(post, group, level)
    likelihood = table.schema.likelihood
    if table.counted is likelihood and table.counted is not None and table.tallies is not None:
        # A count's own se moves with it, which would make the cloud lopsided.
        table = replace(table, se=table.counted.se_at(found.mean.estimate, table.tallies))
    deepest = min(table.se.max(), _NOISIEST * np.quantile(table.se, 0.9))
    kept = table.take(table.se <= deepest)
    shown = kept.take(canvas.thin(check_count("points", points), kept.se, kept.estimate))
    mean, se = found.mean.estimate, np.linspace(0, 1.05 * deepest, 200)
    centre = likelihood.to_fitted(np.array([mean]))
    if likelihood is RATIOS:
        sd = found.log_sd.estimate
    else:
        sd = np.ptp(likelihood.to_fitted(mean + np.array([-0.5, 0.5]) * found.sd.estimate))
    shift, scale = 0.0, 1.0
    if nulls := post.model.handle.parameters.nulls:
        shift, scale = nulls[0 if table.group is None else table.group[0]].fields()
    centre = centre + shift * se
    sides = critical_value(found.level) * np.array([[-1], [1]])

    ax, percent = canvas.axes(ax), f"{100 * found.level:g}%"
    noise = likelihood.to_results(centre + sides * scale * se).clip(*likelihood.limits)
    ax.fill_betweenx(
        se, *noise, color=canvas.FIT, alpha=0.15, lw=0, label=f"{percent}, noise alone"
    )
    wider = likelihood.to_results(centre + sides * np.hypot(scale * se, sd)).clip(
        *likelihood.limits
    )
    ax.plot(
        wider[0], se, "--", color=canvas.FIT, lw=1, label=f"{percent}, with the effects' spread"
    )
    ax.plot(wider[1], se, "--", color=canvas.FIT, lw=1)
    ax.axvline(mean, color=canvas.FIT, lw=1, label="mean effect")
    ax.scatter(
        canvas.raw_estimates(shown),
        shown.se,
        s=canvas.dot_size(len(shown)),
        color="0.2",
        alpha=0.9 if len(shown) < 300 else 0.35,
        linewidths=0,
        label=f"estimates{canvas.shown_of(len(shown), len(table))}",
    )
    ax.set_ylim(se[-1], 0)
    canvas.scale_for_results(ax, table.schema, "x")
    ax.set_xlabel(likelihood.result_name if likelihood.transformed else likelihood.estimate_name)
    ax.set_ylabel("Standard error" + f" ({likelihood.estimate_name})" * likelihood.transformed)
    canvas.legend_above(ax, 2)
    return ax
