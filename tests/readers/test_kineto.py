import gzip
import json
import sys
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import Trace, data, of_kind, real

import profwidgets as pw
from profwidgets.readers import times
from profwidgets.readers.chrome import decode
from profwidgets.readers.values import ABSENT


def test_collectives_are_typed_by_their_launch_not_their_kernel_name():
    collectives = of_kind(real("kineto/two-ranks/sampled_rank-0.json.gz"), "collective")
    assert collectives.groupby("op_type", observed=True).size().to_dict() == {
        "all_reduce": 4,
        "all_to_all": 4,
        "all_gather": 2,
    }
    assert 19_618_307 * 4 in collectives["bytes"].tolist()


def test_merged_ranks():
    profile = real("kineto/merged-ranks")
    first = of_kind(profile, "collective").iloc[0]
    assert (profile.ranks, len(of_kind(profile, "collective"))) == ([0, 1, 2, 3], 84)
    assert (first["op_type"], first["group"], first["bytes"]) == ("broadcast", "0", 53_120 * 4)
    assert pw.load(data("kineto/merged-ranks"), ranks=[2]).events["rank"].unique().tolist() == [2]


def test_the_files_of_one_rank_are_one_recording():
    profile = real("kineto/resnet50-workers0")
    assert (profile.ranks, profile.steps) == ([0], [5, 6, 7, 8, 9, 10, 16, 17, 18, 19, 20, 21])
    assert of_kind(profile, "annotation")["name"].str.contains("DataLoader").sum() == 12


@pytest.mark.parametrize(("folder", "cause"), [("bert", "step 6 of rank 0"), ("train-pair", "world sizes")])
def test_different_runs_are_refused(folder, cause):
    with pytest.raises(pw.ProfileError, match=f"json.gz.* and .*json.gz.*{cause}.*own path"):
        pw.load(data("kineto") / folder)


def test_a_kernel_takes_its_operators_name_and_shapes():
    first = of_kind(real("awkward/clean.json"), "kernel").iloc[0]
    assert (first["op_type"], first["shapes"], first["start_ns"]) == ("aten::mm", "32,256;256,64", 7_000_071_307)


def test_a_replayed_graphs_kernels_go_by_their_own_names():
    trace = Trace().operator("Graphed", 0, 50).span("cuda_runtime", "cudaGraphLaunch", 10, 5, correlation=9)
    trace.span("kernel", "void gemm<float>(int)", 20, 5, pid=0, tid=7, correlation=9)
    assert of_kind(trace.load(), "kernel")["op_type"].tolist() == ["gemm"]


def test_base_time_is_added():
    document = json.loads(gzip.decompress(data("kineto/triton/triton_example.json.gz").read_bytes()))
    start = of_kind(real("kineto/triton"), "kernel")["start_ns"].item()
    assert start == document["baseTimeNanoseconds"] + 2_413_669_097_444_592


def test_mtia_and_xpu():
    trace = Trace().operator("aten::add", 0, 20).span("mtia_runtime", "runFunction", 1, 5, correlation=1)
    trace.span("mtia_ccp_events", "add-dtype_Float", 30, 4, pid=0, correlation=1)
    trace.span("mtia_ccp_events", "dma_request", 40, 2, pid=0, size=64, direction="host_to_device")
    trace.span("mtia_ccp_events", "hccl::allreduce", 50, 2, pid=0)
    trace.span("xpu_runtime", "urEnqueueKernelLaunch", 8, 5, correlation=2).span(
        "kernel", "k", 60, 1, pid=0, correlation=2
    )
    work = trace.load().events.query("side == 'device'")
    assert work[["kind", "op_type"]].values.tolist() == [
        ["kernel", "aten::add"],
        ["copy", "host_to_device"],
        ["collective", "all_reduce"],
        ["kernel", "aten::add"],
    ]
    assert work["bytes"].iloc[1] == 64


def test_a_plain_chrome_trace_with_free_form_arguments(tmp_path):
    events = [
        {"ph": "B", "name": "main", "pid": 1, "tid": 1, "ts": 0},
        {
            "ph": "X",
            "name": "parse",
            "pid": 1,
            "tid": 1,
            "ts": 1e-1,
            "dur": 2,
            "args": {"size": {"a": [1]}, "rank": [], "correlation": "x"},
        },
        {"ph": "E", "pid": 1, "tid": 1, "ts": 10},
        {"ph": "X", "name": "other", "pid": 2, "tid": 1, "ts": 1, "dur": 1, "args": None},
    ]
    (tmp_path / "t.json").write_text(json.dumps(events))
    found = pw.load(tmp_path / "t.json").events[["name", "start_ns", "duration_ns", "parent"]]
    assert found.values.tolist() == [["main", 0, 10_000, -1], ["parse", 100, 2000, 0], ["other", 1000, 1000, -1]]


