"""A role and the platform are set once, so all analyses agree on them."""

import pytest
from support import Trace, real

import profwidgets as pw


def test_a_ranges_name_does_not_change_the_platform():
    plain, named = (
        Trace().step(0, 0, 9).annotation(name, 0, 9).kernel("k", 2, 5, launched=1).load()
        for name in ("block", "hippo_block")
    )
    assert pw.compare(plain, named).warnings == []


def test_the_platform_of_real_profiles():
    names = ["kineto/bert/h100.json.gz", "kineto/bert/mi300.json.gz", "ascend/op-summary", "kineto/cpu-only"]
    assert [real(name).platform.name for name in names] == ["GPU", "ROCm", "Ascend", "CPU"]


@pytest.mark.parametrize("call", ["urQueueFinish", "cudaStreamSynchronize", "zeEventHostSynchronize"])
def test_a_synchronisation_is_one_for_causes_and_for_the_replay(call):
    def run(wait):
        trace = Trace().step(0, 0, 110 + wait).kernel("k", 10, 100, launched=0)
        return trace.span("xpu_runtime", call, 5, 105 + wait).load()

    assert pw.compare(run(2), run(42)).causes["name"][0] == f"synchronisation: {call}"
    assert pw.breakdown(pw.what_if(run(2), pw.Scale(0.5, kind="kernel")))["step_ns"].item() == 62_000


@pytest.mark.parametrize(("core", "chains"), [("AI_VECTOR_CORE", 1), ("AI_CPU", 0), ("KERNEL_AICPU", 0)])
def test_kernels_on_the_ai_cpu_are_not_fusible(core, chains, tmp_path):
    rows = [f"{name},{name},{core},{10 * place + 1},5,8,FLOAT,8,FLOAT" for place, name in enumerate(["Exp", "Neg"])]
    heading = (
        "Name,Type,Task Type,Start Time(us),Duration(us),Input Shapes,Input Data Types,Output Shapes,Output Data Types"
    )
    (tmp_path / "op_summary.csv").write_text("\n".join([heading, *rows]))
    assert len(pw.fuse(pw.infer_graph(pw.load(tmp_path))).patterns) == chains
