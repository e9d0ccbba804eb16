import numpy as np
import pandas as pd
import pytest
from support import Trace, real, sample

import profwidgets as pw
from profwidgets.analysis.comparison.comparison import TABLES

ODD_RUNS = ["ascend/op-summary", "kineto/merged-ranks", "kineto/cpu-only", "kineto/gpu-only", "ascend/mindspore-2023"]


def error_of(view):
    return view._error.value


@pytest.mark.parametrize("name", ["ascend/text-level2", *ODD_RUNS])
def test_every_tab_opens_and_every_first_row_drills_down(name):
    view = pw.ComparisonTable(real("kineto/bert/h100.json.gz"), real(name))
    for table in TABLES:
        view.table = table
        pd.testing.assert_frame_equal(view.data, getattr(view.comparison, table))
        view._rows.selected = 0 if len(view.data) else None
        assert error_of(view) == ""


def test_an_empty_tab_names_the_profiler_option():
    view = pw.ComparisonTable(real("kineto/alexnet"), real("kineto/alexnet"), table="memory")
    assert "profile_memory=True" in view._rows._page["empty"]


def test_a_selection_opens_a_tab_that_has_it_and_reaches_the_plot():
    diff = pw.compare(real("ascend/db-level0"), real("ascend/db-level2"))
    table, plot = pw.ComparisonTable(diff, table="kernels"), pw.QuantilePlot(diff)
    table.link(plot)
    table.selection = "Notify_Wait"
    assert (table.table, plot.selection) == ("communication", "Notify_Wait")
    assert plot.data.query("op_type == 'Notify_Wait'")["count"].tolist() == [112, 224]
    plot.selection = "MatMulV2"
    assert (table.table, table.selection) == ("kernels", "MatMulV2")


def test_a_series_is_followed_against_one_base():
    runs = [Trace().step(1, 0, time).kernel("k", 5, 5, launched=1).load() for time in (100, 120, 150)]
    view = pw.ComparisonTable(*runs)
    assert view.comparison.step_delta_ns == 20_000
    view._header.candidate.value = 2
    assert view.comparison.step_delta_ns == 50_000


def test_a_wrong_choice_of_steps_shows_in_the_view():
    view = pw.ComparisonTable(sample("before"), sample("after"))
    view._header._steps[0].value = "99"
    assert "names none of 20–25" in error_of(view)
    view._header._steps[0].value = "20-21, 24"
    assert (error_of(view), view.comparison.base.steps) == ("", [20, 21, 24])


def test_boxes_are_the_exact_quartiles():
    box = pw.QuantilePlot(real("ascend/db-level2"), kind="collective").figure.data[0]
    assert [box.q1[0], box.median[0], box.q3[0]] == pytest.approx(
        [2_355_391.75e-9, 5_682_074e-9, 26_855_211.75e-9], rel=1e-12
    )


@pytest.mark.parametrize("view", ["box", "curve", "qq"])
@pytest.mark.parametrize("by", ["op_type", "name", "shapes", "rank", "step"])
def test_quantiles_travel_and_not_events(view, by):
    plot = pw.QuantilePlot(
        real("kineto/train-pair/control.json.gz"), real("kineto/train-pair/test.json.gz"), view=view, by=by, top=3
    )
    assert 0 < len(plot.data) <= 6
    assert len(plot.figure.to_json()) < 25_000


def test_a_curve_runs_through_numpys_quantiles():
    profile = real("kineto/qwen/h100.json.gz")
    line = pw.QuantilePlot(profile, view="curve", top=1).figure.data[-1]
    durations = profile.events.query("kind == 'kernel' and op_type == @line.customdata[0]")["duration_ns"]
    np.testing.assert_allclose(line.y * 1e9, np.percentile(durations, line.x))


@pytest.mark.parametrize("name", [*ODD_RUNS, "awkward/spreadsheet-rounded", "ascend/msprof-db"])
def test_the_explorer_opens_every_tab_or_says_why_not(name):
    explorer = pw.explore(real(name))
    for tab in ("findings", "quantiles", "ranks", "timeline", "fusion", "what_if"):
        explorer.tab = tab
        assert explorer.view is not None or "rounded" in error_of(explorer), error_of(explorer)


def test_the_explorer_builds_tabs_when_opened_and_shares_its_choices():
    explorer = pw.explore(sample("before"), sample("after"))
    assert list(explorer._views) == ["findings"]
    explorer.selection, explorer.tab = "aten::linear", "quantiles"
    former = explorer.view
    explorer._header._steps[0].value = "21"
    assert former._chart.comm is None
    assert explorer.view.selection == "aten::linear"
    assert explorer.data.query("op_type == 'aten::linear'")["count"].tolist() == [9, 54]


@pytest.mark.parametrize("tab", ["findings", "comparison", "quantiles", "ranks", "timeline", "fusion", "what_if"])
def test_the_python_that_a_view_shows_reproduces_it(tab):
    explorer = pw.explore(sample("graph"), sample("slow-rank").select(steps=[21, 22]))
    explorer.tab = tab
    *lines, last = explorer.view._python().splitlines()
    names = {}
    exec("\n".join(lines), names)
    again = eval(last, names)
    pd.testing.assert_frame_equal(again if tab == "findings" else again.data, explorer.data)


def test_a_saved_view_is_a_script_free_table():
    html = pw.ComparisonTable(sample("before"), sample("after"))._repr_mimebundle_()["text/html"]
    assert ("<table" in html, "<script" in html, "aten::scaled_dot_product_attention" in html) == (True, False, True)


@pytest.mark.parametrize("view", [pw.ComparisonTable, pw.QuantilePlot, pw.explore])
def test_wrong_arguments_raise(view):
    with pytest.raises(TypeError, match="colour"):
        view(sample("before"), sample("after"), colour="red")
    with pytest.raises(TypeError, match="profiles"):
        view("runs/before", "runs/after")


def test_a_table_that_fails_says_so_in_its_view():
    view = pw.ComparisonTable(sample("before"), sample("after"))
    rows = view._rows
    rows._handle_custom_msg({"action": "sort", "value": "no such column", "generation": rows._generation}, [])
    assert "no such column" in view._error.value
