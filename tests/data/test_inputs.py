import pickle
import subprocess
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import empbayes as eb
from empbayes import EmpbayesWarning
from empbayes._support import checks
from empbayes.data import Covariate, Estimates, RowCounts, Schema, open_dataset, read_table
from empbayes.data.columns import numbers

NAN = np.nan
FRAMES = [dict, pd.DataFrame, pl.DataFrame, pa.table]


@pytest.mark.parametrize(
    "values",
    [
        [1, None, 3],
        (1.0, NAN, 3.0),
        [Decimal(1), pd.NA, np.int8(3)],
        np.array([1, NAN, 3], dtype=np.float32),
        np.array([1, NAN, 3], dtype=">f8"),
        np.array([1, 9, NAN, 9, 3])[::2],
        np.frombuffer(bytes(4) + np.array([1, NAN, 3]).tobytes(), offset=4),
        np.ma.array([1, 2, 3], mask=[False, True, False]),
        pd.Series([1, None, 3], dtype="Int64"),
        pd.Series([1, None, 3], dtype="float64[pyarrow]"),
        pd.Series([1, None, 3], dtype=object),
        pd.array([1, None, 3], dtype="Float32"),
        pl.Series([1, None, 3]),
        pl.Series([1, None, 3], dtype=pl.Decimal(5, 2)),
        pa.array([1, None, 3]),
        pa.chunked_array([[1.0], [None, 3.0]]),
    ],
)
def test_every_kind_of_column_gives_the_same_numbers(values):
    found = numbers(values, "x")
    assert found.dtype == np.float64
    assert found.flags.c_contiguous
    assert found.flags.aligned
    assert_array_equal(found, [1, NAN, 3])


@pytest.mark.parametrize("kind", [np.asarray, pd.Series, pl.Series, pa.array])
def test_integers_too_large_for_a_float_are_rounded(kind):
    assert numbers(kind([2**60 + 1, 1]), "x").tolist() == [2.0**60, 1]


