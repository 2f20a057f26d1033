"""Choosing rows: by posterior mean (Chen, §3.3), or under a limit on errors (Gu and Koenker)."""

from __future__ import annotations

from typing import Any

import numpy as np

from empbayes._support.arrays import Bools, Floats
from empbayes._support.errors import warn
from empbayes._support.roots import first_nonpositive
from empbayes.data.columns import is_scalar
from empbayes.data.ranges import check_finite
from empbayes.model.scores import Scores, subset
from empbayes.model.sets import per_row
from empbayes.model.strata import Strata, check_amount, check_cutoff

_PAIRS = (["top", "above"], ["bottom", "below"])
_ROUNDING = 1e-12
_COUNT_TOLERANCE, _CUTOFF_TOLERANCE = 1e-3, 1e-4
_MANY_GROUPS, _SMALL_GROUP = 5, 100
_DISTINCT = 10.0  # an F ratio. Past it, luck makes under a tenth of the variance of groups' levels


def select(
    post: Scores,
    given: dict[str, Any],
    fdr: float | None,
    probability: float | None,
    within: object,
    size: object,
    data: object,
) -> Bools:
    """The mask of selected rows; see `Posterior.select`."""
    outside = given["outside"]
    rules = [name for name, value in given.items() if value is not None]
    guarded = fdr is not None or probability is not None
    _check_rules(rules, guarded)
    fdr, probability = _check_chance("fdr", fdr), _check_chance("probability", probability)
    amount = check_amount(rules[0], given[rules[0]]) if rules[0] in ("top", "bottom") else None
    cutoff = None if rules[-1] in ("top", "bottom") else _cutoffs(post, rules[-1], given[rules[-1]])
    if size is not None and not isinstance(amount, float):
        raise ValueError("size needs top or bottom as a share, such as top=0.25")
    likelihood = post.table.schema.likelihood
    if outside is not None and cutoff is not None and (cutoff < likelihood.null).any():
        rule = "be at least 1, for ratios" if likelihood.null else "not be negative"
        raise ValueError(f"outside must {rule}; got {np.nanmin(cutoff):g}")

    # Selecting low values of theta is selecting high values of −theta.
    sign = -1.0 if rules[0] in ("bottom", "below") else 1.0
    present = ~np.isnan(post.mean if cutoff is None else post.mean + cutoff)
    strata = Strata.of(post.table, present, within, size, data)
    merit = sign * post.mean[strata.rows]
    capacity = strata.capacity(1.0 if amount is None else amount)

    if not guarded:
        chosen = np.ones(len(merit), bool) if cutoff is None else merit > sign * cutoff[strata.rows]
        if amount is not None:
            chosen &= strata.largest(np.where(chosen, merit, -np.inf), capacity)
    else:
        if cutoff is None:
            wrong = _chance_outside_top(post, sign, strata, capacity)
        elif outside is None:
            wrong = _chance_of_failing(post, sign, sign * cutoff)[strata.rows]
        else:
            not_low = _chance_of_failing(post, -1, -likelihood.opposite(cutoff))
            wrong = np.minimum(_chance_of_failing(post, 1, cutoff), not_low)[strata.rows]
        chosen = _most_probable(strata, wrong, merit, capacity, fdr, probability)
        if chosen.any() and _groups_are_small_and_alike(post):
            warn(
                "by= fitted many small groups alone, and they differ little beyond chance. The "
                "lucky ones get selected, so more rows may be wrong than fdr or probability "
                "allows. Pass the groups as a category in covariates= instead"
            )

    mask = np.zeros(len(post.mean), dtype=bool)
    mask[strata.rows] = chosen
    return mask


def _groups_are_small_and_alike(post: Scores) -> bool:
    """By an analysis of variance of the estimates' ranks, for the table that was fitted."""
    table = post.table
    if table.group is None or post.model._rows_given != len(table):
        return False
    _, group, sizes = np.unique(table.group[table.usable], return_inverse=True, return_counts=True)
    if len(sizes) < _MANY_GROUPS or np.median(sizes) >= _SMALL_GROUP:
        return False
    _, place, ties = np.unique(post.estimate[table.usable], return_inverse=True, return_counts=True)
    ranks = (np.cumsum(ties) - ties / 2)[place]
    levels = (np.bincount(group, ranks) / sizes)[group]
    between, within = np.var(levels), np.var(ranks - levels)
    return bool(between * (len(ranks) - len(sizes)) < _DISTINCT * within * (len(sizes) - 1))


