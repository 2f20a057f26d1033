import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from empbayes.data.columns import labels


@pytest.mark.parametrize("kind", [list, pd.Series, pl.Series, pa.array])
@pytest.mark.parametrize(
    ("low", "high", "expected"),
    [
        ("a", "b", ("a", "b")),
        (9, 10, (9, 10)),
        (0.5, 2.0, (0.5, 2)),
        (False, True, (False, True)),
        (dt.date(2020, 1, 2), dt.date(2021, 1, 1), ("2020-01-02", "2021-01-01")),
        (
            dt.datetime(2020, 1, 2),
            dt.datetime(2020, 1, 2, 3),
            ("2020-01-02", "2020-01-02 03:00:00"),
        ),
    ],
)
def test_labels_are_the_same_from_every_library(kind, low, high, expected):
    codes, found = labels(kind([high, None, low, high]), "by")
    assert codes.tolist() == [1, -1, 0, 1]
    assert found == expected


FINE_TIMES = np.array(["2024-01-02", "NaT", "2024-01-01T00:00:00.123456789"] * 2, "datetime64[ns]")


@pytest.mark.parametrize(
    "values",
    [
        *(kind(FINE_TIMES) for kind in (np.asarray, pd.Series, pl.Series, pa.array)),
        pa.array([2000, None, 1] * 2, pa.duration("ns")),
        pl.Series([2000, None, 1] * 2, dtype=pl.Time),
        pa.array([2**63 + 1, None, 2**63] * 2, pa.uint64()),
        pl.Series([2**63 + 1, None, 2**63] * 2, dtype=pl.UInt64),
        pa.table(pl.DataFrame({"g": ["b", None, "a"] * 2}, {"g": pl.Categorical}))["g"],
    ],
    ids=lambda values: f"{type(values).__name__}",
)
def test_no_label_is_lost_on_the_way_through_python(values):
    assert labels(values, "by")[0].tolist() == [1, -1, 0] * 2


def test_times_a_nanosecond_apart_are_never_merged():
    times = np.array([1, 2], "datetime64[ns]")
    for kind in (np.asarray, pd.Series, pl.Series, pa.array):
        assert labels(kind(times), "by")[1] == tuple(
            f"1970-01-01 00:00:00.00000000{n}" for n in "12"
        )
    with pytest.raises(ValueError, match="less than a microsecond"):
        labels(pl.Series(times).dt.replace_time_zone("UTC"), "by")


@pytest.mark.parametrize(
    "values",
    [
        np.array([-100, 100] * 150, dtype=np.int8),
        np.array([2**60, 2**60 + 1]),
        [2**60, 2**60 + 1, np.nan],
        pa.array([2**60, 2**60 + 1, None]),
        pl.Series([2**60, 2**60 + 1, None]),
        pd.Series([2**60, 2**60 + 1, None], dtype="Int64"),
    ],
)
def test_integer_labels_keep_their_digits(values):
    codes, found = labels(values, "by")
    assert codes[:2].tolist() == [0, 1]
    assert found in [(-100, 100), (2**60, 2**60 + 1)]
