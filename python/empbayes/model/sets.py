"""`Sets`: one union of intervals per row."""

from __future__ import annotations

import operator
from collections.abc import Iterator
from typing import SupportsIndex

import numpy as np
from numpy.typing import ArrayLike

from empbayes._support.arrays import Bools, Floats, Ints
from empbayes._support.report import TextTable, cell_text, preview
from empbayes._support.results import Result, lazy, read_only
from empbayes.data.columns import check_aligned, numbers
from empbayes.data.frames import PLAIN, Origin, index_of

_PIECES_SHOWN = 4


class Sets(Result):
    """For each row, a union of disjoint closed intervals in increasing order.

    `Posterior.hpd` and `Posterior.region` return one. `sets[i]` is row i's (k, 2) array of pieces.
    A set may have several pieces, or none. A point mass is a piece of zero length, and a missing
    row has one piece of NaN.

    Parameters
    ----------
    offsets : ndarray of shape (rows + 1,)
        Row i has the pieces from `offsets[i]` up to `offsets[i + 1]`.
    lower, upper : ndarray of shape (pieces,)
        The ends of all the rows' pieces.
    origin : Origin, optional
        The rows' data frame, against whose index arguments are checked.

    Attributes
    ----------
    pieces : ndarray of shape (pieces, 2)
        All the rows' pieces, end to end.

    Examples
    --------
    >>> import empbayes as eb
    >>> sets = eb.Model(eb.Prior(1, [-3, 3], 0.5)).posterior([0.0], 3.0).hpd()
    >>> sets[0].round(1)
    array([[-3.9, -2. ],
           [ 2. ,  3.9]])
    """

    offsets: Ints
    pieces: Floats
    _origin: Origin

    def __init__(self, offsets: Ints, lower: Floats, upper: Floats, origin: Origin = PLAIN) -> None:
        self._set(offsets=np.array(offsets), pieces=np.column_stack([lower, upper]), _origin=origin)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, row: SupportsIndex) -> Floats:
        position = operator.index(row)
        if not -len(self) <= position < len(self):
            raise IndexError(f"row {position} is out of range for {len(self)} sets")
        position %= len(self)
        return self.pieces[self.offsets[position] : self.offsets[position + 1]]

    def __iter__(self) -> Iterator[Floats]:
        return map(self.__getitem__, range(len(self)))

    @lazy
    def counts(self) -> Ints:
        """ndarray of shape (rows,): Each row's number of pieces."""
        return read_only(np.diff(self.offsets))

    @lazy
    def empty(self) -> Bools:
        """ndarray of shape (rows,): Whether the set holds nothing; False for a missing row."""
        return read_only(self.counts == 0)

    @lazy
    def length(self) -> Floats:
        """ndarray of shape (rows,): The total length of the pieces; 0 for an empty set."""
        lower, upper = self.pieces.T
        return self._per_row(np.add.reduceat(upper - lower, self._starts), 0.0)

    @lazy
    def lower(self) -> Floats:
        """ndarray of shape (rows,): The set's least point; NaN for an empty set."""
        return self._per_row(self.pieces[self._starts, 0], np.nan)

    @lazy
    def upper(self) -> Floats:
        """ndarray of shape (rows,): The set's greatest point; NaN for an empty set."""
        return self._per_row(self.pieces[self.offsets[1:][~self.empty] - 1, 1], np.nan)

    def contains(self, theta: ArrayLike) -> Bools:
        """Tell whether each row's set holds a value.

        Parameters
        ----------
        theta : float, array-like of shape (rows,) or str
            One value, one for each row, or the name of a column of the rows' data.

        Returns
        -------
        ndarray of bool, of shape (rows,)
            False for a missing row.

        Examples
        --------
        >>> import empbayes as eb
        >>> post = eb.Model(eb.Prior(1, 0, 1)).posterior([-1.0, 0.0, 3.0], 1.0)
        >>> post.hpd().contains(0)
        array([ True,  True, False])
        """
        values = per_row(theta, "theta", len(self), self._origin)
        if len(values) == len(self):
            values = np.repeat(values, self.counts)
        inside = (self.pieces[:, 0] <= values) & (values <= self.pieces[:, 1])
        held = np.zeros(len(self), dtype=np.bool_)
        held[~self.empty] = np.logical_or.reduceat(inside, self._starts)
        return read_only(held)

    @lazy
    def _starts(self) -> Ints:
        """The first piece of each set that has one."""
        return self.offsets[:-1][~self.empty]

    def _per_row(self, values: Floats, if_empty: float) -> Floats:
        spread = np.full(len(self), if_empty)
        spread[~self.empty] = values
        return read_only(spread)

    def _report(self) -> TextTable:
        shown, notes = preview(len(self), "rows")
        columns = {"length": self.length, "pieces": [_describe(self[row]) for row in range(shown)]}
        return TextTable.of("Sets", self._origin.row_names("row", shown) | columns, notes)


def per_row(values: object, name: str, rows: int, origin: Origin) -> Floats:
    """An argument that is one value, one per row, or a name in the rows' data."""
    values = origin.align(values, name, origin.data)
    array = numbers(values, name, origin.data)
    if len(array) not in (1, rows):
        raise ValueError(f"{name} must be one value or one per row ({rows}); got {len(array)}")
    if (
        origin.index is not None
        and index_of(values) is not None
        and len(origin.index) == len(array)
    ):
        check_aligned({"the rows": origin.index.to_series(), name: values})
    return array


def _describe(pieces: Floats) -> str:
    texts = [
        f"{{{cell_text(lower)}}}" if lower == upper else f"[{cell_text(lower)}, {cell_text(upper)}]"
        for lower, upper in pieces[:_PIECES_SHOWN]
    ]
    if len(pieces) > _PIECES_SHOWN:
        texts.append(f"and {len(pieces) - _PIECES_SHOWN} more")
    return " ".join(texts) or "empty"
