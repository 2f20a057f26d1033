"""The three decision problems of Chen's §3.3, each scored against theta or a noisy copy of it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from empbayes.arrays import Bools, Floats
from empbayes.decisions.contest import Contender
from empbayes.decisions.pools import Pools, check_amount, check_cutoff
from empbayes.inputs.options import check_choice

_MARGIN = 0.1  # places within this share of the capacity are "at the cut-off"


@dataclass(frozen=True)
class Objective:
    """A loss that is a mean over `pools.rows`. Every array holds just those rows."""

    pools: Pools

    @property
    def description(self) -> str:
        raise NotImplementedError

    def tally(self, mean: Floats, target: Floats, noise: Floats | float) -> Floats:
        """Quantities to average over draws, one line each; the first is each row's loss.

        `target` is theta plus an error of variance `noise`, independent of `mean`.
        """
        raise NotImplementedError

    def deviations(self, tally: Floats) -> Floats:
        """Each row's influence on the mean loss."""
        return np.asarray(tally[0] - tally[0].mean())


class SquaredError(Objective):
    @property
    def description(self) -> str:
        return "mean squared error"

    def tally(self, mean: Floats, target: Floats, noise: Floats | float) -> Floats:
        return ((target - mean) ** 2 - noise)[None]


@dataclass(frozen=True)
class Utility(Objective):
    above: float  # on the scale of the estimates
    stated: float  # as the caller gave it

    @property
    def description(self) -> str:
        return f"minus the gain per row from selecting means above {self.stated:g}"

    def tally(self, mean: Floats, target: Floats, noise: Floats | float) -> Floats:
        return np.where(mean > self.above, self.above - target, 0.0)[None]


@dataclass(frozen=True)
class Top(Objective):
    capacity: Floats

    @property
    def description(self) -> str:
        within = f" (within {self.pools.groups:,} groups)" if self.pools.groups > 1 else ""
        return f"minus the mean theta of the top {self.capacity.sum():,.0f} rows{within}"

    def tally(self, mean: Floats, target: Floats, noise: Floats | float) -> Floats:
        place = np.empty(len(mean))
        place[self.pools.order(-mean)] = self.pools.places()
        capacity = self.pools.spread(self.capacity)
        share = (place <= capacity) * (len(mean) / self.capacity.sum())
        marginal = np.abs(place - capacity - 0.5) <= _MARGIN * capacity + 1
        return np.stack([-share * target, share, marginal * target, marginal])

    def deviations(self, tally: Floats) -> Floats:
        """A row that gets in pushes out one at the cut-off, so it counts by its lead on that."""
        pools = self.pools
        displaced = pools.spread(pools.total(tally[2]) / pools.total(tally[3]))
        net = tally[0] + tally[1] * displaced
        # Pools are fixed, so only the spread inside each is error.
        sizes = pools.spread(pools.counts.astype(np.float64))
        centred = net - pools.spread(pools.total(net)) / sizes
        return np.asarray(centred * np.sqrt(sizes / np.maximum(sizes - 1, 1)))


def objective(
    loss: str, rows: Contender, usable: Bools, top: object, within: object, above: object
) -> Objective:
    check_choice("loss", loss, ("mse", "utility", "top"))
    owners = [("top", top, "top"), ("within", within, "top"), ("above", above, "utility")]
    for name, value, owner in owners:
        if value is not None and loss != owner:
            raise ValueError(f"{name} applies only to loss={owner!r}; got loss={loss!r}")
    pools = Pools.of(rows.table, usable, within)
    if len(pools.rows) < 2:
        raise ValueError(f"comparing methods needs 2 usable rows or more; got {len(pools.rows)}")
    if loss == "mse":
        return SquaredError(pools)
    if loss == "utility":
        cutoff = 0.0 if above is None else check_cutoff("above", above)
        if rows.transform != "arcsine":
            return Utility(pools, cutoff, cutoff)
        if not 0 <= cutoff <= 1:
            raise ValueError(f"above must be a proportion, from 0 to 1; got {above!r}")
        return Utility(pools, float(np.arcsin(np.sqrt(cutoff))), cutoff)
    amount = 1 / 3 if top is None else check_amount("top", top)
    capacity = pools.capacity(amount)
    if not capacity.any():
        raise ValueError(f"top selects no row; got {amount!r}")
    return Top(pools, capacity)
