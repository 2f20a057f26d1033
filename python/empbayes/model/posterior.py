"""`Posterior`: the law of each row's theta, given its estimate."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from empbayes._support.arrays import Bools, Floats
from empbayes._support.checks import check_choice, check_level
from empbayes._support.report import TextTable, preview
from empbayes.model.sampling import Seed
from empbayes.model.scores import ModelT, Scores, subset

if TYPE_CHECKING:
    from empbayes.model.ranking import Ranks

# Each output's column in a data frame or a file.
OUTPUTS = {
    "mean": "posterior_mean",
    "sd": "posterior_sd",
    **{
        name: name
        for name in ("lower", "upper", "prob_positive", "lfsr", "lfdr", "svalue", "log_marginal")
    },
    "expected_loss": "expected_loss",
}
DEFAULT_OUTPUTS = ("mean", "sd", "lower", "upper")


class Posterior(Scores[ModelT]):
    """What is known of each row's theta. `shrink` and `Model.posterior` return one.

    Every summary is a read-only array in the order and units of the rows, NaN where a row is
    missing, and is computed when first asked for. An argument `t` or `q` is one value or one per
    row. The rows are copied, so the caller may go on to change theirs.
    """

    def select(
        self,
        *,
        top: float | None = None,
        bottom: float | None = None,
        above: float | None = None,
        below: float | None = None,
        outside: float | None = None,
        fdr: float | None = None,
        probability: float | None = None,
        within: object = None,
        size: object = None,
        data: object = None,
    ) -> Bools:
        """A mask of the rows to act on.

        `top` and `bottom` take the largest or smallest posterior means: an integer is a count, and
        a float a share of the usable rows, or of the total `size`. Ties go to the earlier row.
        `above` and `below` take the means past a cut-off, with `top` or `bottom` as a cap if
        given, and `outside=c` those with |theta| > c in either direction.

        `fdr` keeps the most rows whose mean chance of being wrong is at most that; `probability`
        keeps each row whose own chance of being right is that high. Without a cut-off, a row is
        right if its theta is past the matching quantile of theta over the rows.

        `within` selects in each of these groups. `size` and `within` may name columns of `data`,
        by default the data scored.
        """
        from empbayes.model.selection import select

        rules = {"top": top, "bottom": bottom, "above": above, "below": below, "outside": outside}
        return select(self, rules, fdr, probability, within, size, data)

    def ranks(
        self,
        *,
        level: float = 0.95,
        within: object = None,
        data: object = None,
        draws: int | None = None,
        rng: Seed = 0,
    ) -> Ranks:
        """Each row's rank, 1 for the largest, with its expected value and a `level` interval."""
        from empbayes.model.ranking import ranks

        return ranks(self, level, within, data, draws, rng)

    def expected_loss(self, threshold: ArrayLike = 0.0, *, direction: str = "above") -> Floats:
        """The expected loss of acting as if each theta lay "above" or "below" `threshold`."""
        check_choice("direction", direction, ("above", "below"))
        shortfall, excess = self.partial_means(threshold)
        return shortfall if direction == "above" else excess

    def columns(
        self, outputs: str | Iterable[str] | None = None, *, level: float = 0.95
    ) -> dict[str, Floats]:
        """The columns of `to_frame`, as arrays."""
        names = check_outputs(outputs)
        level, called = check_level(level), {}
        if "lower" in names or "upper" in names:
            called["lower"], called["upper"] = self.interval(level)
        if "expected_loss" in names:
            called["expected_loss"] = self.expected_loss()
        return {
            OUTPUTS[name]: called[name] if name in called else getattr(self, name) for name in names
        }

    def to_frame(self, outputs: str | Iterable[str] | None = None, *, level: float = 0.95) -> Any:
        """A data frame of the kind that came in, with its index.

        `outputs` are among "mean", "sd", "lower", "upper" (the default four), "prob_positive",
        "lfsr", "lfdr", "svalue", "log_marginal" and "expected_loss". The first two become the
        columns `posterior_mean` and `posterior_sd`; `lower` and `upper` end the `level` interval.
        """
        return self.table.origin.frame(self.columns(outputs, level=level))

    def _report(self) -> TextTable:
        shown, notes = preview(len(self), "rows")
        head = subset(self, np.arange(shown))
        if self.table.schema.likelihood.transformed:
            notes.append("The estimate and se are of arcsin(sqrt(p)); the mean and sd are of p.")
        columns = {name: getattr(head, name) for name in ("estimate", "se", "mean", "sd")}
        title = f"Posterior ({self.model.method})"
        return TextTable.of(title, {"row": range(shown), **columns}, notes)


def check_outputs(outputs: str | Iterable[str] | None, others: Iterable[str] = ()) -> list[str]:
    """The keys of OUTPUTS that `outputs` names, by key or by column, and any of `others`."""
    if outputs is None:
        return list(DEFAULT_OUTPUTS)
    many = isinstance(outputs, Iterable) and not isinstance(outputs, str)
    choices = [*OUTPUTS, *others]
    keys = {column: name for name, column in OUTPUTS.items()}
    return [
        check_choice("outputs", keys.get(str(name), name), choices)
        for name in (outputs if many else [outputs])
    ]
