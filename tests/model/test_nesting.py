import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from support import Trace

from profwidgets.model import links
from profwidgets.model.intervals import Intervals

spans = st.lists(st.tuples(st.integers(1, 40), st.integers(0, 25)), min_size=1, max_size=25)


@given(spans, st.randoms())
def test_parent_is_the_last_starting_event_that_contains_it(drawn, random):
    trace = Trace()
    for start, duration in drawn:
        trace.operator("aten::op", start, duration, tid=random.choice([1, 2]))
    events = trace.load().events
    rows = list(zip(events["lane"], events["start_ns"], events["start_ns"] + events["duration_ns"], strict=True))
    for row, (lane, start, end) in enumerate(rows):
        around = [r for r, other in enumerate(rows[:row]) if other[0] == lane and other[1] <= start and end <= other[2]]
        assert events["parent"][row] == max(around, default=-1)


@given(spans, spans)
def test_intervals_equal_sets_of_instants(drawn, windows):
    def intervals(pairs):
        starts, durations = np.array(sorted(pairs)).T
        return Intervals(starts, starts + durations)

    covered = {time for start, duration in drawn for time in range(start, start + duration)}
    expected = [len(covered & set(range(start, start + duration))) for start, duration in sorted(windows)]
    assert intervals(drawn).length_within(intervals(windows)).tolist() == expected
    holding = [
        max((i for i, (start, length) in enumerate(sorted(drawn)) if start <= time < start + length), default=-1)
        for time in range(70)
    ]
    assert intervals(drawn).innermost_at(np.arange(70)).tolist() == holding


def test_deep_stacks_give_the_same_answers_as_a_walk():
    rows = np.arange(100)
    stack = Intervals(rows, 200 - rows)
    assert stack.innermost_at(np.arange(201)).tolist() == [*range(100), *range(99, -2, -1)]
    assert links.nearest(rows - 1, rows % 60 == 30, np.append(rows, -1)).tolist() == [-1] * 30 + [30] * 60 + [
        90
    ] * 10 + [-1]


def test_a_repeated_id_links_to_its_latest_use_or_else_its_first():
    known = {"known_ids": np.array([5, 5, 9]), "known_times": np.array([10, 30, 10])}
    assert links.look_up(np.array([5, 5, 5, 7, 9]), np.array([20, 30, 1, 20, 99]), **known).tolist() == [0, 1, 0, -1, 2]


def test_equal_times_nest_in_the_order_of_calls():
    trace = (
        Trace()
        .operator("aten::inner", 10, 5, **{"External id": 2})
        .operator("aten::outer", 10, 5, **{"External id": 1})
    )
    events = trace.kernel("k", 30, 1, launched=11).load().events
    assert events["name"].tolist()[:2] == ["aten::outer", "aten::inner"]
    assert events["op_type"].iloc[-1] == "aten::inner"
