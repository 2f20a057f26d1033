"""The default's shape."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from empbayes._core.fit import Settings
from empbayes._support.arrays import Floats
from empbayes._support.checks import check_flag
from empbayes.data import Job, Source, Standardised
from empbayes.fitting.default import fit_source
from empbayes.fitting.shapes.base import FittedShape, Shape
from empbayes.model.mixtures import Mixtures


@dataclass(frozen=True, kw_only=True)
class SmoothNpmle(Shape):
    """The default's shape: an average over mixtures of normals, each weighted by its evidence.

    Parameters
    ----------
    zeros : bool, default True
        Whether some of the mixtures have mass at theta = 0.

    Notes
    -----
    In theta = m + s · tau, the law of tau is a mixture of 1 to 16 normals with their own locations
    and scales. A faint, very wide one lets a new row far from all the data keep its own value.
    With `Spline` moments the two are fitted together, which is the default method.

    Examples
    --------
    >>> import numpy as np, empbayes as eb
    >>> estimate = np.random.default_rng(0).normal(size=1000)
    >>> eb.fit(estimate, 1.0, shape=eb.SmoothNpmle(zeros=False)).prior.null_mass
    0.0
    """

    zeros: bool = True

    def __post_init__(self) -> None:
        check_flag("zeros", self.zeros)

    def fit(self, source: Source[Standardised], job: Job) -> FittedShape:
        fitted, _ = fit_source(Settings(trends=False, zeros=self.zeros), source, job)
        terms, (near_share, near_scale) = fitted.moments, fitted.near_null
        m, log_variance, extra = (
            sum((term.coefficients[:, 0, 0] for term in each), np.zeros(job.groups))
            for each in (terms.mean, terms.variance, terms.extra)
        )
        s = np.exp(log_variance / 2)
        slab = Mixtures(*fitted.priors.fields()).moved(m, s)
        slab = slab.replace(scales=np.sqrt(slab.scales**2 + extra[slab.owners()]))
        # The rows' own zeros differ with their m and s: the mass near them goes to their mean.
        zero = source.reduce(_zeros) / job.extent.weight
        near, exact = near_share * slab.null_mass, (1 - near_share) * slab.null_mass
        around = Mixtures.from_rows(
            np.sign(near)[:, None], zero[:, None], (s * near_scale)[:, None]
        )
        return FittedShape(slab.blended(around, near / (1 - exact), exact))


def _zeros(rows: Standardised) -> Floats:
    return rows.total(rows.zero)
