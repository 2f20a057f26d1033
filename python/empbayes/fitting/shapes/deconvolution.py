"""The prior by Fourier deconvolution (Law, Bühlmann and Ritov, §5.2).

With ψ_k(t) = exp(−nu_k² t² / 2), the prior's characteristic function is estimated by
Σ exp(i t z_k) ψ_k / Σ ψ_k² (Delaigle and Meister), and inverted over |t| < 1 / b. Lengths here are
in units of the estimates' spread, from the normal fit's mean.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from empbayes._support.arrays import Floats
from empbayes._support.checks import check_positive
from empbayes.data import Job, Source, Standardised, larger
from empbayes.fitting.shapes.base import FittedShape
from empbayes.fitting.shapes.gaussian import FromNormal, NormalFit
from empbayes.fitting.shapes.points import compress, reach
from empbayes.model.mixtures import Mixtures

_FREQUENCIES = 64
_REFERENCE_FREQUENCIES = 16  # those below the cut-off that is best for a normal prior
_PENALTY = 4.0  # cross-validation has 2, and follows the noise too often
_NOISIEST = 0.1  # the largest variance of a frequency that the search may add
_WINDOW = 8.0  # rows further out are left to the normal component
_ORDINARY = 1.3  # a row with up to this many times the typical nu extends the table in full
_SPACING = 0.75  # of the table's nodes, in b
_NODE_SCALE = 0.7  # in spacings; a flat density then ripples by 1e-4
_LEAST_BANDWIDTH = 0.05  # below it the frequencies are too far apart for the window
_EXACT_ROWS = 10_000

_Complex = NDArray[np.complex128]


@dataclass(frozen=True, kw_only=True)
class Deconvolution(FromNormal):
    """G by Fourier deconvolution, blended with the normal fit.

    Parameters
    ----------
    bandwidth : float, optional
        In standard deviations of the estimates; at least 0.05. For n rows the default is 1 / √log
        n, or down to a quarter of that where the data show finer structure.
    kappa : float, optional
        κ, above 0 and at most 1; by default 1 − 1 / √n.

    Notes
    -----
    In the model of `shrink`, theta = m + s · tau with tau ~ G. A shape sees z = (estimate − m) / s,
    whose error has the sd nu = se / s. Here G = κ · (the deconvolved density, clipped at 0 and
    renormalised) + (1 − κ) · the normal fit.

    References
    ----------
    Law, Bühlmann and Ritov, "Distributional Robustness and Transfer Learning Through Empirical
    Bayes". Section 5.2.

    Examples
    --------
    >>> import numpy as np
    >>> import empbayes as eb
    >>> rng = np.random.default_rng(0)
    >>> se = rng.uniform(0.5, 2.0, 1000)
    >>> theta = rng.normal(np.log(se), 1.0)
    >>> estimate = rng.normal(theta, se)
    >>> round(eb.fit(estimate + 3, se, moments="none", shape=eb.Deconvolution()).prior.mean, 1)
    3.0
    """

    bandwidth: float | None = None
    kappa: float | None = None

    def __post_init__(self) -> None:
        for name, value in [("bandwidth", self.bandwidth), ("kappa", self.kappa)]:
            if value is not None:
                check_positive(name, value)
        if self.bandwidth is not None and self.bandwidth < _LEAST_BANDWIDTH:
            raise ValueError(f"bandwidth must be at least {_LEAST_BANDWIDTH}; got {self.bandwidth}")
        if self.kappa is not None and self.kappa > 1:
            raise ValueError(f"kappa must be at most 1; got {self.kappa}")

    def _fit_from(self, normal: NormalFit, source: Source[Standardised], job: Job) -> FittedShape:
        if job.extent.rows.max() > _EXACT_ROWS:
            source = Source([compress(source, job)])
        step, transform, cutoff = self._transform(source, normal)
        ordinary = _ORDINARY * np.sqrt(normal.noise)
        ends = source.reduce(partial(reach, normal.mean, ordinary), larger)
        nodes, scale, density = _invert(step, transform, cutoff, ends / normal.spread)

        mass = density.sum(axis=1)
        usual = np.maximum(1 - normal.rows**-0.5, 0.0)
        kappa = (mass > 0) * (usual if self.kappa is None else self.kappa)
        density *= (kappa / np.where(mass > 0, mass, 1.0))[:, None]
        mean, spread = normal.mean[:, None], normal.spread[:, None]
        return FittedShape(
            Mixtures.from_rows(
                np.column_stack([density, 1 - kappa]),
                np.column_stack([mean + spread * nodes, mean]),
                np.column_stack([spread * scale * np.ones_like(nodes), np.sqrt(normal.variance)]),
            )
        )

    def _transform(
        self, source: Source[Standardised], normal: NormalFit
    ) -> tuple[Floats, _Complex, Floats]:
        """The frequencies' step; the estimate at their midpoints, 0 past the cut-off; and that."""
        if self.bandwidth is None:
            step = np.sqrt(np.maximum(np.log(normal.rows), 1.0)) / _REFERENCE_FREQUENCIES
        else:
            step = np.full_like(normal.rows, 1 / (self.bandwidth * _FREQUENCIES))
        waves, power = source.reduce(partial(_fourier_sums, normal, step))
        variance = 1 / np.maximum(power.real, 1e-200)
        transform = waves * variance
        if self.bandwidth is None:
            kept = _frequencies_to_keep(transform, variance)
            return step, transform * (np.arange(_FREQUENCIES) < kept[:, None]), step * kept
        return step, transform, step * _FREQUENCIES


