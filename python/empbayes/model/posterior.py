"""`Posterior`: the law of each row's theta, given its estimate."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from empbayes import _core
from empbayes._support.arrays import Bools, Floats
from empbayes._support.checks import check_choice, check_level
from empbayes._support.errors import warn
from empbayes._support.report import TextTable, preview
from empbayes._support.results import Immutable, lazy
from empbayes.data import Table
from empbayes.model.sampling import Seed, draw
from empbayes.model.sets import Sets, per_row

if TYPE_CHECKING:
    from empbayes.model.model import Model
    from empbayes.model.ranking import Ranks

# Each output's column in a data frame or a file.
OUTPUTS = {
    "mean": "posterior_mean",
    "sd": "posterior_sd",
    **{
        name: name
        for name in ("lower", "upper", "prob_positive", "lfsr", "lfdr", "svalue", "log_marginal")
    },
}
DEFAULT_OUTPUTS = ("mean", "sd", "lower", "upper")

_Summary = _core.model.Summary
_ZERO = np.zeros(1)


class Posterior(Immutable):
    """What is known of each row's theta. `shrink` and `Model.posterior` return one.

    Every summary is a read-only array in the order and units of the rows, NaN where a row is
    missing, and is computed when first asked for. An argument `t` or `q` is one value or one per
    row. The rows are copied, so the caller may go on to change theirs.
    """

    model: Model
    table: Table
    threads: int | None

    def __init__(self, model: Model, table: Table, threads: int | None = None) -> None:
        copies: dict[str, Any] = {
            name: _core.model.snapshot(values, threads or 0)
            for name in ("estimate", "se", "weights", "df")  # the others are never the caller's
            if (values := getattr(table, name)) is not None
        }
        vars(self).update(model=model, table=replace(table, **copies), threads=threads)

    def __reduce__(self) -> tuple[object, ...]:
        return Posterior, (self.model, self.table, self.threads)

    def __len__(self) -> int:
        return len(self.table)

    @property
    def estimate(self) -> Floats:
        """The estimates that were scored; for proportions, arcsin √p."""
        return self.table.estimate

    @property
    def se(self) -> Floats:
        """Their standard errors."""
        return self.table.se

    @property
    def mean(self) -> Floats:
        """The posterior mean: the shrunk estimate."""
        return self._mean_and_sd[0]

    @property
    def sd(self) -> Floats:
        """The posterior standard deviation."""
        return self._mean_and_sd[1]

    @lazy
    def log_marginal(self) -> Floats:
        """The log density of the estimate under the model."""
        return self._scoring.log_marginal()

    @lazy
    def prob_positive(self) -> Floats:
        """P(theta > 0)."""
        return self._scoring.evaluate(_Summary.sf, _ZERO)

    @lazy
    def lfsr(self) -> Floats:
        """The local false sign rate, min(P(theta ≤ 0), P(theta ≥ 0))."""
        return self._scoring.evaluate(_Summary.smaller_side, _ZERO)

    @lazy
    def lfdr(self) -> Floats:
        """The local false discovery rate, P(theta = 0)."""
        return self._scoring.evaluate(_Summary.point_mass, _ZERO)

    @lazy
    def svalue(self) -> Floats:
        """The mean lfsr of the rows whose lfsr is no larger. It depends on the batch."""
        return self._scoring.svalue(self.lfsr)

    def cdf(self, t: ArrayLike) -> Floats:
        """P(theta ≤ t)."""
        return self._scoring.evaluate(_Summary.cdf, self._per_row(t, "t"))

    def sf(self, t: ArrayLike) -> Floats:
        """P(theta > t), accurate where it is small."""
        return self._scoring.evaluate(_Summary.sf, self._per_row(t, "t"))

    def tails(self, t: ArrayLike) -> tuple[Floats, Floats, Floats]:
        """P(theta < t), P(theta = t) and P(theta > t)."""
        return self._scoring.tails(self._per_row(t, "t"))

    def pdf(self, t: ArrayLike) -> Floats:
        """The density at `t`. Point masses add nothing to it."""
        return self._scoring.evaluate(_Summary.pdf, self._per_row(t, "t"))

    def quantile(self, q: ArrayLike) -> Floats:
        """The least t with P(theta ≤ t) ≥ q."""
        return self._scoring.evaluate(_Summary.quantile, self._per_row(q, "q"))

    def partial_means(self, t: ArrayLike) -> tuple[Floats, Floats]:
        """The shortfall E max(t − theta, 0) and the excess E max(theta − t, 0)."""
        return self._scoring.partial_means(self._per_row(t, "t"))

    def moments(self) -> tuple[Floats, Floats, Floats]:
        """Each row's m and s, and the variance that the error in m adds to its prior."""
        return self._scoring.prior_moments()

    def sample(self, size: int = 1, *, rng: Seed = None) -> Floats:
        """Independent draws of theta, as (rows, size). `rng` is a seed or a NumPy Generator."""
        return draw(self._scoring, len(self), size, rng)

    def sample_prior(self, size: int = 1, *, rng: Seed = None) -> Floats:
        """As `sample`, from each row's prior: given its se and covariates but not its estimate."""
        return draw(self._scoring, len(self), size, rng, from_prior=True)

    def interval(self, level: float = 0.95) -> tuple[Floats, Floats]:
        """The (lower, upper) ends of the interval with equal tails."""
        return self._scoring.interval(self._level_of_set(level))

    def hpd(self, level: float = 0.95) -> Sets:
        """Each row's shortest set with posterior mass `level`, or more with point masses."""
        return self._sets(_core.model.SetKind.hpd, level)

    def region(self, level: float = 0.95) -> Sets:
        """The regions of Law, Bühlmann and Ritov: level sets with one threshold per se.

        They hold theta with chance `level` on average over estimates, not for each one, and are
        the shortest that do. A surprising estimate may get an empty region.
        """
        return self._sets(_core.model.SetKind.region, level)

    def region_level(self, t: ArrayLike) -> Floats:
        """The least level at which the row's region holds `t`."""
        return self._scoring.evaluate(_Summary.region_level, self._per_row(t, "t"))

    def expected_region_length(self, level: float = 0.95) -> Floats:
        """The region's mean length over estimates with the row's se, in the estimates' units."""
        return self._scoring.expected_region_length(check_level(level))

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

        return select(
            self,
            top=top,
            bottom=bottom,
            above=above,
            below=below,
            outside=outside,
            fdr=fdr,
            probability=probability,
            within=within,
            size=size,
            data=data,
        )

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

        return ranks(self, level=level, within=within, data=data, draws=draws, rng=rng)

    def expected_loss(self, threshold: ArrayLike = 0.0, *, direction: str = "above") -> Floats:
        """The expected loss of acting as if each theta lay "above" or "below" `threshold`."""
        from empbayes.model.loss import expected_loss

        return expected_loss(self, threshold, direction=direction)

    def columns(
        self, outputs: str | Iterable[str] | None = None, *, level: float = 0.95
    ) -> dict[str, Floats]:
        """The columns of `to_frame`, as arrays."""
        names = check_outputs(outputs)
        level, ends = check_level(level), {}
        if "lower" in names or "upper" in names:
            ends["lower"], ends["upper"] = self.interval(level)
        return {
            OUTPUTS[name]: ends[name] if name in ends else getattr(self, name) for name in names
        }

    def to_frame(self, outputs: str | Iterable[str] | None = None, *, level: float = 0.95) -> Any:
        """A data frame of the kind that came in, with its index.

        `outputs` are among "mean", "sd", "lower", "upper" (the default four), "prob_positive",
        "lfsr", "lfdr", "svalue" and "log_marginal". The first two become the columns
        `posterior_mean` and `posterior_sd`; `lower` and `upper` end the `level` interval.
        """
        return self.table.frame(self.columns(outputs, level=level))

    def __repr__(self) -> str:
        return str(self._preview())

    def _repr_html_(self) -> str:
        return self._preview()._repr_html_()

    def _preview(self) -> TextTable:
        shown, notes = preview(len(self), "rows")
        head = Posterior(self.model, self.table.take(slice(shown)), 1)
        rows = list(zip(range(shown), head.estimate, head.se, head.mean, head.sd, strict=True))
        if self.model.schema.transform == "arcsine":
            notes.append("The estimate and se are of arcsin(sqrt(p)); the mean and sd are of p.")
        header = ("row", "estimate", "se", "mean", "sd")
        return TextTable(f"Posterior ({self.model.method})", header, rows, notes)

    @lazy
    def _scoring(self) -> _core.model.Scoring:
        return self.model._bind(self.table, self.threads or 0)

    @lazy
    def _mean_and_sd(self) -> tuple[Floats, Floats]:
        return self._scoring.mean_and_sd()

    def _per_row(self, values: object, name: str) -> Floats:
        return per_row(values, name, len(self), self.table.origin)

    def _sets(self, kind: _core.model.SetKind, level: float) -> Sets:
        return Sets(*self._scoring.level_sets(kind, self._level_of_set(level)), self.table.origin)

    def _level_of_set(self, level: float) -> float:
        level = check_level(level)
        if self.model._is_fitted_discrete:
            warn(
                "the fitted prior is discrete, so its intervals and level sets under-cover: they "
                "are too sure of themselves. Those of the default method, 'close', are not"
            )
        return level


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
