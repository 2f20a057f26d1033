import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm

import empbayes as eb
from tests.reference.mixture import WITH_ATOMS, WITH_DENSITY, Reference, estimate_grid


def posterior(prior, estimate, se):
    estimate = np.asarray(estimate, dtype=float)
    return eb.Model(prior).posterior(estimate, np.full(len(estimate), se))


def over_estimates(prior, se):
    """The posterior and its reference on a fine grid of estimates, and the grid's weights."""
    estimate, widths = estimate_grid(prior, se, 6001 if len(prior.weights) < 50 else 601)
    reference = Reference(prior, estimate, se)
    return posterior(prior, estimate, se), reference, widths * reference.marginal


def assert_level_set(reference, row, pieces):
    """The density is equal at all ends, and on a fine grid it is higher just inside the pieces."""
    heights = reference.pdf(np.full(pieces.size, row), pieces.ravel())
    np.testing.assert_allclose(heights, heights[0], rtol=1e-6)
    some = slice(None, None, max(1, len(reference.sd) // 40))
    steps = np.linspace(-6, 6, 1500 // len(reference.sd[some]))
    t = (reference.mean[row, some, None] + reference.sd[some, None] * steps).ravel()
    density = reference.pdf(np.full(len(t), row), t)
    inside = ((pieces[:, :1] <= t) & (t <= pieces[:, 1:])).any(axis=0)
    assert np.all(density[inside] >= heights[0] * (1 - 1e-6))
    assert np.all(density[~inside] <= heights[0] * (1 + 1e-6))


@pytest.mark.parametrize("name", WITH_DENSITY)
def test_hpd_has_the_level_and_every_piece(name, isa):
    estimate = [-2.5, 0.4, 9.0]
    for se, level in [(0.3, 0.5), (1.0, 0.95), (5.0, 0.999)]:
        reference = Reference(WITH_DENSITY[name], estimate, se)
        sets = posterior(WITH_DENSITY[name], estimate, se).hpd(level)
        np.testing.assert_allclose(reference.mass(sets), level, rtol=0, atol=2e-7)
        assert_level_set(reference, 1, sets[1])


def test_a_piece_is_found_as_soon_as_it_is_born():
    prior = eb.Prior([0.98, 0.02], [0, 8], [1, 1])
    birth = 0.98 * (2 * norm.cdf(np.sqrt(2 * np.log(49))) - 1)
    post = posterior(prior, [0.0], np.inf)
    assert post.hpd(birth - 1e-6).counts[0] == 1
    born = post.hpd(birth + 1e-6)[0]
    assert len(born) == 2
    assert born[1, 0] < 8 < born[1, 1] < 8.001


@st.composite
def priors(draw, least_scale=-3.0):
    size = draw(st.integers(1, 8))

    def values(low, high):
        return np.array(draw(st.lists(st.floats(low, high), min_size=size, max_size=size)))

    weights = 10 ** values(-4, 0)
    return eb.Prior(weights / weights.sum(), values(-5, 5), 10 ** values(least_scale, 1))


@given(priors(), st.floats(-10, 10), st.floats(-2, 2), st.floats(0.01, 0.9999))
def test_any_hpd_has_its_level(prior, estimate, log_se, level):
    reference = Reference(prior, [estimate], 10**log_se)
    sets = posterior(prior, [estimate], 10**log_se).hpd(level)
    assert reference.mass(sets)[0] == pytest.approx(level, abs=1e-6)
    assert_level_set(reference, 0, sets[0])


@given(priors(least_scale=-1.0), st.floats(-1, 1), st.floats(0.5, 0.99))
def test_any_region_has_its_level(prior, log_se, level):
    post, reference, weights = over_estimates(prior, 10**log_se)
    assert weights @ reference.mass(post.region(level)) == pytest.approx(level, abs=1e-4)


@pytest.mark.parametrize("name", WITH_DENSITY)
@pytest.mark.parametrize(("se", "level"), [(0.37, 0.8), (1.9, 0.95)])
def test_region_has_the_level_and_is_shortest(name, se, level):
    post, reference, weights = over_estimates(WITH_DENSITY[name], se)
    region = post.region(level)
    assert weights @ reference.mass(region) == pytest.approx(level, abs=1e-4)

    rows = np.repeat(np.arange(len(region)), region.counts)
    heights = reference.pdf(rows, region.pieces[:, 0])
    np.testing.assert_allclose(heights, heights[0], rtol=1e-6)
    assert_level_set(reference, np.argmax(weights), region[np.argmax(weights)])

    lower, upper = post.interval(level)
    lengths = [
        weights @ length for length in (region.length, post.hpd(level).length, upper - lower)
    ]
    assert lengths[0] <= lengths[1] + 1e-12 <= lengths[2] + 2e-12
    expected = posterior(WITH_DENSITY[name], [0.0], se).expected_region_length(level)
    assert expected[0] == pytest.approx(lengths[0], rel=1e-3)


def test_the_three_kinds_agree_under_a_normal_prior():
    post = posterior(WITH_DENSITY["normal"], [-30, 0, 2], 0.7)
    half = norm.isf(0.05) * post.sd
    for sets in (post.hpd(0.9), post.region(0.9)):
        np.testing.assert_allclose(sets.pieces, np.c_[post.mean - half, post.mean + half])
    np.testing.assert_allclose(post.region_level(post.mean + half), 0.9)


@pytest.mark.parametrize("name", ["two modes", "faint and wide", "null mass"])
def test_region_level_is_the_level_at_a_region_s_end(name):
    post = posterior((WITH_DENSITY | WITH_ATOMS)[name], [2.5, 3.0], 0.8)
    np.testing.assert_allclose(post.region_level(post.region(0.9).upper), 0.9, atol=1e-4)


@pytest.mark.parametrize("name", WITH_ATOMS)
@pytest.mark.parametrize("se", [0.05, 0.37, 1.9, 300.0])
def test_sets_with_point_masses_reach_the_level(name, se):
    post, reference, weights = over_estimates(WITH_ATOMS[name], se)
    assert np.all(reference.mass(post.hpd(0.9)) >= 0.9 - 1e-12)
    covered = weights @ reference.mass(post.region(0.9)) / weights.sum()
    assert 0.9 <= covered <= (1 + 1e-9 if name == "discrete" else 0.903)


def test_the_heaviest_atoms_go_first():
    post = posterior(WITH_ATOMS["discrete"], [0.0], np.inf)
    assert post.hpd(0.7)[0].tolist() == [[-1, -1], [0.5, 0.5]]
    assert post.hpd(0.95)[0].tolist() == [[-1, -1], [0.5, 0.5], [2, 2]]


def test_an_atom_that_is_ruled_out_stays_outside():
    post = posterior(WITH_ATOMS["null mass"], [0.1, 3.0, 8.0], 1.0)
    for sets in (post.hpd(0.95), post.region(0.95)):
        assert sets.contains(0.0).tolist() == [True, True, False]


def test_a_region_can_be_empty():
    sets = posterior(eb.Prior([0.99, 0.01], [0, 0], [0.01, 10]), [0.0, 30.0], 1.0).region(0.9)
    assert sets.empty.tolist() == [False, True]


def test_a_region_does_not_depend_on_what_was_scored_before():
    prior = WITH_DENSITY["two modes"]
    rng = np.random.default_rng(1)
    estimate, se = rng.normal(size=600), np.exp(0.5 * rng.normal(size=600))
    whole = eb.Model(prior).posterior(estimate, se, threads=2).region(0.95)
    for row in (0, 300, 599):
        alone = posterior(prior, [estimate[row]], se[row]).region(0.95)
        np.testing.assert_array_equal(alone[0], whole[row])


def random_prior(rng):
    size = rng.integers(2, 12)
    scales = rng.uniform(0.15, 0.8, size if rng.random() < 0.5 else None)
    return eb.Prior(rng.dirichlet(np.full(size, 0.7)), rng.uniform(-3, 3, size), scales)


@pytest.mark.parametrize("seed", range(6))
def test_rows_solved_side_by_side_are_each_right_and_as_if_alone(seed, isa):
    rng = np.random.default_rng(seed)
    prior, level = random_prior(rng), [0.5, 0.9, 0.95, 0.99][seed % 4]
    estimate, se = rng.normal(0, 3, 203), rng.uniform(0.5, 2)
    post, reference = posterior(prior, estimate, se), Reference(prior, estimate, se)
    sets, (lower, upper) = post.hpd(level), post.interval(level)
    np.testing.assert_allclose(reference.mass(sets), level, rtol=0, atol=2e-7)
    np.testing.assert_allclose(reference.cdf(lower), (1 - level) / 2, rtol=1e-9)
    np.testing.assert_allclose(reference.cdf(upper), (1 + level) / 2, rtol=1e-10)
    for row in range(0, len(estimate), 9):
        assert_level_set(reference, row, sets[row])
        alone = posterior(prior, [estimate[row]], se)
        np.testing.assert_array_equal(alone.hpd(level)[0], sets[row])
        np.testing.assert_array_equal(np.ravel(alone.interval(level)), [lower[row], upper[row]])
