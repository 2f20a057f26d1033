"""The populations that regions are wanted for, and the law of their estimates' errors."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from empbayes._core import LARGEST_VALUE, distributions
from empbayes._support.arrays import Floats
from empbayes._support.faults import brief
from empbayes.data import Dataset, Estimates, Extent, Job, Schema, Table, read_table
from empbayes.data.columns import is_scalar
from empbayes.data.frames import is_frame
from empbayes.fitting.noise import fit_variances, moderate

LEAVE_ONE_OUT = "leave-one-out"

# A target's se is its own, for it may come from another design. But with fewer degrees of freedom
# than this it could be tiny by chance, and borrows the rest from the other populations.
_LEAST_DF = 10.0


@dataclass(frozen=True, eq=False)
class Targets:
    """The rows as given, and as scored: `estimate`, with an error of `scale` times a t on `df`."""

    table: Table
    single: bool  # results are scalars
    estimate: Floats
    scale: Floats
    df: Floats
    smoothing: Floats  # the sd of the noise that was added to the estimate

    @staticmethod
    def of(table: Table, single: bool, populations: Dataset, *, pooled: bool) -> Targets:
        scale, df = table.se, own_df(table)
        if populations.has_df and (pooled or (df < _LEAST_DF).any()):
            source, first = populations.source, np.zeros(len(table), np.int64)
            priors = fit_variances(source, Job(source.reduce(Extent.of), 0), pooled=pooled)
            most = np.r_[np.inf] if pooled else np.maximum(_LEAST_DF - df, 0)
            scale, df = moderate(priors, first, table.se, df, most)
            if pooled:  # few values may show too little noise, but not too much
                scale = np.maximum(scale, table.se)
        return Targets(table, single, table.estimate, scale, df, np.zeros(len(table)))

    def half_width(self, score: Floats | float) -> Floats:
        """Of the error's central interval that matches a normal's ±`score`."""
        return self.scale * t_quantile(score, self.df)

    def scored(self, score: Floats | float) -> Table:
        """The rows with normal errors that agree with their own at that score."""
        se = np.hypot(self.half_width(score) / score, self.smoothing)
        se[se > LARGEST_VALUE] = np.inf
        return replace(self.table, estimate=self.estimate, se=se, df=None)


def own_df(table: Table) -> Floats:
    return np.full(len(table), np.inf) if table.df is None else table.df


def t_quantile(score: Floats | float, df: Floats) -> Floats:
    """The t with the same upper tail as the normal `score`."""
    return np.where(
        np.isinf(df), score, -distributions.t_quantile(df, distributions.normal_cdf(-score))
    )


def read_targets(
    target: Any, df: Any, covariates: Any, data: Any, schema: Schema
) -> tuple[Table, bool]:
    """The rows of a pair (estimate, se) or of `Estimates`, and whether there is just one."""
    if isinstance(target, Estimates):
        arguments, single = (target, None), np.size(target.estimate) == 1
    elif (
        isinstance(target, tuple | list | np.ndarray) and not is_scalar(target) and len(target) == 2
    ):
        arguments = tuple(target)
        single = is_scalar(target[0]) and not isinstance(target[0], str)
    else:
        raise ValueError(
            f"target must be a pair (estimate, se), Estimates, None or {LEAVE_ONE_OUT!r}; "
            f"got {brief(target)}"
        )
    named = any(isinstance(each, str) for each in (*arguments, df))
    if schema.predictors and covariates is None and not named:
        raise ValueError("target_covariates is needed, as the populations have covariates")
    if single and isinstance(covariates, Mapping):
        covariates = {name: [x] if is_scalar(x) else x for name, x in covariates.items()}
    elif single and covariates is not None and not is_frame(covariates):
        covariates = np.reshape(covariates, (1, -1))
    try:
        columns = {"df": df, "covariates": covariates, "schema": schema}
        return read_table(*arguments, data=data if named else None, **columns), single
    except ValueError as error:
        raise ValueError(f"target: {error}") from None


def unseen_target(schema: Schema) -> Table:
    """One row with no information."""
    return Table(np.zeros(1), np.full(1, np.inf), np.empty((1, 0)), schema)
