"""The plain numbers and names that make up a model, and their way to and from a file."""

from __future__ import annotations

import os
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from empbayes import _core
from empbayes._support.arrays import Ints
from empbayes.data import RowCounts
from empbayes.data.schema import Covariate, Schema
from empbayes.fitting.moments.base import FittedMoments, Slopes, Term
from empbayes.fitting.shapes.base import Certificate, FittedShape, Mixtures

if TYPE_CHECKING:
    from empbayes.fitting.noise import Noise

_UNIT_MOMENTS = FittedMoments(mean=(), variance=(), floor=np.ones(1))  # m = 0 and s = 1


@dataclass(frozen=True, kw_only=True, eq=False)
class Definition:
    method: str
    schema: Schema
    noise: Noise | None
    moments: FittedMoments
    shape: FittedShape
    counts: RowCounts | None  # None for a known prior, as is `rows`
    rows: Ints | None  # used in the fit, per group that had any

    @staticmethod
    def known(mixture: Mixtures) -> Definition:
        return Definition(
            method="known prior",
            schema=Schema(),
            noise=None,
            moments=_UNIT_MOMENTS,
            shape=FittedShape(mixture),
            counts=None,
            rows=None,
        )

    @property
    def groups(self) -> int:
        """How many groups were fitted. They come first in the schema."""
        return len(self.moments.floor)

    @property
    def bins(self) -> int:
        return len(self.shape.mixtures.null_mass) // self.groups

    @property
    def notes(self) -> tuple[str, ...]:
        return (*self.moments.notes, *self.shape.notes)

    def save(self, path: str | os.PathLike[str]) -> None:
        if self.moments.derive is not None:
            raise ValueError(
                "this model cannot be saved: its moments are a regressor's Python code, and a "
                "model file holds only numbers. Pickle it instead"
            )
        _core.model.save(self, _encode(path))

    @staticmethod
    def load(path: str | os.PathLike[str]) -> Definition:
        file = _core.model.load(_encode(path))
        fit = file["fit"]
        terms: dict[str, Any] = {
            name: tuple(Term(**term) for term in file["moments"].pop(name))
            for name in ("index", "mean", "variance", "extra")
        }
        moments = FittedMoments(
            **terms,
            **file["moments"],
            slopes=_slopes(fit),
            notes=tuple(fit["notes"] if fit else ()),
        )
        breaks = file["breaks"] if file["breaks"].size else None
        return Definition(
            method=file["method"],
            schema=_schema(file),
            noise=_noise(file["noise"]),
            moments=moments,
            shape=FittedShape(Mixtures(**file["mixtures"]), _certificate(fit), breaks),
            counts=RowCounts(*fit["counts"]) if fit else None,
            rows=np.array(fit["rows"], dtype=np.int64) if fit else None,
        )


def _encode(path: object) -> bytes:
    if not isinstance(path, str | bytes | os.PathLike) or b"\0" in os.fsencode(path):
        raise ValueError(f"path must be the name of a file; got {path!r:.80}")
    return os.fsencode(path)


def _schema(file: dict[str, Any]) -> Schema:
    covariates = tuple(
        Covariate(name, levels and tuple(levels), auxiliary)
        for name, levels, auxiliary in file["covariates"]
    )
    groups = file["groups"] and tuple(file["groups"])
    return Schema(covariates, groups, file["by"], file["transform"])


def _noise(fields: dict[str, Any] | None) -> Noise | None:
    if fields is None:
        return None
    from empbayes.fitting.noise import Noise

    return Noise(**fields)


def _slopes(fit: dict[str, Any] | None) -> Slopes | None:
    if fit is None or not fit["slope_names"]:
        return None
    return Slopes(tuple(fit["slope_names"]), fit["slopes"], fit["slope_errors"])


def _certificate(fit: dict[str, Any] | None) -> Certificate | None:
    if fit is None or not fit["converged"]:
        return None
    return Certificate(fit["log_likelihood"], fit["gap"], np.array(fit["converged"]))
