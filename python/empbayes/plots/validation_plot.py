"""The result of `validate` or `calibrated_simulation`."""

from __future__ import annotations

import textwrap
from typing import TYPE_CHECKING, Protocol, runtime_checkable

from empbayes.plots.canvas import DATA, FIT, axes, check_kind, name_lines

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@runtime_checkable
class Comparison(Protocol):
    """What is drawn of it."""

    @property
    def loss(self) -> dict[str, float]: ...
    @property
    def best(self) -> str: ...
    @property
    def description(self) -> str: ...
    def interval(self, method: str, other: str, *, level: float) -> tuple[float, float]: ...


def validation(
    result: Comparison, ax: Axes | None = None, *, baseline: str | None = None, level: float = 0.95
) -> Axes:
    """Draw each method's loss minus that of a baseline, with paired intervals.

    A bar that crosses the vertical line belongs to a method that the data cannot tell from it.

    Parameters
    ----------
    result : Validation or Simulation
        From `validate` or `calibrated_simulation`.
    ax : matplotlib.axes.Axes, optional
        Where to draw; by default a new figure.
    baseline : str, optional
        One of the methods; by default the best.
    level : float, default=0.95
        Of the intervals.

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
    >>> found = eb.validate(estimate, se, methods=["naive", "close-gauss"], draws=20)
    >>> eb.plots.validation(found).get_title()
    'Loss: mean squared error'
    """
    check_kind("result", result, Comparison)
    baseline = result.best if baseline is None else baseline
    methods = sorted(result.loss, key=result.loss.__getitem__)
    ends = [result.interval(method, baseline, level=level) for method in methods]
    ax = axes(ax, height=1.6 + 0.35 * len(methods))
    ax.axvline(0, color=DATA, linewidth=0.8)
    ax.hlines(range(len(methods)), [low for low, _ in ends], [high for _, high in ends], color=FIT)
    ax.plot([(low + high) / 2 for low, high in ends], range(len(methods)), "o", color=FIT)
    name_lines(ax, methods)
    label = f"Loss beyond that of {baseline}, with {100 * level:g}% intervals"
    ax.set_xlabel(label, parse_math=False, usetex=False)
    ax.locator_params(axis="x", nbins=4)
    ax.xaxis.set_major_formatter("{x:g}")  # a common factor would collide with the label
    ax.set_title(textwrap.fill(f"Loss: {result.description}", 50))
    return ax
