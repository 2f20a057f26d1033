"""When a source computes its batches, and what a fit therefore holds in memory."""

import tracemalloc

import numpy as np
import pytest

import empbayes as eb
from empbayes.data import Source


def calls_in_three_passes(parts, build):
    calls = []
    source = build(Source(parts), lambda part: calls.append(part) or 2 * part)
    assert [source.reduce(int) for _ in range(3)] == [2 * sum(parts)] * 3
    return len(calls) / len(parts)


def test_a_change_is_made_on_each_pass_unless_it_is_kept():
    assert calls_in_three_passes([1, 2], lambda source, f: source.map(f)) == 3
    assert calls_in_three_passes([1, 2], lambda source, f: source.map(f, keep=True)) == 1
    assert calls_in_three_passes([1], lambda source, f: source.map_to_copies(f)) == 1


def test_copies_of_the_rows_are_never_kept():
    assert calls_in_three_passes([1, 2], lambda s, f: s.map_to_copies(f).map(int, keep=True)) == 3


@pytest.mark.parametrize("options", [{"df": 8}, {"symmetric": True}])
def test_an_option_that_copies_rows_takes_at_most_twice_the_memory(options, monkeypatch):
    monkeypatch.setattr("empbayes.data.dataset._RUN_ROWS", 1 << 14)
    rng = np.random.default_rng(0)
    se = rng.uniform(0.5, 1.5, 1 << 17)
    estimate = rng.normal(0, np.hypot(1, se))

    def peak(rows, **options):
        tracemalloc.start()
        eb.fit(estimate[:rows], se[:rows], moments="constant", shape="npmle", **options)
        highest = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return highest

    peak(100, **options)  # loads the modules
    assert peak(None, **options) <= 2 * peak(None)
