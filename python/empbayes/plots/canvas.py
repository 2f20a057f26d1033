"""What the plots share: axes, colours, labels, and thinning of large tables."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

from empbayes._support.arrays import Floats, Ints
from empbayes._support.errors import require
from empbayes._support.report import cell_text
from empbayes.data import Schema, Table
from empbayes.data.likelihoods import NORMAL, RATIOS
from empbayes.model.effects.result import Effects
from empbayes.model.posterior import Posterior

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis

DATA, FIT, ACCENT = "0.45", "C0", "C3"
_LONGEST_LABEL = 40


def axes(ax: Axes | None, height: float | None = None) -> Axes:
    """`ax`, or the axes of a new figure."""
    if ax is not None:
        return ax
    pyplot = require("matplotlib.pyplot", "plot")
    size = None if height is None else (pyplot.rcParams["figure.figsize"][0], height)
    fresh: Axes = pyplot.subplots(layout="constrained", figsize=size)[1]
    fresh.spines[["top", "right"]].set_visible(False)
    return fresh


def check_kind(name: str, value: object, *kinds: type) -> None:
    if not isinstance(value, kinds):
        wanted = " or ".join(kind.__name__ for kind in kinds)
        raise ValueError(f"{name} must be a {wanted}; got {type(value).__name__}")


def legend_above(ax: Axes, columns: int, note: str | None = None) -> None:
    """Outside the axes, where it hides no point."""
    ax.legend(
        loc="lower center",
        bbox_to_anchor=(0.5, 1),
        ncols=columns,
        fontsize="small",
        frameon=False,
        title=note,
        title_fontsize="small",
    )


def name_lines(ax: Axes, labels: Iterable[object]) -> None:
    """Label y = 0, 1, ... from the top down. Users' labels are text, never mathematics."""
    texts = [cell_text(str(label)) for label in labels]
    half = _LONGEST_LABEL // 2  # long names often differ only at their ends
    texts = [t if len(t) <= _LONGEST_LABEL else f"{t[:half]}…{t[1 - half :]}" for t in texts]
    ax.set_yticks(range(len(texts)), texts, parse_math=False, usetex=False)
    ax.set_ylim(len(texts) - 0.5, -0.5)


def thin(count: int, *columns: Floats) -> Ints:
    """Positions of `count` rows: each column's two extremes, and a fixed random sample."""
    total = len(columns[0])
    if total <= count:
        return np.arange(total)
    sample = np.random.default_rng(0).choice(total, count, replace=False)
    extremes = [find(column) for column in columns for find in (np.argmin, np.argmax)]
    others = sample[~np.isin(sample, extremes)]
    return np.union1d(others[: max(count - len(set(extremes)), 0)], extremes)


def shown_of(shown: int, total: int) -> str:
    return "" if shown == total else f" ({shown:,} of {total:,})"


def dot_size(count: int) -> float:
    return float(np.clip(6000 / max(count, 1), 4, 25))


def plain_log_ticks(axis: Axis) -> None:
    """0.02 and 0.5 in place of powers of ten, where the range is short enough for them."""
    from matplotlib import ticker

    low, high = axis.get_view_interval()
    if high < 1e3 * low:
        steps = (1, 2, 5) if high < 40 * low else (1, 3)
        short = high < 8 * low
        axis.set_major_locator(ticker.MaxNLocator(5) if short else ticker.LogLocator(subs=steps))
        axis.set_major_formatter(ticker.FormatStrFormatter("%g"))
        axis.set_minor_formatter(ticker.NullFormatter())


def scale_for_results(ax: Axes, schema: Schema, names: str) -> None:
    """Ratios get logarithmic axes, on which 1/2 and 2 are equally far from 1."""
    for name in names if schema.likelihood is RATIOS else "":
        ax.set(**{f"{name}scale": "log"})
        plain_log_ticks(getattr(ax, f"{name}axis"))


def group_code(schema: Schema, group: object) -> int:
    if schema.groups is None:
        raise ValueError(f"group needs a model fitted with by=; got {group!r}")
    if group not in schema.groups:
        raise ValueError(f"group must be one of the model's groups; got {group!r}")
    return schema.groups.index(group)


def one_group(post: Posterior, group: object, level: float) -> tuple[Table, Effects]:
    """The usable rows of a posterior, or of one of its groups, and their effects."""
    check_kind("post", post, Posterior)
    table, found = post.table, post.effects(level)
    kept = table.usable
    if group is not None:
        kept = kept & (table.group == group_code(table.schema, group))
        found = found[group]
    elif found.groups is not None:
        raise ValueError("the effects are described group by group: pass group=")
    if np.count_nonzero(kept) < 2:
        raise ValueError(f"post needs 2 usable rows to draw; got {np.count_nonzero(kept)}")
    return table.take(kept), found


def effect_name(schema: Schema) -> str:
    return "Effect" if schema.likelihood is NORMAL else schema.likelihood.result_name


def raw_estimates(table: Table) -> Floats:
    """In the units of the results."""
    return table.schema.likelihood.to_results(table.estimate)
