"""What release 0.1 stored goes on giving the scores that it gave then."""

import json
import pickle
import pickletools
from pathlib import Path

import pytest
from numpy.testing import assert_allclose

import empbayes as eb
from tests.contracts.release_0_1.scoring import scores

STORED = Path(__file__).with_name("release_0_1")
EXPECTED = json.loads((STORED / "expected.json").read_text())


def load(name):
    return (eb.load if name.endswith(".json") else eb.load_pickle)(STORED / name)


def assert_as_recorded(model, name):
    found = scores(model, EXPECTED[name]["rows"])
    for summary, expected in EXPECTED[name]["scores"].items():
        assert_allclose(found[summary], expected, rtol=1e-12, atol=1e-12, err_msg=summary)


@pytest.mark.parametrize("name", EXPECTED)
def test_a_stored_model_scores_as_it_did(name):
    assert_as_recorded(load(name), name)


@pytest.mark.parametrize("name", ["regressor.pickle", "every_part.pickle"])
def test_an_old_pickle_keeps_the_record_of_its_fit(name):
    lines = EXPECTED[name]["printed"].splitlines()
    facts = [line for line in lines if line.startswith(("Rows", "Certificate", "Regressor", "1 "))]
    assert len(facts) >= 3
    assert all(line.split()[-1] in repr(load(name)) for line in facts)


@pytest.mark.parametrize("name", EXPECTED)
def test_a_new_pickle_names_no_module_inside_the_package(name, tmp_path):
    stored = pickle.dumps(load(name))
    words = [word for _, word, _ in pickletools.genops(stored) if isinstance(word, str)]
    assert [word for word in words if word.startswith("empbayes")] == ["empbayes"]
    (tmp_path / "new.pickle").write_bytes(stored)
    for model in pickle.loads(stored), eb.load_pickle(tmp_path / "new.pickle"):
        assert_as_recorded(model, name)
        assert model.schema == load(name).schema


@pytest.mark.parametrize("content", [b"", b"{}", pickle.dumps([1]), pickle.dumps(eb.Prior(1, 0))])
def test_another_file_is_not_taken_for_a_model(content, tmp_path):
    (tmp_path / "other").write_bytes(content)
    with pytest.raises(ValueError, match="does not hold a pickled Model"):
        eb.load_pickle(tmp_path / "other")
