"""`Effects`: what a paper reports of the true effects."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from operator import attrgetter, methodcaller
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from empbayes._support.arrays import Floats
from empbayes._support.checks import check_level
from empbayes._support.faults import brief, refuse
from empbayes._support.report import TextTable, preview
from empbayes._support.results import Result, lazy, read_only
from empbayes.data import Label, by_group, offsets_of
from empbayes.data.columns import as_array, numbers
from empbayes.data.likelihoods import RATIOS
from empbayes.model.effects.analysis import Analysis, has_plain_errors
from empbayes.model.effects.figure import Figure
from empbayes.model.effects.meta_analysis import MetaAnalysis
from empbayes.model.scores import Scores, subset

MOST_GROUPS = 20  # in a printed table
_PERCENTILES = np.array([10, 50, 90])
_MOST_POINTS = 100_000


class Effects(Result):
    """The distribution of the true effects among units like these; `Posterior.effects` gives one.

    Every figure has an `estimate`, and the `lower` and `upper` end of an interval that allows for
    the error in the prior. They are in the units of the results, and computed when first asked for.
    With `by=` each is an array over `groups`, and `effects[label]` picks one group. A group with
    fewer than two usable rows has NaN.

    Attributes
    ----------
    level : float
        Of the intervals.
    groups : tuple of labels or None
        The groups that the figures run over.

    Examples
    --------
    >>> import numpy as np
    >>> import empbayes as eb
    >>> rng = np.random.default_rng(0)
    >>> effects = eb.shrink(rng.normal(rng.normal(5, 2, 1000), 1.0), 1.0).effects()
    >>> bool(effects.sd.lower < 2 < effects.sd.upper)
    True
    """

    level: float
    groups: tuple[Label, ...] | None
    _post: Scores
    _code: int | None  # of the one group that was picked
    _cuts = _quantiles = np.empty(0)  # that `including` added

    def __init__(self, post: Scores, level: float, code: int | None = None) -> None:
        groups = post.table.schema.groups if code is None else None
        self._set(level=check_level(level), groups=groups, _post=post, _code=code)

    __iter__ = None

    def __getitem__(self, group: object) -> Effects:
        """The figures of one group."""
        if self.groups is None or group not in self.groups:
            known = "there are no groups" if self.groups is None else brief(list(self.groups))
            raise KeyError(f"no group {group!r}: {known}")
        return self._copy(self.groups.index(group), _cuts=self._cuts, _quantiles=self._quantiles)

    def _copy(self, code: int | None, **fields: Floats) -> Effects:
        copy = Effects(self._post, self.level, code)
        vars(copy).update(fields, _members=self._members, _analyses=self._analyses)
        return copy

    @lazy
    def mean(self) -> Figure:
        """Figure: The mean of the true effects. For ratios it is geometric."""
        return self._figure(attrgetter("mean"))

    @lazy
    def sd(self) -> Figure:
        """Figure: Their standard deviation. For ratios, `mean` times `log_sd`."""
        return self._figure(attrgetter("sd"))

    @lazy
    def log_sd(self) -> Figure:
        """Figure: For ratios alone, the standard deviation of their logarithms."""
        if self._post.table.schema.likelihood is not RATIOS:
            raise ValueError("log_sd is for ratios, from estimates(..., log=True): use sd")
        return self._figure(attrgetter("log_sd"))

    @lazy
    def reliability(self) -> Figure:
        """Figure: The share of the estimates' variance that is not noise."""
        return self._figure(attrgetter("reliability"))

    @lazy
    def explained(self) -> Figure:
        """Figure: The share of the effects' variance that the covariates explain; 0 with none."""
        return self._figure(attrgetter("explained"))

    @lazy
    def residual_sd(self) -> Figure:
        """Figure: The standard deviation that the covariates leave; for ratios, of the logs."""
        return self._figure(attrgetter("residual_sd"))

    @lazy
    def null_share(self) -> Figure:
        """Figure: The share of effects that are exactly 0, or of ratios that are exactly 1.

        No data tell zeros from tiny effects, so its interval starts at 0.
        """
        return self._figure(attrgetter("null_share"))

    @lazy
    def i_squared(self) -> Figure:
        """Figure: I², from 0 to 1. Only `method="random-effects"` has it."""
        return self._classical("i_squared")

    @lazy
    def prediction(self) -> Figure:
        """Figure: The prediction interval for a new study. Only "random-effects" has it."""
        return self._classical("prediction")

    def share_above(self, cut: ArrayLike) -> Figure:
        """Estimate the share of the true effects that exceed a cut-off.

        Parameters
        ----------
        cut : float or array-like of any shape
            In the units of the results.

        Returns
        -------
        Figure
            Of the shape of `cut`, after any groups.

        Examples
        --------
        >>> import numpy as np
        >>> import empbayes as eb
        >>> rng = np.random.default_rng(0)
        >>> effects = eb.shrink(rng.normal(rng.normal(5, 2, 1000), 1.0), 1.0).effects()
        >>> round(effects.share_above(5).estimate, 1)
        0.5
        """
        return self._at("share_above", "cut", cut)

    def quantile(self, q: ArrayLike) -> Figure:
        """Estimate a quantile of the true effects.

        Parameters
        ----------
        q : float or array-like of any shape
            Between 0 and 1.

        Returns
        -------
        Figure
            Of the shape of `q`, after any groups. Where the rows are too few to bound a quantile,
            its interval has no end.

        Examples
        --------
        >>> import numpy as np
        >>> import empbayes as eb
        >>> rng = np.random.default_rng(0)
        >>> effects = eb.shrink(rng.normal(rng.normal(5, 2, 1000), 1.0), 1.0).effects()
        >>> effects.quantile([0.16, 0.84]).estimate.round()
        array([3., 7.])
        """
        _probabilities(q, "q")
        return self._at("quantile", "q", q)

    def pdf(self, t: ArrayLike) -> Figure:
        """Estimate the density of the true effects. Exact zeros add nothing to it.

        Parameters
        ----------
        t : float or array-like of any shape
            In the units of the results.

        Returns
        -------
        Figure
            Of the shape of `t`, after any groups. The intervals hold at each point, not at once.

        Examples
        --------
        >>> import numpy as np
        >>> import empbayes as eb
        >>> rng = np.random.default_rng(0)
        >>> effects = eb.shrink(rng.normal(rng.normal(5, 2, 1000), 1.0), 1.0).effects()
        >>> round(effects.pdf(5).estimate, 1)
        0.2
        """
        return self._at("pdf", "t", t)

    def including(self, *, above: ArrayLike = (), quantiles: ArrayLike = ()) -> Effects:
        """Add shares and quantiles to the figures that are printed, and that `to_frame` gives.

        Parameters
        ----------
        above, quantiles : float or array-like, optional
            Cut-offs, and probabilities.

        Returns
        -------
        Effects
            The same effects.

        Examples
        --------
        >>> import empbayes as eb
        >>> effects = eb.shrink([1.0, 2.0, 6.0], 1.0).effects().including(above=3)
        >>> "share_above_3" in list(effects.to_frame()["figure"])
        True
        """
        cuts = np.union1d(self._cuts, numbers(as_array(above, "above").reshape(-1), "above"))
        q = np.union1d(self._quantiles, _probabilities(quantiles, "quantiles"))
        return self._copy(self._code, _cuts=cuts, _quantiles=q)

    def to_frame(self) -> Any:
        """Give the figures as a data frame.

        Returns
        -------
        data frame
            With the columns figure, estimate, lower and upper, after group where there is one.

        Examples
        --------
        >>> import empbayes as eb
        >>> frame = eb.shrink([1.0, 2.0, 6.0], 1.0).effects().to_frame()
        >>> list(frame["figure"])[:3]
        ['mean', 'sd', 'reliability']
        """
        return self._post.table.origin.unindexed().frame(self._columns())

    def _columns(self) -> dict[str, Any]:
        names, _, figures = zip(*self._lines(), strict=True)
        columns: dict[str, Any] = {}
        if self.groups is not None:
            columns["group"] = [label for label in self.groups for _ in names]
        columns["figure"] = list(names) * len(self._codes)
        values = np.reshape(figures, (len(names), 3, -1)).transpose(1, 2, 0).reshape(3, -1)
        return columns | dict(zip(Figure._fields, values, strict=True))

    def _lines(self) -> Iterator[tuple[str, str, Figure]]:
        """Each figure's name in a frame, and in words."""
        schema = self._post.table.schema
        null, ratios = schema.likelihood.null, schema.likelihood is RATIOS
        yield "mean", "Geometric mean" if ratios else "Mean", self.mean
        yield "sd", "Standard deviation", self.sd
        if ratios:
            yield "log_sd", "Standard deviation of the logs", self.log_sd
        if self._is_classical:
            yield "prediction", "Prediction for a new study", self.prediction
            yield "i_squared", "I²", self.i_squared
        yield "reliability", "Reliability of the estimates", self.reliability
        if schema.predictors:
            yield "explained", "Share of variance explained", self.explained
            yield "residual_sd", "Residual sd" + " of the logs" * ratios, self.residual_sd
        if self._is_unshrunk and len(self._cuts) + len(self._quantiles) == 0:
            return
        q = np.union1d(_PERCENTILES / 100, self._quantiles)
        found = np.moveaxis(np.array(self.quantile(q)), -1, 0)
        for each, figure in zip(q, found, strict=True):
            words = "Median" if each == 0.5 else f"{100 * each:g}% quantile"
            yield f"quantile_{each:g}", words, Figure(*figure)
        bounded = schema.likelihood.limits[0] == null  # so that no effect lies below it
        for cut in np.union1d([] if bounded else [null], self._cuts):
            yield f"share_above_{cut:g}", f"Share above {cut:g}", self.share_above(cut)
        if not self._is_classical:
            yield "null_share", f"Share exactly {null:g}", self.null_share

    def _report(self) -> TextTable:
        title = f"The true effects, with {100 * self.level:g}% intervals"
        if self.groups is not None and len(self._cuts) + len(self._quantiles):
            return TextTable.of(title, self._columns(), [])
        if self.groups is not None:
            return self._by_group(title, self.groups)
        if self._first is None:
            return TextTable("The rows are too few to describe the true effects.", (), ())
        rows = [(words, *figure) for _, words, figure in self._lines()]
        return TextTable(title, ("", *Figure._fields), rows)

    def _by_group(self, title: str, labels: Sequence[Label]) -> TextTable:
        sizes = np.diff(self._members[1])
        shown, notes = preview(len(labels), "groups by size", MOST_GROUPS)
        rows = []
        for code in np.sort(np.argsort(-sizes, kind="stable")[:shown]):
            found = self._analysis(code)
            figures = [None] * 6 if found is None else [*found.mean, *found.sd]
            rows.append((str(labels[code]), sizes[code], *figures))
        header = ("group", "rows", "mean", "lower", "upper", "sd", "lower", "upper")
        return TextTable(title, header, rows, notes)

    def _at(self, figure: str, name: str, given: ArrayLike) -> Figure:
        points = as_array(given, name)
        if points.size > _MOST_POINTS:
            raise ValueError(f"{name} may hold {_MOST_POINTS:,} values; got {points.size:,}")
        values = numbers(points.reshape(-1), name)
        refuse(~np.isfinite(values), values, name, "must be finite")
        if self._is_unshrunk:
            raise ValueError(
                f"{figure} needs a prior, and method {self._post.model.method!r} has none: "
                "use the default method"
            )
        return self._figure(methodcaller(figure, values), points.shape)

    def _classical(self, name: str) -> Figure:
        if not self._is_classical:
            raise ValueError(f"{name} needs method='random-effects', and known standard errors")
        return self._figure(attrgetter(name))

    def _figure(self, find: Callable[[Analysis], Figure], shape: tuple[int, ...] = ()) -> Figure:
        values: Floats = np.full((3, len(self._codes), *shape), np.nan)
        for place, code in enumerate(self._codes):
            if (analysis := self._analysis(code)) is not None:
                values[:, place] = np.reshape(find(analysis), (3, *shape))
        if self.groups is None:
            values = values[:, 0]
        return Figure(*(values.tolist() if values.ndim == 1 else read_only(values)))

    @property
    def _codes(self) -> Sequence[int]:
        return [self._code or 0] if self.groups is None else range(len(self.groups))

    @property
    def _first(self) -> Analysis | None:
        return self._analysis(self._codes[0])

    @property
    def _is_unshrunk(self) -> bool:
        return len(self._post.model.handle.parameters.priors.weights) == 0

    @lazy
    def _is_classical(self) -> bool:
        return bool(self._post.model.method == "random-effects") and has_plain_errors(self._post)

    @lazy
    def _members(self) -> tuple[np.ndarray, np.ndarray]:
        """The usable rows by group, and where each group starts."""
        table = self._post.table
        rows = np.flatnonzero(table.usable)
        if table.group is None:
            return rows, np.array([0, len(rows)])
        sizes = np.bincount(table.group[rows], minlength=len(table.schema.groups or ()))
        return rows[by_group(table.group[rows])], offsets_of(sizes)

    @lazy
    def _analyses(self) -> dict[int, Analysis]:
        return {}

    def _analysis(self, code: int) -> Analysis | None:
        rows, offsets = self._members
        if (
            offsets[code + 1] - offsets[code] < 2
            or code >= self._post.model.handle.parameters.groups
        ):
            return None
        if code not in self._analyses:
            kind = MetaAnalysis if self._is_classical else Analysis
            own = subset(self._post, rows[offsets[code] : offsets[code + 1]])
            self._analyses[code] = kind(own, self.level)
        return self._analyses[code]


def _probabilities(given: ArrayLike, name: str) -> Floats:
    values = numbers(as_array(given, name).reshape(-1), name)
    refuse(~((values > 0) & (values < 1)), values, name, "must be between 0 and 1")
    return values
