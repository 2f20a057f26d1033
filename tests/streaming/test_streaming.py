import os
import pickle
from decimal import Decimal

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal

import empbayes as eb
from empbayes.data import open_dataset
from empbayes.fitting.methods import METHODS
from empbayes.streaming import arrow, dataset

ROWS = 3000
COLUMNS = {"covariates": ["x", "kind"], "by": "zone", "weights": "w"}
QUICK = {"method": "independent-gauss"}


@pytest.fixture(autouse=True)
def small_parts(monkeypatch):
    monkeypatch.setattr(arrow, "PART_BYTES", 1)
    monkeypatch.setattr(dataset, "MOST_VALUES_HELD", 0)


@pytest.fixture(scope="module")
def frame():
    """No part is like the whole: groups, categories and weights drift, and 500 rows are missing."""
    rng = np.random.default_rng(0)
    se, x = np.exp(rng.normal(-0.5, 0.5, ROWS)), rng.normal(size=ROWS)
    theta = np.log(se) + 0.5 * x + rng.gamma(2, 0.5, ROWS)
    position = np.arange(ROWS) / ROWS + rng.normal(0, 0.1, ROWS)
    frame = pd.DataFrame({"estimate": rng.normal(theta, se), "se": se, "x": x})
    frame["zone"] = np.where(position < 0.6, "south", "north")
    frame["kind"] = np.where(position < 0.75, rng.choice(["b", "c"], ROWS), "a")
    frame["w"] = np.exp(position)
    frame["dof"] = rng.integers(4, 30, ROWS)
    frame.loc[1000:1499, "estimate"] = np.nan
    return frame


def save(frame, folder):
    for at, rows in enumerate([slice(0, 1500), slice(1500, None)]):
        part = frame[rows] if at == 0 else frame[rows].iloc[:, ::-1]
        part.to_parquet(folder / f"{at}.parquet", row_group_size=500, index=False)
    return str(folder / "*.parquet")


@pytest.fixture(scope="module")
def files(frame, tmp_path_factory):
    return save(frame, tmp_path_factory.mktemp("rows"))


def assert_same_posterior(mean, expected):
    assert_array_equal(np.isnan(mean), np.isnan(expected.mean))
    assert np.nanmax(np.abs(mean - expected.mean) / expected.sd) < 1e-3


@pytest.mark.parametrize(
    "options",
    [
        *({"method": method} for method in METHODS),
        {"covariates": ["x", "kind"], "by": "zone", "weights": "w"},
        {"method": "close-npmle", **COLUMNS},
        {"df": "dof", "symmetric": True},
    ],
    ids=str,
)
def test_a_streamed_fit_is_the_fit_in_memory(frame, files, options):
    streamed = eb.shrink("estimate", "se", data=files, **options)
    assert_same_posterior(streamed.mean, eb.shrink("estimate", "se", data=frame, **options))


def test_weights_have_mean_one_in_each_group_of_the_whole(files):
    source = open_dataset("estimate", "se", data=files, **COLUMNS).source
    parts = source.reduce(lambda batch: [(batch.counts, batch.total(np.ones(len(batch.se))))])
    rows, weight = np.sum(parts, axis=0)
    assert len(parts) == 5
    assert rows.sum() == ROWS - 500
    assert_allclose(weight, rows)


@pytest.fixture(scope="module")
def model(frame):
    return eb.fit("estimate", "se", data=frame, **COLUMNS, **QUICK)


@pytest.mark.parametrize(
    "opened", [str, lambda glob: ds.dataset(os.path.dirname(glob)).filter(ds.field("se") > 0)]
)
def test_scoring_in_batches_gives_the_same_bits(frame, files, model, opened):
    whole = model.posterior("estimate", "se", data=frame)
    streamed = model.posterior("estimate", "se", data=opened(files))
    assert_array_equal(streamed.sd, whole.sd)
    assert_array_equal(streamed.interval(0.8), whole.interval(0.8))
    assert_array_equal(streamed.to_frame()["posterior_mean"], whole.mean)
    assert_array_equal(streamed.collect().select(top=10), whole.select(top=10))
    assert [len(batch.mean) for batch in streamed.batches()] == [500] * 6


def test_a_streamed_posterior_pickles(files, model):
    streamed = model.posterior("estimate", "se", data=files)
    assert_array_equal(pickle.loads(pickle.dumps(streamed)).mean, streamed.mean)


@pytest.mark.parametrize("opened", [str, lambda glob: ds.dataset(os.path.dirname(glob))])
def test_what_cannot_stream_asks_for_a_frame(files, model, opened):
    data = opened(files)
    for call in (
        lambda: eb.validate(eb.proportions("se", "se", data=data)),
        lambda: eb.ols_by_group("estimate", "se", "se", data=data),
        lambda: eb.validate(data=data),
        lambda: model.moments(data=data),
        lambda: model.moments(1.0, data=data),
    ):
        with pytest.raises(ValueError, match="all its rows in memory"):
            call()


