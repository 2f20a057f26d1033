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
    """Options for estimating G."""

    def fit(self, source: Source[Standardised], job: Job) -> FittedShape:
        raise NotImplementedError
