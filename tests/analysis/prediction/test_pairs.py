"""The published errors on real before-and-after recordings must not grow."""

import pytest
from analysis.prediction.recorded_pairs import accuracy


@pytest.mark.newest_only("it tests the solver, which is integer arithmetic")
def test_replay_predicts_the_recorded_pairs_better_than_subtraction():
    table = accuracy().set_index("pair")
    errors = table[["error", "subtraction_error"]].abs()
    assert len(table) >= 6
    assert errors["error"].mean() < 0.02 < errors["subtraction_error"].median() / 2
    assert errors["error"].max() < 0.05
    hidden = table[table.index.str.contains("hidden")]
    assert len(hidden) >= 2
    assert (hidden["predicted_ms"] / hidden["before_ms"]).between(0.98, 1).all()
