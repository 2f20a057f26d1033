"""A column or a contrast of a joint posterior, as an ordinary `Posterior`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np

from empbayes._core import joint
from empbayes._core.model import SetKind, Summary
from empbayes._support.arrays import Floats, Ints
from empbayes._support.results import read_only
from empbayes.data import Schema, Table
from empbayes.joint.table import JointTable
from empbayes.model.posterior import Posterior


@dataclass(frozen=True, eq=False)
class Contrast:
    """What stands for the model in such a posterior.

    The posterior's table has one covariate, each row's position in `table`, so that selection and
    ranking can take some of the rows.
    """

    model: Any  # the JointModel
    table: JointTable
    weights: tuple[float, ...]
    method: str
    _is_fitted_discrete = False
    _rows_given = None

    def posterior(self, threads: int) -> Posterior[Any]:
        estimate, se = self._core(self.table, threads).estimate_and_se()
        positions = np.arange(len(estimate), dtype=np.float64)[:, None]
        table = Table(estimate, se, positions, Schema(), origin=self.table.design.origin)
        return _Posterior(self, table, threads)

    def _bind(self, table: Table, threads: int) -> _Scoring:
        rows = table.covariates[:, 0].astype(np.int64)
        whole = np.array_equal(rows, np.arange(len(self.table)))
        return _Scoring(self._core(self.table if whole else self.table.take(rows), threads))

    def _core(self, table: JointTable, threads: int) -> joint.Contrast:
        return joint.Contrast(joint.Scoring(self.model.handle, table.rows(), threads), self.weights)


class _Posterior(Posterior[Any]):
    def effects(self, level: float = 0.95) -> NoReturn:
        _refuse("effects")

    def summary(self, level: float = 0.95) -> NoReturn:
        _refuse("summary")


class _Scoring:
    """The calls that a `Posterior` makes of the core."""

    def __init__(self, core: joint.Contrast) -> None:
        self._core = core

    def mean_and_sd(self) -> tuple[Floats, ...]:
        return tuple(self._core.mean_and_sd())

    def interval(self, level: float) -> tuple[Floats, ...]:
        return tuple(self._core.interval(level))

    def tails(self, t: Floats) -> tuple[Floats, ...]:
        return tuple(self._core.tails(t))

    def partial_means(self, t: Floats) -> tuple[Floats, ...]:
        return tuple(self._core.partial_means(t))

    def svalue(self, lfsr: Floats) -> Floats:
        return joint.svalues(lfsr)

    def evaluate(self, summary: Summary, t: Floats) -> Floats:
        if summary == Summary.region_level:
            _refuse("region_level")
        if summary in (Summary.pdf, Summary.quantile):
            found = (self._core.pdf if summary == Summary.pdf else self._core.quantile)(t)
            return found.reshape(-1)
        below, at, above = self.tails(t)
        chances = {
            Summary.cdf: below + at,
            Summary.sf: above,
            Summary.point_mass: at,
            Summary.smaller_side: np.minimum(below, above) + at,
        }
        return read_only(np.minimum(chances[summary], 1.0))

    def sample(self, uniform: Floats, normal: Floats, from_prior: bool) -> Floats:
        return _refuse("sample_prior") if from_prior else self._core.sample(uniform, normal)

    def level_sets(self, kind: SetKind, level: float) -> tuple[Ints, Floats, Floats]:
        return self._core.hpd(level) if kind == SetKind.hpd else _refuse("region")

    def expected_region_length(self, level: float) -> NoReturn:
        _refuse("expected_region_length")

    def log_marginal(self) -> NoReturn:
        _refuse("log_marginal")

    def prior_moments(self) -> NoReturn:
        _refuse("moments")


def _refuse(name: str) -> NoReturn:
    raise ValueError(
        f"{name} is not defined for a column or contrast of a joint posterior, since it needs a "
        "prior and an estimate of that one effect"
    )
