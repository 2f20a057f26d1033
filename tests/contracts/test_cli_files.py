"""Files as other programs write them, on the command line."""

import csv
import datetime
import gzip
import io
import os
import signal
import subprocess
import sys

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

import empbayes as eb
from empbayes.cli import delimited, layout, run

PROGRAM = [sys.executable, "-m", "empbayes"]
ESTIMATE, SE = [1.5, -2.25, np.nan, 4], [0.5, 1, 0.75, 0.25]
ROWS = ["a,1.5,0.5", "b,-2.25,1", "c,NA,0.75", "d,4,0.25"]
# With two commas, a note's lines could be read as rows of their own.
NOTES = st.text('a,"\r\né', max_size=6).filter(lambda note: note.count(",") < 2)
PLAIN = "\n".join(["id,estimate,se", *ROWS, ""])


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def attempt(content, *options):
    if content is not None:
        with open("in", "wb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
    return run(["shrink", "in", "--method", "independent-gauss", "-o", "out.csv", *options])


def shrunk(content, *options):
    assert attempt(content, *options) == 0
    return pd.read_csv("out.csv", dtype=str, keep_default_na=False)


def assert_means(found, estimate=ESTIMATE, se=SE, **options):
    expected = eb.shrink(estimate, se, method="independent-gauss", **options).mean
    assert_allclose([float(mean or "nan") for mean in found.posterior_mean], expected, rtol=1e-9)


def flagged_gzip(text):
    """With the text flag and a comment."""
    header = b"\x1f\x8b\x08\x11" + bytes(6) + b"a comment\0"
    return header + gzip.compress(text.encode())[10:]


@pytest.mark.parametrize(
    "content",
    [
        '"estimate"\t"se"\n"a"\t1.5\t0.5\n"b"\t-2.25\t1\n"c"\tNA\t0.75\n"d"\t4\t0.25\n',
        '"estimate" "se"\n"a" 1.5 0.5\n"b" -2.25 1\n"c" NA 0.75\n"d" 4 0.25\n',
        PLAIN.replace("id,", "").replace(",", "\t"),
        "  id estimate    se \n   a      1.5   0.5\n b -2.25  1 \n\n c   NA 0.75\n  d  4  0.25",
        PLAIN.replace(",", " ").replace("NA", ""),
        PLAIN.replace("\na,1.5,", '\na, "1.5",'),
        PLAIN.replace("\n", ",\n").replace("se,", "se"),
        PLAIN.replace("se\n", "se\nName,Median income,Its standard error\n"),
        PLAIN.replace("id,", '"the\nid",'),
        flagged_gzip(PLAIN),
        gzip.compress(PLAIN[:20].encode()) + gzip.compress(PLAIN[20:].encode()),
    ],
    ids=lambda value: "",
)
def test_ordinary_layouts(content):
    found = shrunk(content)
    assert list(found.iloc[:, 0]) == ["a", "b", "c", "d"]
    assert_means(found)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,estimate,se\na,1,5,2\nb,2,5,1\n", "line 2 has more fields"),
        ("estimate\tse\n1.5\t0.5\t100\n2.5\t1\t200\n", "line 2 has more fields"),
        ("id,estimate,se\na,hidden,hidden\nb,2,1\n", "data row 1 is 'hidden'"),
        ("id,estimate,se\na,-,**\nb,2,1\n", "data row 1 is '-'"),
        ("id,estimate,se\n7,few,none\nb,2,1\n", "data row 1 is 'few'"),
        ('id,estimate,se\n"Big" sale,2,1\n', "line 2 has a quote that is not closed"),
    ],
)
def test_faulty_rows_do_not_pass_for_those_layouts(content, message, capsys):
    assert attempt(content) == 2
    assert message in capsys.readouterr().err


@pytest.mark.parametrize("block", [1, 1 << 20])
def test_inch_marks_swallow_no_row(capsys, monkeypatch, block):
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", block)
    monkeypatch.setattr(delimited, "_CHARACTERS_A_COLUMN", 0)
    content = PLAIN.replace("\nb,", '\n"b,').replace("\nd,", '\n12",').replace(",", "\t")
    assert attempt(content) == 2
    assert "line 3 has a quote that is not closed until line 5" in capsys.readouterr().err
    found = shrunk(content, "--no-quotes")
    assert list(found.id) == ["a", '"b', "c", '12"']
    assert_means(found)


