"""The posterior under a known mixture of normals, row by row with dense linear algebra."""

import numpy as np
from scipy import special, stats


def row_posterior(weights, means, covariances, estimate, noise):
    """The posterior's own weights, means and covariances. NaN marks a missing cell."""
    seen = ~np.isnan(estimate)
    if not seen.any():
        return weights, means, covariances
    logs, centres, spreads = [], [], []
    for weight, mean, prior in zip(weights, means, covariances, strict=True):
        total = (prior + noise)[np.ix_(seen, seen)]
        gain = np.linalg.solve(total, prior[seen]).T
        density = stats.multivariate_normal.logpdf(estimate[seen], mean[seen], total)
        logs.append(np.log(weight) + density)
        centres.append(mean + gain @ (estimate - mean)[seen])
        spreads.append(prior - gain @ prior[seen])
    return special.softmax(logs), np.array(centres), np.array(spreads)


def moments(weights, means, covariances):
    mean = weights @ means
    gaps = means - mean
    return mean, np.tensordot(weights, covariances, 1) + (weights * gaps.T) @ gaps


def cdf(weights, means, covariances, contrast, t):
    return weights @ stats.norm.cdf(t, means @ contrast, np.sqrt(covariances @ contrast @ contrast))
