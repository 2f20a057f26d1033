"""The covariates' slopes in a fitted model."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from empbayes._core.definition import FitRecord
from empbayes._support.arrays import Floats
from empbayes._support.report import TextTable, preview
from empbayes._support.results import Result
from empbayes.data import Label
from empbayes.data.frames import Origin
from empbayes.model.handles import Handle

_MOST_SHOWN = 60


class Coefficient(NamedTuple):
    """A slope and its standard error: numbers, or with `by=` arrays over the groups."""

    estimate: Floats
    se: Floats


class Coefficients(Result, Mapping[str, Coefficient]):
    """Each covariate's slope in the prior's location, by name; `Model.coefficients` gives one.

    Attributes
    ----------
    names : tuple of str
        The covariates. A category has one name for each level but its first.
    groups : tuple of labels or None
        The groups that were fitted.
    estimate, se : ndarray of shape (names,) or (groups, names)
        The slopes and their standard errors; NaN for a column that was dropped.

    Examples
    --------
    >>> import numpy as np
    >>> import empbayes as eb
    >>> rng = np.random.default_rng(0)
    >>> se = rng.uniform(0.5, 2.0, 1000)
    >>> theta = rng.normal(np.log(se), 1.0)
    >>> estimate = rng.normal(theta, se)
    >>> x = rng.normal(size=1000)
    >>> slope, error = eb.fit(estimate + 2 * x, se, covariates={"x": x}).coefficients["x"]
    >>> bool(abs(slope - 2) < 3 * error)
    True
    """

    names: tuple[str, ...]
    groups: tuple[Label, ...] | None
    estimate: Floats
    se: Floats

    def __init__(self, handle: Handle, labels: tuple[Label, ...] | None) -> None:
        fit, groups = handle.description.fit or FitRecord(), handle.parameters.groups
        values = np.reshape([fit.slopes, fit.slope_errors], (2, groups, len(fit.slope_names)))
        estimate, se = values[:, 0] if labels is None else values
        names = tuple(fit.slope_names)
        self._set(names=names, groups=labels and labels[:groups], estimate=estimate, se=se)

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Coefficients)
            and (self.names, self.groups) == (other.names, other.groups)
            and np.array_equal([self.estimate, self.se], [other.estimate, other.se], equal_nan=True)
        )

    def __len__(self) -> int:
        return len(self.names)

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __getitem__(self, name: str) -> Coefficient:
        if name not in self.names:
            raise KeyError(name)
        position = self.names.index(name)
        return Coefficient(self.estimate.T[position], self.se.T[position])

    def to_frame(self) -> Any:
        """Give the slopes as a data frame.

        Returns
        -------
        data frame
            With the columns covariate, estimate and se, after group where there is one.

        Examples
        --------
        >>> import empbayes as eb
        >>> model = eb.fit([1.0, 2.0, 6.0, 7.0], 1.0, covariates={"x": [0, 1, 2, 3]})
        >>> list(model.coefficients.to_frame().columns)
        ['covariate', 'estimate', 'se']
        """
        return Origin().frame(self._columns(self.estimate.size))

    def _report(self) -> TextTable:
        shown, notes = preview(self.estimate.size, "slopes", _MOST_SHOWN)
        columns = self._columns(shown)
        if self.groups is not None:
            columns["group"] = list(map(str, columns["group"]))
        if np.isnan(self.estimate).any():
            notes.append("NaN: dropped from the regression, as constant or collinear.")
        if not self.names:
            return TextTable("No covariates have slopes.", (), ())
        return TextTable.of("Slopes of the prior mean", columns, notes)

    def _columns(self, rows: int) -> dict[str, Any]:
        group, name = np.divmod(np.arange(rows), max(len(self.names), 1))
        columns: dict[str, Any] = {}
        if self.groups is not None:
            columns["group"] = np.array(self.groups, dtype=object)[group].tolist()
        columns["covariate"] = np.array(self.names, dtype=object)[name].tolist()
        return {**columns, "estimate": self.estimate.ravel()[:rows], "se": self.se.ravel()[:rows]}
