"""The default's moments."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from empbayes._core.fit import Settings
from empbayes._support.checks import check_choice
from empbayes.data import Batch, Job, Schema, Source
from empbayes.data.request import name_of
from empbayes.fitting.default import fit_source, settings_for
from empbayes.fitting.moments.base import FittedMoments, Moments, Slopes
from empbayes.model.terms import LOG_SE

_LEAST_RESIDUAL_SHARE = 0.01


@dataclass(frozen=True, kw_only=True, eq=False)
class Spline(Moments):
    """The default's moments: m and log s as splines in log se, flat unless the data say otherwise.

    Parameters
    ----------
    on : str or array-like of shape (rows,), optional
        The column to condition on in place of log se, as a name in `data` or as values. New rows
        must then supply it: values go by the name "on", unless they carry one.
    scale : {"spline", "constant"}, default "spline"
        "constant" lets only the mean change.

    Notes
    -----
    In theta = m + s · tau, with x = log se, m = f(x) + covariates · slopes and log s = g(x). The
    slope and the bends of f and g are each absent or normal, and the fit averages over these by
    their evidence. Outliers move neither, and s never reaches 0.

    Examples
    --------
    >>> import numpy as np, empbayes as eb
    >>> rng = np.random.default_rng(0)
    >>> x = rng.uniform(0, 4, 5000)
    >>> model = eb.fit(rng.normal(x, 1.4), 1.0, moments=eb.Spline(on=x))
    >>> model.moments(1.0, covariates={"on": [1.0, 3.0]})[0].round(1)
    array([1., 3.])
    """

    on: Any = None
    scale: Literal["spline", "constant"] = "spline"

    def __post_init__(self) -> None:
        check_choice("scale", self.scale, ("spline", "constant"))

    @property
    def columns(self) -> Mapping[str, object]:
        return {} if self.on is None else {name_of(self.on) or "on": self.on}

    def _settings(self, schema: Schema, **options: Any) -> Settings:
        input = LOG_SE if self.on is None else len(schema.covariates) - 1
        return settings_for(schema, input=input, scale_trend=self.scale == "spline", **options)

    def fit(self, source: Source[Batch], job: Job, schema: Schema) -> FittedMoments:
        settings = self._settings(schema, zeros=False, se_from_estimate=False)
        parameters, record = fit_source(settings, source, job)
        moments = FittedMoments(*parameters.moments.fields(), notes=tuple(record.notes))
        if not record.slope_names:
            return moments
        slopes, errors = np.reshape([record.slopes, record.slope_errors], (2, job.groups, -1))
        share = 1 - record.slope_freedom / job.extent.rows
        return moments.replace(
            slopes=Slopes(tuple(record.slope_names), slopes, errors),
            residual_share=np.maximum(share, _LEAST_RESIDUAL_SHARE),
        )
