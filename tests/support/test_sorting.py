import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from empbayes._core import sorting

SMALL_INTEGERS = st.lists(st.integers(-3, 40), max_size=300).map(lambda items: np.array(items, int))


@given(SMALL_INTEGERS)
def test_rows_keep_their_order_within_a_group(codes):
    assert_array_equal(sorting.by_group(codes.astype(np.int32)), np.argsort(codes, kind="stable"))


@given(SMALL_INTEGERS, SMALL_INTEGERS)
def test_counts_are_those_of_a_binary_search(table, values):
    table = np.sort(table).astype(float)
    assert_array_equal(sorting.count_at_most(table, values, 0), table.searchsorted(values, "right"))


def test_columns_of_any_stride_are_gathered():
    rng = np.random.default_rng(0)
    matrix, order = rng.normal(size=(40_000, 3)), rng.permutation(40_000)
    columns = [matrix[:, 1], matrix[::-1, 2], np.broadcast_to(1.0, 40_000), matrix[:, 0].copy()]
    assert_array_equal(sorting.gather_columns(columns, order, 2), np.array(columns)[:, order])


@given(st.lists(st.tuples(st.integers(0, 60), st.integers(0, 60)), max_size=80))
def test_tallies_count_the_ends_and_the_open_intervals(pairs):
    lower, upper = np.sort(np.array(pairs, float).reshape(-1, 2)).T
    ends = np.append(lower, upper)
    expected = [
        (t, np.sum(ends <= t), np.sum(ends == t), np.sum((lower <= t) & (t < upper)))
        for t in np.unique(ends)
    ]
    every, some = (sorting.tally_ends(np.sort(lower), np.sort(upper), each) for each in (99, 0.1))
    assert_array_equal(every, np.ravel(expected))
    kept = set(map(tuple, some.reshape(-1, 4)))
    assert {row for row in expected if row[2] > 1} <= kept <= set(expected)
