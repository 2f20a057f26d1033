"""Estimates against their standard errors, and against their posterior means."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from empbayes._support.arrays import Floats, Ints
from empbayes._support.checks import check_count
from empbayes.data import Table
from empbayes.model.model import revise
from empbayes.model.posterior import Posterior
from empbayes.model.prior import Prior
from empbayes.plots import canvas
from empbayes.plots.count_plots import draw_trend, prior_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_CURVE_POINTS = 200
_MOST_CURVES = 30
_BINS, _ROWS_IN_A_BIN = 20, 25


def moments(
    post: Posterior, ax: Axes | None = None, *, group: object = None, points: int = 5000
) -> Axes:
    """Draw the estimates against se, with the prior's mean and its central 90%.

    Covariates are held at typical values, and the estimates adjusted to match. Counts are drawn
    against their trials, exposure or pooled rate.

    Parameters
    ----------
    post : Posterior
        The rows and their model.
    ax : matplotlib.axes.Axes, optional
        Where to draw; by default a new figure.
    group : label, optional
        The group to draw; by default each of the 30 largest has a line.
    points : int, default=5000
        The most rows to draw. The binned means use them all.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.

    Examples
    --------
    >>> import numpy as np
    >>> import empbayes as eb
    >>> rng = np.random.default_rng(0)
    >>> se = rng.uniform(0.5, 2.0, 1000)
    >>> theta = rng.normal(np.log(se), 1.0)
    >>> estimate = rng.normal(theta, se)
    >>> eb.plots.moments(eb.shrink(estimate, se)).get_xlabel()
    'Standard error'
    """
    table, se_label = _rows(post, group), "Standard error"
    if post.model.handle.parameters.se_links:
        post, table = _without_link(post, table)
        se_label += " at a typical estimate"
    held = replace(table, covariates=np.tile(_typical_covariates(table), (len(table), 1)))
    if table.exact_tallies is not None:
        return _moments_of_counts(post, table, held, canvas.axes(ax), check_count("points", points))
    estimate = table.estimate
    if table.covariates.shape[1]:
        estimate = estimate - _moments_of(post, table)[0] + _moments_of(post, held)[0]
    shown = canvas.thin(check_count("points", points), table.se, estimate)

    ax = canvas.axes(ax)
    ax.scatter(
        table.se[shown],
        estimate[shown],
        s=canvas.dot_size(len(shown)),
        color=canvas.DATA,
        alpha=0.35,
        linewidths=0,
        label=f"estimates{canvas.shown_of(len(shown), len(table))}",
    )
    _draw_curves(ax, post, held)
    if len(table) >= 4 * _ROWS_IN_A_BIN:
        ax.plot(
            *_binned_means(table.se, estimate),
            "o",
            color=canvas.ACCENT,
            markersize=4,
            label="binned means",
        )
    ax.set_xscale("log")
    canvas.plain_log_ticks(ax.xaxis)
    ax.set_xlabel(se_label)
    name = table.schema.likelihood.estimate_name
    ax.set_ylabel(f"{name}, net of covariates" if table.covariates.shape[1] else name)
    canvas.legend_above(ax, 2)
    return ax


def shrinkage(
    post: Posterior, ax: Axes | None = None, *, group: object = None, points: int = 5000
) -> Axes:
    """Draw the posterior means against the estimates, coloured by se.

    Rows that are not shrunk lie on the diagonal.

    Parameters
    ----------
    post : Posterior
        The rows and their model.
    ax : matplotlib.axes.Axes, optional
        Where to draw; by default a new figure.
    group : label, optional
        The group to draw; by default all.
    points : int, default=5000
        The most rows to draw.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.

    Examples
    --------
    >>> import empbayes as eb
    >>> post = eb.Model(eb.Prior(1, 0, 1)).posterior([-1.0, 0.0, 3.0], 1.0)
    >>> eb.plots.shrinkage(post).get_ylabel()
    'Posterior mean'
    """
    from matplotlib.lines import Line2D

    table = _rows(post, group)
    part = table.take(canvas.thin(check_count("points", points), table.se, table.estimate))
    mean = Posterior(post.model, part, post.threads).mean

    ax = canvas.axes(ax)
    estimate = canvas.raw_estimates(part)
    colours: dict[str, Any] = {"c": part.se, "norm": "log"} if np.ptp(part.se) > 0 else {}
    dots = ax.scatter(estimate, mean, s=canvas.dot_size(len(part)), linewidths=0, **colours)
    if colours:
        canvas.plain_log_ticks(ax.figure.colorbar(dots, ax=ax, label="Standard error").ax.yaxis)
    canvas.scale_for_results(ax, part.schema, "xy")
    ends = [(each, each) for each in ax.get_xlim()]
    diagonal = Line2D(*zip(*ends, strict=True), color=canvas.DATA, lw=0.8, label="no shrinkage")
    ax.add_artist(diagonal)  # which leaves the axes' limits as they are
    ax.set_xlabel(f"Estimate{canvas.shown_of(len(part), len(table))}")
    ax.set_ylabel("Posterior mean")
    ax.legend(loc="upper left", fontsize="small")
    return ax


def _moments_of_counts(post: Posterior, table: Table, held: Table, ax: Axes, points: int) -> Axes:
    assert table.counted is not None
    assert table.tallies is not None
    sizes, estimate = table.counted.sizes(table.tallies), table.estimate
    if table.covariates.shape[1]:
        own, typical = (prior_of(post.model, rows).mean_and_sd()[0] for rows in (table, held))
        estimate = estimate - own + typical if table.counted.two_arms else estimate * typical / own
    shown = canvas.thin(points, sizes, estimate)
    label = f"estimates{canvas.shown_of(len(shown), len(table))}"
    style: dict[str, Any] = {"color": canvas.DATA, "alpha": 0.35, "linewidths": 0, "label": label}
    ax.scatter(sizes[shown], estimate[shown], s=canvas.dot_size(len(shown)), **style)
    codes, largest = _largest_groups(table)
    for code in largest:
        rows = np.flatnonzero(codes == code)
        flags = {"band": len(largest) == 1, "named": code == largest[0]}
        draw_trend(ax, post.model, held.take(rows[:1]), sizes[rows], **flags)
    if len(table) >= 4 * _ROWS_IN_A_BIN:
        binned = _binned_means(sizes, estimate)
        ax.plot(*binned, "o", color=canvas.ACCENT, markersize=4, label="binned means")
    ax.set_xscale("log")
    canvas.plain_log_ticks(ax.xaxis)
    name = table.counted.result_name + ", net of covariates" * bool(table.covariates.shape[1])
    ax.set(xlabel=table.counted.size_name.capitalize(), ylabel=name)
    canvas.legend_above(ax, 2)
    return ax


def _largest_groups(table: Table) -> tuple[Ints, Ints]:
    """Each row's code, and those of the groups that get a curve."""
    codes = np.zeros(len(table), np.int64) if table.group is None else table.group.astype(np.int64)
    sizes = np.bincount(codes)
    return codes, np.argsort(-sizes, kind="stable")[: min(_MOST_CURVES, np.count_nonzero(sizes))]


