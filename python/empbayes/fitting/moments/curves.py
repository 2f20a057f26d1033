"""Simple curves in log se as terms, each held at its ends outside the fitted range."""

from __future__ import annotations

import math

import numpy as np

from empbayes._support.arrays import Floats, Ints
from empbayes.data import Job
from empbayes.model.terms import LOG_SE, Term

_TAYLOR_TERMS = 14  # over an exponent's change of 1, the series errs by 1e-11


def line(job: Job, centre: Floats, level: Floats, slope: Floats) -> Term:
    """level + slope (log se − centre)."""
    lowest, highest = job.extent.lowest_log_se, job.extent.highest_log_se
    coefficients = np.column_stack([level + slope * (lowest - centre), slope])
    return Term(LOG_SE, np.column_stack([lowest, highest]), coefficients[:, None, :])


def exponential(job: Job, centre: Floats, level: Floats, slope: Floats) -> Term:
    """level exp(slope (log se − centre)), by Taylor's series on short pieces."""
    lowest, span = job.extent.lowest_log_se, log_se_span(job)
    pieces = int(np.max(np.abs(slope) * span)) + 1
    breaks = lowest[:, None] + span[:, None] * np.linspace(0, 1, pieces + 1)
    starts = level[:, None] * np.exp(slope[:, None] * (breaks[:, :-1] - centre[:, None]))
    factorials = [math.factorial(power) for power in range(_TAYLOR_TERMS)]
    series = np.vander(slope, _TAYLOR_TERMS, increasing=True) / factorials
    return Term(LOG_SE, breaks, starts[:, :, None] * series[:, None, :])


def interpolant(offsets: Ints, x: Floats, values: Floats) -> Term:
    """Straight lines between group g's nodes, `offsets[g]:offsets[g + 1]`."""
    # A last piece of no width holds the end value exactly, and pads the shorter groups.
    places = np.arange(np.diff(offsets).max() + 1)
    nodes = np.minimum(offsets[:-1, None] + places, offsets[1:, None] - 1)
    breaks, heights = x[nodes], values[nodes]
    widths = np.diff(breaks)
    slopes = np.diff(heights) / np.where(widths > 0, widths, 1.0)
    return Term(LOG_SE, breaks, np.stack([heights[:, :-1], slopes], axis=2))


def log_se_span(job: Job) -> Floats:
    return job.extent.highest_log_se - job.extent.lowest_log_se
