"""Making the C++ model, and reading its names back as a schema."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from empbayes._core import definition, model
from empbayes._support.arrays import Floats
from empbayes.data import Covariate, Schema
from empbayes.data.count_likelihoods import CountLikelihood, count_likelihood
from empbayes.data.likelihoods import NORMAL, Likelihood, likelihood_of
from empbayes.model.mixtures import Mixtures

Handle: TypeAlias = model.Model


def describe(
    schema: Schema, method: str = "", fit: definition.FitRecord | None = None
) -> definition.Description:
    """Raises ValueError for a name or a label that a file cannot hold."""
    covariates = [definition.Covariate(c.name, c.levels, c.auxiliary) for c in schema.covariates]
    return definition.Description(method, covariates, schema.by, schema.groups, fit)


def make_handle(
    method: str,
    schema: Schema,
    fit: definition.FitRecord | None,
    base: definition.Parameters | None = None,
    **parameters: Any,
) -> Handle:
    """Where a file could not hold the labels, the handle has their codes in their place."""
    try:
        description = describe(schema, method, fit)
    except ValueError:
        columns = (
            replace(c, name=ascii(c.name), levels=_codes(c.levels)) for c in schema.covariates
        )
        description = describe(Schema(tuple(columns), _codes(schema.groups)), method, fit)
    numbers = (base or definition.Parameters()).replace(
        likelihood=schema.likelihood.name, transform=schema.likelihood.transform, **parameters
    )
    return Handle(description, numbers)


def known(priors: Mixtures, likelihood: Likelihood = NORMAL, method: str = "known prior") -> Handle:
    """The model with m = 0 and s = 1. Several priors are those of groups 0, 1, ..."""
    schema = Schema(
        groups=tuple(range(len(priors))) if len(priors) > 1 else None, likelihood=likelihood
    )
    moments = definition.Moments(floor=np.ones(len(priors)))
    two_arms = isinstance(likelihood, CountLikelihood) and likelihood.two_arms
    pools = [definition.PooledRates()] * len(priors) * two_arms
    return make_handle(method, schema, None, moments=moments, priors=priors, pooled_rates=pools)


def unobserved(handle: Handle, rows: int, tallies: Floats | None = None) -> model.Scoring:
    """Rows with an infinite se, whose posterior is the prior; with groups, one row for each."""
    group = np.arange(rows, dtype=np.int32) if handle.parameters.groups > 1 else None
    return model.Scoring(
        handle, np.zeros(rows), np.full(rows, np.inf), np.empty(0), group, None, 0, tallies
    )


def schema_of(handle: Handle) -> Schema:
    names = handle.description
    covariates = (Covariate(c.name, _tuple(c.levels), c.auxiliary) for c in names.covariates)
    name = handle.parameters.likelihood
    likelihood = (
        likelihood_of(handle.parameters.transform)
        if name == NORMAL.name
        else count_likelihood(name)
    )
    return Schema(tuple(covariates), _tuple(names.groups), names.by, likelihood)


def priors_of(handle: Handle) -> Mixtures:
    """Group g's bin b of se is number g · bins + b."""
    return Mixtures(*handle.parameters.priors.fields())


def _codes(labels: Sequence[Any] | None) -> tuple[int, ...] | None:
    return None if labels is None else tuple(range(len(labels)))


def _tuple(labels: Sequence[Any] | None) -> tuple[Any, ...] | None:
    return None if labels is None else tuple(labels)
