import json
import os
import pickle
import resource
import signal
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import empbayes as eb
from bench.data import simulate
from empbayes.fitting.methods import METHODS

KEPT = Path(__file__).parents[1] / "data" / "model_v1.json"
TEXT = KEPT.read_text(encoding="utf-8")


@pytest.fixture
def path(tmp_path):
    return tmp_path / os.fsdecode("modèle.json".encode())  # in any locale


def holds(new, old):
    if not isinstance(old, dict):
        return new == old
    return all(holds(new[key], value) for key, value in old.items())


def test_the_kept_file_scores_as_its_numbers_say_and_is_written_back_whole(path):
    model = eb.load(KEPT)
    m, s = model.moments([0.1, np.e**0.5], covariates={"x": [2, 20], "kind": 2.5}, by=17)
    assert (*m, *s) == pytest.approx((1, 5, 1, 1))  # se is held at its range, and m at its bound
    _, s = model.moments(np.e**0.5, covariates={"x": [0, 9], "kind": 2.5}, by="Zürich")
    assert np.log(s**2) == pytest.approx(
        [0.5 + 1.5**2 / 4, 0.5 + 2**2 / 4]
    )  # the index is held at 2
    model.save(path)
    assert holds(json.loads(path.read_bytes()), json.loads(TEXT) | {"version": 2})


@pytest.mark.parametrize("method", METHODS)
def test_a_reloaded_model_gives_the_same_bits(method, path):
    estimate, se, theta = simulate(300, "skewed")
    columns = {"by": np.arange(300) % 2, "df": 5 + np.arange(300) % 7}
    if method != "naive":
        columns["covariates"] = {"x": theta + estimate, "kind": np.tile(["a", "b", "c"], 100)}
    post = eb.shrink(estimate, se, method=method, **columns)
    post.model.save(path)
    again = eb.load(path).posterior(estimate, se, **columns)
    assert_array_equal([again.mean, again.sd, again.lfsr], [post.mean, post.sd, post.lfsr])
    assert again.model.coefficients == post.model.coefficients
    assert repr(again.model) == repr(post.model)


@given(st.lists(st.floats(-1e150, 1e150), min_size=1, max_size=20))
def test_every_double_survives(tmp_path_factory, values):
    path = tmp_path_factory.getbasetemp() / "doubles.json"
    prior = eb.Prior(1, [*values, -0.0, 5e-324, 1e22, 123456789012345680000.0])
    eb.Model(prior).save(path)
    assert eb.load(path).prior.locations.tobytes() == prior.locations.tobytes()


@pytest.mark.parametrize(
    "labels",
    [
        [False, True],
        [-(2**63), 2**64 - 1, 0.1, "1", 1],
        ["東京", "😀", 'a"b\\', "", "\n\x00", "[[[[[[[[[[:"],
    ],
)
def test_labels_keep_their_values_and_types(labels, path):
    by = np.repeat(np.array(labels, dtype=object), 5)
    model = eb.fit(*simulate(len(by))[:2], by=by, method="independent-gauss")
    model.save(path)
    assert repr(eb.load(path).schema) == repr(model.schema)
    assert json.loads(path.read_text(encoding="utf-8"))["groups"] == list(model.schema.groups)


def test_a_label_too_large_for_the_file_is_named(path):
    model = eb.fit([1.0, 2.0], [1.0, 1.0], by=[2**70, 2**70], method="naive")
    with pytest.raises(ValueError, match=str(2**70)):
        model.save(path)


