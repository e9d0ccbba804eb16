from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import profwidgets as pw
from profwidgets.analysis import matching


def longest_by_dynamic_program(base, candidate):
    lengths = [0] * (len(candidate) + 1)
    for name in base:
        above, lengths = lengths, [0]
        for j, other in enumerate(candidate):
            lengths.append(above[j] + 1 if name == other else max(above[j + 1], lengths[j]))
    return lengths[-1]


def checked_matches(base, candidate):
    pairs = pw.match_sequences(base, candidate)
    assert [i for i in pairs["base"] if i >= 0] == list(range(len(base)))
    assert [j for j in pairs["candidate"] if j >= 0] == list(range(len(candidate)))
    matched = pairs[(pairs >= 0).all(axis="columns")]
    assert all(base[i] == candidate[j] for i, j in matched.to_numpy())
    assert len(pairs) == len(base) + len(candidate) - len(matched)
    return len(matched), pairs.attrs["optimal"]


def test_aabb_against_bba():
    assert checked_matches(list("AABB"), list("BBA")) == (2, True)


@settings(max_examples=300)
@given(
    st.lists(st.sampled_from("ABCD"), max_size=40),
    st.lists(st.sampled_from("ABCE"), max_size=40),
    st.sampled_from([2, 6, 4096]),
)
def test_equals_a_plain_dynamic_program(base, candidate, window):
    with mock.patch.object(matching, "_FIRST_WINDOW", window):
        assert checked_matches(base, candidate) == (longest_by_dynamic_program(base, candidate), True)


def test_a_block_longer_than_a_window_is_stepped_over():
    names = [f"op{n}" for n in np.random.default_rng(0).integers(500, size=30_000)]
    assert checked_matches(names, names[:5000] + names[12_000:]) == (23_000, True)


def test_past_the_limit_the_result_is_marked(monkeypatch):
    monkeypatch.setattr(matching, "MAX_WORK", 10**6)
    base, candidate = ([f"op{n}" for n in side] for side in np.random.default_rng(0).integers(50, size=(2, 9000)))
    with pytest.warns(pw.ProfileWarning, match="longer one may exist"):
        assert checked_matches(base, candidate)[1] is False
