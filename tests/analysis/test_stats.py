import math
import statistics

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import Trace, real

import profwidgets as pw


def stats_of(durations, name="k"):
    trace = Trace().operator("aten::idle", 1, 1).copy(1, 1)
    for duration in durations:
        trace.kernel(name, 10, duration / 1000)
    return pw.duration_stats(trace.load())


def test_all_reduce_on_two_ascend_ranks():
    [row] = pw.duration_stats(real("ascend/db-level2"), kind="collective").to_dict("records")
    assert row.pop("std_ns") == pytest.approx(36_733_280.18, abs=0.005)
    expected = {"op_type": "all_reduce", "count": 8, "mean_ns": 24_308_130.75, "sum_ns": 194_465_046}
    assert row.items() >= (expected | {"q1_ns": 2_355_391.75, "median_ns": 5_682_074, "q3_ns": 26_855_211.75}).items()


def test_grouping_by_several_columns_equals_pandas():
    profile = real("kineto/two-ranks")
    kernels = profile.events[profile.events["kind"] == "kernel"].astype({"op_type": str})
    expected = kernels.groupby(["rank", "op_type"])["duration_ns"].describe()
    found = pw.duration_stats(profile, by=["rank", "op_type"]).set_index(["rank", "op_type"]).loc[expected.index]
    np.testing.assert_allclose(found.drop(columns="sum_ns").to_numpy(float), expected.to_numpy())


def test_pooling_groups_of_one_and_empty_tables():
    [row] = pw.pool_stats([stats_of([10]), stats_of([]), stats_of([20, 30, 40]), pd.DataFrame()]).to_dict("records")
    assert row.pop("std_ns") == pytest.approx(12.9099, abs=1e-4)
    assert row == {"op_type": "k", "count": 4, "mean_ns": 25, "min_ns": 10, "max_ns": 40, "sum_ns": 100}
    assert pw.pool_stats([]).columns.tolist() == ["op_type", "count", "mean_ns", "std_ns", "min_ns", "max_ns", "sum_ns"]


@given(
    st.lists(st.lists(st.integers(0, 1000), min_size=1, max_size=4), min_size=2, max_size=3),
    st.sampled_from([0, 10**12]),
)
def test_pooling_equals_taking_the_events_together(parts, offset):
    parts = [[offset + value for value in part] for part in parts]
    together = [value for part in parts for value in part]
    row = pw.pool_stats(map(stats_of, parts)).iloc[0]
    assert (row["sum_ns"], row["count"]) == (sum(together), len(together))
    assert row["std_ns"] == pytest.approx(statistics.stdev(together), abs=1e-3)


def test_diff_ratio():
    assert [pw.diff_ratio(*pair) for pair in [(2, 3), (0, 0), (0, 5), (5, 0)]] == [1.5, 1, math.inf, 0]
    assert pw.diff_ratio([0, 0, 4], np.array([0, 1, 2])).tolist() == [1, math.inf, 0.5]
    assert pw.diff_ratio(pd.Series({"a": 2}), 4).to_dict() == {"a": 2}


@pytest.mark.parametrize("options", [{"kind": "kernels"}, {"by": "type"}])
def test_a_wrong_argument_names_the_choices(options):
    with pytest.raises(ValueError, match="Choose from"):
        pw.duration_stats(real("awkward/clean.json"), **options)
