"""Validated matrices, with their rows' covariates and groups."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from empbayes._core import joint
from empbayes._support.arrays import Bools, Floats, Ints
from empbayes._support.faults import RowError
from empbayes._support.results import read_only
from empbayes.data import Schema, Table
from empbayes.data.coding import Census, conform
from empbayes.data.columns import look_up, origin_of
from empbayes.data.reading import read_rows
from empbayes.data.request import Request
from empbayes.joint.request import JointRequest, cell_argument


@dataclass(frozen=True, eq=False)
class JointTable:
    """The matrices are copies of the caller's."""

    estimate: Floats
    se: Floats | None
    error_correlation: Floats | None
    error_cov: Floats | None
    design: Table  # its own estimates only mark, by NaN, the rows that a fit cannot use

    def __len__(self) -> int:
        return len(self.estimate)

    @property
    def missing(self) -> Bools:
        """The rows that lack a cell, a covariate or their group."""
        return self.design.missing | np.isnan(self.estimate).any(axis=1)

    def rows(self) -> joint.Rows:
        errors = self.se, self.error_correlation, self.error_cov
        return joint.Rows(self.estimate, *errors, self.design.covariates, self.design.group)

    def take(self, rows: Ints) -> JointTable:
        se, cov = (None if each is None else each[rows] for each in (self.se, self.error_cov))
        design = self.design.take(rows)
        return JointTable(self.estimate[rows], se, self.error_correlation, cov, design)

    def conformed(self, schema: Schema, *, strict: bool) -> JointTable:
        """Coded by the labels of `schema`, as `conform` does it."""
        design = replace(self.design, estimate=np.zeros(len(self))) if strict else self.design
        return replace(self, design=conform(design, schema, strict=strict))


def read_joint(request: JointRequest, data: Any) -> JointTable:
    """With the labels that these rows hold."""
    columns = {name: look_up(each, name, data) for name, each in request.columns().items()}
    origin = origin_of(columns, data)
    for j, name in enumerate(request.names):
        given = (columns.get(cell_argument(role, name), 1.0) for role in ("estimate", "se"))
        cells = _read_column(name, *given)
        if j == 0:
            estimate, se = (np.empty((len(cells), len(request.names))) for _ in range(2))
        estimate[:, j], se[:, j] = cells.estimate, cells.se
    if (cov := request.error_cov) is not None:
        if cov.shape != (shape := (*estimate.shape, estimate.shape[1])):
            raise ValueError(f"error_cov must have shape {shape}; got {cov.shape}")
        se = np.diagonal(cov, axis1=1, axis2=2)
    # A negative variance is left for the core to refuse.
    usable = (np.isfinite(estimate) & np.isfinite(se) & (se != 0)).any(axis=1)
    design = read_rows(replace(request.design, estimate=np.where(usable, 0.0, np.nan)), data)
    return JointTable(
        read_only(estimate),
        read_only(se) if cov is None else None,
        request.error_correlation,
        cov,
        replace(design, origin=origin),
    )


def _read_column(name: str, estimate: Any, se: Any) -> Table:
    try:
        return read_rows(Request(estimate=estimate, se=se))
    except RowError as error:
        argument = cell_argument(error.argument, name)
        raise RowError(argument, error.rule, error.row, error.value) from None


def schema_for_fit(census: Census) -> Schema:
    """Without the groups that have no usable cell."""
    if census.counts.usable == 0:
        raise ValueError(
            f"no usable cell in {census.counts.total} rows: each is missing, has an se of 0 or "
            "infinity, or lacks a covariate or its group"
        )
    schema = census.schema()
    if schema.groups is None:
        return schema
    return replace(schema, groups=tuple(label for label in schema.groups if census.rows[label]))
