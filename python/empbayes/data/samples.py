"""`Samples`: raw values by group, and the means that they give."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from empbayes._support.arrays import Bools, Floats
from empbayes._support.results import lazy
from empbayes.data.batches import Grouped, offsets_of

_NO_DF = 1e-6  # positive, as a df must be, but so small that a fit takes all from the other groups
# The share of a group's variance that its most outlying value makes, beyond a normal sample's: the
# most that a fit can bear, what chance adds over √groups, and what each unit of the true variance
# of the log variances adds, since pooling them then costs more.
_BEARABLE, _BY_CHANCE, _BY_SPREAD = 0.12, 0.5, 0.02
_FEW_TIED = 0.02  # of the groups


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

    @lazy
    def are_lumpy(self) -> bool:
        """Whether a few values make most of a group's noise, so that its mean is far from normal
        and its own sd says little."""
        judged = (self.counts > 3) & (self.squares > 0)
        if not judged.any():
            return False
        n, scale = self.counts[judged], np.sqrt(np.where(judged, self.squares, np.inf))
        shares = (self.values - self.spread(self.means)) / self.spread(scale)
        squared = shares * shares
        normal, most = 3 * (n - 1) / (n + 1), n - 2 + 1 / (n - 1)  # of a sample's kurtosis
        kurtosis = n * self.total(squared * squared)[judged]
        excess = np.mean((kurtosis - normal) / (most - normal)) - _BEARABLE
        excess -= _BY_CHANCE / np.sqrt(len(n))
        if excess <= 0:
            return False
        # Outliers to either side only widen a group's own se, which a t allows for.
        skews = self.total(squared * shares)[judged]
        one_sided = abs(skews.sum()) > np.abs(skews).sum() / 4
        tied = len(n) < (1 - _FEW_TIED) * np.count_nonzero(self.counts > 3)
        return bool((one_sided or tied) and excess > _BY_SPREAD * self._spread_of_log_variances())

    def _spread_of_log_variances(self) -> float:
        """Their true variance: the covariance of two halves of each group's values."""
        first = np.random.default_rng(0).random(len(self.values)) < 0.5
        halves = self.only(first), self.only(~first)
        varied = (halves[0].squares > 0) & (halves[1].squares > 0)
        logs = [np.log(half.squares[varied] / (half.counts[varied] - 1)) for half in halves]
        return float(np.cov(logs)[0, 1]) if varied.sum() > 2 else 0.0
