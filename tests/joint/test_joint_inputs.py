"""Frames, files, streams, the command line and bad input, for the joint fit."""

import pickle

import dask.dataframe as dd
import matplotlib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import empbayes as eb
from bench.studies.joint_counts import rates
from bench.studies.joint_designs import simulate
from empbayes.cli import run

NAMES, ERRORS = ["a", "b", "c"], ["a_se", "b_se", "c_se"]
COLUMNS = ["--estimate", "a,b", "--estimate", "c", "--se", ",".join(ERRORS)]


@pytest.fixture(scope="module")
def frame():
    given, rng = simulate("correlated", 400, 3, 0, 0.3, 0.1), np.random.default_rng(1)
    rows = pd.DataFrame(np.hstack([given.estimate, given.se]), columns=NAMES + ERRORS)
    rows = rows.assign(x=rng.normal(size=400), kind=rng.choice(["p", "q", "r"], 400))
    return rows.assign(zone=rng.choice(["north", "south"], 400), a=rows.a + 2 * rows.x)


def shrink(data, **options):
    return eb.shrink_joint(NAMES, ERRORS, data=data, error_correlation=0.3, **options)


def test_no_rows_are_scored_as_no_rows():
    model, none = eb.JointModel(1, [0, 0], np.eye(2)), np.empty((0, 2))
    assert model.posterior(none, none, error_correlation=0.0).mean.shape == (0, 2)


def test_frames_go_in_and_come_out(frame):
    indexed = frame.set_index(frame.index + 7)
    out = shrink(indexed).to_frame(["mean", "svalue"])
    assert out.index.equals(indexed.index)
    assert list(out.columns[:2]) == ["a_posterior_mean", "a_svalue"]
    plain = eb.shrink_joint(frame[NAMES].to_numpy(), frame[ERRORS], error_correlation=0.3)
    assert_array_equal(out["b_posterior_mean"], plain.mean[:, 1])
    assert_allclose(shrink(pl.from_pandas(frame)).to_frame()["b_posterior_mean"], plain.mean[:, 1])
    assert "y0 mean" in repr(plain)


def test_groups_are_fitted_apart_and_covariates_predict_missing_cells(frame):
    frame = frame.assign(x=frame.x.mask(frame.index == 0))
    post, north = shrink(frame, by="zone", covariates=["x", "kind"]), frame.zone == "north"
    assert_allclose(post.mean[north], shrink(frame[north], covariates=["x", "kind"]).mean)
    assert np.isnan(post.mean[0]).all()
    absent = frame.a.isna() & frame.x.notna()
    assert np.polyfit(frame.x[absent], post.mean[absent, 0], 1)[0] == pytest.approx(2, abs=0.4)
    with pytest.raises(ValueError, match="by has a label unseen in the fit"):
        post.model.posterior(se=ERRORS, data=frame.assign(zone="west"))
    with pytest.raises(ValueError, match="'kind' has a label unseen in the fit"):
        post.model.posterior(se=ERRORS, data=frame.assign(kind="new"))
    new = post.model.posterior(se=ERRORS, data=frame.assign(kind="new"), unseen="prior")
    assert np.abs(new.mean - post.mean)[1:].mean() < 0.2  # the kinds do not differ


def test_a_covariance_for_each_row_gives_the_same_fit(frame):
    se = frame[ERRORS].to_numpy()
    cov = se[:, :, None] * np.where(np.eye(3), 1, 0.3) * se[:, None, :]
    post = eb.shrink_joint(frame[NAMES], error_cov=cov)
    assert_allclose(post.mean, shrink(frame).mean, atol=0.03)
    with pytest.raises(ValueError, match="error_correlation or error_cov is required"):
        post.model.posterior(frame[NAMES], se)


def test_threads_order_and_units_do_not_matter(frame):
    mean = shrink(frame, threads=1).mean
    assert_array_equal(shrink(frame, threads=2).mean, mean)
    assert_allclose(shrink(frame[::-1]).mean[::-1], mean, atol=1e-3)
    scaled = frame.assign(a=frame.a * 1e12, a_se=frame.a_se * 1e12)
    assert_allclose(shrink(scaled).mean / [1e12, 1, 1], mean, atol=1e-3)


def test_a_model_scores_alike_from_a_file_or_a_pickle(frame, tmp_path):
    post, path = shrink(frame, by="zone", covariates="kind"), tmp_path / "model.json"
    post.model.save(path)
    for model in (eb.load(path), pickle.loads(pickle.dumps(post.model))):
        assert_array_equal(model.posterior(se=ERRORS, data=frame).interval(), post.interval())
        assert repr(model) == repr(post.model)
    path.write_text(path.read_text().replace('"weights":[', '"weights":[0.5,'))
    with pytest.raises(ValueError, match=r"cannot load the model in .*weights must have"):
        eb.load(path)


