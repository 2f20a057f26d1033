"""The covariates' slopes in a fitted model."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from empbayes._core.definition import FitRecord
from empbayes._support.arrays import Floats
from empbayes._support.report import TextTable, preview
from empbayes._support.results import Result, lazy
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
        The covariates. In the default method a category has a name such as "kind[a]" for every
        level, whose effect is about the mean of all levels. In the others it has one for each
        level but its first, whose effect is about that first.
    groups : tuple of labels or None
        The groups that were fitted.
    estimate, se : ndarray of shape (names,) or (groups, names)
        The slopes and their standard errors, which in the default method are posterior means and
        standard deviations. NaN for a column that was dropped, or a level that a group lacks.
    level_sd : dict from str to float or ndarray of shape (groups,)
        In the default method, the fitted standard deviation of each category's levels.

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
    level_sd: dict[str, Floats]

    def __init__(self, handle: Handle, labels: tuple[Label, ...] | None) -> None:
        fit, groups = handle.description.fit or FitRecord(), handle.parameters.groups
        values = np.reshape([fit.slopes, fit.slope_errors], (2, groups, len(fit.slope_names)))
        estimate, se = values[:, 0] if labels is None else values
        names = tuple(fit.slope_names)
        self._set(names=names, groups=labels and labels[:groups], estimate=estimate, se=se)
        self._set(level_sd={})
        if len(fit.level_sds):
            known = handle.description.covariates
            categories = [each.name for each in known if not each.auxiliary and each.levels]
            sds = fit.level_sds if labels is None else fit.level_sds.reshape(groups, -1).T
            self._set(level_sd=dict(zip(categories, sds, strict=True)))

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
        position = self._positions[name]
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

    @lazy
    def _positions(self) -> dict[str, int]:
        return {name: position for position, name in reversed(list(enumerate(self.names)))}

    def _report(self) -> TextTable:
        shown, notes = preview(self.estimate.size, "slopes", _MOST_SHOWN)
        columns = self._columns(shown)
        if self.groups is not None:
            columns["group"] = list(map(str, columns["group"]))
        if np.isnan(self.estimate).any():
            notes.append("NaN: dropped from the regression, as constant, collinear or absent.")
        for name, sd in self.level_sd.items() if self.groups is None else ():
            notes.append(f"The levels of {name} are shrunk: their fitted sd is {sd:.3g}.")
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
