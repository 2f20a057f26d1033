"""The paper's moments: local linear regression on log se (Chen, SM3)."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from empbayes._core import local_linear
from empbayes._support.arrays import Floats, Ints
from empbayes._support.checks import check_choice, check_positive
from empbayes.data import Batch, Extent, Job, Source, open_dataset
from empbayes.fitting.moments.base import FittedMoments
from empbayes.fitting.moments.cells import estimates_by_log_se
from empbayes.fitting.moments.constant import vanishing_variance
from empbayes.fitting.moments.curves import interpolant
from empbayes.fitting.moments.residuals import ResidualMoments

_KERNELS = ("epanechnikov", "triangular", "uniform")
_LN_10 = math.log(10)
_NODES_IN_ALL = 1 << 23  # every group's curve is padded to the longest
_FEWEST_NODES = 16

_Curves = tuple[Ints, Floats, Floats, Floats]  # offsets, x, value, bandwidth


@dataclass(frozen=True, kw_only=True)
class LocalLinear(ResidualMoments):
    """m smooths the estimates, and s² the squared residuals less se², truncated above 0.

    Args:
        bandwidth: The kernel's half-width in log10 se: one number, or a pair (mean, variance).
            None is the direct plug-in of Calonico, Cattaneo and Farrell. A window is widened
            until it holds two distinct standard errors.
        kernel: "epanechnikov", "triangular" or "uniform".
    """

    ignores_own_error = True

    bandwidth: float | tuple[float | None, float | None] | None = None
    kernel: Literal["epanechnikov", "triangular", "uniform"] = "epanechnikov"

    def __post_init__(self) -> None:
        check_choice("kernel", self.kernel, _KERNELS)
        if isinstance(self.bandwidth, list | np.ndarray):
            object.__setattr__(self, "bandwidth", tuple(np.ravel(self.bandwidth).tolist()))
        self._given_bandwidths()

    def bandwidths(
        self, estimate: Any, se: Any = None, *, data: Any = None, weights: Any = None
    ) -> tuple[float, float]:
        """The bandwidths (mean, variance) that a fit to these rows uses, in log10 se."""
        source = open_dataset(estimate, se, data=data, weights=weights).source
        mean, variance = self._smooth(source, Job(source.reduce(Extent.of), 1), centred=False)
        return float(mean[3][0] / _LN_10), float(variance[3][0] / _LN_10)

    def fit_residuals(
        self, source: Source[Batch], job: Job, *, centred: bool = False
    ) -> FittedMoments:
        """With `centred`, m is known to be 0."""
        mean, variance = self._smooth(source, job, centred)
        smoothed = {"variance": variance} if centred else {"mean": mean, "variance": variance}
        used = [
            f"{np.median(fit[3]) / _LN_10:.4g} for the {name}" for name, fit in smoothed.items()
        ]
        heading = "Bandwidth" if job.groups == 1 else "Median bandwidth"
        return FittedMoments(
            mean=(interpolant(*mean[:3]),),
            variance=(interpolant(*variance[:3]),),
            floor=vanishing_variance(job),
            notes=(f"{heading} in log10 se: {', '.join(used)}",),
        )

    def _smooth(self, source: Source[Batch], job: Job, centred: bool) -> tuple[_Curves, _Curves]:
        cells = estimates_by_log_se(source, job)
        mean_bandwidth, variance_bandwidth = self._given_bandwidths()
        return local_linear.fit(
            cells.offsets,
            cells.table,
            getattr(local_linear.Kernel, self.kernel),
            mean_bandwidth,
            variance_bandwidth,
            centred,
            max(_NODES_IN_ALL // job.groups, _FEWEST_NODES),
            job.threads,
        )

    def _given_bandwidths(self) -> list[float]:
        """In log se, with 0 for the plug-in."""
        pair = self.bandwidth if isinstance(self.bandwidth, tuple) else (self.bandwidth,) * 2
        if len(pair) != 2:
            raise ValueError(f"bandwidth must be a number or a pair; got {self.bandwidth!r}")
        return [0.0 if h is None else _LN_10 * check_positive("bandwidth", h) for h in pair]
