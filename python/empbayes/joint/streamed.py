"""The joint posterior of rows that are not in memory."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from empbayes._support.arrays import Floats
from empbayes._support.results import read_only
from empbayes.data.source import Step
from empbayes.joint.posterior import JointPosterior
from empbayes.joint.sources import JointReader, Stream
from empbayes.streaming import StreamedPosterior


class StreamedJointPosterior(StreamedPosterior):
    """A `StreamedPosterior` whose batches are `JointPosterior`s, and whose arrays are (rows, d).

    Columns, contrasts, covariances and draws need `collect()` or `batches()`.
    """

    _dataset: Any

    def __init__(self, stream: Stream, model: Any, threads: int) -> None:
        self._set(model=model, _dataset=stream, _threads=threads)

    def collect(self) -> Any:
        return JointPosterior(self.model, self._dataset.collect(), self._threads)

    @property
    def _score(self) -> Step:
        return partial(_posterior_of, self.model, self._dataset.reader, self._threads)

    def _gather(self, result: Callable[[Any], Any]) -> Floats:
        return read_only(np.concatenate([result(batch) for batch in self.batches()], axis=-2))

    def __getitem__(self, column: object) -> Any:
        raise TypeError(f"a column needs the rows in memory: use .collect()[{column!r}]")

    def __getattr__(self, name: str) -> Any:
        found = not name.startswith("_") and hasattr(JointPosterior, name)
        advice = f": use .collect().{name}, or loop over .batches()" if found else ""
        raise AttributeError(f"a streamed joint posterior has no attribute {name!r}{advice}")


def _posterior_of(model: Any, reader: JointReader, threads: int, frame: Any) -> JointPosterior:
    return JointPosterior(model, reader(frame), threads)
