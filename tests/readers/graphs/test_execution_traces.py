import gzip
import json
from functools import cache

import pytest
from analysis.fusion.synthetic import id_edges
from support import Trace, data, real, sample

import profwidgets as pw

GELU = "mul → pow → mul → add → mul → tanh → add → mul"
IN_PLACE = "aten::add_.Tensor(Tensor(a!) self, Tensor other, *, Scalar alpha=1) -> Tensor(a!)"


def tensor(id_, storage, shape=(4, 8), *, offset=0, strides=None, dtype="float", device="cuda:0"):
    count = shape[0] * shape[1] if shape else 1
    strides = strides or ([shape[1], 1] if shape else [])
    return (
        [id_, storage, offset, count, 8 if dtype == "double" else 4, device],
        list(shape),
        f"Tensor({dtype})",
        strides,
    )


def call(name, inputs, outputs, *, parent=1, schema=None):
    return name, inputs, outputs, parent, f"{name}(Tensor self) -> Tensor" if schema is None else schema


def trace_text(calls, version="1.1.1"):
    """A synthetic execution trace whose calls have the ids 2, 3…, stored out of order as real ones are."""
    nodes = []
    for id_, (name, inputs, outputs, parent, schema) in enumerate(calls, start=2):
        sides = {
            side: {
                key: [t[place] for t in tensors] for place, key in enumerate(["values", "shapes", "types", "strides"])
            }
            for side, tensors in (("input", inputs), ("output", outputs))
        }
        if version == "1.0.1":
            fields = {"parent": parent, "op_schema": schema, "tid": 1}
            for side, found in sides.items():
                fields |= {
                    f"{side}s": found["values"],
                    f"{side}_shapes": found["shapes"],
                    f"{side}_types": found["types"],
                }
        else:
            attrs = [{"name": "op_schema", "type": "string", "value": schema}]
            fields = {"ctrl_deps": parent, "inputs": sides["input"], "outputs": sides["output"], "attrs": attrs}
        nodes.append({"id": id_, "name": name, **fields})
    return json.dumps({"schema": version, "pid": 1, "nodes": nodes[::-1]})


@pytest.fixture(params=["1.0.1", "1.1.1"])
def load(request, tmp_path):
    def load_calls(*calls, **options):
        (tmp_path / "et.json").write_text(trace_text(calls, request.param))
        return pw.load_graph(tmp_path / "et.json", **options)

    return load_calls


A, B, C, D = (tensor(10 + number, 20 + number) for number in range(4))


def test_a_recycled_id_links_to_the_latest_writer(load):
    graph = load(call("aten::exp", [A], [B]), call("aten::neg", [A], [B]), call("aten::relu", [B], [C]))
    assert id_edges(graph) == [(3, 4)]


def test_views_and_allocations_are_not_nodes(load):
    view = tensor(50, 21, (8, 4))
    calls = [call("aten::exp", [A], [B]), call("aten::view", [B], [view]), call("aten::relu", [view], [C])]
    graph = load(*calls, call("aten::empty", [], [B]), call("aten::neg", [B], [D]))
    assert graph.nodes["op_type"].tolist() == ["Input", "aten::exp", "aten::relu", "aten::neg"]
    assert id_edges(graph) == [(2, 4)]


def test_an_in_place_call_is_the_new_writer_even_with_no_output(load):
    foreach = "aten::_foreach_add_.List(Tensor(a!)[] self, Tensor[] other, *, Scalar alpha=1) -> ()"
    graph = load(
        call("aten::exp", [A], [B]),
        call("aten::add_", [B, A], [B], schema=IN_PLACE),
        call("aten::_foreach_add_", [B, A], [], schema=foreach),
        call("aten::relu", [B], [C]),
    )
    assert id_edges(graph) == [(2, 3), (3, 4), (4, 5)]


def test_nested_calls_count_once_but_what_they_save_has_a_writer(load):
    calls = [call("aten::exp", [A], [C]), call("aten::layer_norm", [A], [B])]
    graph = load(*calls, call("aten::native_layer_norm", [A], [B, C], parent=3), call("aten::neg", [C], [D]))
    assert id_edges(graph) == [(3, 5)]


