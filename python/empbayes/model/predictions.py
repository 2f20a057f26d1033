"""The part of a model that is Python code: a regressor's predictions, as further covariates."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from empbayes._support.arrays import Floats, Ints


class CrossFit(NamedTuple):
    """A regressor whose prediction for a row, old or new, comes from a fit that left that row out.

    A model is shown a row's features, not which row it is, so its fold must follow from them. The
    fitted rows are put in order along one direction and dealt out in turn; another point takes the
    fold of the nearest. No unit or order of the rows changes the result.
    """

    centre: Floats
    direction: Floats
    boundaries: Floats
    fits: tuple[Any, ...]  # number k did not see fold k; none if the rows were too few
    mean: float

    def place(self, features: Floats) -> Floats:
        along: Floats = np.sum((features - self.centre) * self.direction, axis=1)
        return along

    def rank(self, features: Floats) -> Ints:
        return np.searchsorted(self.boundaries, self.place(features))

    def predict(self, features: Floats) -> Floats:
        predicted, rank = np.full(len(features), self.mean), self.rank(features)
        for fold, fit in enumerate(self.fits):
            if (rows := rank % len(self.fits) == fold).any():
                values = np.asarray(fit.predict(features[rows]), dtype=np.float64).ravel()
                if len(values) != rows.sum() or not np.isfinite(values).all():
                    raise ValueError(
                        "the regressor in moments must predict one finite number for each row"
                    )
                predicted[rows] = values
        return predicted


class Predictions(NamedTuple):
    """Columns numbered after the covariates: m and, where a regressor fits it, s²."""

    levels: list[int]  # of each covariate; 0 for a number
    se_ends: Floats | None  # (2, groups): a new se is held within them. None leaves se out
    fits: list[list[CrossFit]]  # by group, then by column

    def features(self, se: Floats, covariates: Floats, group: Ints) -> Floats:
        columns: list[Any] = []
        if self.se_ends is not None:
            columns.append(np.log(np.clip(se, *self.se_ends[:, group])))
        for values, levels in zip(covariates.T, self.levels, strict=True):
            columns.append(values[:, None] == np.arange(levels) if levels else values)
        return np.column_stack(columns).astype(np.float64, copy=False)

    def extend(self, se: Floats, covariates: Floats, group: Ints) -> Floats:
        """The covariates, then these columns: NaN in an incomplete row, 0 in an unfitted group."""
        derived = np.full((len(se), len(self.fits[0])), np.nan)
        derived[group >= len(self.fits)] = 0
        complete = np.flatnonzero(~np.isnan(se) & np.isfinite(covariates).all(axis=1))
        order = complete[np.argsort(group[complete], kind="stable")]
        offsets = np.searchsorted(group[order], np.arange(len(self.fits) + 1))
        for g in np.flatnonzero(np.diff(offsets)):
            rows = order[offsets[g] : offsets[g + 1]]
            matrix = self.features(se[rows], covariates[rows], group[rows])
            derived[rows] = np.column_stack([fit.predict(matrix) for fit in self.fits[g]])
        return np.column_stack([covariates, derived])
