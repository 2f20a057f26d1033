import gzip
import io
import os
import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import empbayes as eb
from empbayes.cli import run
from empbayes.streaming import arrow

PROGRAM = [sys.executable, "-m", "empbayes"]
QUICK = ["--method", "independent-gauss"]
CLEAN = (
    "id,estimate,se,note\n"
    "01001,1.50,0.5,é\n"
    '123456789012345678,-2.25,1,"two, ""words"""\n'
    "1e5,,0.75,NA\n"
    "x,4,0.25,\n"
)
COUNTS = "a,b,n\n1,2,3\n1,4,3\n"
DAMAGED = gzip.compress(b"estimate,se\n" + b"1,1\n" * 99_999 + b"7,7\n", 0).replace(b"7,7", b"7,8")
SEMICOLONS = CLEAN.replace(",", ";").replace("two;", "two,")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def tracts():
    rng = np.random.default_rng(1)
    se, poverty = rng.uniform(0.2, 1, 300), rng.normal(size=300)
    frame = pd.DataFrame({"y": rng.normal(poverty + se, 1 + se), "y_se": se, "poverty": poverty})
    frame = frame.assign(zone=rng.choice([7, 10], 300), kind=rng.choice(["u", "v"], 300))
    frame.to_csv("tracts.csv", index=False)
    return frame


TRACTS = ["tracts.csv", "--estimate", "y", "--se", "y_se"]


def shrink(content, *options):
    with open("in[1]'.csv", "wb") as file:
        file.write(content.encode() if isinstance(content, str) else content)
    return run(["shrink", "in[1]'.csv", *QUICK, "-o", "out.csv", *options])


def test_shrink_gives_python_s_results(tracts, folder, capsys):
    options = ["--covariates", "poverty,kind", "--by", "zone", "--top", "0.33", "--level", "0.9"]
    assert run(["shrink", *TRACTS, *options, "--plot", "fit.png", "-o", "out.csv"]) == 0
    post = eb.shrink("y", "y_se", data=tracts, covariates=["poverty", "kind"], by="zone")
    lower, upper = post.interval(0.9)
    expected = tracts.assign(
        posterior_mean=post.mean, posterior_sd=post.sd, lower=lower, upper=upper
    )
    expected["selected"] = post.select(top=0.33)
    pd.testing.assert_frame_equal(pd.read_csv("out.csv"), expected, rtol=1e-12, atol=1e-12)
    assert (folder / "fit.png").read_bytes().startswith(b"\x89PNG")
    printed = capsys.readouterr()
    assert printed.out == ""
    assert "poverty" in printed.err


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_fit_then_score_many_files(tracts, monkeypatch, suffix):
    monkeypatch.setattr(arrow, "PART_BYTES", 1)
    options = ["--covariates", "Poverty", "--covariates", "kind", "--by", "zone", "--df", "9"]
    assert run(["fit", *TRACTS, *options, *QUICK, "-o", "model.json"]) == 0
    for at, part in enumerate([tracts[:100], tracts[100:].iloc[:, ::-1]]):
        getattr(part, f"to_{suffix}")(f"new{at}.{suffix}", index=False)
    command = ["score", "model.json", *TRACTS[1:], f"new*.{suffix}", "--df", "9", "--above", "0"]
    assert run([*command, "--outputs", "mean,prob_positive", "-o", "scored.parquet"]) == 0
    columns = {"covariates": ["poverty", "kind"], "by": "zone", "df": 9}
    post = eb.shrink("y", "y_se", data=tracts, method="independent-gauss", **columns)
    scored = pd.read_parquet("scored.parquet")
    assert list(scored) == [*tracts, "posterior_mean", "prob_positive", "selected"]
    assert_array_equal(scored.y, tracts.y)
    assert_allclose(scored.posterior_mean, post.mean, rtol=0, atol=1e-12)
    assert_array_equal(scored.selected, post.mean > 0)

    assert run([*command[:-2], "--top", "5", "-o", "top.csv"]) == 0
    assert_array_equal(pd.read_csv("top.csv").selected, post.select(top=5))


