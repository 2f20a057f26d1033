"""Shapes that need no fitting."""

from dataclasses import dataclass

import numpy as np

from empbayes.data import Job, Source, Standardised
from empbayes.fitting.shapes.base import FittedShape, Shape
from empbayes.model.mixtures import Mixtures


@dataclass(frozen=True)
class StandardNormal(Shape):
    """G = N(0, 1), which gives the best shrinkage that is linear in the estimate.

    Notes
    -----
    In the model of `shrink`, theta = m + s · tau with tau ~ G. A shape sees z = (estimate − m) / s,
    whose error has the sd nu = se / s.

    Examples
    --------
    >>> import empbayes as eb
    >>> eb.shrink([-2.0, 0.0, 4.0, 6.0], 1.0, moments="constant", shape=eb.StandardNormal()).mean
    array([-1.6,  0.2,  3.8,  5.6])
    """

    def fit(self, source: Source[Standardised], job: Job) -> FittedShape:
        ones = np.ones((job.groups, 1))
        return FittedShape(Mixtures.from_rows(ones, 0 * ones, ones))


@dataclass(frozen=True)
class Flat(Shape):
    """No prior, and so no shrinkage: the posterior is N(estimate, se²).

    Examples
    --------
    >>> import empbayes as eb
    >>> eb.shrink([1.0, 5.0], 1.0, shape=eb.Flat()).mean
    array([1., 5.])
    """

    def fit(self, source: Source[Standardised], job: Job) -> FittedShape:
        empty = np.empty((job.groups, 0))
        return FittedShape(Mixtures.from_rows(empty, empty, empty))
