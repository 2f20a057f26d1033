"""The prior of theta itself over the fitted range of se, for a model's summary."""

from __future__ import annotations

import numpy as np

from empbayes._core import LARGEST_VALUE, SMALLEST_SE
from empbayes._support.arrays import Floats, Ints
from empbayes.data import Schema, offsets_of
from empbayes.data.count_likelihoods import CountLikelihood
from empbayes.model.handles import Handle, known, priors_of, unobserved
from empbayes.model.mixtures import Mixtures
from empbayes.model.terms import INDEX, LOG_SE, Terms

_POINTS = 5
_FAINT, _WIDE = 1e-4, 30.0  # a weight, and a scale over the spread of the other components


def profile(handle: Handle, schema: Schema, groups: Ints) -> Floats | None:
    """(3, groups, points): se, and theta's prior mean and sd there. `groups` must increase.

    Covariates are held at their means, where their terms vanish. se is NaN if the prior does not
    depend on it. None if the prior is flat, or has other inputs. For counts, their size stands
    in the place of se.
    """
    parameters, fit, priors = handle.parameters, handle.description.fit, priors_of(handle)
    centred = len(schema.predictors) if fit is not None and fit.slope_names else 0
    shrunk_levels = fit is not None and len(fit.level_sds) > 0
    in_scale = shrunk_levels or isinstance(schema.likelihood, CountLikelihood)
    moments = _in_se_alone(parameters.moments, range(centred), in_scale)
    if moments is None or parameters.bins > 1 or not priors.sizes[groups].all():
        return None
    se = _standard_errors(moments, groups)
    owners = np.repeat(groups, se.shape[1])
    offsets = offsets_of(np.bincount(owners, minlength=parameters.groups))
    m, s = moments.at(np.nan_to_num(se.ravel(), nan=1.0), np.empty((se.size, 0)), offsets, 1)
    of_theta = known(_without_faint(priors.take(owners)).moved(m, s), schema.likelihood)
    along, tallies = se.ravel(), None
    if isinstance(schema.likelihood, CountLikelihood):
        along = schema.likelihood.size_at(along)
        tallies = schema.likelihood.of_sizes(np.nan_to_num(along))
    found = unobserved(of_theta, se.size, tallies).mean_and_sd()
    return np.reshape([along, *found], (3, *se.shape))


def _without_faint(priors: Mixtures) -> Mixtures:
    """Faint, wide components only let a stray row keep its value, yet they would rule the sd."""
    owners, heavy = priors.owners(), priors.weights * (priors.weights > _FAINT)
    centre = np.bincount(owners, heavy * priors.locations)[owners]
    spread = np.bincount(owners, heavy * np.hypot(priors.locations - centre, priors.scales))[owners]
    kept = priors.weights * ((heavy > 0) | (priors.scales <= _WIDE * spread) | (spread == 0))
    return priors.replace(weights=kept / np.bincount(owners, kept)[owners])


def _in_se_alone(moments: Terms, centred: range, in_scale: bool) -> Terms | None:
    """`in_scale` if the covariates' terms in log s vanish at their means too."""
    mean = [term for term in moments.mean if term.input not in centred]
    index = [term for term in moments.index if term.input not in centred]
    variance = [term for term in moments.variance if not (in_scale and term.input in centred)]
    if any(term.input not in (LOG_SE, INDEX) for term in (*index, *mean, *variance)):
        return None
    return moments.replace(
        index=index, mean=mean, variance=variance, extra=(), zero_odds=(), bias=(), error=()
    )


def _standard_errors(moments: Terms, groups: Ints) -> Floats:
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
    se: Floats = np.exp(log_se.clip(*np.log([SMALLEST_SE, LARGEST_VALUE])))
    return se
