"""What release 0.1 stored goes on giving the scores that it gave then."""

import json
from pathlib import Path

import pytest
from numpy.testing import assert_allclose

import empbayes as eb
from tests.contracts.release_0_1.scoring import scores

STORED = Path(__file__).with_name("release_0_1")
EXPECTED = json.loads((STORED / "expected.json").read_text())


@pytest.mark.parametrize("name", [name for name in EXPECTED if name.endswith(".json")])
def test_a_stored_model_scores_as_it_did(name):
    found = scores(eb.load(STORED / name), EXPECTED[name]["rows"])
    for summary, expected in EXPECTED[name]["scores"].items():
        assert_allclose(found[summary], expected, rtol=1e-12, atol=1e-12, err_msg=summary)
