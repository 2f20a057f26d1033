"""Parquet files as other programs write and arrange them."""

import datetime
import errno
import os
import uuid

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import empbayes as eb
from empbayes.cli import run


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def put(path, column=(0,), **options):
    os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
    ones = [1.0] * len(column)
    pq.write_table(pa.table({"estimate": ones, "se": ones, "x": column}), path, **options)


@pytest.fixture(params=["python", "command"])
def passed(request, capsys):
    """The table that is written for some files, through each interface."""

    def through(*names, by=None):
        if request.param == "python":
            eb.shrink(data=list(names), by=by, method="naive").write("out.parquet")
        elif run(["shrink", *names, *["--by", by] * bool(by), "--method=naive", "-oout.parquet"]):
            raise ValueError(capsys.readouterr().err)
        return pq.read_table("out.parquet")

    return through


@pytest.mark.parametrize(
    "names", [["lake/**/*.parquet"], ["lake/**"], ["lake/*"], ["lake", "lake/*/0.parquet"]]
)
def test_each_file_is_read_once(passed, folder, names):
    put("lake/day1.parquet/0.parquet", [0])
    put("lake/day1.parquet/1.parquet", [1])
    put("lake/day1.parquet/_temporary/1.parquet", [1])
    (folder / "lake/day1.parquet/_SUCCESS").touch()
    assert passed(*names)["x"].to_pylist() == [0, 1]


@pytest.mark.parametrize("log", ["_delta_log/0.json", ".hoodie/a", "metadata/v1.metadata.json"])
@pytest.mark.parametrize(
    "names", [["lake"], ["lake/t/d"], ["lake/t/*/*.pq"], ["lake/t/d/0.pq", "lake/t/d/1.pq"]]
)
def test_a_table_with_a_log_is_refused(passed, folder, log, names):
    put("lake/t/d/0.pq")
    put("lake/t/d/1.pq")
    (folder / "lake/t" / log).parent.mkdir()
    (folder / "lake/t" / log).touch()
    with pytest.raises(ValueError, match="may hold deleted and outdated rows"):
        passed(*names)


@pytest.mark.parametrize(
    "names", [["run=1/*/*.pq"], ["run=1/zone=a/0.pq", "run=1/zone=b/0.pq"], ["run=1/zone=*"]]
)
def test_globs_keep_the_partition_columns(passed, names):
    put("run=1/zone=a/0.pq")
    put("run=1/zone=b/0.pq")
    found = passed(*names, by="zone")
    assert found["zone"].to_pylist() == ["a", "b"]
    assert "run" not in found.column_names


@pytest.mark.parametrize("nested", [False, True])
def test_distant_int96_dates_are_unchanged(passed, nested):
    dates = [datetime.datetime(9999, 12, 31, 0, 0, 0, 5), None, datetime.datetime(1, 1, 1)]
    dates = [[{"end": each}] for each in dates] if nested else dates
    put("in.pq", dates, use_deprecated_int96_timestamps=True, store_schema=False)
    assert passed("in.pq")["x"].to_pylist() == dates


def test_int96_nanoseconds_are_kept_or_refused(passed):
    old = {"use_deprecated_int96_timestamps": True, "store_schema": False}
    distant, near = datetime.datetime(9999, 12, 31), datetime.datetime(2020, 1, 1)
    put("fine.pq", pa.array([-1, 1], pa.timestamp("ns")), **old)
    put("distant.pq", [distant], **old)
    put("near.pq", [near], **old)
    assert passed("fine.pq")["x"].cast("int64").to_pylist() == [-1, 1]
    assert passed("near.pq", "distant.pq")["x"].to_pylist() == [near, distant]
    with pytest.raises(ValueError, match="would lose data"):
        passed("fine.pq", "distant.pq")


@pytest.mark.parametrize("value", ["INTERVAL 3 DAY", "TIMETZ '10:00:00+02'", "[INTERVAL 1 DAY]"])
def test_types_that_arrow_would_change_are_refused_only_on_output(passed, value):
    duckdb.sql(f"SELECT 1.0 AS estimate, 1.0 AS se, {value} AS x").to_parquet("in.pq")
    assert eb.shrink(data="in.pq", method="naive").mean == [1]
    with pytest.raises(ValueError, match=r"column 'x' holds .* cannot be passed on unchanged"):
        passed("in.pq")


def test_text_in_any_encoding_joins(passed):
    put("0.pq", pa.array(["a"]).dictionary_encode())
    put("1.pq", pa.array(["b"], pa.string_view()))
    put("2.pq", ["c"])
    assert passed("*.pq", by="x")["x"].to_pylist() == ["a", "b", "c"]


def test_groups_may_be_uuids(passed, folder):
    ids = [uuid.UUID(int=2**127 + 255), uuid.UUID(int=0)]
    put("in.pq", pa.array([each.bytes for each in ids], pa.uuid()))
    assert passed("in.pq", by="x")["x"].to_pylist() == ids
    post = eb.shrink(data="in.pq", by="x", method="naive")
    assert set(post.model.schema.groups) == set(map(str, ids))
    post.write("out.csv")
    assert str(ids[0]) in (folder / "out.csv").read_text()


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
def test_a_full_disk_names_the_output():
    put("in.pq")
    with pytest.raises(OSError, match="/dev/full") as caught:
        eb.shrink(data="in.pq", method="naive").write("/dev/full")
    assert caught.value.errno == errno.ENOSPC
