"""One estimate for each group, with its standard error."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from empbayes._support.arrays import Floats, Ints
from empbayes._support.errors import warn
from empbayes._support.faults import brief
from empbayes._support.report import TextTable
from empbayes._support.results import Result
from empbayes.data import Estimates
from empbayes.data.frames import Origin
from empbayes.data.units import GROUP
from empbayes.populations.rows import GroupedRows

_SHOWN_GROUPS = 10
_FIGURES = ("estimate", "se", "df", "shared_se")
_NOTABLE_SHARED = 0.25  # of the median se


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class GroupEstimates(Result, Estimates):
    """An estimate for each group, to pass alone to `shrink`, `fit` or `transfer`.

    `found[name]` picks one of several coefficients.

    Attributes
    ----------
    group : ndarray of shape (groups,)
        The labels, sorted.
    estimate, se, df : ndarray of shape (groups,) or (groups, coefficients)
        The estimate is NaN where the group's rows do not determine it, and se also where they leave
        no degrees of freedom.
    shared_se : ndarray of the same shape
        The sd of an error that moves all the estimates alike, and that `se` leaves out. It is 0
        but for intercepts with common slopes.
    rows : ndarray of shape (groups,)
        The number of complete rows in each group.
    coefficients : tuple of str
        The names of what was estimated.

    Examples
    --------
    >>> import numpy as np
    >>> import empbayes as eb
    >>> x = np.tile([0.0, 1.0, 2.0, 3.0], 2)
    >>> y = [0.1, 0.9, 2.1, 2.9, 0.0, 2.1, 3.9, 6.0]
    >>> found = eb.ols_by_group(y, x, ["a"] * 4 + ["b"] * 4)
    >>> found.group.tolist(), found.df
    (['a', 'b'], array([2., 2.]))
    """

    df: Floats
    shared_se: Floats
    group: NDArray[Any]
    rows: Ints
    coefficients: tuple[str, ...]
    origin: Origin

    def __len__(self) -> int:
        return len(self.group)

    __iter__ = None  # the length counts groups, but indexing picks a coefficient

    def __getitem__(self, coefficient: int | str) -> GroupEstimates:
        """One of several coefficients, by its name or its position among them."""
        names = self.coefficients
        if coefficient not in (*names, *range(-len(names), len(names))):
            raise KeyError(f"no coefficient {coefficient!r} among {brief(list(names))}")
        at = names.index(coefficient) if isinstance(coefficient, str) else coefficient
        figures = {name: np.c_[getattr(self, name)][:, at] for name in _FIGURES}
        return replace(self, coefficients=(names[at],), **figures)

    @property
    def not_estimable(self) -> NDArray[Any]:
        """The labels of the groups that lack an estimate or a standard error."""
        return self.group.compress(np.isnan(np.c_[self.se]).any(axis=1))

    def split(self, label: object) -> tuple[GroupEstimates, GroupEstimates]:
        """Set one group apart from the others, as `transfer` takes them.

        Parameters
        ----------
        label : label
            One of `group`.

        Returns
        -------
        others, own : GroupEstimates
            The other groups, and this one.

        Examples
        --------
        >>> import numpy as np
        >>> import empbayes as eb
        >>> x = np.tile([0.0, 1.0, 2.0, 3.0], 2)
        >>> y = [0.1, 0.9, 2.1, 2.9, 0.0, 2.1, 3.9, 6.0]
        >>> found = eb.ols_by_group(y, x, ["a"] * 4 + ["b"] * 4)
        >>> others, own = found.split("b")
        >>> own.estimate.round(2)
        array([1.98])
        """
        if label not in self.group.tolist():
            raise ValueError(f"label must be one of {brief(self.group.tolist())}; got {label!r}")
        chosen = np.arange(len(self)) == self.group.tolist().index(label)
        fields = (*_FIGURES, "group", "rows")
        others, own = (
            replace(
                self,
                origin=replace(self.origin, units=self.origin.units.subset(np.flatnonzero(kept))),
                samples=self.samples and self.samples.of_groups(kept),
                **{name: getattr(self, name)[kept] for name in fields},
            )
            for kept in (~chosen, chosen)
        )
        return others, own

    def to_frame(self) -> Any:
        """Give the estimates as a data frame.

        Returns
        -------
        data frame
            Of the kind that came in, with a row for each group. It starts with the ids under their
            own names; `group` holds them, or else the labels.

        Examples
        --------
        >>> import numpy as np
        >>> import empbayes as eb
        >>> x = np.tile([0.0, 1.0, 2.0, 3.0], 2)
        >>> y = [0.1, 0.9, 2.1, 2.9, 0.0, 2.1, 3.9, 6.0]
        >>> found = eb.ols_by_group(y, x, ["a"] * 4 + ["b"] * 4)
        >>> list(found.to_frame().columns)
        ['group', 'rows', 'estimate', 'se', 'df']
        """
        columns = self._columns()
        if GROUP in self.origin.units.columns:
            del columns[GROUP]
        return self.origin.frame(columns)

    def _columns(self) -> dict[str, Any]:
        columns: dict[str, Any] = {"group": self.group.tolist(), "rows": self.rows}
        for at, name in enumerate(self.coefficients):
            suffix = f"_{name}" if self.estimate.ndim == 2 else ""
            for field in ("estimate", "se", "df"):
                columns[field + suffix] = getattr(self[at], field)
        return columns

    def _report(self) -> TextTable:
        columns = {**self._columns(), "group": list(map(str, self.group[:_SHOWN_GROUPS]))}
        title = f"{', '.join(self.coefficients)} in {len(self):,} groups"
        return TextTable.of(title, columns, self._faults())

    def _faults(self) -> list[str]:
        return self._lacking() + self._shared()

    def _shared(self) -> list[str]:
        known = (self.shared_se > 0) & (self.se >= 0)
        if not known.any() or self.shared_se.max() < _NOTABLE_SHARED * np.median(self.se[known]):
            return []
        return [
            f"the intercepts share an error of sd {self.shared_se.max():.2g}, from carrying the "
            "common slopes to X = 0, and se leaves it out. Comparisons between groups hold; for "
            "intervals on their levels, subtract each control's mean from it"
        ]

    def _lacking(self) -> list[str]:
        lacking = self.not_estimable
        if not len(lacking):
            return []
        no_estimate = int(np.isnan(np.c_[self.estimate]).any(axis=1).sum())
        return [
            f"{len(lacking)} of {len(self)} groups have NaN: not estimable in {no_estimate}, no "
            f"degrees of freedom for se in {len(lacking) - no_estimate}: {brief(lacking.tolist())}"
        ]


def collect(
    rows: GroupedRows, names: Sequence[str], results: Floats, *, several: bool = False
) -> GroupEstimates:
    """From `results`, which is (coefficients, estimate / se / df / any shared se, groups).

    Warns of any NaN, and of a large shared error.
    """
    estimate, se, df, *shared = results.transpose(1, 2, 0) if several else results[0]
    one_type = len(set(map(type, rows.labels))) == 1
    collected = GroupEstimates(
        estimate=estimate,
        se=se,
        df=df,
        shared_se=shared[0] if shared else np.zeros_like(se),
        group=np.array(rows.labels, dtype=None if one_type else object),
        rows=rows.counts,
        coefficients=tuple(names),
        origin=rows.origin,
    )
    for fault in collected._faults():
        warn(fault)
    return collected
