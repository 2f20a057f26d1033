"""The covariates as columns of a regression, and its coefficients as terms and slopes."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from empbayes._support.arrays import Bools, Floats
from empbayes.data import Batch, Covariate, Job, Schema, Source
from empbayes.fitting.moments.base import Slopes
from empbayes.fitting.moments.indicators import Indicators
from empbayes.fitting.moments.products import Block, blocks, gram
from empbayes.model.terms import Term

MOST_COLUMNS = 4000
MOST_PRODUCTS = 200_000_000  # groups × columns²
MOST_EFFECTS = 20_000_000  # groups × categories: the model holds a value for each
_NAMES_IN_A_NOTE = 10


class Columns:
    """Columns of a regression, built a block of rows at a time. There is no intercept."""

    @property
    def width(self) -> int:
        raise NotImplementedError

    def matrix(self, batch: Batch, block: Block) -> Floats:
        """The columns on the block's rows."""
        raise NotImplementedError

    def products(self, batch: Batch, weights: Floats, leading: Floats) -> Floats:
        """Each group's Σ w a a', where a row's a is its `leading` columns and then these.

        w is `weights` times the rows' own weights.
        """
        first, size = leading.shape[1], leading.shape[1] + self.width
        root = np.sqrt(weights if batch.weights is None else weights * batch.weights)[:, None]
        total = np.zeros((batch.groups, size, size))
        for block in blocks(batch, size):
            matrix = np.empty((block.offsets[-1], size))
            np.multiply(leading[block.rows], root[block.rows], out=matrix[:, :first])
            np.multiply(self.matrix(batch, block), root[block.rows], out=matrix[:, first:])
            total[block.members] += gram(block, matrix)
        return total

    def predict(self, batch: Batch, coefficients: Floats) -> Floats:
        """Each row's columns times its group's `coefficients`, which are (groups, width)."""
        fitted = np.empty(len(batch.se))
        for block in blocks(batch, self.width):
            matrix = self.matrix(batch, block)
            fitted[block.rows] = np.einsum("...j,...j->...", matrix, block.select(coefficients))
        return fitted


