"""How an estimate arises from its effect. The input chooses the likelihood; the model saves it."""

from __future__ import annotations

from typing import Literal

import numpy as np

from empbayes._support.arrays import Floats


class Likelihood:
    """estimate ~ N(theta, se²), on the scale of the results. Each kind has one instance."""

    transform: Literal["identity", "arcsine"] = "identity"  # its name in a model file
    transformed = False  # whether theta is on another scale than the results
    result_name, estimate_name = "theta", "Estimate"

    def __reduce__(self) -> tuple[object, ...]:
        return likelihood_of, (self.transform,)

    def __repr__(self) -> str:
        return f"<normal likelihood, on the {self.transform} scale>"

    def to_results(self, theta: Floats) -> Floats:
        return theta

    def to_fitted(self, values: Floats) -> Floats:
        """The inverse of `to_results`. A value beyond its range goes to the nearer end."""
        return values


class _Proportions(Likelihood):
    """theta is arcsin √p, and results are for p."""

    transform = "arcsine"
    transformed = True
    result_name, estimate_name = "p", "arcsin √p"

    def to_results(self, theta: Floats) -> Floats:
        return np.sin(np.clip(theta, 0, np.pi / 2)) ** 2

    def to_fitted(self, values: Floats) -> Floats:
        return np.asarray(np.arcsin(np.sqrt(values.clip(0, 1))))


NORMAL, PROPORTIONS = Likelihood(), _Proportions()
LIKELIHOODS: dict[str, Likelihood] = {each.transform: each for each in (NORMAL, PROPORTIONS)}


def likelihood_of(transform: str) -> Likelihood:
    return LIKELIHOODS[transform]
