"""The warning of a method that takes counts as normal."""

from __future__ import annotations

from functools import partial

import numpy as np

from empbayes._support.arrays import Floats
from empbayes._support.errors import warn
from empbayes.data import Batch, Source
from empbayes.data.count_likelihoods import CountLikelihood

_MOST_BLANK = 0.15  # past this share of a group's rows, normal intervals under-cover
_FEWEST_BLANK = 10  # fewer say too little about the rest


def warn_of_small_counts(likelihood: CountLikelihood, source: Source[Batch]) -> None:
    blank, rows = source.reduce(partial(_blank_rows, likelihood))
    share = np.max(blank / rows, where=blank >= _FEWEST_BLANK, initial=0.0)
    if share > _MOST_BLANK:
        warn(
            f"{share:.0%} of {'the' if len(rows) == 1 else 'a group of'} rows have no success, or "
            "no failure. Counts this small are far from normal, so the results are biased and the "
            "intervals too short: the default method fits them exactly"
        )


def _blank_rows(likelihood: CountLikelihood, batch: Batch) -> Floats:
    assert batch.tallies is not None
    return np.stack([batch.fold(np.add, likelihood.blank(batch.tallies), 0.0), batch.counts])
