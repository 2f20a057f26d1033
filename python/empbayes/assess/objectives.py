"""The three decision problems of Chen's §3.3, each scored against theta or a noisy copy of it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from empbayes._support.arrays import Bools, Floats
from empbayes._support.checks import check_choice
from empbayes.data import Table
from empbayes.model.strata import Strata, check_amount, check_cutoff

_MARGIN = 0.1  # places within this share of the capacity are "at the cut-off"


@dataclass(frozen=True)
class Objective:
    """A loss that is a mean over `strata.rows`. Every array holds just those rows."""

    strata: Strata
    description: str

    def tally(self, mean: Floats, target: Floats, noise: Floats | float) -> Floats:
        """Quantities to average over draws, one line each; the first is each row's loss.

        `target` is theta plus an error of variance `noise`, independent of `mean`.
        """
        raise NotImplementedError

    def deviations(self, tally: Floats) -> Floats:
        """Each row's influence on the mean loss."""
        return np.asarray(tally[0] - tally[0].mean())


class SquaredError(Objective):
    def tally(self, mean: Floats, target: Floats, noise: Floats | float) -> Floats:
        return ((target - mean) ** 2 - noise)[None]


@dataclass(frozen=True)
class Utility(Objective):
    above: float  # on the scale of the estimates

    def tally(self, mean: Floats, target: Floats, noise: Floats | float) -> Floats:
        return np.where(mean > self.above, self.above - target, 0.0)[None]


@dataclass(frozen=True)
class Top(Objective):
    capacity: Floats

    def tally(self, mean: Floats, target: Floats, noise: Floats | float) -> Floats:
        place = np.empty(len(mean))
        place[self.strata.order(-mean)] = self.strata.places()
        capacity = self.strata.spread(self.capacity)
        share = (place <= capacity) * (len(mean) / self.capacity.sum())
        marginal = np.abs(place - capacity - 0.5) <= _MARGIN * capacity + 1
        return np.stack([-share * target, share, marginal * target, marginal])

    def deviations(self, tally: Floats) -> Floats:
        """A row that gets in pushes out one at the cut-off, so it counts by its lead on that."""
        strata = self.strata
        displaced = strata.spread(strata.total(tally[2]) / strata.total(tally[3]))
        net = tally[0] + tally[1] * displaced
        # Strata are fixed, so only the spread inside each is error.
        sizes = strata.spread(strata.counts.astype(np.float64))
        centred = net - strata.spread(strata.total(net)) / sizes
        return np.asarray(centred * np.sqrt(sizes / np.maximum(sizes - 1, 1)))


def objective(
    loss: str, table: Table, usable: Bools, top: object, within: object, above: object
) -> Objective:
    check_choice("loss", loss, ("mse", "utility", "top"))
    owners = [("top", top, "top"), ("within", within, "top"), ("above", above, "utility")]
    for name, value, owner in owners:
        if value is not None and loss != owner:
            raise ValueError(f"{name} applies only to loss={owner!r}; got loss={loss!r}")
    strata = Strata.of(table, usable, within)
    if len(strata.rows) < 2:
        raise ValueError(f"comparing methods needs 2 usable rows or more; got {len(strata.rows)}")
    if loss == "mse":
        return SquaredError(strata, "mean squared error")
    if loss == "utility":
        likelihood = table.schema.likelihood
        cutoff = likelihood.null if above is None else check_cutoff("above", above)
        fitted = float(likelihood.to_fitted(np.r_[cutoff])[0])
        if not likelihood.limits[0] <= cutoff <= likelihood.limits[1] or np.isinf(fitted):
            rule = "a positive ratio" if likelihood.null else "a proportion, from 0 to 1"
            raise ValueError(f"above must be {rule}; got {above!r}")
        description = f"minus the gain per row from selecting means above {cutoff:g}"
        return Utility(strata, description, fitted)
    amount = 1 / 3 if top is None else check_amount("top", top)
    capacity = strata.capacity(amount)
    if not capacity.any():
        raise ValueError(f"top selects no row; got {amount!r}")
    groups = f" (within {strata.groups:,} groups)" * (strata.groups > 1)
    return Top(
        strata, f"minus the mean theta of the top {capacity.sum():,.0f} rows{groups}", capacity
    )
