"""The true effects' density, over the estimates' histogram."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from empbayes._support.arrays import Floats
from empbayes.data.likelihoods import RATIOS
from empbayes.model.posterior import Posterior
from empbayes.plots import canvas

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_POINTS, _TAIL = 400, 0.005
_REACH = 2.0  # of the axis past the effects' range, in that range or in the estimates' middle half
_TALLEST = 12.0  # over the histogram's peak; a spike is cut off there


def effects(
    post: Posterior, ax: Axes | None = None, *, group: object = None, level: float = 0.95
) -> Axes:
    """Draw the density of the true effects, with its band, over a histogram of the estimates.

    The histogram is the wider by the estimates' noise. A share of exact zeros is stated above.

    Parameters
    ----------
    post : Posterior
        The rows and their model.
    ax : matplotlib.axes.Axes, optional
        Where to draw; by default a new figure.
    group : label, optional
        The group to draw, for a model that has groups.
    level : float, default=0.95
        Of the band, at each point.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on. Ratios have a logarithmic axis, and the density of their logarithm.

    Examples
    --------
    >>> import numpy as np
    >>> import empbayes as eb
    >>> rng = np.random.default_rng(0)
    >>> eb.plots.effects(eb.shrink(rng.normal(5, 2, 1000), 1.0)).get_ylabel()
    'Density'
    """
    table, found = canvas.one_group(post, group, level)
    likelihood = table.schema.likelihood
    logs = likelihood is RATIOS
    to_axis, from_axis = (np.log, np.exp) if logs else (np.asarray, np.asarray)
    estimates = table.estimate if logs else canvas.raw_estimates(table)
    estimates = estimates[np.isfinite(estimates)]
    low, high = _range(estimates, to_axis(found.quantile([_TAIL, 1 - _TAIL]).estimate))
    if not logs:
        low, high = np.clip([low, high], *likelihood.limits)
    x = np.linspace(low, high, _POINTS)
    density = np.array(found.pdf(from_axis(x))) * (np.exp(x) if logs else 1.0)
    edges = np.linspace(low, high, int(np.clip(3 * len(estimates) ** 0.4, 8, 70)) + 1)
    counts = np.histogram(estimates, edges)[0]
    heights = counts / len(estimates) / np.diff(edges)

    ax, notes = canvas.axes(ax), []
    ax.stairs(heights, from_axis(edges), fill=True, color="0.82", label="estimates")
    ax.plot(from_axis(x), density[0], color=canvas.FIT, label="true effects")
    band = f"{100 * found.level:g}% band"
    ax.fill_between(from_axis(x), *density[1:], color=canvas.FIT, alpha=0.25, lw=0, label=band)
    top = max(heights.max(), min(density[2].max(), 2 * density[0].max(), _TALLEST * heights.max()))
    ax.set_ylim(0, 1.05 * top)
    if found.null_share.estimate >= 0.005:
        notes.append(f"{found.null_share.estimate:.0%} of effects, at exactly {likelihood.null:g}")
    if outside := len(estimates) - int(counts.sum()):
        notes.append(f"{outside:,} distant estimate{'s' * (outside > 1)}")
    ax.set_xlim(float(from_axis(low)), float(from_axis(high)))
    canvas.scale_for_results(ax, table.schema, "x")
    ax.set_xlabel(canvas.effect_name(table.schema))
    ax.set_ylabel("Density of the logarithm" if logs else "Density")
    canvas.legend_above(ax, 3, f"Not shown: {'; '.join(notes)}" if notes else None)
    return ax


def _range(estimates: Floats, effects: Floats) -> tuple[float, float]:
    """The effects' range, and as much of the estimates' as leaves that legible."""
    first, lower, upper, last = np.quantile(estimates, [0.001, 0.25, 0.75, 0.999])
    reach = _REACH * max(upper - lower, np.ptp(effects) / 4)
    low = min(effects[0], max(first, effects[0] - reach))
    high = max(effects[1], min(last, effects[1] + reach))
    margin = 0.05 * (high - low) or max(abs(low), 1.0)
    return low - margin, high + margin
