"""The readable report on a model. Its length does not grow with the number of groups."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from empbayes._support.arrays import Floats
from empbayes._support.report import Report, TextTable, preview
from empbayes.data import RowCounts
from empbayes.model.coefficients import Coefficients
from empbayes.model.definition import Definition
from empbayes.model.prior_profile import profile

_MOST_GROUPS = 20
_MOST_NAMES = 12
_MOST_NOTES = 20


def summarise(definition: Definition) -> Report:
    facts = [*_rows(definition.counts), *_design(definition), *_prior(definition)]
    facts += _certificate(definition)
    shown, more = preview(len(definition.notes), "notes", _MOST_NOTES)
    title = f"Empirical Bayes model: {definition.method}"
    tables = [TextTable(title, (), facts, [*definition.notes[:shown], *more])]
    if definition.schema.groups is not None and definition.rows is not None:
        tables.append(_groups(definition))
    elif (found := profile(definition, np.zeros(1, np.int64))) is not None:
        tables.append(_profile(definition, found[:, 0]))
    if coefficients := Coefficients(definition):
        tables.append(coefficients.table())
    return Report(tables)


def _rows(counts: RowCounts | None) -> Iterator[tuple[str, str]]:
    if counts is None:
        return
    yield "Rows", f"{counts.usable:,} used of {counts.total:,}"
    causes = {
        "missing a value": counts.missing,
        "with se = 0, taken as exact": counts.exact,
        "with infinite se or weight 0": counts.uninformative,
    }
    if counts.usable < counts.total:
        yield "Left out", "; ".join(f"{n:,} {cause}" for cause, n in causes.items() if n)


def _design(definition: Definition) -> Iterator[tuple[str, str]]:
    schema = definition.schema
    if schema.groups is not None:
        text = f"{len(schema.groups):,}" + (f", by {schema.by}" if schema.by else "")
        if unfitted := len(schema.groups) - definition.groups:
            text += f"; {unfitted:,} had no usable row, and are not shrunk"
        yield "Groups", text
    for heading, auxiliary in ("Covariates", False), ("Moments read", True):
        if names := [column.name for column in schema.covariates if column.auxiliary == auxiliary]:
            more = f" and {len(names) - _MOST_NAMES} more" * (len(names) > _MOST_NAMES)
            yield heading, ", ".join(names[:_MOST_NAMES]) + more
    bounds = np.array(definition.moments.bounds)
    if schema.transform == "arcsine":
        bounds = np.sin(bounds.clip(0, np.pi / 2)) ** 2
        yield "Scale", "fitted on arcsin(sqrt(p)); results are for p"
    if np.isfinite(definition.moments.bounds).any():
        yield "Bounds", "m is held from {:g} to {:g}".format(*bounds)
    if definition.noise is not None:
        prior_df = _span(definition.noise.prior_df, ".3g")
        yield (
            "Standard errors",
            f"estimated; moderated by a prior with {prior_df} degrees of freedom",
        )


def _prior(definition: Definition) -> Iterator[tuple[str, str]]:
    mixtures = definition.shape.mixtures
    if len(mixtures.weights) == 0:
        yield "Prior", "flat: no shrinkage"
        return
    sizes = np.diff(mixtures.offsets)
    one, many = ("point mass", "point masses")
    if mixtures.scales.any():
        one, many = ("normal component", "normal components")
    text = f"{_span(sizes, ',')} {many if sizes.max() > 1 else one}"
    if definition.bins > 1:
        text += f", in each of {definition.bins} bins of se"
    yield "Prior", text
    zeros = mixtures.null_mass
    low, high = definition.moments.bounds
    if not (definition.moments.mean or definition.moments.extra) and low <= 0 <= high:  # m is 0
        atoms = mixtures.weights * ((mixtures.locations == 0) & (mixtures.scales == 0))
        zeros = zeros + (1 - zeros) * np.bincount(mixtures.owners(), atoms, len(zeros))
    if zeros.any():
        yield "Share exactly 0", _span(zeros, ".3g")


def _certificate(definition: Definition) -> Iterator[tuple[str, str]]:
    certificate = definition.shape.certificate
    if certificate is None:
        return
    fits, failed = len(certificate.gap), np.count_nonzero(~certificate.converged)
    yield "Log-likelihood", f"{_span(certificate.log_likelihood, '.6g')} per standardised row"
    gap = f"gap {'at most ' * (fits > 1)}{np.fmax.reduce(certificate.gap):.2g}"
    verdict = "converged"
    if failed:
        verdict = "NOT converged" + f" in {failed:,} of {fits:,} fits" * (fits > 1)
    yield "Certificate", f"{gap}: {verdict}"


def _profile(definition: Definition, found: Floats) -> TextTable:
    first = int(np.isnan(found[0, 0]))
    header = ("se", "mean", "sd")[first:]
    return TextTable(f"The prior of theta{_held(definition)}", header, found[first:].T.tolist())


def _held(definition: Definition) -> str:
    return ", at the covariates' means" * (definition.moments.slopes is not None)


def _groups(definition: Definition) -> TextTable:
    assert definition.schema.groups is not None
    assert definition.rows is not None
    by_group = (definition.groups, definition.bins)
    columns: dict[str, np.ndarray] = {
        "rows": definition.rows,
        "components": np.diff(definition.shape.mixtures.offsets).reshape(by_group).sum(axis=1),
    }
    if definition.shape.certificate is not None:
        columns["gap"] = definition.shape.certificate.gap.reshape(by_group).max(axis=1)
    largest = np.sort(np.argsort(-definition.rows, kind="stable")[:_MOST_GROUPS])
    rows = [
        (str(definition.schema.groups[code]), *(column[code] for column in columns.values()))
        for code in largest
    ]
    header, notes = ["group", *columns], []
    if (found := profile(definition, largest)) is not None:
        header += ["prior mean", "prior sd"]
        spans = ([_span(values, ".3g") for values in summary] for summary in found[1:])
        rows = [(*row, *more) for row, *more in zip(rows, *spans, strict=True)]
        notes = [f"The prior is of theta, over the group's range of se{_held(definition)}."]
    title = "Groups"
    if definition.groups > _MOST_GROUPS:
        title = f"The {_MOST_GROUPS} largest groups (all have {_span(definition.rows, ',')} rows)"
    return TextTable(title, header, rows, notes)


def _span(values: np.ndarray, style: str) -> str:
    least, most = (format(end.reduce(values).item(), style) for end in (np.fmin, np.fmax))
    return least if least == most else f"{least} to {most}"
