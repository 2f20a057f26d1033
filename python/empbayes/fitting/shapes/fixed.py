"""Shapes that need no fitting."""

from dataclasses import dataclass

import numpy as np

from empbayes.data import Job, Source, Standardised
from empbayes.fitting.shapes.base import FittedShape, Shape
from empbayes.model.mixtures import Mixtures


@dataclass(frozen=True)
class StandardNormal(Shape):
    """G = N(0, 1): the best shrinkage that is linear in the estimate."""

    def fit(self, source: Source[Standardised], job: Job) -> FittedShape:
        ones = np.ones((job.groups, 1))
        return FittedShape(Mixtures.from_rows(ones, 0 * ones, ones))


@dataclass(frozen=True)
class Flat(Shape):
    """No shrinkage: the posterior is N(estimate, se²)."""

    def fit(self, source: Source[Standardised], job: Job) -> FittedShape:
        empty = np.empty((job.groups, 0))
        return FittedShape(Mixtures.from_rows(empty, empty, empty))
