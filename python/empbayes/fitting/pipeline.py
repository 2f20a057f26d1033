"""The one path from rows to a model: noise, moments, standardise, shape."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np

from empbayes._support.arrays import Floats
from empbayes.data import Dataset
from empbayes.data.batches import Batch, Extent, Job, Source, Standardised
from empbayes.fitting.methods import Recipe
from empbayes.fitting.moments.evaluation import MomentsEvaluator
from empbayes.fitting.noise import Noise, fit_noise, split_errors
from empbayes.fitting.symmetry import mirror_rows, symmetrise
from empbayes.model.model import Model


def fit_model(
    dataset: Dataset,
    recipe: Recipe,
    *,
    symmetric: bool = False,
    bounds: tuple[float, float] | None = None,
    threads: int = 0,
) -> Model:
    with dataset.watched() as source:
        return _fit(dataset, source, recipe, symmetric, bounds, threads)


def _fit(
    dataset: Dataset,
    source: Source[Batch],
    recipe: Recipe,
    symmetric: bool,
    bounds: tuple[float, float] | None,
    threads: int,
) -> Model:
    job = Job(source.reduce(Extent.of), threads)

    if dataset.schema.transform == "arcsine":
        from empbayes.fitting.rare_counts import (
            recipe_for_proportions,  # other fits need not load it
        )

        recipe = recipe_for_proportions(recipe, source, job)

    noise: Noise | None = None
    for_shape = source
    if dataset.has_df:
        noise, source = fit_noise(source, job)
        for_shape = split_errors(noise, for_shape)
    if symmetric:
        source, for_shape = source.map(mirror_rows), for_shape.map(mirror_rows)
    if dataset.has_df or symmetric:
        job = Job(replace(source.reduce(Extent.of), rows=job.extent.rows), threads)

    moments = recipe.moments.fit(source, job, dataset.schema)
    if symmetric:
        moments = replace(moments, mean=())
    if bounds is not None:
        moments = replace(moments, bounds=bounds)

    standardised = for_shape.map(partial(standardise, MomentsEvaluator(moments), threads))
    if moments.residual_share is not None:
        standardised = standardised.map(partial(_restore_variance, moments.residual_share))
    shape = recipe.shape.fit(standardised, job)
    if symmetric:
        shape = replace(shape, mixtures=symmetrise(shape.mixtures))

    return Model.from_fit(
        method=recipe.name,
        schema=dataset.schema,
        counts=dataset.counts,
        rows=job.extent.rows,
        noise=noise,
        moments=moments,
        shape=shape,
    )


def standardise(evaluator: MomentsEvaluator, threads: int, batch: Batch) -> Standardised:
    m, s = evaluator.at(batch, threads)
    error = batch.se if batch.widening is None else batch.se * batch.widening
    if not s.all():  # where s = 0 a row says nothing about G: it gets z = 0 and a vast error
        m = np.where(s > 0, m, batch.estimate)
        s = np.where(s > 0, s, error * 1e-9)
    return Standardised(
        offsets=batch.offsets,
        weights=batch.weights,
        z=(batch.estimate - m) / s,
        nu=error / s,
        zero=-m / s,
        se=batch.se,
    )


def _restore_variance(share: Floats, rows: Standardised) -> Standardised:
    """Residuals at the size they would have had about the true m. Their distance from 0 stays."""
    z = rows.z / rows.spread(np.sqrt(share))
    return replace(rows, z=z, zero=rows.zero + (z - rows.z))
