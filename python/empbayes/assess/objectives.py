"""The three decision problems of Chen's §3.3, each scored against theta or a noisy copy of it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from empbayes._support.arrays import Bools, Floats
from empbayes._support.checks import check_choice
from empbayes.assess.refitting import Refitter
from empbayes.model.strata import Strata, check_amount, check_cutoff

_MARGIN = 0.1  # places within this share of the capacity are "at the cut-off"


@dataclass(frozen=True)
class Objective:
    """A loss that is a mean over `strata.rows`. Every array holds just those rows."""

    strata: Strata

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
        within = f" (within {self.strata.groups:,} groups)" if self.strata.groups > 1 else ""
        return f"minus the mean theta of the top {self.capacity.sum():,.0f} rows{within}"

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
    loss: str, rows: Refitter, usable: Bools, top: object, within: object, above: object
) -> Objective:
    check_choice("loss", loss, ("mse", "utility", "top"))
    owners = [("top", top, "top"), ("within", within, "top"), ("above", above, "utility")]
    for name, value, owner in owners:
        if value is not None and loss != owner:
            raise ValueError(f"{name} applies only to loss={owner!r}; got loss={loss!r}")
    strata = Strata.of(rows.table, usable, within)
    if len(strata.rows) < 2:
        raise ValueError(f"comparing methods needs 2 usable rows or more; got {len(strata.rows)}")
    if loss == "mse":
        return SquaredError(strata)
    if loss == "utility":
        cutoff = 0.0 if above is None else check_cutoff("above", above)
        if rows.transform != "arcsine":
            return Utility(strata, cutoff, cutoff)
        if not 0 <= cutoff <= 1:
            raise ValueError(f"above must be a proportion, from 0 to 1; got {above!r}")
        return Utility(strata, float(np.arcsin(np.sqrt(cutoff))), cutoff)
    amount = 1 / 3 if top is None else check_amount("top", top)
    capacity = strata.capacity(amount)
    if not capacity.any():
        raise ValueError(f"top selects no row; got {amount!r}")
    return Top(strata, capacity)