def test_each_part_of_a_bucket_has_its_own_writer(load):
    out = "aten::mul.out(Tensor self, Tensor other, *, Tensor(a!) out) -> Tensor(a!)"
    halves = [tensor(60 + half, 30, offset=32 * half) for half in range(2)]
    fills = [call("aten::mul", [A, A, half], [half], schema=out) for half in [*halves, halves[1]]]
    graph = load(*fills, call("aten::neg", [halves[0]], [B]), call("aten::sum", [tensor(62, 30, (8, 8))], [C]))
    assert id_edges(graph) == [(2, 5), (2, 6), (4, 6)]


def test_a_python_number_in_recycled_memory_is_no_edge(load):
    total, number = (tensor(id_, 40, (), dtype="double", device="cpu") for id_ in (70, 71))
    assert id_edges(load(call("aten::sum", [A], [total]), call("aten::mul", [A, number], [B]))) == []


def test_state_that_outlives_the_trace_is_still_written(load):
    fusion = pw.fuse(load(call("aten::add_", [A, B], [A], schema=IN_PLACE), call("aten::sqrt", [A], [C])))
    assert fusion.clusters.iloc[-1][["size", "inputs", "outputs", "saved_bytes"]].tolist() == [2, 2, 2, 128]


def test_a_transposed_input_and_a_copy_between_devices_are_not_fused(load):
    turned, on_host = tensor(50, 21, (8, 4), strides=[1, 8]), tensor(51, 31, device="cpu")
    calls = [call("aten::exp", [A], [B]), call("aten::t", [B], [turned]), call("aten::relu", [turned], [C])]
    reasons = pw.fuse(load(*calls, call("aten::to", [B], [on_host]))).edges["reason"].tolist()
    assert reasons[:2] == [
        "aten::relu has a tensor whose innermost stride is not 1",
        "aten::to moves data between devices",
    ]


def profile_of(*names, shape=(4, 8)):
    trace = Trace()
    for place, name in enumerate(names):
        trace.operator(name, 100 * place, 50, shapes=[shape]).kernel(
            "k", 100 * place + 9, place + 1, launched=100 * place + 1
        )
    return trace.load()


def test_times_come_from_the_same_sequence_of_calls(load):
    calls = [call("aten::exp", [A], [B]), call("aten::neg", [B], [C])]
    graph = load(*calls, profile=profile_of("aten::neg", "aten::exp", "aten::neg"))
    assert (graph.nodes["time_ns"].tolist(), graph.notes) == ([0, 2000, 3000], ())
    with pytest.raises(pw.ProfileError, match=r"another run.*in their order"):
        load(*calls, profile=profile_of("aten::neg", "aten::exp"))
    with pytest.raises(pw.ProfileError, match=r"another run.*other shapes"):
        load(*calls, profile=profile_of("aten::exp", "aten::neg", shape=(16, 8)))


def test_gelu_in_the_sample_is_one_cluster_in_each_layer():
    fusion = pw.fuse(pw.load_graph(pw.sample_path("execution-trace"), profile=sample("graph")))
    [gelu] = fusion.patterns[fusion.patterns["operators"] == GELU].itertuples()
    # Seven intermediates of 2 MiB are no longer read. Backward needs three of them, so four are no longer written.
    assert (gelu.count, gelu.saved_bytes, gelu.saved_launches) == (2, 2 * (7 + 4) * 2**21, 14)
    events = sample("graph").events
    tanh = fusion.nodes[fusion.nodes["op_type"] == "aten::tanh"]
    assert tanh["time_ns"].tolist() == events["duration_ns"][events["name"] == "aten::tanh"].tolist()


def test_another_run_of_the_same_model_is_said_to_be_one():
    with pytest.raises(pw.ProfileError, match="another run"):
        pw.load_graph(pw.sample_path("execution-trace"), profile=sample("after"))
    graph = pw.load_graph(data("graphs/dlrm/dlrm_eg_5.json.gz"), profile=real("kineto/dlrm-8-ranks").select(ranks=1))
    assert "may be of another run" in graph.notes[0]


