"""Each group's mean, with the standard error that its own rows give."""

from __future__ import annotations

from typing import Any

import numpy as np

from empbayes.data.columns import check_aligned, numbers
from empbayes.populations.estimates import GroupEstimates, collect
from empbayes.populations.rows import named_groups, sort_rows

_NO_DF = 1e-6  # positive, as a df must be, but so small that a fit takes all from the other groups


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
        Each group's mean, and its sd over √n on n − 1 degrees of freedom.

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
    values, counts = rows.values[0], np.where(rows.counts > 0, rows.counts, np.nan)
    # From each group's least value, so that ties leave exactly 0.
    least = rows.fold(np.minimum, values, np.nan)
    above = values - rows.spread(least)
    rise = rows.total(above) / counts
    squares = rows.total((above - rows.spread(rise)) ** 2)
    if not squares.any():
        raise ValueError("y must vary within at least one group, or nothing shows its noise")

    df = np.maximum(rows.counts - 1.0, 0.0)
    varied = squares > 0
    usual = max(squares[varied].min(), np.median(squares[varied] / df[varied]))
    own = np.where(varied, squares, usual / 2) / np.maximum(df, 1)
    se = np.sqrt(np.where(df > 0, own, squares.sum() / df.sum()) / counts)
    df[rows.counts == 1] = _NO_DF
    return collect(rows, ["mean"], np.array([[least + rise, se, df]]))
