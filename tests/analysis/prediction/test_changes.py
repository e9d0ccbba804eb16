"""Each dependency and each change, on synthetic traces whose answers are plain. Times are in microseconds."""

import pytest
from analysis.prediction.laws import step_ms
from support import Trace, sample

import profwidgets as pw


def step_us(profile, *changes):
    return pytest.approx(1000 * step_ms(pw.what_if(profile, *changes)))


def synchronised():
    """The host loads for 100, launches a kernel of 500, waits for it, and logs for 50."""
    trace = Trace().step(1, 0, 661).annotation("load", 0, 100).operator("aten::mm", 100, 1)
    trace.kernel("gemm", 106, 500, launched=100).span("cuda_runtime", "cudaStreamSynchronize", 101, 510)
    return trace.annotation("log", 611, 50).load()


def two_ranks(tmp_path, *, slow_load=300):
    """Each rank loads, computes for 100 and joins an all-reduce of 50. Rank 1 loads longer, on a clock far ahead."""
    for rank, load in enumerate((100, slow_load)):
        at = 7_000_000 * rank
        trace = Trace(rank, 2).step(1, at, load + 2).annotation("load", at, load)
        trace.kernel("gemm", at + load + 6, 100, launched=at + load)
        trace.collective(at + load + 107, slow_load - load + 50, launched=at + load + 1).write(
            tmp_path / f"{rank}.json"
        )
    return pw.load(tmp_path)


def test_waiting_for_the_device_is_an_outcome():
    assert step_us(synchronised(), pw.Scale(0.5, kind="kernel")) == 661 - 250
    assert step_us(synchronised(), pw.Scale(3, kind="kernel")) == 661 + 1000
    assert step_us(synchronised(), pw.Scale(0, name="Synchronize")) == 661 - 5


def test_changes_compose_in_one_call_or_in_several():
    half, no_load = pw.Scale(0.5, kind="kernel"), pw.Scale(0, name="load")
    assert step_us(synchronised(), half, half, no_load) == 661 - 375 - 100
    assert step_us(pw.what_if(synchronised(), half), half, no_load) == 661 - 375 - 100


def test_a_type_means_the_device_s_work_unless_the_kind_says_otherwise():
    assert step_us(synchronised(), pw.Scale(2, op_type="aten::mm")) == 661 + 500
    assert step_us(synchronised(), pw.Scale(2, op_type="aten::mm", kind="operator")) == 661 + 1


def test_nested_matches_scale_once_and_untraced_time_stays():
    profile = Trace().step(1, 0, 1000).annotation("f", 100, 400).operator("aten::f", 200, 100).load()
    assert step_us(profile, pw.Scale(0.5, name="f$")) == 800


def test_a_prediction_is_marked_and_leaves_the_recording_alone():
    recorded = synchronised()
    predicted = pw.what_if(recorded, pw.Scale(0.5, name="gemm"))
    assert "predicted" in repr(predicted)
    assert predicted.assumptions[0] == "Each kernel (1) with name='gemm' takes 0.5 times as long."
    assert (step_ms(recorded), recorded.assumptions) == (0.661, ())
    assert pw.compare(recorded, predicted).step_delta_ns == -250_000


def test_the_main_thread_waits_for_the_backward_thread():
    trace = Trace().step(1, 0, 1000).operator("aten::mm", 0, 100).annotation("Optimizer.step", 900, 100)
    profile = trace.operator("autograd::engine::evaluate_function: MmBackward0", 120, 760, tid=2).load()
    assert step_us(profile, pw.Scale(0.5, name="MmBackward")) == 1000 - 380
    assert step_us(profile, pw.Scale(0.5, name="aten::mm")) == 1000 - 50


def test_the_main_thread_does_not_wait_for_a_polling_thread():
    trace = Trace().step(1, 0, 1000).annotation("load", 0, 900)
    profile = trace.span("cuda_runtime", "cudaEventQuery", 880, 1, tid=2).load()
    assert step_us(profile, pw.Scale(0, name="load")) == 100


def test_a_wait_between_streams_is_inferred_from_timing():
    trace = Trace().step(1, 0, 20).copy(6, 400, launched=0, stream=9).kernel("gemm", 407, 100, launched=10)
    predicted = pw.what_if(trace.load(), pw.Scale(0.5, kind="copy"))
    assert step_ms(predicted) == 0.307
    assert any("inferred from timing" in assumption for assumption in predicted.assumptions)