def test_old_files_tell_users_ranges_from_operators():
    trace = (
        Trace().span("Operator", "forward", 0, 50).span("Operator", "aten::mm", 5, 10).span("Operator", "detach", 60, 1)
    )
    assert trace.load().events["kind"].tolist() == ["annotation", "operator", "operator"]


@given(st.decimals(-(2 * 10**15), 2 * 10**15, places=5), st.sampled_from(["{:f}", "{:.18e}"]))
def test_times_are_exact(microseconds, form):
    text = form.format(microseconds if microseconds else Decimal(1))
    assert times.nanoseconds(pa.array([text])).tolist() == [round(Decimal(text).quantize(Decimal("1e-6")) * 1000)]


@pytest.mark.parametrize("text", ["", "N/A", "null", "1e400", "18446744073709551", "9999999999999999", "1,5"])
def test_what_is_no_time_is_not_taken_for_one(text):
    assert times.nanoseconds(pa.array([text])).tolist() == [ABSENT]
    assert times.of_digits(bytearray(f"{text}\0" * 3, "ascii")).tolist() == [ABSENT] * 3


@given(st.integers(1, 16), st.integers(0, 4), st.data())
def test_times_that_are_all_written_alike_are_exact(digits, decimals, data):
    wholes = st.integers(10 ** (digits - 1), min(10**digits - 1, 2 * 10**15))
    parts = data.draw(st.lists(st.tuples(wholes, st.integers(0, 10**decimals - 1)), min_size=1))
    texts = [f"{whole}.{fraction:0{decimals}}" if decimals else str(whole) for whole, fraction in parts]
    found = times.of_digits(bytearray("".join(text + "\0" for text in texts), "ascii"))
    assert found.tolist() == [round(Decimal(text) * 1000) for text in texts]


def test_an_argument_that_only_some_runs_of_a_piece_use_stays_with_its_event(monkeypatch):
    monkeypatch.setattr(decode, "_RUN_BYTES", 1)
    trace = Trace().operator("aten::mm", 0, 9, shapes=[[2, 3]]).kernel("k", 20, 5, launched=1).annotation("a", 30, 1)
    events = trace.copy(50, 1, launched=40, bytes=64).annotation("b", 60, 1).annotation("c", 70, 1).load().events
    assert events["launcher"].tolist() == [-1, -1, 1, -1, -1, 4, -1, -1]
    assert events["shapes"].tolist() == ["2,3", "", "2,3", "", "", "", "", ""]
    assert events["bytes"].dropna().to_dict() == {5: 64}


def test_nesting_that_only_a_worker_can_follow_is_refused_by_name(tmp_path):
    trace = Trace().copy(50, 1, bytes="deep")
    for number in range(1000):
        trace.annotation("a", 60 + number, 1)
    path, depth = trace.write(tmp_path / "trace.json"), sys.getrecursionlimit() - 25
    path.write_text(path.read_text().replace('"deep"', "[" * depth + "]" * depth))
    with ThreadPoolExecutor(1) as executor:
        try:
            outcome = len(pw.load(path, executor=executor).events)
        except pw.ProfileError as error:
            outcome = str(error)
    # From Python 3.12 on, the limit for C code is another, and higher.
    assert outcome == 1001 or "nests JSON values too deeply" in outcome


RESAVES = {
    "windows": lambda text: b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode(),
    "minified with sorted keys": lambda text: json.dumps(
        json.loads(text), separators=(",", ":"), sort_keys=True
    ).encode(),
    "indented with tabs": lambda text: json.dumps(json.loads(text), indent="\t").encode(),
}


@pytest.mark.parametrize("form", RESAVES)
def test_a_real_trace_saved_by_an_editor_gives_the_same_result(form, tmp_path):
    (tmp_path / "t.json").write_bytes(
        RESAVES[form](gzip.decompress(data("kineto/bert/h100.json.gz").read_bytes()).decode())
    )
    found = pw.breakdown(pw.load(tmp_path / "t.json"))
    assert found[["step_ns", "compute_ns", "exposed_copy_ns"]].values.tolist() == [[4_426_114, 307_197, 2240]]


def test_five_hundred_levels_of_nesting_are_read(tmp_path):
    deep = "[" * 497 + "]" * 497
    (tmp_path / "t.json").write_text('[{"ph": "X", "name": "a", "ts": 1, "dur": 2, "args": {"deep": ' + deep + "}}]")
    assert pw.load(tmp_path / "t.json").events["duration_ns"].tolist() == [2000]


@pytest.mark.parametrize("arguments", [{"path": 5}, {"path": ".", "ranks": "0"}])
def test_an_argument_of_the_wrong_type_is_named(arguments):
    with pytest.raises(TypeError, match=r"takes a path|no number"):
        pw.load(**arguments)
