"""What the readers keep beside the public columns, against the files' own text."""

import csv

import numpy as np
import pytest
from support import Trace, data, real

from profwidgets.model.arguments import arguments_of


def arguments(profile, **columns):
    events = profile.recording.events
    rows = np.flatnonzero(np.logical_and.reduce([events[column] == value for column, value in columns.items()]))
    return arguments_of(events, rows[:1]).iloc[0]


def test_a_kernel_has_the_scalars_and_strides_of_its_operator():
    given = {"Concrete Inputs": ["", "2.5"], "Input Strides": [[1, 4], []], "Call stack": "model.py(7): forward"}
    profile = Trace().operator("aten::mul", 0, 9, **given).kernel("k", 10, 5, launched=1).load()
    assert arguments(profile, kind="kernel")[["scalars", "strides", "stack"]].tolist() == list(given.values())


def test_the_other_end_and_the_groups_size():
    given = {"Collective name": "send", "Dst Rank": 3, "Group size": 4, "Process Group Name": "5"}
    trace = Trace().collective(10, 5, **given).operator("record_param_comms", 20, 9, **given | {"Src Rank": 1})
    found = arguments_of(
        events := trace.collective(30, 5, launched=21).load().recording.events,
        np.flatnonzero(events["kind"] == "collective"),
    )
    assert found[["source_rank", "target_rank", "group_size"]].to_numpy().tolist() == [[None, 3, 4], [1, 3, 4]]


@pytest.mark.parametrize("name", ["ascend/text-level2", "ascend/db-level2"])
def test_ascends_stacks_and_formats(name):
    assert "main.py(345): train" in arguments(real(name), name="aten::set_")["stack"]
    assert arguments(real(name), op_type="Conv2D", kind="kernel")["formats"].startswith("NC1HWC0;FRACTAL_Z")


@pytest.mark.parametrize(
    ("name", "rank"), [("ascend/text-level2", "rank1_ascend_pt"), ("ascend/pipeline", "rank_2_ascend_pt")]
)
def test_counters_belong_to_their_kernels(name, rank):
    recording = real(name).recording
    with (data(name) / rank / "ASCEND_PROFILER_OUTPUT/kernel_details.csv").open() as file:
        longest = max(
            (row for row in csv.DictReader(file) if "MatMul" in row["Type"]), key=lambda row: float(row["Duration(us)"])
        )
    [row] = np.flatnonzero(
        (recording.events["name"] == longest["Name"])
        & (recording.events["start_ns"] == int(longest["Start Time(us)"].replace(".", "")))
    )
    counters = recording.counters.loc[row]
    assert counters["aic_mac_ratio"] == pytest.approx(float(longest["aic_mac_ratio"]))
    assert counters["aic_total_ns"] == pytest.approx(1000 * float(longest["aicore_time(us)"]))


def test_the_databases_counters_have_the_same_names():
    recording = real("ascend/db-level2").recording
    assert set(real("ascend/text-level2").recording.counters) - set(recording.counters) == {"cube_utilization"}
    assert set(recording.events["kind"][recording.counters.index]) == {"kernel"}
    assert (recording.counters["aic_total_ns"] <= recording.events["duration_ns"][recording.counters.index]).all()


def test_addresses_and_lifetimes_of_allocations():
    first = real("misleading/python-export/default.json").tables["memory"].iloc[0]
    assert first[["address", "bytes", "reserved_bytes"]].tolist() == [94453309473152, 256, 0]
    first = real("ascend/pipeline").tables["memory"].iloc[0]
    assert first[["lifetime_ns", "reserved_bytes"]].tolist() == [675_873_770, 10372 * 2**20]
