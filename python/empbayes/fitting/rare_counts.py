"""Proportions: groups whose counts are too small to be normal get their own fit."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from empbayes._core import definition
from empbayes._support.arrays import Bools, Floats
from empbayes._support.errors import warn
from empbayes.data import Batch, Job, Schema, Source, Standardised
from empbayes.data.counts import counts_of
from empbayes.fitting.moments.base import FittedMoments, Moments, Slopes
from empbayes.fitting.moments.binomial import Binomial
from empbayes.fitting.shapes.base import FittedShape, Shape
from empbayes.fitting.shapes.fixed import Flat
from empbayes.fitting.shapes.passes import Candidates, solve
from empbayes.model.mixtures import Mixtures

# Shares of rows with no success or no failure, past which a normal likelihood under-covers.
_RARE, _VERY_RARE = 0.07, 0.15
_SCALES = np.array([1.0, 3, 10, 30, 100, 1000])  # the bulk's, then wider ones for outliers
_FAINT = 1e-7  # the least weight of the widest


def parts_for_proportions(
    moments: Moments, shape: Shape, is_default: bool, source: Source[Batch]
) -> tuple[Moments, Shape]:
    blank = np.divide(*source.reduce(_blank_rows))
    if is_default and (rare := blank > _RARE).any():
        return _RareMoments(rare, moments), _RareShape(rare, shape)
    if blank.max() > _VERY_RARE and not isinstance(shape, Flat):
        warn(
            f"{blank.max():.0%} of {'the' if len(blank) == 1 else 'a group of'} rows have no "
            "success, or no failure. Counts this small are far from normal, so the results are "
            "biased and the intervals too short: pool the rows into larger units, or use the "
            "default method"
        )
    return moments, shape


def _blank_rows(batch: Batch) -> Floats:
    hits, trials = counts_of(batch.estimate, batch.se)
    blank = np.where(np.minimum(hits, trials - hits) < 0.5, 1.0, 0.0)
    return np.stack([batch.fold(np.add, blank, 0.0), batch.counts])


@dataclass(frozen=True)
class _RareMoments(Moments):
    """`Binomial` in the rare groups. Both estimators give log s²."""

    rare: Bools
    usual: Moments

    def fit(self, source: Source[Batch], job: Job, schema: Schema) -> FittedMoments:
        where = f" in {self.rare.sum():,} of {job.groups:,} groups" * (job.groups > 1)
        note = f"Counts are rare{where}, so the prior is fitted to them as binomial"
        own = Binomial().fit(source, job, schema)
        own = own.replace(notes=(note, *own.notes))
        if self.rare.all():
            return own
        usual = self.usual.fit(source, job, schema)
        slopes, share = own.slopes, usual.residual_share
        if slopes is not None and usual.slopes is not None:
            names = usual.slopes.slope_names  # they may include each category's first level
            place = {name: position for position, name in enumerate(slopes.slope_names)}
            padded = np.pad(np.array(slopes[1:]), [(0, 0), (0, 0), (0, 1)])
            binomial = padded[..., [place.get(name, -1) for name in names]]
            slopes = Slopes(names, *np.where(self.rare[:, None], binomial, usual.slopes[1:]))
        return own.replace(
            slopes=slopes,
            residual_share=None if share is None else np.where(self.rare, 1.0, share),
            mean=_only(self.rare, own.mean) + _only(~self.rare, usual.mean),
            variance=_only(self.rare, own.variance) + _only(~self.rare, usual.variance),
            extra=_only(~self.rare, usual.extra),
            error=_only(~self.rare, usual.error),
            floor=usual.floor,
        )


def _only(groups: Bools, terms: list[definition.Term]) -> list[definition.Term]:
    return [t.replace(coefficients=t.coefficients * groups[:, None, None]) for t in terms]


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
        own = own._replace(
            mixtures=Mixtures.from_rows(weights / (1 + _FAINT), np.zeros(1), _SCALES)
        )
        return own if self.rare.all() else _either(self.rare, own, self.usual.fit(source, job))


def _either(first: Bools, one: FittedShape, other: FittedShape) -> FittedShape:
    """Each group's mixture from `one` where `first`, and else from `other`."""
    numbers = np.arange(len(first)) + len(first) * ~first
    return FittedShape(one.mixtures.followed_by(other.mixtures).take(numbers))