@given(
    notes=st.lists(NOTES, min_size=1, max_size=8),
    block=st.integers(1, 40),
    ending=st.sampled_from(["\n", "\r\n", "\r"]),
)
def test_fields_are_whole_wherever_a_block_ends(notes, block, ending):
    lines = ["estimate,note,se"]
    for note in notes:
        csv.writer(text := io.StringIO()).writerow([1, note, 1])
        lines.append(text.getvalue()[:-2])
    with open("in", "w", encoding="utf-8", newline="") as file:
        file.write(ending.join(lines))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delimited, "BLOCK_CHARACTERS", block)
        patch.setattr(delimited, "_CHARACTERS_A_COLUMN", 0)
        anchors = {"--estimate": "estimate", "--se": "se"}
        pieces = delimited.DelimitedFile("in", "in", anchors, layout.TextOptions()).pieces()
        assert [note for piece in pieces for note in piece["note"].to_pylist()] == notes


def test_late_lines_of_spaces_and_other_endings(capsys):
    content = "estimate,se\n" + "1.0000000000,1.0000000000\n" * 60_000 + "   \n2,1\r\n3,1\r4,1\n"
    assert list(shrunk(content, "--outputs", "mean").estimate[59_999:])[1:] == ["2", "3", "4"]
    assert attempt(content + "5\n") == 2
    assert "line 60006 has 1 of the header's 2 fields" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("written", "mark"),
    [("-1,234,567.5", ","), ("-1.234.567,5", "."), ("-1\u202f234 567,5", "space")],
)
def test_separators_of_thousands(written, mark):
    content = f"estimate\tse\n{written}\t900\n12\t800\n"
    assert attempt(content) == 2
    assert_means(shrunk(content, "--thousands", mark), [-1234567.5, 12], [900, 800])
    assert attempt(content.replace("234", "23"), "--thousands", mark) == 2


def test_na_is_a_label_unless_it_is_named_as_missing():
    content = "region,estimate,se\nNA,1,1\nNA,5,1\nEU,2,1\nEU,9,1\n,3,1\n"
    estimate = [1, 5, 2, 9, 3]
    assert_means(shrunk(content, "--by", "region"), estimate, 1, by=["NA", "NA", "EU", "EU", None])
    found = shrunk(content, "--by", "region", "--missing", "NA")
    assert_means(found, estimate, 1, by=[None, None, "EU", "EU", None])


@pytest.mark.parametrize("label", ["Total", "TOTAL:", "Grand Total", "Total (all districts)"])
def test_a_total_is_not_a_unit(label, capsys):
    content = f"{PLAIN}{label},3.25,1.4\n"
    assert attempt(content) == 2
    error = capsys.readouterr().err
    assert f"data row 5 is {label!r}" in error
    assert "--totals drop" in error
    assert_means(shrunk(content, "--totals", "drop"))
    assert_means(shrunk(content, "--totals", "keep"), [*ESTIMATE, 3.25], [*SE, 1.4])


def test_subtotals_go_with_the_grand_total_but_a_category_stays():
    assert_means(shrunk(f"{PLAIN}North Total,3,1\nGrand Total,3,1\n", "--totals", "drop"))
    assert_means(shrunk(PLAIN.replace("\na,", "\ntotal,").replace("\nb,", "\ntotal,")))
    assert_means(shrunk(PLAIN.replace("\na,", "\nTotal knee replacement,")))


@pytest.mark.parametrize("missing", [["--missing=-,**,(X)"], ["--missing=-", "--missing=**,(X)"]])
def test_a_census_table(missing):
    content = (
        '"GEO_ID","NAME","B1E","B1M",\n"Geography","Area","Estimate!!Rent","Margin!!Rent",\n'
        '"T1","Tract 1, A","900","80",\n"T2","Tract 2, A","-","**",\n'
        '"T3","Tract 3, A","1500","(X)",\n"T4","Tract 4, A","1300","210",\n'
    )
    options = ["--estimate", "B1E", "--margin", "B1M", "--interval-level", "0.9", *missing]
    se = np.array([80, np.nan, np.nan, 210]) / stats.norm.ppf(0.95)
    assert_means(shrunk(content, *options), [900, np.nan, 1500, 1300], se)


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_no_se_column_lists_the_other_forms(suffix, capsys):
    getattr(pd.DataFrame({"id": ["a"], "estimate": [1.0]}), f"to_{suffix}")("in", index=False)
    assert attempt(None) == 2
    error = capsys.readouterr().err
    assert "no column 'se' " in error
    assert "--variance, --lower and --upper, --margin, --t or --p" in error
    assert "--estimate" not in error
    assert "--skip" not in error


