"""Large profiles are worked on a block of rows at a time. Here blocks are tiny, so that small inputs have many."""

from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import data, load_quietly

import profwidgets as pw
from profwidgets.analysis import grouping
from profwidgets.model import arrays


def answers(name):
    run = load_quietly(data(name), cache=False)
    predicted = pw.what_if(
        run, pw.Scale(0.7, ranks=run.ranks[0]), pw.RemoveLaunchOverhead(), pw.Scale(2, kind="kernel")
    )
    diff = pw.compare(run, predicted)
    tables = [diff.causes, diff.kernels, diff.operators, diff.modules, diff.communication]
    return [run.events, predicted.events, pw.critical_path(predicted), pw.findings(run), *tables]


@pytest.mark.parametrize("name", ["ascend/text-level2", "kineto/alexnet", "kineto/two-ranks"])
@pytest.mark.newest_only("it repeats other tests with smaller blocks")
def test_the_size_of_a_block_changes_no_answer(name):
    with patch.object(arrays, "BLOCK_ROWS", 10**9):
        expected = answers(name)
    with patch.object(arrays, "BLOCK_ROWS", 101):
        for found, whole in zip(answers(name), expected, strict=True):
            pd.testing.assert_frame_equal(found, whole, check_exact=True)


@given(st.lists(st.tuples(*[st.sampled_from([0, 1, 5, 2**31 - 1])] * 3), max_size=40), st.integers(1, 9))
def test_groups_are_those_of_pandas(rows, block_rows):
    table = pd.DataFrame(rows, columns=list("abc"), dtype=np.int32)
    groups = table.groupby(list("abc"), sort=False)
    with patch.object(arrays, "BLOCK_ROWS", block_rows):
        codes, size = arrays.combined_codes(*table.to_numpy().T)
        assert (codes.tolist(), size) == (groups.ngroup().tolist(), groups.ngroups)
        assert grouping.ordinals(codes, size).tolist() == groups.cumcount().tolist()
        assert arrays.count_by(codes, size).tolist() == groups.size().tolist()
        assert [own.tolist() for own in arrays.split_by(codes, np.arange(len(codes)))] == [
            own.index.tolist() for _, own in groups
        ]


def test_writing_to_a_plain_table_leaves_its_source_alone():
    source = pd.DataFrame({"name": pd.Categorical(["a", "b"]), "time_ns": [1, 2]})
    table = grouping.plain(source)
    table.loc[0] = ["c", 9]
    assert source.to_dict("list") == {"name": ["a", "b"], "time_ns": [1, 2]}


def test_a_long_plain_table_keeps_its_columns_and_rows_in_order():
    rows = np.arange(2 * arrays.BLOCK_ROWS + 1)
    expected = pd.DataFrame({"name": (rows % 7).astype(str), "time_ns": rows, "lane": (rows % 3).astype(str)})
    source = expected.astype({"name": "category", "lane": "category"}).set_axis(rows[::-1])
    pd.testing.assert_frame_equal(grouping.plain(source), expected)
