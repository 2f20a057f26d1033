"""Each group's mean, with the standard error that its own rows give."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from empbayes.data.columns import check_aligned, numbers
from empbayes.data.samples import Samples
from empbayes.populations.estimates import GroupEstimates, collect
from empbayes.populations.rows import named_groups, sort_rows


def means_by_group(y: Any, group: Any, *, data: Any = None) -> GroupEstimates:
    """Take each group's mean, with its standard error and degrees of freedom, to pass to `shrink`.

    Parameters
    ----------
    y : array-like of shape (rows,) or str
        The raw values. Rows with a missing value are left out.
    group : array-like of shape (rows,), str or a list of them
        Each row's group.
    data : data frame or dict, optional
        Holds the columns that other arguments name.

    Returns
    -------
    GroupEstimates
        Each group's mean, and its sd over √n on n − 1 degrees of freedom. It keeps the values,
        for `validate` to hold some out.

    Raises
    ------
    ValueError
        If no group has two different values, so that nothing shows the noise.

    Notes
    -----
    A group of one row has no sd of its own. It gets the pooled one, with 1e-6 degrees of freedom,
    and a fit replaces that by what the other groups' variances predict. A group whose values all
    tie is not taken for exact: its sum of squares is half of the others' median variance, or
    of their least sum if that is more.

    Examples
    --------
    >>> import empbayes as eb
    >>> found = eb.means_by_group([1.0, 3.0, 4.0, 8.0, 5.0], list("aabbc"))
    >>> found.estimate, found.se.round(2)
    (array([2., 6., 5.]), array([1.  , 2.  , 2.24]))
    >>> eb.shrink(found).mean.shape
    (3,)
    """
    check_aligned({"y": y, **named_groups(group, data)}, data)
    rows = sort_rows([("y", numbers(y, "y", data))], group, data, y, 1)
    samples = Samples(offsets=rows.offsets, values=rows.values[0])
    if not samples.squares.any():
        raise ValueError("y must vary within at least one group, or nothing shows its noise")
    found = collect(rows, ["mean"], np.array([[samples.means, *samples.errors()]]))
    return replace(found, samples=samples)
