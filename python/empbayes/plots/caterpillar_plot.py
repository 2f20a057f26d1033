"""Rows in order of their posterior means, each with its interval or region."""

from __future__ import annotations

from typing import TYPE_CHECKING, Protocol, runtime_checkable

import numpy as np

from empbayes._support.arrays import Floats, Ints
from empbayes._support.checks import check_choice, check_count
from empbayes._support.report import cell_text
from empbayes.data import Table, columns
from empbayes.data.likelihoods import RATIOS
from empbayes.model.posterior import Posterior
from empbayes.model.scores import Scores, subset
from empbayes.model.sets import Sets
from empbayes.model.strata import aligned_column, check_cutoff
from empbayes.plots import canvas

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_NAMED = 60
_LEAST_LINE = 6.5  # points, for a label that can be read
_KINDS = {"interval": "interval", "hpd": "highest-density set", "region": "region"}


@runtime_checkable
class Transfer(Protocol):
    """What is drawn of the result of `transfer`."""

    @property
    def level(self) -> float: ...
    @property
    def sets(self) -> Sets: ...
    @property
    def posterior(self) -> Posterior: ...


def caterpillar(
    post: Posterior | Transfer,
    ax: Axes | None = None,
    *,
    kind: str | None = None,
    level: float | None = None,
    labels: object = None,
    rows: object = None,
    most: int | None = None,
    benchmark: float | str | None = "mean",
) -> Axes:
    """Draw a line for each row's interval, the largest mean at the top, beside its estimate.

    Parameters
    ----------
    post : Posterior or Transfer
        A result of `transfer` has its own regions drawn.
    ax : matplotlib.axes.Axes, optional
        Where to draw; by default a new figure.
    kind : {"interval", "hpd", "region"}, optional
        For a posterior; by default "interval". Every piece of a set is drawn.
    level : float, optional
        For a posterior; by default 0.95.
    labels : array-like of shape (rows,) or str, optional
        A name for each row, or the name of a column of the data. Up to 60 are shown.
        Estimates made by group have their ids by default.
    rows : array-like of bool, of shape (rows,), optional
        A mask of the rows to draw, such as that of `post.select`.
    most : int, optional
        Of more rows than this, as many are drawn, evenly spaced in rank. By default 200 or, with
        `labels`, 60 or as many as `ax` has room for.
    benchmark : float, "mean" or None, default="mean"
        Where to draw a vertical line, in the units of the results. "mean" is the mean of all the
        rows' posterior means, also of those that are not drawn.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.

    Examples
    --------
    >>> import empbayes as eb
    >>> post = eb.Model(eb.Prior(1, 0, 1)).posterior([-1.0, 0.0, 3.0], 1.0)
    >>> ax = eb.plots.caterpillar(post, labels=["a", "b", "c"])
    >>> [label.get_text() for label in ax.get_yticklabels()]
    ['c', 'b', 'a']
    """
    canvas.check_kind("post", post, Posterior, Transfer)
    given = None
    if isinstance(post, Transfer):
        if kind is not None or level is not None:
            raise ValueError("kind and level do not apply to transfer's regions, which are fixed")
        given, kind, level = post.sets, "region", post.level
        post = post.posterior
    kind = check_choice("kind", "interval" if kind is None else kind, _KINDS)
    level = 0.95 if level is None else level
    units = post.table.origin.units
    if labels is None and units is not None and check_count("most", most or 1) <= _MOST_NAMED:
        labels = np.array(units.labels, dtype=object)
    if most is None:
        most = 200 if labels is None else _room_for_labels(ax)
    most = check_count("most", most)
    if labels is not None and most > _MOST_NAMED:
        raise ValueError(f"most must be at most {_MOST_NAMED} with labels; got {most}")
    ranked, line = _ranked(post, rows), _benchmark(post, benchmark)
    places = np.unique(np.rint(np.linspace(0, len(ranked) - 1, most)).astype(np.int64))
    shown = ranked[places]
    part = subset(post, shown)
    names = None if labels is None else _names(post.table, labels, shown)
    y = places + 1 if names is None else np.arange(len(shown))

    ax = canvas.axes(ax, height=None if names is None else 1.5 + 0.18 * len(shown))
    owner, lower, upper = _pieces(part, kind, level) if given is None else _taken(given, shown)
    dot = 4 if len(shown) <= _MOST_NAMED else 2
    label = f"{100 * level:g}% {_KINDS[kind]}"
    ax.hlines(y[owner], lower, upper, color=canvas.FIT, alpha=0.5, linewidth=dot / 2, label=label)
    atom = lower == upper
    ax.plot(lower[atom], y[owner[atom]], "|", color=canvas.FIT, markersize=1.5 * dot)
    ax.plot(part.mean, y, "o", color=canvas.FIT, markersize=dot, label="posterior mean")
    estimate = np.where(np.isfinite(part.se), canvas.raw_estimates(part.table), np.nan)
    ax.plot(estimate, y, "x", color=canvas.DATA, markersize=dot, label="estimate")
    if line is not None:
        ax.axvline(line[0], color=canvas.ACCENT, linestyle="--", lw=1, zorder=0, label=line[1])
    if names is None:
        ax.yaxis.set_inverted(True)
        ax.locator_params(axis="y", integer=True)
        ax.set_ylabel(f"Rank{canvas.shown_of(len(shown), len(ranked))}")
    else:
        canvas.name_lines(ax, names)
        _fit_labels(ax, len(names))
        ax.set_ylabel(canvas.shown_of(len(shown), len(ranked)).strip(" ()"))
    canvas.scale_for_results(ax, post.table.schema, "x")
    ax.set_xlabel(canvas.effect_name(post.table.schema))
    canvas.legend_above(ax, 2)
    return ax