def _rows(post: Posterior, group: object) -> Table:
    """The rows with a finite, positive se, in `group` if one is given."""
    canvas.check_kind("post", post, Posterior)
    table = post.table
    kept = ~table.missing & (table.se > 0) & (table.se < np.inf)
    if group is not None:
        kept &= table.group == canvas.group_code(table.schema, group)
    if not kept.any():
        raise ValueError("post has no row to draw")
    return table.take(kept)


def _without_link(post: Posterior, table: Table) -> tuple[Posterior, Table]:
    """The rows with the part of se that the prior depends on, which holds none of their noise."""
    group = 0 if table.group is None else table.group
    factor = post.model.handle.parameters.se_factor(group, table.estimate)
    table = replace(table, se=table.se / factor)
    return Posterior(revise(post.model, post.model.method, se_links=[]), table, post.threads), table


def _typical_covariates(table: Table) -> Floats:
    """Each number's median, and each category's commonest level."""
    columns = zip(table.schema.covariates, table.covariates.T, strict=True)
    return np.array(
        [np.bincount(x.astype(int)).argmax() if c.levels else np.median(x) for c, x in columns],
        dtype=np.float64,
    )


def _moments_of(post: Posterior, table: Table) -> tuple[Floats, Floats, Floats]:
    return Posterior(post.model, table, post.threads).moments()


def _draw_curves(ax: Axes, post: Posterior, held: Table) -> None:
    codes, largest = _largest_groups(held)
    for code in largest:
        line = held.take(_spanning(held.se, np.flatnonzero(codes == code)))
        prior = post.model.priors[(held.schema.groups or (None,))[code]]
        if len(prior.weights) == 0:
            continue
        m, s, _ = _moments_of(post, line)
        tau = Prior(prior.weights, prior.locations, prior.scales)
        label = "prior mean" if code == largest[0] else None
        centre = (1 - prior.null_mass) * (m + s * tau.mean)
        width, marker = 2 / len(largest) ** 0.3, "_" if len(line) == 1 else ""
        ax.plot(line.se, centre, color=canvas.FIT, lw=width, marker=marker, ms=20, label=label)
        if len(largest) == 1:
            low, high = m + s * tau.quantile([[0.05], [0.95]])
            label = "90% of the nonzero thetas" if prior.null_mass else "90% of the thetas"
            if len(line) == 1:  # one se: a band would have no width
                ax.vlines(line.se, low, high, color=canvas.FIT, alpha=0.25, lw=20, label=label)
            else:
                ax.fill_between(line.se, low, high, color=canvas.FIT, alpha=0.25, lw=0, label=label)


def _spanning(se: Floats, rows: Ints) -> Ints:
    """Some of `rows`, in order of se and evenly spread over its logarithm."""
    rows = rows[np.argsort(se[rows])]
    grid = np.geomspace(se[rows[0]], se[rows[-1]], _CURVE_POINTS)
    return rows[np.unique(np.searchsorted(se[rows[:-1]], grid))]


def _binned_means(se: Floats, estimate: Floats) -> tuple[Floats, Floats]:
    bins = min(_BINS, len(se) // _ROWS_IN_A_BIN)
    which = np.searchsorted(np.quantile(se, np.arange(1, bins) / bins), se)
    counts = np.bincount(which)
    sums = np.stack([np.bincount(which, np.log(se)), np.bincount(which, estimate)])
    log_se, mean = sums[:, counts > 0] / counts[counts > 0]
    return np.exp(log_se), mean
