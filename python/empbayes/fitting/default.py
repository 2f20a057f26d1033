"""Runs the default's fit, which is all in C++: on a table at once, or one pass over a source at a
time. docs/internals/default.md gives the model."""

from __future__ import annotations

from functools import partial
from typing import Any

from empbayes._core import fit
from empbayes._core.definition import FitRecord, Parameters
from empbayes.data import Batch, Job, Schema, Source, Standardised, Table


def settings_for(schema: Schema, **options: Any) -> fit.Settings:
    names: list[str] = []
    for each in schema.predictors:
        names += [f"{each.name}[{level}]" for level in each.levels] if each.levels else [each.name]
    if not all(map(str.isascii, names)):  # labels need not be Unicode
        names = [name.encode(errors="backslashreplace").decode() for name in names]
    return fit.Settings(
        likelihood=schema.likelihood.name,
        levels=[len(each.levels or ()) for each in schema.predictors],
        slope_names=names,
        **options,
    )


def fit_table(settings: fit.Settings, table: Table, threads: int) -> tuple[Parameters, FitRecord]:
    """By the very code of `empbayes::fit`."""
    levels = [len(each.levels or ()) for each in table.schema.covariates]
    columns = table.estimate, table.se, table.covariates, table.group, table.df, table.weights
    return fit.fit_table(
        settings, *columns, table.exact_tallies, levels, len(table.schema.groups or ()), threads
    )


def fit_source(
    settings: fit.Settings, source: Source[Batch] | Source[Standardised], job: Job
) -> tuple[Parameters, FitRecord]:
    dialogue = fit.Dialogue(settings, job.groups)
    while not dialogue.done():
        sums = source.reduce(partial(_run, dialogue.next_pass(), job.threads), _merge)
        dialogue.absorb(sums, job.threads)
    return dialogue.finish()


def _run(task: fit.Pass, threads: int, rows: Batch | Standardised) -> fit.Sums:
    if isinstance(rows, Standardised):
        return task.run(
            rows.offsets, rows.z, rows.nu, rows.weights, None, rows.zero, None, None, threads
        )
    columns = rows.estimate, rows.se, rows.weights, rows.df, None, rows.covariates
    return task.run(rows.offsets, *columns, rows.tallies, threads)


def _merge(sums: fit.Sums, more: fit.Sums) -> fit.Sums:
    sums.merge(more)
    return sums
