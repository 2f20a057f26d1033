"""How an estimate arises from its effect. The input chooses the likelihood; the model saves it."""

from __future__ import annotations

from typing import Literal

import numpy as np

from empbayes._support.arrays import Floats

Transform = Literal["identity", "arcsine", "log", "root", "log1p"]


class Likelihood:
    """estimate ~ N(theta, se²), on the scale of the results. Each kind has one instance."""

    name = "normal"  # these two are as in a model file
    transform: Transform = "identity"
    transformed = False  # whether theta is on another scale than the results
    null = 0.0  # the result where theta is 0, about which signs are taken
    limits = (-np.inf, np.inf)  # of the results
    result_name, estimate_name = "theta", "Estimate"
    size_name = "se"  # what the prior depends on
    made_by = "plain estimates"
    scale_note = ""  # for printed results

    def __reduce__(self) -> tuple[object, ...]:
        return likelihood_of, (self.transform,)

    def __repr__(self) -> str:
        return f"<normal likelihood, on the {self.transform} scale>"

    def to_results(self, theta: Floats) -> Floats:
        return theta

    def to_fitted(self, values: Floats) -> Floats:
        """The inverse of `to_results`. A value beyond its range goes to the nearer end."""
        return values

    def to_link(self, values: Floats) -> Floats:
        """From results to the scale of m and s."""
        return self.to_fitted(values)

    def from_link(self, m: Floats) -> Floats:
        return self.to_results(m)

    def opposite(self, values: Floats) -> Floats:
        """The results that are as far from `null` on its other side."""
        return -values


class _Proportions(Likelihood):
    """theta is arcsin √p, and results are for p."""

    transform = "arcsine"
    transformed = True
    limits = (0.0, 1.0)
    result_name, estimate_name = "p", "arcsin √p"
    made_by = "proportions(...)"
    scale_note = "fitted on arcsin(sqrt(p)); results are for p"

    def to_results(self, theta: Floats) -> Floats:
        return np.sin(np.clip(theta, 0, np.pi / 2)) ** 2

    def to_fitted(self, values: Floats) -> Floats:
        return np.asarray(np.arcsin(np.sqrt(values.clip(0, 1))))


class _Ratios(Likelihood):
    """theta is the log of a ratio, and results are for the ratio."""

    transform = "log"
    transformed = True
    null = 1.0
    limits = (0.0, np.inf)
    result_name, estimate_name = "Ratio", "Log ratio"
    made_by = "estimates(..., log=True)"
    scale_note = "fitted on log(ratio); results are ratios, and means are geometric"

    def to_results(self, theta: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return np.exp(theta)

    def to_fitted(self, values: Floats) -> Floats:
        with np.errstate(divide="ignore"):
            return np.log(np.maximum(values, 0))

    def opposite(self, values: Floats) -> Floats:
        return 1 / values


class _Roots(Likelihood):
    """theta is the square root of a rate."""

    transform = "root"
    transformed = True
    limits = (0.0, np.inf)
    result_name, estimate_name = "Rate", "√rate"
    made_by = "rates(...)"
    scale_note = "fitted on sqrt(rate); results are rates"

    def to_results(self, theta: Floats) -> Floats:
        return np.square(np.maximum(theta, 0))

    def to_fitted(self, values: Floats) -> Floats:
        return np.sqrt(np.maximum(values, 0))


class _LogLifts(Likelihood):
    """theta is log(1 + lift)."""

    transform = "log1p"
    transformed = True
    limits = (-1.0, np.inf)
    result_name, estimate_name = "Lift", "log(1 + lift)"
    made_by = "lifts(...)"
    scale_note = "fitted on log(1 + lift); results are lifts, and means are geometric"

    def to_results(self, theta: Floats) -> Floats:
        return RATIOS.to_results(theta) - 1

    def to_fitted(self, values: Floats) -> Floats:
        return RATIOS.to_fitted(1 + values)


NORMAL, PROPORTIONS, RATIOS = Likelihood(), _Proportions(), _Ratios()
ROOTS, LOG_LIFTS = _Roots(), _LogLifts()
LIKELIHOODS: dict[str, Likelihood] = {
    each.transform: each for each in (NORMAL, PROPORTIONS, RATIOS, ROOTS, LOG_LIFTS)
}


def likelihood_of(transform: str) -> Likelihood:
    return LIKELIHOODS[transform]
