"""Methods' losses side by side, with the errors of their differences."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from empbayes._core.distributions import t_quantile
from empbayes._support.arrays import Floats
from empbayes._support.checks import check_choice, check_level
from empbayes._support.results import Tabular
from empbayes.data.frames import Origin


class Difference(NamedTuple):
    """One method's loss minus another's, and its standard error."""

    estimate: float
    se: float


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Comparison(Tabular):
    """Each method's loss; lower is better."""

    origin: Origin
    methods: tuple[str, ...]
    description: str  # of the loss
    draws: int
    losses: Floats  # in the order of `methods`
    covariance: Floats  # of the errors in `losses`
    df: int  # of that covariance
    notes: tuple[str, ...] = ()
    _name: ClassVar[str]

    @property
    def loss(self) -> dict[str, float]:
        """dict of str to float: Each method's loss, by name."""
        return dict(zip(self.methods, self.losses.tolist(), strict=True))

    @property
    def se(self) -> dict[str, float]:
        """dict of str to float: Each loss's standard error. To compare two, use `difference`."""
        return dict(zip(self.methods, np.sqrt(np.diag(self.covariance)).tolist(), strict=True))

    @property
    def best(self) -> str:
        """str: The method with the lowest loss."""
        return min(self.methods, key=self.loss.__getitem__)

    def difference(self, method: str, other: str | None = None) -> Difference:
        """Compare two methods, with the error of their paired difference.

        Parameters
        ----------
        method : str
            One of `methods`.
        other : str, optional
            Another; by default the best.

        Returns
        -------
        estimate, se : float
            The loss of `method` minus that of `other`, and its standard error.

        Examples
        --------
        >>> import numpy as np
        >>> import empbayes as eb
        >>> rng = np.random.default_rng(0)
        >>> se = rng.uniform(0.5, 2.0, 1000)
        >>> theta = rng.normal(np.log(se), 1.0)
        >>> estimate = rng.normal(theta, se)
        >>> found = eb.validate(estimate, se, methods=["naive", "close-gauss"], draws=20)
        >>> behind, error = found.difference("naive")
        >>> behind > 2 * error
        True
        """
        i, j = self._position(method), self._position(self.best if other is None else other)
        variance = self.covariance[i, i] + self.covariance[j, j] - 2 * self.covariance[i, j]
        return Difference(float(self.losses[i] - self.losses[j]), float(max(variance, 0) ** 0.5))

    def interval(
        self, method: str, other: str | None = None, *, level: float = 0.95
    ) -> tuple[float, float]:
        """Give a confidence interval for a method's loss, or for a difference of losses.

        Parameters
        ----------
        method : str
            One of `methods`.
        other : str, optional
            If given, the interval is for the loss of `method` minus that of this one.
        level : float, default=0.95
            The probability, between 0 and 1.

        Returns
        -------
        lower, upper : float
            Its ends.

        Examples
        --------
        >>> import numpy as np
        >>> import empbayes as eb
        >>> rng = np.random.default_rng(0)
        >>> se = rng.uniform(0.5, 2.0, 1000)
        >>> theta = rng.normal(np.log(se), 1.0)
        >>> estimate = rng.normal(theta, se)
        >>> found = eb.validate(estimate, se, methods=["naive", "close-gauss"], draws=20)
        >>> lower, upper = found.interval("naive", "close-gauss")
        >>> lower > 0
        True
        """
        self._position(method)
        alone = self.loss[method], self.se[method]
        centre, se = alone if other is None else self.difference(method, other)
        reach = float(t_quantile(self.df, (1 + check_level(level)) / 2)) * se
        return centre - reach, centre + reach

    def _title(self) -> str:
        return f"{self._name}, {self.draws:,} draws. Loss: {self.description}; lower is better"

    def _notes(self) -> list[str]:
        return [*self._verdict(), *self.notes]

    def _columns(self) -> dict[str, Any]:
        behind, behind_se = np.transpose([self.difference(method) for method in self.methods])
        return {
            "method": np.array(self.methods),
            "loss": self.losses,
            "se": np.array(list(self.se.values())),
            "behind_best": behind,
            "behind_best_se": behind_se,
        }

    def _verdict(self) -> list[str]:
        rivals = [method for method in self.methods if method not in (self.best, "oracle")]
        if not rivals:
            return []
        level = [str(rival) for rival in rivals if self.interval(rival, self.best)[0] <= 0]
        if level:
            return [f"{self.best} has the lowest loss, but is within error of {', '.join(level)}."]
        return [f"{self.best} has the lowest loss, by more than the error of each difference."]

    def _position(self, method: str) -> int:
        check_choice("method", method, self.methods)
        return self.methods.index(method)
