"""The readable report on a model. Its length does not grow with the number of groups."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from empbayes._core.definition import FitRecord
from empbayes._core.noise import POOLED_DF
from empbayes._support.report import Report, TextTable, preview
from empbayes.data import Label, Schema
from empbayes.data.count_likelihoods import POISSON, CountLikelihood
from empbayes.data.frames import PLAIN
from empbayes.model.coefficients import Coefficients
from empbayes.model.effects.result import MOST_GROUPS, Effects
from empbayes.model.findings import LIKELY, findings, share_of_groups, threshold_of
from empbayes.model.handles import Handle, priors_of
from empbayes.model.prior_profile import profile

_MOST_NAMES = 12
_MOST_NOTES = 20

_Facts = Iterator[tuple[str, str]]


@dataclass(frozen=True, repr=False)
class Summary(Report):
    """The report on a model; `summary` gives one. Its `tables` print as text, or as HTML.

    Examples
    --------
    >>> import empbayes as eb
    >>> eb.shrink([1.0, 2.0, 6.0], 1.0).summary().tables[0].title
    'The true effects, with 95% intervals'
    """

    _frame: Callable[[], Any]

    def to_frame(self) -> Any:
        """Give the figures of the true effects as a data frame.

        Returns
        -------
        data frame
            With the columns figure, estimate, lower and upper, after group where there is one. A
            model without its rows has only the prior's mean and sd at its middle se, and no
            intervals.

        Examples
        --------
        >>> import empbayes as eb
        >>> list(eb.shrink([1.0, 2.0, 6.0], 1.0).summary().to_frame().columns)
        ['figure', 'estimate', 'lower', 'upper']
        """
        return self._frame()


def summarise(handle: Handle, schema: Schema, effects: Effects | None) -> Summary:
    """The effects, how they were fitted, and last the solver's certificate."""
    parts = _Parts(handle, schema)
    facts, prior = parts.facts(), parts.prior_table()
    tables = [prior, facts] if effects is None else [effects._report(), facts, prior]
    if parts.fit.slope_names:
        tables.append(Coefficients(handle, schema.groups)._report())
    if certificate := list(parts.certificate()):
        tables.append(TextTable("The solver", (), certificate))
    frame = parts.prior_frame if effects is None else effects.to_frame
    return Summary([table for table in tables if table is not None], frame)


