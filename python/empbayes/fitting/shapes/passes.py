"""Runs the C++ solver over a source: each pass it asks for is one `reduce`."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import partial

import numpy as np

from empbayes._core import solver
from empbayes._support.arrays import Floats, Ints
from empbayes._support.errors import warn
from empbayes.data import Grouped, Job, Source, Standardised
from empbayes.fitting.shapes.base import Certificate, FittedShape
from empbayes.model.mixtures import Mixtures

MAX_PASSES = 40


@dataclass(frozen=True)
class Candidates:
    """Each group's distinct components, in order of location, then scale. None: the whole line."""

    offsets: Ints = field(default_factory=lambda: np.zeros(0, dtype=np.int64))
    locations: Floats = field(default_factory=lambda: np.zeros(0))
    scales: Floats | None = None
    pseudo_count: float = 0.0  # times the log of the first one's weight, added to the likelihood


def solve(
    source: Source[Standardised],
    job: Job,
    *,
    candidates: Candidates | None = None,
    smoothing: Floats | float = 0.0,
    tol: float | None = None,
    max_passes: int = MAX_PASSES,
) -> FittedShape:
    """Each group's maximum-likelihood mixture, certified on all its rows."""
    candidates = candidates or Candidates()
    smoothing = np.full(job.groups, smoothing, dtype=np.float64)
    state = solver.Solver(
        job.extent.rows.astype(np.float64),
        smoothing,
        candidates.offsets,
        candidates.locations,
        candidates.scales,
        candidates.pseudo_count,
        tol or 0.0,
        max_passes,
    )
    while not state.done():
        state.absorb(run_pass(state.next_pass(), source, job), job.threads)
    offsets, weights, locations, log_likelihood, gap, converged = state.solutions()

    atoms = Grouped(offsets=offsets)
    counts = atoms.counts
    scales = np.repeat(smoothing, counts)
    if len(candidates.locations):
        chosen = np.repeat(candidates.offsets[:-1], counts) + locations.astype(np.int64)
        locations = candidates.locations[chosen]
        if candidates.scales is not None:
            scales = np.hypot(scales, candidates.scales[chosen])
    weights /= atoms.spread(atoms.total(weights))
    if not converged.all():
        warn_of_gap(gap[~converged].max())
    return FittedShape(
        Mixtures(offsets, weights, locations, scales, np.zeros(job.groups)),
        Certificate(log_likelihood, gap, converged),
    )


def warn_of_gap(gap: float) -> None:
    warn(f"the solver stopped before it reached its tolerance: the gap is {gap:.3g}")


def run_pass(task: solver.Pass, source: Source[Standardised], job: Job) -> solver.Sums:
    return source.reduce(partial(_run, task, job.threads), _merge)


def _run(task: solver.Pass, threads: int, rows: Standardised) -> solver.Sums:
    return task.run(rows.offsets, rows.z, rows.nu, rows.weights, threads)


def _merge(sums: solver.Sums, more: solver.Sums) -> solver.Sums:
    sums.merge(more)
    return sums
