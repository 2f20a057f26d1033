"""The correlation of a joint model's true effects."""

from __future__ import annotations

from typing import TYPE_CHECKING, Protocol, runtime_checkable

import numpy as np

from empbayes._support.arrays import Floats
from empbayes.plots.canvas import axes, check_kind, name_lines

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_NUMBERED = 12  # columns, for each cell to show its value
_MOST_AT_FULL_SIZE = 20  # and for their labels


@runtime_checkable
class JointModel(Protocol):
    """What is drawn of it."""

    @property
    def names(self) -> tuple[str, ...]: ...
    def correlation(self, group: object = None) -> Floats: ...


def correlation(model: object, ax: Axes | None = None, *, group: object = None) -> Axes:
    """Draw the correlation of the true effects in a joint fit, as a heat map.

    Parameters
    ----------
    model : JointModel or JointPosterior
        From `fit_joint` or `shrink_joint`.
    ax : matplotlib.axes.Axes, optional
        Where to draw; by default a new figure.
    group : label, optional
        One of the groups of `by`; required if there are any.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.

    Examples
    --------
    >>> import empbayes as eb
    >>> model = eb.JointModel(1, [0, 0], [[1, 0.8], [0.8, 1]], names=["a", "b"])
    >>> eb.plots.correlation(model).get_title()
    'Correlation of the true effects'
    """
    fitted = getattr(model, "model", model)
    check_kind("model", fitted, JointModel)
    assert isinstance(fitted, JointModel)
    matrix, ax = fitted.correlation(group), axes(ax)
    image = ax.imshow(matrix, cmap="RdBu_r", vmin=-1, vmax=1)
    name_lines(ax, fitted.names)
    labels = [label.get_text() for label in ax.get_yticklabels()]
    ax.set_xticks(range(len(labels)), labels, rotation=90, parse_math=False, usetex=False)
    if len(labels) > _MOST_AT_FULL_SIZE:
        ax.tick_params(labelsize=200 / len(labels))
    if len(labels) <= _MOST_NUMBERED:
        for (i, j), value in np.ndenumerate(matrix):
            ink = "white" if abs(value) > 0.6 else "black"
            ax.text(j, i, f"{value:.2f}", ha="center", va="center", color=ink, fontsize="x-small")
    ax.figure.colorbar(image, ax=ax)
    ax.set_title("Correlation of the true effects")
    return ax
