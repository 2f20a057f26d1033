"""Models pickled by release 0.1, which named classes that have since moved or gone."""

from __future__ import annotations

import pickle
from types import SimpleNamespace
from typing import IO, Any

from empbayes._core.definition import FitRecord, NoisePrior
from empbayes.data import Covariate, Schema
from empbayes.data.likelihoods import likelihood_of
from empbayes.model.mixtures import Mixtures
from empbayes.model.model import Model, assemble
from empbayes.model.predictions import CrossFit, Predictions
from empbayes.model.terms import Term, Terms


class _OldModel:
    def __setstate__(self, definition: Any) -> None:
        self.definition = definition


class _Unpickler(pickle.Unpickler):
    """Reads each of the package's old classes as a bag of its fields."""

    def find_class(self, module: str, name: str) -> Any:
        if not module.startswith("empbayes."):
            return super().find_class(module, name)
        return _OldModel if name == "Model" else SimpleNamespace


def read_pickle(file: IO[bytes]) -> Model:
    try:
        found = _Unpickler(file).load()
    except (pickle.UnpicklingError, EOFError, TypeError) as error:
        raise ValueError(f"path does not hold a pickled Model: {error}") from None
    if not isinstance(found, Model | _OldModel):
        raise ValueError("path does not hold a pickled Model, but something else")
    return found if isinstance(found, Model) else _converted(found.definition)


def _converted(old: Any) -> Model:
    moments, shape, names = old.moments, old.shape, old.schema
    covariates = tuple(Covariate(**vars(each)) for each in names.covariates)
    terms = Terms(floor=moments.floor, log_variance=moments.log_variance)
    for name in ("mean", "variance", "extra", "index"):
        terms = terms.replace(**{name: [Term(**vars(each)) for each in getattr(moments, name)]})
    noise = [] if old.noise is None else zip(*vars(old.noise).values(), strict=True)
    return assemble(
        old.method,
        Schema(covariates, names.groups, names.by, likelihood_of(names.transform)),
        old.counts and _record(old),
        moments.derive and _predictions(moments.derive),
        moments=terms.replace(lower=moments.bounds[0], upper=moments.bounds[1]),
        priors=Mixtures(**vars(shape.mixtures)),
        bin_breaks=[] if shape.breaks is None else shape.breaks,
        noise=[NoisePrior(*each) for each in noise],
        version_1_df=True,
    )


def _record(old: Any) -> FitRecord:
    record = FitRecord(**vars(old.counts), rows=old.rows, notes=old.moments.notes + old.shape.notes)
    if slopes := old.moments.slopes:
        record = record.replace(
            slope_names=slopes.names, slopes=slopes.estimate, slope_errors=slopes.se
        )
    return record.replace(**vars(old.shape.certificate)) if old.shape.certificate else record


def _predictions(old: Any) -> Predictions:
    def converted(fit: Any) -> CrossFit:
        folds = fit.folds
        return CrossFit(folds.centre, folds.direction, folds.boundaries, fit.fits, fit.mean)

    levels = [len(each.levels or ()) for each in old.features.covariates]
    return Predictions(levels, old.features.se_ends, [list(map(converted, f)) for f in old.fits])
