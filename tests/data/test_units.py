"""Rows keep their ids and their frame, and other tables are matched to them by name."""

import dataclasses
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal

import empbayes as eb

RNG = np.random.default_rng(0)
K = 40
IDS = [f"s{k:02}" for k in range(K)]
X = RNG.normal(size=K)
SCHOOLS = pd.DataFrame({"school": IDS, "x": X, "zone": ["a", "b"] * (K // 2)})
PUPILS = SCHOOLS.loc[RNG.permutation(np.repeat(np.arange(K), 30))].reset_index(drop=True)
PUPILS["hours"] = RNG.normal(size=len(PUPILS))
PUPILS["y"] = 0.4 * PUPILS.x * PUPILS.hours + RNG.normal(size=len(PUPILS))
SHUFFLED = SCHOOLS.sample(frac=1, random_state=1)
KINDS = [pd.DataFrame, pl.from_pandas, lambda frame: pa.table(frame.to_dict("list"))]


def slopes(data=PUPILS, group="school"):
    return eb.ols_by_group("y", ["hours"], group, data=data)


def shrink(estimates, **options):
    return eb.shrink(estimates, method="independent-gauss", **options)


@pytest.fixture(scope="module")
def expected():
    return shrink(slopes(), covariates=X)


@pytest.mark.parametrize("kind", KINDS)
def test_results_carry_the_ids(kind):
    made = slopes(kind(PUPILS))
    post = pickle.loads(pickle.dumps(shrink(made)))
    others, own = made.split("s07")
    each = eb.transfer(made, target="leave-one-out")
    for result in (post, post.ranks(), each):
        assert np.asarray(result.to_frame()["school"]).tolist() == IDS
        assert "s03" in repr(result)
    assert np.asarray(eb.transfer(others, target=own).to_frame()["school"]).tolist() == ["s07"]
    ticks = eb.plots.caterpillar(post, Figure().subplots()).get_yticklabels()
    assert [tick.get_text() for tick in ticks] == [IDS[k] for k in np.argsort(-post.mean)]


@pytest.mark.parametrize(
    "data",
    [
        *(kind(SHUFFLED) for kind in KINDS),
        SHUFFLED.to_dict("list"),
        SHUFFLED.set_index("school"),
        SHUFFLED.set_index("school").rename_axis(None),
        SHUFFLED.rename(columns={"school": "id"}).reset_index(drop=True),
        pd.concat([SHUFFLED, pd.DataFrame({"school": ["other"], "x": [9.0]})]),
        PUPILS,
    ],
)
def test_data_is_joined_on_the_ids(data, expected):
    post = shrink(slopes(), data=data, covariates="x")
    assert_allclose(post.mean, expected.mean)
    assert_allclose(expected.model.posterior(slopes(), data=data, covariates="x").mean, post.mean)
    best = expected.select(top=3, within=SCHOOLS.zone.to_numpy())
    assert_array_equal(post.select(top=3, within="zone"), best)
    assert_array_equal(expected.select(top=3, within="zone", data=data), best)


def test_series_are_joined_on_their_index(expected):
    indexed, renumbered = SHUFFLED.set_index("school"), SHUFFLED.reset_index(drop=True)
    for given in (indexed.x, indexed[["x"]], [indexed.x], {"x": indexed.x}):
        assert_allclose(shrink(slopes(), covariates=given).mean, expected.mean)
    assert_allclose(shrink(slopes(), data=renumbered, covariates=renumbered.x).mean, expected.mean)
    assert_array_equal(expected.cdf(indexed.x), expected.cdf(X))


def test_ids_of_several_columns_and_of_other_types(expected):
    def keyed(frame):
        number = frame.school.str[1:].astype(int)
        day = pd.Timestamp("2024-01-01") + pd.to_timedelta(number // 5, "D")
        return frame.drop(columns="school").assign(day=day, site=number % 5 + 2**60)

    post = shrink(slopes(keyed(PUPILS), ["day", "site"]), data=keyed(SHUFFLED), covariates="x")
    merged = keyed(SCHOOLS).merge(post.to_frame())
    assert_allclose(merged.posterior_mean, expected.mean)


def test_a_table_that_cannot_be_joined_is_an_error():
    polars = pl.from_pandas(SHUFFLED)
    twice = SHUFFLED.rename(columns={"school": "id"}).assign(rival=IDS)
    for data, covariates, message in [
        (SCHOOLS.drop(index=3), "x", r"no row for the groups \['s03'\]"),
        (PUPILS, "hours", "'hours' needs one value for each group"),
        (polars, polars["x"], "order of data or of the groups"),
        (twice, "x", r"any of \['id', 'rival'\]"),
    ]:
        with pytest.raises(ValueError, match=message):
            shrink(slopes(), data=data, covariates=covariates)


@pytest.mark.parametrize("kind", [pl.DataFrame, pa.table])
def test_null_rows_give_nulls(kind):
    data = kind({"estimate": [None, *X], "se": [1.0] * (K + 1)})
    post = shrink(None, data=data)
    for result in (post, post.ranks(), eb.robust_intervals(data=data)):
        assert pl.DataFrame(result.to_frame()).null_count().min_horizontal().item() == 1
    top = pl.DataFrame(post.to_frame()).top_k(1, by="posterior_mean")
    assert top["posterior_mean"].item() == np.nanmax(post.mean)


def test_covariates_are_matched_by_name_in_any_case():
    x, z, noise = RNG.normal(size=(3, K))
    y, zone = x - 2 * z + noise, SCHOOLS.zone
    post = shrink(eb.estimates(y, 1.0), covariates={"x": x, "z": z}, by=zone)
    new = pd.DataFrame({"Z": z, "X": x, "ZONE": zone})
    for given in (new[["Z", "X"]], [new.Z, new.X], np.c_[x, z], pd.DataFrame(np.c_[x, z])):
        assert_array_equal(post.model.posterior(y, 1.0, covariates=given, by=zone).mean, post.mean)
    assert_array_equal(post.model.posterior(y, 1.0, data=new).mean, post.mean)
    for given in ({"a": x, "b": z}, {"x": x, "b": z}, [new.Z, x]):
        with pytest.raises(ValueError, match=r"the model needs \['x', 'z'\]"):
            post.model.posterior(y, 1.0, covariates=given, by=zone)


@pytest.mark.parametrize("kind", KINDS)
def test_names_work_after_counts_from_a_frame(kind):
    trials = RNG.integers(50, 200, K)
    data = kind(SCHOOLS.assign(k=RNG.binomial(trials, RNG.beta(5, 10, K)), n=trials))
    post, zone = shrink(eb.proportions("k", "n", data=data)), SCHOOLS.zone.to_numpy()
    by_name = post.select(top=0.3, within="zone", size="n")
    assert_array_equal(by_name, post.select(top=0.3, within=zone, size=trials))
    assert_array_equal(post.ranks(within="zone").rank, post.ranks(within=zone).rank)
    ticks = eb.plots.caterpillar(post, Figure().subplots(), labels="school").get_yticklabels()
    assert ticks[0].get_text() == IDS[np.argmax(post.mean)]
    assert type(post.to_frame()) is type(data)


def test_a_cutoff_for_each_row():
    cost = np.r_[np.nan, RNG.normal(size=K - 1)]
    data = {"estimate": 3 * X, "se": np.ones(K), "cost": cost}
    post = shrink(None, data=data)
    passing = post.mean > cost
    assert_array_equal(post.select(above=cost), passing)
    assert_array_equal(post.select(below="cost"), post.mean < cost)
    assert_array_equal(post.select(above="cost", probability=0.9), post.sf(cost) >= 0.9)
    cost[np.argmax(post.mean)] = 100  # the cap is filled from the rows that pass
    best = np.argsort(np.where(post.mean > cost, -post.mean, np.inf))[:3]
    assert_array_equal(np.flatnonzero(post.select(top=3, above=cost)), np.sort(best))


def test_embedding_needs_only_a_plain_import():
    code = "import empbayes; print(empbayes.embedding.__name__)"
    assert subprocess.check_output([sys.executable, "-c", code]).strip() == b"empbayes.embedding"


CODES = PUPILS.school.str[1:].astype(int).to_numpy()
TIMES = pd.date_range("2024-03-01", periods=K, tz="Europe/Paris")[CODES]


@pytest.mark.parametrize(
    ("kind", "ids"),
    [
        (pd.DataFrame, pd.Categorical(PUPILS.school, IDS[::-1], ordered=True)),
        (pd.DataFrame, pd.array(CODES, "Int16")),
        (pd.DataFrame, TIMES),
        (pl.DataFrame, pl.Series(PUPILS.school.tolist(), dtype=pl.Enum(IDS))),
        (pl.DataFrame, pl.Series(CODES).cast(pl.Decimal(9, 2))),
        (pa.table, pa.array(TIMES)),
        (pa.table, pa.array(PUPILS.school.tolist()).dictionary_encode()),
        (pa.table, pa.array(PUPILS.school.tolist(), pa.string_view())),
        (pa.table, pa.array([bytes([code] * 16) for code in CODES], pa.uuid())),
    ],
)
def test_ids_keep_their_type(kind, ids):
    def described(frame):
        column = frame["id"]
        if kind is pa.table:
            return column.type, set(column.to_pylist())
        return column.dtype, set(column.to_list())

    data = kind({"id": ids, "y": PUPILS.y.to_numpy(), "hours": PUPILS.hours.to_numpy()})
    made = slopes(data, "id")
    for result in (made, pickle.loads(pickle.dumps(shrink(made)))):
        assert described(result.to_frame()) == described(data)
    others, own = (described(each.to_frame())[1] for each in made.split(made.group[3]))
    assert len(own) == 1
    assert others | own == described(data)[1]


def test_sets_keep_the_ids():
    made = slopes()
    far = np.arange(K) == 0
    odd = dataclasses.replace(made, estimate=made.estimate + 2000 * far, se=made.se + 50 * far)
    with pytest.warns(eb.EmpbayesWarning, match="the region is empty"):
        replaced = eb.transfer(made, target=odd)
    for sets in (shrink(made).hpd(), replaced.sets):
        assert "s03" in repr(sets)
        assert sets.contains(pd.Series(sets.lower, IDS)[::-1]).all()


@pytest.mark.parametrize("kind", KINDS)
def test_the_ids_can_be_named_without_data(kind):
    made = slopes(kind(PUPILS), ["zone", "school"])
    for named in ({"by": "zone"}, {"covariates": ["zone"]}):
        post = shrink(made, **named)
        assert_array_equal(post.mean, shrink(made, data=SCHOOLS, **named).mean)
        assert_array_equal(post.model.posterior(made).mean, post.mean)
    assert shrink(made).select(top=3, within="zone").sum() == 6
    with pytest.warns(eb.EmpbayesWarning, match="nothing is shrunk"):
        eb.shrink(slopes(kind(PUPILS)), by="school")


@pytest.mark.parametrize("argument", ["covariates", "by"])
def test_other_names_ask_for_data(argument):
    with pytest.raises(ValueError, match=r"if \['zone'\] names columns, pass the table .* data="):
        shrink(slopes(), **{argument: ["zone"]})