def test_clean_arrays_are_neither_copied_nor_changed():
    estimate, se = np.arange(5.0), np.ones(5)
    batch = open_dataset(estimate, se).source.parts[0]
    assert np.shares_memory(batch.estimate, estimate)
    assert np.shares_memory(batch.se, se)
    se[:2] = 1e200, 1e-200
    assert read_table(estimate, se, schema=Schema()).se[:2].tolist() == [np.inf, 0]
    assert se[:2].tolist() == [1e200, 1e-200]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"se": [1, -2, -3]}, "se must not be negative; row 1 is -2.0"),
        ({"se": [1, 1, -np.inf]}, "se must not be negative; row 2 is -inf"),
        ({"estimate": [0, NAN, np.inf]}, "estimate must be finite.* row 2 is inf"),
        ({"estimate": [0, -1e100, 1]}, r"estimate must be finite.* row 1 is -1e\+100"),
        ({"estimate": [0, 1, "2"]}, "estimate must hold numbers; row 2 is '2'"),
        ({"estimate": pl.Series([None, "a", "b"])}, "estimate must hold numbers; row 1 is 'a'"),
        ({"estimate": [0, 1j, 2]}, "estimate must hold numbers"),
        ({"estimate": [0, 10**400, 2]}, "estimate must hold numbers that fit a float; row 1"),
        ({"estimate": np.arange(3).astype("M8[ns]")}, "estimate must hold numbers; row 0"),
        ({"estimate": np.ones((3, 1))}, r"estimate must be one-dimensional.*\(3, 1\)"),
        ({"estimate": [[1], [1, 2], [3]]}, "estimate has rows of different lengths"),
        ({"estimate": "y"}, "estimate is the text 'y'.*data="),
        ({"estimate": [NAN] * 3}, "no usable row among 3: 3 with a missing value"),
        ({"estimate": [], "se": []}, "no usable row"),
        ({"se": [1]}, "se has length 1, but estimate has length 3"),
        ({"se": None}, "estimate and se are both required"),
        ({"weights": [1, -1, 1]}, "weights must not be negative; row 1 is -1.0"),
        ({"weights": [1, np.inf, 1]}, "weights must be finite.* row 1 is inf"),
        ({"weights": [0, 0, 0]}, "no usable row.*3 with infinite se or weight 0"),
        ({"df": [4, 0, 4]}, "df must be positive; row 1 is 0.0"),
        ({"se": [1, np.inf, 1], "df": [4, -3, 4]}, "df must be positive; row 1 is -3.0"),
        ({"by": ["a", "b"]}, "by has length 2, but estimate has length 3"),
        ({"by": "zone"}, "by is the name 'zone', which needs data="),
        ({"by": [{}, {}, {}]}, "by must hold text, numbers or dates"),
        ({"covariates": [1, np.inf, 1]}, "covariate 'x0' must be finite.* row 1 is inf"),
        ({"covariates": np.ones((2, 3))}, "covariates has length 2"),
        ({"covariates": np.ones((3, 1001))}, "more than 1000 columns"),
        ({"covariates": [1, 2, 3], "categorical": "z"}, "categorical must name covariates.*'z'"),
        (
            {"estimate": "y", "data": {"x": [1]}},
            r"estimate: data has no column 'y'; it has \['x'\]",
        ),
        ({"data": pl.LazyFrame({"x": [1]})}, "lazy frame"),
        ({"data": 3}, "data must be"),
        ({"data": "rows.parquet"}, "all its rows in memory"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        read_table(**{"estimate": [0, 1, 2], "se": [1, 1, 1], **arguments})


def test_a_bad_value_is_found_in_any_block():
    se = np.ones(100_000)
    se[99_999] = -1
    with pytest.raises(ValueError, match="row 99999 is -1"):
        read_table(np.zeros(100_000), se)


def test_pandas_indexes_must_agree():
    frame = pd.DataFrame({"y": [1.0, 2.0], "se": 1.0}, index=["a", "b"])
    with pytest.raises(ValueError, match="se and estimate have different pandas indexes"):
        read_table(frame.y, frame.se[::-1])
    with pytest.raises(ValueError, match="different pandas indexes"):
        read_table("y", "se", data=frame, covariates=frame[["y"]].reset_index(drop=True))
    assert list(read_table(frame.y, [1, 1]).origin.frame({"a": np.zeros(2)}).index) == ["a", "b"]


@pytest.mark.parametrize("kind", FRAMES)
def test_rows_left_out_are_counted_and_the_rest_sorted_by_group(kind):
    rows = [
        (1.0, 1.0, "b", 0.0, 2.0),
        (2.0, 1.0, "a", 1.0, 5.0),
        (3.0, 1.0, "b", 2.0, 6.0),
        (None, 1.0, "a", 0.0, 1.0),
        (5.0, 1.0, None, 0.0, 1.0),
        (6.0, 1.0, "a", None, 1.0),
        (7.0, 1.0, "a", 0.0, None),
        (8.0, 0.0, "0", 0.0, 1.0),
        (9.0, 1e200, "a", 0.0, 1.0),
        (10.0, 1.0, "a", 0.0, 0.0),
    ]
    data = kind(dict(zip("ysgxw", map(list, zip(*rows, strict=True)), strict=True)))
    with pytest.warns(EmpbayesWarning, match="1 row has se = 0"):
        dataset = open_dataset("y", "s", data=data, by="g", covariates="x", weights="w", df=3)
    assert dataset.counts == RowCounts(total=10, missing=4, exact=1, uninformative=2)
    assert dataset.schema == Schema((Covariate("x"),), ("a", "b", "0"), "g")
    batch = dataset.source.parts[0]
    assert batch.offsets.tolist() == [0, 1, 3]
    assert batch.estimate.tolist() == [2, 1, 3]
    assert batch.covariates.tolist() == [[1], [0], [2]]
    assert batch.df.tolist() == [3, 3, 3]
    assert_allclose(batch.weights, [1, 0.5, 1.5])
    table = pickle.loads(pickle.dumps(dataset.table))
    assert type(table.origin.frame({"a": table.se})) is (
        pd.DataFrame if kind is dict else type(data)
    )


@pytest.mark.parametrize(
    "column",
    [
        ["v", "u", "v"],
        np.array(["v", "u", "v"]),
        pd.Series([7, 3, 7], dtype="category"),
        pl.Series(["v", "u", "v"], dtype=pl.Enum(["w", "v", "u"])),
        pa.array(["v", "u", "v"], pa.string_view()),
        pa.array([7, 3, 7]).dictionary_encode(),
    ],
)
def test_text_and_marked_columns_are_categories(column):
    table = read_table([1, 2, 3], 1, covariates={"kind": column})
    assert len(table.schema.covariates[0].levels) == 2
    assert table.covariates.ravel().tolist() == [1, 0, 1]


def test_covariates_come_in_many_forms():
    a, b = np.array([1.0, 2, 3]), np.array([4, 5, 6])
    frame = pd.DataFrame({"a": a, "b": b})
    for covariates in (np.c_[a, b], np.c_[a, b].tolist(), [a, b], {"a": a, "b": b}, frame):
        assert_array_equal(read_table(a, 1, covariates=covariates).covariates, np.c_[a, b])
    table = read_table("a", 1, data=frame, covariates=frame.columns, categorical=1)
    assert table.schema.covariates == (Covariate("a"), Covariate("b", (4, 5, 6)))
    with pytest.raises(ValueError, match="'x0' has more than 1,000,000 categories"):
        read_table(np.zeros(10**6 + 1), 1, covariates=np.arange(10**6 + 1), categorical="x0")


def test_scoring_finds_covariates_by_name_or_else_by_position():
    schema = Schema((Covariate("a"), Covariate("b", ("u", "v")), Covariate("c", auxiliary=True)))
    columns = {"c": [3.0], "b": ["v"], "a": [2.0]}
    for given in ({"data": columns}, {"covariates": columns}, {"covariates": [2.0, "v", 3.0]}):
        assert read_table(0.0, 1.0, schema=schema, **given).covariates.tolist() == [[2, 1, 3]]
    with pytest.raises(ValueError, match=r"needs the covariates \['a', 'b', 'c'\]"):
        read_table(0.0, 1.0, schema=schema)
    with pytest.raises(ValueError, match=r"covariate 'b' has a label unseen.* row 0 is 'w'"):
        read_table(0.0, 1.0, schema=schema, data={**columns, "b": ["w"]})
    with pytest.raises(ValueError, match="fitted without any"):
        read_table(0.0, 1.0, schema=Schema(), covariates=[1.0])


def test_scoring_matches_groups_to_the_model():
    schema = Schema(groups=(1001, "07", "north"), by="zone")
    table = read_table([0, 0, 0, 0], 1, data={"zone": ["north", "01001", 7, None]}, schema=schema)
    assert table.group.tolist() == [2, 0, 1, -1]
    assert read_table(0.0, 1.0, by="north", schema=schema).group.tolist() == [2]
    assert len(read_table([], [], by=[], schema=schema)) == 0
    with pytest.raises(ValueError, match="by has a label unseen in the fit; row 1 is 'south'"):
        read_table([NAN, 0], 1, by=["west", "south"], schema=schema)
    with pytest.raises(ValueError, match="by is required"):
        read_table(0.0, 1.0, schema=schema)


@pytest.mark.parametrize("other", ["köln", "Köln ", "Köln.", "Ko\u0308ln"])
def test_labels_that_look_alike_stay_apart_with_a_warning(other):
    with pytest.warns(EmpbayesWarning, match="look alike"):
        assert len(read_table([0, 1], 1, by=["Köln", other]).schema.groups) == 2


def test_several_group_columns_never_collide():
    data = {
        "estimate": [1, 2, 3],
        "se": [1, 1, 1],
        "p|q": ["a | b", "a", "a"],
        "r": ["c", "b | c", None],
    }
    table = read_table(None, data=data, by=["p|q", "r"])
    assert sorted(table.group) == [-1, 0, 1]
    assert_array_equal(read_table(None, data=data, schema=table.schema).group, table.group)
    assert len(read_table(None, data={name: [] for name in data}, schema=table.schema)) == 0


def test_estimates_carry_their_errors_and_scale():
    estimated = Estimates(estimate=np.ones(2), se=np.ones(2), df=np.full(2, 5))
    assert read_table(estimated).df.tolist() == [5, 5]
    given = Estimates(estimate=np.ones(2), se=np.ones(2), transform="arcsine")
    table = read_table(given)
    assert table.schema.likelihood.transform == "arcsine"
    with pytest.raises(ValueError, match="se must be left out"):
        read_table(given, 1.0)
    with pytest.raises(ValueError, match="fitted on the arcsine scale"):
        read_table(0.3, 0.1, schema=table.schema)


@pytest.mark.parametrize(
    ("check", "bad"),
    [
        (checks.check_threads, [0, -1, 1.5, True, 10**6]),
        (checks.check_level, [0, 1, 95, NAN, "0.9"]),
        (checks.check_bounds, [(1, 0), (0, NAN), (1,), 3, "ab"]),
        (lambda value: checks.check_positive("h", value), [0, np.inf, None]),
        (lambda value: checks.check_choice("k", value, ["a"]), ["b", None, np.ones(2)]),
    ],
)
def test_bad_options_are_refused(check, bad):
    for value in bad:
        with pytest.raises(ValueError, match="must be"):
            check(value)


def test_arrays_load_no_data_frame_library():
    code = (
        "import sys; from empbayes.data import read_table;"
        "read_table([1, 2], 1, by=['a', 'b'], covariates=[[1], [2]]);"
        "assert not {'narwhals', 'pandas', 'pyarrow'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_an_integer_that_names_a_column_is_not_taken_for_a_number():
    frame = pd.DataFrame([[0.5, 1.0], [2.0, 3.0]])
    with pytest.raises(ValueError, match=r"estimate is 0, .* pass data\[0\]"):
        read_table(0, 1, data=frame)
    assert_array_equal(read_table(frame[0], 1.0, data=frame).se, [1, 1])


def test_a_set_of_covariates_is_refused():
    with pytest.raises(ValueError, match="covariates must be 1-D or 2-D; got set"):
        read_table([1, 2], 1.0, covariates={"x"})


@pytest.mark.parametrize("x", [["0.5", ".", "1.25", "3.5"], [0.5, ".", 1.25, 3.5]])
def test_measurements_spoilt_by_text_are_warned_of(x):
    with pytest.warns(EmpbayesWarning, match="taken as 4 categories, as it holds the text '.'"):
        read_table(np.zeros(4), 1.0, covariates={"x": x})


def test_many_rows_of_covariates_keep_their_places():
    x = np.arange(15_000.0).reshape(-1, 3)
    assert_array_equal(read_table(x[:, 0], 1.0, covariates=pd.DataFrame(x)).covariates, x)


def test_sets_do_not_pair_a_series_by_position():
    frame = pd.DataFrame({"estimate": [0.0, 10.0, 20.0], "se": 1.0}, index=list("abc"))
    sets = eb.shrink(data=frame, method="naive").hpd()
    assert sets.contains(frame.estimate).all()
    assert sets.contains("estimate").all()
    for kept in sets, pickle.loads(pickle.dumps(sets)):
        with pytest.raises(ValueError, match="different pandas indexes"):
            kept.contains(frame.estimate[::-1])


@pytest.mark.parametrize("names", [pd.Index, np.array])
def test_names_of_columns_come_in_any_array(names):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(40, 3)), columns=["estimate", "u", "v"])
    frame = frame.assign(se=1.0, a=np.arange(40) % 2, b=np.arange(40) // 20)
    schema = eb.fit(data=frame, covariates=names(["u", "v"]), by=names(["a", "b"])).schema
    assert [covariate.name for covariate in schema.covariates] == ["u", "v"]
    assert len(schema.groups) == 4


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"symmetric": "no"}, "symmetric must be True or False"),
        ({"df": True}, "df must be a column or a number"),
        ({"weights": True}, "weights must be a column or a number"),
        ({"moments": eb.Spline}, r"pass Spline\(\)"),
        ({"shape": eb.Npmle}, r"pass Npmle\(\)"),
    ],
)
def test_an_option_of_the_wrong_kind_is_not_taken_for_another_value(options, message):
    with pytest.raises(ValueError, match=message):
        eb.shrink([1.0, 2.0, 5.0], 1.0, **options)


def test_a_count_of_nodes_is_not_taken_for_a_grid():
    with pytest.raises(ValueError, match="grid must list the nodes"):
        eb.npmle([1.0, 2.0, 5.0], 1.0, grid=300)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("validate", {"methods": ["naive", "independent-gauss"], "draws": 3}),
        ("calibrated_simulation", {"methods": ["naive", "independent-gauss"], "draws": 3}),
        ("diagnose", {}),
        ("robust_intervals", {}),
        ("transfer", {}),
    ],
)
def test_every_function_finds_the_usual_columns_in_data(name, options):
    rng = np.random.default_rng(0)
    data = {"estimate": rng.normal(0, 2, 60), "se": rng.uniform(0.5, 1.5, 60)}
    function = getattr(eb, name)
    given = function(data["estimate"], data["se"], **options)
    assert function(data=data, **options).to_frame().equals(given.to_frame())
    with pytest.raises(ValueError, match="estimate and se are both required"):
        function(**options)