@pytest.mark.parametrize("label", [2**70, -(2**70), "not Unicode: \udce9"])
def test_a_model_whose_labels_no_file_holds_still_scores_and_pickles(label, path):
    estimate, se, _ = simulate(40)
    columns = {"by": [label, 1] * 20, "covariates": {"kind": [label, label, 1, 1] * 10}}
    post = eb.shrink(estimate, se, method="independent-gauss", **columns)
    again = pickle.loads(pickle.dumps(post.model))
    assert set(again.priors) == {1, label}
    assert_array_equal(again.posterior(estimate, se, **columns).mean, post.mean)
    with pytest.raises(ValueError, match=r"64 bits|surrogates"):
        again.save(path)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (TEXT, "", "not JSON"),
        (TEXT, "[1]", "not a model file"),
        (TEXT, "[" * 100_000, "nests"),
        (TEXT, "[" + "[]," * 1_000_001 + "0]", "over a million"),
        (TEXT[-200:], "", "truncated"),
        ('"version":1', '"version":3,"new":0', "version 3.*newer"),
        ('"by":"zone"', '"by":"zone","by":"zone"', "repeats a key"),
        ('"by":"zone"', '"by":"zone","code":"x"', 'unknown key "code"'),
        ('"by":"zone",', "", 'must have the key "by"'),
        ('"weights":[0.25,0.75', '"weights":[-0.25,1.25', "weights .* got -0.25"),
        ('"weights":[0.25', '"weights":[0.5', "sum to 1"),
        ('"weights":[0.25', '"weights":["nan"', "weights .* got nan"),
        ('"weights":[0.25', '"weights":[NaN', "not JSON"),
        ('"weights":[0.25', '"weights":[1e999', "overflow"),
        ('"scales":[0.0,0.5', '"scales":[0.0,null', r"priors.scales\[1\] must be a number"),
        ('"scales":[0.0,', '"scales":[', "priors.scales must have 5 values"),
        ('"sizes":[2', '"sizes":[1000000000000', "priors.sizes must add up"),
        ('"sizes":[2', '"sizes":[-2', r"priors.sizes\[0\] must be an integer"),
        ('"pieces":2', '"pieces":1000000000000', "pieces"),
        ('"pieces":2', '"pieces":1000000', "breaks must have"),
        ('"breaks":[-1.0', '"breaks":[0.5', "must not decrease"),
        ('"input":1', '"input":2', "not one of the covariates"),
        ('"input":0', '"input":"index"', "must not read itself"),
        ('"input":0', '"input":"se"', "log_se"),
        ('"floor":[0.01,0.01]', '"floor":[]', "must have 0 values"),
        ('"trend":[-0.5', '"trend":[1e9', "trend must be from -10 to 10"),
        ('"link":"exp"', '"link":"log"', "moments.link"),
        ('"bin_breaks":[0.0,1.0]', '"bin_breaks":[]', "bins' breaks"),
        ('"groups":[17,"Zürich","no rows"]', '"groups":[17]', "must have a label"),
        ('"no rows"', "17", "distinct"),
        ('"no rows"', "17.0", "distinct"),
        ('"rows":[60,40]', '"rows":[60]', "rows must have 2"),
    ],
    ids=lambda text: text[:24],
)
def test_a_bad_file_is_refused_with_its_cause(path, old, new, message):
    assert old in TEXT
    path.write_text(TEXT.replace(old, new, 1), encoding="utf-8")
    with pytest.raises(ValueError, match=f"modèle.json: .*{message}"):
        eb.load(path)


def test_a_file_that_an_editor_has_saved_still_loads(path):
    text = json.dumps(json.loads(TEXT), indent=2, sort_keys=True).replace("\n", "\r\n")
    path.write_bytes(text.encode("utf-8-sig"))
    assert repr(eb.load(path)) == repr(eb.load(KEPT))


@pytest.mark.parametrize("encoding", ["utf-16", "latin-1"])
def test_another_encoding_is_refused(path, encoding):
    path.write_bytes(TEXT.encode(encoding))
    with pytest.raises(ValueError, match="UTF-8"):
        eb.load(path)


def test_a_huge_file_is_refused_unread(path):
    path.touch()
    os.truncate(path, 2**29 + 1)
    with pytest.raises(ValueError, match="larger than 512 MiB"):
        eb.load(path)


def test_the_systems_refusals_are_os_errors(tmp_path):
    with pytest.raises(FileNotFoundError, match="absent"):
        eb.load(tmp_path / "absent")
    with pytest.raises(FileNotFoundError, match="absent"):
        eb.load(KEPT).save(tmp_path / "absent" / "model.json")
    with pytest.raises(IsADirectoryError):
        eb.load(tmp_path)
    with pytest.raises(ValueError, match="regular file"):
        eb.load(KEPT).save(tmp_path)


def test_a_write_that_fails_part_way_leaves_the_old_file(path):
    path.write_text("old")
    model = eb.load(KEPT)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            model.save(path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert path.read_text() == "old"
    assert list(path.parent.iterdir()) == [path]


def test_saving_keeps_a_link_and_the_permissions(path):
    path.touch(0o600)
    link = path.with_name("current.json")
    link.symlink_to(path)
    eb.load(KEPT).save(link)
    assert link.is_symlink()
    assert path.stat().st_mode & 0o777 == 0o600
    assert eb.load(path).method == "example"


@pytest.mark.parametrize("kept", sorted(KEPT.parent.glob("models_v2/*.json")), ids=lambda p: p.stem)
def test_kept_files_of_version_2_are_written_back_whole(kept, path):
    eb.load(kept).save(path)
    assert holds(json.loads(path.read_bytes()), json.loads(kept.read_bytes()))
