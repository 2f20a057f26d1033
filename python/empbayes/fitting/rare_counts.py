"""The recipe for proportions: groups whose counts are too small to be normal get their own fit."""

from __future__ import annotations

from dataclasses import astuple, dataclass, replace

import numpy as np

from empbayes._support.arrays import Bools, Floats
from empbayes._support.errors import warn
from empbayes.data.batches import Batch, Job, Source, Standardised, by_group
from empbayes.data.counts import counts_of
from empbayes.data.schema import Schema
from empbayes.fitting.methods import Recipe
from empbayes.fitting.moments.base import FittedMoments, Moments, Slopes, Term
from empbayes.fitting.moments.binomial import Binomial
from empbayes.fitting.shapes.base import Certificate, FittedShape, Mixtures, Shape
from empbayes.fitting.shapes.passes import Candidates, solve

# Shares of rows with no success or no failure, past which a normal likelihood under-covers.
_RARE, _VERY_RARE = 0.07, 0.15
_SCALES = np.array([1.0, 3, 10, 30, 100, 1000])  # the bulk's, then wider ones for outliers
_FAINT = 1e-7  # the least weight of the widest


def recipe_for_proportions(recipe: Recipe, source: Source[Batch], job: Job) -> Recipe:
    blank = source.reduce(_blank_rows) / job.extent.rows
    if recipe.name == "close" and (rare := blank > _RARE).any():
        return Recipe(
            recipe.name, _RareMoments(rare, recipe.moments), _RareShape(rare, recipe.shape)
        )
    if blank.max() > _VERY_RARE and recipe.name != "naive":
        warn(
            f"{blank.max():.0%} of {'the' if job.groups == 1 else 'a group of'} rows have no "
            "success, or no failure. Counts this small are far from normal, so the results are "
            "biased and the intervals too short: pool the rows into larger units, or use the "
            "default method"
        )
    return recipe


def _blank_rows(batch: Batch) -> Floats:
    hits, trials = counts_of(batch.estimate, batch.se)
    return batch.fold(np.add, np.where(np.minimum(hits, trials - hits) < 0.5, 1.0, 0.0), 0.0)


@dataclass(frozen=True)
class _RareMoments(Moments):
    """`Binomial` in the rare groups. Both estimators give log s²."""

    rare: Bools
    usual: Moments

    def fit(self, source: Source[Batch], job: Job, schema: Schema) -> FittedMoments:
        where = f" in {self.rare.sum():,} of {job.groups:,} groups" * (job.groups > 1)
        note = f"Counts are rare{where}, so the prior is fitted to them as binomial"
        own = Binomial().fit(source, job, schema)
        own = replace(own, notes=(note, *own.notes))
        if self.rare.all():
            return own
        usual = self.usual.fit(source, job, schema)
        slopes, share = own.slopes, usual.residual_share
        if slopes is not None and usual.slopes is not None:
            pairs = [(each.estimate, each.se) for each in (slopes, usual.slopes)]
            slopes = Slopes(slopes.names, *np.where(self.rare[:, None], *pairs))
        return replace(
            own,
            slopes=slopes,
            residual_share=None if share is None else np.where(self.rare, 1.0, share),
            mean=_only(self.rare, own.mean) + _only(~self.rare, usual.mean),
            variance=_only(self.rare, own.variance) + _only(~self.rare, usual.variance),
            extra=_only(~self.rare, usual.extra),
            floor=usual.floor,
        )


def _only(groups: Bools, terms: tuple[Term, ...]) -> tuple[Term, ...]:
    return tuple(replace(t, coefficients=t.coefficients * groups[:, None, None]) for t in terms)


@dataclass(frozen=True)
class _RareShape(Shape):
    """In the rare groups, normals about 0 of scale 1 or more: narrower ones would fit the counts'
    discreteness."""

    rare: Bools
    usual: Shape

    def fit(self, source: Source[Standardised], job: Job) -> FittedShape:
        scales = np.tile(_SCALES, job.groups)
        offsets = np.arange(job.groups + 1) * len(_SCALES)
        own = solve(source, job, candidates=Candidates(offsets, np.zeros_like(scales), scales))
        weights = np.zeros((job.groups, len(_SCALES)))
        found = own.mixtures
        weights[found.owners(), np.searchsorted(_SCALES, found.scales)] = found.weights
        weights[:, -1] += _FAINT
        own = replace(
            own, mixtures=Mixtures.from_rows(weights / (1 + _FAINT), np.zeros(1), _SCALES)
        )
        return own if self.rare.all() else _either(self.rare, own, self.usual.fit(source, job))


def _either(first: Bools, one: FittedShape, other: FittedShape) -> FittedShape:
    """Each group's mixture from `one` where `first`, and else from `other`."""
    a, b = one.mixtures, other.mixtures
    group = np.concatenate([a.owners(), b.owners()])
    taken = np.flatnonzero(first[group] == (np.arange(len(group)) < len(a.weights)))
    taken = taken[by_group(group[taken])]
    offsets = np.searchsorted(group[taken], np.arange(len(first) + 1))
    weights, locations, scales = (
        np.concatenate([getattr(a, name), getattr(b, name)])[taken]
        for name in ("weights", "locations", "scales")
    )
    assert one.certificate is not None
    assert other.certificate is not None
    reports = zip(astuple(one.certificate), astuple(other.certificate), strict=True)
    return FittedShape(
        Mixtures(offsets, weights, locations, scales, np.where(first, a.null_mass, b.null_mass)),
        Certificate(*(np.where(first, *pair) for pair in reports)),
    )
