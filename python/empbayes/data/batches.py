"""Rows as a fit sees them: batches, sorted by group."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import cached_property
from operator import itemgetter
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from empbayes._core.definition import LOG_SE
from empbayes._support.arrays import Floats, Ints
from empbayes.data.source import Source

Rows = TypeVar("Rows", bound="Grouped")


def offsets_of(counts: NDArray[Any]) -> Ints:
    """Where each of several runs starts, and where the last ends."""
    offsets = np.zeros(len(counts) + 1, dtype=np.int64)
    counts.cumsum(out=offsets[1:])
    return offsets


@dataclass(frozen=True, kw_only=True)
class Grouped:
    """Rows sorted by group: group g is `offsets[g]:offsets[g + 1]`, and may be empty."""

    offsets: Ints
    weights: Floats | None = None  # positive, with mean 1 in each group; None for all ones

    @property
    def groups(self) -> int:
        return len(self.offsets) - 1

    @cached_property
    def counts(self) -> Ints:
        return self.offsets[1:] - self.offsets[:-1]

    def group_of_rows(self) -> Ints:
        return np.repeat(np.arange(self.groups), self.counts)

    def apply(self: Rows, change: Callable[[Any], Any], offsets: Ints) -> Rows:
        """The rows that `change` makes of every column."""
        columns = {each.name: getattr(self, each.name) for each in fields(self)[1:]}
        changed = {name: change(each) for name, each in columns.items() if each is not None}
        return type(self)(offsets=offsets, **changed)

    def take(self: Rows, rows: NDArray[Any] | slice, offsets: Ints) -> Rows:
        return self.apply(itemgetter(rows), offsets)

    def spread(self, values: Floats) -> Floats:
        """From one value per group (on the first axis) to one per row."""
        return np.repeat(values, self.counts, axis=0)

    def fold(self, operation: np.ufunc, values: Floats, empty: float) -> Floats:
        """Reduce the rows (the first axis) of each group; a group with none gets `empty`."""
        if self.counts.all():
            return operation.reduceat(values, self.offsets[:-1], axis=0, dtype=np.float64)
        filled = self.counts > 0
        folded = np.full((self.groups, *values.shape[1:]), empty, dtype=np.float64)
        folded[filled] = operation.reduceat(values, self.offsets[:-1][filled], axis=0)
        return folded

    def total(self, values: Floats) -> Floats:
        """Each group's sum of `values` times the rows' weights."""
        weighted = values if self.weights is None else (values.T * self.weights).T
        return self.fold(np.add, weighted, 0.0)


@dataclass(frozen=True, kw_only=True)
class Batch(Grouped):
    """Usable rows only: everything is finite and se is positive."""

    estimate: Floats
    se: Floats
    covariates: Floats  # (rows, columns), in the schema's order; a category is its code 0, 1, ...
    df: Floats | None = None  # may be infinite
    tallies: Floats | None = None  # the counts that the estimate and se were computed from
    # With df, the shape sees copies of each row at several true errors: this is each over se.
    widening: Floats | None = None

    @cached_property
    def log_se(self) -> Floats:
        return np.log(self.se)

    def input(self, input: int) -> Floats:
        """A term's input: a covariate, or log se."""
        return self.log_se if input == LOG_SE else self.covariates[:, input]


@dataclass(frozen=True, kw_only=True)
class Standardised(Grouped):
    """Rows in the units of tau."""

    z: Floats  # (estimate − m) / s
    nu: Floats  # se / s
    zero: Floats  # −m / s, where theta is 0
    se: Floats


def larger(first: Floats, second: Floats) -> Floats:
    """Merges summaries that are maxima."""
    return np.maximum(first, second)


@dataclass(frozen=True)
class Extent:
    """Each group's size and range, from one pass."""

    rows: Ints
    weight: Floats
    lowest_log_se: Floats
    highest_log_se: Floats
    lowest_estimate: Floats
    highest_estimate: Floats

    @staticmethod
    def of(batch: Batch) -> Extent:
        ones = batch.weights is None
        return Extent(
            batch.counts,
            batch.counts.astype(np.float64) if ones else batch.total(np.ones(len(batch.se))),
            batch.fold(np.minimum, batch.log_se, np.inf),
            batch.fold(np.maximum, batch.log_se, -np.inf),
            batch.fold(np.minimum, batch.estimate, np.inf),
            batch.fold(np.maximum, batch.estimate, -np.inf),
        )

    def __add__(self, other: Extent) -> Extent:
        return Extent(
            self.rows + other.rows,
            self.weight + other.weight,
            np.minimum(self.lowest_log_se, other.lowest_log_se),
            np.maximum(self.highest_log_se, other.highest_log_se),
            np.minimum(self.lowest_estimate, other.lowest_estimate),
            np.maximum(self.highest_estimate, other.highest_estimate),
        )


@dataclass(frozen=True)
class Job:
    """What an estimator knows before its first pass. Every group has at least one row."""

    extent: Extent
    threads: int  # 0 for every core

    @property
    def groups(self) -> int:
        return len(self.extent.rows)

    def over(self, source: Source[Batch]) -> Job:
        """For the same rows, changed or copied."""
        return Job(replace(source.reduce(Extent.of), rows=self.extent.rows), self.threads)
