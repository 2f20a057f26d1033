"""What a shape estimator is, and the plain numbers it returns."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from empbayes._support.arrays import Bools, Floats, Ints
from empbayes.data.batches import Job, Source, Standardised


@dataclass(frozen=True)
class Mixtures:
    """Gaussian mixtures, stored flat: number k is `offsets[k]:offsets[k + 1]`.

    Each one's weights sum to 1. One with no components is the flat prior.
    """

    offsets: Ints
    weights: Floats
    locations: Floats
    scales: Floats
    null_mass: Floats  # one per mixture: the chance that theta itself is exactly 0

    def owners(self) -> Ints:
        """The number of the mixture that each component belongs to."""
        return np.repeat(np.arange(len(self.null_mass)), np.diff(self.offsets))

    @staticmethod
    def from_rows(weights: Floats, locations: Floats, scales: Floats) -> Mixtures:
        """From arrays that broadcast to (mixtures, components); zero weights are dropped."""
        weights, locations, scales = np.broadcast_arrays(weights, locations, scales)
        kept = weights > 0
        offsets = np.concatenate([[0], np.cumsum(kept.sum(axis=1))])
        return Mixtures(
            offsets, weights[kept], locations[kept], scales[kept], np.zeros(len(weights))
        )


@dataclass(frozen=True)
class Certificate:
    """The solver's report on each mixture; the first two are means per row."""

    log_likelihood: Floats
    gap: Floats
    converged: Bools


@dataclass(frozen=True)
class FittedShape:
    mixtures: Mixtures  # one per group; with `breaks`, group g's bin b is number g * bins + b
    certificate: Certificate | None = None
    breaks: Floats | None = None  # (groups, bins − 1) in log se; a break starts the bin above it
    notes: tuple[str, ...] = ()  # lines for the model's summary


class Shape:
    """Options for estimating G."""

    def fit(self, source: Source[Standardised], job: Job) -> FittedShape:
        raise NotImplementedError