def test_a_wait_that_held_nothing_up_counts_once_it_would():
    trace = Trace().step(1, 0, 30).kernel("gemm", 6, 500, launched=0).copy(16, 100, launched=10, stream=9)
    profile = trace.span("cuda_runtime", "cudaStreamWaitEvent", 15, 1).kernel("add", 507, 50, launched=20).load()
    assert step_us(profile, pw.Scale(0.5, kind="copy")) == 557
    assert step_us(profile, pw.Scale(8, kind="copy")) == 16 + 800 + 1 + 50


def test_a_pageable_copy_blocks_the_host_and_a_pinned_one_does_not():
    def job(call_us):
        trace = Trace().step(1, 0, 1000).kernel("gemm", 6, 500, launched=0)
        trace.span("cuda_runtime", "cudaMemcpyAsync", 10, call_us, correlation=99)
        return trace.span("gpu_memcpy", "Memcpy HtoD", 507, 20, pid=0, tid=7, correlation=99).load()

    assert step_us(job(520), pw.Scale(0.5, kind="kernel")) == 750
    assert step_us(job(4), pw.Scale(0.5, kind="kernel")) == 1000


def test_launches_that_a_full_queue_held_are_no_host_work():
    trace = Trace().step(1, 0, 60_100)
    for number in range(1200):
        called, took = (2 * number, 1) if number < 600 else (max(100 * (number - 600) + 9, 1200), 1)
        took = took if number < 612 else 98
        trace.span("cuda_runtime", "cudaLaunchKernel", called, took, correlation=number + 1)
        trace.span("kernel", "gemm", 6 + 100 * number, 99, pid=0, tid=7, correlation=number + 1)
    assert step_ms(pw.what_if(trace.load(), pw.Scale(0.1, kind="kernel"))) == pytest.approx(1200 * 10.9e-3, rel=0.01)


def test_a_collective_scales_in_its_transfer_and_waits_for_the_last_rank(tmp_path):
    profile = two_ranks(tmp_path)
    assert step_us(profile, pw.Scale(0.5, op_type="all_reduce")) == 457 - 25
    assert step_us(profile, pw.Scale(0, name="load", ranks=0)) == 457
    assert step_us(profile, pw.Scale(0, name="load", ranks=1)) == 257
    assert step_us(profile, pw.Scale(5, name="load", ranks=[0])) == 657
    assert step_us(profile, pw.Scale(3, kind="collective", ranks=0)) == 457 + 100
    assert step_us(profile, pw.Scale(0.5, kind="collective", ranks=0)) == 457


def test_one_rank_s_repeats_tell_its_transfer_from_its_wait():
    trace, size = Trace(0, 8), {"In msg nelems": 1000, "dtype": "Float"}
    for step, duration in enumerate((100, 900)):
        trace.step(step, 2000 * step, 10).collective(2000 * step + 6, duration, launched=2000 * step, **size)
    events = pw.what_if(trace.load(), pw.Scale(0.5, kind="collective")).events
    assert events["duration_ns"][events["kind"] == "collective"].tolist() == [50_000, 850_000]


def test_even_ranks_takes_the_slow_rank_s_excess(tmp_path):
    assert step_us(two_ranks(tmp_path), pw.EvenRanks()) == 257
    with pytest.raises(pw.ProfileError, match="no rank works notably longer"):
        pw.what_if(two_ranks(tmp_path, slow_load=100), pw.EvenRanks())


@pytest.mark.parametrize("stream", [7, 20])
@pytest.mark.parametrize(("transfer", "expected"), [(150, 6 + 201), (300, 300)])
def test_overlap_leaves_the_longer_of_compute_and_communication(stream, transfer, expected):
    trace = Trace().step(1, 0, 10).kernel("gemm", 6, 100, launched=0)
    trace.collective(107, transfer, launched=2, stream=stream).kernel("add", 108 + transfer, 100, launched=4)
    assert 1000 * step_ms(pw.what_if(trace.load(), pw.OverlapCommunication())) == pytest.approx(expected, abs=1)


def test_graph_capture_removes_launching_but_not_loading():
    trace = Trace().step(1, 0, 1300).annotation("enumerate(DataLoader)#next", 0, 300)
    for at in range(300, 1300, 100):
        trace.operator("aten::add", at, 100).kernel("add", at + 96, 10, launched=at + 90)
    assert step_us(trace.load(), pw.RemoveLaunchOverhead()) == 300 + 5 + 10 * 10 + 9


def test_kernel_times_come_from_the_same_operator_whatever_its_kernels():
    def job(*durations):
        trace, start = Trace().step(1, 0, 20).operator("aten::mm", 0, 10), 6
        for number, duration in enumerate(durations):
            trace.kernel(f"gemm_{duration}", start, duration, launched=2 * number)
            start += duration
        return trace.load()

    assert step_us(job(400), pw.KernelTimesFrom(job(70, 30))) == 106


