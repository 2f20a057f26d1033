from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy.stats import norm

import empbayes as eb
from bench.data import simulate
from bench.studies.tables import revenue_lifts_of_aa_tests

HOSTILE = r"$\notacommand{ and $5"
GAUSS = {"method": "independent-gauss"}


@pytest.fixture
def ax():
    axes = Figure().subplots()
    yield axes
    axes.figure.draw_without_rendering()  # fails on a label that is parsed as mathematics


def line(ax, label):
    return next(each for each in ax.lines if each.get_label() == label).get_data()


def test_moments_draws_the_fit_net_of_covariates(ax):
    estimate, se, _ = simulate(400)
    x = np.random.default_rng(1).normal(size=400)
    post = eb.shrink(estimate + 50 * x, se, covariates=x, **GAUSS)
    assert eb.plots.moments(post, ax) is ax
    assert np.std(ax.collections[0].get_offsets()[:, 1]) == pytest.approx(estimate.std(), rel=0.05)
    at, drawn = line(ax, "prior mean")
    assert drawn == pytest.approx(post.model.moments(at, covariates=0 * at + np.median(x))[0])


def test_moments_by_group(ax):
    estimate, se, _ = simulate(300)
    post = eb.shrink(estimate, se, by=np.array(["a", "b", HOSTILE] * 100), **GAUSS)
    eb.plots.moments(post, ax, group=HOSTILE)
    np.testing.assert_array_equal(ax.collections[0].get_offsets()[:, 1], estimate[2::3])
    with pytest.raises(ValueError, match="group must be one of"):
        eb.plots.moments(post, ax, group="c")
    with pytest.raises(ValueError, match="pass group="):
        eb.plots.prior(post, ax)


@pytest.mark.parametrize("plot", ["moments", "shrinkage"])
def test_large_tables_are_thinned_but_keep_their_extremes(ax, plot):
    estimate, se, _ = simulate(100_000)
    estimate[7], estimate[8] = 99, np.nan
    getattr(eb.plots, plot)(eb.shrink(estimate, se, **GAUSS), ax, points=500)
    dots = ax.collections[0].get_offsets()
    assert len(dots) == 500
    assert dots.max() == 99


def test_equal_errors_still_show_the_prior(ax):
    post = eb.Model(eb.Prior([1.0], [2.0], 3.0)).posterior([0, 1, 5], 1.0)
    eb.plots.moments(post, ax)
    assert ax.collections[1].get_segments()[0][:, 1] == pytest.approx(norm.interval(0.9, 2, 3))
    assert len(eb.plots.shrinkage(post, Figure().subplots()).figure.axes) == 1  # no colour bar


def test_a_short_range_of_se_has_ticks_across_it(ax):
    eb.plots.moments(eb.shrink([1, 2, 3], [9, 12, 18], **GAUSS), ax)
    assert sum(9 <= tick <= 18 for tick in ax.get_xticks()) >= 3


def test_prior_draws_density_and_masses(ax):
    eb.plots.prior(eb.Prior([0.5, 0.5], [1, 4], [2, 0], null_mass=0.2), ax)
    x, density = line(ax, "density")
    assert density == pytest.approx(0.4 * norm.pdf(x, 1, 2))
    np.testing.assert_allclose(line(ax, "point masses"), [[4, 0], [0.4, 0.2]])


def test_caterpillar_orders_rows_and_keeps_labels_as_text(ax):
    frame = pd.DataFrame({"y": [1, 3, np.nan, 2], "se": 1.0, "name": ["a", HOSTILE, "c", "d"]})
    post = eb.shrink("y", "se", data=frame, method="naive")
    eb.plots.caterpillar(post, ax, labels="name", rows=post.select(top=2), level=0.9)
    assert [text.get_text() for text in ax.get_yticklabels()] == [HOSTILE, "d"]
    assert ax.collections[0].get_segments()[0][:, 0] == pytest.approx(norm.interval(0.9, 3))


@pytest.mark.parametrize("kind", ["hpd", "region"])
def test_caterpillar_draws_every_piece(ax, kind):
    post = eb.Model(eb.Prior([1, 1], [-3, 3], 0.3)).posterior([0.0], [3.0])
    eb.plots.caterpillar(post, ax, kind=kind)
    drawn = np.array(ax.collections[0].get_segments())[:, :, 0]
    assert drawn.shape == (2, 2)
    np.testing.assert_allclose(drawn, getattr(post, kind)()[0])


def test_validation_draws_paired_intervals(ax):
    result = eb.validate(*simulate(500)[:2], methods={"raw": "naive", HOSTILE: GAUSS}, draws=20)
    eb.plots.validation(result, ax)
    assert ax.collections[0].get_segments()[1][:, 0] == pytest.approx(
        result.interval("raw", HOSTILE)
    )


def test_a_new_figure_is_made_when_needed():
    from matplotlib import pyplot

    pyplot.switch_backend("Agg")
    axes = eb.plots.shrinkage(eb.shrink([1.0], [1.0], method="naive"))
    assert axes.figure is pyplot.gcf()
    pyplot.close(axes.figure)


