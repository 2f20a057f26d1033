"""`Prior`: a mixture of normals and point masses."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import ArrayLike

from empbayes._core.model import Summary
from empbayes._support.arrays import Floats
from empbayes._support.faults import refuse
from empbayes._support.report import TextTable
from empbayes._support.results import Result, lazy
from empbayes.data.columns import as_array, check_aligned, numbers
from empbayes.model.handles import Handle, known, unobserved
from empbayes.model.mixtures import Mixtures
from empbayes.model.sampling import Seed, draw

_LARGEST = 1e150  # the core's limit on a location or a scale
_SHOWN = 12  # components in a printed table


class Prior(Result):
    """A mixture of normals and point masses.

    Parameters
    ----------
    weights : float or array-like of shape (components,)
        They are scaled to sum to 1. One number stands for the same value in every component. No
        components at all is the flat prior, which does not shrink and has no distribution to ask
        about.
    locations : float or array-like of shape (components,)
        The components' means.
    scales : float or array-like of shape (components,), default=0.0
        Their standard deviations; 0 is a point mass.
    null_mass : float, default=0.0
        The chance that theta is exactly 0. The components share the rest.

    Notes
    -----
    The law is null_mass · δ₀ + (1 − null_mass) · Σ weights[k] · N(locations[k], scales[k]²). In a
    fitted model the components are those of tau = (theta − m) / s, but that 0 is theta's own.

    Examples
    --------
    >>> import empbayes as eb
    >>> prior = eb.Prior([0.5, 0.5], [-1, 1], 1.0)
    >>> round(prior.sd, 3)
    1.414
    """

    weights: Floats
    locations: Floats
    scales: Floats
    null_mass: float

    def __init__(
        self,
        weights: ArrayLike,
        locations: ArrayLike,
        scales: ArrayLike = 0.0,
        *,
        null_mass: float = 0.0,
    ) -> None:
        given = {"weights": weights, "locations": locations, "scales": scales}
        check_aligned(given)
        columns = np.broadcast_arrays(*(numbers(value, name) for name, value in given.items()))
        mass, centres, widths = (np.array(column) for column in columns)
        refuse(~((mass >= 0) & (mass < np.inf)), mass, "weights", "must be finite and not negative")
        refuse(~(np.abs(centres) <= _LARGEST), centres, "locations", "must be finite")
        rule = "must be finite and not negative"
        refuse(~((widths >= 0) & (widths <= _LARGEST)), widths, "scales", rule)
        null = numbers(null_mass, "null_mass")
        if len(null) != 1 or not 0 <= null[0] <= (1 if len(mass) else 0):
            raise ValueError(
                f"null_mass must be from 0 to 1, and 0 without components; got {null_mass!r}"
            )
        mass, null_mass = _normalised(mass), float(null[0])
        self._set(weights=mass, locations=centres, scales=widths, null_mass=null_mass)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Prior) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())

    @property
    def mean(self) -> float:
        """float: The mixture's mean, with the mass at 0."""
        return float(unobserved(self._handle, 1).mean_and_sd()[0][0])

    @property
    def sd(self) -> float:
        """float: The mixture's standard deviation, with the mass at 0."""
        return float(unobserved(self._handle, 1).mean_and_sd()[1][0])

    def pdf(self, t: ArrayLike) -> Floats:
        """Compute the density. Point masses add nothing to it.

        Parameters
        ----------
        t : float or array-like of any shape
            Values of theta.

        Returns
        -------
        float or ndarray
            Of the shape of `t`.

        Examples
        --------
        >>> import empbayes as eb
        >>> prior = eb.Prior([0.5, 0.5], [-1, 1], 1.0)
        >>> prior.pdf([0, 1]).round(3)
        array([0.242, 0.226])
        """
        return self._evaluate(Summary.pdf, t, "t")

    def cdf(self, t: ArrayLike) -> Floats:
        """Compute P(theta ≤ t).

        Parameters
        ----------
        t : float or array-like of any shape
            Values of theta.

        Returns
        -------
        float or ndarray
            Of the shape of `t`.

        Examples
        --------
        >>> import empbayes as eb
        >>> prior = eb.Prior([0.5, 0.5], [-1, 1], 1.0)
        >>> prior.cdf([0, 1]).round(3)
        array([0.5  , 0.739])
        """
        return self._evaluate(Summary.cdf, t, "t")

    def sf(self, t: ArrayLike) -> Floats:
        """Compute P(theta > t), accurately where it is small.

        Parameters
        ----------
        t : float or array-like of any shape
            Values of theta.

        Returns
        -------
        float or ndarray
            Of the shape of `t`.

        Examples
        --------
        >>> import empbayes as eb
        >>> prior = eb.Prior([0.5, 0.5], [-1, 1], 1.0)
        >>> print(f"{prior.sf(11):.1e}")
        3.8e-24
        """
        return self._evaluate(Summary.sf, t, "t")

    def quantile(self, q: ArrayLike) -> Floats:
        """Find the least t with P(theta ≤ t) ≥ q.

        Parameters
        ----------
        q : float or array-like of any shape
            Probabilities, from 0 to 1.

        Returns
        -------
        float or ndarray
            Of the shape of `q`.

        Examples
        --------
        >>> import empbayes as eb
        >>> prior = eb.Prior([0.5, 0.5], [-1, 1], 1.0)
        >>> prior.quantile([0.1, 0.9]).round(2)
        array([-1.85,  1.85])
        """
        return self._evaluate(Summary.quantile, q, "q")

    def sample(self, size: int = 1, *, rng: Seed = None) -> Floats:
        """Draw values of theta independently.

        Parameters
        ----------
        size : int, default=1
            The number of draws.
        rng : int or numpy.random.Generator, optional
            The source of randomness, or its seed; by default a fresh one.

        Returns
        -------
        ndarray of shape (size,)
            The draws.

        Examples
        --------
        >>> import empbayes as eb
        >>> prior = eb.Prior([0.5, 0.5], [-1, 1], 1.0)
        >>> prior.sample(5, rng=0).shape
        (5,)
        """
        return draw(unobserved(self._handle, 1), 1, size, rng).reshape(-1)

    def _key(self) -> tuple[float, ...]:
        return tuple(np.r_[self.weights, self.locations, self.scales, self.null_mass].tolist())

    @lazy
    def _handle(self) -> Handle:
        if len(self.weights) == 0:
            raise ValueError("the flat prior is not a probability distribution")
        return known(as_mixtures(self))

    def _evaluate(self, summary: Summary, argument: ArrayLike, name: str) -> Floats:
        given = as_array(argument, name)
        values = numbers(given.reshape(-1), name)
        return (
            unobserved(self._handle, len(values)).evaluate(summary, values).reshape(given.shape)[()]
        )

    def _report(self) -> TextTable:
        size = len(self.weights)
        if size == 0:
            return TextTable("Prior: flat", (), ())
        shown = np.sort(np.argsort(-self.weights, kind="stable")[:_SHOWN])
        rows = np.column_stack([self.weights, self.locations, self.scales])[shown].tolist()
        notes = [f"The {_SHOWN} heaviest are shown."] if size > _SHOWN else []
        if self.null_mass:
            notes.append(
                f"Theta is exactly 0 with chance {self.null_mass:.4g}; these share the rest."
            )
        title = f"Prior: {size:,} component{'s' * (size > 1)}"
        return TextTable(title, ("weight", "location", "scale"), rows, notes)


def as_mixtures(prior: Prior) -> Mixtures:
    columns = (prior.weights, prior.locations, prior.scales)
    return Mixtures([0, len(prior.weights)], *columns, [prior.null_mass])


def average(mixtures: Mixtures, chances: Floats | None = None) -> Prior:
    """The prior that draws from one of the mixtures that are not flat; by default, equally."""
    proper = mixtures.sizes > 0
    if not proper.any():
        return Prior([], [])
    chances = proper / proper.sum() if chances is None else chances
    null_mass = min(float(chances @ mixtures.null_mass), 1.0)
    shares = chances * (1 - mixtures.null_mass) / (1 - null_mass) if null_mass < 1 else chances
    weights = mixtures.weights * shares[mixtures.owners()]
    return Prior(weights, mixtures.locations, mixtures.scales, null_mass=null_mass)


def _normalised(weights: Floats) -> Floats:
    if len(weights) == 0:
        return weights
    largest = weights.max()
    if largest == 0:
        raise ValueError("weights must not all be 0")
    if largest <= 1 and math.isclose(weights.sum(), 1, rel_tol=1e-12):
        return weights  # untouched, so that a copy has the same bits
    weights /= largest
    weights /= weights.sum()
    return weights
