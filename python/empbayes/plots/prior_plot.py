"""The shape of the prior."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from empbayes.data import Table, read_table
from empbayes.data.count_likelihoods import CountLikelihood
from empbayes.data.counts import Counts
from empbayes.model.model import Model
from empbayes.model.posterior import Posterior
from empbayes.model.prior import Prior
from empbayes.model.prior_profile import profile
from empbayes.plots import canvas
from empbayes.plots.count_plots import draw_density, prior_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_TAIL = 1e-3  # of the mass, left off each end
_POINTS = 400


def prior(
    source: Posterior | Model | Prior, ax: Axes | None = None, *, group: object = None
) -> Axes:
    """Draw the prior's density as a curve, and its point masses as stems.

    A fitted prior is that of tau = (theta − m) / s, where m and s are its location and scale. Its
    share of exact zeros is stated above it. For counts it is a typical row's prior, in the units of
    the results.

    Parameters
    ----------
    source : Posterior, Model or Prior
        Whose prior to draw.
    ax : matplotlib.axes.Axes, optional
        Where to draw; by default a new figure.
    group : label, optional
        The group, for a model that has groups.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.

    Examples
    --------
    >>> import empbayes as eb
    >>> prior = eb.Prior([0.5, 0.5], [-1, 1], 1.0)
    >>> eb.plots.prior(prior).get_ylabel()
    'Density'
    """
    canvas.check_kind("source", source, Posterior, Model, Prior)
    whole, fitted = _prior_of(source, group)
    if len(whole.weights) == 0:
        raise ValueError("source has the flat prior, which cannot be drawn")
    if not isinstance(source, Prior) and (row := _typical_counts(source, group)) is not None:
        ax = canvas.axes(ax)
        draw_density(ax, source.model if isinstance(source, Posterior) else source, row)
        return ax
    share = 1 - whole.null_mass
    low, high = Prior(whole.weights, whole.locations, whole.scales).quantile([0.01, 0.99])
    far = (np.abs(whole.locations - (low + high) / 2) > 3 * (high - low)) & (low < high)
    far &= whole.weights < 0.01
    smooth, sharp = (whole.scales > 0) & ~far, (whole.scales == 0) & ~far
    where, mass = whole.locations[sharp], share * whole.weights[sharp]

    ax, notes = canvas.axes(ax), []
    if has_density := whole.weights[smooth].sum() > 0:
        part = Prior(whole.weights[smooth], whole.locations[smooth], whole.scales[smooth])
        quantiles = part.quantile(np.linspace(_TAIL, 1 - _TAIL, _POINTS))  # these find the peaks
        x = np.union1d(quantiles, np.linspace(quantiles[0], quantiles[-1], _POINTS))
        density = share * whole.weights[smooth].sum() * part.pdf(x)
        ax.plot(x, density, color=canvas.FIT, label="density")
        ax.fill_between(x, density, color=canvas.FIT, alpha=0.2, linewidth=0)
    if whole.null_mass and fitted:
        notes.append(f"Not shown: theta is exactly 0 for {whole.null_mass:.1%} of rows")
    elif whole.null_mass:
        where, mass = np.append(where, 0.0), np.append(mass, whole.null_mass)
    if far.any():
        notes.append(f"Not shown: distant points of mass {share * whole.weights[far].sum():.2g}")
    if len(where):
        ax.vlines(where, 0, mass, color=canvas.ACCENT)
        ax.plot(where, mass, "o", color=canvas.ACCENT, markersize=4, label="point masses")
    ax.set_ylim(bottom=0)
    ax.set_xlabel("tau = (theta − m) / s" if fitted else "theta")
    ax.set_ylabel(("Density, or mass" if len(where) else "Density") if has_density else "Mass")
    if notes:
        ax.set_title("\n".join(notes), loc="left", fontsize="small")
    if has_density and len(where):
        ax.legend(fontsize="small")
    return ax


def _typical_counts(source: Posterior | Model, group: object) -> Table | None:
    """The row of middle prior mean or, without rows, one of middle size. None unless of counts."""
    model = source.model if isinstance(source, Posterior) else source
    schema = model.schema
    if not isinstance(schema.likelihood, CountLikelihood):
        return None
    code = 0 if group is None else canvas.group_code(schema, group)
    if isinstance(source, Posterior):
        table = source.table
        table = table.take(table.usable & (table.group is None or table.group == code))
        if len(table):
            return table.take(
                np.argsort(prior_of(model, table).mean_and_sd()[0])[[len(table) // 2]]
            )
    found = profile(model.handle, schema, np.array([code]))
    if found is None or schema.covariates:
        raise ValueError("a prior for counts with covariates is drawn at a row: pass the posterior")
    tallies = schema.likelihood.of_sizes(np.nan_to_num(found[0, :, found.shape[2] // 2]))
    by = None if schema.groups is None else [schema.groups[code]]
    return read_table(Counts.of(schema.likelihood, tuple(tallies.T)), by=by, schema=schema)


def _prior_of(source: Posterior | Model | Prior, group: object) -> tuple[Prior, bool]:
    model = Model(source) if isinstance(source, Prior) else getattr(source, "model", source)
    assert isinstance(model, Model)
    if group is None and len(model.priors) > 1:
        raise ValueError("the model has one prior per group: pass group=")
    labels = list(model.priors)
    label = labels[0 if group is None else canvas.group_code(model.schema, group)]
    return model.priors[label], model.handle.description.fit is not None