@pytest.mark.parametrize("plot", ["moments", "shrinkage", "prior", "caterpillar", "validation"])
def test_wrong_kind_of_argument(plot):
    with pytest.raises(ValueError, match="must be a"):
        getattr(eb.plots, plot)([1, 2])


def test_an_outlier_does_not_squash_the_priors_density(ax):
    eb.plots.prior(eb.Prior([0.995, 0.005], [0.0, 300.0], 1.0), ax)
    x, density = line(ax, "density")
    assert x.max() < 4
    assert density == pytest.approx(0.995 * norm.pdf(x))
    assert "mass 0.005" in ax.get_title("left")


def test_caterpillar_draws_transfers_own_regions(ax):
    result = eb.transfer(*simulate(20)[:2], target="leave-one-out", level=0.9)
    eb.plots.caterpillar(result, ax)
    ends = np.array(ax.collections[0].get_segments())[:, :, 0]
    assert ends == pytest.approx(result.sets.pieces[np.argsort(-result.mean)])
    with pytest.raises(ValueError, match="do not apply"):
        eb.plots.caterpillar(result, ax, level=0.5)


def test_effects_draws_a_density_narrower_than_the_histogram(ax):
    rng = np.random.default_rng(0)
    eb.plots.effects(eb.shrink(rng.normal(rng.normal(3, 1, 4000), 1), 1.0), ax)
    x, density = line(ax, "true effects")
    np.testing.assert_allclose(density, norm.pdf(x, 3, 1), atol=0.04)
    heights, edges, _ = ax.patches[0].get_data()
    np.testing.assert_allclose(
        heights, norm.pdf(edges[1:] - np.diff(edges) / 2, 3, 2**0.5), atol=0.05
    )


def test_effects_and_funnel_draw_one_group_of_ratios(ax):
    estimate, se, _ = simulate(200)
    post = eb.shrink(eb.estimates(np.exp(estimate), se, log=True), by=["a", HOSTILE] * 100)
    with pytest.raises(ValueError, match="pass group="):
        eb.plots.effects(post, ax)
    eb.plots.effects(post, ax, group=HOSTILE)
    x, density = line(ax, "true effects")
    assert ax.get_xscale() == "log"
    assert np.sum(density[1:] * np.diff(np.log(x))) == pytest.approx(1, abs=0.1)
    dots = eb.plots.funnel(post, Figure().subplots(), group=HOSTILE).collections[-1].get_offsets()
    np.testing.assert_allclose(dots, np.c_[np.exp(estimate), se][1::2])


def test_the_funnel_s_limits_are_about_the_pooled_effect(ax):
    eb.plots.funnel(eb.shrink([-2.0, 0.0, 5.0], 2.0, method="random-effects"), ax)
    x, se = line(ax, "95%, with the effects' spread")
    np.testing.assert_allclose(x, 1 - 1.959964 * np.hypot(se, 3), rtol=1e-5)
    assert ax.yaxis_inverted()


def test_the_funnel_of_an_empirical_null_holds_its_share_of_the_null_rows(ax):
    rng = np.random.default_rng(0)
    se = rng.uniform(0.5, 2, 3000)
    estimate = se * rng.normal(0.4, 1.5, 3000)
    eb.plots.funnel(eb.shrink(estimate, se, empirical_null=True), ax)
    inside = ax.collections[0].get_paths()[0].contains_points(np.c_[estimate, se])
    assert inside.mean() == pytest.approx(0.95, abs=0.012)
    x, depth = line(ax, "95%, with the effects' spread")
    assert np.mean(estimate < np.interp(se, depth, x)) == pytest.approx(0.025, abs=0.01)


def test_the_caterpillar_has_a_benchmark_and_labels_that_do_not_overlap(ax):
    post = eb.shrink(*simulate(100)[:2])
    eb.plots.caterpillar(post, ax, labels=[f"{'School ' * 9}{k}" for k in range(100)], benchmark=2)
    assert list(line(ax, "benchmark, 2")[0]) == [2, 2]
    ax.figure.draw_without_rendering()
    labels = ax.get_yticklabels()
    boxes = [label.get_window_extent() for label in labels]
    assert not any(one.overlaps(other) for one, other in pairwise(boxes))
    assert len({label.get_text() for label in labels}) == len(labels) > 20
    usual = eb.plots.caterpillar(post, Figure().subplots(), rows=post.mean > 0).lines[-1]
    assert usual.get_xdata()[0] == pytest.approx(post.mean.mean())


def test_moments_are_drawn_against_the_part_of_se_that_is_not_noise():
    estimate, se, *_ = revenue_lifts_of_aa_tests(np.random.default_rng(0))
    ax = eb.plots.moments(eb.shrink(estimate, se))
    (binned,) = (line for line in ax.lines if line.get_label() == "binned means")
    assert np.abs(binned.get_ydata()).max() < 0.5 * np.median(se)
