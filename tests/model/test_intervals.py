"""The interval algebra against sets of whole numbers."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from profwidgets.model.intervals import Intervals

SPANS = st.lists(st.tuples(st.integers(0, 40), st.integers(0, 12)), max_size=8)


def intervals(spans):
    starts, lengths = np.array(spans, dtype=np.int64).reshape(-1, 2).T
    return Intervals(starts, starts + lengths)


def instants(found):
    return [time for start, end in zip(found.starts, found.ends, strict=True) for time in range(start, end)]


@given(SPANS, SPANS)
def test_union_intersection_and_subtraction(first, second):
    a, b = intervals(first), intervals(second)
    in_a, in_b = set(instants(a)), set(instants(b))
    assert instants(a | b) == sorted(in_a | in_b)
    assert instants(a & b) == sorted(in_a & in_b)
    assert instants(a - b) == sorted(in_a - in_b)
    assert a.total_length() == len(in_a)


@given(SPANS)
def test_depth(spans):
    held = instants(intervals(spans))
    assert intervals(spans).depth_at(np.arange(60)).tolist() == [held.count(time) for time in range(60)]
