"""What a moments estimator is, and the plain numbers it returns for the C++ core to evaluate."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple

from empbayes._support.arrays import Floats
from empbayes.data import Batch, Job, Schema, Source
from empbayes.model.predictions import Predictions
from empbayes.model.terms import Terms


class Slopes(NamedTuple):
    """Covariates' coefficients in m, under the names that the fit's record gives them."""

    slope_names: tuple[str, ...]
    slopes: Floats  # (groups, names); NaN for a column dropped from the group's regression
    slope_errors: Floats


class FittedMoments(Terms):
    """The core's terms, made from the same keywords, and these from the fit."""

    slopes: Slopes | None = None
    notes: tuple[str, ...] = ()  # lines for the model's summary
    predictions: Predictions | None = None
    # Each group's share of a residual's variance that fitting the covariates leaves.
    residual_share: Floats | None = None

    def __init__(self, *fields: Any, **named: Any) -> None:
        own = named.keys() & FittedMoments.__annotations__.keys()
        vars(self).update({name: named.pop(name) for name in own})
        super().__init__(*fields, **named)

    def __reduce__(self) -> tuple[Any, ...]:
        return FittedMoments, self.fields(), vars(self)

    def replace(self, **changes: Any) -> FittedMoments:
        return FittedMoments(*self.fields(), **{**vars(self), **changes})

    def of_rows(self, batch: Batch, threads: int = 0) -> tuple[Floats, Floats]:
        """Each row's m and s, exactly as the finished model will give them."""
        covariates = batch.covariates
        if self.predictions is not None:
            covariates = self.predictions.extend(batch.se, covariates, batch.group_of_rows())
        return self.at(batch.se, covariates, batch.offsets, threads)


class Moments:
    """The base of the estimators of the prior's location m and scale s.

    An instance holds options, and is passed as `moments=`. A subclass defines `fit`, and then works
    with every shape, summary and kind of data.

    Notes
    -----
    In the model of `shrink`, theta = m + s · tau: m is the prior's location and s its scale.

    Examples
    --------
    >>> import numpy as np
    >>> import empbayes as eb
    >>> from empbayes.fitting.moments.base import FittedMoments
    >>> from empbayes.model.terms import Term
    >>> class PlainMean(eb.Moments):
    ...     def fit(self, source, job, schema):
    ...         m = source.reduce(lambda batch: batch.total(batch.estimate)) / job.extent.weight
    ...         return FittedMoments(mean=[Term.constant(m)], floor=np.ones(job.groups))
    >>> eb.fit([1.0, 2.0, 6.0], 1.0, moments=PlainMean()).moments(1.0)
    (array([3.]), array([1.]))
    """

    # Flexible, yet with no estimate of its own error, which matters until there are many rows.
    ignores_own_error: ClassVar[bool] = False

    @property
    def columns(self) -> Mapping[str, object]:
        """Auxiliary covariates to read: each name's column (a name in `data`, or values)."""
        return {}

    @property
    def centred_at_zero(self) -> bool:
        """False if the options fix an m other than 0, which a symmetric prior cannot have."""
        return True

    def fit(self, source: Source[Batch], job: Job, schema: Schema) -> FittedMoments:
        """Estimate m and s in every group. `shrink` and `fit` call this.

        Parameters
        ----------
        source : Source
            The rows in batches, sorted by group. `source.reduce(f)` makes one pass, and adds up
            `f(batch)`.
        job : Job
            The number of `groups`, each one's `extent`, and the `threads` to use.
        schema : Schema
            The covariates, in the order of a batch's columns.

        Returns
        -------
        FittedMoments
            Piecewise polynomials, which the model evaluates.

        Examples
        --------
        >>> import empbayes as eb
        >>> class Noted(eb.Constant):
        ...     def fit(self, source, job, schema):
        ...         return super().fit(source, job, schema).replace(notes=("Fitted by me",))
        >>> eb.fit([1.0, 2.0, 6.0], 1.0, moments=Noted()).summary().tables[1].notes
        ['Fitted by me']
        """
        raise NotImplementedError
