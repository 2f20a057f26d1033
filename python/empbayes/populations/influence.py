"""Standard errors for any asymptotically linear estimator (Law, Bühlmann and Ritov, §5)."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from empbayes._support.arrays import Floats
from empbayes._support.faults import brief
from empbayes.data import frames
from empbayes.data.columns import check_aligned, numbers
from empbayes.data.ranges import check_finite
from empbayes.populations.estimates import GroupEstimates, collect
from empbayes.populations.rows import GroupedRows, named_groups, sort_rows


def influence_by_group(
    estimate: Any, influence: Any, group: Any, *, data: Any = None
) -> GroupEstimates:
    """Give each group's estimate the standard error that its rows' influence values imply.

    Parameters
    ----------
    estimate : dict, pandas Series, array-like of shape (groups,) or None
        By label, or in the labels' sorted order. None takes each group's mean of `influence`, which
        suits uncentred scores, such as those of a doubly robust estimator.
    influence : array-like of shape (rows,) or str
        Each row's influence value. Rows with a missing value are left out.
    group : array-like of shape (rows,), str or a list of them
        Each row's group.
    data : data frame or dict, optional
        Holds the columns that other arguments name.

    Returns
    -------
    GroupEstimates
        Each group's estimate, standard error and degrees of freedom.

    Notes
    -----
    Where estimate − theta is about the mean of a group's n influence values, se is their sd over
    √n, on n − 1 degrees of freedom.

    Examples
    --------
    >>> import empbayes as eb
    >>> found = eb.influence_by_group(None, [1.0, 3.0, 4.0, 8.0], list("aabb"))
    >>> found.estimate, found.se
    (array([2., 6.]), array([1., 2.]))
    """
    check_aligned({"influence": influence, **named_groups(group, data)}, data)
    rows = sort_rows(
        [("influence", numbers(influence, "influence", data))], group, data, influence, 1
    )
    counts = np.where(rows.counts > 0, rows.counts, np.nan)
    mean = rows.total(rows.values[0]) / counts
    squares = rows.total((rows.values[0] - rows.spread(mean)) ** 2)
    values = mean if estimate is None else _by_label(estimate, rows)
    df = np.maximum(rows.counts - 1.0, 0.0)
    se = np.sqrt(squares / counts / np.where((df > 0) & ~np.isnan(values), df, np.nan))
    return collect(rows, ["estimate"], np.array([[values, se, df]]))


def _by_label(estimate: Any, rows: GroupedRows) -> Floats:
    if isinstance(estimate, Mapping) or frames.index_of(estimate) is not None:
        lacking = [label for label in rows.labels if label not in estimate]
        if lacking:
            raise ValueError(f"estimate has no value for the groups {brief(lacking)}")
        estimate = [estimate[label] for label in rows.labels]
    values = check_finite(numbers(estimate, "estimate"), "estimate")
    if len(values) != rows.groups:
        raise ValueError(f"estimate has length {len(values)}, but there are {rows.groups} groups")
    return values
