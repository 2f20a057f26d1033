"""Does the law of theta change with se? Score tests on its characteristic function.

Whatever that law, E exp(i t estimate) = φ(t) a, where φ is theta's characteristic function and a
the noise's. The phase of φ follows theta's location and its modulus the scale. The terms are
bounded, so heavy tails do no harm, and dividing out a allows exactly for unequal noise.

An estimated se gives a only with error, and rows sorted by it are sorted by that error too. So its
χ² is split in two independent parts: one sorts and weights the rows, and the other estimates a.
"""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from empbayes._core.distributions import beta_tail, chi_square_tail
from empbayes._support.arrays import Floats, Ints
from empbayes.assess.residuals import Residuals
from empbayes.data import Grouped, Table

_FREQUENCY = 0.6  # t, times the typical residual
_LONGEST_RUN, _RUNS_WANTED, _RUNS_IN_A_GROUP = 10, 100, 15
_LEAST_VARIANCE = 0.02  # of a term: a few very precise rows must not take all the weight
_HELD_OUT = 1 / 3  # of the degrees of freedom
_EXACT_DF = 300.0
_FARTHEST = 12.0  # t × se; rows beyond this carry no weight, but must not underflow
_FEWEST_TERMS = 20


class Test(NamedTuple):
    """A roughly χ² test. With `df` 0 the data could not inform it, and `p_value` is 1."""

    statistic: float
    df: int
    p_value: float


UNTESTED = Test(0.0, 0, 1.0)


def dependence_tests(residuals: Residuals) -> tuple[Test, Test, Test]:
    """(both, mean, scale), each against polynomials in the rank of se."""
    return _tests(residuals, _damping(_FREQUENCY / residuals.typical * residuals.batch.se))


def dependence_tests_with_df(
    table: Table, df: Floats, random: np.random.Generator
) -> tuple[Test, Test, Test]:
    """The same where se is estimated, whatever the law of the true se."""
    from scipy.special import hyp0f1

    estimated = table.usable & (df < _EXACT_DF)
    half = np.where(estimated, df, _EXACT_DF) / 2
    share = np.full(len(df), _HELD_OUT)
    order = np.flatnonzero(estimated)[np.argsort(table.estimate[estimated])]  # not the caller's
    share[order] = random.beta(_HELD_OUT * half[order], (1 - _HELD_OUT) * half[order])
    kept_se = table.se * np.sqrt(np.maximum(1 - share, 1e-12) / (1 - _HELD_OUT))
    residuals = Residuals.of(replace(table, se=kept_se, df=(1 - _HELD_OUT) * df), random)

    # For a sum of squares S = σ² χ²(k), ₀F₁(; k / 2; −t² S / 4) has mean exp(−t² σ² / 2).
    rows = residuals.rows
    u = np.minimum(_FREQUENCY / residuals.typical * table.se[rows], _FARTHEST)
    unbiased = hyp0f1(_HELD_OUT * half[rows], -(u**2) * share[rows] * half[rows] / 2)
    return _tests(residuals, np.where(estimated[rows], unbiased, _damping(u)))


def _damping(u: Floats) -> Floats:
    damping: Floats = np.exp(-(np.minimum(u, _FARTHEST) ** 2) / 2)
    return damping


