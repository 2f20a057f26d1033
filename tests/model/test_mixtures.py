"""Operations on mixtures, judged by the distribution functions that they give."""

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import norm

from empbayes.model.mixtures import Mixtures

T = np.linspace(-3, 3, 7)
ONE = Mixtures(
    [0, 2, 2, 5], [0.3, 0.7, 0.2, 0.3, 0.5], [0, 1, -1, 0, 2], [1, 2, 1, 3, 1], [0, 0, 0.1]
)
OTHER = Mixtures.from_rows(np.array([[1, 0], [0, 0], [0.5, 0.5]]), np.array([-2, 1]), np.ones(1))


def cdf(mixtures, t=T):
    """(mixtures, points), of the components alone."""
    each = mixtures.weights * norm.cdf(t[:, None], mixtures.locations, mixtures.scales)
    return np.array([each[:, mixtures.owners() == k].sum(axis=1) for k in range(len(mixtures))])


def test_mixtures_are_taken_in_any_order_from_any_list():
    numbers = np.array([5, 2, 1, 2, 3])
    taken = ONE.followed_by(OTHER).take(numbers)
    assert_allclose(cdf(taken), np.vstack([cdf(ONE), cdf(OTHER)])[numbers])
    assert_array_equal(taken.null_mass, [0, 0.1, 0, 0.1, 0])


def test_a_blend_is_a_weighted_average():
    share = np.array([[0.25], [0.0], [0.9]])
    blend = ONE.blended(OTHER, share.ravel(), ONE.null_mass)
    assert_allclose(cdf(blend), (1 - share) * cdf(ONE) + share * cdf(OTHER))


def test_moving_shifts_and_scales():
    moved = ONE.moved(np.array([1.0, 0, -2]), np.array([2.0, 1, 0.5]))
    assert_allclose(cdf(moved)[[0, 2]], [cdf(ONE, (T - 1) / 2)[0], cdf(ONE, (T + 2) / 0.5)[2]])


def test_symmetrising_averages_with_the_mirror_image():
    both = ONE.symmetrised()
    assert_allclose(cdf(both)[[0, 2]], (cdf(ONE) + 1 - cdf(ONE, -T))[[0, 2]] / 2)
    assert both.sizes.tolist() == [3, 0, 5]
