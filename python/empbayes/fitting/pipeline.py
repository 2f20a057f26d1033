"""The one path from rows to a model: noise, moments, standardise, shape.

A symmetric prior is fitted on the rows and their mirror images. By concavity, averaging it with its
own mirror image loses no likelihood there, and the solver's certificate still holds.
"""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from empbayes._core.definition import FitRecord, NoisePrior
from empbayes._core.fit import Beyond, Settings
from empbayes.data import Batch, Dataset, Extent, Job, Source, Standardised
from empbayes.data.batches import Rows
from empbayes.fitting.default import fit_source, fit_table, settings_for
from empbayes.fitting.moments.base import FittedMoments, Moments
from empbayes.fitting.moments.constant import Constant
from empbayes.fitting.moments.spline import Spline
from empbayes.fitting.options import Options
from empbayes.fitting.shapes.base import FittedShape, Shape
from empbayes.fitting.shapes.smooth_npmle import SmoothNpmle
from empbayes.model.model import Model, assemble


def fit_model(
    dataset: Dataset,
    source: Source[Batch],
    name: str,
    moments: Moments,
    shape: Shape,
    options: Options,
    threads: int,
) -> Model:
    if isinstance(shape, SmoothNpmle) and isinstance(moments, Constant):
        if dataset.schema.likelihood is dataset.counted:
            flags = {"trends": False, "zeros": shape.zeros, "symmetric": options.symmetric}
            settings = settings_for(dataset.schema, **flags)
            return _fit_together(dataset, source, name, settings, options, threads)
    elif isinstance(moments, Spline) and isinstance(shape, SmoothNpmle):
        settings = moments._settings(
            dataset.schema,
            zeros=shape.zeros,
            symmetric=options.symmetric,
            se_from_estimate=options.se_from_estimate,
            has_df=dataset.has_df,
            reported=options.reported and Beyond(options.reported.z, options.reported.sides),
            empirical_null=options.empirical_null,
        )
        if options.pooled:  # the noise has a shape of its own, which would pass for the prior's
            plain = {"zeros": False, "scale_trend": False, "se_from_estimate": False}
            settings = settings.replace(pooled=True, reported=Beyond(0.0, 2), **plain)
        return _fit_together(dataset, source, name, settings, options, threads)
    job = Job(source.reduce(Extent.of), threads)
    noise, source, for_shape = _fit_noise(dataset, source, job, options)
    if options.symmetric:
        source = source.map_to_copies(partial(_mirrored, ("estimate",)))
    if dataset.has_df or options.symmetric:
        job = job.over(source)

    fitted = moments.fit(source, job, dataset.schema)
    if options.symmetric:
        fitted = fitted.replace(mean=())
    if options.bounds is not None:
        fitted = fitted.replace(lower=options.bounds[0], upper=options.bounds[1])

    standardised = for_shape.map(partial(standardise, fitted, threads), keep=True)
    if options.symmetric:
        standardised = standardised.map_to_copies(partial(_mirrored, ("z", "zero")))
    prior = shape.fit(standardised, job)

    return assemble(
        name,
        dataset.schema,
        FitRecord(**vars(dataset.counts), rows=job.extent.rows, **_findings(fitted, prior)),
        fitted.predictions,
        noise=noise,
        moments=fitted,
        priors=prior.mixtures.symmetrised() if options.symmetric else prior.mixtures,
        bin_breaks=() if prior.breaks is None else prior.breaks,
    )


def _fit_together(
    dataset: Dataset,
    source: Source[Batch],
    name: str,
    settings: Settings,
    options: Options,
    threads: int,
) -> Model:
    """The default's moments and shape."""
    if dataset.is_whole_table:
        parameters, record = fit_table(settings, dataset.table, threads)
    else:
        job = Job(source.reduce(Extent.of), threads)
        parameters, record = fit_source(settings, source, job)
        record = record.replace(**vars(dataset.counts), rows=job.extent.rows)
    if options.bounds is not None:
        bounded = parameters.moments.replace(lower=options.bounds[0], upper=options.bounds[1])
        parameters = parameters.replace(moments=bounded)
    return assemble(name, dataset.schema, record, None, parameters)


def _fit_noise(
    dataset: Dataset, source: Source[Batch], job: Job, options: Options
) -> tuple[list[NoisePrior], Source[Batch], Source[Batch]]:
    """With df: the true errors' prior, the rows with moderated se, and their copies at each."""
    if not dataset.has_df:
        return [], source, source
    from empbayes.fitting.noise import with_normal_errors

    return with_normal_errors(source, job, dataset.schema, pooled=options.pooled)


def standardise(moments: FittedMoments, threads: int, batch: Batch) -> Standardised:
    m, s = moments.of_rows(batch, threads)
    error = batch.se if batch.widening is None else batch.se * batch.widening
    if not s.all():  # where s = 0 a row says nothing about G: it gets z = 0 and a vast error
        m = np.where(s > 0, m, batch.estimate)
        s = np.where(s > 0, s, error * 1e-9)
    z, zero = (batch.estimate - m) / s, -m / s
    if moments.residual_share is not None:
        # Residuals at the size they would have had about the true m. Their distance from 0 stays.
        restored = z / batch.spread(np.sqrt(moments.residual_share))
        z, zero = restored, zero + (restored - z)
    return Standardised(
        offsets=batch.offsets, weights=batch.weights, z=z, nu=error / s, zero=zero, se=batch.se
    )


def _mirrored(signed: tuple[str, ...], rows: Rows) -> Rows:
    """Each row and its negative, at half the weight."""
    both = rows.apply(lambda column: np.repeat(column, 2, axis=0), 2 * rows.offsets)
    for name in signed:
        getattr(both, name)[1::2] *= -1
    halves = np.full(both.offsets[-1], 0.5) if both.weights is None else both.weights / 2
    return replace(both, weights=halves)


def _findings(moments: FittedMoments, shape: FittedShape) -> dict[str, Any]:
    """The other fields of the fit's record."""
    parts = (part._asdict() for part in (moments.slopes, shape.certificate) if part is not None)
    found = {name: values for part in parts for name, values in part.items()}
    texts = {"notes": moments.notes + shape.notes, "slope_names": found.get("slope_names", ())}
    for name, lines in texts.items():  # these quote labels, which need not be Unicode
        found[name] = [line.encode(errors="backslashreplace").decode() for line in lines]
    return found