def test_the_input_passes_through_untouched(folder):
    assert shrink(CLEAN) == 0
    lines = (folder / "out.csv").read_text(encoding="utf-8").splitlines()
    assert [line.rsplit(",", 4)[0] for line in lines] == CLEAN.splitlines()
    assert lines[3].endswith(",,,,")


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (SEMICOLONS, []),
        (SEMICOLONS.replace(".", ","), []),
        (SEMICOLONS.replace(";", "\t"), []),
        (SEMICOLONS.replace(";", "^"), ["--delimiter", "^"]),
        ("\ufeff" + CLEAN.replace("id,", '"id",'), []),
        (CLEAN.replace("\n", "\r\n"), []),
        (CLEAN.replace("\n", "\r"), []),
        (CLEAN.replace("\n", "\r\n", 2), []),
        ("\n" + CLEAN.replace("\n", "\n\n  \n") + ",,,\n", []),
        ('Table 1, "estimate and se,,\n\n' + CLEAN, []),
        ("estimate,se\n" + CLEAN, ["--skip", "1"]),
        (CLEAN.replace("estimate,se", " Estimate,SE "), []),
        (CLEAN.replace("-2.25", " −2.25 ").rstrip(), []),
        *((CLEAN.replace(",,", f",{word},"), []) for word in ["NA", "NaN", "n/a", "."]),
        (CLEAN.replace(",,", ",-999,"), ["--missing", "-999"]),
        (gzip.compress(CLEAN.encode()), []),
        (CLEAN.encode("cp1252"), ["--encoding", "cp1252"]),
        (CLEAN.encode("utf-16"), ["--encoding", "utf-16"]),
    ],
    ids=lambda value: "",
)
def test_files_as_people_save_them(content, options):
    assert shrink(content, *options) == 0
    found = pd.read_csv("out.csv", dtype={"id": str})
    expected = eb.shrink([1.5, -2.25, None, 4], [0.5, 1, 0.75, 0.25], method="independent-gauss")
    assert_allclose(found.posterior_mean, expected.mean, rtol=1e-12)
    assert list(found.id) == ["01001", "123456789012345678", "1e5", "x"]
    assert list(found.note[:2]) == ["é", 'two, "words"']


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (CLEAN.replace("0.75", "oops"), [], "column 'se' must hold plain numbers"),
        (CLEAN.replace("0.75", "75%"), [], "data row 3 is '75%'"),
        (CLEAN.replace("0.75", "-1"), [], "column 'se' must not be negative; data row 3 is -1"),
        (CLEAN.replace("1.50", "inf"), [], "column 'estimate' must be finite"),
        ("estimate;se\n1,234;1\n2,345;1\n", [], "pass --decimal ,"),
        ("estimate;se\n1,5;1,5\n2.345;1\n", [], "data row 2 is '2.345'"),
        ("estimate,se,x\n1,1,5%\n2,1,6%\n", ["--covariates", "x"], "column 'x' must hold plain"),
        (CLEAN + "Source: a survey\n", [], "line 6 has 1 of the header's 4 fields"),
        ("title\n" + CLEAN + "y,1,5,0,5,z\n", [], "line 7 has more fields than the header's 4"),
        (CLEAN + 'y,1,1,"open\nz,1,1,b\n', [], "quote that is not closed"),
        (CLEAN + '"open,1,1,a\nz,1,1,b\n', [], "quote that is not closed"),
        ("a,1,1,b\n" + CLEAN, [], "below what looks like data"),
        (CLEAN.replace("estimate", "y"), [], "no column 'estimate'"),
        (CLEAN.replace("note", "se"), [], "could be any of the columns"),
        (CLEAN.replace("note", "lower"), [], "already has a column 'lower'"),
        (CLEAN.encode("cp1252"), [], "pass --encoding"),
        (CLEAN.encode("utf-16"), [], "pass --encoding"),
        ("estimate;se\n12.345;900\n870;450\n", [], "'12.345' could separate thousands"),
        ("estimate\tse\tx\n12.345\t900\t0,5\n", [], "'12.345' could separate thousands"),
        ("title\n" + CLEAN + 'y,1,1,"open\nz,1,1,b\n', [], "line 7 has a quote that is not"),
        (DAMAGED, [], "cut short or damaged"),
        (CLEAN, ["-o", "new/"], "it is a folder"),
        (CLEAN, ["-o", "out.parquet.gz"], "cannot write .parquet.gz"),
        (CLEAN, ["--on", "se"], "--on needs the spline"),
        (CLEAN, ["--successes", "se"], "take the place of --estimate"),
        (COUNTS, ["--successes", "a,b", "--trials", "n"], "both name one column"),
        (COUNTS, ["--successes", "a,b", "--trials", "n,n"], "'b' must not exceed"),
        (gzip.compress(CLEAN.encode())[:-12], [], "cut short"),
        (b"PK\x03\x04", [], "Excel workbook"),
        ("", [], "it is empty"),
        ("estimate,se\n", [], "no usable row"),
        (CLEAN, ["--by", 'x"; DROP'], "there is no column"),
        (CLEAN, ["--outputs", "median"], "outputs must be one of"),
        (CLEAN, ["--level", "95"], "level must be between 0 and 1"),
        (CLEAN, ["--encoding", "hex"], "not a known encoding"),
        (CLEAN, ["--plot", "no/fit.png"], "no local folder"),
    ],
    ids=lambda value: "",
)
def test_faults_are_named_and_spare_the_old_output(folder, capsys, content, options, message):
    (folder / "out.csv").write_text("old")
    assert shrink(content, *options) == 2
    assert message in capsys.readouterr().err
    assert (folder / "out.csv").read_text() == "old"
    assert len(os.listdir(folder)) == 2