def test_the_critical_path_leaves_out_what_is_hidden(tmp_path):
    path = pw.critical_path(synchronised())
    assert path.groupby("name", sort=False)["on_path_ns"].sum().to_dict() == {
        "load": 100_000,
        "cudaLaunchKernel": 1_000,
        "launch latency": 5_000,
        "gemm": 500_000,
        "cudaStreamSynchronize": 5_000,
        "log": 50_000,
    }
    across = pw.critical_path(two_ranks(tmp_path).select(ranks=0)).set_index("name")
    assert across.loc["load", ["rank", "on_path_ns"]].tolist() == [1, 300_000]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (pw.Scale(0.5, op_type="aten::adddmm"), "op_type='aten::addmm'"),
        (pw.Scale(0.5, name="Dataloder"), "DataLoader"),
        (pw.Scale(0.5, name="enumerate(DataLoader)"), "regular expression"),
        (pw.Scale(0.5, name="DataLoader", kind="kernel"), "of kind annotation"),
        (pw.Scale(0.5, kind="collective"), "kinds of event here are"),
        (pw.Scale(0.5, ranks=3), "no rank 3"),
        (pw.EvenRanks(), "only one rank"),
        (pw.OverlapCommunication(), "no collectives"),
        (pw.RemoveLaunchOverhead(), "no kernel launches"),
    ],
)
def test_a_change_that_matches_nothing_says_what_would(change, message):
    with pytest.raises(pw.ProfileError, match=message):
        pw.what_if(sample("before"), change)


def test_changes_from_other_work_match_nothing():
    with pytest.raises(pw.ProfileError, match="main kernel types"):
        pw.what_if(synchronised(), pw.KernelTimesFrom(Trace().kernel("fft", 5, 10).load()))
    fusion = pw.fuse(pw.infer_graph(sample("before")))
    with pytest.raises(pw.ProfileError, match="no cluster"):
        pw.what_if(synchronised(), pw.Fuse(fusion))
    with pytest.raises(pw.ProfileError, match="Choose from"):
        pw.what_if(sample("before"), pw.Fuse(fusion, clusters=[10**6]))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"factor": -1}, "factor"),
        ({"factor": float("nan")}, "factor"),
        ({"factor": "half"}, "factor"),
        ({"factor": 1, "name": "mm("}, "re.escape"),
        ({"factor": 1, "kind": "kernels"}, "Choose from"),
        ({"factor": 1, "ranks": []}, "ranks"),
    ],
)
def test_a_bad_scale_is_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        pw.Scale(**arguments)


def test_what_is_no_profile_or_no_change_is_refused():
    with pytest.raises(TypeError, match="load"):
        pw.what_if("runs/before")
    with pytest.raises(TypeError, match="not a change"):
        pw.what_if(synchronised(), [pw.Scale(0.5)])


def test_step_marks_on_the_device_keep_their_distance_from_their_work():
    trace = Trace()
    trace.events.append({"ph": "M", "name": "process_name", "pid": 1, "args": {"name": "Ascend Hardware"}})
    for step, start in enumerate((1000, 1100), start=1):
        trace.span("Iteration Time", f"Iteration {step}", start, 100, tid=9)
        trace.span("", "MatMul", start + 10, 80, **{"Task Type": "AI_CORE"})
    events = pw.what_if(trace.load(), pw.Scale(0.5, kind="kernel")).events
    marks = events.loc[events["kind"] == "annotation", ["start_ns", "duration_ns"]]
    assert (marks // 1000).to_numpy().tolist() == [[1000, 60], [1060, 60]]


def test_ranks_keep_waiting_for_a_member_whose_collective_lies_inside_another(tmp_path):
    """Rank 2 arrives last, at 300, and all leave at 400. Its all-reduce only details the broadcast around it."""
    for rank, arrival in enumerate((100, 200, 300)):
        trace = Trace(rank, 3).step(1, 0, 500).operator("aten::mm", 0, arrival - 10)
        trace.annotation("gloo:broadcast", *((295, 110) if rank == 2 else (arrival - 8, 4)))
        trace.annotation("gloo:all_reduce", arrival, 400 - arrival).write(tmp_path / f"{rank}.json")
    job = pw.load(tmp_path)
    assert pw.what_if(job).events.equals(job.events)
    path = pw.critical_path(job)
    assert path["on_path_ns"].sum() == 500_000
    assert "before the recording began" not in set(path["name"])
