"""The prior of theta itself over the fitted range of se, for a model's summary."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from empbayes import _core
from empbayes._support.arrays import Floats, Ints
from empbayes.data.batches import Batch
from empbayes.data.schema import Schema
from empbayes.fitting.moments.base import INDEX, LOG_SE, FittedMoments
from empbayes.fitting.moments.evaluation import MomentsEvaluator
from empbayes.fitting.shapes.base import Mixtures
from empbayes.model.definition import Definition

_POINTS = 5


def profile(definition: Definition, groups: Ints) -> Floats | None:
    """(3, groups, points): se, and theta's prior mean and sd there. `groups` must increase.

    Covariates are held at their means, where their terms vanish. se is NaN if the prior does not
    depend on it. None if the prior is flat, or has other inputs.
    """
    moments = _in_se_alone(definition)
    if moments is None or definition.bins > 1:
        return None
    if not np.diff(definition.shape.mixtures.offsets)[groups].all():
        return None
    se = _standard_errors(moments, groups)
    counts = np.bincount(groups, minlength=definition.groups) * se.shape[1]
    points = Batch(
        offsets=np.concatenate([[0], np.cumsum(counts)]),
        estimate=np.zeros(se.size),
        se=np.nan_to_num(se.ravel(), nan=1.0),
        covariates=np.empty((se.size, 0)),
    )
    m, s = MomentsEvaluator(moments).at(points, 1)
    found = [
        _mean_and_sd(definition, *point)
        for point in zip(np.repeat(groups, se.shape[1]).tolist(), m, s, strict=True)
    ]
    return np.stack([se, *np.transpose(found).reshape(2, *se.shape)])


def _in_se_alone(definition: Definition) -> FittedMoments | None:
    moments = definition.moments
    linear = sum(not column.auxiliary for column in definition.schema.covariates)
    centred = range(0 if moments.slopes is None else linear)
    mean, index = (
        tuple(term for term in terms if term.input not in centred)
        for terms in (moments.mean, moments.index)
    )
    if any(term.input not in (LOG_SE, INDEX) for term in (*index, *mean, *moments.variance)):
        return None
    return replace(moments, index=index, mean=mean, extra=())


def _standard_errors(moments: FittedMoments, groups: Ints) -> Floats:
    """Evenly spaced in log se, between the ends of the terms that vary."""
    ends = [
        term.breaks[groups][:, [0, -1]]
        for term in (*moments.mean, *moments.variance)
        if term.input == LOG_SE and term.coefficients[0].size > 1
    ]
    if not ends:
        return np.full((len(groups), 1), np.nan)
    lowest, highest = np.min(ends, axis=(0, 2)), np.max(ends, axis=(0, 2))
    points = _POINTS if (highest > lowest).any() else 1
    log_se = np.linspace(lowest, highest, points, axis=1)
    se: Floats = np.exp(log_se.clip(*np.log([_core.SMALLEST_SE, _core.LARGEST_VALUE])))
    return se


def _mean_and_sd(definition: Definition, group: int, m: float, s: float) -> tuple[float, float]:
    """By the engine: with an infinite se, the posterior is the prior."""
    whole = definition.shape.mixtures
    part = slice(whole.offsets[group], whole.offsets[group + 1])
    of_theta = Mixtures(
        np.array([0, part.stop - part.start]),
        whole.weights[part],
        m + s * whole.locations[part],
        s * whole.scales[part],
        whole.null_mass[group : group + 1],
    )
    known = replace(
        Definition.known(of_theta), schema=Schema(transform=definition.schema.transform)
    )
    mean, sd = _core.model.Scoring(
        _core.model.RowPreparer(known), np.zeros(1), np.full(1, np.inf), np.empty(0), None, None, 1
    ).mean_and_sd()
    return mean[0], sd[0]
