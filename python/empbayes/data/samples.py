"""`Samples`: raw values by group, and the means that they give."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from empbayes._support.arrays import Bools, Floats
from empbayes._support.results import lazy
from empbayes.data.batches import Grouped, offsets_of

_NO_DF = 1e-6  # positive, as a df must be, but so small that a fit takes all from the other groups


@dataclass(frozen=True, kw_only=True)
class Samples(Grouped):
    values: Floats

    def only(self, kept: Bools) -> Samples:
        """The same groups, with some of the values."""
        return Samples(offsets=offsets_of(kept)[self.offsets], values=self.values[kept])

    def of_groups(self, kept: Bools) -> Samples:
        values = self.values[np.repeat(kept, self.counts)]
        return Samples(offsets=offsets_of(self.counts[kept]), values=values)

    @lazy
    def means(self) -> Floats:
        """From each group's least value, so that ties leave no residual. NaN if it has none."""
        least = self.fold(np.minimum, self.values, np.nan)
        return least + self.total(self.values - self.spread(least)) / np.maximum(self.counts, 1)

    @lazy
    def squares(self) -> Floats:
        return self.total((self.values - self.spread(self.means)) ** 2)

    def errors(self) -> tuple[Floats, Floats]:
        """The means' se and df, as `means_by_group` describes them. Some group must vary."""
        squares, df = self.squares, np.maximum(self.counts - 1.0, 0.0)
        varied = squares > 0
        usual = max(squares[varied].min(), np.median(squares[varied] / df[varied]))
        own = np.where(varied, squares, usual / 2) / np.maximum(df, 1)
        variance = np.where(df > 0, own, squares.sum() / df.sum())
        se = np.sqrt(variance / np.where(self.counts > 0, self.counts, np.nan))
        return se, np.where(self.counts == 1, _NO_DF, df)