def _tests(residuals: Residuals, noise: Floats) -> tuple[Test, Test, Test]:
    """`noise` has mean a. `damping` is a guess at a from se, which only sets the weights."""
    batch = residuals.batch
    t = _FREQUENCY / residuals.typical
    waves = np.exp(1j * t * batch.estimate)
    damping = _damping(t * batch.se)
    length = np.minimum(len(waves) // _RUNS_WANTED, batch.counts // _RUNS_IN_A_GROUP)
    runs, by_group = residuals.runs(np.clip(length, 2, _LONGEST_RUN))
    basis = polynomials(batch, batch.se)

    modulus, scale = _scale_scores(runs, by_group, waves, noise, damping, basis)
    weights = damping**2 / _term_variance(modulus, damping**2)
    mean = runs.total(_mean_scores(residuals, waves, damping, weights, basis))

    # Fitting a group's own level and slopes hides part of the variance of its scores.
    def restored(scores: Floats, count: Ints, fitted: int) -> Floats:
        return scores * by_group.spread(np.sqrt(count / np.maximum(count - fitted, 1)))[:, None]

    totals = np.hstack([mean, scale]).sum(axis=0)
    slopes = residuals.design.width
    terms = np.hstack(
        [restored(mean, batch.counts, 1 + slopes), restored(scale, by_group.counts, 1)]
    )
    first, second = np.split(np.arange(len(totals)), 2)
    return (
        score_test(totals, terms),
        score_test(totals[first], terms[:, first]),
        score_test(totals[second], terms[:, second]),
    )


def polynomials(groups: Grouped, se: Floats) -> Floats:
    """Powers of each row's rank in its group, taken from −1 to 1; ties share a rank."""
    fresh = np.append(True, se[1:] != se[:-1])
    fresh[groups.offsets[:-1]] = True
    edges = np.append(np.flatnonzero(fresh), len(se))
    middle = np.repeat((edges[:-1] + edges[1:]) / 2, np.diff(edges))
    start, size = (groups.spread(x.astype(float)) for x in (groups.offsets[:-1], groups.counts))
    degree = 2 if len(se) < 500 else 3
    return np.vander(2 * (middle - start) / size - 1, degree + 1, increasing=True)[:, 1:]


def _term_variance(modulus: float, damping2: Floats) -> Floats:
    return np.asarray(1 - np.minimum(modulus * damping2, 1) + _LEAST_VARIANCE)


def _mean_scores(
    residuals: Residuals, waves: Floats, damping: Floats, weights: Floats, basis: Floats
) -> Floats:
    """Each row's sine about its group's circular mean, times the part of the basis that is new."""
    batch = residuals.batch
    terms = weights / damping * waves
    phase = np.arctan2(batch.total(terms.imag), batch.total(terms.real))
    sines = (terms * np.exp(-1j * batch.spread(phase))).imag
    novel = np.column_stack([residuals.unexplained(column, weights) for column in basis.T])
    return np.asarray(_drop_rounding(novel) * sines[:, None])


def _scale_scores(
    runs: Grouped, by_group: Grouped, waves: Floats, noise: Floats, damping: Floats, basis: Floats
) -> tuple[float, Floats]:
    """|φ|² over all rows, and each run's score.

    A run's sum of cos t(y − y') over pairs has mean |φ|² Σ a a'. Differences between neighbours
    in se are blind to any smooth trend in the mean.
    """
    pairs = np.maximum(runs.counts * (runs.counts - 1), 1)

    def over_pairs(x: Floats) -> Floats:
        mean: Floats = (runs.total(x) ** 2 - runs.total(x**2)) / pairs
        return mean

    cosines, expected = over_pairs(waves.real) + over_pairs(waves.imag), over_pairs(noise)
    guess = np.maximum(over_pairs(damping), 0)
    modulus = float(np.clip(guess @ cosines / (guess @ expected or 1.0), 0, 1))

    gain = runs.counts * guess / _term_variance(modulus, guess) ** 2
    weights = gain * expected
    total = by_group.total(weights)
    total[total == 0] = 1
    level = by_group.spread(by_group.total(gain * cosines) / total)
    basis = runs.total(basis) / runs.counts[:, None]
    novel = basis - by_group.spread(by_group.total(basis * weights[:, None]) / total[:, None])
    scores = _drop_rounding(novel) * (gain * (cosines - level * expected))[:, None]
    return modulus, scores


def _drop_rounding(basis: Floats) -> Floats:
    return np.where(np.abs(basis) < 1e-9, 0.0, basis)


def score_test(totals: Floats, terms: Floats) -> Test:
    """`totals` have mean 0 under the null, and the covariance that the independent `terms` show."""
    sizes = np.linalg.norm(terms, axis=0)
    used = sizes > 0
    totals, terms = totals[used] / sizes[used], terms[:, used] / sizes[used]
    variances, directions = np.linalg.eigh(terms.T @ terms)
    kept = variances > 1e-9
    if not kept.any():
        return UNTESTED
    statistic = float(np.sum((totals @ directions[:, kept]) ** 2 / variances[kept]))
    df, count = int(kept.sum()), np.count_nonzero(terms.any(axis=1))
    if count < _FEWEST_TERMS:
        return Test(statistic, df, float(chi_square_tail(df, statistic)))
    # The statistic is count × R², whose beta law is nearer the mark than its cautious χ² limit.
    return Test(
        statistic, df, float(beta_tail(df / 2, (count - df) / 2, min(statistic / count, 1)))
    )
