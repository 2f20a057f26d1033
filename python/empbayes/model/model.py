"""`Model`: a fitted or known prior, ready to score rows."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial, singledispatch
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from empbayes._core.definition import FitRecord, Parameters
from empbayes._core.model import Scoring
from empbayes._support.arrays import Floats
from empbayes._support.checks import check_choice, check_threads
from empbayes._support.errors import warn
from empbayes._support.faults import refuse
from empbayes._support.report import Report
from empbayes._support.results import Result, lazy
from empbayes.data import Covariate, Dataset, Estimates, Schema, Table, open_dataset, read_table
from empbayes.data.columns import is_scalar, numbers
from empbayes.data.count_likelihoods import CountLikelihood
from empbayes.data.counts import Counts
from empbayes.data.reporting import Beyond
from empbayes.model.coefficients import Coefficients
from empbayes.model.findings import LIKELY, threshold_of
from empbayes.model.handles import Handle, describe, known, make_handle, priors_of, schema_of
from empbayes.model.posterior import Posterior
from empbayes.model.predictions import CrossFit, Predictions
from empbayes.model.prior import Prior, as_mixtures
from empbayes.model.priors import Priors
from empbayes.model.scores import Scores

if TYPE_CHECKING:
    from empbayes.model.summary import Summary


class Model(Result):
    """A fitted or known prior, ready to score rows.

    `fit` and `load` return one. A model holds none of the rows that it was fitted on, and any
    number of threads may use it at once. That of a result of `shrink` or `transfer` refers to the
    result's rows for its `summary`; they are never saved or pickled with it.

    Parameters
    ----------
    prior : Prior
        The known law of theta itself, so that m = 0 and s = 1.

    Attributes
    ----------
    schema : Schema
        The covariates, groups and likelihood that it needs in order to score.
    handle : object
        The C++ model. Its `description` and `parameters` are read-only views.

    Notes
    -----
    The model is estimate = theta + se · N(0, 1), with theta = m + s · tau and tau drawn from the
    prior G. The location m and the scale s are functions of se and the covariates.

    Examples
    --------
    >>> import empbayes as eb
    >>> model = eb.Model(eb.Prior(1, 0, 1))
    >>> model.posterior([-1.0, 3.0], 1.0).mean
    array([-0.5,  1.5])
    """

    __module__ = "empbayes"  # so that a pickle names nothing that may move

    handle: Handle
    schema: Schema
    _predictions: Predictions | None
    _fitted_rows: Callable[[], Scores] | None = None

    def __init__(self, prior: Prior) -> None:
        if not isinstance(prior, Prior):
            raise ValueError(f"prior must be an empbayes.Prior; got {type(prior).__name__}")
        self._set(**vars(wrap(known(as_mixtures(prior)))))

    def __getstate__(self) -> dict[str, Any]:
        """The text of its file and, as plain values, what a file cannot hold."""
        state: dict[str, Any] = {"file": self.handle.to_json()}
        if (schema := self.schema) != schema_of(self.handle):
            state["names"] = list(map(vars, schema.covariates)), schema.groups, schema.by
        if (held := self._predictions) is not None:
            state["predictions"] = *held[:2], [list(map(tuple, fits)) for fits in held.fits]
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        handle, predictions = Handle.from_json(state["file"]), None
        schema = schema_of(handle)
        if "names" in state:
            columns, groups, by = state["names"]
            schema = Schema(tuple(Covariate(**c) for c in columns), groups, by, schema.likelihood)
        if "predictions" in state:
            levels, ends, fits = state["predictions"]
            predictions = Predictions(levels, ends, [list(map(CrossFit._make, f)) for f in fits])
        self._set(**vars(wrap(handle, schema, predictions)))

    @property
    def method(self) -> str:
        """str: The name of the method that fitted it."""
        return self.handle.description.method

    @property
    def se_from_estimate(self) -> bool:
        """bool: Whether the fit took se to be computed from the estimate, in any group."""
        fit = self.handle.description.fit
        return fit is not None and bool((fit.se_from_estimate > LIKELY).any())

    @property
    def reported(self) -> Beyond | None:
        """Beyond or None: The threshold that the fit allowed for; the strictest among groups."""
        return threshold_of(self.handle.description.fit)

    @property
    def empirical_null(self) -> tuple[Any, Any] | None:
        """(shift, scale) or None: The null z-scores' mean and sd; arrays with groups."""
        if not (nulls := self.handle.parameters.nulls):
            return None
        shift, scale = np.array([each.fields() for each in nulls]).T
        return (shift.item(), scale.item()) if self.schema.groups is None else (shift, scale)

    @lazy
    def prior(self) -> Prior:
        """Prior: G, the law of tau = (theta − m) / s. With groups, use `priors`."""
        if len(self.priors) > 1:
            raise ValueError("the model has one prior per group: use model.priors[group]")
        return next(iter(self.priors.values()))

    @lazy
    def priors(self) -> Priors:
        """Mapping from label to Prior: Each group's G."""
        return Priors(priors_of(self.handle), self.handle.parameters.bins, self.schema.groups)

    @lazy
    def coefficients(self) -> Coefficients:
        """Coefficients: The covariates' slopes in the prior's location, with their errors."""
        return Coefficients(self.handle, self.schema.groups)

    def posterior(
        self,
        estimate: object = None,
        se: object = None,
        *,
        data: object = None,
        covariates: object = None,
        by: object = None,
        df: object = None,
        unseen: Literal["error", "prior"] = "error",
        threads: int | None = None,
        progress: bool | None = None,
    ) -> Posterior[Model]:
        """Score rows, new or old.

        Parameters
        ----------
        estimate : array-like of shape (rows,), str or Estimates, optional
            The noisy estimates, or the name of a column of `data`; by default its column
            "estimate". A result of `proportions`, `rates` or the like is passed alone.
        se : float, array-like of shape (rows,) or str, optional
            Their standard errors; by default the column "se". A row with se 0 is exact, and one
            with an infinite se gets the prior.
        data : data frame, dict, path, Arrow dataset or Dask frame, optional
            Holds the columns that other arguments name. A Parquet path or glob, an Arrow dataset
            and a Dask frame are read in batches.
        covariates : array-like of shape (rows, p), dict, frame or names, optional
            Those of the fit; by default the columns of `data` that it used.
        by : array-like of shape (rows,), str or a list of them, optional
            The rows' groups; by default the column of `data` that the fit used.
        df : float, array-like of shape (rows,) or str, optional
            The degrees of freedom of estimated standard errors.
        unseen : {"error", "prior"}, default "error"
            For a category that the fit never saw. With "prior" it is a new draw from the fitted
            law of its covariate's levels, which only the default method has.
        threads : int, optional
            By default every core. Results do not depend on it.
        progress : bool, optional
            Whether to show a progress bar; by default, for long work in a terminal.

        Returns
        -------
        Posterior
            The law of each row's theta; a `StreamedPosterior` for data that are read in batches.

        Raises
        ------
        ValueError
            For bad input, or for a group that the fit never saw; see also `unseen`.

        Examples
        --------
        >>> import empbayes as eb
        >>> model = eb.Model(eb.Prior(1, 0, 1))
        >>> model.posterior(data={"estimate": [2.0, 2.0], "se": [1.0, 3.0]}).mean
        array([1. , 0.2])
        """
        columns = {"covariates": covariates, "by": by, "df": df, "schema": self._schema_for(unseen)}
        dataset = open_dataset(estimate, se, data=data, progress=progress, **columns)
        if self._fitted_with_df and not dataset.has_df:
            warn(
                "the model was fitted with df=, and these rows have none, so their standard errors "
                "are taken as known: pass df=, or df=inf if they are"
            )
        return score(dataset, self, check_threads(threads))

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
        """Evaluate the prior's location m and scale s.

        Parameters
        ----------
        se : float, array-like of shape (rows,) or str, optional
            Standard errors; by default the column "se". One number serves for every row of `data`,
            `covariates` or `by`. If `se_from_estimate`, they are those of a typical estimate.
            For proportions and rates, se stands for 1 / (2 √n), with n the trials or the exposure;
            two arms are taken at their usual pooled rate.
        data : data frame or dict, optional
            Holds the columns that other arguments name.
        covariates : array-like of shape (rows, p), dict, frame or names, optional
            Those of the fit; by default the columns of `data` that it used.
        by : array-like of shape (rows,), str or a list of them, optional
            The rows' groups; by default the column of `data` that the fit used.
        df : float, array-like of shape (rows,) or str, optional
            The degrees of freedom of estimated standard errors.
        threads : int, optional
            By default every core. Results do not depend on it.

        Returns
        -------
        m, s : ndarray of shape (rows,)
            Such that theta = m + s · tau, with tau drawn from `prior`. For counts, that is the
            logit of a proportion, the log of a rate, or the log of the ratio of two arms.

        Examples
        --------
        >>> import numpy as np
        >>> import empbayes as eb
        >>> rng = np.random.default_rng(0)
        >>> se = rng.uniform(0.5, 2.0, 1000)
        >>> theta = rng.normal(np.log(se), 1.0)
        >>> estimate = rng.normal(theta, se)
        >>> m, s = eb.fit(estimate, se, moments="parametric").moments([0.5, 2.0])
        >>> m.round(1)
        array([-0.6,  0.5])
        """
        if se is None and data is None:
            raise ValueError("se is required")
        errors: Any = "se" if se is None else se
        rows, schema = len(numbers(errors, "se", data)), self.schema
        if is_scalar(errors) and not isinstance(errors, str):
            lone = len({each.name for each in schema.covariates}) == 1
            rows = max(_rows_in(data), _rows_in(covariates, lone), _rows_in({"by": by}))
        zeros = Estimates(estimate=np.zeros(rows), se=errors, transform=schema.likelihood.transform)
        if isinstance(schema.likelihood, CountLikelihood):
            values = np.broadcast_to(numbers(errors, "se", data), rows)
            refuse(values < 0, values, "se", "must not be negative")
            zeros = Counts.of(schema.likelihood, tuple(schema.likelihood.of_se(values).T))
        table = read_table(zeros, data=data, covariates=covariates, by=by, df=df, schema=schema)
        unlinked = (
            revise(self, self.method, se_links=[]) if self.handle.parameters.se_links else self
        )
        return unlinked._bind(table, check_threads(threads)).prior_moments()[:2]

    def summary(self) -> Summary:
        """Report on the true effects, the rows used, what the fit found in them, and the slopes.

        Returns
        -------
        Summary
            It prints as text, and as HTML in a notebook, and has `to_frame`. It leads with
            `Posterior.effects`. A model from `fit` or `load` has no rows for those, and leads with
            the prior's mean and sd.

        Examples
        --------
        >>> import empbayes as eb
        >>> print(eb.fit([1.0, 2.0, 6.0], 1.0, method="independent-gauss").summary().tables[1])
        Empirical Bayes model: independent-gauss
        Rows   3 used of 3
        Prior  1 normal component
        """
        from empbayes.model.effects.result import Effects
        from empbayes.model.summary import summarise

        rows = self._fitted_rows
        return summarise(self.handle, self.schema, None if rows is None else Effects(rows(), 0.95))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as JSON, for `load` or for C++.

        Parameters
        ----------
        path : str or path-like
            The file to write. A failure leaves an old one whole.

        Raises
        ------
        ValueError
            If the model holds a regressor, or a label that a file cannot. Such a model can be
            pickled.

        Examples
        --------
        >>> import os, tempfile
        >>> import empbayes as eb
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     eb.Model(eb.Prior(1, 0, 1)).save(os.path.join(folder, "model.json"))
        ...     os.listdir(folder)
        ['model.json']
        """
        if self._predictions is not None:
            raise ValueError(
                "this model cannot be saved: its moments are a regressor's Python code, and a "
                "model file holds only numbers. Pickle it instead"
            )
        describe(self.schema)  # refuses the labels for which the handle has codes
        self.handle.save(encode_path(path))

    def _report(self) -> Report:
        """Of the model alone, so the same once it is saved."""
        return wrap(self.handle, self.schema).summary()

    @lazy
    def _fitted_with_df(self) -> bool:
        return len(self.handle.parameters.noise) > 0

    @property
    def _rows_given(self) -> int | None:
        fit = self.handle.description.fit
        return None if fit is None else fit.total

    @lazy
    def _is_fitted_discrete(self) -> bool:
        scales = self.handle.parameters.priors.scales
        return self.handle.description.fit is not None and len(scales) > 0 and not scales.any()

    def _schema_for(self, unseen: str) -> Schema:
        if check_choice("unseen", unseen, ("error", "prior")) == "error":
            return self.schema
        if not self.handle.takes_new_levels and any(c.levels for c in self.schema.covariates):
            raise ValueError(
                'unseen="prior" needs a prior for the levels, and this model has none: fit it '
                "again with the default method"
            )
        return self._open_schema

    @lazy
    def _open_schema(self) -> Schema:
        return replace(self.schema, new_levels=True)

    @lazy
    def _as_fitted(self) -> Model:
        """Whose priors are centred on the fitted m, not on that of a fit without the row."""
        return revise(self, self.method, moments=self.handle.parameters.moments.replace(error=()))

    def _bind(self, table: Table, threads: int) -> Scoring:
        covariates, group, df = table.covariates, table.group, table.df
        if self._predictions is not None:
            se = table.se if df is None else self.handle.moments_se(table.se, group, df)
            codes = np.zeros(len(table), np.int64) if group is None else group.astype(np.int64)
            covariates = self._predictions.extend(se, covariates, codes)
        return Scoring(
            self.handle,
            table.estimate,
            table.se,
            covariates,
            group,
            df,
            threads,
            table.exact_tallies,
        )


def wrap(
    handle: Handle, schema: Schema | None = None, predictions: Predictions | None = None
) -> Model:
    """The `Model` of a C++ one. The schema is by default the one that it describes."""
    model = Model.__new__(Model)
    model._set(handle=handle, schema=schema or schema_of(handle), _predictions=predictions)
    return model


def assemble(
    method: str,
    schema: Schema,
    fit: FitRecord | None,
    predictions: Predictions | None,
    base: Parameters | None = None,
    **parts: Any,
) -> Model:
    """The model with these `Parameters`. To the core, predictions are auxiliary covariates."""
    extended = schema
    for name in ("m", "s²")[: len(predictions.fits[0]) if predictions else 0]:
        column = Covariate(f"predicted {name}", auxiliary=True)
        extended = replace(extended, covariates=(*extended.covariates, column))
    return wrap(make_handle(method, extended, fit, base, **parts), schema, predictions)


def revise(model: Model, method: str, **parameters: Any) -> Model:
    """The same model under another name, with some of its parameters replaced."""
    old = model.handle
    handle = Handle(old.description.replace(method=method), old.parameters.replace(**parameters))
    return wrap(handle, model.schema, model._predictions)


def describing(model: Model, rows: Callable[[], Scores]) -> Model:
    """The same model, whose summary leads with the effects of these rows."""
    twin = wrap(model.handle, model.schema, model._predictions)
    twin._set(_fitted_rows=rows)
    return twin


def score_fitted(dataset: Dataset, model: Model, threads: int) -> Posterior[Model]:
    """The posterior of the rows that the model was fitted on."""
    post = score(dataset, model, threads)
    if isinstance(post, Posterior):
        rows = replace(post.table, origin=post.table.origin.unindexed())
        vars(post)["model"] = describing(model, partial(Scores, model, rows, threads))
    return post


@singledispatch
def score(dataset: Dataset, model: Model, threads: int) -> Posterior[Model]:
    """The posterior of rows read with the model's schema. A streamed dataset registers its own."""
    return Posterior(model, dataset.table, threads)


def encode_path(path: object) -> bytes:
    if not isinstance(path, str | bytes | os.PathLike) or b"\0" in os.fsencode(path):
        raise ValueError(f"path must be the name of a file; got {path!r:.80}")
    return os.fsencode(path)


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
