"""The options that apply to every method. A new one is a field here and a keyword of `shrink`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from empbayes._support.checks import check_bounds, check_flag
from empbayes.data import Estimates, Schema
from empbayes.data.lumps import Lumps
from empbayes.data.reporting import ALL_ROWS, Beyond
from empbayes.fitting.moments.base import Moments


class Options(NamedTuple):
    symmetric: bool = False
    bounds: tuple[float, float] | None = None
    se_from_estimate: bool | None = None
    reported: Beyond | None = None
    empirical_null: bool = False
    pooled: bool = False  # no keyword: whether a few values make each mean

    @staticmethod
    def of(arguments: Mapping[str, Any]) -> Options:
        given = Options(**{name: arguments[name] for name in Options._fields if name in arguments})
        linked = given.se_from_estimate
        return Options(
            check_flag("symmetric", given.symmetric),
            check_bounds(given.bounds),
            None if linked is None else check_flag("se_from_estimate", linked),
            _check_reported(given.reported),
            check_flag("empirical_null", given.empirical_null),
            _has_lumpy_values(arguments),
        )

    def pooling(self, lumps: Lumps) -> Options:
        """Not if the caller has said something else of the errors."""
        described = self.se_from_estimate or self.empirical_null
        plain = not described and self.reported in (None, ALL_ROWS)
        return self._replace(pooled=plain and (self.pooled or bool(lumps)))

    def mirrored(self) -> Options:
        """Beside their mirror images, the rows past a threshold lie on both sides."""
        if not self.symmetric or self.reported is None:
            return self
        return self._replace(reported=Beyond(abs(self.reported.z)))

    def adapted(self, schema: Schema, moments: Moments) -> Options:
        """On the scale that is fitted. Refuses what would move a symmetric prior's mean from 0."""
        if not self.symmetric and self.bounds is None:
            return self
        likelihood = schema.likelihood
        lower, upper = self.bounds or (-np.inf, np.inf)
        conflicts = {
            "covariates": len(schema.predictors) > 0,
            "m of your own": not moments.centred_at_zero,
            f"bounds that exclude {likelihood.null:g}": not lower <= likelihood.null <= upper,
            "proportions or rates": likelihood.limits[0] == likelihood.null,
        }
        if self.symmetric and (found := [name for name in conflicts if conflicts[name]]):
            raise ValueError(
                f"symmetric=True fixes the prior's mean at 0, so it takes no {found[0]}"
            )
        if self.bounds is None:
            return self
        lower, upper = likelihood.to_link(np.array(self.bounds))
        if not lower < upper:
            least, most = likelihood.limits
            rule = f"a ratio or a rate must reach above {least:g}"
            if most == 1:
                rule = "a proportion must overlap 0 to 1"
            raise ValueError(f"bounds of {rule}; got {self.bounds!r}")
        return self._replace(bounds=(lower, upper))


def _has_lumpy_values(arguments: Mapping[str, Any]) -> bool:
    rows = arguments.get("estimate")
    samples = rows.samples if isinstance(rows, Estimates) and arguments.get("df") is None else None
    return samples is not None and samples.are_lumpy


def _check_reported(reported: object) -> Beyond | None:
    if reported is None or isinstance(reported, Beyond):
        return reported
    raise ValueError(f"reported must be a threshold such as eb.Beyond(1.96); got {reported!r:.80}")
