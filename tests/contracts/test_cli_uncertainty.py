"""Uncertainty in each form, through each command."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import empbayes as eb
from empbayes.cli import run
from empbayes.streaming import arrow

QUICK = ["--method", "independent-gauss"]
FORMS = [
    ["--variance", "v"],
    ["--lower", "lo", "--upper", "hi", "--interval-level", "0.9"],
    ["--margin", "moe"],
    ["--t", "z"],
    ["--p", "p"],
]


@pytest.fixture
def rows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    s = rng.uniform(0.2, 0.5, 40)
    y, reach = rng.normal(0.1, 0.3 + s), stats.norm.ppf(0.95) * s
    frame = pd.DataFrame({"estimate": y, "s": s, "v": s**2, "lo": y - reach, "hi": y + reach})
    frame = frame.assign(moe=stats.norm.ppf(0.975) * s, z=y / s, p=2 * stats.norm.sf(abs(y / s)))
    frame.to_csv("in.csv", index=False)
    frame.to_parquet("in.parquet")
    return frame


@pytest.mark.parametrize("name", ["in.csv", "in.parquet"])
@pytest.mark.parametrize("form", FORMS, ids=lambda form: form[0])
def test_each_form_gives_the_posterior_of_se(rows, form, name, monkeypatch):
    monkeypatch.setattr(arrow, "PART_BYTES", 1)
    post = eb.shrink("estimate", "s", data=rows, method="independent-gauss")
    expected = rows.assign(posterior_mean=post.mean, expected_loss=post.expected_loss())
    assert run(["fit", name, *form, *QUICK, "-o", "m.json"]) == 0
    for command in (["shrink", *QUICK], ["score", "m.json"]):
        assert run([*command, name, *form, "--outputs", "mean,expected_loss", "-o", "out"]) == 0
        pd.testing.assert_frame_equal(pd.read_csv("out"), expected, rtol=1e-7)


@pytest.mark.parametrize(
    "command", [["validate", "--methods", "naive", "--draws", "3"], ["diagnose"], ["transfer"]]
)
def test_reports_take_them_too(rows, command, capsys):
    assert run([*command, "in.csv", "--se", "s"]) == 0
    expected = capsys.readouterr().out
    assert run([*command, "in.csv", "--variance", "v"]) == 0
    assert capsys.readouterr().out == expected


def test_limits_with_degrees_of_freedom_keep_their_names(rows):
    reach = stats.t.ppf(0.975, 5) * rows.s
    table = rows.assign(lower=rows.estimate - reach, upper=rows.estimate + reach)
    table.to_csv("in.csv", index=False)
    limits = ["--lower", "lower", "--upper", "upper", "--df", "5"]
    assert run(["shrink", "in.csv", *limits, *QUICK, "-o", "out"]) == 0
    post = eb.shrink("estimate", "s", data=rows, df=5, method="independent-gauss")
    found = pd.read_csv("out")
    assert_allclose(found.lower, table.lower)
    assert_allclose([found.posterior_lower, found.posterior_upper], post.interval(), rtol=1e-6)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--se", "s", "--variance", "v"], "in one form"),
        (["--lower", "lo"], "lower and upper go together"),
        (["--lower", "hi", "--upper", "hi"], "'hi' must not be above the estimate; data row 1 is"),
        (["--p", "z"], "in.csv: column 'z' must be from 0 to 1"),
        (["--se", "s", "--interval-level", "0.9"], "--interval-level is the level of"),
        (["--margin", "moe", "--interval-level", "90"], "between 0 and 1"),
    ],
)
def test_faults_are_named(rows, options, message, capsys):
    assert run(["shrink", "in.csv", *options]) == 2
    assert message in capsys.readouterr().err


def test_ratios_must_be_declared(rows, capsys):
    np.exp(rows[["estimate", "lo", "hi"]]).to_csv("in.csv", index=False)
    command = ["shrink", "in.csv", *FORMS[1], *QUICK, "-o", "out"]
    assert run(command) == 2
    assert "pass --log to shrink them as ratios, or --no-log" in capsys.readouterr().err
    assert run([*command, "--no-log"]) == 0


def test_se_may_be_said_to_come_from_the_estimate(rows, capsys):
    counts = np.random.default_rng(0).poisson(np.linspace(5, 40, 200)) + 1.0
    pd.DataFrame({"estimate": counts, "se": counts**0.5}).to_csv("in.csv", index=False)
    reports = set()
    for word, said in [("yes", True), ("no", False)]:
        options = ["in.csv", "--se-from-estimate", word]
        assert run(["fit", *options, "-o", "m.json"]) == 0
        assert eb.load("m.json").se_from_estimate is said
        assert run(["shrink", *options, "-o", "out"]) == 0
        expected = eb.shrink(counts, counts**0.5, se_from_estimate=said).mean
        assert_allclose(pd.read_csv("out").posterior_mean, expected, rtol=1e-9)
        for command in (["diagnose"], ["validate", "--methods", "close", "--draws", "2"]):
            assert run([*command, *options]) == 0
            reports.add(capsys.readouterr().out)
    assert len(reports) == 4


def test_ratios_are_shrunk_as_logs(rows, capsys):
    np.exp(rows[["estimate", "lo", "hi"]]).assign(s=rows.s).to_csv("ratios.csv", index=False)
    expected = np.exp(eb.shrink("estimate", "s", data=rows, method="independent-gauss").interval())
    assert run(["fit", "ratios.csv", *FORMS[1], "--log", *QUICK, "-o", "m.json"]) == 0
    for command in (
        ["shrink", *FORMS[1], "--log", *QUICK],
        ["shrink", "--se", "s", "--log", *QUICK],
        ["score", "m.json", *FORMS[1]],  # the model knows
    ):
        assert run([*command, "ratios.csv", "-o", "out"]) == 0
        assert_allclose(pd.read_csv("out")[["lower", "upper"]].T, expected, rtol=1e-6)
    assert run(["shrink", "in.csv", "--se", "s", "--log"]) == 2
    assert "column 'estimate' must be positive" in capsys.readouterr().err


def test_a_target_may_be_a_ratio(rows):
    rows.assign(estimate=np.exp(rows.estimate)).to_csv("in.csv", index=False)
    command = ["transfer", "in.csv", "--se", "s", "--log", "-o", "out", "--target"]
    assert run([*command, "1.5", "0.3"]) == 0
    logs = eb.transfer("estimate", "s", data=rows, target=(np.log(1.5), 0.3))
    assert_allclose(pd.read_csv("out")[["lower", "upper"]], np.exp(logs.pieces), rtol=1e-6)
    assert run([*command, "-1", "0.3"]) == 2