def _cutoffs(post: Scores, name: str, given: object) -> Floats:
    """One for each row, from a number, a column or a column's name."""
    origin = post.table.origin
    if is_scalar(given) and not (isinstance(given, str) and origin.data is not None):
        return np.full(len(post), check_cutoff(name, given))
    return np.broadcast_to(check_finite(per_row(given, name, len(post), origin), name), len(post))


def _check_rules(rules: list[str], guarded: bool) -> None:
    if not rules:
        raise ValueError("select needs one of top, bottom, above, below and outside")
    if len(rules) > 1 and rules not in _PAIRS:
        raise ValueError(
            f"{' and '.join(rules)} cannot be combined: top goes with above and bottom with "
            "below. For both directions use outside, or join two masks with |"
        )
    if rules == ["outside"] and not guarded:
        raise ValueError("outside needs fdr or probability, such as fdr=0.1")


def _check_chance(name: str, value: float | None) -> float | None:
    if value is not None and not 0 < (value := check_cutoff(name, value)) < 1:
        raise ValueError(f"{name} must be between 0 and 1; got {value!r}")
    return value


def _most_probable(
    strata: Strata,
    wrong: Floats,
    merit: Floats,
    capacity: Floats,
    fdr: float | None,
    probability: float | None,
) -> Bools:
    """Take rows from the surest down, while every limit holds."""
    order = strata.order(wrong, -merit)
    taken = strata.fits(order, capacity)
    if fdr is not None:
        taken &= strata.running_total(wrong[order]) <= fdr * (1 + _ROUNDING) * strata.places()
    if probability is not None:
        taken &= wrong[order] <= (1 - probability) * (1 + _ROUNDING)
    chosen = np.empty_like(taken)
    chosen[order] = taken
    return chosen


def _chance_of_failing(post: Scores, sign: float, t: float | Floats) -> Floats:
    """P(sign × theta <= t), summed directly so that a small one keeps its digits."""
    if sign > 0:
        return post.cdf(t)
    _, at, above = post.tails(-t)
    return at + above


def _chance_outside_top(post: Scores, sign: float, strata: Strata, capacity: Floats) -> Floats:
    """Each row's chance of not passing the least cut-off that `capacity` is expected to pass."""
    ones = np.ones(len(strata.rows))
    totals = strata.total(ones)
    everyone, no_one = capacity >= totals, capacity == 0
    # Chance alone moves the amount that passes by about this much; the cut-off need be no finer.
    noise = np.sqrt(strata.total(ones if strata.weights is None else strata.weights))
    chances, tried = np.empty(len(ones)), np.full(strata.groups, np.nan)

    def failing(cutoffs: Floats) -> Floats:
        """Only the strata whose cut-off has moved are scored again."""
        moved = np.repeat(cutoffs != tried, strata.counts)
        if moved.any():
            t = strata.spread(cutoffs)[moved]
            chances[moved] = _chance_of_failing(subset(post, strata.rows[moved]), sign, t)
        tried[:] = cutoffs
        return chances

    def surplus(cutoffs: Floats) -> Floats:
        excess = totals - strata.total(failing(cutoffs)) - capacity
        return np.divide(excess, noise, out=np.zeros(len(noise)), where=~(everyone | no_one))

    merit, sd = sign * post.mean[strata.rows], post.sd[strata.rows]
    left_out = np.where(strata.largest(merit, capacity), -np.inf, merit)
    start = np.where(everyone, 0.0, strata.fold(np.maximum, left_out, 0.0))
    step = strata.fold(np.add, np.where(np.isfinite(sd), sd, 0.0), 0.0) / np.maximum(
        strata.counts, 1
    )
    cutoffs = first_nonpositive(surplus, start, start + step, _COUNT_TOLERANCE, _CUTOFF_TOLERANCE)
    return np.where(np.repeat(everyone, strata.counts), 0.0, failing(cutoffs))