def _fourier_sums(normal: NormalFit, step: Floats, batch: Standardised) -> _Complex:
    """Σ exp(i t z) ψ and Σ ψ², each (groups, frequencies), by recurrences in t."""
    spread, each_step = batch.spread(normal.spread), batch.spread(step)
    x = (batch.z - batch.spread(normal.mean)) / spread
    decay = (batch.nu / spread * each_step) ** 2
    weights = (np.abs(x) <= _WINDOW) * (1.0 if batch.weights is None else batch.weights)
    wave = weights * np.exp(0.5j * each_step * x - decay / 8)
    power = weights * np.exp(-decay / 4)
    turn, fade = np.exp(1j * each_step * x), np.exp(-decay)
    ratio = np.ones_like(x)

    filled = batch.counts > 0
    starts = batch.offsets[:-1][filled]
    waves, powers = [], []
    for _ in range(_FREQUENCIES):
        waves.append(np.add.reduceat(wave, starts))
        powers.append(np.add.reduceat(power, starts))
        ratio *= fade
        wave *= turn * ratio
        power *= ratio * ratio
    sums = np.zeros((2, batch.groups, _FREQUENCIES), dtype=np.complex128)
    sums[:, filled] = np.array([waves, powers]).transpose(0, 2, 1)
    return sums


def _frequencies_to_keep(transform: _Complex, variance: Floats) -> Floats:
    """Go past the reference as far as minimises a penalised estimate of the squared error."""
    gain = np.where(variance <= _NOISIEST, np.abs(transform) ** 2 - _PENALTY * variance, -np.inf)
    gain[:, :_REFERENCE_FREQUENCIES] = 0
    best = gain.cumsum(axis=1).argmax(axis=1)
    kept: Floats = np.maximum(best + 1.0, _REFERENCE_FREQUENCIES)
    return kept


def _invert(
    step: Floats, transform: _Complex, cutoff: Floats, ends: Floats
) -> tuple[Floats, Floats, Floats]:
    """Nodes over the effects' reach and b beyond, their kernels' scale, and unnormalised weights.

    Further out the inversion is all ripple, which clipping would turn into mass.
    """
    below, last = np.minimum(ends, _WINDOW) + 1 / cutoff
    first = -below
    gaps = np.ceil((last - first) * cutoff / _SPACING)[:, None]
    spacing = (last - first)[:, None] / gaps
    index = np.arange(gaps.max() + 1)
    nodes, scale = first[:, None] + spacing * index, _NODE_SCALE * spacing

    # The nodes' own kernels are deconvolved too, so that the table adds no variance.
    t = np.minimum(step[:, None] * (np.arange(_FREQUENCIES) + 0.5), cutoff[:, None])
    coefficients = transform * np.exp((scale * t) ** 2 / 2)
    half_turn = np.exp(-0.5j * step[:, None] * nodes)
    series = np.polynomial.polynomial.polyval(half_turn**2, coefficients.T[:, :, None], False)
    return nodes, scale, np.maximum((half_turn * series).real, 0.0) * (index <= gaps)
