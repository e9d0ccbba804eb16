import gzip
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import onnx
import pytest
from analysis.fusion.synthetic import groups, rule_between
from onnx import numpy_helper, parser

import profwidgets as pw

EXPORTED = Path(__file__).with_name("transformer.onnx.gz")
"""Made by scripts/export_onnx.py."""


def model_of(text, opset=17):
    return parser.parse_model(f'<ir_version: 8, opset_import: ["" : {opset}]>\n{text}')


@pytest.fixture
def load(tmp_path):
    def load_model(model, **options):
        (tmp_path / "model").write_bytes(model if isinstance(model, bytes) else model.SerializeToString())
        return pw.load_graph(tmp_path / "model", **options)

    return load_model


def test_an_exported_transformer_fuses_and_draws():
    graph = pw.load_graph(EXPORTED, dims={"batch": 2})
    model = onnx.load_from_string(gzip.decompress(EXPORTED.read_bytes()))
    assert graph.nodes["name"][graph.nodes["kind"] == "operator"].tolist() == [node.name for node in model.graph.node]
    fusion = pw.fuse(graph)
    best = fusion.patterns.iloc[0]
    assert (best["operators"], best["count"]) == ("Add → Mul → Pow → Mul → Add → Mul → Tanh → Add → Mul", 2)
    # Eight intermediates are written and read ten times in all, as the first is read three times.
    assert best["saved_bytes"] == 2 * (8 + 10) * (2 * 16 * 128 * 4)
    assert "MatMul" in pw.ClusterDag(fusion).data["operators"].tolist()


def test_named_axes_without_a_size_are_told_of():
    assert "(batch) count as 1" in pw.load_graph(EXPORTED).notes[0]
    with pytest.raises(pw.ProfileError, match=r"no axis 'n'.*batch"):
        pw.load_graph(EXPORTED, dims={"n": 2})


def test_shapes_get_past_a_computed_reshape_in_an_old_opset(load):
    text = "g (float[4,6] x, float[24] y) => (z) { s = Shape(x) r = Reshape(y, s) a = Relu(r) z = Exp(a) }"
    nodes = load(model_of(text, opset=11)).nodes
    assert nodes["shape"][nodes["op_type"] == "Relu"].item() == "4,6"


def test_an_output_of_the_model_is_still_written(load):
    fusion = pw.fuse(load(model_of("g (float[10] x) => (float[10] a, float[10] b) { a = Relu(x) b = Exp(a) }")))
    assert fusion.clusters.iloc[-1][["size", "outputs", "saved_bytes"]].tolist() == [2, 2, 40]


def test_a_branch_is_fused_within_itself_only(load):
    branches = """then_branch = t () => (float[4] c) { b = Exp(a) c = Neg(b) },
                  else_branch = e () => (float[4] d) { d = Abs(x) }"""
    fusion = pw.fuse(
        load(model_of(f"g (float[4] x, bool k) => (float[4] y) {{ a = Relu(x) y = If <{branches}> (k) }}"))
    )
    assert (groups(fusion), rule_between(fusion, "a", "b")) == (["b c"], "loop axis")


def test_weights_are_not_loaded(tmp_path):
    model = model_of("g (float[1,2048] x) => (float[1,2048] y) { m = MatMul(x, w) y = Relu(m) }")
    model.graph.initializer.append(numpy_helper.from_array(np.zeros((2048, 2048), np.float32), "w"))
    onnx.save(model, tmp_path / "inside.onnx")
    onnx.save(model, tmp_path / "outside.onnx", save_as_external_data=True, location="weights")
    (tmp_path / "weights").unlink()
    outside = pw.load_graph(tmp_path / "outside.onnx")
    tracemalloc.start()
    inside = pw.load_graph(tmp_path / "inside.onnx")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 << 20
    for graph in (inside, outside):
        assert graph.nodes["written_bytes"].tolist() == [8192, 16 << 20, 8192, 8192]


def nested(depth):
    """A graph in an attribute of a node in a graph…, as bytes, since protobuf will not write it."""
    content = b"\x12\x81\x10" + b"n" * 2049
    for tag in [*[b"\x32", b"\x2a", b"\x0a"] * depth, b"\x3a"]:
        content = tag + bytes([len(content) & 0x7F | 0x80, len(content) >> 7]) + content
    return b"\x08\x08" + content


def test_bad_models_are_refused_with_the_cause(load):
    whole = gzip.decompress(EXPORTED.read_bytes())
    cases = [
        (whole[: len(whole) // 2], "cut short"),
        (whole[:2], "no operators"),
        (b"\x08\x08\x07 something else", "damaged"),
        (nested(500), "nested"),
        (model_of(f"g (float[4] x) => (y) {{ {'a' * 10**5} = Relu(x) y = Exp(x) }}"), "limit for one token"),
        (model_of("g (float[4] x) => (b) { a = Add(x, b) b = Relu(a) }"), "cycle: . → . → ."),
        (model_of("g (float[4] x) => (b) { b = Relu(a) }"), "uses 'a', which nothing in it makes"),
    ]
    for model, words in cases:
        with pytest.raises(pw.ProfileError, match=words):
            load(model)


def test_without_the_extra_the_cure_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(pw.ProfileError, match=r"pip install 'profwidgets\[onnx\]'"):
        pw.load_graph(EXPORTED)