@dataclass(frozen=True)
class Design(Columns):
    """A column for each number, and each category's `Indicators`, centred by group."""

    covariates: tuple[Covariate, ...]  # the schema's, less the auxiliary ones
    categories: dict[int, Indicators]  # by position
    centre: Floats  # (groups, width)

    @staticmethod
    def fit(
        source: Source[Batch],
        job: Job,
        schema: Schema,
        weigh: Callable[[Batch], Floats] | None = None,
    ) -> Design:
        """Centre on the means under `weigh`. It takes no pass if there are no columns."""
        covariates = schema.predictors
        categories = find_categories(source, job, covariates)
        width = len(covariates) + sum(each.width - 1 for each in categories.values())
        check_size(job.groups, width)
        uncentred = Design(covariates, categories, np.zeros((job.groups, width)))
        if width == 0:
            return uncentred
        sums = source.reduce(partial(uncentred._sums, weigh))
        return replace(uncentred, centre=sums[:, 1:] / sums[:, :1])

    @property
    def width(self) -> int:
        return int(self.centre.shape[1])

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(name for covariate in self.covariates for name in covariate.column_names)

    @cached_property
    def spans(self) -> tuple[slice, ...]:
        """Each covariate's columns."""
        parts = map(self.categories.get, range(len(self.covariates)))
        ends = np.cumsum([0, *(1 if each is None else each.width for each in parts)]).tolist()
        return tuple(map(slice, ends[:-1], ends[1:]))

    def matrix(self, batch: Batch, block: Block) -> Floats:
        return self._uncentred(batch, block) - block.select(self.centre)

    def terms(self, coefficients: Floats) -> tuple[Term, ...]:
        """Terms that sum to `predict`; a dropped column's coefficient must be 0."""
        terms = []
        for position, span in enumerate(self.spans):
            own, centre = coefficients[:, span], self.centre[:, span]
            if position in self.categories:
                mean = np.sum(own * centre, axis=1, keepdims=True)
                terms.append(Term.levels(position, self.categories[position].by_level(own) - mean))
            else:
                terms.append(Term.polynomial(position, centre[:, 0], np.pad(own, ((0, 0), (1, 0)))))
        return tuple(terms)

    def slopes(self, coefficients: Floats, variances: Floats, kept: Bools) -> Slopes | None:
        """All three are (groups, width). None if there are no columns."""
        if not self.names:
            return None
        values = map(self._by_name, (coefficients, np.sqrt(np.maximum(variances, 0.0))))
        return Slopes(self.names, *np.where(self._by_name(kept), list(values), np.nan))

    def notes(self, kept: Bools) -> tuple[str, ...]:
        """The summary's line on dropped columns, if there are any."""
        return dropped_notes(self.names, self._by_name(kept))

    def _by_name(self, values: NDArray[Any]) -> NDArray[Any]:
        """From each group's own columns to one for each of `names`."""
        parts = [values[:, span] for span in self.spans]
        for position, category in self.categories.items():
            parts[position] = category.by_level(parts[position])[:, 1:]
        return np.hstack([values[:, :0], *parts])

    def _uncentred(self, batch: Batch, block: Block) -> Floats:
        values = batch.covariates[block.rows, : len(self.covariates)]
        if not self.categories:
            return values
        matrix = np.empty((len(values), self.width))
        for at, span in enumerate(self.spans):
            category = self.categories.get(at)
            matrix[:, span] = category.matrix(batch, block) if category else values[:, at, None]
        return matrix

    def _sums(self, weigh: Callable[[Batch], Floats] | None, batch: Batch) -> Floats:
        """Each group's weight, then the weighted sum of each column."""
        weights = np.ones(len(batch.se)) if weigh is None else weigh(batch)
        sums = np.zeros((batch.groups, 1 + self.width))
        sums[:, 0] = batch.total(weights)
        if batch.weights is not None:
            weights = weights * batch.weights
        for block in blocks(batch, self.width):
            weighted = self._uncentred(batch, block) * weights[block.rows, None]
            sums[block.members, 1:] += block.fold(np.add, weighted, 0.0)
        return sums


def find_categories(
    source: Source[Batch], job: Job, covariates: tuple[Covariate, ...]
) -> dict[int, Indicators]:
    levels = {at: len(c.levels) for at, c in enumerate(covariates) if c.levels is not None}
    if job.groups * sum(levels.values()) > MOST_EFFECTS:
        raise ValueError(
            f"covariates have {sum(levels.values()):,} categories, and there are {job.groups:,} "
            f"groups; the limit is {MOST_EFFECTS:,} for groups × categories"
        )
    return {at: Indicators.find(source, job.groups, at, count) for at, count in levels.items()}


def check_size(groups: int, width: int) -> None:
    if width > MOST_COLUMNS or groups * width**2 > MOST_PRODUCTS:
        raise ValueError(
            f"covariates make {width:,} columns in each of {groups:,} groups; the limits are "
            f"{MOST_COLUMNS:,} columns and {MOST_PRODUCTS:,} for groups × columns²"
        )


def dropped_notes(names: tuple[str, ...], kept: Bools) -> tuple[str, ...]:
    dropped = np.sum(~kept, axis=0)
    found = np.flatnonzero(dropped)
    if len(found) == 0:
        return ()
    listed = [
        names[j] if len(kept) == 1 else f"{names[j]} (in {dropped[j]:,} of {len(kept):,} groups)"
        for j in found[:_NAMES_IN_A_NOTE]
    ]
    if len(found) > _NAMES_IN_A_NOTE:
        listed.append(f"and {len(found) - _NAMES_IN_A_NOTE:,} more")
    return (f"Dropped as constant or collinear: {', '.join(listed)}",)
