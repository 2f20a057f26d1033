"""Priors symmetric about 0, for any method: fit on the rows and their mirror images.

By concavity, averaging the fitted prior with its mirror image loses no likelihood there, and the
solver's certificate still holds.
"""

import numpy as np

from empbayes._support.checks import check_flag
from empbayes.data.batches import Batch
from empbayes.data.schema import Schema
from empbayes.fitting.moments.base import Moments
from empbayes.fitting.shapes.base import Mixtures


def check_symmetric(
    symmetric: bool, schema: Schema, moments: Moments, bounds: tuple[float, float] | None
) -> bool:
    """The flag; if it is set, refuses whatever would move the prior's mean from 0."""
    if not check_flag("symmetric", symmetric):
        return False
    conflicts = {
        "covariates": any(not column.auxiliary for column in schema.covariates),
        "m of your own": not moments.centred_at_zero,
        "bounds that exclude 0": bounds is not None and not bounds[0] <= 0 <= bounds[1],
        "proportions": schema.transform != "identity",
    }
    for conflict, found in conflicts.items():
        if found:
            raise ValueError(
                f"symmetric=True fixes the prior's mean at 0, so it takes no {conflict}"
            )
    return True


def mirror_rows(batch: Batch) -> Batch:
    """Each row and its negative, at half the weight."""
    weights = np.ones(len(batch.se)) if batch.weights is None else batch.weights
    return Batch(
        offsets=2 * batch.offsets,
        weights=np.repeat(weights / 2, 2),
        estimate=np.stack([batch.estimate, -batch.estimate], axis=1).ravel(),
        se=np.repeat(batch.se, 2),
        covariates=np.repeat(batch.covariates, 2, axis=0),
        widening=None if batch.widening is None else np.repeat(batch.widening, 2),
    )


def symmetrise(mixtures: Mixtures) -> Mixtures:
    """Each component shares its weight with its mirror image; one at 0 is its own."""
    copies = np.where(mixtures.locations == 0, 1, 2)
    starts = np.concatenate([[0], np.cumsum(copies)])
    locations = np.repeat(mixtures.locations, copies)
    locations[starts[:-1][copies == 2] + 1] *= -1
    return Mixtures(
        starts[mixtures.offsets],
        np.repeat(mixtures.weights / copies, copies),
        locations,
        np.repeat(mixtures.scales, copies),
        mixtures.null_mass,
    )
