"""What the default finds about a table's standard errors. Every method is judged in that light."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from empbayes._core.distributions import normal_cdf, t_cdf, t_quantile
from empbayes._core.noise import NEXT_TO_NO_DF
from empbayes._support.arrays import Bools, Floats, Ints
from empbayes.assess.refitting import Refitter
from empbayes.data import Table
from empbayes.data.reporting import Beyond
from empbayes.fitting.methods import DEFAULT
from empbayes.model.findings import on_link, on_shortfall, on_threshold, threshold_of

_PLAIN = {"method": DEFAULT, "moments": None, "shape": None, "symmetric": False}
_ONE_SE = 0.05  # a smaller sd of log se is the link's own error, which follows the estimate


class ErrorModel:
    """se = central · factor(estimate). The factor is 1 unless se was computed from the estimate."""

    def __init__(self, arguments: Mapping[str, Any], threads: int) -> None:
        default = Refitter.read({**arguments, **_PLAIN})
        table = default.table
        model = default.shrink(table.estimate, table.se, threads).model
        handle = model.handle
        self._parameters = handle.parameters
        self._group = np.zeros(len(table), np.int64) if table.group is None else table.group
        self.link = on_link(handle.description.fit)  # also where one is only suspected
        self.is_linked = model.se_from_estimate
        self.shortfall = on_shortfall(handle.description.fit)
        self.threshold = threshold_of(handle.description.fit)
        self.findings = tuple(
            filter(None, (on_threshold(handle.description.fit), self.link, self.shortfall))
        )
        nulls = np.array([each.fields() for each in handle.parameters.nulls] or [(0.0, 1.0)])
        shift, self._scale = nulls[self._group.clip(0, len(nulls) - 1)].T
        self.bias = shift * np.where(table.usable, table.se, 0.0)  # of each estimate

    def factor(self, values: Floats, rows: Ints | slice = slice(None)) -> Floats | float:
        """At one value for each of these rows, or at a row of values."""
        if not self.link:
            return 1.0
        return self._parameters.se_factor(self._group[rows], np.nan_to_num(values).T).T

    def central(self, table: Table) -> Table:
        """With standard errors that hold none of the estimates' noise."""
        if not self.link:
            return table
        se = np.where(lacks_own_se(table), table.se, table.se / self.factor(table.estimate))
        rows = table.usable
        group, logs = self._group[rows], np.log(se[rows])
        counts = np.maximum(np.bincount(group), 1)
        middle = (np.bincount(group, logs) / counts)[group]
        spread = np.sqrt(np.bincount(group, (logs - middle) ** 2) / counts)[group]
        se[rows] = np.where(spread < _ONE_SE, np.exp(middle), se[rows])
        return replace(table, se=se)

    def corrected(self, table: Table) -> Table:
        """As under the usual null."""
        return replace(table, estimate=table.estimate - self.bias, se=table.se * self._scale)

    def noise(self, table: Table) -> Floats:
        """Each estimate's sd about its theta."""
        if not self.link:
            return self.corrected(table).se
        linked = self._parameters.effective_se(self._group, table.estimate, table.se)
        return np.asarray(self._scale * np.where(lacks_own_se(table), table.se, linked))


def cuts_of(table: Table, threshold: Beyond) -> Floats:
    """The |estimate / se| that each row had to pass. With df, the threshold is on the p-value as
    far as all the rows bear that out."""
    cuts = np.full(len(table), abs(threshold.z), dtype=np.float64)
    if table.df is not None:
        rows = table.usable & (table.df >= NEXT_TO_NO_DF)
        tails = t_cdf(table.df[rows], -np.abs(table.estimate[rows] / table.se[rows]))
        tail = np.max(tails, initial=float(normal_cdf(-abs(threshold.z))))
        cuts[rows] = np.fmax(cuts[rows], -t_quantile(table.df[rows], tail))
    return cuts


def lacks_own_se(table: Table) -> Bools | bool:
    """As a group of one value does. Its se holds nothing of its estimate."""
    return table.df is not None and table.df < NEXT_TO_NO_DF
