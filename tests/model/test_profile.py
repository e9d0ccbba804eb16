"""A profile selects from a recording that nothing can change."""

import pandas as pd
import pytest
from support import data, sample

import profwidgets as pw

pytestmark = pytest.mark.filterwarnings("ignore:The inplace keyword")

OF_A_PROFILE = (
    "breakdown duration_stats stragglers collectives bandwidth link_matrix clock_offsets align_clocks critical_path "
    "findings what_if infer_graph KernelTimesFrom WhatIf QuantilePlot explore"
).split()


def test_a_selections_prediction_does_not_depend_on_what_was_asked_before():
    change, steps = pw.Scale(4, kind="collective"), []
    for asks_first in (False, True):
        job = pw.load(data("ascend/text-level2"))
        if asks_first:
            pw.what_if(job)
        steps.append(pw.breakdown(pw.what_if(job.select(ranks=0), change))["step_ns"].item())
    assert steps == [pw.breakdown(pw.what_if(job, change))["step_ns"][0]] * 2


@pytest.mark.parametrize("steps", [None, [21, 22]])
def test_editing_the_events_changes_no_answer(steps):
    def answers(profile):
        diff = pw.compare(profile, sample("cuda-after"))
        return pw.breakdown(profile), pw.duration_stats(profile), pw.critical_path(profile), diff.operators

    edited = pw.sample("cuda-before").select(steps=steps)
    edited.events.loc[:500, "duration_ns"] = 1
    edited.events.sort_values("name", inplace=True, ignore_index=True)
    edited.events["kind"] = "mine"
    assert set(edited.events["kind"]) == {"mine"}
    for ours, untouched in zip(answers(edited), answers(sample("cuda-before").select(steps=steps)), strict=True):
        pd.testing.assert_frame_equal(ours, untouched)


def test_writing_into_any_result_changes_no_later_one():
    def results(profile):
        asked = (pw.breakdown, pw.duration_stats, pw.stragglers, pw.collectives, pw.bandwidth, pw.clock_offsets)
        return [ask(profile) for ask in (*asked, pw.link_matrix)] + [profile.select().events]

    profile = pw.load(data("ascend/text-level2"))
    expected = [table.copy(deep=True) for table in results(profile.select(ranks=profile.ranks))]
    for table in results(profile):
        for place in range(table.shape[1]):
            table.iloc[:, place] = table.iloc[::-1, place].values
    for ours, untouched in zip(results(profile.select(ranks=profile.ranks)), expected, strict=True):
        pd.testing.assert_frame_equal(ours, untouched)


def test_editing_a_comparisons_tables_changes_no_answer():
    edited, untouched = (pw.compare(sample("cuda-before"), sample("cuda-after")) for _ in range(2))
    edited.kernels["from_speed_ns"] = 0.0
    edited.overview.sort_values("metric", inplace=True)
    edited.causes.sort_values("name", inplace=True)
    assert (edited.summary, edited.step_delta_ns) == (untouched.summary, untouched.step_delta_ns)


@pytest.mark.parametrize("what", ["ranks", "steps"])
def test_an_empty_selection_is_refused(what):
    with pytest.raises(pw.ProfileError, match=f"`{what}` is empty. Choose from"):
        sample("slow-rank").select(**{what: []})


@pytest.fixture(scope="module")
def survey():
    return pw.survey(pw.sample_path("before"))


@pytest.mark.parametrize(
    "call",
    [
        *(getattr(pw, name) for name in OF_A_PROFILE),
        lambda given: pw.compare(sample("before"), given),
        lambda given: pw.ComparisonTable(given, sample("before")),
        lambda given: pw.export_trace(given, "unwritten.json"),
        lambda given: pw.write_report("unwritten.json", given),
    ],
)
def test_a_path_or_a_survey_is_no_profile(call, survey):
    with pytest.raises(TypeError, match=r"a str is not a Profile\. Open the path first: pw.load\('runs/before'\)"):
        call("runs/before")
    with pytest.raises(TypeError, match=r"a Survey is not a Profile.*\.load\(ranks\)"):
        call(survey)
