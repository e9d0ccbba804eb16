import json

import pytest

import profwidgets as pw
from profwidgets.meaning.serving import batch_of
from profwidgets.readers import outcomes
from tests.support import Trace, data, load_quietly, shared


@pytest.mark.parametrize(
    ("name", "batch"),
    [
        ("execute_8192_context_9(sq8155sk8430sqsq7sqsk7)_generation_37(sq37sk34489sqsq37sqsk3)", ("mixed", 46, 8192)),
        ("execute_context_9(8155)_generation_0(0)", ("prefill", 9, 8155)),
        ("execute_context_0(0)_generation_37(37)", ("decode", 37, 37)),
        ("step[DECODE bs=32]", ("decode", 32, 32)),
        ("step[EXTEND bs=15 toks=15360]", ("prefill", 15, 15360)),
        ("step[TARGET_VERIFY bs=4]", ("target verify", 4, None)),
        ("step[3]", None),
        ("execute_model", None),
    ],
)
def test_a_servers_range_gives_phase_requests_and_tokens(name, batch):
    assert batch_of(name) == batch


@pytest.mark.parametrize(("name", "long_steps"), [("4-prefills", 4), ("16-prefills", 16)])
def test_a_servers_iterations_are_its_steps(name, long_steps):
    profile = pw.load(data(f"serving/request-mix/{name}.json.gz"))
    assert profile.steps == list(range(40))
    assert pw.breakdown(profile)["phase"].value_counts().to_dict() == {"decode": 40 - long_steps, "mixed": long_steps}
    assert pw.breakdown(profile.select(phase="mixed"))["tokens"].tolist() == [8192] * long_steps
    with pytest.raises(pw.ProfileError, match="Choose from: decode, mixed"):
        profile.select(phase="prefill")


def iterations(*marks, start=0):
    trace = Trace(rank=0)
    for turn, mark in enumerate(marks):
        trace.annotation(mark, start + 100 * turn, 90).kernel(
            "k", start + 100 * turn + 20, 50, launched=start + 100 * turn + 5
        )
    return trace


def test_files_per_phase_are_one_run(tmp_path):
    iterations("step[EXTEND bs=1 toks=9]").write(tmp_path / "1-TP-0-EXTEND.trace.json")
    iterations("step[DECODE bs=1]", "step[DECODE bs=1]", start=10**6).write(tmp_path / "1-TP-0-DECODE.trace.json")
    table = pw.breakdown(pw.load(tmp_path))
    assert table[["step", "phase"]].to_numpy().tolist() == [[0, "prefill"], [1, "decode"], [2, "decode"]]
    assert pw.survey(tmp_path).breakdown.equals(table)


def test_two_runs_of_a_server_are_not_one():
    with pytest.raises(pw.ProfileError, match="different runs"):
        pw.load(data("serving/request-mix"))


def test_steps_with_the_optimizer_are_a_kind():
    phases = pw.breakdown(pw.load(data("misleading/accumulation/before.json")))["phase"]
    assert phases.tolist() == ["accumulation"] * 3 + ["optimizer", "accumulation"]
    assert pw.breakdown(pw.sample("before"))["phase"].isna().all()


@pytest.mark.parametrize("folder", ["serving/sglang-decode", "serving/vllm-decode", "serving/vllm-prefill"])
def test_replayed_products_have_their_captures_shapes(folder):
    profile = load_quietly(data(f"{folder}"))
    assert profile.steps == [0]
    kernels = profile.events.query("kind == 'kernel'")
    assert kernels["duration_ns"][kernels["shapes"] != ""].sum() > 0.8 * kernels["duration_ns"].sum()
    found = pw.efficiency(profile).groupby(["op_type", "shapes"])[["calls", "device_ns"]].sum()
    for row in json.loads(shared("efficiency.json").read_text())[folder]:
        assert found.loc[row["op_type"], row["shapes"]].tolist() == pytest.approx(
            [row["calls"], row["device_ns"]], 1e-3
        )
    # The device is busy throughout, once the work of the step before has ended.
    times = pw.breakdown(profile).iloc[0]
    assert times["compute_ns"] > 0.9 * times["step_ns"]


def test_a_wait_for_work_that_is_not_in_the_file_is_said():
    (problem,) = load_quietly(data("serving/sglang-decode/decode.json.gz")).problems
    assert "first waits 463 ms for earlier device work that is not in the file" in problem.what


def server(folder, replayed, *, named, sizes=(8, 16)):
    """A step of 6 tokens replays one graph. Each captured size has a product of two kernels, and an addition."""
    capture = Trace(rank=0).kernel("fill", 0, 1, launched=0)
    for size in sizes:
        at = 1000 * size
        capture.annotation(f"capture_{size}_FULL", at, 900).span("cuda_runtime", "cudaStreamBeginCapture", at + 1, 1)
        capture.operator("aten::mm", at + 10, 50, shapes=[[size, 4], [4, 4]]).operator(
            "aten::add", at + 70, 20, shapes=[[size, 4]]
        )
        for start, kernel in ((20, "gemm"), (40, "splitKreduce"), (75, "plus")):
            capture.span("cuda_runtime", "cudaLaunchKernel", at + start, 5, **({"kernel": kernel} if named else {}))
        capture.span("cuda_runtime", "cudaStreamEndCapture", at + 100, 1)
    capture.write(folder / "capture.json")
    run = Trace(rank=0).annotation("step[DECODE bs=6]", 10**6, 100)
    run.span("cuda_runtime", "cudaGraphLaunch", 10**6 + 1, 5, correlation=7)
    for turn, kernel in enumerate(replayed):
        run.span("kernel", kernel, 10**6 + 10 + 20 * turn, 20, pid=0, tid=7, correlation=7)
    run.write(folder / "run.json")
    return load_quietly(folder)


