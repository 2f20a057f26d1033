import numpy as np
import pandas as pd
import pytest
from scipy.optimize import brentq
from scipy.stats import norm

import empbayes as eb
from bench.data import simulate

NORMAL = eb.Model(eb.Prior([1.0], [0.0], 1.0))


def unshrunk(values, se=1.0):
    """A posterior N(value, se²) for each row."""
    values = np.asarray(values, dtype=float)
    return eb.Model(eb.Prior([], [])).posterior(values, np.broadcast_to(se, values.shape))


def picked(mask):
    return np.flatnonzero(mask).tolist()


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"top": 2}, [0, 4]),
        ({"top": 1}, [4]),
        ({"top": 0}, []),
        ({"top": 99}, [0, 1, 3, 4, 5, 6]),
        ({"top": 1.0}, [0, 1, 3, 4, 5, 6]),
        ({"top": 1 / 3}, [0, 4]),
        ({"top": 0.49}, [0, 4]),
        ({"bottom": 2}, [1, 6]),
        ({"bottom": 4}, [0, 1, 5, 6]),
        ({"above": 3}, [4]),
        ({"below": 0}, [1]),
        ({"top": 3, "above": 4}, [4]),
        ({"bottom": 1, "below": 2}, [1]),
        ({"top": 1, "within": [*list("aaabbb"), None]}, [0, 4]),
        ({"top": 0.5, "within": list("aaabbbb")}, [0, 3, 4]),
        ({"top": 0.5, "size": [1, 1, np.nan, 2, 4, 1, 1]}, [0, 4]),
        ({"top": 0.0, "size": [1, 1, 1, 1, 0, 1, 1]}, []),
        ({"top": 0.5, "size": [0, 0, 0, 1, 1, 1, 1], "within": list("aaabbbb")}, [3, 4]),
        ({"top": 0.3, "size": [1, 1, np.nan, 2, 4, 1, 1]}, []),
    ],
)
def test_by_posterior_mean(options, expected):
    assert picked(unshrunk([3, -1, np.nan, 3, 5, 2, 0]).select(**options)) == expected


def test_shares_survive_rounding():
    post = unshrunk(np.arange(100))
    assert [post.select(top=k / 100).sum() for k in range(101)] == list(range(101))


def test_false_discovery_limit():
    post = unshrunk(norm.ppf([0.8, 0.99, 0.6, 0.95]))
    assert picked(post.select(above=0, fdr=0.1)) == [0, 1, 3]
    assert picked(post.select(above=0, fdr=0.1, top=2)) == [1, 3]
    assert picked(post.select(above=0, probability=0.9)) == [1, 3]
    assert picked(post.select(above=0, fdr=0.02, probability=0.9)) == [1]
    assert picked(post.select(above=0, fdr=0.1, within=[0, 1, 1, 0])) == [1, 3]


def test_order_is_by_probability_not_by_mean():
    assert picked(unshrunk([10, 1], [7, 0.1]).select(top=1, above=0, fdr=0.5)) == [1]


def test_outside_needs_the_right_sign():
    post = unshrunk([4, -4, 0, 1.5], [1, 1, 100, 1])
    assert picked(post.select(outside=1, probability=0.95)) == [0, 1]


def test_a_point_mass_at_the_cutoff_is_wrong_on_both_sides():
    post = eb.Model(eb.Prior([1.0], [0.0], 3.0, null_mass=0.95)).posterior([0.1, 9, -9], [1, 1, 1])
    assert picked(post.select(above=0, probability=0.5)) == [1]
    assert picked(post.select(below=0, probability=0.5)) == [2]
    assert picked(post.select(outside=0, fdr=0.1)) == [1, 2]
    tied = post.model.posterior([0.1, 9, 0.1, 0.1], [1, 1, 1, 1])
    assert picked(tied.select(top=2, probability=0.5)) == [1]


@pytest.mark.parametrize("sized", [False, True])
def test_top_with_fdr_against_closed_form(sized):
    estimate, se, _ = simulate(500, median_se=0.5)
    size = np.random.default_rng(1).lognormal(size=500) if sized else np.ones(500)
    law = norm(estimate / (1 + se**2), se / np.hypot(1, se))
    wrong = law.cdf(brentq(lambda t: size @ law.sf(t) - 0.2 * size.sum(), -5, 5))
    order = np.argsort(wrong)
    count = np.sum(np.cumsum(wrong[order]) / np.arange(1, 501) <= 0.1)
    options = {"fdr": 0.1, "size": size if sized else None}
    assert picked(NORMAL.posterior(estimate, se).select(top=0.2, **options)) == sorted(
        order[:count]
    )
    mirrored = NORMAL.posterior(-estimate, se).select(bottom=0.2, **options)
    assert picked(mirrored) == sorted(order[:count])


def test_top_with_fdr_on_exact_rows_and_at_the_ends():
    post = unshrunk([4, 1, 3, 2], 0.0)
    assert picked(post.select(top=2, fdr=0.01)) == [0, 2]
    assert unshrunk([1, 2]).select(top=1.0, fdr=0.01).all()
    assert not unshrunk([1, 2]).select(top=0, fdr=0.5).any()
    assert not unshrunk([np.nan]).select(top=1, fdr=0.5).any()


