"""Operations on many Gaussian mixtures at once."""

from __future__ import annotations

import numpy as np

from empbayes._core import definition
from empbayes._support.arrays import Floats, Ints
from empbayes.data import by_group, offsets_of


class Mixtures(definition.Mixtures):
    """`Mixtures(offsets, weights, locations, scales, null_mass)`: number k has the components
    `offsets[k]:offsets[k + 1]`, and `null_mass[k]` is the chance that theta itself is exactly 0.

    Each one's weights sum to 1. One with no components is the flat prior.
    """

    @staticmethod
    def from_rows(weights: Floats, locations: Floats, scales: Floats) -> Mixtures:
        """From arrays that broadcast to (mixtures, components); zero weights are dropped."""
        columns = np.broadcast_arrays(weights, locations, scales)
        kept = columns[0] > 0
        offsets = offsets_of(kept.sum(axis=1))
        return Mixtures(offsets, *(column[kept] for column in columns), np.zeros(len(kept)))

    def __len__(self) -> int:
        return len(self.null_mass)

    @property
    def sizes(self) -> Ints:
        return np.diff(self.offsets)

    def owners(self) -> Ints:
        """The number of the mixture that each component belongs to."""
        return np.repeat(np.arange(len(self)), self.sizes)

    def take(self, numbers: Ints) -> Mixtures:
        """These mixtures, in this order."""
        sizes = self.offsets[numbers + 1] - self.offsets[numbers]
        offsets = offsets_of(sizes)
        parts = np.arange(offsets[-1]) + np.repeat(self.offsets[numbers] - offsets[:-1], sizes)
        return self._rearranged(parts, offsets, self.null_mass[numbers])

    def followed_by(self, other: Mixtures) -> Mixtures:
        columns = map(np.concatenate, zip(self.fields()[1:], other.fields()[1:], strict=True))
        return Mixtures(np.append(self.offsets, self.offsets[-1] + other.offsets[1:]), *columns)

    def blended(self, other: Mixtures, share: Floats, null_mass: Floats) -> Mixtures:
        """Each with the components of its match in `other`, which get `share` of its weight."""
        both = self.followed_by(other)
        owners = both.owners()
        both = both.replace(weights=both.weights * np.append(1 - share, share)[owners])
        order = by_group(owners % len(self))
        return both._rearranged(order, self.offsets + other.offsets, null_mass)

    def moved(self, m: Floats, s: Floats) -> Mixtures:
        """The laws of m + s · tau, with one m and s for each mixture."""
        m, s = np.repeat([m, s], self.sizes, axis=1)
        return self.replace(locations=m + s * self.locations, scales=s * self.scales)

    def symmetrised(self) -> Mixtures:
        """Each component shares its weight with its mirror image; one at 0 is its own."""
        copies = np.where(self.locations == 0, 1, 2)
        parts, starts = np.repeat(np.arange(len(copies)), copies), offsets_of(copies)
        both = self._rearranged(parts, starts[self.offsets], self.null_mass)
        signs = np.where(np.arange(len(parts)) == starts[parts], 1, -1)
        return both.replace(weights=both.weights / copies[parts], locations=signs * both.locations)

    def _rearranged(self, parts: Ints, offsets: Ints, null_mass: Floats) -> Mixtures:
        columns = (self.weights, self.locations, self.scales)
        return Mixtures(offsets, *(column[parts] for column in columns), null_mass)