def test_streams_give_the_fit_in_memory(frame, tmp_path):
    options = {"by": "zone", "covariates": ["x", "kind"]}
    mean, parts = shrink(frame, **options).mean, dd.from_pandas(frame.sort_values("zone"), 3)
    lazy = shrink(parts, **options).to_frame("mean").compute().sort_index()
    assert_allclose(lazy, mean, atol=1e-3)
    frame.to_parquet(tmp_path / "rows.parquet")
    post = shrink(tmp_path / "rows.parquet", **options)
    post.write(tmp_path / "out.csv")
    assert_allclose(pd.read_csv(tmp_path / "out.csv").c_posterior_mean, mean[:, 2], atol=1e-3)
    assert_array_equal(post.interval(), post.collect().interval())


def test_rates_give_one_fit_by_every_route(tmp_path):
    estimate, se, _ = rates(10, 0.6, 0.7)(np.random.default_rng(0), 400, 3)
    estimate[0, 0], se[1, 0], se[2, 0] = np.nan, 0.0, np.inf
    rows = pd.DataFrame(np.hstack([estimate, se]), columns=NAMES + ERRORS)
    post, path = shrink(rows), tmp_path / "model.json"
    assert_allclose([post.mean[1, 0], post.sd[1, 0]], [estimate[1, 0], 0], atol=1e-15)
    assert_allclose(
        shrink(dd.from_pandas(rows, 3)).to_frame("mean").compute(), post.mean, rtol=0.01
    )
    cov = se[3:, :, None] * np.where(np.eye(3), 1, 0.3) * se[3:, None, :]
    assert_allclose(post.model.posterior(estimate[3:], error_cov=cov).mean, post.mean[3:])
    post.model.save(path)
    assert_array_equal(eb.load(path).posterior(se=ERRORS, data=rows).interval(), post.interval())
    path.write_text(path.read_text().replace('"links":[[', '"links":[[0.5,'))
    with pytest.raises(ValueError, match="a link must have"):
        eb.load(path)


def test_rows_past_the_size_of_the_sample_are_weighed_fairly():
    given = simulate("heavy", 60_000, 2, 0)
    rows = pd.DataFrame(np.hstack([given.estimate, given.se]), columns=["a", "b", "s", "t"])
    whole, parts = (
        eb.fit_joint(["a", "b"], ["s", "t"], data=data, error_correlation=0.0)
        for data in (rows, dd.from_pandas(rows, 3))
    )
    post = whole.posterior(given.estimate, given.se)
    assert np.mean((post.mean - given.theta) ** 2) / np.mean(post.sd**2) == pytest.approx(1, 0.04)
    assert np.abs(parts.posterior(given.estimate, given.se).mean - post.mean).mean() < 0.005