@pytest.mark.parametrize("streamed", [False, True])
def test_a_fit_shows_its_progress_when_asked(frame, files, capsys, streamed):
    eb.fit(data=files if streamed else frame, **QUICK)
    assert capsys.readouterr().err == ""
    eb.fit(data=files if streamed else frame, progress=True, **QUICK)
    assert "fitting" in capsys.readouterr().err


def test_a_folder_s_names_are_columns(frame, tmp_path):
    pq.write_to_dataset(pa.table(frame), tmp_path, partition_cols=["zone"])
    assert eb.fit("estimate", "se", data=tmp_path, by="zone", **QUICK).schema.groups == (
        "north",
        "south",
    )


def test_a_folder_loses_nothing(tmp_path):
    def put(folder, **columns):
        (tmp_path / "rows" / folder).mkdir(parents=True)
        pq.write_table(pa.table(columns), tmp_path / "rows" / folder / "0.parquet")

    put("fips=01001/year=2020", estimate=pa.array([1], pa.float32()), se=[1])
    put("fips=01003/year=__HIVE_DEFAULT_PARTITION__", se=[0.5], estimate=[0.1])
    (tmp_path / "rows" / "_SUCCESS").touch()
    eb.shrink(data=tmp_path / "rows", method="naive").write(tmp_path / "out.parquet", ["mean"])
    assert pq.read_table(tmp_path / "out.parquet").to_pydict() == {
        "estimate": [1, 0.1],
        "se": [1, 0.5],
        "fips": ["01001", "01003"],
        "year": [2020, None],
        "posterior_mean": [1, 0.1],
    }
    put("fips=01005/year=2020", effect=[1.0], se=[1.0])
    with pytest.raises(ValueError, match="has the columns"):
        eb.fit(data=tmp_path / "rows")


def test_collected_rows_can_name_other_columns(frame, files, model):
    options = {"top": 0.1, "within": "dof", "size": "w"}
    for data in (files, dd.from_pandas(frame, npartitions=3)):
        chosen = model.posterior(data=data).collect().select(**options)
        assert_array_equal(chosen, model.posterior(data=frame).select(**options))


@pytest.mark.parametrize("name", ["out.parquet", "out.csv"])
def test_partitions_with_and_without_gaps_are_written_alike(frame, model, tmp_path, name):
    rows = dd.from_map(lambda part: part, [frame[:5], frame.iloc[[6, 7, 12]]], meta=frame[:0])
    model.posterior(data=rows).write(tmp_path / name, ["mean"])
    found = (pd.read_parquet if name.endswith("parquet") else pd.read_csv)(tmp_path / name)
    assert list(found) == [*frame, "posterior_mean"]
    assert_allclose(found.posterior_mean, model.posterior(data=rows.compute()).mean)


@pytest.mark.parametrize("name", ["out.parquet", "out.csv.gz"])
def test_written_files_hold_the_data_and_the_results(frame, files, model, tmp_path, name):
    model.posterior("estimate", "se", data=files).write(tmp_path / name, ["mean", "lfsr"])
    found = (pd.read_parquet if name.endswith("parquet") else pd.read_csv)(tmp_path / name)
    whole = model.posterior("estimate", "se", data=frame)
    pd.testing.assert_frame_equal(found, frame.assign(posterior_mean=whole.mean, lfsr=whole.lfsr))


def test_a_bad_row_is_counted_from_the_start_and_spares_the_old_file(frame, model, tmp_path):
    bad = frame.assign(se=frame.se.mask(frame.index.isin([2700, 2100]), -1.0))
    files, old = save(bad, tmp_path), tmp_path / "old.csv"
    old.write_text("old")
    with pytest.raises(ValueError, match="se must not be negative; row 2100 is -1"):
        model.posterior("estimate", "se", data=files).write(old)
    assert old.read_text() == "old"
    assert len(os.listdir(tmp_path)) == 3
    for data in (files, dd.from_pandas(bad, npartitions=20)):
        with pytest.raises(ValueError, match="row 2100 is -1"):
            eb.fit("estimate", "se", data=data, **QUICK)


def test_what_cannot_be_streamed_says_so(files, model, tmp_path):
    streamed = model.posterior("estimate", "se", data=files)
    with pytest.raises(AttributeError, match=r"\.collect\(\)\.select"):
        streamed.select(top=3)
    with pytest.raises(ValueError, match="svalue ranks all the rows"):
        streamed.write(tmp_path / "out.csv", ["svalue"])
    with pytest.raises(ValueError, match="weights must be the name of a column"):
        eb.fit("estimate", "se", data=files, weights=np.ones(ROWS))
    with pytest.raises(ValueError, match="no such file"):
        eb.fit("estimate", "se", data=tmp_path / "*.parquet")
    (tmp_path / "rows.csv").write_text("estimate,se\n1,1\n")
    with pytest.raises(ValueError, match=r"rows\.csv' as Parquet"):
        eb.fit("estimate", "se", data=tmp_path / "rows.csv")


