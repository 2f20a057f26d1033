"""`Model`: a fitted or known prior, ready to score rows."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from empbayes import _core
from empbayes._support.arrays import Floats
from empbayes._support.checks import check_threads
from empbayes._support.errors import warn
from empbayes._support.results import Immutable, lazy
from empbayes.data import Dataset, Estimates, Table, open_dataset, read_table
from empbayes.data.columns import is_scalar, numbers
from empbayes.data.schema import Schema
from empbayes.model.coefficients import Coefficients
from empbayes.model.definition import Definition
from empbayes.model.posterior import Posterior
from empbayes.model.prior import Prior
from empbayes.model.priors import Priors
from empbayes.model.summary import summarise

if TYPE_CHECKING:
    from empbayes._support.report import Report


class Model(Immutable):
    """estimate = theta + se · N(0, 1), with theta = m + s · tau and tau drawn from a prior.

    `fit` and `load` return one. `Model(prior)` is the model in which theta itself is known to come
    from `prior`. A model holds none of the rows it was fitted on, and any number of threads may
    use it at once.
    """

    definition: Definition
    _scorer: _core.model.RowPreparer

    def __init__(self, prior: Prior) -> None:
        if not isinstance(prior, Prior):
            raise ValueError(f"prior must be an empbayes.Prior; got {type(prior).__name__}")
        self.__setstate__(Definition.known(prior.as_mixtures()))

    @staticmethod
    def from_fit(**parts: Any) -> Model:
        """The model with these fields of `Definition`."""
        return _defined_by(Definition(**parts))

    def __getstate__(self) -> Definition:
        return self.definition

    def __setstate__(self, definition: Definition) -> None:
        vars(self).update(definition=definition, _scorer=_core.model.RowPreparer(definition))

    @property
    def method(self) -> str:
        """The name of the method that fitted it."""
        return self.definition.method

    @property
    def schema(self) -> Schema:
        """The covariates, groups and transform that it needs in order to score."""
        return self.definition.schema

    @lazy
    def prior(self) -> Prior:
        """G, the law of tau, in standardised units."""
        if len(self.priors) > 1:
            raise ValueError("the model has one prior per group: use model.priors[group]")
        return next(iter(self.priors.values()))

    @lazy
    def priors(self) -> Priors:
        """Each group's G, by label."""
        return Priors(self.definition)

    @lazy
    def coefficients(self) -> Coefficients:
        """The covariates' slopes in m, with their standard errors."""
        return Coefficients(self.definition)

    def posterior(
        self,
        estimate: object = None,
        se: object = None,
        *,
        data: object = None,
        covariates: object = None,
        by: object = None,
        df: object = None,
        threads: int | None = None,
        progress: bool | None = None,
    ) -> Posterior:
        """Score rows, new or old. The arguments are those of `shrink`.

        With `data`, the covariates and groups default to the columns that the fit used, and
        `estimate` and `se` to the columns of those names. A group or a category that the fit never
        saw is an error.
        """
        dataset = open_dataset(
            estimate,
            se,
            data=data,
            covariates=covariates,
            by=by,
            df=df,
            schema=self.definition.schema,
            progress=progress,
        )
        if self.definition.noise is not None and not dataset.has_df:
            warn(
                "the model was fitted with df=, and these rows have none, so their standard errors "
                "are taken as known: pass df=, or df=inf if they are"
            )
        return self.posterior_of(dataset, threads=threads)

    def posterior_of(self, rows: Dataset | Table, threads: int | None = None) -> Posterior:
        """Score rows that have been read with this model's schema."""
        threads = check_threads(threads) or None
        table = rows if isinstance(rows, Table) else rows.table
        if table is not None:
            return Posterior(self, table, threads)
        from empbayes.streaming import StreamedPosterior

        # Typed as the usual case, so that callers with rows in memory need no cast.
        return StreamedPosterior(self, rows, threads)  # type: ignore[return-value]

    def moments(
        self,
        se: object = None,
        *,
        data: object = None,
        covariates: object = None,
        by: object = None,
        df: object = None,
        threads: int | None = None,
    ) -> tuple[Floats, Floats]:
        """The prior's m and s at these standard errors, covariates and groups.

        A single `se` serves for every row of `data`, `covariates` or `by`.
        """
        if se is None and data is None:
            raise ValueError("se is required")
        se = "se" if se is None else se
        rows = len(numbers(se, "se", data))
        if is_scalar(se) and not isinstance(se, str):
            lone = len({each.name for each in self.schema.covariates}) == 1
            rows = max(_rows_in(data), _rows_in(covariates, lone), _rows_in({"by": by}))
        unseen = Estimates(
            estimate=np.zeros(rows),
            se=se,  # type: ignore[arg-type]
            transform=self.schema.transform,
        )
        table = read_table(
            unseen, data=data, covariates=covariates, by=by, df=df, schema=self.schema
        )
        return self._bind(table, check_threads(threads)).prior_moments()[:2]

    def summary(self) -> Report:
        """A report to print: the rows used, the certificate, theta's prior by se, the slopes."""
        return summarise(self.definition)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as JSON, for `load` or for C++. A failure leaves an old file whole."""
        self.definition.save(path)

    def __repr__(self) -> str:
        return str(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()

    @lazy
    def _is_fitted_discrete(self) -> bool:
        scales = self.definition.shape.mixtures.scales
        return self.definition.counts is not None and len(scales) > 0 and not scales.any()

    def _bind(self, table: Table, threads: int) -> _core.model.Scoring:
        scorer, covariates = self._scorer, table.covariates
        if (derive := self.definition.moments.derive) is not None:
            se = (
                table.se if table.df is None else scorer.moments_se(table.se, table.group, table.df)
            )
            group = (
                np.zeros(len(table), np.int64)
                if table.group is None
                else table.group.astype(np.int64)
            )
            derived = derive(se, covariates, group)
            derived[group >= self.definition.groups] = 0  # such rows are not shrunk, nor missing
            covariates = np.column_stack([covariates, derived])[:, : scorer.columns]
        return _core.model.Scoring(
            scorer, table.estimate, table.se, covariates, table.group, table.df, threads
        )


def load(path: str | os.PathLike[str]) -> Model:
    """Read a model that `Model.save` wrote. The file holds no code, and is checked throughout."""
    return _defined_by(Definition.load(path))


def _rows_in(columns: Any, lone: bool = False) -> int:
    """The length of a frame, a matrix, or a dict or list of columns.

    A 1-D array is a column if the model has a `lone` covariate, and otherwise one row.
    """
    if is_scalar(columns):
        return 1
    if isinstance(columns, Mapping):
        return max((len(each) for each in columns.values() if not is_scalar(each)), default=1)
    if isinstance(columns, list | tuple) and columns and getattr(columns[0], "shape", ()):
        return len(columns[0])
    return len(columns) if lone or len(getattr(columns, "shape", ())) == 2 else 1


def _defined_by(definition: Definition) -> Model:
    model = Model.__new__(Model)
    model.__setstate__(definition)
    return model
