"""Estimated standard errors, for estimators that know only normal errors.

The default's fit has t errors itself. It tells the others which true se each row may have, and they
see a weighted copy of the row at each. So the t's peak and tails are not taken for the effects'.
"""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from empbayes._core.definition import NoisePrior
from empbayes._core.fit import Settings
from empbayes._core.noise import moderated_df, moderated_scale
from empbayes._support.arrays import Floats
from empbayes.data import Batch, Job, Schema, Source
from empbayes.fitting.default import fit_source, settings_for
from empbayes.model.model import Model, assemble


def fit_variances(source: Source[Batch], job: Job, *, pooled: bool = False) -> list[NoisePrior]:
    """Each group's prior for its true variances."""
    settings = Settings(has_df=True, variances_only=True, pooled=pooled)
    return fit_source(settings, source, job)[0].noise


def moderate(
    priors: list[NoisePrior], group: NDArray[np.int64], se: Floats, df: Floats, most: Floats
) -> tuple[Floats, Floats]:
    """The scale and df of each row's t error, if it borrows at `most` so many df."""
    fields = np.array([(each.df, each.variance, each.trend) for each in priors])[group]
    prior = np.minimum(fields[:, 0], most), fields[:, 1], fields[:, 2]
    return moderated_scale(*prior, se, df), moderated_df(*prior, se, df)


def with_normal_errors(
    source: Source[Batch], job: Job, schema: Schema, *, pooled: bool
) -> tuple[list[NoisePrior], Source[Batch], Source[Batch]]:
    """The variances' priors, the rows with the sd of their t as se, and the rows' copies."""
    settings = settings_for(schema, has_df=True, zeros=False, se_from_estimate=False, pooled=pooled)
    parameters = fit_source(settings, source, job)[0]
    pilot = assemble("", schema, None, None, parameters)
    moderated = source.map(partial(_moderated, pilot), keep=True)
    copies = moderated if pooled else source.map_to_copies(partial(_copies, pilot))
    return parameters.noise, moderated, copies


def _codes(pilot: Model, batch: Batch) -> NDArray[np.int32] | None:
    return None if pilot.schema.groups is None else batch.group_of_rows().astype(np.int32)


def _moderated(pilot: Model, batch: Batch) -> Batch:
    assert batch.df is not None
    se = pilot.handle.moments_se(batch.se, _codes(pilot, batch), batch.df)
    return replace(batch, se=se, df=None)


def _copies(pilot: Model, batch: Batch) -> Batch:
    assert batch.df is not None
    columns = batch.estimate, batch.se, batch.covariates, _codes(pilot, batch), batch.df
    rows, se, chance = pilot.handle.true_errors(*columns)
    if len(rows) == len(batch.se):
        return _moderated(pilot, batch)
    copies = _moderated(pilot, batch).take(rows, np.searchsorted(rows, batch.offsets))
    weights = chance if copies.weights is None else chance * copies.weights
    return replace(copies, weights=weights, widening=se / copies.se)
