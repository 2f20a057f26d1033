"""The labels that a fit knows, and rows recoded to them.

A fit knows the categories that have a usable row, and every group. Groups with no usable row come
last: nothing is fitted to them, and they are scored without shrinkage.
"""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from empbayes._core.definition import NEW_LEVEL
from empbayes._support.arrays import Floats
from empbayes._support.faults import RowError
from empbayes.data.labels import (
    UNSEEN,
    Codes,
    Label,
    Matcher,
    in_order,
    recode,
    warn_of_lookalikes,
    warn_of_measurements,
)
from empbayes.data.lumps import Lumps
from empbayes.data.schema import Schema
from empbayes.data.table import RowCounts, Table

MOST_LEVELS = 1_000_000


@dataclass(frozen=True)
class Census:
    """What some rows hold. Censuses of batches add up to the census of the whole."""

    layout: Schema  # its labels are those of one batch, and are not used
    counts: RowCounts
    levels: tuple[frozenset[Label], ...]  # by covariate, in usable rows
    rows: Counter[Label | None]  # usable rows by group; the key is None without groups
    weight: dict[Label | None, float]
    lumps: Lumps

    @staticmethod
    def of(table: Table) -> Census:
        usable, schema = table.usable, table.schema
        columns = table.covariates.T if usable.all() else table.covariates[usable].T
        levels = tuple(
            _held(each.levels, columns[position].astype(np.intp)) if each.levels else frozenset()
            for position, each in enumerate(schema.covariates)
        )
        weights = None if table.weights is None else table.weights[usable]
        rows: dict[Any, Any] = {None: table.counts.usable}
        weight: dict[Any, float] = {} if weights is None else {None: float(weights.sum())}
        if table.group is not None and schema.groups is not None:
            codes = table.group[usable]
            rows = dict.fromkeys(schema.groups, 0) | _tally(schema.groups, codes)
            weight = {} if weights is None else _tally(schema.groups, codes, weights)
        census = Census(schema, table.counts, levels, Counter(rows), weight, table.lumps)
        return census._within_limits()

    def __add__(self, other: Census) -> Census:
        self.rows.update(other.rows)
        self.weight.update({key: self.weight.get(key, 0.0) + w for key, w in other.weight.items()})
        levels = tuple(map(frozenset.union, self.levels, other.levels))
        layout = self.layout if self.counts.usable else other.layout
        counts, lumps = self.counts + other.counts, self.lumps + other.lumps
        return Census(layout, counts, levels, self.rows, self.weight, lumps)._within_limits()

    def schema(self) -> Schema:
        covariates = tuple(
            each if each.levels is None else replace(each, levels=in_order(levels))
            for each, levels in zip(self.layout.covariates, self.levels, strict=True)
        )
        groups = None
        if self.layout.groups is not None:
            found = in_order(label for label in self.rows if label is not None)
            groups = tuple(sorted(found, key=lambda label: self.rows[label] == 0))
            warn_of_lookalikes(groups, "by")
        for each in covariates:
            if each.levels and isinstance(each.levels[-1], str):  # text comes last
                warn_of_lookalikes(each.levels, f"covariate {each.name!r}")
                warn_of_measurements(each.levels, f"covariate {each.name!r}")
        return replace(self.layout, covariates=covariates, groups=groups)

    def mean_weights(self, schema: Schema) -> Floats:
        """One for each group that has a usable row."""
        fitted = (key for key in schema.groups or (None,) if self.rows[key])
        return np.array([self.weight.get(key, self.rows[key]) / self.rows[key] for key in fitted])

    def _within_limits(self) -> Census:
        for each, levels in zip(self.layout.covariates, self.levels, strict=True):
            if len(levels) > MOST_LEVELS:
                raise ValueError(
                    f"covariate {each.name!r} has more than {MOST_LEVELS:,} categories, which is "
                    "the limit: pass numbers as numbers"
                )
        return self


def conform(table: Table, schema: Schema, *, strict: bool) -> Table:
    """The same rows, coded by the labels of `schema`.

    A label that it lacks does not matter in a row that is missing or exact. In any other row it is
    an error if `strict`, and otherwise makes the row missing; but a schema may take new levels.
    """
    if table.schema is schema or table.schema == schema:
        return table
    group, covariates = table.group, table.covariates.copy()
    if group is not None:
        group = _translate(
            table, group, table.schema.groups or (), schema.matchers[-1], "by", strict
        )
    for position, known in enumerate(schema.covariates):
        if known.levels is not None:
            codes = np.nan_to_num(covariates[:, position], nan=-1).astype(np.int32)
            own, name = table.schema.covariates[position].levels, f"covariate {known.name!r}"
            if schema.new_levels:
                found = map(schema.matchers[position].code, own or ())
                codes = recode(codes, [NEW_LEVEL if code == UNSEEN else code for code in found])
            else:
                codes = _translate(table, codes, own or (), schema.matchers[position], name, strict)
            covariates[:, position] = np.where(codes == -1, np.nan, codes)
    return replace(table, group=group, covariates=covariates, schema=schema)


def _translate(
    table: Table, codes: Codes, own: tuple[Label, ...], known: Matcher, name: str, strict: bool
) -> Codes:
    new_codes = list(map(known.code, own))
    translated = recode(codes, new_codes)
    if UNSEEN in new_codes:
        unseen = translated == UNSEEN
        translated[unseen] = np.where(table.se[unseen] == 0, 0, -1)  # any prior serves an exact row
        needs_prior = unseen & ~table.missing & (table.se > 0)
        if strict and needs_prior.any():
            row = int(np.argmax(needs_prior))
            raise RowError(name, "has a label unseen in the fit", row, own[codes[row]])
    return translated


def _held(found: tuple[Label, ...], codes: NDArray[Any]) -> frozenset[Label]:
    return frozenset(compress(found, np.bincount(codes).tolist()))


def _tally(
    found: tuple[Label, ...], codes: NDArray[Any], weights: Floats | None = None
) -> dict[Label, Any]:
    totals = np.bincount(codes, weights, minlength=len(found)).tolist()
    return {label: total for label, total in zip(found, totals, strict=True) if total}