def test_shuffled_partitions_are_never_paired_across_passes(frame, model, tmp_path):
    rows = dd.from_pandas(frame, npartitions=6).shuffle("dof", shuffle_method="disk")
    streamed, whole = model.posterior(data=rows), model.posterior(data=frame)
    for call in (
        lambda: streamed.mean,
        streamed.collect,
        lambda: streamed.write(tmp_path / "a.csv"),
    ):
        with pytest.raises(ValueError, match=r"pass data\.persist\(\)"):
            call()
    assert_array_equal(streamed.to_frame().compute().sort_index().posterior_mean, whole.mean)
    assert_same_posterior(eb.fit(data=rows, **COLUMNS, **QUICK).posterior(data=frame).mean, whole)
    held = rows.persist()
    assert_array_equal(model.posterior(data=held).mean, whole.mean[held.compute().index])


def test_only_shuffles_that_lose_the_order_are_refused(frame, model):
    rows = dd.from_pandas(frame, npartitions=6)
    for shuffled in rows.shuffle("dof"), rows.shuffle("dof", shuffle_method="p2p"):
        with pytest.raises(ValueError, match="holds a shuffle"):
            model.posterior(data=shuffled).collect()
    centred = rows.assign(estimate=rows.estimate - rows.estimate.mean())
    for ordered in centred, rows.shuffle("dof", shuffle_method="tasks"):
        expected = model.posterior(data=ordered.compute()).mean
        assert_allclose(model.posterior(data=ordered).mean, expected)


def test_partitions_of_other_types_are_written_whole_or_refused(tmp_path):
    def write(*columns):
        parts = [pd.DataFrame({"estimate": 1.0, "se": 1.0, "note": each}) for each in columns]
        rows = dd.from_map(lambda part: part, parts, meta=parts[0][:0], enforce_metadata=False)
        eb.shrink(data=rows, method="naive").write(tmp_path / "out.parquet")
        return pq.read_table(tmp_path / "out.parquet")["note"].to_pylist()

    many = [str(level) for level in range(200)]
    assert write(pd.Categorical(["a"]), pd.Categorical(many)) == ["a", *many]
    assert write([0.5], [1]) == [0.5, 1]
    with pytest.raises(ValueError, match="'note' is float in the first part and double"):
        write(np.float32([0.5]), [0.1])


def test_string_views_are_streamed_and_written(tmp_path):
    table = pa.table({"estimate": [1.0], "se": [1.0], "id": pa.array(["01"], pa.string_view())})
    eb.shrink(data=ds.dataset(table), method="naive").write(tmp_path / "out.parquet")
    assert pq.read_table(tmp_path / "out.parquet")["id"].to_pylist() == ["01"]


def test_decimals_are_not_rounded_to_another_file_s_floats(tmp_path):
    for at, cost in enumerate([[Decimal("123456789.123")], pa.array([1], pa.float32())]):
        pq.write_table(pa.table({"estimate": [1], "se": [1], "cost": cost}), tmp_path / f"{at}.pq")
    with pytest.raises(ValueError, match="'cost' holds both decimals and floats"):
        eb.fit(data=tmp_path)


def test_a_file_that_changes_between_passes_is_refused(frame, tmp_path):
    source = open_dataset("estimate", "se", data=save(frame, tmp_path)).source
    save(frame[:2000], tmp_path)
    with pytest.raises(ValueError, match="data changed during the fit"):
        source.reduce(lambda batch: 0)


def test_a_cluster_that_loses_a_worker_gives_the_fit_in_memory(frame, tmp_path):
    client_process, mark = os.getpid(), tmp_path / "lost"

    def partition(at):
        assert os.getpid() != client_process
        (tmp_path / f"read-{at}-{os.urandom(8).hex()}").touch()
        if at == 3 and len(list(tmp_path.glob("read-3-*"))) == 3:  # in the third pass
            mark.touch()
            os._exit(1)
        return frame[at * 500 : (at + 1) * 500]

    options = {"method": "independent-npmle", **COLUMNS}
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
            local_directory=str(tmp_path),
            silence_logs=50,
        ) as cluster,
        Client(cluster),
    ):
        rows = dd.from_map(partition, range(6), meta=frame[:0])
        model = eb.fit("estimate", "se", data=rows, **options)
        lazy = model.posterior("estimate", "se", data=rows).to_frame(["mean", "sd"])
        assert isinstance(lazy, dd.DataFrame)
        scored = lazy.compute()
    assert mark.exists()
    assert scored.index.equals(frame.index)
    expected = eb.shrink("estimate", "se", data=frame, **options)
    assert_same_posterior(scored.posterior_mean.to_numpy(), expected)


def test_what_all_partitions_share_is_computed_once(frame, model, tmp_path):
    def load(at):
        with open(tmp_path / "loads", "a") as log:
            print(at, file=log)
        return frame[at * 125 : (at + 1) * 125]

    rows = dd.from_map(load, range(24), meta=frame[:0])
    centred = rows.estimate - rows.estimate.mean()
    model.posterior(data=rows.assign(estimate=centred / centred.std())).write(tmp_path / "out.csv")
    assert len((tmp_path / "loads").read_text().split()) <= 3 * 24
    whole = frame.assign(estimate=(frame.estimate - frame.estimate.mean()) / frame.estimate.std())
    found = pd.read_csv(tmp_path / "out.csv").posterior_mean
    assert_allclose(found, model.posterior(data=whole).mean)