@pytest.mark.skipif(sys.version_info < (3, 11), reason="Excel needs Python 3.11")
def test_a_workbook(capsys):
    book = openpyxl.Workbook()
    book.active.append(["Results"])
    book.active.append([])
    book.active.append(["id", "Estimate", "se", "day"])
    for row in zip(["01001", 7, 'a, "b"', "d"], [1.5, -2.25, None, 4], SE, strict=True):
        book.active.append([*row, datetime.date(2020, 1, 31)])
    book.create_sheet("Later").append(["estimate", "se"])
    book["Later"].append([1 / 3, 1])
    book["Later"].append(["#DIV/0!", 1])
    book.create_sheet("Cover", 0).append(["Each estimate is yearly"])
    book.save("in")
    found = shrunk(None)
    assert "read the sheet 'Sheet'" in capsys.readouterr().err
    assert list(found.id) == ["01001", "7", 'a, "b"', "d"]
    assert set(found.day) == {"2020-01-31"}
    assert_means(found)
    assert attempt(None, "--sheet", "Later") == 2
    assert "data row 2 is '#DIV/0!'" in capsys.readouterr().err
    assert float(shrunk(None, "--sheet", "Later", "--missing=#DIV/0!").estimate[0]) == 1 / 3
    assert attempt(None, "--sheet", "None") == 2
    assert "has no sheet 'None'" in capsys.readouterr().err


@pytest.mark.parametrize("kind", [114, 118, "sav"])
def test_stata_and_spss_files(kind, folder, capsys):
    frame = pd.DataFrame({"id": ["01", "b", "c", "d"], "estimate": ESTIMATE, "se": SE})
    frame["arm"], labels = [1, 2, 2, 3], {"arm": {1: "old", 2: "new"}}
    if kind == "sav":
        pyreadstat.write_sav(frame, "in", variable_value_labels=labels)
    else:
        frame.to_stata("in", write_index=False, version=kind, value_labels=labels)
    found = shrunk(None)
    assert list(found.id) == list(frame.id)
    assert list(found.arm) == ["old", "new", "new", "3"]
    assert_means(found)
    assert attempt((folder / "in").read_bytes()[:150]) == 2
    assert "cannot read in as" in capsys.readouterr().err


