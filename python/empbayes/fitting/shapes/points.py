"""A few weighted points that stand in for a source's rows, and how far their effects reach."""

import numpy as np

from empbayes._core import solver
from empbayes._support.arrays import Floats
from empbayes.data import Job, Source, Standardised
from empbayes.fitting.shapes.passes import run_pass


def compress(source: Source[Standardised], job: Job) -> Standardised:
    """One pass. Rows of nearly equal (z, nu) become two points with their first three moments.

    The points' weights sum to each group's weight. They know nothing of se or of theta = 0.
    """
    task = solver.compression(job.extent.rows.astype(np.float64), np.zeros(job.groups))
    offsets, z, nu, weights = run_pass(task, source, job).points()
    return Standardised(offsets=offsets, weights=weights, z=z, nu=nu, zero=np.zeros_like(z), se=nu)


def reach(centre: Floats, typical_nu: Floats, rows: Standardised) -> Floats:
    """How far z goes below and above `centre`, as (2, groups).

    A row that is noisier than is typical is first drawn towards the centre, by up to 4 nu.
    """
    offset = rows.z - rows.spread(centre)
    noisier = np.maximum(rows.nu / rows.spread(typical_nu), 1)
    drawn = np.copysign(np.maximum(np.abs(offset) / noisier, np.abs(offset) - 4 * rows.nu), offset)
    return np.array([rows.fold(np.maximum, side, 0.0) for side in (-drawn, drawn)])