class _Parts:
    def __init__(self, handle: Handle, schema: Schema) -> None:
        self.handle, self.schema, self.parameters = handle, schema, handle.parameters
        self.fit, self.priors = handle.description.fit or FitRecord(), priors_of(handle)
        self.held = ", at the covariates' means" * bool(self.fit.slope_names)

    def facts(self) -> TextTable:
        facts = [*self._rows(), *self._design(), *self._errors(), *self._prior()]
        shown, more = preview(len(self.fit.notes), "notes", _MOST_NOTES)
        title = f"Empirical Bayes model: {self.handle.description.method}"
        notes = [*findings(self.fit), *self.fit.notes[:shown], *more]
        return TextTable(title, (), facts, notes)

    def prior_table(self) -> TextTable | None:
        if self.schema.groups is not None and len(self.fit.rows):
            return self._groups(self.schema.groups)
        if (found := profile(self.handle, self.schema, np.zeros(1, np.int64))) is not None:
            first = int(np.isnan(found[0, 0, 0]))
            header, rows = (
                (self.schema.likelihood.size_name, "mean", "sd")[first:],
                found[first:, 0].T.tolist(),
            )
            return TextTable(f"The prior of {self._effect}{self.held}", header, rows)
        return None

    def prior_frame(self) -> Any:
        codes = np.arange(self.parameters.groups)
        found = profile(self.handle, self.schema, codes)
        values = np.full((len(codes), 2), np.nan)
        if found is not None:
            values = found[1:, :, found.shape[2] // 2].T
        columns: dict[str, Any] = {}
        if (labels := self.schema.groups) is not None:
            columns["group"] = [labels[code] for code in codes.repeat(2)]
        columns |= {"figure": ["mean", "sd"] * len(codes), "estimate": values.ravel()}
        return PLAIN.frame(
            columns | dict.fromkeys(("lower", "upper"), np.full(values.size, np.nan))
        )

    def _rows(self) -> _Facts:
        causes = {
            "missing a value": self.fit.missing,
            "with se = 0, taken as exact": self.fit.exact,
            "with infinite se or weight 0": self.fit.uninformative,
        }
        if self.fit.total:
            yield "Rows", f"{self.fit.total - sum(causes.values()):,} used of {self.fit.total:,}"
        if any(causes.values()):
            yield "Left out", "; ".join(f"{n:,} {cause}" for cause, n in causes.items() if n)

    @property
    def _effect(self) -> str:
        return "the ratio" if self.schema.likelihood.null else "theta"

    def _design(self) -> _Facts:
        schema, moments = self.schema, self.parameters.moments
        if schema.groups is not None:
            text = f"{len(schema.groups):,}" + (f", by {schema.by}" if schema.by else "")
            if unfitted := len(schema.groups) - self.parameters.groups:
                text += f"; {unfitted:,} had no usable row, and are not shrunk"
            yield "Groups", text
        for heading, auxiliary in ("Covariates", False), ("Moments read", True):
            if names := [each.name for each in schema.covariates if each.auxiliary == auxiliary]:
                more = f" and {len(names) - _MOST_NAMES} more" * (len(names) > _MOST_NAMES)
                yield heading, ", ".join(names[:_MOST_NAMES]) + more
        if schema.likelihood.transformed:
            yield "Scale", schema.likelihood.scale_note
        if isinstance(likelihood := schema.likelihood, CountLikelihood):
            kind = "Poisson" if likelihood is POISSON else "binomial"
            yield "Counts", f"{kind}; m, s and any slopes are for {likelihood.link_name}"
        if np.isfinite(bounds := np.array([moments.lower, moments.upper])).any():
            lower, upper = schema.likelihood.from_link(bounds)
            yield "Bounds", f"m is held from {lower:g} to {upper:g}"

    def _errors(self) -> _Facts:
        if (threshold := threshold_of(self.fit)) is not None:
            yield "Reported", f"only rows with {threshold}; corrected for"
        if nulls := self.parameters.nulls:
            shift, scale = np.array([each.fields() for each in nulls]).T
            yield (
                "Empirical null",
                f"z has shift {_span(shift, '.3g')} and scale {_span(scale, '.3g')}",
            )
        if any(each.df >= POOLED_DF for each in self.parameters.noise):
            yield "Standard errors", "pooled, as the means are far from normal"
        elif noise := self.parameters.noise:
            df = _span(np.array([each.df for each in noise]), ".3g")
            yield "Standard errors", f"estimated; moderated by a prior with {df} degrees of freedom"
        elif len(chances := self.fit.se_from_estimate) and self.schema.likelihood.name == "normal":
            linked = share_of_groups(chances > LIKELY)
            yield (
                "Standard errors",
                "taken as given" if linked is None else f"computed from the estimates{linked}",
            )

    def _prior(self) -> _Facts:
        priors, moments, bins = self.priors, self.parameters.moments, self.parameters.bins
        if len(priors.weights) == 0:
            yield "Prior", "flat: no shrinkage"
            return
        family = {"normal": "normal", "poisson": "gamma"}.get(self.schema.likelihood.name, "beta")
        kind, plural = (f"{family} component", "s") if priors.scales.any() else ("point mass", "es")
        text = f"{_span(priors.sizes, ',')} {kind}{plural if priors.sizes.max() > 1 else ''}"
        yield "Prior", text + f", in each of {bins} bins of se" * (bins > 1)
        zeros = priors.null_mass
        if not (moments.mean or moments.extra) and moments.lower <= 0 <= moments.upper:  # m is 0
            atoms = priors.weights * ((priors.locations == 0) & (priors.scales == 0))
            zeros = zeros + (1 - zeros) * np.bincount(priors.owners(), atoms, len(zeros))
        if zeros.any():
            nearly = self.parameters.near_null[0].any()
            yield (
                f"Share {self.schema.likelihood.null:g} or negligible"
                if nearly
                else f"Share exactly {self.schema.likelihood.null:g}",
                _span(zeros, ".3g"),
            )

    def certificate(self) -> _Facts:
        fits, failed = len(self.fit.gap), np.count_nonzero(~self.fit.converged)
        if fits == 0:
            return
        yield "Log-likelihood", f"{_span(self.fit.log_likelihood, '.6g')} per standardised row"
        gap = f"gap {'at most ' * (fits > 1)}{np.fmax.reduce(self.fit.gap):.2g}"
        failure = "NOT converged" + f" in {failed:,} of {fits:,} fits" * (fits > 1)
        yield "Certificate", f"{gap}: {failure if failed else 'converged'}"

    def _groups(self, labels: tuple[Label, ...]) -> TextTable:
        rows, title, notes = self.fit.rows, "Groups", []
        largest = np.sort(np.argsort(-rows, kind="stable")[:MOST_GROUPS])
        columns: dict[str, Any] = {
            "group": [str(labels[code]) for code in largest],
            "rows": rows[largest],
            "components": self.priors.sizes.reshape(len(rows), -1)[largest].sum(axis=1),
        }
        if len(self.fit.gap):
            columns["gap"] = self.fit.gap.reshape(len(rows), -1)[largest].max(axis=1)
        if (found := profile(self.handle, self.schema, largest)) is not None:
            columns["prior mean"] = [_span(values, ".3g") for values in found[1]]
            columns["prior sd"] = [_span(values, ".3g") for values in found[2]]
            size = self.schema.likelihood.size_name
            notes = [
                f"The prior is of {self._effect}, over the group's range of {size}{self.held}."
            ]
        if len(rows) > MOST_GROUPS:
            title = f"The {MOST_GROUPS} largest groups (all have {_span(rows, ',')} rows)"
        return TextTable.of(title, columns, notes)


def _span(values: np.ndarray, style: str) -> str:
    least, most = (format(end.reduce(values).item(), style) for end in (np.fmin, np.fmax))
    return least if least == most else f"{least} to {most}"
