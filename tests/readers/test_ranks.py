"""A rank is one device, however its files are merged or split."""

import gzip
import json

import pandas as pd
import pytest
from support import Trace, data, load_quietly, real, sample

import profwidgets as pw

FOUR_FILES = "misleading/group-sometimes-missing"


def read(path):
    return json.loads(gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes())


def merged(folder, label):
    """Join the ranks' files as merging tools do. Their correlation ids collide."""
    traces, events = [read(path) for path in sorted(data(folder).iterdir())], []
    for rank, trace in enumerate(traces):
        for event in trace["traceEvents"]:
            events += label(rank, event)
    return json.dumps({**traces[0], "traceEvents": events})


def by_name(rank, event):
    pid = 10**6 * rank + event["pid"]
    return [{"ph": "M", "name": "process_name", "pid": pid, "args": {"name": f"RANK {rank} - x"}}, event | {"pid": pid}]


LABELS = {
    "argument": lambda rank, event: [event | {"args": event.get("args", {}) | {"rank": rank}}],
    "pid": lambda rank, event: [event | {"pid": f"rank{rank}_{event['pid']}"}],
    "sglang": lambda rank, event: [event | {"pid": f"[TP0{rank}] {event['pid']}"}],
    "sglang in two stages": lambda rank, event: [event | {"pid": f"[TP0{rank % 2}-PP0{rank // 2}] {event['pid']}"}],
    "process name": by_name,
}


@pytest.mark.parametrize("label", LABELS)
@pytest.mark.newest_only("it repeats at length what the misleading files test")
def test_merged_ranks_equal_their_files(label, tmp_path):
    (tmp_path / "merged.json").write_text(merged(FOUR_FILES, LABELS[label]))
    profile, files = pw.load(tmp_path), real(FOUR_FILES)
    pd.testing.assert_frame_equal(pw.breakdown(profile), pw.breakdown(files))
    pd.testing.assert_frame_equal(pw.stragglers(profile), pw.stragglers(files))
    assert profile.events["launcher"].tolist() == files.events["launcher"].tolist()
    assert pw.load(tmp_path, ranks=2).ranks == [2]


def test_unlabelled_processes_are_paired_with_their_devices_and_it_is_said(tmp_path):
    (tmp_path / "merged.json").write_text(merged(FOUR_FILES, lambda _, event: [event]))
    with pytest.warns(pw.ProfileWarning, match="paired with the devices in order"):
        profile = pw.load(tmp_path)
    pd.testing.assert_frame_equal(pw.breakdown(profile), pw.breakdown(real(FOUR_FILES)))


def test_processes_that_nothing_tells_apart_are_refused(tmp_path):
    def on_device_0(_, event):
        return [event | {"pid": 0, "args": event["args"] | {"device": 0}} if event["cat"] == "kernel" else event]

    (tmp_path / "merged.json").write_text(merged(FOUR_FILES, on_device_0))
    with pytest.raises(pw.ProfileError, match="cannot be told apart"):
        pw.load(tmp_path)


def two_devices(rank, second_us):
    trace = Trace(rank, 2).step(0, 0, 2000).kernel("k", 10, 1000, launched=1).kernel("k", 10, second_us, launched=3)
    trace.events[-1]["pid"] = 1
    return trace


def test_a_rank_that_drives_two_devices_becomes_two(tmp_path):
    for rank in (0, 1):
        two_devices(rank, 500 + rank).write(tmp_path / f"{rank}.json")
    assert pw.breakdown(load_quietly(tmp_path))["compute_ns"].tolist() == [10**6, 500_000, 10**6, 501_000]
    assert pw.breakdown(load_quietly(tmp_path, ranks=3))["compute_ns"].tolist() == [501_000]


def test_a_device_that_a_rank_only_touches_is_no_rank():
    profile = two_devices(1, 2).load()
    assert (profile.ranks, set(profile.events.query("side == 'device'")["lane"])) == (
        [1],
        {"stream 7", "device 1 stream 7"},
    )


@pytest.mark.parametrize("kernels_go", ["with their launch", "by their time"])
@pytest.mark.newest_only("it tests how files are joined, before any table")
def test_a_file_per_step_gives_the_steps_of_one_file(kernels_go, tmp_path):
    trace = read(pw.sample_path("cuda-before"))
    spans = [event for event in trace["traceEvents"] if event["ph"] == "X"]
    cuts = sorted(e["ts"] for e in spans if e["name"].startswith("ProfilerStep#") and e["cat"] == "user_annotation")[1:]
    launches = {e["args"]["correlation"]: e["ts"] for e in spans if e["cat"] in ("cuda_runtime", "cuda_driver")}

    def file_of(event):
        is_launched = kernels_go == "with their launch" and "correlation" in event.get("args", {})
        time = launches.get(event["args"]["correlation"], 0) if is_launched else event["ts"]
        return sum(time >= cut for cut in cuts)

    for number in range(len(cuts) + 1):
        events = [event for event in spans if file_of(event) == number]
        (tmp_path / f"worker.{number}.json").write_text(json.dumps(trace | {"traceEvents": events}))
    whole = pw.breakdown(sample("cuda-before"))
    pd.testing.assert_frame_equal(pw.breakdown(pw.load(tmp_path)), whole)
    pd.testing.assert_frame_equal(pw.survey(tmp_path).breakdown, whole)


def test_survey_equals_load_on_a_rank_with_no_device_work(tmp_path):
    Trace(0, 2).step(0, 0, 100).kernel("k", 10, 80, launched=1).write(tmp_path / "0.json")
    Trace(1, 2).step(0, 0, 100).operator("aten::mm", 10, 50).write(tmp_path / "1.json")
    with pytest.warns(pw.ProfileWarning, match="rank 1 has no device work"):
        profile, survey = pw.load(tmp_path), pw.survey(tmp_path)
    with pytest.warns(pw.ProfileWarning, match="cannot be trusted"):
        times = pw.breakdown(profile)
    assert times["compute_ns"].tolist() == [80_000, 0]
    pd.testing.assert_frame_equal(survey.breakdown, times)
    assert survey.stats["op_type"].tolist() == pw.duration_stats(profile)["op_type"].tolist() == ["k"]
    assert list(survey.problems) == profile.problems
    assert "leaves out rank 1" in profile._repr_html_()