@pytest.mark.parametrize("named", [True, False])
def test_a_batch_replays_the_next_captured_size(tmp_path, named):
    profile = server(tmp_path, ["gemm", "splitKreduce", "plus"], named=named)
    assert not profile.problems
    assert profile.events.query("kind == 'kernel'")["shapes"].tolist() == ["8,4;4,4", "8,4;4,4", "8,4"]
    product = pw.efficiency(profile).set_index("op_type").loc["aten::mm"]
    assert (product["calls"], product["device_ns"]) == (1, 40_000)


@pytest.mark.parametrize("named", [True, False])
@pytest.mark.parametrize("replayed", [["plus", "splitKreduce", "gemm"], ["gemm", "plus"]])
def test_a_replay_that_fits_no_capture_stays_bare(tmp_path, named, replayed):
    profile = server(tmp_path, replayed, named=named)
    assert set(profile.events.query("kind == 'kernel'")["shapes"]) == {""}
    assert "so it has no operators" in profile.problems[0].what


def eager_then_replayed(*eager_sizes, slower=1, marks=("ProfilerStep#0", "ProfilerStep#1")):
    """Return the replayed kernels. In the eager step, `plus` is launched by two operators."""
    trace = Trace().annotation(marks[0], 0, 900).annotation(marks[1], 1000, 900)
    calls = [("aten::mm", "gemm"), ("aten::relu", "clamp"), ("aten::add", "plus")]
    launches = [(*call, size) for size in eager_sizes for call in calls] + [("aten::sub", "plus", 1)]
    for turn, (operator, kernel, size) in enumerate(launches):
        at = 10 + 50 * turn
        trace.operator(operator, at, 10, shapes=[[size, 4], [4, 4]]).kernel(kernel, at + 5, 20, launched=at + 1)
    trace.span("cuda_runtime", "cudaGraphLaunch", 1001, 5, correlation=99)
    for turn, (_, kernel) in enumerate(calls):
        trace.span("kernel", kernel, 1010 + 100 * turn, 20 * slower, pid=0, tid=7, correlation=99)
    return trace.load().events.query("kind == 'kernel' and step == 1")[["op_type", "shapes"]].to_numpy().tolist()


def test_a_graph_that_also_ran_eagerly_has_those_calls():
    assert eager_then_replayed(8, 8) == [[name, "8,4;4,4"] for name in ("aten::mm", "aten::relu", "aten::add")]


@pytest.mark.parametrize(
    ("sizes", "options"),
    [((8, 16), {}), ((8,), {"slower": 2}), ((8,), {"marks": ("step[DECODE bs=8]", "step[DECODE bs=4]")})],
)
def test_eager_calls_that_may_be_of_another_size_give_only_sure_operators(sizes, options):
    assert eager_then_replayed(*sizes, **options) == [["aten::mm", ""], ["aten::relu", ""], ["plus", ""]]


def test_a_capture_beside_one_run_is_no_change(tmp_path):
    described = server(tmp_path, ["gemm", "splitKreduce", "plus"], named=True)
    comparison = pw.compare(described, load_quietly(tmp_path / "run.json"))
    assert set(comparison.changes["what"]) <= {"rest"}
    assert any("compared by name alone" in warning for warning in comparison.warnings)


def test_a_run_beside_its_capture_is_read_once(tmp_path, monkeypatch):
    read, read_source = [], outcomes.read_source
    monkeypatch.setattr(outcomes, "read_source", lambda *given: read.append(given[0].path.name) or read_source(*given))
    (folder := tmp_path / "server").mkdir()
    server(folder, ["gemm", "splitKreduce", "plus"], named=True)
    assert read == ["capture.json", "run.json"]


def test_a_servers_folder_with_its_front_end_and_files_per_phase(tmp_path):
    for rank in (0, 1):
        for phase, mark, start in (("EXTEND", "step[EXTEND bs=1 toks=9]", 0), ("DECODE", "step[DECODE bs=1]", 10**4)):
            trace = iterations(mark, mark, start=start)
            trace.header = Trace(rank=rank, world_size=2).header
            trace.write(tmp_path / f"1-TP-{rank}-{phase}.trace.json")
    Trace().span("python_function", "serve.py(1): generate", 0, 10**5).write(tmp_path / "host.async_llm.pt.trace.json")
    with pytest.warns(pw.ProfileWarning, match="async_llm.*front end"):
        table = pw.breakdown(pw.load(tmp_path))
    assert table.groupby("rank")["phase"].agg(list).tolist() == [["prefill", "prefill", "decode", "decode"]] * 2