@pytest.mark.parametrize("rank", [0, 5, 7])
def test_dlrm_gets_the_device_time_of_its_own_rank(rank):
    profile = real("kineto/dlrm-8-ranks")
    graph = pw.load_graph(data(f"graphs/dlrm/dlrm_eg_{rank}.json.gz"), profile=profile)
    events = profile.select(ranks=rank).events
    work = events[events["kind"].isin(["kernel", "collective", "copy"]) & (events["launcher"] >= 0)]
    # A C++ autograd function launches its kernels outside any operator.
    callers = events["name"][events["parent"][work["launcher"]]].str
    assert graph.nodes["time_ns"].sum() == work["duration_ns"][~callers.contains("CppNode").to_numpy()].sum()
    assert graph.notes == (f"Times are those of rank {rank}.",)
    assert "addcmul_ → sqrt → add_ → addcdiv_" in pw.ClusterDag(pw.fuse(graph)).data["operators"].tolist()


def test_linear_gets_one_of_its_forty_iterations():
    profile = real("graphs/linear/trace.json.gz")
    graph = pw.load_graph(data("graphs/linear/et.json.gz"), profile=profile)
    kernels = profile.events[profile.is_kind("kernel")]
    assert graph.nodes["time_ns"].notna().all()
    assert graph.nodes["time_ns"].sum() == pytest.approx(kernels["duration_ns"].sum() / 40, rel=0.02)
    assert len(pw.ClusterDag(pw.fuse(graph)).data) > 2


@cache
def resnet():
    return pw.fuse(pw.load_graph(data("graphs/resnet/et.json.gz")))


def test_resnet_fuses_each_residual_add_with_its_relu_and_draws():
    patterns = resnet().patterns
    # ResNet-50 has 16 blocks, and the trace three steps.
    assert patterns["count"][patterns["operators"] == "add_ → relu_"].sum() == 16 * 3
    assert resnet().nodes.groupby("cluster")["scope"].nunique().max() == 1
    dag = pw.ClusterDag(resnet())
    assert 5 < len(dag.data) <= 24
    assert 1 in dag.data["pattern"].dropna().tolist()


def test_the_resnet_profile_is_of_another_run():
    with pytest.raises(pw.ProfileError, match="another run"):
        pw.load_graph(data("graphs/resnet/et.json.gz"), profile=real("graphs/resnet/trace.json.gz"))


WHOLE = trace_text([call("aten::exp", [A], [B])] * 3).encode()
REFUSED = {
    "cut": (WHOLE[:-40], "cut short"),
    "cut before its nodes": (WHOLE[:24], "cut short"),
    "cut gzip": (gzip.compress(WHOLE)[:-12], "cut short"),
    "empty": (b"", "empty"),
    "no operators": (b'{"schema": "1.0.1", "nodes": []}', "no operators"),
    "other JSON": (b'{"nodes": [{"label": "a"}]}', "not an execution trace"),
    "profile": (Trace().step(1, 0, 5).text().encode(), "looks like a profile"),
    "prose": (b"Dear reader", "not an operator graph"),
    "UTF-16": (WHOLE.decode().encode("utf-16"), "UTF-8"),
    "bad UTF-8": (WHOLE.replace(b"exp", b"\xff"), "damaged"),
    "raw quote": (WHOLE.replace(b"exp", b'say "hi"'), 'aten::say "hi"'),
    "one id twice": (WHOLE.replace(b'"id": 3', b'"id": 2'), "two nodes with the id 2"),
    "deep": (b'{"nodes": [{"id": 2, "name": "a", "inputs": ' + b"[" * 10**6, "nested"),
    "huge name": (WHOLE.replace(b"exp", b"e" * 10**6), "limit for one token"),
    "huge number": (WHOLE.replace(b"[10,", b"[" + b"1" * 10**6 + b","), "out of range"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_a_bad_file_is_refused_with_its_cause(case, tmp_path):
    content, words = REFUSED[case]
    (tmp_path / "x").write_bytes(content)
    with pytest.raises(pw.ProfileError) as refusal:
        pw.load_graph(tmp_path / "x")
    assert words in str(refusal.value).removeprefix(f"{tmp_path / 'x'} ")


def test_damaged_json_and_wrong_paths(tmp_path):
    for path, words in [
        (data("awkward/broken-et.json"), "damaged"),
        (tmp_path, "folder"),
        (tmp_path / "x", "not exist"),
    ]:
        with pytest.raises(pw.ProfileError, match=words):
            pw.load_graph(path)