@pytest.mark.parametrize(
    "options", [{"top": 0.3}, {"top": 0.3, "fdr": 0.2}, {"below": 0, "fdr": 0.1}]
)
def test_within_is_each_group_alone(options):
    estimate, se, _ = simulate(300)
    zone = np.random.default_rng(2).integers(0, 4, 300)
    together = NORMAL.posterior(estimate, se).select(within=zone, **options)
    assert together.any()
    for rows in (zone == each for each in range(4)):
        assert (
            together[rows] == NORMAL.posterior(estimate[rows], se[rows]).select(**options)
        ).all()


def test_columns_by_name_and_by_does_not_imply_within():
    frame = pd.DataFrame({"y": [1.0, 2, 8, 9], "se": 1.0, "zone": list("aabb"), "people": 2})
    post = eb.shrink("y", "se", data=frame, by="zone", method="naive")
    assert picked(post.select(top=0.5)) == [2, 3]
    assert picked(post.select(top=0.5, within="zone", size="people")) == [1, 3]
    with pytest.raises(ValueError, match="different pandas indexes"):
        post.select(top=1, within=frame.zone[::-1])


def test_within_takes_several_columns_as_by_does():
    frame = pd.DataFrame({"y": [1.0, 2, 8, 9, 5], "a": list("uuvvv"), "b": [1, 1, 1, 2, None]})
    post = eb.shrink("y", 1.0, data=frame, method="naive")
    for within in (["a", "b"], frame[["a", "b"]], [frame.a, frame.b]):
        assert picked(post.select(top=1, within=within)) == [1, 2, 3]
    assert picked(post.select(top=1, within=list(frame.a))) == [1, 3]
    assert picked(unshrunk(frame.y).select(top=1, within=["a", "b"], data=frame)) == [1, 2, 3]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "needs one of"),
        ({"fdr": 0.1}, "needs one of"),
        ({"top": 1, "bottom": 1}, "top and bottom cannot be combined"),
        ({"above": 1, "below": -1}, "use outside"),
        ({"top": 1, "outside": 1, "fdr": 0.1}, "top and outside"),
        ({"outside": 1}, "outside needs fdr or probability"),
        ({"outside": -1, "fdr": 0.1}, "outside must not be negative"),
        ({"top": 2.5}, "top must be a count"),
        ({"top": True}, "top must be a count"),
        ({"bottom": -1}, "bottom must be a count"),
        ({"above": np.nan}, "above must be a finite number"),
        ({"above": 0, "fdr": 10}, "fdr must be between"),
        ({"above": 0, "probability": "high"}, "probability must be"),
        ({"top": 1, "size": [1, 1]}, "size needs top or bottom as a share"),
        ({"top": 0.5, "size": [1, -2]}, r"size must be finite.*row 1 is -2"),
        ({"top": 1, "within": [1, 2, 3]}, "within has length 3"),
        ({"top": 1, "within": "zone"}, "within must hold a value per row"),
        ({"top": 1, "data": {"zone": [1, 2]}}, "data is only used"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ValueError, match=message):
        unshrunk([1, 2]).select(**options)


def test_expected_loss_against_closed_form():
    mean, threshold = np.array([-1.0, 0.2, 3.0]), 0.5
    gap = (threshold - mean) / 2
    post = unshrunk(mean, 2.0)
    shortfall = 2 * (norm.pdf(gap) + gap * norm.cdf(gap))
    assert post.expected_loss(threshold) == pytest.approx(shortfall)
    assert post.expected_loss(threshold, direction="below") == pytest.approx(shortfall - 2 * gap)
    with pytest.raises(ValueError, match="direction"):
        post.expected_loss(direction="up")


def shares_in_small_groups(between):
    rng = np.random.default_rng(0)
    group = np.repeat(np.arange(150), rng.integers(5, 31, 150))
    p = 1 / (1 + np.exp(rng.normal(rng.normal(1.4, between, 150)[group], 0.3)))
    trials = rng.integers(10, 100, len(p))
    return eb.proportions(rng.binomial(trials, p), trials), group, p


def test_small_groups_that_are_alike_should_be_a_covariate():
    counts, group, p = shares_in_small_groups(0.0)
    with pytest.warns(eb.EmpbayesWarning, match="as a category in covariates="):
        eb.shrink(counts, by=group).select(above=0.22, fdr=0.1)
    chosen = eb.shrink(counts, covariates=group, categorical="x0").select(above=0.22, fdr=0.1)
    assert np.mean(p[chosen] <= 0.22) < 0.13


@pytest.mark.filterwarnings("error")
def test_fdr_holds_among_small_groups_that_differ():
    counts, group, p = shares_in_small_groups(1.0)
    chosen = eb.shrink(counts, by=group).select(above=0.3, fdr=0.1)
    assert np.mean(p[chosen] <= 0.3) < 0.13