def test_the_command_line(frame, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    frame.to_csv("rows.csv", index=False)
    fit = ["rows.csv", *COLUMNS, "--error-correlation", "0.3,0.3,0.3", "--covariates", "x,kind"]
    assert run(["shrink", *fit, "-o", "shrunk.csv", "--plot", "plot.png"]) == 0
    assert run(["fit", *fit, "-o", "model.json"]) == 0
    assert run(["score", "model.json", "rows.csv", *COLUMNS[-2:], "-o", "scored.csv"]) == 0
    upper = shrink(frame, covariates=["x", "kind"]).interval()[1][:, 1]
    for name in ("shrunk.csv", "scored.csv"):
        assert_allclose(pd.read_csv(name).b_upper, upper, atol=1e-3)
    frame.assign(b_se=-1.0).to_csv("bad.csv", index=False)
    for arguments, message in [
        (["rows.csv", *COLUMNS], "--error-correlation"),
        (["rows.csv", "--estimate", "a,b", "--se", "a_se,b_se"], "--error-correlation"),
        ([*fit, "--by", "zone", "--plot", "plot.png"], "--plot draws one group's"),
        ([*fit, "--top", "3"], "--top is not for several"),
        (["bad.csv", *fit[1:]], "column 'b_se' must not be negative; data row 1"),
    ]:
        capsys.readouterr()
        assert run(["shrink", *arguments]) == 2
        assert message in capsys.readouterr().err


def test_the_plot_shows_the_correlation(frame):
    matplotlib.use("Agg")
    post = shrink(frame)
    assert_array_equal(eb.plots.correlation(post).images[0].get_array(), post.model.correlation())


Y = np.arange(12.0).reshape(4, 3)
BENT = np.stack([np.eye(3), np.eye(3), np.ones((3, 3)), np.eye(3)])
BY_ROW = {"se": None, "error_correlation": None}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"error_correlation": None}, "error_correlation is required"),
        ({"error_correlation": "none"}, "error_correlation must be a matrix"),
        ({"error_correlation": -0.6}, "positive definite"),
        ({"error_correlation": np.nan}, "positive definite"),
        ({"error_correlation": np.triu(np.ones((3, 3))) / 2 + np.eye(3) / 2}, "symmetric"),
        ({"error_correlation": 2 * np.eye(3)}, "ones on its diagonal"),
        ({"error_correlation": np.eye(2)}, r"shape \(3, 3\)"),
        ({"se": np.ones((4, 2))}, "se has 2 columns"),
        ({"se": np.ones((5, 3))}, "has length 5"),
        ({"se": 1 - 2.0 * (Y == 7)}, "se of column 'y1' must not be negative; row 2"),
        ({"estimate": Y[:, 0]}, "must be a matrix"),
        ({"estimate": np.ones((4, 101))}, "from 2 to 100 columns; got 101"),
        ({"estimate": Y * [1, np.nan, 1]}, "column 'y1' has no usable cell"),
        ({"estimate": Y * np.nan}, "no usable cell in 4 rows"),
        ({"estimate": np.where(Y == 11, np.nan, Y), "by": [1, 1, 1, 2]}, "in group '2'"),
        ({"error_cov": BENT}, "takes the place of se"),
        ({"error_cov": BENT, **BY_ROW}, "positive definite; row 2"),
        ({"error_cov": -BENT, **BY_ROW}, "positive definite; row 0"),
        ({"error_cov": BENT[0], **BY_ROW}, r"shape \(4, 3, 3\)"),
    ],
)
def test_bad_input_is_refused(changes, message):
    with pytest.raises(ValueError, match=message):
        eb.shrink_joint(**{"estimate": Y, "se": 1.0, "error_correlation": 0.0, **changes})


def test_columns_out_of_order_are_refused(frame):
    with pytest.raises(ValueError, match="put them in the order"):
        shrink(frame).model.posterior(frame[NAMES[::-1]], frame[ERRORS[::-1]])


@pytest.mark.parametrize("rows", [1, 3, 12, 200])
@pytest.mark.parametrize("kind", ["equal", "copies", "outlier", "precise", "offset", "lone cell"])
def test_awkward_tables_stay_near_their_estimates(rows, kind):
    y, se = np.random.default_rng(0).normal(size=(rows, 3)), np.ones((rows, 3))
    y = {"equal": 0 * y, "copies": y[:, [0, 0, 0]], "offset": y + 1e9}.get(kind, y)
    if kind == "outlier":
        y[0, 0] = 1e8
    elif kind == "precise":
        se[::2] = 1e-12
    elif kind == "lone cell":
        y[1:, 0] = np.nan
    for correlation in [0.2, "estimate"] if rows == 200 else [0.2]:  # fewer rows cannot tell it
        post = eb.shrink_joint(y, se, error_correlation=correlation)
        assert np.isfinite([post.mean, post.sd, post.lfsr, *post.interval()]).all()
        assert np.nanmax(np.abs(post.mean - y) / se) < 6


@pytest.mark.parametrize("gather", [list, lambda metrics: dict(zip("ab", metrics, strict=True))])
def test_counts_as_columns_are_refused_with_the_way_to_pass_them(gather):
    metric = eb.differences([3, 40, 5], 100, [4, 20, 9], 100)
    with pytest.raises(ValueError, match=r"pass each one's \.estimate and \.se"):
        eb.shrink_joint(gather([metric, metric]), error_correlation=0.3)


@pytest.mark.parametrize(
    "call",
    [
        eb.shrink,
        eb.fit,
        eb.diagnose,
        eb.validate,
        eb.estimates,
        eb.Model(eb.Prior(1, 0, 1)).posterior,
    ],
)
def test_several_columns_for_one_are_sent_to_the_joint_fit(call):
    frame = pd.DataFrame(np.ones((5, 4)), columns=["a", "b", "a_se", "b_se"])
    both = frame[["a", "b"]]
    for estimate in ["a", "b"], both.columns, both, both.values, dict(both), [frame.a, frame.b]:
        with pytest.raises(ValueError, match=r"estimate must be one column.*eb\.shrink_joint"):
            call(estimate, ["a_se", "b_se"], data=frame)
    with pytest.raises(ValueError, match="estimate must be a column or its name, not a list"):
        call(["a"], "a_se", data=frame)