def test_overlapping_names_read_each_file_once(folder):
    for name in "ab":
        (folder / f"{name}.csv").write_text(PLAIN)
    assert run(["shrink", "a.csv", "[ab].csv", "./b.csv", "--method", "naive", "-o", "out"]) == 0
    assert len(pd.read_csv("out")) == 8


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory from /proc")
def test_a_wide_file_takes_memory_in_proportion(folder):
    header = ",".join(["estimate", "se", *(f"x{at}" for at in range(20_000))])
    (folder / "in.csv").write_text("\n".join([header, *[",".join("1" * 20_002)] * 200]))
    script = (
        "from empbayes.cli import run; assert run(['shrink', 'in.csv', '-qo', 'out.csv']) == 0; "
        "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    )
    assert int(subprocess.check_output([sys.executable, "-c", script])) < 500_000
    assert (folder / "out.csv").read_text().count("\n") == 201


def test_ctrl_c_while_many_files_are_read(folder):
    (folder / "rows").mkdir()
    (folder / "in").write_text("estimate,se\n" + "1,1\n" * 20_000)
    for at in range(300):
        os.link("in", f"rows/{at}.csv")
    (folder / "out.csv").write_text("old")
    script = (
        "import os, sys; from empbayes.cli import main, delimited as d; "
        "pieces = d.DelimitedFile.pieces; "
        "d.DelimitedFile.pieces = lambda file: "
        "(file.shown.endswith('/1.csv') and os.kill(os.getpid(), 2), pieces(file))[1]; "
        "sys.exit(main())"
    )
    command = [sys.executable, "-c", script, "shrink", "rows/*.csv", "-o", "out.csv"]
    done = subprocess.run(command, capture_output=True)
    assert (done.returncode, done.stderr) == (128 + signal.SIGINT, b"")
    assert (folder / "out.csv").read_text() == "old"


@pytest.mark.parametrize("name", ["out.csv", "out.csv.gz", "out.parquet"])
def test_an_output_with_no_room_is_named(folder, name):
    pd.DataFrame({"estimate": np.arange(5000.0), "se": 1.0}).to_parquet("in.parquet")
    (folder / name).write_text("old")
    limited = ["sh", "-c", 'ulimit -f 8; exec "$@"', "sh", *PROGRAM]
    done = subprocess.run([*limited, "shrink", "in.parquet", "-o", name], capture_output=True)
    assert done.returncode == 2
    assert f"File too large: '{name}'" in done.stderr.decode()
    assert (folder / name).read_text() == "old"


def test_a_small_run_loads_neither_pandas_nor_scipy(folder):
    (folder / "in.csv").write_text(PLAIN.replace("\na,", '\n"a,",'))
    script = (
        "import sys; from empbayes.cli import run; "
        "assert run(['shrink', 'in.csv', '--top', '1']) == 0; "
        "assert run(['fit', 'in.csv', '-o', 'm.json']) == 0; "
        "assert run(['score', 'm.json', 'in.csv', '-o', 'out.parquet']) == 0; "
        "assert run(['validate', 'in.csv', '--draws', '2', '-o', 'out.csv']) == 0; "
        "assert run(['effects', 'in.csv', '--method', 'random-effects', '-o', 'out.csv']) == 0; "
        "assert run(['diagnose', 'in.csv', '-o', 'out.csv']) == 0; "
        "assert run(['transfer', 'in.csv', '--target', '1,1', '-o', 'out.csv']) == 0; "
        "assert run(['transfer', 'in.csv', '--target', 'leave-one-out', '-o', 'out.csv']) == 0; "
        "assert run(['shrink', 'in.csv', '--margin', 'se']) == 0; "
        "assert not {'pandas', 'scipy'} & set(sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True)
    assert done.returncode == 0, done.stderr


def test_brackets_mean_what_the_option_says(capsys):
    accounts = PLAIN.replace("-2.25", "(2.25)")
    assert attempt(accounts) == 2
    assert "--brackets negative" in capsys.readouterr().err
    assert_means(shrunk(accounts, "--brackets", "negative"))
    assert_means(shrunk(accounts.replace(",", ";").replace(".", ","), "--brackets", "negative"))
    assert_means(shrunk(PLAIN.replace("0.25", "(0.25)"), "--brackets", "ignore"))
    assert attempt(PLAIN.replace("-2.25", "(-2.25)"), "--brackets", "negative") == 2


@pytest.mark.parametrize("written", ["(2,250)", "2,250-"])
def test_a_comma_in_an_accounts_negative_is_no_decimal_mark(written):
    content = f'estimate,se\n"{written}",900\n400,500\n'
    assert attempt(content, "--brackets", "negative") == 2
    found = shrunk(content, "--brackets", "negative", "--thousands", ",")
    assert_means(found, [-2250, 400], [900, 500])


def test_typeset_signs_are_read():
    typeset = PLAIN.replace("-", "\u2013").replace("0.5", "±0.5").replace("0.25", "+/- 0.25")
    assert_means(shrunk(typeset))
    census = 'estimate,se\n2250,"±1,200"\n400,±500\n'
    assert attempt(census) == 2
    assert_means(shrunk(census, "--thousands", ","), [2250, 400], [1200, 500])


def test_the_margin_of_a_pivot_table_is_a_total():
    assert attempt(PLAIN + "All,1,0.1\n") == 2
    assert_means(shrunk(PLAIN + "All,1,0.1\n", "--totals", "drop"))
    assert_means(shrunk(PLAIN.replace("\na,", "\nALL,")))  # a ticker, or a leukaemia


def test_statas_floats_keep_their_digits():
    shares = np.float32([0.05, np.nan, 0, 16777216])
    ids = np.float32([1001, 56045, 123456792, 4])
    frame = pd.DataFrame({"share": shares, "id": ids, "estimate": ESTIMATE, "se": SE})
    frame.to_stata("in", write_index=False)
    found = shrunk(None)
    assert found.share.tolist() == ["0.05", "", "0", "16777216"]
    assert found.id.tolist() == ["1001", "56045", "123456792", "4"]
