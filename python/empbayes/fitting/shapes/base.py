"""What a shape estimator is, and the plain numbers it returns."""

from __future__ import annotations

from typing import NamedTuple

from empbayes._support.arrays import Bools, Floats
from empbayes.data import Job, Source, Standardised
from empbayes.model.mixtures import Mixtures


class Certificate(NamedTuple):
    """The solver's report on each mixture; the first two are means per row."""

    log_likelihood: Floats
    gap: Floats
    converged: Bools


class FittedShape(NamedTuple):
    mixtures: Mixtures  # one per group; with `breaks`, group g's bin b is number g * bins + b
    certificate: Certificate | None = None
    breaks: Floats | None = None  # (groups, bins − 1) in log se; a break starts the bin above it
    notes: tuple[str, ...] = ()  # lines for the model's summary


class Shape:
    """The base of the estimators of the prior's shape G.

    An instance holds options, and is passed as `shape=`. A subclass defines `fit`, and then works
    with all moments, summaries and kinds of data.

    Notes
    -----
    In the model of `shrink`, theta = m + s · tau with tau ~ G. A shape sees z = (estimate − m) / s,
    whose error has the sd nu = se / s.

    Examples
    --------
    >>> import numpy as np
    >>> import empbayes as eb
    >>> from empbayes.fitting.shapes.base import FittedShape
    >>> from empbayes.model.mixtures import Mixtures
    >>> class TwoPoints(eb.Shape):
    ...     def fit(self, source, job):
    ...         weights = np.full((job.groups, 2), 0.5)
    ...         return FittedShape(Mixtures.from_rows(weights, [-1.0, 1.0], 0.0))
    >>> eb.fit([1.0, 2.0, 6.0], 1.0, shape=TwoPoints()).prior.locations
    array([-1.,  1.])
    """

    def fit(self, source: Source[Standardised], job: Job) -> FittedShape:
        """Estimate G in every group. `shrink` and `fit` call this.

        Parameters
        ----------
        source : Source
            The rows in batches, sorted by group. `source.reduce(f)` makes one pass, and adds up
            `f(batch)`.
        job : Job
            The number of `groups`, each one's `extent`, and the `threads` to use.

        Returns
        -------
        FittedShape
            A mixture of normals for each group.

        Examples
        --------
        >>> import empbayes as eb
        >>> class Noted(eb.Gaussian):
        ...     def fit(self, source, job):
        ...         return super().fit(source, job)._replace(notes=("Fitted by me",))
        >>> "Fitted by me" in repr(eb.fit([1.0, 2.0, 6.0], 1.0, shape=Noted()))
        True
        """
        raise NotImplementedError