@pytest.mark.parametrize("title", ["", "title\n"])
def test_quoted_line_breaks_pass_through(folder, title):
    assert shrink(title + 'estimate,se,note\n1,1,"a\r\n  \nb"\r\n2,1,5" nail\n') == 0
    assert list(pd.read_csv("out.csv").note) == ["a\r\n  \nb", '5" nail']


def test_one_column_of_decimal_commas():
    assert shrink("estimate\n1,5\n\n2,5\n\n", "--se", "1e-9", "--decimal", ",") == 0
    assert_allclose(pd.read_csv("out.csv").posterior_mean, [1.5, 2.5])


def test_a_model_or_a_report_never_replaces_the_input(tracts, capsys):
    for command in ("fit", "diagnose"):
        assert run([command, *TRACTS, "-o", "./tracts.csv"]) == 2
        assert "would replace the input" in capsys.readouterr().err
    assert len(pd.read_csv("tracts.csv")) == len(tracts)


def test_the_model_s_covariates_are_found_in_any_order_and_case(tracts):
    assert run(["fit", *TRACTS, *QUICK, "--covariates", "poverty,zone", "-o", "m.json"]) == 0
    assert run(["score", "m.json", *TRACTS, "--covariates", "ZONE,Poverty", "-o", "out.csv"]) == 0
    expected = eb.load("m.json").posterior("y", "y_se", data=tracts).mean
    assert_allclose(pd.read_csv("out.csv").posterior_mean, expected, rtol=1e-12)


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize("arms", [["a"], ["a", "b"]])
def test_counts_give_python_s_results(arms, suffix, monkeypatch, capsys):
    monkeypatch.setattr(arrow, "PART_BYTES", 1)
    rng = np.random.default_rng(0)
    rate, n = rng.uniform(0.05, 0.3, 200), rng.integers(50, 500, 200)
    tests = pd.DataFrame({"a": rng.binomial(n, rate), "b": rng.binomial(n, 0.1), "n": n})
    tests = tests.assign(rate=rate)
    getattr(tests, f"to_{suffix}")(name := f"tests.{suffix}", index=False)
    counted = eb.proportions if len(arms) == 1 else eb.differences
    estimates = counted(*(column for arm in arms for column in (arm, "n")), data=tests)
    expected = eb.shrink(estimates, data=tests, moments=eb.Spline(on="rate"))

    counts = [name, "--successes", ",".join(arms), "--trials", ",".join("n" * len(arms))]
    assert run(["fit", *counts, "--on", "rate", "-o", "m.json"]) == 0
    for command in (["score", "m.json", *counts], ["shrink", *counts, "--on", "rate"]):
        assert run([*command, "--outputs", "mean", "-o", "out.csv"]) == 0
        wanted = tests.assign(posterior_mean=expected.mean)
        pd.testing.assert_frame_equal(pd.read_csv("out.csv"), wanted, rtol=1e-9)
    if len(arms) == 1:
        assert run(["score", "m.json", name, "--estimate", "rate", "--se", "1"]) == 2
        assert "the model is for proportions" in capsys.readouterr().err


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_an_ascii_locale_changes_nothing(tracts, suffix):
    table = tracts.assign(kind=tracts.kind + "ü").rename(columns={"y": "estimate", "y_se": "se"})
    getattr(table, f"to_{suffix}")("rows", index=False)
    os.rename("rows", name := f"é.{suffix}".encode())
    env = {**os.environ, "LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    for words, text in [([name, "--by", "kind", *QUICK], "uü"), (["--help"], "±")]:
        done = subprocess.run([*PROGRAM, "shrink", *words], capture_output=True, env=env)
        assert done.returncode == 0, done.stderr
        assert text.encode() in done.stdout


def test_a_late_fault_names_its_file_and_row(folder, capsys, monkeypatch):
    monkeypatch.setattr(arrow, "PART_BYTES", 1)
    eb.Model(eb.Prior([1], [0], 1)).save("model.json")
    (folder / "a.csv").write_text("estimate,se\n1,1\n")
    for bad in ("x", "-1"):
        (folder / "b.csv").write_text("estimate,se\n" + "1,1\n" * 20_000 + f"1,{bad}\n")
        for command in (["score", "model.json"], ["fit"]):
            assert run([*command, "a.csv", "b.csv", "-o", "out"]) == 2
            error = capsys.readouterr().err
            assert "b.csv: column 'se'" in error
            assert "data row 20001 is" in error


def test_the_program_reads_and_writes_pipes():
    eb.Model(eb.Prior([1], [0], 1)).save("model.json")
    command = [*PROGRAM, "score", "model.json", "--outputs", "mean", "--se", "1"]
    done = subprocess.run(command, input=gzip.compress(b"estimate\n3\n"), capture_output=True)
    assert done.returncode == 0
    assert_allclose(pd.read_csv(io.BytesIO(done.stdout)), [[3, 1.5]])
    failed = subprocess.run(command, input=b"estimate\nx\n", capture_output=True)
    assert (failed.returncode, failed.stdout) == (2, b"")
    assert b"Traceback" not in failed.stderr


@pytest.mark.parametrize(("closed", "status", "lines"), [(0, 2, 0), (1, 2, 0), (2, 0, 5)])
def test_a_closed_stream(closed, status, lines):
    command = ["sh", "-c", f'exec "$@" {closed}>&-', "sh", *PROGRAM, "shrink", "-", *QUICK]
    done = subprocess.run(command, input=CLEAN.encode(), capture_output=True)
    assert (done.returncode, len(done.stdout.splitlines())) == (status, lines)


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_a_killed_run_leaves_the_old_output(folder, how):
    eb.Model(eb.Prior([1], [0], 1)).save("model.json")
    pd.DataFrame({"estimate": np.arange(200_000.0), "se": 1.0}).to_parquet("in.parquet")
    (folder / "out.csv").write_text("old")
    (folder / "rows").mkdir()
    for at in range(100):
        os.link("in.parquet", f"rows/{at}.parquet")
    command = [*PROGRAM, "score", "model.json", "rows", "-o", "out.csv"]
    with subprocess.Popen(command, env={**os.environ, "TMPDIR": str(folder)}) as process:
        while not any(path.stat().st_size for path in folder.glob(".*.tmp")):
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(0.02)
        process.send_signal(how)
    assert (folder / "out.csv").read_text() == "old"
    assert how == signal.SIGKILL or len(os.listdir(folder)) == 4


def test_reports_are_python_s(tracts, capsys):
    data = {"estimate": "y", "se": "y_se", "data": tracts}
    methods = ["naive", "independent-gauss"]
    for command, expected in [
        (
            ["validate", "--methods", ",".join(methods), "--draws", "5", "--seed", "3"],
            eb.validate(**data, methods=methods, draws=5, rng=3),
        ),
        (["diagnose", *QUICK], eb.diagnose(**data, method="independent-gauss", rng=0)),
        (
            ["effects", "--by", "kind", "--above", "1", "--quantile", "0.2", "--level", "0.9"],
            eb.shrink(**data, by="kind").effects(0.9).including(above=1, quantiles=0.2),
        ),
        (
            ["effects", "--covariates", "poverty", "--plot", "effects.png"],
            eb.shrink(**data, covariates="poverty").effects(),
        ),
        (
            [
                *("transfer", "--covariates", "poverty,kind"),
                *("--target-covariate", "poverty=-1", "--target-covariate", "kind=v"),
            ],
            eb.transfer(
                **data,
                covariates=["poverty", "kind"],
                target_covariates={"poverty": -1, "kind": "v"},
            ),
        ),
        (["transfer", "--target", "-1e-1", "0.5"], eb.transfer(**data, target=(-0.1, 0.5))),
    ]:
        assert run([command[0], *TRACTS, *command[1:]]) == 0
        assert capsys.readouterr().out == f"{expected}\n"
        assert run([command[0], *TRACTS, *command[1:], "-o", "table.csv"]) == 0
        assert list(pd.read_csv("table.csv")) == list(expected.to_frame())
    capsys.readouterr()
    assert run(["transfer", *TRACTS, "--target", "0", "1", "-o", "-"]) == 0
    assert list(pd.read_csv(io.StringIO(capsys.readouterr().out))) == list(expected.to_frame())


def test_each_population_s_region_is_written_beside_it(tracts):
    tracts[:9].to_csv("tracts.csv", index=False)
    assert run(["transfer", *TRACTS, "--target", "leave-one-out", "-o", "out.csv"]) == 0
    expected = eb.transfer("y", "y_se", data=tracts[:9], target="leave-one-out", rng=0)
    pd.testing.assert_frame_equal(pd.read_csv("out.csv"), tracts[:9].join(expected.to_frame()))


def test_ranks_are_python_s(tracts):
    options = ["--outputs", "lower,rank,rank_upper", "--within", "zone", "--level", "0.8"]
    assert run(["shrink", *TRACTS, *options, "-o", "out.csv"]) == 0
    post = eb.shrink("y", "y_se", data=tracts)
    expected = post.to_frame(level=0.8).join(post.ranks(level=0.8, within="zone").to_frame())
    expected = tracts.join(expected[["lower", "rank", "rank_upper"]])
    pd.testing.assert_frame_equal(pd.read_csv("out.csv"), expected, check_dtype=False)


def test_a_rule_of_selection_implies_its_loss(tracts, capsys):
    command = ["validate", *TRACTS, "--methods", "naive", "--draws", "5", "--top", "1/3"]
    assert run(command) == 0
    implied = capsys.readouterr().out
    assert run([*command, "--loss", "top"]) == 0
    assert capsys.readouterr().out == implied


@pytest.mark.parametrize("command", ["shrink", "fit"])
def test_tiny_counts_are_warned_of_once(command, folder, capsys):
    (folder / "few.csv").write_text("a,b,n\n" + "0,0,9\n1,0,8\n" * 20)
    options = ["--successes", "a,b", "--trials", "n,n", "--method", "ash", "-o", "out"]
    assert run([command, "few.csv", *options]) == 0
    assert capsys.readouterr().err.count("50% of the rows have no success") == 1


def test_the_share_of_tiny_counts_is_of_the_whole_input(folder, capsys, monkeypatch):
    monkeypatch.setattr(arrow, "PART_BYTES", 1)
    (folder / "few.csv").write_text("a,b,n\n" + "0,0,9\n" * 20)
    (folder / "many.csv").write_text("a,b,n\n" + "5,7,20\n" * 200)
    options = ["--successes", "a,b", "--trials", "n,n", "--method", "ash"]
    assert run(["shrink", "few.csv", "many.csv", *options]) == 0
    assert "no success" not in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "columns", "numbers"),
    [
        (["--successes", "a", "--trials"], "n", "500"),
        (["--successes", "a,b", "--trials"], "n,n", "500"),
        (["--successes", "a,b", "--trials"], "n,m", "500,m"),
        (["--events", "a", "--exposure"], "m", "400"),
    ],
)
def test_a_number_stands_for_trials_or_exposure(options, columns, numbers, folder, capsys):
    rows = "".join(f"{30 + 3 * k},{40 + k % 7},500,400\n" for k in range(20))
    (folder / "counts.csv").write_text("a,b,n,m\n" + rows)
    assert run(["shrink", "counts.csv", *options, columns]) == 0
    expected = capsys.readouterr().out
    assert run(["shrink", "counts.csv", *options, numbers]) == 0
    assert capsys.readouterr().out == expected