def _benchmark(post: Posterior, given: object) -> tuple[float, str] | None:
    """Its place and its label."""
    if given is None:
        return None
    if not isinstance(given, str):
        value = check_cutoff("benchmark", given)
        return value, f"benchmark, {cell_text(value)}"
    if given != "mean":
        raise ValueError(f"benchmark must be a number, 'mean' or None; got {given!r}")
    ratios = post.table.schema.likelihood is RATIOS
    mean = float(np.exp(np.nanmean(np.log(post.mean))) if ratios else np.nanmean(post.mean))
    return mean, f"mean of all, {cell_text(mean)}"


def _room_for_labels(ax: Axes | None) -> int:
    if ax is None:
        return _MOST_NAMED
    return int(np.clip(72 * ax.bbox.height / ax.figure.dpi / _LEAST_LINE, 2, _MOST_NAMED))


def _fit_labels(ax: Axes, count: int) -> None:
    """Small enough not to overlap, also on the caller's axes, with a faint guide to each row."""
    points = 72 * ax.bbox.height / ax.figure.dpi / count
    usual = ax.get_yticklabels()[0].get_fontsize()
    ax.tick_params(axis="y", length=0, labelsize=min(float(usual), 0.85 * points))
    ax.grid(axis="y", color="0.93")
    ax.set_axisbelow(True)


def _ranked(post: Posterior, rows: object) -> Ints:
    kept = ~np.isnan(post.mean)
    if rows is not None:
        mask = np.asarray(aligned_column(post.table, "rows", rows))
        if mask.dtype != bool:
            raise ValueError(f"rows must be a mask of True and False; got {mask.dtype} values")
        kept &= mask
    if not kept.any():
        raise ValueError("post has no row to draw")
    present = np.flatnonzero(kept)
    return present[np.argsort(-post.mean[present], kind="stable")]


def _names(table: Table, labels: object, shown: Ints) -> list[object]:
    return list(columns.as_array(aligned_column(table, "labels", labels), "labels")[shown])


def _pieces(post: Scores, kind: str, level: float) -> tuple[Ints, Floats, Floats]:
    """Each piece's row and ends."""
    if kind == "interval":
        return np.arange(len(post)), *post.interval(level)
    return _taken(post.hpd(level) if kind == "hpd" else post.region(level), np.arange(len(post)))


def _taken(sets: Sets, rows: Ints) -> tuple[Ints, Floats, Floats]:
    lower, upper = np.concatenate([sets[row] for row in rows.tolist()]).T
    return np.repeat(np.arange(len(rows)), sets.counts[rows]), lower, upper
