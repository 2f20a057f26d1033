"""The NPMLE's objective and gradient, computed plainly on the full matrix."""

import numpy as np
from scipy.special import logsumexp
from scipy.stats import norm


def log_marginal(z, nu, prior):
    kept = prior.weights > 0
    sd = np.hypot(nu[:, None], prior.scales[kept])
    terms = norm.logpdf(z[:, None], prior.locations[kept], sd) + np.log(prior.weights[kept])
    return logsumexp(terms, axis=1)


def gradient(z, nu, prior, locations, weights=None, smoothing=0.0):
    """D at each location."""
    weights = np.ones(len(z)) if weights is None else weights
    sd = np.hypot(nu, smoothing)
    offset = np.log(weights / weights.sum() / sd / np.sqrt(2 * np.pi)) - log_marginal(z, nu, prior)
    parts = np.array_split(locations, 1 + len(locations) * len(z) // 200_000)
    return np.concatenate(
        [np.exp(offset - 0.5 * ((part[:, None] - z) / sd) ** 2).sum(axis=1) for part in parts]
    )


def true_gap(z, nu, prior, weights=None, smoothing=0.0):
    """log max D: on a grid a quarter of the local error apart, then zooming in on each peak."""
    sd = np.hypot(nu, smoothing)
    spacing = 2.0 ** np.floor(np.log2(sd / 4))
    near_rows = (np.round(z / spacing)[:, None] + np.arange(-24, 25)) * spacing[:, None]
    grid = np.unique(np.concatenate([near_rows.ravel(), prior.locations]))
    d = gradient(z, nu, prior, grid, weights, smoothing)
    peaks = 1 + np.flatnonzero((d[1:-1] >= d[:-2]) & (d[1:-1] >= d[2:]) & (d[1:-1] > 0.98))
    low, high, highest = grid[peaks - 1], grid[peaks + 1], d.max()
    for _ in range(4):
        fine = np.linspace(low, high, 9, axis=1)
        d = gradient(z, nu, prior, fine.ravel(), weights, smoothing).reshape(fine.shape)
        best, step = fine[np.arange(len(fine)), d.argmax(axis=1)], (high - low) / 8
        low, high, highest = best - step, best + step, max(highest, d.max())
    return np.log(highest)
