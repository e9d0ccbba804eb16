import pandas as pd
import pytest
from analysis.prediction.laws import step_ms
from support import Trace, data, load_quietly, real, sample

import profwidgets as pw


@pytest.fixture
def view():
    return pw.WhatIf(sample("slow-rank"), pw.Scale(0.5, name="DataLoader"))


def test_the_curve_runs_through_the_recording_and_the_prediction(view):
    curve = dict(zip(view.figure.data[0].x, view.figure.data[0].y, strict=True))
    for factor in (0, 0.5, 1, 2):
        predicted = pw.what_if(sample("slow-rank"), pw.Scale(factor, name="DataLoader"))
        assert 1000 * curve[factor] == pytest.approx(step_ms(predicted))


def test_scenarios_stand_side_by_side(view):
    view.keep("half the loader")
    view.changes = [pw.EvenRanks(), pw.Scale(0.5, kind="kernel")]
    assert view.data["scenario"].tolist() == ["recorded", "half the loader", "current"]
    assert view.data["changes"].tolist() == ["", "/DataLoader/ × 0.5", "even out slow ranks; all kernels × 0.5"]
    assert view.data["step_ns"].is_monotonic_decreasing
    assert view.comparison.step_delta_ns == pytest.approx(view.data["delta_ns"].iloc[-1], abs=1)


def test_a_change_that_matches_nothing_leaves_the_view_as_it_was(view):
    before = view.data
    with pytest.raises(pw.ProfileError, match="matches no event"):
        view.changes = [pw.Scale(0.5, name="nothing")]
    pd.testing.assert_frame_equal(view.data, before)


def test_selecting_a_type_gives_it_a_slider_in_place_of_an_unmoved_one(view):
    for name in ("all_reduce", "aten::linear", "no such type"):
        view.selection = name
    assert view.changes == (pw.Scale(0.5, name="DataLoader"), pw.Scale(1, op_type="aten::linear", kind="kernel"))


def test_the_python_of_a_scenario_reproduces_it():
    profile = sample("cuda-before")
    view = pw.WhatIf(profile, pw.Scale(0.35, op_type=["aten::mm"]), pw.Fuse(pw.fuse(pw.infer_graph(profile))))
    exec(view._python(), names := {})
    assert names["predicted"].events.equals(view.prediction.events)


@pytest.mark.parametrize("name", ["ascend/op-summary", "kineto/merged-ranks", "kineto/cpu-only"])
def test_every_tab_shows_on_sparse_profiles(name):
    view = pw.WhatIf(real(name))
    for tab in view._tabs.options:
        view._tabs.value = tab
        assert view._error.value == ""
    assert view.data["ratio"].tolist() == [1, 1]


def test_a_profile_with_no_work_or_no_times_still_shows():
    assert pw.WhatIf(Trace().step(1, 0, 10).load()).data["step_ns"].tolist() == [10_000, 10_000]
    assert pw.WhatIf(load_quietly(data("awkward/spreadsheet-rounded"))).data.empty


def test_the_menu_shows_its_prompt_again_after_a_choice():
    view = pw.WhatIf(sample("cuda-before"))
    view._picker._menu.label = "Remove launch overhead"
    assert (view.changes[-1], view._picker._menu.label) == (pw.RemoveLaunchOverhead(), "Add a change…")
