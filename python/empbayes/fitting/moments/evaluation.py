"""Fitted moments at the rows of a batch, evaluated by the C++ core."""

from __future__ import annotations

import numpy as np

from empbayes import _core
from empbayes._support.arrays import Floats
from empbayes.data.batches import Batch
from empbayes.fitting.moments.base import FittedMoments


class MomentsEvaluator:
    """Evaluates m and s exactly as the finished model will."""

    def __init__(self, moments: FittedMoments) -> None:
        self._moments = moments
        self._core = _core.model.MomentsEvaluator(moments)

    def __reduce__(self) -> tuple[type[MomentsEvaluator], tuple[FittedMoments]]:
        return MomentsEvaluator, (self._moments,)

    def at(self, batch: Batch, threads: int = 0) -> tuple[Floats, Floats]:
        """(m, s) for each row."""
        covariates = batch.covariates
        if (derive := self._moments.derive) is not None:
            group = batch.group_of_rows()
            covariates = np.column_stack([covariates, derive(batch.se, covariates, group)])
        return self._core.at(batch.se, covariates, batch.offsets, threads)
