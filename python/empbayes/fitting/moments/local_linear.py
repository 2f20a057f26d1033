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
    """m and s² by local linear regression on log se.

    Parameters
    ----------
    bandwidth : float or (float, float), optional
        The kernel's half-width in log10 se, or one each for the mean and the variance. The default
        is the direct plug-in of Calonico, Cattaneo and Farrell. A window is widened until it holds
        two distinct standard errors.
    kernel : {"epanechnikov", "triangular", "uniform"}, default="epanechnikov"
        The weights within a window.

    Notes
    -----
    In the model of `shrink`, theta = m + s · tau: m is the prior's location and s its scale. Here m
    smooths the estimates, and s² smooths (estimate − m)² − se², truncated above 0.

    References
    ----------
    Chen, "Empirical Bayes When Estimation Precision Predicts Parameters". Section SM3.

    Examples
    --------
    >>> import numpy as np
    >>> import empbayes as eb
    >>> rng = np.random.default_rng(0)
    >>> se = rng.uniform(0.5, 2.0, 1000)
    >>> theta = rng.normal(np.log(se), 1.0)
    >>> estimate = rng.normal(theta, se)
    >>> eb.fit(estimate, se, moments=eb.LocalLinear(bandwidth=0.3)).moments([0.5, 2.0])[0].round(1)
    array([-0.5,  0.4])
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
        """Find the bandwidths that a fit to some rows uses.

        Parameters
        ----------
        estimate : array-like of shape (rows,), str or Estimates, optional
            The noisy estimates, or the name of a column of `data`; by default its column
            "estimate". A result of `proportions`, `differences` or `ols_by_group` is passed alone.
        se : float, array-like of shape (rows,) or str, optional
            Their standard errors; by default the column "se". A row with se 0 is exact, and one
            with an infinite se gets the prior.
        data : data frame, dict, path, Arrow dataset or Dask frame, optional
            Holds the columns that other arguments name. A Parquet path or glob, an Arrow dataset
            and a Dask frame are read in batches.
        weights : array-like of shape (rows,) or str, optional
            Weights of the rows.

        Returns
        -------
        mean, variance : float
            The kernels' half-widths, in log10 se.

        Examples
        --------
        >>> import numpy as np
        >>> import empbayes as eb
        >>> rng = np.random.default_rng(0)
        >>> se = rng.uniform(0.5, 2.0, 1000)
        >>> theta = rng.normal(np.log(se), 1.0)
        >>> estimate = rng.normal(theta, se)
        >>> np.round(eb.LocalLinear().bandwidths(estimate, se), 2)
        array([0.23, 0.24])
        """
        source = open_dataset(estimate, se, data=data, weights=weights).source
        mean, variance = self._smooth(source, Job(source.reduce(Extent.of), 1), centred=False)
        return float(mean[3][0] / _LN_10), float(variance[3][0] / _LN_10)

    def fit_residuals(self, source: Source[Batch], job: Job) -> FittedMoments:
        return self._fit(source, job, centred=False)

    def _fit(self, source: Source[Batch], job: Job, *, centred: bool) -> FittedMoments:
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
